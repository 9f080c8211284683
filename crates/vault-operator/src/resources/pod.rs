//! The pod template: Vault, the container that prepares its volume, and the sidecar.

use operator_core::{pods, text};
use serde_json::{Value, json};

use super::Blueprint;
use crate::config::SHAMIR;
use crate::names::{
    CLIENT_PORT, CLUSTER_PORT, CONFIG_DIR, CONFIG_KEY, CONTAINER, DATA_VOLUME, METRICS_PORT,
    OPERATOR, RENDERED_DIR, REVISION, SEAL, SET_ASIDE, TLS_DIR, TLS_VOLUME, VOLUME_DIR,
};
use crate::tls::{SERVER, SERVER_CA};

const CONFIG_VOLUME: &str = "vault-config";
const RENDERED_VOLUME: &str = "vault-rendered";
const TMP_VOLUME: &str = "vault-tmp";
/// The volumes that every pod has.
pub const VOLUMES: [&str; 5] =
    [DATA_VOLUME, TLS_VOLUME, RENDERED_VOLUME, CONFIG_VOLUME, TMP_VOLUME];

/// The account of the official image.
const USER: i64 = 100;
const GROUP: i64 = 1000;
/// This image's binary carries the capability, and cannot be executed without it.
const NEEDS_IPC_LOCK: &str = "2.0.1";

impl Blueprint {
    pub(super) fn template(&self) -> Value {
        let (names, pod, tls) = (&self.spec.names, &self.spec.pod, &self.tls);
        let mut labels = pod.labels.clone().unwrap_or_default();
        labels.extend(names.selector());
        let mut annotations = pod.annotations.clone().unwrap_or_default();
        annotations.insert("kubectl.kubernetes.io/default-container".into(), CONTAINER.into());
        annotations.insert(REVISION.into(), self.revision());
        annotations.insert(SEAL.into(), self.config.seal.clone());
        annotations.extend(self.set_aside.clone().map(|attempt| (SET_ASIDE.into(), attempt)));

        let mut pull_secrets: Vec<_> =
            pod.image_pull_secrets.iter().flatten().map(|secret| &secret.name).collect();
        pull_secrets.extend(&self.own_image.pull_secrets);
        pull_secrets.sort();
        pull_secrets.dedup();
        let pull_secrets: Vec<_> =
            pull_secrets.iter().map(|name| json!({ "name": name })).collect();

        let mut volumes = vec![
            json!({ "name": RENDERED_VOLUME, "configMap": { "name": self.config_copy } }),
            json!({ "name": CONFIG_VOLUME, "emptyDir": {} }),
            json!({ "name": TMP_VOLUME, "emptyDir": {} }),
            json!({ "name": TLS_VOLUME, "projected": { "defaultMode": 0o440, "sources": [
                { "secret": { "name": tls.server_secret, "items": [
                    { "key": tls.server_keys.0, "path": SERVER.0 },
                    { "key": tls.server_keys.1, "path": SERVER.1 },
                ] } },
                { "secret": { "name": tls.client_secret, "items": [{ "key": tls.ca_key, "path": SERVER_CA }] } },
            ] } }),
        ];
        volumes.extend(pod.volumes.iter().flatten().map(|volume| json!(volume)));

        json!({
            "metadata": { "labels": labels, "annotations": annotations },
            "spec": {
                "initContainers": [self.prepare()],
                "containers": [self.vault(), self.sidecar()],
                "volumes": volumes,
                // The sidecar signals Vault.
                "shareProcessNamespace": true,
                // A Service named vault would set VAULT_PORT and the like.
                "enableServiceLinks": false,
                "securityContext": pods::restricted_pod(USER, GROUP),
                "topologySpreadConstraints": pods::spread(&names.selector()),
                "imagePullSecrets": (!pull_secrets.is_empty()).then_some(pull_secrets),
                "nodeSelector": pod.node_selector,
                "tolerations": pod.tolerations,
                "affinity": pod.affinity,
                "priorityClassName": pod.priority_class_name,
                "serviceAccountName": pod.service_account_name,
            },
        })
    }

    fn vault(&self) -> Value {
        let pod = &self.spec.pod;
        let mut security = json!(pods::restricted_container());
        if crate::spec::tag(&self.spec.image).and_then(|tag| tag.split('@').next())
            == Some(NEEDS_IPC_LOCK)
        {
            security["capabilities"]["add"] = json!(["IPC_LOCK"]);
        }
        let mut mounts = vec![
            mount(DATA_VOLUME, VOLUME_DIR),
            mount(CONFIG_VOLUME, CONFIG_DIR),
            mount(TLS_VOLUME, TLS_DIR),
            mount(TMP_VOLUME, "/tmp"),
        ];
        mounts.extend(pod.volume_mounts.iter().flatten().map(|mount| json!(mount)));
        let probe = |path: &str, period: u32, failures: u32| {
            json!({
                "httpGet": { "path": format!("/v1/sys/{path}"), "port": CLIENT_PORT, "scheme": "HTTPS" },
                "periodSeconds": period,
                "timeoutSeconds": 5,
                "failureThreshold": failures,
            })
        };
        json!({
            "name": CONTAINER,
            "image": self.spec.image,
            // The image's own entrypoint adds a second configuration folder and wants to be root.
            "command": ["vault", "server", format!("-config={CONFIG_DIR}/{CONFIG_KEY}")],
            "env": self.variables(),
            "envFrom": pod.env_from,
            "ports": [
                { "name": "vault-client", "containerPort": CLIENT_PORT },
                { "name": "vault-cluster", "containerPort": CLUSTER_PORT },
            ],
            "volumeMounts": mounts,
            "resources": pod.resources,
            "securityContext": security,
            "terminationMessagePolicy": "FallbackToLogsOnError",
            // seal-status answers in every state, so a sealed or leaderless pod is not restarted.
            "startupProbe": probe("seal-status", 1, 600),
            "livenessProbe": probe("seal-status", 10, 6),
            "readinessProbe": probe("health?standbyok=true", 2, 2),
        })
    }

    fn variables(&self) -> Vec<Value> {
        let names = &self.spec.names;
        let own_host = format!("$(POD_NAME).{}", names.pod_domain());
        let api_host = if self.tls.covers_pods { own_host.clone() } else { names.host() };
        let mut own = vec![
            ("HOME", "/tmp".to_owned()),
            ("VAULT_RAFT_NODE_ID", "$(POD_NAME)".to_owned()),
            ("VAULT_CLUSTER_ADDR", format!("https://{own_host}:{CLUSTER_PORT}")),
            ("VAULT_API_ADDR", format!("https://{api_host}:{CLIENT_PORT}")),
        ];
        // These are for the vault command in kubectl exec. A transit seal would take them for its own.
        if self.config.seal == SHAMIR {
            own.push(("VAULT_CACERT", format!("{TLS_DIR}/{SERVER_CA}")));
            own.push(("VAULT_TLS_SERVER_NAME", names.host()));
        }
        let theirs = self.spec.pod.env.as_deref().unwrap_or_default();
        own.retain(|(name, _)| theirs.iter().all(|variable| variable.name != *name));
        let mut variables = vec![from_field("POD_NAME", "metadata.name")];
        variables.extend(own.iter().map(|(name, value)| json!({ "name": name, "value": value })));
        variables.extend(theirs.iter().map(|variable| json!(variable)));
        variables
    }

    fn prepare(&self) -> Value {
        let mut container = self.own_container(
            "prepare",
            &[
                (DATA_VOLUME, VOLUME_DIR),
                (RENDERED_VOLUME, RENDERED_DIR),
                (CONFIG_VOLUME, CONFIG_DIR),
            ],
        );
        let order = format!("metadata.annotations['{SET_ASIDE}']");
        container["env"] = json!([
            from_field("DECKHAND_SET_ASIDE", &order),
            { "name": "DECKHAND_CONFIG_CHECKSUM", "value": text::checksum(&self.config.text) },
        ]);
        container
    }

    fn sidecar(&self) -> Value {
        let mut container = self.own_container("sidecar", &[(TLS_VOLUME, TLS_DIR)]);
        container["env"] =
            json!([{ "name": "DECKHAND_SERVER_NAME", "value": self.spec.names.host() }]);
        container["ports"] = json!([{ "name": "prometheus", "containerPort": METRICS_PORT }]);
        container
    }

    fn own_container(&self, command: &str, mounts: &[(&str, &str)]) -> Value {
        let mounts: Vec<_> = mounts.iter().map(|(volume, path)| mount(volume, path)).collect();
        json!({
            "name": command,
            "image": self.own_image.name,
            "imagePullPolicy": self.own_image.pull_policy,
            "command": [OPERATOR, command],
            "volumeMounts": mounts,
            // All four, since a quota refuses a container that lacks one.
            "resources": {
                "requests": { "cpu": "10m", "memory": "16Mi" },
                "limits": { "cpu": "500m", "memory": "128Mi" },
            },
            "securityContext": pods::restricted_container(),
        })
    }
}

fn mount(volume: &str, path: &str) -> Value {
    json!({ "name": volume, "mountPath": path })
}

fn from_field(name: &str, path: &str) -> Value {
    json!({ "name": name, "valueFrom": { "fieldRef": { "fieldPath": path } } })
}
