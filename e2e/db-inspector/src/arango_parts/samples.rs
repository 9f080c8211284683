//! Runs the ArangoDeployments of public projects.

use anyhow::{Context, Result, ensure};
use e2e_db_inspector::arango::Arango;
use e2e_db_inspector::install;
use e2e_harness::{Namespace, condition, documents, samples};
use serde_json::{Value, json};

/// Fields that the samples have and that have no effect, in any mode.
const WITHOUT_EFFECT: [&str; 2] =
    ["/single/memoryReservation", "/single/volumeClaimTemplate/spec/persistentVolumeReclaimPolicy"];

/// Runs each sample with only its namespace, its image's tag and its storage classes changed.
pub async fn in_use(ns: &Namespace) -> Result<()> {
    let files = samples("in-use/ArangoDeployment")?;
    ensure!(!files.is_empty(), "DECKHAND_SAMPLES must name the folder of samples");
    install(ns, json!({})).await?;
    for file in files {
        let mut manifest = documents(&file)?.pop().context("it is empty")?;
        manifest["metadata"]["namespace"] = ns.name().into();
        let spec = &mut manifest["spec"];
        let is_older = spec["image"].as_str().is_some_and(|image| image.contains(":3.11"));
        spec["image"] =
            format!("arangodb/arangodb:{}", if is_older { "3.11.14" } else { "3.12.2" }).into();
        for group in ["single", "agents", "dbservers"] {
            let path = format!("/{group}/volumeClaimTemplate/spec/storageClassName");
            spec.pointer_mut(&path).into_iter().for_each(|class| *class = "standard".into());
        }

        let expected = without_effect(spec);
        let factor = if spec["mode"] == "Single" { 1 } else { 2 };
        let arango = Arango::start(ns, &manifest, &[factor]).await?;
        arango.assert_unharmed().await?;
        let listed = condition(&arango.api.get(&arango.name).await?, "UnsupportedFields");
        let listed = listed.map(|condition| condition.message).unwrap_or_default();
        let is_right = listed.matches(" spec.").count() == expected.len()
            && expected.iter().all(|path| listed.contains(path));
        ensure!(is_right, "{expected:?} should be listed: {listed}");
        println!("{} runs. {listed}", file.display());
        arango.delete_with_volumes().await?;
    }
    Ok(())
}

fn without_effect(spec: &Value) -> Vec<String> {
    let unused = ["/agents", "/dbservers", "/coordinators"];
    let paths =
        WITHOUT_EFFECT.into_iter().chain(unused.into_iter().filter(|_| spec["mode"] == "Single"));
    let present = paths.filter(|path| spec.pointer(path).is_some());
    present.map(|path| format!("spec{}", path.replace('/', "."))).collect()
}
