//! Turns a `VaultService` and its annotations into a [`Spec`]: fills in the defaults and checks the values.

use std::collections::BTreeMap;

use kube::ResourceExt;
use operator_core::backup::PROVE;
use operator_core::conditions;
use operator_core::encryption::Recipients;
use operator_core::orders::{self, ACCEPT_DATA_LOSS, PAUSED};
use operator_core::{Failure, text};

use super::{access, pod};
use crate::api::{Flavor, Mode, PodPolicy, TlsPolicy, VaultService, set};
use crate::model::configuration::CONFIGURED;
use crate::model::{
    Backend, Certificates, Exposure, KeyOrder, Orders, Reported, Seal, Spec, Split, TlsSpec,
    invalid,
};
use crate::names::{KEYS_SUFFIX, Names, SHAMIR};

const RECOVER_FROM: &str = "recover-from";
const SNAPSHOT: &str = "snapshot";
const ORDERS: orders::Orders = orders::Orders {
    prefixes: &["vault-operator.deckhand", "vault.security.coreos.com"],
    pauses: &[PAUSED],
    on_resource: &[
        ACCEPT_DATA_LOSS,
        RECOVER_FROM,
        SNAPSHOT,
        PROVE,
        KeyOrder::Rekey.name(),
        KeyOrder::MigrateSeal.name(),
        KeyOrder::RootToken.name(),
    ],
    on_pods: &[],
};
/// A request for a snapshot is copied into the status, so only this many bytes of it count.
const REQUEST_LIMIT: usize = 200;

pub fn spec(vault: &VaultService) -> Spec {
    let given = &vault.spec;
    let unseal = given.unseal.clone().unwrap_or_default();
    let names = Names {
        name: vault.name_any(),
        namespace: vault.namespace().unwrap_or_default(),
        keys_secret: owned(&unseal.keys_secret).unwrap_or(vault.name_any() + KEYS_SUFFIX),
    };
    let pod = pod::settings(&given.pod, &names);
    let exposure = access::exposure(given, &names.namespace);
    let is_openbao = set(&given.base_image).is_some_and(|image| image.contains("openbao"));
    let storage = given.storage.clone().unwrap_or_default();
    let etcd = storage.etcd.map(|etcd| match etcd.external {
        Some(external) => Backend::External(external),
        None => Backend::Managed(etcd.managed.unwrap_or_default()),
    });
    let shares = unseal.shares.unwrap_or(5);
    let escrow = unseal.escrow.as_ref().map(|escrow| Recipients::parse(&escrow.recipients));
    let escrow = escrow
        .transpose()
        .map_err(|cause| invalid(format!("spec.unseal.escrow.recipients: {cause}")));
    let audit = given.configuration.as_ref().and_then(|declared| declared.audit.clone());
    let budget = given.pod_disruption_budget.clone().unwrap_or_default();
    let monitor = given.monitoring.clone().and_then(|monitoring| monitoring.service_monitor);
    let monitor = monitor.filter(|monitor| monitor.enabled != Some(false));
    let reported = vault.status.as_ref().map(|status| Reported {
        cluster_id: owned(&status.cluster_id),
        image: owned(&status.image),
        snapshots: status.snapshots.clone(),
        proof: status.proof.clone(),
        conditions: status.conditions.clone(),
    });
    Spec {
        uid: vault.uid(),
        generation: vault.metadata.generation,
        is_deleting: vault.metadata.deletion_timestamp.is_some(),
        finalizers: vault.finalizers().to_vec(),
        refusal: escrow
            .clone()
            .err()
            .or(pod::check(&pod, storage.audit.as_ref(), &names))
            .or_else(|| check_tls(&given.tls)),
        nodes: given.nodes.unwrap_or_default().max(1).unsigned_abs(),
        flavor: given.flavor.unwrap_or(if is_openbao { Flavor::OpenBao } else { Flavor::Vault }),
        base_image: owned(&given.base_image),
        tag: owned(&given.version),
        upgrade: given.upgrade.clone().unwrap_or_default(),
        config_map: owned(&given.config_map_name),
        tls: tls(given.tls.clone().unwrap_or_default(), &names, &exposure),
        audit_volume: storage.audit,
        exposure,
        ui: given.ui,
        storage: etcd.or(storage.raft.as_ref().map(|_| Backend::Raft)),
        raft: storage.raft.unwrap_or_default(),
        is_automatic: given.unseal.is_some() && unseal.mode != Some(Mode::Manual),
        unseal: given.unseal.clone(),
        split: Split { shares, threshold: unseal.threshold.unwrap_or(shares.min(3)) },
        root_token: unseal.root_token,
        seal: unseal.seal.clone().filter(|seal| !is_disabled(seal)),
        disabled_seal: unseal.seal.filter(|seal| is_disabled(seal) && seal.type_ != SHAMIR),
        escrow: escrow.ok().flatten(),
        audit: audit.unwrap_or_default(),
        is_configured: is_configured(vault),
        snapshots: given.snapshots.as_ref().map(|snapshots| snapshots.backup.clone()),
        proof: given.snapshots.as_ref().and_then(|snapshots| snapshots.proof.clone()),
        restore_from: given.restore_from.clone(),
        import: given.import_from.as_ref().map(|source| super::import::import(source, &names)),
        service: given.service.clone().unwrap_or_default(),
        has_budget: budget.enabled != Some(false),
        network_policy: given.network_policy.clone().filter(|policy| policy.enabled == Some(true)),
        monitor: monitor.map(|monitor| monitor.scrape),
        orders: orders(vault, &pod),
        reported: reported.unwrap_or_default(),
        names,
        pod,
    }
}

/// Vault's own documentation has `disabled` among the seal's settings, so it is read there too.
fn is_disabled(seal: &Seal) -> bool {
    let setting = seal.config.as_ref().and_then(|config| text::parse_bool(config.get("disabled")?));
    seal.disabled.or(setting) == Some(true)
}

/// The condition `Configured` stays until the items of a removed `configuration` have been pruned.
fn is_configured(vault: &VaultService) -> bool {
    vault.spec.configuration.is_some()
        || vault.status.as_ref().is_some_and(|status| {
            conditions::find(&status.conditions, CONFIGURED).is_some()
                || !status.configuration.is_empty()
        })
}

fn owned(text: &Option<String>) -> Option<String> {
    set(text).map(str::to_owned)
}

fn orders(vault: &VaultService, pod: &PodPolicy) -> Orders {
    let meta = &vault.metadata;
    let values = |order| ORDERS.values(meta, order).map(str::to_owned).collect();
    let on_pods = pod.annotations.iter().flat_map(BTreeMap::keys);
    Orders {
        is_paused: vault.spec.paused == Some(true) || ORDERS.is_paused(meta),
        accept_data_loss: values(ACCEPT_DATA_LOSS),
        recover_from: values(RECOVER_FROM),
        on_keys: KeyOrder::ALL
            .into_iter()
            .flat_map(|kind| {
                ORDERS.values(meta, kind.name()).map(move |value| (kind, value.to_owned()))
            })
            .collect(),
        snapshot: ORDERS.request(meta, SNAPSHOT).map(|asked| text::shorten(&asked, REQUEST_LIMIT)),
        prove: ORDERS.request(meta, PROVE).map(|asked| text::shorten(&asked, REQUEST_LIMIT)),
        ignored: ORDERS.ignored(meta, ("spec.pod.annotations", on_pods)),
    }
}

fn check_tls(given: &Option<TlsPolicy>) -> Option<Failure> {
    let given = given.as_ref().filter(|given| given.serving_cert == Some(true))?;
    set(&given.supplied.as_ref()?.server_secret)?;
    Some(invalid(
        "spec.TLS.servingCert and spec.TLS.static.serverSecret both give a certificate. Remove one",
    ))
}

fn tls(given: TlsPolicy, names: &Names, exposure: &Exposure) -> TlsSpec {
    let supplied = given.supplied.unwrap_or_default();
    let is_from_serving_cert = given.serving_cert == Some(true);
    let unnamed =
        if is_from_serving_cert { names.with("serving-cert") } else { names.server_secret() };
    let with_hosts = |mut wanted: Certificates| {
        wanted.dns_names.extend(exposure.hosts().cloned());
        wanted
    };
    TlsSpec {
        server_secret: owned(&supplied.server_secret).unwrap_or(unnamed),
        is_from_serving_cert,
        also_plain: given.also_plain_http == Some(true),
        client_secret: owned(&supplied.client_secret).unwrap_or(names.client_secret()),
        names_server_secret: set(&supplied.server_secret).is_some(),
        has_generated_settings: given.generated.is_some(),
        generated: given
            .generated
            .unwrap_or_default()
            .certificates()
            .map_err(invalid)
            .map(with_hosts),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::release::Release;
    use crate::names::SET_ASIDE;
    use crate::tests::fixtures::resource;

    fn read(given: Value) -> Spec {
        spec(&resource(given))
    }

    fn annotated(key: &str, value: &str) -> VaultService {
        let mut vault = resource(json!({}));
        vault.annotations_mut().insert(key.into(), value.into());
        vault
    }

    #[test]
    fn empty_values_mean_the_defaults() {
        let spec = read(json!({ "nodes": 0, "version": "", "baseImage": "", "TLS": {} }));
        assert_eq!(Release::of(&spec, None).unwrap().image, "hashicorp/vault:1.21.4");
        assert_eq!((spec.nodes, spec.split), (1, Split { shares: 5, threshold: 3 }));
    }

    #[test]
    fn an_unset_version_stays_what_it_was() {
        let image = |running| Release::of(&read(json!({})), Some(running)).unwrap().image;
        assert_eq!(image("hashicorp/vault:2.0.4"), "hashicorp/vault:2.0.4");
        assert_eq!(image("registry:5000/vault:1.21.4"), "hashicorp/vault:1.21.4");
        assert_eq!(image("vault:1.21.4@sha256:ab"), "hashicorp/vault:1.21.4@sha256:ab");
    }

    #[test]
    fn other_spellings_mean_the_same() {
        let names = |given| read(given).tls.generated.unwrap().dns_names;
        assert_eq!(
            names(json!({ "tls": { "generated": { "extraSANs": ["Vault.Example.com."] } } })),
            names(json!({ "TLS": { "generated": { "extraSANs": ["vault.example.com"] } } }))
        );
    }

    #[test]
    fn a_refusal_names_the_field() {
        for (given, field) in [
            (json!({ "version": "0.9.1-0" }), "Set spec.version to 1.19"),
            (json!({ "version": "1.18.5", "baseImage": "quay.io/coreos/vault" }), "spec.baseImage"),
            (json!({ "version": "latest" }), "spec.version"),
            (
                json!({ "restoreFrom": { "keysSecret": "k", "snapshot": { "file": "f" } } }),
                "needs spec.version",
            ),
            (
                json!({ "TLS": { "servingCert": true, "static": { "serverSecret": "s" } } }),
                "servingCert",
            ),
            (json!({ "pod": { "labels": { "app": "x" } } }), "spec.pod.labels"),
            (json!({ "pod": { "annotations": { SET_ASIDE: "x" } } }), "spec.pod.annotations"),
            (json!({ "pod": { "env": [{ "name": "VAULT_RAFT_PATH" }] } }), "spec.pod.env"),
            (json!({ "pod": { "volumes": [{ "name": "vault-data" }] } }), "spec.pod.volumes"),
            (json!({ "pod": { "env": vec![json!({ "name": "A".repeat(99) }); 999] } }), "64 KiB"),
        ] {
            let spec = read(given);
            let refusal = Release::of(&spec, None).err().or(spec.refusal).unwrap();
            assert!(refusal.message().contains(field), "{refusal}");
        }
        for (field, value) in [
            ("duration", json!("soon")),
            ("duration", json!("1s")),
            ("renewBefore", json!("90d")),
            ("caDuration", json!("90d")),
            ("extraSANs", json!(["a b"])),
        ] {
            let spec = read(json!({ "TLS": { "generated": { field: value } } }));
            let refusal = spec.tls.generated.unwrap_err();
            let expected = format!("spec.TLS.generated.{field}");
            assert!(refusal.message().starts_with(&expected), "{refusal}");
        }
    }

    #[test]
    fn a_pause_works_or_is_reported() {
        let long = "é".repeat(100_000);
        for (key, value, pauses, report) in [
            ("vault-operator.deckhand/paused", "true", true, None),
            ("vault.security.coreos.com/Paused", " 'True'\n", true, None),
            ("vault-operator.deckhand/paused", "1", true, None),
            ("vault-operator.deckhand/paused", "no", false, None),
            ("vault-operator.deckhand/paused", "", false, Some("true or false")),
            ("vault-operator.deckhand/paused", &long, false, Some("true or false")),
            ("vault-operator.deckhand/pause", "true", false, Some("is none of")),
            ("vault-operator.deckhand/snapshot", "", false, Some("has no value")),
            ("paused", "true", false, Some("must be vault-operator.deckhand/paused")),
            ("db-inspector.deckhand/accept-data-loss", "ab", false, Some("must be vault-operator")),
            ("autoscaling.keda.sh/paused", "true", false, None),
        ] {
            let Orders { is_paused, ignored, .. } = spec(&annotated(key, value)).orders;
            assert_eq!((is_paused, ignored.is_some()), (pauses, report.is_some()), "{key}");
            assert!(ignored.unwrap_or_default().contains(report.unwrap_or_default()), "{key}");
        }
    }

    #[test]
    fn an_order_in_the_wrong_place_is_reported_and_a_report_is_short() {
        let order = json!({ "vault-operator.deckhand/snapshot": "1" });
        let mut vault = resource(json!({ "pod": { "annotations": order } }));
        assert!(spec(&vault).orders.ignored.unwrap().ends_with("not spec.pod.annotations"));
        let unknown = (0..5000).map(|number| (ORDERS.key(&format!("x{number}")), String::new()));
        vault.annotations_mut().extend(unknown);
        assert_eq!(spec(&vault).orders.ignored.unwrap().matches("is none of").count(), 5);
    }

    #[test]
    fn either_name_asks_for_a_snapshot() {
        let mut vault = annotated("vault-operator.deckhand/snapshot", "1 ");
        assert_eq!(spec(&vault).orders.snapshot.unwrap(), "1 ", "as it is stored in the status");
        vault.annotations_mut().insert("vault.security.coreos.com/snapshot".into(), "2".into());
        assert_eq!(spec(&vault).orders.snapshot.unwrap(), "1 ,2");
    }
}
