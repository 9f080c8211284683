//! Reads the state of an import, by which a new Vault takes over the data of another, called the source.
//!
//! The source is never dialled from here. Once a pod of ours has joined it, that pod forwards the questions.

use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::ResourceExt;
use kube::api::ListParams;
use operator_core::pki::{Authority, Certificate};
use operator_core::{Doing, Failure, Owner, secrets};

use crate::client::{Client, Error};
use crate::cluster::observed::import::{Entries, Importing, Raft};
use crate::cluster::observed::{Node, Observed};
use crate::context::Context;
use crate::model::import::{Import, Origin, SOURCE_CA, SOURCE_CLIENT, SOURCE_ETCD, Stage};
use crate::model::tls::{CLIENT_CA, STANDARD};
use crate::model::{Identity, Keys, Pair, Spec, keys, shares};
use crate::names::{IMPORT, IMPORT_FINALIZER, REVISION};

/// Fills in all of [`Observed::import`] but Raft's members.
pub async fn objects(
    context: &Context,
    spec: &Spec,
    owner: &Owner,
    seen: &mut Observed,
) -> Result<(), Failure> {
    let (names, key) = (&spec.names, spec.names.key());
    let has_finalizer = spec.finalizers.iter().any(|name| name == IMPORT_FINALIZER);
    let may_begin = spec.import.is_some() && !seen.has_had_data(spec);
    if !(seen.is_importing() || has_finalizer || may_begin) {
        return Ok(());
    }
    let service = |name| context.services.get(&key.sibling(name)).filter(|own| owner.owns(&**own));
    let own_keys = context.secrets.get(&key, &names.keys_secret).await?;
    let mut import = Importing {
        stored: own_keys.and_then(|secret| secret.data.clone()).unwrap_or_default(),
        jobs: context.jobs.jobs(owner, &key, IMPORT),
        job_pods: context.jobs.pods(&key, IMPORT),
        headless: service(names.with("internal")),
        has_services: [
            names.name.clone(),
            names.with("internal"),
            names.with("active"),
            names.with("standby"),
        ]
        .into_iter()
        .all(|name| service(name).is_some()),
        has_snapshot_claim: context.claims.get(&key.sibling(names.with(IMPORT))).is_some(),
        ..Importing::default()
    };
    if let Some(Ok(given)) = &spec.import {
        let reader = Reader { context, spec };
        import.wanted = Some(reader.entries(given).await);
        if let Some(name) = &given.signer_secret {
            import.signer = Some(reader.signer(name).await);
        }
        let is_due = given.cutover && seen.import_stage() == Some(Stage::Checked);
        if let (true, Origin::File { claim, .. }) = (is_due, &given.source.origin) {
            import.volume_user = reader.user_of(claim).await?;
        }
    }
    seen.import = import;
    Ok(())
}

struct Reader<'a> {
    context: &'a Context,
    spec: &'a Spec,
}

fn unusable(field: &str, secret: &str, cause: &str) -> Failure {
    let message = format!("spec.importFrom.{field}: Secret {secret} cannot be used: {cause}");
    Failure::terminal("SecretUnusable", message)
}

/// The values of `from` in a Secret, under the names `to`. `None` if one is missing.
fn renamed(secret: &Secret, from: &[&str], to: &[&str]) -> Option<Entries> {
    let entry = |(from, to): (&&str, &&str)| {
        Some(((*to).to_owned(), k8s_openapi::ByteString(secrets::filled(secret, from)?.to_vec())))
    };
    from.iter().zip(to).map(entry).collect()
}

impl Reader<'_> {
    /// What `pick` takes from a Secret, or a failure with the cause that it gives.
    async fn read<T>(
        &self,
        field: &str,
        name: &str,
        pick: impl FnOnce(&Secret) -> Result<T, String>,
    ) -> Result<T, Failure> {
        let secret = self.context.secrets.get(&self.spec.names.key(), name).await?;
        let picked = secret.as_deref().ok_or("it does not exist".to_owned()).and_then(pick);
        picked.map_err(|cause| unusable(field, name, &cause))
    }

    async fn entries(&self, given: &Import) -> Result<Entries, Failure> {
        let needs_token = given.source.address.is_some();
        let own = |secret: &Secret| {
            let found = Keys::read(secret);
            if found.root_token.is_none() && (needs_token || !found.are_present()) {
                return Err(format!("it lacks {}", keys::ROOT_TOKEN));
            }
            let mut entries = secret.data.clone().unwrap_or_default();
            entries.retain(|name, _| {
                keys::is_share(name) || name == keys::ROOT_TOKEN || keys::is_login(name)
            });
            Ok(entries)
        };
        let mut entries = self.read("keysSecret", &given.keys_secret, own).await?;
        if let Some(name) = &given.ca_secret {
            let ca = |secret: &Secret| {
                let mut names = ["ca.crt", CLIENT_CA].into_iter();
                let found = names.find_map(|name| renamed(secret, &[name], &[SOURCE_CA]));
                found.ok_or(format!("it lacks ca.crt or {CLIENT_CA}"))
            };
            entries.extend(self.read("tls.secretName", name, ca).await?);
        }
        if let Some(name) = &given.client_secret {
            let client = |secret: &Secret| {
                let (certificate, key) = Pair::of_server(secret)?.keys;
                Ok(renamed(secret, &[certificate, key], &SOURCE_CLIENT).unwrap_or_default())
            };
            entries.extend(self.read("tls.clientSecret", name, client).await?);
        }
        if let Some(name) = &given.etcd_secret {
            let etcd = |secret: &Secret| {
                let files = Identity::read(secret)?.files;
                Ok(renamed(secret, &files, &SOURCE_ETCD).unwrap_or_default())
            };
            entries.extend(self.read("etcd.tlsSecret", name, etcd).await?);
        }
        Ok(entries)
    }

    async fn signer(&self, name: &str) -> Result<(Certificate, Entries), Failure> {
        let signer = |secret: &Secret| {
            let has_own_key = secrets::filled(secret, "ca.key").is_some();
            let (certificate, key) = if has_own_key { ("ca.crt", "ca.key") } else { STANDARD };
            let pem = |name| secrets::value(secret, name).unwrap_or_default();
            let ca = Authority::from_pem(pem(certificate), pem(key))
                .map_err(|error| format!("it has no CA with its key: {error}"))?;
            if !ca.certificate().is_self_signed() {
                return Err("its CA is an intermediate one. Bring a certificate with its chain in spec.TLS.static".into());
            }
            let entries = renamed(secret, &[certificate, key], &[STANDARD.0, STANDARD.1]);
            Ok((ca.certificate().clone(), entries.unwrap_or_default()))
        };
        self.read("tls.signerSecret", name, signer).await
    }

    /// A pod that has the claim and has not ended, other than those of our Jobs. The API server is asked, because only
    /// our own pods are cached.
    async fn user_of(&self, claim: &str) -> Result<Option<String>, Failure> {
        let names = &self.spec.names;
        let running = ListParams::default().fields("status.phase!=Succeeded,status.phase!=Failed");
        let pods = self.context.core.api::<Pod>(&names.namespace).list(&running).await;
        let is_user = |pod: &Pod| {
            let volumes = pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
            let mut claims = volumes.filter_map(|volume| volume.persistent_volume_claim.as_ref());
            claims.any(|used| used.claim_name == claim && used.read_only != Some(true))
        };
        Ok(pods.doing("list the pods")?.into_iter().find(is_user).map(|pod| pod.name_any()))
    }
}

/// Asks for Raft's members through our unsealed pods, until one of them gets an answer.
pub async fn raft(
    spec: &Spec,
    seen: &Observed,
    clients: &[Option<Client>],
) -> Option<Result<Raft, String>> {
    seen.import_record().filter(|record| record.is_live() && record.stage == Stage::Checked)?;
    let mut answer = None;
    for (node, client) in seen.nodes.iter().zip(clients) {
        let Some(client) = client.as_ref().filter(|_| node.is_unsealed()) else { continue };
        match ask(spec, seen, node, client).await {
            Ok(raft) => return Some(Ok(raft)),
            Err(error) => answer = Some(Err(error.to_string())),
        }
    }
    answer
}

async fn ask(spec: &Spec, seen: &Observed, node: &Node, client: &Client) -> Result<Raft, Error> {
    let keys = seen.keys.clone().unwrap_or_default();
    let token = keys.root_token.unwrap_or_default();
    let members = client.with_token(&token).members().await?;
    let revision = seen.template_annotation(REVISION);
    let may_disturb =
        spec.wants_cutover() || seen.nodes.iter().any(|node| node.annotation(REVISION) != revision);
    let split = node.split.filter(|_| may_disturb && seen.needs_shares(spec));
    let selected =
        split.map(|split| shares::select(&keys.shares, split.threshold.unsigned_abs() as usize));
    let keys = match selected {
        Some(Ok(shares)) => Some(client.try_on_challenge(&shares).await?),
        Some(Err(result)) => Some(result),
        None => None,
    };
    Ok(Raft { via: node.ordinal, token, members, keys })
}
