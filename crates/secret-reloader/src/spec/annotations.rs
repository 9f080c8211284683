//! Finds an annotation wherever it was put, and says which ones have no effect.

use std::collections::BTreeMap;

use kube::api::ObjectMeta;
use serde_json::Value;

use super::text;
use super::vault::AGENT;
use crate::api::{self, Kind, Problems, bank_vaults, reason, reloader};
use crate::settings::Names;

pub type Annotations<'a> = BTreeMap<&'a str, &'a str>;

/// The metadata of a workload or of one of its templates.
pub struct Place<'a> {
    pub name: &'static str,
    pub annotations: Annotations<'a>,
    labels: Annotations<'a>,
}

pub struct Places<'a> {
    pub own: Place<'a>,
    pub pod: Place<'a>,
    job: Place<'a>,
}

/// What an annotation is for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    /// A boolean on a workload.
    Switch,
    /// Other text on a workload.
    Setting,
    /// Names on a workload, which add up over its places.
    Exclusion,
    /// A boolean on a Secret or ConfigMap.
    SourceSwitch,
    /// A reloader writes it, or it is reported elsewhere.
    Other,
}

impl<'a> Place<'a> {
    fn of_object(name: &'static str, meta: &'a ObjectMeta) -> Self {
        let borrowed = |map: &'a Option<BTreeMap<String, String>>| {
            map.iter().flatten().map(|(key, value)| (key.as_str(), value.as_str())).collect()
        };
        Self { name, annotations: borrowed(&meta.annotations), labels: borrowed(&meta.labels) }
    }

    fn of_template(name: &'static str, template: &'a Value) -> Self {
        let borrowed = |field: &str| {
            let map = template["metadata"][field].as_object().into_iter().flatten();
            map.map(|(key, value)| (key.as_str(), text(value))).collect()
        };
        Self { name, annotations: borrowed("annotations"), labels: borrowed("labels") }
    }

    pub fn get(&self, key: &str) -> Option<&'a str> {
        self.annotations.get(key).copied()
    }

    /// Reports what is wrong with a key on any kind of object, and gives those that are known.
    fn known(&self, names: &Names, mistakes: &mut Problems) -> Vec<(&'a str, &'a str, Purpose)> {
        let place = self.name;
        let mut report = |message| mistakes.add(reason::ANNOTATION_IGNORED, message);
        for key in self.labels.keys().filter(|key| !self.annotations.contains_key(*key)) {
            if purpose(key, names).is_some_and(|purpose| purpose != Purpose::Other) {
                report(format!("Label {key} on {place} has no effect: make it an annotation"));
            }
        }
        let mut known = Vec::new();
        for (&key, &value) in &self.annotations {
            match purpose(key, names) {
                None if is_meant_for_us(key) => report(format!(
                    "Annotation {key} on {place} is not one that this operator reads: check its spelling"
                )),
                None | Some(Purpose::Other) => {}
                Some(Purpose::Switch | Purpose::SourceSwitch)
                    if !value.is_empty() && api::boolean(value).is_none() =>
                {
                    report(format!(
                        "Annotation {key} on {place} counts as false: write \"true\" or \"false\""
                    ));
                }
                Some(purpose) => known.push((key, value, purpose)),
            }
        }
        known
    }
}

impl<'a> Places<'a> {
    pub fn of(meta: &'a ObjectMeta, pod_template: &'a Value, job_template: &'a Value) -> Self {
        Self {
            own: Place::of_object("the workload", meta),
            pod: Place::of_template("the pod template", pod_template),
            job: Place::of_template("the job template", job_template),
        }
    }

    /// In Reloader's order of precedence, and then the one that it does not read.
    pub fn all(&self) -> [&Place<'a>; 3] {
        [&self.own, &self.pod, &self.job]
    }

    /// The place whose word on these keys counts. bank-vaults reads only the pod template, so that
    /// comes first for its opt-in.
    pub fn first_with(&self, keys: &[&str]) -> Option<&Place<'a>> {
        let mut order = self.all();
        if keys.iter().any(|key| bank_vaults::OPT_IN.contains(key)) {
            order.swap(0, 1);
        }
        order.into_iter().find(|place| keys.iter().any(|key| place.annotations.contains_key(key)))
    }

    pub fn get(&self, key: &str) -> Option<&'a str> {
        self.first_with(&[key])?.get(key)
    }

    /// Reports each annotation that is misspelt, misplaced or overruled.
    pub fn check(&self, kind: Kind, names: &Names, mistakes: &mut Problems) {
        for place in self.all() {
            for (key, value, purpose) in place.known(names, mistakes) {
                let winner = self.first_with(&[key]).unwrap_or(place);
                let fault = match (key, value.trim()) {
                    _ if purpose == Purpose::SourceSwitch => {
                        "it belongs on a Secret or ConfigMap".to_owned()
                    }
                    _ if purpose != Purpose::Exclusion && winner.get(key) != Some(value) => {
                        format!("the one on {} counts", winner.name)
                    }
                    (api::RUN_WHILE_SUSPENDED, _) if kind != Kind::CronJob => {
                        "it is for CronJobs".to_owned()
                    }
                    (reloader::ROLLOUT_STRATEGY, "" | "rollout") => continue,
                    (reloader::ROLLOUT_STRATEGY, _) if kind != Kind::Rollout => {
                        "it is for Argo Rollouts".to_owned()
                    }
                    (reloader::ROLLOUT_STRATEGY, strategy) if strategy != "restart" => {
                        "write rollout or restart".to_owned()
                    }
                    _ => continue,
                };
                let message = format!("Annotation {key} on {} has no effect: {fault}", place.name);
                mistakes.add(reason::ANNOTATION_IGNORED, message);
            }
        }
    }

    /// Reports the annotations that name Vault's secrets where no injector reads them.
    pub fn check_injected(&self, mistakes: &mut Problems) {
        for place in [&self.own, &self.job] {
            for key in place.annotations.keys().filter(|key| self.pod.get(key).is_none()) {
                let of_agent = key
                    .strip_prefix(AGENT)
                    .is_some_and(|rest| rest.starts_with("agent-inject") || rest == "namespace");
                if of_agent
                    || [bank_vaults::FROM_PATH, bank_vaults::NAMESPACE].concat().contains(key)
                {
                    let message = format!(
                        "Annotation {key} on {} has no effect: pods get it only from the pod template",
                        place.name
                    );
                    mistakes.add(reason::ANNOTATION_IGNORED, message);
                }
            }
        }
    }
}

/// What is wrong with the annotations of a Secret or ConfigMap. No message quotes a value.
#[derive(PartialEq, Eq)]
pub struct SourceMistakes {
    pub faulty: Problems,
    /// Annotations for workloads. Charts often copy those to every object, which does no harm.
    pub misplaced: Problems,
}

impl SourceMistakes {
    pub fn of(meta: &ObjectMeta, names: &Names) -> Option<Self> {
        let (mut faulty, mut misplaced) = (Problems::default(), Problems::default());
        for (key, value, purpose) in Place::of_object("this object", meta).known(names, &mut faulty)
        {
            if purpose != Purpose::SourceSwitch && !value.is_empty() {
                let message = format!(
                    "Annotation {key} has no effect here: it belongs on the workload that uses this object"
                );
                misplaced.add(reason::ANNOTATION_IGNORED, message);
            }
        }
        (!faulty.is_empty() || !misplaced.is_empty()).then_some(Self { faulty, misplaced })
    }
}

fn purpose(key: &str, names: &Names) -> Option<Purpose> {
    let among = |keys: &[&str]| keys.contains(&key);
    if among(&[&names.auto, &names.secret_auto, &names.config_map_auto, &names.search])
        || among(&bank_vaults::OPT_IN)
        || key == api::RUN_WHILE_SUSPENDED
    {
        Some(Purpose::Switch)
    } else if among(&[&names.secret_list, &names.config_map_list, &names.pause])
        || key == reloader::ROLLOUT_STRATEGY
    {
        Some(Purpose::Setting)
    } else if among(&[reloader::EXCLUDE_SECRETS, reloader::EXCLUDE_CONFIG_MAPS]) {
        Some(Purpose::Exclusion)
    } else if among(&[&names.matches, &names.ignore]) {
        Some(Purpose::SourceSwitch)
    } else {
        let other = among(&[api::OBSERVED, api::ROLLOUT, &names.paused_at])
            || among(&[reloader::LAST_RELOADED_FROM, reloader::META_INFO])
            || among(&bank_vaults::COUNT)
            || among(&reloader::CSI);
        other.then_some(Purpose::Other)
    }
}

fn is_meant_for_us(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    let makers = ["stakater", "bank-vaults", "banzaicloud", "deckhand"];
    key.contains("reload") && makers.iter().any(|maker| key.contains(maker))
}
