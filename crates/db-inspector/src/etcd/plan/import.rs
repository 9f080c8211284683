//! The decisions of a live move, in which this cluster's members join a running etcd, called the source, and take the
//! place of its members.
//!
//! etcd allows one learner at a time. So until the cut-over one new member follows the source with no vote, and the
//! source's quorum does not depend on it. The cut-over promotes it and adds the others as any new member is added. Only
//! when all of them serve is the lead moved, and are the source's members removed one by one.

use std::time::Duration;

use operator_core::Failure;

use super::actions::has_caught_up;
use super::obstacles::{is_running_out_of_space, obstacle, unreachable};
use crate::members::plan::rules::{Imports, Leaving, Move, Operation, Safety};
use crate::members::plan::steps::{RECHECK_IDLE, RECHECK_SOON, Report, waiting};
use crate::model::etcd::source::Source;
use crate::model::etcd::{Call, Etcd, Request, View};
use crate::model::{Import, ImportPhase, Inputs, Quorum, Record};
use crate::names::SERVING;
use crate::names::etcd::client_service;

/// The source's members stay for this long after the client Service has been turned away from them, so that every node
/// has learnt of that.
const SERVICE_DELAY: Duration = Duration::from_secs(5);

impl Imports for Etcd {
    fn import(inputs: &Inputs<'_, Self>, all_members_serve: bool) -> Option<Move<Call>> {
        let Inputs { spec, record, view, .. } = *inputs;
        let cutover = spec.config.import_from.as_ref().map(|from| from.cutover);
        if cutover.is_none() && !record.is_importing() {
            return None;
        }
        let stored = record.import.clone().unwrap_or_default();
        let unseen = Source::default();
        let source = view.detail.source.as_ref().unwrap_or(&unseen);
        let mut import = with_facts(&stored, source);
        let mut call = None;
        let mut learners = record.members.iter().map(|member| &member.name).filter(|name| {
            record.awaits_cutover()
                && view.membership(name).is_some_and(|membership| !membership.full)
        });
        let dismissed =
            learners.find(|name| is_running_out_of_space(spec, view, source, name)).cloned();
        let report = match (&view.quorum, stored.phase) {
            // With the source's pods gone for certain, this is an ordinary loss of quorum, from which a user can recover.
            (None, _) if source.is_gone() && has_voter(record) => None,
            (None, _) => Some(stalled(unreachable(record, source))),
            (Some(quorum), phase)
                if source.members.is_empty()
                    && quorum.unknown_members.is_empty()
                    && phase > ImportPhase::Checking =>
            {
                import.phase = ImportPhase::Done;
                None
            }
            // Without spec.version the members get the source's, which the next reconcile reads from the status.
            (_, ImportPhase::Checking) if import.source != stored.source => None,
            (_, ImportPhase::Checking | ImportPhase::Syncing | ImportPhase::Following) => {
                match obstacle(spec, view, source) {
                    Some(obstacle) => Some(stalled(obstacle)),
                    None if dismissed.is_some() => None,
                    None => follow(inputs, cutover == Some(true), &mut import.phase),
                }
            }
            (_, ImportPhase::CuttingOver) if all_members_serve => Some(match &source.comparison {
                Some(Ok(())) => {
                    import.phase = ImportPhase::Finishing;
                    finishing("The client Service is turned to the new members")
                }
                failed => {
                    let why = failed.clone().and_then(Result::err).unwrap_or("it is due".into());
                    let message = format!(
                        "The new members' data has yet to be found equal to the source's: {why}"
                    );
                    Ok(waiting("Comparing", message, RECHECK_SOON * 4))
                }
            }),
            (Some(quorum), ImportPhase::Finishing) if all_members_serve => {
                Some(match next_removal(inputs, quorum, source) {
                    Ok(next) => finishing(format!("About to {}", call.insert(next))),
                    Err(why) => finishing(format!("Removing the source's members waits: {why}")),
                })
            }
            _ => None,
        };
        Some(Move { import, call, dismissed, report })
    }

    fn is_source_gone(view: &View) -> bool {
        view.detail.source.as_ref().is_some_and(Source::is_gone)
    }

    fn leave(view: &View) -> Leaving<Call> {
        let Some(source) = &view.detail.source else {
            return Leaving::Wait(
                "the spec does not say where it is. Put spec.importFrom back".into(),
            );
        };
        let Some(quorum) = &view.quorum else {
            return match source.is_gone() {
                true => Leaving::NoSource,
                false => Leaving::Wait("it shows no quorum".into()),
            };
        };
        if source.members.values().all(|member| member.is_learner) {
            return Leaving::NoSource;
        }
        let ours = quorum.members.keys().filter(|name| !source.members.contains_key(*name));
        let Some(member) = first_to_go(view, ours) else { return Leaving::Left };
        remove(view, quorum, member).map_or_else(Leaving::Wait, Leaving::Call)
    }
}

fn stalled(obstacle: Failure) -> Report {
    Err(obstacle.recheck(RECHECK_IDLE / 2))
}

fn finishing(message: impl Into<String>) -> Report {
    Ok(waiting("Finishing", message, RECHECK_SOON * 4))
}

fn has_voter(record: &Record) -> bool {
    record.members.iter().any(|member| member.phase.is_established())
}

/// Updates what is stored about the source. What cannot be seen at the moment stays as it was.
fn with_facts(stored: &Import, source: &Source) -> Import {
    let mut import = stored.clone();
    if let Some(version) = source.versions().min() {
        // Members of a mixed source come and go, and the status must not change with each of them.
        if stored.phase == ImportPhase::Checking || stored.source.is_none() {
            import.source = Some(version.to_string());
        }
        (import.selectors, import.port) = (source.selectors.clone(), source.port);
    }
    import
}

/// Sets the phase of a move that has nothing in its way and has yet to cut over.
fn follow(inputs: &Inputs<'_, Etcd>, cutover: bool, phase: &mut ImportPhase) -> Option<Report> {
    let mut members = inputs.record.members.iter();
    let follower =
        members.find(|member| !member.retiring && has_caught_up(inputs.view, &member.name));
    *phase = match follower {
        None => ImportPhase::Syncing,
        Some(_) if cutover => ImportPhase::CuttingOver,
        Some(_) => ImportPhase::Following,
    };
    let message = format!(
        "{} follows the source, and has no vote. Move the clients to the Service {}, and then set spec.importFrom.cutover to true",
        follower.filter(|_| !cutover)?.name,
        client_service(&inputs.spec.key)
    );
    Some(Ok(waiting("Following", message, RECHECK_IDLE)))
}

/// The next request that takes the source's members out of the cluster, or what it waits for.
fn next_removal(
    inputs: &Inputs<'_, Etcd>,
    quorum: &Quorum,
    source: &Source,
) -> Result<Call, String> {
    let Inputs { spec, record, view, services, now, .. } = *inputs;
    let service = services.get(&client_service(&spec.key));
    let selector = service.and_then(|service| service.spec.as_ref()?.selector.as_ref());
    let since = record.import.as_ref().and_then(|import| import.updated.as_ref());
    if !selector.is_some_and(|selector| selector.contains_key(SERVING))
        || since.is_some_and(|since| now < since.0 + SERVICE_DELAY)
    {
        return Err("the client Service has yet to lead to the new members".into());
    }
    let leader = quorum.leader.as_deref().ok_or("the leader is unknown")?;
    if source.members.contains_key(leader) {
        return hand_over(view, leader, record.members.iter().map(|member| &member.name));
    }
    let member = first_to_go(view, source.members.keys()).ok_or("it has none")?;
    remove(view, quorum, member)
}

/// The member to remove next: one that is down, else a follower. A StatefulSet's last pod comes before its first.
fn first_to_go<'a>(
    view: &View,
    members: impl DoubleEndedIterator<Item = &'a String>,
) -> Option<&'a String> {
    members.rev().min_by_key(|name| (view.is_full(name), view.is_healthy(name), view.leads(name)))
}

fn remove(view: &View, quorum: &Quorum, member: &str) -> Result<Call, String> {
    let leader = quorum.leader.as_deref().ok_or("the leader is unknown")?;
    if leader == member {
        return hand_over(view, leader, quorum.members.keys());
    }
    Etcd::may(view, Operation::Remove, member)?;
    Ok(Call {
        to: leader.into(),
        request: Request::Remove { id: quorum.members[member].id.clone() },
    })
}

fn hand_over<'a>(
    view: &View,
    leader: &str,
    mut candidates: impl Iterator<Item = &'a String>,
) -> Result<Call, String> {
    let successor =
        candidates.find(|name| *name != leader && view.is_full(name) && has_caught_up(view, name));
    let id = successor
        .and_then(|name| view.membership(name))
        .ok_or("no other voter is healthy")?
        .id
        .clone();
    Ok(Call { to: leader.into(), request: Request::MoveLeader { id } })
}
