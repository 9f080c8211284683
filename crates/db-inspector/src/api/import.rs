//! `spec.importFrom`, by which a new `EtcdCluster` takes the place of a running etcd, and its part of the status.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A running etcd in this namespace, called the source. If it has a login, give root's password in spec.auth.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ImportFrom {
    /// Client URLs with the name of a Service, such as `http://old:2379`, or of a pod behind one. Together those
    /// Services must select all of the source's members.
    #[schemars(length(min = 1, max = 9), inner(length(min = 1, max = 2048)))]
    pub endpoints: Vec<String>,
    /// How to dial a source that serves TLS. The default is this cluster's own CA and client certificate.
    pub tls: Option<ImportTls>,
    /// As soon as nothing is in the way, gives this cluster's members a vote and removes the source's. Setting it back
    /// does not stop that.
    pub cutover: Option<bool>,
}

/// How the source's certificate is checked.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ImportTls {
    /// A Secret with the source's CA in ca.crt, and with tls.crt and tls.key if the source asks for a client
    /// certificate.
    #[schemars(length(min = 1, max = 253))]
    pub secret_name: Option<String>,
    /// The name that the source's certificates must have. The default is the endpoint's host.
    #[schemars(length(min = 1, max = 253))]
    pub server_name: Option<String>,
}

/// How far a move from a running database, called the source, has come.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Import {
    /// Checking, Syncing, Following, CuttingOver, Finishing and Done, in that order.
    pub phase: ImportPhase,
    /// When the phase last changed.
    pub updated: Option<Time>,
    /// The lowest version among the source's members.
    pub source: Option<String>,
    /// The selectors of the source's Services.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub selectors: Vec<BTreeMap<String, String>>,
    /// The port on which the source's pods serve clients.
    #[schemars(with = "Option<i32>")]
    pub port: Option<u16>,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum ImportPhase {
    // Nothing has been changed or created yet.
    #[default]
    Checking,
    // One new member, which has no vote, is copying the source's data.
    Syncing,
    // That member has caught up.
    Following,
    // The new members are being given votes.
    CuttingOver,
    // All new members serve, and the source's are being removed.
    Finishing,
    Done,
}
