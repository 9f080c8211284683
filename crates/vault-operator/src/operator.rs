//! Wires the operator together: its watches, its queues and its commands.

use anyhow::ensure;
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::ResourceExt;
use operator_core::{
    Context as Core, Explanation, Operator, Queue, Referenced, Target, backup, dry_run,
};

use crate::access::AccessReconciler;
use crate::api::restore::VaultRestore;
use crate::cluster::ClusterReconciler;
use crate::commands::Command;
use crate::configuration::Configurator;
use crate::context::{AccessCaches, Context, Inits, KeyChecks, Logins};
use crate::flags::Options;
use crate::metrics::Metrics;
use crate::names::{CLUSTER, OPERATOR, SOURCE};
use crate::restore::Restorer;
use crate::{api, explain};

/// The operator. Its fields last as long as the process, even if it loses the leader election and wins it again.
pub struct VaultOperator {
    options: Options,
    inits: Inits,
    metrics: Metrics,
}

impl Operator for VaultOperator {
    const NAME: &str = OPERATOR;
    const ABOUT: &str = env!("CARGO_PKG_DESCRIPTION");
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    type Flags = Options;
    type Command = Command;

    fn new(core: &Core, options: Options) -> anyhow::Result<Self> {
        ensure!(
            core.flags().operator_image.is_some(),
            "set --operator-image: Vault's pods run it as their sidecar"
        );
        Ok(Self { options, inits: Inits::default(), metrics: Metrics::register(core)? })
    }

    async fn run(&self, core: Core) -> anyhow::Result<()> {
        let (context, configuration_queue, restore_queue) = self.watch(&core);
        tokio::join!(
            context.queue.run(context.vaults.clone(), ClusterReconciler(context.clone())),
            context.access.queue.run(context.vaults.clone(), AccessReconciler(context.clone())),
            restore_queue.run(context.restores.clone(), Restorer(context.clone())),
            configuration_queue.run(context.vaults.clone(), Configurator(context.clone())),
        );
        Ok(())
    }

    async fn explain(&self, core: Core, target: Target) -> anyhow::Result<Explanation> {
        let spellings = ["vaultservice", "vaultservices", "vault"];
        ensure!(target.may_be(&spellings), "vault-operator explains only a VaultService");
        let (context, ..) = self.watch(&core);
        let (vaults, key) = (context.vaults.clone(), target.key());
        let run = dry_run(&core, &ClusterReconciler(context.clone()), &vaults, &key).await?;
        let mut text = explain::cluster(&run.object, &run.observed, &run.plan?);
        let run = dry_run(&core, &AccessReconciler(context.clone()), &vaults, &key).await?;
        run.plan?.describe().for_each(|intention| text.next(intention));
        let run = dry_run(&core, &Configurator(context), &vaults, &key).await;
        match run.and_then(|run| Ok(run.plan?)) {
            Ok(plan) => explain::configuration(&mut text, &plan),
            Err(error) => text.next(format!("leave Vault's configuration as it is: {error}")),
        }
        Ok(text)
    }

    fn crds() -> Vec<CustomResourceDefinition> {
        vec![api::crd(), api::restore::crd()]
    }

    async fn command(command: Command) -> anyhow::Result<()> {
        command.run().await
    }
}

impl VaultOperator {
    /// Starts the watches. Returns their caches, and the queues of the configuration loop and the restore loop.
    fn watch(&self, core: &Core) -> (Context, Queue, Queue) {
        fn cluster_label(child: &impl ResourceExt) -> Option<String> {
            child.labels().get(CLUSTER).cloned()
        }
        let queue = Queue::new(core, "vaultservice");
        let configuration_queue = Queue::new(core, "configuration");
        let restore_queue = Queue::new(core, "vaultrestore");
        let restores = core.watch_custom::<VaultRestore>().drives(&restore_queue);
        let access_queue = Queue::new(core, "access");
        let vaults = core
            .watch_custom()
            .drives(&queue)
            .drives(&configuration_queue)
            .drives(&access_queue)
            .start();
        let both = [queue.clone(), configuration_queue.clone()];
        let secret_readers = [queue.clone(), configuration_queue.clone(), access_queue.clone()];
        let without_text = |map: ConfigMap| {
            map.annotations().contains_key(SOURCE).then_some(ConfigMap { data: None, ..map })
        };
        let context = Context {
            core: core.clone(),
            access: AccessCaches::watch(core, self.options.clone(), vaults.clone(), access_queue),
            vaults,
            accounts: core.watch().ours().wakes_owner(&queue).start(),
            restores: restores
                .wakes(&queue, |order| Some(order.spec.vault_service.clone()))
                .start(),
            jobs: backup::Jobs::watch(core, &[&queue]),
            stateful_sets: core.watch().ours().wakes_owner(&queue).start(),
            services: core.watch().ours().wakes_owner(&queue).start(),
            budgets: core.watch().ours().wakes_owner(&queue).start(),
            policies: core.watch().ours().wakes_owner(&queue).start(),
            pods: core.watch().ours().wakes(&queue, cluster_label).start(),
            claims: core.watch().ours().wakes(&queue, cluster_label).start(),
            secrets: Referenced::watch(core, secret_readers),
            config_maps: Referenced::watch(core, both),
            config_copies: core.watch::<ConfigMap>().ours().project(without_text).start(),
            logins: Logins::default(),
            key_checks: KeyChecks::default(),
            silences: Default::default(),
            inits: self.inits.clone(),
            rounds: Default::default(),
            metrics: self.metrics.clone(),
            queue,
        };
        (context, configuration_queue, restore_queue)
    }
}
