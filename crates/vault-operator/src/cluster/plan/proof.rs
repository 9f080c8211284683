//! Decides when the latest snapshot is proven, by a Job that restores it into a Vault that is thrown away.

use operator_core::backup::ProofRecipe;

use super::snapshots;
use super::steps::Step;
use crate::cluster::observed::Observed;
use crate::model::Spec;
use crate::resources;

/// The write that applies the proofs' CronJob and Jobs. It is also needed after `spec.snapshots.proof` has been removed,
/// to delete them.
pub fn step(spec: &Spec, seen: &Observed) -> Option<Step> {
    let is_used = spec.proof.is_some() || spec.reported.proof.is_some();
    (is_used && seen.stateful_set.is_some()).then(|| Step::Proofs(recipe(spec, seen).map(Box::new)))
}

pub fn recipe(spec: &Spec, seen: &Observed) -> Option<ProofRecipe> {
    let proof = spec.proof.clone()?;
    let snapshots = snapshots::recipe(spec, seen)?;
    let template = &seen.stateful_set.as_ref()?.spec.as_ref()?.template;
    let last = spec.reported.snapshots.as_ref().and_then(|last| last.file.as_deref());
    Some(ProofRecipe {
        name: spec.names.with("proof"),
        proof,
        pod: resources::proof_pod(spec, &seen.own_image, template)?,
        labels: resources::proof_labels(spec),
        // A restore begins a new series, and after a change of keys the latest snapshot has the old ones.
        suspended: !last.is_some_and(|file| snapshots.series.has(file))
            || seen.restoring().is_some()
            || seen.is_changing_keys(),
        backup: snapshots.backup,
        series: snapshots.series,
    })
}
