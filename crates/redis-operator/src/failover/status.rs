//! Turns the failover plan into status: `Ready`, and the conditions about the servers' health. `Reconciling` and
//! `Stalled` are set by the loop that keeps the Kubernetes objects.
//!
//! A group is one Redis master and its replicas. A restore in place replaces the data of running servers with a backup.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use operator_core::conditions::{self, Conditions, READY};
use operator_core::mark::{self, DATA_BEHIND};
use operator_core::orders::{ACCEPT_DATA_LOSS, ORDER_IGNORED, PAUSED};
use operator_core::refusal::{self, Refusal, SERVER_REFUSING};
use operator_core::text::checksum;
use operator_core::{State, Verdict};

use super::observed::{Member, View};
use super::plan::{Availability, ImportOutlook, Step, token};
use crate::model::import::{ImportPhase, OldMaster, Reason};
use crate::model::{InPlace, LastFailover, Phase, Record, RestoreStage, Status};
use crate::names::{self, IMPORTED, ORDERS};

const CACHE: &str = "Cache";
const DATA_LOST: &str = "DataLost";
const DEGRADED: &str = "Degraded";
const MASTER_UNREACHABLE: &str = "MasterUnreachable";
const FAILOVER_BLOCKED: &str = "FailoverBlocked";
const RESTORED_IN_PLACE: &str = "RestoredInPlace";
const SCRIPTS_UNFENCED: &str = "ScriptsUnfenced";

const DECLARED_CACHE: (&str, &str) =
    ("Declared", "spec.config makes this a cache, so a loss of data does not stop it");
const NO_VOLUMES: (&str, &str) = (
    "NoVolumes",
    "This is a cache: it has no spec.dataVolumeClaimTemplate, so its data is gone if all pods stop at once",
);
const OLD_VERSION: &str = "Before Redis 6.2.7, Lua scripts can write to a master that has been replaced. Set a later spec.redis.image";

/// The figures of an import change with every write to the imported server, so they are stored no more often than this.
const BETWEEN_FIGURES: SignedDuration = SignedDuration::from_secs(5);

/// The conditions that have just become true and call for a Warning Event.
pub fn new_alarms(old: &[Condition], new: &[Condition]) -> Vec<Condition> {
    let alarms = [
        MASTER_UNREACHABLE,
        FAILOVER_BLOCKED,
        ORDER_IGNORED,
        SCRIPTS_UNFENCED,
        DATA_BEHIND,
        SERVER_REFUSING,
    ];
    let unraised = alarms.into_iter().filter(|alarm| !conditions::is_true(old, alarm));
    unraised.filter_map(|alarm| conditions::find(new, alarm).cloned()).collect()
}

/// Stores `status.topology`, together with `status.mark` and the completed failover that the same plan has, so that one
/// write holds all.
pub fn store_record(status: &mut Status, view: &View, record: &Record, steps: &[Step]) {
    status.topology = Some(record.clone());
    // A user who sees that one annotation, such as a switchover, has been dealt with may at once read the token that
    // the next must carry.
    status.token = token(view, Some(record));
    for step in steps {
        match (step, &record.previous) {
            (Step::Mark(marked), _) => status.mark = Some((**marked).clone()),
            (Step::CountPromotion(reason, outage), Some(previous)) => {
                status.last_failover = Some(LastFailover {
                    time: record.since.clone(),
                    from: previous.pod.clone(),
                    to: record.master.pod.clone(),
                    reason: *reason,
                    duration: outage.map(|outage| format!("{:.3}s", outage.as_secs_f64())),
                });
            }
            _ => {}
        }
    }
}

pub fn update(
    status: &mut Status,
    generation: Option<i64>,
    view: &View,
    availability: &Availability,
    verdict: &Verdict,
    now: Timestamp,
) {
    use Availability::*;

    // One missed answer changes nothing, or a busy node would keep the operator writing.
    if *availability == Unsure {
        return;
    }
    let record = status.topology.as_ref();
    status.selector = names::selector_text(&view.name);
    status.token = token(view, record);
    status.ready_replicas = view.pods.iter().filter(|pod| pod.ready).count();
    let serving =
        record.filter(|_| matches!(availability, Serving | Short | Unreachable(_) | Busy));
    if *availability != Paused {
        status.master = serving.map(|record| record.master.pod.clone()).unwrap_or_default();
        status.replicas = serving.map_or(0, |record| record.in_sync().count() + 1);
    }

    let reason = |type_| conditions::find(&status.conditions, type_).map(|found| &found.reason);
    let was_refusing = reason(SERVER_REFUSING).is_some_and(|cause| reason(READY) == Some(cause));
    let mut conditions = Conditions::new(&mut status.conditions, generation, now);
    let is_master = format!("Pod {} is master", status.master);
    match availability {
        Serving => conditions.set(READY, true, "Serving", &is_master),
        Short => {
            let message = "The master refuses writes until it hears from more replicas";
            conditions.set(READY, false, "TooFewReplicas", message);
        }
        Starting(why) => conditions.set(READY, false, "Starting", why),
        Electing(why) => conditions.set(READY, false, "Electing", why),
        Restoring(why) => conditions.set(READY, false, "Restoring", why),
        Blocked(why) => conditions.set(READY, false, FAILOVER_BLOCKED, why),
        Paused => {
            let message = format!("There is no failover while {} is set", ORDERS.key(PAUSED));
            conditions.unknown(READY, "Paused", &message);
        }
        // `Ready` is false only because of a refusal, and that has since ended.
        Unreachable(_) if was_refusing => conditions.set(READY, true, "Serving", &is_master),
        _ => {}
    }
    if *availability != Paused {
        refusal::set_condition(&mut conditions, &refusals(view, serving));
    }
    let marked = status.mark.as_ref().filter(|_| !view.policy.cache);
    let alarm =
        marked.and_then(|marked| marked.mark.alarm(names::OPERATOR, "The best copy of the data"));
    mark::set_condition(&mut conditions, alarm.as_ref());
    let (reason, message) = if view.has_volumes { DECLARED_CACHE } else { NO_VOLUMES };
    conditions.raise(CACHE, reason, view.policy.cache.then_some(message));
    conditions.raise(DATA_LOST, "TotalLoss", record.and_then(|record| data_lost(view, record)));
    let blocked = if let Blocked(why) = availability { Some(why) } else { None };
    conditions.raise(FAILOVER_BLOCKED, "DataAtRisk", blocked);
    conditions.raise(MASTER_UNREACHABLE, "ReplicasHearIt", unreachable(view, record, availability));
    describe_restore(&mut conditions, record.and_then(|record| record.restore.as_ref()));
    match wrong_token(view, record) {
        Some(message) => conditions.set(ORDER_IGNORED, true, "WrongToken", &message),
        None => conditions.raise(ORDER_IGNORED, "Misspelt", view.orders.mistakes.as_ref()),
    }
    if let Some(master) = record.and_then(|record| view.server_of(&record.master)) {
        let is_old = master.info.scripts_ignore_quorum();
        conditions.raise(SCRIPTS_UNFENCED, "OldVersion", is_old.then_some(OLD_VERSION));
    }
    if verdict.state == State::Stalled {
        conditions.set(DEGRADED, true, verdict.reason, &verdict.message);
    } else {
        let stable = serving.filter(|record| record.phase == Phase::Stable);
        let missing = stable.and_then(|record| missing_replica(view, record));
        conditions.raise(DEGRADED, "ReplicaMissing", missing);
    }
}

/// Stores an import's phase. Its figures are then due at once.
pub fn enter_import(status: &mut Status, phase: ImportPhase, old_master: Option<OldMaster>) {
    let import = status.import.get_or_insert_default();
    (import.phase, import.old_master, import.updated) = (phase, old_master, None);
}

/// Sets the condition `Imported`, and the figures in `status.import`.
pub fn update_import(
    status: &mut Status,
    generation: Option<i64>,
    view: &View,
    outlook: Option<&ImportOutlook>,
    now: Timestamp,
) {
    let mut conditions = Conditions::new(&mut status.conditions, generation, now);
    if view.import.is_none() {
        conditions.remove(IMPORTED);
    }
    let Some(ImportOutlook { finding, progress }) = outlook else { return };
    let reason = format!("{:?}", finding.reason);
    conditions.set(IMPORTED, finding.reason == Reason::Imported, &reason, &finding.message);
    let Some(stored) = &mut status.import else { return };
    stored.reason = Some(finding.reason);
    if let Some(progress) = progress {
        let is_due = stored
            .updated
            .as_ref()
            .is_none_or(|time| now.duration_since(time.0).abs() >= BETWEEN_FIGURES);
        if is_due && stored.progress != *progress {
            (stored.progress, stored.updated) = (progress.clone(), Some(Time(now)));
        }
    }
}

/// The condition `RestoredInPlace`, whose reason is the stage of the last restore in place.
fn describe_restore(conditions: &mut Conditions, restore: Option<&InPlace>) {
    let Some(restore) = restore else { return conditions.remove(RESTORED_IN_PLACE) };
    let (is_done, stage) = (restore.stage == RestoreStage::Done, format!("{:?}", restore.stage));
    conditions.set(RESTORED_IN_PLACE, is_done, &stage, &restore.describe());
}

/// What the servers refuse their clients, the master first. Only the master's refusal can stop the group's
/// writes.
fn refusals(view: &View, serving: Option<&Record>) -> Vec<Refusal> {
    let refusals = view.pods.iter().filter_map(|pod| {
        let is_master = serving.is_some_and(|record| record.master.uid == pod.uid);
        let refusal = pod.refusal.clone()?;
        Some((!is_master, Refusal { stops_writes: refusal.stops_writes && is_master, ..refusal }))
    });
    let mut refusals: Vec<_> = refusals.collect();
    refusals.sort_by_key(|(is_replica, _)| *is_replica);
    refusals.into_iter().map(|(_, refusal)| refusal).collect()
}

/// A master at `maxclients` is left out, because `ServerRefusing` gives the better advice.
fn unreachable(
    view: &View,
    record: Option<&Record>,
    availability: &Availability,
) -> Option<String> {
    let Availability::Unreachable(why) = availability else { return None };
    let refusal = record.and_then(|record| view.pod_of(&record.master)?.refusal.as_ref());
    let message = format!(
        "No failover, because the replicas hear the master, but {why}. Check NetworkPolicies"
    );
    let is_full = refusal.is_some_and(|refusal| refusal.cause == refusal::Cause::TooManyClients);
    (!is_full).then_some(message)
}

fn wrong_token(view: &View, record: Option<&Record>) -> Option<String> {
    let order = view.ignored_order(record)?;
    let target = if order == names::RESTORE { "FILE" } else { "POD" };
    let (order, token) = (ORDERS.key(order), token(view, record));
    Some(format!("{order} is ignored. Remove it, or set it to {target}/{token}"))
}

/// The condition `DataLost`, which stays until a person has acknowledged it with its token.
fn data_lost(view: &View, record: &Record) -> Option<String> {
    let time = record.emptied.as_ref()?.0;
    let token = format!("{:.8}", checksum(&(&view.uid, time.as_second())));
    let message = format!(
        "Every pod had lost its data by {time:.0}, and the group went on empty. To clear this condition, annotate this resource with {}={token}",
        ORDERS.key(ACCEPT_DATA_LOSS)
    );
    (view.acceptance() != Some(&token)).then_some(message)
}

fn missing_replica(view: &View, record: &Record) -> Option<String> {
    let names = (0..view.policy.replicas).map(|ordinal| names::pod(&view.name, ordinal));
    let mut absent = names.filter(|name| record.up_to_date().all(|process| process.pod != *name));
    let name = absent.find(|name| !view.pod(name).is_some_and(Member::is_draining))?;
    let why = match view.pod(&name) {
        Some(pod) if pod.seen().is_none() => pod.absence(),
        Some(_) => {
            format!("pod {name} has not synced with the master: see kubectl logs {name} -c redis")
        }
        None => format!("pod {name} does not exist"),
    };
    Some(format!("A replica is missing: {why}"))
}
