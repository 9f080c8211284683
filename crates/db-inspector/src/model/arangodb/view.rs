//! What a reconcile learns from an ArangoDB deployment beyond what every kind of database reports.

use std::collections::{BTreeMap, BTreeSet};

use super::agency::Agency;
use super::jwt::Loaded;
use super::keys::Keys;
use super::license::License;
use super::predecessor::Predecessor;
use super::protocol::Endpoint;
use super::role::Role;

#[derive(Default)]
pub struct Detail {
    pub endpoints: BTreeMap<String, Endpoint>,
    /// The members whose Pods are ready.
    pub ready: BTreeSet<String>,
    /// The deployment's Secrets, unless they could not be read.
    pub keys: Option<Keys>,
    /// The cluster's state, as read from the agency (ArangoDB's Raft group). It is present only for a cluster that has
    /// a quorum.
    pub agency: Option<Agency>,
    /// By member name, the SHA-256 of the key file that the server has loaded.
    pub keyfile_hashes: BTreeMap<String, String>,
    /// By member name, the JWT secrets that the server has loaded. They are not asked for before the first rotation.
    pub jwt_secrets: BTreeMap<String, Loaded>,
    /// Whether a member has refused the operator's token.
    pub refused: bool,
    /// Which password root has. It is checked only until the one from the Secret has been seen to work.
    pub root: Option<RootLogin>,
    pub license: Option<License>,
    /// Why no working member may be restarted, such as a missing licence that the new Pod would need.
    pub restart_blocker: Option<String>,
    /// Whether members are restarted even while others are down or shards are out of sync.
    pub skips_restart_checks: bool,
    /// What kube-arangodb has made for this deployment, until that has been taken over.
    pub predecessor: Option<Predecessor>,
}

/// The password with which root logs in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RootLogin {
    Empty,
    FromSecret,
    Another,
}

pub type View = crate::model::View<Detail>;

impl View {
    /// A healthy coordinator or single server, which can take requests about the whole database.
    pub fn client_facing_member(&self) -> Option<&String> {
        self.members.keys().find(|name| Role::of(name).serves_clients() && self.is_healthy(name))
    }
}
