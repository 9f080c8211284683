//! The status fields and conditions that clients of the etcd operator read.

use operator_core::conditions::{self, Conditions, READY};
use operator_core::{State, backup};

use super::api::{EtcdClusterStatus, MemberNames};
use super::{CLIENT_PORT, Etcd, resources, services};
use crate::api::{Ledger, RESTORED};
use crate::observe::Observed;
use crate::plan::actions::{ADD, RECOVER_INTENT, REMOVE};
use crate::status::Summary;

const EPHEMERAL: &str = "Ephemeral";
const EVEN_SIZE: &str = "EvenSize";
const RESTORED_CONDITION: &str = "Restored";

pub fn publish(status: &mut EtcdClusterStatus, summary: &Summary<'_, Etcd>) {
    let Summary { ledger, observed, verdict, paused, generation, now } = *summary;
    let stalled = verdict.state == State::Stalled;
    let phase = match ledger.cluster_id {
        Some(_) => "Running",
        None if stalled && ledger.members.is_empty() => "Failed",
        None => "Creating",
    };
    status.observed_generation = generation.unwrap_or_default();
    status.phase = Some(phase.into());
    status.reason = stalled.then(|| verdict.message.clone());
    status.control_paused = paused;
    status.size = Some(services::voters(ledger));
    status.current_version = ledger.lowest_version().map(|version| version.to_string());
    let image = ledger.current_image.as_ref();
    let upgrade = image.filter(|image| ledger.members.iter().any(|it| it.image != image.image));
    status.target_version = upgrade.map(|image| image.version.clone());

    if let Some(observed) = observed
        && let Some((spec, _)) = &observed.resolved.accepted
        && !ledger.members.is_empty()
    {
        let view = &observed.view;
        let names = ledger.members.iter().map(|member| member.name.clone());
        let (ready, unready) = names.partition(|name| {
            view.is_full(name) && view.is_healthy(name) && !view.damaged.contains_key(name)
        });
        status.members = Some(MemberNames { ready, unready });
        status.service_name = Some(resources::client_service(&spec.key));
        status.client_port = Some(CLIENT_PORT.into());
    }

    let ready = conditions::find(&status.conditions, READY).cloned();
    let mut conditions = Conditions::new(&mut status.conditions, generation, now);
    if let Some(ready) = ready {
        conditions.set("Available", ready.status == "True", &ready.reason, &ready.message);
    }
    let spec = observed.and_then(|observed| observed.resolved.accepted.as_ref());
    match observed.zip(spec) {
        Some((observed, (spec, _))) if spec.restores => {
            let (done, reason, message) = restoration(ledger, observed);
            conditions.set(RESTORED_CONDITION, done, reason, &message);
        }
        Some(_) => conditions.remove(RESTORED_CONDITION),
        None => {}
    }
    match spec.and_then(|(spec, _)| spec.groups.first()).filter(|group| group.count % 2 == 0) {
        Some(group) => {
            let (size, odd) = (group.count, group.count - 1);
            let message =
                format!("{size} members survive no more failures than {odd}. Prefer an odd size");
            conditions.set(EVEN_SIZE, true, EVEN_SIZE, &message);
        }
        None if observed.is_some() => conditions.remove(EVEN_SIZE),
        None => {}
    }
    if ledger.members.iter().any(|member| member.ephemeral) {
        let message = "Members have no volumes, so the data is lost if most of their Pods are. Set spec.pod.persistentVolumeClaimSpec to give them volumes, one at a time";
        conditions.set(EPHEMERAL, true, "NoVolumes", message);
    } else {
        conditions.remove(EPHEMERAL);
    }
    let during = |intents: &[&str]| {
        let action =
            ledger.plan.first().filter(|action| intents.contains(&action.intent.as_str()))?;
        Some(format!("{} {}, because {}", action.intent, action.member, action.reason))
    };
    for (type_, message) in [
        ("Scaling", during(&[ADD, REMOVE])),
        ("Recovering", during(&[RECOVER_INTENT])),
        ("Upgrading", upgrade.map(|image| format!("Members are being moved to {}", image.image))),
    ] {
        match message {
            Some(message) => conditions.set(type_, true, type_, &message),
            None => conditions.remove(type_),
        }
    }
}

fn restoration(ledger: &Ledger, observed: &Observed<Etcd>) -> (bool, &'static str, String) {
    let seed = ledger.members.iter().find(|member| member.seed);
    if ledger.marks.contains(RESTORED) {
        (
            true,
            "Restored",
            "The cluster started from a snapshot. spec.restore has no further effect".into(),
        )
    } else if let Some(why) = seed.and_then(|it| backup::complaint(observed.pods.get(&it.name)?)) {
        (false, "RestoreFailed", format!("spec.restore cannot be loaded: {why}"))
    } else if seed.is_some() || ledger.members.is_empty() {
        (false, "Restoring", "The snapshot is being loaded".into())
    } else {
        let message =
            "spec.restore is ignored, because the cluster is not new. Restore under a new name";
        (false, "NotNew", message.into())
    }
}
