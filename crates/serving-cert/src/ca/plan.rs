//! The CA's next step. Keys and orders live in the Secret; the bundle and all clocks live in the ConfigMap.
//!
//! However a new root comes about (a rotation, a lost key, a replaced external CA), it takes one path: it joins the
//! bundle, reaches every client, and only then signs. A root that the Secret no longer lists lingers in the bundle
//! until no leaf needs it.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use operator_core::Failure;
use operator_core::pki::Certificate;

use super::chain::{self, Source};
use super::observe::{Contents, Keys, Observed, Phase, Record};
use crate::api;
use crate::ledger::time_until;
use crate::settings::CaMode;
use crate::trust::{Bundle, Trust};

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
    Record(Record),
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
            Self::Record(record) => {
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
        Contents::Empty => return Ok(Plan { trust: None, step: create(observed)?, ignored: None }),
        Contents::Damaged(cause) => return Err(unusable(cause)),
        Contents::Keys(keys) => keys,
    };
    let source = chain::source(keys, &observed.settings, now).map_err(|cause| unusable(&cause))?;
    let Some(record) = &observed.record else {
        let phase = if keys.next.is_some() { Phase::Publishing } else { Phase::Steady };
        let step = Step::Record(Record { roots: source.roots, phase, since: now });
        return Ok(Plan { trust: None, step, ignored: None });
    };
    let mut lingering = chain::unexpired(&record.roots, now);
    lingering.retain(|root| !source.roots.contains(root));
    let view = View { observed, keys, source, record, lingering, now };
    if let Some(record) = view.new_bundle() {
        return Ok(Plan { trust: None, step: Step::Record(record), ignored: None });
    }
    let trust = view.trust();
    let step = view.rotate().unwrap_or_else(|| view.advance(&trust));
    Ok(Plan {
        trust: (now < view.source.signer.ends).then_some(trust),
        step,
        ignored: view.ignored_order(),
    })
}

fn create(observed: &Observed) -> Result<Step, Failure> {
    let (options, secret) = (&observed.settings.options, &observed.settings.ca_secret);
    if options.ca_mode == CaMode::External {
        let message = format!(
            "Secret {secret} is missing or empty. Put your CA into its tls.crt and tls.key"
        );
        return Err(Failure::terminal("CAMissing", message));
    }
    let consent =
        options.replace_lost_ca.as_ref().is_some_and(|name| observed.past_signers.contains(name));
    match observed.past_signers.last() {
        // A restore may bring the Services back first. A new CA would then replace every bundle in the cluster.
        Some(lost) if observed.record.is_none() && !consent => Err(Failure::terminal(
            "CAMissing",
            format!(
                "Services were signed by {lost}, but Secret {secret} is missing or empty. Restore it, or set \
                 replaceLostCa to {lost} to make a new CA"
            ),
        )),
        lost => Ok(Step::Create { replaces: lost.is_some() || observed.record.is_some() }),
    }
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

    fn holds_revoked(&self, roots: &[Certificate]) -> bool {
        self.order(api::REVOKED).is_some_and(|name| holds(roots, name))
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
        Some(Record { roots, phase: Phase::Publishing, since: self.now })
    }

    fn trust(&self) -> Trust {
        let hold_leaves = matches!(self.record.phase, Phase::Publishing | Phase::Propagating);
        let bundle = Bundle::new(self.record.roots.clone());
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
        let revoke = self
            .open_order(api::REVOKE, api::REVOKED)
            .filter(|name| holds(&self.source.roots, name));
        if let Some(name) = revoke {
            return Some(Step::Prepare(Cause::Revoked(name.to_owned())));
        }
        if let Some(next) = &self.keys.next {
            let published = !matches!(self.record.phase, Phase::Publishing | Phase::Propagating);
            return published.then(|| self.switch(next.certificate()));
        }
        // Starting anew would put off the day on which a revoked root goes.
        if self.holds_revoked(&self.lingering) {
            return None;
        }
        let forced = self.open_order(api::FORCE_ROTATION, api::FORCED_ROTATION);
        let cause = forced.map(|reason| Cause::Forced(reason.to_owned()));
        cause.or((self.half_life() <= self.now).then_some(Cause::HalfLife)).map(Step::Prepare)
    }

    fn switch(&self, next: &Certificate) -> Step {
        // Older roots vouch for a revoked one through its cross certificate, so they must go with it.
        if self.holds_revoked(&self.source.roots) {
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
        let enter = |phase| Step::Record(Record { phase, since: self.now, ..self.record.clone() });

        match self.record.phase {
            Phase::Steady if self.lingering.is_empty() => self.rest(),
            Phase::Steady => enter(Phase::Reissuing),
            Phase::Publishing => match first(&census.stale_target, "every target") {
                Some(target) if self.now < self.deadline(timeout) => {
                    self.poll(format!("{target} to hold the new bundle"), self.deadline(timeout))
                }
                _ => enter(Phase::Propagating),
            },
            Phase::Propagating if self.now < self.deadline(delay) => {
                self.wait("clients to load the new bundle".to_owned(), self.deadline(delay))
            }
            Phase::Propagating => enter(Phase::Reissuing),
            Phase::Reissuing => {
                // Only a revoked root is worth breaking a server for.
                let revoked = self.holds_revoked(&self.lingering);
                let deadline = if revoked { self.deadline(timeout) } else { Timestamp::MAX };
                match first(&census.old_leaf, "every Service") {
                    Some(_) if deadline <= self.now => self.finish(),
                    Some(service) => {
                        self.poll(format!("{service} to get a certificate of the new CA"), deadline)
                    }
                    None if self.lingering.is_empty() => self.finish(),
                    None => enter(Phase::Retiring),
                }
            }
            Phase::Retiring if self.now < self.deadline(delay) => {
                self.wait("servers to load their new certificates".to_owned(), self.deadline(delay))
            }
            Phase::Retiring => self.finish(),
        }
    }

    fn finish(&self) -> Step {
        let mut roots = self.record.roots.clone();
        roots.retain(|root| !self.lingering.contains(root));
        Step::Record(Record { roots, phase: Phase::Steady, since: self.now })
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
        let revoke = self.open_order(api::REVOKE, api::REVOKED);
        if !self.is_managed() {
            let ordered = revoke.or(self.open_order(api::FORCE_ROTATION, api::FORCED_ROTATION));
            return ordered.map(|_| {
                "An external CA is never rotated or revoked here: replace it in the Secret".into()
            });
        }
        let unknown = revoke.filter(|name| !holds(&self.source.roots, name))?;
        Some(format!(
            "{} is ignored: it names {unknown}, but the CA is {}",
            api::REVOKE,
            self.source.signer.name()
        ))
    }
}

fn holds(roots: &[Certificate], common_name: &str) -> bool {
    roots.iter().any(|root| root.common_name() == common_name)
}
