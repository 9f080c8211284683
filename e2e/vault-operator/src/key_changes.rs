//! Soak parts that change a Vault's seal and keys under writes, and that bring a Vault back from its escrow.

use anyhow::{Context, Result, ensure};
use e2e_harness::{Namespace, Operator, Reader, TOOLBOX, Target, eventually, restricted_pod};
use e2e_vault_operator::{NEXT_VERSION, VERSION, Vault, install, manifest};
use serde_json::{Value, json};

const PAGE: &str = "vault-operator";

/// Takes three pods to the transit seal and back, with a rekey on either side. The operator is killed in each step.
pub async fn seal_migration(ns: &Namespace) -> Result<()> {
    there_and_back(ns, 3, json!({})).await
}

/// The same with two pods on etcd.
pub async fn seal_migration_on_etcd(ns: &Namespace) -> Result<()> {
    ns.install("db-inspector", json!({})).await?;
    there_and_back(ns, 2, json!({ "etcd": { "managed": { "size": 1, "version": "3.4.23" } } }))
        .await
}

async fn there_and_back(ns: &Namespace, nodes: usize, storage: Value) -> Result<()> {
    let operator = install(ns).await?;
    let spec = json!({ "nodes": nodes, "version": VERSION, "unseal": {}, "storage": storage });
    let (kms, vault) =
        tokio::try_join!(Vault::start(ns, "kms", 1), Vault::start_with(ns, "v", spec))?;
    kms.serve_transit_key().await?;
    vault.seed().await?;
    for (disabled, seal, shares) in
        [(false, "transit", "vault-recovery-0"), (true, "shamir", "vault-unseal-0")]
    {
        let ((), writes) = vault.under_load(migrate(&operator, &vault, disabled)).await?;
        println!(
            "To {seal}: {} writes, none lost, longest pause {:.1?}",
            writes.keys.len(),
            writes.longest_gap
        );
        vault.assert_seal(seal).await?;
        let before = vault.secret_text(&vault.keys_secret(), shares).await?;
        let rekey = async {
            let token = vault.order("rekey", "").await?;
            operator.kill().await?;
            vault.order_is_done(&token).await
        };
        let ((), writes) = vault.under_load(rekey).await?;
        println!(
            "Rekey: {} writes, none lost, longest pause {:.1?}",
            writes.keys.len(),
            writes.longest_gap
        );
        ensure!(vault.secret_text(&vault.keys_secret(), shares).await? != before);
    }
    ensure!(vault.told("Rekeying").await?.iter().any(|event| event.contains("root key")));
    // Nothing needs the old seal any more, whose Vault stays sealed.
    kms.patch(json!({ "paused": true })).await?;
    kms.status_becomes("/state", json!("Paused")).await?;
    ns.kubectl(&["delete", "pod", "-l", "app=vault"]).await?;
    ns.wait_pods("vault_cluster=v,app=vault", nodes).await?;
    vault.settled().await?;
    vault.assert_data().await
}

async fn migrate(operator: &Operator, vault: &Vault, disabled: bool) -> Result<()> {
    let (leader, token) = (vault.active().await?, vault.order_migration(disabled).await?);
    let killer = operator.prepare_kill().await?;
    eventually("the leader to hand over", async || {
        ensure!(vault.active().await? != leader);
        Ok(())
    })
    .await?;
    operator.kill_prepared(&killer).await?;
    vault.order_is_done(&token).await
}

/// Follows the manual with the `age` program, on the version of Vault that wants a token for every change of keys.
pub async fn escrow(ns: &Namespace) -> Result<()> {
    ns.enforce("privileged").await?;
    let operator = install(ns).await?;
    let shell = Shell(Reader::new(ns).await?);
    shell.follow("age-keygen -o").await?;
    let vault = Vault::attach(ns, "escrowed").await?;
    vault.reports("KeysEscrowed", "Encrypted").await?;
    ensure!(vault.root_token().await.is_err(), "the root token is readable");
    let root = shell.root_token().await?;
    let tokens = vault
        .session(Target::Pod("escrowed-0"), &root)
        .await?
        .get("auth/token/accessors?list=true")
        .await?;
    ensure!(tokens["data"]["keys"].as_array().is_some_and(|all| all.len() == 1), "{tokens}");
    vault.seed().await?;

    vault.patch(json!({ "snapshots": { "keep": 2 } })).await?;
    let mut files = vec![vault.snapshot().await?];
    shell.follow("deckhand/rekey=").await?;
    vault.settled().await?;
    files.push(vault.status().await?["snapshots"]["file"].as_str().context("no snapshot")?.into());
    let mut pod = restricted_pod(TOOLBOX, &["sleep", "3600"]);
    pod["securityContext"] = json!({ "supplementalGroups": [1000] });
    pod["volumes"] =
        json!([{ "name": "files", "persistentVolumeClaim": { "claimName": "snapshots" } }]);
    pod["containers"][0]["volumeMounts"] = json!([{ "name": "files", "mountPath": "/files" }]);
    ns.run_pod("files", pod).await?;
    let listed = ns.exec("files", &["ls", "/files"]).await?;
    let listed = Vec::from_iter(listed.lines());
    let (older, newest) = (listed[0], &files[1]);
    let wanted =
        [older.into(), format!("{older}.keys.age"), newest.clone(), format!("{newest}.keys.age")];
    ensure!(listed == wanted && older != files[0], "retention has left {listed:?}");

    // All that is left is the volume of snapshots, and the private key.
    ns.kubectl(&["delete", "vault/escrowed", "--cascade=foreground"]).await?;
    ns.kubectl(&["delete", "secrets,configmaps,pvc", "-l", "vault_cluster=escrowed"]).await?;
    ensure!(!ns.kubectl(&["get", "secrets"]).await?.contains("escrowed"));
    shell
        .types(&format!("kubectl exec files -- cat /files/{newest}.keys.age > snapshot.keys.age"))
        .await?;
    ns.kubectl(&["delete", "pod", "files"]).await?;
    shell.follow("snapshot.keys.age").await?;
    // The newest keys open the snapshot from before the rekey too.
    let from = json!({ "keysSecret": "old-keys", "snapshot": { "file": older, "claimName": "snapshots" } });
    let recipients = [shell.types("age-keygen -y escrow.key").await?];
    let unseal = json!({ "escrow": { "recipients": recipients } });
    let spec = json!({ "version": NEXT_VERSION, "unseal": unseal, "restoreFrom": from });
    let vault = Vault::start_with(ns, "escrowed", spec).await?;
    vault.reports("KeysValid", "Tested").await?;
    vault.assert_data().await?;

    recovery_keys_are_lent(ns, &shell, &vault).await?;
    operator.assert_clean_log(&[&root]).await
}

async fn recovery_keys_are_lent(ns: &Namespace, shell: &Shell<'_>, vault: &Vault) -> Result<()> {
    let only_encrypted = async || {
        vault.reports("KeysEscrowed", "Encrypted").await?;
        let names = vault.key_names().await?;
        let is_key = |name: &String| {
            ["unseal-", "recovery-"].iter().any(|kind| name.contains(kind))
                || name.ends_with("-root")
        };
        ensure!(!names.iter().any(is_key), "{names:?}");
        Ok(())
    };
    let lend = async |token: String| {
        vault.reports("Stalled", "RecoveryKeysNeeded").await?;
        shell.follow("--patch-file").await?;
        vault.order_is_done(&token).await
    };
    Vault::start(ns, "kms", 1).await?.serve_transit_key().await?;
    vault.order_is_done(&vault.order_migration(false).await?).await?;
    only_encrypted().await?;
    lend(vault.order("rekey", "").await?).await?;
    only_encrypted().await?;
    lend(vault.order("root-token", "").await?).await?;
    only_encrypted().await?;
    let session = vault.session(Target::Pod("escrowed-0"), &shell.root_token().await?).await?;
    ensure!(session.get("auth/token/lookup-self").await?["data"]["policies"] == json!(["root"]));
    lend(vault.order_migration(true).await?).await?;
    vault.assert_seal("shamir").await?;
    vault.assert_data().await?;

    // A Vault that is born with a seal never has readable recovery keys.
    let mut spec = vault.object().await?.data["spec"].take();
    let from = spec["restoreFrom"].take();
    spec["unseal"]["seal"]["disabled"] = false.into();
    let born = Vault::start_with(ns, "born", spec.clone()).await?;
    let names = born.key_names().await?;
    ensure!(
        names == ["keys.age", "keys.sum", "role-id", "secret-id", "vault-root.age"],
        "{names:?}"
    );
    ensure!(born.told("EncryptingKeys").await?.is_empty());

    spec["restoreFrom"] = from;
    ns.apply(manifest("mismatched", spec)).await?;
    let message = Vault::named(ns, "mismatched").reports("Ready", "RestoreFailed").await?;
    ensure!(message.contains("under the shamir seal"), "{message}");
    Ok(())
}

/// A reader of the manual who has `age`.
struct Shell<'a>(Reader<'a>);

impl Shell<'_> {
    async fn types(&self, commands: &str) -> Result<String> {
        self.0.types(&format!("PATH=$DECKHAND_AGE:$PATH\n{commands}")).await
    }

    async fn follow(&self, text: &str) -> Result<String> {
        let commands = self.0.commands(PAGE, text)?.replace("vault/example", "vault/escrowed");
        let with_version = format!("sed -e s/{VERSION}/{NEXT_VERSION}/ -e ");
        self.types(&commands.replace("sed ", &with_version)).await
    }

    async fn root_token(&self) -> Result<String> {
        self.follow("vault-root\\.age").await
    }
}
