//! A connection to one etcd member: gRPC's framing over HTTP/2, its errors, and logging in.
//!
//! etcd's JSON gateway is not used. Once authentication is on, it refuses every client certificate with a common name.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use http_body_util::BodyExt;
use operator_core::http::{self, Dial, Trust};
use operator_core::text;
use prost::Message;
use reqwest::header::HeaderMap;

use super::wire::{Names, Texts};
use crate::model::etcd::{Endpoint, Login, Password};

pub const WRITE_DEADLINE: Duration = Duration::from_secs(10);
const REPLY_LIMIT: usize = 1 << 20;
/// gRPC puts before each message one byte that says whether it is compressed, and four bytes of length.
const PREFIX: usize = 5;
/// The status codes of gRPC that the operator tells apart.
pub const NOT_FOUND: u32 = 5;
pub const RESOURCE_EXHAUSTED: u32 = 8;
pub const FAILED_PRECONDITION: u32 = 9;
pub const UNAVAILABLE: u32 = 14;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Http(#[from] http::Error),
    #[error("{message}")]
    Refused { code: u32, message: String },
}

impl Error {
    /// Whether etcd refused for want of a valid login.
    pub fn wants_login(&self) -> bool {
        let texts = [
            "user name is empty",
            "permission denied",
            "invalid auth token",
            "revision of auth store is old",
            "revision in header is old",
            "authentication failed",
        ];
        texts.iter().any(|text| self.says(text))
    }

    /// Whether etcd's refusal has these words. Its codes for faults of authentication differ between releases.
    pub fn says(&self, words: &str) -> bool {
        matches!(self, Self::Refused { message, .. } if message.contains(words))
    }
}

pub struct Connection {
    client: reqwest::Client,
    url: String,
    pub(super) login: Option<Arc<Login>>,
    /// The token that a login by password gave, once one was made. It is `None` if authentication is off.
    session: OnceLock<Option<String>>,
}

impl Endpoint {
    pub fn connect(&self) -> Result<Connection, Error> {
        let credentials = self.credentials.as_deref();
        let dial = Dial {
            trust: credentials.map_or(Trust::Nobody, |given| Trust::Only(&given.authority)),
            identity: credentials
                .map(|given| given.identity.as_slice())
                .filter(|pem| !pem.is_empty()),
            pin: self.pin.as_ref().map(|(host, address)| (host.as_str(), *address)),
        };
        let client = dial.builder(WRITE_DEADLINE)?.http2_prior_knowledge().build();
        let client = client.map_err(http::Error::from)?;
        let (url, login) = (self.url.clone(), self.login.clone());
        Ok(Connection { client, url, login, session: OnceLock::new() })
    }
}

impl Connection {
    /// Calls a method, such as `KV/Range`, with this connection's login.
    pub async fn call<Reply: Message + Default>(
        &self,
        method: &str,
        request: &impl Message,
        deadline: Duration,
    ) -> Result<Reply, Error> {
        match self.call_as(self.token(), method, request, deadline).await {
            Err(error)
                if error.wants_login() && self.login.is_some() && self.session.get().is_none() =>
            {
                self.log_in().await?;
                self.call_as(self.token(), method, request, deadline).await
            }
            reply => reply,
        }
    }

    /// Calls a method once, with exactly this token.
    pub(super) async fn call_as<Reply: Message + Default>(
        &self,
        token: Option<&str>,
        method: &str,
        request: &impl Message,
        deadline: Duration,
    ) -> Result<Reply, Error> {
        self.open(token, method, request, deadline).await?.next().await?.ok_or_else(not_etcd)
    }

    pub(super) fn token(&self) -> Option<&str> {
        match self.session.get() {
            Some(session) => session.as_deref(),
            None => Some(&self.login.as_ref()?.tokens.as_ref()?.root),
        }
    }

    /// Logs in by password. Later calls use the token that this gives, or none if there is no password.
    pub(super) async fn log_in(&self) -> Result<(), Error> {
        let Some(login) = self.login.as_ref().filter(|_| self.session.get().is_none()) else {
            return Ok(());
        };
        let token = match &login.password {
            Some(password) => self.authenticate(&login.user, password).await?,
            None => None,
        };
        self.session.get_or_init(|| token);
        Ok(())
    }

    /// Gets a token for a user, or `None` if authentication is off.
    pub async fn authenticate(
        &self,
        user: &str,
        password: &Password,
    ) -> Result<Option<String>, Error> {
        let request = Texts { first: user.into(), second: password.0.clone() };
        match self.call_as::<Names>(None, "Auth/Authenticate", &request, WRITE_DEADLINE).await {
            Ok(mut reply) => reply.names.pop().map(Some).ok_or_else(not_etcd),
            Err(error) if error.says("authentication is not enabled") => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub(super) async fn open(
        &self,
        token: Option<&str>,
        method: &str,
        request: &impl Message,
        deadline: Duration,
    ) -> Result<Replies, Error> {
        let message = request.encode_to_vec();
        let length = u32::try_from(message.len()).unwrap_or(u32::MAX).to_be_bytes();
        let mut call = (self.client.post(format!("{}/etcdserverpb.{method}", self.url)))
            .header("content-type", "application/grpc")
            .header("te", "trailers")
            .timeout(deadline)
            .body([&[0], &length[..], &message].concat());
        if let Some(token) = token {
            call = call.header("token", token);
        }
        let response = call.send().await.map_err(http::Error::from)?;
        if !response.status().is_success() {
            let why = format!("a reply with status {} is not etcd's", response.status());
            return Err(http::Error::Broken(why).into());
        }
        check_status(response.headers())?;
        Ok(Replies { body: response.into(), unread: Vec::new() })
    }
}

/// The messages with which etcd answers one call.
pub struct Replies {
    body: reqwest::Body,
    unread: Vec<u8>,
}

impl Replies {
    pub async fn next<Reply: Message + Default>(&mut self) -> Result<Option<Reply>, Error> {
        loop {
            if let Some([_, length @ ..]) = self.unread.first_chunk::<PREFIX>() {
                let length = u32::from_be_bytes(*length) as usize;
                if length > REPLY_LIMIT {
                    return Err(http::Error::TooLong(REPLY_LIMIT).into());
                }
                if let Some(message) = self.unread.get(PREFIX..PREFIX + length) {
                    let reply = Reply::decode(message).map_err(|_| not_etcd())?;
                    self.unread.drain(..PREFIX + length);
                    return Ok(Some(reply));
                }
            }
            let Some(frame) = self.body.frame().await else {
                return if self.unread.is_empty() { Ok(None) } else { Err(not_etcd()) };
            };
            let frame = frame.map_err(http::Error::from)?;
            frame.trailers_ref().map_or(Ok(()), check_status)?;
            self.unread.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
        }
    }
}

/// Fails if these headers or trailers report that the call has failed.
fn check_status(fields: &HeaderMap) -> Result<(), Error> {
    let field = |name| fields.get(name).and_then(|value| value.to_str().ok());
    match field("grpc-status").map(str::parse) {
        None | Some(Ok(0)) => Ok(()),
        Some(Ok(code)) => {
            let message = text::shorten(field("grpc-message").unwrap_or("it gives no reason"), 300);
            Err(Error::Refused { code, message })
        }
        Some(Err(_)) => Err(not_etcd()),
    }
}

fn not_etcd() -> Error {
    http::Error::Broken("a reply is not etcd's".into()).into()
}
