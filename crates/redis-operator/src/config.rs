//! `spec.config`: reading it, deciding how a change reaches the servers, and writing it out.

use std::collections::BTreeMap;
use std::fmt::Write;

use operator_core::Failure;
use serde::{Deserialize, Serialize};

/// Each directive's words.
pub type Directives = BTreeMap<String, Vec<String>>;

/// Held at `no` until a server has data to serve.
pub const STALE_READS: &str = "replica-serve-stale-data";
const APPEND_ONLY: &str = "appendonly";

/// Failover depends on these, or they would lock the operator out.
const MANAGED: [&str; 24] = [
    "aclfile",
    "bind",
    "cluster-enabled",
    "daemonize",
    "dir",
    "include",
    "masterauth",
    "masteruser",
    "port",
    "primaryauth",
    "primaryuser",
    "protected-mode",
    "rename-command",
    "repl-backlog-ttl",
    "repl-ping-replica-period",
    "replica-announce-ip",
    "replica-announce-port",
    "replica-read-only",
    "replicaof",
    "requirepass",
    "syslog-ident",
    "unixsocket",
    "unixsocketperm",
    "user",
];
const MANAGED_PREFIXES: [&str; 2] = ["min-replicas-", "tls-"];

/// Directives that take several words, with the most that Redis 6.2 reads from one line.
const LISTS: [(&str, usize); 7] = [
    ("client-output-buffer-limit", 4),
    ("latency-tracking-info-percentiles", usize::MAX),
    ("loadmodule", usize::MAX),
    ("oom-score-adj-values", usize::MAX),
    ("save", 2),
    ("shutdown-on-sigint", usize::MAX),
    ("shutdown-on-sigterm", usize::MAX),
];

/// What the user asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Wanted {
    pub directives: Directives,
    /// Keys that the operator sets itself.
    pub ignored: Vec<String>,
}

/// What the servers have accepted. It is kept on the StatefulSet, so it changes with the pod template.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Stored {
    /// In the file that all pods share.
    pub file: Directives,
    /// Values that could not be tried. As arguments they reach one pod at a time.
    pub args: Directives,
    /// Rises when the pods must restart although their arguments stay the same.
    pub restarts: u32,
    /// The file does not say `appendonly yes` yet: a server that has only a snapshot would start empty.
    pub aof_pending: bool,
    /// The checksum of the restart annotation that was last obeyed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restart_request: Option<String>,
}

/// What a replica made of a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Tried {
    Live,
    Restart,
    Refused(String),
}

/// Why a change cannot be stored.
#[derive(Debug, PartialEq, Eq)]
pub enum Hold {
    /// These keys have yet to be tried.
    Untried(Vec<String>),
    Refused(Failure),
}

pub fn parse(config: &BTreeMap<String, String>) -> Result<Wanted, Failure> {
    let mut wanted = Wanted::default();
    for (written, value) in config {
        let invalid = |why: &str| {
            Failure::terminal("InvalidConfig", format!("spec.config[{written:?}] {why}"))
        };
        let key = written.to_ascii_lowercase().replace("slave", "replica");
        let legal = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        if !key.starts_with(|c: char| c.is_ascii_alphabetic()) || !key.chars().all(legal) {
            return Err(invalid("is not the name of a directive"));
        }
        if MANAGED.contains(&key.as_str()) || MANAGED_PREFIXES.iter().any(|it| key.starts_with(it))
        {
            wanted.ignored.push(written.clone());
            continue;
        }
        let mut words = split(value).map_err(invalid)?;
        if words.is_empty() || LISTS.iter().all(|(list, _)| *list != key) {
            words = vec![words.join(" ")];
        }
        if words.iter().any(|word| word.starts_with("--")) {
            return Err(invalid("has a value that starts with --"));
        }
        if [APPEND_ONLY, STALE_READS].contains(&key.as_str()) {
            words.iter_mut().for_each(|word| word.make_ascii_lowercase());
            if words != ["yes"] && words != ["no"] {
                return Err(invalid("must be yes or no"));
            }
        }
        if key == "replica-priority" && words == ["0"] {
            return Err(invalid("is 0, so no pod could be master"));
        }
        if wanted.directives.insert(key, words).is_some() {
            return Err(invalid("repeats another key in a different spelling"));
        }
    }
    Ok(wanted)
}

/// Splits a value into words, which may be quoted as in redis.conf.
fn split(value: &str) -> Result<Vec<String>, &'static str> {
    if value.chars().any(|c| c.is_control() && c != '\t') {
        return Err("holds a line break or another control character");
    }
    let (mut words, mut chars) = (Vec::new(), value.chars().peekable());
    while let Some(first) = chars.find(|c| !c.is_ascii_whitespace()) {
        let mut word = String::new();
        if first == '"' || first == '\'' {
            loop {
                match chars.next().ok_or("has a quote that is not closed")? {
                    '\\' if first == '"' || chars.peek() == Some(&first) => {
                        let escaped = chars.next().filter(|c| !c.is_ascii_alphabetic());
                        word.push(escaped.ok_or("has an escape sequence, which is not supported")?);
                    }
                    c if c == first => break,
                    c => word.push(c),
                }
            }
        } else {
            word.push(first);
            word.extend(std::iter::from_fn(|| chars.next_if(|c| !c.is_ascii_whitespace())));
        }
        words.push(word);
    }
    Ok(words)
}

/// One word of redis.conf that stands for exactly this text.
pub fn quote(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|c| c.is_ascii_graphic() && !"\"'\\".contains(c)) {
        return word.to_owned();
    }
    let mut quoted = String::from('"');
    for byte in word.bytes() {
        if byte == b' ' || byte.is_ascii_graphic() && !b"\"\\".contains(&byte) {
            quoted.push(byte.into());
        } else {
            // Writing to a string cannot fail.
            let _ = write!(quoted, "\\x{byte:02x}");
        }
    }
    quoted + "\""
}

/// Each directive with as many of its words as go on one line.
fn lines(directives: &Directives) -> impl Iterator<Item = (&str, &[String])> {
    directives.iter().flat_map(|(key, words)| {
        let most = LISTS.iter().find(|(list, _)| list == key).map_or(1, |(_, most)| *most);
        words.chunks(most).map(move |words| (key.as_str(), words))
    })
}

impl Stored {
    /// The first configuration of a group.
    pub fn first(wanted: &Directives) -> Self {
        Self { file: wanted.clone(), ..Self::default() }
    }

    /// The change when no server runs: there is none to try it on, and none to harm.
    pub fn untried(&self, wanted: &Directives) -> Self {
        let mut effective = self.file.clone();
        effective.extend(self.args.clone());
        if effective == *wanted {
            return self.clone();
        }
        self.followed_by(Self { restarts: self.restarts + 1, ..Self::first(wanted) })
    }

    /// The change, all or nothing, once `tried` knows every new value.
    pub fn changed(
        &self,
        wanted: &Directives,
        tried: impl Fn(&str, &[String]) -> Option<Tried>,
    ) -> Result<Self, Hold> {
        // A server cannot be told to forget a value, and only it knows its default.
        let removed = self.file.keys().any(|key| !wanted.contains_key(key));
        let mut next = Self { restarts: self.restarts + u32::from(removed), ..Self::default() };
        let mut untried = Vec::new();
        for (key, words) in wanted {
            let old = self.file.get(key);
            let outcome = match key.as_str() {
                _ if old == Some(words) => Some(Tried::Live),
                _ if self.args.contains_key(key) => Some(Tried::Restart),
                APPEND_ONLY | STALE_READS => Some(Tried::Live),
                "loadmodule" => Some(Tried::Restart),
                _ => tried(key, words),
            };
            match outcome {
                Some(Tried::Live) => drop(next.file.insert(key.clone(), words.clone())),
                Some(Tried::Restart) => {
                    next.file.extend(old.map(|old| (key.clone(), old.clone())));
                    next.args.insert(key.clone(), words.clone());
                }
                Some(Tried::Refused(why)) => {
                    let message = format!(
                        "spec.config[{key:?}] was refused by a replica, so no change to spec.config is applied: {why}"
                    );
                    return Err(Hold::Refused(Failure::terminal("InvalidConfig", message)));
                }
                None => untried.push(key.clone()),
            }
        }
        if untried.is_empty() { Ok(self.followed_by(next)) } else { Err(Hold::Untried(untried)) }
    }

    fn followed_by(&self, next: Self) -> Self {
        let aof_pending = next.appends() && (self.aof_pending || !self.appends());
        Self { aof_pending, restart_request: self.restart_request.clone(), ..next }
    }

    /// Has the pods restarted, once for each new value of the annotation.
    pub fn request_restart(&mut self, request: Option<&String>) {
        let request = request.map(operator_core::text::checksum);
        if request.is_some() && request != self.restart_request {
            (self.restarts, self.restart_request) = (self.restarts + 1, request);
        }
    }

    fn appends(&self) -> bool {
        self.file.get(APPEND_ONLY).is_some_and(|words| words == &["yes"])
    }

    /// The user's lines of redis.conf.
    pub fn file_lines(&self) -> String {
        let held = |key: &str| key == STALE_READS || key == APPEND_ONLY && self.aof_pending;
        let line = |(key, words): (&str, &[String])| {
            format!(
                "{key} {}\n",
                words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
            )
        };
        lines(&self.file).filter(|(key, _)| !held(key)).map(line).collect()
    }

    /// The server's arguments, safe from the kubelet's expansion of `$(NAME)`.
    pub fn arguments(&self) -> impl Iterator<Item = String> {
        lines(&self.args).flat_map(|(key, words)| {
            std::iter::once(format!("--{key}"))
                .chain(words.iter().map(|word| word.replace('$', "$$")))
        })
    }

    /// What a running server is set to.
    pub fn live(&self) -> impl Iterator<Item = (&str, String)> {
        let live = self
            .file
            .iter()
            .filter(|(key, _)| !self.args.contains_key(*key) && *key != "loadmodule");
        live.map(|(key, words)| (key.as_str(), words.join(" ")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wanted(pairs: &[(&str, &str)]) -> Result<Wanted, Failure> {
        parse(&pairs.iter().map(|(key, value)| ((*key).into(), (*value).into())).collect())
    }

    fn directives(pairs: &[(&str, &str)]) -> Directives {
        wanted(pairs).unwrap().directives
    }

    fn server(key: &str, words: &[String]) -> Option<Tried> {
        Some(match key {
            "databases" => Tried::Restart,
            _ if words == ["bad"] => Tried::Refused("ERR no".into()),
            _ => Tried::Live,
        })
    }

    #[test]
    fn a_value_stays_one_directive() {
        let pairs = [
            ("Save", "900 1 300 10"),
            ("notify-keyspace-events", "\"\""),
            ("proc-title-template", r#"a 'b"c' é"#),
        ];
        assert_eq!(
            Stored::first(&directives(&pairs)).file_lines(),
            "notify-keyspace-events \"\"\nproc-title-template \"a b\\x22c \\xc3\\xa9\"\nsave 900 1\nsave 300 10\n"
        );
    }

    #[test]
    fn what_could_add_a_directive_is_refused_by_name() {
        for (key, value) in [
            ("maxmemory", "1gb\nreplicaof a 1"),
            ("replicaof a", "1"),
            ("save", "1 1 --port 1"),
            ("logfile", "\"open"),
            ("appendonly", "true"),
            ("slave-priority", "0"),
        ] {
            let failure = wanted(&[(key, value)]).unwrap_err();
            assert!(failure.message().starts_with(&format!("spec.config[{key:?}]")), "{failure}");
        }
    }

    #[test]
    fn managed_keys_are_ignored_in_any_spelling() {
        let keys = ["MIN-slaves-to-write", "SlaveOf", "tls-port"];
        let wanted = wanted(&keys.map(|key| (key, "1"))).unwrap();
        assert_eq!((wanted.directives.len(), wanted.ignored), (0, keys.map(String::from).into()));
    }

    #[test]
    fn a_value_that_cannot_be_tried_reaches_only_new_pods_and_leaves_no_trace_when_reverted() {
        let first = Stored::first(&directives(&[("databases", "4")]));
        let next =
            first.changed(&directives(&[("databases", "$(A)"), ("hz", "20")]), server).unwrap();
        assert_eq!(next.file_lines(), "databases 4\nhz 20\n");
        assert_eq!(next.arguments().collect::<Vec<_>>(), ["--databases", "$$(A)"]);
        let back =
            next.changed(&directives(&[("databases", "4"), ("hz", "20")]), |_, _| None).unwrap();
        assert_eq!((back.args.len(), back.restarts), (0, 0));
        assert_eq!(back.changed(&first.file, server).unwrap().restarts, 1);
    }

    #[test]
    fn a_change_waits_for_its_trial_and_fails_as_a_whole() {
        let change = directives(&[("hz", "20"), ("maxmemory", "bad")]);
        let untried = Hold::Untried(vec!["hz".into(), "maxmemory".into()]);
        assert_eq!(Stored::default().changed(&change, |_, _| None), Err(untried));
        assert!(matches!(Stored::default().changed(&change, server), Err(Hold::Refused(_))));
    }

    #[test]
    fn the_file_says_appendonly_only_after_the_servers_have_written_theirs() {
        let change = directives(&[("appendonly", "YES")]);
        for next in [
            Stored::default().changed(&change, server).unwrap(),
            Stored::default().untried(&change),
        ] {
            assert_eq!((next.file_lines().as_str(), next.live().count()), ("", 1));
        }
        assert_eq!(Stored::first(&change).file_lines(), "appendonly yes\n");
    }
}
