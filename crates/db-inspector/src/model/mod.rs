//! Plain data that the whole reconciler shares: the validated spec, the operator's state as stored in the resource's
//! status (`Record`), and what a database says about itself (`View`).

pub mod arangodb;
mod engine;
pub mod etcd;
mod inherited;
mod secrets;
mod spec;
mod stamp;
mod view;

pub use self::engine::{Engine, Inputs, check_layout, running_pods};
pub use self::inherited::Inherited;
pub use self::secrets::{Generate, SecretData, SecretWrite};
pub use self::spec::{Desired, Group, GroupKind, Spec};
pub use self::stamp::Stamp;
pub use self::view::{ByName, Health, Membership, Quorum, Reply, View, refusal};
pub use crate::api::import::{Import, ImportPhase};
pub use crate::api::in_place::InPlace;
pub use crate::api::record::{Action, Image, Member, Phase, Record};
