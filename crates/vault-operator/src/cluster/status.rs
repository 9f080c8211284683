//! Turns what was observed, and how the reconcile ended, into a VaultService's status and conditions.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use operator_core::conditions::{Conditions, READY, UNSUPPORTED_FIELDS};
use operator_core::orders::ORDER_IGNORED;
use operator_core::{Verdict, backup, mark, pods, refusal};

use super::observed::{Access, Applied, Node, Observed, State};
use super::plan::{self, escrow, key_orders, keys, recovery, refusals, root_token, tls};
use crate::api::{RaftStatus, Status, TlsStatus, VaultStatus};
use crate::model::import::ImportPhase;
use crate::model::{KeyCheck, PodPolicy, RootToken, Spec, Split};
use crate::names::{CLIENT_PORT, CLUSTER_ID, PLAIN_PORT, RECOVER_FROM, SURVIVOR};
use crate::resources::hcl;

/// A condition that the operator's first release wrote. It would stay in a stored status for ever if it were not removed.
const RETIRED: &str = "SnapshotHealthy";

/// `seen` is `None` if observing failed. What was last reported about the pods then stays.
pub fn update(
    status: &mut Status,
    spec: &Spec,
    seen: Option<&Observed>,
    applied: &Applied,
    verdict: &Verdict,
    now: Timestamp,
) {
    status.observed_generation = spec.generation.unwrap_or_default();
    status.state = Some(verdict.reason.to_owned());
    // While the pods of coreos/vault-operator, which this operator replaces, still run, the status fields that it wrote
    // are left alone.
    let seen = seen.filter(|seen| !seen.legacy);
    if let Some(seen) = seen {
        set_fields(status, spec, seen);
    }
    let initialized = status.initialized == Some(true);
    let conditions = &mut Conditions::new(&mut status.conditions, spec.generation, now);
    conditions.remove(RETIRED);
    if let Some(monitor) = applied.monitor {
        monitor.report(conditions, "ServiceMonitor");
    }
    if let Some(seen) = seen {
        let mut set = |type_, (is_true, reason, message): (bool, &str, &str)| {
            conditions.set(type_, is_true, reason, message);
        };
        let serving = serving(spec, seen).map(|node| format!("Pod {} is active", node.name));
        let ready = match &serving {
            Some(message) => (true, "Serving", message.as_str()),
            None if verdict.failed() => (false, verdict.reason, verdict.message.as_str()),
            None if seen.is_importing() => (false, "Importing", "spec.importFrom is not done"),
            None => (false, "NoActivePod", "No pod is active and ready"),
        };
        set(READY, ready);
        match initialized {
            true => set("Initialized", (true, "Initialized", "Vault has been initialised")),
            false => {
                set("Initialized", (false, "NotInitialized", "Vault has not been initialised"))
            }
        }
        match tls::mount(spec, seen, now) {
            Ok(Some(_)) => set("TLSReady", (true, "Valid", "The server certificate is valid")),
            Ok(None) => set("TLSReady", (false, "NotIssued", "There is no valid certificate yet")),
            Err(failure) => set("TLSReady", (false, failure.reason(), failure.message())),
        }
        match degradation(seen).filter(|_| initialized) {
            Some((reason, message)) => set("Degraded", (true, reason, &message)),
            None => set("Degraded", (false, "NotDegraded", "No initialised pod is missing")),
        }
        backup::set_condition(conditions, snapshot_failure(spec, seen).as_ref());
        backup::set_proof_condition(conditions, spec.proof.as_ref(), status.proof.as_ref(), now);
        if seen.grants.is_some() {
            conditions.raise(
                "LoginOutdated",
                "RootTokenNeeded",
                plan::rights::complaint(spec, seen),
            );
        }
        keys_valid(conditions, spec, seen);
        keys_escrowed(conditions, spec, seen);
        imported(conditions, spec, seen, verdict);
        conditions.raise("PlainHTTP", "Enabled", plain_listener(spec));
        recovering(conditions, spec, seen);
        conditions.raise(UNSUPPORTED_FIELDS, "Ignored", ignored_settings(spec, seen));
        conditions.raise("UnsafeDefaults", "MetricsOpen", open_metrics(spec, seen));
        refusal::set_condition(conditions, &refusals::refusals(seen));
        let alarm = plan::mark::alarm(spec, seen).or_else(|| seen.etcd.alarm());
        mark::set_condition(conditions, alarm.as_ref());
    }
    let ignored = spec.orders.ignored.clone().or_else(|| key_orders::ignored(spec, seen?));
    conditions.raise(ORDER_IGNORED, "Misspelt", ignored);
    conditions.conclude(verdict);
}

fn snapshot_failure(spec: &Spec, seen: &Observed) -> Option<String> {
    spec.snapshots.as_ref()?;
    if seen.active().is_some() && matches!(seen.access, Access::Missing) {
        return Some(format!("Snapshots need a login in Secret {}", spec.names.keys_secret));
    }
    spec.reported.snapshots.as_ref()?.failure.clone()
}

/// While there is no active pod to check the keys on, the condition keeps its last value.
fn keys_valid(conditions: &mut Conditions, spec: &Spec, seen: &Observed) {
    const TYPE: &str = "KeysValid";
    match (keys::refusal(spec, seen), seen.key_check) {
        _ if !seen.needs_shares(spec) => conditions.remove(TYPE),
        (Some(failure), _) => conditions.set(TYPE, false, failure.reason(), failure.message()),
        (None, Some(KeyCheck::Opens)) => {
            conditions.set(TYPE, true, "Tested", "The stored unseal keys open this Vault");
        }
        (None, Some(KeyCheck::RekeyUnderWay)) => {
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

fn imported(conditions: &mut Conditions, spec: &Spec, seen: &Observed, verdict: &Verdict) {
    const TYPE: &str = "Imported";
    match plan::import::status(spec, seen).map(|import| import.phase) {
        Some(ImportPhase::Done) if spec.import.is_some() => {
            let message =
                "This Vault has taken over. Stop the source's servers, and keep them stopped";
            conditions.set(TYPE, true, "Imported", message);
        }
        None if spec.import.is_some() => {
            let message = "This Vault has data of its own, so spec.importFrom has no effect";
            conditions.set(TYPE, false, "NotNew", message);
        }
        Some(ImportPhase::Done) | None => conditions.remove(TYPE),
        Some(_) => conditions.set(TYPE, false, verdict.reason, &verdict.message),
    }
}

fn plain_listener(spec: &Spec) -> Option<String> {
    spec.tls.also_plain.then(|| {
        format!("Port {PLAIN_PORT} serves without TLS. Remove spec.TLS.alsoPlainHTTP once every client uses https")
    })
}

fn keys_escrowed(conditions: &mut Conditions, spec: &Spec, seen: &Observed) {
    const TYPE: &str = "KeysEscrowed";
    match spec.escrow.as_ref().map(|_| escrow::shortfall(spec, seen)) {
        None => conditions.remove(TYPE),
        Some(None) => conditions.set(
            TYPE,
            true,
            "Encrypted",
            "The current keys are encrypted to the recipients",
        ),
        Some(Some((reason, message))) => conditions.set(TYPE, false, reason, &message),
    }
}

fn recovering(conditions: &mut Conditions, spec: &Spec, seen: &Observed) {
    const TYPE: &str = "Recovering";
    let survivor = seen.recorded(SURVIVOR).map(|pod| format!("Recovering from pod {pod} alone"));
    if survivor.is_some() || !recovery::has_stale_order(spec, seen) {
        return conditions.raise(TYPE, "Ordered", survivor);
    }
    let message =
        format!("{RECOVER_FROM} is ignored: it must be a pod, a slash and status.recoveryToken");
    conditions.set(TYPE, false, "TokenMismatch", &message);
}

/// The active pod, provided that clients can reach it, it has all of the data, and its keys are stored.
fn serving<'a>(spec: &Spec, seen: &'a Observed) -> Option<&'a Node> {
    let node = seen.active().filter(|node| pods::is_ready(&node.pod) && !seen.is_importing())?;
    let indexes = node.progress.zip(seen.marks.as_ref());
    let is_behind = indexes.is_some_and(|(own, marks)| own.committed < marks.index());
    (!is_behind && !seen.awaits_keys(spec) && !seen.awaits_restore(spec)).then_some(node)
}

fn set_fields(status: &mut Status, spec: &Spec, seen: &Observed) {
    let count = |count| i32::try_from(count).unwrap_or(i32::MAX);
    let pods = |is_listed: &dyn Fn(&Node) -> bool| {
        let listed = seen.nodes.iter().filter(|node| is_listed(node));
        Some(listed.map(|node| node.name.clone()).collect())
    };
    status.vault_status = Some(VaultStatus {
        active: Some(seen.active().map(|node| node.name.clone()).unwrap_or_default()),
        standby: pods(&|node| node.state == State::Standby),
        sealed: pods(&|node| node.answers() && !node.is_unsealed()),
    });
    status.updated_nodes = pods(&|node| node.answers() && seen.has_image(node));
    status.replicas = Some(count(seen.nodes.len()));
    status.selector = Some(spec.names.selector_text());
    if seen.stateful_set.is_some() {
        status.phase = Some("Running".into());
        status.service_name = Some(spec.names.name.clone());
        status.client_port = Some(CLIENT_PORT.into());
        status.image = seen.image().map(str::to_owned);
        status.storage = seen.storage_in_use.clone();
    }
    status.initialized = Some(false);
    // A cluster ID in the status rules out init for good, so none is taken from an attempt that may be repeated.
    if !seen.awaits_keys(spec) {
        let live = seen.active().and_then(|node| node.cluster_id.clone());
        let stamped = || seen.stamps(CLUSTER_ID).next().map(str::to_owned);
        status.cluster_id = live.or(spec.reported.cluster_id.clone()).or_else(stamped);
        status.initialized =
            Some(seen.has_history(spec) || seen.nodes.iter().any(Node::is_initialized));
    }
    status.raft = seen.peers.as_ref().map(|peers| {
        let voters = peers.iter().filter(|peer| peer.voter);
        let mut voters: Vec<_> = voters.map(|peer| peer.name.clone()).collect();
        voters.sort();
        RaftStatus { voters, failure_tolerance: count(seen.failure_tolerance()) }
    });
    status.recovery_token = seen.record.as_ref().map(|record| record.token(spec));
    status.root_token_expires = root_token::expiry(spec, seen).map(Time);
    status.import = plan::import::status(spec, seen);
    status.tls = seen.certificate_end().map(|end| TlsStatus { not_after: Time(end) });
}

/// The reason and the message of `Degraded`, if it is true.
fn degradation(seen: &Observed) -> Option<(&'static str, String)> {
    let up = seen.nodes.iter().filter(|node| node.is_unsealed()).count();
    let two = "Two Raft nodes need each other, so they tolerate no failure. Set spec.nodes to 3";
    match seen.replicas() as usize {
        wanted if up < wanted => Some(("PodsDown", format!("{up} of {wanted} pods are unsealed"))),
        2 if seen.is_raft() => Some(("NoFailureTolerance", two.into())),
        _ => None,
    }
}

fn ignored_settings(spec: &Spec, seen: &Observed) -> Option<String> {
    let sentences = [
        seen.user_config.as_ref().and_then(|user| hcl::replaced(spec, user, seen.is_raft())),
        other_configuration(&spec.pod),
        split(spec, seen),
        kept_root_token(spec, seen),
    ];
    sentences.into_iter().flatten().reduce(|first, second| format!("{first}. {second}"))
}

/// Only the official image's entrypoint script reads this variable and this folder, and the pods do not run it.
fn other_configuration(pod: &PodPolicy) -> Option<String> {
    let has_variable =
        pod.env.iter().flatten().any(|variable| variable.name == "VAULT_LOCAL_CONFIG");
    let mut mounts = pod.volume_mounts.iter().flatten();
    let has_folder = mounts.any(|mount| mount.mount_path.trim_end_matches('/') == "/vault/config");
    let message = "Vault reads no configuration from VAULT_LOCAL_CONFIG or /vault/config, only that of spec.configMapName";
    (has_variable || has_folder).then(|| message.into())
}

fn split(spec: &Spec, seen: &Observed) -> Option<String> {
    let Split { shares, threshold } = seen.active()?.split?;
    let differs = |wanted: Option<i32>, actual| wanted.is_some_and(|wanted| wanted != actual);
    let unseal = spec.unseal.as_ref()?;
    (differs(unseal.shares, shares) || differs(unseal.threshold, threshold)).then(|| {
        format!(
            "spec.unseal.shares and threshold apply only at init and at the order rekey. The key has {shares} shares, of which it takes {threshold}"
        )
    })
}

fn kept_root_token(spec: &Spec, seen: &Observed) -> Option<String> {
    let users_own = seen.keys.as_ref().filter(|keys| keys.progress.is_none())?;
    let message = "spec.unseal.rootToken: the operator revokes none from a key Secret that it did not make for this resource";
    (spec.root_token == Some(RootToken::Revoke) && users_own.root_token.is_some())
        .then(|| message.into())
}

/// Pods from the operator's first release serve metrics without a token. The operator does not replace them unasked if
/// that would cause an outage, so it tells the user to.
fn open_metrics(spec: &Spec, seen: &Observed) -> Option<String> {
    let node = seen.nodes.iter().find(|node| !node.checks_files())?;
    Some(format!(
        "Pod {} is from an earlier release, and serves Vault's metrics on port 8200 with no token. \
         Unless a rollout is under way, run kubectl rollout restart statefulset/{}",
        node.name, spec.names.name
    ))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use kube::ResourceExt;
    use serde_json::json;

    use super::*;
    use crate::names::CHECKED;
    use crate::tests::fixtures::{Cluster, from};

    #[test]
    fn all_settings_that_have_no_effect_are_reported_together() {
        let mut cluster = Cluster::running(0);
        assert_eq!(ignored_settings(&cluster.spec(), &cluster.seen), None);
        cluster.seen.user_config = Some("api_addr = \"a\"".into());
        cluster.node(0).split = Some(Split { shares: 1, threshold: 1 });
        cluster.vault.spec.unseal = from(json!({ "shares": 7 }));
        let pod = json!({ "env": [{ "name": "VAULT_LOCAL_CONFIG" }] });
        cluster.vault.spec.pod = from(pod);
        let message = ignored_settings(&cluster.spec(), &cluster.seen).unwrap();
        for named in ["api_addr", "VAULT_LOCAL_CONFIG", "spec.unseal.shares"] {
            assert!(message.contains(named), "{message}");
        }
    }

    #[test]
    fn a_pod_that_serves_metrics_without_a_token_is_named() {
        let mut cluster = Cluster::running(0);
        assert_eq!(open_metrics(&cluster.spec(), &cluster.seen), None);
        Arc::make_mut(&mut cluster.node(1).pod).annotations_mut().remove(CHECKED);
        assert!(open_metrics(&cluster.spec(), &cluster.seen).unwrap().starts_with("Pod v-1 "));
    }
}
