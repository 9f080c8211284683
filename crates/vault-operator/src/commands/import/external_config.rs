//! Turns bank-vaults' `externalConfig` into `spec.configuration`. Whatever is left out stays in Vault as it is, since the
//! operator prunes only what it created.

use k8s_openapi::api::core::v1::{Container, PodSpec};
use operator_core::import::Startup;
use operator_core::text::parse_bool;
use serde_json::{Map, Value, json};

use super::bank_vaults::is_set;
use super::draft::Draft;
use super::origin::{Origin, PROGRAM};
use super::pods::make_writable;
use super::writes::{Field, Values};
use crate::model::configuration::Endpoint;

const AWS_IDENTITY: &str = "aws-identity-integration";
/// Keys of an engine's write that are orders to bank-vaults. Each makes the write one that must not be sent again.
const ONE_TIME: [&str; 3] = ["create_only", "rotate", "save_to"];

pub fn carry(origin: &Origin, spec: &Value, draft: &mut Draft) {
    let spec = Field { value: spec, path: vec!["spec".into()] };
    let variables = spec.at("envsConfig");
    let container = Container {
        env: serde_json::from_value(variables.value.clone()).ok(),
        ..Container::default()
    };
    let pod = PodSpec::default();
    let values =
        Values { configurer: Startup::of(origin.objects, &pod, &container, &PROGRAM), variables };
    let mut converter = Converter { values, draft, left: Vec::new(), one_time: Vec::new() };
    let given = spec.at("externalConfig");
    let configuration = json!({
        "audit": converter.list(&given.at("audit"), Converter::audit),
        "plugins": converter.list(&given.at("plugins"), Converter::plugin),
        "policies": converter.list(&given.at("policies"), Converter::policy),
        "auth": converter.mounts(&given.at("auth"), Converter::auth),
        "secretEngines": converter.mounts(&given.at("secrets"), Converter::engine),
        "groups": converter.groups(&given),
    });
    converter.leave_others(&given, "audit plugins policies auth secrets groups group-aliases startupSecrets purgeUnmanagedConfig");
    let Converter { draft, left, one_time, .. } = converter;
    draft.spec["configuration"] = json!(Some(configuration).filter(is_set));
    draft.notes.add_each("These have no counterpart, or a template or a credential that cannot be carried over. They stay in Vault as they are", left);
    draft.notes.add_each("These writes hold secrets, make keys or are meant to happen once, so a repeat could undo a rotation. They stay in Vault as they are", one_time);
    if is_set(given.at("startupSecrets").value) {
        draft.notes.add("externalConfig.startupSecrets. The secrets move with the data, and nothing writes them again.");
    }
    if given.value["purgeUnmanagedConfig"]["enabled"] == true {
        draft.notes.add("externalConfig.purgeUnmanagedConfig. The operator deletes only what it has created itself.");
    }
}

struct Converter<'a> {
    values: Values<'a>,
    draft: &'a mut Draft,
    /// The names of the fields that are not carried over.
    left: Vec<String>,
    /// The names of the writes that are not carried over because they must not be repeated.
    one_time: Vec<String>,
}

fn is_on(value: &Value) -> bool {
    value.as_str().map_or(is_set(value), |text| parse_bool(text) != Some(false) && !text.is_empty())
}

impl Converter<'_> {
    fn leave_others(&mut self, field: &Field, known: &str) {
        self.left.extend(field.others(known).iter().map(Field::name));
    }

    /// The items of a list. If the field is something else, it is noted.
    fn items<'f>(&mut self, list: &Field<'f>) -> Vec<Field<'f>> {
        self.left.extend((is_set(list.value) && !list.value.is_array()).then(|| list.name()));
        list.items()
    }

    /// The entries of a map. If the field is something else, it is noted.
    fn entries<'f>(&mut self, map: &Field<'f>) -> Vec<(&'f str, Field<'f>)> {
        self.left.extend((is_set(map.value) && !map.value.is_object()).then(|| map.name()));
        map.entries()
    }

    /// Converts each item, and notes those that cannot be converted.
    fn list(
        &mut self,
        list: &Field,
        convert: fn(&mut Self, &Field) -> Option<Value>,
    ) -> Option<Vec<Value>> {
        let mut converted = Vec::new();
        for item in self.items(list) {
            match convert(self, &item) {
                Some(value) => converted.push(value),
                None => self.left.push(item.name()),
            }
        }
        Some(converted).filter(|converted| !converted.is_empty())
    }

    /// Like [`Self::list`]. A path that comes twice is one mount, of the first type.
    fn mounts(
        &mut self,
        list: &Field,
        convert: fn(&mut Self, &Field) -> Option<Value>,
    ) -> Option<Vec<Value>> {
        let mut mounts: Vec<Value> = Vec::new();
        for mut mount in self.list(list, convert)? {
            let writes = mount["writes"].take();
            let position = mounts
                .iter()
                .position(|first| first["path"] == mount["path"])
                .unwrap_or(mounts.len());
            match mounts.get_mut(position) {
                Some(first) => merge(&mut first["tune"], &mount["tune"]),
                None => mounts.push(mount),
            }
            for write in writes.as_array().into_iter().flatten() {
                add_write(&mut mounts[position], write.clone());
            }
        }
        Some(mounts)
    }

    /// The type of a mount or an audit device, and its path, which is the type by default.
    fn type_and_path(&self, given: &Field) -> Option<(String, String)> {
        let type_ = self.values.text(&given.at("type"))?;
        let path = given.at("path");
        let path = if is_set(path.value) { self.values.text(&path)? } else { type_.clone() };
        Some((type_, path.trim_matches('/').into()))
    }

    fn audit(&mut self, given: &Field) -> Option<Value> {
        let (type_, path) = self.type_and_path(given)?;
        let options = self.values.plain(&given.at("options"))?;
        if let Some(file) = options["file_path"].as_str().or(options["path"].as_str()) {
            make_writable(file, self.draft);
        }
        self.leave_others(given, "type path options");
        Some(json!({ "path": path, "type": type_, "options": options }))
    }

    fn plugin(&mut self, given: &Field) -> Option<Value> {
        self.leave_others(given, "plugin_name type command sha256");
        let text = |key| self.values.text(&given.at(key));
        Some(
            json!({ "name": text("plugin_name")?, "type": text("type")?, "command": text("command"), "sha256": text("sha256")? }),
        )
    }

    fn policy(&mut self, given: &Field) -> Option<Value> {
        self.leave_others(given, "name rules");
        Some(
            json!({ "name": self.values.text(&given.at("name"))?, "rules": self.values.text(&given.at("rules"))? }),
        )
    }

    fn groups(&mut self, given: &Field) -> Option<Vec<Value>> {
        let mut groups = self.list(&given.at("groups"), |converter, group| {
            converter.leave_others(group, "name type policies metadata");
            let values = &converter.values;
            let policies = values.known(&group.at("policies"))?;
            Some(json!({
                "name": values.text(&group.at("name"))?,
                "type": "external",
                "policies": if policies.is_string() { json!([policies]) } else { policies },
                "metadata": values.plain(&group.at("metadata"))?,
            }))
        });
        for alias in self.items(&given.at("group-aliases")) {
            let [name, auth, group] =
                ["name", "mountpath", "group"].map(|key| self.values.text(&alias.at(key)));
            let group = groups.iter_mut().flatten().find(|each| each["name"] == json!(group));
            // A group has one alias, and bank-vaults' last write wins.
            match (group, name.zip(auth)) {
                (Some(group), Some((name, auth))) => {
                    if group["alias"].is_object() {
                        self.left.push(format!(
                            "the aliases of group {} before the last",
                            group["name"]
                        ));
                    }
                    group["alias"] = json!({ "name": name, "auth": auth.trim_matches('/') });
                }
                _ => self.left.push(alias.name()),
            }
        }
        groups
    }

    /// A mount without its writes. `tune` names the field with its tunable settings.
    fn mount(&mut self, given: &Field, tune: &str) -> Option<Value> {
        let (type_, path) = self.type_and_path(given)?;
        let mut settings = Map::new();
        for (name, field) in self
            .entries(&given.at(tune))
            .into_iter()
            .chain([("description", given.at("description"))])
        {
            let is_tunable = !["force_no_cache", "options", "plugin_name"].contains(&name);
            match self.values.known(&field).filter(|_| is_tunable) {
                Some(Value::Null) => {}
                Some(value) => drop(settings.insert(name.into(), value)),
                None => self.left.push(field.name()),
            }
        }
        let type_ = self
            .values
            .text(&given.at("plugin_name"))
            .filter(|_| type_ == "plugin")
            .unwrap_or(type_);
        Some(
            json!({ "path": path, "type": type_, "tune": (!settings.is_empty()).then_some(settings) }),
        )
    }

    /// Adds a write of `fields` without those in `skipped`, or notes that it cannot be carried over.
    fn write(&mut self, mount: &mut Value, path: Option<String>, fields: &Field, skipped: &[&str]) {
        let path = path.filter(|_| fields.value.is_object());
        match path.and_then(|path| Some((path, self.values.write(fields, skipped, self.draft)?))) {
            Some((path, maps)) => {
                let [data, from] = maps.map(|map| (!map.is_empty()).then_some(map));
                add_write(mount, json!({ "path": path, "data": data, "dataFrom": from }));
            }
            None => self.left.push(fields.name()),
        }
    }

    /// Adds a write for each item of a list, at `folder` and the item's field `key`.
    fn named_writes(&mut self, mount: &mut Value, list: &Field, folder: &str, key: &str) {
        for item in self.items(list) {
            let path = self.values.text(&item.at(key)).map(|name| format!("{folder}/{name}"));
            self.write(mount, path, &item, &[key]);
        }
    }

    fn auth(&mut self, given: &Field) -> Option<Value> {
        let mut mount = self.mount(given, "options")?;
        let type_ = mount["type"].as_str()?.to_owned();
        let config = given.at("config");
        let is_complete = |mount: &Value| mount["writes"][0].is_object() || !is_set(config.value);
        if is_set(config.value) {
            let path = if type_ == "aws" { "config/client" } else { "config" };
            self.write(&mut mount, Some(path.into()), &config, &[AWS_IDENTITY]);
        }
        if type_ == "kubernetes" && config.value["kubernetes_host"].is_null() && is_complete(&mount)
        {
            add_write(
                &mut mount,
                json!({ "path": "config", "data": { "kubernetes_host": "https://kubernetes.default.svc" } }),
            );
        }
        if is_set(&config.value[AWS_IDENTITY]) {
            self.write(&mut mount, Some("config/identity".into()), &config.at(AWS_IDENTITY), &[]);
        }
        let roles = match type_.as_str() {
            "token" => "roles",
            "cert" => "certs",
            _ => "role",
        };
        self.named_writes(&mut mount, &given.at("roles"), roles, "name");
        self.named_writes(&mut mount, &given.at("crossaccountrole"), "config/sts", "sts_account");
        for folder in ["users", "groups"] {
            if type_ == "userpass" {
                self.named_writes(&mut mount, &given.at(folder), folder, "username");
                continue;
            }
            for (name, fields) in self.entries(&given.at(folder)) {
                self.write(&mut mount, Some(format!("{folder}/{name}")), &fields, &[]);
            }
        }
        for (folder, mapping) in self.entries(&given.at("map")) {
            for (name, policy) in self.entries(&mapping) {
                match self.values.text(&policy) {
                    Some(value) => add_write(
                        &mut mount,
                        json!({ "path": format!("map/{folder}/{name}"), "data": { "value": value } }),
                    ),
                    None => self.left.push(policy.name()),
                }
            }
        }
        self.leave_others(
            given,
            "type path description options config roles crossaccountrole users groups map",
        );
        Some(mount)
    }

    fn engine(&mut self, given: &Field) -> Option<Value> {
        let options = self.values.plain(&given.at("options"))?;
        let mut mount = self.mount(given, "config")?;
        mount["options"] = options;
        let type_ = mount["type"].as_str()?.to_owned();
        for (folder, list) in self.entries(&given.at("configuration")) {
            for item in self.items(&list) {
                let name = item.at("name");
                let path = match name.value {
                    Value::Null => Some(folder.to_owned()),
                    _ => self.values.text(&name).map(|name| format!("{folder}/{name}")),
                };
                let fields = item.value.as_object().cloned().unwrap_or_default();
                let endpoint = Endpoint::of(&type_, path.as_deref().unwrap_or_default(), &fields);
                let is_root = type_ == "pki" && folder == "root/generate";
                let is_stored_secret =
                    ["kv", "kv-v2", "generic"].contains(&&*type_) && folder != "config";
                let is_once = matches!(endpoint, Endpoint::MakesKey(_))
                    || ONE_TIME.iter().any(|key| is_on(&item.value[key]));
                if is_stored_secret || is_once && !is_root {
                    self.one_time.push(item.name());
                    continue;
                }
                self.write(&mut mount, path.clone(), &item, &[&["name"], &ONE_TIME[..]].concat());
                let writes = mount["writes"].as_array_mut().into_iter().flatten();
                for write in writes.filter(|write| is_root && write["path"] == json!(path)) {
                    write["unlessListed"] = "issuers".into();
                }
            }
        }
        self.leave_others(given, "type path description options config configuration plugin_name");
        Some(mount)
    }
}

fn merge(into: &mut Value, more: &Value) {
    for (name, value) in more.as_object().into_iter().flatten() {
        into[name] = value.clone();
    }
}

/// Adds a write to a mount. The operator takes each path once, so a second write to a path adds its fields to the first.
fn add_write(mount: &mut Value, write: Value) {
    let Some(writes) = mount["writes"].as_array_mut() else {
        return mount["writes"] = json!([write]);
    };
    match writes.iter_mut().find(|first| first["path"] == write["path"]) {
        Some(first) => {
            ["data", "dataFrom"].into_iter().for_each(|map| merge(&mut first[map], &write[map]))
        }
        None => writes.push(write),
    }
}
