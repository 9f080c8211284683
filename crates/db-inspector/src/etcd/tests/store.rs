//! The part of the simulation beyond etcd's membership: Secrets, users and roles, alarms, file sizes, and restore Jobs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::ByteString;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::ResourceExt;
use operator_core::backup::RestoreStage;
use serde_json::json;

use super::model::Model;
use crate::etcd::observe::settings;
use crate::members::apply::secret_contents;
use crate::model::etcd::logins::{Accounts, AuthChange, PasswordCheck};
use crate::model::etcd::protocol::OWN_ALARM;
use crate::model::etcd::{Request, Secrets, Spec, View};
use crate::model::{ByName, Record, SecretWrite};
use crate::names::OWNER;

pub const SAFETY_BACKUP: &str = "safety.db";

#[derive(Clone, Default)]
pub struct Store {
    pub secrets: Secrets,
    pub accounts: Accounts,
    pub passwords: BTreeMap<String, String>,
    pub is_on: bool,
    /// How many changes to the logins etcd takes from one request, before the operator dies.
    pub changes_per_request: Option<usize>,
    /// The member IDs for which `NOSPACE` is raised.
    pub alarms: BTreeSet<u64>,
    /// The bytes of each member's file that are in use, and by member those that are not.
    pub in_use: u64,
    pub unused: BTreeMap<String, u64>,
    /// The stage of a restore in place whose Job fails.
    pub failing_stage: Option<RestoreStage>,
}

impl Store {
    /// Sets one value of a Secret, as a user does.
    pub fn put(&mut self, name: &str, key: &str, value: &str) {
        self.edit(name, [(key.to_owned(), ByteString(value.into()))].into());
    }

    fn edit(&mut self, name: &str, entries: BTreeMap<String, ByteString>) -> &mut Secret {
        let secret = Arc::make_mut(self.secrets.0.entry(name.into()).or_default());
        secret.metadata.name = Some(name.into());
        secret.metadata.resource_version.get_or_insert_default().push('1');
        let data = secret.data.get_or_insert_default();
        data.extend(entries);
        data.retain(|_, value| !value.0.is_empty());
        secret
    }

    pub fn write(&mut self, write: &SecretWrite) {
        assert_eq!(self.secrets.get(&write.name), write.replaces.as_ref());
        let secret = self.edit(&write.name, secret_contents(write).unwrap());
        secret.annotations_mut().insert(OWNER.into(), "EtcdCluster/db".into());
    }

    /// Does what `inspect` does once it has asked the members.
    pub fn add_to(&self, view: &mut View, spec: &Spec, record: &Record, running: &ByName<Pod>) {
        view.detail.has_read_secrets = true;
        if spec.config.auth.is_some() || spec.config.generated.is_some() {
            settings::add_secrets(view, spec, record, self.secrets.clone());
        }
        if let Some(auth) = spec.config.auth.as_ref().filter(|_| view.quorum.is_some()) {
            let checks = auth.users.iter().filter(|_| self.is_on).filter_map(|(name, user)| {
                let is_right = self.passwords.get(name)
                    == Some(&self.secrets.password(&user.password).ok()?.0);
                Some((
                    name.clone(),
                    if is_right { PasswordCheck::Right } else { PasswordCheck::Wrong },
                ))
            });
            let is_applied =
                self.is_on && record.marks.contains(&self.secrets.applied_mark(auth, record));
            let accounts = Accounts { passwords: checks.collect(), ..self.accounts.clone() };
            view.detail.logins.is_on = Some(self.is_on);
            view.detail.logins.accounts = (auth.is_enabled && !is_applied).then_some(Ok(accounts));
        }
        settings::await_logins(view, spec, record, running);
        settings::add_quotas(view, spec, running);
    }

    pub fn receive(&mut self, member: &str, request: &Request) {
        match request {
            Request::Defragment => drop(self.unused.remove(member)),
            Request::StopWrites => drop(self.alarms.insert(OWN_ALARM)),
            Request::Disarm { id } => drop(self.alarms.remove(id)),
            Request::ChangeLogins(changes) => {
                let taken = changes.iter().take(self.changes_per_request.unwrap_or(usize::MAX));
                taken.for_each(|change| self.change(change.clone()));
            }
            _ => {}
        }
    }

    /// Makes one change, and panics if etcd would refuse it.
    fn change(&mut self, change: AuthChange) {
        let Accounts { users, roles, .. } = &mut self.accounts;
        match change {
            AuthChange::AddUser(user, password) => {
                assert!(users.insert(user.clone(), BTreeSet::new()).is_none());
                self.passwords.insert(user, password.0);
            }
            AuthChange::SetPassword(user, password) => {
                *self.passwords.get_mut(&user).unwrap() = password.0
            }
            AuthChange::DeleteUser(user) => {
                assert!(users.remove(&user).is_some() && user != "root")
            }
            AuthChange::GrantRole(user, role) => {
                assert!(roles.contains_key(&role) && users.get_mut(&user).unwrap().insert(role));
            }
            AuthChange::RevokeRole(user, role) => {
                assert!(users.get_mut(&user).unwrap().remove(&role))
            }
            AuthChange::AddRole(role) => assert!(roles.insert(role, Vec::new()).is_none()),
            AuthChange::DeleteRole(role) => {
                assert!(roles.remove(&role).is_some());
                users.values_mut().for_each(|held| held.retain(|other| *other != role));
            }
            AuthChange::Permit(role, range, access) => {
                roles.get_mut(&role).unwrap().push((range, access))
            }
            AuthChange::Forbid(role, range) => {
                let held = roles.get_mut(&role).unwrap();
                assert!(held.extract_if(.., |(other, _)| *other == range).count() > 0);
            }
            AuthChange::Enable => self.is_on = users["root"].contains("root"),
            AuthChange::Disable => self.is_on = false,
        }
    }

    /// The Job of the restore's present stage and its Pod, both ended.
    pub fn restore_job(&self, record: &Record) -> Option<(Arc<Job>, Arc<Pod>)> {
        let restore = record.restoring()?;
        let has_job = restore.stage == RestoreStage::Checking
            || restore.stage == RestoreStage::Saving && restore.revision.is_some();
        let fails = self.failing_stage == Some(restore.stage);
        let name = restore.job_name("db");
        let condition =
            json!({ "type": if fails { "Failed" } else { "Complete" }, "status": "True" });
        let job = json!({ "metadata": { "name": name }, "status": { "conditions": [condition] } });
        let end = json!({ "exitCode": i32::from(fails), "message": if fails { "no room" } else { SAFETY_BACKUP }, "finishedAt": restore.since });
        let status = json!({
            "phase": if fails { "Failed" } else { "Succeeded" },
            "initContainerStatuses": [{ "name": "first", "state": { "terminated": { "exitCode": 0 } } }],
            "containerStatuses": [{ "name": "publish", "state": { "terminated": end } }],
        });
        let pod = json!({ "metadata": { "name": "job", "ownerReferences": [{ "name": name }] }, "status": status });
        has_job
            .then(|| (serde_json::from_value(job).unwrap(), serde_json::from_value(pod).unwrap()))
    }
}

impl Model {
    /// Sets one field of the spec.
    pub fn set(&mut self, field: &str, value: serde_json::Value) {
        let mut spec = json!(self.resource.spec);
        spec[field] = value;
        self.resource.spec = serde_json::from_value(spec).unwrap();
    }

    /// Stores a password in each Secret that `spec.auth` names. Each equals its Secret's name.
    pub fn provide_passwords(&mut self) {
        let Some(auth) = self.resource.spec.auth.clone() else { return };
        let places = auth.users.iter().map(|user| &user.password_secret_ref);
        for place in places.chain([&auth.root_password_secret_ref]) {
            self.store.put(&place.name, &place.key, &place.name);
        }
    }

    /// The reason and the message of the outcome that the operator would report now.
    pub fn verdict(&mut self) -> String {
        match crate::tests::simulation::Simulation::plan(self).outcome {
            Ok(outcome) => format!("{}: {}", outcome.reason(), outcome.message()),
            Err(failure) => format!("{}: {failure}", failure.reason()),
        }
    }

    pub fn pod_uids(&self) -> Vec<Option<String>> {
        self.pods.values().map(|pod| pod.uid()).collect()
    }
}
