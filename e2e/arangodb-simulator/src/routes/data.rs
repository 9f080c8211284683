//! The endpoints for the user `root`, collections and documents. They cover just enough to show whether data
//! survives.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{root_password, unknown};
use crate::auth::sha256;
use crate::cluster::{Cluster, Definition, Order};
use crate::http::{Answer, Refusal, Request, bare, success};
use crate::member::submit;
use crate::node::{Node, lock};
use crate::revision;
use crate::shards::{self, Call, Verb};

pub async fn answer(node: &Node, path: &[&str], request: &Request) -> Answer {
    match (request.method.as_str(), path) {
        ("POST" | "DELETE", ["_api", ..]) if node.is_read_only() => {
            Err(Refusal::numbered(403, 1004, "read only"))
        }
        ("GET", ["_api", "database"]) => success(200, json!({ "result": ["_system"] })),
        ("GET", ["_api", "collection", name, "revision"]) => {
            success(200, json!({ "name": name, "revision": last_revision(node, name).await? }))
        }
        ("POST", ["_open", "auth"]) => log_in(node, &request.json()?),
        (method @ ("GET" | "PATCH" | "PUT"), ["_api", "user", "root"]) => {
            if method != "GET"
                && let Some(password) = request.json::<Value>()?["passwd"].as_str()
            {
                submit(node, Order::SetPassword(sha256(password))).await?;
            }
            success(200, json!({ "user": "root", "active": true, "extra": {} }))
        }
        (_, ["_api", "user", _]) => Err(Refusal::numbered(404, 1703, "user not found")),
        ("POST", ["_api", "collection"]) => {
            let mut definition: Definition = request.json()?;
            if let Some(factor) = node.options.text("cluster.default-replication-factor") {
                definition.replication_factor.get_or_insert(json!(factor.parse::<u32>().ok()));
            }
            let name = definition.name.clone();
            let is_satellite = definition.replication_factor == Some(json!("satellite"));
            if is_satellite && !node.release.has_enterprise_features() {
                return Err(Refusal::bad("satellites need the Enterprise Edition"));
            }
            let cluster = submit(node, Order::CreateCollection(definition)).await?;
            success(200, cluster.properties(&name).unwrap_or_default())
        }
        ("GET", ["_api", "collection"]) => {
            let cluster = node.cluster();
            let all = cluster.collections.keys().map(|name| cluster.properties(name));
            success(200, json!({ "result": Vec::from_iter(all) }))
        }
        (
            "GET",
            ["_api", "collection", name] | ["_api", "collection", name, "properties" | "shards"],
        ) => {
            let cluster = node.cluster();
            cluster.collection(name)?;
            success(200, cluster.properties(name).unwrap_or_default())
        }
        ("DELETE", ["_api", "collection", name]) => {
            let id = node.cluster().collection(name)?.id;
            submit(node, Order::DropCollection((*name).to_owned())).await?;
            success(200, json!({ "id": id.to_string() }))
        }
        ("POST", ["_api", "document", collection]) => match request.json()? {
            Value::Array(documents) => insert_each(node, collection, documents).await,
            document => bare(202, insert(node, collection, document).await?),
        },
        ("GET" | "HEAD", ["_api", "document", collection, key]) => {
            let found = read(node, collection, &[(*key).to_owned()]).await?.pop().flatten();
            bare(200, found.ok_or_else(|| Refusal::numbered(404, 1202, "document not found"))?)
        }
        ("PUT", ["_api", "document", collection]) if request.flag("onlyget") => {
            let key = |document: &Value| {
                document.get("_key").unwrap_or(document).as_str().map(str::to_owned)
            };
            let keys: Vec<_> = request.json::<Vec<Value>>()?.iter().filter_map(key).collect();
            let missing = json!({ "error": true, "errorNum": 1202, "errorMessage": "not found" });
            let found = read(node, collection, &keys).await?.into_iter();
            bare(
                200,
                Vec::from_iter(found.map(|document| document.unwrap_or_else(|| missing.clone()))),
            )
        }
        _ => Err(unknown(request)),
    }
}

/// Gives the simulated `arangodump` all that it stores. With PUT, takes root's password hash from `arangorestore`.
pub async fn dump(node: &Node, request: &Request) -> Answer {
    if request.method == "PUT" {
        submit(node, Order::SetPassword(request.json()?)).await?;
        return success(200, json!({}));
    }
    let (cluster, mut collections) = (node.cluster(), Vec::new());
    for (name, collection) in &cluster.collections {
        let mut documents = Vec::new();
        for (_, shard) in &collection.shards {
            let verb = Verb::All(format!("{}/", collection.id));
            documents.extend(ask_leader(node, &cluster, shard.clone(), verb).await?.into_values());
        }
        let stored = cluster.properties(name).unwrap_or_default();
        let properties = json!({
            "name": name, "numberOfShards": stored["numberOfShards"], "replicationFactor": stored["replicationFactor"],
        });
        collections.push(json!({ "name": name, "properties": properties, "documents": documents }));
    }
    bare(200, json!({ "collections": collections, "rootPassword": root_password(node) }))
}

fn log_in(node: &Node, body: &Value) -> Answer {
    let password = body["password"].as_str().ok_or_else(|| Refusal::bad("invalid JSON"))?;
    if body["username"] != "root" || sha256(password) != root_password(node) {
        return Err(Refusal::new(401, "Wrong credentials"));
    }
    let now = Timestamp::now().as_second();
    let claims =
        json!({ "iss": "arangodb", "preferred_username": "root", "iat": now, "exp": now + 3600 });
    bare(200, json!({ "jwt": lock(&node.secrets).sign(&claims) }))
}

/// The shard that holds a document, and the document's ID within that shard.
fn locate(cluster: &Cluster, collection: &str, key: &str) -> Result<(String, String), Refusal> {
    let collection = cluster.collection(collection)?;
    let at = key.bytes().map(usize::from).sum::<usize>() % collection.shards.len();
    Ok((collection.shards[at].1.clone(), format!("{}/{key}", collection.id)))
}

async fn ask_leader(
    node: &Node,
    cluster: &Cluster,
    shard: String,
    verb: Verb,
) -> Result<BTreeMap<String, Value>, Refusal> {
    let leader = cluster.shards.get(&shard).and_then(|placed| cluster.servers.get(placed.leader()));
    let leader = &leader.ok_or_else(|| Refusal::unavailable("the shard has no leader"))?.report;
    let call = Call { shard, leader: leader.id.clone(), index: cluster.index, verb };
    if leader.id == node.id() {
        shards::on_call(node, call).await
    } else {
        node.call(&leader.endpoint, "shard", &call).await
    }
}

async fn last_revision(node: &Node, collection: &str) -> Result<String, Refusal> {
    let (cluster, mut revisions) = (node.cluster(), Vec::new());
    let collection = cluster.collection(collection)?;
    for (_, shard) in &collection.shards {
        let verb = Verb::Newest(format!("{}/", collection.id));
        let newest = ask_leader(node, &cluster, shard.clone(), verb).await?;
        revisions
            .extend(newest.values().filter_map(|found| found["_rev"].as_str().map(String::from)));
    }
    Ok(revisions.into_iter().max_by_key(|found| revision::order(found)).unwrap_or("0".into()))
}

/// Inserts several documents. One that is refused has its error in the reply, and does not stop the others.
async fn insert_each(node: &Node, collection: &str, documents: Vec<Value>) -> Answer {
    node.cluster().collection(collection)?;
    let mut results = Vec::new();
    for document in documents {
        results.push(insert(node, collection, document).await.unwrap_or_else(|refusal| {
            json!({ "error": true, "errorNum": refusal.number, "errorMessage": refusal.message })
        }));
    }
    bare(202, results)
}

/// Inserts a document, and returns its key, ID and revision.
async fn insert(node: &Node, collection: &str, mut document: Value) -> Result<Value, Refusal> {
    if !document.is_object() {
        return Err(Refusal::numbered(400, 1227, "invalid document type"));
    }
    let made_up = || rand::random::<u32>().to_string();
    let key = document["_key"].as_str().map_or_else(made_up, str::to_owned);
    let header =
        json!({ "_key": key, "_id": format!("{collection}/{key}"), "_rev": revision::now() });
    for field in ["_key", "_id", "_rev"] {
        document[field] = header[field].clone();
    }
    let cluster = node.cluster();
    let (shard, id) = locate(&cluster, collection, &key)?;
    ask_leader(node, &cluster, shard, Verb::Insert(id, document)).await?;
    Ok(header)
}

async fn read(
    node: &Node,
    collection: &str,
    keys: &[String],
) -> Result<Vec<Option<Value>>, Refusal> {
    let cluster = node.cluster();
    let (mut ids, mut by_shard) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for key in keys {
        let (shard, id) = locate(&cluster, collection, key)?;
        by_shard.entry(shard).or_default().push(id.clone());
        ids.push(id);
    }
    let mut found = BTreeMap::new();
    for (shard, ids) in by_shard {
        found.append(&mut ask_leader(node, &cluster, shard, Verb::Read(ids)).await?);
    }
    Ok(ids.iter().map(|id| found.get(id).cloned()).collect())
}
