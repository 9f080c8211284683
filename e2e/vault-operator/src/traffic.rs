//! Ways to put data into a Vault, load it and watch it, which the tests, the demo and the soak share.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use e2e_harness::{Target, eventually};
use k8s_openapi::api::core::v1::{ConfigMap, Pod, Secret};
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::{Refused, Session, Vault};

const WRITE_PAUSE: Duration = Duration::from_millis(100);

/// The result of the background writes in [`Vault::under_load`].
pub struct Writes {
    /// The keys under `data/` whose writes were acknowledged.
    pub keys: Vec<String>,
    /// The longest time between two acknowledgements.
    pub longest_gap: Duration,
}

/// Whether Vault's Go client would get past this error. It follows a redirect, and retries a broken
/// connection and every 5xx but 501.
fn is_retried(error: &anyhow::Error) -> bool {
    let status = error.downcast_ref::<Refused>().map(|refused| refused.status.as_u16());
    status.is_none_or(|status| matches!(status, 307 | 500 | 502..))
}

impl Session {
    /// Writes to the engine `data` while `work` runs. Fails if an acknowledged write is lost, or if a write is
    /// refused with an error that clients do not retry.
    pub async fn under_load<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> Result<(T, Writes)> {
        let (keys, longest_gap) = (RefCell::new(Vec::new()), Cell::new(Duration::ZERO));
        let run = jiff::Timestamp::now().as_millisecond();
        let write = async {
            let mut last = Instant::now();
            for number in 0_u64.. {
                let key = format!("{run}-{number}");
                match self.request("PUT", &format!("data/{key}"), json!({ "n": number })).await {
                    Ok(_) => {
                        keys.borrow_mut().push(key);
                        longest_gap.set(longest_gap.get().max(last.elapsed()));
                        last = Instant::now();
                    }
                    Err(error) if is_retried(&error) => {}
                    Err(error) => return Err(error.context("a client would not retry this")),
                }
                tokio::time::sleep(WRITE_PAUSE).await;
            }
            std::future::pending().await
        };
        // An outage that is still going on when `work` ends must count towards the longest gap too.
        let work = async {
            let done = work.await?;
            let written = keys.borrow().len();
            eventually("one more write", async || {
                ensure!(keys.borrow().len() > written, "none is acknowledged");
                Ok(())
            })
            .await?;
            anyhow::Ok(done)
        };
        let done = tokio::select! {
            done = work => done?,
            failed = write => failed?,
        };
        let listed =
            eventually("the list of secrets", async || self.get("data?list=true").await).await?;
        let listed = listed["data"]["keys"].as_array().cloned().unwrap_or_default();
        let keys = keys.into_inner();
        let lost: Vec<_> = keys.iter().filter(|key| !listed.contains(&json!(key))).collect();
        ensure!(
            !keys.is_empty() && lost.is_empty(),
            "of {} writes, these are lost: {lost:?}",
            keys.len()
        );
        Ok((done, Writes { keys, longest_gap: longest_gap.get() }))
    }
}

impl Vault {
    /// Enables the engine `data` and writes the secret that [`Self::assert_data`] looks for.
    pub async fn seed(&self) -> Result<()> {
        // A busy machine can cause an election at any moment.
        eventually("the first secret", async || {
            if self.request("GET", "sys/mounts", Value::Null).await?["data"]["data/"].is_null() {
                self.request("POST", "sys/mounts/data", json!({ "type": "kv" })).await?;
            }
            self.request("PUT", "data/first", json!({ "value": "kept" })).await.map(drop)
        })
        .await
    }

    /// Fails unless the secret of [`Self::seed`] can be read through the Service.
    pub async fn assert_data(&self) -> Result<()> {
        let secret = eventually("the Service to answer", async || {
            let token = self.token().await?;
            self.session(Target::Service(&self.name), &token).await?.get("data/first").await
        });
        ensure!(secret.await?["data"]["value"] == "kept", "the secret has changed");
        Ok(())
    }

    /// Runs [`Session::under_load`] through the Service.
    pub async fn under_load<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> Result<(T, Writes)> {
        let session = self.session(Target::Service(&self.name), &self.token().await?).await?;
        session.under_load(work).await
    }

    /// Waits until the operator's data mark (its record of how far the data has got) covers every write so
    /// far, and every pod sees it. After that the mark does not change.
    pub async fn wait_marked(&self) -> Result<()> {
        let number = |value: &Value| value.as_u64().with_context(|| format!("{value} is no index"));
        eventually("the mark to cover the last write", async || {
            let active = self.active().await?;
            let leader = self.session(Target::Pod(&active), "").await?.get("sys/leader").await?;
            let record = self.ns.api::<ConfigMap>().get(&format!("{}-record", self.name)).await?;
            let text = record.data.unwrap_or_default().remove("mark").context("there is none")?;
            let marked = number(&serde_json::from_str::<Value>(&text)?["mark"]["index"])?;
            let checked = self.ns.http_get(Target::Pod(&active), 9102, "/checked").await?;
            let checked: Value = serde_json::from_str(&checked)?;
            let is_current = number(&checked["index"])? >= number(&leader["raft_applied_index"])?;
            ensure!(is_current && number(&checked["lastWrite"])? <= marked, "{checked}, {text}");
            for pod in self.pods().await? {
                let read = ["cat", "/run/vault/record/mark"];
                ensure!(self.ns.exec_in(&pod.name_any(), "vault", &read).await?.trim() == text);
            }
            Ok(())
        })
        .await
    }

    /// Each pod's name and UID, and how often its containers have restarted.
    pub async fn lives(&self) -> Result<Vec<(String, String, i32)>> {
        let lives = self.pods().await?.into_iter().map(|pod| {
            let containers =
                pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten());
            let restarts = containers.map(|container| container.restart_count).sum();
            (pod.name_any(), pod.uid().unwrap_or_default(), restarts)
        });
        Ok(lives.collect())
    }

    /// The messages of the VaultService's Events with this reason, oldest first.
    pub async fn told(&self, reason: &str) -> Result<Vec<String>> {
        let events = self.ns.events("VaultService", &self.name).await?.into_iter();
        let events = events.filter(|event| event.reason.as_deref() == Some(reason));
        Ok(events.filter_map(|event| event.message).collect())
    }

    /// Follows a rollout to `version` until it has settled, and returns the pods in the order in which they
    /// were replaced. Fails if two pods are ever down together.
    pub async fn follow_rollout(&self, version: &str) -> Result<Vec<String>> {
        let (mut order, mut broken) = (Vec::new(), None);
        let count = self.object().await?.data["spec"]["nodes"].as_u64().unwrap_or(1);
        eventually(&format!("every pod to run {version}"), async || {
            let pods = self.pods().await?;
            let is_new = |pod: &&Pod| {
                let mut containers = pod.spec.iter().flat_map(|spec| &spec.containers);
                containers.any(|container| {
                    container.image.as_ref().is_some_and(|image| image.ends_with(version))
                })
            };
            for pod in pods.iter().filter(is_new).map(ResourceExt::name_any) {
                if !order.contains(&pod) {
                    order.push(pod);
                }
            }
            let running = pods.iter().filter(|pod| {
                let started = pod
                    .status
                    .as_ref()
                    .is_some_and(|status| status.phase.as_deref() == Some("Running"));
                started && pod.metadata.deletion_timestamp.is_none()
            });
            if (running.count() as u64) < count - 1 {
                broken = Some(order.clone());
            }
            ensure!(order.len() as u64 == count, "so far: {order:?}; {}", self.status().await?);
            Ok(())
        })
        .await?;
        ensure!(broken.is_none(), "two pods were down together after {broken:?}");
        self.settled().await?;
        Ok(order)
    }

    /// Waits until the key Secret says that this attempt at init is in this state.
    pub async fn init_reaches(&self, state: &str, attempt: u32) -> Result<()> {
        eventually(&format!("attempt {attempt} to be {state}"), async || {
            let secret = self.ns.api::<Secret>().get(&self.keys_secret()).await?;
            let note =
                |name| &secret.annotations()[&format!("vault-operator.deckhand/init-{name}")];
            let reached =
                note("state") == state && note("attempt").starts_with(&format!("{attempt}-"));
            ensure!(reached, "{:?}", secret.annotations());
            Ok(())
        })
        .await
    }

    /// Waits until a field of the status has this value. `pointer` is as in `/vaultStatus/active`.
    pub async fn status_becomes(&self, pointer: &str, wanted: Value) -> Result<()> {
        eventually(&format!("{pointer} to be {wanted}"), async || {
            let status = self.status().await?;
            ensure!(status.pointer(pointer) == Some(&wanted), "{status}");
            Ok(())
        })
        .await
    }
}
