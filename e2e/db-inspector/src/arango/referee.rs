//! Helpers that work only on the ArangoDB simulator: they read its record of violations and events, and
//! inject faults.

use anyhow::{Result, anyhow, ensure};
use e2e_harness::eventually;
use serde_json::{Value, json};

use super::{Arango, Member};

/// False when `DECKHAND_REAL_ARANGODB` says that the images are the official ones.
pub fn is_simulated() -> bool {
    std::env::var_os("DECKHAND_REAL_ARANGODB").is_none_or(|value| value.is_empty())
}

impl Arango {
    /// Calls a `/_simulator` endpoint. It tries each coordinator or single server directly, since a fault may
    /// have left the Service with no endpoint.
    async fn ask_simulator(&self, method: &str, name: &str, body: Value) -> Result<Value> {
        let path = format!("/_simulator/{name}");
        eventually(&path, async || {
            let mut reply = Err(anyhow!("there is no server to ask"));
            for member in [self.group("coordinators").await?, self.group("single").await?].concat()
            {
                reply = async { self.connect_to(&member).await?.call(method, &path, &body).await }
                    .await;
                if reply.is_ok() {
                    break;
                }
            }
            reply
        })
        .await
    }

    /// Starts the fault `Lag`, `Crash` or `Hang` on these members, or ends theirs.
    pub async fn inject(&self, members: &[Member], fault: Option<&str>) -> Result<()> {
        ensure!(is_simulated(), "a real server takes no faults");
        for member in members {
            let injection = json!({ "server": member.id, "fault": fault });
            self.ask_simulator("PUT", "fault", injection).await?;
        }
        Ok(())
    }

    /// Accepts the violations that a test causes itself when it stops every server. Lost data still counts.
    pub fn expect_outage(&self) {
        self.tolerated.borrow_mut().extend(["StoppedTogether", "BelowWriteConcern"]);
    }

    /// Accepts one kind of violation, which another operator is known to cause.
    pub fn tolerate(&self, violation: &'static str) {
        self.tolerated.borrow_mut().push(violation);
    }

    pub async fn assert_no_violation(&self) -> Result<()> {
        if !is_simulated() {
            let session = self.connect().await?;
            let (status, _) = session.send("GET", "/_simulator/record", &Value::Null).await?;
            ensure!(status == 404, "DECKHAND_REAL_ARANGODB is set, but this is the simulator");
            return Ok(());
        }
        let record = self.ask_simulator("GET", "record", Value::Null).await?;
        let mut violations: Vec<Value> = serde_json::from_value(record["violations"].clone())?;
        violations.retain(|violation| {
            !self.tolerated.borrow().iter().any(|kind| violation["offence"] == *kind)
        });
        ensure!(
            violations.is_empty(),
            "violations: {}\nafter: {}",
            json!(violations),
            record["history"]
        );
        Ok(())
    }

    /// The server and the detail of each recorded event of one kind, such as `cleanOutServer`. `None` on real
    /// servers.
    pub async fn history(&self, what: &str) -> Result<Option<Vec<(String, String)>>> {
        if !is_simulated() {
            return Ok(None);
        }
        let mut history = self.ask_simulator("GET", "record", Value::Null).await?["history"].take();
        history
            .as_array_mut()
            .into_iter()
            .for_each(|all| all.retain(|entry| entry["what"] == what));
        let servers = crate::texts(&history, "server").into_iter();
        Ok(Some(servers.zip(crate::texts(&history, "detail")).collect()))
    }

    /// Fails unless the simulator has been asked for this many clean-outs.
    pub async fn assert_clean_outs(&self, count: usize) -> Result<()> {
        let jobs = self.history("cleanOutServer").await?;
        ensure!(jobs.as_ref().is_none_or(|jobs| jobs.len() == count), "the clean-outs: {jobs:?}");
        Ok(())
    }
}
