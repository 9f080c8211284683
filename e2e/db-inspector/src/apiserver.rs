//! Runs a real kube-apiserver on an EtcdCluster of the default version, under load, through a live move, a rolling restart
//! and a member's replacement.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use e2e_db_inspector::moves::start_plain_etcd;
use e2e_db_inspector::{Etcd, OPERATOR, given_version, manifest, uids};
use e2e_harness::programs::report;
use e2e_harness::{Namespace, Target, eventually};
use futures::future::try_join_all;
use operator_core::http::{Dial, Trust};
use operator_core::pki::{KeyType, PrivateKey};
use operator_core::text::random_token;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tokio::process::{Child, Command};

const WRITERS: usize = 4;
const PACE: Duration = Duration::from_millis(50);
const MAPS: &str = "api/v1/namespaces/default/configmaps";

/// A kube-apiserver on loopback, with no other part of Kubernetes. It ends when this is dropped.
struct ApiServer {
    process: Child,
    client: reqwest::Client,
    port: u16,
    token: String,
}

impl ApiServer {
    async fn start(etcd: SocketAddr, folder: &Path) -> Result<Self> {
        let program =
            std::env::var("DECKHAND_KUBE_APISERVER").context("run this with cargo xtask soak")?;
        let (port, token) =
            (TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port(), random_token(16));
        fs::write(folder.join("tokens"), format!("{token},load,load,system:masters\n"))?;
        fs::write(folder.join("key"), PrivateKey::generate(KeyType::Rsa2048)?.to_pem())?;
        let flags = format!(
            "--etcd-servers=http://{etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port} \
             --endpoint-reconciler-type=none --cert-dir=. --token-auth-file=tokens --service-account-key-file=key \
             --service-account-signing-key-file=key --service-account-issuer=https://localhost \
             --service-cluster-ip-range=192.0.2.0/24 --etcd-compaction-interval=1m"
        );
        let mut command = Command::new(program);
        command
            .args(flags.split(' '))
            .current_dir(folder)
            .stderr(File::create(folder.join("log"))?);
        let process = command.kill_on_drop(true).spawn()?;
        let client =
            Dial { trust: Trust::Anybody, ..Dial::default() }.client(Duration::from_secs(30))?;
        let server = Self { process, client, port, token };
        eventually("kube-apiserver to be ready", async || {
            let response = server.request(Method::GET, "readyz").send().await;
            let log = fs::read_to_string(folder.join("log"))?;
            let is_ready = response.is_ok_and(|response| response.status().is_success());
            ensure!(is_ready, "its log ends with {:?}", log.lines().last());
            Ok(())
        })
        .await?;
        Ok(server)
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client
            .request(method, format!("https://127.0.0.1:{}/{path}", self.port))
            .bearer_auth(&self.token)
    }

    async fn get(&self, path: &str) -> Result<Value> {
        Ok(self.request(Method::GET, path).send().await?.error_for_status()?.json().await?)
    }

    async fn write(&self, method: Method, path: &str, object: &Value) -> Result<Value> {
        Ok(self.request(method, path).json(object).send().await?.error_for_status()?.json().await?)
    }
}

/// What the clients have been told.
#[derive(Default)]
struct Tally {
    created: BTreeSet<String>,
    watched: BTreeSet<String>,
    /// The values of the counter that were acknowledged.
    counted: BTreeSet<u64>,
    /// The figures of the stage that is under way.
    acknowledged: Vec<Instant>,
    failed: usize,
}

/// Creates ConfigMaps, until it is dropped.
async fn create(server: &ApiServer, tally: &RefCell<Tally>) -> Result<()> {
    loop {
        let name = format!("load-{}", random_token(6));
        let map = json!({ "metadata": { "name": name }, "data": { "filling": "x".repeat(1000) } });
        if server.write(Method::POST, MAPS, &map).await.is_ok() {
            let mut tally = tally.borrow_mut();
            tally.created.insert(name);
            tally.acknowledged.push(Instant::now());
        } else {
            tally.borrow_mut().failed += 1;
        }
        tokio::time::sleep(PACE).await;
    }
}

/// Raises a counter by reading it and writing it back. A value that is acknowledged twice shows a lost update.
async fn count(server: &ApiServer, tally: &RefCell<Tally>) -> Result<()> {
    let path = format!("{MAPS}/counter");
    let raise = async || {
        let mut counter = server.get(&path).await?;
        let next = counter["data"]["count"].as_str().unwrap_or("0").parse::<u64>()? + 1;
        counter["data"] = json!({ "count": next.to_string() });
        server.write(Method::PUT, &path, &counter).await.map(|_| next)
    };
    loop {
        if let Ok(value) = raise().await {
            ensure!(tally.borrow_mut().counted.insert(value), "{value} was counted twice");
        }
        tokio::time::sleep(PACE).await;
    }
}

/// Watches the ConfigMaps in one request, which kube-apiserver ends if it loses its own watch of etcd.
async fn watch(server: &ApiServer, tally: &RefCell<Tally>) -> Result<()> {
    let request = server.request(Method::GET, &format!("{MAPS}?watch=true&timeoutSeconds=7200"));
    let mut response = request.timeout(Duration::from_hours(2)).send().await?.error_for_status()?;
    let mut pending = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        pending.extend_from_slice(&chunk);
        while let Some(end) = pending.iter().position(|byte| *byte == b'\n') {
            let event: Value = serde_json::from_slice(pending.drain(..=end).as_slice())?;
            ensure!(event["type"] != "ERROR", "the watch failed: {event}");
            tally
                .borrow_mut()
                .watched
                .extend(event["object"]["metadata"]["name"].as_str().map(String::from));
        }
    }
    bail!("the watch has ended")
}

/// Runs one stage, waits for a write after it, and prints what the writers saw meanwhile.
async fn stage<T>(
    name: &str,
    tally: &RefCell<Tally>,
    work: impl Future<Output = Result<T>>,
) -> Result<()> {
    let start = Instant::now();
    (tally.borrow_mut().acknowledged, tally.borrow_mut().failed) = (vec![start], 0);
    Box::pin(work).await?;
    let end = Instant::now();
    eventually("a further write", async || {
        ensure!(
            tally.borrow().acknowledged.last().is_some_and(|last| *last > end),
            "there is none"
        );
        Ok(())
    })
    .await?;
    let Tally { acknowledged, failed, .. } = &*tally.borrow();
    let gap = acknowledged.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or_default();
    let (writes, took) = (acknowledged.len() - 1, end - start);
    report(name, format!("{took:.0?}: {writes} writes, {failed} failed, longest gap {gap:.2?}"));
    Ok(())
}

pub async fn run(ns: &Namespace) -> Result<()> {
    let version = given_version()?;
    ns.reserve_cpu().await?;
    tokio::try_join!(ns.install(OPERATOR, json!({})), start_plain_etcd(ns, 3, &version))?;
    let plain = json!({ "apiVersion": "etcd.database.coreos.com/v1beta2", "kind": "EtcdCluster", "metadata": { "name": "plain" }, "spec": { "size": 1 } });
    let plain = Etcd::apply(ns, &plain).await?;
    let default = eventually("the default version", async || {
        Ok(plain.status().await?["currentVersion"].as_str().context("there is none")?.to_owned())
    });
    let default = default.await?;
    ensure!(
        default == version,
        "DECKHAND_ETCD_PROGRAMS has etcd {version}, and the default is {default}"
    );
    plain.settled(1).await?;
    ns.kubectl(&["delete", "etcd/plain"]).await?;

    let etcd = Etcd::apply(ns, &manifest("etcd-import.yaml")?).await?;
    etcd.reaches_phase("Following").await?;
    let folder = tempfile::tempdir()?;
    let mut server =
        ApiServer::start(ns.reach(Target::Service("store-client"), 2379).await?, folder.path())
            .await?;
    let counter = json!({ "metadata": { "name": "counter" } });
    eventually("the counter", async || server.write(Method::POST, MAPS, &counter).await).await?;

    let tally = RefCell::new(Tally::default());
    let load = async {
        let writers = try_join_all((0..WRITERS).map(|_| create(&server, &tally)));
        tokio::try_join!(
            writers,
            count(&server, &tally),
            count(&server, &tally),
            watch(&server, &tally)
        )
        .map(drop)
    };
    let work = async {
        stage("live move", &tally, async { etcd.cut_over().await.and(etcd.settled(3).await) })
            .await?;
        ns.kubectl(&["delete", "statefulset/old-etcd"]).await?;
        let roll = async {
            let before = uids(&etcd.pods().await?);
            etcd.set(json!({ "pod": { "etcdEnv": [{ "name": "ETCD_SNAPSHOT_COUNT", "value": "500" }] } })).await?;
            etcd.settled(3).await?;
            ensure!(
                uids(&etcd.pods().await?).iter().all(|uid| !before.contains(uid)),
                "a pod was not restarted"
            );
            Ok(())
        };
        stage("rolling restart", &tally, roll).await?;
        let replace = async {
            let leader = etcd.leader().await?;
            etcd.annotate_pod(&leader, "replace").await?;
            etcd.settled_without(3, &[&leader]).await
        };
        stage("replacement of the leader", &tally, replace).await?;
        let created = tally.borrow().created.clone();
        eventually("the watch to have seen every ConfigMap", async || {
            let missing = created.difference(&tally.borrow().watched).count();
            ensure!(missing == 0, "it lacks {missing}");
            Ok(())
        })
        .await
    };
    tokio::select! { done = Box::pin(work) => done?, failed = Box::pin(load) => failed? }
    ensure!(server.process.try_wait()?.is_none(), "kube-apiserver has ended");

    // etcd is asked itself, because kube-apiserver would answer from its cache.
    let Tally { created, counted, .. } = tally.into_inner();
    let stored = etcd.keys_under("/registry/configmaps/default/").await?;
    let lost = created.difference(&stored).count();
    let last = server.get(&format!("{MAPS}/counter")).await?["data"]["count"].take();
    let last: u64 = last.as_str().context("nothing was counted")?.parse()?;
    report(
        &format!("etcd {version}"),
        format!("{lost} of {} objects lost, counted to {last}", created.len()),
    );
    ensure!(
        lost == 0 && counted.last().is_some_and(|highest| *highest <= last),
        "writes were lost"
    );
    Ok(())
}
