//! Installs the Helm charts of other projects, which users move away from. They are not part of this repository, so a
//! variable names the folder of each.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::{Namespace, Reader, restricted_pod};

/// The variable that names the folder `bitnami` of bitnami/charts.
const BITNAMI: &str = "DECKHAND_BITNAMI";

/// Installs the chart in the folder that `variable` names. Later `values` win over earlier ones.
pub async fn install(
    reader: &Reader<'_>,
    release: &str,
    variable: &str,
    values: &[Value],
) -> Result<()> {
    std::env::var_os(variable).with_context(|| format!("{variable} must name a chart's folder"))?;
    helm_install(reader, release, &format!(r#""${variable}""#), values).await
}

/// Installs one of Bitnami's charts, and leaves a copy of it in `./chart`. Later `values` win over earlier ones.
pub async fn install_bitnami(
    reader: &Reader<'_>,
    release: &str,
    chart: &str,
    values: &[Value],
) -> Result<()> {
    std::env::var_os(BITNAMI)
        .with_context(|| format!("{BITNAMI} must name the folder bitnami of bitnami/charts"))?;
    let copy = format!(
        r#"rm -rf chart; cp -r "${BITNAMI}/{chart}" chart; mkdir -p chart/charts; cp -r "${BITNAMI}/common" chart/charts"#
    );
    reader.types(&copy).await?;
    helm_install(reader, release, "./chart", values).await
}

async fn helm_install(
    reader: &Reader<'_>,
    release: &str,
    chart: &str,
    values: &[Value],
) -> Result<()> {
    let files: String =
        values.iter().map(|values| format!(" -f <(cat <<'END'\n{values}\nEND\n)")).collect();
    reader.types(&format!("helm install {release} {chart}{files}")).await.map(drop)
}

/// A further namespace that refuses all pods, for releases whose objects are only looked at. No node then tries to pull
/// their images.
pub async fn without_pods(ns: &Namespace) -> Result<Namespace> {
    let ns = ns.sibling("charts").await?;
    ns.kubectl(&["create", "quota", "no-pods", "--hard=pods=0"]).await?;
    ns.kubectl(&["wait", "quota/no-pods", "--for=jsonpath={.status.used.pods}=0"]).await?;
    Ok(ns)
}

/// What a pod needs to have this machine's bash as `/bin/bash`, since Bitnami's scripts need it and our images lack it.
pub struct Bash {
    /// The pod's volumes. The one called `stand-in` also has the caller's script, as `lib.sh`.
    pub volumes: Value,
    /// The init container that unpacks bash.
    pub init_container: Value,
    /// The mounts for each container that runs bash.
    pub mounts: Vec<Value>,
}

impl Bash {
    /// Puts bash and `script` into the ConfigMap `stand-in`. `image` must have `sh` and `gunzip`.
    pub async fn pack(reader: &Reader<'_>, script: &Path, image: &str) -> Result<Self> {
        // bash fits into a ConfigMap only if it is compressed.
        let pack = format!(
            "kubectl delete configmap stand-in --ignore-not-found
            kubectl create configmap stand-in --from-file=bash.gz=<(gzip -9 </bin/bash) --from-file=lib.sh='{}' \
              --from-file=tinfo=$(ldd /bin/bash | awk '/libtinfo/ {{ print $3 }}')",
            script.display()
        );
        reader.types(&pack).await?;
        let unpack = ["sh", "-c", "gunzip </packed/bash.gz >/bash/bash; chmod +x /bash/bash"];
        let mut init_container = restricted_pod(image, &unpack)["containers"][0].take();
        init_container["volumeMounts"] = json!([{ "name": "stand-in", "mountPath": "/packed" }, { "name": "bash", "mountPath": "/bash" }]);
        Ok(Self {
            volumes: json!([{ "name": "stand-in", "configMap": { "name": "stand-in" } }, { "name": "bash", "emptyDir": {} }]),
            init_container,
            mounts: vec![
                json!({ "name": "bash", "subPath": "bash", "mountPath": "/bin/bash" }),
                json!({ "name": "stand-in", "subPath": "tinfo", "mountPath": "/lib/libtinfo.so.6" }),
            ],
        })
    }
}
