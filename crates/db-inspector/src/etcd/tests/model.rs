//! A simulated namespace with a kubelet and an etcd cluster. It panics when the operator does something unsafe.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, Service};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{Resource, ResourceExt};
use operator_core::http;
use serde_json::json;

use super::raft::{CLUSTER_ID, Raft};
use super::source::OldPods;
use super::store::Store;
use crate::api::etcd::EtcdCluster;
use crate::client::Inspect;
use crate::client::etcd::Error;
use crate::etcd::observe::compare;
use crate::etcd::observe::interpret::{Probe, interpret};
use crate::flags::Flags;
use crate::frontend::{FrontEnd, desired, stored_record};
use crate::members::observed::Observed;
use crate::members::plan::plan;
use crate::members::plan::steps::{Plan, Step};
use crate::model::etcd::protocol::{Header, Listed};
use crate::model::etcd::{Call, Digest, Etcd, MemberList, Request, Status, View};
use crate::model::{ByName, Desired, Record, running_pods};
use crate::names::IMAGE_PROBE;
use crate::tests::simulation::{REPLACE_KEY, Simulation, flags, merge};

pub const BAD_VERSION: &str = "3.4.99";

#[derive(Clone)]
pub struct Model {
    pub resource: EtcdCluster,
    pub pods: ByName<Pod>,
    pub claims: ByName<PersistentVolumeClaim>,
    pub raft: Raft,
    /// The members whose process runs.
    pub up: BTreeSet<String>,
    /// Members that crash at every start.
    pub broken: BTreeSet<String>,
    /// Members that the operator cannot reach.
    pub hidden: BTreeSet<String>,
    /// Members whose Pods a person annotates to be replaced.
    pub to_replace: BTreeSet<String>,
    /// By member, the index that its log has reached. An empty volume has no entry.
    pub logs: BTreeMap<String, u64>,
    /// Members whose stored values are corrupted.
    pub changed: BTreeSet<String>,
    /// Members that end at every start, with the last line of their output.
    pub exit_messages: BTreeMap<String, &'static str>,
    pub restarts: BTreeMap<String, u32>,
    /// Whether the Pods lack the start check, as those of an earlier release do.
    pub unchecked: bool,
    /// Present while etcd demands a login for reads. If it is true, etcd demands one for its status too.
    pub login: Option<bool>,
    pub store: Store,
    /// The source of a live move. The Services are kept only with one.
    pub old: Option<OldPods>,
    pub services: ByName<Service>,
    pub now: Timestamp,
    flags: Arc<Flags>,
    serial: u32,
}

fn flag<'a>(pod: &'a Pod, name: &str) -> Option<&'a str> {
    let command = pod.spec.as_ref()?.containers[0].command.as_ref()?;
    command.iter().find_map(|word| word.strip_prefix(name))
}

fn version(pod: &Pod) -> &str {
    let image = pod.spec.as_ref().and_then(|spec| spec.containers[0].image.as_ref()).unwrap();
    image.rsplit(":v").next().unwrap()
}

impl Model {
    pub fn new(size: u32) -> Self {
        let claim = json!({ "resources": { "requests": { "storage": "1Gi" } } });
        let resource = json!({
            "metadata": { "name": "db", "namespace": "ns", "uid": "resource" },
            "spec": { "size": size, "version": "3.4.16", "pod": { "persistentVolumeClaimSpec": claim } },
        });
        let (pods, claims, raft, up, broken, hidden, to_replace, serial) = Default::default();
        let (logs, changed, exit_messages, restarts, unchecked, login) = Default::default();
        let (resource, flags) = (serde_json::from_value(resource).unwrap(), Arc::new(flags()));
        Self {
            resource,
            pods,
            claims,
            raft,
            up,
            broken,
            hidden,
            to_replace,
            logs,
            changed,
            exit_messages,
            restarts,
            unchecked,
            login,
            store: Store::default(),
            old: None,
            services: ByName::new(),
            now: Timestamp::UNIX_EPOCH,
            flags,
            serial,
        }
    }

    pub fn formed(size: u32) -> Self {
        let mut model = Self::new(size);
        model.settle();
        model
    }

    pub fn names(&self) -> Vec<String> {
        self.record().members.into_iter().map(|member| member.name).collect()
    }

    pub fn marked(&self) -> Option<u64> {
        self.record().mark?.position.index
    }

    pub fn delete_pod(&mut self, name: &str) {
        if let Some(pod) = self.pods.get_mut(name) {
            Arc::make_mut(pod).metadata.deletion_timestamp = Some(Time(self.now));
        }
        self.up.remove(name);
        self.raft.elect(&self.up);
    }

    pub fn lose_volume(&mut self, name: &str) {
        self.claims.remove(name);
        self.delete_pod(name);
    }

    fn runs(&mut self, name: &str, pod: &Pod) -> bool {
        let has_claim = json!(pod.spec)["volumes"][0]["persistentVolumeClaim"].is_object();
        let disk =
            if has_claim { self.claims.get(name).and_then(|claim| claim.uid()) } else { pod.uid() };
        let Some(disk) = disk else { return false };
        let peers = flag(pod, "--initial-cluster=")
            .unwrap()
            .split(',')
            .map(|peer| peer.split_once('=').unwrap());
        let peers: BTreeMap<_, _> =
            peers.map(|(name, url)| (name.to_owned(), url.to_owned())).collect();
        let is_new = flag(pod, "--initial-cluster-state=") == Some("new");
        // A member that starts from a snapshot forms a cluster of its own, without the users and alarms of the old one.
        if json!(pod.spec).to_string().contains("etcd-install")
            && !self.raft.disks.contains_key(name)
        {
            assert!(
                self.raft.members.keys().all(|old| !self.pods.contains_key(old)),
                "{name} starts beside old members"
            );
            self.raft = Raft::default();
            self.store = Store { secrets: self.store.secrets.clone(), ..Store::default() };
        }
        assert!(!is_new || self.old.is_none(), "{name} founds a cluster beside the source");
        if is_new && self.raft.members.is_empty() {
            self.raft.members = peers.clone();
        }
        let known = self.raft.members.contains_key(name);
        assert!(
            known || !is_new || self.raft.disks.contains_key(name),
            "{name} founds a second cluster"
        );
        match self.raft.disks.get(name) {
            _ if !known || self.broken.contains(name) => return false,
            Some(first) => {
                let has_data = self.logs.contains_key(name) || self.raft.learners.contains(name);
                assert!(*first == disk && has_data, "{name} starts on an empty volume");
            }
            None if is_new || peers == self.raft.members => {
                drop(self.raft.disks.insert(name.into(), disk))
            }
            None => return false,
        }
        self.logs.entry(name.into()).or_insert(1);
        if version(pod).starts_with("3.4") {
            self.raft.old_logs.insert(name.into());
        } else if json!(pod.spec).to_string().contains("ETCD_SNAPSHOT_COUNT") {
            self.raft.old_logs.remove(name);
        }
        let replays = version(pod).starts_with("3.6") && self.raft.old_logs.contains(name);
        assert!(!replays, "{name} replays a log of 3.4");
        if flag(pod, "--force-new-cluster").is_some() {
            assert!(
                self.up.iter().all(|other| other == name),
                "{name} is forced beside {:?}",
                self.up
            );
            self.raft.members.retain(|member, _| member == name);
            self.raft.learners.clear();
        }
        true
    }

    fn probe(&self, name: &str, pod: &Pod) -> Probe {
        if !self.up.contains(name) || self.hidden.contains(name) {
            return Err(http::Error::TimedOut.into());
        }
        let no_login =
            || Error::Refused { code: 3, message: "etcdserver: user name is empty".into() };
        if self.login == Some(true) {
            return Err(no_login());
        }
        let revision = self.logs[name];
        let status = Status {
            header: Header { cluster_id: CLUSTER_ID.into(), member_id: name.into(), revision },
            raft_applied_index: revision,
            version: version(pod).into(),
            is_learner: self.raft.learners.contains(name),
            db_size: self.store.in_use + self.store.unused.get(name).unwrap_or(&0),
            db_size_in_use: self.store.in_use,
            errors: self
                .store
                .alarms
                .iter()
                .map(|id| format!("memberID:{id} alarm:NOSPACE "))
                .collect(),
            ..Status::default()
        };
        let read = self.raft.leader.as_ref().map(drop).ok_or(Error::Http(http::Error::TimedOut));
        Ok((status, read.and(self.login.map_or(Ok(()), |_| Err(no_login())))))
    }

    pub(super) fn member_list(&self, leader: &str) -> MemberList {
        let header =
            Header { cluster_id: CLUSTER_ID.into(), member_id: leader.into(), revision: 1 };
        let members = self.raft.members.iter().map(|(name, url)| Listed {
            id: name.clone(),
            name: name.clone(),
            peer_urls: vec![url.clone()],
            client_urls: Vec::new(),
            is_learner: self.raft.learners.contains(name),
        });
        MemberList { header, members: members.collect() }
    }

    pub fn observe(&mut self) -> Observed<Etcd> {
        let mut desired = desired::<Etcd>(&self.resource, &self.flags);
        // The snapshots of the examples have the accepted spec with its nulls, which the front end leaves out.
        if desired.refusal.is_none() {
            desired.spec_json = json!(self.resource.spec);
        }
        let desired = Arc::new(desired);
        let Desired { key, record, .. } = &*desired;
        let view = desired.spec.as_ref().map_or_else(View::default, |spec| {
            let running = running_pods::<Etcd>(key, record, &self.pods);
            let probes: BTreeMap<_, _> =
                running.iter().map(|(name, pod)| (name.clone(), self.probe(name, pod))).collect();
            let leader =
                self.raft.leader.iter().filter(|name| probes.get(*name).is_some_and(Result::is_ok));
            let lists = leader.map(|leader| self.member_list(leader)).collect();
            let mut view = interpret(spec, record, &running, probes, lists);
            let voters = running.keys().filter(|name| view.is_healthy(name) && view.is_full(name));
            let digests = voters.zip(1..).map(|(name, number)| {
                let hash = if self.changed.contains(name) { number } else { 0 };
                (name.clone(), Digest { hash, ..Digest::default() })
            });
            let digests: BTreeMap<_, _> = digests.collect();
            if digests.len() > 1 && compare::is_due(&view, record, &running) {
                compare::judge(&mut view, &running, &digests);
            }
            self.store.add_to(&mut view, spec, record, &running);
            if Etcd::has_source(spec, record) {
                self.observe_source(spec, record, &mut view);
            }
            view
        });
        let (restore_jobs, restore_pods) = self.store.restore_job(record).into_iter().unzip();
        Observed {
            flags: self.flags.clone(),
            random: self.fresh(),
            started: Instant::now(),
            desired,
            pods: self.pods.clone(),
            claims: self.claims.clone(),
            services: self.services.clone(),
            secrets: self.store.secrets.0.clone(),
            cordoned: BTreeSet::new(),
            restore_jobs,
            restore_pods,
            discovered: None,
            foreign: Vec::new(),
            view,
            skipped_database: false,
        }
    }

    fn fresh(&mut self) -> String {
        self.serial += 1;
        self.serial.to_string()
    }
}

impl Simulation for Model {
    type Call = Call;

    fn record(&self) -> Record {
        stored_record::<Etcd>(&self.resource)
    }

    fn store(&mut self, record: Record) {
        Etcd::store(self.resource.status.get_or_insert_default(), record);
    }

    fn tick(&mut self, seconds: u64) {
        self.now += Duration::from_secs(seconds);
        self.pods.retain(|_, pod| pod.metadata.deletion_timestamp.is_none());
        self.claims.retain(|name, claim| {
            claim.metadata.deletion_timestamp.is_none() || self.pods.contains_key(name)
        });
        self.run_source();
        for (name, pod) in self.pods.clone() {
            let probe = pod.labels().contains_key(IMAGE_PROBE);
            let state = if version(&pod) == BAD_VERSION {
                assert!(probe, "member {name} was given an image that cannot be pulled");
                json!({ "waiting": { "reason": "ErrImagePull" } })
            } else if probe {
                json!({ "terminated": { "exitCode": 0 } })
            } else if let Some(end) = self.early_end(&name, &pod) {
                self.up.remove(&name);
                json!({ "terminated": end })
            } else if self.runs(&name, &pod) {
                self.up.insert(name.clone());
                json!({ "running": {} })
            } else {
                self.up.remove(&name);
                json!({ "waiting": { "reason": "CrashLoopBackOff" } })
            };
            let ready = self.up.contains(&name) && self.raft.has_quorum(&self.up);
            let id = format!("{:?}", self.restarts.get(&name));
            let status = json!({
                "conditions": [{ "type": "Ready", "status": if ready { "True" } else { "False" } }],
                "containerStatuses": [{ "name": "a-proxy" }, { "name": "etcd", "containerID": id, "state": state }],
            });
            let pod = Arc::make_mut(self.pods.get_mut(&name).unwrap());
            pod.status = serde_json::from_value(status).unwrap();
            if self.to_replace.contains(&name) {
                pod.annotations_mut().insert(REPLACE_KEY.into(), "true".into());
            }
        }
        self.raft.elect(&self.up);
        self.replicate(0);
    }

    fn plan(&mut self) -> Plan<Call> {
        let observed = self.observe();
        let plan = plan(&observed, self.now);
        self.keep_services(plan.shared.as_ref());
        plan
    }

    fn perform(&mut self, step: Step<Call>) {
        let spare = |raft: &Raft, up: &BTreeSet<String>, name: &String| {
            !up.contains(name)
                || !raft.voters().any(|voter| voter == name)
                || raft.voters().all(|voter| up.contains(voter))
        };
        let (record, has_quorum) = (self.record(), self.raft.has_quorum(&self.up));
        let nothing_to_lose = record.epoch.is_some() || record.is_held() || !has_quorum;
        match step {
            Step::CreateClaim(mut claim) => {
                claim.metadata.uid = Some(self.fresh());
                assert!(self.claims.insert(claim.name_any(), Arc::new(*claim)).is_none());
            }
            Step::CreatePod(mut pod) => {
                pod.metadata.uid = Some(self.fresh());
                pod.metadata.owner_references =
                    self.resource.controller_owner_ref(&()).map(|owner| vec![owner]);
                assert!(self.pods.insert(pod.name_any(), Arc::new(*pod)).is_none());
            }
            Step::CreateLastingPod(mut pod) => {
                pod.metadata.uid = Some(self.fresh());
                assert!(self.pods.insert(pod.name_any(), Arc::new(*pod)).is_none());
            }
            Step::PatchClaim(claim, patch) => merge(self.claims.get_mut(&claim.name_any()), &patch),
            Step::PatchPod(pod, patch) => merge(self.pods.get_mut(&pod.name_any()), &patch),
            Step::DeletePod(pod) | Step::AbortPod(pod) => {
                let name = pod.name_any();
                assert!(
                    nothing_to_lose || spare(&self.raft, &self.up, &name),
                    "{name} is stopped while another is down"
                );
                self.delete_pod(&name);
            }
            Step::DeleteClaim { claim, .. } => {
                let name = claim.name_any();
                assert!(!self.raft.members.contains_key(&name), "member {name} loses its volume");
                let claim = Arc::make_mut(self.claims.get_mut(&name).unwrap());
                claim.metadata.deletion_timestamp = Some(Time(self.now));
            }
            Step::DiscardClaim(claim) => {
                let is_copy =
                    record.is_importing() && !self.raft.members.contains_key(&claim.name_any());
                assert!(
                    is_copy
                        || record.restore.is_some_and(|restore| restore.safety_backup.is_some())
                );
                self.claims.remove(&claim.name_any());
            }
            Step::WriteSecret(write) => self.store.write(&write),
            Step::Call(Call { to, request }) | Step::RoutineCall(Call { to, request }) => {
                self.store.receive(&to, &request);
                self.check_request(&request);
                if let Request::Remove { id } = &request {
                    let spare = self.hidden.contains(id) || spare(&self.raft, &self.up, id);
                    assert!(spare, "{id} is removed while another is down");
                    assert!(self.raft.without(id).has_quorum(&self.up), "the quorum needs {id}");
                    assert_ne!(self.raft.leader.as_ref(), Some(id), "the leader is removed");
                }
                self.raft.receive(&request, &self.up);
            }
            _ => panic!("nothing asked to {step}"),
        }
    }

    fn assert_as_specified(&self) {
        let members: Vec<_> = self.raft.members.keys().collect();
        assert_eq!(self.raft.voters().count(), usize::try_from(self.resource.spec.size).unwrap());
        assert_eq!(self.up.iter().collect::<Vec<_>>(), members);
        assert_eq!(self.pods.keys().collect::<Vec<_>>(), members);
        assert!(members.iter().all(|member| !self.changed.contains(*member)));
        let record = self.record();
        let with_volumes =
            members.into_iter().filter(|name| !record.member(name).unwrap().ephemeral);
        assert!(record.epoch.is_some() || self.claims.keys().eq(with_volumes));
        for pod in self.pods.values() {
            assert!(
                self.resource.spec.version.as_ref().is_none_or(|wanted| wanted == version(pod))
            );
            assert!(flag(pod, "--force-new-cluster").is_none());
            assert!(!json!(pod.spec).to_string().contains("ETCD_SNAPSHOT_COUNT"));
        }
    }
}
