//! Decides how the pods get, grow and lose the volumes of their audit logs.
//!
//! A StatefulSet's claim templates are immutable, so to add or remove one, the StatefulSet is deleted without its pods
//! and created again. Its controller then goes through the pods from the lowest ordinal up, and stops with an error at
//! the first one that lacks a template's volume. It neither creates nor deletes a pod beyond that one. So the pods are
//! replaced from the lowest up, and the template is taken out again while a higher pod needs the controller.

use std::path::Path;

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::ResourceExt;
use operator_core::Failure;

use super::steps::Decision;
use crate::cluster::observed::{Node, Observed};
use crate::model::{Spec, Version, invalid, set};
use crate::names::{AUDIT_VOLUME, DEFAULT_VOLUME_SIZE};
use crate::resources::{AuditClaim, Workload};

/// The claim template that the StatefulSet has for the audit log.
fn template(seen: &Observed) -> Option<&PersistentVolumeClaim> {
    let templates = seen.stateful_set.as_ref()?.spec.as_ref()?.volume_claim_templates.as_ref()?;
    templates.iter().find(|template| template.name_any() == AUDIT_VOLUME)
}

/// The size and class of new audit volumes, if the spec asks for any. Those of an existing template are kept.
pub fn claim(spec: &Spec, seen: &Observed) -> Result<Option<AuditClaim>, Failure> {
    check_folder_stays(spec, seen)?;
    let Some(wanted) = &spec.audit_volume else { return Ok(None) };
    let class = set(&wanted.storage_class_name).map(str::to_owned);
    let class_of = |claim: &PersistentVolumeClaim| claim.spec.as_ref()?.storage_class_name.clone();
    let Some(made) = template(seen) else {
        let size = wanted.size.clone().unwrap_or(DEFAULT_VOLUME_SIZE.into());
        return Ok(Some(AuditClaim { size, class }));
    };
    let mut existing = seen.audit_claims.iter().map(|claim| &**claim).chain([made]);
    if class.is_some() && existing.all(|claim| class_of(claim) != class) {
        return Err(invalid(
            "spec.storage.audit.storageClassName cannot be changed. Put it back. Or remove spec.storage.audit, \
             save and delete its volumes, and add it again",
        ));
    }
    let requests = made.spec.as_ref().and_then(|spec| spec.resources.as_ref()?.requests.as_ref());
    let size = requests.and_then(|requests| requests.get("storage"));
    let size = size.map_or(DEFAULT_VOLUME_SIZE, |size| &size.0).to_owned();
    Ok(Some(AuditClaim { size, class: class_of(made) }))
}

/// Refuses to take the audit volume from under a declared audit device. A Vault that cannot write its audit log
/// answers no request.
fn check_folder_stays(spec: &Spec, seen: &Observed) -> Result<(), Failure> {
    let mounts = spec.pod.volume_mounts.iter().flatten().map(|mount| mount.mount_path.as_str());
    let folders: Vec<_> =
        mounts.chain(spec.audit_volume.as_ref().map(|wanted| wanted.path())).collect();
    let is_under = |file: &str, folder: &str| Path::new(file).starts_with(folder);
    let lost = spec.audit_files().find(|file| {
        seen.nodes.iter().filter_map(Node::audit_folder).any(|folder| is_under(file, folder))
            && !folders.iter().any(|folder| is_under(file, folder))
    });
    lost.map_or(Ok(()), |file| {
        Err(invalid(format!(
            "spec.storage.audit: an audit device writes to {file:.255} on that volume. \
             Put the volume back, or remove the device from spec.configuration.audit first"
        )))
    })
}

/// The lowest of the pods that have yet to get their audit volume.
pub fn first_without<'a>(seen: &'a Observed, workload: &Workload) -> Option<&'a Node> {
    workload.audit_claim.as_ref()?;
    seen.nodes.iter().find(|node| !node.has_audit_claim())
}

/// Leaves the claim template out while pods must be created or deleted in another order than from the lowest up. Call it
/// once the number of pods is decided.
pub fn postpone(seen: &Observed, workload: &mut Workload) {
    let Some(first) = first_without(seen, workload) else { return };
    let wanted = workload.first..workload.first + workload.replicas;
    let serves = |node: &Node| node.is_unsealed() && !node.is_terminating();
    let mut higher = wanted.clone().filter(|ordinal| *ordinal > first.ordinal);
    // In an upgrade the leader must come last, so that an older version never takes over from a newer one.
    let is_older = |node: &Node| {
        node.image().and_then(Version::of_image).is_some_and(|own| own != workload.release.version)
    };
    if higher.any(|ordinal| !seen.node(ordinal).is_some_and(serves))
        || seen.nodes.iter().any(|node| !wanted.contains(&node.ordinal))
        || workload.replicas > 1 && seen.nodes.iter().any(is_older)
    {
        workload.audit_claim = None;
    }
}

/// Whether the StatefulSet must be created again, because it has the wrong claim templates.
pub fn needs_new_stateful_set(seen: &Observed, workload: &Workload) -> bool {
    seen.stateful_set.is_some() && template(seen).is_some() != workload.audit_claim.is_some()
}

pub fn await_stateful_set(seen: &Observed, workload: &Workload) -> Option<Decision> {
    let message = "Creating the StatefulSet again, with other volumes. Its pods run on";
    needs_new_stateful_set(seen, workload).then(|| Decision::Wait("RollingOut", message.into()))
}
