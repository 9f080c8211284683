//! Finds the version of a key-value secret, and reads nothing from any other engine.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use operator_core::{lock, text};
use secrecy::SecretString;
use serde_json::Value;

use super::client::{Client, Error};
use super::session::Session;
use super::{Fault, Version};
use crate::api::VaultPath;
use crate::fingerprint::Digester;

/// What may follow the mount in the API path of a KV version 2 secret.
pub const VIEWS: [&str; 3] = ["data/", "metadata/", "subkeys/"];
/// Any token may read this.
const MOUNTS: &str = "sys/internal/ui/mounts";
/// A server that had no namespaces is asked again after this long, in case it was upgraded.
const EDITION_LIFETIME: Duration = Duration::from_mins(10);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Engine {
    Kv1,
    Kv2,
    Other(String),
}

#[derive(Clone)]
pub struct Mount {
    /// With its closing slash.
    pub path: String,
    engine: Engine,
    looked_up: Instant,
    /// A read in it has failed since, which is how a mount that was replaced shows.
    doubted: bool,
}

pub struct Reader {
    client: Arc<Client>,
    pub session: Session,
    digester: Arc<Digester>,
    period: Duration,
    /// Whether the server has namespaces, and when it was asked.
    edition: Mutex<Option<(bool, Instant)>>,
    /// By Vault namespace. Only those that exist get here.
    mounts: Mutex<BTreeMap<Option<String>, Vec<Mount>>>,
    /// Held during a lookup, so that the many paths of one mount cause one.
    looking_up: tokio::sync::Mutex<()>,
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        match error {
            Error::Forbidden => Self::Denied,
            Error::BadRequest => Self::BadPath,
            Error::NotFound(metadata) if metadata["destroyed"] == true => Self::Destroyed,
            Error::NotFound(metadata) if metadata.is_object() => Self::Deleted,
            Error::NotFound(_) => Self::Missing,
            Error::Unavailable(cause) => Self::Unavailable(cause),
        }
    }
}

impl Reader {
    pub fn new(
        client: Arc<Client>,
        session: Session,
        digester: Arc<Digester>,
        period: Duration,
    ) -> Self {
        Self {
            client,
            session,
            digester,
            period,
            edition: Mutex::default(),
            mounts: Mutex::default(),
            looking_up: tokio::sync::Mutex::default(),
        }
    }

    /// Whether the server heeds the namespace of a request, if that is known.
    pub fn has_namespaces(&self) -> Option<bool> {
        let (has, asked) = (*lock(&self.edition))?;
        (has || asked.elapsed() < EDITION_LIFETIME).then_some(has)
    }

    /// Vault Community ignores the header and even echoes it. So the server is asked about a namespace
    /// that cannot exist, which only such a server answers.
    async fn ask_for_namespaces(&self, token: &SecretString) -> Result<bool, Fault> {
        let _one_at_a_time = self.looking_up.lock().await;
        let lifetime = EDITION_LIFETIME.min(self.period) / 2;
        if let Some((has, _)) = lock(&self.edition).filter(|(_, asked)| asked.elapsed() < lifetime)
        {
            return Ok(has);
        }
        let absent = format!("absent-{}", text::random_token(8));
        let has = match self.client.get("mount", token, Some(&absent), MOUNTS).await {
            Ok(_) => false,
            Err(error @ Error::Unavailable(_)) => return Err(error.into()),
            // The refusal is about the namespace only if the request succeeds without it.
            Err(_) => self.client.get("mount", token, None, MOUNTS).await.map(|_| true)?,
        };
        *lock(&self.edition) = Some((has, Instant::now()));
        Ok(has)
    }

    /// Nothing for a path that must be resolved again: one in Vault Agent's spelling, which only has its
    /// mount looked up, and one whose namespace the server would ignore.
    ///
    /// `by_data` remembers that the policy grants a secret's data but not its metadata.
    pub async fn read(
        &self,
        path: &VaultPath,
        by_data: &mut bool,
    ) -> Result<Option<Version>, Fault> {
        // An expired token and a policy's refusal give the same answer.
        let token = self.session.token().await?;
        let mut result = self.read_with(&token, path, by_data).await;
        if result == Err(Fault::Denied) && self.session.was_dead(&token).await? {
            result = self.read_with(&self.session.token().await?, path, by_data).await;
        }
        if matches!(result, Err(Fault::Missing | Fault::Denied | Fault::NoView)) {
            let mut mounts = lock(&self.mounts);
            for mount in mounts.get_mut(&path.namespace).into_iter().flatten() {
                mount.doubted |= mount.holds(path);
            }
        }
        result
    }

    async fn read_with(
        &self,
        token: &SecretString,
        path: &VaultPath,
        by_data: &mut bool,
    ) -> Result<Option<Version>, Fault> {
        if path.namespace.is_some() && !self.ask_for_namespaces(token).await? {
            return Ok(None);
        }
        let mount = self.mount(token, path).await?;
        if path.agent {
            return Ok(None);
        }
        let namespace = path.namespace.as_deref();
        let rest = path.path.strip_prefix(&mount.path).unwrap_or_default();
        match mount.engine {
            Engine::Other(engine) => Err(Fault::Dynamic(engine)),
            Engine::Kv1 => {
                let mut data = self.client.get("read", token, namespace, &path.path).await?;
                data.sort_all_objects();
                Ok(Some(Version {
                    digest: self.digester.digest([data.to_string().as_bytes()]),
                    written: None,
                }))
            }
            Engine::Kv2 => {
                let name =
                    VIEWS.iter().find_map(|view| rest.strip_prefix(view)).ok_or(Fault::NoView)?;
                for data in [*by_data, !*by_data] {
                    let view =
                        format!("{}{}/{name}", mount.path, if data { "data" } else { "metadata" });
                    let reply = self.client.get("read", token, namespace, &view).await;
                    if reply != Err(Error::Forbidden) {
                        let reply = reply?;
                        *by_data = data;
                        let (number, written) = current_version(&reply, data, Timestamp::now())?;
                        // The number alone would hide a secret that was wiped and written again.
                        let parts = [number.to_string(), written.as_nanosecond().to_string()];
                        let digest = self.digester.digest(parts.iter().map(String::as_bytes));
                        return Ok(Some(Version { digest, written: Some(written) }));
                    }
                }
                Err(Fault::Denied)
            }
        }
    }

    pub fn known_mount(&self, path: &VaultPath) -> Option<Mount> {
        lock(&self.mounts).get(&path.namespace)?.iter().find(|mount| mount.holds(path)).cloned()
    }

    async fn mount(&self, token: &SecretString, path: &VaultPath) -> Result<Mount, Fault> {
        // No other engine has KV version 2's paths. Any other mount is checked in each period, lest
        // a dynamic engine has taken its place.
        let trusted = |mount: &Mount| {
            mount.engine == Engine::Kv2 && !mount.doubted
                || mount.looked_up.elapsed() < self.period / 2
        };
        if let Some(mount) = self.known_mount(path).filter(trusted) {
            return Ok(mount);
        }
        let _one_at_a_time = self.looking_up.lock().await;
        if let Some(mount) = self.known_mount(path).filter(trusted) {
            return Ok(mount);
        }
        let lookup = format!("{MOUNTS}/{}", path.path);
        let reply = self.client.get("mount", token, path.namespace.as_deref(), &lookup).await?;
        let engine = match reply["type"].as_str().unwrap_or("unknown") {
            "kv" | "generic" if reply["options"]["version"] == "2" => Engine::Kv2,
            "kv" | "generic" => Engine::Kv1,
            other => Engine::Other(other.to_owned()),
        };
        let namespace = path.namespace.as_deref().or(self.client.namespace());
        let at = mount_path(reply["path"].as_str().unwrap_or_default(), namespace, &path.path);
        let at = at.ok_or(Fault::Denied)?.to_owned();
        let mount = Mount { path: at, engine, looked_up: Instant::now(), doubted: false };
        let mut mounts = lock(&self.mounts);
        let mounts = mounts.entry(path.namespace.clone()).or_default();
        mounts.retain(|old| !old.holds(path) && !old.path.starts_with(&mount.path));
        mounts.push(mount.clone());
        Ok(mount)
    }
}

/// The mount as `path` spells it. One in a child namespace is reported with the request's in front.
fn mount_path<'a>(reported: &'a str, namespace: Option<&str>, path: &str) -> Option<&'a str> {
    let relative = namespace.and_then(|name| reported.strip_prefix(name)?.strip_prefix('/'));
    let mut spellings = [reported].into_iter().chain(relative);
    spellings.find(|mount| mount.ends_with('/') && path.starts_with(mount))
}

impl Mount {
    #[cfg(test)]
    pub fn versioned(path: &str) -> Self {
        Self { path: path.into(), engine: Engine::Kv2, looked_up: Instant::now(), doubted: false }
    }

    pub fn is_versioned(&self) -> bool {
        self.engine == Engine::Kv2
    }

    /// What Vault Agent reads for a path in this mount.
    pub fn api_path(&self, path: &str) -> String {
        let rest = path.strip_prefix(&self.path).unwrap_or_default();
        if self.is_versioned() && !VIEWS.iter().any(|view| rest.starts_with(view)) {
            format!("{}data/{rest}", self.path)
        } else {
            path.to_owned()
        }
    }

    fn holds(&self, path: &VaultPath) -> bool {
        path.path.starts_with(&self.path)
    }
}

/// The number and the time of the latest version, from the reply for the data or for the metadata.
fn current_version(
    reply: &Value,
    of_data: bool,
    now: Timestamp,
) -> Result<(u64, Timestamp), Fault> {
    let number = if of_data { &reply["metadata"]["version"] } else { &reply["current_version"] };
    let number = number.as_u64().filter(|number| *number > 0).ok_or(Fault::Missing)?;
    let version = if of_data { &reply["metadata"] } else { &reply["versions"][number.to_string()] };
    let time = |field: &str| version[field].as_str()?.parse::<Timestamp>().ok();
    if version["destroyed"] == true {
        Err(Fault::Destroyed)
    } else if time("deletion_time").is_some_and(|deleted| deleted <= now) {
        Err(Fault::Deleted)
    } else {
        Ok((number, time("created_time").ok_or(Fault::Missing)?))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_mount_in_a_child_namespace_is_found() {
        let found = |reported| mount_path(reported, Some("admin"), "team/kv/data/a");
        assert_eq!([found("team/kv/"), found("admin/team/kv/")], [Some("team/kv/"); 2]);
        assert_eq!([found("other/"), found("admin/"), found("")], [None; 3]);
    }

    #[test]
    fn data_and_metadata_give_the_same_version_while_it_lives() {
        let at = |year: u32| format!("{year}-01-01T00:00:00.5Z");
        let now = at(2030).parse().unwrap();
        let live = Ok((2, at(2020).parse().unwrap()));
        for (deletion, destroyed, expected) in [
            (String::new(), false, live.clone()),
            (at(2040), false, live),
            (at(2025), false, Err(Fault::Deleted)),
            (String::new(), true, Err(Fault::Destroyed)),
        ] {
            let version = json!({ "version": 2, "created_time": at(2020), "deletion_time": deletion, "destroyed": destroyed });
            let metadata = json!({ "current_version": 2, "versions": { "2": version } });
            assert_eq!(current_version(&metadata, false, now), expected);
            assert_eq!(current_version(&json!({ "metadata": version }), true, now), expected);
        }
        assert_eq!(
            current_version(&json!({ "current_version": 0 }), false, now),
            Err(Fault::Missing)
        );
    }
}
