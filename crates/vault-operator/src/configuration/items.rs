//! Turns `spec.configuration` into a list of items, in the order in which they are applied. Pure.

use std::collections::{BTreeMap, HashSet};

use operator_core::{Failure, text};
use serde_json::{Map, Value};

use super::api::{self, Configuration, DeletionPolicy, SecretKey};
use super::endpoints::Endpoint;
use crate::names::OPERATOR;
use crate::spec::invalid;

pub const AUDIT: &str = "sys/audit";
pub const AUTH: &str = "sys/auth";
pub const ENGINES: &str = "sys/mounts";
/// The kv engine that holds the operator's record.
pub const RECORD_ENGINE: &str = "vault-operator-record";

/// Each item costs two requests at every check.
pub const ITEM_LIMIT: usize = 2000;
/// All paths are stored in one entry of Vault, and a mount's path counts for each write beneath it.
pub const ALL_PATHS_LIMIT: usize = 256 << 10;
const PATH_LIMIT: usize = 4096;

#[derive(Clone, Debug)]
pub struct Item {
    /// Its path in Vault's API.
    pub path: String,
    /// The nearest earlier item that it lies beneath.
    pub parent: Option<String>,
    pub deletable: bool,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub enum Kind {
    /// It is never sent to Vault, for this cause.
    Refused(String),
    Mount(Mount),
    Write(Write),
}

/// An audit device, auth method or engine.
#[derive(Clone, Debug)]
pub struct Mount {
    pub table: &'static str,
    pub type_: String,
    pub options: BTreeMap<String, String>,
    /// Whether its `tune` sets the option `version`, which is how a kv engine is upgraded.
    pub tunes_version: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Write {
    /// The item that is its mount.
    pub mount: Option<String>,
    /// The start of every path beneath that mount.
    pub prefix: String,
    pub endpoint: Endpoint,
    pub data: Map<String, Value>,
    pub from: BTreeMap<String, SecretKey>,
    pub unless_listed: Option<String>,
}

impl Write {
    pub fn fields(&self) -> impl Iterator<Item = &String> {
        self.data.keys().filter(|field| !self.from.contains_key(*field)).chain(self.from.keys())
    }

    pub fn declares(&self, field: &str) -> bool {
        self.data.contains_key(field) || self.from.contains_key(field)
    }

    /// Whether it is never repeated, whatever changes.
    pub fn is_once(&self) -> bool {
        self.unless_listed.is_some() || matches!(self.endpoint, Endpoint::MakesKey(_))
    }
}

/// Whether deleting the item at this path destroys data.
pub fn holds_data(path: &str) -> bool {
    [AUTH, ENGINES].iter().any(|table| path.starts_with(table))
}

/// Audit comes first so that it sees the rest, and policies come before the roles that name them.
pub fn items(configuration: &Configuration) -> Result<Vec<Item>, Failure> {
    let mut list = List::default();
    for device in configuration.audit.iter().flatten() {
        let Some(name) = list.checked("audit", &device.path, &[])? else { continue };
        let options = device.options.clone().unwrap_or_default();
        let type_ = device.type_.clone();
        let kind = Kind::Mount(Mount { table: AUDIT, type_, options, tunes_version: false });
        list.add(Item { path: format!("{AUDIT}/{name}"), parent: None, deletable: true, kind })?;
    }
    for policy in configuration.policies.iter().flatten() {
        // As Vault keeps it.
        let name = policy.name.to_lowercase();
        let name = name.trim_matches(|c: char| c == '/' || c.is_whitespace());
        let Some(name) = list.checked("policies", name, &["root", OPERATOR])? else { continue };
        let data = Map::from_iter([("policy".to_owned(), policy.rules.clone().into())]);
        let kind = Kind::Write(Write { data, ..Write::default() });
        let path = format!("sys/policies/acl/{name}");
        list.add(Item { path, parent: None, deletable: true, kind })?;
    }
    for mount in configuration.auth.iter().flatten() {
        list.add_mount(AUTH, mount)?;
    }
    for mount in configuration.secret_engines.iter().flatten() {
        list.add_mount(ENGINES, mount)?;
    }
    Ok(list.items)
}

#[derive(Default)]
struct List {
    items: Vec<Item>,
    paths: HashSet<String>,
    declared: usize,
    path_bytes: usize,
}

impl List {
    /// Says whether it is the first with its path.
    fn add(&mut self, mut item: Item) -> Result<bool, Failure> {
        let is_implied = matches!(&item.kind,
            Kind::Write(write) if write.endpoint == Endpoint::Tune && write.data.is_empty());
        self.declared += usize::from(!is_implied);
        self.path_bytes += item.path.len();
        if self.declared > ITEM_LIMIT {
            return Err(invalid(format!("spec.configuration has more than {ITEM_LIMIT} items")));
        }
        if self.path_bytes > ALL_PATHS_LIMIT {
            let limit = ALL_PATHS_LIMIT >> 10;
            return Err(invalid(format!("The paths in spec.configuration exceed {limit} KiB")));
        }
        let is_first = self.paths.insert(item.path.clone());
        if !is_first && !matches!(item.kind, Kind::Refused(_)) {
            item.kind = Kind::Refused("it is named twice, and only the first is applied".into());
        }
        self.items.push(item);
        Ok(is_first)
    }

    /// The path, if it cannot lead out of the place that it is appended to. If not, it is listed as refused.
    fn checked<'a>(
        &mut self,
        field: &str,
        path: &'a str,
        reserved: &[&str],
    ) -> Result<Option<&'a str>, Failure> {
        let name = path.trim_matches('/');
        let first = name.split('/').next().unwrap_or_default();
        let cause = match flaw(name) {
            Some(flaw) => flaw,
            None if reserved.contains(&first) => "is reserved",
            None => return Ok(Some(name)),
        };
        self.add(Item {
            path: format!("spec.configuration.{field}"),
            parent: None,
            deletable: false,
            kind: Kind::Refused(format!("{:?} {cause}", text::shorten(path, 100))),
        })?;
        Ok(None)
    }

    fn add_mount(&mut self, table: &'static str, given: &api::Mount) -> Result<(), Failure> {
        let (field, prefix, reserved) = match table {
            AUTH => ("auth", "auth/", [OPERATOR].as_slice()),
            _ => ("secretEngines", "", ["sys", "auth", RECORD_ENGINE].as_slice()),
        };
        let Some(name) = self.checked(field, &given.path, reserved)? else { return Ok(()) };
        let options = given.options.clone().unwrap_or_default();
        let tune = flattened(given.tune.as_ref());
        let tunes_version = tune.contains_key("options.version");
        let mut mount = Mount { table, type_: given.type_.clone(), options, tunes_version };
        // As Vault reads it back.
        if let Some(version) = given.type_.strip_prefix("kv-v") {
            mount.options.insert("version".into(), version.into());
            mount.type_ = "kv".into();
        }
        let is_versioned = mount.type_ == "kv"
            && (tunes_version
                || mount.options.get("version").is_some_and(|version| version == "2"));
        let mount_type = if is_versioned { "kv-v2".to_owned() } else { mount.type_.clone() };
        let path = format!("{table}/{name}");
        let deletable = given.deletion_policy == Some(DeletionPolicy::Delete);
        let kind = Kind::Mount(mount);
        let is_first = self.add(Item { path: path.clone(), parent: None, deletable, kind })?;
        let beneath = Write {
            mount: Some(path.clone()),
            prefix: format!("{prefix}{name}/"),
            ..Write::default()
        };
        // Also without a `tune`, since an earlier one may have to be taken back.
        if is_first {
            self.add(Item {
                path: format!("{path}/tune"),
                parent: Some(path),
                deletable: false,
                kind: Kind::Write(Write {
                    endpoint: Endpoint::Tune,
                    data: tune,
                    ..beneath.clone()
                }),
            })?;
        }
        for write in given.writes.iter().flatten() {
            if let Some(name) = self.checked(&format!("{field}.writes"), &write.path, &[])? {
                self.add(self.write(beneath.clone(), &mount_type, name, write))?;
            }
        }
        Ok(())
    }

    /// `write` comes with its mount filled in.
    fn write(&self, mut write: Write, mount_type: &str, name: &str, given: &api::Write) -> Item {
        let path = format!("{}{name}", write.prefix);
        write.data = given.data.clone().unwrap_or_default();
        write.from = given.data_from.clone().unwrap_or_default();
        write.endpoint = Endpoint::of(mount_type, name, &write.data);
        let is_kv = write.endpoint == Endpoint::Arbitrary;
        // For some types of field Vault takes a null as "leave it as it is".
        write.data.retain(|_, value| is_kv || !value.is_null());
        let guard = given.unless_listed.as_deref().map(|guard| guard.trim_matches('/'));
        let guard = guard.filter(|guard| !guard.is_empty());
        write.unless_listed = guard.map(|guard| format!("{}{guard}", write.prefix));

        // In a kv engine `a/b` does not depend on `a`.
        let ancestors = path.rmatch_indices('/').map(|(end, _)| &path[..end]);
        let mut ancestors = ancestors.take_while(|ancestor| ancestor.len() > write.prefix.len());
        let parent = match is_kv || mount_type == "kv-v2" {
            true => None,
            false => ancestors.find(|ancestor| self.paths.contains(*ancestor)),
        };
        let parent = parent.map(str::to_owned).or_else(|| write.mount.clone());
        // Anything else in an engine may be a secret or a key.
        let is_role = !is_kv && ["role/", "roles/"].iter().any(|start| name.starts_with(start));
        let deletable = !write.is_once() && (is_role || write.prefix.starts_with("auth/"));
        let kind = match guard.and_then(flaw) {
            Some(flaw) => Kind::Refused(format!("its unlessListed {flaw}")),
            None => Kind::Write(write),
        };
        Item { path, parent, deletable, kind }
    }
}

/// Vault refuses these too, but a URL would first turn some of them into another path.
fn flaw(path: &str) -> Option<&'static str> {
    if path.len() > PATH_LIMIT {
        Some("is longer than 4096 bytes")
    } else if path.chars().any(char::is_control) {
        Some("has a control character")
    } else if path.split('/').any(|part| ["", ".", ".."].contains(&part)) {
        Some("has a part that is empty, . or ..")
    } else {
        None
    }
}

/// Vault merges the two maps in a `tune` key by key, so each key is a field of its own: `options.version`.
fn flattened(tune: Option<&Map<String, Value>>) -> Map<String, Value> {
    let mut fields = Map::new();
    for (field, value) in tune.into_iter().flatten() {
        match value {
            Value::Object(inner) if ["options", "user_lockout_config"].contains(&&**field) => {
                fields.extend(
                    inner.iter().map(|(key, value)| (format!("{field}.{key}"), value.clone())),
                );
            }
            _ => drop(fields.insert(field.clone(), value.clone())),
        }
    }
    fields.retain(|_, value| !value.is_null());
    fields
}

/// Undoes [`flattened`].
pub fn nested(fields: Map<String, Value>) -> Value {
    let mut body = Map::new();
    for (field, value) in fields {
        match field.split_once('.') {
            Some((outer, key)) => {
                let inner = body.entry(outer).or_insert_with(|| Map::new().into());
                inner.as_object_mut().and_then(|inner| inner.insert(key.to_owned(), value))
            }
            None => body.insert(field, value),
        };
    }
    body.into()
}
