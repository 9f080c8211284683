//! An example cluster for tests, which change one thing in it and look at the plan.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;
use operator_core::build;
use operator_core::pki::{Authority, Certificate, KeyType, Leaf, PrivateKey, Validity};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::api::VaultService;
use crate::cluster::observed::{Access, Claim, Node, Observed, State};
use crate::cluster::plan::{Plan, plan};
use crate::frontend;
use crate::model::import::{Purpose, Source, Task};
use crate::model::keys::{Keys, Progress};
use crate::model::marks::{Flaw, Marks};
use crate::model::record::Record;
use crate::model::server::{Leader, Peer};
use crate::model::spec::Spec;
use crate::model::tls::{Authorities, Bundle, CLIENT_CA, Pair, SERVER, Tls};
use crate::model::tls::{Certificates, for_server};
use crate::names::{AUDIT_VOLUME, CLUSTER_ID, FLAVOR, IMAGE, LED_BY, MEMBER, ROLE, SEAL, STORAGE};
use crate::resources::Workload;

pub fn from<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

pub fn resource(spec: Value) -> VaultService {
    from(json!({ "metadata": { "name": "v", "namespace": "ns" }, "spec": spec }))
}

pub fn start() -> Timestamp {
    Timestamp::from_second(1_800_000_000).unwrap()
}

pub fn authority(now: Timestamp, lifetime: Duration) -> Authority {
    let key = PrivateKey::generate(KeyType::EcdsaP256).unwrap();
    Authority::create(&format!("ca-{now}"), key, Validity::starting(now, lifetime)).unwrap()
}

pub fn server_certificate(spec: &Spec) -> Certificates {
    for_server(spec.tls.generated.clone().unwrap(), &spec.names, "cluster.local")
}

pub fn issue(ca: &Authority, wanted: &Certificates, now: Timestamp) -> Pair {
    let leaf = Leaf { common_name: "v".into(), ..wanted.leaf() };
    let key = PrivateKey::generate(KeyType::EcdsaP256).unwrap();
    let certificate = ca.issue(&leaf, &key, Validity::starting(now, wanted.lifetime)).unwrap();
    Pair { certificate, keys: SERVER }
}

pub fn bundle(certificates: Vec<Certificate>) -> Bundle {
    Bundle { certificates, key: CLIENT_CA }
}

/// Marks from `start()`, with the first `members` pods all at `index`.
pub fn marks(index: u64, members: u32) -> Marks {
    Marks {
        mark: from(json!({ "index": index, "time": start() })),
        members: (0..members).map(|ordinal| (format!("v-{ordinal}"), index)).collect(),
        recovery: String::new(),
        leaving: None,
    }
}

/// A VaultService, and what the operator would observe of it.
#[derive(Clone)]
pub struct Cluster {
    pub vault: VaultService,
    pub seen: Observed,
}

impl Cluster {
    /// A new resource of three nodes, with its certificates and nothing else.
    pub fn new() -> Self {
        let vault = resource(json!({ "nodes": 3, "version": "1.21.4", "unseal": {} }));
        let wanted = server_certificate(&frontend::spec(&vault));
        let ca = authority(start(), wanted.ca_lifetime);
        let signer = ca.certificate().clone();
        let tls = Tls {
            server: Some(Ok(issue(&ca, &wanted, start()))),
            bundle: Some(Ok(bundle(vec![signer.clone()]))),
            authorities: Some(Ok(Authorities { signer, next: None, previous: None })),
            ..Tls::default()
        };
        let domain = "cluster.local".into();
        let seen =
            Observed { tls, domain, user_config: Some(String::new()), ..Observed::default() };
        let mut cluster = Self { vault, seen };
        cluster.record(STORAGE, Some("raft"));
        cluster
    }

    /// Sets or removes an annotation on the record.
    pub fn record(&mut self, name: &str, value: Option<&str>) {
        let new = || Record(Arc::new(from(json!({ "metadata": { "uid": "volume" } }))));
        let stamps =
            Arc::make_mut(&mut self.seen.record.get_or_insert_with(new).0).annotations_mut();
        match value {
            Some(value) => stamps.insert(name.into(), value.into()),
            None => stamps.remove(name),
        };
    }

    /// A new resource whose first pod answers and is not initialised.
    pub fn uninitialized() -> Self {
        let mut cluster = Self::new();
        cluster.sync();
        cluster.spawn(0, State::Uninitialized);
        cluster
    }

    /// Three voters at rest, of which `leader` leads.
    pub fn running(leader: u32) -> Self {
        let mut cluster = Self::new();
        cluster.keys(Progress::Stored, 1).shares = vec!["share".into()];
        cluster.sync();
        for ordinal in 0..3 {
            let (state, role) = if ordinal == leader {
                (State::Active, "active")
            } else {
                (State::Standby, "standby")
            };
            cluster.spawn(ordinal, state);
            Arc::make_mut(&mut cluster.node(ordinal).pod)
                .labels_mut()
                .insert(ROLE.into(), role.into());
            let stamps = [
                (MEMBER, format!("v-{ordinal}")),
                (CLUSTER_ID, "id".into()),
                (IMAGE, "hashicorp/vault:1.21.4".into()),
                (SEAL, "shamir".into()),
                (FLAVOR, "Vault".into()),
                (LED_BY, "1.21".into()),
            ];
            stamps.into_iter().for_each(|(name, value)| cluster.stamp(ordinal, name, &value));
        }
        cluster.seen.access = Access::Granted("token".into());
        cluster.seen.peers = Some(
            (0..3).map(|ordinal| Peer { name: format!("v-{ordinal}"), voter: true }).collect(),
        );
        cluster
    }

    pub fn spec(&self) -> Spec {
        frontend::spec(&self.vault)
    }

    pub fn plan(&self) -> Plan {
        plan(&self.spec(), &self.seen, start())
    }

    pub fn workload(&self) -> Workload {
        self.plan().children.unwrap().workload
    }

    /// The plan's change or, if it has none, its reason.
    pub fn next(&self) -> String {
        let plan = self.plan();
        match (plan.change, plan.outcome) {
            (Some(change), _) => change.to_string(),
            (None, Ok(outcome)) => outcome.reason().into(),
            (None, Err(failure)) => failure.reason().into(),
        }
    }

    pub fn replicas(&self) -> u32 {
        self.workload().replicas
    }

    /// Applies the StatefulSet that the plan wants.
    pub fn sync(&mut self) {
        self.seen.stateful_set = Some(Arc::new(self.workload().stateful_set()));
    }

    pub fn upgrade(&mut self, version: &str) {
        self.vault.spec.version = Some(version.into());
        self.sync();
    }

    /// Makes a pod from the template, in place of any other, and its volume if there is none.
    pub fn spawn(&mut self, ordinal: u32, state: State) {
        let mut pod =
            json!(self.seen.stateful_set.as_ref().unwrap().spec.as_ref().unwrap().template);
        let name = self.spec().names.pod(ordinal);
        pod["metadata"]["name"] = name.as_str().into();
        // The StatefulSet's controller gives the pod a volume for each claim template.
        if json!(self.seen.stateful_set)
            .pointer("/spec/volumeClaimTemplates")
            .is_some_and(|all| all.to_string().contains(AUDIT_VOLUME))
        {
            let volume =
                json!(build::claim_volume(AUDIT_VOLUME, format!("{AUDIT_VOLUME}-{name}"), false));
            pod["spec"]["volumes"].as_array_mut().unwrap().push(volume);
        }
        self.seen.nodes.retain(|node| node.ordinal != ordinal);
        self.seen.nodes.push(Node::new(ordinal, Arc::new(from(pod))));
        self.seen.nodes.sort_by_key(|node| node.ordinal);
        self.set(ordinal, state);
        if self.seen.is_raft() && self.seen.claim(ordinal).is_none() {
            let claim =
                json!({ "metadata": { "name": format!("vault-data-{name}"), "uid": "volume" } });
            self.seen.claims.extend(Claim::of(&self.spec().names, Arc::new(from(claim))));
        }
    }

    pub fn node(&mut self, ordinal: u32) -> &mut Node {
        self.seen.nodes.iter_mut().find(|node| node.ordinal == ordinal).unwrap()
    }

    pub fn set(&mut self, ordinal: u32, state: State) {
        let node = self.node(ordinal);
        (node.state, node.progress) = (state, None);
        node.caught_up = node.is_unsealed();
        node.cluster_id = node.is_unsealed().then(|| "id".into());
        let ready = if node.is_unsealed() { "True" } else { "False" };
        Arc::make_mut(&mut node.pod).status =
            from(json!({ "conditions": [{ "type": "Ready", "status": ready }] }));
    }

    pub fn crash(&mut self, ordinal: u32) {
        self.set(ordinal, unreachable());
        Arc::make_mut(&mut self.node(ordinal).pod).status = from(json!({ "containerStatuses": [{
            "name": "vault", "image": "i", "imageID": "", "ready": false, "restartCount": 3,
        }] }));
    }

    /// Has an unsealed pod say that it has applied this index.
    pub fn reach(&mut self, ordinal: u32, index: u64) {
        let node = self.node(ordinal);
        let is_self = node.state == State::Active;
        node.progress = Some(Leader { is_self, committed: index, applied: index });
    }

    /// Has a pod refuse to start Vault on its files.
    pub fn hold_back(&mut self, ordinal: u32, flaw: Flaw) {
        self.set(ordinal, unreachable());
        let ended = json!({ "terminated": { "exitCode": 1, "message": json!(flaw).to_string() } });
        Arc::make_mut(&mut self.node(ordinal).pod).status = from(json!({ "containerStatuses": [{
            "name": "vault", "image": "i", "imageID": "", "ready": false, "restartCount": 1, "lastState": ended,
        }] }));
    }

    /// Sets an annotation on a pod's volume.
    pub fn stamp(&mut self, ordinal: u32, name: &str, value: &str) {
        let claim = self.seen.claims.iter_mut().find(|claim| claim.ordinal == ordinal).unwrap();
        Arc::make_mut(&mut claim.object).annotations_mut().insert(name.into(), value.into());
    }

    /// Replaces the key Secret with one that holds no keys, for this attempt at init.
    pub fn keys(&mut self, progress: Progress, attempt: u32) -> &mut Keys {
        let (attempt, volume) = (format!("{attempt}-ab"), "volume".into());
        self.seen.keys.insert(Keys { progress: Some(progress), attempt, volume, ..Keys::default() })
    }

    pub fn drop_peer(&mut self, name: &str) {
        self.seen.peers.as_mut().unwrap().retain(|peer| peer.name != name);
    }
}

/// What the Job is told that checks a source on Raft, for the resource of [`Cluster::new`].
pub fn import_task() -> Task {
    Task {
        purpose: Purpose::Check,
        names: Cluster::new().spec().names,
        source: Source::default(),
        flavor: crate::model::Flavor::Vault,
        tag: "1.21.4".into(),
        seal: "shamir".into(),
        is_automatic: true,
        cluster_id: None,
    }
}

pub fn unreachable() -> State {
    State::Unreachable("no answer".into())
}
