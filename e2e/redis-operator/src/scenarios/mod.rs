//! Histories that run on any server image, each in a namespace of its own.

pub mod backups;
pub mod clients;
pub mod crashes;
pub mod files;
pub mod handovers;
pub mod limits;
pub mod losses;
pub mod marks;
pub mod migration;
pub mod nodes;
pub mod partitions;
pub mod refusals;
pub mod settings;
pub mod steps;
pub mod strangers;
pub mod tls;
pub mod versions;

use anyhow::{Context, Result};
use e2e_harness::{Namespace, Operator};
use serde_json::Value;

use crate::{Group, Writer, install, with_image};

/// The operator, and a group named `db` under writes to `log`.
async fn begin(ns: &Namespace, image: &str, spec: Value) -> Result<(Operator, Group, Writer)> {
    let operator = install(ns).await?;
    let group = Group::start(ns, "db", with_image(image, spec)).await?;
    let writer = Writer::start(&group, "log").await?;
    Ok((operator, group, writer))
}

async fn address_of(operator: &Operator) -> Result<std::net::IpAddr> {
    let pod = operator.pods().await?.pop().and_then(|pod| pod.status?.pod_ip);
    Ok(pod.context("the operator has no address")?.parse()?)
}
