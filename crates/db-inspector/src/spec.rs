//! Which spec a database runs on: the user's, or the last good one while that is refused.

use k8s_openapi::api::core::v1::PersistentVolumeClaimSpec;
use operator_core::Key;
use serde_json::Value;

use crate::Settings;
use crate::api::{Image, Ledger};
use crate::engine::Engine;

/// A spec that can be run.
pub struct Spec<C> {
    pub key: Key,
    /// In the order in which they are changed.
    pub groups: Vec<Group>,
    pub image: Image,
    /// The settings that the data depends on, in a form that a user can read. It is stored.
    pub layout: String,
    pub config: C,
}

/// Members that are alike.
pub struct Group {
    pub name: &'static str,
    pub count: usize,
    /// Without one, a member's data lives and dies with its Pod.
    pub claim: Option<PersistentVolumeClaimSpec>,
}

impl<C> Spec<C> {
    pub fn claim(&self, group: &str) -> Option<&PersistentVolumeClaimSpec> {
        self.groups.iter().find(|it| it.name == group)?.claim.as_ref()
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
        let spec = E::accept(key, text, ledger.current_image.as_ref(), settings)?;
        if let Some(layout) = &ledger.layout {
            check_layout(layout, &spec.layout)?;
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

pub fn check_layout(of_data: &str, of_spec: &str) -> Result<(), String> {
    if of_data == of_spec {
        return Ok(());
    }
    Err(format!(
        "The data was written with {of_data}, and the spec has {of_spec}. These cannot change: set them back"
    ))
}
