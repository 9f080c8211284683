//! A simulated namespace with a kubelet and an ArangoDB cluster. It panics when the operator does something unsafe.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, Secret, Service};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{Resource, ResourceExt};
use operator_core::{Key, MANAGED_BY, http, text};
use serde_json::{Value, json};

use super::kubelet::condition;
use super::supervision::Supervision;
use crate::api::arangodb::ArangoDeployment;
use crate::arangodb::observe::interpret::{add_license, interpret};
use crate::arangodb::observe::positions;
use crate::client::arangodb::{
    AgentConfiguration, AgentState, Error, ServerState, ServerStates, Storage,
};
use crate::frontend::{FrontEnd, desired, stored_record};
use crate::members::apply::secret_contents;
use crate::members::observed::Observed;
use crate::members::plan::plan;
use crate::members::plan::steps::{Plan, Step};
use crate::model::arangodb::{
    ArangoDb, Call, Keys, Request, Role, RootLogin, Spec, View, bootstrap, role,
};
use crate::model::{ByName, Record, running_pods};
use crate::names::arangodb::{MEMBER_LABEL, key_copy_name};
use crate::names::{IMAGE_PROBE, IN_SYNC};
use crate::resources::member::image_probe;
use crate::tests::simulation::{Simulation, flags, merge};

#[derive(Clone, Default)]
pub struct Model {
    pub resource: Option<ArangoDeployment>,
    pub pods: ByName<Pod>,
    pub claims: ByName<PersistentVolumeClaim>,
    pub secrets: ByName<Secret>,
    pub agency: Supervision,
    /// The members whose process runs.
    pub up: BTreeSet<String>,
    /// Members that crash at every start.
    pub broken: BTreeSet<String>,
    /// Members that work, and answer the operator too late.
    pub slow: BTreeSet<String>,
    pub cordoned: BTreeSet<String>,
    /// By member, the message with which its server fails at every start, until it gets a new volume.
    pub exit_messages: BTreeMap<String, String>,
    /// Members that run on a full disk.
    pub full: BTreeSet<String>,
    /// By member, the status and the message with which it refuses every request.
    pub refusing: BTreeMap<String, (u16, &'static str)>,
    /// By member, RocksDB's sequence number.
    pub sequences: BTreeMap<String, u64>,
    pub last_write: Option<Timestamp>,
    pub root_password: String,
    /// What the servers say of their licence.
    pub license: Value,
    pub services: ByName<Service>,
    /// Whether the simulated reconciles skip asking the database, as when it hangs and a Pod is missing.
    pub skipped_database: bool,
    /// Whether images come from a registry, and so have digests.
    pub pulls: bool,
    /// By member, the claim on which it last ran and the version of the data there.
    pub disks: BTreeMap<String, (String, String)>,
    pub now: Timestamp,
    serial: u32,
}

pub fn key() -> Key {
    Key::new("ns", "db")
}

/// The version that a Pod runs. In the simulation that is its image's tag or digest.
pub fn version(pod: &Pod) -> String {
    let image = pod.spec.as_ref().and_then(|spec| spec.containers[0].image.as_ref()).unwrap();
    image.rsplit(':').next().unwrap().into()
}

impl Model {
    pub fn new(changes: Value) -> Self {
        let resource = json!({
            "metadata": { "name": "db", "namespace": "ns", "uid": "resource" },
            "spec": { "image": "arangodb:3.11.14", "tls": { "caSecretName": "None" } },
        });
        let agency = Supervision { cluster_id: "cluster".into(), ..Supervision::default() };
        let mut model =
            Self { resource: serde_json::from_value(resource).unwrap(), agency, ..Self::default() };
        model.set(changes);
        model
    }

    /// A healthy cluster with two collections: one with a single copy of each shard, and one with two.
    pub fn formed(changes: Value) -> Self {
        let mut model = Self::new(changes);
        model.settle();
        model.agency.create_collection(1);
        model.agency.create_collection(2);
        model
    }

    pub fn resource(&mut self) -> &mut ArangoDeployment {
        self.resource.as_mut().unwrap()
    }

    /// Replaces whole fields of the spec.
    pub fn set(&mut self, changes: Value) {
        self.resource().spec.text.extend(changes.as_object().unwrap().clone());
    }

    pub fn members(&self, role: Role) -> Vec<String> {
        let names = self.record().members.into_iter().map(|member| member.name);
        names.filter(|name| Role::of(name) == role).collect()
    }

    pub fn pod(&mut self, member: &str) -> &mut Pod {
        Arc::make_mut(self.pods.get_mut(&role::pod_name(&key(), member)).unwrap())
    }

    pub fn delete_pod(&mut self, member: &str) {
        if self.pods.contains_key(&role::pod_name(&key(), member)) {
            self.pod(member).metadata.deletion_timestamp = Some(Time(self.now));
        }
        self.up.remove(member);
    }

    pub fn lose_volume(&mut self, member: &str) {
        self.claims.remove(&role::claim_name(&key(), member));
        self.delete_pod(member);
    }

    /// A client writes to every shard.
    pub fn write(&mut self) {
        self.sequences.values_mut().for_each(|sequence| *sequence += 1000);
        self.last_write = Some(self.now);
    }

    /// What the operator would see now.
    pub fn view_now(&mut self) -> View {
        let text = json!(self.resource().spec);
        self.view(&ArangoDb::accept(&key(), &text, &Record::default(), &flags()).unwrap())
    }

    fn leader(&self) -> Option<&String> {
        let agents: Vec<_> = self.up.iter().filter(|id| Role::of(id) == Role::Agent).collect();
        agents.get(1).copied()
    }

    pub fn keys(&self, spec: &Spec) -> Keys {
        let get = |name: &Option<String>| self.secrets.get(name.as_ref()?).cloned();
        let keyfiles = self.record().members.into_iter().filter_map(|member| {
            Some((member.name.clone(), get(&Some(role::keyfile_name(&key(), &member.name)))?))
        });
        Keys {
            jwt: get(&spec.config.jwt_secret),
            encryption: get(&spec.config.encryption_secret),
            copy: get(&Some(key_copy_name(&key()))),
            authority: get(&spec.config.ca_secret),
            root: get(&bootstrap::root_secret(spec, &self.record()).cloned()),
            license: get(&spec.config.license_secret),
            exporter: get(&spec.config.exporter_secret),
            keyfiles: keyfiles.collect(),
        }
    }

    fn view(&self, spec: &Spec) -> View {
        let record = self.record();
        let mut pods = running_pods::<ArangoDb>(&key(), &record, &self.pods);
        pods.retain(|_, _| !self.skipped_database);
        let active: Vec<_> =
            self.disks.keys().filter(|id| Role::of(id) == Role::Agent).cloned().collect();
        let answers = pods.iter().filter(|(_, pod)| pod.status.is_some()).map(|(name, pod)| {
            let agent = (Role::of(name) == Role::Agent).then(|| AgentState {
                leader_id: self.leader().cloned().unwrap_or_default(),
                commit_index: 1,
                configuration: AgentConfiguration { id: name.clone(), active: active.clone() },
            });
            if let Some((status, message)) = self.refusing.get(name).copied() {
                return (name.clone(), Err(Error::Refused { status, message: message.into() }));
            }
            let error = Some("IO error: No space left on device".into());
            let unavailable = self.full.contains(name).then(|| Storage {
                read_only: 1,
                error,
                ..Storage::default()
            });
            let sequence =
                self.sequences.get(name).copied().filter(|_| self.disks.contains_key(name));
            let answer = ServerState {
                version: version(pod),
                agent,
                sequence,
                unavailable,
                ..ServerState::default()
            };
            let answers = self.up.contains(name) && !self.slow.contains(name);
            (name.clone(), answers.then_some(answer).ok_or(http::Error::TimedOut.into()))
        });
        let leader = self.leader().filter(|leader| pods.contains_key(*leader));
        let store = leader.map(|leader| (leader.clone(), self.agency.store(self.now)));
        let (answers, keys): (ServerStates, _) = (answers.collect(), self.keys(spec));
        let root = match keys.root_password() {
            Some(password) if password == self.root_password => RootLogin::FromSecret,
            _ if self.root_password.is_empty() => RootLogin::Empty,
            _ => RootLogin::Another,
        };
        let mut view = interpret(spec, &record, &pods, keys, &answers, store, self.now);
        if let Some(front) = view.client_facing_member().cloned() {
            view.detail.root = Some(root);
            add_license(&mut view, &front, serde_json::from_value(self.license.clone()).ok());
        }
        positions::add_positions(&mut view, &record, &answers, self.last_write);
        view
    }

    fn stop(&mut self, member: &String) {
        let role = Role::of(member);
        if self.up.contains(member) && (role == Role::Agent || self.agency.holds(member)) {
            let peers = self
                .members(role)
                .into_iter()
                .filter(|other| role == Role::Agent || self.agency.holds(other));
            assert!(
                peers.into_iter().all(|peer| self.up.contains(&peer)),
                "{member} stops beside another"
            );
            for shard in self.agency.shards.iter().filter(|shard| shard.planned.contains(member)) {
                assert_eq!(shard.in_sync.len(), shard.planned.len(), "{member} stops out of sync");
            }
        }
        self.delete_pod(member);
    }

    pub fn observe(&mut self) -> Observed<ArangoDb> {
        let flags = Arc::new(flags());
        let desired = Arc::new(desired::<ArangoDb>(self.resource(), &flags));
        let spec = desired.spec.as_ref();
        let probe = spec.map(|spec| image_probe::<ArangoDb>(spec).name_any());
        Observed::<ArangoDb> {
            restore_jobs: Vec::new(),
            restore_pods: Vec::new(),
            flags,
            random: self.fresh(),
            started: Instant::now(),
            pods: self.pods.clone(),
            claims: self.claims.clone(),
            services: self.services.clone(),
            secrets: self.secrets.clone(),
            cordoned: self.cordoned.clone(),
            discovered: probe.and_then(|name| self.pods.get(&name)).map(|pod| version(pod)),
            foreign: Vec::new(),
            view: spec.map(|spec| self.view(spec)).unwrap_or_default(),
            skipped_database: self.skipped_database,
            desired,
        }
    }

    fn fresh(&mut self) -> String {
        self.serial += 1;
        text::checksum(&self.serial)
    }
}

impl Simulation for Model {
    type Call = Call;

    fn record(&self) -> Record {
        stored_record::<ArangoDb>(self.resource.as_ref().unwrap())
    }

    fn store(&mut self, record: Record) {
        ArangoDb::store(self.resource().status.get_or_insert_default(), record);
    }

    fn tick(&mut self, seconds: u64) {
        self.now += Duration::from_secs(seconds);
        self.pods.retain(|_, pod| pod.metadata.deletion_timestamp.is_none());
        let members = self.pods.values().filter_map(|pod| pod.labels().get(MEMBER_LABEL).cloned());
        let members: Vec<_> = members.collect();
        self.claims.retain(|name, claim| {
            claim.metadata.deletion_timestamp.is_none()
                || members.iter().any(|id| role::claim_name(&key(), id) == *name)
        });
        for member in members {
            self.run_pod(&member);
        }
        if self.leader().is_some() {
            self.agency.round(&self.up, self.now);
        }
    }

    fn plan(&mut self) -> Plan<Call> {
        let observed = self.observe();
        plan(&observed, self.now)
    }

    fn perform(&mut self, step: Step<Call>) {
        match step {
            Step::CreateClaim(mut claim) => {
                claim.metadata.uid = Some(self.fresh());
                assert!(self.claims.insert(claim.name_any(), Arc::new(*claim)).is_none());
            }
            Step::CreatePod(mut pod) => {
                if self.pulls && pod.labels().contains_key(IMAGE_PROBE) {
                    let id = format!("docker-pullable://arangodb@sha256:{}", version(&pod));
                    let status = json!({ "containerStatuses": [{ "name": "a-proxy" }, { "name": "server", "imageID": id }] });
                    pod.status = serde_json::from_value(status).unwrap();
                }
                pod.metadata.uid = Some(self.fresh());
                pod.metadata.owner_references =
                    self.resource().controller_owner_ref(&()).map(|owner| vec![owner]);
                assert!(self.pods.insert(pod.name_any(), Arc::new(*pod)).is_none());
            }
            Step::PatchClaim(claim, patch) => merge(self.claims.get_mut(&claim.name_any()), &patch),
            Step::PatchPod(pod, patch) => merge(self.pods.get_mut(&pod.name_any()), &patch),
            Step::DeletePod(pod) if pod.labels().contains_key(IMAGE_PROBE) => {
                self.pods.remove(&pod.name_any());
            }
            Step::DeletePod(pod) | Step::AbortPod(pod) => self.stop(&pod.labels()[MEMBER_LABEL]),
            Step::DeleteClaim { claim, member } => {
                assert!(!self.agency.silence.contains_key(&member), "{member} loses its volume");
                let claim = Arc::make_mut(self.claims.get_mut(&claim.name_any()).unwrap());
                claim.metadata.deletion_timestamp = Some(Time(self.now));
            }
            Step::WriteSecret(write) => {
                let mut secret = write.replaces.as_deref().cloned().unwrap_or_default();
                secret.metadata.name = Some(write.name.clone());
                secret.labels_mut().insert(MANAGED_BY.into(), "db-inspector".into());
                secret.data.get_or_insert_default().extend(secret_contents(&write).unwrap());
                self.secrets.insert(write.name, Arc::new(secret));
            }
            Step::DeleteSecret(secret) => drop(self.secrets.remove(&secret.name_any())),
            Step::SetGate(pod, is_open) => {
                let status = self.pod(&pod.labels()[MEMBER_LABEL]).status.get_or_insert_default();
                let conditions = status.conditions.get_or_insert_default();
                conditions.retain(|condition| condition.type_ != IN_SYNC);
                conditions.push(condition(IN_SYNC, is_open));
            }
            Step::RoutineCall(Call { request: Request::SetRootPassword(password), .. }) => {
                self.root_password = password;
            }
            Step::Call(call) | Step::RoutineCall(call) => self.agency.receive(call.request),
            _ => panic!("nothing asked to {step}"),
        }
    }

    fn assert_as_specified(&self) {
        let spec = json!(self.resource.as_ref().unwrap().spec);
        for role in [Role::Agent, Role::DbServer, Role::Coordinator] {
            let count = self.up.iter().filter(|id| Role::of(id) == role).count();
            assert_eq!(json!(count), spec[role.group()].get("count").cloned().unwrap_or(3.into()));
        }
        assert_eq!(self.pods.len(), self.up.len());
        assert_eq!(self.claims.len(), 3 + self.members(Role::DbServer).len());
        assert_eq!(self.agency.silence.len(), self.up.len() - 3);
        assert!(self.agency.jobs.is_empty());
        assert!(
            self.pods.values().all(|pod| spec["image"].as_str().unwrap().ends_with(&version(pod)))
        );
    }
}
