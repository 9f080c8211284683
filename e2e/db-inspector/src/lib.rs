//! Fixtures for the tests, demo and soak of db-inspector on a real cluster.

pub mod arango;
mod data;
mod guarded;
mod marks;
pub mod moves;
mod resource;
mod snapshots;
mod tls;

use std::cell::RefCell;
use std::net::IpAddr;
use std::ops::Deref;

use anyhow::{Context, Result, ensure};
use e2e_harness::{Namespace, Operator, documents, eventually, example};
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use kube::ResourceExt;
use kube::api::{DeleteParams, ListParams};
pub use resource::Resource;
use serde_json::{Value, json};
pub use tls::Certificates;

pub const OPERATOR: &str = "db-inspector";
pub const KIND: &str = "EtcdCluster";

/// Another version of etcd to test with. Its image must be on the nodes.
fn other_version() -> Option<String> {
    std::env::var("DECKHAND_ETCD_VERSION").ok().filter(|version| !version.is_empty())
}

/// The version of the etcd in the folder that `DECKHAND_ETCD_PROGRAMS` names. xtask makes an image of it.
pub fn given_version() -> Result<String> {
    let folder = std::env::var("DECKHAND_ETCD_PROGRAMS")
        .context("DECKHAND_ETCD_PROGRAMS must name a folder with etcd, etcdctl and etcdutl of the default version")?;
    let printed = std::process::Command::new(format!("{folder}/etcd")).arg("--version").output()?;
    let printed = String::from_utf8(printed.stdout)?;
    let version = printed.lines().find_map(|line| line.strip_prefix("etcd Version: "));
    Ok(version.context("etcd does not print its version")?.into())
}

/// The manifest in one of the documented examples.
pub fn manifest(file: &str) -> Result<Value> {
    let mut manifest =
        documents(example(&format!("{OPERATOR}/{file}")))?.pop().context("it is empty")?;
    if let (Some(version), Some(other)) = (manifest.pointer_mut("/spec/version"), other_version()) {
        *version = other.into();
    }
    Ok(manifest)
}

/// Installs the operator with a default version whose image the nodes have.
pub async fn install(ns: &Namespace, mut values: Value) -> Result<Operator> {
    values["settings"]["defaultEtcdVersion"] = other_version().unwrap_or("3.4.23".into()).into();
    ns.reserve_cpu().await?;
    ns.install(OPERATOR, values).await
}

/// An `EtcdCluster`, and a client of the database that it describes.
pub struct Etcd {
    resource: Resource,
    /// The authority to trust, and the certificate and key to present.
    credentials: RefCell<Option<(String, String)>>,
    /// The token that every request carries, once [`Self::log_in`] has got one.
    token: RefCell<Option<String>>,
    /// The name and password with which a refused token is replaced.
    login: RefCell<Option<Value>>,
    /// Every key whose write etcd has acknowledged.
    acknowledged: RefCell<Vec<String>>,
}

impl Deref for Etcd {
    type Target = Resource;

    fn deref(&self) -> &Resource {
        &self.resource
    }
}

impl Etcd {
    pub async fn named(ns: &Namespace, name: &str) -> Result<Self> {
        let resource = Resource::named(ns, "etcd.database.coreos.com/v1beta2", KIND, name).await?;
        let (credentials, token, login, acknowledged) = Default::default();
        Ok(Self { resource, credentials, token, login, acknowledged })
    }

    pub async fn apply(ns: &Namespace, manifest: &Value) -> Result<Self> {
        ns.apply(manifest).await?;
        Self::named(ns, manifest["metadata"]["name"].as_str().context("it has no name")?).await
    }

    /// The members in the status, oldest first.
    pub async fn members(&self) -> Result<Vec<String>> {
        Ok(texts(&self.status().await?["memberRecords"], "name"))
    }

    pub async fn pods(&self) -> Result<Vec<Pod>> {
        self.ns.pods(&self.selector()).await
    }

    pub async fn claims(&self) -> Result<Vec<PersistentVolumeClaim>> {
        Ok(self.ns.api().list(&ListParams::default().labels(&self.selector())).await?.items)
    }

    fn selector(&self) -> String {
        format!("app=etcd,etcd_cluster={}", self.name)
    }

    /// Waits until the operator has nothing left to do, and etcd itself counts `size` voters, each with a Pod.
    pub async fn settled(&self, size: usize) -> Result<Vec<String>> {
        self.settled_without(size, &[]).await
    }

    /// As [`Self::settled`], once none of `gone` is a member.
    pub async fn settled_without(&self, size: usize, gone: &[&String]) -> Result<Vec<String>> {
        eventually(&format!("{} to settle on {size} members", self.name), async || {
            let status = self.up_to_date().await?["status"].take();
            let members = texts(&status["memberRecords"], "name");
            ensure!(
                members.len() == size && !members.iter().any(|member| gone.contains(&member)),
                "{members:?}"
            );

            let listed = self.post("cluster/member/list", json!({})).await?;
            ensure!(!listed.to_string().contains("isLearner"), "{listed}");
            ensure!(
                sorted(texts(&listed["members"], "name")) == sorted(members.clone()),
                "{listed}"
            );
            let pods = self.pods().await?;
            let names: Vec<_> = pods.iter().map(ResourceExt::name_any).collect();
            ensure!(names == sorted(members.clone()), "the pods are {names:?}");
            ensure!(pods.iter().all(e2e_harness::is_ready), "a pod is not ready");
            Ok(members)
        })
        .await
    }

    /// Waits until there is exactly one claim for each of these members.
    pub async fn claims_become(&self, members: &[String]) -> Result<()> {
        eventually("the claims to match the members", async || {
            let names: Vec<_> = self.claims().await?.iter().map(ResourceExt::name_any).collect();
            ensure!(names == sorted(members.to_vec()), "the claims are {names:?}");
            Ok(())
        })
        .await
    }

    pub async fn delete_pod(&self, member: &str) -> Result<()> {
        self.ns.api::<Pod>().delete(member, &DeleteParams::default()).await?;
        Ok(())
    }

    /// Deletes a member's Pod, and returns the one that the operator makes, once that is ready.
    pub async fn kill_and_await(&self, member: &str) -> Result<Pod> {
        let old = self.ns.api::<Pod>().get(member).await?.uid();
        self.delete_pod(member).await?;
        self.new_pod(member, old).await
    }

    pub async fn new_pod(&self, member: &str, old: Option<String>) -> Result<Pod> {
        eventually(&format!("a new pod for {member}"), async || {
            let pod = self.ns.api::<Pod>().get(member).await?;
            ensure!(pod.uid() != old && e2e_harness::is_ready(&pod), "it is old or not ready");
            Ok(pod)
        })
        .await
    }

    /// Destroys a member's volume. The Pod is deleted too, because a claim in use is not removed.
    pub async fn lose_volume(&self, member: &str) -> Result<()> {
        self.ns.api::<PersistentVolumeClaim>().delete(member, &DeleteParams::default()).await?;
        self.delete_pod(member).await
    }

    pub async fn annotate_pod(&self, member: &str, order: &str) -> Result<()> {
        self.ns
            .kubectl(&["annotate", "pod", member, &format!("db-inspector.deckhand/{order}=true")])
            .await?;
        Ok(())
    }
}

/// One text field of each object in a list.
pub fn texts(list: &Value, field: &str) -> Vec<String> {
    let items = list.as_array().into_iter().flatten();
    items.map(|item| item[field].as_str().unwrap_or_default().to_owned()).collect()
}

pub fn uids(objects: &[impl ResourceExt]) -> Vec<Option<String>> {
    objects.iter().map(ResourceExt::uid).collect()
}

pub fn node(pod: &Pod) -> Result<String> {
    pod.spec.as_ref().and_then(|spec| spec.node_name.clone()).context("the pod has no node")
}

pub fn address(pod: &Pod) -> Result<IpAddr> {
    Ok(pod
        .status
        .as_ref()
        .and_then(|status| status.pod_ip.as_ref())
        .context("no address")?
        .parse()?)
}

fn sorted(mut names: Vec<String>) -> Vec<String> {
    names.sort();
    names
}
