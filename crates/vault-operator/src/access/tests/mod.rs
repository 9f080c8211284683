//! Tests that a Vault gets routes, and copies of its CA bundle, only where the administrator allows them.

use std::sync::Arc;

use kube::ResourceExt;
use serde_json::{Value, json};

use super::observed::Observed;
use super::plan::{Plan, Step, plan};
use crate::flags::{Allowed, Options};
use crate::frontend;
use crate::tests::fixtures::{from, resource};

/// A cluster with the namespaces `a`, `b` and `c`, beside the Vault's own `ns`.
fn observed(bundles: &[&str], gateways: &[&str]) -> Observed {
    let parse = |texts: &[&str]| texts.iter().map(|text| text.parse().unwrap()).collect();
    Observed {
        options: Options {
            ca_bundle_namespaces: parse(bundles),
            allowed_gateways: parse(gateways),
        },
        bundle: Some("new".into()),
        namespaces: ["a", "b", "c", "ns"].map(String::from).into(),
        ..Observed::default()
    }
}

fn planned(spec: Value, seen: &Observed) -> Plan {
    plan(&frontend::spec(&resource(spec)), seen)
}

/// The writes for a Vault that asks for copies in `namespaces`, and the reason of its condition.
fn publishes(namespaces: &[&str], seen: &Observed) -> (String, &'static str) {
    let copies = planned(json!({ "caBundle": { "namespaces": namespaces } }), seen).copies.unwrap();
    let steps = copies.steps.iter().map(|step| match step {
        Step::Create(namespace, _) => format!("+{namespace}"),
        Step::Update(live, _) => format!("~{}", live.namespace().unwrap()),
        Step::Delete(live) => format!("-{}", live.namespace().unwrap()),
    });
    (
        Vec::from_iter(steps).join(" "),
        copies.report.map_or_else(|failure| failure.reason(), |_| "Applied"),
    )
}

#[test]
fn the_bundle_goes_only_where_the_administrator_allows_it_for_this_namespace() {
    for (allowed, asked, writes, reason) in [
        (&[][..], &["a", "ns"][..], "+ns", "NotAllowed"),
        (&[], &["*"], "+ns", "Applied"),
        (&["other/*", "a/ns"], &["*", "a"], "+ns", "NotAllowed"),
        (&["ns/a"], &["a", "b"], "+a", "NotAllowed"),
        (&["ns/a", " */b"], &["*"], "+a +b +ns", "Applied"),
        (&["ns/*"], &["c", "later"], "+c", "NamespaceMissing"),
    ] {
        let found = publishes(asked, &observed(allowed, &[]));
        assert_eq!(found, (writes.into(), reason), "{allowed:?} {asked:?}");
    }
    for text in ["", "a", "a/", "a/b/c", "team-*/a"] {
        assert!(text.parse::<Allowed>().is_err(), "{text}");
    }
}

#[test]
fn copies_follow_the_bundle_the_spec_and_the_flags() {
    let mut seen = observed(&["ns/a", "ns/b"], &[]);
    for (namespace, pem) in [("a", "old"), ("b", "new"), ("c", "old")] {
        let copy = json!({ "metadata": { "namespace": namespace }, "data": { "ca.crt": pem } });
        seen.copies.insert(namespace.into(), Arc::new(from(copy)));
    }
    assert_eq!(publishes(&["a", "b", "c"], &seen), ("-c ~a".into(), "NotAllowed"));
    assert_eq!(publishes(&[], &seen), ("-a -b -c".into(), "Applied"));
    seen.bundle = None;
    assert_eq!(publishes(&["a", "b"], &seen), ("-c".into(), "AwaitingBundle"));
    seen.bundle = Some("x".repeat(40_000));
    assert_eq!(publishes(&["a", "b"], &seen), ("-c".into(), "TooLarge"));
    assert!(planned(json!({ "paused": true }), &seen).copies.is_none());
}

#[test]
fn a_route_needs_an_allowed_gateway() {
    let gateway = json!({ "name": "public", "namespace": "edge" });
    let spec = json!({ "route": { "gateway": gateway, "hosts": ["vault.example.com"] } });
    for (allowed, is_made) in
        [(&[][..], false), (&["ns/public", "edge/private"], false), (&["edge/*"], true)]
    {
        let entrances = planned(spec.clone(), &observed(&[], allowed)).entrances.unwrap();
        assert_eq!(entrances.routes.unwrap().tls.is_some(), is_made, "{allowed:?}");
        assert_eq!(entrances.report.is_ok(), is_made, "{allowed:?}");
    }
    assert!(planned(json!({}), &observed(&[], &[])).entrances.unwrap().routes.is_none());
}

#[test]
fn a_gateway_that_ends_tls_verifies_vault_with_a_copy_of_the_bundle() {
    let gateway = json!({ "name": "public", "sectionName": "https" });
    let route = json!({ "kind": "HTTPRoute", "gateway": gateway, "hosts": ["vault.example.com"] });
    let plan = planned(json!({ "route": route }), &observed(&[], &["ns/public"]));
    let routes = json!(plan.entrances.unwrap().routes);
    assert_eq!(routes["http"]["spec"]["rules"][0]["backendRefs"][0]["name"], "v-active");
    let validation = &routes["backend"]["spec"]["validation"];
    assert_eq!(validation["hostname"], "v.ns.svc");
    let steps = plan.copies.unwrap().steps;
    let [Step::Create(namespace, copy)] = &steps[..] else { panic!("{steps:?}") };
    assert_eq!(namespace, "ns");
    assert_eq!(validation["caCertificateRefs"][0]["name"], copy.name_any());
}

#[test]
fn hosts_are_cleaned_up_or_refused_and_the_certificate_covers_them() {
    let spec = |host: &str| json!({ "ingress": { "hosts": [host] } });
    let ingress = |host| planned(spec(host), &observed(&[], &[])).entrances.unwrap().ingress;
    assert_eq!(ingress(" Vault.Example.com. "), ingress("vault.example.com"));
    for host in ["https://vault.example.com", "vault.example.com:8200", "10.0.0.1", ""] {
        assert_eq!(ingress(host), None, "{host} must leave the Ingress as it is");
    }
    let certificate = frontend::spec(&resource(spec("Vault.Example.com"))).tls.generated.unwrap();
    assert_eq!(certificate.dns_names, ["vault.example.com"]);
}
