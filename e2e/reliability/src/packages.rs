//! Runs the operators from what a release is made of. xtask builds that, and names its place in the environment.

use anyhow::{Context, Result, ensure};
use e2e_harness::programs::Part;
use e2e_harness::{Namespace, eventually};
use e2e_serving_cert::SIGNED_BY;
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Service;
use kube::api::ListParams;
use kube::{Api, ResourceExt};

use crate::replay::Recording;
use crate::{Kind, Step};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Where the plain manifests put the operators.
const HOME: &str = "deckhand";

pub fn parts() -> [Part; 3] {
    [
        Part::soak(
            "packages",
            "Installs the packaged charts, then the plain manifests",
            async |ns| clearing_home(ns, packages(ns)).await,
        )
        .alone(),
        Part::soak(
            "cargo-git",
            "Runs what `cargo install --git` makes of the last commit",
            programs,
        )
        .alone(),
        Part::soak("cargo-crates", "Runs what the packaged crates build", programs).alone(),
    ]
}

/// Runs `work`, which installs operators for the whole cluster. None is left to disturb the next part, even by a failure.
pub(crate) async fn clearing_home(
    ns: &Namespace,
    work: impl Future<Output = Result<()>>,
) -> Result<()> {
    // An earlier part's namespace may still be terminating, and serving-cert would take its CA for lost.
    eventually("earlier parts' Services to be gone", async || {
        let services =
            Api::<Service>::all(ns.client()).list_metadata(&ListParams::default()).await?;
        let signed = services.iter().find(|it| it.annotations().contains_key(SIGNED_BY));
        ensure!(signed.is_none(), "one is in {:?}", signed.and_then(ResourceExt::namespace));
        Ok(())
    })
    .await?;
    let result = work.await;
    let delete = ["delete", "namespace", HOME, "--ignore-not-found", "--timeout=4m"];
    result.and(ns.cluster().kubectl(&delete).await.map(drop))
}

async fn programs(ns: &Namespace) -> Result<()> {
    let serve = async |kind: Kind| {
        Recording::make(&ns.sibling(kind.name()).await?, kind, &[Step::Create, Step::Delete]).await
    };
    try_join_all(Kind::OF_EACH_OPERATOR.map(serve)).await.map(drop)
}

/// Both ways install for the whole cluster, so nothing else may use it meanwhile.
async fn packages(ns: &Namespace) -> Result<()> {
    let folder = std::env::var("DECKHAND_DIST").context("use `cargo xtask soak`")?;
    let (cluster, names) = (ns.cluster(), Kind::OF_EACH_OPERATOR.map(Kind::operator));
    let home = Namespace::existing(cluster.clone(), HOME.into());
    home.apply(serde_json::json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": HOME } })).await?;
    home.reserve_cpu().await?;

    for name in names {
        let chart = format!("{folder}/{name}-{VERSION}.tgz");
        // Earlier tests have left CRDs.
        cluster
            .helm(
                &["install", name, &chart, "-n", HOME, "--take-ownership", "--force-conflicts"],
                "",
            )
            .await?;
    }
    let create = async |kind: Kind| {
        let tenant = kind.tenant(&home, kind.name()).await?;
        tenant.take(&home, Step::Create).await.map(|()| (kind, tenant))
    };
    let tenants = try_join_all(Kind::OF_EACH_OPERATOR.map(create)).await?;
    cluster.helm(&[&["uninstall", "-n", HOME][..], &names].concat(), "").await?;
    eventually("the operators to be gone", async || {
        ensure!(
            home.pods("app.kubernetes.io/component=operator").await?.is_empty(),
            "one has a pod"
        );
        Ok(())
    })
    .await?;

    cluster
        .kubectl(&["apply", "--server-side", "--force-conflicts", "--filename", &folder])
        .await?;
    for (kind, tenant) in &tenants {
        for step in [Step::Change, Step::Delete] {
            tenant.take(&home, step).await.with_context(|| format!("{kind:?}, {step:?}"))?;
        }
    }
    for name in names {
        cluster
            .kubectl(&["delete", "--filename", &format!("{folder}/{name}-{VERSION}.yaml")])
            .await?;
    }
    Ok(())
}
