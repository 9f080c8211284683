//! Two ways to test unseal keys on a Vault that is unsealed, which `sys/unseal` cannot do.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use operator_core::text;
use prost::Message;
use rustify::enums::RequestMethod;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, Client, Error, parse};
use crate::names::OPERATOR;
use crate::shares::{self, Fit, Share};

const REKEY: &str = "sys/rekey/init";
/// The shares and the threshold of our own rekey. No person would choose them, so one that an
/// interruption has left behind can be told from theirs.
const OWN_SPLIT: u8 = 251;
/// What a rekey says to shares that make another key, or none.
const WRONG_KEY: [&str; 4] =
    ["invalid key", "verification failed", "failed to compute", "failed to setup unseal key"];

/// What Vault's seal makes of a value.
#[derive(Message)]
struct Blob {
    #[prost(bytes = "vec", tag = "1")]
    ciphertext: Vec<u8>,
}

#[derive(Deserialize)]
struct Rekey {
    started: bool,
    nonce: String,
    n: u8,
    t: u8,
    verification_required: bool,
}

impl Rekey {
    fn is_ours(&self) -> bool {
        self.started && self.verification_required && (self.n, self.t) == (OWN_SPLIT, OWN_SPLIT)
    }
}

impl Client {
    /// Asks for the challenge that a new Raft node must decrypt, and leaves it unanswered.
    ///
    /// This needs no token and stores nothing, and the shares stay here.
    pub async fn try_on_challenge(&self, shares: &[Share]) -> Result<Fit, Error> {
        // For a name that it knows, Vault repeats a challenge from before the rekey.
        let body = json!({ "server_id": format!("{OPERATOR}-{}", text::random_token(8)) });
        let reply: Value = parse(&self.put("sys/storage/raft/bootstrap/challenge", body).await?)?;
        let challenge = reply["data"]["challenge"].as_str().unwrap_or_default();
        let challenge = BASE64_STANDARD.decode(challenge).unwrap_or_default();
        Ok(match Blob::decode(challenge.as_slice()).unwrap_or_default().ciphertext {
            sealed if sealed.is_empty() => Fit::Untestable,
            sealed if shares::can_decrypt(shares, &sealed) => Fit::Opens,
            _ => Fit::Stale,
        })
    }

    /// Gives the shares to a rekey that takes effect only once it is verified, and cancels that.
    ///
    /// This is for storage other than Raft, which has no challenge.
    pub async fn try_on_rekey(&self, shares: &[Share]) -> Result<Fit, Error> {
        if !self.cancel_own_rekey().await? {
            return Ok(Fit::RekeyUnderWay);
        }
        let body = json!({
            "secret_shares": OWN_SPLIT,
            "secret_threshold": OWN_SPLIT,
            "require_verification": true,
        });
        let rekey: Rekey = match self.put(REKEY, body).await {
            Err(error) if error.says("already in progress") => return Ok(Fit::RekeyUnderWay),
            started => parse(&started?)?,
        };
        // Without verification, the last share would replace the keys.
        if !rekey.is_ours() {
            return self.cancel_rekey(&rekey).await.map(|()| Fit::Untestable);
        }
        let fit = self.give_to_rekey(&rekey, shares).await;
        self.cancel_own_rekey().await?;
        fit
    }

    async fn give_to_rekey(&self, rekey: &Rekey, shares: &[Share]) -> Result<Fit, Error> {
        for share in shares {
            let body = json!({ "key": hex::encode(&**share), "nonce": rekey.nonce });
            match self.put("sys/rekey/update", body).await {
                Ok(reply) if parse::<Value>(&reply)?["complete"] == true => return Ok(Fit::Opens),
                Ok(_) => {}
                Err(error) if WRONG_KEY.iter().any(|words| error.says(words)) => break,
                // Vault's own text may quote a part of the key.
                Err(Error::Refused { code, .. }) => {
                    return Err(Error::Refused { code, cause: "no share is taken".into() });
                }
                Err(error) => return Err(error),
            }
        }
        Ok(Fit::Stale)
    }

    /// Says whether no rekey is under way any more. Vault 1.19 cancels whichever there is, so this looks first.
    async fn cancel_own_rekey(&self) -> Result<bool, Error> {
        let rekey: Rekey = self.get(REKEY).await?;
        if rekey.is_ours() {
            self.cancel_rekey(&rekey).await?;
        }
        Ok(rekey.is_ours() || !rekey.started)
    }

    async fn cancel_rekey(&self, rekey: &Rekey) -> Result<(), Error> {
        let cancel = Call(RequestMethod::DELETE, REKEY.into(), json!({ "nonce": rekey.nonce }));
        self.call(cancel).await.map(drop)
    }
}
