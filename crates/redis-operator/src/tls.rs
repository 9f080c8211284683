//! TLS as the servers have it, and the steps by which it changes with no restart and no broken link.
//!
//! The user's certificate is checked and then copied into the group's own Secret, which every pod mounts
//! already. So a bad or deleted Secret reaches no server, and failover does not depend on it.

use std::sync::Arc;

use aws_lc_rs::digest;
use operator_core::text::checksum;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, SignatureScheme};
use serde::{Deserialize, Serialize};

use crate::api::ClientAuth;
use crate::names::{PORT, TLS_PORT};

/// Keys of the user's Secret and of ours.
pub const CHAIN: &str = "tls.crt";
pub const KEY: &str = "tls.key";
pub const TRUST: &str = "ca.crt";
/// Setting this makes a server read all three files again.
pub const RELOAD: &str = "tls-ca-cert-file";
/// A server that has been away for more renewals than this is taken for a stranger until it restarts.
const PINS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub enum Stage {
    /// Both ports are open. No file says so yet, since a build without TLS would not start from it.
    Listening,
    /// Replication, backups and the operator use TLS too.
    Replicating,
    /// The plain port is closed.
    Only,
}

/// It has no `Debug`, because it holds the key.
#[derive(Clone, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tls {
    pub stage: Stage,
    pub client_auth: ClientAuth,
    pub chain: String,
    pub key: String,
    /// One certificate in each, sorted.
    pub trust: Vec<String>,
    /// Whether some servers may lack the newest of `trust`.
    pub spreading: bool,
    /// The digests of the certificates that the servers have been given, the current one first.
    pub pins: Vec<String>,
}

pub fn pin(certificate: &[u8]) -> String {
    hex::encode(digest::digest(&digest::SHA256, certificate))
}

/// The ports to dial, in order.
pub fn ports(tls: Option<&Tls>) -> &'static [u16] {
    match tls.map(|tls| tls.stage) {
        None => &[PORT],
        Some(Stage::Listening) => &[PORT, TLS_PORT],
        Some(_) => &[TLS_PORT, PORT],
    }
}

/// What a running server is set to, in an order that opens a port before it closes the other.
pub fn directives(tls: Option<&Tls>) -> Vec<(&'static str, String)> {
    let plain = ("port", PORT.to_string());
    let Some(tls) = tls else {
        return vec![plain, ("tls-replication", "no".into()), ("tls-port", "0".into())];
    };
    // The name changes with the content, so setting it fails until the kubelet has mounted this version.
    let reload = (RELOAD, format!("/secret/{}", tls.versioned_trust()));
    let client_auth = match tls.client_auth {
        ClientAuth::None => "no",
        ClientAuth::Optional => "optional",
        ClientAuth::Required => "yes",
    };
    let closed = tls.stage == Stage::Only;
    let mut directives = Vec::from_iter((!closed).then_some(plain));
    directives.extend([
        reload.clone(),
        ("tls-cert-file", format!("/secret/{CHAIN}")),
        ("tls-key-file", format!("/secret/{KEY}")),
        ("tls-auth-clients", client_auth.into()),
        ("tls-port", TLS_PORT.to_string()),
        // A server that has had TLS before opens the port with the certificate of that time.
        reload,
        ("tls-replication", if tls.stage == Stage::Listening { "no" } else { "yes" }.into()),
    ]);
    directives.extend(closed.then(|| ("port", "0".into())));
    directives
}

/// How far the servers have come with what is stored.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    /// All have taken it.
    pub taken: bool,
    /// All follow their master on the port that it says.
    pub linked: bool,
}

/// What to store next. Servers at any two successive steps can reach each other.
pub fn step(stored: Option<&Tls>, wanted: Option<&Tls>, progress: Progress) -> Option<Tls> {
    let Some(stored) = stored else {
        return wanted.map(|wanted| Tls { stage: Stage::Listening, ..wanted.clone() });
    };
    let settled = progress.taken && progress.linked;
    let mut next = stored.clone();
    let Some(wanted) = wanted else {
        match stored.stage {
            Stage::Only => next.stage = Stage::Replicating,
            Stage::Replicating if progress.taken => next.stage = Stage::Listening,
            Stage::Listening if progress.linked => return None,
            _ => {}
        }
        return Some(next);
    };
    if wanted.trust.iter().any(|authority| !stored.trust.contains(authority)) {
        next.trust.extend(wanted.trust.clone());
        next.trust.sort();
        next.trust.dedup();
        next.spreading = true;
    } else if wanted.client_auth == ClientAuth::None && stored.client_auth != ClientAuth::None {
        // The new certificate may not allow clientAuth, so no server may still ask for it.
        (next.client_auth, next.spreading) = (ClientAuth::None, true);
    } else if stored.spreading && !progress.taken && stored.stage > Stage::Listening {
        // Only this holds up a new certificate, so that one which the servers refuse can be replaced.
    } else if (&wanted.chain, &wanted.key) != (&stored.chain, &stored.key) || stored.spreading {
        next = Tls { trust: next.trust, client_auth: next.client_auth, ..stored.renewed(wanted) };
    } else if settled {
        (next.trust, next.client_auth) = (wanted.trust.clone(), wanted.client_auth);
        next.stage =
            if stored.stage == Stage::Listening { Stage::Replicating } else { wanted.stage };
    }
    Some(next)
}

impl Tls {
    /// `wanted` at this one's stage, still knowing the certificates that servers may have.
    pub fn renewed(&self, wanted: &Self) -> Self {
        let earlier = self.pins.iter().filter(|pin| !wanted.pins.contains(pin));
        let pins = wanted.pins.iter().chain(earlier).take(PINS).cloned().collect();
        Self { stage: self.stage, pins, ..wanted.clone() }
    }

    pub fn reaches(&self, wanted: &Self) -> bool {
        *self == Self { pins: self.pins.clone(), ..wanted.clone() }
    }

    /// Of the certificates, which are public.
    pub fn checksum(&self) -> String {
        checksum(&(&self.chain, &self.trust))
    }

    fn versioned_trust(&self) -> String {
        format!("ca-{}.crt", self.checksum())
    }

    pub fn files(&self) -> [(String, String); 4] {
        [
            (CHAIN.into(), self.chain.clone()),
            (KEY.into(), self.key.clone()),
            (TRUST.into(), self.trust.concat()),
            (self.versioned_trust(), self.trust.concat()),
        ]
    }

    /// The lines that a starting server reads.
    pub fn file_lines(&self) -> String {
        let lines = directives(Some(self)).into_iter().filter(|_| self.stage > Stage::Listening);
        lines.map(|(key, value)| format!("{key} {value}\n")).collect()
    }

    /// Accepts exactly the certificates that the servers were given, even an expired one: else it could
    /// not be replaced. A shared authority would be no proof of identity.
    pub fn client_config(&self) -> anyhow::Result<ClientConfig> {
        let provider = Arc::new(crypto::aws_lc_rs::default_provider());
        let pinned = Pinned(self.pins.clone(), provider.signature_verification_algorithms);
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(pinned));
        let chain = CertificateDer::pem_slice_iter(self.chain.as_bytes());
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes())?;
        Ok(builder.with_client_auth_cert(chain.collect::<Result<_, _>>()?, key)?)
    }
}

#[derive(Debug)]
struct Pinned(Vec<String>, WebPkiSupportedAlgorithms);

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let known = self.0.contains(&pin(certificate)).then(ServerCertVerified::assertion);
        known.ok_or(CertificateError::ApplicationVerificationFailure.into())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.1)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.1)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.1.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A leaf is named after its authority. One that ends in `c` allows clientAuth.
    fn tls(leaf: &str, stage: Stage, client_auth: ClientAuth) -> Tls {
        let (chain, trust) = (leaf.to_owned(), vec![leaf[..1].to_owned()]);
        let pins = vec![chain.clone()];
        Tls { stage, client_auth, key: chain.clone(), chain, trust, spreading: false, pins }
    }

    fn can_follow(replica: Option<&Tls>, master: Option<&Tls>) -> bool {
        let Some(replica) = replica.filter(|it| it.stage > Stage::Listening) else {
            return master.is_none_or(|master| master.stage < Stage::Only);
        };
        let trusts = |a: &Tls, b: &Tls| a.trust.contains(&b.chain[..1].to_owned());
        master.is_some_and(|master| {
            let accepted = replica.chain.ends_with('c') && trusts(master, replica);
            trusts(replica, master) && (master.client_auth == ClientAuth::None || accepted)
        })
    }

    #[test]
    fn from_any_setting_to_any_other_servers_one_step_apart_can_replicate() {
        let mut all = vec![None];
        for stage in [Stage::Replicating, Stage::Only] {
            all.extend(["a", "b", "ac"].map(|leaf| Some(tls(leaf, stage, ClientAuth::None))));
            all.extend(["ac", "bc"].map(|leaf| Some(tls(leaf, stage, ClientAuth::Required))));
        }
        for (from, to) in all.iter().flat_map(|from| all.iter().map(move |to| (from, to))) {
            // The servers take the stored step only when the next one waits for that.
            let (mut stored, mut oldest) = (from.clone(), from.clone());
            for _ in 0..10 {
                let hurried = step(stored.as_ref(), to.as_ref(), Progress::default());
                if hurried == stored {
                    oldest.clone_from(&stored);
                }
                let caught_up = oldest == stored;
                let progress = Progress { taken: caught_up, linked: caught_up };
                stored = step(stored.as_ref(), to.as_ref(), progress);
                let (old, new) = (oldest.as_ref(), stored.as_ref());
                let name = |it: Option<&Tls>| it.map(|it| (it.chain.clone(), it.stage));
                assert!(can_follow(old, new) && can_follow(new, old), "{:?}", [old, new].map(name));
            }
            assert!(stored.zip(to.as_ref()).map_or(to.is_none(), |(last, to)| last.reaches(to)));
        }
    }

    #[test]
    fn a_certificate_that_no_server_takes_can_be_replaced_or_given_up() {
        let [good, bad] = ["a", "a2"].map(|leaf| tls(leaf, Stage::Only, ClientAuth::None));
        let stuck = Progress { taken: false, linked: true };
        let refused = step(Some(&good), Some(&bad), stuck);
        assert!(step(refused.as_ref(), Some(&good), stuck).unwrap().reaches(&good));
        let first = step(None, Some(&bad), stuck).unwrap();
        assert_eq!(first.file_lines(), "");
        assert!(step(Some(&first), None, stuck).is_none());
    }
}
