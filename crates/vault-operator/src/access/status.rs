//! Sets the conditions `Exposed` and `BundlePublished`. The `cluster` reconciler writes the rest of the status.

use jiff::Timestamp;
use operator_core::conditions::Conditions;

use super::observed::Applied;
use crate::api::Status;
use crate::names::EXPOSED;

pub fn update(status: &mut Status, generation: Option<i64>, applied: &Applied, now: Timestamp) {
    let mut conditions = Conditions::new(&mut status.conditions, generation, now);
    for (type_, report) in [(EXPOSED, &applied.entrances), ("BundlePublished", &applied.copies)] {
        match report {
            Some(Ok(Some(message))) => conditions.set(type_, true, "Applied", message),
            Some(Ok(None)) => conditions.remove(type_),
            Some(Err(failure)) if !failure.is_conflict() => {
                conditions.set(type_, false, failure.reason(), failure.message());
            }
            _ => {}
        }
    }
}
