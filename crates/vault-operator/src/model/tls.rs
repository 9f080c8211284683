//! What the certificate Secrets hold, and what a generated certificate should say. No private key leaves this module.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use k8s_openapi::api::core::v1::Secret;
use operator_core::pki::{self, Certificate, PrivateKey};
pub use operator_core::pki::{Authorities, Certificates};
use operator_core::secrets::value;

use crate::names::Names;

// Each pair names the entries of a Secret that hold a certificate and its private key.
/// The entries in the server Secret.
pub const SERVER: (&str, &str) = ("server.crt", "server.key");
/// The entries of any Secret of type `kubernetes.io/tls`.
pub const STANDARD: (&str, &str) = ("tls.crt", "tls.key");
/// The entry in which cert-manager and serving-cert put the issuer's CA.
pub const STANDARD_CA: &str = "ca.crt";
pub const SERVER_CA: &str = "server-ca.crt";
pub const CLIENT_CA: &str = "vault-client-ca.crt";

/// Adds the names of Vault's Services and pods, and loopback, to the user's own names.
pub fn for_server(mut wanted: Certificates, names: &Names, domain: &str) -> Certificates {
    let namespace = &names.namespace;
    let pods = format!("*.{}", names.pod_domain());
    let dns = &mut wanted.dns_names;
    dns.extend(["localhost".to_owned(), format!("*.{namespace}.pod")]);
    dns.extend([format!("{pods}.{domain}"), pods]);
    for service in [names.name.clone(), names.with("active"), names.with("standby")] {
        let host = format!("{service}.{namespace}.svc");
        dns.extend([format!("{host}.{domain}"), host, format!("{service}.{namespace}")]);
        dns.push(service);
    }
    dns.sort();
    dns.dedup();
    wanted.ip_addresses.extend([IpAddr::V4(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()]);
    wanted.ip_addresses.sort();
    wanted.ip_addresses.dedup();
    wanted
}

/// A certificate whose matching private key is in the same Secret, and the names of the two entries.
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

/// The CAs that clients trust, and the name of the entry that holds them.
#[derive(Clone, Debug)]
pub struct Bundle {
    pub certificates: Vec<Certificate>,
    pub key: &'static str,
}

impl Bundle {
    pub fn read(secret: &Secret) -> Result<Self, String> {
        let found =
            [CLIENT_CA, STANDARD_CA].into_iter().find_map(|key| Some((key, value(secret, key)?)));
        let (key, pem) = found.ok_or_else(|| format!("it lacks {CLIENT_CA} or ca.crt"))?;
        Ok(Self { certificates: pki::parse_bundle(pem).map_err(|error| error.to_string())?, key })
    }
}

/// Reads the Secret of the generated CA. An error also tells the user what to do about the Secret.
pub fn authorities(secret: &Secret, is_ours: bool) -> Result<Authorities, String> {
    if !is_ours {
        return Err("it was not made for this resource, so it is left as it is. \
                    Give the resource another name, or bring your own certificate in spec.TLS.static"
            .into());
    }
    Authorities::read(secret).map_err(|cause| {
        format!(
            "{cause}. Restore it from a backup. If you delete it instead, a new CA is made, \
             and every client fails until it has the new bundle"
        )
    })
}

/// A Secret's content: `None` if there is no such Secret, and the cause if it cannot be used.
pub type Found<T> = Option<Result<T, String>>;

/// What one Vault's certificate Secrets hold.
#[derive(Clone, Debug, Default)]
pub struct Tls {
    /// Whether the server Secret exists and the operator did not make it for this resource.
    pub server_is_foreign: bool,
    pub server: Found<Pair>,
    /// The CAs that the server Secret holds beside its certificate.
    pub issuers: Option<Vec<Certificate>>,
    /// Whether the client Secret exists and the operator did not make it for this resource.
    pub client_is_foreign: bool,
    pub bundle: Found<Bundle>,
    pub authorities: Found<Authorities>,
}

impl Tls {
    /// The entry of the client Secret that holds the CAs.
    pub fn ca_key(&self) -> &'static str {
        self.bundle.iter().flatten().next().map_or(CLIENT_CA, |bundle| bundle.key)
    }

    pub fn certificate(&self) -> Option<&Certificate> {
        Some(&self.server.as_ref()?.as_ref().ok()?.certificate)
    }
}
