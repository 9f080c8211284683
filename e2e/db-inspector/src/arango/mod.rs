//! Fixtures for `ArangoDeployment`. All but those in `referee` work on real servers as well as on the
//! simulator.

mod client;
pub mod kube_arangodb;
mod referee;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::Deref;

use anyhow::{Context, Result, ensure};
use e2e_harness::{Namespace, eventually, is_ready, wait_condition};
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, Secret};
use kube::ResourceExt;
use kube::api::{DeleteParams, ListParams};
pub use referee::is_simulated;
use serde_json::{Value, json};

use crate::Resource;

pub const KIND: &str = "ArangoDeployment";
pub const API_VERSION: &str = "database.arangodb.com/v1";

/// The server groups, in the order in which they are upgraded.
pub const GROUPS: [&str; 4] = ["single", "agents", "dbservers", "coordinators"];

/// An example, with `changes` merged into its spec.
pub fn variant(file: &str, changes: Value) -> Result<Value> {
    fn merge(into: &mut Value, changes: Value) {
        match changes {
            Value::Object(map) if !map.is_empty() => {
                map.into_iter().for_each(|(key, value)| merge(&mut into[key], value))
            }
            other => *into = other,
        }
    }
    let mut manifest = crate::manifest(file)?;
    merge(&mut manifest["spec"], changes);
    Ok(manifest)
}

/// The smallest cluster that has this many dbservers.
pub fn small_cluster(dbservers: usize) -> Result<Value> {
    let counts = json!({ "agents": { "count": 1 }, "dbservers": { "count": dbservers } });
    variant("arango-cluster.yaml", counts)
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Member {
    pub id: String,
    pub pod: String,
    pub claim: Option<String>,
}

fn members_in(status: &Value, groups: &[&str]) -> Vec<Member> {
    let records = groups.iter().filter_map(|group| status["members"][group].as_array()).flatten();
    let member = |record: &Value| {
        let text = |field: &str| {
            record[field].as_str().filter(|value| !value.is_empty()).map(str::to_owned)
        };
        let (id, pod) = (text("id").unwrap_or_default(), text("podName").unwrap_or_default());
        Member { id, pod, claim: text("persistentVolumeClaimName") }
    };
    records.map(member).collect()
}

/// An `ArangoDeployment`, and a client of the database that it describes.
pub struct Arango {
    resource: Resource,
    session: RefCell<Option<client::Session>>,
    /// The collections that the writer fills, each with the keys that were acknowledged.
    acknowledged: RefCell<Vec<(String, Vec<String>)>>,
    tolerated: RefCell<Vec<&'static str>>,
}

impl Deref for Arango {
    type Target = Resource;

    fn deref(&self) -> &Resource {
        &self.resource
    }
}

impl Arango {
    pub async fn named(ns: &Namespace, name: &str) -> Result<Self> {
        let resource = Resource::named(ns, API_VERSION, KIND, name).await?;
        let (session, acknowledged, tolerated) = Default::default();
        Ok(Self { resource, session, acknowledged, tolerated })
    }

    pub async fn apply(ns: &Namespace, manifest: &Value) -> Result<Self> {
        ns.apply(manifest).await?;
        Self::named(ns, manifest["metadata"]["name"].as_str().context("it has no name")?).await
    }

    /// Applies a manifest, waits for the database, and gives it a collection with each replication factor.
    pub async fn start(ns: &Namespace, manifest: &Value, factors: &[u32]) -> Result<Self> {
        let arango = Self::apply(ns, manifest).await?;
        arango.settled().await?;
        for factor in factors {
            arango.create_collection(json!(factor)).await?;
        }
        Ok(arango)
    }

    pub async fn group(&self, group: &str) -> Result<Vec<Member>> {
        Ok(members_in(&self.status().await?, &[group]))
    }

    pub async fn members(&self) -> Result<BTreeSet<Member>> {
        Ok(members_in(&self.status().await?, &GROUPS).into_iter().collect())
    }

    pub fn selector(&self) -> String {
        format!("app=arangodb,arango_deployment={}", self.name)
    }

    pub async fn pods(&self) -> Result<Vec<Pod>> {
        self.ns.pods(&self.selector()).await
    }

    pub async fn pod(&self, member: &Member) -> Result<Pod> {
        Ok(self.ns.api::<Pod>().get(&member.pod).await?)
    }

    pub async fn claims(&self) -> Result<Vec<PersistentVolumeClaim>> {
        Ok(self.ns.api().list(&ListParams::default().labels(&self.selector())).await?.items)
    }

    /// Fails unless the member's claim exists and is not being deleted.
    pub async fn assert_volume_kept(&self, member: &Member) -> Result<()> {
        let name = member.claim.as_ref().context("it has no claim")?;
        let claim = self.ns.api::<PersistentVolumeClaim>().get(name).await?;
        ensure!(claim.metadata.deletion_timestamp.is_none(), "{name} is being deleted");
        Ok(())
    }

    /// Orders a backup, and returns the name of its file.
    pub async fn back_up(&self, request: &str) -> Result<String> {
        let before = self.status().await?["lastBackup"]["file"].take();
        let annotations = json!({ "db-inspector.deckhand/backup": request });
        self.patch(json!({ "metadata": { "annotations": annotations } })).await?;
        eventually("the backup", async || {
            let last = self.status().await?["lastBackup"].take();
            let file = last["file"].as_str().filter(|file| before != *file);
            file.map(String::from).with_context(|| format!("the last backup is {last}"))
        })
        .await
    }

    pub async fn secret(&self, name: &str, key: &str) -> Result<String> {
        let mut data = self.ns.api::<Secret>().get(name).await?.data.unwrap_or_default();
        Ok(String::from_utf8(data.remove(key).with_context(|| format!("{name} has no {key}"))?.0)?)
    }

    /// Waits until the operator has nothing left to do, and the spec, the status, the Pods, the claims and
    /// the database all agree on who the members are.
    pub async fn settled(&self) -> Result<BTreeSet<Member>> {
        self.settled_without(&[]).await
    }

    /// As [`Self::settled`], once none of `gone` is a member.
    pub async fn settled_without(&self, gone: &[&Member]) -> Result<BTreeSet<Member>> {
        let check = async || {
            let object = self.up_to_date().await?;
            let (spec, status) = (&object["spec"], &object["status"]);
            let members = members_in(status, &GROUPS);
            ensure!(!members.iter().any(|member| gone.contains(&member)), "{members:?}");

            let pods = self.pods().await?;
            let wanted: BTreeSet<_> = members.iter().map(|member| member.pod.clone()).collect();
            ensure!(names(&pods) == wanted, "the pods are {:?}", names(&pods));
            ensure!(pods.iter().all(is_ready), "a pod is not ready");
            let claims = names(&self.claims().await?);
            let wanted: BTreeSet<_> =
                members.iter().filter_map(|member| member.claim.clone()).collect();
            ensure!(claims == wanted, "the claims are {claims:?}");

            if spec["mode"] == "Single" {
                ensure!(members.len() == 1, "{members:?}");
                self.call("GET", "/_api/version", Value::Null).await?;
            } else {
                for group in &GROUPS[1..] {
                    let count = spec[group]["count"].as_u64().unwrap_or(3);
                    ensure!(members_in(status, &[group]).len() as u64 == count, "{members:?}");
                }
                self.check_health(&members).await?;
            }
            Ok(members.into_iter().collect())
        };
        // A roll restarts nine members in turn, so the deadline starts anew with each action.
        self.while_it_progresses("the deployment to settle", check).await
    }

    async fn check_health(&self, members: &[Member]) -> Result<()> {
        let health = self.health().await?;
        let known = health.as_object().context("there is no health")?.iter();
        // Ignore a coordinator that has left. It holds no data, and is removed from the report later.
        let known = known
            .filter(|(_, server)| server["Role"] != "Coordinator" || server["Status"] == "GOOD");
        let found: BTreeSet<_> =
            known.map(|(id, server)| (id.as_str(), server["Status"].as_str())).collect();
        let wanted = members.iter().map(|member| (member.id.as_str(), Some("GOOD"))).collect();
        ensure!(found == wanted, "the database reports {found:?}");
        Ok(())
    }

    /// Waits until `Ready` is false for this reason, with these words in its message.
    pub async fn wait_not_ready(&self, reason: &str, words: &str) -> Result<()> {
        eventually(&format!("Ready to be false for {reason} with {words:?}"), async || {
            let ready = wait_condition(&self.api, &self.name, "Ready", "False").await?;
            ensure!(ready.reason == reason && ready.message.contains(words), "{ready:?}");
            Ok(())
        })
        .await
    }

    pub async fn delete_pod(&self, member: &Member) -> Result<()> {
        self.ns.api::<Pod>().delete(&member.pod, &DeleteParams::default()).await?;
        Ok(())
    }

    /// Deletes a member's Pod, and returns the one that the operator makes, once that is ready.
    pub async fn kill_and_await(&self, member: &Member) -> Result<Pod> {
        let old = self.pod(member).await?;
        self.delete_pod(member).await?;
        self.successor(&old).await
    }

    /// Waits for a ready Pod in the place of this one. A dbserver's is ready only once its shards are in sync.
    pub async fn successor(&self, old: &Pod) -> Result<Pod> {
        let name = old.name_any();
        eventually(&format!("a new pod {name}"), async || {
            let pod = self.ns.api::<Pod>().get(&name).await?;
            ensure!(pod.uid() != old.uid() && is_ready(&pod), "it is old or not ready");
            Ok(pod)
        })
        .await
    }

    /// Destroys a member's volume. The Pod is deleted too, because a claim in use is not removed.
    pub async fn lose_volume(&self, member: &Member) -> Result<()> {
        let claim = member.claim.as_ref().context("it has no claim")?;
        self.ns.api::<PersistentVolumeClaim>().delete(claim, &DeleteParams::default()).await?;
        self.delete_pod(member).await
    }

    /// Annotates a member's Pod with `rotate` or `replace`, under kube-arangodb's prefix.
    pub async fn annotate_pod(&self, member: &Member, order: &str) -> Result<()> {
        let annotation = format!("deployment.arangodb.com/{order}=true");
        self.ns.kubectl(&["annotate", "pod", &member.pod, &annotation]).await.map(drop)
    }

    /// Waits until the plan is at an action of this type, and returns its member.
    pub async fn at_action(&self, action: &str) -> Result<Member> {
        eventually(&format!("the action {action}"), async || {
            let status = self.status().await?;
            let first = &status["plan"][0];
            ensure!(first["type"] == action, "the plan is {}", status["plan"]);
            let mut members = members_in(&status, &GROUPS).into_iter();
            members.find(|member| first["memberID"] == member.id).context("it is of no member")
        })
        .await
    }

    /// Deletes the resource, and waits until its Pods are gone too.
    pub async fn delete(&self) -> Result<()> {
        self.api.delete(&self.name, &DeleteParams::default()).await?;
        e2e_harness::wait_gone(&self.api, &self.name).await?;
        self.ns.wait_pods(&self.selector(), 0).await.map(drop)
    }

    /// Deletes the resource with its volumes and keys, which a user has to ask for.
    pub async fn delete_with_volumes(&self) -> Result<()> {
        let policy = json!({ "whenDeleted": "Delete" });
        self.set(json!({ "persistentVolumeClaimRetentionPolicy": policy })).await?;
        eventually("the finalizer", async || {
            ensure!(!self.api.get(&self.name).await?.finalizers().is_empty(), "there is none");
            Ok(())
        })
        .await?;
        self.delete().await?;
        self.wait_claims_gone().await
    }

    pub async fn wait_claims_gone(&self) -> Result<()> {
        eventually("the claims to go", async || {
            let claims = names(&self.claims().await?);
            ensure!(claims.is_empty(), "{claims:?}");
            Ok(())
        })
        .await
    }
}

fn names(objects: &[impl ResourceExt]) -> BTreeSet<String> {
    objects.iter().map(ResourceExt::name_any).collect()
}
