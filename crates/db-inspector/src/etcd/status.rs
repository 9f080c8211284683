//! The status fields and conditions that clients of the CoreOS etcd operator, which this one replaces, read.

use operator_core::backup::RestoreStage;
use operator_core::conditions::{self, Conditions, READY};
use operator_core::{State, Verdict, backup};

use crate::api::etcd::{EtcdClusterStatus, MemberNames};
use crate::members::observed::Observed;
use crate::members::status::{Publish, Summary};
use crate::model::etcd::{Etcd, voters};
use crate::model::{ImportPhase, Record};
use crate::names::RESTORED;
use crate::names::actions::{ADD, RECOVER_INTENT, REMOVE};
use crate::names::etcd::{CLIENT_PORT, client_service};

const EPHEMERAL: &str = "Ephemeral";
const EVEN_SIZE: &str = "EvenSize";
const RESTORED_IN_PLACE: &str = "RestoredInPlace";
const NEARLY_FULL: &str = "NearlyFull";
/// The share of a member's quota, in percent, from which that condition warns.
const WARN_FROM: u64 = 70;
const IMPORTED: &str = "Imported";
const RESTORED_CONDITION: &str = "Restored";

impl Publish for Etcd {
    fn publish(status: &mut EtcdClusterStatus, summary: &Summary<'_, Etcd>) {
        let Summary { ref record, observed, verdict, paused, generation, now, .. } = *summary;
        let stalled = verdict.state == State::Stalled;
        let phase = match record.cluster_id {
            Some(_) => "Running",
            None if stalled && record.members.is_empty() => "Failed",
            None => "Creating",
        };
        status.observed_generation = generation.unwrap_or_default();
        status.phase = Some(phase.into());
        status.reason = stalled.then(|| verdict.message.clone());
        status.control_paused = paused;
        status.size = Some(voters(record));
        status.current_version = record.lowest_version().map(|version| version.to_string());
        let image = record.current_image.as_ref();
        let upgrade =
            image.filter(|image| record.members.iter().any(|member| member.image != image.image));
        status.target_version = upgrade.map(|image| image.version.clone());

        if let Some(observed) = observed
            && let Some(spec) = &observed.desired.spec
            && !record.members.is_empty()
        {
            let view = &observed.view;
            let names = record.members.iter().map(|member| member.name.clone());
            let (ready, unready) = names.partition(|name| {
                view.is_full(name) && view.is_healthy(name) && !view.damaged.contains_key(name)
            });
            status.members = Some(MemberNames { ready, unready });
            status.service_name = Some(client_service(&spec.key));
            status.client_port = Some(CLIENT_PORT.into());
        }

        let ready = conditions::find(&status.conditions, READY).cloned();
        let mut conditions = Conditions::new(&mut status.conditions, generation, now);
        if let Some(ready) = ready {
            conditions.set("Available", ready.status == "True", &ready.reason, &ready.message);
        }
        let spec = observed.and_then(|observed| observed.desired.spec.as_ref());
        match observed.zip(spec) {
            Some((observed, spec)) if spec.restore.is_some() => {
                let (done, reason, message) = restoration(record, observed);
                conditions.set(RESTORED_CONDITION, done, reason, &message);
            }
            Some(_) => conditions.remove(RESTORED_CONDITION),
            None => {}
        }
        match spec.map(|spec| spec.config.import_from.is_some()) {
            Some(true) => {
                let (done, reason, message) = import(record, verdict);
                conditions.set(IMPORTED, done, reason, message);
            }
            Some(false) => conditions.remove(IMPORTED),
            None => {}
        }
        if observed.is_some() {
            let size = spec.and_then(|spec| spec.groups.first()).map(|group| group.count);
            let message = size.filter(|size| size % 2 == 0).map(|size| {
                format!(
                    "{size} members survive no more failures than {}. Prefer an odd size",
                    size - 1
                )
            });
            conditions.raise(EVEN_SIZE, EVEN_SIZE, message);
        }
        if let Some(detail) = observed.map(|observed| &observed.view.detail) {
            let in_use = detail.statuses.keys().filter_map(|member| Some(detail.usage(member)?.1));
            // While no member answers, the condition stays as it is.
            if let Some(fullest) = in_use.max() {
                let message = format!(
                    "The keys and their history take over {WARN_FROM}% of the quota, at which etcd refuses writes. Set or shorten spec.compaction, delete keys, or raise the size in spec.pod.persistentVolumeClaimSpec"
                );
                conditions.raise(
                    NEARLY_FULL,
                    NEARLY_FULL,
                    (fullest >= WARN_FROM).then_some(message),
                );
            }
        }
        if let Some(restore) = &record.restore {
            let is_done = restore.stage == RestoreStage::Done;
            let reason = match restore.failure {
                Some(_) => "RestoreFailed",
                None if is_done => "Restored",
                None => "Restoring",
            };
            conditions.set(RESTORED_IN_PLACE, is_done, reason, &restore.describe());
        }
        let is_ephemeral = record.members.iter().any(|member| member.ephemeral);
        let message = "Members have no volumes, so the data is lost if most of their Pods are. Set spec.pod.persistentVolumeClaimSpec to give them volumes, one at a time";
        conditions.raise(EPHEMERAL, "NoVolumes", is_ephemeral.then_some(message));
        let during = |intents: &[&str]| {
            let action =
                record.plan.first().filter(|action| intents.contains(&action.intent.as_str()))?;
            Some(format!("{} {}, because {}", action.intent, action.member, action.reason))
        };
        conditions.raise("Scaling", "Scaling", during(&[ADD, REMOVE]));
        conditions.raise("Recovering", "Recovering", during(&[RECOVER_INTENT]));
        let upgrading = upgrade.map(|image| format!("Members are being moved to {}", image.image));
        conditions.raise("Upgrading", "Upgrading", upgrading);
    }
}

fn import<'a>(record: &Record, verdict: &'a Verdict) -> (bool, &'static str, &'a str) {
    match record.import.as_ref().map(|import| import.phase) {
        Some(ImportPhase::Done) => (
            true,
            "Imported",
            "The source's members have left the cluster, so stop their pods. spec.importFrom has no further effect",
        ),
        None if !record.members.is_empty() => {
            (false, "NotNew", "spec.importFrom is ignored, because the cluster has data of its own")
        }
        _ => (false, verdict.reason, &verdict.message),
    }
}

fn restoration(record: &Record, observed: &Observed<Etcd>) -> (bool, &'static str, String) {
    let seed = record.members.iter().find(|member| member.seed && record.restore.is_none());
    if record.marks.contains(RESTORED) {
        let file = record.chosen_backup.as_ref().map_or("a snapshot", |chosen| &chosen.file);
        (
            true,
            "Restored",
            format!("The cluster started from {file}. spec.restore has no further effect"),
        )
    } else if let Some(why) =
        seed.and_then(|seed| backup::complaint(observed.pods.get(&seed.name)?))
    {
        (false, "RestoreFailed", format!("spec.restore cannot be loaded: {why}"))
    } else if seed.is_some() || record.members.is_empty() {
        (false, "Restoring", "The snapshot is being loaded".into())
    } else {
        let message = "spec.restore is ignored, because the cluster is not new. Restore under a new name, or in place with the annotation restore";
        (false, "NotNew", message.into())
    }
}
