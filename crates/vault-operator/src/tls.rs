//! What the certificate Secrets hold. Only public facts leave this module.

use k8s_openapi::api::core::v1::Secret;
use operator_core::pki::{self, Certificate, PrivateKey};
use operator_core::secrets::value;

use crate::names::Names;

/// The keys of a certificate and its private key, in the server Secret.
pub const SERVER: (&str, &str) = ("server.crt", "server.key");
/// The keys of the CA that signs, in the CA Secret, and of any Secret of type `kubernetes.io/tls`.
pub const STANDARD: (&str, &str) = ("tls.crt", "tls.key");
/// The keys of the CA that is published ahead of its turn.
pub const NEXT: (&str, &str) = ("next.crt", "next.key");
/// The key of the CA that no longer signs, and is published until it ends.
pub const PREVIOUS: &str = "previous.crt";
pub const SERVER_CA: &str = "server-ca.crt";
pub const CLIENT_CA: &str = "vault-client-ca.crt";

/// A certificate whose private key lies beside it.
#[derive(Clone, Debug)]
pub struct Pair {
    pub certificate: Certificate,
    pub keys: (&'static str, &'static str),
}

impl Pair {
    pub fn read(secret: &Secret, keys: (&'static str, &'static str)) -> Result<Self, String> {
        let (certificate, key) = value(secret, keys.0)
            .zip(value(secret, keys.1))
            .ok_or_else(|| format!("it lacks {} or {}", keys.0, keys.1))?;
        let check = || {
            let certificate = Certificate::from_pem(certificate)?;
            let matches = certificate.matches_key(&PrivateKey::from_pem(key)?);
            matches.then_some(Self { certificate, keys }).ok_or(pki::Error::KeyMismatch)
        };
        check().map_err(|error| error.to_string())
    }

    pub fn of_server(secret: &Secret) -> Result<Self, String> {
        let standard = value(secret, SERVER.0).is_none() && value(secret, STANDARD.0).is_some();
        Self::read(secret, if standard { STANDARD } else { SERVER })
    }
}

/// The authorities that clients trust.
#[derive(Clone, Debug)]
pub struct Bundle {
    pub certificates: Vec<Certificate>,
    pub key: &'static str,
}

impl Bundle {
    pub fn read(secret: &Secret) -> Result<Self, String> {
        let found =
            [CLIENT_CA, "ca.crt"].into_iter().find_map(|key| Some((key, value(secret, key)?)));
        let (key, pem) = found.ok_or_else(|| format!("it lacks {CLIENT_CA} or ca.crt"))?;
        Ok(Self { certificates: pki::parse_bundle(pem).map_err(|error| error.to_string())?, key })
    }
}

/// Whoever has a certificate from etcd's CA can write to Vault's storage, so it is not the clients' CA.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ca {
    Vault,
    Etcd,
}

impl Ca {
    pub const ALL: [Self; 2] = [Self::Vault, Self::Etcd];

    pub fn secret(self, names: &Names) -> String {
        match self {
            Self::Vault => names.ca_secret(),
            Self::Etcd => names.with("etcd-ca"),
        }
    }
}

/// The generated CA, with its neighbours in a rotation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Authorities {
    pub signer: Certificate,
    pub next: Option<Certificate>,
    pub previous: Option<Certificate>,
}

impl Authorities {
    /// All that are to be trusted. Their order survives a promotion, which so restarts nothing.
    pub fn bundle(&self) -> Vec<Certificate> {
        let all = [Some(&self.signer), self.next.as_ref(), self.previous.as_ref()];
        let mut bundle: Vec<_> = all.into_iter().flatten().cloned().collect();
        bundle.sort_by(|a, b| a.der().cmp(b.der()));
        bundle
    }

    /// As [`Self::read`], with what the user can do about a Secret that cannot be used.
    pub fn find(secret: &Secret, is_ours: bool) -> Result<Self, String> {
        if !is_ours {
            return Err("it was not made for this resource, so it is left as it is. \
                        Give the resource another name, or bring your own certificate in spec.TLS.static"
                .into());
        }
        Self::read(secret).map_err(|cause| {
            format!(
                "{cause}. Restore it from a backup. If you delete it instead, a new CA is made, \
                 and every client fails until it has the new bundle"
            )
        })
    }

    pub fn read(secret: &Secret) -> Result<Self, String> {
        Ok(Self {
            signer: Pair::read(secret, STANDARD)?.certificate,
            next: Pair::read(secret, NEXT).ok().map(|pair| pair.certificate),
            previous: value(secret, PREVIOUS).and_then(|pem| Certificate::from_pem(pem).ok()),
        })
    }
}

/// A Secret's content: `None` if there is no such Secret, and the cause if it cannot be used.
pub type Found<T> = Option<Result<T, String>>;

/// The certificates of one resource.
#[derive(Clone, Debug, Default)]
pub struct Tls {
    /// Whether they are the user's own.
    pub supplied: bool,
    pub server_secret: String,
    pub client_secret: String,
    pub server: Found<Pair>,
    pub bundle: Found<Bundle>,
    pub authorities: Found<Authorities>,
}

impl Tls {
    pub fn certificate(&self) -> Option<&Certificate> {
        Some(&self.server.as_ref()?.as_ref().ok()?.certificate)
    }
}
