//! Changes the rights of the operator's login, and makes the snapshot Job's login.

use k8s_openapi::api::core::v1::ConfigMap;
use operator_core::{Failure, text};
use secrecy::SecretString;
use serde_json::json;

use super::writer::{Writer, failed};
use crate::cluster::plan::Granter;
use crate::context::outdated;
use crate::model::keys::{ROLE_ID, SECRET_ID};
use crate::model::rights::Rights;
use crate::names::GENERATING_ROOT;
use crate::resources;

impl Writer<'_> {
    pub async fn grant(&self, rights: Rights, granter: Granter) -> Result<(), Failure> {
        let granted = self.write_policy(rights, granter).await;
        // A token has the policies that its role had when it was issued.
        self.context.logins.forget(self.subject.key());
        granted?;
        self.event("LoginChanged", "Gave the operator's login the rights that the spec needs")
            .await;
        Ok(())
    }

    async fn write_policy(&self, rights: Rights, granter: Granter) -> Result<(), Failure> {
        let failed = failed("change the rights of the operator's login");
        if granter == Granter::Login {
            return self.as_operator()?.grant(rights).await.map_err(failed);
        }
        let keys = self.keys()?;
        if keys.root_token.is_some() {
            match self.as_root()?.grant(rights).await {
                // The stored token has been revoked.
                Err(error) if error.has_status(403) && !keys.shares.is_empty() => {}
                granted => return granted.map_err(failed),
            }
        }
        let root = self.as_operator()?.with_token(&self.generate_root().await?);
        let granted = root.grant(rights).await;
        root.revoke_own_token().await.and(granted).map_err(failed)
    }

    /// Generates a root token from the stored keys.
    ///
    /// Vault does not say who began a generation. So ours is first noted in ConfigMap `NAME-record`, and one that is
    /// under way is cancelled only if that note shows that the operator was interrupted.
    async fn generate_root(&self) -> Result<SecretString, Failure> {
        let (client, failed) = (self.as_operator()?, failed("generate a root token"));
        if self.seen.recorded(GENERATING_ROOT).is_none()
            && client.is_generating_root().await.map_err(&failed)?
        {
            let message = "Waiting for a root token that someone is generating. Finish that, or run \
                           vault operator generate-root -cancel";
            return Err(Failure::transient("AwaitingGenerateRoot", message));
        }
        self.note_generation(Some("true")).await?;
        let token = client.generate_root(&self.keys()?.shares).await;
        // A note that stays does little harm, and a token that is dropped here could never be revoked.
        if token.is_ok() || token.as_ref().is_err_and(|error| error.is_rejection()) {
            _ = self.note_generation(None).await;
        }
        token.map_err(failed)
    }

    async fn note_generation(&self, note: Option<&str>) -> Result<(), Failure> {
        let record = self.subject.key().sibling(self.names.record());
        let patch = json!({ "metadata": { "annotations": { GENERATING_ROOT: note } } });
        self.context.config_maps.wrote(self.context.core.merge::<ConfigMap>(&record, patch).await?);
        Ok(())
    }

    /// Creates the Secret with random credentials for the snapshot Job, or deletes it.
    pub async fn keep_job_login(&self, is_wanted: bool) -> Result<(), Failure> {
        let name = self.names.job_login();
        if !is_wanted {
            let secret = self.context.secrets.get(self.subject.key(), &name).await?;
            return self.owner.sync(None, secret).await.map(drop);
        }
        let login = [ROLE_ID, SECRET_ID].map(|key| (key, text::random_token(24)));
        let secret = resources::secret(self.names, &name, login);
        self.context.secrets.wrote(self.owner.create(secret).await?);
        Ok(())
    }

    pub async fn enrol_job(&self) -> Result<(), Failure> {
        let login = self.seen.job_login.as_ref().ok_or_else(outdated)?;
        let enrolled = self.as_operator()?.enrol_snapshot_job(&login.credentials).await;
        self.context.logins.forget(self.subject.key());
        enrolled.map_err(failed("make the snapshot Job's login"))
    }
}
