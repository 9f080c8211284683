//! A Vault server's configuration as a tree that can be edited and written out again. Comments are not kept, since one
//! may hold a credential.

use std::fmt;

use operator_core::import::UNKNOWN;
use serde_json::Value;

use crate::resources::hcl::json;
use crate::resources::hcl::syntax::{self, Item};

/// A setting such as `ui = true`, or a block such as `listener "tcp" { }`.
#[derive(Clone, Debug, Default)]
pub struct Setting {
    /// In lower case if this is at the top of the file, where Vault ignores the case.
    pub name: String,
    pub labels: Vec<String>,
    /// Null for a block. A value that could not be worked out is a string with a placeholder in it.
    pub value: Value,
    /// The settings of a block.
    pub body: Vec<Setting>,
}

/// Reads HCL or JSON, and passes each string through `expand`. An error completes the sentence "The file ...".
pub fn parse(source: &str, expand: &dyn Fn(&str) -> String) -> Result<Vec<Setting>, String> {
    let mut source = source.trim_start_matches('\u{feff}').replace("\r\n", "\n") + "\n";
    if syntax::is_json(&source) {
        source = json::to_hcl(&source)?;
    }
    let settings = syntax::parse(&source)?.0.into_iter();
    Ok(settings.map(|item| Setting { name: item.name(), ..Setting::of(&item, expand) }).collect())
}

fn value(given: &syntax::Value, expand: &dyn Fn(&str) -> String) -> Value {
    match given {
        syntax::Value::Literal(written) => match serde_json::from_str(written) {
            Ok(Value::String(text)) => expand(&text).into(),
            parsed => parsed.unwrap_or(UNKNOWN.into()),
        },
        syntax::Value::List(items) => items.iter().map(|item| value(item, expand)).collect(),
        syntax::Value::Object(_) => UNKNOWN.into(),
    }
}

impl Setting {
    fn of(item: &Item, expand: &dyn Fn(&str) -> String) -> Self {
        let mut keys = item.keys.iter().map(|key| syntax::unquoted(key));
        let is_block = matches!(item.value, syntax::Value::Object(_));
        Self {
            name: keys.next().unwrap_or_default(),
            labels: keys.collect(),
            value: if is_block { Value::Null } else { value(&item.value, expand) },
            body: item.body().iter().map(|inner| Self::of(inner, expand)).collect(),
        }
    }

    /// The type of a block, in lower case.
    pub fn label(&self) -> String {
        self.labels.first().map(|label| label.to_lowercase()).unwrap_or_default()
    }

    /// The value as text.
    pub fn text(&self) -> String {
        self.value.as_str().map_or_else(|| self.value.to_string(), str::to_owned)
    }

    /// The text of a setting of this block. If the name is set several times, the last counts, as in Vault.
    pub fn get(&self, name: &str) -> Option<String> {
        self.body.iter().rfind(|inner| inner.name.eq_ignore_ascii_case(name)).map(Self::text)
    }

    /// Whether this block turns the switch on.
    pub fn has(&self, switch: &str) -> bool {
        self.get(switch).and_then(|text| operator_core::text::parse_bool(&text)) == Some(true)
    }

    /// This block without the settings that have these names, which are separated by spaces.
    pub fn without(&self, names: &str) -> Self {
        let mut block = self.clone();
        block.body.retain(|inner| !names.split_whitespace().any(|name| inner.name == name));
        block
    }
}

/// Writes HCL.
impl fmt::Display for Setting {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, labels, value, body } = self;
        formatter.write_str(&if syntax::is_word(name) {
            name.clone()
        } else {
            syntax::quoted(name)
        })?;
        if !value.is_null() {
            return writeln!(formatter, " = {}", value.to_string().replace("${", "\\u0024{"));
        }
        labels.iter().try_for_each(|label| write!(formatter, " {}", syntax::quoted(label)))?;
        writeln!(formatter, " {{")?;
        for line in body.iter().map(Self::to_string).collect::<String>().lines() {
            writeln!(formatter, "  {line}")?;
        }
        writeln!(formatter, "}}")
    }
}
