//! `explain`: a workload's sources, and what would be done about them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use operator_core::{DryRun, Explanation, Target, dry_run};

use crate::api::{Id, Kind};
use crate::controller::{Reloader, Shared};
use crate::observe::{Reading, Sighting};
use crate::plan::{Purpose, Step};
use crate::record::Mark;
use crate::status;

const DEADLINE: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(50);

pub async fn explain(shared: Arc<Shared>, target: Target) -> anyhow::Result<Explanation> {
    let deadline = tokio::time::Instant::now() + DEADLINE;
    tokio::time::timeout_at(deadline, shared.cx.synced())
        .await
        .context("cannot list the workloads and their sources")?;
    let key = target.key();
    let named = |kind: &Kind| target.may_be(kind.spellings());
    let (&kind, cache) = (shared.workloads.iter())
        .find(|(kind, cache)| named(kind) && cache.get(&key).is_some())
        .with_context(|| {
            format!("{key} does not exist, or no annotation opts it in for any source")
        })?;
    let reloader = Reloader { kind, shared: shared.clone() };
    loop {
        let run = dry_run(&shared.cx, &reloader, cache, &key).await?;
        let awaits = run.plan.as_ref().is_ok_and(|plan| plan.step == Step::AwaitVault);
        if !awaits || tokio::time::Instant::now() > deadline {
            return describe(&Id { kind, key }, run);
        }
        tokio::time::sleep(PAUSE).await;
    }
}

fn describe(
    id: &Id,
    DryRun { object, observed, plan }: DryRun<Reloader>,
) -> anyhow::Result<Explanation> {
    let mut explanation = Explanation::of(id.to_string());
    if !observed.in_scope {
        explanation.sees("its namespace does not match --namespace-selector");
    }
    for sighting in &observed.sightings {
        let mark =
            observed.history.record.as_ref().and_then(|record| record.sources.get(&sighting.id));
        explanation.sees(format!("{}: {}", sighting.label, state(sighting, mark)));
    }
    for problem in object.problems.iter().chain(&*observed.problems).chain(&*object.mistakes) {
        explanation.sees(&problem.message);
    }
    match plan?.step {
        Step::Rest => {}
        Step::AwaitVault => explanation.next("wait for Vault's answer"),
        Step::Wait { why, .. } => explanation.next(format!("wait for {why}")),
        Step::Notice { changes, delay } => {
            explanation
                .next(format!("reload within {delay:?} of noticing: {}", status::list(&changes)));
        }
        Step::Write { purpose: Purpose::Roll(changes), .. } => {
            explanation.next(format!("reload: {}", status::list(&changes)))
        }
        Step::Write { .. } => {
            explanation.next("record the sources as they are, which rolls nothing")
        }
        Step::Release => explanation.next("remove the record, because the workload has opted out"),
    }
    Ok(explanation)
}

fn state(sighting: &Sighting, mark: Option<&Mark>) -> String {
    match (&sighting.reading, mark) {
        (Reading::Present { fingerprint, .. }, Some(Mark::Seen(old))) if old == fingerprint => {
            "unchanged".into()
        }
        (Reading::Present { .. }, Some(Mark::Seen(_))) => "changed since the last rollout".into(),
        (Reading::Present { .. }, _) => "not recorded yet".into(),
        (Reading::Absent, _) => "does not exist".into(),
        (Reading::Ignored, _) => "ignored, by its annotations or labels".into(),
        (Reading::Awaited, _) => "no answer yet".into(),
        (Reading::Unreadable(fault), _) => format!("not read: {fault}"),
    }
}
