//! Tests that an etcd with authentication turned on is reported as refusing, and not as having lost its
//! quorum.

use anyhow::{Context, Result, ensure};
use e2e_db_inspector::{Certificates, Etcd, install, manifest};
use e2e_harness::{eventually, test, wait_condition};
use serde_json::json;

/// Sends what `etcdctl user add root`, `user grant-role` and `auth enable` send.
async fn enable_authentication(etcd: &Etcd) -> Result<()> {
    let root = json!({ "name": "root", "password": "by-hand" });
    eventually("authentication to be on", async || {
        // Ignore each step's result and check the outcome, because a step that is repeated after a lost
        // answer is refused.
        let _ = etcd.post("auth/user/add", root.clone()).await;
        let _ = etcd.post("auth/user/grant", json!({ "user": "root", "role": "root" })).await;
        let _ = etcd.post("auth/enable", json!({})).await;
        let refusal = etcd.put("key", "value").await.err().context("a write is taken")?.to_string();
        ensure!(refusal.contains("user name is empty") || refusal.contains("CommonName"), refusal);
        Ok(())
    })
    .await
}

#[tokio::test]
async fn user_authentication_is_named_and_is_no_lost_quorum() -> Result<()> {
    test("login", async |ns| {
        install(ns, json!({ "settings": { "memberFailureTimeout": "1s" } })).await?;
        let (mut plain, mut secure) = (manifest("etcd.yaml")?, manifest("etcd-tls.yaml")?);
        (plain["spec"]["size"], secure["spec"]["size"]) = (1.into(), 1.into());
        let secured = Etcd::named(ns, "secure").await?;
        Certificates::new()?.issue(&secured, &secure).await?;
        ns.apply(&secure).await?;
        let plain = Etcd::apply(ns, &plain).await?;

        for (etcd, words) in [(&plain, "user name is empty"), (&secured, "permission denied")] {
            let members = etcd.settled(1).await?;
            enable_authentication(etcd).await?;
            etcd.held_by("LoginRequired", "spec.auth.rootPasswordSecretRef").await?;
            let refusing = wait_condition(&etcd.api, &etcd.name, "ServerRefusing", "True").await?;
            assert!(refusing.message.contains(words), "{}", refusing.message);
            etcd.kill_and_await(&members[0]).await?;
            etcd.held_by("LoginRequired", words).await?;
            assert_eq!(etcd.status().await?.get("recoveryToken"), None);
        }
        wait_condition(&plain.api, &plain.name, "Ready", "True").await?;

        // With root's password the operator takes the logins over, although the member has yet to get its key.
        secured.store_passwords("by-hand", "unused").await?;
        let root = json!({ "name": "guarded-passwords", "key": "root" });
        secured.set(json!({ "auth": { "rootPasswordSecretRef": root } })).await?;
        eventually("the logins to be taken over", async || secured.up_to_date().await)
            .await
            .map(drop)
    })
    .await
}
