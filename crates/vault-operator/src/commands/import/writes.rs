//! Turns one entry of bank-vaults' `externalConfig` into the fields of a write to Vault, with each credential taken from a
//! Secret. A write is carried over whole or not at all, since many paths of Vault reset the fields that are not given.

use operator_core::import::{Startup, as_secret, is_known};
use serde_json::{Map, Value, json};

use super::bank_vaults::{expand, is_set, whole_variable};
use super::draft::Draft;
use super::origin::printable;
use super::secrets::is_secret;

/// A value in bank-vaults' resource, and the keys and positions that lead to it.
#[derive(Clone)]
pub struct Field<'a> {
    pub value: &'a Value,
    pub path: Vec<Value>,
}

impl<'a> Field<'a> {
    fn child(&self, step: Value, value: &'a Value) -> Self {
        Self { value, path: self.path.iter().cloned().chain([step]).collect() }
    }

    pub fn at(&self, key: &str) -> Self {
        self.child(key.into(), &self.value[key])
    }

    pub fn items(&self) -> Vec<Self> {
        let items = self.value.as_array().into_iter().flatten().enumerate();
        items.map(|(position, item)| self.child(position.into(), item)).collect()
    }

    pub fn entries(&self) -> Vec<(&'a str, Self)> {
        let entries = self.value.as_object().into_iter().flatten();
        entries.map(|(key, _)| (key.as_str(), self.at(key))).collect()
    }

    /// The entries that are set, apart from the `known` ones, whose keys are separated by spaces.
    pub fn others(&self, known: &str) -> Vec<Self> {
        let is_other = |key: &str| !known.split_whitespace().any(|each| each == key);
        let entries = self.entries().into_iter();
        entries
            .filter(|(key, field)| is_other(key) && is_set(field.value))
            .map(|entry| entry.1)
            .collect()
    }

    /// The path for a note, such as `externalConfig.auth[0].roles[1]`.
    pub fn name(&self) -> String {
        let step =
            |step: &Value| step.as_str().map_or(format!("[{step}]"), |key| format!(".{key}"));
        self.path.iter().skip(1).map(step).collect::<String>().trim_start_matches('.').into()
    }
}

/// Works out values as bank-vaults' configurer would.
pub struct Values<'a> {
    /// A container with the configurer's variables.
    pub configurer: Startup<'a>,
    /// The list of those variables.
    pub variables: Field<'a>,
}

/// Where the value of one field of a write comes from.
enum Source {
    Plain(Value),
    Secret(Value),
    /// It is a credential at this path of bank-vaults' resource.
    Copy(Vec<Value>),
}

impl Values<'_> {
    fn expanded(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => expand(text, |name| printable(&self.configurer, name)).into(),
            Value::Array(items) => items.iter().map(|item| self.expanded(item)).collect(),
            Value::Object(fields) => {
                fields.iter().map(|(key, value)| (key.clone(), self.expanded(value))).collect()
            }
            other => other.clone(),
        }
    }

    /// The value with its templates filled in, if they all can be.
    pub fn known(&self, field: &Field) -> Option<Value> {
        Some(self.expanded(field.value)).filter(|value| is_known(&value.to_string()))
    }

    /// Likewise for a name or a path, which must not be empty.
    pub fn text(&self, field: &Field) -> Option<String> {
        match self.known(field)? {
            Value::String(text) => Some(text).filter(|text| !text.is_empty()),
            other => other.is_number().then(|| other.to_string()),
        }
    }

    /// Likewise for a map that cannot take values from a Secret, and so must hold no credential.
    pub fn plain(&self, field: &Field) -> Option<Value> {
        self.known(field).filter(|value| !is_secret("", value))
    }

    fn source(&self, name: &str, field: &Field) -> Option<Source> {
        let value = self.expanded(field.value);
        if let Some(secret) = value.as_str().and_then(as_secret) {
            return Some(Source::Secret(json!(secret)));
        }
        if is_known(&value.to_string()) && !is_secret(name, &value) {
            return Some(Source::Plain(value));
        }
        let given = match field.value.as_str().and_then(whole_variable) {
            None => field.clone(),
            Some(variable) => {
                let mut all = self.variables.items().into_iter();
                all.rfind(|each| each.value["name"] == variable)?.at("value")
            }
        };
        let is_final = |text: &str| !text.contains("${") && !text.contains("$(");
        let can_copy = given.value.is_i64() || given.value.as_str().is_some_and(is_final);
        can_copy.then_some(Source::Copy(given.path))
    }

    /// The `data` and `dataFrom` for the entries of `fields`, without those in `skipped`.
    pub fn write(
        &self,
        fields: &Field,
        skipped: &[&str],
        draft: &mut Draft,
    ) -> Option<[Map<String, Value>; 2]> {
        let entries = fields.entries().into_iter().filter(|(name, _)| !skipped.contains(name));
        let sources = entries.map(|(name, field)| Some((name, self.source(name, &field)?)));
        let [mut data, mut from] = [Map::new(), Map::new()];
        for (name, source) in sources.collect::<Option<Vec<_>>>()? {
            match source {
                Source::Plain(value) => data.insert(name.into(), value),
                Source::Secret(key) => from.insert(name.into(), key),
                Source::Copy(path) => from.insert(name.into(), draft.copy(name, path)),
            };
        }
        Some([data, from])
    }
}
