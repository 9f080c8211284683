//! Finds where the data is, and what the original operator has left.

use std::sync::Arc;

use k8s_openapi::api::apps::v1::Deployment;
use kube::api::ObjectMeta;
use operator_core::{Doing, Failure, Key, Owner};

use super::Observed;
use crate::api::{VaultService, set};
use crate::controller::Vaults;
use crate::etcd::{EtcdCluster, Identity, Side};
use crate::names::{CLUSTER, MEMBER, Names, STORAGE};
use crate::storage::{Backend, RAFT, Record};
use crate::tls::Ca;

impl Vaults {
    pub(super) async fn has_legacy_pods(&self, names: &Names) -> Result<bool, Failure> {
        let deployments = self.cx.api::<Deployment>(&names.namespace);
        let deployment = deployments.get_metadata_opt(&names.name).await;
        let deployment = deployment.doing(format!("read Deployment {}", names.name))?;
        Ok(deployment.is_some_and(|deployment| belongs(&deployment.metadata, names)))
    }

    pub(super) async fn look_at_storage(
        &self,
        vault: &VaultService,
        owner: &Owner,
        seen: &mut Observed,
    ) -> Result<(), Failure> {
        let (key, names) = (Key::of(vault), Names::of(vault));
        let record = self.config_maps.get(&key, &names.record()).await?;
        seen.record = record.filter(|record| owner.owns(&**record)).map(Record);
        seen.marks = seen.record.as_ref().and_then(Record::marks);
        seen.storage_in_use = match seen.template_annotation(STORAGE) {
            Some(kind) => Some(kind),
            None if seen.workload.is_some() || !seen.claims.is_empty() => Some(RAFT),
            None => seen.recorded(MEMBER).and(seen.recorded(STORAGE)),
        }
        .map(str::to_owned);
        let in_use = seen.storage_in_use.as_deref();
        seen.backend = Backend::of(vault, in_use, false);
        if in_use == Some(RAFT) || vault.raft().is_some() {
            return Ok(());
        }
        // It is not watched, since its kind need not be installed.
        let clusters = self.cx.api::<EtcdCluster>(&names.namespace);
        let action = format!("read EtcdCluster {}", names.etcd());
        match unless_missing(clusters.get_metadata(&names.etcd()).await).doing(&action)? {
            Some(cluster) if owner.owns(&cluster) => {
                let cluster = clusters.get_opt(&names.etcd()).await.doing(&action)?;
                seen.etcd.cluster = cluster.map(Arc::new);
            }
            Some(cluster) => {
                seen.backend = Backend::of(vault, in_use, belongs(&cluster.metadata, &names));
            }
            None => {}
        }
        let secrets: Vec<_> = match &seen.backend {
            Backend::Raft => Vec::new(),
            Backend::External(etcd) => {
                set(&etcd.tls_secret).map(|it| (Side::Client, it.to_owned())).into_iter().collect()
            }
            Backend::Managed(_) => {
                seen.etcd.authorities =
                    self.authorities(&key, &Ca::Etcd.secret(&names), owner).await?;
                Side::ALL.map(|side| (side, side.secret(&names))).into()
            }
        };
        for (side, name) in secrets {
            let secret = self.secrets.get(&key, &name).await?;
            seen.etcd.identities[side as usize] = secret.map(|it| Identity::read(&it, side));
        }
        Ok(())
    }
}

/// An object is missing too when its kind is not installed.
fn unless_missing<T>(result: kube::Result<T>) -> kube::Result<Option<T>> {
    match result {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
        other => other.map(Some),
    }
}

fn belongs(meta: &ObjectMeta, names: &Names) -> bool {
    let mut owners = meta.owner_references.iter().flatten();
    meta.labels.as_ref().and_then(|labels| labels.get(CLUSTER)) == Some(&names.name)
        || owners.any(|owner| owner.kind == "VaultService" && owner.name == names.name)
}
