//! The demo, the soak parts and the benchmarks of vault-operator.

use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Result, ensure};
use e2e_harness::programs::{self, Part, report};
use e2e_harness::{Namespace, Story};
use e2e_vault_operator::{DEMO_VAULT, NEXT_VERSION, Vault, install};
use serde_json::json;

mod soak;

fn main() -> ExitCode {
    let parts = vec![
        Part::soak(
            "certificates",
            "Renews short certificates and their CA under requests",
            soak::certificates,
        ),
        Part::soak("init", "Kills Vault and the operator while init is under way", soak::init),
        Part::soak("scaling", "Scales 3, 5, 1, 3 under writes, with no root token", soak::scaling),
        Part::soak("outages", "Takes the leader, the quorum and then all pods away", soak::outages),
        Part::bench(
            "lifecycle",
            "Time to Ready, and the pause in writes during an upgrade",
            lifecycle,
        ),
    ];
    programs::main("vault-operator", demo, parts)
}

async fn demo(story: &Story) -> Result<()> {
    story.step(
        "Ask for three Vault nodes. The operator makes certificates, initialises and unseals.",
    );
    story.apply("vault-operator/vault.yaml").await?;
    let vault = Vault::attach(&story.ns, DEMO_VAULT).await?;
    story.kubectl(&["get", "vault"]).await?;
    story.kubectl(&["get", "vault", DEMO_VAULT, "-o", "jsonpath={.status.vaultStatus}"]).await?;
    let active = vault.active().await?;
    vault.seed().await?;
    story.done(format!("{active} is active, and the keys are in Secret {}", vault.keys_secret()));

    story.step(
        "Change the version while a client writes. The standbys go first, the active pod last.",
    );
    story.say(format!("The {NEXT_VERSION} image needs IPC_LOCK, which Pod Security must allow."));
    let level = "pod-security.kubernetes.io/enforce=privileged";
    story.kubectl(&["label", "--overwrite", "namespace", story.ns.name(), level]).await?;
    let patch = json!({ "spec": { "version": NEXT_VERSION } }).to_string();
    let upgrade = async {
        story.kubectl(&["patch", "vault", DEMO_VAULT, "--type=merge", "-p", &patch]).await?;
        vault.follow_rollout(NEXT_VERSION).await
    };
    let (order, writes) = vault.under_load(upgrade).await?;
    let stepped_down = vault.told("SteppingDown").await?;
    let handed_over = |last: &String| stepped_down.iter().any(|event| event.contains(last));
    ensure!(order.last().is_some_and(handed_over), "{order:?} after {stepped_down:?}");
    story.done(format!(
        "Replaced {}, and all {} writes are there",
        order.join(", then "),
        writes.keys.len()
    ));

    story.step("Ask the operator what it sees.");
    story.explain(DEMO_VAULT).await.map(drop)
}

async fn lifecycle(ns: &Namespace) -> Result<()> {
    install(ns).await?;
    ns.enforce("privileged").await?;
    let seconds = |since: Instant| format!("{:.1} s", since.elapsed().as_secs_f64());
    let start = Instant::now();
    ns.apply_file(e2e_harness::example("vault-operator/vault.yaml")).await?;
    let vault = Vault::named(ns, DEMO_VAULT);
    ns.wait_pods("app=vault", 3).await?;
    report("apply to three ready pods", seconds(start));
    vault.settled().await?;
    report("apply to three voters", seconds(start));
    vault.seed().await?;
    let start = Instant::now();
    let upgrade = async {
        vault.patch(json!({ "version": NEXT_VERSION })).await?;
        vault.follow_rollout(NEXT_VERSION).await
    };
    let (_, writes) = vault.under_load(upgrade).await?;
    report("upgrade of three pods", seconds(start));
    report("longest pause in writes", format!("{:.1} s", writes.longest_gap.as_secs_f64()));
    Ok(())
}
