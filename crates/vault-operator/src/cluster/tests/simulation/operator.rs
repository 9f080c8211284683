//! Runs the real planner and the real status, and stands in for the main loop's `apply`. Each write
//! has the precondition and the live checks that the real write has.

use std::sync::Arc;

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use kube::ResourceExt;
use operator_core::Verdict;
use secrecy::ExposeSecret;

use super::invariants::{NO_DOWNGRADE, QUORUM_KEPT, REOPENS};
use super::raft::Entry;
use super::state::{Interrupted, Simulation, require_current};
use crate::cluster::observed::{Applied, Node, Observed};
use crate::cluster::plan::{Change, Plan, Step, plan};
use crate::cluster::status;
use crate::frontend;
use crate::model::keys::{Keys, Progress};
use crate::model::marks;
use crate::model::release::Version;
use crate::model::spec::Spec;
use crate::names::{JOINING, ROLE};

impl Simulation {
    pub fn reconcile(&mut self) {
        if self.downtime > 0 {
            self.downtime -= 1;
            // A new process begins by listing every kind.
            self.cached = self.live.clone();
            return;
        }
        self.refresh_caches();
        let spec = frontend::spec(&self.cached.vault);
        let seen = self.observe(&spec);
        let plan = plan(&spec, &seen, self.now);
        let (state, reason, message) = match &plan.outcome {
            Ok(outcome) => (outcome.state(), outcome.reason(), outcome.message()),
            Err(failure) => (operator_core::State::Stalled, failure.reason(), failure.message()),
        };
        let verdict = Verdict { state, reason, message: message.into(), failures: 0 };
        let steps = Vec::from_iter(plan.steps.iter().map(Step::to_string));
        let states = Vec::from_iter(seen.nodes.iter().map(|node| &node.state));
        self.note(format!("  {states:?} {steps:?} {reason}: {message:.120}"));
        self.reason = reason;
        match self.apply(&spec, &seen, &plan) {
            Err(Interrupted::Crashed) => return,
            Err(Interrupted::Failed) => {}
            Ok(()) => {
                let leading = seen.active().and_then(|node| Version::of_image(node.image()?));
                self.seen_leading = self.seen_leading.max(leading);
            }
        }
        self.report(&spec, &seen, &verdict);
        self.check();
    }

    fn report(&mut self, spec: &Spec, seen: &Observed, verdict: &Verdict) {
        self.silences.record(&spec.names.key(), &seen.nodes, self.now);
        let old = self.cached.vault.status.clone();
        let mut new = old.clone().unwrap_or_default();
        status::update(&mut new, spec, Some(seen), &Applied::default(), verdict, self.now);
        let has_changed = old.is_none_or(|old| {
            serde_json::to_vec(&old).unwrap() != serde_json::to_vec(&new).unwrap()
        });
        if has_changed && self.before_write().is_ok() && self.is_resource_current() {
            self.edit_vault(|vault| vault.status = Some(new));
            self.cached.vault = self.live.vault.clone();
        }
    }

    fn is_resource_current(&self) -> bool {
        self.cached.vault.resource_version() == self.live.vault.resource_version()
    }

    /// A failed write holds up no other, and a crash ends them all.
    fn apply(&mut self, spec: &Spec, seen: &Observed, plan: &Plan) -> Result<(), Interrupted> {
        let had_quorum = self.has_quorum();
        let mut steps = Vec::from_iter(&plan.steps);
        steps.sort_by_key(|step| !matches!(step, Step::Unseal(..)));
        let mut result = Ok(());
        for step in steps {
            match self.step(seen, step) {
                Err(Interrupted::Crashed) => return Err(Interrupted::Crashed),
                other => result = result.and(other),
            }
        }
        if let Some(children) = &plan.children {
            self.apply_stateful_set(seen, &children.stateful_set, had_quorum)?;
        }
        if let Some(change) = &plan.change {
            require_current(
                !plan.recheck_keys
                    || !seen.needs_shares(spec)
                    || self.check_keys(seen) == seen.key_check,
            )?;
            self.confirm_unchanged(seen)?;
            self.change(spec, seen, change, had_quorum)?;
        }
        result
    }

    fn step(&mut self, seen: &Observed, step: &Step) -> Result<(), Interrupted> {
        match step {
            Step::Unseal(ordinal, _) => self.unseal(seen, seen.node(*ordinal).unwrap()),
            Step::Joined(ordinal) => self.patch_pod(seen.node(*ordinal).unwrap(), |pod| {
                pod.annotations_mut().remove(JOINING);
            }),
            Step::Label(ordinal, role) => self.patch_pod(seen.node(*ordinal).unwrap(), |pod| {
                pod.labels_mut().remove(ROLE);
                pod.labels_mut().extend(role.map(|role| (ROLE.into(), role.into())));
            }),
            Step::Stamp(ordinal, stamps) => {
                self.before_write()?;
                require_current(self.is_claim_live(seen, *ordinal))?;
                let claim = self.live.claims.get_mut(ordinal).unwrap();
                let stamps = stamps.iter().map(|(name, value)| ((*name).into(), value.clone()));
                Arc::make_mut(claim).annotations_mut().extend(stamps);
                self.cached.claims.insert(*ordinal, claim.clone());
                Ok(())
            }
            Step::Record(stamps) => self.write_record(seen, |record| {
                let stamps = stamps.iter().map(|(name, value)| ((*name).into(), value.clone()));
                record.annotations_mut().extend(stamps);
            }),
            Step::Mark(marks) => self.write_record(seen, |record| {
                let text = marks.as_ref().map(|marks| serde_json::to_string(marks).unwrap());
                record.data = text.map(|text| [(marks::KEY.into(), text)].into());
            }),
            Step::AbandonInit => {
                self.write_keys(seen, |keys| Keys { progress: Some(Progress::Unknown), ..keys })
            }
            Step::Enrol => {
                self.before_write()?;
                self.raft.append(Entry::Login).ok_or(Interrupted::Failed)
            }
            other => panic!("the model has no step to {other}"),
        }
    }

    fn unseal(&mut self, seen: &Observed, node: &Node) -> Result<(), Interrupted> {
        self.before_write()?;
        require_current(self.is_live(node.ordinal, &node.pod))?;
        let key = seen.keys.as_ref().unwrap().shares[0].expose_secret();
        if self.raft.unseal(node.ordinal, key).ok_or(Interrupted::Failed)? {
            let since = format!("{}/{:.0}", node.restarts(), self.now);
            self.patch_pod(node, |pod| _ = pod.annotations_mut().insert(JOINING.into(), since))?;
        }
        Ok(())
    }

    fn apply_stateful_set(
        &mut self,
        seen: &Observed,
        wanted: &StatefulSet,
        had_quorum: bool,
    ) -> Result<(), Interrupted> {
        let is_applied = |set: &Option<Arc<StatefulSet>>| {
            set.as_ref().is_some_and(|set| set.spec == wanted.spec)
        };
        if is_applied(&seen.stateful_set) || is_applied(&self.live.stateful_set) {
            return Ok(());
        }
        self.before_write()?;
        let had_quorum = had_quorum && self.has_quorum();
        let before = self.live.version();
        let set = Arc::make_mut(self.live.stateful_set.get_or_insert_default());
        set.spec.clone_from(&wanted.spec);
        *set.metadata.generation.get_or_insert(0) += 1;
        let version = self.live.version();
        self.note(format!("OPERATOR: sets {} replicas of {version:?}", self.live.replicas()));
        self.require(version >= before || version >= self.seen_leading, NO_DOWNGRADE);
        self.require(!had_quorum || self.has_quorum(), QUORUM_KEPT);
        Ok(())
    }

    fn confirm_unchanged(&self, seen: &Observed) -> Result<(), Interrupted> {
        let is_unchanged = |node: &Node| {
            self.is_live(node.ordinal, &node.pod)
                && self.live.pods[&node.ordinal].metadata.deletion_timestamp.is_some()
                    == node.is_terminating()
        };
        require_current(self.is_resource_current() && seen.nodes.iter().all(is_unchanged))
    }

    /// `had_quorum` is whether there was a quorum when the pods were observed.
    fn change(
        &mut self,
        spec: &Spec,
        seen: &Observed,
        change: &Change,
        had_quorum: bool,
    ) -> Result<(), Interrupted> {
        match change {
            Change::BeginInit => return self.record_attempt(seen, 1),
            Change::RestartInit(number) => return self.record_attempt(seen, *number),
            Change::Init { .. } => return self.call_init(seen),
            _ => self.before_write()?,
        }
        self.note(format!("OPERATOR: {change}"));
        let mut must_keep_quorum = had_quorum && self.has_quorum();
        let ordinal = |pod: &str| spec.names.ordinal(pod).unwrap();
        match change {
            Change::Replace { pod, outage } => {
                let node = seen.node(ordinal(pod)).unwrap();
                require_current(self.is_live(node.ordinal, &node.pod))?;
                // One or two voters cannot spare one, and the plan tells the user so.
                must_keep_quorum &= !(*outage && self.raft.voters().len() < 3);
                let disk = &self.raft.disks[&node.ordinal];
                let reopens =
                    self.live.keys.iter().chain(&seen.keys).any(|keys| self.opens(keys, disk));
                self.require(
                    reopens || !node.is_unsealed() || self.stored_cluster.is_none(),
                    REOPENS,
                );
                self.delete_pod(node.ordinal);
            }
            Change::StepDown { pod, .. } => {
                require_current(self.raft.leader == Some(ordinal(pod)))?;
                let before = self.raft.leading_version();
                self.raft.step_down(&mut self.rng);
                self.require(self.raft.leading_version() >= before, NO_DOWNGRADE);
            }
            Change::RemovePeer(pod) => {
                if let Some(marks) =
                    seen.marks.as_ref().and_then(|marks| marks.before_removing(pod))
                {
                    self.step(seen, &Step::Mark(Some(marks)))?;
                    self.before_write()?;
                    must_keep_quorum &= self.has_quorum();
                }
                self.raft.remove_peer(ordinal(pod)).ok_or(Interrupted::Failed)?
            }
            Change::Discard { ordinal, .. } => {
                require_current(self.is_claim_live(seen, *ordinal))?;
                self.delete_claim(*ordinal);
                if let Some(node) = seen.node(*ordinal) {
                    self.before_write()?;
                    require_current(self.is_live(*ordinal, &node.pod))?;
                    must_keep_quorum &= self.has_quorum();
                    self.delete_pod(*ordinal);
                }
            }
            other => panic!("the model cannot {other}"),
        }
        self.require(!must_keep_quorum || self.has_quorum(), QUORUM_KEPT);
        Ok(())
    }

    fn is_claim_live(&self, seen: &Observed, ordinal: u32) -> bool {
        self.live.claims.get(&ordinal).and_then(|claim| claim.uid())
            == seen.claim(ordinal).unwrap().object.uid()
    }

    fn patch_pod(&mut self, node: &Node, edit: impl FnOnce(&mut Pod)) -> Result<(), Interrupted> {
        self.before_write()?;
        require_current(self.is_live(node.ordinal, &node.pod))?;
        let pod = self.live.pods.get_mut(&node.ordinal).unwrap();
        edit(Arc::make_mut(pod));
        self.cached.pods.insert(node.ordinal, pod.clone());
        Ok(())
    }

    fn write_record(
        &mut self,
        seen: &Observed,
        edit: impl FnOnce(&mut ConfigMap),
    ) -> Result<(), Interrupted> {
        self.before_write()?;
        let observed = seen.record.as_ref().and_then(|record| record.0.resource_version());
        require_current(
            observed == self.live.record.as_ref().and_then(|live| live.resource_version()),
        )?;
        let version = self.serial();
        let record = Arc::make_mut(self.live.record.get_or_insert_default());
        edit(record);
        record.metadata.resource_version = Some(version);
        self.cached.record.clone_from(&self.live.record);
        Ok(())
    }

    /// Comes before every write. The operator may crash here, or be so slow that Kubernetes and
    /// Vault move on.
    pub fn before_write(&mut self) -> Result<(), Interrupted> {
        self.writes += 1;
        if self.chance(self.odds.crash) {
            self.crash_the_operator();
        } else if self.chance(self.odds.stale_cache / 2.0) {
            self.tick();
        }
        if self.downtime > 0 { Err(Interrupted::Crashed) } else { Ok(()) }
    }
}
