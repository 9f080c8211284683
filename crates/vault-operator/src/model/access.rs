//! How clients outside a Vault's namespace reach it, and where they find its CA.

use std::collections::BTreeSet;

use operator_core::Failure;

pub use crate::api::{IngressPolicy, Route, RouteKind};

/// Stands for every namespace that the administrator allows.
pub const EVERY_NAMESPACE: &str = "*";

#[derive(Clone, Debug, Default)]
pub struct Exposure {
    /// The Ingress, with its hosts in lower case.
    pub ingress: Option<IngressPolicy>,
    /// The Gateway API route, with its hosts in lower case.
    pub route: Option<Route>,
    /// Why the Ingress and the route must stay as they are.
    pub refusal: Option<Failure>,
    /// The namespaces that are to have a copy of the CA bundle.
    pub bundle_namespaces: BTreeSet<String>,
}

impl Exposure {
    pub fn has_entrance(&self) -> bool {
        self.ingress.is_some() || self.route.is_some()
    }

    /// The host names of the Ingress and of the route.
    pub fn hosts(&self) -> impl Iterator<Item = &String> {
        let of_ingress = self.ingress.iter().flat_map(|ingress| &ingress.hosts);
        of_ingress.chain(self.route.iter().flat_map(|route| &route.hosts))
    }
}
