//! A model of an import for tests: the source's Raft, our pods, and what each of the operator's writes does to them.
//! It fails a test as soon as a write breaks one of the import's promises.

use std::sync::Arc;

use kube::ResourceExt;
use serde_json::json;

use crate::cluster::observed::import::{Entries, Raft};
use crate::cluster::observed::{Access, Claim, State};
use crate::cluster::plan::{Change, ImportChange, ImportStep, Step};
use crate::model::import::members::{self, Member, Move};
use crate::model::import::{Findings, ImportRecord, Report, Stage};
use crate::model::{KeyCheck, Keys, Progress};
use crate::names::{CLUSTER_ID, IMPORT_FINALIZER};
use crate::tests::fixtures::{Cluster, from, unreachable};

#[derive(Clone)]
pub struct Model {
    pub cluster: Cluster,
    pub raft: Vec<Member>,
    pub keys: KeyCheck,
    pub has_removed_old: bool,
}

fn is_old(member: &Member) -> bool {
    member.id.starts_with("old-")
}

impl Model {
    /// A resource that has just been applied, and a source of `old` healthy members.
    pub fn new(old: u32, nodes: i32) -> Self {
        let mut cluster = Cluster::new();
        cluster.vault.spec.nodes = Some(nodes);
        cluster.vault.spec.import_from =
            from(json!({ "address": "http://old", "keysSecret": "k" }));
        cluster.seen.import.wanted = Some(Ok(from::<Entries>(json!({ "vault-root": "eA==" }))));
        let member = |number| Member {
            id: format!("old-{number}"),
            is_voter: true,
            is_healthy: true,
            is_leader: number == 0,
            ..Member::default()
        };
        Self {
            cluster,
            raft: (0..old).map(member).collect(),
            keys: KeyCheck::Opens,
            has_removed_old: false,
        }
    }

    pub fn cutover(&mut self, is_set: bool) {
        self.cluster.vault.spec.import_from.as_mut().unwrap().cutover = Some(is_set);
    }

    pub fn delete(&mut self) {
        self.cluster.vault.metadata.deletion_timestamp = from(json!("2027-01-01T00:00:00Z"));
    }

    pub fn is_gone(&self) -> bool {
        self.cluster.spec().is_deleting && self.cluster.vault.finalizers().is_empty()
    }

    pub fn ids(&self) -> Vec<&str> {
        self.raft.iter().map(|member| member.id.as_str()).collect()
    }

    pub fn member(&mut self, id: &str) -> &mut Member {
        self.raft.iter_mut().find(|member| member.id == id).unwrap()
    }

    pub fn record(&mut self) -> &mut ImportRecord {
        self.cluster.seen.keys.as_mut().unwrap().import.as_mut().unwrap()
    }

    pub fn elect(&mut self, id: &str) {
        self.raft.iter_mut().for_each(|member| member.is_leader = member.id == id);
    }

    /// Stops a member. One of ours comes back sealed.
    pub fn crash(&mut self, id: &str) {
        self.member(id).is_healthy = false;
        if let Some(ordinal) = self.cluster.spec().names.ordinal(id) {
            self.cluster.set(ordinal, unreachable());
        }
        if self.member(id).is_leader {
            self.hand_over();
        }
    }

    fn hand_over(&mut self) {
        let can_lead = |member: &&Member| member.is_voter && member.is_healthy && !member.is_leader;
        let next = self.raft.iter().find(can_lead).expect("nobody can take the lead").id.clone();
        self.elect(&next);
    }

    /// Makes the observations match Raft, and returns the plan's change or reason.
    pub fn next(&mut self) -> String {
        for member in self.raft.iter().filter(|member| member.is_healthy) {
            if let Some(ordinal) = self.cluster.spec().names.ordinal(&member.id) {
                self.cluster
                    .set(ordinal, if member.is_leader { State::Active } else { State::Standby });
            }
        }
        let seen = &mut self.cluster.seen;
        let is_asked = seen.import_record().is_some_and(|record| record.stage == Stage::Checked);
        let via = seen.nodes.iter().find(|node| node.is_unsealed() && is_asked);
        let raft = |via| Raft {
            via,
            token: "t".into(),
            members: self.raft.clone(),
            keys: Some(self.keys),
        };
        seen.import.raft = via.map(|node| Ok(raft(node.ordinal)));
        self.cluster.next()
    }

    /// One reconcile, in which the operator is killed after at most `writes` writes.
    pub fn reconcile(&mut self, writes: usize) {
        self.next();
        let plan = self.cluster.plan();
        plan.steps.iter().take(writes).for_each(|step| self.step(step));
        let Some(children) = plan.children.filter(|_| writes > plan.steps.len()) else { return };
        let mut set = children.stateful_set;
        let owner =
            json!([{ "apiVersion": "v1", "kind": "VaultService", "name": "v", "uid": "u" }]);
        set.metadata.owner_references = (!children.pods_outlive).then(|| from(owner));
        self.cluster.seen.stateful_set = Some(Arc::new(set));
        self.cluster.seen.import.has_services = true;
        if let Some(change) = plan.change.filter(|_| writes > plan.steps.len() + 1) {
            self.change(change);
        }
    }

    fn step(&mut self, step: &Step) {
        match step {
            Step::Unseal(ordinal, _) => self.unseal(*ordinal),
            Step::Stamp(ordinal, stamps) => {
                stamps.iter().for_each(|(name, value)| self.cluster.stamp(*ordinal, name, value));
            }
            Step::Import(step) => self.import_step(step),
            Step::Label(..) | Step::Record(_) => {}
            other => assert!(!self.cluster.seen.is_importing(), "during the import: {other}"),
        }
    }

    fn import_step(&mut self, step: &ImportStep) {
        let has_ours = !self.raft.iter().all(is_old);
        let has_old = self.raft.iter().any(is_old);
        let Cluster { vault, seen } = &mut self.cluster;
        match step.clone() {
            ImportStep::Finalizer(wanted) => {
                vault.metadata.finalizers = wanted.then(|| vec![IMPORT_FINALIZER.into()]);
            }
            ImportStep::CopyKeys(record) => {
                seen.import.stored = seen.import.wanted.clone().unwrap().unwrap();
                let (shares, root_token) = (vec!["share".into()], Some("t".into()));
                seen.keys =
                    Some(Keys { shares, root_token, import: Some(record), ..Keys::default() });
                seen.access = Access::Unknown;
            }
            ImportStep::Record(record) => *self.record() = record,
            ImportStep::Finish(record) => {
                assert!(!has_old || !record.is_live(), "done while old members are left");
                seen.keys.as_mut().unwrap().progress = Some(Progress::Stored);
                *self.record() = record;
            }
            ImportStep::CreateClaim(claim) if claim.name_any() == "v-import" => {
                seen.import.has_snapshot_claim = true;
            }
            ImportStep::CreateClaim(claim) => {
                let names = crate::frontend::spec(vault).names;
                seen.claims.extend(Claim::of(&names, Arc::new(*claim)));
            }
            ImportStep::CreateJob(mut job) => {
                assert!(seen.import.jobs.is_empty(), "two Jobs at once");
                job.metadata.uid = Some("job".into());
                seen.import.jobs.push(Arc::new(*job));
            }
            ImportStep::DeleteJobs => (seen.import.jobs, seen.import.job_pods) = Default::default(),
            ImportStep::DeletePods => {
                assert!(!(has_ours && has_old), "our pods end while the source counts on them");
                seen.stateful_set = None;
                seen.nodes.clear();
                self.raft.retain(is_old);
            }
            ImportStep::DeleteData => {
                assert!(
                    !has_ours && !self.has_removed_old,
                    "volumes are deleted that may be needed"
                );
                (seen.claims, seen.record) = Default::default();
            }
            ImportStep::DeleteKeys => (seen.keys, seen.import.stored) = Default::default(),
            ImportStep::CopyCa => unreachable!("the model has no CA to copy"),
        }
    }

    fn change(&mut self, change: Change) {
        match change {
            Change::Import(ImportChange::Join { ordinal, unseal }) => {
                assert_eq!(self.record().stage, Stage::Checked, "a pod joins before the checks");
                self.cluster.set(ordinal, State::Sealed);
                if unseal {
                    self.unseal(ordinal);
                }
            }
            Change::Import(ImportChange::Move(next)) => {
                if matches!(&next, Move::Remove(id) | Move::StepDown(id) if id.starts_with("old-"))
                {
                    let spec = self.cluster.spec();
                    let sound = self
                        .raft
                        .iter()
                        .filter(|own| !is_old(own) && own.is_voter && own.is_healthy);
                    assert_eq!(
                        sound.count(),
                        spec.nodes as usize,
                        "{next:?} before ours are ready"
                    );
                    assert!(
                        spec.wants_cutover()
                            && self.keys == KeyCheck::Opens
                            && self.record().has_cut
                    );
                }
                self.make(next);
            }
            Change::Replace { pod, .. } => {
                if self.ids().contains(&pod.as_str()) {
                    self.crash(&pod);
                }
                self.cluster.spawn(self.cluster.spec().names.ordinal(&pod).unwrap(), unreachable());
            }
            other => assert!(self.cluster.seen.import_stage() == Some(Stage::Done), "{other}"),
        }
        assert!(members::has_majority(&self.raft), "the majority is lost: {:?}", self.raft);
    }

    fn make(&mut self, next: Move) {
        let Move::Remove(id) = next else { return self.hand_over() };
        assert!(!self.member(&id).is_leader, "the leader is removed");
        self.raft.retain(|member| member.id != id);
        match self.cluster.spec().names.ordinal(&id) {
            Some(ordinal) => self.cluster.set(ordinal, State::Removed),
            None => self.has_removed_old = true,
        }
        assert!(members::has_majority(&self.raft), "the majority is lost: {:?}", self.raft);
    }

    fn unseal(&mut self, ordinal: u32) {
        let id = format!("v-{ordinal}");
        if !self.ids().contains(&id.as_str()) {
            let address = format!("{id}.v-internal.ns.svc:8201");
            self.raft.push(Member { id: id.clone(), address, ..Member::default() });
        }
        self.member(&id).is_healthy = true;
    }

    /// Has the Job's container end with this report.
    pub fn report(&mut self, report: Report) {
        let ended =
            json!({ "terminated": { "exitCode": 0, "message": json!(report).to_string() } });
        self.cluster.seen.import.job_pods = vec![Arc::new(from(json!({
            "metadata": { "ownerReferences": [{ "apiVersion": "v1", "kind": "Job", "name": "j", "uid": "job" }] },
            "status": { "containerStatuses": [{
                "name": "vault", "image": "i", "imageID": "", "ready": false, "restartCount": 0, "state": ended,
            }] },
        })))];
    }

    /// Lets Kubernetes, Vault and the Job each take a step, if `happens` says so.
    pub fn advance(&mut self, mut happens: impl FnMut() -> bool) {
        let has_gateway = self.raft.iter().any(|member| !is_old(member) && member.is_healthy);
        for ordinal in 0..self.cluster.seen.replicas() {
            let is_member = self.ids().contains(&format!("v-{ordinal}").as_str());
            let was_member =
                self.cluster.seen.claim(ordinal).is_some_and(|own| own.stamp(CLUSTER_ID).is_some());
            match self.cluster.seen.node(ordinal).map(|node| node.state.clone()) {
                _ if !happens() => {}
                None => self.cluster.spawn(ordinal, unreachable()),
                Some(State::Unreachable(_)) if is_member => {
                    self.cluster.set(ordinal, State::Sealed)
                }
                Some(State::Unreachable(_)) if was_member => {
                    self.cluster.set(ordinal, State::Removed)
                }
                Some(State::Unreachable(_)) => self.cluster.set(ordinal, State::Uninitialized),
                Some(State::Uninitialized) if has_gateway => {
                    self.cluster.set(ordinal, State::Sealed)
                }
                _ => {}
            }
        }
        for member in &mut self.raft {
            member.is_voter |= member.is_healthy && happens();
            member.is_healthy |= is_old(member) && happens();
        }
        let job = self.cluster.seen.import.jobs.first().map(|job| job.name_any());
        let found = Findings {
            version: Some("1.21.4".into()),
            cluster_id: Some("id".into()),
            ..Findings::default()
        };
        match job.filter(|_| happens()) {
            Some(job) if job.starts_with("v-leave-") => {
                match members::leave(&self.raft, &self.cluster.spec().names) {
                    Ok(Some(next)) => self.make(next),
                    done => self.report(done.map(|_| Findings::default())),
                }
            }
            Some(_) => self.report(Ok(found)),
            None => {}
        }
    }

    /// Runs with no fault until the plan's change or reason starts with `goal`.
    pub fn until(mut self, goal: &str) -> Self {
        for _ in 0..100 {
            if self.next().starts_with(goal) {
                return self;
            }
            self.reconcile(usize::MAX);
            self.advance(|| true);
        }
        panic!("stuck at {} before {goal}, with {:?}", self.next(), self.raft);
    }
}
