//! Decides when Vault's CA and server certificate are generated and renewed, and whether the pods can use them.

use jiff::Timestamp;
use operator_core::Failure;
use operator_core::pki::{CaStep, Certificate};

use super::steps::{Decision, Step};
use crate::cluster::observed::Observed;
use crate::model::tls::for_server;
use crate::model::{Authorities, Found, Spec, invalid};
use crate::resources::{self, TlsMount};

/// Whether the certificates are the user's own, which the operator never writes.
///
/// coreos/vault-operator wrote the default Secret names into the spec and then generated those Secrets. So the
/// default names mean the user's own certificates only if someone else has made the server Secret.
pub fn is_supplied(spec: &Spec, seen: &Observed) -> bool {
    spec.tls.server_secret != spec.names.server_secret()
        || spec.tls.client_secret != spec.names.client_secret()
        || spec.tls.names_server_secret && seen.tls.server_is_foreign
}

/// The next write that the generated certificates need, if they need any.
pub fn steps(spec: &Spec, seen: &Observed, now: Timestamp) -> Result<Vec<Step>, Failure> {
    let tls = &seen.tls;
    if is_supplied(spec, seen) {
        if spec.tls.has_generated_settings {
            let other = if spec.tls.is_from_serving_cert { "servingCert" } else { "static" };
            return Err(invalid(format!(
                "spec.TLS.generated has no effect beside spec.TLS.{other}. Remove one"
            )));
        }
        let request =
            || Step::RequestCertificate(resources::main_service(spec, seen.is_held()).into());
        let request = awaits_serving_cert(spec, seen).then(request);
        return Ok(request.into_iter().chain(publish_issuers(spec, seen)).collect());
    }
    let wanted = for_server(spec.tls.generated.clone()?, &spec.names, &seen.domain);
    let Some(authorities) = usable(&tls.authorities, &spec.names.ca_secret())? else {
        return Ok(vec![Step::Ca(CaStep::Create(wanted.ca_lifetime))]);
    };
    let signer = &authorities.signer;
    let is_moving = seen.nodes.iter().any(|node| !node.mounts_certificate(&spec.tls.server_secret));
    if let Some(step) = publish(seen, authorities.bundle(), is_moving) {
        return Ok(vec![step]);
    }
    if let Some(step) = authorities.due_step(wanted.ca_lifetime, now) {
        return Ok(vec![Step::Ca(step)]);
    }
    let due = tls.certificate().is_none_or(|leaf| wanted.is_due(leaf, signer, now));
    Ok(due.then_some(Step::Issue(wanted)).into_iter().collect())
}

fn awaits_serving_cert(spec: &Spec, seen: &Observed) -> bool {
    spec.tls.is_from_serving_cert && seen.tls.server.is_none()
}

/// Copies the CAs of the user's server Secret into the default client Secret, unless the user brings a client Secret too.
fn publish_issuers(spec: &Spec, seen: &Observed) -> Option<Step> {
    let tls = &seen.tls;
    let is_ours = spec.tls.client_secret == spec.names.client_secret() && !tls.client_is_foreign;
    let issuers = tls.issuers.clone().filter(|_| is_ours)?;
    let is_moving = seen.nodes.iter().any(|node| node.certificate.as_ref() != tls.certificate());
    publish(seen, issuers, is_moving)
}

/// Writes the clients' bundle, unless it is right. While `is_moving`, some pod may still serve a certificate from another
/// issuer, so no CA is dropped.
fn publish(seen: &Observed, mut wanted: Vec<Certificate>, is_moving: bool) -> Option<Step> {
    let published = seen.tls.bundle.iter().flatten().next().map(|bundle| &bundle.certificates);
    for old in published.filter(|_| is_moving).into_iter().flatten() {
        if !wanted.contains(old) {
            wanted.push(old.clone());
        }
    }
    (published != Some(&wanted)).then_some(Step::Publish(wanted))
}

/// What to report while [`mount`] has nothing.
pub fn await_certificates(spec: &Spec, seen: &Observed) -> Decision {
    let message = match awaits_serving_cert(spec, seen) {
        true => format!(
            "Waiting for serving-cert to make Secret {}. If that lasts, check that it is installed, \
             and see the annotations of Service {}",
            spec.tls.server_secret, spec.names.name
        ),
        false => "Certificates are being issued".into(),
    };
    Decision::Wait("IssuingCertificates", message)
}

/// The CAs in a CA's Secret, or `None` if that Secret has yet to be created.
fn usable<'a>(
    found: &'a Found<Authorities>,
    secret: &str,
) -> Result<Option<&'a Authorities>, Failure> {
    found.as_ref().map(Result::as_ref).transpose().map_err(|cause| {
        let message = format!("Secret {secret} cannot be used: {cause}");
        Failure::terminal("InvalidCertificate", message)
    })
}

/// A renewal is over only once every pod presents the new certificate.
pub fn await_reload(spec: &Spec, seen: &Observed) -> Option<Decision> {
    let stored = seen.tls.certificate()?;
    let mut nodes = seen.nodes.iter();
    let stale = nodes.find(|node| node.certificate.as_ref().is_some_and(|own| own != stored))?;
    let (pod, secret) = (&stale.name, &spec.tls.server_secret);
    let message = format!(
        "Waiting for pod {pod} to serve the certificate in Secret {secret}. If that takes more than \
         a few minutes, see kubectl logs {pod} --all-containers"
    );
    Some(Decision::Wait("ReloadingCertificate", message))
}

/// The Secrets and entries that the pods mount, or `None` while a generated certificate is missing or invalid.
pub fn mount(spec: &Spec, seen: &Observed, now: Timestamp) -> Result<Option<TlsMount>, Failure> {
    match check(spec, seen, now) {
        Err(_) if !is_supplied(spec, seen) || awaits_serving_cert(spec, seen) => Ok(None),
        Err(_) if seen.tls.bundle.is_none() && publish_issuers(spec, seen).is_some() => Ok(None),
        checked => checked.map(Some),
    }
}

/// The content of a Secret, or a failure that points the user to `field` of the spec.
pub fn present<'a, T>(field: &str, secret: &str, found: &'a Found<T>) -> Result<&'a T, Failure> {
    match found {
        Some(Ok(content)) => Ok(content),
        Some(Err(cause)) => Err(refuse(field, secret, cause)),
        None => Err(refuse(field, secret, "it does not exist")),
    }
}

fn refuse(field: &str, secret: &str, cause: &str) -> Failure {
    let message = format!("{field}: Secret {secret} cannot be used: {cause}");
    Failure::terminal("InvalidCertificate", message)
}

fn check(spec: &Spec, seen: &Observed, now: Timestamp) -> Result<TlsMount, Failure> {
    const FIELD: &str = "spec.TLS.static.serverSecret";
    let Spec { names, tls, .. } = spec;
    let server = present(FIELD, &tls.server_secret, &seen.tls.server)?;
    let bundle = present("spec.TLS.static.clientSecret", &tls.client_secret, &seen.tls.bundle)?;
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
