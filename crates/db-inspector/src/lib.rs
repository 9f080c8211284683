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
//! - Pods are healed whatever else is refused, blocked or failing, and ahead of a database that is slow to answer.
//!
//! | Module | Job |
//! |---|---|
//! | `api` | What is stored: the ledger, stamps, labels and annotations |
//! | `engine`, `view` | The boundary to a database |
//! | `controller` | Watches, and the steps of a pass |
//! | `spec`, `observe` | What is wanted, and what is there |
//! | `plan` | Every decision; pure |
//! | `resources` | The loop's share of Pods and claims; pure |
//! | `apply`, `backups` | Writes |
//! | `status`, `explain` | What the user is told |
//! | `arangodb`, `etcd` | The engines for `ArangoDeployment` and `EtcdCluster` |

mod api;
mod apply;
mod arangodb;
mod backups;
mod controller;
mod engine;
mod etcd;
mod explain;
mod observe;
mod plan;
mod resources;
mod spec;
mod status;
#[cfg(test)]
mod testing;
mod view;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{bail, ensure};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use operator_core::pods::OwnImage;
use operator_core::{
    Context, Explanation, Gauges, NodeFlags, Operator, Queue, Target, backup, parse_duration,
};

use crate::arangodb::ArangoDb;
use crate::controller::{Caches, Controller};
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

    /// The kinds of database to serve, separated by commas
    #[arg(long, env = "DECKHAND_DATABASES", default_value = "arangodb,etcd", value_delimiter = ',', value_parser = ["arangodb", "etcd"], value_name = "KINDS")]
    databases: Vec<String>,

    #[command(flatten)]
    etcd: etcd::Settings,

    #[command(flatten)]
    nodes: NodeFlags,

    // From the flags that all operators have.
    #[arg(skip)]
    own_image: OwnImage,
    #[arg(skip)]
    cluster_domain: String,
}

/// What the operator's image does inside a database's Pods and Jobs.
#[derive(clap::Subcommand, Debug)]
#[command(about = None, long_about = None)]
pub enum Command {
    /// Gives an ArangoDB member its ID, or checks that its volume has it
    #[command(hide = true)]
    ArangodbIdentify(arangodb::Identify),
    /// Serves an ArangoDB member's metrics
    #[command(hide = true)]
    ArangodbExporter(arangodb::Exporter),
    #[command(flatten)]
    Etcd(etcd::Command),
    #[command(flatten)]
    Backup(backup::Command),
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
    type Command = Command;

    fn new(cx: &Context, mut settings: Settings) -> anyhow::Result<Self> {
        ensure!(
            cx.flags().operator_image.is_some(),
            "--operator-image must be set: it runs beside the databases"
        );
        settings.own_image = OwnImage::of(cx.flags());
        settings.cluster_domain = cx.flags().cluster_domain.clone();
        let help = "Seconds that the last inspection of a database took";
        let durations = Gauges::register(cx, [("inspect_deployment_duration", help)])?;
        Ok(Self { settings: Arc::new(settings), durations })
    }

    async fn run(&self, cx: Context) -> anyhow::Result<()> {
        let queues = [ArangoDb::SPELLINGS[0], Etcd::SPELLINGS[0]].map(|name| Queue::new(&cx, name));
        let caches = Caches::watch(&cx, &self.settings, &queues);
        futures::join!(
            self.serve::<ArangoDb>(&cx, &caches, &queues[0]),
            self.serve::<Etcd>(&cx, &caches, &queues[1]),
        );
        Ok(())
    }

    async fn explain(&self, cx: Context, target: Target) -> anyhow::Result<Explanation> {
        if self.is_meant::<ArangoDb>(&cx, &target).await? {
            explain::explain::<ArangoDb>(self, &cx, &target.key()).await
        } else if self.is_meant::<Etcd>(&cx, &target).await? {
            explain::explain::<Etcd>(self, &cx, &target.key()).await
        } else {
            bail!("{} is no ArangoDeployment or EtcdCluster that is served", target.key())
        }
    }

    fn crds() -> Vec<CustomResourceDefinition> {
        vec![arangodb::crd(), etcd::crd()]
    }

    async fn command(command: Command) -> anyhow::Result<()> {
        match command {
            Command::ArangodbIdentify(identify) => identify.run(),
            Command::ArangodbExporter(exporter) => exporter.run().await,
            Command::Etcd(command) => command.run().await,
            Command::Backup(command) => command.run().await,
        }
    }
}

impl Inspector {
    fn serves<E: Engine>(&self) -> bool {
        self.settings.databases.iter().any(|name| E::SPELLINGS.contains(&name.as_str()))
    }

    async fn serve<E: Engine>(&self, cx: &Context, caches: &Caches, queue: &Queue) {
        if self.serves::<E>() {
            let (resources, controller) = Controller::<E>::watch(self, cx, caches, queue);
            queue.run(resources, controller).await;
        }
    }

    async fn is_meant<E: Engine>(&self, cx: &Context, target: &Target) -> anyhow::Result<bool> {
        let api = cx.api::<E::Resource>(&target.namespace);
        Ok(self.serves::<E>()
            && target.may_be(E::SPELLINGS)
            && api.get_metadata_opt(&target.name).await?.is_some())
    }
}
