//! Makes the record of a write from Vault's reply, and from what Vault shows afterwards. Pure.

use jiff::{SignedDuration, Timestamp};
use operator_core::text;
use serde_json::Value;

use super::endpoints::{Endpoint, as_bool};
use super::findings::names;
use super::items::Write;
use super::observed::LiveWrite;
use super::plan::Put;
use super::record::{Field, Flaw, Record, State, shown_digest};
use super::sources::Sources;

const WARNING_LIMIT: usize = 5;
/// Allows for clocks that differ, and for the time that a key takes.
const EXPIRY_SLACK: i64 = 3600;

/// A write that Vault has taken.
pub struct Written<'a> {
    pub path: &'a str,
    pub write: &'a Write,
    pub live: &'a LiveWrite,
    pub put: &'a Put,
    pub reply: Value,
    /// What Vault shows now, if the path can be read.
    pub shown: Option<Value>,
    /// The removed fields whose default Vault refused.
    pub refused: Vec<String>,
    pub now: Timestamp,
}

impl Written<'_> {
    pub fn record(&self, sources: &Sources) -> Record {
        let field = |name: &String, source: String, flaw| {
            let shown = self.shown(name).map(|value| shown_digest(self.path, value));
            (name.clone(), Field { source, shown: shown.unwrap_or_default(), flaw })
        };
        let declared = self.live.sources.iter();
        let declared = declared.map(|(name, source)| field(name, source.clone(), self.flaw(name)));
        let stuck = self.put.resets.iter().filter(|(name, default)| self.is_stuck(name, default));
        let stuck = stuck.map(|(name, _)| field(name, String::new(), Some(Flaw::Stuck)));
        Record {
            mount: self.live.mount.clone(),
            state: State::Written { readable: self.shown.is_some() },
            fields: declared.chain(stuck).collect(),
            warnings: self.warnings(sources),
        }
    }

    fn shown(&self, field: &str) -> Option<&Value> {
        self.shown.as_ref().map(|shown| self.write.endpoint.shown(shown, field))
    }

    fn flaw(&self, field: &String) -> Option<Flaw> {
        if self.put.unknown.contains(field) {
            return Some(Flaw::Unknown);
        }
        if self.put.withheld.contains(field) {
            return self.put.before.fields.get(field)?.flaw.filter(|flaw| *flaw == Flaw::InDoubt);
        }
        let declared = self.write.data.get(field)?;
        // Vault gives no warning when it shortens a root certificate.
        if let ("ttl", Some(asked), Some(end)) =
            (field.as_str(), seconds(declared), self.reply["data"]["expiration"].as_i64())
            && end.saturating_sub(self.now.as_second()) < asked.saturating_sub(EXPIRY_SLACK)
        {
            return Some(Flaw::CutShort);
        }
        // Elsewhere Vault rewrites text and numbers in too many ways to compare them.
        let is_exact =
            matches!(self.write.endpoint, Endpoint::TransitKey | Endpoint::TransitKeyConfig);
        let shown = self.shown(field).filter(|shown| !shown.is_null())?;
        let is_comparable =
            shown.is_boolean() && as_bool(declared).is_some() || is_exact && !is_empty(declared);
        (is_comparable && !is_same(declared, shown)).then_some(Flaw::NotTaken)
    }

    fn is_stuck(&self, field: &String, default: &Value) -> bool {
        let before = self.put.before.fields.get(field);
        if before.is_none_or(|before| before.source.is_empty() && before.flaw.is_none()) {
            // Vault had refused the write that brought it.
            return false;
        }
        let was_refused = self.refused.contains(field);
        let Some(shown) = self.shown(field).filter(|shown| !shown.is_null()) else {
            return was_refused;
        };
        let has_moved = self.live.shown.field(field) != Some(&shown_digest(self.path, shown));
        // Vault turns a zero into a default of its own, which may be the value that was declared.
        let is_computed = !was_refused
            && shown.is_number()
            && self.write.endpoint != Endpoint::TransitKey
            && (is_empty(default) || default == "system");
        !has_moved && !is_computed && !is_same(default, shown)
    }

    fn warnings(&self, sources: &Sources) -> Vec<String> {
        // Those fields are reported as faults, and a database plugin does take what Vault calls unknown.
        let is_judged = self.live.schema.as_ref().is_some_and(|schema| !schema.is_open);
        let given = self.reply["warnings"].as_array().into_iter().flatten();
        let given = given
            .filter_map(Value::as_str)
            .filter(|warning| !(is_judged && warning.starts_with("Endpoint ignored")));
        let told = given.take(WARNING_LIMIT).map(|warning| {
            let warning = text::shorten(warning, 400);
            match sources.are_quoted_in(self.write, &warning) {
                true => "Vault warns, with a text that may quote dataFrom".to_owned(),
                false => format!("Vault warns: {warning}"),
            }
        });
        let released = Some(names(&self.put.released)).filter(|fields| !fields.is_empty());
        let released = released.map(|fields| {
            format!("Vault keeps its {fields}, which may have been rotated. To clear it, declare it as \"\"")
        });
        told.chain(released).collect()
    }
}

/// Whether Vault would show `given` as `shown`.
fn is_same(given: &Value, shown: &Value) -> bool {
    let list = |value: &Value| {
        let mut items: Vec<_> = match value {
            Value::Array(items) => {
                items.iter().map(|item| item.as_str().map(str::to_lowercase)).collect()
            }
            other => {
                other.as_str()?.split(',').map(|item| Some(item.trim().to_lowercase())).collect()
            }
        };
        items.sort();
        items.into_iter().collect::<Option<Vec<_>>>()
    };
    given == shown
        || is_empty(given) && is_empty(shown)
        || as_bool(given).is_some_and(|given| as_bool(shown) == Some(given))
        || seconds(given).is_some_and(|given| seconds(shown) == Some(given))
        || list(given).is_some_and(|given| list(shown) == Some(given))
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        other => other == "" || other == "default" || seconds(other) == Some(0),
    }
}

/// A number, or a duration as Vault takes it.
fn seconds(value: &Value) -> Option<i64> {
    let Some(text) = value.as_str() else { return value.as_i64() };
    match text.strip_suffix('d') {
        Some(days) => days.parse::<i64>().ok()?.checked_mul(24 * 3600),
        None => text.parse().ok().or_else(|| Some(text.parse::<SignedDuration>().ok()?.as_secs())),
    }
}
