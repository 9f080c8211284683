//! Replaces Vault's shares (its unseal or recovery keys), and rotates its root key.
//!
//! A rekey with verification has two halves. Given the current shares, Vault returns new ones. These take effect only
//! once they are given back, so they can be stored in between. Until then the rekey lives in the active pod's memory,
//! and ends without effect if that pod stops leading.

use operator_core::vault::{Call, Method};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Value, json};

use super::key_check::{OWN_SPLIT, WRONG_KEY};
use super::{Client, Error, parse, unreadable};
use crate::model::{Flavor, Split};

/// Where Vault rekeys its unseal keys. In a Vault with a seal, it rotates only the root key.
const BARRIER: &str = "sys/rekey";
const ONE_SHARE: Split = Split { shares: 1, threshold: 1 };

/// Any reply of the rekey API.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Reply {
    started: bool,
    complete: bool,
    nonce: Option<String>,
    #[serde(rename = "n")]
    shares: i32,
    #[serde(rename = "t")]
    threshold: i32,
    verification_required: bool,
    verification_nonce: Option<String>,
    keys: Option<Vec<SecretString>>,
}

/// New shares that are not yet in force.
pub struct Unverified {
    pub shares: Vec<SecretString>,
    nonce: Option<String>,
}

/// Why a rekey did not get its answer.
#[derive(Debug)]
pub enum Refusal {
    /// Someone else's rekey is under way, and is left alone.
    Busy,
    /// The shares are not the current ones, or are too few.
    WrongShares,
    Failed(Error),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// The rekey API of the active pod, for one kind of shares.
pub struct Rekeying {
    client: Client,
    flavor: Flavor,
    path: &'static str,
    split: Split,
    is_verified: bool,
}

impl Rekeying {
    /// `split` is that of the new shares.
    pub fn new(client: Client, flavor: Flavor, has_seal: bool, split: Split) -> Self {
        let path = match (flavor, has_seal) {
            (Flavor::Vault, false) => BARRIER,
            (Flavor::Vault, true) => "sys/rekey-recovery-key",
            (Flavor::OpenBao, false) => "sys/rotate/root",
            (Flavor::OpenBao, true) => "sys/rotate/recovery",
        };
        Self { client, flavor, path, split, is_verified: true }
    }

    /// The first half of a rekey.
    pub async fn begin(&self, current: &[SecretString]) -> Result<Unverified, Refusal> {
        let reply = self.run(current).await?;
        let shares = reply.keys.filter(|shares| !shares.is_empty()).ok_or_else(unreadable)?;
        Ok(Unverified { shares, nonce: reply.verification_nonce })
    }

    /// The second half, which puts the new shares in force. After an error, they may or may not be.
    pub async fn verify(&self, new: &Unverified) -> Result<(), Refusal> {
        self.submit("verify", &new.shares, new.nonce.as_deref()).await.map(drop)
    }

    /// Whether these are the current shares. The test is the first half of a rekey, so once it has an answer, no
    /// earlier rekey can still take effect.
    pub async fn accepts(&self, shares: &[SecretString]) -> Result<bool, Refusal> {
        match self.run(shares).await {
            Ok(_) => self.cancel_own().await.map(|()| true),
            Err(Refusal::WrongShares) => Ok(false),
            Err(refusal) => Err(refusal),
        }
    }

    /// Gives a Vault that has a seal a new root key. The seal stores it and no share changes, so this can be repeated.
    pub async fn rotate_root_key(self, recovery_keys: &[SecretString]) -> Result<(), Refusal> {
        if self.flavor == Flavor::OpenBao {
            return Ok(self.client.put("sys/rotate/root", Value::Null).await.map(drop)?);
        }
        let root = Self { path: BARRIER, split: ONE_SHARE, is_verified: false, ..self };
        root.run(recovery_keys).await.map(drop)
    }

    async fn run(&self, current: &[SecretString]) -> Result<Reply, Refusal> {
        self.cancel_own().await?;
        let body = json!({
            "secret_shares": self.split.shares,
            "secret_threshold": self.split.threshold,
            "require_verification": self.is_verified,
        });
        let started = self.call(Method::PUT, "init", body).await?;
        // If Vault had ignored `require_verification`, the last share would put keys in force that are stored nowhere.
        if !self.is_own(&started) {
            self.cancel(&started).await?;
            return Err(unreadable().into());
        }
        let answer = self.submit("update", current, started.nonce.as_deref()).await;
        if let Err(Refusal::WrongShares) = answer {
            self.cancel_own().await?;
        }
        answer
    }

    async fn submit(
        &self,
        step: &str,
        shares: &[SecretString],
        nonce: Option<&str>,
    ) -> Result<Reply, Refusal> {
        for share in shares {
            let body = json!({ "key": share.expose_secret(), "nonce": nonce });
            match self.call(Method::PUT, step, body).await {
                Ok(reply) if reply.complete => return Ok(reply),
                Ok(_) => {}
                Err(error) if error.says("already been provided") => {}
                Err(error) if WRONG_KEY.iter().any(|words| error.says(words)) => break,
                // Vault's message is dropped, because it may quote a part of the key.
                Err(Error::Refused { code, .. }) => {
                    return Err(Error::Refused { code, cause: "no share is taken".into() }.into());
                }
                Err(error) => return Err(error.into()),
            }
        }
        Err(Refusal::WrongShares)
    }

    /// Cancels what an interrupted rekey or test of the operator's has left. Vault does not say who started a rekey, so it
    /// is known by its settings.
    async fn cancel_own(&self) -> Result<(), Refusal> {
        match self.call(Method::GET, "init", Value::Null).await? {
            running if self.is_own(&running) => Ok(self.cancel(&running).await?),
            running if running.started => Err(Refusal::Busy),
            _ => Ok(()),
        }
    }

    fn is_own(&self, rekey: &Reply) -> bool {
        let split = Split { shares: rekey.shares, threshold: rekey.threshold };
        let key_check = Split { shares: OWN_SPLIT.into(), threshold: OWN_SPLIT.into() };
        rekey.started
            && rekey.verification_required == self.is_verified
            && [self.split, key_check].contains(&split)
    }

    async fn cancel(&self, rekey: &Reply) -> Result<(), Error> {
        let path = format!("{}/init", self.path);
        self.client
            .call(Call(Method::DELETE, path, json!({ "nonce": rekey.nonce })))
            .await
            .map(drop)
    }

    async fn call(&self, method: Method, step: &str, body: Value) -> Result<Reply, Error> {
        #[derive(Deserialize)]
        struct Wrapped {
            data: Option<Reply>,
        }
        let reply = self.client.call(Call(method, format!("{}/{step}", self.path), body)).await?;
        match self.flavor {
            _ if reply.is_empty() => Ok(Reply::default()),
            Flavor::Vault => parse(&reply),
            Flavor::OpenBao => Ok(parse::<Wrapped>(&reply)?.data.unwrap_or_default()),
        }
    }
}
