//! The certificate authority, and each member's key file.
//!
//! Beside its key file, a member's Secret lists the authorities of every certificate that the member may
//! still serve. So the operator can reach it while the authority is being changed, or is lost.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use operator_core::pki::{self, Authority, Certificate, KeyType, Leaf, PrivateKey, Validity};
use operator_core::{Failure, text};

use super::client::{Call, Request};
use super::keys::{self, Keys, SECRET_MISSING, Stage, value};
use super::{Spec, View, resources, role, spec};
use crate::api::{Ledger, Phase};
use crate::engine::{Errands, SecretData, SecretWrite};

pub const KEYFILE: &str = "tls.keyfile";
const AUTHORITY: &str = "ca.crt";
const AUTHORITY_KEY: &str = "ca.key";
const ISSUED: &str = "issued";

const AUTHORITY_LIFE: Duration = Duration::from_hours(10 * 365 * 24);
/// A new authority has to be handed to every client, so it comes as late as is safe.
const AUTHORITY_MARGIN: Duration = Duration::from_hours(30 * 24);

pub fn trust(keys: &Keys) -> Option<String> {
    value(keys.authority.as_ref(), AUTHORITY)
        .map(|pem| text::checksum(&String::from_utf8_lossy(pem)))
}

/// The authorities by which to verify a member.
pub fn authorities(keys: &Keys, member: &str) -> Vec<u8> {
    let lists = [keys.keyfiles.get(member), keys.authority.as_ref()];
    let parsed = lists.into_iter().filter_map(|it| pki::parse_bundle(value(it, AUTHORITY)?).ok());
    pki::bundle_pem(&parsed.flatten().collect::<Vec<_>>()).into_bytes()
}

pub fn issued(keyfile: Option<&Arc<Secret>>) -> Option<Timestamp> {
    str::from_utf8(value(keyfile, ISSUED)?).ok()?.parse().ok()
}

fn leaf(spec: &Spec, member: &str) -> Leaf {
    let (name, namespace, config) = (&spec.key.name, &spec.key.namespace, &spec.config);
    let hostname = role::hostname(&spec.key, member);
    let mut names = vec![resources::host(spec, member), hostname.clone(), "localhost".into()];
    for service in [name.clone(), resources::external_service(&spec.key)] {
        let qualified = format!("{service}.{namespace}.svc");
        names.extend([
            format!("{qualified}.{}", config.cluster_domain),
            format!("{qualified}{}", config.domain),
        ]);
        names.extend([format!("{service}.{namespace}"), qualified, service]);
    }
    names.extend(config.fields.tls.alt_names.iter().flatten().map(|name| name.to_lowercase()));
    names.extend(spec::set(&config.fields.external_access.load_balancer_ip).map(Into::into));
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

/// Returns the authority if it can sign now.
fn keep_authority(
    name: &str,
    keys: &Keys,
    stage: Stage,
    now: Timestamp,
    errands: &mut Errands<Call>,
) -> Option<Authority> {
    let secret = keys.authority.as_ref();
    let read = value(secret, AUTHORITY)
        .zip(value(secret, AUTHORITY_KEY))
        .ok_or_else(|| format!("it must exist with the keys {AUTHORITY} and {AUTHORITY_KEY}"))
        .and_then(|(pem, key)| Authority::from_pem(pem, key).map_err(|why| why.to_string()));
    let ends = |it: &Authority| it.certificate().not_after() < now + AUTHORITY_MARGIN;
    let due = match secret {
        None => stage == Stage::New,
        Some(secret) => keys::is_ours(secret) && read.as_ref().is_ok_and(ends),
    };
    if due {
        let make = move || -> Result<SecretData, pki::Error> {
            let (key, validity) = (
                PrivateKey::generate(KeyType::EcdsaP256)?,
                Validity::starting(now, AUTHORITY_LIFE),
            );
            let name = format!("ArangoDB authority {}", text::random_token(4));
            let authority = Authority::create(&name, key, validity)?;
            let (pem, key) = (authority.certificate().to_pem(), authority.key().to_pem());
            Ok([(AUTHORITY, pem.into_bytes()), (AUTHORITY_KEY, key.as_bytes().into())].into())
        };
        let make = Box::new(move || make().map_err(|why| why.to_string()));
        errands.secrets.push(SecretWrite {
            name: name.into(),
            lasting: true,
            replaces: secret.cloned(),
            make,
        });
        return None;
    }
    let why = match read {
        Ok(authority) if authority.certificate().not_after() > now => return Some(authority),
        Ok(_) => "its certificate has expired".into(),
        Err(why) => why,
    };
    let message = format!("No certificate can be issued from Secret {name}: {why}");
    errands.blocked.push(Failure::terminal(SECRET_MISSING, message));
    None
}

pub fn keep(
    spec: &Spec,
    ledger: &Ledger,
    view: &View,
    stage: Stage,
    now: Timestamp,
    errands: &mut Errands<Call>,
) {
    let (Some(name), Some(keys)) = (&spec.config.ca_secret, &view.detail.keys) else { return };
    let Some(authority) = keep_authority(name, keys, stage, now, errands).map(Arc::new) else {
        return;
    };
    let chain =
        value(keys.authority.as_ref(), AUTHORITY).and_then(|pem| pki::parse_bundle(pem).ok());
    let chain = chain.unwrap_or_default();
    let own = pki::bundle_pem(&chain).into_bytes();

    for member in ledger.members.iter().filter(|member| member.phase != Phase::Stopped) {
        let (id, secret) = (&member.name, keys.keyfiles.get(&member.name));
        let (leaf, life) = (leaf(spec, id), spec.config.certificate_life);
        let file = value(secret, KEYFILE).filter(|file| {
            Certificate::from_pem(file)
                .is_ok_and(|it| is_current(&it, &authority, &leaf, life, id, now))
        });
        let served = view.detail.keyfile_hashes.get(id);
        let make: Box<dyn FnOnce() -> _ + Send + Sync> = match file {
            None => {
                let earlier = value(secret, AUTHORITY).and_then(|pem| pki::parse_bundle(pem).ok());
                let earlier = earlier.into_iter().flatten().filter(|it| !chain.contains(it));
                let trusted: Vec<_> = chain.iter().cloned().chain(earlier).collect();
                let (authority, own) = (authority.clone(), own.clone());
                Box::new(move || {
                    issue(&authority, &own, &trusted, &leaf, now, life)
                        .map_err(|why| why.to_string())
                })
            }
            // The kubelet takes a while to bring the file, so this is repeated until it shows.
            Some(file) if served.is_some_and(|served| *served != keys::sha256(file)) => {
                errands.waiting.push(format!("{id} has yet to load its new certificate"));
                errands.calls.push(Call { to: id.clone(), request: Request::ReloadCertificate });
                continue;
            }
            Some(_) if served.is_some() && value(secret, AUTHORITY) != Some(&own) => {
                let own = own.clone();
                Box::new(|| Ok([(AUTHORITY, own)].into()))
            }
            Some(_) => continue,
        };
        let name = role::keyfile_name(&spec.key, id);
        errands.secrets.push(SecretWrite { name, lasting: false, replaces: secret.cloned(), make });
    }
}

fn is_current(
    certificate: &Certificate,
    authority: &Authority,
    leaf: &Leaf,
    life: Duration,
    member: &str,
    now: Timestamp,
) -> bool {
    let ends = certificate.not_after();
    // One that ends with its authority cannot be outlasted by a new one.
    let lasts =
        now < certificate.renewal_time(member) || ends >= authority.certificate().not_after();
    lasts
        && ends <= now + life + life / 10
        && certificate.is_signed_by(authority.certificate())
        && certificate.dns_names() == leaf.dns_names
        && certificate.ip_addresses() == leaf.ip_addresses
}

fn issue(
    authority: &Authority,
    chain: &[u8],
    trusted: &[Certificate],
    leaf: &Leaf,
    now: Timestamp,
    life: Duration,
) -> Result<SecretData, pki::Error> {
    let key = PrivateKey::generate(KeyType::EcdsaP256)?;
    let certificate = authority.issue(leaf, &key, Validity::starting(now, life))?;
    let file = [certificate.to_pem().as_bytes(), chain, key.to_pem().as_bytes()].concat();
    Ok(SecretData::from([
        (KEYFILE, file),
        (AUTHORITY, pki::bundle_pem(trusted).into_bytes()),
        (ISSUED, format!("{now:.0}").into_bytes()),
    ]))
}
