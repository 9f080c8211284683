//! The `explain` command: it prints what the reconcilers see and would do next.

use operator_core::Explanation;

use crate::api::VaultService;
use crate::cluster::observed::{Access, Node, Observed, State};
use crate::cluster::plan::Plan;
use crate::frontend;
use crate::model::keys::UNSEAL_KEY;
use crate::model::{KeyCheck, Keys};
use crate::names::CLUSTER_ID;
use crate::resources::Workload;

pub fn cluster(vault: &VaultService, seen: &Observed, plan: &Plan) -> Explanation {
    let spec = frontend::spec(vault);
    let mut text = Explanation::of(format!("VaultService {}", spec.names.key()));
    for node in &seen.nodes {
        text.sees(pod(seen, node));
    }
    for claim in &seen.claims {
        text.sees(match claim.stamp(CLUSTER_ID) {
            Some(cluster) => format!("volume {} holds data of cluster {cluster}", claim.name),
            None if claim.holds_data() => format!("volume {} is initialised", claim.name),
            None => format!("volume {} has no record of any data", claim.name),
        });
    }
    if let Some(marks) = &seen.marks {
        text.sees(format!("the data had reached index {} by {}", marks.index(), marks.mark.time.0));
    }
    if let Some(cluster) = &seen.etcd.cluster {
        text.sees(format!("the EtcdCluster has {} ready members", cluster.ready_members()));
    }
    let secret = &spec.names.keys_secret;
    text.sees(match &seen.keys {
        Some(keys) => format!("Secret {secret} holds {}", contents(keys)),
        None => format!("there is no Secret {secret}"),
    });
    if let Some(owner) = seen.keys_owner() {
        text.sees(format!("that Secret was made for {owner}"));
    }
    if let Some(check) = seen.key_check {
        text.sees(match check {
            KeyCheck::Opens => "the unseal keys open Vault",
            KeyCheck::Stale | KeyCheck::TooFew(_) => "the unseal keys do not open Vault",
            KeyCheck::RekeyUnderWay | KeyCheck::Untestable => {
                "the unseal keys cannot be tested now"
            }
        });
    }
    text.sees(match seen.access {
        Access::Missing => "the operator has no login to Vault",
        Access::Unknown => "the operator's login cannot be tried now",
        Access::Rejected => "Vault rejects the operator's login",
        Access::Granted(_) => "the operator's login works",
    });
    if let Some(certificate) = seen.tls.certificate() {
        let (secret, end) = (&spec.tls.server_secret, certificate.not_after());
        text.sees(format!("the certificate in Secret {secret} lasts until {end}"));
    }

    for step in &plan.steps {
        text.next(step.to_string());
    }
    if let Some(children) = &plan.children {
        let Workload { replicas, release, .. } = &children.workload;
        let image = &release.image;
        text.next(format!("keep the StatefulSet at {replicas} of {image}, with its Services"));
    }
    text.next(match (&plan.change, &plan.outcome) {
        (Some(change), _) => change.to_string(),
        (None, Ok(outcome)) => format!("{}: {}", outcome.reason(), outcome.message()),
        (None, Err(failure)) => format!("{}: {failure}", failure.reason()),
    });
    text
}

pub fn configuration(text: &mut Explanation, plan: &crate::configuration::plan::Plan) {
    plan.findings.lines().for_each(|line| text.sees(line));
    plan.describe().for_each(|intention| text.next(intention));
}

fn pod(seen: &Observed, node: &Node) -> String {
    let state = match &node.state {
        State::Unreachable(cause) => {
            node.flaw().map_or(format!("gives no answer ({cause})"), |flaw| flaw.to_string())
        }
        State::Uninitialized => "is not initialised".into(),
        State::Sealed => "is sealed".into(),
        State::Removed => "was removed from Raft".into(),
        State::Standby if !node.caught_up => "is a standby that has not caught up".into(),
        State::Standby => "is a standby".into(),
        State::Active => "is active".into(),
    };
    let vote = match seen.peer(&node.name) {
        Some(peer) if peer.voter => ", votes",
        Some(_) => ", does not vote yet",
        None => "",
    };
    format!("pod {} {state}{vote} and runs {}", node.name, node.image().unwrap_or_default())
}

fn contents(keys: &Keys) -> String {
    let root = if keys.root_token.is_some() { "the" } else { "no" };
    let progress = keys.progress.map(|state| format!(" (init state: {state})"));
    let progress = progress.unwrap_or_default();
    let recovery = keys.recovery_shares;
    let shares = keys.entries.keys().filter(|name| name.starts_with(UNSEAL_KEY)).count();
    format!("{shares} unseal keys, {recovery} recovery keys and {root} root token{progress}")
}
