//! db-inspector's part of the demo, and its soak parts.

mod apiserver;
mod arango_parts;
mod bench;
mod login_parts;
mod move_parts;
mod soak;

use std::process::ExitCode;

use anyhow::Result;
use e2e_db_inspector::arango::{Arango, is_simulated};
use e2e_db_inspector::{Etcd, OPERATOR};
use e2e_harness::Story;
use e2e_harness::programs::{self, Part};
use serde_json::json;

fn main() -> ExitCode {
    let parts = vec![
        Part::soak(
            "kills",
            "Scales and upgrades etcd while the operator is killed at each action",
            soak::kills,
        ),
        Part::soak("nodes", "Drains each node under etcd, then powers one off", soak::nodes)
            .alone(),
        Part::soak("secured", "Scales etcd with TLS from one to five and back", soak::secured),
        Part::soak(
            "versions",
            "Takes etcd through each version in DECKHAND_ETCD_UPGRADES",
            soak::versions,
        ),
        Part::soak(
            "snapshots",
            "Snapshots etcd to S3 across an election and a cut upload",
            soak::snapshots,
        ),
        Part::bench("heal", "Time to make a deleted member's Pod again", bench::heal),
    ];
    programs::main(
        OPERATOR,
        demo,
        parts
            .into_iter()
            .chain(login_parts::soak())
            .chain(move_parts::soak())
            .chain(arango_parts::soak())
            .collect(),
    )
}

async fn demo(story: &Story) -> Result<()> {
    story.ns.reserve_cpu().await?;
    show_etcd(story).await?;
    show_arangodb(story).await
}

async fn show_etcd(story: &Story) -> Result<()> {
    story.step("Ask for an etcd cluster of three members, each on its own volume.");
    story.apply("db-inspector/etcd.yaml").await?;
    let etcd = Etcd::named(&story.ns, "store").await?;
    let first_members = etcd.settled(3).await?;
    story.kubectl(&["get", "etcd,pods,pvc"]).await?;
    story.done("It has formed. From here on a client writes keys");

    let work = async {
        story.step(
            "Scale it to five. Each new member copies the data as a learner before it may vote.",
        );
        story.kubectl(&["scale", "etcd/store", "--replicas=5"]).await?;
        etcd.held_by("Executing", "").await?;
        story.explain("store").await?;
        etcd.settled(5).await?;
        story.done("etcd counts five voters");

        story.step(
            "Destroy one member's volume. The member is removed, and a new one takes its place.",
        );
        story.kubectl(&["delete", "--wait=false", "pvc,pod", &first_members[0]]).await?;
        etcd.settled_without(5, &[&first_members[0]]).await?;
        story.say(etcd.events("PlanCreated").await?.join("\n"));
        story.kubectl(&["get", "etcd,pods"]).await
    };
    etcd.under_writes(work).await?;
    story.done(format!("All {} acknowledged keys are there", etcd.assert_no_key_lost().await?));
    Ok(())
}

async fn show_arangodb(story: &Story) -> Result<()> {
    story.step("The same loop runs ArangoDB. Ask for a cluster with three dbservers.");
    if is_simulated() {
        story.say("These Pods run this project's simulator of ArangoDB, not a real arangod.");
    }
    story.apply("db-inspector/arango-cluster.yaml").await?;
    let arango = Arango::named(&story.ns, "graph").await?;
    arango.settled().await?;
    arango.create_collection(json!(1)).await?;
    story.kubectl(&["get", "pods", "--selector=app=arangodb"]).await?;
    story.done("It has formed, and holds a collection with one copy of each shard");

    story.step("Take one dbserver away. Its volume is deleted only once its shards have moved.");
    let fewer = r#"--patch={"spec":{"dbservers":{"count":2}}}"#;
    story.kubectl(&["patch", "arango/graph", "--type=merge", fewer]).await?;
    arango.under_writes(arango.settled()).await?;
    story.say(arango.events("PlanCreated").await?.join("\n"));
    story.done(format!("All {} acknowledged documents are there", arango.assert_unharmed().await?));
    Ok(())
}
