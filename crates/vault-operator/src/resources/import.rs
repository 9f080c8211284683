//! Builds the Jobs and the claims of an import, by which a new Vault takes over the data of another, called the source.

use k8s_openapi::api::batch::v1::{Job, JobSpec};
use k8s_openapi::api::core::v1::{Container, PersistentVolumeClaim, PodSpec, Volume};
use k8s_openapi::api::networking::v1::NetworkPolicyIngressRule;
use k8s_openapi::api::networking::v1::NetworkPolicyPort;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use operator_core::build::{self, claim_volume, empty_dir, mount};
use operator_core::pods::OwnImage;
use operator_core::{backup, text};
use serde_json::json;

use super::inputs::Workload;
use super::parts::{pod_security, quantities};
use crate::model::import::{ImportRecord, Origin, Purpose, Source, Task};
use crate::model::{Spec, release};
use crate::names::{
    CLUSTER_PORT, CONFIG_DIR, CONFIG_VOLUME, CONTAINER, DATA_VOLUME, IMPORT, IMPORT_DIR,
    IMPORT_KEYS_DIR, OPERATOR,
};

/// The names of the two volumes that only these Jobs have.
const KEYS_VOLUME: &str = "vault-import-keys";
const IMPORT_VOLUME: &str = "vault-import";
/// A Job's container exits once for each new obstacle, so that the operator can read it.
const RESTART_LIMIT: i32 = 100;

impl Workload {
    /// The claim that a Job writes to: the first pod's for a migration, and otherwise one for the source's snapshot.
    pub fn import_claim(&self, purpose: Purpose) -> PersistentVolumeClaim {
        let names = &self.spec.names;
        let mut claim = self.claim_templates().into_iter().flatten().next().unwrap_or_default();
        match purpose {
            Purpose::Migrate => {
                claim.metadata.name = Some(format!("{DATA_VOLUME}-{}", names.pod(0)))
            }
            _ => claim.metadata = build::metadata(names.with(IMPORT), names.job_labels()),
        }
        claim
    }

    /// A Job whose pod is a Vault pod that runs the operator's program in place of Vault. So it has Vault's image, and
    /// sees the files and has the rights that Vault will.
    ///
    /// `keys_version` is that of the key Secret. Like any other setting, it gives the Job a new name when it changes.
    pub fn import_job(&self, purpose: Purpose, source: &Source, keys_version: &str) -> Job {
        let set = self.stateful_set().spec.unwrap_or_default();
        let mut pod = set.template.spec.unwrap_or_default();
        pod.topology_spread_constraints = None;
        pod.containers.retain(|container| container.name == CONTAINER);
        let own_claim = self.import_claim(purpose).name_any();
        let claims = set.volume_claim_templates.into_iter().flatten().map(|claim| claim.name_any());
        pod.volumes.get_or_insert_default().extend(claims.map(|name| match purpose {
            Purpose::Migrate if name == DATA_VOLUME => {
                claim_volume(&name, own_claim.clone(), false)
            }
            _ => empty_dir(&name),
        }));
        let extra = match (purpose, &source.origin) {
            (Purpose::Check, Origin::Raft) => Some(claim_volume(IMPORT_VOLUME, own_claim, false)),
            (Purpose::Migrate, Origin::File { claim, .. }) => {
                Some(claim_volume(IMPORT_VOLUME, claim.clone(), true))
            }
            _ => None,
        };
        for vault in &mut pod.containers {
            vault.command = Some(vec![format!("{CONFIG_DIR}/{OPERATOR}")]);
            (vault.startup_probe, vault.liveness_probe, vault.readiness_probe) = (None, None, None);
            (vault.lifecycle, vault.ports) = (None, None);
            vault.volume_mounts.get_or_insert_default().extend(extra.as_ref().map(|_| {
                let mut mount = mount(IMPORT_VOLUME, IMPORT_DIR);
                mount.read_only = Some(purpose == Purpose::Migrate);
                mount
            }));
        }
        pod.volumes.get_or_insert_default().extend(extra);
        let task = Task {
            tag: release::tag(&self.release.image).unwrap_or_default().to_owned(),
            seal: self.config.seal.clone(),
            ..task(&self.spec, purpose, source)
        };
        job(&task, pod, &json!([self.revision(), keys_version]))
    }
}

/// The Job that takes our members out of the source's Raft. It needs nothing that is deleted with the resource.
pub fn leave_job(spec: &Spec, image: &OwnImage, record: &ImportRecord, keys_version: &str) -> Job {
    let amounts = || quantities([("cpu", "100m"), ("memory", "64Mi")]);
    let mut container = Container {
        command: Some(vec![OPERATOR.into()]),
        ..image.container(CONTAINER, vec![mount(CONFIG_VOLUME, CONFIG_DIR)])
    };
    let resources = container.resources.get_or_insert_default();
    (resources.requests, resources.limits) = (amounts(), amounts());
    let mut pod = PodSpec {
        containers: vec![container],
        volumes: Some(vec![empty_dir(CONFIG_VOLUME)]),
        security_context: Some(pod_security(&spec.pod)),
        node_selector: spec.pod.node_selector.clone(),
        tolerations: spec.pod.tolerations.clone(),
        automount_service_account_token: Some(false),
        ..PodSpec::default()
    };
    image.add_pull_secrets(&mut pod.image_pull_secrets);
    let cluster_id = record.findings.cluster_id.clone();
    job(
        &Task { cluster_id, ..task(spec, Purpose::Leave, &record.source) },
        pod,
        &json!(keys_version),
    )
}

/// Lets the source's members, wherever they run, reach Raft's port. Vault asks for a member's certificate there.
pub fn admit_source() -> NetworkPolicyIngressRule {
    let port = Some(IntOrString::Int(CLUSTER_PORT.into()));
    let port = NetworkPolicyPort { port, protocol: Some("TCP".into()), end_port: None };
    NetworkPolicyIngressRule { from: None, ports: Some(vec![port]) }
}

fn task(spec: &Spec, purpose: Purpose, source: &Source) -> Task {
    Task {
        purpose,
        names: spec.names.clone(),
        source: source.clone(),
        flavor: spec.flavor,
        tag: String::new(),
        seal: String::new(),
        is_automatic: spec.is_automatic,
        cluster_id: None,
    }
}

fn job(task: &Task, mut pod: PodSpec, settings: &serde_json::Value) -> Job {
    let names = &task.names;
    // The kubelet would expand `$(NAME)` in an argument.
    let argument = format!("--task={}", json!(task)).replace('$', "$$");
    for container in &mut pod.containers {
        container.args = Some(vec!["import-job".into(), argument.clone()]);
        container.volume_mounts.get_or_insert_default().push(mount(KEYS_VOLUME, IMPORT_KEYS_DIR));
    }
    let mut keys: Volume = build::secret_volume(KEYS_VOLUME, &names.keys_secret, &[]);
    keys.secret.get_or_insert_default().items = None;
    pod.volumes.get_or_insert_default().push(keys);
    pod.restart_policy = Some("OnFailure".into());
    let mut labels = task.source.pod_labels.clone();
    labels.extend(names.job_labels());
    labels.extend(backup::job_labels(OPERATOR, &names.name, IMPORT));
    // A Job's name has at most 63 characters. The resource's name is in the checksum, so it may be cut short.
    let name =
        format!("{:.46}-{}-{:.8}", names.name, task.purpose, text::checksum(&(task, settings)));
    let spec = JobSpec { backoff_limit: Some(RESTART_LIMIT), ..backup::job_spec(&labels, pod) };
    Job { metadata: build::metadata(name, labels), spec: Some(spec), status: None }
}
