//! A Vault's etcd: the parts of an EtcdCluster (which the db-inspector operator runs) that this operator reads, and
//! Vault's client certificate.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{CustomResource, ResourceExt};
use operator_core::mark::DATA_BEHIND;
use operator_core::refusal::{Cause, Refusal, SERVER_REFUSING};
use operator_core::{Failure, conditions, secrets};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::tls::{Found, Pair, STANDARD};

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[kube(
    group = "etcd.database.coreos.com",
    version = "v1beta2",
    kind = "EtcdCluster",
    namespaced,
    derive = "PartialEq",
    schema = "disabled",
    status = "Status"
)]
pub struct EtcdClusterSpec(pub Value);

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    conditions: Vec<Condition>,
    members: Members,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
struct Members {
    ready: Vec<String>,
}

impl EtcdCluster {
    pub fn ready_members(&self) -> usize {
        self.status.as_ref().map_or(0, |status| status.members.ready.len())
    }

    /// Why etcd takes no write, although it runs.
    pub fn refusal(&self) -> Option<Refusal> {
        let all = &self.status.as_ref()?.conditions;
        let refusing = conditions::find(all, SERVER_REFUSING)?;
        let stops_writes = conditions::find(all, conditions::READY)
            .is_some_and(|ready| ready.status == "False" && ready.reason == refusing.reason);
        let is_full = refusing.reason == Cause::DiskFull.reason();
        stops_writes.then(|| Refusal {
            cause: if is_full { Cause::DiskFull } else { Cause::CannotSave },
            server: format!("EtcdCluster {}", self.name_any()),
            quote: refusing.message.clone(),
            advice: String::new(),
            stops_writes,
        })
    }

    pub fn ready_since(&self) -> Option<jiff::Timestamp> {
        let ready = conditions::find(&self.status.as_ref()?.conditions, conditions::READY)?;
        (ready.status == "True").then_some(ready.last_transition_time.0)
    }

    /// The message of one of the EtcdCluster's conditions, if it has that condition.
    pub fn message(&self, type_: &str) -> Option<&str> {
        let condition = conditions::find(&self.status.as_ref()?.conditions, type_);
        condition.map(|condition| condition.message.as_str())
    }
}

/// The names of a Secret's entries for a certificate, its private key and the CA bundle.
pub type Files = [&'static str; 3];

/// The entries of the client Secret of an EtcdCluster.
pub const CLIENT_FILES: Files = ["etcd-client.crt", "etcd-client.key", "etcd-client-ca.crt"];

/// The Secret with which Vault connects to etcd, with the CA bundle in it as PEM.
#[derive(Clone, Debug)]
pub struct Identity {
    pub bundle: String,
    pub files: Files,
}

impl Identity {
    pub fn read(secret: &Secret) -> Result<Self, String> {
        let files = [CLIENT_FILES, [STANDARD.0, STANDARD.1, "ca.crt"]]
            .into_iter()
            .find(|files| secrets::value(secret, files[0]).is_some())
            .unwrap_or(CLIENT_FILES);
        Pair::read(secret, (files[0], files[1]))?;
        let bundle = secrets::value(secret, files[2]).ok_or(format!("it lacks {}", files[2]))?;
        Ok(Self { bundle: String::from_utf8_lossy(bundle).into_owned(), files })
    }
}

/// What was observed of a Vault's etcd.
#[derive(Clone, Debug, Default)]
pub struct Etcd {
    /// The EtcdCluster, if this operator made it.
    pub cluster: Option<Arc<EtcdCluster>>,
    pub identity: Found<Identity>,
    /// The Secrets of a managed etcd that an earlier release of this operator made, and that db-inspector is to renew.
    pub own_secrets: Vec<String>,
}

impl Etcd {
    /// The failure to report while db-inspector finds that etcd has lost data.
    pub fn alarm(&self) -> Option<Failure> {
        let cluster = self.cluster.as_ref()?;
        let (name, cause) = (cluster.name_any(), cluster.message(DATA_BEHIND)?);
        let message = format!("Vault's storage has lost data. EtcdCluster {name} says: {cause}");
        Some(Failure::terminal(DATA_BEHIND, message))
    }

    pub fn identity(&self) -> Option<&Identity> {
        self.identity.as_ref()?.as_ref().ok()
    }
}
