//! Documents on a server's volume, and their synchronous replication.
//!
//! A leader acknowledges a write only once every follower that the agency counts as in sync has it,
//! or no longer counts. So a failover to such a follower loses nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::{Instant, timeout};

use crate::cluster::{Fault, Order, Shard, Status};
use crate::directory::Directory;
use crate::http::Refusal;
use crate::node::{Node, PATIENCE, Phase, lock};
use crate::storage::Storage;
use crate::{clock, member, revision};

/// How many seconds a follower needs to get in sync.
const CATCHING_UP: f64 = 2.0;

type Documents = BTreeMap<String, Value>;

/// The start of a document's storage key, which is `shards/SHARD/ID`.
const PREFIX: &str = "shards/";

/// This server's copy of one shard.
struct Replica {
    storage: Arc<Storage>,
    shard: String,
    documents: Documents,
    /// Followers that the agency may count as in sync, although it has not said so yet.
    announced: BTreeSet<String>,
}

impl Replica {
    fn new(storage: &Arc<Storage>, shard: &str) -> Self {
        let (documents, announced) = Default::default();
        Self { storage: storage.clone(), shard: shard.to_owned(), documents, announced }
    }

    fn key(&self, id: &str) -> String {
        format!("{PREFIX}{}/{id}", self.shard)
    }

    fn add(&mut self, id: String, document: Value) -> Result<()> {
        self.storage.put(&self.key(&id), &document)?;
        self.documents.insert(id, document);
        Ok(())
    }

    fn replace(&mut self, documents: Documents) -> Result<()> {
        let ids: BTreeSet<_> = documents.keys().chain(self.documents.keys()).collect();
        let changed = ids.into_iter().filter(|id| documents.get(*id) != self.documents.get(*id));
        self.storage
            .write(changed.map(|id| (self.key(id), documents.get(id).cloned())).collect())?;
        self.documents = documents;
        Ok(())
    }
}

pub struct Store {
    storage: Arc<Storage>,
    replicas: Mutex<BTreeMap<String, Arc<tokio::sync::Mutex<Replica>>>>,
}

impl Store {
    pub fn open(directory: &Directory) -> Self {
        let (storage, mut replicas) = (directory.storage.clone(), BTreeMap::new());
        for (key, document) in storage.scan(PREFIX) {
            let Some((shard, id)) = key.split_once('/') else { continue };
            let replica = replicas.entry(shard.to_owned());
            let replica = replica.or_insert_with(|| Replica::new(&storage, shard));
            replica.documents.insert(id.to_owned(), document);
        }
        let shared = replicas.into_iter().map(|(shard, replica)| (shard, Arc::new(replica.into())));
        Self { storage, replicas: Mutex::new(shared.collect()) }
    }

    async fn lock(&self, shard: &str) -> tokio::sync::OwnedMutexGuard<Replica> {
        let new = || Arc::new(Replica::new(&self.storage, shard).into());
        let replica = lock(&self.replicas).entry(shard.to_owned()).or_insert_with(new).clone();
        replica.lock_owned().await
    }
}

#[derive(Serialize, Deserialize)]
pub struct Call {
    pub shard: String,
    /// The shard's leader as the sender knows it, at `index` of the agency's content.
    pub leader: String,
    pub index: u64,
    pub verb: Verb,
}

#[derive(Serialize, Deserialize)]
pub enum Verb {
    Read(Vec<String>),
    /// Returns the documents whose IDs have this prefix.
    All(String),
    /// Returns the most recently written of the documents whose IDs have this prefix.
    Newest(String),
    Insert(String, Value),
    Replicate(String, Value),
    Resync(Documents),
}

/// Carries out a call from a coordinator or from the shard's leader. Only a read returns documents.
pub async fn on_call(node: &Node, call: Call) -> Result<Documents, Refusal> {
    let mut view = node.view.subscribe();
    let _ = timeout(PATIENCE / 2, view.wait_for(|cluster| cluster.index >= call.index)).await;
    placement(node, &call.shard, &call.leader)?;
    let mut replica = node.store.lock(&call.shard).await;
    let shard = placement(node, &call.shard, &call.leader)?;
    match call.verb {
        Verb::Newest(prefix) => {
            let documents = replica.documents.iter().filter(|(id, _)| id.starts_with(&prefix));
            let newest = documents
                .max_by_key(|(_, document)| document["_rev"].as_str().map(revision::order));
            return Ok(newest.map(|(id, found)| (id.clone(), found.clone())).into_iter().collect());
        }
        Verb::All(prefix) => {
            node.directory.storage.check_blocks()?;
            let documents = replica.documents.iter().filter(|(id, _)| id.starts_with(&prefix));
            return Ok(documents.map(|(id, found)| (id.clone(), found.clone())).collect());
        }
        Verb::Read(ids) => {
            node.directory.storage.check_blocks()?;
            let found =
                |id: String| replica.documents.get(&id).cloned().map(|document| (id, document));
            return Ok(ids.into_iter().filter_map(found).collect());
        }
        Verb::Insert(id, document) => {
            insert(node, &call.shard, &shard, &mut replica, id, document).await?;
        }
        Verb::Replicate(id, document) => replica.add(id, document)?,
        Verb::Resync(documents) => replica.replace(documents)?,
    }
    Ok(Documents::new())
}

/// The shard, if this server has a copy and agrees on who leads it.
fn placement(node: &Node, name: &str, leader: &str) -> Result<Shard, Refusal> {
    let shard = node.cluster().shards.get(name).cloned();
    shard
        .filter(|shard| shard.leader() == leader && shard.is_planned_on(node.id()))
        .ok_or_else(|| Refusal::numbered(503, 1496, "the shard has another leader"))
}

async fn insert(
    node: &Node,
    name: &str,
    shard: &Shard,
    replica: &mut Replica,
    id: String,
    document: Value,
) -> Result<(), Refusal> {
    let too_few = Refusal::numbered(403, 1429, "not enough replicas for the write concern");
    if shard.current.len() < shard.write_concern {
        return Err(too_few);
    }
    if replica.documents.contains_key(&id) {
        return Err(Refusal::numbered(409, 1210, "unique constraint violated"));
    }
    replica.add(id.clone(), document.clone())?;
    let mut followers = replica.announced.clone();
    followers.extend(shard.current.iter().filter(|id| *id != node.id()).cloned());
    let mut copies = 1;
    for follower in followers {
        match send(node, name, &follower, Verb::Replicate(id.clone(), document.clone())).await {
            Ok(()) => copies += 1,
            Err(_) => set_follower(node, name, replica, follower, false).await?,
        }
    }
    if copies < shard.write_concern { Err(too_few) } else { Ok(()) }
}

async fn send(node: &Node, shard: &str, follower: &str, verb: Verb) -> Result<(), Refusal> {
    let cluster = node.cluster();
    let server = cluster.servers.get(follower).ok_or_else(|| Refusal::unavailable("unknown"))?;
    let (shard, leader) = (shard.to_owned(), node.id().to_owned());
    let call = Call { shard, leader, index: cluster.index, verb };
    node.call::<Documents>(&server.report.endpoint, "shard", &call).await.map(drop)
}

async fn set_follower(
    node: &Node,
    shard: &str,
    replica: &mut Replica,
    follower: String,
    in_sync: bool,
) -> Result<(), Refusal> {
    replica.announced.insert(follower.clone());
    let (shard, leader) = (shard.to_owned(), node.id().to_owned());
    let order = Order::SetFollower { shard, leader, follower: follower.clone(), in_sync };
    member::submit(node, order).await?;
    replica.announced.remove(&follower);
    Ok(())
}

/// Brings followers in sync, and drops the shards that the Plan no longer puts here.
pub async fn maintain(node: &Node) -> anyhow::Error {
    let mut behind_since = BTreeMap::new();
    loop {
        clock::sleep(0.5).await;
        if node.phase() != Phase::Serving {
            continue;
        }
        let cluster = node.cluster();
        let is_up = |id: &String| {
            cluster.faults.get(id) != Some(&Fault::Lag)
                && cluster.status(id) != Some(Status::Failed)
                && cluster
                    .servers
                    .get(id)
                    .is_some_and(|server| server.report.phase == Phase::Serving)
        };
        let mut behind = BTreeMap::new();
        for (name, shard) in cluster.shards.iter().filter(|(_, shard)| shard.leader() == node.id())
        {
            for follower in shard.plan.iter().filter(|id| !shard.current.contains(id) && is_up(id))
            {
                let key = (name.clone(), follower.clone());
                let since = behind_since.remove(&key).unwrap_or_else(Instant::now);
                if since.elapsed() < clock::seconds(CATCHING_UP) {
                    behind.insert(key, since);
                } else if let Err(refusal) = resync(node, name, follower).await {
                    clock::log(format_args!(
                        "{follower} cannot follow {name}: {}",
                        refusal.message
                    ));
                }
            }
        }
        behind_since = behind;

        let held: Vec<_> = lock(&node.store.replicas).keys().cloned().collect();
        for name in held {
            let is_ours = || {
                node.cluster().shards.get(&name).is_some_and(|shard| shard.is_planned_on(node.id()))
            };
            if is_ours() {
                continue;
            }
            let mut replica = node.store.lock(&name).await;
            if !is_ours()
                && !replica.documents.is_empty()
                && let Err(error) = replica.replace(Documents::new())
            {
                clock::log(format_args!("cannot drop {name}: {error:#}"));
            }
        }
    }
}

async fn resync(node: &Node, shard: &str, follower: &str) -> Result<(), Refusal> {
    let mut replica = node.store.lock(shard).await;
    placement(node, shard, node.id())?;
    node.directory.storage.check_blocks()?;
    send(node, shard, follower, Verb::Resync(replica.documents.clone())).await?;
    set_follower(node, shard, &mut replica, follower.to_owned(), true).await
}
