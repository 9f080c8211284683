//! Reads one Vault's Kubernetes objects, mostly from the caches, and then asks each of its pods.
//!
//! The key Secret holds the Vault's unseal keys, its root token and the operator's login.

mod import;
mod pods;

use std::sync::Arc;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Secret};
use kube::ResourceExt;
use operator_core::pods::OwnImage;
use operator_core::{Doing, Failure, Owner};

use super::observed::{Claim, Observed};
use crate::api::VaultService;
use crate::context::Context;
use crate::frontend;
use crate::model::keys::JobLogin;
use crate::model::tls::authorities;
use crate::model::{Backend, Bundle, EtcdCluster, Identity, Keys, Pair, RAFT, Record, Spec, set};
use crate::names::{
    AUDIT_VOLUME, CLUSTER, CONFIG_KEY, DATA_VOLUME, KEYS_SUFFIX, MEMBER, Names, SOURCE, STORAGE,
};

/// Fills in all but [`Observed::key_check`], which only the `cluster` reconciler needs.
pub async fn observe(context: &Context, spec: &Spec, owner: &Owner) -> Result<Observed, Failure> {
    let Context { core, restores, .. } = context;
    let reader = Reader { context, spec, names: &spec.names, owner };
    let key = spec.names.key();
    // Whether init is running must be read before the key Secret. Otherwise a call to init that ended between the two
    // reads would seem to have lost its reply.
    let init_running = context.inits.is_running(&key);
    let keys = reader.keys().await?;
    let stateful_set = context.stateful_sets.get(&key).filter(|set| owner.owns(&**set));
    let legacy = stateful_set.is_none() && reader.has_legacy_deployment().await?;
    let claims = key.sibling(format!("{DATA_VOLUME}-{}-", key.name));
    let claims = context.claims.select_prefixed(&claims, |_| true);
    let audit_claims = key.sibling(format!("{AUDIT_VOLUME}-{}-", key.name));
    let is_ours = |claim: &PersistentVolumeClaim| claim.labels().get(CLUSTER) == Some(&key.name);
    let restores = restores.select(&key.namespace, |order| order.spec.vault_service == key.name);
    let mut seen = Observed {
        own_image: OwnImage::of(core.flags()),
        audit_claims: context.claims.select_prefixed(&audit_claims, is_ours),
        accounts: context.accounts.select(&key.namespace, |account| owner.owns(account)),
        restores: restores.iter().map(|restore| frontend::restore(restore)).collect(),
        snapshot_jobs: context.jobs.jobs(owner, &key, "backup"),
        own_namespace: core.own_namespace().to_owned(),
        domain: core.flags().cluster_domain.clone(),
        claims: claims.into_iter().filter_map(|claim| Claim::of(&spec.names, claim)).collect(),
        keys,
        stateful_set,
        legacy,
        init_running,
        user_config: Some(String::new()),
        ..Observed::default()
    };
    let job_login = reader.secret(&spec.names.job_login()).await?;
    seen.job_login = job_login.map(|secret| JobLogin::read(&secret, owner.owns(&*secret)));
    reader.configuration(&mut seen).await?;
    reader.certificates(&mut seen).await?;
    reader.storage(&mut seen).await?;
    import::objects(context, spec, owner, &mut seen).await?;
    pods::observe(context, spec, &mut seen).await?;
    if let Some(stateful_set) = &seen.stateful_set {
        seen.refusal = core.refusal(stateful_set, seen.nodes.len()).await;
    }
    Ok(seen)
}

struct Reader<'a> {
    context: &'a Context,
    spec: &'a Spec,
    names: &'a Names,
    owner: &'a Owner,
}

impl Reader<'_> {
    async fn secret(&self, name: &str) -> Result<Option<Arc<Secret>>, Failure> {
        self.context.secrets.get(&self.names.key(), name).await
    }

    async fn config_map(&self, name: &str) -> Result<Option<Arc<ConfigMap>>, Failure> {
        self.context.config_maps.get(&self.names.key(), name).await
    }

    /// Reads the key Secret.
    ///
    /// A missing Secret that has another VaultService's default name counts as that resource's. Otherwise a copied
    /// manifest could create the Secret first, and lock the original out.
    async fn keys(&self) -> Result<Option<Keys>, Failure> {
        let Names { name, namespace, keys_secret } = self.names;
        if let Some(secret) = self.secret(keys_secret).await? {
            return Ok(Some(match self.owner.made_for_other(&*secret) {
                Some(other) => Keys::read(&secret).of_another(other),
                None => Keys::read(&secret),
            }));
        }
        let is_other = |other: &&str| !other.is_empty() && other != name;
        let other = keys_secret.strip_suffix(KEYS_SUFFIX).filter(is_other);
        let Some(other) = other else { return Ok(None) };
        let found = self.context.core.api::<VaultService>(namespace).get_metadata_opt(other).await;
        let other = format!("VaultService {other}");
        Ok(found.doing(format!("read {other}"))?.map(|_| Keys::default().of_another(other)))
    }

    /// Reads the user's `vault.hcl`, and who has the two names that the rendered copy can be stored under.
    async fn configuration(&self, seen: &mut Observed) -> Result<(), Failure> {
        let Some(source) = &self.spec.config_map else { return Ok(()) };
        let map = self.config_map(source).await?;
        seen.user_config = map.and_then(|map| map.data.as_ref()?.get(CONFIG_KEY).cloned());
        if let Some(preferred) = self.config_map(&format!("{source}-copy")).await? {
            seen.config_copy.preferred_is_taken = !self.owner.owns(&*preferred);
        } else if let Some(map) = self.config_map(&self.names.with("copy")).await? {
            let has_source = map.annotations().get(SOURCE) == Some(source);
            seen.config_copy.fallback_in_use = has_source && self.owner.owns(&*map);
        }
        Ok(())
    }

    /// Reads the Secrets of both CAs, of the server certificate and of the clients' bundle.
    async fn certificates(&self, seen: &mut Observed) -> Result<(), Failure> {
        if let Some(secret) = self.secret(&self.names.ca_secret()).await? {
            let is_ours = self.owner.owns(&*secret);
            seen.has_dependent_ca = is_ours
                && secret.owner_references().iter().any(|owner| owner.controller == Some(true));
            seen.tls.authorities = Some(authorities(&secret, is_ours));
        }
        if let Some(server) = self.secret(&self.spec.tls.server_secret).await? {
            seen.tls.server_is_foreign = !self.owner.owns(&*server);
            seen.tls.server = Some(Pair::of_server(&server));
            seen.tls.issuers = Bundle::read(&server).ok().map(|bundle| bundle.certificates);
        }
        let client = self.secret(&self.spec.tls.client_secret).await?;
        seen.tls.client_is_foreign =
            client.as_deref().is_some_and(|client| !self.owner.owns(client));
        seen.tls.bundle = client.as_deref().map(Bundle::read);
        Ok(())
    }

    /// Reads the operator's ConfigMap `NAME-record`, the kind of storage and, with etcd, the EtcdCluster and its
    /// certificates.
    async fn storage(&self, seen: &mut Observed) -> Result<(), Failure> {
        let Self { spec, names, owner, .. } = *self;
        let record = self.config_map(&names.record()).await?;
        seen.record = record.filter(|record| owner.owns(&**record)).map(Record);
        seen.marks = seen.record.as_ref().and_then(Record::marks);
        let in_use = match seen.template_annotation(STORAGE) {
            None if seen.stateful_set.is_some() || !seen.claims.is_empty() => Some(RAFT),
            kind => kind.or(seen.recorded(MEMBER).and(seen.recorded(STORAGE))),
        };
        seen.storage_in_use = in_use.map(str::to_owned);
        let in_use = seen.storage_in_use.as_deref();
        let unset = |inherited| Backend::unset(names, in_use, inherited);
        seen.backend = spec.storage.clone().unwrap_or(unset(false));
        if in_use == Some(RAFT) || matches!(spec.storage, Some(Backend::Raft)) {
            return Ok(());
        }
        // EtcdClusters are not watched, because their CRD need not be installed. Without it the answer is 404 too.
        let clusters = self.context.core.api::<EtcdCluster>(&names.namespace);
        let action = format!("read EtcdCluster {}", names.etcd());
        match clusters.get_metadata(&names.etcd()).await {
            Ok(cluster) if owner.owns(&cluster) => {
                let cluster = clusters.get_opt(&names.etcd()).await.doing(&action)?;
                seen.etcd.cluster = cluster.map(Arc::new);
            }
            Ok(cluster) if spec.storage.is_none() => seen.backend = unset(self.is_legacy(&cluster)),
            Ok(_) => {}
            Err(kube::Error::Api(status)) if status.code == 404 => {}
            Err(error) => return Err(Failure::api(action, &error)),
        }
        if let Some(etcd) = seen.backend.etcd(names)
            && let Some(name) = set(&etcd.tls_secret)
        {
            seen.etcd.identity = self.secret(name).await?.map(|secret| Identity::read(&secret));
        }
        if let Backend::Managed(_) = seen.backend {
            for suffix in ["ca", "peer-tls", "server-tls", "client-tls"] {
                let name = format!("{}-{suffix}", names.etcd());
                let is_ours = self.secret(&name).await?.is_some_and(|secret| owner.owns(&*secret));
                seen.etcd.own_secrets.extend(is_ours.then_some(name));
            }
        }
        Ok(())
    }

    async fn has_legacy_deployment(&self) -> Result<bool, Failure> {
        let Names { name, namespace, .. } = self.names;
        let found = self.context.core.api::<Deployment>(namespace).get_metadata_opt(name).await;
        let found = found.doing(format!("read Deployment {name}"))?;
        Ok(found.is_some_and(|deployment| self.is_legacy(&deployment)))
    }

    /// Whether an object has the label or the owner reference that coreos/vault-operator (which this operator replaces)
    /// gave this Vault's objects.
    fn is_legacy(&self, object: &impl ResourceExt) -> bool {
        let mut owners = object.owner_references().iter();
        object.labels().get(CLUSTER) == Some(&self.names.name)
            || owners.any(|owner| owner.kind == "VaultService" && owner.name == self.names.name)
    }
}
