//! Storage in etcd: where Vault finds it, and for a managed one its certificates and its EtcdCluster.
//!
//! etcd and Vault reread a certificate at once, but trust a new CA only after a restart. So the next CA
//! signs nothing until every member and every pod has started with it.

use jiff::{SignedDuration, Timestamp};
use operator_core::conditions::{self, READY};
use operator_core::{Failure, pki, text};

use super::{CaStep, Decision, Fleet, Step, tls};
use crate::api::{ExternalEtcd, VaultService, set};
use crate::etcd::Side;
use crate::names::{ETCD_TRUST, Names, PREFIX};
use crate::observe::{Node, Observed, State};
use crate::resources::EtcdLink;
use crate::spec::Certificates;
use crate::storage::Backend;
use crate::tls::Ca;

const DEFAULT_PREFIX: &str = "/vault/";
/// Several times the life of the lock in etcd, which a pod that has gone stops renewing.
const LOCK_DEADLINE: SignedDuration = SignedDuration::from_mins(2);

pub fn steps(vault: &VaultService, seen: &Observed, now: Timestamp) -> Result<Vec<Step>, Failure> {
    let Backend::Managed(managed) = &seen.backend else { return Ok(Vec::new()) };
    let (names, wanted) = (Names::of(vault), Certificates::of(vault, &seen.domain)?);
    let Some(authorities) = tls::usable(&seen.etcd.authorities, &Ca::Etcd.secret(&names))? else {
        return Ok(vec![Step::Ca(Ca::Etcd, CaStep::Create(wanted.ca_lifetime))]);
    };
    let (signer, bundle) = (&authorities.signer, pki::bundle_pem(&authorities.bundle()));
    let issue = |side: Side| {
        let dns_names = side.dns_names(&names, &seen.domain);
        let wanted = Certificates { dns_names, ip_addresses: Vec::new(), ..wanted.clone() };
        let due = seen.etcd.identity(side).is_none_or(|identity| {
            identity.bundle != bundle || tls::is_due(&identity.certificate, signer, &wanted, now)
        });
        due.then_some(Step::IssueEtcd(side, wanted))
    };
    let mut steps: Vec<_> = Side::ALL.into_iter().filter_map(issue).collect();
    let trust = text::checksum(&bundle);
    let trusted = steps.is_empty()
        && seen.etcd.cluster.as_ref().is_some_and(|cluster| cluster.trusts(&bundle))
        && seen.nodes.iter().all(|node| node.annotation(ETCD_TRUST) == Some(&trust));
    // Once the CA has ended nothing works, and there is nothing left to protect.
    if let Some(step) = tls::rotation(authorities, &wanted, now) {
        if signer.not_after() <= now {
            return Ok(vec![Step::Ca(Ca::Etcd, step)]);
        }
        steps.extend(trusted.then_some(Step::Ca(Ca::Etcd, step)));
    }
    if has_certificates(seen) {
        steps.push(Step::Etcd(managed.clone()));
    }
    Ok(steps)
}

pub fn has_certificates(seen: &Observed) -> bool {
    !matches!(seen.backend, Backend::Managed(_))
        || Side::ALL.into_iter().all(|side| seen.etcd.identity(side).is_some())
}

/// What goes into `vault.hcl`, and what goes into the pod.
pub fn link(names: &Names, seen: &Observed) -> Result<Option<(ExternalEtcd, EtcdLink)>, Failure> {
    let Some(mut etcd) = seen.backend.etcd(names) else { return Ok(None) };
    let prefix = match (&seen.backend, seen.recorded(PREFIX)) {
        (Backend::Managed(_), Some(recorded)) => recorded.to_owned(),
        // etcd's data is never deleted. Each further attempt at init starts under a prefix of its own.
        (Backend::Managed(_), None) => match super::init::attempt(seen) {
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
        let found = &seen.etcd.identities[Side::Client as usize];
        let identity = tls::present("spec.storage.etcd.external.tlsSecret", secret, found)?;
        link.identity = Some((secret.to_owned(), identity.files));
        link.trust = Some(text::checksum(&identity.bundle));
    }
    Ok(Some((etcd, link)))
}

/// The first pod starts only once every member is ready.
pub(super) fn await_members(vault: &VaultService, seen: &Observed) -> Option<Decision> {
    let Backend::Managed(managed) = &seen.backend else { return None };
    let ready = seen.etcd.cluster.as_ref().map_or(0, |cluster| cluster.ready_members());
    if seen.replicas() > 0 || ready >= managed.members() as usize {
        return None;
    }
    let name = Names::of(vault).etcd();
    let message = match seen.etcd.cluster.as_ref().and_then(|cluster| cluster.progress()) {
        Some(progress) => format!("Waiting for the members of EtcdCluster {name}. {progress}"),
        None => {
            format!("Waiting for the members of EtcdCluster {name}, which db-inspector must serve")
        }
    };
    fault(vault, seen).or(Some(Decision::Wait("AwaitingEtcd", message)))
}

/// After etcd has timed out, a standby can keep Vault's lock alive without knowing it, and then nobody leads.
///
/// Each pod is replaced at most once in an outage, and only if it is unsealed again with no person's help.
pub(super) fn free_lock(vault: &VaultService, fleet: &Fleet, now: Timestamp) -> Option<Decision> {
    let seen = fleet.seen;
    let ready = conditions::find(&vault.status.as_ref()?.conditions, READY);
    let mut since = ready.filter(|ready| ready.status == "False")?.last_transition_time.0;
    if let Some(cluster) = &seen.etcd.cluster {
        since = since.max(cluster.ready_since()?);
    }
    let waits = |node: &Node| {
        node.state == State::Standby
            && !node.is_terminating()
            && (node.unseals_itself || seen.needs_shares(vault) && !seen.has_bad_shares())
    };
    let is_stuck = !seen.is_raft()
        && seen.nodes.len() == seen.replicas() as usize
        && seen.nodes.iter().all(waits)
        && now.duration_since(since) >= LOCK_DEADLINE;
    let is_older =
        |node: &&Node| node.pod.metadata.creation_timestamp.as_ref().is_some_and(|it| it.0 < since);
    seen.nodes.iter().find(is_older).filter(|_| is_stuck).map(|node| fleet.replace(node))
}

pub(super) fn fault(vault: &VaultService, seen: &Observed) -> Option<Decision> {
    let cause = seen.etcd.cluster.as_ref()?.fault()?;
    let message = format!("EtcdCluster {} is stalled: {cause}", Names::of(vault).etcd());
    Some(Decision::Stop(Failure::transient("EtcdStalled", message)))
}
