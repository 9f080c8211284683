//! The endpoints that report on the storage engine: the last tick, statistics and logged errors.

use serde_json::json;

use super::unknown;
use crate::http::{Answer, Refusal, Request, bare};
use crate::node::Node;
use crate::options::Role;
use crate::storage::background_message;

pub fn answer(node: &Node, path: &[&str], request: &Request) -> Answer {
    let storage = &node.directory.storage;
    match (request.method.as_str(), path) {
        ("GET", ["_api", "wal", _]) if node.options.role == Role::Coordinator => {
            Err(Refusal::numbered(501, 1470, "'/_api/wal' is not yet supported in a cluster"))
        }
        ("GET", ["_api", "wal", "lastTick"]) => {
            bare(200, json!({ "tick": storage.sequence().to_string() }))
        }
        ("GET", ["_api", "engine"]) => bare(200, json!({ "name": "rocksdb" })),
        ("GET", ["_api", "engine", "stats"]) => {
            let (free, total) = storage.free_and_total_space();
            let stats = json!({
                "rocksdb.read-only": u8::from(storage.background_error().is_some()),
                "rocksdb.free-disk-space": free, "rocksdb.total-disk-space": total,
            });
            bare(200, stats)
        }
        ("GET", ["_admin", "log", "entries"]) => {
            let sought = request.parameter("search").unwrap_or_default();
            let line = storage.background_error().map(|error| background_message(&error));
            let entry = |line| json!({ "level": "ERROR", "message": line });
            let entries = Vec::from_iter(line.filter(|line| line.contains(sought)).map(entry));
            bare(200, json!({ "total": entries.len(), "messages": entries }))
        }
        _ => Err(unknown(request)),
    }
}
