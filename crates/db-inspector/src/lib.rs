//! Inspects, heals and upgrades databases on Kubernetes, member by member.
//!
//! One loop serves every database. It knows groups of members, each a Pod with perhaps a volume, and
//! keeps its record of them and its plan in the resource's status. What it cannot know, it asks an
//! `Engine`. A new database is a folder like `etcd`, named in this file.
//!
//! Invariants:
//!
//! - The ledger is stored before anything that follows from it is done.
//! - An action is judged by what is observed, never by what was sent. So it can be repeated, and a
//!   plan can be dropped at any point and worked out again from the members' phases.
//! - Membership changes only with proof of a quorum from the same pass. Unknown is never absent.
//! - While its resource exists, a volume is deleted only if the database, asked again at that moment,
//!   no longer counts its member.
//! - No database is founded beside a stamped volume, and no old member starts on an empty one.
//! - Pods are healed whatever else is refused, blocked or failing.
//!
//! | Module | Job |
//! |---|---|
//! | `api` | What is stored: the ledger, stamps, labels and annotations |
//! | `engine`, `view` | The boundary to a database |
//! | `controller` | Watches, and the steps of a pass |
//! | `spec`, `observe` | What is wanted, and what is there |
//! | `plan` | Every decision; pure |
//! | `resources` | The loop's share of Pods and claims; pure |
//! | `apply` | Writes |
//! | `status`, `explain` | What the user is told |
//! | `etcd` | The engine for `EtcdCluster` |

mod api;
mod apply;
mod controller;
mod engine;
mod etcd;
mod explain;
mod observe;
mod plan;
mod resources;
mod spec;
mod status;
mod view;

use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use operator_core::{
    Context, Explanation, Gauges, NoCommands, Operator, Queue, Target, parse_duration,
};

use crate::controller::Controller;
use crate::engine::Engine;
use crate::etcd::Etcd;

/// The operator's own flags.
#[derive(clap::Args, Clone, Debug)]
#[command(about = None, long_about = None)]
pub struct Settings {
    /// How long a member may be down, while the others have a quorum, before it is replaced
    #[arg(long, env = "DECKHAND_MEMBER_FAILURE_TIMEOUT", default_value = "5m", value_parser = parse_duration, value_name = "DURATION")]
    member_failure_timeout: Duration,

    /// How long an action may take before it is reported as stalled, and a new member to join before it is given up
    #[arg(long, env = "DECKHAND_ACTION_TIMEOUT", default_value = "15m", value_parser = parse_duration, value_name = "DURATION")]
    action_timeout: Duration,

    #[command(flatten)]
    etcd: etcd::Settings,
}

/// The operator.
pub struct Inspector {
    settings: Arc<Settings>,
    durations: Gauges<1>,
}

impl Operator for Inspector {
    const NAME: &str = "db-inspector";
    const ABOUT: &str = env!("CARGO_PKG_DESCRIPTION");
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    type Flags = Settings;
    type Command = NoCommands;

    fn new(cx: &Context, settings: Settings) -> anyhow::Result<Self> {
        let help = "Seconds that the last inspection of a database took";
        let durations = Gauges::register(cx, [("inspect_deployment_duration", help)])?;
        Ok(Self { settings: Arc::new(settings), durations })
    }

    async fn run(&self, cx: Context) -> anyhow::Result<()> {
        let queue = Queue::new(&cx, Etcd::SPELLINGS[0]);
        let (clusters, controller) = Controller::<Etcd>::watch(self, &cx, &queue);
        queue.run(clusters, controller).await;
        Ok(())
    }

    async fn explain(&self, cx: Context, target: Target) -> anyhow::Result<Explanation> {
        ensure!(target.may_be(Etcd::SPELLINGS), "the kind must be etcdcluster");
        explain::explain::<Etcd>(self, &cx, &target.key()).await
    }

    fn crds() -> Vec<CustomResourceDefinition> {
        vec![etcd::crd()]
    }
}
