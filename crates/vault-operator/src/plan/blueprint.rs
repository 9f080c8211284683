//! Gathers what the children are built from, and refuses a change that could make the data unreadable.

use operator_core::Failure;

use super::{care, etcd, recovery, volumes};
use crate::api::{Flavor, VaultService, set};
use crate::config;
use crate::names::{FLAVOR, SEAL};
use crate::observe::Observed;
use crate::resources::{Blueprint, TlsMount};
use crate::spec::{Spec, invalid};

/// This comes before anything is made for the storage that the spec names.
pub fn check_storage(vault: &VaultService, seen: &Observed) -> Result<(), Failure> {
    let wanted = seen.backend.kind();
    if let Some(kind) = seen.storage_in_use.as_ref().filter(|kind| *kind != wanted) {
        let message = format!(
            "spec.storage: this Vault's storage is {kind}, which cannot be changed to {wanted}. Put it back"
        );
        return Err(Failure::terminal("StorageChangeRefused", message));
    }
    if !seen.is_raft() && vault.flavor() == Flavor::OpenBao {
        return Err(invalid("spec.storage: OpenBao has no etcd storage"));
    }
    Ok(())
}

pub fn blueprint(
    vault: &VaultService,
    seen: &Observed,
    spec: Spec,
    tls: TlsMount,
) -> Result<Blueprint, Failure> {
    let flavor = spec.flavor.name();
    if let Some(written) = seen.stamps(FLAVOR).find(|written| *written != flavor) {
        let message = format!(
            "spec.flavor: the data is {written}'s, which {flavor} may not read. Put it back"
        );
        return Err(Failure::terminal("FlavorChangeRefused", message));
    }
    let allowed = vault.spec.upgrade.as_ref().is_some_and(|it| it.allow_downgrade == Some(true));
    if let Some(led) = care::led_by(vault, seen).filter(|led| spec.version < *led && !allowed) {
        let message = format!(
            "{flavor} {led} has led this cluster and may have changed its data, which {} may not read. \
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
    let (address, etcd) = etcd::link(&spec.names, seen)?.unzip();
    let config = config::render(vault, user_config, address.as_ref())?;
    if let Some(seal) = seen.stamps(SEAL).find(|seal| !seal.eq_ignore_ascii_case(&config.seal)) {
        let message = format!(
            "spec.unseal.seal: the data is sealed with {seal}, which cannot be changed to {}. Put it back",
            config.seal
        );
        return Err(Failure::terminal("SealChangeRefused", message));
    }
    let (volume_size, storage_class) = volumes::claim_template(vault, seen)?;
    Ok(Blueprint {
        spec,
        config,
        config_source,
        config_copy: seen.config_copy.clone(),
        tls,
        own_image: seen.own_image.clone(),
        volume_size,
        storage_class,
        storage: seen.backend.kind(),
        etcd,
        replicas: 0,
        first: 0,
        recovery: recovery::last(seen),
        set_aside: None,
    })
}
