//! Reads single settings from a rendered `vault.hcl`, and writes blocks for Vault's other configuration files.

use std::collections::BTreeMap;

use super::syntax::{Item, block, parse, quoted};

/// The value of a top-level setting.
pub fn setting(config: &str, name: &str) -> Option<String> {
    Some(parse(config).ok()?.0.iter().rfind(|item| item.name() == name)?.text())
}

/// The description and the options of the audit device that is declared at `path`.
pub fn audit_device(config: &str, path: &str) -> Option<(String, BTreeMap<String, String>)> {
    let (items, _) = parse(config).ok()?;
    let is_at = |key: &&str| key.trim_matches(['"', '/']) == path.trim_matches('/');
    let device =
        items.iter().find(|item| item.name() == "audit" && item.keys.get(2).is_some_and(is_at))?;
    let options = device.get("options").map(Item::body).unwrap_or_default();
    let description = device.get("description").map(Item::text).unwrap_or_default();
    Some((description, options.iter().map(|option| (option.name(), option.text())).collect()))
}

/// A block whose settings are all strings.
pub fn block_of(head: &str, settings: impl IntoIterator<Item = (&'static str, String)>) -> String {
    let settings = settings.into_iter().map(|(name, value)| (name.to_owned(), quoted(&value)));
    block(head, &settings.collect())
}
