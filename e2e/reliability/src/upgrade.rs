//! Upgrades the operators from an older commit, then uninstalls and reinstalls them, under a tenant of every kind.
//!
//! The upgrade may roll a database once, under writes, and must leave it able to survive a crash of all its servers.
//!
//! xtask builds that commit, and names its images' tag and its charts in the environment. The releases own
//! the CRDs here, as a user's do, so nothing else may use the cluster meanwhile.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use e2e_harness::programs::Part;
use e2e_harness::{HOME, Namespace, Operator, crash, eventually, root};
use futures::future::try_join_all;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Secret};
use kube::ResourceExt;
use kube::api::ListParams;
use operator_core::text::checksum;
use serde_json::json;

use crate::inputs::{runs, servers};
use crate::{Kind, Step, Tenant};

const NOT_THE_OPERATORS: &str = "app.kubernetes.io/component!=operator,owner!=helm";
/// More than any operator here has objects, three times over.
const RECONCILES: u32 = 15;
/// Those whose pods the changelog says that the upgrade replaces.
const ROLLED: [Kind; 3] = [Kind::Vault, Kind::Etcd, Kind::Arango];
const PACE: Duration = Duration::from_millis(500);

type Tenants = [(Kind, Box<dyn Tenant>)];

pub fn part() -> Part {
    Part::soak(
        "upgrade",
        "Upgrades the operators from DECKHAND_UPGRADE_FROM, and reinstalls them",
        async |ns| run(ns).await.and(return_crds(ns).await),
    )
    .alone()
}

struct Release {
    kind: Kind,
    operator: Operator,
}

impl Release {
    /// Runs `helm install` or `helm upgrade`, and waits until the image with `tag` has been at work.
    async fn helm(&self, command: &[&str], charts: &str, tag: Option<&str>) -> Result<()> {
        let (name, ns) = (self.operator.name(), self.operator.namespace());
        let mut values = self.kind.values();
        (values["namespaces"], values["resyncPeriod"]) = (json!([ns.name()]), json!("2s"));
        values["image"] = json!({ "tag": tag.unwrap_or_default() });
        let rest = [name, &format!("{charts}/{name}"), "--namespace", ns.name(), "--values", "-"];
        self.operator.log().await?;
        ns.cluster().helm(&[command, &rest].concat(), &values.to_string()).await?;
        self.operator.wait_ready().await?;
        let image = format!("{name}:{}", tag.unwrap_or(env!("CARGO_PKG_VERSION")));
        let running =
            json!(self.operator.pods().await?)[0]["spec"]["containers"][0]["image"].take();
        ensure!(
            running.as_str().is_some_and(|it| it.ends_with(&image)),
            "{running} is not {image}"
        );
        Ok(())
    }

    async fn uninstall(&self) -> Result<()> {
        // For its last moments it has lost its rights.
        self.operator.assert_clean_log(&[]).await?;
        self.operator.uninstall().await?;
        eventually("the operator to be gone", async || {
            ensure!(self.operator.pods().await?.is_empty(), "it has a pod");
            Ok(())
        })
        .await
    }
}

async fn run(ns: &Namespace) -> Result<()> {
    let variable =
        |name| env::var(name).with_context(|| format!("{name} is not set: use `cargo xtask soak`"));
    let (tag, charts) = (variable("DECKHAND_OLDER_TAG")?, variable("DECKHAND_OLDER_CHARTS")?);
    let current = root().join("charts").display().to_string();
    let releases =
        Kind::OF_EACH_OPERATOR.map(|kind| Release { kind, operator: ns.release(kind.operator()) });

    ns.reserve_cpu().await?;
    // Earlier tests have left CRDs.
    let adopt = ["install", "--take-ownership", "--force-conflicts"];
    try_join_all(releases.iter().map(|it| it.helm(&adopt, &charts, Some(&tag)))).await?;
    let mut tenants = Vec::new();
    for kind in Kind::ALL {
        let tenant = kind.tenant(ns, kind.name()).await?;
        tenant.take(ns, Step::Create).await?;
        if kind == Kind::Vault {
            tenant.take(ns, Step::Grow).await?;
        }
        tenants.push((kind, tenant));
    }

    let mut before = identities(ns).await?;
    before.retain(|object, _| !object.strip_prefix("pod ").is_some_and(is_rolled));
    // Redis's Secret also has configuration files, which each release writes from the keys beside them.
    before.retain(|object, _| !object.ends_with(".conf"));
    let upgrade = async {
        try_join_all(releases.iter().map(|it| it.helm(&["upgrade"], &current, None))).await?;
        unchanged(ns, &releases, &tenants, &before, is_rolled).await
    };
    let rolled = rolling_once(ns, &tenants, upgrade).await.context("in the upgrade")?;
    try_join_all(tenants.iter().map(|(_, tenant)| tenant.verify())).await?;
    println!("  upgraded: {rolled} pods were replaced once, with no write lost");
    println!(
        "  {} other pods, keys in Secrets, volumes and workloads are as they were",
        before.len()
    );

    let before = identities(ns).await?;
    try_join_all(releases.iter().map(Release::uninstall)).await?;
    try_join_all(tenants.iter().map(|(_, tenant)| tenant.verify()))
        .await
        .context("with no operator")?;
    try_join_all(releases.iter().map(|it| it.helm(&["install"], &current, None))).await?;
    let reinstalled = unchanged(ns, &releases, &tenants, &before, |_| false).await;
    reinstalled.context("after the reinstallation")?;
    try_join_all(tenants.iter().map(|(_, tenant)| tenant.verify())).await?;
    println!("  reinstalled: all {} are as they were", before.len());

    crash_all_servers(ns, &tenants).await.context("after a crash of all servers")?;

    // The new operators must be able to work with what the old ones made.
    for (kind, tenant) in &tenants {
        let step = if *kind == Kind::Reload { Step::Rotate } else { Step::FailOver };
        tenant.take(ns, step).await.with_context(|| format!("{kind:?}, {step:?}"))?;
    }
    try_join_all(tenants.iter().map(|(_, tenant)| tenant.take(ns, Step::Delete))).await.map(drop)
}

/// Each tenant has the name of its kind, and so have its pods.
fn is_rolled(pod: &str) -> bool {
    ROLLED.iter().any(|kind| pod.starts_with(kind.name()))
}

/// Writes to the databases all through `work`, and fails if a pod is replaced twice. Returns how many were replaced.
async fn rolling_once(
    ns: &Namespace,
    tenants: &Tenants,
    work: impl Future<Output = Result<()>>,
) -> Result<usize> {
    let (is_over, mut seen) = (Cell::new(false), BTreeMap::<_, BTreeSet<_>>::new());
    let watch = async {
        while !is_over.get() {
            for (pod, (uid, _restarts)) in runs(&servers(ns).await?) {
                seen.entry(pod).or_default().insert(uid);
            }
            tokio::time::sleep(PACE).await;
        }
        anyhow::Ok(())
    };
    let write = async |(_, tenant): &(Kind, Box<dyn Tenant>)| {
        while !is_over.get() {
            tenant.write().await?;
            tokio::time::sleep(PACE).await;
        }
        anyhow::Ok(())
    };
    let databases = tenants.iter().filter(|(kind, _)| Kind::DATABASES.contains(kind));
    let work = async { work.await.map(|()| is_over.set(true)) };
    tokio::try_join!(work, watch, try_join_all(databases.map(write)))?;
    seen.retain(|_, uids| uids.len() > 1);
    ensure!(seen.values().all(|uids| uids.len() == 2), "some were replaced twice: {seen:?}");
    Ok(seen.len())
}

async fn crash_all_servers(ns: &Namespace, tenants: &Tenants) -> Result<()> {
    let mut pods: Vec<_> = servers(ns).await?.iter().map(ResourceExt::name_any).collect();
    pods.retain(|pod| Kind::DATABASES.iter().any(|kind| pod.starts_with(kind.name())));
    tenants.iter().for_each(|(_, tenant)| tenant.expect_outage());
    crash(ns, &pods, async || Ok(())).await?;
    for (kind, tenant) in tenants.iter().filter(|(kind, _)| Kind::DATABASES.contains(kind)) {
        let back = async {
            tenant.write().await?;
            tenant.settled().await?;
            tenant.verify().await
        };
        back.await.context(kind.name())?;
    }
    println!("  all {} servers crashed at once, and came back with every write", pods.len());
    Ok(())
}

/// Helm would otherwise refuse them to the releases of the manual and the demo.
async fn return_crds(ns: &Namespace) -> Result<()> {
    let names = Kind::OF_EACH_OPERATOR.map(Kind::operator).join(",");
    let ours = format!("--selector=app.kubernetes.io/name in ({names})");
    let owner = format!("meta.helm.sh/release-namespace={HOME}");
    ns.cluster().kubectl(&["annotate", "--overwrite", "crd", &ours, &owner]).await.map(drop)
}

async fn unchanged(
    ns: &Namespace,
    releases: &[Release],
    tenants: &Tenants,
    before: &BTreeMap<String, String>,
    may_roll: fn(&str) -> bool,
) -> Result<()> {
    try_join_all(releases.iter().map(|it| it.operator.wait_reconciles(RECONCILES))).await?;
    for (_, tenant) in tenants {
        tenant.settled().await?;
    }
    let after = identities(ns).await?;
    // A new release may add a Secret of its own, but no pod.
    let is_new_pod = |pod: &str| !may_roll(pod) && !before.contains_key(&format!("pod {pod}"));
    let added = after.keys().filter(|it| it.strip_prefix("pod ").is_some_and(is_new_pod));
    let changed = before.keys().filter(|it| after.get(*it) != before.get(*it));
    let differing: Vec<_> = changed.chain(added).collect();
    ensure!(differing.is_empty(), "these have changed: {differing:?}");
    Ok(())
}

/// By object, what a restart, a new certificate or key, a new volume or a rollout would change.
async fn identities(ns: &Namespace) -> Result<BTreeMap<String, String>> {
    let (mut all, theirs) = (BTreeMap::new(), ListParams::default().labels(NOT_THE_OPERATORS));
    for (pod, run) in runs(&servers(ns).await?) {
        all.insert(format!("pod {pod}"), checksum(&run));
    }
    for secret in ns.api::<Secret>().list(&theirs).await? {
        for (key, value) in secret.data.iter().flatten() {
            let name = format!("Secret {} key {key}", secret.name_any());
            all.insert(name, checksum(&(secret.uid(), value)));
        }
    }
    for claim in ns.api::<PersistentVolumeClaim>().list(&theirs).await? {
        let state = (claim.uid(), &claim.metadata.deletion_timestamp);
        all.insert(format!("volume {}", claim.name_any()), checksum(&state));
    }
    for workload in ns.api::<Deployment>().list(&theirs).await? {
        all.insert(format!("Deployment {}", workload.name_any()), checksum(&workload.spec));
    }
    Ok(all)
}
