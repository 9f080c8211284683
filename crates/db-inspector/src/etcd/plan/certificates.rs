//! Decides when the CA and the three certificates of `spec.TLS.generated` are made and renewed.
//!
//! etcd picks up a new certificate at once, but trusts a new CA only after a restart. So the next CA signs nothing
//! until every member has started with it.

use std::net::IpAddr;
use std::sync::Arc;

use operator_core::Failure;
use operator_core::pki::{
    self, Authorities, CaStep, Certificate, Certificates, Leaf, PrivateKey, Validity,
};

use crate::members::plan::rules::RoutineTasks;
use crate::model::etcd::{Call, Etcd, Generated, Secrets, Spec};
use crate::model::{Generate, Inputs, SecretData, SecretWrite};
use crate::names::etcd::{Side, authority_secret, client_service};

pub fn sync(inputs: &Inputs<'_, Etcd>, tasks: &mut RoutineTasks<Call>) {
    let Some(generated) = &inputs.spec.config.generated else { return };
    // The view is empty if the Secrets could not be read, which does not show that any is missing.
    if inputs.view.detail.has_read_secrets {
        match writes(inputs, generated) {
            Ok(writes) if writes.is_empty() => {}
            Ok(writes) => {
                tasks.waiting.push("Certificates are being issued".into());
                tasks.secrets.extend(writes);
            }
            Err(failure) => tasks.blocked.push(failure),
        }
    }
}

fn writes(inputs: &Inputs<'_, Etcd>, generated: &Generated) -> Result<Vec<SecretWrite>, Failure> {
    let Inputs { spec, record, view, now, .. } = *inputs;
    let secrets = &view.detail.secrets;
    let name = authority_secret(&spec.key);
    let leaves = Side::ALL.map(|side| side.generated_secret(&spec.key));
    let is_foreign = |name: &&String| {
        secrets.get(name).is_some_and(|secret| !Secrets::is_ours(secret, &spec.key))
    };
    if let Some(taken) = leaves.iter().chain([&name]).find(is_foreign) {
        let message = format!(
            "Secret {taken} was not made for this cluster, so it is left as it is, and no certificate is issued. If the cluster is new, give it another name"
        );
        return Err(Failure::terminal("NameTaken", message));
    }
    let unusable = |cause: String| {
        let message = format!(
            "No certificate can be issued from Secret {name}: {cause}. Put it back from a backup. To get a new CA instead, which every client must be given, delete it and the Secrets {}",
            leaves.join(", ")
        );
        Failure::terminal("SecretMissing", message)
    };
    let held = secrets.get(&name);
    let rotate = |step| {
        let generate = Generate::CaStep { step, resource: spec.key.name.clone(), now };
        Ok(vec![SecretWrite::new(&name, held, SecretData::new(), Some(generate))])
    };
    let lifetime = generated.certificates.ca_lifetime;
    let Some(held) = held else {
        if leaves.iter().any(|leaf| secrets.get(leaf).is_some()) {
            return Err(unusable("it does not exist".into()));
        }
        return rotate(CaStep::Create(lifetime));
    };
    let authorities = Authorities::read(held).map_err(unusable)?;
    let step = authorities.due_step(lifetime, now);
    // Once the signing CA has expired all connections fail anyway, so the rotation waits for nobody.
    if let Some(step) = step.filter(|_| authorities.signer.not_after() <= now) {
        return rotate(step);
    }

    let signer = Arc::new(Authorities::signing(held).map_err(unusable)?);
    let bundle = pki::bundle_pem(&authorities.bundle()).into_bytes();
    let mut writes = Vec::new();
    for (side, name) in Side::ALL.into_iter().zip(&leaves) {
        let wanted = names(spec, generated, side);
        let is_current = secrets.pems(name, side).is_ok_and(|[trusted, certificate, key]| {
            let pair = Certificate::from_pem(certificate).ok().zip(PrivateKey::from_pem(key).ok());
            trusted == bundle
                && pair.is_some_and(|(certificate, key)| {
                    certificate.matches_key(&key)
                        && !wanted.is_due(&certificate, &authorities.signer, now)
                })
        });
        if is_current {
            continue;
        }
        // etcd takes a client's common name as a login, and its JSON gateway then refuses any. So clients get none.
        let common_name = if side == Side::Client { String::new() } else { name.clone() };
        // Members are clients too: they call each other, and themselves.
        let leaf = Leaf { common_name, client_auth: true, ..wanted.leaf() };
        let [trusted, certificate, key] = side.entries();
        let validity = Validity::starting(now, wanted.lifetime);
        let pair = Generate::Pair {
            authority: signer.clone(),
            leaf,
            validity,
            entries: [certificate, key],
        };
        let write = SecretWrite::new(
            name,
            secrets.get(name),
            [(trusted, bundle.clone())].into(),
            Some(pair),
        );
        writes.push(SecretWrite { lasting: false, ..write });
    }

    let members_trust_next = record
        .members
        .iter()
        .all(|member| member.trust == view.trust && view.is_healthy(&member.name));
    let next = authorities.next.as_ref().map(Certificate::common_name);
    let is_approved =
        generated.approved_ca.as_deref().is_none_or(|approved| Some(approved) == next);
    match step {
        Some(CaStep::Promote) if !members_trust_next || !is_approved => Ok(writes),
        Some(step) if writes.is_empty() => rotate(step),
        _ => Ok(writes),
    }
}

/// The settings of one certificate, with the names that it must cover.
fn names(spec: &Spec, generated: &Generated, side: Side) -> Certificates {
    let (namespace, service) = (&spec.key.namespace, client_service(&spec.key));
    let own_domain = spec.config.pod.cluster_domain.clone().unwrap_or_default();
    let domains = [String::new(), format!(".{}", generated.cluster_domain), own_domain];
    let in_domains =
        |name: &str| domains.clone().map(|domain| format!("{name}.{namespace}.svc{domain}"));
    let members = in_domains(&format!("*.{}", spec.key.name));
    let settings = generated.certificates.clone();
    let (mut dns_names, mut ip_addresses): (Vec<String>, Vec<IpAddr>) = match side {
        Side::Client => Default::default(),
        Side::Peer => (members.into(), Vec::new()),
        Side::Server => {
            let short = ["localhost".into(), format!("{service}.{namespace}"), service.clone()];
            let all = [&members[..], &in_domains(&service), &short, &settings.dns_names].concat();
            (all, settings.ip_addresses.clone())
        }
    };
    dns_names.sort();
    dns_names.dedup();
    ip_addresses.sort();
    ip_addresses.dedup();
    Certificates { dns_names, ip_addresses, ..settings }
}
