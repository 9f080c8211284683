//! Snapshots of Raft storage: their Jobs, and the commands that run in those.

mod archive;
pub mod command;

use k8s_openapi::api::core::v1::PodSpec;
use kube::ResourceExt;
use operator_core::backup::{self, Recipe, Series};
use operator_core::{Failure, pods, text};
use serde_json::json;

use crate::api::restore::Phase;
use crate::api::{VaultService, set};
use crate::keys::{ROLE_ID, ROOT_TOKEN, SECRET_ID};
use crate::names::{self, GENERATION, Names, OPERATOR, REVISION, SNAPSHOT, TLS_DIR, TLS_VOLUME};
use crate::observe::{Access, Observed};
use crate::orders;
use crate::resources::{self, Blueprint};
use crate::tls::{CLIENT_CA, SERVER_CA};

/// A pod whose one container runs this command of ours against the Vault.
pub fn pod(vault: &VaultService, seen: &Observed, command: &[&str]) -> Result<PodSpec, Failure> {
    let (names, keys) = (Names::of(vault), names::keys_secret(vault));
    let policy = vault.spec.pod.clone().unwrap_or_default();
    let secret = |name, key| pods::secret_variable(name, &keys, key, true);
    let ca = seen.tls.bundle.iter().flatten().next().map_or(CLIENT_CA, |bundle| bundle.key);
    resources::build(json!({
        "containers": [{
            "name": command.first(),
            "image": seen.own_image.name,
            "imagePullPolicy": seen.own_image.pull_policy,
            "command": [OPERATOR],
            "args": command,
            "env": [
                { "name": "DECKHAND_SERVER_NAME", "value": names.host() },
                { "name": "DECKHAND_POD_DOMAIN", "value": names.pod_domain() },
                secret("DECKHAND_ROLE_ID", ROLE_ID),
                secret("DECKHAND_SECRET_ID", SECRET_ID),
                secret("DECKHAND_ROOT_TOKEN", ROOT_TOKEN),
            ],
            "volumeMounts": [{ "name": TLS_VOLUME, "mountPath": TLS_DIR }],
            "securityContext": pods::restricted_container(),
        }],
        "volumes": [{
            "name": TLS_VOLUME,
            "secret": { "secretName": seen.tls.client_secret, "items": [{ "key": ca, "path": SERVER_CA }] },
        }],
        "securityContext": resources::security(&policy),
        "nodeSelector": policy.node_selector,
        "tolerations": policy.tolerations,
    }))
}

pub fn recipe(vault: &VaultService, seen: &Observed) -> Result<Option<Recipe>, Failure> {
    let Some(backup) = vault.spec.snapshots.clone().filter(|_| seen.is_raft()) else {
        return Ok(None);
    };
    let names = Names::of(vault);
    let mut pod = pod(vault, seen, &["snapshot"])?;
    pod.init_containers = Some(std::mem::take(&mut pod.containers));
    // The snapshot before a forced restore is a series of its own: it evicts none, and none evicts it.
    let restore = seen.restoring();
    let data = (vault.cluster_id(), seen.recorded(GENERATION), restore.map(|it| it.id()));
    let generation = format!("{:.6}", text::checksum(&data));
    Ok(Some(Recipe {
        name: names.with("snapshot"),
        backup,
        series: Series::new(&names.name, &vault.uid().unwrap_or_default(), &generation, "snap"),
        pod,
        labels: names.job_labels(),
        suspended: vault.cluster_id().is_none()
            || matches!(seen.access, Access::Missing)
            || seen.awaits_restore(vault)
            || seen.is_held()
            || restore.is_some_and(|restore| restore.phase() == Some(Phase::Running)),
    }))
}

/// Why the operator itself wants a snapshot now.
pub fn need(
    vault: &VaultService,
    seen: &Observed,
    blueprint: Option<&Blueprint>,
) -> Option<String> {
    if let Some(restore) = seen.restoring() {
        let needed = restore.spec.force == Some(true) && !seen.awaits_restore(vault);
        return needed.then(|| format!("restore-{}", restore.id()));
    }
    let (blueprint, active) = blueprint.zip(seen.active())?;
    let upgrade = vault.spec.upgrade.clone().unwrap_or_default();
    // The revision too, since an admission webhook may have rewritten the pod's image.
    let upgrading = active.image() != Some(&blueprint.spec.image)
        && active.annotation(REVISION) != Some(&blueprint.revision());
    let wanted = vault.spec.snapshots.is_some() && upgrade.snapshot_before != Some(false);
    (wanted && upgrading && !seen.awaits_restore(vault))
        .then(|| format!("upgrade-{}", vault.metadata.generation.unwrap_or_default()))
}

/// Our last need, a slash and the user's last request. Either is new only when it has changed.
pub fn request(vault: &VaultService, need: Option<&str>) -> Option<String> {
    let last = vault.status.as_ref().and_then(|status| set(&status.snapshots.as_ref()?.request));
    let (ours, theirs) = last.and_then(|last| last.split_once('/')).unwrap_or_default();
    let asked = orders::snapshot(vault);
    let request = format!("{}/{}", need.unwrap_or(ours), asked.as_deref().unwrap_or(theirs));
    (request != "/").then_some(request)
}

/// How the snapshot for this need has ended, once it has.
pub fn result(vault: &VaultService, seen: &Observed, need: &str) -> Option<Result<(), Failure>> {
    let name = recipe(vault, seen).ok()??.job_name(&request(vault, Some(need))?);
    let job = seen.snapshot_jobs.iter().find(|job| job.name_any() == name)?;
    let succeeded = backup::succeeded(job)?;
    let message = format!(
        "A snapshot must come first, and Job {name} has failed. Mend what the condition SnapshotHealthy \
         names, then give the annotation {SNAPSHOT} a new value"
    );
    Some(if succeeded { Ok(()) } else { Err(Failure::transient("SnapshotFailed", message)) })
}
