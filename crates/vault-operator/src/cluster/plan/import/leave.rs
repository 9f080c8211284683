//! What happens when the resource is deleted while it has the import's finalizer.
//!
//! Our pods may be most of the voters of the source, the Vault that is being imported. So during an import the
//! StatefulSet and the headless Service have no owner reference: even a deletion in the foreground leaves the pods
//! running until a Job has taken them out of Raft. The Job dials the source, since a pod of ours cannot see its own
//! removal through, and a pod that the source never reached cannot even ask for it.

use super::{jobs, live};
use crate::cluster::observed::Observed;
use crate::cluster::plan::import_steps::ImportStep;
use crate::cluster::plan::steps::{Decision, Step};
use crate::model::Spec;
use crate::model::import::{ImportRecord, Stage};
use crate::names::IMPORT_FINALIZER;
use crate::resources;

const LEAVING: &str = "Leaving";

pub fn next(spec: &Spec, seen: &Observed, steps: &mut Vec<Step>) -> Decision {
    let step = match seen.import_record() {
        Some(record) if matches!(record.stage, Stage::Checking | Stage::Checked) => {
            return give_up(spec, seen, record, steps);
        }
        Some(record) if record.is_void() => match clean_up(seen, steps) {
            Some(decision) => return decision,
            None if seen.import.is_copied() => ImportStep::DeleteKeys,
            None => ImportStep::Finalizer(false),
        },
        _ if has_unowned_objects(seen) => ImportStep::DeletePods,
        _ => ImportStep::Finalizer(false),
    };
    jobs::delete(seen, steps);
    steps.push(Step::Import(step));
    Decision::Wait("Deleting", "The resource is being deleted".into())
}

/// Whether the StatefulSet or the headless Service would outlive the resource.
pub fn has_unowned_objects(seen: &Observed) -> bool {
    let set = seen.stateful_set.iter().map(|set| &set.metadata);
    let service = seen.import.headless.iter().map(|service| &service.metadata);
    set.chain(service).any(|object| object.owner_references.iter().flatten().next().is_none())
}

fn give_up(spec: &Spec, seen: &Observed, record: &ImportRecord, steps: &mut Vec<Step>) -> Decision {
    let recording = Decision::Wait(LEAVING, "Recording how the import has ended".into());
    let is_alone =
        seen.import.raft().is_some_and(|raft| live::old_members(spec, raft).count() == 0);
    if is_alone {
        // No old member is left, so our volumes hold the only data, and must stay.
        steps.push(Step::Import(ImportStep::Finish(record.at(Stage::Done))));
        return recording;
    }
    if record.is_live() && (seen.replicas() > 0 || !seen.claims.is_empty()) {
        let job = resources::leave_job(spec, &seen.own_image, record, seen.keys_version());
        match jobs::run(seen, job, LEAVING, steps) {
            Ok(_) => {}
            Err(Decision::Stop(failure)) => {
                let message = format!(
                    "Our pods cannot leave the source's Raft. {}. If the source is gone for good, remove the \
                     finalizer {IMPORT_FINALIZER}, which leaves them running",
                    failure.message()
                );
                return Decision::Stop(operator_core::Failure::terminal(failure.reason(), message));
            }
            Err(decision) => return decision,
        }
    }
    steps.push(Step::Import(ImportStep::Record(record.at(Stage::Left))));
    recording
}

/// Deletes the pods and volumes of an import that was given up, and waits until they are gone. A resource that is
/// applied again would otherwise take them for its own data.
pub fn clean_up(seen: &Observed, steps: &mut Vec<Step>) -> Option<Decision> {
    let has_pods = seen.stateful_set.is_some() || seen.import.headless.is_some();
    let has_data = !seen.claims.is_empty() || seen.record.is_some();
    if !has_pods && !has_data {
        return None;
    }
    jobs::delete(seen, steps);
    steps.push(Step::Import(if has_pods {
        ImportStep::DeletePods
    } else {
        ImportStep::DeleteData
    }));
    Some(Decision::Wait(LEAVING, "Waiting for the pods and their volumes to be deleted".into()))
}
