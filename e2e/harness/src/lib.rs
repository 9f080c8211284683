//! The test harness that the cluster tests, the demo, the soak tests and the benchmarks share.
//!
//! A test gets a throwaway [`Namespace`], installs an [`Operator`] into it from its chart and image,
//! and waits for conditions with [`eventually`]:
//!
//! ```no_run
//! # use serde_json::json;
//! # async fn example() -> anyhow::Result<()> {
//! e2e_harness::test("issues", async |ns| {
//!     let operator = ns.install("serving-cert", json!({})).await?;
//!     ns.apply_file(e2e_harness::example("serving-cert/service.yaml")).await?;
//!     ns.wait_event("Service", "web", "Issued").await?;
//!     operator.assert_quiet(1).await
//! })
//! .await
//! # }
//! ```
//!
//! Nothing here connects to a cluster that `cargo xtask` has not marked as disposable.

mod admission;
mod cluster;
mod crash;
mod crds;
mod definitions;
mod disk;
mod dump;
mod ephemeral;
mod kill;
mod load;
mod manifests;
mod metrics;
mod namespace;
mod network;
pub mod nodes;
mod operator;
mod paths;
pub mod peers;
mod pods;
mod policies;
mod printed;
mod process;
pub mod programs;
mod quiet;
mod reach;
mod reader;
mod retry;
mod s3;
mod status;
mod story;
mod wait;

pub use cluster::Cluster;
pub use crash::{crash, exhaust_memory, freeze};
pub use disk::{Disk, DiskCopy, LIMITED_CLASS};
pub use load::scaled;
pub use manifests::documents;
pub use metrics::Metrics;
pub use namespace::{Namespace, test};
pub use network::{Fault, Firewall};
pub use operator::{HOME, Operator, offending_line};
pub use paths::{example, examples, root, samples};
pub use pods::{TOOLBOX, is_ready, restricted_pod};
pub use policies::while_policies_are_enforced;
pub use printed::{Guide, Printed};
pub use process::Output;
pub use reach::Target;
pub use reader::Reader;
pub use s3::S3;
pub use status::{condition, wait_condition, wait_gone};
pub use story::Story;
pub use wait::{DEADLINE, eventually, eventually_answered, eventually_within};
