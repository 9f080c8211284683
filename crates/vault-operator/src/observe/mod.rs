//! Reads the caches and asks each pod, into one value.

mod live;
mod seen;
mod shares;
mod storage;

use std::sync::Arc;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use operator_core::pods::OwnImage;
use operator_core::{Doing, Failure, Key, Owner};
pub use seen::{Access, Claim, Complaint, Node, Observed, State};
pub use shares::Tested;

use crate::api::{VaultService, set};
use crate::controller::Vaults;
use crate::keys::Keys;
use crate::names::{self, CONFIG_KEY, DATA_VOLUME, KEYS_SUFFIX, Names, SOURCE};
use crate::tls::{Authorities, Bundle, Ca, Found, Pair, Tls};

impl Vaults {
    pub async fn look(&self, vault: &VaultService) -> Result<Observed, Failure> {
        let (key, names, owner) = (Key::of(vault), Names::of(vault), Owner::new(&self.cx, vault));
        // Before the Secret is read: the other way round, a call that ends in between would look lost.
        let init_running = self.shared.inits.is_running(&key);
        let keys = self.keys(vault, &owner).await?;
        let workload = self.sets.get(&key).filter(|workload| owner.owns(&**workload));
        let legacy = workload.is_none() && self.has_legacy_pods(&names).await?;
        let claims = key.sibling(format!("{DATA_VOLUME}-{}", names.with("")));
        let claims = self.claims.select_prefixed(&claims, |_| true);
        let user_config = match set(&vault.spec.config_map_name) {
            Some(name) => self.config_maps.get(&key, name).await?.as_deref().and_then(hcl),
            None => Some(String::new()),
        };
        let flags = self.cx.flags();
        let mut seen = Observed {
            own_image: OwnImage::of(flags),
            restores: self.restores.select(&key.namespace, |it| it.spec.vault_service == key.name),
            snapshot_jobs: self.jobs.jobs(&owner, &key, "backup"),
            own_namespace: self.cx.own_namespace().to_owned(),
            domain: flags.cluster_domain.clone(),
            claims: claims.into_iter().filter_map(|claim| Claim::of(&names, claim)).collect(),
            keys,
            dependent_cas: self.dependent_cas(&key, &names, &owner).await?,
            config_copy: self.config_copy(vault, &owner).await?,
            tls: self.certificates(vault, &owner).await?,
            workload,
            legacy,
            init_running,
            user_config,
            ..Observed::default()
        };
        self.look_at_storage(vault, &owner, &mut seen).await?;
        self.ask_pods(&key, &names, &mut seen).await?;
        if let Some(workload) = &seen.workload {
            seen.refusal = self.cx.refusal(workload, seen.nodes.len()).await;
        }
        Ok(seen)
    }

    /// A Secret that another resource has yet to make is that one's too, or a copy could get there first.
    async fn keys(&self, vault: &VaultService, owner: &Owner) -> Result<Option<Keys>, Failure> {
        let (key, name) = (Key::of(vault), names::keys_secret(vault));
        if let Some(secret) = self.secrets.get(&key, &name).await? {
            let keys = Keys::read(&secret);
            return Ok(Some(match owner.made_for_other(&*secret) {
                Some(other) => keys.of_another(other),
                None => keys,
            }));
        }
        let is_other = |other: &&str| !other.is_empty() && *other != key.name;
        let Some(other) = name.strip_suffix(KEYS_SUFFIX).filter(is_other) else { return Ok(None) };
        let found = self.cx.api::<VaultService>(&key.namespace).get_metadata_opt(other).await;
        let other = format!("VaultService {other}");
        Ok(found.doing(format!("read {other}"))?.map(|_| Keys::default().of_another(other)))
    }

    /// Names the rendered configuration after the user's ConfigMap, unless that name is taken.
    async fn config_copy(&self, vault: &VaultService, owner: &Owner) -> Result<String, Failure> {
        let (key, own) = (Key::of(vault), Names::of(vault).with("copy"));
        let Some(source) = set(&vault.spec.config_map_name) else { return Ok(own) };
        let preferred = format!("{source}-copy");
        let ours = |map: &Arc<ConfigMap>| owner.owns(&**map);
        Ok(match self.config_maps.get(&key, &preferred).await? {
            Some(map) if ours(&map) => preferred,
            Some(_) => own,
            // Moving back once the name is free would replace the pods for nothing.
            None => match self.config_maps.get(&key, &own).await?.filter(ours) {
                Some(map) if map.annotations().get(SOURCE).is_some_and(|it| it == source) => own,
                _ => preferred,
            },
        })
    }

    async fn certificates(&self, vault: &VaultService, owner: &Owner) -> Result<Tls, Failure> {
        let (key, names) = (Key::of(vault), Names::of(vault));
        let given =
            vault.spec.tls.as_ref().and_then(|tls| tls.supplied.clone()).unwrap_or_default();
        let server_secret = set(&given.server_secret).map_or(names.server_secret(), str::to_owned);
        let client_secret = set(&given.client_secret).map_or(names.client_secret(), str::to_owned);
        let server = self.secrets.get(&key, &server_secret).await?;
        let client = self.secrets.get(&key, &client_secret).await?;
        // The original operator wrote the default names into the spec, and generated those Secrets.
        let supplied = server_secret != names.server_secret()
            || client_secret != names.client_secret()
            || set(&given.server_secret).is_some()
                && server.as_ref().is_some_and(|secret| !owner.owns(&**secret));
        let authorities = self.authorities(&key, &names.ca_secret(), owner).await?;
        Ok(Tls {
            supplied,
            server_secret,
            client_secret,
            server: server.as_deref().map(Pair::of_server),
            bundle: client.as_deref().map(Bundle::read),
            authorities,
        })
    }

    async fn authorities(
        &self,
        key: &Key,
        name: &str,
        owner: &Owner,
    ) -> Result<Found<Authorities>, Failure> {
        let secret = self.secrets.get(key, name).await?;
        Ok(secret.map(|secret| Authorities::find(&secret, owner.owns(&*secret))))
    }

    async fn dependent_cas(
        &self,
        key: &Key,
        names: &Names,
        owner: &Owner,
    ) -> Result<Vec<Ca>, Failure> {
        let mut dependent = Vec::new();
        for ca in Ca::ALL {
            let secret = self.secrets.get(key, &ca.secret(names)).await?;
            let is_dependent = secret.is_some_and(|secret| {
                let mut references = secret.owner_references().iter();
                owner.owns(&*secret) && references.any(|owner| owner.controller == Some(true))
            });
            dependent.extend(is_dependent.then_some(ca));
        }
        Ok(dependent)
    }
}

fn hcl(map: &ConfigMap) -> Option<String> {
    map.data.as_ref()?.get(CONFIG_KEY).cloned()
}
