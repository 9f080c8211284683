//! Carries over passwords, users, disabled commands, TLS and the Sentinel's settings from an existing Redis
//! installation to the new `Redis` resource.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::SecretKeySelector;
use operator_core::import::{as_secret, is_known};
use regex_lite::Regex;
use serde_json::{Value, json};

use super::draft::Draft;
use super::origin::Origin;
use super::server::Server;
use crate::model::access::{DEFAULT_USER, INTERNAL_USERS};
use crate::model::tls::{CHAIN, KEY, TRUST};
use crate::names;

const EVERYTHING: &str = "~* &* +@all";
/// The commands that an import sends to the server that it copies from.
const NEEDED: &str = "info psync replconf client multi discard replicaof pubsub config";

pub fn carry(origin: &Origin, draft: &mut Draft) {
    let server = &origin.main.server;
    let mut users = users(server, draft);
    let default = users.remove(DEFAULT_USER);
    let password = match (required_password(server), &default) {
        (_, Some(user)) if user.password.is_none() => None,
        (required, Some(user)) => {
            required.filter(|value| as_secret(value).is_some()).or(user.password.clone())
        }
        (required, None) => required,
    };
    let password = password.map(|value| {
        as_secret(&value).unwrap_or_else(|| draft.ask_for(DEFAULT_USER, "the default user"))
    });
    if let Some(password) = &password {
        draft.spec["password"] = json!({ "secretKeyRef": password });
        draft.spec["importFrom"]["passwordSecretRef"] = json!(password);
    }
    if let Some(user) = default.filter(|user| !user.is_on || !user.may_do_everything()) {
        if password.is_none() {
            draft.spec["password"] =
                json!({ "secretKeyRef": draft.ask_for(DEFAULT_USER, "the new default user") });
        }
        let state = if user.is_on { "restricted" } else { "turned off" };
        draft.notes.add(format!(
            "The default user is {state} on the old servers, and may do everything on the new ones. Set importFrom.username and importFrom.passwordSecretRef to a user that may replicate."
        ));
    }
    carry_users(server, users, password.as_ref(), draft);
    tls(origin, draft);
    if let Some(sentinels) = &origin.sentinels {
        sentinel(&sentinels.server, draft);
    }
}

/// The value of `requirepass`. If that may be in a part that was not read, the variables that usually hold it count.
fn required_password(server: &Server) -> Option<String> {
    let startup = &server.startup;
    let in_variable = || {
        let is_declared = |name: &&str| {
            startup.container.env.iter().flatten().any(|variable| variable.name == *name)
        };
        let names = if server.is_sentinel {
            &["REDIS_SENTINEL_PASSWORD", "VALKEY_SENTINEL_PASSWORD"][..]
        } else {
            &["REDIS_PASSWORD", "VALKEY_PASSWORD", "REDISCLI_AUTH"]
        };
        let direct =
            names.iter().copied().find(is_declared).and_then(|name| startup.variable(name));
        direct.or_else(|| {
            names.iter().find_map(|name| startup.read(&startup.variable(&format!("{name}_FILE"))?))
        })
    };
    let given = server.value("requirepass").map(String::from);
    given
        .or_else(|| in_variable().filter(|_| !server.unread.is_empty()))
        .filter(|value| !value.is_empty())
}

/// An ACL user. The type has no `Debug`, since it may hold a password.
#[derive(Default)]
struct User {
    is_on: bool,
    /// A password or its hash.
    password: Option<String>,
    rules: Vec<String>,
}

impl User {
    fn parse(words: &[String]) -> Self {
        let mut user = Self::default();
        for word in words {
            match word.to_ascii_lowercase().as_str() {
                "on" => user.is_on = true,
                "off" => user.is_on = false,
                "reset" => user = Self::default(),
                "nopass" | "resetpass" => user.password = None,
                _ if word.starts_with(['>', '#']) => user.password = Some(word[1..].into()),
                _ if word.starts_with(['<', '!']) => {}
                _ => user.rules.push(word.clone()),
            }
        }
        user
    }

    fn may_do_everything(&self) -> bool {
        let has = |either: [&str; 2]| self.rules.iter().any(|rule| either.contains(&rule.as_str()));
        has(["~*", "allkeys"])
            && has(["+@all", "allcommands"])
            && !self.rules.iter().any(|rule| rule.starts_with('-'))
    }
}

fn users(server: &Server, draft: &mut Draft) -> BTreeMap<String, User> {
    let mut lines: Vec<_> = server.all("user").map(<[String]>::to_vec).collect();
    if let Some(path) = server.value("aclfile").filter(|path| !path.is_empty()) {
        let text = server.startup.read(path).unwrap_or_default();
        for line in text.lines() {
            // An ACL file has no quoting.
            let mut words = line.split_whitespace().map(String::from);
            lines.extend(words.next().filter(|word| word == "user").map(|_| words.collect()));
        }
        if lines.is_empty() {
            draft.notes.add(
                "The file that aclfile names could not be read, so list its users in spec.users.",
            );
        }
    }
    let parsed = lines.iter().filter_map(|words| words.split_first());
    parsed.map(|(name, words)| (name.clone(), User::parse(words))).collect()
}

fn carry_users(
    server: &Server,
    users: BTreeMap<String, User>,
    password: Option<&SecretKeySelector>,
    draft: &mut Draft,
) {
    let mut disabled: Vec<_> = server
        .all("rename-command")
        .filter_map(|words| words.first())
        .filter(|name| is_known(name))
        .map(|name| name.to_ascii_lowercase())
        .collect();
    disabled.sort();
    disabled.dedup();
    let entry = |name: &str, secret: &SecretKeySelector, rules: String| {
        let rules = disabled.iter().fold(rules, |rules, command| format!("{rules} -{command}"));
        json!({ "name": name, "passwordSecretRef": secret, "rules": rules })
    };
    // In Redis 6 a user starts with every channel.
    let is_six =
        draft.spec["redis"]["image"].as_str().is_some_and(|image| image.contains("redis:6"));
    let has_channels =
        server.value("acl-pubsub-default").map_or(is_six, |value| value == "allchannels");
    let is_of_name = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);

    let (mut listed, mut left_out) = (Vec::<Value>::new(), Vec::new());
    for (name, user) in &users {
        let is_allowed = name.starts_with(|letter: char| letter.is_ascii_alphanumeric())
            && name.chars().all(is_of_name)
            && !INTERNAL_USERS.contains(&name.as_str());
        let is_readable = user.rules.iter().all(|rule| is_known(rule) && !rule.contains(' '));
        let Some(given) =
            user.password.as_ref().filter(|_| user.is_on && is_allowed && is_readable)
        else {
            left_out.push(if is_known(name) {
                name.as_str()
            } else {
                "one whose name is not known"
            });
            continue;
        };
        let secret =
            as_secret(given).unwrap_or_else(|| draft.ask_for(name, &format!("user {name}")));
        listed.push(entry(
            name,
            &secret,
            format!("{}{}", if has_channels { "&* " } else { "" }, user.rules.join(" ")),
        ));
    }
    draft.notes.add_each("These users are turned off, have no password, or have a name or rules that spec.users cannot hold", left_out);

    if !disabled.is_empty() {
        let name = if users.contains_key("app") { "restricted" } else { "app" };
        listed.extend(password.map(|secret| entry(name, secret, EVERYTHING.into())));
        let advice = match password {
            Some(_) => format!("User {name} has the same password and lacks them, so have the clients log in as {name} after the cut-over"),
            None => "To keep them from clients, set spec.password and add spec.users with rules that lack them".into(),
        };
        draft.notes.add(format!(
            "The default user may run the commands that rename-command took away: {}. {advice}.",
            disabled.join(", ")
        ));
    }
    let needed =
        disabled.iter().filter(|command| NEEDED.split(' ').any(|needed| needed == *command));
    draft.notes.add_each(
        "The import may wait until the old servers have these commands under their own names",
        needed,
    );
    if !listed.is_empty() {
        draft.spec["users"] = listed.into();
    }
}

fn tls(origin: &Origin, draft: &mut Draft) {
    let server = &origin.main.server;
    if server.tls_port().is_none() {
        return;
    }
    let client_auth = match server.value("tls-auth-clients").map(str::to_ascii_lowercase).as_deref()
    {
        Some("no") => None,
        Some("optional") => Some("Optional"),
        _ => Some("Required"),
    };
    let plaintext = server.plain_port().map(|_| true);
    let secret = names::child(&draft.name) + "-tls";
    draft.spec["tls"] =
        json!({ "secretName": secret, "plaintext": plaintext, "clientAuth": client_auth });

    let files = [(TRUST, "tls-ca-cert-file"), (CHAIN, "tls-cert-file"), (KEY, "tls-key-file")];
    let needed = files.iter().take(if client_auth == Some("Required") { 3 } else { 1 });
    let in_secret = |directive| as_secret(&server.startup.read(server.value(directive)?)?);
    let files: Option<Vec<_>> =
        needed.map(|(key, directive)| Some((*key, in_secret(directive)?))).collect();
    let source_secret = match files {
        Some(files)
            if files.iter().all(|(key, file)| file.key == *key && file.name == files[0].1.name) =>
        {
            files[0].1.name.clone()
        }
        Some(files) => {
            draft.source_files = files;
            draft.source_secret()
        }
        None => {
            draft.notes.add(format!("The old servers' TLS files are in no Secret that could be found. Put their authority into Secret {} as {TRUST}, with {CHAIN} and {KEY} if they ask for a client's certificate.", draft.source_secret()));
            draft.source_secret()
        }
    };
    let main = &origin.main;
    let domain = Regex::new(r"\.svc\.([a-z0-9.-]+)").ok().and_then(|pattern| {
        origin.members().find_map(|member| {
            Some(pattern.captures(&member.server.startup.scripts)?[1].to_owned())
        })
    });
    let server_name = format!(
        "{}-0.{}.{}.svc.{}",
        main.name,
        main.domain,
        origin.objects.namespace,
        domain.as_deref().unwrap_or("cluster.local")
    );
    draft.spec["importFrom"]["tls"] =
        json!({ "secretName": source_secret, "serverName": server_name });
    draft.notes.add("The old certificate was not read. If it lacks the name in importFrom.tls.serverName, put one of its own there.");
}

/// The names of the sets that a Sentinel monitors.
fn monitored<'a>(server: &'a Server) -> Vec<&'a str> {
    let sets = server.all("sentinel").filter_map(|words| match words {
        [verb, name, ..] if verb.eq_ignore_ascii_case("monitor") && is_known(name) => {
            Some(name.as_str())
        }
        _ => None,
    });
    sets.collect()
}

fn sentinel(server: &Server, draft: &mut Draft) {
    let names = monitored(server);
    let password = required_password(server).map(|value| {
        as_secret(&value).unwrap_or_else(|| draft.ask_for("_sentinel", "the Sentinels"))
    });
    let is_plain = draft.spec["tls"].is_object() && server.tls_port().is_none();
    let name = names.first().copied().unwrap_or("mymaster");
    draft.spec["sentinel"] = json!({ "masterName": name, "passwordSecretRef": password, "tls": is_plain.then_some(false) });
    if names.len() != 1 {
        draft.notes.add(format!("The Sentinels' configuration does not name exactly one set. Check that {name} is the one of these servers, in the manifest and in the steps."));
    }
    draft.notes.add("The Sentinels' quorum and time-outs have no counterpart, since the operator fails over, by spec.failover. Its Sentinel asks for no client certificate.");
}
