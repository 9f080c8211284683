//! What an `import` command prints: a manifest, notes on what it does not carry over, and the steps for the user to take.

use std::collections::BTreeSet;
use std::fmt;
use std::io::Write;

use anyhow::{Context, Result, ensure};
use kube::Resource;
use serde_json::{Value, json};

const WIDTH: usize = 110;

/// All that the command prints.
pub struct Proposal {
    /// The new resource, or an array of the objects that it needs and then the resource.
    pub manifest: Value,
    /// What the user does, in order.
    pub steps: Vec<Step>,
    /// What is not carried over, or works differently.
    pub notes: Notes,
}

/// One thing for the user to do.
pub struct Step {
    /// What to do, and why. Tests find a step by its first words.
    pub text: String,
    /// Lines for bash.
    pub commands: Vec<String>,
}

/// What is not carried over, or works differently. A note names a setting, and never quotes its value.
#[derive(Default)]
pub struct Notes(pub Vec<String>);

impl Notes {
    /// Adds a note.
    pub fn add(&mut self, text: impl Into<String>) {
        self.0.push(text.into());
    }

    /// Adds a note that lists `names` after `about`, if there are any.
    pub fn add_each(&mut self, about: &str, names: impl IntoIterator<Item = impl Into<String>>) {
        let names: BTreeSet<String> = names.into_iter().map(Into::into).collect();
        if !names.is_empty() {
            self.add(format!("{about}: {}.", Vec::from_iter(names).join(", ")));
        }
    }
}

/// The manifest of a resource of kind `K`, without the fields of `spec` that are null.
///
/// Empty objects are left out of the objects at the JSON pointers `tidy`, in that order. Elsewhere an empty object may
/// mean something, such as a selector of all pods.
pub fn manifest<K>(namespace: &str, name: &str, spec: Value, tidy: &[&str]) -> Value
where
    K: Resource<DynamicType = ()>,
{
    let mut spec = crate::text::without_nulls(spec);
    for path in tidy {
        if let Some(Value::Object(fields)) = spec.pointer_mut(path) {
            fields.retain(|_, value| *value != json!({}));
        }
    }
    let metadata = json!({ "name": name, "namespace": namespace });
    json!({ "apiVersion": K::api_version(&()), "kind": K::kind(&()), "metadata": metadata, "spec": spec })
}

/// The new resource's name, of at most `longest` characters: the one `given` with `--name`, or else a free one like `base`.
///
/// `begun` is a resource that already imports from this source. It keeps its name, so that a second run prints the same
/// again. `collision` says what a resource with some name would clash with.
pub fn choose_name(
    given: Option<&str>,
    base: &str,
    begun: Option<String>,
    longest: usize,
    collision: impl Fn(&str) -> Option<String>,
) -> Result<String> {
    let Some(given) = given else {
        let base = format!("{:.*}", longest - "-new99".len(), base.replace('.', "-"));
        let base = base.trim_end_matches('-');
        let numbered = (2..100).map(|number| format!("{base}-new{number}"));
        let mut candidates = [base.into(), format!("{base}-new")].into_iter().chain(numbered);
        return begun
            .or_else(|| candidates.find(|name| collision(name).is_none()))
            .context("found no free name. Give one with --name");
    };
    ensure!(
        given.len() <= longest && !given.contains('.') && crate::dns::is_object_name(given),
        "--name must be at most {longest} lower-case letters, digits and inner hyphens"
    );
    let taken = collision(given).filter(|_| begun.as_deref() != Some(given));
    ensure!(taken.is_none(), "--name {given} collides with {}", taken.unwrap_or_default());
    Ok(given.into())
}

/// A word of a shell that stands for exactly this text.
pub fn quoted(text: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_./=,:".contains(letter);
    if !text.is_empty() && text.chars().all(is_plain) {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

/// Writes the `kubectl` commands of steps, for the namespace that it holds.
#[derive(Clone, Copy)]
pub struct Kubectl<'a>(pub &'a str);

impl Kubectl<'_> {
    /// The command with these arguments.
    pub fn with(self, arguments: impl AsRef<str>) -> String {
        format!("kubectl -n {} {}", self.0, arguments.as_ref())
    }

    /// A pipeline that prints a key of a Secret.
    pub fn print_key(self, secret: &str, key: &str) -> String {
        let path = quoted(&format!("{{.data.{}}}", key.replace('.', r"\.")));
        self.with(format!("get secret {secret} -o jsonpath={path} | base64 -d"))
    }

    /// Creates a Secret from pairs of a key and a command that prints its value. So no value is in an argument.
    pub fn create_secret(
        self,
        name: &str,
        keys: impl IntoIterator<Item = (impl fmt::Display, String)>,
    ) -> String {
        let files = keys.into_iter().map(|(key, print)| format!("--from-file={key}=<({print})"));
        let create = self.with(format!("create secret generic {name}"));
        std::iter::once(create).chain(files).collect::<Vec<_>>().join(" \\\n  ")
    }

    /// Commands that ask the user for values, and create a Secret of them. Each item is a key and its prompt. A value is
    /// in no argument, and in no line of the shell's history.
    pub fn ask_for_secret(self, name: &str, keys: &[(String, String)]) -> Vec<String> {
        let numbered = || keys.iter().enumerate();
        let ask = numbered().map(|(index, (_, prompt))| {
            format!("IFS= read -rsp {} password{index}", quoted(&format!("{prompt}: ")))
        });
        let values =
            numbered().map(|(index, (key, _))| (key, format!(r#"printf %s "$password{index}""#)));
        ask.chain([self.create_secret(name, values)]).collect()
    }
}

impl Proposal {
    /// Prints the manifest on standard output, and the notes and the steps on standard error.
    pub fn print(&self) -> Result<()> {
        let one = std::slice::from_ref(&self.manifest);
        let objects = self.manifest.as_array().map_or(one, Vec::as_slice);
        let documents: Result<Vec<_>, _> = objects.iter().map(serde_saphyr::to_string).collect();
        std::io::stdout().write_all(documents?.join("---\n").as_bytes())?;
        Ok(std::io::stderr().write_all(self.to_string().as_bytes())?)
    }
}

/// Writes a paragraph that starts with `mark`, and whose other lines are indented to match.
fn paragraph(formatter: &mut fmt::Formatter<'_>, mark: &str, text: &str) -> fmt::Result {
    let mut line = mark.to_owned();
    for word in text.split(' ') {
        if line.len() + word.len() > WIDTH {
            writeln!(formatter, "{line}")?;
            line = " ".repeat(mark.len());
        }
        line = line + " " + word;
    }
    writeln!(formatter, "{line}")
}

/// The notes and the steps. Only the commands are indented by six spaces.
impl fmt::Display for Proposal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "\nNot carried over, or different:\n")?;
        for note in &self.notes.0 {
            paragraph(formatter, "-", note)?;
        }
        writeln!(formatter, "\nSteps:")?;
        for (index, step) in self.steps.iter().enumerate() {
            writeln!(formatter)?;
            paragraph(formatter, &format!("{}.", index + 1), &step.text)?;
            for line in step.commands.iter().flat_map(|command| command.lines()) {
                writeln!(formatter, "      {line}")?;
            }
        }
        Ok(())
    }
}
