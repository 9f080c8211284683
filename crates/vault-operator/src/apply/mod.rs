//! Carries out a plan.

mod change;
mod children;
mod init;
mod tls;

use futures::future::join_all;
pub use init::Inits;
use kube::ResourceExt;
use operator_core::{Context, Failure, Outcome, Owner, Severity, Subject, volumes};
use secrecy::SecretString;
use serde_json::{Value, json};

use crate::api::VaultService;
use crate::controller::Vaults;
use crate::keys::{self, Keys, Progress, RESTORE_DUE, ROOT_TOKEN, STATE};
use crate::names::{self, FINALIZER, JOINING, Names, ROLE};
use crate::observe::{Access, Node, Observed};
use crate::plan::{Plan, Step};
use crate::shares::Fit;
use crate::vault::{self, ACT, Client, Unsealing};

/// One reconcile's writes.
struct Work<'a> {
    vaults: &'a Vaults,
    cx: &'a Context,
    subject: &'a Subject<VaultService>,
    seen: &'a Observed,
    owner: Owner,
    names: Names,
    keys_secret: String,
}

impl Vaults {
    pub async fn carry_out(
        &self,
        subject: &Subject<VaultService>,
        seen: &Observed,
        plan: Plan,
    ) -> Result<Outcome, Failure> {
        let vault = subject.get();
        let work = Work {
            vaults: self,
            cx: &self.cx,
            subject,
            seen,
            owner: Owner::new(&self.cx, &*vault),
            names: Names::of(&vault),
            keys_secret: names::keys_secret(&vault),
        };
        // Together, because after an outage no pod opens fully until a quorum has its keys.
        let (unseals, others): (Vec<_>, Vec<_>) =
            plan.steps.iter().partition(|step| matches!(step, Step::Unseal(_)));
        let mut results = join_all(unseals.into_iter().map(|step| work.step(step))).await;
        for step in others {
            // If the old leader has kept its label, the new one must not get it.
            let labels_active = matches!(step, Step::Label { role: Some("active"), .. });
            if !labels_active || work.is_active_label_free(step) {
                results.push(work.step(step).await);
            }
        }
        if let Some(blueprint) = &plan.children {
            let built = work.workload(blueprint).await;
            if let (Ok(()), Some(change)) = (&built, &plan.change) {
                results.push(work.change(change).await);
            }
            results.extend([built, work.surroundings(blueprint).await]);
        }
        let failures = results.into_iter().filter_map(Result::err);
        failures.min_by_key(Failure::is_conflict).map_or(plan.outcome, Err)
    }
}

impl Work<'_> {
    async fn step(&self, step: &Step) -> Result<(), Failure> {
        match step {
            Step::Unseal(ordinal) => self.unseal(self.node(*ordinal)?).await,
            Step::Joined(ordinal) => self.note_joining(self.node(*ordinal)?, None).await,
            Step::Label { ordinal, role } => {
                let patch = json!({ "metadata": { "labels": { ROLE: role } } });
                self.cx.merge_into(&self.vaults.pods, &self.node(*ordinal)?.pod, patch).await
            }
            Step::Stamp { ordinal, stamps } => {
                let claim = &self.seen.claim(*ordinal).ok_or_else(outdated)?.object;
                let patch = json!({ "metadata": { "annotations": stamps } });
                self.cx.merge_into(&self.vaults.claims, claim, patch).await
            }
            Step::Grow { ordinal, size } => {
                volumes::grow(
                    self.cx,
                    &self.seen.claim(*ordinal).ok_or_else(outdated)?.object,
                    size,
                )
                .await
            }
            Step::AbandonInit => {
                let state = json!({ STATE: Progress::Unknown.name() });
                self.write_keys(json!({ "metadata": { "annotations": state } })).await
            }
            Step::Enrol => {
                let login = self.keys()?.login.as_ref().ok_or_else(outdated)?;
                self.as_root()?.enrol(login).await.map_err(failed("make the operator's login"))
            }
            Step::RevokeRoot => self.revoke_root().await,
            Step::Ca(ca, step) => self.change_ca(*ca, *step).await,
            Step::KeepCa(ca) => self.keep_ca(*ca).await,
            Step::IssueEtcd(side, wanted) => self.issue_for_etcd(*side, wanted).await,
            Step::Etcd(wanted) => self.etcd_cluster(wanted).await,
            Step::Record(stamps) => self.record(json!(stamps)).await,
            Step::Mark(marks) => self.mark(marks.as_ref()).await,
            Step::Finalizer(true) => self.subject.add_finalizer(FINALIZER).await,
            Step::Finalizer(false) => self.subject.remove_finalizer(FINALIZER).await,
            Step::Purge => self.purge().await,
            Step::Snapshots(request) => self.snapshots(request.as_deref()).await,
            Step::ForgetRestore => {
                self.write_keys(json!({ "metadata": { "annotations": { RESTORE_DUE: null } } }))
                    .await
            }
            Step::Publish(bundle) => self.publish(bundle).await,
            Step::Issue(wanted) => self.issue(wanted).await,
        }
    }

    fn is_active_label_free(&self, step: &Step) -> bool {
        let mut others = self.seen.nodes.iter().filter(
            |node| !matches!(step, Step::Label { ordinal, .. } if *ordinal == node.ordinal),
        );
        others.all(|node| {
            let pod = self.vaults.pods.get(&self.subject.key().sibling(&node.name));
            pod.is_none_or(|pod| pod.labels().get(ROLE).is_none_or(|role| role != "active"))
        })
    }

    async fn unseal(&self, node: &Node) -> Result<(), Failure> {
        let (pod, secret) = (&node.name, &self.keys_secret);
        let refuse = |cause: &str| {
            let message = format!("The keys in Secret {secret} do not unseal pod {pod}: {cause}");
            Err(Failure::transient("KeysRejected", message))
        };
        let (client, keys) = (client(node)?, self.keys()?);
        let mut answer = client.unseal(&keys.shares).await;
        let refused =
            matches!(answer, Ok(Unsealing::TooFewShares) | Err(vault::Error::Refused { .. }));
        // Only the data itself can tell whether a forced restore has taken place.
        if refused && !keys.next_shares.is_empty() {
            answer = client.unseal(&keys.next_shares).await;
            if let Ok(Unsealing::Open) = answer {
                let (vault, version) = (self.subject.key(), &keys.resource_version);
                self.vaults.edit_keys(vault, secret, version, keys::promote).await?;
            }
        }
        match answer {
            Ok(Unsealing::TooFewShares) => refuse("there are too few"),
            Ok(taken) => {
                if let Unsealing::Joining = taken {
                    let note = format!("{}/{:.0}", node.restarts(), jiff::Timestamp::now());
                    self.note_joining(node, Some(note)).await?;
                }
                self.tell("Unsealed", &format!("Gave pod {pod} its unseal keys")).await;
                Ok(())
            }
            // Vault's own text may quote a part of the key.
            Err(error) if error.is_rejection() && self.seen.shares == Some(Fit::Opens) => refuse(
                "they open the active pod, so this one may have been down during a rekey. Set spec.paused \
                 while you unseal it by hand with the earlier keys",
            ),
            Err(error) if error.is_rejection() => refuse(
                "they are from before a rekey, damaged or another Vault's. Save them, and put the current ones there",
            ),
            Err(error) => Err(failed(&format!("unseal pod {pod}"))(error)),
        }
    }

    async fn revoke_root(&self) -> Result<(), Failure> {
        match self.as_root()?.revoke_own_token().await {
            // A token that is refused was revoked before an interruption.
            Err(error) if !error.is_forbidden() => {
                return Err(failed("revoke the root token")(error));
            }
            _ => {
                // With a seal the token may be the last key, and init must not then seem unfinished.
                let metadata = json!({ "annotations": { STATE: Progress::Stored.name() } });
                self.write_keys(json!({ "metadata": metadata, "data": { ROOT_TOKEN: null } }))
                    .await?;
            }
        }
        self.tell("RootTokenRevoked", "Revoked the root token").await;
        Ok(())
    }

    async fn note_joining(&self, node: &Node, note: Option<String>) -> Result<(), Failure> {
        let patch = json!({ "metadata": { "annotations": { JOINING: note } } });
        self.cx.merge_into(&self.vaults.pods, &node.pod, patch).await
    }

    /// Changes the key Secret, provided that it is still as it was observed.
    async fn write_keys(&self, patch: Value) -> Result<(), Failure> {
        self.write_secret(&self.keys_secret, &self.keys()?.resource_version, patch).await
    }

    async fn write_secret(
        &self,
        name: &str,
        version: &str,
        mut patch: Value,
    ) -> Result<(), Failure> {
        patch["metadata"]["resourceVersion"] = version.into();
        self.vaults.secrets.wrote(self.cx.merge(&self.subject.key().sibling(name), patch).await?);
        Ok(())
    }

    async fn tell(&self, reason: &str, message: &str) {
        self.subject.event(Severity::Normal, reason, message).await;
    }

    fn node(&self, ordinal: u32) -> Result<&Node, Failure> {
        self.seen.node(ordinal).ok_or_else(outdated)
    }

    fn keys(&self) -> Result<&Keys, Failure> {
        self.seen.keys.as_ref().ok_or_else(outdated)
    }

    fn active_with(&self, token: Option<&SecretString>) -> Result<Client, Failure> {
        let (active, token) = self.seen.active().zip(token).ok_or_else(outdated)?;
        Ok(client(active)?.with_token(token))
    }

    fn as_root(&self) -> Result<Client, Failure> {
        self.active_with(self.keys()?.root_token.as_ref())
    }

    fn as_operator(&self) -> Result<Client, Failure> {
        match &self.seen.access {
            Access::Granted(token) => self.active_with(Some(token)),
            _ => Err(outdated()),
        }
    }
}

fn client(node: &Node) -> Result<Client, Failure> {
    Ok(node.client.as_ref().ok_or_else(outdated)?.within(ACT))
}

fn outdated() -> Failure {
    Failure::conflict("Things changed while they were being looked at")
}

/// `action` completes "Cannot ...".
fn failed(action: &str) -> impl Fn(vault::Error) -> Failure {
    move |error| Failure::transient("VaultError", format!("Cannot {action}: {error}"))
}
