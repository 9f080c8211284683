//! Reads a server's file and arguments into directives, in the order in which Redis applies them.

use k8s_openapi::api::core::v1::{Container, PodSpec};
use operator_core::import::{Objects, Program, Startup, UNKNOWN, as_secret, is_known};

use crate::model::config::{canonical, split};
use crate::names::{PORT, SENTINEL_PORT};

const PROGRAM: Program = Program {
    names: &["redis-server", "valkey-server", "redis-sentinel", "valkey-sentinel"],
    folder: "/data",
    entrypoint,
};

/// The entrypoint of the official images puts the server before its options or its file.
fn entrypoint(container: &Container, words: &mut Vec<String>) {
    let image = container.image.as_deref().unwrap_or_default();
    let name = image.rsplit('/').next().and_then(|name| name.split([':', '@']).next());
    let flavor = name.filter(|name| ["redis", "valkey"].contains(name));
    let is_argument = |word: &String| word.starts_with('-') || word.ends_with(".conf");
    if let Some(flavor) =
        flavor.filter(|_| !image.contains("bitnami") && words.first().is_none_or(is_argument))
    {
        words.insert(0, format!("{flavor}-server"));
    }
}

/// Files may include each other in a circle, so no more than this many are read.
const MOST_FILES: usize = 64;

/// A Redis, a Valkey or a Sentinel in one container.
pub struct Server<'a> {
    pub startup: Startup<'a>,
    /// Each directive's canonical name and its words.
    pub directives: Vec<(String, Vec<String>)>,
    /// The parts of the configuration that could not be read, in words that quote none of it.
    pub unread: Vec<String>,
    pub is_sentinel: bool,
    files: usize,
}

impl<'a> Server<'a> {
    /// `None` if the container runs something else.
    pub fn of(objects: &'a Objects, pod: &'a PodSpec, container: &'a Container) -> Option<Self> {
        let startup = Startup::of(objects, pod, container, &PROGRAM);
        let words = startup.command_line.clone();
        let image = container.image.as_deref()?.rsplit('/').next()?.split([':', '@']).next()?;
        let mut server = Self {
            startup,
            directives: Vec::new(),
            unread: Vec::new(),
            is_sentinel: false,
            files: 0,
        };
        if let Some((program, arguments)) = words.split_first() {
            server.is_sentinel = program.ends_with("sentinel");
            server.read_arguments(arguments);
            server.is_sentinel |= server.last("sentinel").is_some();
            return Some(server);
        }
        // An image whose entrypoint starts the server is known by its name, or by its port.
        let mut ports = container.ports.iter().flatten();
        let has_port =
            ports.any(|port| [PORT, SENTINEL_PORT].map(i32::from).contains(&port.container_port));
        let is_of_server = ["redis", "valkey"].contains(&image.trim_end_matches("-sentinel"));
        server.is_sentinel = image.ends_with("sentinel") || container.name.contains("sentinel");
        server
            .unread
            .push(format!("whatever the image or the script of container {} sets", container.name));
        (has_port || is_of_server && container.command.is_none()).then_some(server)
    }

    fn read_arguments(&mut self, arguments: &[String]) {
        let mut arguments = arguments.iter().peekable();
        if let Some(file) = arguments.next_if(|word| !word.starts_with("--")) {
            self.read_file(file);
        }
        while let Some(option) = arguments.next() {
            // An option and its value may come as one argument, which is then split like a line.
            let (name, mut words) = line(option.strip_prefix("--").unwrap_or(UNKNOWN));
            // As in Redis 7, the first value may itself start with two hyphens, as a password might.
            if words.is_empty() && name != "save" && name != "sentinel" {
                words.extend(arguments.next().cloned());
            }
            while let Some(word) = arguments.next_if(|word| !word.starts_with("--")) {
                words.push(word.clone());
            }
            self.apply(name, words, "the server's arguments");
        }
    }

    fn read_file(&mut self, path: &str) {
        self.files += 1;
        let Some(text) = self.text_of(path).filter(|_| self.files <= MOST_FILES) else { return };
        for text in text.lines().map(str::trim) {
            if !text.is_empty() && !text.starts_with('#') {
                let (name, words) = line(text);
                self.apply(name, words, path);
            }
        }
    }

    /// A file's text. If there is none to read, that is noted.
    fn text_of(&mut self, path: &str) -> Option<String> {
        let text = self.startup.read(path).filter(|text| text != UNKNOWN);
        let missing = match (&text, text.as_deref().and_then(as_secret)) {
            (_, Some(secret)) => format!("key {} of Secret {}", secret.key, secret.name),
            (None, _) if is_known(path) && path.contains(['/', '.']) => format!("the file {path}"),
            (None, _) => "a file whose name is not known".into(),
            _ => return text,
        };
        self.unread.push(missing);
        None
    }

    fn apply(&mut self, name: String, words: Vec<String>, place: &str) {
        let is_of_name = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
        match (name.as_str(), words.first()) {
            ("include", Some(path)) => self.read_file(path),
            _ if !name.is_empty() && name.chars().all(is_of_name) => {
                self.directives.push((name, words))
            }
            _ => self.unread.push(format!("a part of {place}")),
        }
    }

    /// The words of each occurrence of a directive.
    pub fn all(&self, name: &str) -> impl DoubleEndedIterator<Item = &[String]> {
        self.directives.iter().filter(move |(each, _)| each == name).map(|(_, words)| &words[..])
    }

    pub fn last(&self, name: &str) -> Option<&[String]> {
        self.all(name).next_back()
    }

    /// The value of a directive that takes one word.
    pub fn value(&self, name: &str) -> Option<&str> {
        self.last(name)?.first().map(String::as_str)
    }

    pub fn is(&self, name: &str, value: &str) -> bool {
        self.value(name).is_some_and(|given| given.eq_ignore_ascii_case(value))
    }

    pub fn tls_port(&self) -> Option<u16> {
        self.value("tls-port")?.parse().ok().filter(|port| *port != 0)
    }

    pub fn plain_port(&self) -> Option<u16> {
        let usual = if self.is_sentinel { SENTINEL_PORT } else { PORT };
        Some(self.value("port").and_then(|port| port.parse().ok()).unwrap_or(usual))
            .filter(|port| *port != 0)
    }

    /// The port to dial, which is the one with TLS if there is one.
    pub fn port(&self) -> u16 {
        self.tls_port().or(self.plain_port()).unwrap_or(PORT)
    }

    /// `redis` or `valkey`.
    pub fn flavor(&self) -> &'static str {
        let program = self.startup.command_line.first().or(self.startup.container.image.as_ref());
        if program.is_some_and(|program| program.contains("valkey")) { "valkey" } else { "redis" }
    }

    /// Whether the image is Bitnami's, under that name or in a mirror.
    pub fn is_bitnami(&self) -> bool {
        let image = self.startup.container.image.as_deref().unwrap_or_default();
        image.contains("bitnami") || self.startup.scripts.contains("/opt/bitnami/")
    }

    /// Whether the scripts or the directives hold this text.
    pub fn mentions(&self, text: &str) -> bool {
        let variables =
            self.startup.container.env.iter().flatten().flat_map(|variable| &variable.value);
        let mut words = self.directives.iter().flat_map(|(_, words)| words).chain(variables);
        self.startup.scripts.contains(text) || words.any(|word| word.contains(text))
    }
}

/// A line's directive and its words. A value that `spec.config` could not hold is unknown.
fn line(text: &str) -> (String, Vec<String>) {
    let (name, value) = text.split_once([' ', '\t']).unwrap_or((text, ""));
    // Redis also lets a quote open in the middle of a word.
    let opens_late = |word: &str| {
        !word.starts_with(['"', '\'']) && word.trim_end_matches(['"', '\'']).contains(['"', '\''])
    };
    let words = split(value).ok().filter(|_| !value.split_whitespace().any(opens_late));
    (canonical(name.trim_matches(['"', '\''])), words.unwrap_or_else(|| vec![UNKNOWN.into()]))
}
