//! Decides which of a deployment's Secrets to write: the JWT secret, the copy of the keys that members mount, the
//! metrics sidecar's token, the CA, and each member's key file (certificate and key).
//!
//! A member's Secret also lists the CA of every certificate that the member may still serve. So the operator can
//! verify that member while the CA is being replaced, or after the CA's Secret was lost.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use operator_core::pki::{self, Authority, Certificate, Leaf, Validity};
use operator_core::{Failure, Key};
use serde_json::json;

use crate::members::plan::rules::RoutineTasks;
use crate::model::arangodb::keys::{self, is_ours, sign, value};
use crate::model::arangodb::{ArangoDb, Call, Keys, Request, Spec, jwt, non_empty, role};
use crate::model::{Generate, Inputs, Phase, SecretData, SecretWrite};
use crate::names::arangodb::{
    AUTHORITY, AUTHORITY_KEY, ENCRYPTION_KEY, HASH_KEY, ISSUED, KEYFILE, METRICS_PATH,
    PASSIVE_TOKEN, SECRET_MISSING, SECRETS_CHANGED, TOKEN, external_service, key_copy_name,
};

/// The name of another deployment for which the operator made this Secret, as when a manifest was copied.
fn other_owner<'a>(secret: &'a Secret, key: &Key) -> Option<&'a String> {
    secret.labels().get("arango_deployment").filter(|name| **name != key.name)
}

/// Whether a database has started. Its JWT secret and its CA are generated only before that.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// No member has run yet.
    New,
    Started,
    /// A member refuses the operator's token, or signs with another JWT secret than the one that would be copied.
    Refusing,
}

pub fn sync_keys(
    inputs: &Inputs<'_, ArangoDb>,
    keys: &Keys,
    stage: Stage,
    tasks: &mut RoutineTasks<Call>,
) {
    let Inputs { spec, record, .. } = *inputs;
    let config = &spec.config;

    if let (Some(name), None, Stage::New) = (&config.jwt_secret, &keys.jwt, stage) {
        let token = Some(Generate::Token(TOKEN));
        tasks.secrets.push(SecretWrite::new(name, None, SecretData::new(), token));
    } else if keys.copy.is_none() || stage == Stage::New && keys.difference(spec, false).is_some() {
        match copy_of(spec, keys, stage) {
            Ok(mut data) => {
                // The Pods of a deployment that has rotated its JWT secret mount a second one.
                let with_folder = Some(keys::trust_with_folder(keys));
                if record.members.iter().any(|member| member.trust == with_folder) {
                    data.extend(keys.named_secret().map(|token| (PASSIVE_TOKEN, token.into())));
                }
                let name = key_copy_name(&spec.key);
                let hash_key = Some(Generate::Token(HASH_KEY));
                tasks.secrets.push(SecretWrite::new(&name, keys.copy.as_ref(), data, hash_key));
            }
            Err(failure) => tasks.blocked.push(failure),
        }
    } else {
        let change = keys.mismatch(spec, jwt::older_version(record));
        tasks.blocked.extend(change.map(|change| Failure::terminal(SECRETS_CHANGED, change)));
        super::jwt::rotate(inputs, keys, tasks);
    }

    if let (Some(name), Some(secret)) = (&config.exporter_secret, value(keys.copy.as_ref(), TOKEN))
    {
        let token = sign(secret, json!({ "allowed_paths": [METRICS_PATH] })).into_bytes();
        let held = keys.exporter.as_ref();
        let is_stale =
            held.is_none_or(|secret| is_ours(secret) && value(held, TOKEN) != Some(&token));
        if let Some(other) =
            held.and_then(|secret| other_owner(secret, &spec.key)).filter(|_| is_stale)
        {
            let message = format!(
                "Secret {name} holds the exporter's token of ArangoDeployment {other}, so it is left as it is. \
                 Name another in spec.metrics.authentication.jwtTokenSecretName"
            );
            tasks.blocked.push(Failure::terminal("NameTaken", message));
        } else if is_stale {
            let write = SecretWrite::new(name, held, [(TOKEN, token)].into(), None);
            tasks.secrets.push(SecretWrite { lasting: false, ..write });
        }
    }
    tasks
        .blocked
        .extend(keys.license_fault(spec).map(|why| Failure::terminal(SECRET_MISSING, why)));
}

fn copy_of(spec: &Spec, keys: &Keys, stage: Stage) -> Result<SecretData, Failure> {
    let mut data = SecretData::new();
    if let Some(name) = &spec.config.jwt_secret {
        let token = keys.named_secret();
        let message =
            format!("Secret {name} must exist, with at most 64 bytes under the key token");
        data.insert(TOKEN, token.ok_or(Failure::terminal(SECRET_MISSING, message))?.into());
        if stage == Stage::Refusing {
            let message =
                format!("The members refuse the token in Secret {name}. Put the old one back");
            return Err(Failure::terminal(SECRETS_CHANGED, message));
        }
    }
    if let Some(name) = &spec.config.encryption_secret {
        let key = value(keys.encryption.as_ref(), ENCRYPTION_KEY).filter(|key| key.len() == 32);
        let message =
            format!("Secret {name} must exist, with 32 bytes under the key {ENCRYPTION_KEY}");
        data.insert(ENCRYPTION_KEY, key.ok_or(Failure::terminal(SECRET_MISSING, message))?.into());
    }
    Ok(data)
}

const AUTHORITY_LIFE: Duration = Duration::from_hours(10 * 365 * 24);
/// The CA is replaced this long before it expires. That is late, because every client has to be given the new one.
const AUTHORITY_MARGIN: Duration = Duration::from_hours(30 * 24);

fn leaf(spec: &Spec, member: &str) -> Leaf {
    let name = &spec.key.name;
    let namespace = &spec.key.namespace;
    let config = &spec.config;
    let hostname = role::hostname(&spec.key, member);
    let mut names = vec![spec.host(member), hostname.clone(), "localhost".into()];
    for service in [name.clone(), external_service(&spec.key)] {
        let qualified = format!("{service}.{namespace}.svc");
        names.extend([
            format!("{qualified}.{}", config.cluster_domain),
            format!("{qualified}{}", config.domain),
        ]);
        names.extend([format!("{service}.{namespace}"), qualified, service]);
    }
    names.extend(config.alt_names.iter().map(|name| name.to_lowercase()));
    names.extend(non_empty(&config.external_access.load_balancer_ip).map(Into::into));
    names.retain(|name| !name.contains('@') && !name.ends_with('.'));
    names.sort();
    names.dedup();
    Leaf {
        common_name: hostname,
        ip_addresses: names.iter().filter_map(|name| name.parse().ok()).collect(),
        dns_names: names.into_iter().filter(|name| name.parse::<IpAddr>().is_err()).collect(),
        ..Leaf::default()
    }
}

/// Plans a new CA if one is due. Returns the present CA if it can sign certificates now.
fn sync_authority(
    name: &str,
    keys: &Keys,
    stage: Stage,
    now: Timestamp,
    tasks: &mut RoutineTasks<Call>,
) -> Option<Authority> {
    let secret = keys.authority.as_ref();
    let read = value(secret, AUTHORITY)
        .zip(value(secret, AUTHORITY_KEY))
        .ok_or_else(|| format!("it must exist with the keys {AUTHORITY} and {AUTHORITY_KEY}"))
        .and_then(|(pem, key)| Authority::from_pem(pem, key).map_err(|why| why.to_string()));
    let ends = |ca: &Authority| ca.certificate().not_after() < now + AUTHORITY_MARGIN;
    let due = match secret {
        None => stage == Stage::New,
        Some(secret) => keys::is_ours(secret) && read.as_ref().is_ok_and(ends),
    };
    if due {
        let authority = Some(Generate::Authority(Validity::starting(now, AUTHORITY_LIFE)));
        tasks.secrets.push(SecretWrite::new(name, secret, SecretData::new(), authority));
        return None;
    }
    let why = match read {
        Ok(authority) if authority.certificate().not_after() > now => return Some(authority),
        Ok(_) => "its certificate has expired".into(),
        Err(why) => why,
    };
    let message = format!("No certificate can be issued from Secret {name}: {why}");
    tasks.blocked.push(Failure::terminal(SECRET_MISSING, message));
    None
}

pub fn sync_certificates(
    inputs: &Inputs<'_, ArangoDb>,
    stage: Stage,
    tasks: &mut RoutineTasks<Call>,
) {
    let Inputs { spec, record, view, now, .. } = *inputs;
    let (Some(name), Some(keys)) = (&spec.config.ca_secret, &view.detail.keys) else { return };
    let Some(authority) = sync_authority(name, keys, stage, now, tasks).map(Arc::new) else {
        return;
    };
    let bundle = |secret| pki::parse_bundle(value(secret, AUTHORITY)?).ok();
    let chain = bundle(keys.authority.as_ref()).unwrap_or_default();
    let own = pki::bundle_pem(&chain).into_bytes();

    for member in record.members.iter().filter(|member| member.phase != Phase::Stopped) {
        let id = &member.name;
        let secret = keys.keyfiles.get(id);
        let leaf = leaf(spec, id);
        let life = spec.config.certificate_life;
        let file = value(secret, KEYFILE).filter(|file| {
            Certificate::from_pem(file).is_ok_and(|current| {
                let renewal = current.renewal_time(id);
                !current.needs_reissue(&leaf, life, authority.certificate(), renewal, now)
            })
        });
        let served = view.detail.keyfile_hashes.get(id);
        let (data, generate) = match file {
            None => {
                let earlier =
                    bundle(secret).into_iter().flatten().filter(|known| !chain.contains(known));
                let trusted: Vec<_> = chain.iter().cloned().chain(earlier).collect();
                let data = [
                    (AUTHORITY, pki::bundle_pem(&trusted).into_bytes()),
                    (ISSUED, format!("{now:.0}").into_bytes()),
                ];
                let keyfile = Generate::Keyfile {
                    authority: authority.clone(),
                    chain: own.clone(),
                    leaf,
                    validity: Validity::starting(now, life),
                };
                (data.into(), Some(keyfile))
            }
            // The kubelet takes a while to update the mounted file, so the server is told to reload its certificate
            // until it serves the new one.
            Some(file) if served.is_some_and(|served| *served != keys::sha256(file)) => {
                tasks.waiting.push(format!("{id} has yet to load its new certificate"));
                tasks.calls.push(Call { to: id.clone(), request: Request::ReloadCertificate });
                continue;
            }
            Some(_) if served.is_some() && value(secret, AUTHORITY) != Some(&own) => {
                ([(AUTHORITY, own.clone())].into(), None)
            }
            Some(_) => continue,
        };
        let name = role::keyfile_name(&spec.key, id);
        let write = SecretWrite::new(&name, secret, data, generate);
        tasks.secrets.push(SecretWrite { lasting: false, ..write });
    }
}
