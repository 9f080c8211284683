//! Reads and writes ArangoDB documents through the client Service as `root`, as an application does.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use e2e_harness::{Target, eventually};
use operator_core::http::{Dial, Trust};
use operator_core::text::random_token;
use serde_json::{Value, json};

use super::{Arango, Member};

const PORT: u16 = 8529;
const PACE: Duration = Duration::from_millis(300);
const SHARDS: usize = 6;

/// A connection that verifies the server, and the password that goes with it.
#[derive(Clone)]
pub struct Session {
    client: reqwest::Client,
    url: String,
    pub password: String,
}

impl Session {
    /// The status and the body of the reply. A body that is not JSON comes as a string.
    pub async fn send(&self, method: &str, path: &str, body: &Value) -> Result<(u16, Value)> {
        let mut request = self.client.request(method.parse()?, format!("{}{path}", self.url));
        if !body.is_null() {
            request = request.json(body);
        }
        let response = request.basic_auth("root", Some(&self.password)).send().await?;
        let (status, text) = (response.status().as_u16(), response.text().await?);
        Ok((status, serde_json::from_str(&text).unwrap_or(Value::String(text))))
    }

    pub async fn call(&self, method: &str, path: &str, body: &Value) -> Result<Value> {
        let (status, reply) = self.send(method, path, body).await?;
        ensure!(status < 300, "{method} {path}: {status} {reply}");
        Ok(reply)
    }
}

impl Arango {
    /// Connects with the CA and the password that the spec currently names. `host` is the name to verify in
    /// the certificate.
    pub async fn session(&self, target: Target<'_>, port: u16, host: &str) -> Result<Session> {
        let spec = self.api.get(&self.name).await?.data["spec"].take();
        let authority = match spec["tls"]["caSecretName"].as_str() {
            Some("None") => None,
            Some(name) => Some(self.secret(name, "ca.crt").await?),
            None => Some(self.secret(&format!("{}-ca", self.name), "ca.crt").await?),
        };
        let generated = format!("{}-root-password", self.name);
        let password = match spec["bootstrap"]["passwordSecretNames"]["root"].as_str() {
            Some("None") => String::new(),
            Some("Auto") => self.secret(&generated, "password").await?,
            // There is no such Secret if authentication is off, or if the database predates generated
            // passwords.
            None => self.secret(&generated, "password").await.unwrap_or_default(),
            Some(name) => self.secret(name, "password").await?,
        };
        let address = self.ns.reach(target, port).await?;
        let trust = authority.as_ref().map_or(Trust::Nobody, |pem| Trust::Only(pem.as_bytes()));
        let dial = Dial { trust, pin: Some((host, address)), ..Dial::default() };
        let scheme = if authority.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{host}:{}", address.port());
        Ok(Session { client: dial.client(Duration::from_secs(10))?, url, password })
    }

    pub fn host(&self) -> String {
        format!("{}.{}.svc", self.name, self.ns.name())
    }

    /// A new connection through the client Service.
    pub async fn connect(&self) -> Result<Session> {
        self.session(Target::Service(&self.name), PORT, &self.host()).await
    }

    pub async fn connect_to(&self, member: &Member) -> Result<Session> {
        self.session(Target::Pod(&member.pod), PORT, &self.host()).await
    }

    /// Makes one call on the shared connection. After a failure, the next call connects anew.
    pub async fn call(&self, method: &str, path: &str, body: Value) -> Result<Value> {
        let session = match self.session.take() {
            Some(session) => session,
            None => self.connect().await?,
        };
        let reply = session.call(method, path, &body).await?;
        self.session.replace(Some(session));
        Ok(reply)
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        eventually(path, async || self.call("GET", path, Value::Null).await).await
    }

    /// Each server's record in the cluster's own health report, by ID.
    pub async fn health(&self) -> Result<Value> {
        Ok(self.call("GET", "/_admin/cluster/health", Value::Null).await?["Health"].take())
    }

    pub async fn wait_health(&self, member: &Member, status: &str) -> Result<()> {
        eventually(&format!("{} to be {status}", member.id), async || {
            let health = self.health().await?;
            ensure!(health[&member.id]["Status"] == status, "{}", health[&member.id]);
            Ok(())
        })
        .await
    }

    /// Waits until the supervision's mode is `Normal` or `Maintenance`.
    pub async fn wait_supervision(&self, mode: &str) -> Result<()> {
        eventually(&format!("the supervision's mode to be {mode}"), async || {
            let reply = self.call("GET", "/_admin/cluster/maintenance", Value::Null).await?;
            ensure!(reply["result"] == mode, "{reply}");
            Ok(())
        })
        .await
    }

    pub async fn leading_agent(&self) -> Result<Member> {
        eventually("a leading agent", async || {
            let (health, mut agents) =
                (self.health().await?, self.group("agents").await?.into_iter());
            agents.find(|agent| health[&agent.id]["Leading"] == true).context("none leads")
        })
        .await
    }

    /// Creates the collection `copies-<factor>` with that replication factor. Later writes go to it too.
    pub async fn create_collection(&self, factor: Value) -> Result<()> {
        let name = format!("copies-{}", factor.to_string().trim_matches('"'));
        let mut definition = json!({ "name": name, "replicationFactor": factor });
        if factor.is_number() {
            definition["numberOfShards"] = SHARDS.into();
        }
        eventually(&format!("the collection {name}"), async || {
            let session = self.connect().await?;
            let (status, reply) = session.send("POST", "/_api/collection", &definition).await?;
            ensure!([200, 409].contains(&status), "{reply}");
            Ok(())
        })
        .await?;
        self.acknowledged.borrow_mut().push((name, Vec::new()));
        self.write_documents(2 * SHARDS).await
    }

    pub async fn drop_collection(&self, name: &str) -> Result<()> {
        self.acknowledged.borrow_mut().retain(|(collection, _)| collection != name);
        self.call("DELETE", &format!("/_api/collection/{name}"), Value::Null).await.map(drop)
    }

    /// The servers of each shard of a collection, its leader first.
    pub async fn placement(&self, collection: &str) -> Result<Vec<Vec<String>>> {
        let mut reply =
            self.get(&format!("/_api/collection/{collection}/shards?details=true")).await?;
        let shards: serde_json::Map<_, _> = serde_json::from_value(reply["shards"].take())?;
        Ok(shards.into_values().map(serde_json::from_value).collect::<Result<_, _>>()?)
    }

    /// Waits until every shard has all its followers back, which can be later than its servers are healthy.
    pub async fn wait_in_sync(&self) -> Result<()> {
        eventually("the shards to be in sync", async || {
            let reply = self.call("GET", "/_admin/cluster/shardDistribution", Value::Null).await?;
            let followers = |shard: &Value| shard["followers"].as_array().map(Vec::len);
            for collection in reply["results"].as_object().context("no results")?.values() {
                for (name, planned) in collection["Plan"].as_object().context("no plan")? {
                    let current = &collection["Current"][name];
                    ensure!(followers(current) == followers(planned), "{name} has {current}");
                }
            }
            Ok(())
        })
        .await
    }

    fn collections(&self) -> Vec<String> {
        self.acknowledged.borrow().iter().map(|(name, _)| name.clone()).collect()
    }

    async fn write(&self, collection: &str) -> Result<()> {
        let (key, path) =
            (random_token(6), format!("/_api/document/{collection}?waitForSync=true"));
        self.call("POST", &path, json!({ "_key": key })).await?;
        let mut acknowledged = self.acknowledged.borrow_mut();
        if let Some((_, keys)) = acknowledged.iter_mut().find(|(name, _)| name == collection) {
            keys.push(key);
        }
        Ok(())
    }

    /// Has [`Self::assert_unharmed`] look for the documents that `other` has acknowledged so far.
    pub fn expect_documents_of(&self, other: &Self) {
        self.acknowledged.replace(other.acknowledged.borrow().clone());
    }

    /// The status with which a member answers a superuser's token that is signed with this JWT secret.
    pub async fn status_for_secret(&self, member: &Member, secret: &str) -> Result<u16> {
        let parts = [
            json!({ "alg": "HS256", "typ": "JWT" }),
            json!({ "iss": "arangodb", "server_id": "test" }),
        ];
        let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let signature =
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), signed.as_bytes());
        let token = format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature));
        let Session { client, url, .. } = self.connect_to(member).await?;
        Ok(client
            .get(format!("{url}/_api/version"))
            .bearer_auth(token)
            .send()
            .await?
            .status()
            .as_u16())
    }

    /// Writes `count` documents to each collection, which [`Self::assert_unharmed`] then looks for.
    pub async fn write_documents(&self, count: usize) -> Result<()> {
        for collection in self.collections() {
            for _ in 0..count {
                eventually("a write", async || self.write(&collection).await).await?;
            }
        }
        Ok(())
    }

    /// Waits until the operator has recorded a data mark for each member that is later than the last write.
    /// The operator then has nothing more to write.
    pub async fn wait_marked(&self) -> Result<()> {
        const DIGITS: &str = "-_ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
        let mut last_write = 0;
        for collection in self.collections() {
            let reply = self.get(&format!("/_api/collection/{collection}/revision")).await?;
            let digits = reply["revision"].as_str().context("it has no revision")?.chars();
            let number =
                digits.flat_map(|digit| DIGITS.find(digit)).fold(0, |high, low| high << 6 | low);
            last_write = last_write.max(i64::try_from(number >> 20)? / 1000);
        }
        eventually("the marks to cover the last write", async || {
            let status = self.status().await?;
            let records = status["memberRecords"].as_array().context("there are no members")?;
            for record in records.iter().filter(|record| record["group"] != "coordinators") {
                let time = record["mark"]["time"].as_str().context("a member has no mark")?;
                ensure!(time.parse::<jiff::Timestamp>()?.as_second() > last_write + 5, "{record}");
            }
            self.up_to_date().await.map(drop)
        })
        .await
    }

    /// Writes documents for as long as `work` runs, then calls [`Self::assert_unharmed`].
    pub async fn under_writes<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let writer = async {
            for round in 0.. {
                let collections = self.collections();
                if let Some(collection) = collections.get(round % collections.len().max(1)) {
                    // A failed write was not acknowledged, so it may be lost.
                    let _ = self.write(collection).await;
                }
                tokio::time::sleep(PACE).await;
            }
        };
        let result = tokio::select! {
            result = Box::pin(work) => result?,
            () = writer => anyhow::bail!("the writer has ended"),
        };
        self.assert_unharmed().await?;
        Ok(result)
    }

    /// Fails if an acknowledged document is lost, or the simulator has recorded a violation. Returns the
    /// number of documents checked.
    pub async fn assert_unharmed(&self) -> Result<usize> {
        let (acknowledged, mut count) = (self.acknowledged.borrow().clone(), 0);
        for (collection, keys) in acknowledged {
            let path = format!("/_api/document/{collection}?onlyget=true");
            let read = eventually("a read", async || self.call("PUT", &path, json!(keys)).await);
            let stored = crate::texts(&read.await?, "_key");
            let lost: Vec<_> = keys.iter().filter(|key| !stored.contains(key)).collect();
            ensure!(lost.is_empty(), "of {} in {collection}, these are lost: {lost:?}", keys.len());
            count += keys.len();
        }
        ensure!(count > 0, "no document was written");
        self.assert_no_violation().await?;
        Ok(count)
    }
}
