//! The `explain` command: each member as it is seen, the plan, and what its first step waits for.

use kube::Resource;
use operator_core::{Context, Explanation, Key, Queue, dry_run};

use crate::DbInspector;
use crate::controller::{Caches, Controller};
use crate::engine::Engine;
use crate::observe::ledger_of;
use crate::plan::trouble;

pub async fn explain<E: Engine>(
    inspector: &DbInspector,
    cx: &Context,
    key: &Key,
) -> anyhow::Result<Explanation> {
    let queue = Queue::new(cx, E::SPELLINGS[0]);
    let caches = Caches::watch(cx, &inspector.settings, &[queue.clone(), queue.clone()]);
    let (resources, controller) = Controller::<E>::watch(inspector, cx, &caches, &queue);
    controller.patient().insert(key.clone());
    let run = dry_run(cx, &controller, &resources, key).await?;
    let (view, stored) = (&run.observed.view, ledger_of::<E>(&run.object));

    let mut explanation = Explanation::of(format!("{} {key}", E::Resource::kind(&())));
    explanation.sees(match &view.roster {
        Some(roster) => format!("a quorum of cluster {}", roster.cluster_id),
        None => "no quorum".to_owned(),
    });
    for member in &stored.members {
        let name = &member.name;
        let health = trouble(key, &run.observed, member).unwrap_or_else(|| "healthy".into());
        let mut facts = vec![format!("{:?}", member.phase), member.version.clone(), health];
        facts.extend(view.leads(name).then(|| "leader".to_owned()));
        facts.extend(E::describe(view, name));
        explanation.sees(format!("member {name}: {}", facts.join(", ")));
    }
    for alarm in &view.alarms {
        explanation.sees(format!("alarm: {alarm}"));
    }

    let pass = run.plan?;
    explanation.next(match &pass.outcome {
        Ok(outcome) => outcome.message(),
        Err(failure) => failure.message(),
    });
    for effect in &pass.effects {
        explanation.next(format!("now: {effect}"));
    }
    for action in pass.ledger.as_ref().unwrap_or(&stored).plan.iter().skip(1) {
        explanation.next(format!("then: {} {}", action.type_, action.member));
    }
    Ok(explanation)
}
