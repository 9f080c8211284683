//! The operator's token: one login at a time, renewal, and replacement when it dies.

use std::sync::Arc;
use std::time::{Duration, Instant};

use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;

use super::client::{Client, Error, Lease};
use super::config::{Config, Login};
use super::transport;

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A token that may not look itself up cannot tell its death from a refusal. It is replaced this seldom.
const BLIND_LIFE: Duration = Duration::from_mins(1);

pub struct Session {
    client: Arc<Client>,
    config: Arc<Config>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    token: Option<Token>,
    /// Logins that failed in a row, and the answer that stands in for another until that time.
    failures: u32,
    refusal: Option<(Instant, Error)>,
}

struct Token {
    secret: SecretString,
    lease: Lease,
    obtained: Instant,
    renew_at: Option<Instant>,
    sees_itself: bool,
}

fn renewal_time(lease: Lease) -> Option<Instant> {
    let delay = (lease.left / 3 * 2).max(SHORTEST_PAUSE);
    Instant::now().checked_add(delay).filter(|_| !lease.left.is_zero())
}

impl Session {
    pub fn new(client: Arc<Client>, config: Arc<Config>) -> Self {
        Self { client, config, state: Mutex::default() }
    }

    pub async fn token(&self) -> Result<SecretString, Error> {
        let mut state = self.state.lock().await;
        self.renew_if_due(&mut state).await;
        if let Some(token) = &state.token {
            return Ok(token.secret.clone());
        }
        if let Some((_, error)) =
            state.refusal.as_ref().filter(|(until, _)| Instant::now() < *until)
        {
            return Err(error.clone());
        }
        match self.obtain().await {
            Ok(token) => {
                let secret = token.secret.clone();
                *state = State { token: Some(token), ..State::default() };
                Ok(secret)
            }
            Err(error) => {
                let pause = SHORTEST_PAUSE.saturating_mul(2_u32.saturating_pow(state.failures));
                state.failures = state.failures.saturating_add(1);
                state.refusal = Some((Instant::now() + pause.min(LONGEST_PAUSE), error.clone()));
                Err(error)
            }
        }
    }

    /// Keeps a token alive between reads that are further apart than it lives.
    pub async fn keep_alive(&self) {
        self.renew_if_due(&mut *self.state.lock().await).await;
    }

    /// After a refusal: whether `used` was dead, so that another token is worth a try.
    pub async fn was_dead(&self, used: &SecretString) -> Result<bool, Error> {
        let mut state = self.state.lock().await;
        let same = |token: &&Token| token.secret.expose_secret() == used.expose_secret();
        let Some(token) = state.token.as_ref().filter(same) else { return Ok(true) };
        let dead = if token.sees_itself {
            match self.client.look_up(used).await {
                Err(error @ Error::Unavailable(_)) => return Err(error),
                answer => answer.is_err(),
            }
        } else {
            let replaced = self.given().is_ok_and(|given| {
                given.is_some_and(|it| it.expose_secret() != used.expose_secret())
            });
            replaced || token.obtained.elapsed() > BLIND_LIFE
        };
        state.token.take_if(|_| dead);
        Ok(dead)
    }

    async fn renew_if_due(&self, state: &mut State) {
        let due = |token: &&mut Token| token.renew_at.is_some_and(|at| at <= Instant::now());
        let Some(token) = state.token.as_mut().filter(due) else { return };
        let renewed = if token.lease.renewable {
            self.client.renew(&token.secret).await
        } else {
            Err(Error::Forbidden)
        };
        match renewed {
            Ok(lease) if lease.left >= token.lease.left => {
                (token.lease, token.renew_at) = (lease, renewal_time(lease))
            }
            Err(Error::Unavailable(_)) => {
                let pause = (token.lease.left / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
                token.renew_at = Some(Instant::now() + pause);
            }
            // It has reached its longest life, or cannot be renewed.
            _ => state.token = None,
        }
    }

    /// The token that the administrator supplies, as it is now.
    fn given(&self) -> Result<Option<SecretString>, Error> {
        match &self.config.login {
            Login::Token(token) => Ok(Some(token.expose_secret().trim().into())),
            Login::TokenFile(file) => read(file).map(Some),
            Login::Jwt { .. } => Ok(None),
        }
    }

    async fn obtain(&self) -> Result<Token, Error> {
        let (secret, granted) = match &self.config.login {
            Login::Jwt { mount, role, file } => {
                let (secret, lease) =
                    self.client.login(mount, role, read(file)?.expose_secret()).await?;
                (secret, Some(lease))
            }
            _ => (self.given()?.unwrap_or_default(), None),
        };
        let seen = match self.client.look_up(&secret).await {
            Err(error @ Error::Unavailable(_)) => return Err(error),
            answer => answer.ok(),
        };
        let lease = granted.or(seen).unwrap_or_default();
        Ok(Token {
            secret,
            lease,
            obtained: Instant::now(),
            renew_at: renewal_time(lease),
            sees_itself: seen.is_some(),
        })
    }
}

fn read(file: &std::path::Path) -> Result<SecretString, Error> {
    let bytes = transport::read(file).map_err(Error::Unavailable)?;
    match String::from_utf8_lossy(&bytes).trim() {
        "" => Err(Error::Unavailable(format!("{} is empty", file.display()))),
        text => Ok(text.into()),
    }
}
