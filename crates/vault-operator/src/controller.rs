//! The operator's commands, its watches, and the steps of a reconcile.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::ensure;
use jiff::Timestamp;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Pod, Secret, Service};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;
use operator_core::{
    Cache, Context, Explanation, Failure, Key, NoFlags, Operator, Outcome, Queue, Reconciler,
    Referenced, Subject, Target, Verdict, backup, lock,
};
use secrecy::SecretString;
use tokio::time::Instant;

use crate::api::restore::VaultRestore;
use crate::api::{self, VaultService};
use crate::apply::Inits;
use crate::configuration::Configurator;
use crate::member::Member;
use crate::metrics::Metrics;
use crate::names::{CLUSTER, OPERATOR, SOURCE};
use crate::observe::{Observed, Tested};
use crate::plan::{self, Plan};
use crate::restore::Restorer;
use crate::snapshots::command;
use crate::start::Start;
use crate::{explain, prepare, sidecar, status};

/// The operator. What it holds outlasts a term as leader.
#[derive(Clone)]
pub struct VaultOperator {
    pub(crate) inits: Inits,
    metrics: Metrics,
}

/// The commands that run in Vault's pods and Jobs.
#[derive(clap::Subcommand)]
#[command(about = None, long_about = None)]
pub enum Command {
    /// Prepares the volume and the configuration of a Vault pod
    Prepare(prepare::Orders),
    /// Reloads the certificate of a Vault pod, serves its metrics and watches whether it can write
    Sidecar(Member),
    /// In a Vault pod: checks the files, and then becomes Vault
    #[command(hide = true)]
    Start(Start),
    /// In a Vault pod: fails if Vault gives no answer of any kind
    #[command(hide = true)]
    Alive,
    /// In a Job: takes a snapshot and checks it
    #[command(hide = true)]
    Snapshot(command::Vault),
    /// In a Job: checks a snapshot and restores it
    #[command(hide = true)]
    Restore {
        #[command(flatten)]
        vault: command::Vault,
        /// Takes one that was made with other keys
        #[arg(long)]
        force: bool,
    },
    #[command(flatten)]
    Backup(Box<backup::Command>),
}

impl Operator for VaultOperator {
    const NAME: &str = OPERATOR;
    const ABOUT: &str = env!("CARGO_PKG_DESCRIPTION");
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    type Flags = NoFlags;
    type Command = Command;

    fn new(cx: &Context, _: NoFlags) -> anyhow::Result<Self> {
        ensure!(
            cx.flags().operator_image.is_some(),
            "set --operator-image: Vault's pods run it as their sidecar"
        );
        Ok(Self { inits: Inits::default(), metrics: Metrics::register(cx)? })
    }

    async fn run(&self, cx: Context) -> anyhow::Result<()> {
        let (services, vaults) = Vaults::watch(&cx, self);
        tokio::join!(
            vaults.queue.run(services.clone(), vaults.clone()),
            vaults.restore_queue.run(
                vaults.restores.clone(),
                Restorer { vaults: vaults.clone(), services: services.clone() }
            ),
            vaults.configuration_queue.run(services, Configurator::new(vaults.clone())),
        );
        Ok(())
    }

    async fn explain(&self, cx: Context, target: Target) -> anyhow::Result<Explanation> {
        let spellings = ["vaultservice", "vaultservices", "vault"];
        ensure!(target.may_be(&spellings), "vault-operator explains only a VaultService");
        let (services, mut vaults) = Vaults::watch(&cx, self);
        vaults.is_dry_run = true;
        let run = operator_core::dry_run(&cx, &vaults, &services, &target.key()).await?;
        let mut explanation = explain::explain(&run.object, &run.observed, &run.plan?);
        let inside = Configurator::new(vaults);
        match operator_core::dry_run(&cx, &inside, &services, &target.key()).await {
            Ok(run) => explain::configuration(&mut explanation, &run.plan?),
            Err(error) => {
                explanation.next(format!("leave Vault's configuration as it is: {error}"))
            }
        }
        Ok(explanation)
    }

    fn crds() -> Vec<CustomResourceDefinition> {
        vec![api::crd(), api::restore::crd()]
    }

    async fn command(command: Command) -> anyhow::Result<()> {
        match command {
            Command::Prepare(orders) => prepare::run(&orders).await,
            Command::Snapshot(vault) => vault.snapshot().await,
            Command::Restore { vault, force } => vault.restore(force).await,
            Command::Backup(command) => command.run().await,
            Command::Sidecar(member) => sidecar::run(member).await,
            Command::Start(start) => start.run().await,
            Command::Alive => sidecar::ask_vault().await,
        }
    }
}

/// A token, with the version of the key Secret that it was got with, and when.
type Token = (SecretString, String, Instant);

/// Reconciles the resources for one term as leader.
#[derive(Clone)]
pub struct Vaults {
    pub cx: Context,
    pub shared: VaultOperator,
    pub queue: Queue,
    pub configuration_queue: Queue,
    pub restore_queue: Queue,
    pub restores: Cache<VaultRestore>,
    pub jobs: backup::Jobs,
    pub sets: Cache<StatefulSet>,
    pub services: Cache<Service>,
    pub budgets: Cache<PodDisruptionBudget>,
    pub policies: Cache<NetworkPolicy>,
    pub pods: Cache<Pod>,
    pub claims: Cache<PersistentVolumeClaim>,
    pub secrets: Referenced<Secret>,
    pub config_maps: Referenced<ConfigMap>,
    /// The configuration files that were rendered, without their text.
    pub copies: Cache<ConfigMap>,
    pub tokens: Arc<Mutex<HashMap<Key, Token>>>,
    pub tested: Arc<Mutex<HashMap<Key, Tested>>>,
    /// Whether this serves `explain`, which must change nothing in Vault.
    pub is_dry_run: bool,
}

impl Vaults {
    fn watch(cx: &Context, shared: &VaultOperator) -> (Cache<VaultService>, Self) {
        fn cluster(child: &impl ResourceExt) -> Option<String> {
            child.labels().get(CLUSTER).cloned()
        }
        let queue = Queue::new(cx, "vaultservice");
        let configuration_queue = Queue::new(cx, "configuration");
        let restore_queue = Queue::new(cx, "vaultrestore");
        let restores = cx.watch_custom::<VaultRestore>().drives(&restore_queue);
        let both = [queue.clone(), configuration_queue.clone()];
        let services =
            cx.watch_custom::<VaultService>().drives(&queue).drives(&configuration_queue).start();
        let copy = |map: ConfigMap| {
            map.annotations().contains_key(SOURCE).then_some(ConfigMap { data: None, ..map })
        };
        let vaults = Self {
            cx: cx.clone(),
            shared: shared.clone(),
            restores: restores.wakes(&queue, |it| Some(it.spec.vault_service.clone())).start(),
            jobs: backup::Jobs::watch(cx, &[&queue]),
            restore_queue,
            sets: cx.watch::<StatefulSet>().ours().wakes_owner(&queue).start(),
            services: cx.watch::<Service>().ours().wakes_owner(&queue).start(),
            budgets: cx.watch::<PodDisruptionBudget>().ours().wakes_owner(&queue).start(),
            policies: cx.watch::<NetworkPolicy>().ours().wakes_owner(&queue).start(),
            pods: cx.watch::<Pod>().ours().wakes(&queue, cluster).start(),
            claims: cx.watch::<PersistentVolumeClaim>().ours().wakes(&queue, cluster).start(),
            secrets: Referenced::watch(cx, both.clone()),
            config_maps: Referenced::watch(cx, both),
            copies: cx.watch::<ConfigMap>().ours().project(copy).start(),
            tokens: Arc::default(),
            tested: Arc::default(),
            is_dry_run: false,
            queue,
            configuration_queue,
        };
        (services, vaults)
    }
}

impl Reconciler for Vaults {
    type Object = VaultService;
    type Observed = Observed;
    type Plan = Plan;

    async fn observe(&self, vault: &Subject<VaultService>) -> Result<Observed, Failure> {
        let vault = vault.get();
        let mut seen = self.look(&vault).await.map_err(|failure| failure.recheck(plan::AT_REST))?;
        seen.shares = self.look_at_shares(&vault, &seen).await;
        Ok(seen)
    }

    fn plan(vault: &VaultService, seen: &Observed, now: Timestamp) -> Result<Plan, Failure> {
        Ok(plan::plan(vault, seen, now))
    }

    async fn apply(
        &self,
        vault: &Subject<VaultService>,
        seen: &Observed,
        plan: Plan,
    ) -> Result<Outcome, Failure> {
        let recheck = plan.recheck;
        let result = self.carry_out(vault, seen, plan).await;
        result.map(|outcome| outcome.recheck(recheck)).map_err(|failure| failure.recheck(recheck))
    }

    async fn report(
        &self,
        vault: &Subject<VaultService>,
        seen: Option<&Observed>,
        verdict: &Verdict,
    ) -> Result<bool, Failure> {
        let object = vault.get();
        if let Some(seen) = seen {
            self.shared.metrics.record(&object, seen);
        }
        vault.write_status(|it| status::update(it, &object, seen, verdict, Timestamp::now())).await
    }

    fn conditions(vault: &VaultService) -> Vec<Condition> {
        vault.status.iter().flat_map(|status| status.conditions.clone()).collect()
    }

    fn forget(&self, key: &Key) {
        self.shared.metrics.forget(key);
        self.secrets.forget(key);
        self.config_maps.forget(key);
        lock(&self.tokens).remove(key);
        lock(&self.tested).remove(key);
    }
}
