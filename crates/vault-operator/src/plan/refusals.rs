//! Pods that run and say no.

use operator_core::refusal::{Cause, Refusal};

use super::{Change, Decision};
use crate::observe::{Access, Complaint, Node, Observed};
use crate::sidecar::Unfit;

pub fn refusals(seen: &Observed) -> Vec<Refusal> {
    let refusal = |node: &Node| {
        let (cause, quote, advice) = match node.complaint.as_ref()? {
            Complaint::Unfit(unfit) => unfit.explain(),
            Complaint::RateLimited => (
                Cause::Busy,
                "rate limit quota exceeded",
                "A quota turns the operator's requests away, which holds up rollouts.",
            ),
        };
        // Standbys pass every request on to the active pod.
        let is_needed = seen.active().is_none_or(|active| active.ordinal == node.ordinal);
        Some(Refusal {
            cause,
            server: format!("Pod {}", node.name),
            quote: quote.into(),
            advice: advice.into(),
            stops_writes: is_needed && cause != Cause::Busy,
        })
    };
    let etcd = seen.etcd.cluster.as_ref().and_then(|cluster| cluster.refusal());
    seen.nodes.iter().filter_map(refusal).chain(etcd).collect()
}

/// Has a leader with a bad volume step down, if the pods that can write are a quorum and have all of the data.
///
/// A failing audit device or a quota would follow the lead to the next pod.
pub(super) fn hand_over(seen: &Observed) -> Option<Decision> {
    let active = seen.active()?;
    let has_bad_volume =
        matches!(active.complaint, Some(Complaint::Unfit(Unfit::DiskFull | Unfit::ReadOnly)));
    let is_fit = |node: &&Node| {
        node.caught_up
            && node.complaint.is_none()
            && !node.is_terminating()
            && seen.peer(&node.name).is_some_and(|peer| peer.voter)
    };
    let voters = seen.peers.iter().flatten().filter(|peer| peer.voter).count();
    let helps = has_bad_volume && seen.nodes.iter().filter(is_fit).count() * 2 > voters;
    (helps && matches!(seen.access, Access::Granted(_)))
        .then(|| Decision::Act(Change::StepDown(active.name.clone())))
}
