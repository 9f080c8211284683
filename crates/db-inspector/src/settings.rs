//! The operator's own flags.

use std::time::Duration;

use operator_core::pods::OwnImage;
use operator_core::{NodeFlags, parse_duration};

use crate::etcd;

#[derive(clap::Args, Clone, Debug)]
#[command(about = None, long_about = None)]
pub struct Settings {
    /// How long a member may be down, while the others have a quorum, before it is replaced
    #[arg(long, env = "DECKHAND_MEMBER_FAILURE_TIMEOUT", default_value = "5m", value_parser = parse_duration, value_name = "DURATION")]
    pub member_failure_timeout: Duration,

    /// How long an action may take before it is reported as stalled, and a new member to join before it is given up
    #[arg(long, env = "DECKHAND_ACTION_TIMEOUT", default_value = "15m", value_parser = parse_duration, value_name = "DURATION")]
    pub action_timeout: Duration,

    /// The kinds of database to serve, separated by commas
    #[arg(long, env = "DECKHAND_DATABASES", default_value = "arangodb,etcd", value_delimiter = ',', value_parser = ["arangodb", "etcd"], value_name = "KINDS")]
    pub databases: Vec<String>,

    #[command(flatten)]
    pub etcd: etcd::Settings,

    #[command(flatten)]
    pub nodes: NodeFlags,

    // From the flags that all operators have.
    #[arg(skip)]
    pub own_image: OwnImage,
    #[arg(skip)]
    pub cluster_domain: String,
    #[arg(skip)]
    pub own_namespace: String,
}
