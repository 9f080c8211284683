//! Events. A workload's status is its own controller's, so they are all that the user is shown.

use operator_core::{Severity, Subject, Verdict};

use crate::api::Problem;
use crate::controller::Shared;
use crate::plan::Change;
use crate::spec::Workload;

/// An Event's text has room for about this many.
const NAMED_CHANGES: usize = 8;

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
    let reasons = problems.iter().map(|problem| problem.reason).collect();
    let told = shared
        .histories
        .with(&subject.get(), |history| std::mem::replace(&mut history.told, reasons));
    let news: Vec<_> =
        problems.iter().filter(|problem| !told.contains(&problem.reason)).cloned().collect();
    tell(subject, &news).await;
}

/// Whether a failure has yet to be told. Waiting for a turn between two tries does not make it new.
pub fn is_news(shared: &Shared, workload: &Workload, verdict: &Verdict) -> bool {
    let failure = operator_core::hash(&verdict.message);
    verdict.failed()
        && shared.histories.with(workload, |history| history.failure.replace(failure))
            != Some(failure)
}
