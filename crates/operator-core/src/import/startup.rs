//! Works out what a container would do at its start, up to the command line of its server. Nothing is run.
//!
//! Every command of a script counts, whatever its conditions, and the first one that starts a server ends the reading.
//! Values are strings, in which a placeholder stands for a Secret's key or for something that cannot be known.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::{Container, KeyToPath, PodSpec, SecretKeySelector};
use regex_lite::{Captures, Regex};

use super::objects::{Objects, named};
use super::shell::{self, Command, Piece, Word};

/// Stands for what cannot be known. Both placeholders are from Unicode's private area, which no configuration holds.
pub const UNKNOWN: &str = "\u{e000}";
const SECRET: char = '\u{e001}';

/// Scripts may call each other in a circle, or double a value on each line, so these bound the work.
const DEEPEST: u8 = 8;
const MOST_COMMANDS: u32 = 20_000;
const LONGEST_VALUE: usize = 1 << 20;

/// Words that may stand before the program that really runs.
const PRELUDES: &str = "if then else elif do { ! exec export local readonly env -- tini dumb-init \
                        docker-entrypoint.sh";

fn secret_mark(name: &str, key: &str) -> String {
    format!("{SECRET}{name}/{key}{SECRET}")
}

/// The key of a Secret, if the value is exactly that.
pub fn as_secret(value: &str) -> Option<SecretKeySelector> {
    let inside = value.trim().strip_prefix(SECRET)?.strip_suffix(SECRET)?;
    let (name, key) = inside.split_once('/').filter(|_| is_known(inside))?;
    Some(SecretKeySelector { name: name.into(), key: key.into(), optional: None })
}

/// Whether the value has no placeholder in it.
pub fn is_known(value: &str) -> bool {
    !value.contains(SECRET) && !value.contains(UNKNOWN)
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A volume's name and a path in it. The name is empty for a file of the image.
type Place = (String, String);

/// How to recognise the server that a container starts.
pub struct Program {
    /// The file names that the server may have.
    pub names: &'static [&'static str],
    /// The working folder of its images.
    pub folder: &'static str,
    /// Does to a container's command and arguments what the entrypoint of its image would do.
    pub entrypoint: fn(&Container, &mut Vec<String>),
}

/// A container at the moment when it starts its server.
pub struct Startup<'a> {
    objects: &'a Objects,
    pod: &'a PodSpec,
    program: &'a Program,
    /// The container.
    pub container: &'a Container,
    variables: BTreeMap<String, Vec<String>>,
    written: BTreeMap<Place, String>,
    /// The variables that the arguments and the scripts refer to.
    pub used: BTreeSet<String>,
    /// The text of every script that was read.
    pub scripts: String,
    /// The server's program and arguments. It is empty if none was found.
    pub command_line: Vec<String>,
    commands: u32,
}

impl<'a> Startup<'a> {
    /// Reads the pod's init containers, for the files that they write, and then this container.
    pub fn of(
        objects: &'a Objects,
        pod: &'a PodSpec,
        container: &'a Container,
        program: &'a Program,
    ) -> Self {
        let mut startup = Self {
            objects,
            pod,
            program,
            container,
            variables: BTreeMap::new(),
            written: BTreeMap::new(),
            used: BTreeSet::new(),
            scripts: String::new(),
            command_line: Vec::new(),
            commands: 0,
        };
        for each in pod.init_containers.iter().flatten().chain([container]) {
            startup.container = each;
            startup.command_line.clear();
            startup.start();
        }
        startup
    }

    fn start(&mut self) {
        let container = self.container;
        self.set_environment();
        let given = container.command.iter().chain(&container.args).flatten();
        let mut words: Vec<_> = given.map(|word| self.expand_as_kubelet(word)).collect();
        (self.program.entrypoint)(container, &mut words);
        self.execute(&words, None, 0);
    }

    fn set_environment(&mut self) {
        self.variables.clear();
        for source in self.container.env_from.iter().flatten() {
            let reference = source.config_map_ref.as_ref();
            let map = reference.and_then(|map| named(&self.objects.config_maps, &map.name));
            for (key, value) in map.iter().flat_map(|map| &map.data).flatten() {
                let name = format!("{}{key}", source.prefix.as_deref().unwrap_or_default());
                self.variables.insert(name, vec![value.clone()]);
            }
        }
        for variable in self.container.env.iter().flatten() {
            let value = match &variable.value_from {
                None => Some(self.expand_as_kubelet(variable.value.as_deref().unwrap_or_default())),
                Some(from) => match (&from.secret_key_ref, &from.config_map_key_ref) {
                    (Some(secret), _) => Some(secret_mark(&secret.name, &secret.key)),
                    (_, Some(map)) => self.objects.config_map_value(&map.name, &map.key),
                    _ => None,
                },
            };
            self.variables.insert(variable.name.clone(), vec![value.unwrap_or(UNKNOWN.into())]);
        }
    }

    /// A variable's value. One that is set nowhere else must be a key of the Secret in `envFrom`, if there is just one.
    pub fn variable(&self, name: &str) -> Option<String> {
        self.variables.get(name).map(|items| items.join(" ")).or_else(|| {
            let sources = self.container.env_from.iter().flatten();
            let mut secrets = sources.filter_map(|from| Some((from.secret_ref.as_ref()?, from)));
            let (secret, from) = secrets.next().filter(|_| secrets.next().is_none())?;
            let key = name.strip_prefix(from.prefix.as_deref().unwrap_or_default())?;
            Some(secret_mark(&secret.name, key))
        })
    }

    /// The names of all variables that are set, without those of a Secret in `envFrom`.
    pub fn variable_names(&self) -> impl Iterator<Item = &str> {
        self.variables.keys().map(String::as_str).filter(|name| *name != "@")
    }

    /// Replaces `$(NAME)` and `$$`, as the kubelet does in arguments and variables.
    fn expand_as_kubelet(&mut self, text: &str) -> String {
        let Ok(pattern) = Regex::new(r"\$\$|\$\(([A-Z_][A-Z0-9_]*|[a-z0-9]+_\w+)\)") else {
            return UNKNOWN.into();
        };
        let replace = |found: &Captures| {
            let Some(name) = found.get(1) else { return "$".into() };
            self.used.insert(name.as_str().into());
            self.variable(name.as_str()).unwrap_or_else(|| found[0].into())
        };
        bounded(pattern.replace_all(text, replace).into())
    }

    /// The volume that holds a path, and the path in it.
    pub fn place(&self, path: &str) -> Place {
        let folder = self.container.working_dir.as_deref().unwrap_or(self.program.folder);
        let path = std::path::Path::new(folder).join(path);
        let mounts = self.container.volume_mounts.iter().flatten();
        let inside =
            mounts.filter_map(|mount| Some((mount, path.strip_prefix(&mount.mount_path).ok()?)));
        let Some((mount, rest)) = inside.min_by_key(|(_, rest)| rest.components().count()) else {
            return (String::new(), path.display().to_string());
        };
        let whole = format!("{}/{}", mount.sub_path.as_deref().unwrap_or_default(), rest.display());
        (mount.name.clone(), whole.trim_matches('/').into())
    }

    /// What a file holds when the server starts.
    pub fn read(&self, path: &str) -> Option<String> {
        let place = self.place(path);
        if let Some(text) = self.written.get(&place) {
            return Some(text.clone());
        }
        let key = |items: &Option<Vec<KeyToPath>>| match items {
            Some(items) => Some(items.iter().find(|item| item.path == place.1)?.key.clone()),
            None => Some(place.1.clone()),
        };
        let volume = self.pod.volumes.iter().flatten().find(|volume| volume.name == place.0)?;
        let projected = || volume.projected.iter().flat_map(|all| &all.sources).flatten();
        let maps = projected().filter_map(|source| source.config_map.as_ref());
        let maps = maps.map(|map| (&map.name, &map.items));
        let mut maps = maps.chain(volume.config_map.iter().map(|map| (&map.name, &map.items)));
        let secrets = projected().filter_map(|source| source.secret.as_ref());
        let own =
            volume.secret.iter().filter_map(|own| Some((own.secret_name.as_ref()?, &own.items)));
        let mut secrets = secrets.map(|secret| (&secret.name, &secret.items)).chain(own);
        maps.find_map(|(name, items)| self.objects.config_map_value(name, &key(items)?))
            .or_else(|| secrets.find_map(|(name, items)| Some(secret_mark(name, &key(items)?))))
    }

    fn write(&mut self, path: &str, text: &str, appends: bool) {
        let before = self.read(path).filter(|_| appends).unwrap_or_default();
        // A placeholder for a whole file must not run into the first line that is added.
        let gap = if as_secret(&before).is_some() { "\n" } else { "" };
        self.written.insert(self.place(path), bounded(before + gap + text));
    }

    /// Returns what the script's last command prints.
    fn run(&mut self, script: &str, depth: u8) -> String {
        let mut printed = UNKNOWN.to_owned();
        for command in shell::parse(script) {
            self.commands += 1;
            if !self.command_line.is_empty() || depth > DEEPEST || self.commands > MOST_COMMANDS {
                break;
            }
            if !command.words.is_empty() || command.input.is_some() {
                printed = self.run_command(&command, depth);
            }
        }
        printed
    }

    fn run_command(&mut self, command: &Command, depth: u8) -> String {
        let mut words: Vec<_> =
            command.words.iter().flat_map(|word| self.expand(word, depth)).collect();
        if command.is_array && !words.is_empty() {
            let name = words.remove(0);
            let items = self.variables.entry(name.trim_end_matches(['+', '=']).into()).or_default();
            if !name.ends_with("+=") {
                items.clear();
            }
            items.extend(words);
            if items.iter().map(|item| item.len() + 1).sum::<usize>() > LONGEST_VALUE {
                *items = vec![UNKNOWN.into()];
            }
            return String::new();
        }
        let mut whole = |word: &Option<Word>| Some(self.expand(word.as_ref()?, depth).join(" "));
        let (input, document, output) =
            (whole(&command.input), whole(&command.document), whole(&command.output));
        let input = document.or_else(|| self.read(&input?));
        let printed = self.execute(&words, input, depth).unwrap_or(format!("{UNKNOWN}\n"));
        if let Some(path) = output {
            self.write(&path, &printed, command.appends);
        }
        printed
    }

    fn expand(&mut self, word: &Word, depth: u8) -> Vec<String> {
        let mut text = String::new();
        for piece in word {
            text += &match piece {
                Piece::Text(text) => text.clone(),
                Piece::Unknown => UNKNOWN.into(),
                Piece::Output(script) => self.run(script, depth + 1).trim_end_matches('\n').into(),
                Piece::Variable { name, default, quoted } => {
                    self.used.insert(name.clone());
                    let value =
                        self.variable(name).filter(|value| !value.is_empty() || default.is_none());
                    let value = value.or_else(|| default.clone()).unwrap_or(UNKNOWN.into());
                    match self.variables.get(name) {
                        _ if word.len() > 1 => value,
                        _ if !quoted => {
                            return value.split_whitespace().map(String::from).collect();
                        }
                        Some(items) if items.len() != 1 => return items.clone(),
                        _ => value,
                    }
                }
            };
            text = bounded(text);
        }
        vec![text]
    }

    /// Returns what the command prints, if that can be known.
    fn execute(
        &mut self,
        mut words: &[String],
        input: Option<String>,
        depth: u8,
    ) -> Option<String> {
        while let [first, rest @ ..] = words {
            match first.split_once('=') {
                // A script that may read a password from a file still has the one from its variable.
                Some((name, UNKNOWN))
                    if self.variable(name).is_some_and(|old| as_secret(&old).is_some()) => {}
                Some((name, value)) => drop(self.variables.insert(name.into(), vec![value.into()])),
                None if PRELUDES.split(' ').any(|word| word == file_name(first)) => {}
                None => break,
            }
            words = rest;
        }
        let [program, arguments @ ..] = words else { return input };
        let mut operands = arguments.iter().filter(|word| !word.starts_with('-'));
        match file_name(program) {
            name if self.program.names.contains(&name) => self.command_line = words.to_vec(),
            "sh" | "bash" | "ash" | "dash" | "." | "source" => {
                let is_inline = |word: &String| word.starts_with('-') && word.contains('c');
                let mut operands = operands.filter(|word| *word != "pipefail");
                let first = operands.next()?;
                let is_inline = arguments.iter().take_while(|word| *word != first).any(is_inline);
                let script = if is_inline { first.clone() } else { self.read(first)? };
                let given = arguments.iter().skip_while(|word| *word != first);
                self.call(
                    &script,
                    given.skip(1 + usize::from(is_inline)).cloned().collect(),
                    depth,
                );
            }
            "cp" | "mv" => {
                let target = operands.next_back()?;
                for source in operands {
                    let text = self.read(source).unwrap_or(UNKNOWN.into());
                    self.write(target, &text, false);
                    // The target may be a folder.
                    self.write(&format!("{target}/{}", file_name(source)), &text, false);
                }
            }
            "sed" if arguments.iter().any(|word| word.starts_with("-i")) => {
                self.write(arguments.last()?, &format!("\n{UNKNOWN}\n"), true);
            }
            "cat" if arguments.is_empty() => return input,
            "cat" => return operands.map(|path| self.read(path)).collect(),
            "echo" => return Some(echo(arguments)),
            "printf" => return printf(arguments),
            _ => self.call(&self.read(program)?, arguments.to_vec(), depth),
        }
        None
    }

    fn call(&mut self, script: &str, arguments: Vec<String>, depth: u8) {
        if self.scripts.len() < LONGEST_VALUE {
            self.scripts += script;
        }
        self.variables.insert("@".into(), arguments);
        self.run(script, depth + 1);
    }
}

fn bounded(value: String) -> String {
    if value.len() > LONGEST_VALUE { UNKNOWN.into() } else { value }
}

fn echo(arguments: &[String]) -> String {
    match arguments {
        [flag, rest @ ..] if flag == "-e" => rest.join(" ").replace("\\n", "\n") + "\n",
        [flag, rest @ ..] if flag == "-n" => rest.join(" "),
        _ => arguments.join(" ") + "\n",
    }
}

fn printf(arguments: &[String]) -> Option<String> {
    let (format, values) = arguments.split_first()?;
    let format = format.replace("\\n", "\n");
    let parts: Vec<_> = format.split("%s").collect();
    let is_plain = parts.len() == values.len() + 1 && parts.iter().all(|part| !part.contains('%'));
    let values = values.iter().map(String::as_str).chain([""]);
    is_plain.then(|| parts.iter().zip(values).flat_map(|(part, value)| [*part, value]).collect())
}
