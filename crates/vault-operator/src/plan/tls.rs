//! When certificates are made and renewed, and whether they can be used.
//!
//! A CA is replaced in three steps, so that no client sees a certificate before the CA that signed it:
//! publish the next one, sign with it, and drop the old one once it has ended.

use jiff::Timestamp;
use operator_core::Failure;
use operator_core::pki::Certificate;

use super::{CaStep, Decision, Step};
use crate::api::VaultService;
use crate::names::Names;
use crate::observe::Observed;
use crate::resources::TlsMount;
use crate::spec::{Certificates, invalid};
use crate::tls::{Authorities, Ca, Found};

pub fn steps(vault: &VaultService, seen: &Observed, now: Timestamp) -> Result<Vec<Step>, Failure> {
    let (tls, names) = (&seen.tls, Names::of(vault));
    if tls.supplied {
        return match vault.spec.tls.as_ref().and_then(|tls| tls.generated.as_ref()) {
            Some(_) => {
                Err(invalid("spec.TLS.generated has no effect beside spec.TLS.static. Remove one"))
            }
            None => Ok(Vec::new()),
        };
    }
    let wanted = Certificates::of(vault, &seen.domain)?;
    let Some(authorities) = usable(&tls.authorities, &names.ca_secret())? else {
        return Ok(vec![Step::Ca(Ca::Vault, CaStep::Create(wanted.ca_lifetime))]);
    };
    let (signer, bundle) = (&authorities.signer, authorities.bundle());
    let published = tls.bundle.iter().flatten().next().map(|bundle| &bundle.certificates);
    if published != Some(&bundle) {
        return Ok(vec![Step::Publish(bundle)]);
    }
    if let Some(step) = rotation(authorities, &wanted, now) {
        return Ok(vec![Step::Ca(Ca::Vault, step)]);
    }
    let due = tls.certificate().is_none_or(|leaf| is_due(leaf, signer, &wanted, now));
    Ok(due.then_some(Step::Issue(wanted)).into_iter().collect())
}

pub fn usable<'a>(
    found: &'a Found<Authorities>,
    secret: &str,
) -> Result<Option<&'a Authorities>, Failure> {
    found.as_ref().map(Result::as_ref).transpose().map_err(|cause| {
        let message = format!("Secret {secret} cannot be used: {cause}");
        Failure::terminal("InvalidCertificate", message)
    })
}

pub fn rotation(
    authorities: &Authorities,
    wanted: &Certificates,
    now: Timestamp,
) -> Option<CaStep> {
    let Authorities { signer, next, previous } = authorities;
    let (start, end) = (signer.not_before().as_second(), signer.not_after().as_second());
    match next {
        None if now.as_second() >= start + (end - start) * 2 / 3 => {
            Some(CaStep::AddNext(wanted.ca_lifetime))
        }
        // Clients get half of the time that was left to pick up the bundle, and pods the other half.
        Some(next) if now.as_second() >= next.not_before().as_second().midpoint(end).min(end) => {
            Some(CaStep::Promote)
        }
        // A next CA that is shorter than the wait for its turn would end unused.
        Some(next) if now >= next.renewal_time("") => Some(CaStep::Promote),
        _ => previous.as_ref().filter(|it| it.not_after() < now).map(|_| CaStep::DropPrevious),
    }
}

pub fn is_due(
    leaf: &Certificate,
    signer: &Certificate,
    wanted: &Certificates,
    now: Timestamp,
) -> bool {
    let left = leaf.not_after().duration_since(now).as_secs_f64();
    // One that ends with its CA would be no longer if it were issued again.
    let ending = left <= wanted.renew_before.as_secs_f64() && leaf.not_after() < signer.not_after();
    // With room for a predecessor whose clock was ahead.
    let too_long = left > wanted.lifetime.as_secs_f64() * 1.1;
    ending
        || too_long
        || !leaf.is_signed_by(signer)
        || leaf.dns_names() != wanted.dns_names
        || leaf.ip_addresses() != wanted.ip_addresses
}

/// A renewal is over only once every pod presents the new certificate.
pub(super) fn await_reload(seen: &Observed) -> Option<Decision> {
    let (pod, secret) = (&seen.awaits_reload()?.name, &seen.tls.server_secret);
    let message = format!(
        "Waiting for pod {pod} to serve the certificate in Secret {secret}. If that takes more than \
         a few minutes, see kubectl logs {pod} --all-containers"
    );
    Some(Decision::Wait("ReloadingCertificate", message))
}

/// What the pods mount, or `None` while generated certificates are not yet fit for it.
pub fn mount(
    vault: &VaultService,
    seen: &Observed,
    now: Timestamp,
) -> Result<Option<TlsMount>, Failure> {
    match check(&Names::of(vault), seen, now) {
        Err(_) if !seen.tls.supplied => Ok(None),
        checked => checked.map(Some),
    }
}

/// The content of a Secret that `field` names.
pub fn present<'a, T>(field: &str, secret: &str, found: &'a Found<T>) -> Result<&'a T, Failure> {
    match found {
        Some(Ok(content)) => Ok(content),
        Some(Err(cause)) => Err(refuse(field, secret, cause)),
        None => Err(refuse(field, secret, "it does not exist")),
    }
}

fn refuse(field: &str, secret: &str, cause: &str) -> Failure {
    Failure::terminal(
        "InvalidCertificate",
        format!("{field}: Secret {secret} cannot be used: {cause}"),
    )
}

fn check(names: &Names, seen: &Observed, now: Timestamp) -> Result<TlsMount, Failure> {
    const FIELD: &str = "spec.TLS.static.serverSecret";
    let tls = &seen.tls;
    let server = present(FIELD, &tls.server_secret, &tls.server)?;
    let bundle = present("spec.TLS.static.clientSecret", &tls.client_secret, &tls.bundle)?;
    let (certificate, host) = (&server.certificate, names.host());
    if !certificate.covers(&host) {
        let cause = format!("its certificate does not cover {host}");
        return Err(refuse(FIELD, &tls.server_secret, &cause));
    }
    if certificate.not_after() < now {
        let cause = format!("its certificate ended at {}", certificate.not_after());
        return Err(refuse(FIELD, &tls.server_secret, &cause));
    }
    Ok(TlsMount {
        server_secret: tls.server_secret.clone(),
        server_keys: server.keys,
        client_secret: tls.client_secret.clone(),
        ca_key: bundle.key,
        covers_pods: certificate.dns_names().contains(&format!("*.{}", names.pod_domain())),
    })
}
