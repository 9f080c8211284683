//! What the Secrets of an etcd cluster hold: its certificates, the key for its tokens, and its users' passwords.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use operator_core::pki::{self, KeyType, PrivateKey};
use operator_core::{Key, secrets, text};

use super::logins::{Auth, Password, SecretKey, TokenKey};
use super::spec::Spec;
use crate::model::{ByName, Record};
use crate::names::OWNER;
use crate::names::etcd::{LOGINS_APPLIED, Side, authority_secret};

/// Those of the Secrets in [`Secrets::names`] that exist.
#[derive(Clone, Default)]
pub struct Secrets(pub ByName<Secret>);

impl Secrets {
    /// The Secrets that the spec names, or that the operator generates for it.
    pub fn names(spec: &Spec) -> Vec<String> {
        let config = &spec.config;
        let mut names: Vec<_> =
            Side::ALL.iter().filter_map(|side| spec.secret(*side)).cloned().collect();
        names.extend(config.generated.as_ref().map(|_| authority_secret(&spec.key)));
        if let Some(auth) = &config.auth {
            names.push(auth.token_key.name.clone());
            names.extend(auth.users.values().map(|user| user.password.name.clone()));
        }
        names.sort();
        names.dedup();
        names
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Secret>> {
        self.0.get(name)
    }

    /// Whether the operator made this Secret for the cluster, or was handed it.
    pub fn is_ours(secret: &Secret, cluster: &Key) -> bool {
        secret.annotations().get(OWNER) == Some(&format!("EtcdCluster/{}", cluster.name))
    }

    /// The CA certificates, the certificate and the key in a TLS Secret, in that order.
    pub fn pems(&self, name: &str, side: Side) -> Result<[&[u8]; 3], String> {
        let missing = || format!("Secret {name}, which spec.TLS names, does not exist");
        let secret = self.get(name).ok_or_else(missing)?;
        let [authority, certificate, key] = side.entries().map(|entry| {
            secrets::value(secret, entry)
                .ok_or_else(|| format!("Secret {name} lacks the key {entry}"))
        });
        Ok([authority?, certificate?, key?])
    }

    /// A checksum of what etcd reads only when it starts: its CA certificates and the key for its tokens. Members
    /// restart when it changes.
    pub fn trust(&self, spec: &Spec) -> Result<Option<String>, String> {
        let mut parts = Vec::new();
        for side in [Side::Peer, Side::Server] {
            let Some(name) = spec.secret(side) else { continue };
            parts.push(String::from_utf8_lossy(self.pems(name, side)?[0]).into_owned());
        }
        if let Some(auth) = &spec.config.auth {
            let (TokenKey::Shared(key) | TokenKey::Rsa(key)) = self.token_key(&spec.key, auth)?;
            parts.push(String::from_utf8_lossy(&key).into_owned());
        }
        Ok((!parts.is_empty()).then(|| text::checksum(&parts)))
    }

    /// Why a member cannot present its server certificate as a client, which its startup probe does.
    pub fn server_fault(&self, spec: &Spec) -> Option<String> {
        let name = spec.secret(Side::Server)?;
        let [authorities, chain, _] = self.pems(name, Side::Server).ok()?;
        let authorities = pki::parse_bundle(authorities).ok()?;
        let chain = pki::parse_bundle(chain).ok()?;
        let is_trusted = chain.iter().any(|link| {
            authorities.iter().any(|authority| link == authority || link.is_signed_by(authority))
        });
        (!is_trusted || !chain.first()?.allows_clients()).then(|| format!(
            "etcd refuses its own certificate: server.crt in Secret {name} must allow clientAuth as well as serverAuth, and be signed by server-ca.crt"
        ))
    }

    fn value(&self, place: &SecretKey) -> Result<&[u8], String> {
        let SecretKey { name, key } = place;
        let missing = || format!("Secret {name}, which spec.auth names, does not exist");
        let secret = self.get(name).ok_or_else(missing)?;
        secrets::value(secret, key).ok_or_else(|| format!("Secret {name} lacks the key {key}"))
    }

    pub fn password(&self, place: &SecretKey) -> Result<Password, String> {
        Password::parse(self.value(place)?).map_err(|fault| {
            format!("The password under {} in Secret {} {fault}", place.key, place.name)
        })
    }

    pub fn token_key(&self, cluster: &Key, auth: &Auth) -> Result<TokenKey, String> {
        let SecretKey { name, key } = &auth.token_key;
        let stored = self.value(&auth.token_key)?;
        if auth.generates_key {
            let is_ours = self.get(name).is_some_and(|secret| Self::is_ours(secret, cluster));
            // Whoever knows the key can log in as root, so a short one, which could be guessed, is never used.
            return (is_ours && stored.len() >= 32).then(|| TokenKey::Shared(stored.into())).ok_or_else(|| format!(
                "Secret {name} is not as the operator makes it. Remove it, or name a key in spec.auth.tokenKeySecretRef"
            ));
        }
        // etcd reads only a PEM block that starts a line, while the parser here also takes one that was indented.
        let is_tidy =
            stored.split(|byte| *byte == b'\n').any(|line| line.starts_with(b"-----BEGIN"));
        match PrivateKey::from_pem(stored).ok().filter(|_| is_tidy).and_then(|key| key.key_type()) {
            Some(KeyType::Rsa2048 | KeyType::Rsa3072 | KeyType::Rsa4096) => {
                Ok(TokenKey::Rsa(stored.into()))
            }
            _ => Err(format!(
                "{key} in Secret {name} must be an RSA private key of 2048, 3072 or 4096 bits, in PEM"
            )),
        }
    }

    /// The entry of `status.marks` which says that etcd's users and roles are as the spec and the Secrets now have them.
    ///
    /// It covers the Secrets' versions and not the passwords, so that no guess can be checked against it.
    pub fn applied_mark(&self, auth: &Auth, record: &Record) -> String {
        let versions = auth.users.values().map(|user| {
            self.get(&user.password.name).map(|secret| (secret.uid(), secret.resource_version()))
        });
        let declared = format!("{:?} {:?}", auth.users, auth.roles);
        let state = (declared, versions.collect::<Vec<_>>(), &record.cluster_id, record.epoch);
        format!("{LOGINS_APPLIED}{}", text::checksum(&state))
    }
}
