//! What `explain` prints.

use operator_core::{DryRun, Explanation, Key};

use crate::controller::Replication;
use crate::objects::Objects;
use crate::plan::{Member, Standing, Step};

pub fn explain(
    key: &Key,
    replication: &DryRun<Replication>,
    objects: &DryRun<Objects>,
) -> Explanation {
    let mut explanation = Explanation::of(format!("Redis {key}"));
    if let Some(observed) = &replication.observed {
        explanation.sees(observed.view.record.as_ref().map_or_else(
            || "no master on record".to_owned(),
            |it| {
                format!(
                    "master {} since {} ({:?}), epoch {}, write quorum {}",
                    it.master.pod, it.since.0, it.reason, it.epoch, it.write_quorum
                )
            },
        ));
        if let Some(marked) = observed.view.mark() {
            explanation.sees(format!("the data had reached {}", marked.mark.position));
        }
        for pod in &observed.view.pods {
            explanation.sees(describe(pod));
            pod.refusal.iter().for_each(|refusal| explanation.sees(refusal.message()));
        }
        let routed = observed.view.route.as_ref().filter(|route| !route.pod.is_empty());
        explanation.sees(format!(
            "the master Service points at {}",
            routed.map_or("no pod", |route| &route.pod)
        ));
    }
    if let Ok(Some(plan)) = &replication.plan {
        // These follow from what the leader remembers of its own connections, which this process lacks.
        let steps = plan.steps.iter().filter(|step| {
            !matches!(step, Step::Tune(_) | Step::Evict(_) | Step::Count(..) | Step::Checkpoint(..))
        });
        steps.for_each(|step| explanation.next(step.to_string()));
        match &plan.standing {
            Standing::Serving | Standing::Paused => {}
            Standing::Short => {
                explanation.next("wait for replicas, without which the master refuses writes")
            }
            Standing::Busy => explanation.next("wait for the master to finish its script"),
            Standing::Behind => {
                explanation.next("serve nothing until a person answers the condition DataBehind")
            }
            Standing::Unsure => explanation.next("wait and see whether what is missing comes back"),
            Standing::Unreachable(why) => explanation
                .next(format!("leave the master, which its replicas hear, although {why}")),
            Standing::Starting(why) | Standing::Electing(why) | Standing::Blocked(why) => {
                explanation.next(why)
            }
        }
    }
    match &objects.plan {
        Ok(plan) => plan.describe().into_iter().for_each(|line| explanation.next(line)),
        Err(failure) => explanation.next(failure.message()),
    }
    explanation
}

fn describe(pod: &Member) -> String {
    let Some(server) = pod.seen() else { return pod.absence() };
    let info = &server.info;
    let role = match info.heard() {
        _ if info.is_master() => format!("master of {} replicas", info.downstream.len()),
        _ if server.draining => "draining".to_owned(),
        _ if info.is_fenced() => "fenced".to_owned(),
        Some(_) => "a linked replica".to_owned(),
        None => "a replica whose link is down".to_owned(),
    };
    let marks = [
        (pod.outdated, ", outdated"),
        (pod.terminating, ", terminating"),
        (pod.cordoned, ", cordoned"),
    ];
    let marks: String = marks.into_iter().filter_map(|(set, mark)| set.then_some(mark)).collect();
    let index = server.checkpoint.map(|it| format!(" and index {}", it.index)).unwrap_or_default();
    format!(
        "pod {} ({}) is {role}, with {} keys at offset {}{index}{marks}",
        pod.name, info.version, info.keys, info.offset
    )
}
