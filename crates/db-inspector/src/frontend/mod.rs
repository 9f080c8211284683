//! Turns a custom resource into the validated [`Desired`] state, and stores the operator's own state, the [`Record`],
//! back in its status.

pub mod arangodb;
pub mod etcd;
mod etcd_import;
mod etcd_logins;
mod etcd_space;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::core::object::HasStatus;
use kube::{Resource, ResourceExt};
use operator_core::{Key, Kind};
use serde::Serialize;
use serde_json::Value;

use crate::flags::Flags;
use crate::model::{Desired, Engine, Record, Spec, check_layout};
use crate::names::BACKUP;
use crate::names::PAUSES;

/// How the custom resource of one kind of database is read and written.
pub trait FrontEnd: Engine {
    type Resource: Kind + HasStatus<Status = Self::Status>;
    type Status: Clone + Default + Serialize + Send + Sync;

    /// What a user may call the kind, in lower case. The first spelling names the work queue.
    const SPELLINGS: &[&str];

    /// The resource's spec as the user wrote it.
    fn spec_json(resource: &Self::Resource) -> Value;

    /// Whether a field of the spec pauses the resource. That counts even while the spec is refused.
    fn is_paused(_resource: &Self::Resource) -> bool {
        false
    }

    /// Whether the status lists members that only the previous operator knows.
    fn has_foreign_status(_resource: &Self::Resource) -> bool {
        false
    }

    /// The fields of the spec that are set and have no effect.
    fn unsupported(resource: &Self::Resource) -> Vec<String>;

    /// A message about the annotations that look like commands to the operator but have no effect, if there are any.
    fn ignored_orders(resource: &Self::Resource) -> Option<String> {
        Self::ORDERS.ignored(resource.meta(), ("", []))
    }

    /// Validates a spec and fills in its defaults, or says which field to change.
    ///
    /// Some defaults come from `record`, the stored status, so that a database keeps the image and storage that it has.
    fn accept(
        key: &Key,
        json: &Value,
        record: &Record,
        flags: &Flags,
    ) -> Result<Spec<Self::Config>, String>;

    fn record(status: &Self::Status) -> Record;

    fn store(status: &mut Self::Status, record: Record);

    fn conditions(status: &mut Self::Status) -> &mut Vec<Condition>;
}

pub fn stored_record<E: FrontEnd>(resource: &E::Resource) -> Record {
    resource.status().map(E::record).unwrap_or_default()
}

/// A message if the resource is annotated to take a backup, and its spec does not say where to store one.
fn ignored_backup<E: FrontEnd>(resource: &E::Resource, has_backup: bool) -> Option<String> {
    let order = E::ORDERS.request(resource.meta(), BACKUP).filter(|_| !has_backup);
    order.map(|_| format!("The annotation {} needs spec.backup", E::ORDERS.key(BACKUP)))
}

/// The field or annotations that pause the resource, if any do.
pub fn paused_by<E: FrontEnd>(resource: &E::Resource) -> Option<String> {
    if E::is_paused(resource) {
        return Some("spec.paused".into());
    }
    let is_pause = |key: &&String| PAUSES.iter().any(|order| E::ORDERS.is_key_of(key, order));
    let keys: Vec<_> = resource.annotations().keys().filter(is_pause).cloned().collect();
    E::ORDERS.is_paused(resource.meta()).then(|| keys.join(" or "))
}

/// Reads a resource. If its spec is refused, the last accepted one takes its place, so that healing goes on.
pub fn desired<E: FrontEnd>(resource: &E::Resource, flags: &Flags) -> Desired<E::Config> {
    let key = Key::of(resource);
    let record = stored_record::<E>(resource);
    let accept = |json: &Value| -> Result<_, String> {
        let spec = E::accept(&key, json, &record, flags)?;
        record.layout.iter().try_for_each(|layout| check_layout::<E>(layout, &spec.layout))?;
        Ok(spec)
    };
    let written = E::spec_json(resource);
    let retains_volumes =
        written["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] != "Delete";
    let (spec, spec_json, refusal) = match (accept(&written), &record.accepted_spec) {
        (Ok(spec), _) => (Some(spec), written, None),
        (Err(refusal), Some(last)) => (accept(last).ok(), last.clone(), Some(refusal)),
        (Err(refusal), None) => (None, Value::Null, Some(refusal)),
    };
    Desired {
        key,
        metadata: resource.meta().clone(),
        owner: resource.controller_owner_ref(&()),
        record,
        spec,
        spec_json,
        refusal,
        paused_by: paused_by::<E>(resource),
        retains_volumes,
    }
}

#[cfg(test)]
mod tests {
    use serde::de::DeserializeOwned;
    use serde_json::json;

    use super::*;
    use crate::model::arangodb::ArangoDb;
    use crate::model::etcd::Etcd;
    use crate::names::ROTATE;
    use crate::tests::simulation::{BACKUP_KEY, MAINTENANCE_KEY, ROTATE_KEY};

    fn annotated<K: DeserializeOwned>(annotations: &Value) -> K {
        let resource = json!({ "metadata": { "annotations": annotations }, "spec": { "size": 1 } });
        serde_json::from_value(resource).unwrap()
    }

    #[test]
    fn an_order_on_a_pod_takes_any_value_that_is_not_false() {
        for key in [ROTATE_KEY, "deployment.arangodb.com/rotate"] {
            for (value, ordered) in [("", true), ("now", true), ("True", true), ("False", false)] {
                let metadata =
                    serde_json::from_value(json!({ "annotations": { key: value } })).unwrap();
                assert_eq!(ArangoDb::ORDERS.is_given(&metadata, ROTATE), ordered, "{key}={value}");
            }
        }
    }

    #[test]
    fn either_annotation_pauses_either_kind_and_is_named() {
        for key in [MAINTENANCE_KEY, "db-inspector.deckhand/paused"] {
            let given = json!({ key: "True" });
            assert_eq!(paused_by::<Etcd>(&annotated(&given)).unwrap(), key);
            assert_eq!(paused_by::<ArangoDb>(&annotated(&given)).unwrap(), key);
            assert_eq!(paused_by::<Etcd>(&annotated(&json!({ key: "false" }))), None);
        }
    }

    #[test]
    fn an_annotation_on_the_resource_works_or_is_named() {
        let given = json!({ MAINTENANCE_KEY: "True", ROTATE_KEY: "true", "team/rotate": "x" });
        let misplaced = format!("The annotation {ROTATE_KEY} belongs on a member's Pod");
        assert_eq!(Etcd::ignored_orders(&annotated(&given)).unwrap(), misplaced);

        let backup = json!({ BACKUP_KEY: "1" });
        assert!(Etcd::ignored_orders(&annotated(&backup)).unwrap().contains("spec.backup"));
        assert!(ArangoDb::ignored_orders(&annotated(&backup)).unwrap().contains("spec.backup"));

        let typo = annotated(&json!({ "deployment.arangodb.com/maintenance": "ture" }));
        assert_eq!(paused_by::<ArangoDb>(&typo), None);
        assert!(ArangoDb::ignored_orders(&typo).unwrap().ends_with("must be true or false"));
    }
}
