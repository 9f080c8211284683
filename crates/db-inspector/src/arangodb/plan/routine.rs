//! ArangoDB's work outside the actions in `status.plan`: Secrets, root's password, the licence, maintenance mode, and
//! moving shard leaders off servers that cannot write or are being drained.
//!
//! The agency is the Raft group that stores which servers exist and where each shard is.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use operator_core::Failure;
use operator_core::refusal::Cause;

use super::actions::recent_job;
use super::membership;
use super::secrets::{Stage, sync_certificates, sync_keys};
use crate::members::observed::Observed;
use crate::members::plan::rules::{Routine, RoutineTasks};
use crate::members::plan::steps::Plan;
use crate::model::arangodb::agency::RESIGN;
use crate::model::arangodb::{
    Agency, ArangoDb, Call, Keys, Request, Role, RootLogin, Spec, View, bootstrap, restore,
};
use crate::model::{Generate, Inputs, Member, Phase, Record, SecretWrite};
use crate::names::Labels;
use crate::names::actions::ENABLE_MAINTENANCE;
use crate::names::arangodb::{
    ALL_RESTARTED, ROOT_PASSWORD_KEPT, ROOT_PASSWORD_SET, SECRET_MISSING,
};

const MAINTENANCE: &str = "maintenance";
const MAINTENANCE_OF: &str = "maintenance/";
/// ArangoDB ends maintenance mode after an hour, so it is renewed when this much time is left.
const MAINTENANCE_MARGIN: Duration = Duration::from_mins(5);
/// A coordinator that the operator did not create is dropped from the agency after being silent for this long.
const UNKNOWN_COORDINATOR_TIMEOUT: Duration = Duration::from_mins(1);

struct TaskPlanner<'a> {
    spec: &'a Spec,
    record: &'a Record,
    view: &'a View,
    now: Timestamp,
    tasks: RoutineTasks<Call>,
}

impl Routine for ArangoDb {
    fn bootstrap_settings() -> Labels {
        [(bootstrap::SAFE_DEFAULTS.into(), "true".into())].into()
    }

    fn take_over(observed: &Observed<Self>) -> Option<Plan<Call>> {
        Some(super::take_over::plan(observed, observed.view.detail.predecessor.as_ref()?))
    }

    fn routine_tasks(inputs: &Inputs<'_, Self>) -> RoutineTasks<Call> {
        let Inputs { spec, record, view, cordoned, now, .. } = *inputs;
        let mut tasks = RoutineTasks::none(record);
        tasks.founding = bootstrap::learn_language(record);
        let is_restarted =
            |member: &Member| member.inherited_pod.is_none() && view.is_healthy(&member.name);
        if bootstrap::is_taken_over(record) && record.members.iter().all(is_restarted) {
            tasks.marks.insert(ALL_RESTARTED.into());
        }
        let Some(keys) = &view.detail.keys else { return tasks };
        let mut loaded = view.detail.jwt_secrets.values();
        let signs_with_another = keys.copy.is_none()
            && keys.named_secret().is_some_and(|named| loaded.any(|own| !own.signs_with(named)));
        let stage = match record.cluster_id {
            _ if view.detail.refused || signs_with_another => Stage::Refusing,
            None if view.members.is_empty() => Stage::New,
            _ => Stage::Started,
        };
        sync_keys(inputs, keys, stage, &mut tasks);
        sync_certificates(inputs, stage, &mut tasks);

        let mut planner = TaskPlanner { spec, record, view, now, tasks };
        planner.root_password(keys);
        planner.license(keys);
        if let Some(agency) = &view.detail.agency {
            if let Err(lag) = membership::all_in_sync(agency.shards.iter()) {
                planner.wait(lag);
            }
            planner.cluster_maintenance(agency);
            planner.member_maintenance(agency);
            planner.drop_former_coordinators(agency);
            planner.move_leaders(agency, cordoned);
        }
        let mut tasks = planner.tasks;
        super::restore::advance(inputs, &mut tasks);
        let names = tasks.secrets.iter().map(|write| &write.name);
        tasks.waiting.extend(names.map(|name| format!("Secret {name} is being written")));
        tasks
    }
}

impl TaskPlanner<'_> {
    fn send(&mut self, request: Request) {
        self.tasks
            .calls
            .extend(self.view.client_facing_member().map(|to| Call { to: to.clone(), request }));
    }

    fn wait(&mut self, what: impl Into<String>) {
        self.tasks.waiting.push(what.into());
    }

    /// Gives root the password from its Secret. Only an empty password is replaced, so a password that a person has
    /// chosen survives even if the status is lost.
    fn root_password(&mut self, keys: &Keys) {
        // A dump brings its own password for root. No client has used that here, so it is replaced like an empty one.
        let login = self.view.detail.root.map(|login| match login {
            RootLogin::Another if restore::is_pending(self.record) => RootLogin::Empty,
            login => login,
        });
        if login == Some(RootLogin::Another) {
            self.tasks.marks.insert(ROOT_PASSWORD_KEPT.into());
        }
        let Some(name) = bootstrap::root_secret(self.spec, self.record) else { return };
        if self.record.marks.contains(ROOT_PASSWORD_SET) {
            return;
        }
        match (keys.root_password(), login) {
            (None, _) if keys.root.is_none() => {
                let data = [("username", b"root".into())].into();
                let password = Some(Generate::Token("password"));
                self.tasks.secrets.push(SecretWrite::new(name, None, data, password));
            }
            (None, _) => {
                let message = format!("Secret {name} must have text under the key password");
                self.tasks.blocked.push(Failure::terminal(SECRET_MISSING, message));
            }
            (_, Some(RootLogin::FromSecret)) => {
                self.tasks.marks.insert(ROOT_PASSWORD_SET.into());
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
        if self.spec.config.maintenance {
            self.tasks.marks.insert(MAINTENANCE.into());
            let ends = |until: Option<Timestamp>| {
                until.is_some_and(|end| end < self.now + MAINTENANCE_MARGIN)
            };
            if agency.maintenance.is_none_or(ends) {
                self.send(Request::Maintenance { on: true });
            }
            if agency.maintenance.is_none() {
                self.wait("the cluster's maintenance has yet to begin");
            }
        } else if agency.maintenance.is_none() {
            self.tasks.marks.remove(MAINTENANCE);
        } else if self.record.marks.contains(MAINTENANCE) {
            self.send(Request::Maintenance { on: false });
            self.wait("the cluster's maintenance has yet to end");
        }
    }

    /// Ends a dbserver's maintenance mode if it was switched on for a restart that is no longer in `status.plan`.
    fn member_maintenance(&mut self, agency: &Agency) {
        let plan = &self.record.plan;
        if let Some(action) = plan.first().filter(|action| action.type_ == ENABLE_MAINTENANCE) {
            self.tasks.marks.insert(format!("{MAINTENANCE_OF}{}", action.member));
        }
        for mark in &self.record.marks {
            let Some(server) = mark.strip_prefix(MAINTENANCE_OF) else { continue };
            if plan.first().is_some_and(|action| action.member == server) {
                continue;
            }
            if !agency.servers_in_maintenance.contains(server) {
                self.tasks.marks.remove(mark);
            } else if agency.is_good(server) {
                self.send(Request::ServerMaintenance { server: server.into(), on: false });
                self.wait(format!("the maintenance of {server} has yet to end"));
            }
        }
    }

    fn drop_former_coordinators(&mut self, agency: &Agency) {
        for (id, record) in &agency.health {
            let is_member =
                self.record.member(id).is_some_and(|member| member.phase != Phase::Stopped);
            if Role::of(id) != Role::Coordinator || is_member || agency.maintenance.is_some() {
                continue;
            }
            let was_ours = Role::Coordinator.is_own_id(id);
            let long_silent = record
                .last_heard()
                .is_some_and(|heard| heard + UNKNOWN_COORDINATOR_TIMEOUT < self.now);
            if agency.has_failed(id) && (was_ours || long_silent) {
                self.send(Request::Remove { server: id.clone() });
            }
            if was_ours {
                self.wait(format!("the agency has yet to give up {id}"));
            }
        }
    }

    /// Moves shard leaders off dbservers that cannot write or whose nodes are cordoned. The agency rates those
    /// servers as good, so it would not do that by itself.
    fn move_leaders(&mut self, agency: &Agency, cordoned: &BTreeSet<String>) {
        let refusals = self.view.refusals.iter();
        let unwritable =
            refusals.filter(|refusal| matches!(refusal.cause, Cause::DiskFull | Cause::CannotSave));
        let unfit: BTreeSet<_> =
            unwritable.map(|refusal| &refusal.server).chain(cordoned).collect();
        for server in unfit.iter().copied().filter(|id| Role::of(id) == Role::DbServer) {
            // The shard's followers must all be fit to lead, or the leadership would go back and forth between two servers.
            let can_move = agency.has_successor(server, |shard| {
                shard.successors().all(|successor| !unfit.contains(successor))
            });
            let is_busy = agency.live_job(server).is_some()
                || recent_job(agency, RESIGN, server, self.now).is_some()
                || self.record.plan.first().is_some_and(|action| action.member == *server);
            if can_move && !is_busy && agency.is_good(server) && agency.maintenance.is_none() {
                self.send(Request::Resign { server: server.clone() });
            }
        }
    }
}
