//! Makes the operator's login and the snapshot Job's, and writes their policies. Every request can be repeated, so an
//! interrupted call is simply made again.

use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use super::{Client, Error, TOKEN_LIFE};
use crate::model::rights::{
    DECLARED, Rights, SNAPSHOT_JOB, SNAPSHOT_POLICY, SNAPSHOT_ROLE, policy_path, role_path,
};
use crate::names::OPERATOR;

/// A role ID and a secret ID.
type Login = (SecretString, SecretString);

impl Client {
    /// Creates the policy, the AppRole mount and the role that make the operator's login work.
    pub async fn enrol(&self, login: &Login, rights: Rights) -> Result<(), Error> {
        self.write_policy(OPERATOR, &rights.policy()).await?;
        self.mount_logins().await?;
        // Vault does not store batch tokens, so a login causes no Raft write.
        let settings = json!({
            "role_id": login.0.expose_secret(),
            "token_policies": [OPERATOR, DECLARED],
            "token_type": "batch",
            "token_ttl": TOKEN_LIFE.as_secs(),
        });
        self.put(&role_path(OPERATOR), settings).await?;
        self.add_secret_id(OPERATOR, login).await
    }

    /// Gives the operator's login these rights and no others. Its own policy comes last, since that may take away the
    /// right to make the earlier requests.
    pub async fn grant(&self, rights: Rights) -> Result<(), Error> {
        let policies = json!({ "token_policies": [OPERATOR, DECLARED] });
        // Only a login whose role already has both policies is denied this.
        unless_denied(self.put(&role_path(OPERATOR), policies).await.map(drop))?;
        if !rights.configure {
            self.delete(&policy_path(DECLARED)).await?;
        }
        self.write_policy(OPERATOR, &rights.policy()).await
    }

    /// Makes this the snapshot Job's only login.
    pub async fn enrol_snapshot_job(&self, login: &Login) -> Result<(), Error> {
        // The mount is missing if the operator was given a root token. An AppRole may be denied, and needs no new mount.
        unless_denied(self.mount_logins().await)?;
        self.write_policy(SNAPSHOT_JOB, SNAPSHOT_POLICY).await?;
        let role = role_path(SNAPSHOT_JOB);
        self.put(&role, Value::from_iter(SNAPSHOT_ROLE)).await?;
        self.put(&format!("{role}/role-id"), json!({ "role_id": login.0.expose_secret() })).await?;
        self.add_secret_id(SNAPSHOT_JOB, login).await
    }

    /// The text of a policy, unless it is absent or may not be read.
    pub async fn policy(&self, name: &str) -> Result<Option<String>, Error> {
        match self.read(&policy_path(name)).await {
            Err(error) if error.is_rejection() => Ok(None),
            policy => Ok(policy?["policy"].as_str().map(str::to_owned)),
        }
    }

    pub async fn write_policy(&self, name: &str, text: &str) -> Result<(), Error> {
        self.put(&policy_path(name), json!({ "policy": text })).await.map(drop)
    }

    /// Whether this token may write each path. Asking changes nothing.
    pub async fn may_write<const N: usize>(&self, paths: [String; N]) -> Result<[bool; N], Error> {
        let reply = match self.write("sys/capabilities-self", json!({ "paths": paths[..] })).await {
            Err(error) if error.is_rejection() => Value::Null,
            reply => reply?,
        };
        let allows = |capability: &Value| capability == "update" || capability == "root";
        Ok(paths
            .map(|path| reply["data"][path].as_array().is_some_and(|all| all.iter().any(allows))))
    }

    async fn mount_logins(&self) -> Result<(), Error> {
        let mount = format!("sys/auth/{OPERATOR}");
        unless_says(self.put(&mount, json!({ "type": "approle" })).await, "already in use")?;
        // A login fails until its secret ID is registered, and must not get locked out for that.
        let tune = json!({ "user_lockout_config": { "lockout_disable": true } });
        self.put(&format!("{mount}/tune"), tune).await.map(drop)
    }

    async fn add_secret_id(&self, role: &str, login: &Login) -> Result<(), Error> {
        let secret = json!({ "secret_id": login.1.expose_secret() });
        let path = format!("{}/custom-secret-id", role_path(role));
        unless_says(self.put(&path, secret).await, "already registered")
    }
}

fn unless_says(result: Result<Vec<u8>, Error>, words: &str) -> Result<(), Error> {
    result.map(drop).or_else(|error| if error.says(words) { Ok(()) } else { Err(error) })
}

fn unless_denied(result: Result<(), Error>) -> Result<(), Error> {
    result.or_else(|error| if error.has_status(403) { Ok(()) } else { Err(error) })
}
