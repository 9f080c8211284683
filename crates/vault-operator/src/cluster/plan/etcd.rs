//! Decides what storage in etcd needs: how Vault connects and, for a managed etcd, the EtcdCluster.
//!
//! db-inspector generates a managed etcd's certificates. Vault trusts a new CA only after a restart, so the EtcdCluster
//! approves one only once every Vault pod has started with it in its bundle.

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use operator_core::conditions::{self, READY, RECONCILING, STALLED};
use operator_core::{Failure, pki, text};

use super::pods::Pods;
use super::steps::{Decision, Step};
use super::{init, tls};
use crate::cluster::observed::{Node, Observed, State};
use crate::model::{Backend, ExternalEtcd, Spec, set};
use crate::names::{ETCD_TRUST, Names, PREFIX};
use crate::resources::{self, EtcdLink};

/// A name that no CA has, so that none is approved.
const NO_CA: &str = "none";
const DEFAULT_PREFIX: &str = "/vault/";
/// How long Vault may be without a leader before a pod is replaced. It is several times the life of Vault's
/// leader lock in etcd, so a lock that a dead pod held has long expired.
const LOCK_DEADLINE: SignedDuration = SignedDuration::from_mins(2);

pub fn steps(spec: &Spec, seen: &Observed) -> Result<Vec<Step>, Failure> {
    let Backend::Managed(managed) = &seen.backend else { return Ok(Vec::new()) };
    let approved = newest_trusted_ca(seen).unwrap_or_else(|| NO_CA.into());
    let cluster = resources::etcd_cluster(spec, managed, &spec.tls.generated.clone()?, approved);
    let hand_overs = seen.etcd.own_secrets.iter().cloned().map(Step::HandOver);
    Ok(hand_overs.chain([Step::Etcd(managed.members(), cluster.into())]).collect())
}

/// The common name of the newest CA in the client's bundle, once every pod has started with that bundle.
fn newest_trusted_ca(seen: &Observed) -> Option<String> {
    let bundle = &seen.etcd.identity()?.bundle;
    let trust = text::checksum(bundle);
    let is_trusted = seen.nodes.iter().all(|node| node.annotation(ETCD_TRUST) == Some(&trust));
    let authorities = pki::parse_bundle(bundle.as_bytes()).ok().filter(|_| is_trusted)?;
    Some(authorities.iter().max_by_key(|ca| ca.not_before())?.common_name().into())
}

/// What to report while db-inspector has yet to make the client certificate of a managed etcd.
pub fn await_certificate(spec: &Spec, seen: &Observed) -> Option<Decision> {
    if !matches!(seen.backend, Backend::Managed(_)) || seen.etcd.identity().is_some() {
        return None;
    }
    let (secret, cluster) = (spec.names.etcd_client_secret(), spec.names.etcd());
    let message = format!(
        "Waiting for Secret {secret} of EtcdCluster {cluster}, which db-inspector must serve"
    );
    fault(spec, seen).or(Some(Decision::Wait("AwaitingEtcd", message)))
}

/// How Vault connects to etcd: the settings for `vault.hcl`, and those for the pod template. `None` with Raft.
pub fn link(names: &Names, seen: &Observed) -> Result<Option<(ExternalEtcd, EtcdLink)>, Failure> {
    let Some(mut etcd) = seen.backend.etcd(names) else { return Ok(None) };
    let prefix = match (&seen.backend, seen.recorded(PREFIX)) {
        (Backend::Managed(_), Some(recorded)) => recorded.to_owned(),
        // The operator never deletes data in etcd, so each further attempt at init gets a prefix of its own.
        (Backend::Managed(_), None) => match init::attempt(seen) {
            Some(keys) if keys.attempt_number() > 1 => format!("/vault-{}/", keys.attempt),
            _ => DEFAULT_PREFIX.to_owned(),
        },
        _ => set(&etcd.path).unwrap_or(DEFAULT_PREFIX).to_owned(),
    };
    if let Some(recorded) = seen.recorded(PREFIX).filter(|recorded| *recorded != prefix) {
        let message =
            format!("spec.storage.etcd.external.path: the data is under {recorded}. Put it back");
        return Err(Failure::terminal("StorageChangeRefused", message));
    }
    etcd.path = Some(prefix.clone());
    let mut link = EtcdLink { prefix, identity: None, trust: None };
    if let Some(secret) = set(&etcd.tls_secret) {
        let found = &seen.etcd.identity;
        let identity = tls::present("spec.storage.etcd.external.tlsSecret", secret, found)?;
        link.identity = Some((secret.to_owned(), identity.files));
        link.trust = Some(text::checksum(&identity.bundle));
    }
    Ok(Some((etcd, link)))
}

/// Vault's first pod starts only once every member of a managed etcd is ready.
pub fn await_members(spec: &Spec, seen: &Observed) -> Option<Decision> {
    let Backend::Managed(managed) = &seen.backend else { return None };
    let ready = seen.etcd.cluster.as_ref().map_or(0, |cluster| cluster.ready_members());
    if seen.replicas() > 0 || ready >= managed.members() as usize {
        return None;
    }
    let progress = seen.etcd.cluster.as_ref().and_then(|cluster| cluster.message(RECONCILING));
    let why = progress.map_or(", which db-inspector must serve".into(), |text| format!(". {text}"));
    let message = format!("Waiting for the members of EtcdCluster {}{why}", spec.names.etcd());
    fault(spec, seen).or(Some(Decision::Wait("AwaitingEtcd", message)))
}

/// Replaces the standbys one by one if none of them becomes the leader although etcd is healthy.
///
/// After etcd has timed out, a standby can go on renewing Vault's leader lock without knowing that it holds it.
/// Each pod is replaced at most once in an outage, and only if it will be unsealed again without a person's help.
pub fn free_lock(pods: &Pods, now: Timestamp) -> Option<Decision> {
    let Pods { spec, seen, .. } = *pods;
    let ready = conditions::find(&spec.reported.conditions, READY);
    let mut since = ready.filter(|ready| ready.status == "False")?.last_transition_time.0;
    if let Some(cluster) = &seen.etcd.cluster {
        since = since.max(cluster.ready_since()?);
    }
    let waits = |node: &Node| {
        node.state == State::Standby
            && !node.is_terminating()
            && (node.unseals_itself || seen.needs_shares(spec) && !seen.has_bad_shares())
    };
    let is_stuck = !seen.is_raft()
        && seen.nodes.len() == seen.replicas() as usize
        && seen.nodes.iter().all(waits)
        && now.duration_since(since) >= LOCK_DEADLINE;
    let is_older = |node: &&Node| node.pod.creation_timestamp().is_some_and(|made| made.0 < since);
    seen.nodes.iter().find(is_older).filter(|_| is_stuck).map(|node| pods.replace(node))
}

/// Passes on why db-inspector, the operator that runs etcd, cannot go on with the EtcdCluster.
pub fn fault(spec: &Spec, seen: &Observed) -> Option<Decision> {
    let cause = seen.etcd.cluster.as_ref()?.message(STALLED)?;
    let message = format!("EtcdCluster {} is stalled: {cause}", spec.names.etcd());
    Some(Decision::Stop(Failure::transient("EtcdStalled", message)))
}
