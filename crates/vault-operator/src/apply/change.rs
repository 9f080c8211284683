//! The acts that disturb Vault. Each first checks live that the pods are still as the plan saw them.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::ListParams;
use operator_core::{Doing, Failure, Severity, text};
use serde_json::json;

use super::{Work, failed, outdated};
use crate::names::{ORDER, RECOVERY, SURVIVOR};
use crate::plan::Change;

/// Vault answers a step-down before it has stepped down.
const HANDOVER_DEADLINE: Duration = Duration::from_secs(15);
const HANDOVER_POLL: Duration = Duration::from_millis(100);

impl Work<'_> {
    pub(super) async fn change(&self, change: &Change) -> Result<(), Failure> {
        self.confirm_shares(change).await?;
        self.confirm().await?;
        match change {
            Change::BeginInit => self.record_attempt(1).await?,
            Change::RestartInit => self.record_attempt(self.keys()?.attempt_number() + 1).await?,
            Change::Init(split) => self.init(*split).await?,
            Change::Replace { pod, .. } => {
                let node = self.names.ordinal(pod).and_then(|ordinal| self.seen.node(ordinal));
                self.cx.delete(&*node.ok_or_else(outdated)?.pod).await?;
            }
            Change::StepDown(pod) => self.step_down(pod).await?,
            Change::RemovePeer(pod) => {
                let removed = self.as_operator()?.remove_peer(pod).await;
                removed.map_err(failed(&format!("remove pod {pod} from Raft")))?;
            }
            Change::BeginRecovery { order, survivor } => {
                let id = text::random_token(8);
                self.record(json!({ ORDER: order, RECOVERY: id, SURVIVOR: survivor })).await?;
            }
            Change::RefuseRecovery { order, .. } => {
                self.record(json!({ ORDER: order })).await?;
                self.subject.event(Severity::Warning, change.reason(), &change.report()).await;
                return Ok(());
            }
            Change::OrderRestore(name) => self.order_restore(name).await?,
            Change::FinishRecovery => self.record(json!({ SURVIVOR: null })).await?,
            Change::Discard { ordinal, .. } => {
                let claim = self.seen.claim(*ordinal).ok_or_else(outdated)?;
                let mut deleted = self.cx.delete(&*claim.object).await?;
                if let Some(node) = self.seen.node(*ordinal) {
                    deleted |= self.cx.delete(&*node.pod).await?;
                }
                if !deleted {
                    return Ok(());
                }
            }
        }
        self.tell(change.reason(), &change.report()).await;
        Ok(())
    }

    /// A rekey may have ended since the unseal keys were last tested.
    async fn confirm_shares(&self, change: &Change) -> Result<(), Failure> {
        let disturbs = match change {
            Change::Replace { pod, .. } => {
                self.seen.nodes.iter().any(|node| node.name == *pod && node.is_unsealed())
            }
            _ => matches!(change, Change::StepDown(_) | Change::RemovePeer(_)),
        };
        if !disturbs {
            return Ok(());
        }
        let fit = self.vaults.test_shares(&self.subject.get(), self.seen).await;
        let fit = fit.map_err(failed("test the unseal keys before a pod is disturbed"))?;
        if fit == self.seen.shares { Ok(()) } else { Err(outdated()) }
    }

    /// A pod that was deleted a moment ago still answers, and the cache may not know of it yet.
    async fn confirm(&self) -> Result<(), Failure> {
        let planned = self.subject.get();
        let live = self.subject.refresh().await?;
        if live.resource_version() != planned.resource_version() {
            return Err(outdated());
        }
        let selector = ListParams::default().labels(&self.names.selector_text());
        let pods = self.cx.api::<Pod>(&self.names.namespace).list_metadata(&selector).await;
        let pods = pods.doing("list the pods")?.items;
        let unchanged = self.seen.nodes.iter().all(|node| {
            pods.iter().any(|pod| {
                pod.uid() == node.pod.uid()
                    && pod.metadata.deletion_timestamp.is_some() == node.is_terminating()
            })
        });
        if unchanged { Ok(()) } else { Err(outdated()) }
    }

    /// Returns only once the pod no longer leads, so that the next reconcile does not ask it again.
    async fn step_down(&self, pod: &str) -> Result<(), Failure> {
        let (active, action) = (self.as_operator()?, format!("have pod {pod} step down"));
        if !active.leader().await.map_err(failed(&action))?.is_self {
            return Err(outdated());
        }
        active.step_down().await.map_err(failed(&action))?;
        let handed_over = async {
            while active.leader().await.is_ok_and(|leader| leader.is_self) {
                tokio::time::sleep(HANDOVER_POLL).await;
            }
        };
        if tokio::time::timeout(HANDOVER_DEADLINE, handed_over).await.is_err() {
            if self.seen.has_bad_shares() {
                return Err(outdated());
            }
            // A node that was unsealed twice as it joined hands over only by ending.
            self.confirm().await?;
            self.cx.delete(&*self.seen.active().ok_or_else(outdated)?.pod).await?;
            self.tell("ReplacingPod", &format!("Replacing pod {pod}, which does not step down"))
                .await;
        }
        Ok(())
    }
}
