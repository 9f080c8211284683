//! Reads and writes etcd keys through the client Service, as an application does.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use e2e_harness::{Target, eventually};
use operator_core::http::{Dial, Trust};
use operator_core::text::random_token;
use serde_json::{Value, json};

use crate::{Etcd, texts};

const PACE: Duration = Duration::from_millis(200);

impl Etcd {
    /// One call to etcd's JSON gateway, on a new connection.
    pub async fn post(&self, path: &str, body: Value) -> Result<Value> {
        self.post_to(Target::Service(&format!("{}-client", self.name)), path, body).await
    }

    pub async fn post_to(&self, target: Target<'_>, path: &str, body: Value) -> Result<Value> {
        let reply = self.post_once(target, path, &body).await;
        let words = ["user name is empty", "invalid auth token", " is old"];
        let is_stale = reply
            .as_ref()
            .is_err_and(|error| words.iter().any(|words| error.to_string().contains(words)));
        let Some(login) = self.login.borrow().clone().filter(|_| is_stale) else { return reply };
        self.token.take();
        let session = self.post_once(target, "auth/authenticate", &login).await?;
        self.token.replace(session["token"].as_str().map(String::from));
        self.post_once(target, path, &body).await
    }

    /// Has the client log in whenever etcd asks for that, as etcd's own client does.
    pub fn stay_logged_in(&self, user: &str, password: &str) {
        self.token.take();
        self.login.replace(Some(json!({ "name": user, "password": password })));
    }

    async fn post_once(&self, target: Target<'_>, path: &str, body: &Value) -> Result<Value> {
        let address = self.ns.reach(target, 2379).await?;
        let host = format!("{}-client.{}.svc", self.name, self.ns.name());
        let credentials = self.credentials.borrow().clone();
        let dial = Dial {
            trust: credentials
                .as_ref()
                .map_or(Trust::Nobody, |pems| Trust::Only(pems.0.as_bytes())),
            identity: credentials.as_ref().map(|pems| pems.1.as_bytes()),
            pin: Some((&host, address)),
        };
        let scheme = if credentials.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{host}:{}/v3/{path}", address.port());
        let mut request = dial.client(Duration::from_secs(5))?.post(url).json(body);
        if let Some(token) = self.token.borrow().as_ref() {
            request = request.header("authorization", token);
        }
        let response = request.send().await?;
        ensure!(response.status().is_success(), "{path}: {}", response.text().await?);
        Ok(response.json().await?)
    }

    /// Logs in once. All later requests carry that token, whichever member they reach.
    pub async fn log_in(&self, user: &str, password: &str) -> Result<()> {
        self.token.take();
        let login = json!({ "name": user, "password": password });
        let reply =
            eventually("a login", async || self.post("auth/authenticate", login.clone()).await)
                .await?;
        self.token.replace(Some(reply["token"].as_str().context("there is no token")?.into()));
        Ok(())
    }

    /// The keys that start with `prefix`, without it.
    pub async fn keys_under(&self, prefix: &str) -> Result<BTreeSet<String>> {
        let end = [prefix.as_bytes(), &[0xff]].concat();
        let range = json!({ "key": BASE64.encode(format!("{prefix}\0")), "range_end": BASE64.encode(end), "keys_only": true });
        let found =
            eventually("a read", async || self.post("kv/range", range.clone()).await).await?;
        let keys = texts(&found["kvs"], "key")
            .into_iter()
            .map(|key| Ok(String::from_utf8(BASE64.decode(key)?)?.split_off(prefix.len())));
        keys.collect()
    }

    pub async fn put(&self, key: &str, value: &str) -> Result<Value> {
        self.post("kv/put", json!({ "key": BASE64.encode(key), "value": BASE64.encode(value) }))
            .await
    }

    async fn write(&self) -> Result<()> {
        let key = format!("keys/{}", random_token(6));
        self.put(&key, &key).await?;
        self.acknowledged.borrow_mut().push(key);
        Ok(())
    }

    /// Writes `count` keys, which [`Self::assert_no_key_lost`] then looks for.
    pub async fn write_keys(&self, count: usize) -> Result<()> {
        for _ in 0..count {
            eventually("a write", async || self.write().await).await?;
        }
        Ok(())
    }

    /// Writes keys for as long as `work` runs, then checks that no acknowledged key is lost.
    pub async fn under_writes<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.write_keys(3).await?;
        let writer = async {
            loop {
                // A failed write was not acknowledged, so it may be lost.
                let _ = self.write().await;
                tokio::time::sleep(PACE).await;
            }
        };
        let result = tokio::select! { result = Box::pin(work) => result?, never = writer => never };
        self.assert_no_key_lost().await?;
        Ok(result)
    }

    pub fn acknowledged(&self) -> Vec<String> {
        self.acknowledged.borrow().clone()
    }

    /// Stops expecting the keys that were acknowledged after the first `count`, for a test that loses them on
    /// purpose.
    pub fn forget_keys_after(&self, count: usize) {
        self.acknowledged.borrow_mut().truncate(count);
    }

    /// Fails if an acknowledged key is lost. Returns the number of keys checked.
    pub async fn assert_no_key_lost(&self) -> Result<usize> {
        let all = json!({ "key": BASE64.encode("keys/"), "range_end": BASE64.encode("keys0") });
        let stored =
            eventually("a read", async || self.post("kv/range", all.clone()).await).await?;
        let (values, acknowledged) = (texts(&stored["kvs"], "value"), self.acknowledged.borrow());
        let lost: Vec<_> =
            acknowledged.iter().filter(|key| !values.contains(&BASE64.encode(key))).collect();
        ensure!(!acknowledged.is_empty(), "no key was written");
        ensure!(lost.is_empty(), "of {} keys, these are lost: {lost:?}", acknowledged.len());
        Ok(acknowledged.len())
    }

    /// The name of the member that leads.
    pub async fn leader(&self) -> Result<String> {
        eventually("a leader", async || {
            let status = self.post("maintenance/status", json!({})).await?;
            let listed = self.post("cluster/member/list", json!({})).await?;
            let mut members = listed["members"].as_array().into_iter().flatten();
            let leader =
                members.find(|member| member["ID"] == status["leader"]).context("there is none")?;
            Ok(leader["name"].as_str().unwrap_or_default().to_owned())
        })
        .await
    }
}
