//! Builds the StatefulSet, and its pods' ConfigMap and ServiceAccount.

use k8s_openapi::api::apps::v1::{StatefulSet, StatefulSetOrdinals, StatefulSetSpec};
use k8s_openapi::api::core::v1::{
    ConfigMap, PersistentVolumeClaim, PersistentVolumeClaimSpec, ServiceAccount,
};
use kube::api::ObjectMeta;
use operator_core::build::{self, entries};
use operator_core::pods;

use super::inputs::Workload;
use super::parts::claim_spec;
use crate::model::{RAFT, set};
use crate::names::{AUDIT_VOLUME, CONFIG_KEY, DATA_VOLUME, SOURCE, STORAGE};

impl Workload {
    /// The ConfigMap with the rendered `vault.hcl`.
    pub fn config_map(&self) -> ConfigMap {
        let source = self.spec.config_map.as_deref().unwrap_or_default();
        let annotations = Some(entries([(SOURCE, source)]));
        ConfigMap {
            metadata: ObjectMeta { annotations, ..self.spec.names.metadata(&self.config_copy) },
            data: Some(entries([(CONFIG_KEY, &self.config.text)])),
            ..ConfigMap::default()
        }
    }

    pub fn stateful_set(&self) -> StatefulSet {
        let names = &self.spec.names;
        let start = Some(self.first.cast_signed());
        let spec = StatefulSetSpec {
            ordinals: (self.first > 0).then_some(StatefulSetOrdinals { start }),
            template: self.template(),
            volume_claim_templates: self.claim_templates(),
            ..build::stateful_set(names.selector(), names.with("internal"), self.replicas)
        };
        let annotations = Some(entries([pods::NO_RELOAD]));
        let metadata = ObjectMeta { annotations, ..names.metadata(&names.name) };
        StatefulSet { metadata, spec: Some(spec), status: None }
    }

    /// The data volume's template comes first.
    pub(super) fn claim_templates(&self) -> Option<Vec<PersistentVolumeClaim>> {
        let template = |name, size, class, annotations| {
            let metadata =
                ObjectMeta { annotations, ..build::metadata(name, self.spec.names.selector()) };
            let access_modes = Some(vec!["ReadWriteOnce".into()]);
            let spec = PersistentVolumeClaimSpec { access_modes, ..claim_spec(size, class) };
            PersistentVolumeClaim { metadata, spec: Some(spec), status: None }
        };
        let data = self.etcd.is_none().then(|| {
            let annotations = Some(entries([(STORAGE, RAFT)]));
            template(DATA_VOLUME, &self.volume_size, self.storage_class.as_deref(), annotations)
        });
        let audit = self.audit_claim.as_ref();
        let audit =
            audit.map(|claim| template(AUDIT_VOLUME, &claim.size, claim.class.as_deref(), None));
        Some(Vec::from_iter(data.into_iter().chain(audit)))
            .filter(|templates| !templates.is_empty())
    }

    /// The pods' ServiceAccount, as the operator would make it.
    pub fn service_account(&self) -> Option<ServiceAccount> {
        let pod = &self.spec.pod;
        let metadata = self.spec.names.metadata(set(&pod.service_account_name)?);
        let metadata =
            ObjectMeta { annotations: pod.service_account_annotations.clone(), ..metadata };
        Some(ServiceAccount { metadata, ..ServiceAccount::default() })
    }
}
