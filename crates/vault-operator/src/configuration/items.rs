//! Turns `spec.configuration` into a checked list of items, in the order in which they are applied.

use std::collections::{BTreeMap, HashSet};

use operator_core::Failure;
use serde_json::{Map, Value};

use super::api::{Configuration, DeletionPolicy, Mount, SecretKey};
use crate::names::OPERATOR;
use crate::spec::invalid;

pub const AUDIT: &str = "sys/audit";
pub const AUTH: &str = "sys/auth";
pub const ENGINES: &str = "sys/mounts";

/// Each item costs a request at every check, and a line of the status.
const ITEM_LIMIT: usize = 2000;

#[derive(Clone, Debug)]
pub struct Item {
    /// Its path in Vault's API.
    pub path: String,
    /// The item that it lies beneath.
    pub mount: Option<String>,
    pub deletable: bool,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub enum Kind {
    /// An entry of one of Vault's three tables of mounts.
    Enable { table: &'static str, type_: String, options: BTreeMap<String, String> },
    Write {
        data: Map<String, Value>,
        from: BTreeMap<String, SecretKey>,
        unless_listed: Option<String>,
    },
}

impl Kind {
    fn write(data: Map<String, Value>) -> Self {
        Self::Write { data, from: BTreeMap::new(), unless_listed: None }
    }
}

/// Audit comes first so that it sees the rest, and policies come before the roles that name them.
pub fn items(configuration: &Configuration) -> Result<Vec<Item>, Failure> {
    let mut items = Vec::new();
    for device in configuration.audit.iter().flatten() {
        let options = device.options.clone().unwrap_or_default();
        items.push(Item {
            path: format!("{AUDIT}/{}", checked("audit", &device.path)?),
            mount: None,
            deletable: true,
            kind: Kind::Enable { table: AUDIT, type_: device.type_.clone(), options },
        });
    }
    for policy in configuration.policies.iter().flatten() {
        if ["root", OPERATOR].contains(&policy.name.as_str()) {
            return Err(refuse("policies", &policy.name, "is reserved"));
        }
        items.push(Item {
            path: format!("sys/policies/acl/{}", checked("policies", &policy.name)?),
            mount: None,
            deletable: true,
            kind: Kind::write(
                [("policy".to_owned(), policy.rules.clone().into())].into_iter().collect(),
            ),
        });
    }
    for mount in configuration.auth.iter().flatten() {
        add_mount(&mut items, AUTH, mount)?;
    }
    for mount in configuration.secret_engines.iter().flatten() {
        add_mount(&mut items, ENGINES, mount)?;
    }
    if items.len() > ITEM_LIMIT {
        return Err(invalid(format!("spec.configuration has more than {ITEM_LIMIT} items")));
    }
    let mut paths = HashSet::new();
    match items.iter().find(|item| !paths.insert(&item.path)) {
        Some(item) => Err(invalid(format!("spec.configuration names {} twice", item.path))),
        None => Ok(items),
    }
}

fn add_mount(items: &mut Vec<Item>, table: &'static str, mount: &Mount) -> Result<(), Failure> {
    let (field, prefix, reserved) = match table {
        AUTH => ("auth", "auth/", [OPERATOR].as_slice()),
        _ => ("secretEngines", "", ["sys", "auth"].as_slice()),
    };
    let name = checked(field, &mount.path)?;
    if name.split('/').next().is_some_and(|first| reserved.contains(&first)) {
        return Err(refuse(field, name, "is reserved"));
    }
    let (mut type_, mut options) = (mount.type_.clone(), mount.options.clone().unwrap_or_default());
    // As Vault reads it back.
    if let Some(version) = type_.strip_prefix("kv-v") {
        options.insert("version".into(), version.into());
        type_ = "kv".into();
    }
    let path = format!("{table}/{name}");
    let deletable = mount.deletion_policy == Some(DeletionPolicy::Delete);
    items.push(Item {
        path: path.clone(),
        mount: None,
        deletable,
        kind: Kind::Enable { table, type_, options },
    });
    if let Some(tune) = mount.tune.clone().filter(|tune| !tune.is_empty()) {
        let mount = Some(path.clone());
        items.push(Item {
            path: format!("{path}/tune"),
            mount,
            deletable: false,
            kind: Kind::write(tune),
        });
    }
    for write in mount.writes.iter().flatten() {
        let beneath = |path| Ok::<_, Failure>(format!("{prefix}{name}/{}", checked(field, path)?));
        let unless_listed = write.unless_listed.as_deref().map(beneath).transpose()?;
        // Anything else in an engine may be a secret or a key.
        let is_role = ["role/", "roles/"].iter().any(|start| write.path.starts_with(start))
            && !matches!(mount.type_.as_str(), "kv" | "kv-v1" | "generic");
        items.push(Item {
            path: beneath(&write.path)?,
            mount: Some(path.clone()),
            deletable: unless_listed.is_none() && (table == AUTH || is_role),
            kind: Kind::Write {
                data: write.data.clone().unwrap_or_default(),
                from: write.data_from.clone().unwrap_or_default(),
                unless_listed,
            },
        });
    }
    Ok(())
}

/// A path that cannot lead out of the place that it is appended to.
fn checked<'a>(field: &str, path: &'a str) -> Result<&'a str, Failure> {
    let legal = |c: char| c.is_ascii_alphanumeric() || "-_.@".contains(c);
    let trimmed = path.trim_matches('/');
    let sound = |part: &str| part.chars().all(legal) && part.chars().any(|c| c != '.');
    if trimmed.len() <= 200 && trimmed.split('/').all(sound) {
        return Ok(trimmed);
    }
    Err(refuse(field, path, "must be at most 200 letters, digits and -_.@ between single slashes"))
}

fn refuse(field: &str, path: &str, cause: &str) -> Failure {
    invalid(format!("spec.configuration.{field}: {path:?} {cause}"))
}
