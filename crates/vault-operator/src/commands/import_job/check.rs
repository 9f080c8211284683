//! Gathers what `model::import::checks` judges, and takes the snapshot. The source is the Vault whose data is imported,
//! and nothing is written to it.

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SelfSubjectAccessReview};
use serde_json::{Value, json};

use super::files;
use super::source::{Source, failed};
use crate::client::{Client, Error};
use crate::commands::snapshot;
use crate::model::import::checks::{self, Facts, Server};
use crate::model::import::{Findings, Obstacle, Origin, Reason, Report, Task};
use crate::model::{Flavor, KeyCheck, Version, shares};
use crate::names::{CONFIG_DIR, CONFIG_KEY, IMPORT_DIR, OPERATOR, SHAMIR};

const REVIEW_DEADLINE: Duration = Duration::from_secs(20);

pub async fn run(task: &Task, source: &Source) -> Report {
    let vault = source.leader().await?;
    let seal =
        vault.query("sys/seal-status", &[]).await.map_err(failed("read the source's seal"))?;
    let health = vault.query("sys/health", &[("standbyok", "true")]).await;
    let health = health.map_err(failed("read the source's health"))?;
    let version = text(&seal["version"]).to_owned();
    // Both products have versions from 2.0 on, and only Vault's say whether they are the Enterprise edition.
    let is_openbao =
        Version::parse(&version) >= Some(Version(2, 0)) && health["enterprise"].is_null();
    let server = Server {
        flavor: if is_openbao { Flavor::OpenBao } else { Flavor::Vault },
        seal: text(&seal["type"]).into(),
        storage: text(&seal["storage_type"]).into(),
        version,
    };
    checks::combined(checks::of_server(task, &server))?;
    let threshold = seal["t"].as_u64().and_then(|count| count.try_into().ok()).unwrap_or(1);
    let facts = facts(task, source, &vault, threshold).await?;
    checks::combined(checks::of_facts(task, &facts))?;
    let snapshot = match task.source.origin {
        Origin::Raft => Some(take_snapshot(&vault).await?),
        _ => None,
    };
    let cluster_id = seal["cluster_id"].as_str().map(str::to_owned);
    Ok(Findings { version: Some(server.version), cluster_id, snapshot, stopped: None })
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

async fn facts(
    task: &Task,
    source: &Source,
    vault: &Client,
    threshold: usize,
) -> Result<Facts, Obstacle> {
    let read = async |path: &str| vault.read(path).await.map_err(failed(&format!("read {path}")));
    let is_live = task.source.origin == Origin::Raft;
    let config =
        std::fs::read_to_string(Path::new(CONFIG_DIR).join(CONFIG_KEY)).unwrap_or_default();
    let mut facts = Facts::default();
    let auth = read("sys/auth").await?;
    if is_live {
        facts.members = vault.members().await.map_err(failed("list Raft's members"))?;
    }
    for member in facts.members.iter().filter(|member| member.is_healthy) {
        if tokio::net::lookup_host(&member.address).await.is_err() {
            facts.unresolved.push(member.address.clone());
        }
    }
    if task.is_automatic && task.seal == SHAMIR {
        facts.keys = Some(match shares::select(&source.keys.shares, threshold) {
            Ok(shares) if is_live => {
                vault.try_on_challenge(&shares).await.map_err(failed("test the unseal keys"))?
            }
            // Without Raft the only test is a rekey, which would be a write to the source.
            Ok(_) => KeyCheck::Untestable,
            Err(result) => result,
        });
    }
    facts.denied = denied(vault, is_live).await.map_err(failed("read the token's rights"))?;
    for (path, device) in entries(&read("sys/audit").await?) {
        let cause = files::audit_fault(task.flavor, &config, path, device);
        facts.audit.extend(cause.map(|cause| (path.clone(), cause)));
    }
    facts.plugins = plugins(vault, &config).await.map_err(failed("read the plugin catalog"))?;
    facts.reviewers = reviewers(vault, &auth).await.map_err(failed("read an auth method"))?;
    if !facts.reviewers.is_empty() && may_review_tokens().await {
        facts.reviewers.clear();
    }
    // A login among the keys shows that this operator has run the source, and so has made what bears its name.
    if source.keys.login.is_none() {
        let policies = vault.list("sys/policies/acl").await.map_err(failed("list the policies"))?;
        let policies =
            policies["keys"].as_array().into_iter().flatten().map(|name| ("policy", text(name)));
        let engines = read("sys/mounts").await?;
        let mounts = entries(&auth).map(|(path, _)| ("auth method", path.as_str()));
        let all = policies
            .chain(mounts)
            .chain(entries(&engines).map(|(path, _)| ("engine", path.as_str())));
        let reserved = all.filter(|(_, name)| checks::is_reserved(name));
        facts.reserved = reserved.map(|(kind, name)| format!("the {kind} {name}")).collect();
    }
    Ok(facts)
}

/// The paths of the cut-over, and of making the operator's login, that the token may not write.
async fn denied(vault: &Client, is_live: bool) -> Result<Vec<String>, Error> {
    let mut paths = vec![format!("sys/auth/{OPERATOR}"), format!("sys/policies/acl/{OPERATOR}")];
    if is_live {
        paths.extend(["sys/step-down", "sys/storage/raft/remove-peer"].map(String::from));
    }
    let reply = vault.write("sys/capabilities-self", json!({ "paths": paths })).await?;
    paths.retain(|path| {
        let has = |right: &str| {
            reply["data"][path].as_array().is_some_and(|all| all.contains(&right.into()))
        };
        let needs_sudo = path.starts_with("sys/auth") || path == "sys/step-down";
        !(has("root") || has("update") && (has("sudo") || !needs_sudo))
    });
    Ok(paths)
}

async fn plugins(vault: &Client, config: &str) -> Result<Vec<(String, String)>, Error> {
    let catalog = vault.read("sys/plugins/catalog").await?;
    let mut faults = Vec::new();
    for plugin in catalog["detailed"].as_array().into_iter().flatten() {
        if plugin["builtin"] == true {
            continue;
        }
        let path =
            format!("sys/plugins/catalog/{}/{}", text(&plugin["type"]), text(&plugin["name"]));
        let entry = vault.query(&path, &[("version", text(&plugin["version"]))]).await?;
        let (command, sum) = (text(&entry["data"]["command"]), text(&entry["data"]["sha256"]));
        let cause = files::plugin_fault(config, command, sum);
        faults.extend(cause.map(|cause| (text(&plugin["name"]).to_owned(), cause)));
    }
    Ok(faults)
}

/// The Kubernetes auth methods that have no token of their own to review a login with, and so use the pod's.
async fn reviewers(vault: &Client, auth: &Value) -> Result<Vec<String>, Error> {
    let mut found = Vec::new();
    for (path, _) in entries(auth).filter(|(_, method)| method["type"] == "kubernetes") {
        let config = match vault.read(&format!("auth/{path}config")).await {
            Err(error) if error.has_status(404) => continue,
            config => config?,
        };
        if config["token_reviewer_jwt_set"] != true && config["disable_local_ca_jwt"] != true {
            found.push(format!("auth/{path}"));
        }
    }
    Ok(found)
}

/// Whether this pod's ServiceAccount, which is that of Vault's pods, may create TokenReviews.
async fn may_review_tokens() -> bool {
    let mut review = SelfSubjectAccessReview::default();
    review.spec.resource_attributes = Some(ResourceAttributes {
        group: Some("authentication.k8s.io".into()),
        resource: Some("tokenreviews".into()),
        verb: Some("create".into()),
        ..ResourceAttributes::default()
    });
    let ask = async {
        let client = kube::Client::try_from(kube::Config::incluster()?)?;
        let answer = kube::Api::all(client).create(&Default::default(), &review).await?;
        anyhow::Ok(answer.status.is_some_and(|status| status.allowed))
    };
    let answer = async { tokio::time::timeout(REVIEW_DEADLINE, ask).await? }.await;
    answer
        .inspect_err(|error| tracing::warn!("Cannot ask the API server: {error:#}"))
        .unwrap_or_default()
}

/// Stores a snapshot under a name of its own, and only once it is whole.
async fn take_snapshot(vault: &Client) -> Result<String, Obstacle> {
    let name = format!("before-import-{}.snap", Timestamp::now().strftime("%Y%m%dT%H%M%SZ"));
    let folder = Path::new(IMPORT_DIR);
    let store = async {
        snapshot::download(vault, &folder.join("partial")).await?;
        std::fs::File::open(folder.join("partial"))?.sync_all()?;
        std::fs::rename(folder.join("partial"), folder.join(&name))?;
        anyhow::Ok(std::fs::File::open(folder)?.sync_all()?)
    };
    store.await.map_err(|error| {
        let advice = "Only the active server gives one, and the claim needs room for it";
        Reason::SnapshotFailed
            .because(format!("The source's snapshot has failed: {error:#}. {advice}"))
    })?;
    Ok(name)
}
