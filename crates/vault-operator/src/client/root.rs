//! Makes and revokes root tokens.

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use operator_core::vault::{Call, Method};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Client, Error, parse, unreadable};

/// Where Vault has the generate-root API, and where newer OpenBao has it.
const APIS: [&str; 2] = ["sys/generate-root", "sys/generate-root-token"];

/// Any reply of the generate-root API.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Attempt {
    started: bool,
    nonce: String,
    /// The one-time password, which only the reply to the start has. The token comes XORed with it.
    otp: SecretString,
    encoded_token: SecretString,
}

impl Attempt {
    /// OpenBao's own API wraps its replies in `data`.
    fn of(reply: Value) -> Result<Self, Error> {
        Self::deserialize(reply.get("data").unwrap_or(&reply)).map_err(|_| unreadable())
    }
}

impl Client {
    /// Has Vault make a root token, for which it takes the unseal or recovery keys. From 2.0 on it also wants a token.
    ///
    /// Vault runs one attempt at a time, and does not say whose it is. One that is open is cancelled, since it may be
    /// what a killed operator has left. That loses nothing but the keys that were entered.
    pub async fn generate_root(&self, shares: &[SecretString]) -> Result<SecretString, Error> {
        let (api, open) = self.root_attempt().await?;
        let path = format!("{api}/attempt");
        if open.started {
            self.delete(&path).await?;
        }
        let attempt = Attempt::of(self.write(&path, json!({})).await?)?;
        let mut code = 400;
        for share in shares {
            let body = json!({ "key": share.expose_secret(), "nonce": attempt.nonce });
            let reply = match self.write(&format!("{api}/update"), body).await {
                // Vault's message is dropped, because it may quote a part of the key.
                Err(Error::Refused { code: refusal, .. }) => {
                    code = refusal;
                    break;
                }
                reply => Attempt::of(reply?)?,
            };
            if !reply.encoded_token.expose_secret().is_empty() {
                return decode(&reply.encoded_token, &attempt.otp).ok_or_else(unreadable);
            }
        }
        self.delete(&path).await?;
        Err(Error::Refused { code, cause: "the stored keys are wrong or too few".into() })
    }

    pub async fn is_generating_root(&self) -> Result<bool, Error> {
        Ok(self.root_attempt().await?.1.started)
    }

    /// The path at which this server has the API, and the state of the current attempt.
    async fn root_attempt(&self) -> Result<(&'static str, Attempt), Error> {
        let ask = async |api| Ok((api, Attempt::of(self.get(&format!("{api}/attempt")).await?)?));
        match ask(APIS[0]).await {
            Err(Error::Refused { code: 404 | 405, .. }) => ask(APIS[1]).await,
            answer => answer,
        }
    }

    /// With a root token: makes another that does not depend on it.
    pub async fn create_root_token(&self) -> Result<SecretString, Error> {
        let body = json!({ "policies": ["root"], "display_name": "escrow" });
        let reply: Value = parse(&self.put("auth/token/create-orphan", body).await?)?;
        Ok(reply["auth"]["client_token"].as_str().ok_or_else(unreadable)?.into())
    }

    /// With a root token: revokes it, and leaves the tokens that were made with it.
    pub async fn revoke_own_token_alone(&self) -> Result<(), Error> {
        let body = json!({ "token": self.token.expose_secret() });
        self.call(Call(Method::PUT, "auth/token/revoke-orphan".into(), body)).await.map(drop)
    }
}

fn decode(encoded: &SecretString, otp: &SecretString) -> Option<SecretString> {
    let bytes =
        BASE64_STANDARD_NO_PAD.decode(encoded.expose_secret().trim_end_matches('=')).ok()?;
    let otp = Some(otp.expose_secret()).filter(|otp| otp.len() == bytes.len())?;
    let token = bytes.iter().zip(otp.bytes()).map(|(byte, mask)| byte ^ mask).collect();
    String::from_utf8(token).ok().map(Into::into)
}
