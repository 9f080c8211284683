//! The caches that only the `access` reconciler reads.

use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use k8s_openapi::api::networking::v1::Ingress;
use kube::ResourceExt;
use kube::core::PartialObjectMeta;
use operator_core::{Cache, Context as Core, Queue};

use crate::api::VaultService;
use crate::flags::Options;
use crate::names::{self, CA_BUNDLE};

#[derive(Clone)]
pub struct AccessCaches {
    pub queue: Queue,
    pub options: Options,
    pub ingresses: Cache<Ingress>,
    /// The copies of every Vault's CA bundle.
    pub copies: Cache<ConfigMap>,
    /// The namespaces that the operator serves. They are watched only if the flags allow copies in any.
    pub namespaces: Option<Cache<()>>,
}

impl AccessCaches {
    pub fn watch(core: &Core, options: Options, vaults: Cache<VaultService>, queue: Queue) -> Self {
        let woken = queue.clone();
        let copies =
            core.watch::<ConfigMap>().ours().labels(CA_BUNDLE).on_change(move |key, _, _| {
                if let Some(vault) = names::source_of_bundle(&key.name) {
                    woken.wake(vault);
                }
            });
        let namespaces = (!options.ca_bundle_namespaces.is_empty()).then(|| {
            let served = core.flags().namespaces.clone();
            let open = core.watch().project(move |namespace: PartialObjectMeta<Namespace>| {
                let is_served = served.is_empty() || served.contains(&namespace.name_any());
                (is_served && namespace.metadata.deletion_timestamp.is_none()).then_some(())
            });
            let woken = queue.clone();
            let open = open.on_change(move |_, _, _| {
                let vaults = vaults.all().into_iter();
                let publishers = vaults.filter(|(_, vault)| vault.spec.ca_bundle.is_some());
                publishers.for_each(|(key, _)| woken.wake(key));
            });
            open.start()
        });
        let ingresses = core.watch().ours().wakes_owner(&queue).start();
        Self { copies: copies.start(), ingresses, namespaces, options, queue }
    }
}
