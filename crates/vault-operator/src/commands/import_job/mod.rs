//! The program of an import's Jobs. They run in the Vault's namespace, and are all that dials the source, which is the
//! Vault whose data is imported. Each tries until it succeeds, so the user only has to mend what it reports.

mod check;
mod files;
mod migrate;
mod source;

use std::fs;
use std::time::Duration;

use anyhow::{Result, bail};
use operator_core::pods::TERMINATION_LOG;
use operator_core::text;
use serde_json::json;
use source::Source;

use crate::model::import::members::{self, Move};
use crate::model::import::{Findings, Purpose, Reason, Report, Task};
use crate::names::CONFIG_DIR;

/// The kubelet keeps 4,096 bytes of a termination message, and JSON may double the length of a text.
const MESSAGE_LIMIT: usize = 1900;

#[derive(clap::Args)]
pub struct ImportJob {
    /// What to do, as JSON
    #[arg(long)]
    task: String,
}

impl ImportJob {
    pub async fn run(&self) -> Result<()> {
        let task: Task = serde_json::from_str(&self.task)?;
        let source = Source::new(&task)?;
        // The pod's own folder outlasts a restart of the container.
        let reported = format!("{CONFIG_DIR}/reported");

        loop {
            let (mut report, pause) = match task.purpose {
                Purpose::Check => (check::run(&task, &source).await, 10),
                Purpose::Migrate => (migrate::run(&task, &source).await, 1),
                Purpose::Leave => (leave(&task, &source).await, 5),
            };
            if let Err(obstacle) = &mut report {
                obstacle.message = text::shorten(&obstacle.message, MESSAGE_LIMIT);
            }
            let message = json!(report).to_string();
            fs::write(TERMINATION_LOG, &message)?;
            let Err(obstacle) = report else { return Ok(()) };
            // The kubelet shows the message only after the container has exited, so exit once for each new message.
            if fs::read_to_string(&reported).ok().as_ref() != Some(&message) {
                _ = fs::write(&reported, message);
                bail!("{}", obstacle.message);
            }
            let is_costly = obstacle.reason == Reason::MigrationFailed;
            tokio::time::sleep(Duration::from_secs(if is_costly { 30 } else { pause })).await;
        }
    }
}

/// Takes our members out of Raft. It succeeds only when the leader has listed none of them twice in a row, since a pod
/// may have been joining at the first look.
async fn leave(task: &Task, source: &Source) -> Report {
    /// After an election, autopilot takes some seconds to learn which members are healthy.
    const PATIENCE: u32 = 10;
    let mut leader = source.leader().await?;
    let (mut was_clear, mut doubts) = (false, 0);
    loop {
        let listed = leader.members().await.map_err(source::failed("list Raft's members"))?;
        let seal = leader
            .query("sys/seal-status", &[])
            .await
            .map_err(source::failed("read the source's ID"))?;
        if task.cluster_id.as_ref().is_some_and(|checked| seal["cluster_id"] != **checked) {
            let message = "spec.importFrom.address does not lead to the Vault that they joined";
            return Err(Reason::SourceUnsuitable.because(message));
        }
        match members::leave(&listed, &task.names) {
            Ok(None) if was_clear => return Ok(Findings::default()),
            Ok(None) => was_clear = true,
            Ok(Some(next)) => {
                was_clear = false;
                tracing::info!("{next:?}");
                leader.make_move(&next).await.map_err(source::failed("change Raft's members"))?;
                if let Move::StepDown(_) = next {
                    leader = source.leader().await?;
                }
                continue;
            }
            Err(obstacle) if doubts == PATIENCE => return Err(obstacle),
            Err(_) => doubts += 1,
        }
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
}
