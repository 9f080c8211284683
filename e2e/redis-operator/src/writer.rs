//! A client that appends numbers through the master Service, and remembers which were acknowledged.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use e2e_harness::{Target, eventually};
use kube::ResourceExt;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::{Client, Group};

const PACE: Duration = Duration::from_millis(20);
/// Longer than a switchover holds a write back.
const PATIENCE: Duration = Duration::from_secs(3);
/// One write in this many also waits for a replica.
const WAIT_EVERY: u64 = 5;

#[derive(Clone)]
struct Ack {
    number: u64,
    run_id: String,
    replicated: bool,
    at: Instant,
}

/// Like most clients, it keeps its connection after an error reply.
pub struct Writer {
    group: Group,
    key: String,
    acks: Arc<Mutex<Vec<Ack>>>,
    task: JoinHandle<()>,
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Writer {
    /// Starts on a list of that name, and returns once writes are acknowledged.
    pub async fn start(group: &Group, key: &str) -> Result<Self> {
        let service = format!("redis-{}-master", group.name);
        let address = group.ns.reach(Target::Service(&service), 6379).await?;
        let acks = Arc::default();
        let task =
            tokio::spawn(write(address, group.password.clone(), key.to_owned(), Arc::clone(&acks)));
        let writer = Self { group: group.clone(), key: key.into(), acks, task };
        writer.progress().await?;
        Ok(writer)
    }

    fn acks(&self) -> Vec<Ack> {
        self.acks.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Waits until a further write has reached a replica.
    pub async fn progress(&self) -> Result<()> {
        let before = self.acks().len();
        eventually("a write through the Service", async || {
            ensure!(
                self.acks()[before..].iter().any(|ack| ack.replicated),
                "{before} were acknowledged so far"
            );
            Ok(())
        })
        .await
    }

    /// For each change of server, the time from the last acknowledgement of one to the first of the next.
    fn gaps(&self) -> Vec<Duration> {
        let acks = self.acks();
        let changes = acks.windows(2).filter(|pair| pair[0].run_id != pair[1].run_id);
        changes.map(|pair| pair[1].at - pair[0].at).collect()
    }

    /// Stops once the group has settled and takes writes, and checks that every pod holds the same list.
    pub async fn finish(self) -> Result<History> {
        self.group.agreed().await?;
        self.progress().await?;
        self.task.abort();
        let acks = self.acks();
        let stored = eventually("every pod to hold the same data", async || {
            let mut lists = BTreeSet::<Vec<u64>>::new();
            for pod in self.group.pods().await? {
                let client = self.group.client(&pod.name_any()).await?;
                lists.insert(client.run(&format!("LRANGE {} 0 -1", self.key)).await?);
            }
            ensure!(
                lists.len() == 1,
                "their lengths are {:?}",
                lists.iter().map(Vec::len).collect::<Vec<_>>()
            );
            lists.pop_first().context("there is no pod")
        })
        .await?;
        ensure!(stored.is_sorted_by(|a, b| a < b), "writes were repeated or reordered");
        let lost = || acks.iter().filter(|ack| stored.binary_search(&ack.number).is_err());
        Ok(History {
            acknowledged: acks.len(),
            lost: lost().count(),
            lost_replicated: lost().filter(|ack| ack.replicated).count(),
            gaps: self.gaps(),
        })
    }
}

async fn write(
    address: SocketAddr,
    password: Option<String>,
    key: String,
    acks: Arc<Mutex<Vec<Ack>>>,
) {
    let record = |ack| acks.lock().unwrap_or_else(PoisonError::into_inner).push(ack);
    let mut number = 0;
    loop {
        sleep(PACE).await;

        let Ok(client) = Client::connect(address, "default", password.as_deref()).await else {
            continue;
        };
        let Ok(Ok(run_id)) = timeout(PATIENCE, client.info("run_id")).await else { continue };
        while !client.is_closed() {
            number += 1;
            let Ok(reply) = timeout(PATIENCE, client.order(&format!("RPUSH {key} {number}"))).await
            else {
                break;
            };
            if reply.is_ok() {
                let ack =
                    Ack { number, run_id: run_id.clone(), replicated: false, at: Instant::now() };
                let waited = match number % WAIT_EVERY {
                    0 => timeout(PATIENCE, client.run::<u32>("WAIT 1 500")).await,
                    _ => Ok(Ok(0)),
                };
                record(Ack { replicated: matches!(waited, Ok(Ok(1..))), ..ack });
            }
            sleep(PACE).await;
        }
    }
}

/// What became of a writer's acknowledged writes.
#[derive(Debug)]
pub struct History {
    pub acknowledged: usize,
    pub lost: usize,
    /// Those of the lost that `WAIT` had confirmed.
    pub lost_replicated: usize,
    /// The time without writes at each change of master.
    pub gaps: Vec<Duration>,
}

impl History {
    /// What planned work promises.
    pub fn assert_none_lost(&self) -> Result<()> {
        ensure!(self.lost == 0, "acknowledged writes were lost: {self:?}");
        Ok(())
    }

    /// What a failover after a single fault promises.
    pub fn assert_none_replicated_lost(&self) -> Result<()> {
        ensure!(self.lost_replicated == 0, "writes that a replica had were lost: {self:?}");
        Ok(())
    }
}
