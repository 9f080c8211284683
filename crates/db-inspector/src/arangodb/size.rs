//! Bounds what a spec grows to, since each of up to 768 members gets a Pod with a copy of its settings.

use operator_core::text;
use serde_json::{Value, json};

use super::fields::Fields;
use super::role::Role;
use crate::spec::Group;

/// Of all members together.
const MOST_BYTES: usize = 32 << 20;
/// About what a value takes in memory beside its text.
const BYTES_PER_VALUE: usize = 400;

fn bytes(value: &Value) -> usize {
    BYTES_PER_VALUE
        + match value {
            Value::Object(fields) => fields.iter().map(|(name, it)| name.len() + bytes(it)).sum(),
            Value::Array(items) => items.iter().map(bytes).sum(),
            other => other.as_str().map_or(0, str::len),
        }
}

pub fn check(fields: &Fields, groups: &[Group]) -> Result<(), String> {
    let mut common = text::without_nulls(json!(fields));
    let own = Role::ALL.map(|role| (role.group(), common[role.group()].take()));
    let count = |name| groups.iter().find(|group| group.name == name).map_or(0, |it| it.count);
    // Each member is also given the address of every agent.
    let common = bytes(&common) + count(Role::Agent.group()) * BYTES_PER_VALUE;
    let total: usize = own.iter().map(|(name, own)| count(name) * (common + bytes(own))).sum();
    if total <= MOST_BYTES {
        return Ok(());
    }
    Err(format!(
        "spec: the settings of all members come to {} MiB, and may come to {}. Lower the groups' count, or shorten their settings",
        total.div_ceil(1 << 20),
        MOST_BYTES >> 20
    ))
}
