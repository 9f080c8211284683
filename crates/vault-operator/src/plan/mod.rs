//! Decides what to do next. Pure: no client, clock or random source.

mod care;
mod fleet;
mod init;
mod steps;
#[cfg(test)]
mod tests;
pub mod tls;
#[cfg(test)]
pub mod world;

use std::time::Duration;

use fleet::Fleet;
use init::Stage;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use operator_core::volumes::{self, Size};
use operator_core::{Failure, Outcome, State};
pub use steps::{CaStep, Change, Step};

use crate::api::{VaultService, set};
use crate::config;
use crate::names::{IMAGE, Names, SEAL};
use crate::observe::{Legacy, Node, Observed};
use crate::resources::{Blueprint, TlsMount};
use crate::spec::{Spec, invalid};

/// No watch sees a pod being sealed or losing its lead, so the pods are asked this often.
pub const AT_REST: Duration = Duration::from_secs(5);
const AT_WORK: Duration = Duration::from_secs(1);
const DEFAULT_SIZE: &str = "10Gi";

pub struct Plan {
    /// Steps that are safe at any time. One that fails holds up no other.
    pub steps: Vec<Step>,
    /// The children, unless the spec is refused: they then stay as they are.
    pub children: Option<Blueprint>,
    /// At most one act that disturbs Vault or cannot be undone. It follows the children.
    pub change: Option<Change>,
    /// What to report if all that succeeds.
    pub outcome: Result<Outcome, Failure>,
    pub recheck: Duration,
}

/// What a part of the planner concludes.
enum Decision {
    Act(Change),
    Wait(&'static str, String),
    Stop(Failure),
}

pub fn plan(vault: &VaultService, seen: &Observed, now: Timestamp) -> Plan {
    let mut plan = Plan {
        steps: Vec::new(),
        children: None,
        change: None,
        outcome: Ok(Outcome::done(
            "Paused",
            "spec.paused is true, so nothing is changed or unsealed",
        )),
        recheck: AT_REST,
    };
    if vault.metadata.deletion_timestamp.is_some() {
        plan.outcome = Ok(Outcome::done("Deleting", "The volumes and the keys are kept").silent());
        return plan;
    }
    if vault.spec.paused == Some(true) {
        return plan;
    }
    plan.steps = care::steps(vault, seen, now);
    plan.outcome = match steer(vault, seen, now, &mut plan) {
        Ok(None) => Ok(Outcome::done("Running", "Every pod is unsealed and up to date")),
        Ok(Some(Decision::Act(change))) => {
            let outcome = Outcome::waiting(change.reason(), format!("About to {change}")).silent();
            plan.change = Some(change);
            Ok(outcome)
        }
        Ok(Some(Decision::Wait(reason, message))) => Ok(Outcome::waiting(reason, message).silent()),
        Ok(Some(Decision::Stop(failure))) | Err(failure) => Err(failure),
    };
    let waiting = plan.outcome.as_ref().is_ok_and(|outcome| outcome.state() == State::Waiting);
    if waiting || !seen.nodes.iter().all(Node::is_unsealed) {
        plan.recheck = AT_WORK;
    }
    plan
}

/// Works towards the spec, and gives `None` once it is reached.
fn steer(
    vault: &VaultService,
    seen: &Observed,
    now: Timestamp,
    plan: &mut Plan,
) -> Result<Option<Decision>, Failure> {
    refuse_legacy(&Names::of(vault), seen.legacy)?;
    let spec = Spec::of(vault, running_image(vault, seen));
    // A Vault that runs needs its certificate renewed, whatever else is wrong with its spec.
    if spec.is_ok() || seen.workload.is_some() {
        plan.steps.extend(tls::steps(vault, seen, now)?);
    }
    let spec = spec?;
    let Some(mount) = tls::mount(vault, seen, now)? else {
        return Ok(Some(Decision::Wait(
            "IssuingCertificates",
            "Certificates are being issued".into(),
        )));
    };
    let mut blueprint = blueprint(vault, seen, spec, mount)?;
    let stage = init::stage(vault, seen);
    blueprint.replicas = match stage {
        Stage::Over => fleet::replicas(vault, seen, blueprint.spec.nodes),
        Stage::Stopped(_) if seen.has_history(vault) => fleet::replicas_with_data(seen).max(1),
        Stage::Stopped(_) | Stage::Due => seen.replicas().max(1),
    };
    if stage == Stage::Due {
        blueprint.set_aside = init::order(seen);
    }
    let volumes = grow_volumes(vault, seen, &mut plan.steps);
    let fleet = Fleet::new(vault, seen, &blueprint);
    let decision = match stage {
        Stage::Due => Some(init::next(&fleet)),
        Stage::Stopped(failure) => fleet.heal().or(Some(Decision::Stop(failure))),
        Stage::Over => fleet.next().or(volumes),
    };
    plan.children = Some(blueprint);
    Ok(decision)
}

fn refuse_legacy(names: &Names, legacy: Option<Legacy>) -> Result<(), Failure> {
    let (reason, found) = match legacy {
        None => return Ok(()),
        Some(Legacy::Deployment) => {
            ("LegacyDeploymentPresent", format!("Deployment {}", names.name))
        }
        Some(Legacy::Etcd) => {
            ("LegacyStoragePresent", format!("EtcdCluster {}", names.with("etcd")))
        }
    };
    let message = format!(
        "{found} belongs to a Vault on etcd, which this operator does not run. It is left alone, and \
         nothing is started beside it. Make a VaultService of another name and move the secrets there"
    );
    Err(Failure::terminal(reason, message))
}

fn running_image<'a>(vault: &'a VaultService, seen: &'a Observed) -> Option<&'a str> {
    seen.image().or_else(|| set(&vault.status.as_ref()?.image)).or_else(|| {
        seen.claims
            .iter()
            .filter_map(|claim| claim.stamp(IMAGE))
            .max_by_key(|image| care::version(image))
    })
}

fn blueprint(
    vault: &VaultService,
    seen: &Observed,
    spec: Spec,
    tls: TlsMount,
) -> Result<Blueprint, Failure> {
    if let Some(led) = care::led_by(vault, seen).filter(|led| spec.version < *led) {
        let message = format!(
            "Vault {led} has led this cluster and may have changed its data, which {} may not read. \
             Set spec.version to {led} or later",
            spec.version
        );
        return Err(Failure::terminal("DowngradeRefused", message));
    }
    let config_source = set(&vault.spec.config_map_name).unwrap_or_default().to_owned();
    let user_config = seen.user_config.as_deref().ok_or_else(|| {
        let message = format!(
            "spec.configMapName: there is no ConfigMap {config_source} with a key vault.hcl"
        );
        Failure::terminal("ConfigMapMissing", message)
    })?;
    let config = config::render(vault, user_config)?;
    let mut seals = seen.claims.iter().filter_map(|claim| claim.stamp(SEAL));
    if let Some(seal) = seals.find(|seal| *seal != config.seal) {
        let message = format!(
            "spec.unseal.seal: the data is sealed with {seal}, which cannot be changed to {}. Put it back",
            config.seal
        );
        return Err(Failure::terminal("SealChangeRefused", message));
    }
    let (volume_size, storage_class) = claim_template(vault, seen)?;
    Ok(Blueprint {
        spec,
        config,
        config_source,
        config_copy: seen.config_copy.clone(),
        tls,
        own_image: seen.own_image.clone(),
        volume_size,
        storage_class,
        replicas: 0,
        set_aside: None,
    })
}

/// The size and class of new volumes. A StatefulSet keeps those that it was made with.
fn claim_template(
    vault: &VaultService,
    seen: &Observed,
) -> Result<(String, Option<String>), Failure> {
    let raft = vault.raft().cloned().unwrap_or_default();
    let class = set(&raft.storage_class_name).map(str::to_owned);
    let made = seen.workload.as_ref().and_then(|workload| {
        let claim =
            workload.spec.as_ref()?.volume_claim_templates.as_ref()?.first()?.spec.as_ref()?;
        let size = claim.resources.as_ref()?.requests.as_ref()?.get("storage")?;
        Some((size.0.clone(), claim.storage_class_name.clone()))
    });
    let Some(made) = made else { return Ok((raft.size.unwrap_or(DEFAULT_SIZE.into()), class)) };
    let in_use =
        seen.claim(0).and_then(|claim| claim.object.spec.as_ref()?.storage_class_name.clone());
    if class.is_some() && class != made.1 && class != in_use {
        return Err(invalid("spec.storage.raft.storageClassName cannot be changed. Put it back"));
    }
    Ok(made)
}

fn grow_volumes(vault: &VaultService, seen: &Observed, steps: &mut Vec<Step>) -> Option<Decision> {
    const FIELD: &str = "spec.storage.raft.size";
    let size = Quantity(vault.raft()?.size.clone()?);
    let mut decision = None;
    for claim in seen.claims.iter().filter(|claim| !claim.is_terminating()) {
        let name = &claim.name;
        match volumes::compare(&claim.object, &size, FIELD) {
            Ok(Size::Settled) => continue,
            Ok(Size::TooSmall) => {
                steps.push(Step::Grow { ordinal: claim.ordinal, size: size.clone() })
            }
            Ok(Size::Growing) => {}
            Ok(Size::TooLarge) => {
                let message =
                    format!("{FIELD}: volume {name} is larger and cannot shrink. Put it back");
                return Some(Decision::Stop(invalid(message)));
            }
            Err(failure) => return Some(Decision::Stop(failure)),
        }
        let message = format!("Waiting for volume {name} to grow to {}", size.0);
        decision.get_or_insert(Decision::Wait("GrowingVolumes", message));
    }
    decision
}
