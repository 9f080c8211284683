//! Turns what was seen, and how the reconcile ended, into the status. Pure.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use operator_core::conditions::{Conditions, READY};
use operator_core::{Verdict, backup, mark, pods, refusal};

use crate::api::{RaftStatus, Status, TlsStatus, VaultService, VaultStatus};
use crate::names::{self, CLIENT_PORT, CLUSTER_ID, Names, RECOVER_FROM, SURVIVOR};
use crate::notices;
use crate::observe::{Access, Node, Observed, State};
use crate::orders;
use crate::plan::{self, recovery, refusals, tls};
use crate::shares::Fit;

const ORDERS_IGNORED: &str = "OrdersIgnored";

pub fn update(
    status: &mut Status,
    vault: &VaultService,
    seen: Option<&Observed>,
    verdict: &Verdict,
    now: Timestamp,
) {
    let generation = vault.metadata.generation;
    status.observed_generation = generation.unwrap_or_default();
    status.state = Some(verdict.reason.to_owned());
    // Beside the original operator's pods, the fields that it wrote are the true ones.
    let seen = seen.filter(|seen| !seen.legacy);
    if let Some(seen) = seen {
        facts(status, vault, seen);
    }
    let initialized = status.initialized == Some(true);
    let snapshots = status.snapshots.clone().unwrap_or_default();
    let mut conditions = Conditions::new(&mut status.conditions, generation, now);
    if let Some(seen) = seen {
        match serving(vault, seen) {
            Some(node) => {
                conditions.set(READY, true, "Serving", &format!("Pod {} is active", node.name))
            }
            None if verdict.failed() => {
                conditions.set(READY, false, verdict.reason, &verdict.message)
            }
            None => conditions.set(READY, false, "NoActivePod", "No pod is active and ready"),
        }
        match initialized {
            true => {
                conditions.set("Initialized", true, "Initialized", "Vault has been initialised")
            }
            false => conditions.set(
                "Initialized",
                false,
                "NotInitialized",
                "Vault has not been initialised",
            ),
        }
        match tls::mount(vault, seen, now) {
            Ok(Some(_)) => {
                conditions.set("TLSReady", true, "Valid", "The server certificate is valid")
            }
            Ok(None) => {
                conditions.set("TLSReady", false, "NotIssued", "There is no valid certificate yet")
            }
            Err(failure) => conditions.set("TLSReady", false, failure.reason(), failure.message()),
        }
        match degradation(seen).filter(|_| initialized) {
            Some((reason, message)) => conditions.set("Degraded", true, reason, &message),
            None => {
                conditions.set("Degraded", false, "NotDegraded", "No initialised pod is missing")
            }
        }
        snapshot_health(&mut conditions, vault, seen, &snapshots);
        keys_valid(&mut conditions, vault, seen);
        recovering(&mut conditions, vault, seen);
        notices::set(&mut conditions, vault, seen);
        refusal::set_condition(&mut conditions, &refusals::refusals(seen));
        let in_etcd = || seen.etcd.cluster.as_ref()?.alarm();
        let alarm = plan::mark::alarm(vault, seen).or_else(in_etcd);
        mark::set_condition(&mut conditions, alarm.as_ref());
    }
    match orders::ignored(vault) {
        Some(message) => conditions.set(ORDERS_IGNORED, true, "Misspelt", &message),
        None => conditions.remove(ORDERS_IGNORED),
    }
    conditions.conclude(verdict);
}

fn snapshot_health(
    conditions: &mut Conditions,
    vault: &VaultService,
    seen: &Observed,
    last: &backup::Status,
) {
    const TYPE: &str = "SnapshotHealthy";
    match (&last.failure, &last.file) {
        _ if vault.spec.snapshots.is_none() => conditions.remove(TYPE),
        _ if seen.active().is_some() && matches!(seen.access, Access::Missing) => {
            let message = format!("Snapshots need a login in Secret {}", names::keys_secret(vault));
            conditions.set(TYPE, false, "CredentialsMissing", &message);
        }
        (Some(failure), _) => conditions.set(TYPE, false, "SnapshotFailed", failure),
        (None, Some(file)) => {
            conditions.set(TYPE, true, "Stored", &format!("The last snapshot is {file}"))
        }
        (None, None) => conditions.unknown(TYPE, "NoSnapshot", "No snapshot has been taken yet"),
    }
}

/// With no pod to ask, the last result stays.
fn keys_valid(conditions: &mut Conditions, vault: &VaultService, seen: &Observed) {
    const TYPE: &str = "KeysValid";
    match (plan::keys::refusal(vault, seen), seen.shares) {
        _ if !seen.needs_shares(vault) => conditions.remove(TYPE),
        (Some(failure), _) => conditions.set(TYPE, false, failure.reason(), failure.message()),
        (None, Some(Fit::Opens)) => {
            conditions.set(TYPE, true, "Tested", "The stored unseal keys open this Vault");
        }
        (None, Some(Fit::RekeyUnderWay)) => {
            let message = "The unseal keys are not tested while someone's rekey is under way";
            conditions.unknown(TYPE, "RekeyUnderWay", message);
        }
        (None, Some(_)) => {
            let message = "Vault refuses the test of the unseal keys. On etcd it may need a login";
            conditions.unknown(TYPE, "Untestable", message);
        }
        (None, None) => {}
    }
}

fn recovering(conditions: &mut Conditions, vault: &VaultService, seen: &Observed) {
    const TYPE: &str = "Recovering";
    match seen.recorded(SURVIVOR) {
        Some(pod) => {
            conditions.set(TYPE, true, "Ordered", &format!("Recovering from pod {pod} alone"))
        }
        None if recovery::has_stale_order(vault, seen) => {
            let message = format!(
                "{RECOVER_FROM} is ignored: it must be a pod, a slash and status.recoveryToken"
            );
            conditions.set(TYPE, false, "TokenMismatch", &message);
        }
        None => conditions.remove(TYPE),
    }
}

/// The active pod, once clients can reach it and its keys are safe.
fn serving<'a>(vault: &VaultService, seen: &'a Observed) -> Option<&'a Node> {
    seen.active().filter(|node| {
        let is_behind = node
            .progress
            .zip(seen.marks.as_ref())
            .is_some_and(|(own, marks)| own.committed < marks.index());
        pods::is_ready(&node.pod)
            && !is_behind
            && !seen.awaits_keys(vault)
            && !seen.awaits_restore(vault)
    })
}

fn facts(status: &mut Status, vault: &VaultService, seen: &Observed) {
    let names = Names::of(vault);
    let pods = |keep: &dyn Fn(&Node) -> bool| {
        let kept = seen.nodes.iter().filter(|node| keep(node));
        Some(kept.map(|node| node.name.clone()).collect())
    };
    status.vault_status = Some(VaultStatus {
        active: Some(seen.active().map(|node| node.name.clone()).unwrap_or_default()),
        standby: pods(&|node| node.state == State::Standby),
        sealed: pods(&|node| node.answers() && !node.is_unsealed()),
    });
    status.updated_nodes = pods(&|node| node.answers() && seen.has_image(node));
    status.replicas = Some(count(seen.nodes.len()));
    status.selector = Some(names.selector_text());
    if seen.workload.is_some() {
        status.phase = Some("Running".into());
        status.service_name = Some(names.name);
        status.client_port = Some(CLIENT_PORT.into());
        status.image = seen.image().map(str::to_owned);
        status.storage = seen.storage_in_use.clone();
    }
    status.initialized = Some(false);
    // A cluster ID rules out init for good, so one from an attempt that may be repeated is not recorded.
    if !seen.awaits_keys(vault) {
        let live = seen.active().and_then(|node| node.cluster_id.as_deref());
        let stamped = || seen.stamps(CLUSTER_ID).next();
        status.cluster_id = live.or(vault.cluster_id()).or_else(stamped).map(str::to_owned);
        status.initialized =
            Some(seen.has_history(vault) || seen.nodes.iter().any(Node::is_initialized));
    }
    status.raft = seen.peers.as_ref().map(|peers| {
        let voters = peers.iter().filter(|peer| peer.voter);
        let mut voters: Vec<_> = voters.map(|peer| peer.name.clone()).collect();
        voters.sort();
        RaftStatus { voters, failure_tolerance: count(seen.failure_tolerance()) }
    });
    status.recovery_token =
        seen.record.as_ref().filter(|_| seen.is_raft()).map(|it| it.token(vault));
    status.tls = seen.certificate_end().map(|end| TlsStatus { not_after: Time(end) });
}

fn degradation(seen: &Observed) -> Option<(&'static str, String)> {
    let up = seen.nodes.iter().filter(|node| node.is_unsealed()).count();
    match seen.replicas() as usize {
        wanted if up < wanted => Some(("PodsDown", format!("{up} of {wanted} pods are unsealed"))),
        2 if seen.is_raft() => Some((
            "NoFailureTolerance",
            "Two Raft nodes need each other, so they tolerate no failure. Set spec.nodes to 3"
                .into(),
        )),
        _ => None,
    }
}

fn count(count: usize) -> i32 {
    i32::try_from(count).unwrap_or(i32::MAX)
}
