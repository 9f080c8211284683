//! The conditions that tell of what is not in force as the user wrote it, or is not yet closed. Pure.

use operator_core::conditions::{Conditions, UNSUPPORTED_FIELDS};

use crate::api::{PodPolicy, RootToken, VaultService};
use crate::config;
use crate::names::Names;
use crate::observe::Observed;
use crate::spec::Split;

const UNSAFE_DEFAULTS: &str = "UnsafeDefaults";

pub fn set(conditions: &mut Conditions, vault: &VaultService, seen: &Observed) {
    match ignored(vault, seen) {
        Some(message) => conditions.set(UNSUPPORTED_FIELDS, true, "Ignored", &message),
        None => conditions.remove(UNSUPPORTED_FIELDS),
    }
    match open_metrics(vault, seen) {
        Some(message) => conditions.set(UNSAFE_DEFAULTS, true, "MetricsOpen", &message),
        None => conditions.remove(UNSAFE_DEFAULTS),
    }
}

fn ignored(vault: &VaultService, seen: &Observed) -> Option<String> {
    let (user, pod) = (seen.user_config.as_deref(), vault.spec.pod.as_ref());
    let sentences = [
        user.and_then(|user| config::replaced(vault, user, seen.is_raft())),
        pod.and_then(other_configuration),
        pod.and_then(empty_volume),
        split(vault, seen),
        kept_root_token(vault, seen),
    ];
    let message = Vec::from_iter(sentences.into_iter().flatten()).join(". ");
    (!message.is_empty()).then_some(message)
}

/// The official image's entrypoint reads these two, and the pods do not run it.
fn other_configuration(pod: &PodPolicy) -> Option<String> {
    let has_variable =
        pod.env.iter().flatten().any(|variable| variable.name == "VAULT_LOCAL_CONFIG");
    let mut mounts = pod.volume_mounts.iter().flatten();
    let has_folder = mounts.any(|mount| mount.mount_path.trim_end_matches('/') == "/vault/config");
    (has_variable || has_folder).then(|| {
        "Vault reads no configuration from VAULT_LOCAL_CONFIG or /vault/config, only that of spec.configMapName"
            .into()
    })
}

/// The API server drops a source that the schema lacks, such as a claim, and the pod gets an `emptyDir`.
fn empty_volume(pod: &PodPolicy) -> Option<String> {
    let mut volumes = pod.volumes.iter().flatten();
    let volume = volumes.find(|volume| volume.secret.is_none() && volume.config_map.is_none())?;
    Some(format!(
        "spec.pod.volumes: {:.63} names no Secret or ConfigMap, so it is an empty folder that ends with its pod",
        volume.name
    ))
}

fn split(vault: &VaultService, seen: &Observed) -> Option<String> {
    let Split { shares, threshold } = seen.active()?.split?;
    let differs = |wanted: Option<i32>, actual| wanted.is_some_and(|wanted| wanted != actual);
    let unseal = vault.spec.unseal.as_ref()?;
    (differs(unseal.shares, shares) || differs(unseal.threshold, threshold)).then(|| {
        format!(
            "spec.unseal.shares and threshold apply only at init. The key has {shares} shares, of which it takes {threshold}"
        )
    })
}

fn kept_root_token(vault: &VaultService, seen: &Observed) -> Option<String> {
    let keys = seen.keys.as_ref().filter(|keys| keys.progress.is_none())?;
    let revoke = vault.spec.unseal.as_ref()?.root_token == Some(RootToken::Revoke);
    (revoke && keys.root_token.is_some()).then(|| {
        "spec.unseal.rootToken: the operator revokes none from a key Secret that it did not make for this resource"
            .into()
    })
}

/// A pod keeps the listener that it started with, and the operator stops no Vault for a new one.
fn open_metrics(vault: &VaultService, seen: &Observed) -> Option<String> {
    let node = seen.nodes.iter().find(|node| !node.is_checked())?;
    Some(format!(
        "Pod {} is from an earlier release, and serves Vault's metrics on port 8200 with no token. \
         Unless a rollout is under way, run kubectl rollout restart statefulset/{}",
        node.name,
        Names::of(vault).name
    ))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use kube::ResourceExt;
    use serde_json::json;

    use super::*;
    use crate::names::CHECKED;
    use crate::plan::world::{World, from};

    #[test]
    fn all_that_has_no_effect_is_told_at_once() {
        let mut world = World::running(0);
        assert_eq!(ignored(&world.vault, &world.seen), None);
        world.seen.user_config = Some("api_addr = \"a\"".into());
        world.node(0).split = Some(Split { shares: 1, threshold: 1 });
        world.vault.spec.unseal = from(json!({ "shares": 7 }));
        let pod =
            json!({ "env": [{ "name": "VAULT_LOCAL_CONFIG" }], "volumes": [{ "name": "audit" }] });
        world.vault.spec.pod = from(pod);
        let message = ignored(&world.vault, &world.seen).unwrap();
        for named in ["api_addr", "VAULT_LOCAL_CONFIG", "volumes: audit", "spec.unseal.shares"] {
            assert!(message.contains(named), "{message}");
        }
    }

    #[test]
    fn a_pod_that_still_gives_its_metrics_away_is_named() {
        let mut world = World::running(0);
        assert_eq!(open_metrics(&world.vault, &world.seen), None);
        Arc::make_mut(&mut world.node(1).pod).annotations_mut().remove(CHECKED);
        assert!(open_metrics(&world.vault, &world.seen).unwrap().starts_with("Pod v-1 "));
    }
}
