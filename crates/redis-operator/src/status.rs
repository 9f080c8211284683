//! Turns the standing of the servers into status. `Reconciling` and `Stalled` belong to `objects`.

use jiff::Timestamp;
use operator_core::conditions::{self, Conditions, READY};
use operator_core::{Failure, Severity, State, Subject, Verdict};

use crate::api::{Phase, Redis, RedisStatus, Topology};
use crate::names;
use crate::plan::{Standing, View, token};

const DEGRADED: &str = "Degraded";
const MASTER_UNREACHABLE: &str = "MasterUnreachable";
const FAILOVER_BLOCKED: &str = "FailoverBlocked";
const ORDER_IGNORED: &str = "OrderIgnored";
const SCRIPTS_UNFENCED: &str = "ScriptsUnfenced";

const OLD_VERSION: &str = "Before Redis 6.2.7, Lua scripts can write to a master that has been replaced. Set a later spec.redis.image";

pub async fn report(
    subject: &Subject<Redis>,
    view: &View,
    standing: &Standing,
    verdict: &Verdict,
) -> Result<bool, Failure> {
    let before = subject.get();
    let generation = before.metadata.generation;
    let wrote = subject
        .write_status(|status| {
            update(status, generation, view, standing, verdict, Timestamp::now())
        })
        .await?;
    let after = subject.get();
    let (old, new) = (conditions_of(&before), conditions_of(&after));
    for alarm in [MASTER_UNREACHABLE, FAILOVER_BLOCKED, ORDER_IGNORED, SCRIPTS_UNFENCED] {
        if let Some(raised) =
            conditions::find(new, alarm).filter(|_| !conditions::is_true(old, alarm))
        {
            subject.event(Severity::Warning, alarm, &raised.message).await;
        }
    }
    Ok(wrote)
}

fn conditions_of(redis: &Redis) -> &[k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition] {
    redis.status.as_ref().map_or(&[], |status| &status.conditions)
}

fn update(
    status: &mut RedisStatus,
    generation: Option<i64>,
    view: &View,
    standing: &Standing,
    verdict: &Verdict,
    now: Timestamp,
) {
    // One missed answer changes nothing, or a busy node would keep the operator writing.
    if *standing == Standing::Unsure {
        return;
    }
    let record = status.topology.as_ref();
    let selector =
        names::selector(&view.name).into_iter().map(|(label, value)| format!("{label}={value}"));
    status.selector = selector.collect::<Vec<_>>().join(",");
    status.token = token(view, record);
    status.ready_replicas = view.pods.iter().filter(|pod| pod.ready).count();
    let serving =
        matches!(standing, Standing::Serving | Standing::Short | Standing::Unreachable(_));
    if *standing != Standing::Paused {
        let serving = record.filter(|_| serving);
        status.master = serving.map(|record| record.master.pod.clone()).unwrap_or_default();
        status.replicas = serving.map_or(0, |record| record.in_sync().count() + 1);
    }

    let mut conditions = Conditions::new(&mut status.conditions, generation, now);
    match standing {
        Standing::Serving => {
            conditions.set(READY, true, "Serving", &format!("Pod {} is master", status.master))
        }
        Standing::Short => conditions.set(
            READY,
            false,
            "TooFewReplicas",
            "The master refuses writes until it hears from more replicas",
        ),
        Standing::Starting(why) => conditions.set(READY, false, "Starting", why),
        Standing::Electing(why) => conditions.set(READY, false, "Electing", why),
        Standing::Blocked(why) => conditions.set(READY, false, FAILOVER_BLOCKED, why),
        Standing::Paused => conditions.unknown(
            READY,
            "Paused",
            &format!("There is no failover while {} is set", names::PAUSED),
        ),
        Standing::Unsure | Standing::Unreachable(_) => {}
    }
    let mut raise = |type_, cause: Option<(&str, String)>| match cause {
        Some((reason, message)) => conditions.set(type_, true, reason, &message),
        None => conditions.remove(type_),
    };
    raise(
        FAILOVER_BLOCKED,
        match standing {
            Standing::Blocked(why) => Some(("DataAtRisk", why.clone())),
            _ => None,
        },
    );
    raise(
        MASTER_UNREACHABLE,
        match standing {
            Standing::Unreachable(why) => Some((
                "ReplicasHearIt",
                format!(
                    "No failover, because the replicas hear the master, but {why}. Check NetworkPolicies"
                ),
            )),
            _ => None,
        },
    );
    raise(
        ORDER_IGNORED,
        view.ignored_order(record).map(|annotation| {
            (
                "WrongToken",
                format!("{annotation} is ignored. Remove it, or set it to POD@{}", status.token),
            )
        }),
    );
    if let Some(master) = record.and_then(|record| view.server_of(&record.master)) {
        let old = master.info.scripts_ignore_quorum();
        raise(SCRIPTS_UNFENCED, old.then(|| ("OldVersion", OLD_VERSION.into())));
    }
    raise(
        DEGRADED,
        match record.filter(|record| serving && record.phase == Phase::Stable) {
            _ if verdict.state == State::Stalled => Some((verdict.reason, verdict.message.clone())),
            Some(record) => missing_replica(view, record).map(|why| ("ReplicaMissing", why)),
            None => None,
        },
    );
}

fn missing_replica(view: &View, record: &Topology) -> Option<String> {
    let names = (0..view.policy.replicas).map(|ordinal| names::pod(&view.name, ordinal));
    let mut absent = names
        .filter(|name| *name != record.master.pod && record.in_sync().all(|it| it.pod != *name));
    let name = absent.next()?;
    let why = match view.pod(&name) {
        Some(pod) if pod.seen().is_none() => pod.absence(),
        Some(_) => {
            format!("pod {name} has not synced with the master: see kubectl logs {name} -c redis")
        }
        None => format!("pod {name} does not exist"),
    };
    Some(format!("A replica is missing: {why}"))
}
