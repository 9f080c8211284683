//! Calls init and stores its reply. `plan::init` describes the whole protocol.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{ConfigMap, ObjectReference, PersistentVolumeClaim, Secret};
use kube::api::{ListParams, ObjectMeta};
use kube::{Resource, ResourceExt};
use operator_core::{Context, Doing, Failure, Key, Owner, Severity, text};
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;

use super::{Work, client, outdated};
use crate::keys::{self, ATTEMPT, Keys, Progress, STATE, VOLUME};
use crate::names::{MEMBER, Names};
use crate::spec::Split;
use crate::vault::{self, Handout, INIT};
use operator_core::lock;

const RETRY: Duration = Duration::from_secs(1);
/// The client has no timeout of its own, and a write that hangs must be tried again.
const WRITE_DEADLINE: Duration = Duration::from_secs(20);

type Data = BTreeMap<String, ByteString>;

/// The resources whose init this process is in the middle of.
#[derive(Clone, Default)]
pub struct Inits(Arc<Mutex<HashSet<Key>>>);

struct Running(Inits, Key);

impl Inits {
    pub fn is_running(&self, key: &Key) -> bool {
        lock(&self.0).contains(key)
    }

    fn begin(&self, key: &Key) -> Option<Running> {
        let new = lock(&self.0).insert(key.clone());
        new.then(|| Running(self.clone(), key.clone()))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        lock(&self.0.0).remove(&self.1);
    }
}

impl Work<'_> {
    /// Records a new attempt, `pending`. A call for an earlier one can no longer store its reply.
    pub(super) async fn record_attempt(&self, number: u32) -> Result<(), Failure> {
        let volume = self.confirm_fresh_volume().await?;
        let attempt = format!("{number}-{}", text::random_token(8));
        let notes = notes(Progress::Pending, &attempt, &volume);
        if self.seen.keys.is_some() {
            return self.write_keys(json!({ "metadata": { "annotations": notes } })).await;
        }
        let secret = key_secret(&self.names, &self.keys_secret, notes, Data::new());
        self.vaults.secrets.wrote(self.owner.lasting().create(secret).await?);
        Ok(())
    }

    /// Checks live that the first pod's volume is the only one and has no history. Returns its UID.
    async fn confirm_fresh_volume(&self) -> Result<String, Failure> {
        let claims = volumes(self.cx, &self.names, self.seen.is_raft()).await?;
        let planned = self.seen.first_volume().ok_or_else(outdated)?;
        let other = claims.iter().find(|claim| {
            claim.uid.as_ref() != Some(&planned)
                || claim.annotations.as_ref().is_some_and(|it| it.contains_key(MEMBER))
        });
        match other {
            None if !claims.is_empty() => Ok(planned),
            None => Err(outdated()),
            Some(claim) => Err(Failure::transient(
                "OtherVolumesPresent",
                format!(
                    "Volume {} may hold data, so nothing is initialised beside it",
                    claim.name.as_deref().unwrap_or_default()
                ),
            )),
        }
    }

    /// Starts the call and leaves it running: no deadline of a reconcile, nor SIGTERM, may cut it off.
    pub(super) async fn init(&self, split: Split) -> Result<(), Failure> {
        let (node, keys, key) = (self.node(0)?, self.keys()?, self.subject.key());
        let (vault, unseals_itself) = (client(node)?.within(INIT), node.unseals_itself);
        self.confirm_fresh_volume().await?;
        let running = self.vaults.shared.inits.begin(key).ok_or_else(outdated)?;
        let calling = json!({ STATE: Progress::Calling.name() });
        self.write_keys(json!({ "metadata": { "annotations": calling } })).await?;
        let call = Call {
            cx: self.cx.clone(),
            owner: self.owner.lasting(),
            about: self.subject.get().object_ref(&()),
            names: self.names.clone(),
            secret: self.keys_secret.clone(),
            raft: self.seen.is_raft(),
            restore_due: self.subject.get().spec.restore_from.is_some(),
            attempt: keys.attempt.clone(),
            volume: keys.volume.clone(),
        };
        let (queue, key) = (self.vaults.queue.clone(), key.clone());
        self.cx.spawn_critical(async move {
            match vault.init(split, unseals_itself).await {
                Ok(handout) => call.store(&data(&handout)).await,
                Err(error) => call.give_up(&error).await,
            }
            drop(running);
            queue.wake(key);
        });
        Ok(())
    }
}

/// One call of init, apart from the reconcile that began it.
struct Call {
    cx: Context,
    owner: Owner,
    about: ObjectReference,
    names: Names,
    secret: String,
    raft: bool,
    restore_due: bool,
    attempt: String,
    volume: String,
}

impl Call {
    /// Keeps trying, since the keys exist nowhere but here.
    async fn store(&self, data: &Data) {
        let mut told = false;
        loop {
            let (severity, reason, message) =
                match tokio::time::timeout(WRITE_DEADLINE, self.try_store(data)).await {
                    Ok(Ok(Some(true))) => (
                        Severity::Normal,
                        "Initialized",
                        format!("Stored the keys in Secret {}", self.secret),
                    ),
                    Ok(Ok(Some(false))) => {
                        let message =
                            "Dropped the keys of an attempt at init that has been given up";
                        (Severity::Warning, "InitSuperseded", message.to_owned())
                    }
                    Ok(Ok(None)) | Err(_) => continue,
                    Ok(Err(failure)) => {
                        if !failure.is_conflict() && !std::mem::replace(&mut told, true) {
                            let message =
                                format!("{failure}. The keys are held in memory until it works");
                            self.cx
                                .event(&self.about, Severity::Warning, "KeysNotStored", &message)
                                .await;
                        }
                        tokio::time::sleep(RETRY).await;
                        continue;
                    }
                };
            return self.cx.event(&self.about, severity, reason, &message).await;
        }
    }

    /// Says whether the keys are stored or never will be, or `None` after a write that must be read back.
    async fn try_store(&self, data: &Data) -> Result<Option<bool>, Failure> {
        let mut notes = notes(Progress::Stored, &self.attempt, &self.volume);
        notes.extend(self.restore_due.then(|| (keys::RESTORE_DUE.to_owned(), "true".to_owned())));
        let Some(secret) = self.read().await? else {
            let volumes = volumes(&self.cx, &self.names, self.raft).await?;
            if volumes.iter().all(|volume| volume.uid.as_ref() != Some(&self.volume)) {
                return Ok(Some(false));
            }
            self.owner.create(key_secret(&self.names, &self.secret, notes, data.clone())).await?;
            return Ok(None);
        };
        let keys = Keys::read(&secret);
        if keys.are_present() || keys.attempt != self.attempt {
            let stored = secret.data.unwrap_or_default();
            return Ok(Some(data.iter().all(|(key, value)| stored.get(key) == Some(value))));
        }
        let metadata = json!({ "resourceVersion": keys.resource_version, "annotations": notes });
        let patch = json!({ "metadata": metadata, "data": data });
        self.cx.merge::<Secret>(&Key::new(&self.names.namespace, &self.secret), patch).await?;
        Ok(None)
    }

    /// If nothing better is known or can be written, `calling` stays and the attempt counts as lost.
    async fn give_up(&self, error: &vault::Error) {
        let message = format!("Cannot initialise pod {}: {error}", self.names.pod(0));
        self.cx.event(&self.about, Severity::Warning, "InitFailed", &message).await;
        let progress = match error {
            _ if error.was_not_sent() => Progress::Pending,
            _ if error.says("already initialized") => Progress::Unknown,
            _ => return,
        };
        let record = async || {
            let keys = self.read().await?.as_ref().map(Keys::read);
            if let Some(keys) =
                keys.filter(|keys| keys.attempt == self.attempt && keys.are_awaited())
            {
                let notes = json!({ STATE: progress.name() });
                let metadata =
                    json!({ "resourceVersion": keys.resource_version, "annotations": notes });
                let patch = json!({ "metadata": metadata });
                self.cx
                    .merge::<Secret>(&Key::new(&self.names.namespace, &self.secret), patch)
                    .await?;
            }
            Ok::<_, Failure>(())
        };
        // Left as `calling`, a volume that someone else has initialised would be set aside.
        while !matches!(tokio::time::timeout(WRITE_DEADLINE, record()).await, Ok(Ok(()))) {
            tokio::time::sleep(RETRY).await;
        }
    }

    async fn read(&self) -> Result<Option<Secret>, Failure> {
        let secret = self.cx.api::<Secret>(&self.names.namespace).get_opt(&self.secret).await;
        secret.doing(format!("read Secret {}", self.secret))
    }
}

/// The volumes as they are now. With etcd, the record stands for them.
async fn volumes(cx: &Context, names: &Names, raft: bool) -> Result<Vec<ObjectMeta>, Failure> {
    if !raft {
        let record = cx.api::<ConfigMap>(&names.namespace).get_opt(&names.record()).await;
        return Ok(record.doing("read the record")?.into_iter().map(|it| it.metadata).collect());
    }
    let claims = cx.api::<PersistentVolumeClaim>(&names.namespace);
    let claims = claims.list_metadata(&ListParams::default()).await.doing("list the volumes")?;
    let ours = claims.into_iter().filter(|claim| names.claim_ordinal(&claim.name_any()).is_some());
    Ok(ours.map(|claim| claim.metadata).collect())
}

fn notes(progress: Progress, attempt: &str, volume: &str) -> BTreeMap<String, String> {
    let notes = [(STATE, progress.name()), (ATTEMPT, attempt), (VOLUME, volume)];
    notes.map(|(name, value)| (name.to_owned(), value.to_owned())).into()
}

/// A new key Secret, with the credentials that the operator will later log in with.
fn key_secret(
    names: &Names,
    name: &str,
    notes: BTreeMap<String, String>,
    mut data: Data,
) -> Secret {
    for key in [keys::ROLE_ID, keys::SECRET_ID] {
        data.insert(key.into(), ByteString(text::random_token(24).into_bytes()));
    }
    let metadata = ObjectMeta {
        name: Some(name.to_owned()),
        labels: Some(names.labels()),
        annotations: Some(notes),
        ..ObjectMeta::default()
    };
    Secret { metadata, data: Some(data), ..Secret::default() }
}

fn data(handout: &Handout) -> Data {
    let bytes = |text: &SecretString| ByteString(text.expose_secret().as_bytes().to_vec());
    let mut data = Data::from([(keys::ROOT_TOKEN.to_owned(), bytes(&handout.root_token))]);
    for (prefix, shares) in
        [(keys::UNSEAL_KEY, &handout.keys), (keys::RECOVERY_KEY, &handout.recovery_keys)]
    {
        let shares = shares.iter().flatten().enumerate();
        data.extend(shares.map(|(number, share)| (format!("{prefix}{number}"), bytes(share))));
    }
    data
}
