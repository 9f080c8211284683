//! Tests the identity groups, aliases, accessors and plugin catalog of `spec.configuration`.

use anyhow::{Result, ensure};
use e2e_vault_operator::{VERSION, Vault};
use serde_json::{Value, json};

/// The SHA-256 of some program. Vault compares it only when it starts the plugin.
const DIGEST: &str = "275239824e00e61b0a220e61a41791c7e9b4bd726f8b0c27077a338f8131c9dc";

#[tokio::test]
async fn groups_get_their_aliases_and_lose_only_those_that_we_made() -> Result<()> {
    e2e_harness::test("vault-identity", async |ns| {
        let operator = ns.install("vault-operator", json!({ "resyncPeriod": "1s" })).await?;
        let config = json!({ "vault.hcl": r#"plugin_directory = "/plugins""# });
        ns.apply(json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "own" }, "data": config })).await?;
        let pod = json!({
            "volumes": [{ "name": "plugins", "emptyDir": {} }],
            "volumeMounts": [{ "name": "plugins", "mountPath": "/plugins" }],
        });
        let spec = json!({ "version": VERSION, "unseal": {}, "configMapName": "own", "pod": pod });
        let vault = Vault::start_with(ns, "safe", spec).await?;
        ns.exec_in("safe-0", "vault", &["cp", "/bin/true", "/plugins/mine"]).await?;
        let read = async |path: &str| anyhow::Ok(vault.request("GET", path, Value::Null).await?["data"].take());
        vault.request("PUT", "identity/group/name/Theirs", json!({ "type": "external" })).await?;

        let alias = |name: &str, auth: &str| json!({ "name": name, "auth": auth });
        let rules = r#"path "secret/{{identity.entity.aliases.__accessor__ldap.name}}" { capabilities = ["read"] }"#;
        let configuration = json!({
            "plugins": [{ "name": "mine", "type": "secret", "sha256": DIGEST }],
            "policies": [{ "name": "own", "rules": rules }],
            "auth": [{ "path": "ldap", "type": "ldap" }, { "path": "people", "type": "userpass" }],
            "groups": [
                { "name": "Site Admins", "policies": ["own"], "metadata": { "privileged": true }, "alias": alias("CN=Ops", "ldap") },
                { "name": "Theirs", "alias": alias("dev", "ldap") },
                { "name": "inner" },
            ],
        });
        vault.patch(json!({ "configuration": configuration })).await?;
        vault.reports("Configured", "Applied").await?;
        let accessor = read("sys/auth/ldap").await?["accessor"].take();
        let admins = read("identity/group/name/Site%20Admins").await?;
        ensure!(admins["alias"]["mount_accessor"] == accessor && admins["alias"]["name"] == "CN=Ops", "{admins}");
        ensure!(admins["policies"] == json!(["own"]) && admins["metadata"]["privileged"] == "true", "{admins}");
        let filled = rules.replace("__accessor__ldap", accessor.as_str().unwrap_or_default());
        ensure!(read("sys/policies/acl/own").await?["policy"] == filled);
        ensure!(read("sys/plugins/catalog/secret/mine").await?["sha256"] == DIGEST);
        vault.wait_marked().await?;
        operator.assert_quiet(2).await?;

        let groups = json!([{ "name": "site admins", "alias": alias("ops", "people") }, { "name": "lost", "alias": alias("a", "oidc") }]);
        vault.patch(json!({ "configuration": { "groups": groups, "plugins": null } })).await?;
        let message = vault.reports("Configured", "ItemsFailed").await?;
        ensure!(message == r#"identity/group-alias/of/lost: there is no auth method at "oidc""#, "{message}");
        let changed = read("identity/group/name/Site%20Admins").await?;
        ensure!(changed["id"] == admins["id"] && changed["alias"]["mount_path"] == "auth/people/", "{changed}");
        ensure!(changed["policies"][0].is_null() && changed["metadata"]["privileged"].is_null(), "{changed}");
        let theirs = read("identity/group/name/Theirs").await?;
        ensure!(theirs["name"] == "Theirs" && theirs["alias"] == json!({}), "{theirs}");
        ensure!(read("identity/group/name/inner").await.is_err(), "the group was not pruned");
        read("sys/plugins/catalog/secret/mine").await.map(drop)
    })
    .await
}
