//! Makes the writes that `plan` has decided on, to Kubernetes and to Vault.

mod certificates;
mod change;
mod children;
mod import;
mod init;
mod keys;
mod rights;
mod writer;

use futures::future::join_all;
use jiff::Timestamp;
use kube::ResourceExt;
use operator_core::{Failure, Outcome, volumes};
use serde_json::json;
pub use writer::Writer;
use writer::{connect, failed};

use super::observed::{Applied, Node};
use super::plan::rights::wanted;
use super::plan::{Change, ImportChange, Plan, Step, UnsealWith};
use crate::client::{Error, Unsealing};
use crate::context::{Context, outdated};
use crate::model::keys::{NEXT, RESTORE_DUE, STATE, promote};
use crate::model::{KeyCheck, Progress, marks};
use crate::names::{FINALIZER, JOINING, ROLE};

impl Writer<'_> {
    /// Goes on after a failed write, and returns the first failure that is not a mere conflict.
    pub async fn apply(&self, plan: &Plan, applied: &mut Applied) -> Result<Outcome, Failure> {
        // The pods are unsealed concurrently, because after an outage no unseal finishes until a quorum has its keys.
        let (unseals, others): (Vec<_>, Vec<_>) =
            plan.steps.iter().partition(|step| matches!(step, Step::Unseal(..)));
        let mut results = join_all(unseals.into_iter().map(|step| self.step(step))).await;
        for step in others {
            results.push(self.step(step).await);
        }
        if let Some(children) = &plan.children {
            let workload = self.apply_workload(children).await;
            if let (Ok(()), Some(change)) = (&workload, &plan.change) {
                let mut changed = self.change(change, plan.recheck_keys).await;
                if let (Ok(()), Change::Import(ImportChange::Join { ordinal, unseal: true })) =
                    (&changed, change)
                {
                    changed = self.step(&Step::Unseal(*ordinal, UnsealWith::Current)).await;
                }
                results.push(changed);
            }
            results.extend([workload, self.apply_network(children, applied).await]);
        }
        let failures = results.into_iter().filter_map(Result::err);
        failures.min_by_key(Failure::is_conflict).map_or_else(|| plan.outcome.clone(), Err)
    }

    async fn step(&self, step: &Step) -> Result<(), Failure> {
        let Context { core, pods, claims, .. } = self.context;
        match step {
            Step::Unseal(ordinal, keys) => self.unseal(self.node(*ordinal)?, *keys).await,
            Step::Joined(ordinal) => self.set_joining(self.node(*ordinal)?, None).await,
            Step::Label(ordinal, Some("active")) if self.other_is_active(*ordinal) => Ok(()),
            Step::Label(ordinal, role) => {
                let patch = json!({ "metadata": { "labels": { ROLE: role } } });
                core.merge_into(pods, &self.node(*ordinal)?.pod, patch).await
            }
            Step::Stamp(ordinal, stamps) => {
                let patch = json!({ "metadata": { "annotations": stamps } });
                core.merge_into(claims, self.claim(*ordinal)?, patch).await
            }
            Step::Grow(claim, size) => volumes::grow(core, claim, size).await,
            Step::AbandonInit => {
                self.annotate_keys(json!({ STATE: Progress::Unknown.to_string() })).await
            }
            Step::Enrol => {
                let login = self.keys()?.login.as_ref().ok_or_else(outdated)?;
                let enrolled = self.as_root()?.enrol(login, wanted(self.spec, self.seen)).await;
                enrolled.map_err(failed("make the operator's login"))
            }
            Step::Grant(rights, granter) => self.grant(*rights, *granter).await,
            Step::JobLogin(is_wanted) => self.keep_job_login(*is_wanted).await,
            Step::EnrolJob => self.enrol_job().await,
            Step::CheckKeys => {
                self.context.key_checks.renew(self.spec, self.seen).await;
                Ok(())
            }
            Step::Proofs(recipe) => self.sync_proofs(recipe.as_deref()).await,
            Step::RevokeRoot => self.revoke_root(false).await,
            Step::Keys(step) => self.key_step(step).await,
            Step::Ca(step) => self.change_ca(*step).await,
            Step::KeepCa => self.remove_ca_owner().await,
            Step::Publish(bundle) => self.publish(bundle).await,
            Step::RequestCertificate(service) => self.apply_service(service, false).await,
            Step::Issue(wanted) => self.issue(wanted).await,
            Step::HandOver(secret) => self.hand_over(secret).await,
            Step::Etcd(_, cluster) => self.apply_etcd(cluster).await,
            Step::Record(stamps) => self.stamp_record(json!(stamps)).await,
            Step::Mark(marks) => {
                let data =
                    json!({ marks::KEY: marks.as_ref().map(|marks| json!(marks).to_string()) });
                self.context.patch_record(self.record()?, json!({ "data": data })).await
            }
            Step::Finalizer(true) => self.subject.add_finalizer(FINALIZER).await,
            Step::Finalizer(false) => self.subject.remove_finalizer(FINALIZER).await,
            Step::Import(step) => self.import_step(step).await,
            Step::Purge => self.purge().await,
            Step::Snapshots(recipe, request) => {
                self.sync_snapshots(recipe.as_deref(), request.as_deref()).await
            }
            Step::ForgetRestore => self.annotate_keys(json!({ RESTORE_DUE: null })).await,
        }
    }

    /// Whether another pod is still labelled active, because the earlier write that removes its label has failed.
    fn other_is_active(&self, ordinal: u32) -> bool {
        let others = self.seen.nodes.iter().filter(|node| node.ordinal != ordinal);
        let mut pods = others
            .filter_map(|node| self.context.pods.get(&self.subject.key().sibling(&node.name)));
        pods.any(|pod| pod.labels().get(ROLE).is_some_and(|role| role == "active"))
    }

    async fn unseal(&self, node: &Node, with: UnsealWith) -> Result<(), Failure> {
        let (pod, secret) = (&node.name, &self.names.keys_secret);
        let client = connect(node)?;
        let keys = self.keys()?;
        let mut answer = client.unseal(&keys.shares).await;
        let is_restoring = with == UnsealWith::CurrentOrPromoteStaged;
        let earlier = keys.earlier_sets(NEXT).into_iter().map(|set| keys.shares_of(&set));
        let staged = [keys.next_shares.clone()].into_iter().chain(earlier);
        let staged = staged.filter(|_| is_restoring).map(|shares| (shares, true));
        for (shares, is_staged) in
            staged.chain(keys.fallbacks().into_iter().map(|shares| (shares, false)))
        {
            if !matches!(answer, Ok(Unsealing::TooFewShares) | Err(Error::Refused { .. })) {
                break;
            }
            answer = client.unseal(&shares).await;
            if is_staged && matches!(answer, Ok(Unsealing::Open)) {
                let version = &keys.resource_version;
                self.context.edit_keys(self.subject.key(), secret, version, promote).await?;
            }
        }
        // Vault's own message is not passed on for a rejection, because it may quote a part of the key.
        let cause = match answer {
            Ok(Unsealing::TooFewShares) => "there are too few",
            Ok(taken) => {
                if let Unsealing::Joining = taken {
                    let since = format!("{}/{:.0}", node.restarts(), Timestamp::now());
                    self.set_joining(node, Some(since)).await?;
                }
                self.event("Unsealed", &format!("Gave pod {pod} its unseal keys")).await;
                return Ok(());
            }
            Err(error) if !error.is_rejection() => {
                return Err(failed(&format!("unseal pod {pod}"))(error));
            }
            Err(_) if self.seen.key_check == Some(KeyCheck::Opens) => {
                "they open the active pod, so this one may have been down during a rekey. Set spec.paused \
                 while you unseal it by hand with the earlier keys"
            }
            Err(_) => {
                "they are from before a rekey, damaged or another Vault's. Save them, and put the current ones there"
            }
        };
        let message = format!("The keys in Secret {secret} do not unseal pod {pod}: {cause}");
        Err(Failure::transient("KeysRejected", message))
    }

    /// Sets or removes the annotation that says since when a pod has been joining Raft.
    async fn set_joining(&self, node: &Node, since: Option<String>) -> Result<(), Failure> {
        let patch = json!({ "metadata": { "annotations": { JOINING: since } } });
        self.context.core.merge_into(&self.context.pods, &node.pod, patch).await
    }
}
