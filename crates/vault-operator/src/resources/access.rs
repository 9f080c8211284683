//! Builds the Ingress, the Gateway API's objects, and the copies of the CA bundle.

use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::api::networking::v1::{
    HTTPIngressPath, HTTPIngressRuleValue, Ingress, IngressBackend, IngressRule,
    IngressServiceBackend, IngressSpec, IngressTLS, ServiceBackendPort,
};
use kube::CustomResource;
use kube::api::ObjectMeta;
use operator_core::build::{self, entries};
use operator_core::{MANAGED_BY, text};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::model::access::{IngressPolicy, Route, RouteKind};
use crate::model::set;
use crate::model::tls::STANDARD_CA;
use crate::names::{CA_BUNDLE, CLIENT_PORT, Names, OPERATOR};

/// Tells ingress-nginx that the backend speaks HTTPS. Some other controllers read the Service's `appProtocol`.
const BACKEND_PROTOCOL: (&str, &str) = ("nginx.ingress.kubernetes.io/backend-protocol", "HTTPS");

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize)]
#[kube(group = "gateway.networking.k8s.io", version = "v1", kind = "TLSRoute", root = "TlsRoute")]
#[kube(namespaced, schema = "disabled")]
pub struct TlsRouteSpec(Value);

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize)]
#[kube(group = "gateway.networking.k8s.io", version = "v1", kind = "HTTPRoute", root = "HttpRoute")]
#[kube(namespaced, schema = "disabled")]
pub struct HttpRouteSpec(Value);

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize)]
#[kube(group = "gateway.networking.k8s.io", version = "v1", kind = "BackendTLSPolicy")]
#[kube(root = "BackendTls", plural = "backendtlspolicies", namespaced, schema = "disabled")]
pub struct BackendTlsSpec(Value);

/// A Vault's objects of the Gateway API. One that is `None` is not wanted.
#[derive(Default, Serialize)]
pub struct Routes {
    pub tls: Option<TlsRoute>,
    pub http: Option<HttpRoute>,
    /// Has the Gateway of an HTTPRoute speak TLS to Vault, and verify it.
    pub backend: Option<BackendTls>,
}

pub fn routes(names: &Names, route: &Route) -> Routes {
    let (gateway, active) = (&route.gateway, names.with("active"));
    let metadata =
        ObjectMeta { annotations: route.annotations.clone(), ..names.metadata(&names.name) };
    let spec = text::without_nulls(json!({
        "parentRefs": [{
            "name": gateway.name,
            "namespace": set(&gateway.namespace),
            "sectionName": set(&gateway.section_name),
        }],
        "hostnames": route.hosts,
        "rules": [{ "backendRefs": [{ "name": active, "port": CLIENT_PORT }] }],
    }));
    if route.kind.unwrap_or_default() == RouteKind::Tls {
        return Routes {
            tls: Some(TlsRoute { metadata, spec: TlsRouteSpec(spec) }),
            ..Routes::default()
        };
    }
    let backend = BackendTlsSpec(json!({
        "targetRefs": [{ "group": "", "kind": "Service", "name": active }],
        "validation": {
            "hostname": names.host(),
            "caCertificateRefs": [{ "group": "", "kind": "ConfigMap", "name": names.bundle_copy() }],
        },
    }));
    Routes {
        tls: None,
        http: Some(HttpRoute { metadata, spec: HttpRouteSpec(spec) }),
        backend: Some(BackendTls { metadata: names.metadata(&names.name), spec: backend }),
    }
}

/// The Ingress always lists its hosts under `tls`, because Vault's clients send tokens and secrets.
pub fn ingress(names: &Names, given: &IngressPolicy) -> Ingress {
    let port = ServiceBackendPort { number: Some(CLIENT_PORT.into()), name: None };
    let service = IngressServiceBackend { name: names.with("active"), port: Some(port) };
    let path = HTTPIngressPath {
        path: Some("/".into()),
        path_type: "Prefix".into(),
        backend: IngressBackend { service: Some(service), resource: None },
    };
    let rule = |host: &String| IngressRule {
        host: Some(host.clone()),
        http: Some(HTTPIngressRuleValue { paths: vec![path.clone()] }),
    };
    let secret_name = set(&given.tls_secret).map(str::to_owned);
    let spec = IngressSpec {
        ingress_class_name: set(&given.class_name).map(str::to_owned),
        tls: Some(vec![IngressTLS { hosts: Some(given.hosts.clone()), secret_name }]),
        rules: Some(given.hosts.iter().map(rule).collect()),
        default_backend: None,
    };
    let mut annotations = entries([BACKEND_PROTOCOL]);
    annotations.extend(given.annotations.clone().unwrap_or_default());
    let metadata = ObjectMeta { annotations: Some(annotations), ..names.metadata(&names.name) };
    Ingress { metadata, spec: Some(spec), status: None }
}

/// A copy of the CA bundle, for any namespace. An owner reference cannot cross namespaces, so it has none.
pub fn bundle_copy(names: &Names, pem: &str) -> ConfigMap {
    let labels = entries([(MANAGED_BY, OPERATOR), (CA_BUNDLE, &names.namespace)]);
    ConfigMap {
        metadata: build::metadata(names.bundle_copy(), labels),
        data: Some(entries([(STANDARD_CA, pem)])),
        ..ConfigMap::default()
    }
}
