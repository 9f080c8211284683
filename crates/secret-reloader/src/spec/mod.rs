//! Reduces a workload to the little that is kept of it. Nothing is kept of one that has not opted in.

mod annotations;
mod objects;
mod patterns;
pub mod reference;
mod schedule;
mod template;
#[cfg(test)]
pub mod tests;
mod vault;

use std::sync::Arc;
use std::time::Duration;

use annotations::Places;
pub use annotations::SourceMistakes;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use kube::ResourceExt;
use kube::api::DynamicObject;
pub use objects::{Counts, Followed};
use objects::{Manifest, Request};
use operator_core::{Key, Tracked, hash, parse_duration};
pub use patterns::Patterns;
pub use schedule::{Concurrency, Run, Schedule};
use serde_json::Value;
pub use vault::{VaultUse, malformed};

use crate::api::{self, ITEM_BYTES, Id, Kind, Problem, Problems, Store, reason, reloader};
use crate::record::{Record, SOURCE_LIMIT};
use crate::settings::Settings;

/// A workload that has opted in, has tried to, or still carries a record from when it had.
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
    /// Why its pods stay when its template changes, if they do.
    pub keeps_pods: Option<&'static str>,
    pub schedule: Option<Box<Schedule>>,
    /// About the bytes of its manifest.
    pub size: usize,
    /// What is wrong with the sources that it asks for.
    pub problems: Problems,
    /// Annotations that have no effect. They opt nothing in, so nothing is written for them alone.
    pub mistakes: Problems,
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
        let owner = (object.owner_references().iter())
            .find(|owner| kind == Kind::Job && owner.controller == Some(true));
        if owner.is_some_and(|owner| owner.kind == "CronJob") || meta.deletion_timestamp.is_some() {
            return None;
        }
        let (template, job_template) = match kind {
            Kind::CronJob => (&spec["jobTemplate"]["spec"]["template"], &spec["jobTemplate"]),
            _ => (&spec["template"], &Value::Null),
        };
        let places = Places::of(meta, template, job_template);
        let generation = meta.generation.unwrap_or_default();
        let first =
            generation <= 1 || places.own.get("deployment.kubernetes.io/revision") == Some("1");
        let schedule = (kind == Kind::CronJob).then(|| Schedule::of(&object.data, &places).into());
        let mut workload = Self {
            id: Id { kind, key: Key::of(object) },
            uid: meta.uid.clone()?,
            version: meta.resource_version.clone()?,
            generation,
            unchanged_since: meta.creation_timestamp.as_ref().filter(|_| first).map(|time| time.0),
            template: 0,
            marker: (places.pod.get(api::ROLLOUT))
                .and_then(|marker| marker.split('@').next()?.parse().ok()),
            progress: progress(kind, generation, &object.data),
            record: places.own.get(api::OBSERVED).and_then(Record::parse).map(Arc::new),
            first_container: api::brief(text(&template["spec"]["containers"][0]["name"])),
            followed: Vec::new(),
            patterns: Vec::new(),
            vault: None,
            pause: Duration::ZERO,
            restarts: kind == Kind::Rollout
                && places.get(reloader::ROLLOUT_STRATEGY).map(str::trim) == Some("restart"),
            keeps_pods: keeps_pods(spec),
            size: 0,
            problems: Problems::default(),
            mistakes: Problems::default(),
            edition: hash((
                &meta.uid,
                generation,
                &places.own.annotations,
                &meta.labels,
                &schedule,
            )),
            schedule,
        };
        places.check(kind, &settings.names, &mut workload.mistakes);
        workload
            .read_sources(&Manifest { kind, places: &places, pod: &template["spec"] }, settings);
        if workload.is_opted_in() {
            workload.read_pause(&places, spec["paused"] == true, settings);
            if let Some(owner) = owner {
                workload.leave_to(&owner.kind);
            }
        }
        (workload.is_opted_in() || workload.record.is_some() || !workload.mistakes.is_empty()).then(
            || Self {
                template: hash(template),
                size: size(&object.data)
                    + places.own.annotations.values().map(|value| value.len()).sum::<usize>(),
                ..workload
            },
        )
    }

    pub fn is_opted_in(&self) -> bool {
        self.vault.is_some()
            || !(self.followed.is_empty() && self.patterns.is_empty() && self.problems.is_empty())
    }

    pub fn is_suspended(&self) -> bool {
        self.schedule.as_ref().is_some_and(|schedule| schedule.suspended)
    }

    /// About the memory that it takes.
    pub fn bytes(&self) -> usize {
        let followed = self.followed.iter().flat_map(|followed| {
            [&followed.name]
                .into_iter()
                .chain(&followed.container)
                .chain(followed.keys.iter().flatten())
        });
        let patterns =
            self.patterns.iter().flat_map(|list| list.expressions.iter().chain(&list.excluded));
        let told = self.problems.iter().chain(&*self.mistakes).map(|problem| &problem.message);
        let runs = self.schedule.iter().flat_map(|schedule| &schedule.active).map(|run| &run.name);
        let texts = followed.chain(patterns).chain(told).chain(runs);
        size_of::<Self>()
            + texts.map(|text| text.len() + ITEM_BYTES).sum::<usize>()
            + self.record.as_ref().map_or(0, |record| record.bytes())
            + self.vault.as_ref().map_or(0, |used| used.bytes())
    }

    fn read_sources(&mut self, manifest: &Manifest, settings: &Settings) {
        let mut asked = false;
        for store in Store::ALL {
            let request = Request::of(store, manifest, settings, &mut self.mistakes);
            let Some(request) = request else { continue };
            let (followed, patterns) = request.select(manifest, settings, &mut self.problems);
            asked = true;
            self.followed.extend(followed);
            self.patterns.extend(Some(patterns).filter(|list| !list.expressions.is_empty()));
        }
        self.vault = VaultUse::of(manifest.pod, manifest.places, &mut self.problems).map(Box::new);
        if self.vault.is_some() {
            manifest.places.check_injected(&mut self.mistakes);
        }

        let mut unsupported = |message: String| self.problems.add(reason::UNSUPPORTED, message);
        if self.vault.take_if(|_| manifest.kind.is_batch()).is_some() {
            unsupported(format!(
                "Vault is not watched for a {}: each run reads it afresh",
                manifest.kind
            ));
        }
        if (asked || self.vault.is_some()) && manifest.pod.is_null() && !self.restarts {
            unsupported(format!(
                "A Rollout with no template of its own can only be restarted: set {} to restart, or annotate the workload that it refers to",
                reloader::ROLLOUT_STRATEGY
            ));
            (self.followed, self.patterns) = (Vec::new(), Vec::new());
        }
        for key in reloader::CSI.into_iter().filter(|key| manifest.places.get(key).is_some()) {
            unsupported(format!(
                "Annotation {key} is not supported: have the CSI driver sync to a Secret, and name that"
            ));
        }
        self.followed.shrink_to_fit();
    }

    fn read_pause(&mut self, places: &Places, paused: bool, settings: &Settings) {
        let names = &settings.names;
        match places.get(&names.pause).map(|period| parse_duration(&api::brief(period.trim()))) {
            Some(Ok(period)) => self.pause = period,
            Some(Err(error)) => {
                let message = format!("Annotation {} is skipped: {error}", names.pause);
                self.problems.add(reason::INVALID, message);
            }
            None => {}
        }
        if paused && places.own.get(&names.paused_at).is_some() {
            let message = "Reloader paused this Deployment, and resumes it if it still runs. Otherwise, unless it is meant to stay paused, run kubectl rollout resume";
            self.problems.add(reason::UNSUPPORTED, message);
        }
    }

    fn leave_to(&mut self, owner: &str) {
        (self.followed, self.patterns) = (Vec::new(), Vec::new());
        (self.problems, self.record) = (Problems::default(), None);
        let message = format!("This Job is not run again: it belongs to a {}", api::brief(owner));
        self.mistakes.push(Problem::new(reason::ANNOTATION_IGNORED, message).harmless());
    }
}

/// Cuts a list of sources to the room that is left for them, and says so.
pub fn limit<T>(sources: &mut Vec<T>, room: usize, problems: &mut Problems) {
    if sources.len() > room {
        sources.truncate(room);
        problems.push(too_many_sources());
    }
}

pub fn too_many_sources() -> Problem {
    let message = format!("Only the first {SOURCE_LIMIT} sources of a workload are watched");
    Problem::new(reason::TOO_LARGE, message)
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

fn keeps_pods(spec: &Value) -> Option<&'static str> {
    let strategy = &spec["updateStrategy"];
    if spec["paused"] == true {
        Some("changed the template, but the pods keep the old data until the workload is resumed")
    } else if strategy["type"] == "OnDelete" {
        Some(
            "changed the template, but with OnDelete each pod keeps the old data until it is replaced",
        )
    } else if strategy["rollingUpdate"]["partition"].as_i64() > Some(0) {
        Some("rolling the pods from the partition up. The others keep the old data")
    } else {
        None
    }
}

fn size(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.iter().map(|item| size(item) + 1).sum(),
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| key.len() + size(value) + 4).sum()
        }
        other => text(other).len() + 2,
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
