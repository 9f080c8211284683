//! Events. A workload's status is its own controller's, so they are all that the user is shown.

use std::time::Duration;

use operator_core::{Severity, Subject, Verdict};

use crate::api::{Problem, reason};
use crate::controller::Shared;
use crate::plan::Change;
use crate::spec::Workload;

/// An Event's text has room for about this many.
const NAMED_CHANGES: usize = 8;
/// In this time, one Secret and one ConfigMap of each namespace are told of their mistakes.
const SOURCE_ROUND: Duration = Duration::from_secs(3);

/// Such as "Secret a changed; ConfigMap b changed".
pub fn list(changes: &[Change]) -> String {
    let named: Vec<_> =
        changes.iter().take(NAMED_CHANGES).map(|change| change.text.as_str()).collect();
    match changes.len() - named.len() {
        0 => named.join("; "),
        more => format!("{}; so did {more} more", named.join("; ")),
    }
}

pub async fn tell(subject: &Subject<Workload>, problems: &[Problem]) {
    for problem in problems {
        let severity = if problem.harmless { Severity::Normal } else { Severity::Warning };
        subject.event(severity, problem.reason, &problem.message).await;
    }
}

/// Tells those that were not there at the last look.
pub async fn tell_passing(shared: &Shared, subject: &Subject<Workload>, problems: &[Problem]) {
    // An outage whose cause changes is still the same outage.
    let identity = |problem: &Problem| {
        let message = (problem.reason == reason::ANNOTATION_IGNORED).then_some(&problem.message);
        operator_core::hash((problem.reason, message))
    };
    let present = problems.iter().map(identity).collect();
    let told = shared
        .histories
        .with(&subject.get(), |history| std::mem::replace(&mut history.told, present));
    let news: Vec<_> =
        problems.iter().filter(|problem| !told.contains(&identity(problem))).cloned().collect();
    tell(subject, &news).await;
}

/// Tells of the mistakes in the annotations of Secrets and ConfigMaps, for ever.
pub async fn tell_sources(shared: &Shared) {
    shared.cx.synced().await;
    loop {
        tokio::time::sleep(SOURCE_ROUND).await;
        for (about, mistakes) in
            shared.objects.values().flat_map(|objects| objects.take_mistakes()).collect::<Vec<_>>()
        {
            if about.namespace.as_ref().is_some_and(|namespace| shared.serves(namespace)) {
                for Problem { reason, message, .. } in mistakes {
                    shared.cx.event(&about, Severity::Warning, reason, &message).await;
                }
            }
        }
    }
}

/// Whether a failure has yet to be told. Waiting for a turn between two tries does not make it new.
pub fn is_news(shared: &Shared, workload: &Workload, verdict: &Verdict) -> bool {
    let failure = operator_core::hash(&verdict.message);
    verdict.failed()
        && shared.histories.with(workload, |history| history.failure.replace(failure))
            != Some(failure)
}
