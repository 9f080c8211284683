//! The CA's next step. Keys and orders live in the Secret; the bundle and all clocks live in the ConfigMap.
//!
//! However a new root comes about (a rotation, a lost key, a replaced external CA), it takes one path: it joins the
//! bundle, reaches every client, and only then signs. A root that the Secret no longer lists lingers in the bundle
//! until no leaf needs it, or until it is revoked. No phase waits for an object longer than the timeout.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use operator_core::Failure;
use operator_core::pki::Certificate;

use super::chain::{self, Source};
use super::lost;
use super::observe::{Contents, Keys, Observed, Phase, Record};
use crate::api;
use crate::ledger::time_until;
use crate::settings::CaMode;
use crate::trust::Trust;

#[derive(Debug)]
pub struct Plan {
    /// What to put in force. `None` while the stored objects are not ready for it.
    pub trust: Option<Trust>,
    pub step: Step,
    /// An order that is not followed, and why.
    pub ignored: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    /// Make a CA where there is none. `replaces` says that there was one.
    Create {
        replaces: bool,
    },
    /// Make the next CA and store it beside the active one.
    Prepare(Cause),
    /// Let the next CA sign and erase the old key. Of the present roots, `keep` stay.
    Switch {
        keep: Vec<Certificate>,
        cross_sign: bool,
    },
    Record {
        record: Record,
        /// What the record leaves behind, for the administrator.
        warning: Option<String>,
    },
    Wait {
        what: String,
        until: Timestamp,
    },
}

#[derive(Debug, PartialEq)]
pub enum Cause {
    HalfLife,
    Forced(String),
    Revoked(String),
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Create { .. } => write!(f, "make a CA"),
            Self::Prepare(cause) => write!(f, "make the next CA, because {cause}"),
            Self::Switch { .. } => write!(f, "sign with the next CA, and erase the old key"),
            Self::Record { record, .. } => {
                write!(f, "publish {} in phase {}", list(&record.roots), record.phase.name())
            }
            Self::Wait { what, .. } => write!(f, "wait for {what}"),
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::HalfLife => write!(f, "half of the CA's life is over"),
            Self::Forced(reason) => write!(f, "a rotation was ordered ({reason})"),
            Self::Revoked(name) => write!(f, "{name} was revoked"),
        }
    }
}

pub fn list(roots: &[Certificate]) -> String {
    roots.iter().map(Certificate::common_name).collect::<Vec<_>>().join(", ")
}

pub fn plan(observed: &Observed, now: Timestamp) -> Result<Plan, Failure> {
    let unusable = |cause: &str| {
        let message =
            format!("The CA in Secret {} cannot be used: {cause}", observed.settings.ca_secret);
        // Time alone mends a certificate that is not valid yet.
        Failure::terminal("CAInvalid", message).recheck(Duration::from_secs(30))
    };
    let keys = match &observed.contents {
        Contents::Empty => {
            return Ok(Plan { trust: None, step: lost::create(observed)?, ignored: None });
        }
        Contents::Damaged(cause) => return Err(unusable(cause)),
        Contents::Keys(keys) => keys,
    };
    let source = chain::source(keys, &observed.settings, now).map_err(|cause| unusable(&cause))?;
    let Some(record) = &observed.record else {
        let step = lost::first_record(observed, source.roots, keys.next.is_some(), now);
        return Ok(Plan { trust: None, step, ignored: None });
    };
    let mut lingering = chain::unexpired(&record.roots, now);
    lingering.retain(|root| !source.roots.contains(root));
    let view = View { observed, keys, source, record, lingering, now };
    if let Some(record) = view.new_bundle().or_else(|| view.end_of_restore()) {
        return Ok(Plan {
            trust: None,
            step: Step::Record { record, warning: None },
            ignored: None,
        });
    }
    let trust = view.trust();
    let step = view.rotate().unwrap_or_else(|| view.advance(&trust));
    Ok(Plan {
        trust: (now < view.source.signer.ends).then_some(trust),
        step,
        ignored: view.ignored_order(),
    })
}

/// rustls follows at most six intermediates, and each root that is kept adds one.
const MOST_ROOTS: usize = 5;

struct View<'a> {
    observed: &'a Observed,
    keys: &'a Keys,
    source: Source,
    record: &'a Record,
    /// Roots in the bundle that the Secret no longer lists.
    lingering: Vec<Certificate>,
    now: Timestamp,
}

impl View<'_> {
    fn order(&self, name: &str) -> Option<&str> {
        api::annotation(self.observed.secret.as_ref()?, name)
    }

    /// An order that is not recorded as carried out.
    fn open_order(&self, name: &str, record: &str) -> Option<&str> {
        self.order(name).filter(|order| Some(*order) != self.order(record))
    }

    /// The name in the order to revoke, unless that is recorded as carried out.
    fn order_to_revoke(&self) -> Option<&str> {
        let order = self.open_order(api::REVOKE, api::REVOKED);
        order.filter(|name| Some(*name) != self.record.revoked.as_deref())
    }

    /// Whether distrusting this root takes a new CA: it is in use, or an older root in use may have cross-signed it.
    fn needs_new_ca(&self, name: &str) -> bool {
        let is_vouched_for = |root: &Certificate| {
            self.source.roots.iter().any(|used| used.not_before() < root.not_before())
        };
        let mut named = self.lingering.iter().filter(|root| root.common_name() == name);
        self.is_managed() && (holds(&self.source.roots, name) || named.any(is_vouched_for))
    }

    /// Whether a root of this name is trusted only for the sake of its leaves.
    fn lingers(&self, name: &str) -> bool {
        holds(&self.lingering, name) || self.record.earlier.iter().any(|earlier| earlier == name)
    }

    /// Whether the lingering roots must go even if leaves still need them.
    fn is_revoking(&self) -> bool {
        let orders = [self.order(api::REVOKED), self.order_to_revoke()];
        orders.into_iter().flatten().any(|name| self.lingers(name))
    }

    fn has_roots_to_retire(&self) -> bool {
        !self.lingering.is_empty() || !self.record.earlier.is_empty() && !self.record.awaits_restore
    }

    fn is_managed(&self) -> bool {
        self.observed.settings.options.ca_mode == CaMode::Managed
    }

    /// The record to write if a root has come or has expired.
    fn new_bundle(&self) -> Option<Record> {
        let is_new = |root: &&Certificate| !self.record.roots.contains(root);
        let added: Vec<_> = self.source.roots.iter().filter(is_new).cloned().collect();
        let mut roots = self.record.roots.clone();
        roots.retain(|root| self.source.roots.contains(root) || self.lingering.contains(root));
        if added.is_empty() {
            return (roots != self.record.roots).then(|| Record { roots, ..self.record.clone() });
        }
        roots.extend(added);
        Some(Record { roots, ..self.entering(Phase::Publishing) })
    }

    /// The record to write once the earlier CA is back, is given up or is revoked.
    fn end_of_restore(&self) -> Option<Record> {
        let earlier = self.record.earlier.first().filter(|_| self.record.awaits_restore)?;
        let ends = holds(&self.source.roots, earlier)
            || lost::has_consent(&self.observed.settings, earlier)
            || self.order_to_revoke() == Some(earlier);
        ends.then(|| Record { awaits_restore: false, ..self.entering(Phase::Publishing) })
    }

    fn entering(&self, phase: Phase) -> Record {
        Record { phase, since: self.now, overdue: false, ..self.record.clone() }
    }

    fn trust(&self) -> Trust {
        let hold_leaves = matches!(self.record.phase, Phase::Publishing | Phase::Propagating);
        let bundle = self.record.bundle();
        let awaited = self.record.earlier.first().filter(|_| self.record.awaits_restore);
        // A replaced CA is gone from the Secret, but while we still know its key, it is the one that all trust.
        let earlier = self.observed.in_force.as_ref().and_then(|trust| trust.signer.as_ref().ok());
        let earlier = earlier.filter(|earlier| {
            hold_leaves
                && self.keys.next.is_none()
                && self.now < earlier.ends
                && bundle.anchors(&earlier.chain)
        });
        Trust {
            signer: Ok(earlier.unwrap_or(&self.source.signer).clone()),
            bundle: Some(bundle),
            hold_leaves,
            awaits_restore: awaited.map(|name| lost::advice(&self.observed.settings, name)),
        }
    }

    fn half_life(&self) -> Timestamp {
        let active = self.keys.active.certificate();
        active.not_before() + active.not_after().duration_since(active.not_before()) / 2
    }

    /// A change to the keys, if one is due.
    fn rotate(&self) -> Option<Step> {
        if !self.is_managed() {
            return None;
        }
        // The token is the name of a root in use, so an order that is restored later finds nothing to revoke.
        if let Some(name) = self.order_to_revoke().filter(|name| self.needs_new_ca(name)) {
            return Some(Step::Prepare(Cause::Revoked(name.to_owned())));
        }
        if let Some(next) = &self.keys.next {
            let published = !matches!(self.record.phase, Phase::Publishing | Phase::Propagating);
            return published.then(|| self.switch(next.certificate()));
        }
        // Starting anew would put off the day on which a revoked root goes.
        if self.is_revoking() && self.has_roots_to_retire() {
            return None;
        }
        let forced = self.open_order(api::FORCE_ROTATION, api::FORCED_ROTATION);
        let cause = forced.map(|reason| Cause::Forced(reason.to_owned()));
        cause.or((self.half_life() <= self.now).then_some(Cause::HalfLife)).map(Step::Prepare)
    }

    fn switch(&self, next: &Certificate) -> Step {
        // Older roots vouch for a revoked one through its cross certificate, so they must go with it.
        if self.order(api::REVOKED).is_some_and(|name| self.needs_new_ca(name)) {
            return Step::Switch { keep: vec![next.clone()], cross_sign: false };
        }
        let mut keep = chain::unexpired(&self.source.roots, self.now);
        keep.drain(..keep.len().saturating_sub(MOST_ROOTS));
        Step::Switch { cross_sign: keep.contains(self.keys.active.certificate()), keep }
    }

    /// The next phase, or what it waits for.
    fn advance(&self, trust: &Trust) -> Step {
        let options = &self.observed.settings.options;
        let (delay, timeout) = (options.ca_propagation_delay, options.ca_propagation_timeout);
        // The census speaks of the trust in force, and says nothing of one that is only about to be.
        let counted = self.observed.in_force.as_deref() == Some(trust);
        let census = &self.observed.census;
        let first = |object: &Option<String>, all: &str| {
            if counted { object.clone() } else { Some(all.to_owned()) }
        };
        let enter = |phase| Step::Record { record: self.entering(phase), warning: None };
        let old_leaf = first(&census.old_leaf, "every Service");

        match self.record.phase {
            Phase::Steady if !self.has_roots_to_retire() && self.record.overdue => self.finish(),
            Phase::Steady if !self.has_roots_to_retire() => self.rest(),
            Phase::Steady if !self.record.overdue => enter(Phase::Reissuing),
            Phase::Steady => match old_leaf.filter(|_| !self.is_revoking()) {
                Some(service) => {
                    let what = format!(
                        "{service} to get a certificate of the new CA, so that the old root can go"
                    );
                    self.poll(what, Timestamp::MAX)
                }
                None => enter(Phase::Retiring),
            },
            Phase::Publishing => match first(&census.stale_target, "every target") {
                Some(target) if self.now < self.deadline(timeout) => {
                    self.poll(format!("{target} to hold the new bundle"), self.deadline(timeout))
                }
                Some(target) => Step::Record {
                    record: self.entering(Phase::Propagating),
                    warning: Some(format!(
                        "The rotation no longer waits for {target} to hold the new bundle"
                    )),
                },
                None => enter(Phase::Propagating),
            },
            Phase::Propagating if self.now < self.deadline(delay) => {
                self.wait("clients to load the new bundle".to_owned(), self.deadline(delay))
            }
            Phase::Propagating => enter(Phase::Reissuing),
            Phase::Reissuing => match old_leaf {
                Some(service) if self.now < self.deadline(timeout) => {
                    let what = format!("{service} to get a certificate of the new CA");
                    self.poll(what, self.deadline(timeout))
                }
                Some(service) => self.leave_behind(&service),
                None if self.has_roots_to_retire() => enter(Phase::Retiring),
                None => self.finish(),
            },
            Phase::Retiring if self.now < self.deadline(delay) => {
                self.wait("servers to load their new certificates".to_owned(), self.deadline(delay))
            }
            Phase::Retiring => self.finish(),
        }
    }

    /// Ends the wait for leaves that cannot be replaced. Only a revoked root is worth breaking their servers for.
    fn leave_behind(&self, service: &str) -> Step {
        let mut warning = format!(
            "The rotation no longer waits for {service} to get a certificate of the new CA"
        );
        let lingering = self.lingering.last().map(Certificate::common_name);
        let old_root = lingering.or(self.record.earlier.first().map(String::as_str));
        let record = match old_root.filter(|_| self.has_roots_to_retire()) {
            None => self.entering(Phase::Steady),
            Some(_) if self.is_revoking() => {
                warning +=
                    ". Clients will refuse every such certificate once the revoked root is gone";
                self.entering(Phase::Retiring)
            }
            Some(name) => {
                warning += &format!(
                    ". Its error annotation says why. The root {name} stays trusted until no certificate needs it. \
                     If its key has leaked, annotate this Secret with {}={name}: clients then refuse every \
                     certificate that has not been replaced",
                    api::REVOKE
                );
                Record { overdue: true, ..self.entering(Phase::Steady) }
            }
        };
        Step::Record { record, warning: Some(warning) }
    }

    /// Drops the roots that no leaf needs any more.
    fn finish(&self) -> Step {
        let mut record = self.entering(Phase::Steady);
        record.roots.retain(|root| !self.lingering.contains(root));
        // A tenant chooses these names, and must not make objects keep a root that has been dropped.
        record.earlier.retain(|name| record.awaits_restore && !holds(&self.lingering, name));
        record.awaits_restore &= !record.earlier.is_empty();
        let is_gone =
            |name: &&str| self.lingers(name) && !record.earlier.iter().any(|kept| kept == name);
        record.revoked =
            self.order_to_revoke().filter(is_gone).map(str::to_owned).or(record.revoked.clone());
        Step::Record { record, warning: None }
    }

    /// When this phase has lasted `span`. Before a switch, no phase may use over half of what the old CA has left.
    fn deadline(&self, span: Duration) -> Timestamp {
        let left = time_until(self.source.signer.ends, self.record.since);
        let span = if self.keys.next.is_some() { span.min(left / 2) } else { span };
        self.record.since.checked_add(span).unwrap_or(Timestamp::MAX)
    }

    fn rest(&self) -> Step {
        let (what, moment) = if self.is_managed() {
            ("the next rotation, at", self.half_life())
        } else {
            ("you to replace the CA, which ends at", self.source.signer.ends)
        };
        self.wait(format!("{what} {moment:.0}"), moment)
    }

    /// No watch tells when the last object is done, so look again: soon at first, seldom if it drags on.
    fn poll(&self, what: String, deadline: Timestamp) -> Step {
        let pause = time_until(self.now, self.record.since) / 10;
        self.wait(
            what,
            deadline
                .min(self.now + pause.clamp(Duration::from_millis(500), Duration::from_secs(30))),
        )
    }

    fn wait(&self, what: String, until: Timestamp) -> Step {
        let ends =
            self.record.roots.iter().map(Certificate::not_after).filter(|end| self.now < *end);
        Step::Wait { what, until: ends.fold(until, Timestamp::min) }
    }

    fn ignored_order(&self) -> Option<String> {
        let revoke = self.order_to_revoke().filter(|name| !self.lingers(name));
        if !self.is_managed() {
            let ordered = revoke.or(self.open_order(api::FORCE_ROTATION, api::FORCED_ROTATION));
            return ordered.map(|_| {
                "The order is ignored: an external CA is rotated by putting the next one into the Secret, and only \
                 a root that the Secret no longer lists can be revoked"
                    .into()
            });
        }
        let unknown = revoke.filter(|name| !holds(&self.source.roots, name))?;
        Some(format!(
            "{} is ignored: no root is named {}, so that CA is gone already or the name is misspelt. The bundle holds {}",
            api::REVOKE,
            operator_core::text::shorten(unknown, 100),
            list(&self.record.roots)
        ))
    }
}

fn holds(roots: &[Certificate], common_name: &str) -> bool {
    roots.iter().any(|root| root.common_name() == common_name)
}
