//! Turns `spec.configuration` into a flat list of items, in the order in which they are applied. An item is one path in
//! Vault's API, such as a policy or a role.

use std::collections::HashSet;

use operator_core::{Failure, text};
use serde_json::{Map, Value, json};

use crate::api::VaultService;
use crate::api::configuration::{self as api, Configuration, DeletionPolicy};
use crate::model::configuration::{
    ALIAS_OF, ALL_PATHS_LIMIT, AUDIT, AUTH, Alias, ENGINES, Endpoint, GROUPS, ITEM_LIMIT, Item,
    Kind, Mount, RECORD_ENGINE, Spec, Write, audit_takes, canonical,
};
use crate::model::rights::{DECLARED, SNAPSHOT_JOB};
use crate::model::{Flavor, invalid, spec as cluster};
use crate::names::OPERATOR;

const PATH_LIMIT: usize = 4096;

/// `cluster` is the rest of the same resource's spec.
pub fn spec(vault: &VaultService, cluster: &cluster::Spec) -> Spec {
    let declared = vault.spec.configuration.as_ref();
    let status = vault.status.as_ref();
    let entries = status.map(|status| status.configuration.clone()).unwrap_or_default();
    let mut items = declared.map_or(Ok(Vec::new()), items);
    if let (Ok(items), Flavor::OpenBao) = (&mut items, cluster.flavor) {
        // OpenBao's audit devices are in its `vault.hcl`. One stays in the list only if it has a
        // misspelt option, so that this is reported.
        items.retain(|item| match &item.kind {
            Kind::Mount(device) if device.table == AUDIT => {
                device.options.keys().any(|option| !audit_takes(&device.type_, option))
            }
            _ => true,
        });
    }
    Spec {
        key: cluster.names.key().to_string(),
        items,
        prune: declared.and_then(|declared| declared.prune).unwrap_or(true),
        is_declared: declared.is_some(),
        is_managed: cluster.is_configured,
        is_suspended: cluster.orders.is_paused || cluster.is_deleting,
        keys_secret: cluster.names.keys_secret.clone(),
        entries,
    }
}

/// Audit devices come first, so that they log the other writes. Plugins and policies come before the mounts
/// and roles that name them, and groups after the auth methods of their aliases.
pub fn items(configuration: &Configuration) -> Result<Vec<Item>, Failure> {
    let mut list = List::default();
    for device in configuration.audit.iter().flatten() {
        let Some(name) = list.checked("audit", &device.path, &[])? else { continue };
        let options = device.options.clone().unwrap_or_default();
        let type_ = device.type_.clone();
        let kind = Kind::Mount(Mount { table: AUDIT, type_, options, tunes_version: false });
        list.add(Item { path: format!("{AUDIT}/{name}"), parent: None, deletable: true, kind })?;
    }
    for plugin in configuration.plugins.iter().flatten() {
        let Some(name) = list.checked("plugins", &plugin.name, &[])? else { continue };
        let command = plugin.command.as_deref().filter(|command| !command.is_empty());
        let data = json!({ "command": command.unwrap_or(name), "args": plugin.args, "sha256": plugin.sha256 });
        let path = format!("sys/plugins/catalog/{}/{name}", plugin.type_);
        list.add(Item { path, parent: None, deletable: false, kind: plain_write(data) })?;
    }
    for policy in configuration.policies.iter().flatten() {
        // Vault stores a policy's name in lower case and trimmed.
        let name = policy.name.to_lowercase();
        let name = name.trim_matches(|edge: char| edge == '/' || edge.is_whitespace());
        let Some(name) =
            list.checked("policies", name, &["root", OPERATOR, DECLARED, SNAPSHOT_JOB])?
        else {
            continue;
        };
        let kind = plain_write(json!({ "policy": policy.rules }));
        let path = format!("sys/policies/acl/{name}");
        list.add(Item { path, parent: None, deletable: true, kind })?;
    }
    for mount in configuration.auth.iter().flatten() {
        list.add_mount(AUTH, mount)?;
    }
    for mount in configuration.secret_engines.iter().flatten() {
        list.add_mount(ENGINES, mount)?;
    }
    for group in configuration.groups.iter().flatten() {
        list.add_group(group)?;
    }
    Ok(list.items)
}

/// A write that belongs to no mount, of those fields of `data` that are not null.
fn plain_write(data: Value) -> Kind {
    let data = serde_json::from_value(text::without_nulls(data)).unwrap_or_default();
    Kind::Write(Write { data, ..Write::default() })
}

#[derive(Default)]
struct List {
    items: Vec<Item>,
    paths: HashSet<String>,
    declared: usize,
    path_bytes: usize,
}

impl List {
    /// Adds an item, and returns whether it is the first with its path. Fails if the list exceeds a
    /// limit.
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
        let is_first = self.paths.insert(canonical(&item.path).into());
        if !is_first && !matches!(item.kind, Kind::Refused(_)) {
            item.kind = Kind::Refused("it is named twice, and only the first is applied".into());
        }
        self.items.push(item);
        Ok(is_first)
    }

    /// Returns `path` without its outer slashes, if it is safe to append to an API path. Otherwise
    /// adds a refused item for it, and returns `None`.
    fn checked<'a>(
        &mut self,
        field: &str,
        path: &'a str,
        reserved: &[&str],
    ) -> Result<Option<&'a str>, Failure> {
        let name = path.trim_matches('/');
        let first = name.split('/').next().unwrap_or_default();
        let cause = match path_fault(name) {
            Some(fault) => fault,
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

    fn add_group(&mut self, group: &api::Group) -> Result<(), Failure> {
        let Some(name) = self.checked("groups", &group.name, &[])? else { return Ok(()) };
        let implied = if group.alias.is_some() { "external" } else { "internal" };
        let type_ = group.type_.as_deref().unwrap_or(implied);
        let metadata = group.metadata.as_ref().filter(|metadata| !metadata.is_empty());
        let data = json!({ "type": type_, "policies": group.policies, "metadata": metadata });
        let path = format!("{GROUPS}{name}");
        let item =
            Item { path: path.clone(), parent: None, deletable: true, kind: plain_write(data) };
        let is_first = self.add(item)?;
        let Some(alias) = group.alias.as_ref().filter(|_| is_first) else { return Ok(()) };
        let kind = match type_ {
            "external" => Kind::Alias(Alias {
                name: alias.name.clone(),
                auth: alias.auth.trim_matches('/').into(),
            }),
            _ => Kind::Refused("only an external group can have an alias".into()),
        };
        self.add(Item {
            path: format!("{ALIAS_OF}{name}"),
            parent: Some(path),
            deletable: true,
            kind,
        })
        .map(drop)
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
        // Vault reports the type `kv-v2` as `kv` with the option `version`.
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
        let template = Write {
            mount: Some(path.clone()),
            prefix: format!("{prefix}{name}/"),
            ..Write::default()
        };
        // Every mount gets a tune item, even with no `tune`, because settings that were removed
        // from the spec must be reset.
        if is_first {
            self.add(Item {
                path: format!("{path}/tune"),
                parent: Some(path),
                deletable: false,
                kind: Kind::Write(Write {
                    endpoint: Endpoint::Tune,
                    data: tune,
                    ..template.clone()
                }),
            })?;
        }
        for write in given.writes.iter().flatten() {
            if let Some(name) = self.checked(&format!("{field}.writes"), &write.path, &[])? {
                self.add(self.write(template.clone(), &mount_type, name, write))?;
            }
        }
        Ok(())
    }

    /// Makes the item for one write beneath a mount. `write` comes with `mount` and `prefix` filled
    /// in.
    fn write(&self, mut write: Write, mount_type: &str, name: &str, given: &api::Write) -> Item {
        let path = format!("{}{name}", write.prefix);
        write.data = given.data.clone().unwrap_or_default();
        write.from = given.data_from.clone().unwrap_or_default();
        write.endpoint = Endpoint::of(mount_type, name, &write.data);
        let is_kv = write.endpoint == Endpoint::Arbitrary;
        // Drop nulls, which for some types of field Vault takes as "leave it as it is".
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
        // In a secret engine only roles are pruned, because anything else may be a secret or a key.
        let is_role = !is_kv && ["role/", "roles/"].iter().any(|start| name.starts_with(start));
        let deletable = !write.is_once() && (is_role || write.prefix.starts_with("auth/"));
        let kind = match guard.and_then(path_fault) {
            Some(fault) => Kind::Refused(format!("its unlessListed {fault}")),
            None => Kind::Write(write),
        };
        Item { path, parent, deletable, kind }
    }
}

/// What is wrong with a path, if anything. Vault refuses these paths too, but URL normalisation
/// would first turn some of them, such as `a/../sys`, into other paths.
fn path_fault(path: &str) -> Option<&'static str> {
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

/// Flattens the two maps in a `tune` into fields such as `options.version`. Vault merges those maps
/// key by key, so each key must be tracked and reset on its own.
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
