//! Makes the writes of an import, by which a new Vault takes over the data of another, called the source.
//!
//! The key Secret is the Secret with this Vault's keys. The import's record is an annotation on it.

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use operator_core::{Failure, text};
use serde_json::{Map, Value, json};

use super::writer::{Writer, connect, failed};
use crate::cluster::observed::import::Entries;
use crate::cluster::plan::ImportStep;
use crate::context::outdated;
use crate::model::Progress;
use crate::model::import::members::{Member, Move};
use crate::model::import::{ImportRecord, RECORD, SOURCE_CA, SOURCE_CLIENT, SOURCE_PREFIX};
use crate::model::keys::{ROLE_ID, SECRET_ID, STATE};
use crate::names::IMPORT_FINALIZER;

impl Writer<'_> {
    pub async fn import_step(&self, step: &ImportStep) -> Result<(), Failure> {
        let (core, import) = (&self.context.core, &self.seen.import);
        // A Job with an owner reference would be deleted at once while its resource is deleted in the foreground.
        let lasting = self.owner.lasting();
        match step {
            ImportStep::Finalizer(true) => self.subject.add_finalizer(IMPORT_FINALIZER).await?,
            ImportStep::Finalizer(false) => self.subject.remove_finalizer(IMPORT_FINALIZER).await?,
            ImportStep::CopyKeys(record) => self.copy_keys(record).await?,
            ImportStep::CopyCa => {
                let (_, entries) = import.signer.clone().ok_or_else(outdated)??;
                let secret = self.secret(&self.names.ca_secret(), entries);
                self.context.secrets.wrote(lasting.create(secret).await?);
            }
            ImportStep::Record(record) => self.annotate_keys(annotation(record)).await?,
            ImportStep::Finish(record) => self.finish_import(record).await?,
            ImportStep::CreateClaim(claim) => _ = lasting.create((**claim).clone()).await?,
            ImportStep::CreateJob(job) => _ = lasting.create((**job).clone()).await?,
            ImportStep::DeleteJobs => _ = self.owner.prune(&import.jobs, |_| false).await?,
            ImportStep::DeletePods => {
                self.owner.sync(None, self.seen.stateful_set.clone()).await?;
                self.owner.sync(None, import.headless.clone()).await?;
            }
            ImportStep::DeleteData => {
                // The write fails unless the record still says that the import was given up.
                self.patch_keys(json!({})).await?;
                for claim in &self.seen.claims {
                    core.delete(&*claim.object).await?;
                }
                self.owner.sync(None, self.seen.record.clone().map(|record| record.0)).await?;
            }
            ImportStep::DeleteKeys => {
                let secret = self.context.secrets.get(self.subject.key(), &self.names.keys_secret);
                self.owner.sync(None, secret.await?).await?;
            }
        }
        Ok(())
    }

    fn secret(&self, name: &str, entries: Entries) -> Secret {
        Secret { metadata: self.names.metadata(name), data: Some(entries), ..Secret::default() }
    }

    async fn copy_keys(&self, record: &ImportRecord) -> Result<(), Failure> {
        let import = &self.seen.import;
        let entries = import.wanted.clone().ok_or_else(outdated)??;
        if self.seen.keys.is_none() {
            let mut secret = self.secret(&self.names.keys_secret, entries);
            secret.metadata.annotations = serde_json::from_value(annotation(record)).ok();
            self.context.secrets.wrote(self.owner.lasting().create(secret).await?);
            return Ok(());
        }
        let mut data: Map<_, _> =
            import.stored.keys().map(|old| (old.clone(), Value::Null)).collect();
        data.extend(entries.into_iter().map(|(name, value)| (name, json!(value))));
        self.patch_keys(json!({ "metadata": { "annotations": annotation(record) }, "data": data }))
            .await
    }

    /// Drops the certificates for the source, and adds credentials that the operator then registers as its login.
    async fn finish_import(&self, record: &ImportRecord) -> Result<(), Failure> {
        let spent = self.seen.import.stored.keys().filter(|name| name.starts_with(SOURCE_PREFIX));
        let mut data: Map<_, _> = spent.map(|name| (name.clone(), Value::Null)).collect();
        let keys = self.keys()?;
        if keys.login.is_none() && keys.root_token.is_some() && self.spec.unseal.is_some() {
            let random = || json!(ByteString(text::random_token(24).into()));
            data.extend([ROLE_ID, SECRET_ID].map(|name| (name.to_owned(), random())));
        }
        let mut annotations = annotation(record);
        annotations[STATE] = Progress::Stored.to_string().into();
        self.patch_keys(json!({ "metadata": { "annotations": annotations }, "data": data }))
            .await?;
        self.event("Imported", "This Vault has taken over from the source").await;
        Ok(())
    }

    /// Tells one of our pods to join the source. It is the pod that dials the source's address.
    pub async fn join_source(&self, ordinal: u32) -> Result<(), Failure> {
        let source = &self.seen.import_record().ok_or_else(outdated)?.source;
        let address = source.address.as_deref().ok_or_else(outdated)?;
        let pem = |name| str::from_utf8(&self.seen.import.stored.get(name)?.0).ok();
        let node = self.node(ordinal)?;
        let (name, client) = (source.server_name.as_deref(), SOURCE_CLIENT.map(pem));
        let joined = connect(node)?.join(address, name, pem(SOURCE_CA), client).await;
        let pod = &node.name;
        joined.map_err(failed(&format!("have pod {pod} join {address} (its log has the cause)")))
    }

    /// Changes Raft's members through one of our pods, provided that they are still as the plan saw them.
    pub async fn move_member(&self, next: &Move) -> Result<(), Failure> {
        let raft = self.seen.import.raft().ok_or_else(outdated)?;
        let client = connect(self.node(raft.via)?)?.with_token(&raft.token);
        let failed = failed("change Raft's members");
        let roles = |members: &[Member]| {
            Vec::from_iter(
                members.iter().map(|member| (member.id.clone(), member.is_voter, member.is_leader)),
            )
        };
        if roles(&client.members().await.map_err(&failed)?) != roles(&raft.members) {
            return Err(outdated());
        }
        client.make_move(next).await.map_err(failed)
    }
}

fn annotation(record: &ImportRecord) -> Value {
    json!({ RECORD: json!(record).to_string() })
}
