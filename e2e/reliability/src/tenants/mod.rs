//! One small installation of each thing that the operators look after, behind one interface.

mod arango;
mod certificate;
mod etcd;
mod redis;
mod reload;
mod vault;

use anyhow::Result;
use async_trait::async_trait;
use e2e_harness::{Namespace, Operator, wait_gone};
use kube::Api;
use kube::api::{DeleteParams, DynamicObject};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Certificate,
    Reload,
    Vault,
    Redis,
    Etcd,
    Arango,
}

/// What a user, or fate, does to a tenant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Create,
    Change,
    Upgrade,
    Grow,
    Shrink,
    Rotate,
    FailOver,
    Delete,
}

#[async_trait(?Send)]
pub trait Tenant {
    /// What its user applies. The object that the operator acts on comes last.
    fn manifests(&self) -> Result<Vec<Value>>;

    /// Waits until it serves and the operator has nothing left to do.
    async fn settled(&self) -> Result<()>;

    /// Stores something more, for [`Self::verify`] to look for.
    async fn write(&self) -> Result<()>;

    /// Fails unless all that was stored is there.
    async fn verify(&self) -> Result<()>;

    /// Says that the test is about to stop all its servers at once, which is then no fault of the operator's.
    fn expect_outage(&self) {}

    /// Takes one of its kind's steps between `Create` and `Delete`, and waits for the effect.
    async fn undergo(&self, step: Step) -> Result<()>;
}

impl dyn Tenant {
    /// The object that the operator acts on, as its kind's API and its name.
    pub async fn resource(&self, ns: &Namespace) -> Result<(Api<DynamicObject>, String)> {
        let object = self.manifests()?.pop().unwrap_or_default();
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        Ok((ns.dynamic(text("/apiVersion"), text("/kind")).await?, text("/metadata/name").into()))
    }

    /// Takes a step. Unless that deletes it, it then has settled, has lost nothing and takes writes.
    pub async fn take(&self, ns: &Namespace, step: Step) -> Result<()> {
        match step {
            Step::Create => {
                let manifests = self.manifests()?;
                ns.apply(manifests.iter().map(|it| format!("{it}\n")).collect::<String>()).await?;
            }
            Step::Delete => {
                let (api, name) = self.resource(ns).await?;
                api.delete(&name, &DeleteParams::default()).await?;
                return wait_gone(&api, &name).await;
            }
            step => self.undergo(step).await?,
        }
        self.settled().await?;
        self.write().await?;
        self.verify().await
    }
}

impl Kind {
    pub const ALL: [Self; 6] =
        [Self::Certificate, Self::Reload, Self::Vault, Self::Redis, Self::Etcd, Self::Arango];

    /// Those that are custom resources, and have servers.
    pub const DATABASES: [Self; 4] = [Self::Vault, Self::Redis, Self::Etcd, Self::Arango];

    pub const OF_EACH_OPERATOR: [Self; 5] =
        [Self::Certificate, Self::Reload, Self::Vault, Self::Redis, Self::Etcd];

    pub fn name(self) -> &'static str {
        match self {
            Self::Certificate => "certificate",
            Self::Reload => "reload",
            Self::Vault => "vault",
            Self::Redis => "redis",
            Self::Etcd => "etcd",
            Self::Arango => "arango",
        }
    }

    pub fn operator(self) -> &'static str {
        match self {
            Self::Certificate => "serving-cert",
            Self::Reload => "secret-reloader",
            Self::Vault => "vault-operator",
            Self::Redis => "redis-operator",
            Self::Etcd | Self::Arango => "db-inspector",
        }
    }

    /// The chart values that its tenants need.
    pub fn values(self) -> Value {
        let settings = match self {
            Self::Certificate => json!({ "keyType": "ecdsa-p256", "caPropagationDelay": "0s" }),
            Self::Reload => json!({ "settle": "100ms" }),
            _ => json!({}),
        };
        // An overloaded machine must not let the Lease run out.
        let lease = json!({ "leaseDuration": "30s", "renewDeadline": "20s" });
        json!({ "settings": settings, "leaderElection": lease })
    }

    /// Its life cycle, in order.
    pub fn steps(self) -> &'static [Step] {
        use Step::{Change, Create, Delete, FailOver, Grow, Rotate, Shrink, Upgrade};
        match self {
            Self::Certificate => &[Create, Change, Rotate, FailOver, Delete],
            Self::Reload => &[Create, Change, Rotate, Delete],
            Self::Vault => &[Create, Change, Grow, Upgrade, Rotate, FailOver, Shrink, Delete],
            Self::Redis | Self::Etcd | Self::Arango => {
                &[Create, Change, Upgrade, Grow, Shrink, Rotate, FailOver, Delete]
            }
        }
    }

    /// Readies the namespace, and installs the operator in it.
    pub async fn install(self, ns: &Namespace) -> Result<Operator> {
        ns.reserve_cpu().await?;
        ns.install(self.operator(), self.values()).await
    }

    /// A tenant of that name, which need not exist yet. Its operator's CRDs must.
    pub async fn tenant(self, ns: &Namespace, name: &str) -> Result<Box<dyn Tenant>> {
        Ok(match self {
            Self::Certificate => Box::new(certificate::Certificate::new(ns, name)),
            Self::Reload => Box::new(reload::Reload::new(ns, name)),
            Self::Vault => Box::new(vault::Secrets::new(ns, name)),
            Self::Redis => Box::new(redis::Cache::new(ns, name).await?),
            Self::Etcd => Box::new(etcd::Store::new(ns, name).await?),
            Self::Arango => Box::new(arango::Documents::new(ns, name).await?),
        })
    }
}
