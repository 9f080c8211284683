//! The pod template: Vault, the container that prepares its volume, and the sidecar.

use k8s_openapi::api::core::v1::PodSecurityContext;
use operator_core::{pods, text};
use serde_json::{Value, json};

use super::Blueprint;
use crate::api::PodPolicy;
use crate::config::{POD_VARIABLES, SHAMIR};
use crate::etcd::Side;
use crate::names::{
    CHECKED, CLIENT_PORT, CLUSTER_PORT, CONFIG_DIR, CONFIG_KEY, CONTAINER, DATA_VOLUME, ETCD_TRUST,
    FLAVOR, METRICS_PORT, OPERATOR, PREFIX, RECORD_DIR, RECOVERY, RENDERED_DIR, REVISION, SEAL,
    SET_ASIDE, SIDECAR, STORAGE, TLS_DIR, TLS_VOLUME, VOLUME_DIR,
};
use crate::sidecar::FIT_PATH;
use crate::tls::{SERVER, SERVER_CA};

const DEFAULT_CONTAINER: &str = "kubectl.kubernetes.io/default-container";
const CONFIG_VOLUME: &str = "vault-config";
const RENDERED_VOLUME: &str = "vault-rendered";
const RECORD_VOLUME: &str = "vault-operator-record";
const TMP_VOLUME: &str = "vault-tmp";
/// The volumes that every pod has.
pub const VOLUMES: [&str; 6] =
    [DATA_VOLUME, TLS_VOLUME, RENDERED_VOLUME, CONFIG_VOLUME, TMP_VOLUME, RECORD_VOLUME];

/// The account of the official image.
const USER: i64 = 100;
const GROUP: i64 = 1000;
/// This image's binary carries the capability, and cannot be executed without it.
const NEEDS_IPC_LOCK: &str = "2.0.1";

pub fn security(pod: &PodPolicy) -> PodSecurityContext {
    pod.security_context.clone().unwrap_or_else(|| pods::restricted_pod(USER, GROUP))
}

impl Blueprint {
    pub(super) fn template(&self) -> Value {
        let (names, pod) = (&self.spec.names, &self.spec.pod);
        let mut labels = pod.labels.clone().unwrap_or_default();
        labels.extend(names.selector());
        let mut annotations = pod.annotations.clone().unwrap_or_default();
        annotations.entry(DEFAULT_CONTAINER.into()).or_insert(CONTAINER.into());
        let etcd = self.etcd.as_ref();
        let notes = [
            (REVISION, Some(self.revision())),
            (CHECKED, Some("true".to_owned())),
            (SEAL, Some(self.config.seal.clone())),
            (FLAVOR, Some(self.spec.flavor.name().to_owned())),
            (STORAGE, Some(self.storage.to_owned())),
            (PREFIX, etcd.map(|etcd| etcd.prefix.clone())),
            (ETCD_TRUST, etcd.and_then(|etcd| etcd.trust.clone())),
            (SET_ASIDE, self.set_aside.clone()),
            (RECOVERY, self.recovery.as_ref().map(|recovery| recovery.id.clone())),
        ];
        annotations
            .extend(notes.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))));

        let mut pull_secrets = pod.image_pull_secrets.clone().filter(|it| !it.is_empty());
        self.own_image.add_pull_secrets(&mut pull_secrets);

        json!({
            "metadata": { "labels": labels, "annotations": annotations },
            "spec": {
                "initContainers": [self.prepare()],
                "containers": [self.vault(), self.sidecar()],
                "volumes": self.volumes(),
                // The sidecar signals Vault.
                "shareProcessNamespace": true,
                // A Service named vault would set VAULT_PORT and the like.
                "enableServiceLinks": false,
                "securityContext": security(pod),
                "topologySpreadConstraints": pod.topology_spread_constraints.clone().unwrap_or_else(|| pods::spread(&names.selector())),
                "imagePullSecrets": pull_secrets,
                "nodeSelector": pod.node_selector,
                "tolerations": pod.tolerations,
                "affinity": pod.affinity,
                "priorityClassName": pod.priority_class_name,
                // The API server fills in this older twin, and would bring a removed name back from it.
                "serviceAccount": pod.service_account_name,
                "serviceAccountName": pod.service_account_name,
            },
        })
    }

    fn volumes(&self) -> Vec<Value> {
        let tls = &self.tls;
        let source = |secret: &str, items: &[(&str, &str)]| {
            let items: Vec<_> =
                items.iter().map(|(key, path)| json!({ "key": key, "path": path })).collect();
            json!({ "secret": { "name": secret, "items": items } })
        };
        let mut sources = vec![
            source(
                &tls.server_secret,
                &[(tls.server_keys.0, SERVER.0), (tls.server_keys.1, SERVER.1)],
            ),
            source(&tls.client_secret, &[(tls.ca_key, SERVER_CA)]),
        ];
        if let Some((secret, keys)) = self.etcd.as_ref().and_then(|etcd| etcd.identity.as_ref()) {
            let items: Vec<_> = keys.iter().copied().zip(Side::Client.files()).collect();
            sources.push(source(secret, &items));
        }
        let mut volumes = vec![
            json!({ "name": RENDERED_VOLUME, "configMap": { "name": self.config_copy } }),
            json!({ "name": CONFIG_VOLUME, "emptyDir": {} }),
            json!({ "name": TMP_VOLUME, "emptyDir": {} }),
            json!({ "name": RECORD_VOLUME, "configMap": { "name": self.spec.names.record(), "optional": true } }),
            json!({ "name": TLS_VOLUME, "projected": { "defaultMode": 0o440, "sources": sources } }),
        ];
        // With etcd it stays empty.
        volumes.extend(self.etcd.as_ref().map(|_| json!({ "name": DATA_VOLUME, "emptyDir": {} })));
        volumes.extend(self.spec.pod.volumes.iter().flatten().map(|volume| json!(volume)));
        volumes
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
            mount(RECORD_VOLUME, RECORD_DIR),
        ];
        mounts.extend(pod.volume_mounts.iter().flatten().map(|mount| json!(mount)));
        let health = json!({ "path": "/v1/sys/health?standbyok=true", "port": CLIENT_PORT, "scheme": "HTTPS" });
        json!({
            "name": CONTAINER,
            "image": self.spec.image,
            "command": self.command(),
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
            "startupProbe": probe("tcpSocket", json!({ "port": CLIENT_PORT }), 1, 1800),
            "livenessProbe": probe("exec", json!({ "command": [own_program(), "alive"] }), 10, 6),
            "readinessProbe": probe("httpGet", health, 2, 2),
            // Vault goes on answering until the Services have stopped sending clients here.
            "lifecycle": { "preStop": { "sleep": { "seconds": 2 } } },
        })
    }

    /// The image's own entrypoint adds a second configuration folder and wants to be root.
    fn command(&self) -> Vec<String> {
        let config = format!("-config={CONFIG_DIR}/{CONFIG_KEY}");
        let vault = vec![self.spec.flavor.program().to_owned(), "server".to_owned(), config];
        if self.etcd.is_some() {
            return vault;
        }
        let survivor = self.recovery.as_ref().and_then(|it| it.survivor.as_deref());
        let own = vec![
            format!("--survivor={}", survivor.unwrap_or_default()),
            format!("--vault-version={}", self.spec.version),
            "--".to_owned(),
        ];
        [vec![own_program(), "start".to_owned()], self.member(), own, vault].concat()
    }

    /// The options that tell one of our commands which pod it is in.
    fn member(&self) -> Vec<String> {
        let names = &self.spec.names;
        let mut options = vec![format!("--server-name={}", names.host())];
        if self.etcd.is_none() {
            options.push("--pod=$(POD_NAME)".to_owned());
            options.push(format!("--pod-domain={}", names.pod_domain()));
            options.extend(self.recovery.as_ref().map(|it| format!("--recovery={}", it.id)));
        }
        options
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
        let is_free = |name: &str| theirs.iter().all(|variable| variable.name != name);
        own.retain(|(name, _)| is_free(name));
        let mut variables = vec![json!(pods::field_variable("POD_NAME", "metadata.name"))];
        variables.extend(own.iter().map(|(name, value)| json!({ "name": name, "value": value })));
        if self.config.labels_pod {
            let fields = POD_VARIABLES.iter().filter(|(name, _)| is_free(name));
            variables.extend(fields.map(|(name, field)| json!(pods::field_variable(name, field))));
        }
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
            pods::field_variable("DECKHAND_SET_ASIDE", &order),
            { "name": "DECKHAND_CONFIG_CHECKSUM", "value": text::checksum(&self.config.text) },
        ]);
        container
    }

    fn sidecar(&self) -> Value {
        let mut container = self.own_container(
            SIDECAR,
            &[
                (TLS_VOLUME, TLS_DIR),
                (DATA_VOLUME, VOLUME_DIR),
                (CONFIG_VOLUME, CONFIG_DIR),
                (RECORD_VOLUME, RECORD_DIR),
            ],
        );
        container["args"] = json!(self.member());
        container["env"] = json!([pods::field_variable("POD_NAME", "metadata.name")]);
        container["readinessProbe"] =
            probe("httpGet", json!({ "path": FIT_PATH, "port": METRICS_PORT }), 2, 2);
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

/// The copy that `prepare` makes.
fn own_program() -> String {
    format!("{CONFIG_DIR}/{OPERATOR}")
}

fn probe(kind: &str, action: Value, period: u32, failures: u32) -> Value {
    json!({ kind: action, "periodSeconds": period, "timeoutSeconds": 5, "failureThreshold": failures })
}

fn mount(volume: &str, path: &str) -> Value {
    json!({ "name": volume, "mountPath": path })
}
