//! Reads the volumes, labels, annotations and placement of the StatefulSet that an `import` command moves away from.

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{Container, PersistentVolumeClaim, PodSpec, PodTemplateSpec};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::ResourceExt;
use kube_quantity::ParsedQuantity;
use serde_json::{Value, json};

use super::objects::{Labels, Objects, labels_of, matches, named};
use super::proposal::Notes;
use crate::{pods, text};

/// The fields of a pod that [`Workload::placement`] returns.
pub const PLACEMENT: [&str; 6] = [
    "nodeSelector",
    "tolerations",
    "affinity",
    "topologySpreadConstraints",
    "priorityClassName",
    "imagePullSecrets",
];

/// A StatefulSet and the parts of it that are always there.
pub struct Workload<'a> {
    /// The StatefulSet.
    pub set: &'a StatefulSet,
    /// Its name.
    pub name: String,
    /// How many pods it wants.
    pub replicas: i32,
    /// The Service that gives the pods their host names.
    pub domain: &'a str,
    /// Its pods' template.
    pub template: &'a PodTemplateSpec,
    /// The spec in that template.
    pub pod: &'a PodSpec,
    /// The labels in that template.
    pub labels: Labels,
}

impl<'a> Workload<'a> {
    /// `None` if the StatefulSet has no pod spec.
    pub fn of(set: &'a StatefulSet) -> Option<Self> {
        let spec = set.spec.as_ref()?;
        Some(Self {
            set,
            name: set.name_any(),
            replicas: spec.replicas.unwrap_or(1),
            domain: spec.service_name.as_deref().unwrap_or_default(),
            template: &spec.template,
            pod: spec.template.spec.as_ref()?,
            labels: labels_of(&spec.template),
        })
    }

    /// The template of a volume's claims, and then the claims that exist, which may have grown. If the volume's name is
    /// empty because it is not known, the first template is taken.
    pub fn claims(&self, objects: &'a Objects, volume: &str) -> Vec<&'a PersistentVolumeClaim> {
        let spec = self.set.spec.as_ref();
        let templates =
            spec.and_then(|spec| spec.volume_claim_templates.as_deref()).unwrap_or_default();
        let template = named(templates, volume).or(templates.first().filter(|_| volume.is_empty()));
        let own = self.pod.volumes.iter().flatten().find(|each| each.name == volume);
        let own = own.and_then(|volume| Some(&volume.persistent_volume_claim.as_ref()?.claim_name));
        let prefix = template.map(|template| format!("{}-{}-", template.name_any(), self.name));
        let existing = objects.claims.iter().filter(|claim| {
            let name = claim.name_any();
            let ordinal = prefix.as_ref().and_then(|prefix| name.strip_prefix(prefix));
            own == Some(&name) || ordinal.is_some_and(|ordinal| ordinal.parse::<u32>().is_ok())
        });
        template.into_iter().chain(existing).collect()
    }

    /// Whether this is one of the pod's own volumes, and outlives the pod.
    pub fn has_lasting_volume(&self, name: &str) -> bool {
        let mut volumes = self.pod.volumes.iter().flatten();
        volumes
            .any(|each| each.name == name && each.empty_dir.is_none() && each.ephemeral.is_none())
    }

    /// The `persistentVolumeClaimRetentionPolicy`, if it ever deletes a claim.
    pub fn deleting_retention(&self) -> Option<Value> {
        let policy = json!(self.set.spec.as_ref()?.persistent_volume_claim_retention_policy);
        (policy["whenDeleted"] == "Delete" || policy["whenScaled"] == "Delete").then_some(policy)
    }

    /// The pod labels that the new pods may have too. The others are noted: the keys in `reserved`, a chart's, and those
    /// by which a Service or one of the StatefulSets `old` would take a new pod for one of its own.
    pub fn free_labels(
        &self,
        objects: &Objects,
        old: &[&StatefulSet],
        reserved: &[&str],
        notes: &mut Notes,
    ) -> Labels {
        let services =
            objects.services.iter().filter_map(|service| service.spec.as_ref()?.selector.as_ref());
        let sets = old.iter().filter_map(|set| set.spec.as_ref()?.selector.match_labels.as_ref());
        let selectors: Vec<_> = services.chain(sets).collect();
        let is_of_chart =
            |key: &str| key.starts_with("app.kubernetes.io/") || key.starts_with("helm.sh/");
        let inheritable = pods::inheritable_labels(&self.labels);
        let is_free = |(key, value): &(String, String)| {
            inheritable.contains_key(key)
                && !is_of_chart(key)
                && !reserved.contains(&key.as_str())
                && !selectors.iter().any(|selector| selector.get(key) == Some(value))
        };
        let (free, taken): (Labels, Labels) = self.labels.clone().into_iter().partition(is_free);
        notes.add_each("These pod labels say which pods are the old ones, so whatever selects by them misses the new", taken.into_keys());
        free
    }

    /// The pod annotations that are safe to print. Those that may hold a password are noted. Checksums, which only restart
    /// the pods, are left out, and so are the keys in `checksums`.
    pub fn safe_annotations(&self, checksums: &[&str], notes: &mut Notes) -> Labels {
        let all = self.template.metadata.iter().flat_map(|meta| meta.annotations.clone()).flatten();
        let only_restarts = |key: &str| {
            key.starts_with("checksum/") || key.ends_with("restartedAt") || checksums.contains(&key)
        };
        let (risky, safe): (Labels, Labels) = all
            .filter(|(key, _)| !only_restarts(key))
            .partition(|(key, value)| may_hold_secret(&format!("{key} {value}")));
        notes.add_each("These pod annotations may hold a password", risky.into_keys());
        safe
    }

    /// The pod's [`PLACEMENT`] fields as an object. The new pods have the labels `own` and `selector`. Each
    /// `labelSelector` that picks the old pods, and would miss the new ones, becomes `selector`.
    pub fn placement(&self, own: &Labels, selector: &Labels) -> Value {
        let pod = json!(self.pod);
        let fields = PLACEMENT.map(|field| (field.to_owned(), pod[field].clone()));
        let mut fields = text::without_nulls(Value::Object(fields.into_iter().collect()));
        let new = own.clone().into_iter().chain(selector.clone()).collect();
        retarget(&mut fields, &self.labels, &new, selector);
        fields
    }

    /// The fields of the pod that are not at their defaults, and the security context, hooks and probes of its server's
    /// container. Containers, volumes and [`PLACEMENT`] are not among them.
    pub fn other_settings(&self, server: &Container) -> Vec<String> {
        let handled = [
            "containers",
            "initContainers",
            "volumes",
            "serviceAccount",
            "restartPolicy",
            "enableServiceLinks",
            "automountServiceAccountToken",
        ];
        let is_handled = |field: &str| PLACEMENT.contains(&field) || handled.contains(&field);
        let defaults =
            [json!({}), json!("ClusterFirst"), json!("default-scheduler"), json!(30), json!(false)];
        let pod = json!(self.pod);
        let fields = pod.as_object().into_iter().flatten();
        let fields =
            fields.filter(|(field, value)| !is_handled(field) && !defaults.contains(value));
        let server = json!(server);
        let own =
            ["securityContext", "lifecycle", "livenessProbe", "readinessProbe", "startupProbe"]
                .into_iter()
                .filter(|field| server[field].is_object());
        fields.map(|(field, _)| field.as_str()).chain(own).map(String::from).collect()
    }
}

fn retarget(value: &mut Value, old: &Labels, new: &Labels, selector: &Labels) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| retarget(item, old, new, selector)),
        Value::Object(fields) => {
            let given = fields.get("labelSelector").cloned();
            let given = given.and_then(|given| serde_json::from_value(given).ok());
            if given.is_some_and(|given| matches(&given, old) && !matches(&given, new)) {
                fields.insert("labelSelector".into(), json!({ "matchLabels": selector }));
            }
            fields.values_mut().for_each(|field| retarget(field, old, new, selector));
        }
        _ => {}
    }
}

/// Whether the text has a word that suggests a credential, or the `@` of an address with one.
pub fn may_hold_secret(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    ["pass", "secret", "token", "auth", "@"].iter().any(|word| text.contains(word))
}

/// The spec of a claim that is as large as the largest of `claims`, and of their class. `None` if none has a size.
pub fn claim_spec(claims: &[&PersistentVolumeClaim], notes: &mut Notes) -> Option<Value> {
    let specs = || claims.iter().filter_map(|claim| claim.spec.as_ref());
    let bytes = |size: &Quantity| {
        ParsedQuantity::try_from(size).ok().and_then(|size| size.to_bytes_f64()).unwrap_or_default()
    };
    let largest = specs()
        .filter_map(|spec| spec.resources.as_ref()?.requests.as_ref()?.get("storage"))
        .max_by(|one, other| bytes(one).total_cmp(&bytes(other)))?;
    if specs().any(|spec| spec.selector.is_some() || spec.data_source.is_some()) {
        notes.add("The claims' selector and data source are left out, since the new pods need empty volumes of their own.");
    }
    let modes = specs().find_map(|spec| spec.access_modes.clone());
    Some(json!({
        "accessModes": modes.unwrap_or(vec!["ReadWriteOnce".into()]),
        "storageClassName": specs().find_map(|spec| spec.storage_class_name.clone()),
        "resources": { "requests": { "storage": largest } },
    }))
}

/// The numbers that start an image's tag, such as `8.2.1` of `8.2.1-debian-12-r0`.
pub fn image_version(image: &str) -> Option<&str> {
    let (_, tag) = image.split('@').next()?.rsplit('/').next()?.split_once(':')?;
    let version = tag.trim_start_matches('v').split('-').next()?;
    version.split('.').all(|number| number.parse::<u32>().is_ok()).then_some(version)
}
