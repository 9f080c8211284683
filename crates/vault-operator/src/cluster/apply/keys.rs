//! Makes the writes that change Vault's keys, its seal or its root token. `plan::rekey` and `plan::seal` describe the
//! protocols. A share is an unseal or recovery key.

use jiff::Timestamp;
use operator_core::Failure;
use operator_core::encryption::Recipients;
use secrecy::SecretString;
use serde_json::json;

use super::writer::{Writer, connect, failed};
use crate::client::Client;
use crate::client::rekey::{Refusal, Rekeying};
use crate::cluster::observed::Access;
use crate::cluster::plan::key_orders::spent;
use crate::cluster::plan::{KeyChange, KeyStep, rekey};
use crate::context::outdated;
use crate::model::key_edit::Edit;
use crate::model::key_sets::STAGED;
use crate::model::keys::{ROOT_TOKEN, STATE};
use crate::model::root_lease::{ROOT_LEASE, RootLease, RootRole};
use crate::model::{KeyOrder, Progress, Split, invalid, shares};
use crate::names::{MIGRATING_TO, POSSIBLE_SEALS, ROOT_KEY_ROTATED};

impl Writer<'_> {
    pub async fn key_step(&self, step: &KeyStep) -> Result<(), Failure> {
        match step {
            KeyStep::ExpireRoot => self.revoke_root(true).await,
            KeyStep::EscrowRoot => {
                self.confirm_writable().await?;
                let token = self.as_root()?.create_root_token().await;
                let token = match token {
                    Err(error) if error.has_status(403) => return self.revoke_root(true).await,
                    token => token.map_err(failed("make a root token"))?,
                };
                self.edit(&self.keys()?.escrow_root(token, Timestamp::now())).await
            }
            KeyStep::IssueRoot { order } => {
                self.issue_root().await?;
                self.stamp_record(json!(spent(KeyOrder::RootToken, order))).await
            }
            KeyStep::Export { tests_shares } => {
                self.test_shares(*tests_shares).await?;
                let recipients = self.spec.escrow.as_ref().ok_or_else(outdated)?;
                self.edit(&self.keys()?.export(recipients, Timestamp::now())).await
            }
            KeyStep::SettleRekey => self.settle_rekey().await,
            KeyStep::FindShares => self.find_shares().await,
            KeyStep::BeginMigration { order, seal, tests_shares } => {
                self.test_shares(*tests_shares).await?;
                let mut stamps = spent(KeyOrder::MigrateSeal, order);
                stamps.insert(MIGRATING_TO, seal.clone());
                self.stamp_record(json!(stamps)).await?;
                self.event("MigratingSeal", &format!("Migrating to the {seal} seal")).await;
                Ok(())
            }
            KeyStep::EndMigration => {
                self.stamp_record(json!({ MIGRATING_TO: null, POSSIBLE_SEALS: null })).await
            }
        }
    }

    pub async fn key_change(&self, change: &KeyChange) -> Result<(), Failure> {
        let (keys, now) = (self.keys()?, Timestamp::now());
        match change {
            KeyChange::RotateRootKey { order } => {
                let rotated = self.rekeying(self.spec.split)?.rotate_root_key(&keys.shares).await;
                rotated.map_err(|refusal| self.refused(refusal))?;
                self.stamp_record(json!({ ROOT_KEY_ROTATED: order })).await
            }
            KeyChange::Rekey { order, split } => {
                self.confirm_writable().await?;
                let (vault, has_seal) = (self.rekeying(*split)?, self.active()?.unseals_itself);
                let new =
                    vault.begin(&keys.shares).await.map_err(|refusal| self.refused(refusal))?;
                let recipients = self.spec.escrow.as_ref();
                self.edit(&keys.stage_rekey(order, &new.shares, has_seal, recipients, now)).await?;
                vault.verify(&new).await.map_err(|refusal| self.refused(refusal))
            }
            KeyChange::RenameShares { has_seal } => {
                self.edit(&keys.rename_shares(*has_seal).ok_or_else(outdated)?).await
            }
            KeyChange::LockAway { has_seal } => self.edit(&keys.lock_away(*has_seal, now)).await,
        }
    }

    /// Revokes the root token and removes it from the key Secret. Vault revokes the tokens that were made with it too,
    /// unless `keeps_children`.
    pub async fn revoke_root(&self, keeps_children: bool) -> Result<(), Failure> {
        let root = self.as_root()?;
        let revoked = if keeps_children {
            root.revoke_own_token_alone().await
        } else {
            root.revoke_own_token().await
        };
        // A token that Vault forbids was revoked already, by a reconcile that was then interrupted.
        if let Err(error) = revoked
            && !error.has_status(403)
        {
            return Err(failed("revoke the root token")(error));
        }
        // With auto-unseal the root token may be the last key in the Secret. Init is noted as finished here, or it
        // would look unfinished once the token is removed.
        let annotations = [(STATE, Some(Progress::Stored.to_string())), (ROOT_LEASE, None)].into();
        self.edit(&Edit { removed: vec![ROOT_TOKEN.into()], annotations, ..Edit::default() })
            .await?;
        self.event("RootTokenRevoked", "Revoked the root token").await;
        Ok(())
    }

    /// A root token that is stored and works is kept, so that an interrupted order makes no second one.
    async fn issue_root(&self) -> Result<(), Failure> {
        let keys = self.keys()?;
        let mut token = keys.root_token.clone();
        if token.is_some() {
            match self.as_root()?.read("auth/token/lookup-self").await {
                Err(error) if error.has_status(403) => token = None,
                Err(error) => return Err(failed("test the root token")(error)),
                Ok(_) if keys.root_lease.is_none() => return Ok(()),
                Ok(_) => {}
            }
        }
        let token = match token {
            Some(token) => token,
            None => {
                self.confirm_writable().await?;
                let token = self.as_anyone()?.generate_root(&keys.shares).await;
                token.map_err(failed("generate a root token"))?
            }
        };
        let lease = RootLease::new(&token, RootRole::Ordered, Timestamp::now());
        let annotations = [(ROOT_LEASE, Some(lease.annotation()))].into();
        let plain = [(ROOT_TOKEN.to_owned(), token)].into();
        self.edit(&Edit { plain, annotations, ..Edit::default() }).await?;
        let message = format!("Stored a root token in Secret {}", self.names.keys_secret);
        self.event("RootTokenIssued", &message).await;
        Ok(())
    }

    async fn settle_rekey(&self) -> Result<(), Failure> {
        let keys = self.keys()?;
        let current = self.accepts(&keys.shares).await?;
        let staged = self.accepts(&keys.shares_of(STAGED)).await?;
        let edit = keys.settle(current, staged, Timestamp::now()).ok_or_else(|| {
                    let message = format!(
                        "A rekey was interrupted, and Vault accepts no readable keys of Secret {}. Keep all its entries. \
                         Put the current keys back if they were taken out, and restart no pod",
                        self.names.keys_secret
                    );
                    Failure::transient("RekeyOutcomeUnknown", message)
                })?;
        self.edit(&edit).await
    }

    async fn find_shares(&self) -> Result<(), Failure> {
        let keys = self.keys()?;
        let sealed = connect(self.active()?)?.challenge().await;
        let sealed = sealed.map_err(failed("test the earlier keys"))?;
        let opens = |prefix: &String| {
            let set = keys.shares_of(prefix);
            shares::select(&set, set.len()).is_ok_and(|set| shares::can_decrypt(&set, &sealed))
        };
        let Some(prefix) = keys.earlier_sets("").into_iter().find(opens) else { return Ok(()) };
        self.edit(&keys.make_current(&prefix, Timestamp::now())).await?;
        let message =
            format!("The restored data opens with the keys {prefix}*, which are current again");
        self.event("KeysRestored", &message).await;
        Ok(())
    }

    async fn test_shares(&self, is_wanted: bool) -> Result<(), Failure> {
        if is_wanted && self.accepts(&self.keys()?.shares).await? != Some(true) {
            return Err(self.refused(Refusal::WrongShares));
        }
        Ok(())
    }

    /// Whether Vault takes these as its current shares, or `None` if there are none to test.
    async fn accepts(&self, shares: &[SecretString]) -> Result<Option<bool>, Failure> {
        if shares.is_empty() {
            return Ok(None);
        }
        let answer = self.rekeying(rekey::split(self.spec, self.seen))?.accepts(shares).await;
        answer.map(Some).map_err(|refusal| self.refused(refusal))
    }

    fn rekeying(&self, split: Split) -> Result<Rekeying, Failure> {
        let has_seal = self.active()?.unseals_itself;
        Ok(Rekeying::new(self.as_anyone()?, self.spec.flavor, has_seal, split))
    }

    /// A client for the active pod, with the operator's login if that works. Before 2.0, Vault needs none for these calls.
    fn as_anyone(&self) -> Result<Client, Failure> {
        match self.seen.access {
            Access::Granted(_) => self.as_operator(),
            _ => connect(self.active()?),
        }
    }

    fn refused(&self, refusal: Refusal) -> Failure {
        let secret = &self.names.keys_secret;
        match refusal {
            Refusal::Busy => Failure::transient(
                "AwaitingRekey",
                "Waiting for a rekey that someone else has started. Finish it, or cancel it if nobody is at it",
            ),
            Refusal::WrongShares => Failure::transient(
                "KeysRejected",
                format!(
                    "Vault does not accept the keys in Secret {secret}, so nothing was changed. Put the current ones there"
                ),
            ),
            Refusal::Failed(error) => failed("use Vault's rekey")(error),
        }
    }

    /// Sends a patch that changes nothing. Without it, a Secret that cannot be written would have Vault make new keys
    /// or root tokens at every retry.
    async fn confirm_writable(&self) -> Result<(), Failure> {
        self.patch_keys(json!({})).await
    }

    async fn edit(&self, edit: &Edit) -> Result<(), Failure> {
        self.patch_keys(edit.patch(|text| encrypt(self.spec.escrow.as_ref(), text))?).await
    }
}

pub fn encrypt(recipients: Option<&Recipients>, text: &str) -> Result<String, Failure> {
    let encrypted = recipients.ok_or_else(outdated)?.encrypt(text.as_bytes());
    encrypted.map_err(|error| invalid(format!("spec.unseal.escrow.recipients: {error}")))
}
