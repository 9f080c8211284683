//! How clients and Prometheus reach a Vault, who may, and how many of its pods may be evicted.

use std::collections::BTreeMap;

use k8s_openapi::api::networking::v1::NetworkPolicyPeer;
use kube::KubeSchema;
use operator_core::monitoring::Scrape;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Settings of Service NAME.
#[derive(KubeSchema, Clone, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[x_kube(
    validation = Rule::new("!has(self.loadBalancerSourceRanges) || size(self.loadBalancerSourceRanges) == 0 || has(self.type) && self.type == 'LoadBalancer'")
        .message("loadBalancerSourceRanges needs type LoadBalancer"),
    validation = Rule::new("!has(self.externalTrafficPolicy) || has(self.type) && self.type != 'ClusterIP'")
        .message("externalTrafficPolicy needs type NodePort or LoadBalancer")
)]
pub struct ServicePolicy {
    /// ClusterIP, the default, NodePort or LoadBalancer. The last two expose only port 8200.
    #[serde(rename = "type")]
    pub type_: Option<ServiceType>,
    /// Its annotations.
    pub annotations: Option<BTreeMap<String, String>>,
    /// Cluster, the default, or Local, with which the audit log has the clients' own addresses.
    pub external_traffic_policy: Option<TrafficPolicy>,
    /// The CIDR blocks that the load balancer admits. The default is everyone.
    pub load_balancer_source_ranges: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema, strum::Display)]
pub enum TrafficPolicy {
    Cluster,
    Local,
}

/// An Ingress with TLS, whose backend is Service NAME-active. That Service speaks only HTTPS.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IngressPolicy {
    /// The host names. A generated certificate covers them too.
    #[schemars(length(min = 1, max = 16))]
    pub hosts: Vec<String>,
    /// The IngressClass. Default the cluster's.
    pub class_name: Option<String>,
    /// The Secret with the certificate that the ingress controller serves. Default the controller's own.
    #[schemars(regex(pattern = r"^[-.a-z0-9]{0,253}$"))]
    pub tls_secret: Option<String>,
    /// The Ingress's annotations.
    pub annotations: Option<BTreeMap<String, String>>,
    /// Annotations of Service NAME-active, for a controller that reads its backend's settings there.
    pub service_annotations: Option<BTreeMap<String, String>>,
}

/// A route from a Gateway to Service NAME-active. It needs version v1 of its kind.
#[derive(KubeSchema, Clone, Debug, Default, Deserialize, Serialize)]
#[x_kube(
    validation = Rule::new("!has(self.kind) || self.kind != 'HTTPRoute' || has(self.gateway.sectionName) && self.gateway.sectionName != ''")
        .message("an HTTPRoute needs gateway.sectionName to name an HTTPS listener, or it would also take tokens over plain HTTP")
)]
pub struct Route {
    /// TLSRoute, the default, passes TLS through to Vault. HTTPRoute ends it at the Gateway, and comes with a BackendTLSPolicy.
    pub kind: Option<RouteKind>,
    /// The Gateway. The operator's setting allowedGateways must list it.
    pub gateway: Gateway,
    /// The host names. A generated certificate covers them too.
    #[schemars(length(min = 1, max = 16))]
    pub hosts: Vec<String>,
    /// The route's annotations.
    pub annotations: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum RouteKind {
    #[default]
    #[serde(rename = "TLSRoute")]
    Tls,
    #[serde(rename = "HTTPRoute")]
    Http,
}

/// A Gateway, or one of its listeners.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Gateway {
    /// Its name.
    #[schemars(regex(pattern = r"^[-.a-z0-9]{1,253}$"))]
    pub name: String,
    /// Its namespace. Default this one.
    #[schemars(regex(pattern = r"^[-a-z0-9]{0,63}$"))]
    pub namespace: Option<String>,
    /// The listener's name.
    #[schemars(regex(pattern = r"^[-.a-z0-9]{0,253}$"))]
    pub section_name: Option<String>,
}

/// The ConfigMaps vault-ca.NAMESPACE.NAME, whose key ca.crt holds the CA bundle.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
pub struct CaBundle {
    /// The namespaces that get one. Besides this one, the operator's setting caBundleNamespaces must allow each. "*" means all that it allows.
    #[schemars(inner(regex(pattern = r"^(\*|[-a-z0-9]{1,63})$")))]
    pub namespaces: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema, strum::Display)]
pub enum ServiceType {
    ClusterIP,
    NodePort,
    LoadBalancer,
}

/// A PodDisruptionBudget that lets one pod be evicted at a time.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
pub struct Budget {
    /// Default true. A single pod never has one.
    pub enabled: Option<bool>,
}

/// A NetworkPolicy that admits the pods, their Jobs, the operator, and whom you list.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
pub struct Firewall {
    /// Default false.
    pub enabled: Option<bool>,
    /// Who may reach port 8200. Default every pod in this namespace. An empty list admits nobody.
    pub clients: Option<Vec<NetworkPolicyPeer>>,
    /// Who may reach port 9102. Default the clients.
    pub metrics: Option<Vec<NetworkPolicyPeer>>,
}

/// How Prometheus finds Vault's metrics.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Monitoring {
    /// A ServiceMonitor, if the cluster has that kind.
    pub service_monitor: Option<Monitor>,
}

/// A ServiceMonitor.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
pub struct Monitor {
    /// Default true inside this block.
    pub enabled: Option<bool>,
    #[serde(flatten)]
    pub scrape: Scrape,
}
