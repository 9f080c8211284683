//! The Pods, Services, disruption budgets, ServiceMonitor and Jobs of an `ArangoDeployment`.

mod backups;
mod command;
mod placement;
mod pod;
mod services;
