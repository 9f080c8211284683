//! Runs the real kube-arangodb in a test's namespace, and takes a deployment over from it as the manual says.
//!
//! It works under db-inspector's CRD, so other tests can run meanwhile. xtask loads its image.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use e2e_harness::{Namespace, Reader, eventually, eventually_within, is_ready};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::{API_VERSION, Arango, GROUPS, KIND, members_in};

const NAME: &str = "kube-arangodb";
const SELECTOR: &str = "app.kubernetes.io/name=kube-arangodb";
const MEMBER_LABEL: &str = "deployment.arangodb.com/member";
/// How long kube-arangodb may take for one change of the spec, such as an upgrade of every member.
const PATIENCE: Duration = Duration::from_mins(20);

/// kube-arangodb, with rights in one namespace only.
pub struct KubeArangoDb(Namespace);

impl KubeArangoDb {
    pub async fn start(ns: &Namespace) -> Result<Self> {
        // Its pods run as root.
        ns.enforce("baseline").await?;
        ns.reserve_cpu().await?;
        ns.define_kind(API_VERSION, "ArangoMember").await?;
        let account = |name: &str| format!("--serviceaccount={}:{name}", ns.name());
        let rule = json!({ "apiGroups": ["*"], "resources": ["*"], "verbs": ["*"] });
        let role = json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": { "name": NAME }, "rules": [rule],
        });
        ns.apply(role).await?;
        ns.kubectl(&["create", "serviceaccount", NAME]).await?;
        ns.kubectl(&["create", "rolebinding", NAME, "--role", NAME, &account(NAME)]).await?;
        // A member's preStop hook reads its own pod.
        ns.kubectl(&["create", "role", "members", "--verb=get", "--resource=pods"]).await?;
        ns.kubectl(&["create", "rolebinding", "members", "--role=members", &account("default")])
            .await?;
        ns.apply(deployment()).await?;
        ns.wait_pods(SELECTOR, 1).await?;
        Ok(Self(ns.clone()))
    }

    /// Applies a deployment, and waits until kube-arangodb has made it.
    pub async fn run(&self, name: &str, mut spec: Value) -> Result<Arango> {
        // An image that was loaded onto the nodes has no digest that could be run.
        spec["imageDiscoveryMode"] = "direct".into();
        // Each probe starts kube-arangodb's large binary, which a busy machine cannot do every two seconds.
        let timing = json!({ "periodSeconds": 10, "timeoutSeconds": 60 });
        let groups = if spec["mode"] == "Single" { &GROUPS[..1] } else { &GROUPS[1..] };
        for group in groups {
            spec[group]["probes"] = json!({
                "livenessProbeDisabled": true, "startupProbeSpec": timing, "readinessProbeSpec": timing,
            });
        }
        let metadata = json!({ "name": name });
        let manifest =
            json!({ "apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "spec": spec });
        let arango = Arango::apply(&self.0, &manifest).await?;
        self.settled(&arango).await?;
        Ok(arango)
    }

    /// Changes the spec under writes, and waits until kube-arangodb has carried that out.
    pub async fn change(&self, arango: &Arango, spec: Value) -> Result<()> {
        println!("kube-arangodb is given {spec}");
        let before = arango.status().await?["appliedVersion"].take();
        arango.set(spec).await?;
        let applied = async || {
            ensure!(arango.status().await?["appliedVersion"] != before, "the spec is not applied");
            check_settled(arango).await
        };
        arango.under_writes(eventually_within(PATIENCE, "kube-arangodb's change", applied)).await
    }

    pub async fn settled(&self, arango: &Arango) -> Result<()> {
        let check = async || check_settled(arango).await;
        eventually_within(PATIENCE, "kube-arangodb to settle", check).await
    }

    pub async fn scale(&self, replicas: usize) -> Result<()> {
        self.0.kubectl(&["scale", "deployment", NAME, &format!("--replicas={replicas}")]).await?;
        self.0.wait_pods(SELECTOR, replicas).await.map(drop)
    }

    /// Fails if kube-arangodb has logged a request that the server did not know.
    pub async fn assert_understood(&self) -> Result<()> {
        let log = self.0.kubectl(&["logs", &format!("deployment/{NAME}")]).await?;
        ensure!(!log.is_empty(), "kube-arangodb has logged nothing");
        let refusals = ["unknown path", "method not supported", "cannot unmarshal"];
        let line = log.lines().find(|line| refusals.iter().any(|words| line.contains(words)));
        ensure!(line.is_none(), "kube-arangodb was not understood: {line:?}");
        Ok(())
    }
}

/// Runs `work`, and then removes kube-arangodb's finalizers, which would keep the namespace from being deleted.
pub async fn releasing<T>(ns: &Namespace, work: impl Future<Output = Result<T>>) -> Result<T> {
    let result = Box::pin(work).await;
    if result.is_err() {
        let log = ns.kubectl(&["logs", "--selector", SELECTOR, "--tail=60"]).await;
        eprintln!("kube-arangodb's log:\n{}", log.unwrap_or_default());
    }
    ns.kubectl(&["delete", "deployment", NAME, "--ignore-not-found"]).await?;
    ns.wait_pods(SELECTOR, 0).await?;
    let listing = "--output=jsonpath={range .items[*]}{.kind}/{.metadata.name} {.metadata.finalizers}{'\\n'}{end}";
    for line in ns.kubectl(&["get", "arango,pods,pvc", listing]).await?.lines() {
        if let Some((object, _)) = line.split_once(' ').filter(|_| line.contains("arangodb.com/")) {
            let patch = r#"--patch={"metadata":{"finalizers":null}}"#;
            ns.kubectl(&["patch", object, "--type=merge", patch]).await?;
        }
    }
    result
}

fn deployment() -> Value {
    let labels = json!({ "app.kubernetes.io/name": NAME });
    let fields =
        [("NAME", "metadata.name"), ("NAMESPACE", "metadata.namespace"), ("IP", "status.podIP")];
    let variables = fields.map(|(name, path)| {
        json!({ "name": format!("MY_POD_{name}"), "valueFrom": { "fieldRef": { "fieldPath": path } } })
    });
    let container = json!({
        "name": "operator",
        "image": "localhost/deckhand/kube-arangodb:peer",
        "args": ["--operator.deployment", "--mode.single", "--crd.install=false", "--shutdown.timeout=1s"],
        "env": variables,
        "resources": { "requests": { "cpu": "100m" } },
    });
    let pod = json!({ "serviceAccountName": NAME, "containers": [container] });
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": NAME, "labels": labels },
        "spec": { "selector": { "matchLabels": labels }, "template": { "metadata": { "labels": labels }, "spec": pod } },
    })
}

/// Fails unless kube-arangodb has nothing left to do, and the spec, the pods and the database agree on the members.
async fn check_settled(arango: &Arango) -> Result<()> {
    let object = arango.api.get(&arango.name).await?.data;
    let (spec, status) = (&object["spec"], &object["status"]);
    let conditions = status["conditions"].as_array().context("there is no status")?;
    for type_ in ["Ready", "UpToDate"] {
        let found = conditions.iter().find(|condition| condition["type"] == type_);
        ensure!(
            found.is_some_and(|found| found["status"] == "True"),
            "{found:?}, {}",
            status["plan"]
        );
    }
    ensure!(status["plan"].is_null(), "the plan is {}", status["plan"]);
    for group in GROUPS {
        let (members, count) = (members_in(status, &[group]), spec[group]["count"].as_u64());
        ensure!(members.len() as u64 == count.unwrap_or_default(), "{members:?}");
    }
    let (members, pods) = (members_in(status, &GROUPS), arango.pods().await?);
    let runs = |pod: &Pod| {
        is_ready(pod)
            && pod.spec.as_ref().is_some_and(|own| json!(own.containers[0].image) == spec["image"])
    };
    ensure!(pods.len() == members.len() && pods.iter().all(runs), "a pod is old or not ready");
    if spec["mode"] == "Single" { Ok(()) } else { arango.check_health(&members).await }
}

impl Arango {
    /// Waits for the Event with which db-inspector says why it leaves the deployment alone.
    pub async fn left_alone(&self, reason: &str, words: &str) -> Result<()> {
        eventually(&format!("the Event {reason} with {words:?}"), async || {
            let messages = self.events(reason).await?;
            ensure!(messages.iter().any(|message| message.contains(words)), "{messages:?}");
            ensure!(self.status().await?["memberRecords"].is_null(), "the status was written");
            Ok(())
        })
        .await
    }

    /// Runs `take_over` under writes. Fails unless each member then runs on its old volume, in its second pod, behind the
    /// same Services, and nothing that holds data or keys would be deleted with the resource.
    pub async fn assert_taken_over(
        &self,
        take_over: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let identities = async || {
            let columns =
                "--output=custom-columns=:.metadata.uid,:.spec.clusterIP,:.spec.ports[0].nodePort";
            self.ns.kubectl(&["get", "pvc,service", "--selector", &self.selector(), columns]).await
        };
        let before = identities().await?;
        let mut pods: BTreeMap<String, BTreeSet<Option<String>>> = BTreeMap::new();
        let count_pods = async {
            loop {
                for pod in self.pods().await.unwrap_or_default() {
                    let member = pod.labels().get(MEMBER_LABEL).cloned().unwrap_or_default();
                    pods.entry(member).or_default().insert(pod.uid());
                }
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        };
        let work = async {
            take_over.await?;
            self.settled().await
        };
        let members = tokio::select! {
            members = self.under_writes(work) => members?,
            never = count_pods => never,
        };
        ensure!(
            pods.len() == members.len() && pods.values().all(|seen| seen.len() == 2),
            "{pods:?}"
        );
        let after = identities().await?;
        ensure!(before.lines().all(|line| after.contains(line.trim())), "{before} became {after}");

        let mut lasting: Vec<_> =
            self.claims().await?.into_iter().map(|claim| claim.metadata).collect();
        for ending in ["jwt", "ca"] {
            let secrets = self.ns.api::<k8s_openapi::api::core::v1::Secret>();
            lasting.push(secrets.get(&format!("{}-{ending}", self.name)).await?.metadata);
        }
        for metadata in lasting.into_iter().chain([self.api.get(&self.name).await?.metadata]) {
            let theirs = json!([metadata.owner_references, metadata.finalizers]).to_string();
            ensure!(!theirs.contains("arangodb.com"), "{:?} still has {theirs}", metadata.name);
        }
        Ok(())
    }
}

/// Has kube-arangodb make a single server, and types the manual's steps that take it over. `install` must replace the
/// CRD and install db-inspector.
pub async fn follow_the_manual(
    reader: &Reader<'_>,
    install: impl Future<Output = Result<()>>,
) -> Result<Arango> {
    let spec = json!({ "mode": "Single", "image": "arangodb/arangodb:3.11.14", "timezone": "UTC" });
    let arango = KubeArangoDb::start(reader.ns).await?.run("orders", spec).await?;
    arango.create_collection(json!(1)).await?;
    reader.follow("moving", "--selector=app.kubernetes.io/name=kube-arangodb").await?;
    install.await?;
    reader
        .sees(&reader.commands("moving", "events --for arango/orders")?, "Nothing else is in")
        .await?;
    arango.left_alone("AwaitingOrder", "spec.timezone").await?;
    let order = async { reader.follow("moving", "annotate arango orders").await.map(drop) };
    arango.assert_taken_over(order).await?;
    reader.follow("moving", "delete arangomembers").await?;
    arango.settled().await?;
    arango.assert_unharmed().await?;
    Ok(arango)
}
