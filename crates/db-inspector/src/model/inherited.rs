//! The objects that another operator made for a database, other than its Pods and claims.

use std::sync::Arc;

use k8s_openapi::api::core::v1::{Secret, Service};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use operator_core::monitoring::ServiceMonitor;

/// An object that has the name which this operator would give it, and so is adopted instead of being made anew.
#[derive(Clone)]
pub enum Inherited {
    Service(Arc<Service>),
    Budget(Arc<PodDisruptionBudget>),
    Monitor(Arc<ServiceMonitor>),
    Secret(Arc<Secret>),
}

impl Inherited {
    pub fn metadata(&self) -> &ObjectMeta {
        match self {
            Self::Service(service) => &service.metadata,
            Self::Budget(budget) => &budget.metadata,
            Self::Monitor(monitor) => &monitor.metadata,
            Self::Secret(secret) => &secret.metadata,
        }
    }

    pub fn name(&self) -> &str {
        self.metadata().name.as_deref().unwrap_or_default()
    }
}
