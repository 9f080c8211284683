//! Makes a change that can interrupt service or cannot be undone, after checking that the plan is still valid.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::ListParams;
use operator_core::{Doing, Failure, Severity, text};
use serde_json::json;

use super::writer::{Writer, failed};
use crate::cluster::plan::{Change, ImportChange};
use crate::context::outdated;
use crate::frontend;
use crate::model::marks;
use crate::names::{ORDER, RECOVERY, SURVIVOR};

/// Vault replies to a step-down before it has stepped down, so the pod is polled for up to this long.
const STEP_DOWN_DEADLINE: Duration = Duration::from_secs(15);
const STEP_DOWN_POLL: Duration = Duration::from_millis(100);

impl Writer<'_> {
    pub async fn change(&self, change: &Change, recheck_keys: bool) -> Result<(), Failure> {
        let core = &self.context.core;
        if recheck_keys {
            let result = self.context.key_checks.check(self.spec, self.seen).await;
            let result =
                result.map_err(failed("test the unseal keys before a pod is disturbed"))?;
            if result != self.seen.key_check {
                return Err(outdated());
            }
        }
        self.confirm_unchanged().await?;
        let mut severity = Severity::Normal;
        match change {
            Change::BeginInit => self.record_attempt(1).await?,
            Change::RestartInit(number) => self.record_attempt(*number).await?,
            Change::Init { split, restore_due } => self.init(*split, *restore_due).await?,
            Change::Replace { pod, .. } => {
                let node = self.node(self.names.ordinal(pod).ok_or_else(outdated)?)?;
                core.delete(&*node.pod).await?;
            }
            Change::StepDown { pod, or_delete } => self.step_down(pod, *or_delete).await?,
            Change::RemovePeer(pod) => {
                if let Some(marks) =
                    self.seen.marks.as_ref().and_then(|marks| marks.before_removing(pod))
                {
                    let data = json!({ marks::KEY: json!(marks).to_string() });
                    self.context.patch_record(self.record()?, json!({ "data": data })).await?;
                }
                let removed = self.as_operator()?.remove_peer(pod).await;
                removed.map_err(failed(&format!("remove pod {pod} from Raft")))?;
            }
            Change::BeginRecovery { order, survivor } => {
                let id = text::random_token(8);
                self.stamp_record(json!({ ORDER: order, RECOVERY: id, SURVIVOR: survivor }))
                    .await?;
            }
            Change::RefuseRecovery { order, .. } => {
                self.stamp_record(json!({ ORDER: order })).await?;
                severity = Severity::Warning;
            }
            Change::Import(ImportChange::Join { ordinal, .. }) => {
                self.join_source(*ordinal).await?
            }
            Change::Import(ImportChange::Move(next)) => self.move_member(next).await?,
            Change::Keys(change) => self.key_change(change).await?,
            Change::FinishRecovery => self.stamp_record(json!({ SURVIVOR: null })).await?,
            Change::OrderRestore(name) => {
                let token = self.record()?.token(self.spec);
                let restore = frontend::initial_restore(self.spec, name, token);
                self.owner.create(restore.ok_or_else(outdated)?).await?;
            }
            Change::Discard { ordinal, .. } => {
                let mut deleted = core.delete(self.claim(*ordinal)?).await?;
                if let Some(node) = self.seen.node(*ordinal) {
                    deleted |= core.delete(&*node.pod).await?;
                }
                // The pod and its volume were being deleted already, and an Event has said so.
                if !deleted {
                    return Ok(());
                }
            }
        }
        self.subject.event(severity, change.reason(), &change.report()).await;
        Ok(())
    }

    /// Reads the resource and the pods from the API server, and fails unless they are as the plan saw them.
    /// A pod that was deleted a moment ago still answers, and the cache may not show its deletion yet.
    async fn confirm_unchanged(&self) -> Result<(), Failure> {
        let planned = self.subject.get();
        if self.subject.refresh().await?.resource_version() != planned.resource_version() {
            return Err(outdated());
        }
        let ours = ListParams::default().labels(&self.names.selector_text());
        let pods = self.context.core.api::<Pod>(&self.names.namespace).list_metadata(&ours).await;
        let pods = pods.doing("list the pods")?;
        let unchanged = self.seen.nodes.iter().all(|node| {
            pods.iter().any(|pod| {
                pod.uid() == node.pod.uid()
                    && pod.metadata.deletion_timestamp.is_some() == node.is_terminating()
            })
        });
        if unchanged { Ok(()) } else { Err(outdated()) }
    }

    /// Returns only once the pod no longer leads, so that the next reconcile does not depose its successor.
    async fn step_down(&self, pod: &str, or_delete: bool) -> Result<(), Failure> {
        let active = self.as_operator()?;
        let action = format!("have pod {pod} step down");
        if !active.leader().await.map_err(failed(&action))?.is_self {
            return Err(outdated());
        }
        active.step_down().await.map_err(failed(&action))?;
        let stepped_down = async {
            while active.leader().await.is_ok_and(|leader| leader.is_self) {
                tokio::time::sleep(STEP_DOWN_POLL).await;
            }
        };
        if tokio::time::timeout(STEP_DOWN_DEADLINE, stepped_down).await.is_ok() {
            return Ok(());
        }
        if !or_delete {
            return Err(outdated());
        }
        self.confirm_unchanged().await?;
        self.context.core.delete(&*self.active()?.pod).await?;
        self.event("ReplacingPod", &format!("Replacing pod {pod}, which does not step down")).await;
        Ok(())
    }
}
