//! What the `access` reconciler has seen of one Vault, and what came of its writes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::api::core::v1::ConfigMap;
use operator_core::{Failure, Outcome};

use crate::flags::Options;

#[derive(Clone, Default)]
pub struct Observed {
    pub generation: Option<i64>,
    pub options: Options,
    /// The CA bundle in PEM, if copies are wanted and there is one.
    pub bundle: Option<String>,
    /// The namespaces that can take a copy, as far as they are watched.
    pub namespaces: BTreeSet<String>,
    /// The copies that the operator has made for this Vault, by their namespaces.
    pub copies: BTreeMap<String, Arc<ConfigMap>>,
}

/// What a condition is to say: a message if the objects are as wanted, and nothing if none is wanted.
pub type Report = Result<Option<String>, Failure>;

/// A part that is `None` was not worked on, so its condition stays.
#[derive(Default)]
pub struct Applied {
    /// The Ingress and the route.
    pub entrances: Option<Report>,
    pub copies: Option<Report>,
}

impl Applied {
    pub fn outcome(&self) -> Result<Outcome, Failure> {
        let mut reports = self.entrances.iter().chain(&self.copies);
        reports.try_for_each(|report| report.clone().map(drop))?;
        Ok(Outcome::done("Applied", "The routes and the CA bundle are as the spec says").silent())
    }
}
