//! Adds the members of a move's source to the view of the cluster. Nothing here does I/O.
//!
//! They enter the view's quorum as members of the group [`SOURCE`], so that every rule which guards the quorum counts them.

use std::collections::{BTreeMap, BTreeSet};

use operator_core::mark::Position;
use operator_core::text;

use crate::etcd::observe::interpret::{Probe, interpret, proves_quorum};
use crate::model::etcd::protocol::Listed;
use crate::model::etcd::source::Source;
use crate::model::etcd::{Endpoint, MemberList, Spec, View};
use crate::model::{ByName, Health, ImportPhase, Membership, Record, Reply};
use crate::names::SOURCE;

/// What one of the source's pods has said. It gives a list only if it leads.
pub struct Answer {
    pub pod: String,
    pub endpoint: Endpoint,
    pub probe: Probe,
    pub list: Option<MemberList>,
}

pub fn join(
    view: &mut View,
    spec: &Spec,
    record: &Record,
    source: &mut Source,
    answers: Vec<Answer>,
) {
    let statuses = answers.iter().filter_map(|answer| answer.probe.as_ref().ok());
    let ids: BTreeSet<_> = statuses.map(|(status, _)| status.header.cluster_id.clone()).collect();
    if record.cluster_id.is_none() && ids.len() > 1 {
        source.problem = Some(
            "The Services in spec.importFrom.endpoints select the members of several clusters"
                .into(),
        );
        return;
    }
    let cluster_id = record.cluster_id.clone().or(ids.into_iter().next());

    let (mut reached, mut lists) = (BTreeMap::new(), Vec::new());
    for Answer { pod, endpoint, probe, list } in answers {
        let answer = match probe {
            Ok((status, _)) if Some(&status.header.cluster_id) != cluster_id.as_ref() => {
                Err(format!(
                    "it belongs to cluster {}, and not to the one that the move began with",
                    status.header.cluster_id
                ))
            }
            Ok((status, read)) if proves_quorum(&read) => {
                reached.insert(status.header.member_id.clone(), (endpoint, status.clone()));
                lists.extend(list);
                Ok(status)
            }
            Ok((_, read)) => Err(read.err().map(|error| error.to_string()).unwrap_or_default()),
            Err(error) if error.wants_login() => {
                Err(format!("{error}. Name root's password in spec.auth"))
            }
            Err(error) => Err(error.to_string()),
        };
        source.answers.insert(pod, answer);
    }
    for pod in source.pods.iter().flatten().filter_map(|pod| pod.metadata.name.clone()) {
        source
            .answers
            .entry(pod)
            .or_insert_with(|| Err("it has no running server at an address of its own".into()));
    }

    // If one of the new members leads, the view has the quorum already.
    let mut leader = None;
    if view.quorum.is_none()
        && let Some(list) = lists.pop()
    {
        leader = Some(list.header.member_id.clone());
        let known = Record { cluster_id, ..Record::default() };
        let listed = interpret(spec, &known, &ByName::new(), BTreeMap::new(), vec![list]);
        (view.quorum, view.detail.unknown) = (listed.quorum, listed.detail.unknown);
    }
    if record.import.as_ref().is_none_or(|import| import.phase < ImportPhase::Finishing) {
        view.not_serving
            .get_or_insert_with(|| "Clients are served by the source until the cut-over".into());
    }
    let Some(quorum) = &mut view.quorum else { return };
    quorum.unknown_members.clear();
    for listed in std::mem::take(&mut view.detail.unknown) {
        let name = title(&listed);
        let Listed { id, is_learner, .. } = listed.clone();
        if let Some((endpoint, status)) = reached.remove(&id) {
            if leader.as_ref() == Some(&id) {
                (quorum.leader, view.position) =
                    (Some(name.clone()), Some(Position::at(status.header.revision)));
            }
            view.members.insert(name.clone(), Reply { health: Health::Healthy, version: None });
            view.detail.endpoints.insert(name.clone(), endpoint);
            view.detail.statuses.insert(name.clone(), status);
        }
        let membership = Membership {
            id,
            group: SOURCE.into(),
            full: !is_learner,
            needed: true,
            leaving: false,
        };
        quorum.members.insert(name.clone(), membership);
        source.members.insert(name, listed);
    }
}

/// A member's name and its ID as etcdctl prints it. Names need not be unique, and the space tells it from a name of ours.
fn title(member: &Listed) -> String {
    let id = member.id.parse::<u64>().map_or_else(|_| member.id.clone(), |id| format!("{id:x}"));
    format!("{} ({id})", text::shorten(&member.name, 63))
}
