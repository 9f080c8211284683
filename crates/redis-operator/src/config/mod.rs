//! `spec.config`: reading it, and the directives that the operator adds to it or keeps out of it.

mod defaults;
mod managed;
mod stored;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt::Write;

pub use defaults::{MAXMEMORY, MemoryBudget, is_cache};
use managed::Managed;
use operator_core::Failure;
pub use stored::{Hold, Stored, Tried};

/// Each directive's words.
pub type Directives = BTreeMap<String, Vec<String>>;

/// Held at `no` until a server has data to serve.
pub const STALE_READS: &str = "replica-serve-stale-data";
const APPEND_ONLY: &str = "appendonly";
const BUFFER_LIMITS: &str = "client-output-buffer-limit";
const LOAD_MODULE: &str = "loadmodule";
/// In bytes, of all keys and values together.
const LARGEST_CONFIG: usize = 32 * 1024;

/// Directives that take several words, with the most that Redis 6.2 reads from one line.
const LISTS: [(&str, usize); 7] = [
    (BUFFER_LIMITS, 4),
    ("latency-tracking-info-percentiles", usize::MAX),
    (LOAD_MODULE, usize::MAX),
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
    /// A directive that would secure the servers, and that they cannot be given.
    pub refused: Option<Failure>,
}

pub fn parse(config: &BTreeMap<String, String>) -> Result<Wanted, Failure> {
    let size: usize = config.iter().map(|(key, value)| key.len() + value.len()).sum();
    if size > LARGEST_CONFIG {
        let message = format!("spec.config has {size} bytes, and may have {LARGEST_CONFIG}");
        return Err(Failure::terminal("InvalidConfig", message));
    }
    let mut wanted = Wanted::default();
    for (written, value) in config {
        let invalid = |why: &str| {
            Failure::terminal("InvalidConfig", format!("spec.config[{written:?}] {why}"))
        };
        let key = canonical(written);
        let legal = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        if !key.starts_with(|c: char| c.is_ascii_alphabetic()) || !key.chars().all(legal) {
            return Err(invalid("is not the name of a directive"));
        }
        match managed::judge(&key, &split(value).unwrap_or_default()) {
            Some(Managed::Ignored) => {
                wanted.ignored.push(written.clone());
                continue;
            }
            Some(Managed::Refused(advice)) => {
                wanted.refused.get_or_insert(invalid(&format!("cannot be honoured. {advice}")));
                continue;
            }
            None => {}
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

/// The one spelling of a directive's name that the rest of the operator knows.
fn canonical(written: &str) -> String {
    written.to_ascii_lowercase().replace("slave", "replica")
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
