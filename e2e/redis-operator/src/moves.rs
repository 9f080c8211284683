//! The soak parts and benchmarks that move a running installation to a group, and that step of the demo.

use anyhow::{Result, ensure};
use e2e_harness::programs::Part;
use e2e_harness::{Guide, Namespace, Reader, Story};
use e2e_redis_operator::scenarios::moves::{
    Release, from_any_other, from_bitnami, from_spotahome, from_the_go_operator,
};
use e2e_redis_operator::scenarios::{charts, imports};
use e2e_redis_operator::{Group, MovingWriter, install};

/// Installs the operator, and opens a shell in its namespace.
async fn reader(ns: &Namespace) -> Result<Reader<'_>> {
    install(ns).await?;
    Reader::new(ns).await
}

/// The soak types the steps that `redis-operator import` prints, and the benchmarks type those of the manual.
pub fn parts() -> Vec<Part> {
    let printed = |name, about, chart, release| {
        Part::soak(name, about, async move |ns| {
            from_bitnami(&reader(ns).await?, Guide::Printed, chart, release).await
        })
    };
    let timed = |name, about, release| {
        Part::bench(name, about, async move |ns| {
            from_bitnami(&reader(ns).await?, Guide::Page, "redis", release).await
        })
    };
    vec![
        Part::soak(
            "bitnami-charts",
            "Runs `import` on ten kinds of release of Bitnami's charts",
            charts::every_kind_of_release,
        ),
        printed(
            "bitnami-replicas",
            "Moves a release with replicas, by the printed steps",
            "redis",
            Release::Replicas,
        ),
        printed("bitnami-valkey", "The same for Valkey with Sentinel", "valkey", Release::Sentinel),
        printed(
            "bitnami-tls",
            "The same with Sentinel, TLS and client certificates",
            "redis",
            Release::Closed,
        ),
        Part::soak(
            "printed-steps",
            "Moves a plain StatefulSet and the Go operator's, by the printed steps",
            async |ns| {
                let reader = reader(ns).await?;
                from_any_other(&reader, Guide::Printed).await?;
                from_the_go_operator(&reader, Guide::Printed).await
            },
        ),
        timed(
            "move-bitnami",
            "Pause and lost writes in a move from Bitnami's chart",
            Release::Replicas,
        ),
        timed("move-sentinel", "The same with the chart's Sentinels", Release::Sentinel),
        Part::bench("move-go", "The same from the Go operator", async |ns| {
            from_the_go_operator(&reader(ns).await?, Guide::Page).await
        }),
        Part::bench("move-other", "The same from a plain server", async |ns| {
            from_any_other(&reader(ns).await?, Guide::Page).await
        }),
        Part::bench(
            "move-spotahome",
            "The same from spotahome's operator, and the pods and memory of both",
            async |ns| from_spotahome(&reader(ns).await?).await,
        ),
    ]
}

pub async fn demo(story: &Story) -> Result<()> {
    story.step(
        "Move a Redis that no operator runs. `import` reads its StatefulSet, and changes nothing.",
    );
    story.apply("redis-operator/plain-statefulset.yaml").await?;
    let ns = &story.ns;
    ns.wait_pods("app=old-redis", 1).await?;
    story.kubectl(&["exec", "old-redis-0", "--", "redis-cli", "set", "greeting", "hello"]).await?;
    let manifest = story.run_operator(&["import", "old-redis"]).await?;
    ns.apply(manifest).await?;
    let mut group = Group::of(ns, "old").await?;
    group.password = Some("replace-this-password".into());
    imports::says(&group, "ReadyToCutOver").await?;
    story.done("That manifest is applied, and the new pod has the data and keeps up with it");

    story.step("Cut over while a client writes through the new Service redis-old-master.");
    let writer = MovingWriter::start(&group, "redis-old-master", "move").await?;
    let order = r#"{"spec":{"importFrom":{"cutover":true}}}"#;
    story.kubectl(&["patch", "redis", "old", "--type=merge", "-p", order]).await?;
    imports::says(&group, "Imported").await?;
    story.kubectl(&["scale", "statefulset/old-redis", "--replicas=0"]).await?;
    writer.progress().await?;
    let moved = writer.finish(&group).await?;
    ensure!(
        moved.lost == 0 && group.query::<String>(&group.pod(0), "GET greeting").await? == "hello"
    );
    story.done(format!(
        "Writes paused for {:.2?}, and the new master holds all {} that were acknowledged",
        moved.longest_pause(),
        moved.acknowledged
    ));
    Ok(())
}
