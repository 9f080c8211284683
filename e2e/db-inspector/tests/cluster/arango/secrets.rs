//! Tests of ArangoDB's JWT secret, root password, certificates and encryption key.

use anyhow::{Result, ensure};
use e2e_db_inspector::arango::{Arango, small_cluster, variant};
use e2e_db_inspector::{install, uids};
use e2e_harness::{Namespace, Target, condition, eventually, test, wait_condition};
use k8s_openapi::api::core::v1::Secret;
use serde_json::{Value, json};

pub async fn put_secret(ns: &Namespace, name: &str, data: Value) -> Result<()> {
    ns.apply(json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": name }, "stringData": data })).await
}

#[tokio::test]
async fn a_jwt_secret_that_cannot_be_rotated_is_reported_and_reaches_no_server() -> Result<()> {
    test("arango-jwt", async |ns| {
        let operator = install(ns, json!({})).await?;
        let mut manifest = small_cluster(2)?;
        manifest["spec"]["image"] = "arangodb/arangodb:3.12.4".into();
        let arango = Arango::start(ns, &manifest, &[2]).await?;
        let token = arango.secret("graph-jwt", "token").await?;
        let coordinator = arango.group("coordinators").await?.remove(0);

        let mut session = arango.connect().await?;
        let password = std::mem::take(&mut session.password);
        assert_eq!(session.send("GET", "/_api/version", &Value::Null).await?.0, 401);
        let login = json!({ "username": "root", "password": password });
        assert!(session.call("POST", "/_open/auth", &login).await?["jwt"].is_string());
        wait_condition(&arango.api, "graph", "BootstrapCompleted", "True").await?;

        let work = async {
            for deleted in [false, true] {
                if deleted {
                    ns.kubectl(&["delete", "secret", "graph-jwt"]).await?;
                } else {
                    put_secret(ns, "graph-jwt", json!({ "token": "another" })).await?;
                    arango.held_by("SecretsChanged", "3.12.4 cannot rotate").await?;
                }
                arango.held_by("SecretsChanged", "graph-jwt").await?;
                wait_condition(&arango.api, "graph", "SecretsChanged", "True").await?;
                // A coordinator with the new key would be shut out, and could write nothing.
                arango.kill_and_await(&coordinator).await?;
                arango.write_documents(1).await?;
                assert_eq!(ns.api::<Secret>().get_opt("graph-jwt").await?.is_none(), deleted);

                put_secret(ns, "graph-jwt", json!({ "token": token })).await?;
                arango.settled().await?;
                let changed = condition(&arango.api.get("graph").await?, "SecretsChanged");
                assert!(changed.is_none_or(|condition| condition.status == "False"));
            }
            Ok(())
        };
        arango.under_writes(work).await?;
        operator.assert_clean_log(&[&token, &password]).await
    })
    .await
}

#[tokio::test]
async fn a_users_own_secrets_are_used_and_outlive_the_resource_and_certificates_renew() -> Result<()>
{
    test("arango-secrets", async |ns| {
        let operator = install(ns, json!({})).await?;
        let (password, token, key) = ("guessable-password", "guessable-token", "k".repeat(32));
        put_secret(ns, "login", json!({ "username": "root", "password": password })).await?;
        put_secret(ns, "jwt", json!({ "token": token })).await?;
        let mut manifest = variant(
            "arango-single.yaml",
            json!({
                "image": "arangodb/enterprise:3.12.4",
                "auth": { "jwtSecretName": "jwt" },
                "bootstrap": { "passwordSecretNames": { "root": "login" } },
                "rocksdb": { "encryption": { "keySecretName": "key" } },
                "tls": { "ttl": "1m", "altNames": ["notes.example.com"] },
            }),
        )?;
        let arango = Arango::apply(ns, &manifest).await?;
        arango.held_by("SecretMissing", "key").await?;
        put_secret(ns, "key", json!({ "key": key })).await?;
        arango.settled().await?;
        arango.create_collection(json!(1)).await?;
        let pods = arango.pods().await?;
        assert!(json!(pods[0].spec).to_string().contains("--rocksdb.encryption-keyfile"));

        // The same secret must hash differently in another resource, so that a guess cannot be checked
        // against the status.
        manifest["metadata"]["name"] = "twin".into();
        let twin = Arango::start(ns, &manifest, &[]).await?;
        let (ours, theirs) = (arango.status().await?, twin.status().await?);
        for name in ["auth-jwt", "rocksdb-encryption-key"] {
            assert!(ours["secret-hashes"][name].is_string(), "{ours}");
            assert_ne!(ours["secret-hashes"][name], theirs["secret-hashes"][name]);
        }
        let users = &ours["secret-hashes"]["users"];
        assert!(users.is_null() || *users != theirs["secret-hashes"]["users"], "{users}");
        twin.delete().await?;

        // Each call verifies the certificate on a new connection.
        let served = async || {
            let session =
                arango.session(Target::Service("notes"), 8529, "notes.example.com").await?;
            let reply = session.call("GET", "/_admin/server/tls", &Value::Null).await?;
            anyhow::Ok(reply["result"]["keyfile"]["sha256"].to_string())
        };
        let first = eventually("the certificate", served).await?;
        eventually("a renewed certificate", async || {
            ensure!(served().await? != first, "it is the old one");
            Ok(())
        })
        .await?;
        assert_eq!(uids(&arango.pods().await?), uids(&pods));

        put_secret(ns, "key", json!({ "key": "x".repeat(32) })).await?;
        arango.held_by("SecretsChanged", "key").await?;
        arango.kill_and_await(&arango.group("single").await?[0]).await?;
        arango.assert_unharmed().await?;

        let visible = ns.kubectl(&["get", "arango,pods,events", "--output=json"]).await?;
        assert!([password, token, &key].iter().all(|secret| !visible.contains(secret)));
        operator.assert_clean_log(&[password, token, &key]).await?;
        arango.delete_with_volumes().await?;
        ns.kubectl(&["get", "secrets", "login", "jwt", "key"]).await.map(drop)
    })
    .await
}

#[tokio::test]
async fn the_keys_that_a_copy_names_outlive_the_original() -> Result<()> {
    test("copy", async |ns| {
        let operator = install(ns, json!({})).await?;
        // The spec names the generated Secrets, as a manifest exported from kube-arangodb does.
        let names = json!({ "auth": { "jwtSecretName": "notes-jwt" }, "tls": { "caSecretName": "notes-ca" } });
        let mut manifest = variant("arango-single.yaml", names)?;
        let original = Arango::start(ns, &manifest, &[]).await?;
        let labels = [("kind", "ArangoDeployment"), ("name", "notes")];
        assert!(operator.metrics().await?.get("inspect_deployment_duration", &labels).is_some());
        manifest["metadata"]["name"] = "copy".into();
        let copy = Arango::start(ns, &manifest, &[]).await?;

        original.delete_with_volumes().await?;
        assert!(ns.api::<Secret>().get_opt("notes-keys").await?.is_none());
        ns.kubectl(&["get", "secrets", "notes-jwt", "notes-ca"]).await?;
        copy.settled().await.map(drop)
    })
    .await
}
