//! Upkeep that waits for no plan: Secrets, root's password, the licence, maintenance and handovers.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use operator_core::refusal::Cause;
use operator_core::{Failure, text};

use super::agency::{Agency, RESIGN};
use super::client::{Call, Request};
use super::keys::{self, Keys, SECRET_MISSING, Stage};
use super::membership::{self, ENABLE_MAINTENANCE};
use super::observe::{RootLogin, front};
use super::role::Role;
use super::{Spec, View, certificates, founding};
use crate::api::{Ledger, Phase};
use crate::engine::Errands;

/// The marks in the ledger. Maintenance that someone else began has none, and is left alone.
pub const ROOT_PASSWORD_SET: &str = "root-password-set";
pub const ROOT_PASSWORD_KEPT: &str = "root-password-kept";
const MAINTENANCE: &str = "maintenance";
const MAINTENANCE_OF: &str = "maintenance/";

/// The cluster's maintenance lasts an hour, and is renewed when this much is left.
const MAINTENANCE_MARGIN: Duration = Duration::from_mins(5);
/// How long someone else's coordinator may be silent before it is taken out of the agency.
const STRANGER_PATIENCE: Duration = Duration::from_mins(1);

struct Round<'a> {
    spec: &'a Spec,
    ledger: &'a Ledger,
    view: &'a View,
    now: Timestamp,
    errands: Errands<Call>,
}

pub fn errands(
    spec: &Spec,
    ledger: &Ledger,
    view: &View,
    cordoned: &BTreeSet<String>,
    now: Timestamp,
) -> Errands<Call> {
    let mut errands = Errands { marks: ledger.marks.clone(), ..Errands::default() };
    errands.founding = founding::learn_language(ledger);
    let Some(keys) = &view.detail.keys else { return errands };
    let stage = match ledger.cluster_id {
        _ if view.detail.refused => Stage::Refusing,
        None if view.members.is_empty() => Stage::New,
        _ => Stage::Started,
    };
    keys::keep(spec, keys, stage, &mut errands);
    certificates::keep(spec, ledger, view, stage, now, &mut errands);

    let mut round = Round { spec, ledger, view, now, errands };
    round.root_password(keys);
    round.license(keys);
    if let Some(agency) = &view.detail.agency {
        if let Err(lag) = membership::all_in_sync(agency.shards.iter()) {
            round.wait(lag);
        }
        round.cluster_maintenance(agency);
        round.member_maintenance(agency);
        round.former_coordinators(agency);
        round.hand_over(agency, cordoned);
    }
    let mut errands = round.errands;
    errands
        .waiting
        .extend(errands.secrets.iter().map(|it| format!("Secret {} is being written", it.name)));
    errands
}

impl Round<'_> {
    fn send(&mut self, request: Request) {
        self.errands.calls.extend(front(self.view).map(|to| Call { to: to.clone(), request }));
    }

    fn wait(&mut self, what: impl Into<String>) {
        self.errands.waiting.push(what.into());
    }

    /// Only an empty password is replaced, so one that a person has chosen outlasts a lost status.
    fn root_password(&mut self, keys: &Keys) {
        if self.view.detail.root == Some(RootLogin::Another) {
            self.errands.marks.insert(ROOT_PASSWORD_KEPT.into());
        }
        let Some(name) = founding::root_secret(self.spec, self.ledger) else { return };
        if self.ledger.marks.contains(ROOT_PASSWORD_SET) {
            return;
        }
        match (keys.root_password(), self.view.detail.root) {
            (None, _) if keys.root.is_none() => {
                self.errands.secrets.push(keys::write(name, None, || {
                    [
                        ("username", b"root".into()),
                        ("password", text::random_token(32).into_bytes()),
                    ]
                    .into()
                }))
            }
            (None, _) => {
                let message = format!("Secret {name} must have text under the key password");
                self.errands.blocked.push(Failure::terminal(SECRET_MISSING, message));
            }
            (_, Some(RootLogin::FromSecret)) => {
                self.errands.marks.insert(ROOT_PASSWORD_SET.into());
            }
            (_, Some(RootLogin::Another)) => {}
            (Some(password), login) => {
                if login.is_some() {
                    self.send(Request::SetRootPassword(password.into()));
                }
                self.wait("root's password has yet to be set");
            }
        }
    }

    fn license(&mut self, keys: &Keys) {
        let Some(license) = keys.license() else { return };
        match &self.view.detail.license {
            Some(installed) if installed.is(&license) || !installed.can_be_set() => return,
            Some(_) => self.send(Request::SetLicense(license)),
            None => {}
        }
        self.wait("the licence has yet to be installed");
    }

    fn cluster_maintenance(&mut self, agency: &Agency) {
        if self.spec.config.fields.database.maintenance == Some(true) {
            self.errands.marks.insert(MAINTENANCE.into());
            let ends = |until: Option<Timestamp>| {
                until.is_some_and(|it| it < self.now + MAINTENANCE_MARGIN)
            };
            if agency.maintenance.is_none_or(ends) {
                self.send(Request::Maintenance { on: true });
            }
            if agency.maintenance.is_none() {
                self.wait("the cluster's maintenance has yet to begin");
            }
        } else if agency.maintenance.is_none() {
            self.errands.marks.remove(MAINTENANCE);
        } else if self.ledger.marks.contains(MAINTENANCE) {
            self.send(Request::Maintenance { on: false });
            self.wait("the cluster's maintenance has yet to end");
        }
    }

    /// Ends what a plan began and, because it was dropped, did not end.
    fn member_maintenance(&mut self, agency: &Agency) {
        let plan = &self.ledger.plan;
        if let Some(action) = plan.first().filter(|action| action.type_ == ENABLE_MAINTENANCE) {
            self.errands.marks.insert(format!("{MAINTENANCE_OF}{}", action.member));
        }
        for mark in &self.ledger.marks {
            let Some(server) = mark.strip_prefix(MAINTENANCE_OF) else { continue };
            if plan.first().is_some_and(|action| action.member == server) {
                continue;
            }
            if !agency.servers_in_maintenance.contains(server) {
                self.errands.marks.remove(mark);
            } else if agency.is_good(server) {
                self.send(Request::ServerMaintenance { server: server.into(), on: false });
                self.wait(format!("the maintenance of {server} has yet to end"));
            }
        }
    }

    fn former_coordinators(&mut self, agency: &Agency) {
        for (id, record) in &agency.health {
            let is_member = self.ledger.member(id).is_some_and(|it| it.phase != Phase::Stopped);
            if Role::of(id) != Role::Coordinator || is_member || agency.maintenance.is_some() {
                continue;
            }
            let was_ours = Role::Coordinator.could_name(id);
            let long_silent =
                record.last_heard().is_some_and(|it| it + STRANGER_PATIENCE < self.now);
            if agency.has_failed(id) && (was_ours || long_silent) {
                self.send(Request::Remove { server: id.clone() });
            }
            if was_ours {
                self.wait(format!("the agency has yet to give up {id}"));
            }
        }
    }

    /// Moves shards' leaders off servers that cannot write, which the agency still rates good, and off
    /// cordoned nodes, while that costs nothing.
    fn hand_over(&mut self, agency: &Agency, cordoned: &BTreeSet<String>) {
        let refusals = self.view.refusals.iter();
        let unwritable =
            refusals.filter(|it| matches!(it.cause, Cause::DiskFull | Cause::CannotSave));
        let unfit: BTreeSet<_> =
            unwritable.map(|refusal| &refusal.server).chain(cordoned).collect();
        for server in unfit.iter().copied().filter(|id| Role::of(id) == Role::DbServer) {
            // Between two such servers the lead would go back and forth.
            let can_move = membership::has_heir(agency, server, |shard| {
                shard.heirs().all(|heir| !unfit.contains(heir))
            });
            let is_busy = agency.live_job(server).is_some()
                || membership::recent_job(agency, RESIGN, server, self.now).is_some()
                || self.ledger.plan.first().is_some_and(|action| action.member == *server);
            if can_move && !is_busy && agency.is_good(server) && agency.maintenance.is_none() {
                self.send(Request::Resign { server: server.clone() });
            }
        }
    }
}
