//! Decides the next step of a restore. Its phase goes from none to `Accepted` and `Running`, and then
//! to `Completed` or `Failed`.
//!
//! A Job uploads the snapshot. A forced restore loads one that was made with other unseal keys. Those keys are first
//! staged (copied into the Vault's key Secret beside its own), and promoted to be its own once the data is replaced.

use std::time::Duration;

use k8s_openapi::api::batch::v1::Job;
use operator_core::{Failure, Outcome, backup};

use super::observed::Observed;
use crate::cluster::observed::{Access, Node, Observed as Cluster};
use crate::cluster::plan::{rights, snapshots};
use crate::model::{Keys, Phase, Restore, Spec};
use crate::names::{OLD_SEAL, ORDER, SURVIVOR};
use crate::resources;

/// No watch tells this loop when Vault or the Job changes, so a restore under way is polled.
const POLL: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct Plan {
    pub step: Option<Step>,
    /// What to report if the step succeeds.
    pub outcome: Result<Outcome, Failure>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Notes the restore in the Vault's ConfigMap `NAME-record`. That changes `status.recoveryToken`, so the same
    /// VaultRestore cannot run again if a GitOps tool recreates it.
    Accept,
    /// Copies the snapshot's keys into the Vault's key Secret, beside its own. The text names this
    /// restore and the version of the Secret that they come from.
    StageKeys(String),
    /// Annotates the pods, so that the `cluster` reconciler replaces each once the restore has sealed it.
    AnnotatePods,
    /// Creates the Job, unless it exists already.
    Start(Option<Box<Job>>),
    /// Makes the snapshot's keys the Vault's own.
    PromoteKeys,
    Complete,
    Fail(String),
}

impl From<Step> for Plan {
    fn from(step: Step) -> Self {
        let outcome = match &step {
            Step::Fail(cause) => Err(failed(cause)),
            Step::Complete => Ok(completed()),
            _ => wait("the next step").outcome,
        };
        Self { step: Some(step), outcome }
    }
}

fn wait(awaited: &str) -> Plan {
    let outcome = Outcome::waiting("Restoring", format!("Waiting for {awaited}"));
    Plan { step: None, outcome: Ok(outcome.silent().recheck(POLL)) }
}

fn completed() -> Outcome {
    Outcome::done("Restored", "Vault holds the snapshot's data")
}

fn failed(cause: &str) -> Failure {
    Failure::terminal("RestoreFailed", format!("Cannot restore: {cause}"))
}

pub fn plan(restore: &Restore, observed: &Observed) -> Result<Plan, Failure> {
    if restore.has_ended() {
        let outcome = match (&restore.failure, restore.phase) {
            (None, Some(Phase::Completed)) => Ok(completed()),
            (cause, _) => Err(failed(cause.as_deref().unwrap_or_default())),
        };
        return Ok(Plan { step: None, outcome });
    }
    let Some((spec, cluster)) = &observed.vault else {
        return Ok(Step::Fail(format!("there is no VaultService {}", restore.vault)).into());
    };
    if spec.orders.is_paused {
        return Ok(wait("the VaultService, which is paused"));
    }
    Ok(match restore.phase {
        None => admit(restore, spec, cluster).into(),
        Some(Phase::Accepted) => prepare(restore, spec, cluster, observed)?,
        // Once the Job has started, the restore goes on even if the Secret with the snapshot's keys has gone.
        _ => match stage_keys(restore, cluster, observed) {
            Ok(Some(step)) => step.into(),
            _ => conclude(restore, cluster, observed),
        },
    })
}

/// Accepts a new restore, or fails it for good.
fn admit(restore: &Restore, spec: &Spec, cluster: &Cluster) -> Step {
    // ConfigMap `NAME-record` already names this restore, and the operator was stopped before it stored the phase.
    if cluster.recorded(ORDER) == Some(&restore.id()) {
        return Step::Accept;
    }
    let force = restore.force;
    let refusal = match cluster.record.as_ref().map(|record| record.token(spec)) {
        _ if !cluster.is_raft() => "a restore needs Raft storage",
        token if token.as_ref() != Some(&restore.token) => {
            "spec.token is not the VaultService's status.recoveryToken, so nothing was done"
        }
        _ if cluster.restoring().is_some() => "another restore is under way",
        _ if cluster.is_changing_keys() => "a rekey or a seal migration is under way",
        _ if force && !spec.is_automatic => "force needs spec.unseal, with mode Auto",
        _ if force && cluster.keys_owner().is_some() => {
            "force replaces the keys, and the key Secret was made for another VaultService. \
             Copy its data into a new Secret, and name that in spec.unseal.keysSecret"
        }
        _ if force && spec.snapshots.is_none() && !cluster.awaits_restore(spec) => {
            "force needs spec.snapshots, since the Vault's own data is saved first"
        }
        _ if matches!(cluster.access, Access::Missing) => "the key Secret holds no login",
        _ => return Step::Accept,
    };
    Step::Fail(refusal.into())
}

/// Starts the Job once Vault is healthy. A forced restore first stages the snapshot's keys, waits for
/// a snapshot of the data that it will replace, and annotates the pods.
fn prepare(
    restore: &Restore,
    spec: &Spec,
    cluster: &Cluster,
    observed: &Observed,
) -> Result<Plan, Failure> {
    if observed.job.is_some() {
        return Ok(Step::Start(None).into());
    }
    let is_healthy = cluster.restoring().is_some_and(|first| first.uid == restore.uid)
        && cluster.recorded(SURVIVOR).is_none()
        && !cluster.has_staged_rekey()
        && matches!(cluster.access, Access::Granted(_))
        && cluster.nodes.len() == cluster.replicas() as usize
        && cluster.nodes.iter().all(|node| node.is_unsealed() && !node.is_terminating());
    if !is_healthy {
        return Ok(wait("every pod to be unsealed, and the operator's login to work"));
    }
    if rights::lacks(cluster, |rights| rights.restore && (rights.force || !restore.force)) {
        return Ok(wait(
            "the operator's login to get the right to restore. The VaultService says what hinders it",
        ));
    }
    if restore.force {
        if let Some(step) = stage_keys(restore, cluster, observed)? {
            return Ok(step.into());
        }
        if let Some(need) = snapshots::need(spec, cluster, None) {
            match snapshots::result(spec, cluster, &need) {
                Some(result) => result?,
                None => return Ok(wait("a snapshot of the Vault's own data")),
            }
        }
        if cluster.nodes.iter().any(|node| node.annotation(OLD_SEAL).is_none()) {
            return Ok(Step::AnnotatePods.into());
        }
    }
    let job = resources::restore_job(restore, spec, &cluster.own_image, cluster.tls.ca_key());
    Ok(Step::Start(Some(Box::new(job))).into())
}

/// Stages the snapshot's keys again whenever their Secret changes, until they have been promoted.
/// So a user who gave the wrong keys can correct them in that Secret.
fn stage_keys(
    restore: &Restore,
    cluster: &Cluster,
    observed: &Observed,
) -> Result<Option<Step>, Failure> {
    let (Some(name), Some(own)) = (&restore.keys_secret, &cluster.keys) else { return Ok(None) };
    if own.restored == Some(restore.id()) {
        return Ok(None);
    }
    let unseals_itself = cluster.nodes.iter().any(|node| node.unseals_itself);
    let source = observed.source.as_deref().map(Keys::read).filter(|keys| {
        (unseals_itself || !keys.shares.is_empty())
            && (keys.login.is_some() || keys.root_token.is_some())
    });
    let Some(source) = source else {
        let shares = if unseals_itself { "" } else { "unseal keys, and its " };
        let message = format!(
            "spec.keysSecret: Secret {name} must hold the snapshot's {shares}root token or login"
        );
        return Err(Failure::transient("KeysMissing", message));
    };
    // The Vault's own Secret is the source for a snapshot from before a rekey, and staging changes its version.
    let is_own = observed.vault.as_ref().is_some_and(|(spec, _)| spec.names.keys_secret == *name);
    let tag = format!("{}/{}", restore.id(), if is_own { "own" } else { &source.resource_version });
    Ok((own.staged.as_ref() != Some(&tag)).then_some(Step::StageKeys(tag)))
}

/// Once the Job has ended or gone, finds out from Vault whether the data was replaced.
fn conclude(restore: &Restore, cluster: &Cluster, observed: &Observed) -> Plan {
    let succeeded = match observed.job.as_deref().map(backup::succeeded) {
        Some(None) => {
            let error = observed.job_error.as_ref().map(|error| format!(" ({error})"));
            return wait(&format!("Job {} to end{}", restore.name, error.unwrap_or_default()));
        }
        ending => ending.flatten().unwrap_or_default(),
    };
    let fail = || {
        let unknown =
            "its Job was ended from outside, so the data may or may not be the snapshot's";
        Step::Fail(observed.job_error.clone().unwrap_or(unknown.into()))
    };
    let keys = cluster.keys.as_ref();
    let promoted = keys.is_some_and(|keys| keys.restored == Some(restore.id()));
    let staged = restore.force && keys.is_some_and(|keys| keys.staged.is_some());
    let unsealed = cluster.nodes.iter().all(Node::is_unsealed);
    Plan::from(match cluster.access {
        _ if !succeeded && !promoted && !staged => fail(),
        // Even a Job that was killed may have replaced the data. Vault then rejects our old login.
        Access::Rejected if staged => Step::PromoteKeys,
        Access::Granted(_) if staged && succeeded && unsealed => Step::PromoteKeys,
        Access::Granted(_) if unsealed && (succeeded || promoted) => Step::Complete,
        Access::Granted(_) if unsealed => fail(),
        _ => {
            return wait(
                "Vault to open and take the operator's login. The VaultService says what hinders it",
            );
        }
    })
}
