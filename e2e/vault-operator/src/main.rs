//! The program that runs the demo, the soak parts and the benchmarks of vault-operator.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use e2e_harness::programs::{self, Part, report};
use e2e_harness::{Namespace, Story, eventually};
use e2e_vault_operator::{DEMO_VAULT, NEXT_VERSION, Vault, install};
use serde_json::json;

mod audit_volume;
mod clients;
mod key_changes;
mod long_configuration;
mod rollouts;
mod sealed_proof;
mod soak;
mod stale_keys;

fn main() -> ExitCode {
    let mut parts = vec![
        Part::soak(
            "certificates",
            "Renews short certificates and their CA under requests",
            soak::certificates,
        ),
        Part::soak("init", "Kills Vault and the operator while init is under way", soak::init),
        Part::soak("scaling", "Scales 3, 5, 1, 3 under writes, with no root token", soak::scaling),
        Part::soak(
            "hindered",
            "Scales down past a frozen standby and a leader that does not step down",
            soak::hindered,
        ),
        Part::soak(
            "false-removal",
            "Heals a voter that believes itself removed",
            soak::false_removal,
        ),
        Part::soak("outages", "Takes the leader, the quorum and then all pods away", soak::outages),
        Part::soak(
            "disruptions",
            "Evicts each pod in turn, then freezes the leader",
            soak::disruptions,
        ),
        Part::soak("idle", "Rests for ten minutes, then works with no root token", soak::idle),
        Part::soak(
            "upgrades",
            "Goes from 1.19 to 2.0 under writes, led from each pod",
            rollouts::upgrades,
        ),
        Part::soak("clients", "Runs Vault Agent and the vault CLI through a roll", clients::run),
        Part::soak(
            "audit-volume",
            "Adds the audit volume under writes, past a kill and a lost pod",
            audit_volume::run,
        ),
        Part::soak(
            "sealed-proof",
            "Proves the snapshots of a Vault with a transit seal",
            sealed_proof::with_seal,
        ),
        Part::soak("by-hand", "Rolls a Vault that a person unseals", rollouts::by_hand),
        Part::soak(
            "rekey",
            "Rekeys three pods by hand, once with one of them sealed",
            stale_keys::run,
        ),
        Part::soak(
            "seal-migration",
            "Takes three pods to the transit seal and back, and rekeys them, under writes and kills",
            key_changes::seal_migration,
        ),
        Part::soak(
            "seal-migration-etcd",
            "The same with two pods on etcd",
            key_changes::seal_migration_on_etcd,
        ),
        Part::soak(
            "escrow",
            "Decrypts the keys with age, and restores after losing every Secret",
            key_changes::escrow,
        ),
        Part::soak("seal-down", "Rolls a Vault whose transit seal is down", rollouts::seal_down),
        Part::soak(
            "etcd-certificates",
            "Replaces etcd's CA with no loss of quorum",
            rollouts::etcd_certificates,
        ),
        Part::soak(
            "long-configuration",
            "Writes 1,900 items past a kill, while a neighbour is unsealed",
            long_configuration::run,
        ),
        Part::bench(
            "lifecycle",
            "Time to Ready and to unseal, and the pause in writes during an upgrade",
            lifecycle,
        ),
    ];
    parts.extend(e2e_vault_operator::imports::parts());
    parts.extend(e2e_vault_operator::moves::parts());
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
    install(ns).await?.leader().await?;
    ns.enforce("privileged").await?;
    let seconds = |since: Instant| format!("{:.1} s", since.elapsed().as_secs_f64());
    let start = Instant::now();
    ns.apply_file(e2e_harness::example("vault-operator/vault.yaml")).await?;
    let vault = Vault::named(ns, DEMO_VAULT);
    vault.reports("Ready", "Serving").await?;
    report("apply to Ready", seconds(start));
    ns.wait_pods("app=vault", 3).await?;
    report("apply to Ready with three ready pods", seconds(start));
    vault.settled().await?;
    report("apply to three voters", seconds(start));
    vault.seed().await?;
    let mut slowest = Duration::ZERO;
    for pod in ["example-0", "example-1", "example-2"] {
        slowest = slowest.max(time_to_unseal(&vault, pod).await?);
    }
    report("listening to unsealed, slowest of three", format!("{:.1} s", slowest.as_secs_f64()));
    let start = Instant::now();
    let upgrade = async {
        vault.patch(json!({ "version": NEXT_VERSION })).await?;
        vault.follow_rollout(NEXT_VERSION).await
    };
    let (_, writes) = vault.under_load(upgrade).await?;
    report("upgrade of three pods", seconds(start));
    report("acknowledged writes, none of them lost", writes.keys.len());
    report("longest pause in writes", format!("{:.1} s", writes.longest_gap.as_secs_f64()));
    Ok(())
}

/// Restarts a pod, and reads from its log how long it listened while sealed.
async fn time_to_unseal(vault: &Vault, pod: &str) -> Result<Duration> {
    let ns = vault.namespace();
    ns.kubectl(&["delete", "pod", pod]).await?;
    let time = eventually("the pod to be unsealed", async || {
        let log = ns.kubectl(&["logs", pod, "--timestamps"]).await?;
        let at = |words: &str| {
            let line = log.lines().find(|line| line.contains(words)).context("not yet")?;
            anyhow::Ok(line.split(' ').next().unwrap_or_default().parse::<jiff::Timestamp>()?)
        };
        Ok(at("vault is unsealed")?.duration_since(at("server started")?).unsigned_abs())
    });
    let time = time.await?;
    ns.wait_pods("app=vault", 3).await?;
    vault.settled().await.map(|_| time)
}
