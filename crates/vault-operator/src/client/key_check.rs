//! Checks whether unseal keys are still valid, without sealing Vault. `sys/unseal` cannot tell,
//! because an unsealed Vault ignores the keys that it is sent.
//!
//! A share is one unseal key. A rekey is Vault's procedure for replacing them, which asks for the current ones.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use operator_core::text;
use operator_core::vault::{Call, Method};
use prost::Message;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Client, Error, parse};
use crate::model::shares::Blob;
use crate::model::{KeyCheck, Share, shares};
use crate::names::OPERATOR;

const REKEY: &str = "sys/rekey/init";
/// The number of shares and the threshold of the operator's test rekey. No person would choose this
/// number, so a test rekey that was interrupted can be told from a user's rekey, and cancelled.
pub(super) const OWN_SPLIT: u8 = 251;
/// Parts of the errors with which a rekey rejects wrong shares.
pub(super) const WRONG_KEY: [&str; 7] = [
    "must be a valid hex",
    "key is shorter",
    "key is longer",
    "invalid key",
    "verification failed",
    "failed to compute",
    "failed to setup unseal key",
];

/// The reply to `sys/rekey/init`.
#[derive(Deserialize)]
struct Rekey {
    started: bool,
    nonce: String,
    #[serde(rename = "n")]
    shares: u8,
    #[serde(rename = "t")]
    threshold: u8,
    verification_required: bool,
}

impl Rekey {
    fn is_ours(&self) -> bool {
        self.started
            && self.verification_required
            && [self.shares, self.threshold] == [OWN_SPLIT; 2]
    }
}

impl Client {
    /// Checks the shares on Raft storage. It asks for the encrypted challenge that Vault gives to a
    /// joining node, and tries to decrypt it here. The challenge is never answered.
    ///
    /// This needs no token, changes nothing in Vault, and does not send the shares anywhere.
    pub async fn try_on_challenge(&self, shares: &[Share]) -> Result<KeyCheck, Error> {
        Ok(match self.challenge().await? {
            sealed if sealed.is_empty() => KeyCheck::Untestable,
            sealed if shares::can_decrypt(shares, &sealed) => KeyCheck::Opens,
            _ => KeyCheck::Stale,
        })
    }

    /// A value that is encrypted with the key that the current shares make. It is empty if Vault gives none.
    pub async fn challenge(&self) -> Result<Vec<u8>, Error> {
        // The node name is random, because for a name that it has seen Vault repeats the old
        // challenge, which may be from before a rekey.
        let body = json!({ "server_id": format!("{OPERATOR}-{}", text::random_token(8)) });
        let reply: Value = parse(&self.put("sys/storage/raft/bootstrap/challenge", body).await?)?;
        let challenge = reply["data"]["challenge"].as_str().unwrap_or_default();
        let challenge = BASE64_STANDARD.decode(challenge).unwrap_or_default();
        Ok(Blob::decode(challenge.as_slice()).unwrap_or_default().ciphertext)
    }

    /// Checks the shares on storage other than Raft, which has no challenge.
    ///
    /// It starts a rekey that would take effect only after a verification step, submits the shares
    /// to see whether Vault accepts them, and then cancels the rekey.
    pub async fn try_on_rekey(&self, shares: &[Share]) -> Result<KeyCheck, Error> {
        if !self.cancel_own_rekey().await? {
            return Ok(KeyCheck::RekeyUnderWay);
        }
        let body = json!({
            "secret_shares": OWN_SPLIT,
            "secret_threshold": OWN_SPLIT,
            "require_verification": true,
        });
        let rekey: Rekey = match self.put(REKEY, body).await {
            Err(error) if error.says("already in progress") => return Ok(KeyCheck::RekeyUnderWay),
            started => parse(&started?)?,
        };
        // If Vault has ignored `require_verification`, submitting the last share would really
        // replace the keys.
        if !rekey.is_ours() {
            return self.cancel_rekey(&rekey).await.map(|()| KeyCheck::Untestable);
        }
        let result = self.give_to_rekey(&rekey, shares).await;
        self.cancel_own_rekey().await?;
        result
    }

    async fn give_to_rekey(&self, rekey: &Rekey, shares: &[Share]) -> Result<KeyCheck, Error> {
        for share in shares {
            let body = json!({ "key": hex::encode(&**share), "nonce": rekey.nonce });
            match self.put("sys/rekey/update", body).await {
                Ok(reply) if parse::<Value>(&reply)?["complete"] == true => {
                    return Ok(KeyCheck::Opens);
                }
                Ok(_) => {}
                Err(error) if WRONG_KEY.iter().any(|words| error.says(words)) => break,
                // Vault's error message is dropped, because it may quote a part of the key.
                Err(Error::Refused { code, .. }) => {
                    return Err(Error::Refused { code, cause: "no share is taken".into() });
                }
                Err(error) => return Err(error),
            }
        }
        Ok(KeyCheck::Stale)
    }

    /// Cancels the operator's test rekey if there is one, and returns whether no rekey is left. It
    /// first checks whose rekey it is, because Vault 1.19 ignores the nonce and would cancel a
    /// user's too.
    async fn cancel_own_rekey(&self) -> Result<bool, Error> {
        let rekey: Rekey = self.get(REKEY).await?;
        if rekey.is_ours() {
            self.cancel_rekey(&rekey).await?;
        }
        Ok(rekey.is_ours() || !rekey.started)
    }

    async fn cancel_rekey(&self, rekey: &Rekey) -> Result<(), Error> {
        let cancel = Call(Method::DELETE, REKEY.into(), json!({ "nonce": rekey.nonce }));
        self.call(cancel).await.map(drop)
    }
}
