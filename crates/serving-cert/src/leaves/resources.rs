//! The Secret of a Service, as the fields that must change. Everything else in it is the user's.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::ObjectMeta;
use operator_core::pki::{self, Certificate, PrivateKey, bundle_pem};
use serde_json::{Value, json};

use super::observe::Stored;
use super::plan::Issue;
use super::spec::Request;
use crate::api;
use crate::requests::encoded;
use crate::trust::Trust;

/// Signs a leaf for `key`, and returns it with the fields that store both in one write.
pub fn issued(
    request: &Request,
    stored: Option<&Stored>,
    issue: &Issue,
    key: &PrivateKey,
    trust: &Trust,
) -> Result<(Certificate, Value), pki::Error> {
    let leaf = issue.signer.authority.issue(&issue.leaf, key, issue.validity)?;
    let mut fields = secret(request, stored, &leaf, &issue.signer.chain, trust).unwrap_or_default();
    fields["data"][api::TLS_KEY] = encoded(&key.to_pem());
    if stored.is_none() {
        fields["type"] = api::TLS_SECRET_TYPE.into();
    }
    Ok((leaf, fields))
}

/// A merge patch for all but the key, or `None` if the Secret is right.
pub fn secret(
    request: &Request,
    stored: Option<&Stored>,
    leaf: &Certificate,
    chain: &[Certificate],
    trust: &Trust,
) -> Option<Value> {
    let blank = ObjectMeta::default();
    let meta = stored.map_or(&blank, |stored| &stored.meta);
    let mut fields = Value::Null;
    for (name, value) in annotations(request, meta, leaf) {
        if api::annotation(meta, name) != value.as_deref() {
            fields["metadata"]["annotations"][name] = value.into();
        }
    }
    if let Some(owners) = owners(request, meta) {
        fields["metadata"]["ownerReferences"] = json!(owners);
    }
    if stored.and_then(|stored| stored.chain.split_first()) != Some((leaf, chain)) {
        fields["data"][api::TLS_CRT] = encoded(&bundle_pem([leaf].into_iter().chain(chain)));
    }
    let held = stored.map_or(&[][..], |stored| &stored.ca_crt);
    let bundle = trust.bundle.as_ref().filter(|_| request.includes_ca(meta));
    match bundle.map(|bundle| bundle.replacing(held)) {
        Some(pem) if held == pem.as_bytes() => {}
        Some(pem) => fields["data"][api::CA_CRT] = encoded(&pem),
        None if api::annotation(meta, api::INCLUDE_CA).is_some() => {
            fields["data"][api::CA_CRT] = Value::Null
        }
        None => {}
    }
    Some(fields).filter(|fields| !fields.is_null())
}

fn annotations(
    request: &Request,
    meta: &ObjectMeta,
    leaf: &Certificate,
) -> Vec<(&'static str, Option<String>)> {
    let mut wanted = vec![(api::INCLUDE_CA, request.includes_ca(meta).then(|| "true".to_owned()))];
    wanted.extend(api::EXPIRY.both().map(|name| (name, Some(leaf.not_after().to_string()))));
    for (origin, value) in [(api::ORIGIN_UID, &request.uid), (api::ORIGIN_NAME, &request.key.name)]
    {
        // Either spelling will do, as long as none says something else.
        if origin.read(meta).is_none() || origin.any(meta, |found| found != value) {
            let (used, other) = if request.beta {
                (origin.beta, origin.alpha)
            } else {
                (origin.alpha, origin.beta)
            };
            wanted.extend([(used, Some(value.clone())), (other, None)]);
        }
    }
    let description = format!(
        "The TLS certificate and key of Service {}, kept by serving-cert.",
        request.key.name
    );
    for (name, default) in
        [(api::OWNING_COMPONENT, "service-ca".to_owned()), (api::DESCRIPTION, description)]
    {
        if api::annotation(meta, name).is_none() {
            wanted.push((name, Some(default)));
        }
    }
    wanted
}

/// The whole list, if the Service is missing from it.
fn owners(request: &Request, meta: &ObjectMeta) -> Option<Vec<OwnerReference>> {
    let mut owners = meta.owner_references.clone().unwrap_or_default();
    if owners.iter().any(|owner| owner.uid == request.uid) {
        return None;
    }
    owners.retain(|owner| !(owner.kind == "Service" && owner.name == request.key.name));
    owners.push(OwnerReference {
        api_version: "v1".into(),
        kind: "Service".into(),
        name: request.key.name.clone(),
        uid: request.uid.clone(),
        ..OwnerReference::default()
    });
    Some(owners)
}
