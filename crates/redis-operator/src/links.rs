//! A standing connection to each pod.
//!
//! Dialling happens in a task of its own, so a pod that never answers holds up no reconcile, and a
//! connection that closes wakes the queue at once.

use std::collections::{BTreeMap, HashMap};
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use operator_core::refusal::Refusal;
use operator_core::{Context, Key, Queue, lock};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use crate::access::{Access, OPERATOR_USER};
use crate::info::Info;
use crate::names::TLS_PORT;
use crate::plan::Trouble;
use crate::redis::{Connection, Unreached};
use crate::tls::{self, Tls};

const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// A connection, and what is known of the process at its other end.
pub struct Session {
    /// Unique in this run of the operator. While it lasts, no other operator has reached the process.
    pub id: u64,
    pub connection: Connection,
    pub notes: Mutex<Notes>,
}

#[derive(Clone, Default)]
pub struct Notes {
    /// The last answer, and when it was asked for.
    pub info: Option<(Instant, Info)>,
    /// The checksum of the settings that it was given, and whether it had data to serve by then.
    pub tuned: Option<(String, bool)>,
    /// When it last failed to load the certificates, which its kubelet may not have mounted yet.
    pub unloaded: Option<Instant>,
    /// What it refused of them.
    pub complaint: Option<String>,
    /// Its count of READONLY errors when its clients were last disconnected.
    pub evicted_at: Option<u64>,
    /// When it first answered on this connection, and that count at the time.
    pub first: Option<(Instant, u64)>,
    /// Whether it is draining, once that has been asked.
    pub draining: Option<bool>,
    /// The limit that it last ran into, and when.
    pub refusal: Option<(Instant, Refusal)>,
}

#[derive(Clone)]
pub enum State {
    Dialling,
    Open(Arc<Session>),
    Down { why: Unreached, since: Instant },
}

/// What to dial.
pub struct Endpoint {
    pub pod: String,
    pub uid: String,
    pub address: SocketAddr,
}

struct Link {
    uid: String,
    address: SocketAddr,
    tls: watch::Sender<Option<Arc<Tls>>>,
    state: watch::Receiver<State>,
    task: JoinHandle<()>,
}

impl Drop for Link {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// The links of every resource, by pod name.
pub struct Links {
    cx: Context,
    /// Woken when a link changes. `explain` has none, and so cuts off no one.
    queue: Option<Queue>,
    links: Mutex<HashMap<Key, BTreeMap<String, Link>>>,
}

impl Links {
    pub fn new(cx: &Context, queue: Option<Queue>) -> Self {
        Self { cx: cx.clone(), queue, links: Mutex::default() }
    }

    /// Keeps a link to exactly these pods, and returns the state of each by pod name.
    pub fn keep(
        &self,
        key: &Key,
        endpoints: Vec<Endpoint>,
        access: &Access,
    ) -> BTreeMap<String, watch::Receiver<State>> {
        let mut all = lock(&self.links);
        let links = all.entry(key.clone()).or_default();
        let mut old = std::mem::take(links);
        for Endpoint { pod, uid, address } in endpoints {
            let kept = old.remove(&pod).filter(|link| link.uid == uid && link.address == address);
            let link = kept.unwrap_or_else(|| {
                let (sender, state) = watch::channel(State::Dialling);
                let tls = watch::Sender::new(access.tls.clone());
                let dialler = Dialler {
                    wake: self.queue.clone().map(|queue| (queue, key.clone())),
                    uid: uid.clone(),
                    address,
                    password: access.operator_password(&pod),
                    tls: tls.subscribe(),
                    state: sender,
                };
                Link { uid, address, tls, state, task: self.cx.spawn(dialler.run()) }
            });
            link.tls.send_replace(access.tls.clone());
            links.insert(pod, link);
        }
        links.iter().map(|(pod, link)| (pod.clone(), link.state.clone())).collect()
    }

    /// The open sessions of a resource, by pod name.
    pub fn sessions(&self, key: &Key) -> BTreeMap<String, Arc<Session>> {
        let open = |(pod, link): (&String, &Link)| match &*link.state.borrow() {
            State::Open(session) => Some((pod.clone(), session.clone())),
            _ => None,
        };
        lock(&self.links).get(key).into_iter().flatten().filter_map(open).collect()
    }

    pub fn forget(&self, key: &Key) {
        lock(&self.links).remove(key);
    }
}

struct Dialler {
    wake: Option<(Queue, Key)>,
    uid: String,
    address: SocketAddr,
    password: SecretString,
    tls: watch::Receiver<Option<Arc<Tls>>>,
    state: watch::Sender<State>,
}

impl Dialler {
    async fn run(self) {
        let (mut since, mut pause) = (Instant::now(), FIRST_PAUSE);
        let (mut accepted, mut spoke) = (since, since);
        // The last session and when it closed, for as long as every dial since has been refused.
        let mut last: Option<(Arc<Session>, Instant)> = None;
        loop {
            let dialled = self.dial().await;
            last.take_if(|_| !matches!(dialled, Err(Unreached { trouble: Trouble::Refused, .. })));
            let exited = |(session, closed): &(Arc<Session>, Instant)| {
                session.connection.tripwire.tripped_near(*closed)
            };
            match dialled {
                Ok(session) => {
                    self.publish(State::Open(session.clone()));
                    session.connection.closed().await;
                    // A server that takes a connection and then fails to answer has not recovered.
                    if let Some((answered, _)) = &lock(&session.notes).info {
                        (since, pause) = (*answered, FIRST_PAUSE);
                    }
                    self.publish(State::Down {
                        why: Trouble::Stalled.into(),
                        since: since.max(spoke),
                    });
                    last = Some((session, Instant::now()));
                }
                Err(_) if last.as_ref().is_some_and(exited) => {
                    self.publish(State::Down { why: Trouble::Exited.into(), since });
                }
                // A server that has been slow for long has not been silent for as long.
                Err(why) if why.trouble == Trouble::Silent => {
                    self.publish(State::Down { why, since: since.max(accepted).max(spoke) });
                }
                // One long script may follow another, and each begins with seconds of silence.
                Err(why) if why.trouble == Trouble::Busy => {
                    spoke = Instant::now();
                    self.publish(State::Down { why, since });
                }
                Err(why) => {
                    accepted =
                        if why.trouble == Trouble::Stalled { Instant::now() } else { accepted };
                    self.publish(State::Down { why, since: since.max(spoke) });
                }
            }
            sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    async fn dial(&self) -> Result<Arc<Session>, Unreached> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let connection = self.connect().await?;
        if self.wake.is_some() {
            // This ends a paused predecessor's hold on the server, and any order of ours still queued.
            connection.disconnect(OPERATOR_USER).await.map_err(|_| Trouble::Stalled)?;
        }
        let id = NEXT.fetch_add(1, Ordering::Relaxed);
        Ok(Arc::new(Session { id, connection, notes: Mutex::default() }))
    }

    /// A server that has restarted from an outdated file, or was away, may have only the other port open.
    async fn connect(&self) -> Result<Connection, Unreached> {
        let tls = self.tls.borrow().clone();
        for &port in tls::ports(tls.as_deref()) {
            let address = SocketAddr::new(self.address.ip(), port);
            let tls = tls.as_deref().filter(|_| port == TLS_PORT);
            match Connection::open(address, tls, &self.uid, self.password.expose_secret()).await {
                Err(Unreached { trouble: Trouble::Refused, .. }) => {}
                other => return other,
            }
        }
        Err(Trouble::Refused.into())
    }

    fn publish(&self, state: State) {
        let trouble = |state: &State| match state {
            State::Down { why, .. } => Some(why.trouble),
            _ => None,
        };
        let new = trouble(&state);
        let unchanged = trouble(&self.state.send_replace(state)) == new && new.is_some();
        if let Some((queue, key)) = self.wake.as_ref().filter(|_| !unchanged) {
            queue.wake(key.clone());
        }
    }
}
