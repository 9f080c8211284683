//! Fills the accessors of auth methods into the identity templates of policies and roles.

use std::collections::HashMap;

use operator_core::text;
use serde_json::Value;

use crate::model::configuration::ACCESSOR;

/// The accessor of each auth method, by its path.
pub type Accessors = HashMap<String, String>;

/// Replaces each `aliases.__accessor__PATH` in the strings of `value`. Fails if there is no auth method at such a path.
pub fn fill_in(value: &mut Value, accessors: &Accessors) -> Result<(), String> {
    match value {
        Value::String(given) if given.contains(ACCESSOR) => *given = filled(given, accessors)?,
        Value::Array(items) => items.iter_mut().try_for_each(|item| fill_in(item, accessors))?,
        _ => {}
    }
    Ok(())
}

fn filled(given: &str, accessors: &Accessors) -> Result<String, String> {
    let marker = format!("aliases.{ACCESSOR}");
    let mut parts = given.split(&marker);
    let mut result = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        // A dot ends the path, as in `.name`, but a path may have dots of its own. The longest one counts.
        let matching = accessors.iter().filter_map(|(path, accessor)| {
            let rest = part.strip_prefix(path)?;
            let rest = rest.strip_prefix('/').unwrap_or(rest);
            rest.starts_with('.').then_some((accessor, rest))
        });
        let Some((accessor, rest)) = matching.min_by_key(|(_, rest)| rest.len()) else {
            return Err(missing(part.split('.').next().unwrap_or_default()));
        };
        result.extend(["aliases.", accessor, rest]);
    }
    Ok(result)
}

/// The fault of an item that names an auth method which is not enabled.
pub fn missing(path: &str) -> String {
    format!("there is no auth method at {:?}", text::shorten(path, 100))
}
