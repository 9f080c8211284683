//! Reads a Vault's CA bundle, its copies, and the namespaces that could take one.

use k8s_openapi::api::core::v1::Secret;
use operator_core::{Failure, Referenced, pki};

use super::observed::Observed;
use crate::context::AccessCaches;
use crate::model::{Bundle, Spec};

pub async fn observe(
    caches: &AccessCaches,
    secrets: &Referenced<Secret>,
    spec: &Spec,
) -> Result<Observed, Failure> {
    let name = spec.names.bundle_copy();
    let copies = caches.copies.all().into_iter().filter(|(key, _)| key.name == name);
    let mut seen = Observed {
        generation: spec.generation,
        options: caches.options.clone(),
        copies: copies.map(|(key, copy)| (key.namespace, copy)).collect(),
        ..Observed::default()
    };
    if !spec.exposure.bundle_namespaces.is_empty() {
        let secret = secrets.get(&spec.names.key(), &spec.tls.client_secret).await?;
        let bundle = secret.and_then(|secret| Bundle::read(&secret).ok());
        seen.bundle = bundle.map(|bundle| pki::bundle_pem(&bundle.certificates));
        let namespaces = caches.namespaces.iter().flat_map(|cache| cache.all());
        seen.namespaces = namespaces.map(|(key, _)| key.name).collect();
    }
    Ok(seen)
}
