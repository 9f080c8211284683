//! The status fields and conditions that clients of kube-arangodb, the operator that this one replaces, read.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use operator_core::conditions::Conditions;
use operator_core::{State, Verdict, text};

use crate::api::arangodb::{ArangoDeploymentStatus, MemberCondition, MemberStatus};
use crate::members::observed::Observed;
use crate::members::status::{Publish, Summary};
use crate::model::arangodb::agency::CLEAN_OUT;
use crate::model::arangodb::{ArangoDb, RootLogin, Spec, bootstrap, jwt, restore, role};
use crate::model::{Engine, Member, Phase, Record};
use crate::names::REVISION;
use crate::names::actions::RESIGN_LEADERSHIP;
use crate::names::arangodb::{
    ALL_RESTARTED, ROOT_PASSWORD_SET, SECRETS_CHANGED, exporter_service, external_service,
};

const BOOTSTRAP_COMPLETED: &str = "BootstrapCompleted";
const LICENSE_PROBLEM: &str = "LicenseProblem";
const RESTORED: &str = "Restored";
const TAKEN_OVER: &str = "TakenOver";
const UNSAFE_DEFAULTS: &str = "UnsafeDefaults";
const SCHEDULING_FAILURE: &str = "PodSchedulingFailure";
/// A Pod is reported as unschedulable only after this long, which gives an autoscaler or provisioner time to make
/// room.
const SCHEDULING_TIMEOUT: Duration = Duration::from_mins(1);

impl Publish for ArangoDb {
    fn publish(status: &mut ArangoDeploymentStatus, summary: &Summary<'_, ArangoDb>) {
        let Summary { ref record, observed, verdict, generation, now, .. } = *summary;
        status.observed_generation = generation.unwrap_or_default();
        status.reason = (verdict.state == State::Stalled).then(|| verdict.message.clone());
        let Some(observed) = observed.filter(|_| !record.members.is_empty()) else { return };
        let Some(spec) = &observed.desired.spec else { return };

        status.phase = Some("Running".into());
        status.accepted_spec_version = record.accepted_spec.as_ref().map(text::revision);
        if verdict.state == State::Done {
            status.applied_version = status.accepted_spec_version.clone();
        }
        status.service_name = Some(spec.key.name.clone());
        status.exporter_service_name =
            spec.config.has_metrics().then(|| exporter_service(&spec.key));
        status.members.clear();
        for member in &record.members {
            let group = status.members.entry(member.group.clone()).or_default();
            group.push(member_status(spec, record, observed, member));
        }

        // kube-arangodb's conditions name no generation, and nothing keeps them true any more.
        status.conditions.retain(|condition| condition.observed_generation.is_some());
        let mut conditions = Conditions::new(&mut status.conditions, generation, now);
        if bootstrap::is_taken_over(record) {
            report_take_over(&mut conditions, record);
        }
        match restoration(spec, record, verdict) {
            Some((done, reason, message)) => conditions.set(RESTORED, done, reason, &message),
            None => conditions.remove(RESTORED),
        }
        let unscheduled = observed.pods.iter().filter(|(_, pod)| is_unschedulable(pod, now));
        let unscheduled: Vec<_> = unscheduled.map(|(name, _)| name.as_str()).collect();
        let message =
            (!unscheduled.is_empty()).then(|| format!("No node fits {}", unscheduled.join(", ")));
        conditions.raise(SCHEDULING_FAILURE, "Unschedulable", message);

        let detail = &observed.view.detail;
        let Some(keys) = &detail.keys else { return };
        status.secret_hashes = keys.hashes().or(status.secret_hashes.take());
        let reported = (verdict.reason == SECRETS_CHANGED).then(|| verdict.message.clone());
        let change = keys.mismatch(spec, jwt::older_version(record)).or(reported);
        conditions.raise(SECRETS_CHANGED, "Changed", change);
        let (done, reason, message) = match (bootstrap::root_secret(spec, record), detail.root) {
            _ if record.cluster_id.is_none() => {
                (false, "NotFormed", "The database has not formed yet")
            }
            (None, _) => (true, "NoPassword", "The spec asks for no password for root"),
            _ if record.marks.contains(ROOT_PASSWORD_SET) => {
                (true, "PasswordSet", "root's password was set")
            }
            (_, Some(RootLogin::Another)) => {
                (true, "PasswordKept", "root has another password, which is kept")
            }
            _ => (false, "Pending", "root's password has yet to be set"),
        };
        conditions.set(BOOTSTRAP_COMPLETED, done, reason, message);

        // The next two conditions need a server's answer. Without one they stay as they are.
        let Some(license) = &detail.license else { return };
        match license.problem(spec.config.license_secret.is_some()) {
            Some((reason, message)) => conditions.set(LICENSE_PROBLEM, true, reason, message),
            None => conditions.remove(LICENSE_PROBLEM),
        }
        conditions.raise(UNSAFE_DEFAULTS, "Kept", unsafe_defaults(spec, record, observed));
    }
}

/// Whether the condition `Restored` is true, its reason and its message. It is absent without `spec.restore`.
fn restoration(
    spec: &Spec,
    record: &Record,
    verdict: &Verdict,
) -> Option<(bool, &'static str, String)> {
    if restore::is_pending(record) {
        return Some(match verdict.reason {
            restore::FAILED => (false, restore::FAILED, verdict.message.clone()),
            _ => (false, "Restoring", "No client is let in until the dump is loaded".into()),
        });
    }
    spec.config.restore.as_ref()?;
    Some(match restore::file(record) {
        Some(file) => (
            true,
            RESTORED,
            format!("The deployment started from {file}. spec.restore has no further effect"),
        ),
        None if record.cluster_id.is_none() => {
            (false, "Restoring", "The members are starting".into())
        }
        None => (
            false,
            "NotNew",
            "spec.restore is ignored, because the deployment is not new. Restore under a new name"
                .into(),
        ),
    })
}

/// Sets `TakenOver`, which becomes true once the last member has been restarted and is healthy, and then stays so.
fn report_take_over(conditions: &mut Conditions<'_>, record: &Record) {
    let left = record.members.iter().filter(|member| member.inherited_pod.is_some()).count();
    if record.marks.contains(ALL_RESTARTED) {
        conditions.set(TAKEN_OVER, true, "Done", "No Pod of kube-arangodb is left");
    } else {
        let message =
            format!("The members restart one by one. kube-arangodb's Pods that are left: {left}");
        conditions.set(TAKEN_OVER, false, "Restarting", &message);
    }
}

/// Advice on each unsafe default that a database still has because kube-arangodb or an earlier release created it.
fn unsafe_defaults(spec: &Spec, record: &Record, observed: &Observed<ArangoDb>) -> Option<String> {
    let mut kept = Vec::new();
    let service = external_service(&spec.key);
    if bootstrap::may_lack_password(spec, record) {
        kept.push("root has no password: set spec.bootstrap.passwordSecretNames.root to Auto, or to None to keep it so.".into());
    }
    let is_kept = !bootstrap::has_safe_defaults(record) && observed.services.contains_key(&service);
    if is_kept && !spec.config.asks_for_external_access() {
        kept.push(format!(
            "Service {service} lets in clients from outside: set spec.externalAccess.type to None, or to Auto to keep it."
        ));
    }
    for role in spec.config.roles.iter().filter(|role| bootstrap::stays_root(spec, record, **role))
    {
        let group = role.group();
        kept.push(format!(
            "spec.{group} runs as root: set its securityContext.runAsUser to 1000 if the storage honours fsGroup, or to 0 to keep it so."
        ));
    }
    (!kept.is_empty()).then(|| kept.join(" "))
}

fn is_unschedulable(pod: &Pod, now: Timestamp) -> bool {
    pod.status.iter().flat_map(|status| status.conditions.iter().flatten()).any(|condition| {
        let since = condition.last_transition_time.as_ref();
        condition.reason.as_deref() == Some("Unschedulable")
            && since.is_some_and(|time| time.0 + SCHEDULING_TIMEOUT < now)
    })
}

fn member_status(
    spec: &Spec,
    record: &Record,
    observed: &Observed<ArangoDb>,
    member: &Member,
) -> MemberStatus {
    let key = &spec.key;
    let id = &member.name;
    let agency = observed.view.detail.agency.as_ref();
    let pod = observed.pods.get(&ArangoDb::pod_name(key, member));
    let claim = observed.claims.get(&role::claim_name(key, id));
    let action = record.plan.first().filter(|action| action.member == *id);
    let phase = match member.phase {
        Phase::Pending => "Pending",
        Phase::Stopped => "ShuttingDown",
        _ if member.retiring => "CleanOut",
        _ if member.upgrade_to.is_some() => "Upgrading",
        Phase::Restarting => "Rotating",
        _ if action.is_some_and(|action| action.type_ == RESIGN_LEADERSHIP) => "Resign",
        _ => "Created",
    };
    let condition = |type_: &str, message: Option<String>| MemberCondition {
        type_: type_.into(),
        status: if message.is_none() { "True" } else { "False" }.into(),
        message,
    };
    let mut conditions = vec![condition("Ready", observed.unhealthy_reason(member))];
    if pod.is_some_and(|pod| pod.metadata.deletion_timestamp.is_some()) {
        conditions.push(condition("Terminating", None));
    }
    if agency.is_some_and(|agency| agency.cleaned.contains(id)) {
        conditions.push(condition("CleanedOut", None));
    }
    let job = agency.and_then(|agency| agency.live_job(id)).filter(|job| job.type_ == CLEAN_OUT);
    let image = record.known_images.iter().find(|image| *image.reference() == member.image);
    MemberStatus {
        id: id.clone(),
        phase: phase.into(),
        created_at: claim
            .and_then(|claim| claim.creation_timestamp())
            .or(pod.and_then(|pod| pod.creation_timestamp())),
        pod_name: Some(ArangoDb::pod_name(key, member)),
        pod_uid: pod.and_then(|pod| pod.uid()),
        pod_spec_version: pod.and_then(|pod| pod.annotations().get(REVISION).cloned()),
        claim_name: spec.claim(&member.group).map(|_| role::claim_name(key, id)),
        conditions,
        recent_terminations: Some(member.terminations.clone()).filter(|ends| !ends.is_empty()),
        initialized: !member.phase.is_new(),
        cleanout_job_id: job.map(|job| job.id.clone()),
        arango_version: member.version.split('+').next().unwrap_or_default().into(),
        image_id: member.image.clone(),
        image: image.cloned().map(Into::into),
    }
}
