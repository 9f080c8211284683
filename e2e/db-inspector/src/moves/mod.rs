//! Fixtures for live moves: an etcd to move away from, and clients that check what a move has to keep.

pub mod origins;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use e2e_harness::{
    Namespace, TOOLBOX, documents, eventually, example, restricted_pod, wait_condition,
};
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use crate::{Etcd, texts};

/// Starts the example's StatefulSet `old-etcd` with this many members, and waits for them.
pub async fn start_plain_etcd(ns: &Namespace, size: usize, version: &str) -> Result<()> {
    let mut objects = documents(example("db-inspector/plain-etcd.yaml"))?;
    let spec = &mut objects.last_mut().context("it is empty")?["spec"];
    spec["replicas"] = size.into();
    let container = &mut spec["template"]["spec"]["containers"][0];
    container["image"] = format!("quay.io/coreos/etcd:v{version}").into();
    let peers =
        (0..size).map(|index| format!("old-etcd-{index}=http://old-etcd-{index}.old-etcd:2380"));
    let flag = format!("--initial-cluster={}", peers.collect::<Vec<_>>().join(","));
    container["command"].as_array_mut().context("it has no command")?.push(flag.into());
    ns.apply(json!({ "apiVersion": "v1", "kind": "List", "items": objects })).await?;
    ns.wait_pods("app=old-etcd", size).await.map(drop)
}

impl Etcd {
    pub async fn reaches_phase(&self, phase: &str) -> Result<()> {
        eventually(&format!("{} to be {phase}", self.name), async || {
            let status = self.status().await?;
            ensure!(status["import"]["phase"] == phase, "{}", status["conditions"]);
            Ok(())
        })
        .await
    }

    /// Orders the cut-over, and waits for its end.
    pub async fn cut_over(&self) -> Result<()> {
        self.set(json!({ "importFrom": { "cutover": true } })).await?;
        self.while_it_progresses("the cut-over", async || {
            let status = self.status().await?;
            ensure!(status["import"]["phase"] == "Done", "{}", status["conditions"]);
            Ok(())
        })
        .await?;
        wait_condition(&self.api, &self.name, "Imported", "True").await.map(drop)
    }
}

/// A lease with a key, and a watcher. Both begin on the source, through the new cluster's client Service.
pub struct Witness {
    cluster_id: Value,
    lease: Value,
    /// The leased key as etcd returned it, with its revisions.
    key: Value,
}

fn leased_key() -> Value {
    json!({ "key": BASE64.encode("leased") })
}

impl Witness {
    /// `options` are further options of the watcher's etcdctl.
    pub async fn begin(etcd: &Etcd, options: &[&str]) -> Result<Self> {
        let grant = async || etcd.post("lease/grant", json!({ "TTL": 3600 })).await;
        let mut granted = eventually("a lease", grant).await?;
        let (cluster_id, lease) = (granted["header"]["cluster_id"].take(), granted["ID"].take());
        let put = json!({ "key": leased_key()["key"], "lease": lease });
        eventually("a leased key", async || etcd.post("kv/put", put.clone()).await).await?;
        let key =
            eventually("a read", async || etcd.post("kv/range", leased_key()).await).await?["kvs"]
                [0]
            .take();
        ensure!(key["lease"] == lease, "{key}");

        let endpoints = format!("--endpoints={}-client:2379", etcd.name);
        let watch =
            ["etcdctl", &endpoints, "--dial-timeout=1m", "watch", "--rev=1", "--prefix", "keys/"];
        etcd.ns.run_pod("watcher", restricted_pod(TOOLBOX, &[&watch, options].concat())).await?;
        etcd.write_keys(1).await?;
        assert_watcher_saw_all(etcd).await?;
        Ok(Self { cluster_id, lease, key })
    }

    /// Fails unless the cluster's ID, the key's revisions, the lease and the watch have survived.
    pub async fn end(self, etcd: &Etcd) -> Result<()> {
        etcd.write_keys(1).await?;
        let read = etcd.post("kv/range", leased_key()).await?;
        ensure!(
            read["header"]["cluster_id"] == self.cluster_id && read["kvs"][0] == self.key,
            "{read}"
        );
        let lease =
            etcd.post("lease/timetolive", json!({ "ID": self.lease, "keys": true })).await?;
        ensure!(
            lease["keys"] == json!([self.key["key"]]) && lease["grantedTTL"] == "3600",
            "{lease}"
        );

        assert_watcher_saw_all(etcd).await?;
        let watcher = etcd.ns.api::<Pod>().get("watcher").await?;
        let container = &json!(watcher.status)["containerStatuses"][0];
        ensure!(
            container["restartCount"] == 0 && container["state"]["running"].is_object(),
            "{container}"
        );
        etcd.ns.kubectl(&["delete", "pod/watcher", "--now"]).await.map(drop)
    }
}

async fn assert_watcher_saw_all(etcd: &Etcd) -> Result<()> {
    eventually("the watcher to have seen every key", async || {
        let output = etcd.ns.api::<Pod>().logs("watcher", &Default::default()).await?;
        let missing = etcd.acknowledged().into_iter().filter(|key| !output.contains(key)).count();
        ensure!(missing == 0, "it lacks {missing}, and ends with {:?}", output.lines().last());
        Ok(())
    })
    .await
}

/// The names of the members that a pod's server lists.
pub async fn members_listed_by(etcd: &Etcd, pod: &str) -> Result<Vec<String>> {
    let list =
        etcd.post_to(e2e_harness::Target::Pod(pod), "cluster/member/list", json!({})).await?;
    let mut names = texts(&list["members"], "name");
    names.sort();
    Ok(names)
}
