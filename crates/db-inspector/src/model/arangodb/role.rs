//! The four kinds of ArangoDB server, and the names of each server's Kubernetes objects.
//!
//! A member's name is its server ID. ArangoDB tells a server's role from the ID's prefix, and so does this module.

use operator_core::{Key, text};

use crate::model::GroupKind;
use crate::names::Labels;
use crate::names::arangodb::labels;

const RANDOM_LENGTH: usize = 8;

pub fn role_labels(key: &Key, role: Role) -> Labels {
    let mut labels = labels(key);
    labels.insert("role".into(), role.label().into());
    labels
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Single,
    Agent,
    DbServer,
    Coordinator,
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Single, Self::Agent, Self::DbServer, Self::Coordinator];

    pub fn of(id: &str) -> Self {
        Self::ALL.into_iter().find(|role| id.starts_with(role.prefix())).unwrap_or(Self::Single)
    }

    pub fn of_group(group: &str) -> Self {
        Self::ALL.into_iter().find(|role| role.group() == group).unwrap_or(Self::Single)
    }

    /// The name of this role's field in the spec and in the status.
    pub fn group(self) -> &'static str {
        match self {
            Self::Single => "single",
            Self::Agent => "agents",
            Self::DbServer => "dbservers",
            Self::Coordinator => "coordinators",
        }
    }

    pub fn label(self) -> &'static str {
        self.group().trim_end_matches('s')
    }

    fn prefix(self) -> &'static str {
        match self {
            Self::Single => "SNGL-",
            Self::Agent => "AGNT-",
            Self::DbServer => "PRMR-",
            Self::Coordinator => "CRDN-",
        }
    }

    pub fn kind(self) -> GroupKind {
        match self {
            Self::Single | Self::Agent => GroupKind::Fixed,
            Self::DbServer => GroupKind::Shard,
            Self::Coordinator => GroupKind::Stateless,
        }
    }

    pub fn serves_clients(self) -> bool {
        matches!(self, Self::Single | Self::Coordinator)
    }

    pub fn member_id(self, random: &str) -> String {
        format!("{}{}", self.prefix(), &random[..RANDOM_LENGTH])
    }

    /// Whether this operator or kube-arangodb could have given out this ID for this role.
    pub fn is_own_id(self, id: &str) -> bool {
        id.strip_prefix(self.prefix()).is_some_and(|random| {
            random.len() == RANDOM_LENGTH && random.bytes().all(|byte| byte.is_ascii_alphanumeric())
        })
    }
}

fn suffix(id: &str) -> String {
    let role = Role::of(id);
    format!("-{}-{}", role.label(), id.trim_start_matches(role.prefix()))
}

/// A member's Pod always has the same name, so that Kubernetes itself never lets two exist.
pub fn pod_name(key: &Key, id: &str) -> String {
    format!("{}-{}-{}", key.name, id.to_lowercase(), &text::checksum(&id)[..6])
}

pub fn claim_name(key: &Key, id: &str) -> String {
    format!("{}{}", key.name, suffix(id))
}

pub fn keyfile_name(key: &Key, id: &str) -> String {
    format!("{}-tls-keyfile", claim_name(key, id))
}

pub fn hostname(key: &Key, id: &str) -> String {
    let suffix = suffix(id);
    let stem: String = key.name.chars().take(63 - suffix.len()).collect();
    format!("{stem}{suffix}")
}
