//! Reduces a workload to the little that is kept of it. Nothing is kept of one that has not opted in.

mod objects;
pub mod reference;
mod template;
#[cfg(test)]
pub mod tests;
mod vault;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use kube::ResourceExt;
use kube::api::DynamicObject;
use objects::Manifest;
pub use objects::{Followed, Patterns};
use operator_core::{Key, Tracked, hash, parse_duration};
use serde_json::Value;
pub use vault::{VaultUse, malformed};

use crate::api::{self, Id, Kind, Problem, Store, reason, reloader};
use crate::record::Record;
use crate::settings::Settings;

type Annotations<'a> = BTreeMap<&'a str, &'a str>;

/// A workload that has opted in, or that still carries a record from when it had.
#[derive(Clone, Debug)]
pub struct Workload {
    pub id: Id,
    pub uid: String,
    pub version: String,
    pub generation: i64,
    /// When it was made, as long as it has its first template.
    pub unchanged_since: Option<Timestamp>,
    /// Stands for the pod template, within this process.
    pub template: u64,
    /// The serial of the record that was written with the template's rollout annotation.
    pub marker: Option<u64>,
    pub progress: Progress,
    pub record: Option<Arc<Record>>,
    pub first_container: String,
    pub followed: Vec<Followed>,
    pub patterns: Vec<Patterns>,
    pub vault: Option<Box<VaultUse>>,
    pub pause: Duration,
    /// An Argo Rollout that is restarted, not given a new template.
    pub restarts: bool,
    pub problems: Vec<Problem>,
    edition: u64,
}

/// How far the present template has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    /// Pods of another template may exist.
    Mixed,
    /// Every pod that exists runs it.
    Uniform,
    /// As many as are wanted are available, too.
    Finished,
}

impl Workload {
    pub fn of(kind: Kind, object: &DynamicObject, settings: &Settings) -> Option<Self> {
        let (meta, spec) = (&object.metadata, &object.data["spec"]);
        // A Job that something else made is that owner's to run again.
        let owned = kind == Kind::Job
            && object.owner_references().iter().any(|it| it.controller == Some(true));
        if owned || meta.deletion_timestamp.is_some() {
            return None;
        }
        let template = match kind {
            Kind::CronJob => &spec["jobTemplate"]["spec"]["template"],
            _ => &spec["template"],
        };
        let own: Annotations =
            object.annotations().iter().map(|(k, v)| (k.as_str(), v.as_str())).collect();
        let of_pod = template["metadata"]["annotations"].as_object().into_iter().flatten();
        let of_pod: Annotations = of_pod.map(|(key, value)| (key.as_str(), text(value))).collect();
        let generation = meta.generation.unwrap_or_default();
        let first = generation <= 1 || own.get("deployment.kubernetes.io/revision") == Some(&"1");
        let mut workload = Self {
            id: Id { kind, key: Key::of(object) },
            uid: meta.uid.clone()?,
            version: meta.resource_version.clone()?,
            generation,
            unchanged_since: meta.creation_timestamp.as_ref().filter(|_| first).map(|time| time.0),
            template: 0,
            marker: of_pod
                .get(api::ROLLOUT)
                .and_then(|marker| marker.split('@').next()?.parse().ok()),
            progress: progress(kind, generation, &object.data),
            record: own.get(api::OBSERVED).and_then(|record| serde_json::from_str(record).ok()),
            first_container: text(&template["spec"]["containers"][0]["name"]).to_owned(),
            followed: Vec::new(),
            patterns: Vec::new(),
            vault: None,
            pause: Duration::ZERO,
            restarts: kind == Kind::Rollout
                && own.get(reloader::ROLLOUT_STRATEGY) == Some(&"restart"),
            problems: Vec::new(),
            edition: hash((&meta.uid, generation, &own)),
        };
        let manifest = Manifest { kind, own: &own, of_pod: &of_pod, pod: &template["spec"] };
        workload.read_sources(&manifest, settings);
        if workload.is_opted_in() && kind == Kind::Deployment {
            workload.read_pause(&own, spec["paused"] == true, settings);
        }
        (workload.is_opted_in() || workload.record.is_some())
            .then(|| Self { template: hash(template), ..workload })
    }

    pub fn is_opted_in(&self) -> bool {
        self.vault.is_some()
            || !(self.followed.is_empty() && self.patterns.is_empty() && self.problems.is_empty())
    }

    fn read_sources(&mut self, manifest: &Manifest, settings: &Settings) {
        let mut asked = false;
        for store in Store::ALL.into_iter().filter(|store| settings.reads(*store)) {
            let selected = objects::select(store, manifest, settings, &mut self.problems);
            let Some((followed, patterns)) = selected else { continue };
            asked = true;
            self.followed.extend(followed);
            self.patterns.extend(Some(patterns).filter(|it| !it.expressions.is_empty()));
        }
        self.vault = VaultUse::of(manifest.pod, manifest.of_pod, &mut self.problems).map(Box::new);

        let mut unsupported =
            |message: String| self.problems.push(Problem::new(reason::UNSUPPORTED, message));
        if self.vault.take_if(|_| manifest.kind.is_batch()).is_some() {
            unsupported(format!(
                "Vault is not watched for a {}: each run reads it afresh",
                manifest.kind
            ));
        }
        if asked && manifest.pod.is_null() && !self.restarts {
            unsupported(format!(
                "A Rollout with no template of its own can only be restarted: set {} to restart, or annotate the workload that it refers to",
                reloader::ROLLOUT_STRATEGY
            ));
            (self.followed, self.patterns) = (Vec::new(), Vec::new());
        }
        for key in reloader::CSI {
            if manifest.own.contains_key(key) || manifest.of_pod.contains_key(key) {
                unsupported(format!(
                    "Annotation {key} is not supported: have the CSI driver sync to a Secret, and name that"
                ));
            }
        }
        self.followed.shrink_to_fit();
    }

    fn read_pause(&mut self, own: &Annotations, paused: bool, settings: &Settings) {
        let names = &settings.names;
        match own.get(names.pause.as_str()).map(|period| parse_duration(period)) {
            Some(Ok(period)) => self.pause = period,
            Some(Err(error)) => {
                let message = format!("Annotation {} is skipped: {error}", names.pause);
                self.problems.push(Problem::new(reason::INVALID, message));
            }
            None => {}
        }
        if paused && own.contains_key(names.paused_at.as_str()) {
            let message = "Reloader left this Deployment paused, and nothing here resumes it: run kubectl rollout resume";
            self.problems.push(Problem::new(reason::UNSUPPORTED, message));
        }
    }
}

impl Tracked for Workload {
    fn reference(&self) -> ObjectReference {
        let resource = self.id.kind.resource();
        ObjectReference {
            api_version: Some(resource.api_version),
            kind: Some(resource.kind),
            namespace: Some(self.id.key.namespace.clone()),
            name: Some(self.id.key.name.clone()),
            uid: Some(self.uid.clone()),
            ..ObjectReference::default()
        }
    }

    fn fingerprint(&self) -> u64 {
        self.edition
    }
}

fn progress(kind: Kind, generation: i64, object: &Value) -> Progress {
    let status = &object["status"];
    let count = |field: &str| status[field].as_i64().unwrap_or_default();
    // Argo writes the generation as text.
    let observed =
        text(&status["observedGeneration"]).parse().unwrap_or(count("observedGeneration"));
    let (wanted, [existing, updated, available]) = match kind {
        Kind::CronJob | Kind::Job => return Progress::Finished,
        Kind::DaemonSet => (
            count("desiredNumberScheduled"),
            ["currentNumberScheduled", "updatedNumberScheduled", "numberAvailable"].map(count),
        ),
        _ => (
            object["spec"]["replicas"].as_i64().unwrap_or(1),
            ["replicas", "updatedReplicas", "availableReplicas"].map(count),
        ),
    };
    if observed < generation || updated < existing {
        Progress::Mixed
    } else if available < wanted {
        Progress::Uniform
    } else {
        Progress::Finished
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The regular containers, then the init containers.
fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    each(&pod["containers"]).chain(each(&pod["initContainers"]))
}
