//! Parses arangod's command line: the options that an operator sets, and a few that users often add.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Fatal;
use crate::release::Release;

const SWITCHES: &str = "agency.activate agency.supervision cluster.require-persisted-id \
    cluster.resign-leadership-on-shutdown database.auto-upgrade database.check-version foxx.queues javascript.enabled log.use-json-format \
    replication.automatic-failover server.authentication server.early-connections \
    server.export-metrics-api server.harden server.statistics";
const NUMBERS: &str = "agency.size cluster.default-replication-factor \
    query.memory-limit rocksdb.block-cache-size server.maximal-threads";
const TEXTS: &str = "agency.disaster-recovery-id agency.my-address cluster.my-address \
    cluster.my-advertised-endpoint cluster.my-role cluster.upgrade database.directory \
    javascript.app-path server.jwt-secret-keyfile server.storage-engine ssl.ecdh-curve \
    ssl.keyfile temp.path";
const LISTS: &str = "agency.endpoint cluster.agency-endpoint javascript.endpoints-allowlist javascript.files-allowlist \
    log.level log.output server.endpoint";
const ENTERPRISE: &str = "rocksdb.encryption-keyfile server.jwt-secret-folder";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    Single,
    Agent,
    DbServer,
    Coordinator,
}

impl Role {
    pub fn id_prefix(self) -> &'static str {
        match self {
            Self::Single => "SNGL",
            Self::Agent => "AGNT",
            Self::DbServer => "PRMR",
            Self::Coordinator => "CRDN",
        }
    }

    /// Whether servers of this role have users and accept documents from clients.
    pub fn serves_clients(self) -> bool {
        matches!(self, Self::Single | Self::Coordinator)
    }
}

#[derive(Debug)]
pub struct Options {
    pub role: Role,
    pub listen: SocketAddr,
    pub tls: bool,
    /// Where the others reach this server, as `ssl://host:port` or `tcp://host:port`.
    pub address: String,
    /// Every agent's address, an agent's own included.
    pub agency: Vec<String>,
    given: Given,
}

#[derive(Debug, Default)]
struct Given(BTreeMap<String, Vec<String>>);

impl Given {
    fn all(&self, name: &str) -> &[String] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    fn text(&self, name: &str) -> Option<&str> {
        self.all(name).last().map(String::as_str)
    }

    fn switch(&self, name: &str) -> Option<bool> {
        self.text(name).and_then(boolean)
    }

    fn read(arguments: impl Iterator<Item = String>, release: Release) -> Result<Self, Fatal> {
        let (mut given, mut arguments) = (Self::default(), arguments.peekable());
        while let Some(argument) = arguments.next() {
            let option = argument.strip_prefix("--").unwrap_or_default();
            let (name, value) =
                option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value)));
            let among = |names: &str| names.split(' ').any(|known| known == name);
            let known = [SWITCHES, NUMBERS, TEXTS, LISTS].into_iter().any(among)
                || among(ENTERPRISE) && release.has_enterprise_features();
            if !known {
                return Err(Fatal(Fatal::UNKNOWN_OPTION, format!("unknown option '{argument}'")));
            }
            let value = value
                .map(str::to_owned)
                .or_else(|| arguments.next_if(|next| !next.starts_with("--")))
                .or_else(|| among(SWITCHES).then(|| "true".to_owned()))
                .filter(|value| !among(SWITCHES) || boolean(value).is_some())
                .filter(|value| !among(NUMBERS) || value.parse::<u64>().is_ok())
                .ok_or_else(|| bad_value(name))?;
            given.0.entry(name.to_owned()).or_default().push(value);
        }
        Ok(given)
    }

    fn role(&self) -> Result<Role, Fatal> {
        match self.text("cluster.my-role").map(str::to_uppercase).as_deref() {
            _ if self.switch("agency.activate") == Some(true) => Ok(Role::Agent),
            None | Some("SINGLE") => Ok(Role::Single),
            Some("PRIMARY" | "DBSERVER") => Ok(Role::DbServer),
            Some("COORDINATOR") => Ok(Role::Coordinator),
            Some(_) => Err(bad_value("cluster.my-role")),
        }
    }
}

fn boolean(text: &str) -> Option<bool> {
    match text {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

fn bad_value(name: &str) -> Fatal {
    Fatal(Fatal::BAD_VALUE, format!("a missing or invalid value for option '--{name}'"))
}

/// Whether an endpoint uses TLS, and its host and port.
pub fn split_endpoint(endpoint: &str) -> Option<(bool, &str)> {
    match endpoint.split_once("://")? {
        ("ssl" | "http+ssl", rest) => Some((true, rest)),
        ("tcp" | "http+tcp", rest) => Some((false, rest)),
        _ => None,
    }
}

impl Options {
    pub fn parse(arguments: impl Iterator<Item = String>, release: Release) -> Result<Self, Fatal> {
        let given = Given::read(arguments, release)?;
        let role = given.role()?;
        if given.switch("replication.automatic-failover") == Some(true) {
            return Err(Fatal(Fatal::FAILED, "Active Failover is not supported".into()));
        }
        if given
            .text("server.storage-engine")
            .is_some_and(|engine| !["rocksdb", "auto"].contains(&engine))
        {
            return Err(bad_value("server.storage-engine"));
        }
        let endpoint = given.text("server.endpoint").unwrap_or("tcp://127.0.0.1:8529");
        let (tls, listen) = split_endpoint(endpoint)
            .and_then(|(tls, rest)| Some((tls, rest.parse().ok()?)))
            .ok_or_else(|| bad_value("server.endpoint"))?;

        let endpoints = |name| {
            let all = given.all(name);
            let valid =
                !all.is_empty() && all.iter().all(|endpoint| split_endpoint(endpoint).is_some());
            valid.then(|| all.to_vec()).ok_or_else(|| bad_value(name))
        };
        let (address, mut agency) = match role {
            Role::Single => (endpoint.to_owned(), Vec::new()),
            Role::Agent => {
                let own = endpoints("agency.my-address")?.remove(0);
                (own.clone(), [given.all("agency.endpoint"), &[own]].concat())
            }
            _ => {
                (endpoints("cluster.my-address")?.remove(0), endpoints("cluster.agency-endpoint")?)
            }
        };
        agency.sort();
        agency.dedup();
        let size = given.text("agency.size").unwrap_or("1");
        if role == Role::Agent && (size != agency.len().to_string() || agency.len() % 2 == 0) {
            return Err(bad_value("agency.size"));
        }
        Ok(Self { role, listen, tls, address, agency, given })
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.given.text(name)
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.text(name).map(PathBuf::from)
    }

    pub fn switch(&self, name: &str) -> Option<bool> {
        self.given.switch(name)
    }

    pub fn upgrades(&self) -> bool {
        self.switch("database.auto-upgrade") == Some(true)
    }

    pub fn only_upgrades(&self) -> bool {
        match (self.role, self.text("cluster.upgrade")) {
            (Role::Coordinator, Some("online" | "disable")) => false,
            (Role::Coordinator, Some("force")) => true,
            _ => self.upgrades(),
        }
    }
}
