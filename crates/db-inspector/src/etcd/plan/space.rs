//! Decides when a member is defragmented, and when the alarm `NOSPACE` is disarmed.
//!
//! etcd raises that alarm when a member's file would outgrow its quota, and then refuses writes until it is disarmed.
//! Compacting the history frees pages inside the file, and only a defragmentation shrinks it.

use operator_core::backup::RestoreStage;

use crate::members::plan::rules::RoutineTasks;
use crate::model::Inputs;
use crate::model::etcd::protocol::OWN_ALARM;
use crate::model::etcd::{Call, Etcd, Request, Spec, View};

/// A member has room while its file takes less than this share of its quota, in percent.
const ROOM: u64 = 90;
/// During the alarm, a member without room is defragmented once the pages in use take less than this share. The gap to
/// [`ROOM`] makes sure that one defragmentation is enough.
const WORTH_DEFRAGMENTING: u64 = 80;

/// Why the member is due to be defragmented, if it is.
pub fn reason_to_defragment(spec: &Spec, view: &View, member: &str) -> Option<&'static str> {
    let status = view.detail.statuses.get(member)?;
    if status.db_size > spec.config.defragment_above && status.db_size / 2 > status.db_size_in_use {
        return Some("over half of its database file is unused");
    }
    let (file, in_use) = view.detail.usage(member)?;
    (status.is_out_of_space() && file >= ROOM && in_use < WORTH_DEFRAGMENTING)
        .then_some("it has used up its quota, and its database file has unused pages")
}

pub fn sync(inputs: &Inputs<'_, Etcd>, tasks: &mut RoutineTasks<Call>) {
    let Inputs { record, view, .. } = *inputs;
    let Some(leader) = view.quorum.as_ref().and_then(|quorum| quorum.leader.as_ref()) else {
        return;
    };
    let Some(status) = view.detail.statuses.get(leader) else { return };
    // While a restore in place saves the data, the operator's own alarm is what stops the writes.
    if let Some(restore) =
        record.restoring().filter(|restore| restore.stage == RestoreStage::Saving)
    {
        let stop = Call { to: leader.clone(), request: Request::StopWrites };
        return tasks.calls.extend(restore.revision.is_none().then_some(stop));
    }
    let mut members = view.detail.statuses.keys();
    let has_room =
        members.all(|member| view.detail.usage(member).is_some_and(|(file, _)| file < ROOM));
    let mut requests = Vec::new();
    for id in status.space_alarms() {
        if id == OWN_ALARM || has_room && record.plan.is_empty() {
            requests.push(Request::Disarm { id });
        }
    }
    if requests.is_empty() && status.is_out_of_space() {
        requests.push(Request::CountFreePages);
    }
    tasks.calls.extend(requests.into_iter().map(|request| Call { to: leader.clone(), request }));
}
