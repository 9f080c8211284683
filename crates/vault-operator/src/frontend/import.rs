//! Checks `spec.importFrom`, and turns it into an [`Import`].

use operator_core::{Failure, dns};
use url::Url;

use crate::api::import::ImportFrom;
use crate::api::set;
use crate::model::import::{Import, Origin, Source};
use crate::model::invalid;
use crate::names::Names;

pub fn import(given: &ImportFrom, names: &Names) -> Result<Import, Failure> {
    let refuse = |cause: &str| invalid(format!("spec.importFrom.{cause}"));
    let owned = |text: &Option<String>| set(text).map(str::to_owned);
    if given.keys_secret == names.keys_secret {
        return Err(refuse(
            "keysSecret must not be this Vault's own key Secret, which gets a copy. Name another in spec.unseal.keysSecret",
        ));
    }
    let origin = match (&given.file, &given.etcd) {
        (Some(file), _) => {
            let folders = set(&file.path).unwrap_or_default().split('/');
            let folders: Vec<_> = folders.filter(|folder| !["", "."].contains(folder)).collect();
            if folders.contains(&"..") {
                return Err(refuse("file.path must stay on the volume"));
            }
            Origin::File { claim: file.claim_name.clone(), path: folders.join("/") }
        }
        (None, Some(etcd)) => Origin::Etcd {
            endpoints: etcd.endpoints.clone(),
            path: owned(&etcd.path).unwrap_or("/vault/".into()),
        },
        (None, None) => Origin::Raft,
    };
    let address = set(&given.address).map(url).transpose().map_err(refuse)?;
    if address.is_none() && origin == Origin::Raft {
        return Err(refuse("address is needed for a source on Raft"));
    }
    let tls = given.tls.clone().unwrap_or_default();
    let server_name = set(&tls.server_name).map(|name| name.trim_end_matches('.').to_lowercase());
    if server_name.as_ref().is_some_and(|name| !dns::is_name(name)) {
        return Err(refuse("tls.serverName must be a DNS name"));
    }
    let is_plain = address.as_ref().is_some_and(|address| address.starts_with("http:"));
    if is_plain && set(&tls.secret_name).or(set(&tls.client_secret)).is_some() {
        return Err(refuse("tls has certificates, but address starts with http://. Mend one"));
    }
    let pod_labels = given.pod_labels.clone().unwrap_or_default();
    Ok(Import {
        source: Source { address, server_name, origin, pod_labels },
        keys_secret: given.keys_secret.clone(),
        ca_secret: owned(&tls.secret_name),
        client_secret: owned(&tls.client_secret),
        etcd_secret: given.etcd.as_ref().and_then(|etcd| owned(&etcd.tls_secret)),
        signer_secret: owned(&tls.signer_secret),
        cutover: given.cutover == Some(true),
    })
}

/// The scheme, host and port of an address. The error does not quote the address, which may hold a password.
fn url(address: &str) -> Result<String, &'static str> {
    let url = Url::parse(address.trim()).ok().filter(|url| {
        ["http", "https"].contains(&url.scheme())
            && url.username().is_empty()
            && url.password().is_none()
            && url.query().is_none()
            && ["", "/v1"].contains(&url.path().trim_end_matches('/'))
    });
    let cause = "address must be a scheme, a host and a port, such as https://vault:8200";
    Ok(url.ok_or(cause)?.origin().ascii_serialization())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::tests::fixtures::{Cluster, from};

    fn read(mut given: Value) -> Result<Source, Failure> {
        given.as_object_mut().unwrap().entry("keysSecret").or_insert("old".into());
        Ok(import(&from(given), &Cluster::new().spec().names)?.source)
    }

    #[test]
    fn an_address_may_be_written_as_people_copy_it() {
        for given in ["http://old:8200", " HTTP://Old:8200/\n", "http://old:8200/v1/"] {
            let address = read(json!({ "address": given })).unwrap().address;
            assert_eq!(address.as_deref(), Some("http://old:8200"), "{given:?}");
        }
        let file = read(json!({ "file": { "claimName": "c", "path": "/./a//b/" } })).unwrap();
        assert_eq!(file.origin, Origin::File { claim: "c".into(), path: "a/b".into() });
    }

    #[test]
    fn a_refusal_names_the_field_and_quotes_no_password() {
        for (given, field) in [
            (json!({ "address": "old:8200" }), "address"),
            (json!({ "address": "" }), "address"),
            (json!({ "address": "https://me:hunter2@old" }), "address"),
            (json!({ "address": "https://old/ui/vault" }), "address"),
            (json!({ "address": "http://old", "tls": { "secretName": "ca" } }), "tls"),
            (json!({ "address": "http://old", "keysSecret": "v-unseal-keys" }), "keysSecret"),
            (json!({ "file": { "claimName": "c", "path": "a/../.." } }), "file.path"),
        ] {
            let message = read(given).unwrap_err().message().to_owned();
            assert!(message.starts_with(&format!("spec.importFrom.{field} ")), "{message}");
            assert!(!message.contains("hunter2"));
        }
    }
}
