//! The soak parts for etcd's logins, its generated certificates and a restore in place, each on three members.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use e2e_db_inspector::{Certificates, Etcd, install, manifest, texts, uids};
use e2e_harness::programs::Part;
use e2e_harness::{Namespace, S3, Target, eventually};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use operator_core::http::{Dial, Trust};
use operator_core::pki::{self, Authority, KeyType, PrivateKey, Validity};
use serde_json::json;

pub fn soak() -> Vec<Part> {
    vec![
        Part::soak(
            "etcd-logins",
            "Turns logins on in a running etcd, and then changes and recovers it",
            logins,
        ),
        Part::soak("etcd-ca", "Rotates a generated CA under writes", authority),
        Part::soak(
            "etcd-in-place",
            "Restores etcd in place and undoes that, while the operator is killed",
            in_place,
        ),
    ]
}

async fn logins(ns: &Namespace) -> Result<()> {
    let operator = install(ns, json!({})).await?;
    let etcd = Etcd::apply(ns, &manifest("etcd.yaml")?).await?;
    etcd.settled(3).await?;
    let key = PrivateKey::generate(KeyType::Rsa2048)?.to_pem();
    let data = json!({ "jwt-token.pem": *key });
    ns.apply(json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": "jwt" }, "stringData": data })).await?;
    etcd.store_passwords("canary-0", "canary-shop").await?;
    etcd.stay_logged_in("root", "canary-0");
    let mut auth = manifest("etcd-logins.yaml")?["spec"]["auth"].take();
    auth["tokenKeySecretRef"] = json!({ "name": "jwt", "key": "jwt-token.pem" });

    let work = async {
        etcd.set(json!({ "auth": auth })).await?;
        let members = etcd.settled(3).await?;
        let pods = uids(&etcd.pods().await?);
        // The password changes again before the operator can have noted the last change.
        for round in 1..=3 {
            let pod = operator.prepare_kill().await?;
            etcd.store_passwords(&format!("canary-{round}"), "canary-shop").await?;
            operator.kill_prepared(&pod).await?;
            operator.wait_ready().await?;
        }
        etcd.token_for("root", "canary-3").await?;
        etcd.stay_logged_in("root", "canary-3");
        etcd.settled(3).await?;
        ensure!(uids(&etcd.pods().await?) == pods, "a new password restarted a member");

        // A token from before the upgrade's restarts and the replacement must be good on every member after them.
        let token = etcd.token_for("shop", "canary-shop").await?;
        let target = std::env::var("DECKHAND_ETCD_VERSION").unwrap_or_else(|_| "3.4.23".into());
        etcd.set(json!({ "version": target })).await?;
        etcd.settled(3).await?;
        etcd.lose_volume(&members[0]).await?;
        let members = etcd.settled_without(3, &[&members[0]]).await?;
        for member in &members {
            let address = ns.reach(Target::Pod(member), 2379).await?;
            let client = Dial::default().client(Duration::from_secs(30))?;
            let request = client
                .post(format!("http://{address}/v3/kv/range"))
                .header("authorization", &token);
            // The key is /shop/ in base64.
            let reply = request.json(&json!({ "key": "L3Nob3Av" })).send().await?;
            ensure!(reply.status().is_success(), "{member}: {}", reply.text().await?);
        }
        ensure!(
            etcd.status().await?["marks"].to_string().contains("compared/"),
            "no hashes were compared"
        );
        etcd.annotate_pod(&members[0], "defragment").await?;
        eventually("a defragmentation", async || {
            ensure!(!etcd.events("Defragment").await?.is_empty());
            Ok(())
        })
        .await?;
        etcd.settled(3).await
    };
    let members = etcd.under_writes(work).await?;

    let survivor = etcd.leader().await?;
    let lost: Vec<_> = members.iter().filter(|member| **member != survivor).collect();
    operator.stop().await?;
    for member in &lost {
        etcd.lose_volume(member).await?;
    }
    etcd.set(json!({ "size": 1 })).await?;
    operator.start().await?;
    etcd.held_by("QuorumLost", &format!("{survivor} (applied index")).await?;
    let token = etcd.status().await?["recoveryToken"].take();
    let order = format!("{survivor}/{}", token.as_str().context("there is no token")?);
    etcd.patch(
        json!({ "metadata": { "annotations": { "db-inspector.deckhand/recover": order } } }),
    )
    .await?;
    etcd.settled_without(1, &lost).await?;
    println!("{} acknowledged keys are there", etcd.assert_no_key_lost().await?);

    etcd.set(json!({ "auth": { "enabled": false } })).await?;
    etcd.refuses("auth/authenticate", json!({ "name": "root" }), "not enabled").await?;
    operator.assert_clean_log(&["canary", "PRIVATE KEY"]).await
}

async fn authority(ns: &Namespace) -> Result<()> {
    let operator = install(ns, json!({})).await?;
    // The operator is handed a CA that has two thirds of its life behind it in 90 seconds. The next one signs some two
    // minutes after that.
    let now = Timestamp::now();
    let validity = Validity {
        not_before: now - Duration::from_secs(990),
        not_after: now + Duration::from_secs(630),
    };
    let old = Authority::create("old", PrivateKey::generate(KeyType::EcdsaP256)?, validity)?;
    let metadata = json!({ "name": "guarded-ca", "annotations": { "db-inspector.deckhand/owner": "EtcdCluster/guarded" } });
    let data = json!({ "tls.crt": old.certificate().to_pem(), "tls.key": *old.key().to_pem() });
    ns.apply(
        json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data }),
    )
    .await?;
    let etcd = Etcd::apply(ns, &manifest("etcd-logins.yaml")?).await?;
    etcd.store_passwords("canary-root", "canary-shop").await?;
    etcd.stay_logged_in("root", "canary-root");
    etcd.use_generated_certificate().await?;

    let work = async {
        let next = eventually("the next CA", async || {
            let bundle = pki::parse_bundle(etcd.use_generated_certificate().await?.as_bytes())?;
            bundle.into_iter().find(|ca| ca != old.certificate()).context("there is none")
        })
        .await?;
        etcd.while_it_progresses("every member to have started with both CAs", async || {
            let bundle = etcd.use_generated_certificate().await?;
            let key = ns.api::<Secret>().get("guarded-token-key").await?;
            let key = operator_core::secrets::value(&key, "key").context("there is no key")?;
            let trust =
                operator_core::text::checksum(&[bundle.as_str(), &bundle, str::from_utf8(key)?]);
            ensure!(texts(&etcd.status().await?["memberRecords"], "trust") == [trust.as_str(); 3]);
            Ok(())
        })
        .await?;
        let members = etcd.settled(3).await?;
        let pods = uids(&etcd.pods().await?);
        let next = next.to_pem();
        for member in &members {
            etcd.while_it_progresses("a certificate from the next CA", async || {
                let secret = ns.api::<Secret>().get("guarded-client-tls").await?;
                let pem = |entry| operator_core::secrets::value(&secret, entry).unwrap_or_default();
                let identity = [pem("etcd-client.crt"), pem("etcd-client.key")].concat();
                let address = ns.reach(Target::Pod(member), 2379).await?;
                let dial = Dial {
                    trust: Trust::Only(next.as_bytes()),
                    identity: Some(&identity),
                    pin: Some(("localhost", address)),
                };
                let url = format!("https://localhost:{}/version", address.port());
                Ok(dial
                    .client(Duration::from_secs(5))?
                    .get(url)
                    .send()
                    .await?
                    .error_for_status()?)
            })
            .await?;
        }
        etcd.use_generated_certificate().await?;
        ensure!(etcd.settled(3).await? == members, "a member was replaced");
        ensure!(uids(&etcd.pods().await?) == pods, "a new certificate restarted a member");
        Ok(())
    };
    etcd.under_writes(work).await?;
    operator.assert_quiet(1).await?;
    operator.assert_clean_log(&["canary", "PRIVATE KEY"]).await
}

async fn in_place(ns: &Namespace) -> Result<()> {
    let (operator, s3) = tokio::try_join!(install(ns, json!({})), S3::start(ns))?;
    let mut secure = manifest("etcd-tls.yaml")?;
    secure["spec"]["backup"] = json!({ "s3": s3.spec() });
    let etcd = Etcd::named(ns, "secure").await?;
    Certificates::new()?.issue(&etcd, &secure).await?;
    ns.apply(&secure).await?;
    etcd.settled(3).await?;
    etcd.write_keys(5).await?;
    etcd.request_snapshot("first").await?;
    let file = etcd.snapshot_after("").await?;

    // A client writes until the old members are gone, so the safety backup is taken under writes.
    let token = etcd.order_restore(&file).await?;
    let stages = ["Checking", "Saving", "Loading", "Copying", "Done"];
    let writer = async {
        loop {
            etcd.write_keys(1).await?;
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    let kills = async {
        for stage in 0..2 {
            let pod = operator.prepare_kill().await?;
            etcd.restore_reaches(&token, &stages[stage..]).await?;
            operator.kill_prepared(&pod).await?;
            operator.wait_ready().await?;
        }
        etcd.restore_reaches(&token, &stages[2..]).await
    };
    tokio::select! { reached = kills => reached?, failed = writer => return failed };
    for stage in 2..4 {
        etcd.restore_reaches(&token, &stages[stage..]).await?;
        operator.kill().await?;
        operator.wait_ready().await?;
    }
    let restore = etcd.restore_reaches(&token, &["Done"]).await?;
    etcd.claims_become(&etcd.settled(3).await?).await?;
    ensure!(etcd.count_keys().await? == 5, "the data was not replaced");

    etcd.set(json!({ "size": 1 })).await?;
    etcd.settled(1).await?;
    let undone = etcd
        .restore_in_place(restore["safetyBackup"].as_str().context("nothing was saved")?)
        .await?;
    ensure!(undone["stage"] == "Done", "{undone}");
    etcd.write_keys(1).await?;
    println!(
        "The safety backup had all {} acknowledged keys",
        etcd.assert_no_key_lost().await? - 1
    );
    Ok(())
}
