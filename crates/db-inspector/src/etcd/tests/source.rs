//! Adds the source of a live move to the simulation: a running etcd whose members the operator did not make.

use std::sync::Arc;

use kube::{Resource, ResourceExt};
use operator_core::http;
use serde_json::json;

use super::model::Model;
use super::raft::CLUSTER_ID;
use crate::client::etcd::Error;
use crate::etcd::observe::source::join::{Answer, join};
use crate::model::etcd::protocol::Header;
use crate::model::etcd::source::Source;
use crate::model::etcd::{Endpoint, Request, Spec, Status, View};
use crate::model::{ImportPhase, Record};
use crate::names::SERVING;
use crate::resources::Shared;
use crate::tests::simulation::Simulation;

/// The source's pods, and the changes that a test makes to what is seen of them.
#[derive(Clone)]
pub struct OldPods {
    pub names: Vec<String>,
    pub status: fn(&mut Status),
    pub facts: fn(&mut Source),
    /// Whether `cutover` has ever been true.
    pub was_ordered: bool,
}

impl Model {
    /// A new resource of `size` members that is to take the place of a source with `old` members.
    pub fn importing(old: usize, size: u32) -> Self {
        let mut model = Self::new(size);
        model.resource.spec.import_from =
            serde_json::from_value(json!({ "endpoints": ["old"] })).unwrap();
        model.start_source(old);
        model
    }

    pub fn start_source(&mut self, size: usize) {
        let names: Vec<_> = (0..size).map(|index| format!("old-{index}")).collect();
        for name in &names {
            self.raft.members.insert(name.clone(), format!("http://{name}.old:2380"));
            self.logs.insert(name.clone(), 50);
        }
        self.old = Some(OldPods { names, status: |_| {}, facts: |_| {}, was_ordered: false });
        self.tick(1);
    }

    pub fn old(&mut self) -> &mut OldPods {
        self.old.as_mut().unwrap()
    }

    pub fn set_cutover(&mut self, cutover: bool) {
        self.resource.spec.import_from.as_mut().unwrap().cutover = Some(cutover);
        self.old().was_ordered |= cutover;
    }

    pub fn phase(&self) -> Option<ImportPhase> {
        self.record().import.map(|import| import.phase)
    }

    /// The source's members that the cluster still counts.
    pub fn old_members(&self) -> Vec<String> {
        self.raft.members.keys().filter(|name| name.starts_with("old-")).cloned().collect()
    }

    pub(super) fn run_source(&mut self) {
        self.up.retain(|name| !name.starts_with("old-"));
        let pods = self.old.iter().flat_map(|old| &old.names);
        let running = pods
            .filter(|name| self.raft.members.contains_key(*name) && !self.broken.contains(*name));
        self.up.extend(running.cloned());
    }

    pub(super) fn observe_source(&self, spec: &Spec, record: &Record, view: &mut View) {
        let Some(old) = &self.old else { return };
        let pod = |name| json!({ "metadata": { "name": name, "labels": { "app": "old" } } });
        let mut source = Source {
            selectors: vec![[("app".into(), "old".into())].into()],
            port: Some(2379),
            pods: serde_json::from_value(old.names.iter().map(pod).collect()).unwrap(),
            comparison: Some(Ok(())),
            ..Source::default()
        };
        let answers = old.names.iter().map(|name| {
            let probe = if self.up.contains(name) && !self.hidden.contains(name) {
                let revision = self.logs[name];
                let header =
                    Header { cluster_id: CLUSTER_ID.into(), member_id: name.clone(), revision };
                let mut status = Status {
                    header,
                    raft_applied_index: revision,
                    version: "3.4.16".into(),
                    ..Status::default()
                };
                (old.status)(&mut status);
                Ok((
                    status,
                    self.raft.leader.as_ref().map(drop).ok_or(Error::Http(http::Error::TimedOut)),
                ))
            } else {
                Err(http::Error::TimedOut.into())
            };
            let list = (self.raft.leader.as_ref() == Some(name)).then(|| self.member_list(name));
            let endpoint =
                Endpoint { url: String::new(), pin: None, credentials: None, login: None };
            Answer { pod: name.clone(), endpoint, probe, list }
        });
        join(view, spec, record, &mut source, answers.collect());
        (old.facts)(&mut source);
        view.detail.source = Some(source);
    }

    /// Keeps the Services of a plan, since a move waits for the client Service to change.
    pub(super) fn keep_services(&mut self, shared: Option<&Shared>) {
        for mut service in
            shared.iter().filter(|_| self.old.is_some()).flat_map(|shared| shared.services.clone())
        {
            service.owner_references_mut().extend(self.resource.controller_owner_ref(&()));
            self.services.insert(service.name_any(), Arc::new(service));
        }
    }

    pub fn clients_reach_the_source(&self) -> bool {
        json!(self.services["db-client"].spec)["selector"] == json!({ "app": "old" })
    }

    /// Panics if the request does to the source what it must not.
    pub(super) fn check_request(&self, request: &Request) {
        let Some(old) = self.old.as_ref().filter(|_| !self.old_members().is_empty()) else {
            return;
        };
        match request {
            Request::Promote { id } => {
                assert!(old.was_ordered, "{id} gets a vote before the cut-over");
                assert!(
                    self.raft.voters().all(|voter| self.up.contains(voter)),
                    "{id} gets a vote while a voter is down"
                );
            }
            Request::Remove { id } if old.names.contains(id) => {
                let serving = self.pods.iter().filter(|(name, pod)| {
                    self.up.contains(*name) && pod.labels().contains_key(SERVING)
                });
                assert_eq!(
                    i32::try_from(serving.count()),
                    Ok(self.resource.spec.size),
                    "{id} is removed too early"
                );
                assert!(
                    old.was_ordered && !self.clients_reach_the_source(),
                    "{id} is removed under its clients"
                );
            }
            Request::AddLearner { .. } | Request::Remove { .. } | Request::MoveLeader { .. } => {}
            other => panic!("the source is asked for {other:?}"),
        }
    }
}
