//! Decides whether a `RedisFailover` is this operator's to run, and takes a running one through its stages.
//!
//! The *other operator* is spotahome's or a fork, and the *old* pods and objects are those that it made. The
//! *order* is the annotation `take-over`. The *import* makes the new pods replicas of the old master, and its
//! *cut-over* makes one of them master instead.
//!
//! A group is one Redis master and its replicas.
//!
//! | The resource | Then |
//! |---|---|
//! | has a definition that cannot store the status | nothing but an Event |
//! | has had a master of this operator's | it is ours |
//! | has neither pods nor volumes of the other operator's | it is ours, once that operator has had time to show itself |
//! | has volumes of the other operator's, but no pods | wait for a person |
//! | runs under the other operator | wait for the order, check that the operator has stopped, then go through each `Stage` |
//!
//! Up to the cut-over, a restart of the other operator undoes everything: it rewrites its Services, budgets and
//! Sentinels, and the take-over falls back to `Copying`.

mod steps;

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use operator_core::metadata::Entries;
use operator_core::orders::PAUSED;
use operator_core::{Failure, Outcome, conditions, pods};

use super::observed::{Observed, Probe};
use crate::model::import::{OldMaster, Reason};
use crate::model::spotahome::{self, DEFAULT_IMAGE, Order, ROLE, TAKE_OVER};
use crate::model::{Cause, ImportPhase, Stage};
use crate::names::{self, ORDERS};
use crate::resources;
pub use steps::{Plan, Step};

/// The condition that says what a take-over waits for.
pub const TAKEN_OVER: &str = "TakenOver";
/// The reason, and the condition, while the other operator has pods for a group that is ours.
pub const OTHER_OPERATOR: &str = "OtherOperator";
/// The reason while a new resource waits for the other operator to show itself.
pub const STARTING: &str = "Starting";
const CHECKING: &str = "CheckingOperator";
const OPERATOR_RUNNING: &str = "OperatorRunning";

/// The longest wait after a step has failed.
pub const RETRY: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_secs(1);
/// How often to look at a resource that waits for a person. A new annotation wakes the loop at once.
const SLOW_POLL: Duration = Duration::from_mins(1);
/// While spotahome's operator runs, it rewrites every resource's objects within this time.
const OTHER_RESYNC: SignedDuration = SignedDuration::from_secs(40);
/// Unless it is busy, the other operator has made a new resource's StatefulSet within this time.
const OTHER_REACTION: SignedDuration = SignedDuration::from_secs(5);
/// How long kube-proxy gets to take pods out of a Service before they are stopped.
const SERVICE_DELAY: SignedDuration = SignedDuration::from_secs(3);

const REPLACE_DEFINITION: &str = "The installed CustomResourceDefinition cannot store this operator's status, so it leaves this \
    resource alone. To move to it, replace the definition in place, which disturbs no other operator: kubectl apply \
    --server-side --force-conflicts --selector=deckhand/shared --filename=charts/redis-operator/crds.yaml";

type Verdict = Result<Outcome, Failure>;

pub fn plan(observed: &Observed, now: Timestamp) -> Plan {
    let mut planner = Planner { observed, now, steps: Vec::new() };
    let result = planner.run();
    Plan { steps: planner.steps, result, now }
}

struct Planner<'a> {
    observed: &'a Observed,
    now: Timestamp,
    steps: Vec<Step>,
}

impl Planner<'_> {
    fn run(&mut self) -> Verdict {
        let Observed { spec, extras, has_served, .. } = self.observed;
        if spec.deleting {
            return Ok(Outcome::done("Deleting", "It is being deleted").silent());
        }
        if !extras.has_our_definition && *has_served {
            let message = format!("There is no failover. {REPLACE_DEFINITION}");
            return Err(Failure::terminal("ForeignDefinition", message).recheck(RETRY));
        }
        if !extras.has_our_definition {
            return wait_for_person("ForeignDefinition", REPLACE_DEFINITION.into());
        }
        if spec.policy.paused {
            return Ok(Outcome::paused(ORDERS.key(PAUSED)).silent());
        }
        match self.observed.stage() {
            None if *has_served => {
                self.enter(Stage::Done, "This operator has run the group before")
            }
            None if self.observed.old.set.is_none() => self.start_anew(),
            None => self.begin(),
            Some(Stage::Done) => self.run_group(),
            Some(stage) if self.is_committed() || stage == Stage::Retiring => self.finish(stage),
            Some(stage) => self.prepare(stage),
        }
    }

    /// Starts a resource for which the other operator has no StatefulSet.
    fn start_anew(&mut self) -> Verdict {
        let Observed { extras, old, is_other_operator_in_use, .. } = self.observed;
        let pods = old.servers.iter().map(|pod| format!("pod {}", pod.name_any()));
        let mut left = pods.chain(old.claims.iter().map(|claim| format!("volume {claim}")));
        if let Some(left) = left.next().filter(|_| extras.order != Some(Order::Empty)) {
            let message = format!(
                "The other operator has left {left}, which may hold data. To move the data, let that operator start its pods first. \
                 To start without it, annotate this resource with {}=empty",
                ORDERS.key(TAKE_OVER)
            );
            return wait_for_person("OldData", message);
        }
        let patience = if *is_other_operator_in_use { OTHER_RESYNC } else { OTHER_REACTION };
        if extras.order.is_none() && self.now.duration_since(extras.created) < patience {
            let message = "Waiting a moment, in case another operator serves this resource";
            return Ok(Outcome::waiting(STARTING, message).silent().recheck(POLL));
        }
        self.enter(Stage::Done, "No other operator serves this resource")
    }

    /// Starts a take-over, once the user has ordered it. Until then nothing of the other operator's is touched.
    fn begin(&mut self) -> Verdict {
        if let Some(obstacle) = self.obstacle() {
            return wait_for_person("SpecRefused", obstacle);
        }
        if self.observed.extras.order != Some(Order::WithData) {
            let message = format!(
                "Another operator runs this group. To take it over, stop that operator and annotate this resource with {}=true",
                ORDERS.key(TAKE_OVER)
            );
            return wait_for_person("AwaitingOrder", message);
        }
        match self.check_other_operator() {
            Some(waiting) => waiting,
            None => self.enter(Stage::Copying, "Starting new pods beside the old ones"),
        }
    }

    /// What in the spec would stop a take-over. The user should hear of it before they stop the other operator.
    fn obstacle(&self) -> Option<String> {
        let Observed { spec, extras, old, .. } = self.observed;
        let config = spec.config.as_ref().map_or_else(Some, |config| config.refused.as_ref());
        let refusal = spec.fault.as_ref().or(config).map(|failure| failure.message().to_owned());
        let image = &old.set.as_ref()?.image;
        refusal.or((extras.lacks_image && image != DEFAULT_IMAGE).then(|| {
            format!("The servers run {image}, but the default here is {DEFAULT_IMAGE}. Set spec.redis.image")
        }))
    }

    /// What to wait for, unless the other operator is known to have stopped.
    fn check_other_operator(&mut self) -> Option<Verdict> {
        let said = conditions::find(&self.observed.status.conditions, TAKEN_OVER);
        let said = said.map(|said| said.reason.as_str());
        let was_seen = match self.observed.old.probe {
            Probe::NoConfigMap => return None,
            Probe::SetAt(time) if self.now.duration_since(time) >= OTHER_RESYNC => return None,
            Probe::SetAt(_) => said == Some(OPERATOR_RUNNING),
            Probe::Absent => {
                self.steps.push(Step::Probe);
                matches!(said, Some(CHECKING | OPERATOR_RUNNING)) || self.observed.stage().is_some()
            }
        };
        let seconds = OTHER_RESYNC.as_secs();
        let (reason, message) = if was_seen {
            let message = format!(
                "The other operator still writes this group's objects. The take-over goes on {seconds} s after it has stopped"
            );
            (OPERATOR_RUNNING, message)
        } else {
            (CHECKING, format!("Checking for {seconds} s that the other operator has stopped"))
        };
        Some(Ok(Outcome::waiting(reason, message).recheck(RETRY)))
    }

    /// Plans the stages before the cut-over, in which the old master still takes the writes.
    fn prepare(&mut self, stage: Stage) -> Verdict {
        let Observed { extras, old, is_sentinel_ready, .. } = self.observed;
        if stage == Stage::Copying && extras.order != Some(Order::WithData) {
            self.steps.push(Step::Enter(None));
            return wait("Withdrawn", "The take-over was called off");
        }
        if stage < Stage::CuttingOver {
            self.write_source_service();
        }
        if let Some(waiting) = self.check_other_operator() {
            if stage > Stage::Copying {
                self.steps.insert(0, Step::Enter(Some(Stage::Copying)));
            }
            return waiting;
        }
        if stage >= Stage::StoppingSentinels {
            self.write_services();
        }
        let obstacle = self.import_obstacle();
        match stage {
            Stage::CuttingOver => {
                wait("CuttingOver", obstacle.as_deref().unwrap_or("The old master hands over"))
            }
            // While the import cannot go on, the old Sentinels are the group's only failover.
            _ if obstacle.is_some() => wait("Copying", &obstacle.unwrap_or_default()),
            Stage::Copying => {
                self.delete_budgets();
                self.enter(Stage::Redirecting, "The new pods are in sync with the old master")
            }
            Stage::Redirecting if !is_sentinel_ready || self.route().is_none() => {
                wait("Redirecting", "Waiting for a new pod that answers Sentinel clients")
            }
            Stage::Redirecting => {
                self.write_services();
                self.enter(Stage::StoppingSentinels, "The Services lead to the new pods")
            }
            _ if old.wanted_sentinels > 0 || old.sentinels > 0 => {
                if old.wanted_sentinels > 0 && self.have_services_moved() {
                    self.steps.push(Step::StopSentinels);
                }
                wait("StoppingSentinels", "Waiting for the old Sentinels to stop")
            }
            _ => self.enter(Stage::CuttingOver, "The old Sentinels have stopped"),
        }
    }

    /// Plans the stages from the cut-over on. They go on even if the other operator returns or the order is removed.
    fn finish(&mut self, stage: Stage) -> Verdict {
        let Observed { spec, status, old, .. } = self.observed;
        // The user has forced a promotion, so the stages in between are skipped.
        if stage < Stage::CuttingOver {
            self.delete_budgets();
            return self.enter(Stage::CuttingOver, "A new pod was made master");
        }
        self.write_services();
        if old.wanted_sentinels > 0 {
            self.steps.push(Step::StopSentinels);
        }
        if self.import_phase() == Some(ImportPhase::CuttingOver) {
            return wait("CuttingOver", "The old master hands over");
        }
        let labelled = old.servers.iter().filter(|pod| pod.labels().contains_key(ROLE));
        self.steps.extend(labelled.map(|pod| Step::Unlabel(pod.name_any())));
        if stage != Stage::Retiring {
            return match self.import_phase() {
                Some(ImportPhase::Done) => self.enter(Stage::Retiring, "A new pod is master"),
                _ => wait("CuttingOver", "The old master hands over"),
            };
        }
        if old.set.as_ref().is_some_and(|set| set.replicas > 0) {
            if !self.has_all_the_data() {
                let message = format!(
                    "The old servers may hold data that the new master lacks, because it was promoted by force, lost its data \
                     or was not followed by the old master. Save what you need, and then scale StatefulSet {} to zero",
                    spotahome::servers(&spec.name)
                );
                return wait_for_person("OldData", message);
            }
            // The old pods may have no volumes, and must not be the only other copy when they go.
            let has_copy = status.topology.as_ref().is_some_and(|record| {
                spec.policy.replicas == 1 || record.in_sync().next().is_some()
            });
            if has_copy && self.have_services_moved() {
                self.steps.push(Step::StopServers);
            }
        } else if old.servers.is_empty() {
            return self
                .enter(Stage::Done, "The old servers have stopped, and their volumes are kept");
        }
        wait("Retiring", "Stopping the old servers, once a new replica is in sync")
    }

    /// Whether the master's data is still what the cut-over gave it, and the old master has taken no write since.
    fn has_all_the_data(&self) -> bool {
        let status = &self.observed.status;
        let old_master = status.import.as_ref().and_then(|import| import.old_master);
        // `status.topology.generation` rises whenever the data is lost or in doubt.
        status
            .topology
            .as_ref()
            .is_some_and(|record| record.generation == 1 && record.reason != Cause::Forced)
            && matches!(old_master, Some(OldMaster::Replica | OldMaster::ReadOnly))
    }

    fn delete_budgets(&mut self) {
        let budgets = self.observed.old.budgets.iter().cloned().map(Box::new);
        self.steps.extend(budgets.map(Step::DeleteBudget));
    }

    /// Keeps the Services of a group that is ours.
    fn run_group(&mut self) -> Verdict {
        let Observed { spec, services, old, .. } = self.observed;
        self.write_services();
        let unwanted = [
            Some(spotahome::source_service(&spec.name)),
            spec.pod.exporter.is_none().then(|| spotahome::servers(&spec.name)),
        ];
        let unwanted = unwanted.iter().flatten().filter_map(|name| services.get(name).cloned());
        self.steps.extend(unwanted.map(Step::DeleteService));
        if old.set.as_ref().is_some_and(|set| set.replicas > 0) {
            let [servers, sentinels] =
                [spotahome::servers, spotahome::sentinels].map(|name| name(&spec.name));
            let message = format!(
                "This operator runs the group, but another has pods for it too, and may take its clients. Remove that \
                 operator, and scale StatefulSet {servers} and Deployment {sentinels} to zero"
            );
            return Err(Failure::terminal(OTHER_OPERATOR, message));
        }
        Ok(Outcome::done("Served", "The Services are in place").silent())
    }

    /// Writes the Services that applications know. A Service that the user made stays as it is, since it selects the
    /// pods by labels that the new ones have too.
    fn write_services(&mut self) {
        let Observed { spec, extras, other_services, .. } = self.observed;
        for service in resources::spotahome::services(spec, extras, self.route()) {
            match other_services.get(&service.name_any()) {
                Some(false) => continue,
                Some(true) => self.steps.push(Step::Adopt(service.name_any())),
                None => {}
            }
            self.steps.push(Step::Write(Box::new(service)));
        }
    }

    /// Points the import at an old server. A replica leads the import on to its master, so the choice
    /// changes only when the chosen pod is not ready.
    fn write_source_service(&mut self) {
        let Observed { spec, extras, old, .. } = self.observed;
        let selector = self.selector_of(&spotahome::source_service(&spec.name));
        let current = selector.as_ref().and_then(|selector| selector.get(names::POD_NAME));
        let rank = |pod: &&Pod| {
            let is_master = pod.labels().get(ROLE).is_some_and(|role| role == names::MASTER);
            (pods::is_ready(pod), pod.metadata.name.as_ref() == current, is_master)
        };
        if let Some(pod) = old.servers.iter().max_by_key(rank) {
            let service = resources::spotahome::source(spec, extras, &pod.name_any());
            self.steps.push(Step::Write(Box::new(service)));
        }
    }

    /// Where the group's own master Service leads: to the import's proxy, and after the cut-over to the master.
    fn route(&self) -> Option<Entries> {
        self.selector_of(&names::master_service(&self.observed.spec.name))
    }

    fn selector_of(&self, service: &str) -> Option<Entries> {
        self.observed.services.get(service)?.spec.as_ref()?.selector.clone()
    }

    fn import_phase(&self) -> Option<ImportPhase> {
        self.observed.status.import.as_ref().map(|import| import.phase)
    }

    /// Whether the old master may have given up its role.
    fn is_committed(&self) -> bool {
        use ImportPhase::{CuttingOver, Done, Finishing};
        matches!(self.import_phase(), Some(CuttingOver | Finishing | Done))
    }

    /// What keeps the import from a cut-over, apart from the old Sentinels.
    fn import_obstacle(&self) -> Option<String> {
        let Some(said) = conditions::find(&self.observed.status.conditions, names::IMPORTED) else {
            return Some("Waiting for the new pods".into());
        };
        let is_ready = self.observed.status.import.as_ref().is_some_and(|import| {
            import.phase == ImportPhase::Following
                && matches!(import.reason, Some(Reason::ReadyToCutOver | Reason::SentinelsWatching))
        });
        (!is_ready).then(|| said.message.clone())
    }

    /// Whether kube-proxy has had time to apply the changes with which this stage began.
    fn have_services_moved(&self) -> bool {
        let take_over = self.observed.status.take_over.as_ref();
        // The stored time is rounded down to a second.
        take_over.is_some_and(|stage| self.now.duration_since(stage.since.0) > SERVICE_DELAY)
    }

    fn enter(&mut self, stage: Stage, message: &str) -> Verdict {
        self.steps.push(Step::Enter(Some(stage)));
        let reason = match stage {
            Stage::Copying => "Copying",
            Stage::Redirecting => "Redirecting",
            Stage::StoppingSentinels => "StoppingSentinels",
            Stage::CuttingOver => "CuttingOver",
            Stage::Retiring => "Retiring",
            Stage::Done => "Served",
        };
        Ok(Outcome::waiting(reason, message).recheck(Duration::ZERO))
    }
}

fn wait(reason: &'static str, message: &str) -> Verdict {
    Ok(Outcome::waiting(reason, message).recheck(POLL))
}

fn wait_for_person(reason: &'static str, message: String) -> Verdict {
    Ok(Outcome::waiting(reason, message).recheck(SLOW_POLL))
}
