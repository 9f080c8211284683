//! Which spec a database runs on: the user's, or the last good one while that is refused.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::PersistentVolumeClaimSpec;
use operator_core::Key;
use serde_json::Value;

use crate::api::{Image, Ledger, Member};
use crate::engine::{Engine, Labels};
use crate::settings::Settings;

/// A spec that can be run.
pub struct Spec<C> {
    pub key: Key,
    /// In the order in which they are changed.
    pub groups: Vec<Group>,
    /// Its version is empty if only a running server can tell it.
    pub image: Image,
    /// Whether members run the digest that the image had when it was tried.
    pub pins_image: bool,
    /// Whether a new database starts as one member, from a backup.
    pub restores: bool,
    /// By the type of action, where it is not the operator's setting.
    pub timeouts: BTreeMap<String, Duration>,
    /// The settings that the data depends on, in a form that a user can read. It is stored.
    pub layout: String,
    pub config: C,
}

/// Members that are alike.
#[derive(Default)]
pub struct Group {
    pub name: &'static str,
    pub nature: Nature,
    pub count: usize,
    /// Without one, a member's data lives and dies with its Pod.
    pub claim: Option<PersistentVolumeClaimSpec>,
    pub claim_labels: Labels,
    pub claim_annotations: Labels,
    /// Whether the storage grows a file system only when a new Pod mounts it.
    pub restarts_to_grow: bool,
}

/// What a member holds, which decides how it is replaced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Nature {
    /// A copy of everything. One that fails is removed, and then another is added.
    #[default]
    Replica,
    /// A part of the data. One that fails stays for as long as the database needs it.
    Shard,
    /// The database knows it by name for good. At most it gets a new volume.
    Fixed,
    /// Nothing, so any new Pod will do.
    Stateless,
}

impl<C> Spec<C> {
    pub fn group(&self, name: &str) -> Option<&Group> {
        self.groups.iter().find(|group| group.name == name)
    }

    pub fn claim(&self, group: &str) -> Option<&PersistentVolumeClaimSpec> {
        self.group(group)?.claim.as_ref()
    }

    /// The template of a member's claim, unless it is one that has none.
    pub fn claim_of(&self, member: &Member) -> Option<&PersistentVolumeClaimSpec> {
        self.claim(&member.group).filter(|_| !member.ephemeral)
    }

    pub fn nature(&self, group: &str) -> Nature {
        self.group(group).map(|group| group.nature).unwrap_or_default()
    }
}

pub struct Resolved<C> {
    /// What to run, and the text that it was read from.
    pub accepted: Option<(Spec<C>, Value)>,
    /// Why that is not the user's spec.
    pub refusal: Option<String>,
}

pub fn resolve<E: Engine>(
    key: &Key,
    wanted: &Value,
    ledger: &Ledger,
    settings: &Settings,
) -> Resolved<E::Config> {
    let accept = |text: &Value| -> Result<_, String> {
        let mut spec = E::accept(key, text, ledger.current_image.as_ref(), settings)?;
        if let Some(layout) = &ledger.layout {
            E::inherit(&mut spec, layout);
            check_layout::<E>(layout, &spec.layout)?;
        }
        Ok((spec, text.clone()))
    };
    match accept(wanted) {
        Ok(accepted) => Resolved { accepted: Some(accepted), refusal: None },
        Err(refusal) => Resolved {
            accepted: ledger.accepted_spec.as_ref().and_then(|last| accept(last).ok()),
            refusal: Some(refusal),
        },
    }
}

pub fn check_layout<E: Engine>(of_data: &str, of_spec: &str) -> Result<(), String> {
    if of_data == of_spec || E::can_convert(of_data, of_spec) {
        return Ok(());
    }
    Err(format!(
        "The data was written with {of_data}, and the spec has {of_spec}. These cannot change: set them back"
    ))
}
