//! Asks every ArangoDB server for its state, and the agency's leader for the state of the cluster.
//!
//! The agency is the Raft group of agents that stores which servers exist and where each shard is.

pub mod faults;
pub mod interpret;
pub mod positions;
mod predecessor;

use std::collections::BTreeMap;

use futures::StreamExt;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Pod, Secret};
use operator_core::{Context as Core, Failure, Owner, Referenced, pods};
use tokio::sync::Mutex;

use self::interpret::add_license;
use crate::client::Inspect;
use crate::client::arangodb::{Client, Error, ServerState};
use crate::model::arangodb::keys::{authorities, is_ours};
use crate::model::arangodb::{
    Agency, ArangoDb, Config, Endpoint, Keys, Role, RootLogin, Spec, View, bootstrap, role,
};
use crate::model::{ByName, Desired, Record};
use crate::names::arangodb::{PORT, ROOT_PASSWORD_SET, key_copy_name};

/// How many servers are asked at one time. This bounds the memory that their replies take.
const CONCURRENT_REQUESTS: usize = 32;

impl Inspect for ArangoDb {
    async fn inspect(
        secrets: &Referenced<Secret>,
        spec: &Spec,
        record: &Record,
        running: &ByName<Pod>,
    ) -> View {
        let keys = match Keys::read(secrets, spec, record).await {
            Ok(keys) => keys,
            Err(failure) => return interpret::without_secrets(record, failure.to_string()),
        };
        let now = Timestamp::now();
        let token = keys.token(now);
        let marks_are_due = positions::are_due(record, now);
        let endpoints: BTreeMap<_, _> = (running.iter())
            .filter_map(|(name, pod)| {
                let authorities = spec.config.ca_secret.as_ref().map(|_| authorities(&keys, name));
                let (host, address) = (spec.host(name), pods::address(pod, PORT)?);
                Some((name.clone(), Endpoint { host, address, authorities, token: token.clone() }))
            })
            .collect();
        let has_store = Mutex::new(false);
        let asks_for_secrets =
            token.is_some() && (keys.copy.is_none() || keys.passive_secret().is_some());
        let asked: Vec<_> = endpoints
            .iter()
            .map(|(name, endpoint)| ask(name, endpoint, asks_for_secrets, &has_store))
            .collect();
        let mut replies = futures::stream::iter(asked).buffered(CONCURRENT_REQUESTS);
        let mut answers = BTreeMap::new();
        let mut agency = None;
        for name in endpoints.keys() {
            let Some(reply) = replies.next().await else { break };
            let answer = reply.map(|(answer, store)| {
                agency = agency.take().or(store.map(|store| (name.clone(), store)));
                answer
            });
            answers.insert(name.clone(), answer);
        }

        drop(replies);

        let mut view = interpret::interpret(spec, record, running, keys, &answers, agency, now);
        let mut last_write = None;
        let front = view
            .client_facing_member()
            .and_then(|name| Some((name.clone(), endpoints[name].connect().ok()?)));
        if let Some((name, client)) = front {
            let written =
                async { Some(positions::last_write(marks_are_due.then_some(&client)?, now).await) };
            let root = ask_root(&client, spec, record, view.detail.keys.as_ref());
            let license;
            (last_write, view.detail.root, license) =
                futures::join!(written, root, client.license());
            add_license(&mut view, &name, license.ok());
        }
        positions::add_positions(&mut view, record, &answers, last_write);
        view.detail.endpoints = endpoints;
        view
    }

    async fn inspect_predecessor(
        cx: &Core,
        secrets: &Referenced<Secret>,
        owner: &Owner,
        desired: &Desired<Config>,
    ) -> Result<Option<View>, Failure> {
        predecessor::inspect(cx, secrets, owner, desired).await
    }

    async fn probe_version(probe: &Pod) -> Option<String> {
        let address = pods::address(probe, PORT)?;
        let endpoint = Endpoint { host: "probe".into(), address, authorities: None, token: None };
        // Until the Pod that tests the image is ready, an earlier Pod that had the same IP address may still answer.
        pods::is_ready(probe).then_some(())?;
        endpoint.connect().ok()?.version().await.ok()
    }
}

impl Keys {
    pub async fn read(
        secrets: &Referenced<Secret>,
        spec: &Spec,
        record: &Record,
    ) -> Result<Self, Failure> {
        let Spec { key, config, .. } = spec;
        let get = async |name: Option<String>| match name {
            Some(name) => secrets.get(key, &name).await,
            None => Ok(None),
        };
        let mut keyfiles = BTreeMap::new();
        for member in record.members.iter().filter(|_| config.ca_secret.is_some()) {
            let keyfile = get(Some(role::keyfile_name(key, &member.name))).await?;
            keyfiles.extend(keyfile.map(|keyfile| (member.name.clone(), keyfile)));
        }
        Ok(Self {
            jwt: get(config.jwt_secret.clone()).await?,
            encryption: get(config.encryption_secret.clone()).await?,
            copy: get(Some(key_copy_name(key))).await?.filter(|copy| is_ours(copy)),
            authority: get(config.ca_secret.clone()).await?,
            root: get(bootstrap::root_secret(spec, record).cloned()).await?,
            license: get(config.license_secret.clone()).await?,
            exporter: get(config.exporter_secret.clone()).await?,
            keyfiles,
        })
    }
}

/// Asks one server for its state, and an agent that claims to lead for the agency's store too.
///
/// Several agents may claim to lead, and the store is large. So `has_store` lets them send it one at a time, and only
/// the first copy is kept.
async fn ask(
    name: &str,
    endpoint: &Endpoint,
    asks_for_secrets: bool,
    has_store: &Mutex<bool>,
) -> Result<(ServerState, Option<Agency>), Error> {
    let client = endpoint.connect()?;
    let mut answer = ServerState { version: client.version().await?, ..ServerState::default() };
    let mut agency = None;
    match Role::of(name) {
        Role::Single => client.role().await?,
        Role::DbServer | Role::Coordinator => answer.id = client.server_id().await?,
        Role::Agent => {
            let state = client.agent_state().await?;
            if state.leader_id == state.configuration.id {
                let mut has_store = has_store.lock().await;
                agency = Some(client.agency().await?).filter(|_| !*has_store);
                *has_store = true;
            }
            answer.id = Some(state.configuration.id.clone());
            answer.agent = Some(state);
        }
    }
    if endpoint.authorities.is_some() {
        answer.keyfile_hash = client.keyfile_hash().await.ok();
    }
    if asks_for_secrets {
        answer.jwt_secrets = client.jwt_secrets().await.ok();
    }
    let availability = client.availability().await;
    if Role::of(name) != Role::Coordinator {
        if availability.as_ref().is_err_and(|error| error.has_status(503)) {
            answer.unavailable = client.storage().await.ok();
        }
        // Each request for the sequence number first syncs the server's log. So after the second request, a power cut
        // cannot lose the writes that the first one counted.
        let counted = client.sequence().await.ok().flatten();
        if counted.is_some() && client.sequence().await.is_ok() {
            answer.sequence = counted;
        }
    }
    answer.read_only = availability.unwrap_or_default();
    Ok((answer, agency))
}

async fn ask_root(
    client: &Client,
    spec: &Spec,
    record: &Record,
    keys: Option<&Keys>,
) -> Option<RootLogin> {
    let password = keys?.root_password().filter(|_| !record.marks.contains(ROOT_PASSWORD_SET));
    match password {
        Some(password) if client.root_logs_in(password).await.ok()? => Some(RootLogin::FromSecret),
        None if !bootstrap::may_lack_password(spec, record) => None,
        _ if client.root_logs_in("").await.ok()? => Some(RootLogin::Empty),
        _ => Some(RootLogin::Another),
    }
}
