//! Carries out a plan for the servers, on the connections that it was made from.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use operator_core::{Doing, Failure, Outcome, Severity, Subject, lock};
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::api::{LastFailover, Marked, Redis, Topology};
use crate::controller::{Replication, pod_of_name, topology};
use crate::links::Session;
use crate::names;
use crate::observe::{Observed, master_selector};
use crate::plan::{Member, Plan, Route, Standing, Step};
use crate::redis::{Connection, Error};

const POLL: Duration = Duration::from_millis(500);
const POLL_IN_DOUBT: Duration = Duration::from_millis(100);
const POLL_AFTER_ACTING: Duration = Duration::from_millis(10);

/// How long a handover waits for its successor. Writes are held back for a little longer.
const CATCH_UP: Duration = Duration::from_millis(1500);
const PAUSE: Duration = Duration::from_millis(2500);
const LAST_BYTES: Duration = Duration::from_millis(300);

pub async fn apply(
    replication: &Replication,
    subject: &Subject<Redis>,
    observed: &Observed,
    plan: Plan,
) -> Result<Outcome, Failure> {
    let poll = match plan.standing {
        _ if plan.prepares_promotion() => Duration::ZERO,
        _ if !plan.steps.iter().all(Step::is_routine) => POLL_AFTER_ACTING,
        _ if observed.view.pods.iter().any(Member::is_draining) => POLL_IN_DOUBT,
        Standing::Unsure | Standing::Electing(_) => POLL_IN_DOUBT,
        _ => until_next_poll(replication.world.started.elapsed()),
    };
    lock(&replication.world.memories).insert(subject.key().clone(), plan.memory);
    Actor { replication, subject, observed, steps: &plan.steps }
        .run()
        .await
        .map_err(|failure| failure.recheck(POLL))?;
    Ok(Outcome::done("Polled", "The servers have been looked after").recheck(poll).silent())
}

/// All groups at rest are polled at the same moments, which wakes the process far less often.
fn until_next_poll(clock: Duration) -> Duration {
    POLL - Duration::from_nanos_u128(clock.as_nanos() % POLL.as_nanos())
}

struct Actor<'a> {
    replication: &'a Replication,
    subject: &'a Subject<Redis>,
    observed: &'a Observed,
    steps: &'a [Step],
}

impl Actor<'_> {
    async fn run(&self) -> Result<(), Failure> {
        let steps = self.steps;
        // Writing the record proves just as well that no other operator has changed it.
        let first = steps.iter().find(|step| !step.is_routine());
        if first.is_some_and(|first| !matches!(first, Step::Record(_) | Step::Mark(_)))
            && topology(&*self.subject.refresh().await?) != self.observed.view.record.as_ref()
        {
            return Err(Failure::conflict("status.topology has changed"));
        }
        let mut first_failure = None;
        for step in steps {
            tracing::debug!("{step}");
            match self.take(step).await {
                Ok(()) => {}
                Err(failure) if step.is_essential() => return Err(failure),
                Err(failure) => drop(first_failure.get_or_insert(failure)),
            }
        }
        first_failure.map_or(Ok(()), Err)
    }

    async fn take(&self, step: &Step) -> Result<(), Failure> {
        let result = match step {
            Step::Record(record) => return self.record(record).await,
            Step::Mark(marked) => return self.mark(marked).await,
            Step::CopyMark(pod) => return self.copy_mark(pod).await,
            Step::Label(pod, role) => return self.label(self.pod(pod)?, role).await,
            Step::Route(route) => return self.route(route).await,
            Step::Delete(pod) => return self.delete(self.pod(pod)?).await,
            Step::Count(cause, outage) => {
                self.replication.metrics.count(*cause, *outage);
                Ok(())
            }
            Step::Tell(severity, reason, message) => {
                self.subject.event(*severity, reason, message).await;
                Ok(())
            }
            Step::Checkpoint(pod, checkpoint) => {
                // The next one is tried later, and what stops writes has a condition of its own.
                if let Err(error) = self.connection(pod)?.set_checkpoint(checkpoint).await {
                    tracing::warn!("Cannot {step}: {error}");
                }
                Ok(())
            }
            Step::Fence(pod) => {
                let session = self.session(pod)?;
                evict_if_blocked(session).await.and(session.connection.fence().await)
            }
            Step::Release(pod) => {
                let session = self.session(pod)?;
                lock(&session.notes).draining = None;
                session.connection.release().await
            }
            Step::SetQuorum(pod, quorum) => {
                self.connection(pod)?.config_set("min-replicas-to-write", &quorum.to_string()).await
            }
            Step::Promote(pod) => self.connection(pod)?.promote().await,
            Step::Attach(pod, master) => {
                let session = self.session(pod)?;
                evict_if_blocked(session).await.and(session.connection.attach(*master).await)
            }
            Step::HandOver(master, heir) => {
                lock(&self.session(master)?.notes).draining = None;
                hand_over(self.connection(master)?, self.connection(heir)?).await
            }
            Step::Evict(pod) => evict(self.session(pod)?).await,
            Step::Tune(pod) => {
                let server = self.observed.view.pod(pod).and_then(|pod| pod.server());
                match self.observed.settings.as_ref().zip(server) {
                    Some((settings, server)) => {
                        settings.give(self.session(pod)?, &server.info).await
                    }
                    None => Ok(()),
                }
            }
        };
        result.map_err(|error| Failure::transient("ServerError", format!("Cannot {step}: {error}")))
    }

    async fn record(&self, record: &Topology) -> Result<(), Failure> {
        let completed = self.steps.iter().find_map(|step| match step {
            Step::Count(reason, outage) => Some(LastFailover {
                time: record.since.clone(),
                from: record.previous.as_ref()?.pod.clone(),
                to: record.master.pod.clone(),
                reason: *reason,
                duration: outage.map(|outage| format!("{:.3}s", outage.as_secs_f64())),
            }),
            _ => None,
        });
        let marked = self.steps.iter().find_map(|step| match step {
            Step::Mark(marked) => Some((**marked).clone()),
            _ => None,
        });
        let write = self.subject.write_status(|status| {
            status.mark = marked.or(status.mark.take());
            status.topology = Some(record.clone());
            status.last_failover = completed.or(status.last_failover.take());
        });
        write.await.map(drop)
    }

    async fn mark(&self, marked: &Marked) -> Result<(), Failure> {
        self.subject.write_status(|status| status.mark = Some(marked.clone())).await.map(drop)
    }

    async fn copy_mark(&self, pod: &str) -> Result<(), Failure> {
        let (world, key) = (&self.replication.world, self.subject.key());
        let text = json!(self.observed.view.mark).to_string();
        let claims = self.observed.claims.iter();
        for claim in claims.filter(|it| pod_of_name(key, &it.name_any()).as_deref() == Some(pod)) {
            let patch = json!({ "metadata": { "annotations": { names::MARK: text } } });
            world.cx.merge_into(&world.claims, claim, patch).await?;
        }
        Ok(())
    }

    fn session(&self, pod: &str) -> Result<&Session, Failure> {
        self.observed.sessions.get(pod).map(|session| &**session).ok_or_else(|| unobserved(pod))
    }

    fn connection(&self, pod: &str) -> Result<&Connection, Failure> {
        Ok(&self.session(pod)?.connection)
    }

    fn pod(&self, name: &str) -> Result<&Pod, Failure> {
        self.observed
            .pods
            .iter()
            .map(|pod| &**pod)
            .find(|pod| pod.name_any() == name)
            .ok_or_else(|| unobserved(name))
    }

    async fn label(&self, pod: &Pod, role: &str) -> Result<(), Failure> {
        let world = &self.replication.world;
        let patch = json!({ "metadata": { "labels": { names::ROLE: role } } });
        world.cx.merge_into(&world.pods, pod, patch).await
    }

    async fn route(&self, route: &Route) -> Result<(), Failure> {
        let world = &self.replication.world;
        let Some(service) = &self.observed.service else { return Ok(()) };
        let old = service.spec.iter().flat_map(|spec| spec.selector.iter().flatten());
        let mut selector: BTreeMap<_, _> = old.map(|(label, _)| (label.clone(), None)).collect();
        let wanted = master_selector(self.subject.key(), &route.pod);
        selector.extend(wanted.into_iter().map(|(label, value)| (label, Some(value))));
        // With the version, an operator that was paused cannot take the Service back to an earlier epoch.
        let metadata = json!({
            "resourceVersion": service.resource_version(),
            "annotations": { names::EPOCH: route.epoch.to_string() },
        });
        let patch = json!({ "metadata": metadata, "spec": { "selector": selector } });
        world.cx.merge_into(&world.services, service, patch).await
    }

    async fn delete(&self, pod: &Pod) -> Result<(), Failure> {
        let cx = &self.replication.world.cx;
        // The cache may not show an earlier deletion yet.
        let live =
            cx.api::<Pod>(&self.subject.key().namespace).get_metadata_opt(&pod.name_any()).await;
        let live = live.doing(format!("read pod {}", pod.name_any()))?;
        if live.is_some_and(|live| {
            live.uid() == pod.uid() && live.metadata.deletion_timestamp.is_none()
        }) && cx.delete(pod).await?
        {
            self.subject
                .event(
                    Severity::Normal,
                    "ReplacingPod",
                    &format!("Pod {} is replaced by one from the current spec", pod.name_any()),
                )
                .await;
        }
        Ok(())
    }
}

fn unobserved(pod: &str) -> Failure {
    Failure::transient("InternalError", format!("The plan names pod {pod}, which was not observed"))
}

/// Ends with the master fenced and draining, or leaves it as it was.
///
/// Nothing is lost however it ends: the election that follows counts the old master among the copies.
/// The servers' own `FAILOVER` can end with two masters when its last reply is lost.
async fn hand_over(master: &Connection, heir: &Connection) -> Result<(), Error> {
    master.pause_writes(PAUSE).await?;
    if !catches_up(master, heir, CATCH_UP).await? {
        // The pause is left to run out, because the pod's stop hook may have begun a longer one.
        return Ok(());
    }
    master.drain().await?;
    // A ping may have slipped in, and would win the old master the election.
    catches_up(master, heir, LAST_BYTES).await.map(drop)
}

async fn catches_up(
    master: &Connection,
    heir: &Connection,
    patience: Duration,
) -> Result<bool, Error> {
    let deadline = Instant::now() + patience;
    let goal = master.info().await?.offset;
    while heir.info().await?.offset < goal {
        if Instant::now() >= deadline {
            return Ok(false);
        }
        sleep(Duration::from_millis(5)).await;
    }
    Ok(true)
}

/// `REPLICAOF` answers blocked clients with an error that few of them expect.
async fn evict_if_blocked(session: &Session) -> Result<(), Error> {
    let blocked = lock(&session.notes).info.as_ref().map(|(_, info)| info.blocked_clients);
    if blocked > Some(0) { evict(session).await } else { Ok(()) }
}

async fn evict(session: &Session) -> Result<(), Error> {
    let errors = lock(&session.notes).info.as_ref().map(|(_, info)| info.readonly_errors);
    for user in session.connection.users().await? {
        session.connection.disconnect(&user).await?;
    }
    lock(&session.notes).evicted_at = errors;
    Ok(())
}
