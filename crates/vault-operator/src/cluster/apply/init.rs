//! Calls Vault's `sys/init` and stores the keys that it returns. `plan::init` describes the whole protocol.
//!
//! The keys go into the key Secret, whose annotations name the current attempt and its state: `pending`, `calling` or
//! `stored`.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{ConfigMap, ObjectReference, PersistentVolumeClaim, Secret};
use kube::api::{ListParams, ObjectMeta};
use kube::{Resource, ResourceExt};
use operator_core::encryption::Recipients;
use operator_core::{Context as Core, Doing, Failure, Owner, Severity, build, text};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::keys::encrypt;
use super::writer::{Writer, connect};
use crate::client::{self, INIT_TIMEOUT, InitReply};
use crate::context::outdated;
use crate::model::keys::{self, ATTEMPT, STATE, VOLUME};
use crate::model::{Keys, Progress, Split};
use crate::names::{MEMBER, Names};
use crate::resources;

const RETRY: Duration = Duration::from_secs(1);
/// The Kubernetes client has no timeout of its own, and a write that hangs must be tried again.
const WRITE_DEADLINE: Duration = Duration::from_secs(20);

type Annotations = BTreeMap<String, String>;
type Data = BTreeMap<String, ByteString>;

impl Writer<'_> {
    /// Records a new attempt as `pending`. From then on, the reply to an earlier attempt is never stored.
    pub async fn record_attempt(&self, number: u32) -> Result<(), Failure> {
        let volume = self.confirm_unused_volume().await?;
        let attempt = format!("{number}-{}", text::random_token(8));
        let annotations = annotations(Progress::Pending, &attempt, &volume);
        if self.seen.keys.is_some() {
            return self.annotate_keys(json!(annotations)).await;
        }
        let secret = key_secret(self.names, annotations, Data::new());
        self.context.secrets.wrote(self.owner.lasting().create(secret).await?);
        Ok(())
    }

    /// Asks the API server whether the first pod's volume is the only one, and has never held data. Returns its UID.
    async fn confirm_unused_volume(&self) -> Result<String, Failure> {
        let volumes = volumes(&self.context.core, self.names, self.seen.is_raft()).await?;
        let planned = self.seen.first_volume().filter(|_| !volumes.is_empty());
        let planned = planned.ok_or_else(outdated)?;
        let other = volumes.into_iter().find(|volume| {
            volume.uid.as_ref() != Some(&planned)
                || volume.annotations.as_ref().is_some_and(|stamps| stamps.contains_key(MEMBER))
        });
        let Some(other) = other else { return Ok(planned) };
        let name = other.name.unwrap_or_default();
        let message = format!("Volume {name} may hold data, so nothing is initialised beside it");
        Err(Failure::transient("OtherVolumesPresent", message))
    }

    /// Starts the call to `sys/init` in a task of its own, so that neither the reconcile's deadline nor SIGTERM cuts it
    /// off.
    pub async fn init(&self, split: Split, restore_due: bool) -> Result<(), Failure> {
        let Self { context, subject, .. } = self;
        let (node, keys) = (self.node(0)?, self.keys()?);
        let vault = connect(node)?.within(INIT_TIMEOUT);
        self.confirm_unused_volume().await?;
        let (keys, recipients) = (keys.clone(), self.spec.escrow.clone());
        // Vault is not asked for keys that could then not be encrypted.
        if recipients.is_some() {
            encrypt(recipients.as_ref(), "")?;
        }
        let running = context.inits.begin(subject.key()).ok_or_else(outdated)?;
        self.annotate_keys(json!({ STATE: Progress::Calling.to_string() })).await?;
        let mut once_stored = annotations(Progress::Stored, &keys.attempt, &keys.volume);
        once_stored.extend(restore_due.then(|| (keys::RESTORE_DUE.into(), "true".into())));
        let mut call = InitCall {
            core: context.core.clone(),
            owner: self.owner.lasting(),
            about: subject.get().object_ref(&()),
            names: self.names.clone(),
            is_raft: self.seen.is_raft(),
            once_stored,
        };
        let (queue, unseals_itself) = (context.queue.clone(), node.unseals_itself);
        context.core.spawn_critical(async move {
            match vault.init(split, unseals_itself).await {
                Ok(reply) => call.store_reply(reply, &keys, recipients.as_ref()).await,
                Err(error) => call.record_failure(&error).await,
            }
            drop(running);
            queue.wake(call.names.key());
        });
        Ok(())
    }
}

/// What the task that calls init needs, once the reconcile that started it has ended.
struct InitCall {
    core: Core,
    owner: Owner,
    about: ObjectReference,
    names: Names,
    is_raft: bool,
    /// The annotations that the key Secret gets along with the keys. They name the attempt and its volume.
    once_stored: Annotations,
}

impl InitCall {
    /// `keys` is the key Secret as it was before the call.
    async fn store_reply(
        &mut self,
        reply: InitReply,
        keys: &Keys,
        recipients: Option<&Recipients>,
    ) {
        let recovery = reply.recovery_keys.filter(|shares| !shares.is_empty());
        let has_seal = recovery.is_some();
        let shares = recovery.or(reply.keys).unwrap_or_default();
        let edit =
            keys.first_keys(&shares, has_seal, &reply.root_token, recipients, Timestamp::now());
        let notes = edit.annotations.iter();
        self.once_stored
            .extend(notes.filter_map(|(name, value)| Some(((*name).into(), value.clone()?))));
        match edit.data(|text| encrypt(recipients, text)) {
            Ok(data) => self.store(&data).await,
            // The reply counts as lost, and the Vault is still empty.
            Err(failure) => self.warn("InitFailed", failure.message()).await,
        }
    }

    /// Never gives up on a failed write, because the keys exist nowhere but in this process.
    async fn store(&self, data: &Data) {
        let mut has_warned = false;
        let is_stored = loop {
            match timeout(WRITE_DEADLINE, self.try_store(data)).await {
                Ok(Ok(Some(is_stored))) => break is_stored,
                Ok(Ok(None)) | Err(_) => {}
                Ok(Err(failure)) => {
                    if !failure.is_conflict() && !std::mem::replace(&mut has_warned, true) {
                        let message =
                            format!("{failure}. The keys are held in memory until it works");
                        self.warn("KeysNotStored", &message).await;
                    }
                    sleep(RETRY).await;
                }
            }
        };
        if is_stored {
            let message = format!("Stored the keys in Secret {}", self.names.keys_secret);
            self.core.event(&self.about, Severity::Normal, "Initialized", &message).await;
        } else {
            let message = "Dropped the keys of an attempt at init that has been given up";
            self.warn("InitSuperseded", message).await;
        }
    }

    /// Returns true if the keys are stored, false if this attempt has been superseded, and `None` after a
    /// write, which the next call reads back.
    async fn try_store(&self, data: &Data) -> Result<Option<bool>, Failure> {
        let Some(secret) = self.read().await? else {
            let volumes = volumes(&self.core, &self.names, self.is_raft).await?;
            if volumes.iter().all(|volume| volume.uid.as_ref() != self.once_stored.get(VOLUME)) {
                return Ok(Some(false));
            }
            let secret = key_secret(&self.names, self.once_stored.clone(), data.clone());
            return self.owner.create(secret).await.map(|_| None);
        };
        let keys = Keys::read(&secret);
        if keys.are_present() || !self.is_current(&keys) {
            let stored = secret.data.unwrap_or_default();
            return Ok(Some(data.iter().all(|(key, value)| stored.get(key) == Some(value))));
        }
        let patch = json!({ "metadata": { "annotations": self.once_stored }, "data": data });
        self.patch(&keys, patch).await.map(|()| None)
    }

    /// If the error does not show whether Vault was initialised, the state stays `calling` and the reply counts as lost.
    async fn record_failure(&self, error: &client::Error) {
        let message = format!("Cannot initialise pod {}: {error}", self.names.pod(0));
        self.warn("InitFailed", &message).await;
        let progress = match error {
            _ if error.was_not_sent() => Progress::Pending,
            _ if error.says("already initialized") => Progress::Unknown,
            _ => return,
        };
        let record = async || match self.read().await?.as_ref().map(Keys::read) {
            Some(keys) if self.is_current(&keys) && keys.are_awaited() => {
                let patch =
                    json!({ "metadata": { "annotations": { STATE: progress.to_string() } } });
                self.patch(&keys, patch).await
            }
            _ => Ok(()),
        };
        // If the state stayed `calling`, the next attempt would move aside data that someone else has initialised.
        while !matches!(timeout(WRITE_DEADLINE, record()).await, Ok(Ok(()))) {
            sleep(RETRY).await;
        }
    }

    /// Whether the key Secret still names this call's attempt.
    fn is_current(&self, keys: &Keys) -> bool {
        self.once_stored.get(ATTEMPT) == Some(&keys.attempt)
    }

    async fn read(&self) -> Result<Option<Secret>, Failure> {
        let Names { namespace, keys_secret, .. } = &self.names;
        let secret = self.core.api::<Secret>(namespace).get_opt(keys_secret).await;
        secret.doing(format!("read Secret {keys_secret}"))
    }

    /// Patches the key Secret, provided that it is still as it was read.
    async fn patch(&self, keys: &Keys, mut patch: Value) -> Result<(), Failure> {
        patch["metadata"]["resourceVersion"] = keys.resource_version.as_str().into();
        let secret = self.names.key().sibling(&self.names.keys_secret);
        self.core.merge::<Secret>(&secret, patch).await.map(drop)
    }

    async fn warn(&self, reason: &str, message: &str) {
        self.core.event(&self.about, Severity::Warning, reason, message).await;
    }
}

/// Lists the volumes from the API server. With etcd there are none, and ConfigMap `NAME-record` stands in for them.
async fn volumes(core: &Core, names: &Names, is_raft: bool) -> Result<Vec<ObjectMeta>, Failure> {
    if !is_raft {
        let record = core.api::<ConfigMap>(&names.namespace).get_opt(&names.record()).await;
        return Ok(Vec::from_iter(record.doing("read the record")?.map(|record| record.metadata)));
    }
    let claims = core.api::<PersistentVolumeClaim>(&names.namespace);
    let claims = claims.list_metadata(&ListParams::default()).await.doing("list the volumes")?;
    let ours = claims.into_iter().filter(|claim| names.claim_ordinal(&claim.name_any()).is_some());
    Ok(ours.map(|claim| claim.metadata).collect())
}

fn annotations(progress: Progress, attempt: &str, volume: &str) -> Annotations {
    build::entries([(STATE, &progress.to_string()), (ATTEMPT, attempt), (VOLUME, volume)])
}

/// A new key Secret. It gets random AppRole credentials, which the operator later registers in Vault as its login.
fn key_secret(names: &Names, annotations: Annotations, data: Data) -> Secret {
    let login = [keys::ROLE_ID, keys::SECRET_ID].map(|key| (key, text::random_token(24)));
    let mut secret = resources::secret(names, &names.keys_secret, login);
    secret.metadata.annotations = Some(annotations);
    secret.data.get_or_insert_default().extend(data);
    secret
}
