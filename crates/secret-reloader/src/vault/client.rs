//! Single requests to Vault. The only module that knows vaultrs.
//!
//! vaultrs builds the requests. They are sent from here, because its own client reads a reply of any size
//! and puts the body into its errors.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use operator_core::{Context, http, lock, text};
use prometheus::IntCounterVec;
use rustify::endpoint::Endpoint;
use rustify::enums::{RequestMethod, RequestType, ResponseType};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use vaultrs::api::EndpointMiddleware;
use vaultrs::api::auth::kubernetes::requests::LoginWithKubernetesRequest;
use vaultrs::api::token::requests::{LookupTokenSelfRequest, RenewTokenSelfRequest};

use super::config::Config;
use super::transport::Transport;

/// Twice the largest entry that Vault's integrated storage takes by default.
const REPLY_LIMIT: usize = 2 << 20;
/// After a request that waited out its deadline, the others fail at once for this long.
const PAUSE_AFTER_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// The policy refuses, or the token is dead.
    Forbidden,
    /// The request itself is at fault, as with a path that Vault does not take.
    BadRequest,
    /// With the metadata that a deleted KV version 2 secret still has.
    NotFound(Value),
    Unavailable(String),
}

/// How long a token lives. Zero means for ever.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lease {
    pub left: Duration,
    pub renewable: bool,
}

pub struct Client {
    config: Arc<Config>,
    transport: Transport,
    requests: IntCounterVec,
    timed_out: Mutex<Option<Instant>>,
}

/// vaultrs has no call for the lookup of a mount, and its KV calls insist on fields that are not needed.
struct Get<'a>(&'a str);

impl Endpoint for Get<'_> {
    type Response = Value;
    const REQUEST_BODY_TYPE: RequestType = RequestType::JSON;
    const RESPONSE_BODY_TYPE: ResponseType = ResponseType::JSON;

    fn path(&self) -> String {
        self.0.to_owned()
    }

    fn method(&self) -> RequestMethod {
        RequestMethod::GET
    }
}

impl Client {
    pub fn new(cx: &Context, config: Arc<Config>, requests: IntCounterVec) -> Self {
        Self {
            transport: Transport::new(cx, config.clone()),
            config,
            requests,
            timed_out: Mutex::default(),
        }
    }

    /// The namespace of a request that names none.
    pub fn namespace(&self) -> Option<&str> {
        self.config.namespace.as_deref()
    }

    /// The `data` of the reply. `operation` is the label that the request is counted under.
    pub async fn get(
        &self,
        operation: &str,
        token: &SecretString,
        namespace: Option<&str>,
        path: &str,
    ) -> Result<Value, Error> {
        field(self.send(operation, token.expose_secret(), namespace, Get(path)).await?, "data")
    }

    pub async fn login(
        &self,
        mount: &str,
        role: &str,
        jwt: &str,
    ) -> Result<(SecretString, Lease), Error> {
        let request =
            LoginWithKubernetesRequest { mount: mount.into(), role: role.into(), jwt: jwt.into() };
        match self.send("login", "", None, request).await? {
            (400..500, body) => {
                let errors =
                    body["errors"].as_array().into_iter().flatten().filter_map(Value::as_str);
                let cause = text::shorten(
                    &errors.collect::<Vec<_>>().join("; ").replace(jwt, "the JWT"),
                    300,
                );
                Err(Error::Unavailable(format!(
                    "the login at auth/{mount} as role {role} is refused: {cause}"
                )))
            }
            reply => {
                let auth = field(reply, "auth")?;
                Ok((
                    auth["client_token"].as_str().unwrap_or_default().into(),
                    lease(&auth, "lease_duration"),
                ))
            }
        }
    }

    pub async fn renew(&self, token: &SecretString) -> Result<Lease, Error> {
        match self
            .send("renew", token.expose_secret(), None, RenewTokenSelfRequest::default())
            .await?
        {
            (400, _) => Err(Error::Forbidden),
            reply => Ok(lease(&field(reply, "auth")?, "lease_duration")),
        }
    }

    pub async fn look_up(&self, token: &SecretString) -> Result<Lease, Error> {
        let reply =
            self.send("lookup", token.expose_secret(), None, LookupTokenSelfRequest {}).await?;
        Ok(lease(&field(reply, "data")?, "ttl"))
    }

    /// The status, and the body or null if that is not JSON.
    async fn send(
        &self,
        operation: &str,
        token: &str,
        namespace: Option<&str>,
        endpoint: impl Endpoint,
    ) -> Result<(u16, Value), Error> {
        if lock(&self.timed_out).is_some_and(|at| at.elapsed() < PAUSE_AFTER_TIMEOUT) {
            return Err(http::Error::TimedOut.into());
        }
        // vaultrs panics on a token that is not a header value.
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::Unavailable("the token holds a character that no token has".into()));
        }
        let (client, address) = self.transport.get().await.map_err(Error::Unavailable)?;
        let namespace = namespace.or(self.namespace()).map(String::from);
        let middleware = EndpointMiddleware {
            token: token.to_owned(),
            version: "v1".into(),
            wrap: None,
            namespace,
        };
        let request = endpoint.with_middleware(&middleware).request(address.as_str());
        let request = request.ok().and_then(|request| request.try_into().ok());
        let request =
            request.ok_or_else(|| Error::Unavailable("the request cannot be built".into()))?;
        self.requests.with_label_values(&[operation]).inc();
        match client.execute(request).await {
            Ok(reply) => {
                let (status, body) =
                    (reply.status().as_u16(), http::body(reply, REPLY_LIMIT).await?);
                Ok((status, serde_json::from_slice(&body).unwrap_or_default()))
            }
            Err(error) => {
                if error.is_timeout() {
                    *lock(&self.timed_out) = Some(Instant::now());
                }
                self.transport.doubt().await;
                Err(http::Error::from(error).into())
            }
        }
    }
}

impl From<http::Error> for Error {
    fn from(error: http::Error) -> Self {
        Self::Unavailable(error.to_string())
    }
}

/// One object in a successful reply.
fn field((status, mut body): (u16, Value), name: &str) -> Result<Value, Error> {
    let unavailable = |cause: &str| Err(Error::Unavailable(cause.to_owned()));
    match status {
        200 if body[name].is_object() => Ok(body[name].take()),
        200 => unavailable("its reply does not parse"),
        400 => Err(Error::BadRequest),
        403 => Err(Error::Forbidden),
        404 => Err(Error::NotFound(body["data"]["metadata"].clone())),
        503 => unavailable("it is sealed or has no active node"),
        300..400 => unavailable("it redirects, and the token goes to VAULT_ADDR alone"),
        _ => unavailable(&format!("it answers with status {status}")),
    }
}

fn lease(token: &Value, seconds: &str) -> Lease {
    let left = Duration::from_secs(token[seconds].as_u64().unwrap_or_default());
    Lease { left, renewable: token["renewable"] == true }
}
