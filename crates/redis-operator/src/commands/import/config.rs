//! Turns the directives of an existing ("old") Redis server into the `spec.config` of the `Redis` that replaces it.

use std::collections::BTreeMap;

use operator_core::import::is_known;
use serde_json::json;

use super::draft::Draft;
use super::origin::Origin;
use super::server::Server;
use crate::model::config::{self, BUFFER_LIMITS, MAXMEMORY, quote};

/// Directives that other parts of the spec take the place of, or that only wire the old pods together.
const REPLACED: &str = "requirepass masterauth masteruser primaryauth primaryuser user aclfile rename-command \
                        port dir replicaof replica-announce-ip replica-announce-port tls-port tls-cert-file \
                        tls-key-file tls-ca-cert-file tls-auth-clients tls-replication";
/// Directives that name files or services of the old pods.
const OF_OLD_PODS: &str = "pidfile logfile dbfilename appendfilename appenddirname supervised syslog-enabled \
                           syslog-facility cluster-config-file";

fn lists(list: &str, name: &str) -> bool {
    list.split(' ').any(|each| each == name)
}

/// The value that each directive ends up with.
fn effective(server: &Server) -> BTreeMap<String, Vec<String>> {
    let mut all = BTreeMap::<_, Vec<String>>::new();
    for (name, words) in server.directives.iter().filter(|(name, _)| !lists(REPLACED, name)) {
        let value = all.entry(name.clone()).or_default();
        // These add up, and an argument may hold several of their words. An empty `save` starts anew.
        if name == "save" || name == BUFFER_LIMITS {
            let added: Vec<_> =
                words.iter().flat_map(|word| word.split_whitespace()).map(String::from).collect();
            if added.is_empty() {
                value.clear();
            }
            value.extend(added);
        } else {
            value.clone_from(words);
        }
    }
    all
}

pub fn carry(origin: &Origin, draft: &mut Draft) {
    let server = &origin.main.server;
    let directives = effective(server);
    for other in &origin.others {
        let theirs = effective(&other.server);
        let differing = theirs
            .keys()
            .chain(directives.keys())
            .filter(|name| theirs.get(*name) != directives.get(*name));
        let about = format!(
            "Any pod can become master, so all get the master's directives. These differ in {}",
            other.name
        );
        draft.notes.add_each(&about, differing);
    }

    let mut carried = BTreeMap::new();
    let (mut unknown, mut ours) = (Vec::new(), Vec::new());
    for (name, words) in directives {
        let value = match &words[..] {
            [word]
                if name.starts_with("shutdown-on")
                    || name.ends_with("percentiles")
                    || name.ends_with("-values") =>
            {
                word.clone()
            }
            [word] if word.is_empty() => String::new(),
            _ => words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" "),
        };
        match config::parse(&[(name.clone(), value.clone())].into()) {
            _ if name == "loadmodule" => {}
            // A module's own directive may hold a password.
            _ if name.contains("pass") || name.contains("secret") => unknown.push(name),
            _ if !words.iter().all(|word| is_known(word)) => unknown.push(name),
            Ok(parsed) if !parsed.directives.is_empty() && !lists(OF_OLD_PODS, &name) => {
                drop(carried.insert(name, value))
            }
            Ok(_) => ours.push(name),
            Err(_) => unknown.push(name),
        }
    }
    draft.notes.add_each("The operator decides these directives itself", ours);
    draft.notes.add_each("These directives have a value that is secret, is worked out at the start, or cannot be in spec.config", unknown);
    draft.notes.add_each("These parts of the configuration could not be read, so add their directives and users yourself", &server.unread);
    let modules = server.all("loadmodule").filter_map(|words| words.first()?.rsplit('/').next());
    draft.notes.add_each(
        "No module is loaded but those that the image loads itself, and data that needs another cannot be imported. The old pods load",
        modules.map(|module| if is_known(module) { module } else { "one whose name is not known" }),
    );
    write_quorum(server, draft);

    if draft.spec["redis"]["resources"]["limits"]["memory"].is_string()
        && !carried.contains_key(MAXMEMORY)
    {
        draft.notes.add("The old pods have no maxmemory. The new ones get a little under half of their memory limit, so raise the limit if the data needs more.");
    }
    let has_volumes = draft.spec["dataVolumeClaimTemplate"].is_object();
    if has_volumes && !carried.contains_key("appendonly") && !config::is_cache(&carried) {
        draft.notes.add("The new pods write an append-only log, which the old ones were not told to. Set appendonly to no if you want none.");
    }
    if !carried.is_empty() {
        draft.spec["config"] = json!(carried);
    }
}

fn write_quorum(server: &Server, draft: &mut Draft) {
    let needs_replicas = server.value("min-replicas-to-write").is_some_and(|count| count != "0");
    if needs_replicas && draft.spec["replicas"].as_i64() > Some(1) {
        draft.spec["failover"] = json!({ "writeQuorum": "Required" });
        draft.notes.add("min-replicas-to-write became failover.writeQuorum Required, which picks the number from the group's size.");
    }
}
