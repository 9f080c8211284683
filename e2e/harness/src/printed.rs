//! Runs an operator's `import` command, and takes apart what it prints.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::Reader;

/// Where the commands of a move come from.
#[derive(Clone, Copy, PartialEq)]
pub enum Guide {
    /// The page "Moving to Deckhand".
    Page,
    /// What the `import` command prints.
    Printed,
}

/// What an `import` command has printed.
pub struct Printed {
    /// The last object of the manifest, as the API server would store it.
    pub manifest: Value,
    /// The notes and the steps.
    pub text: String,
}

impl Printed {
    /// Runs `command`, such as `redis-operator import old`, and leaves the manifest in `file`.
    pub async fn by(reader: &Reader<'_>, command: &str, file: &str) -> Result<Self> {
        let text = reader.types(&format!("{{ {command} >{file}; }} 2>&1")).await?;
        let stored =
            reader.types(&format!("kubectl apply -f {file} --dry-run=server -o json")).await?;
        let stored: Value = serde_json::from_str(&stored)?;
        let last = stored["items"].as_array().and_then(|items| items.last());
        Ok(Self { manifest: last.unwrap_or(&stored).clone(), text })
    }

    /// Fails unless the spec has each of `expected`'s values at its key, a JSON pointer. Null stands for no field.
    pub fn assert_spec(&self, expected: &Value) -> Result<()> {
        for (path, value) in expected.as_object().into_iter().flatten() {
            let found = self.manifest["spec"].pointer(path).unwrap_or(&Value::Null);
            ensure!(found == value, "{path} is {found}");
        }
        Ok(())
    }

    /// The commands of the step whose first line has `words`.
    pub fn commands(&self, words: &str) -> Result<String> {
        let is_step = |paragraph: &&str| {
            let first = paragraph.lines().next().unwrap_or_default();
            first.starts_with(|letter: char| letter.is_ascii_digit()) && first.contains(words)
        };
        let step = self
            .text
            .split("\n\n")
            .find(is_step)
            .with_context(|| format!("no step says {words:?}:\n{}", self.text))?;
        Ok(step
            .lines()
            .filter_map(|line| line.strip_prefix("      "))
            .collect::<Vec<_>>()
            .join("\n"))
    }
}
