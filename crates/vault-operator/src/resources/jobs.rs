//! Builds the pod of the snapshot and restore Jobs, and the restore Job. `operator-core` builds the snapshot Jobs.

use k8s_openapi::api::batch::v1::{Job, JobSpec};
use k8s_openapi::api::core::v1::{Container, PodSpec};
use operator_core::backup::{self, Candidates};
use operator_core::build::{metadata, mount, secret_volume, variable};
use operator_core::pods::{self, OwnImage};

use super::parts::pod_security;
use crate::model::key_sets::STAGED;
use crate::model::keys::{ESCROW, ROLE_ID, ROOT_TOKEN, SECRET_ID};
use crate::model::tls::SERVER_CA;
use crate::model::{Restore, Spec};
use crate::names::{OPERATOR, TLS_DIR, TLS_VOLUME};

/// The operator's command in a restore Job, and the Job's purpose in its labels.
pub const RESTORE: &str = "restore";
/// The file extension of a snapshot.
pub const EXTENSION: &str = "snap";
/// The variables that hold a Job's login, each with its key in a Secret.
const LOGIN: [(&str, &str); 2] = [("DECKHAND_ROLE_ID", ROLE_ID), ("DECKHAND_SECRET_ID", SECRET_ID)];
const RESTORE_DEADLINE_SECONDS: i64 = 3 * 60 * 60;

/// A pod whose one container runs a command of the operator against Vault, with the operator's login.
/// `ca_key` is the key under which the clients' Secret holds the CA.
pub fn job_pod(spec: &Spec, image: &OwnImage, ca_key: &str, command: &[&str]) -> PodSpec {
    let names = &spec.names;
    let secret = |(name, key)| pods::secret_variable(name, &names.keys_secret, key, true);
    let name = command.first().copied().unwrap_or_default();
    let container = Container {
        command: Some(vec![OPERATOR.into()]),
        args: Some(command.iter().copied().map(String::from).collect()),
        env: Some(vec![
            variable("DECKHAND_SERVER_NAME", names.host()),
            variable("DECKHAND_POD_DOMAIN", names.pod_domain()),
            secret(LOGIN[0]),
            secret(LOGIN[1]),
            secret(("DECKHAND_ROOT_TOKEN", ROOT_TOKEN)),
        ]),
        ..image.container(name, vec![mount(TLS_VOLUME, TLS_DIR)])
    };
    let ca = secret_volume(TLS_VOLUME, &spec.tls.client_secret, &[(ca_key, SERVER_CA)]);
    PodSpec {
        containers: vec![container],
        volumes: Some(vec![ca]),
        security_context: Some(pod_security(&spec.pod)),
        node_selector: spec.pod.node_selector.clone(),
        tolerations: spec.pod.tolerations.clone(),
        ..PodSpec::default()
    }
}

/// The variables that hold the encrypted keys: those of a rekey under way, which include the current ones, and else the
/// current ones.
pub const ESCROW_VARIABLES: [&str; 2] = ["DECKHAND_STAGED_ESCROW", "DECKHAND_ESCROW"];

/// The container that passes the encrypted keys on to be stored beside a snapshot.
///
/// It must run after the snapshot is taken. Variables are read when their container starts, so it then has the keys of
/// a rekey that came in between, which a mounted Secret might not.
pub fn escrow_container(spec: &Spec, image: &OwnImage) -> Container {
    let entries = ESCROW_VARIABLES.into_iter().zip([format!("{STAGED}{ESCROW}"), ESCROW.into()]);
    let secret = &spec.names.keys_secret;
    Container {
        command: Some(vec![OPERATOR.into()]),
        args: Some(vec!["copy-escrow".into()]),
        env: Some(
            entries.map(|(name, key)| pods::secret_variable(name, secret, &key, true)).collect(),
        ),
        ..image.container("escrow", Vec::new())
    }
}

/// The pod that takes a snapshot. With `has_own_login` it gets no credentials from the key Secret.
pub fn snapshot_pod(spec: &Spec, image: &OwnImage, ca_key: &str, has_own_login: bool) -> PodSpec {
    let mut pod = job_pod(spec, image, ca_key, &["snapshot"]);
    for variables in
        pod.containers.iter_mut().flat_map(|taker| &mut taker.env).filter(|_| has_own_login)
    {
        variables.retain(|variable| variable.value_from.is_none());
        let secret = spec.names.job_login();
        variables.extend(LOGIN.map(|(name, key)| pods::secret_variable(name, &secret, key, false)));
    }
    pod
}

/// The Job that fetches a snapshot and uploads it to Vault.
pub fn restore_job(restore: &Restore, spec: &Spec, image: &OwnImage, ca_key: &str) -> Job {
    let command: &[&str] = if restore.force { &[RESTORE, "--force"] } else { &[RESTORE] };
    let mut pod = job_pod(spec, image, ca_key, command);
    // Only a restore with `force` can load the snapshot of another Vault.
    let candidates = if restore.force {
        Candidates::any(EXTENSION)
    } else {
        Candidates::own(&spec.names.name, spec.uid.as_deref().unwrap_or_default(), EXTENSION)
    };
    backup::add_fetch(&mut pod, image, &restore.snapshot, &candidates);
    for container in pod.init_containers.iter_mut().flatten().chain(&mut pod.containers) {
        container.resources = spec.snapshots.as_ref().and_then(|backup| backup.resources.clone());
    }
    let mut labels = spec.names.job_labels();
    labels.extend(backup::job_labels(OPERATOR, &spec.names.name, RESTORE));
    let job = JobSpec {
        // The restore Job is never retried, because a second upload would undo what clients wrote after the first.
        backoff_limit: Some(0),
        active_deadline_seconds: Some(RESTORE_DEADLINE_SECONDS),
        ..backup::job_spec(&labels, pod)
    };
    Job { metadata: metadata(&restore.name, labels), spec: Some(job), status: None }
}
