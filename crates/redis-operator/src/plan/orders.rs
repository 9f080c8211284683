//! The annotations by which a person names a master.
//!
//! Each ends in a token that obeying it changes, so one that a GitOps or backup tool puts back does nothing.

use operator_core::text::checksum;

use super::View;
use crate::api::Topology;

/// The token that an order must carry while this is the record.
pub fn token(view: &View, record: Option<&Topology>) -> String {
    let epoch = record.map_or_else(|| view.epoch(), |record| record.epoch);
    let of_record = record.map(|record| (&record.master.run_id, &record.orders));
    checksum(&(&view.uid, epoch, of_record)).chars().take(8).collect()
}

impl View {
    /// The pod that an annotation names, if it is an order to be obeyed now.
    pub(super) fn order(&self, annotation: &str) -> Option<&str> {
        let (pod, given) = self.orders.get(annotation)?.split_once('@')?;
        (given == token(self, self.record.as_ref())).then_some(pod)
    }

    /// Notes in `record` that the annotation has been dealt with.
    pub(super) fn consume(&self, annotation: &str, record: &mut Topology) {
        record
            .orders
            .extend(self.orders.get(annotation).map(|value| (annotation.into(), value.clone())));
    }

    /// An annotation that was not obeyed and never will be.
    pub fn ignored_order(&self, record: Option<&Topology>) -> Option<&'static str> {
        let obeyed = |annotation: &str| record?.orders.get(annotation);
        let suffix = |record| format!("@{}", token(self, record));
        let mut orders = self.orders.iter();
        let ignored = orders.find(|(annotation, value)| {
            obeyed(annotation) != Some(value) && !value.ends_with(&suffix(record))
        });
        ignored.map(|(annotation, _)| *annotation)
    }
}
