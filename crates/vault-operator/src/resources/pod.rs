//! Builds the pod template: the init container `prepare`, Vault itself, the sidecar, and the user's own containers.

use k8s_openapi::api::core::v1::{
    Container, EnvVar, Lifecycle, LifecycleHandler, PodSpec, PodTemplateSpec, Probe,
    ProjectedVolumeSource, ResourceRequirements, SecretProjection, SleepAction, Volume,
    VolumeMount, VolumeProjection,
};
use kube::api::ObjectMeta;
use operator_core::build::{
    self, config_map_volume, container_port as port, empty_dir, mount, probe, variable,
};
use operator_core::{pods, text};

use super::hcl::POD_VARIABLES;
use super::inputs::Workload;
use super::parts::{pod_security, quantities};
use crate::model::tls::{SERVER, SERVER_CA};
use crate::model::{CLIENT_FILES, ProbeTiming, release};
use crate::names::{
    AUDIT_VOLUME, CHECKED, CLIENT_PORT, CLUSTER_PORT, CONFIG_DIR, CONFIG_KEY, CONFIG_VOLUME,
    CONTAINER, DATA_VOLUME, ETCD_TRUST, FIT_PATH, FLAVOR, METRICS_PORT, OPERATOR, PLUGIN_DIR,
    PLUGIN_VOLUME, PREFIX, PREPARE, RECORD_DIR, RECORD_VOLUME, RECOVERY, RENDERED_DIR,
    RENDERED_VOLUME, REVISION, SEAL, SET_ASIDE, SHAMIR, SIDECAR, STORAGE, TLS_DIR, TLS_VOLUME,
    TMP_VOLUME, VOLUME_DIR, plugin_container,
};

const DEFAULT_CONTAINER: &str = "kubectl.kubernetes.io/default-container";
/// The one Vault version whose binary has the file capability IPC_LOCK. It cannot be executed in a
/// container that lacks that capability.
const NEEDS_IPC_LOCK: &str = "2.0.1";

/// The volumes that several containers mount, each with its path.
const DATA: (&str, &str) = (DATA_VOLUME, VOLUME_DIR);
const CONFIG: (&str, &str) = (CONFIG_VOLUME, CONFIG_DIR);
const TLS: (&str, &str) = (TLS_VOLUME, TLS_DIR);
const RECORD: (&str, &str) = (RECORD_VOLUME, RECORD_DIR);

impl Workload {
    pub(super) fn template(&self) -> PodTemplateSpec {
        let pod = self.spec.pod.clone();
        let mut pull_secrets = pod.image_pull_secrets.filter(|secrets| !secrets.is_empty());
        self.own_image.add_pull_secrets(&mut pull_secrets);
        let spread = || Some(pods::spread(&self.spec.names.selector()));
        let secured = |given| pods::secured(given, &pods::restricted_container());
        let mut spec = PodSpec {
            init_containers: Some(
                [vec![self.prepare()], self.plugins(), secured(&pod.init_containers)].concat(),
            ),
            containers: [vec![self.vault(), self.sidecar()], secured(&pod.sidecars)].concat(),
            termination_grace_period_seconds: pod.termination_grace_period_seconds,
            volumes: Some(self.volumes()),
            // The sidecar sends signals to Vault.
            share_process_namespace: Some(true),
            // A Service named `vault` would set VAULT_PORT and other variables that Vault reads.
            enable_service_links: Some(false),
            security_context: Some(pod_security(&self.spec.pod)),
            topology_spread_constraints: pod.topology_spread_constraints.or_else(spread),
            image_pull_secrets: pull_secrets,
            node_selector: pod.node_selector,
            tolerations: pod.tolerations,
            affinity: pod.affinity,
            priority_class_name: pod.priority_class_name,
            // The API server copies the name into this deprecated field. Unless the operator owns
            // both fields, a name that the user removes would be copied back from there.
            service_account: pod.service_account_name.clone(),
            service_account_name: pod.service_account_name,
            ..PodSpec::default()
        };
        if self.spec.audit_volume.is_some() && self.audit_claim.is_none() {
            let containers = spec.init_containers.iter_mut().flatten().chain(&mut spec.containers);
            let mounts =
                containers.flat_map(|container| container.volume_mounts.iter_mut().flatten());
            mounts.filter(|mount| mount.name == AUDIT_VOLUME).for_each(move_to_data_volume);
        }
        PodTemplateSpec { metadata: Some(self.pod_metadata()), spec: Some(spec) }
    }

    fn pod_metadata(&self) -> ObjectMeta {
        let mut labels = self.spec.pod.labels.clone().unwrap_or_default();
        labels.extend(self.spec.names.selector());
        let mut annotations = self.spec.pod.annotations.clone().unwrap_or_default();
        annotations.entry(DEFAULT_CONTAINER.into()).or_insert(CONTAINER.into());
        let etcd = self.etcd.as_ref();
        let own = [
            (REVISION, Some(self.revision())),
            (CHECKED, Some("true".to_owned())),
            (SEAL, Some(self.config.seal.clone())),
            (FLAVOR, Some(self.spec.flavor.to_string())),
            (STORAGE, Some(self.storage.to_owned())),
            (PREFIX, etcd.map(|etcd| etcd.prefix.clone())),
            (ETCD_TRUST, etcd.and_then(|etcd| etcd.trust.clone())),
            (SET_ASIDE, self.set_aside.clone()),
            (RECOVERY, self.recovery.as_ref().map(|recovery| recovery.id.clone())),
        ];
        annotations.extend(own.into_iter().filter_map(|(name, value)| Some((name.into(), value?))));
        build::unnamed(labels, annotations)
    }

    fn volumes(&self) -> Vec<Volume> {
        let named = |name: &str| Volume { name: name.into(), ..Volume::default() };
        let mut volumes = vec![
            config_map_volume(RENDERED_VOLUME, &self.config_copy, false),
            empty_dir(CONFIG_VOLUME),
            empty_dir(TMP_VOLUME),
            config_map_volume(RECORD_VOLUME, &self.spec.names.record(), true),
            Volume { projected: Some(self.certificates()), ..named(TLS_VOLUME) },
        ];
        // On etcd storage there is no claim, and the data volume is an unused empty folder.
        volumes.extend(self.etcd.as_ref().map(|_| empty_dir(DATA_VOLUME)));
        volumes.extend(self.spec.pod.plugins.as_ref().map(|_| empty_dir(PLUGIN_VOLUME)));
        volumes.extend(self.spec.pod.volumes.iter().flatten().cloned());
        volumes
    }

    /// Mounts the certificates under fixed file names, whatever keys they have in their Secrets.
    fn certificates(&self) -> ProjectedVolumeSource {
        let source = |secret: &str, files: &[(&str, &str)]| {
            let items = build::files(files);
            let secret = Some(SecretProjection { name: secret.into(), items, optional: None });
            VolumeProjection { secret, ..VolumeProjection::default() }
        };
        let tls = &self.tls;
        let (certificate, key) = tls.server_keys;
        let mut sources = vec![
            source(&tls.server_secret, &[(certificate, SERVER.0), (key, SERVER.1)]),
            source(&tls.client_secret, &[(tls.ca_key, SERVER_CA)]),
        ];
        if let Some((secret, keys)) = self.etcd.as_ref().and_then(|etcd| etcd.identity.as_ref()) {
            let files: Vec<_> = keys.iter().copied().zip(CLIENT_FILES).collect();
            sources.push(source(secret, &files));
        }
        ProjectedVolumeSource { default_mode: Some(0o440), sources: Some(sources) }
    }

    fn vault(&self) -> Container {
        let pod = &self.spec.pod;
        let mut security = pods::restricted_container();
        let tag = release::tag(&self.release.image).and_then(|tag| tag.split('@').next());
        if tag == Some(NEEDS_IPC_LOCK) {
            security.capabilities.get_or_insert_default().add = Some(vec!["IPC_LOCK".into()]);
        }
        let mut mounts = mounts(&[DATA, CONFIG, TLS, (TMP_VOLUME, "/tmp"), RECORD]);
        mounts
            .extend(self.spec.audit_volume.as_ref().map(|audit| mount(AUDIT_VOLUME, audit.path())));
        mounts.extend(pod.plugins.as_ref().map(|_| read_only((PLUGIN_VOLUME, PLUGIN_DIR))));
        let alive = build::exec(&[&own_program(), "alive"]);
        // Vault goes on answering until the Services have stopped sending clients to this pod.
        let drain =
            LifecycleHandler { sleep: Some(SleepAction { seconds: 2 }), ..Default::default() };
        Container {
            name: CONTAINER.into(),
            image: Some(self.release.image.clone()),
            command: Some(self.command()),
            env: Some(self.variables()),
            env_from: pod.env_from.clone(),
            ports: Some(vec![
                port("vault-client", CLIENT_PORT),
                port("vault-cluster", CLUSTER_PORT),
            ]),
            volume_mounts: Some([mounts, pod.volume_mounts.clone().unwrap_or_default()].concat()),
            resources: pod.resources.clone(),
            security_context: Some(security),
            termination_message_policy: Some("FallbackToLogsOnError".into()),
            startup_probe: Some(timed(build::tcp_probe(CLIENT_PORT, 1, 1800), pod.startup_probe)),
            liveness_probe: Some(timed(Probe { exec: alive, ..probe(10, 6) }, pod.liveness_probe)),
            readiness_probe: readiness("/v1/sys/health?standbyok=true", CLIENT_PORT, true)
                .map(|own| timed(own, pod.readiness_probe)),
            lifecycle: Some(Lifecycle { pre_stop: Some(drain), ..Lifecycle::default() }),
            ..Container::default()
        }
    }

    /// Replaces the image's entrypoint, which adds a second configuration folder and needs root.
    /// On Raft storage the operator's `start` command checks the data files first.
    fn command(&self) -> Vec<String> {
        let config = format!("-config={CONFIG_DIR}/{CONFIG_KEY}");
        let vault = vec![self.spec.flavor.program().to_owned(), "server".to_owned(), config];
        if self.etcd.is_some() {
            return vault;
        }
        let survivor = self.recovery.as_ref().and_then(|recovery| recovery.survivor.as_deref());
        let options = vec![
            format!("--survivor={}", survivor.unwrap_or_default()),
            format!("--vault-version={}", self.release.version),
            "--".to_owned(),
        ];
        [vec![own_program(), "start".to_owned()], self.member_options(), options, vault].concat()
    }

    /// The options that tell the `start` and `sidecar` commands which pod they run in.
    fn member_options(&self) -> Vec<String> {
        let names = &self.spec.names;
        let mut options = vec![format!("--server-name={}", names.host())];
        if self.etcd.is_none() {
            options.push("--pod=$(POD_NAME)".to_owned());
            options.push(format!("--pod-domain={}", names.pod_domain()));
            options
                .extend(self.recovery.iter().map(|recovery| format!("--recovery={}", recovery.id)));
        }
        options
    }

    /// The variables of Vault's container. A variable of the user's replaces ours of the same name.
    fn variables(&self) -> Vec<EnvVar> {
        let names = &self.spec.names;
        let own_host = format!("$(POD_NAME).{}", names.pod_domain());
        let api_host = if self.tls.covers_pods { own_host.clone() } else { names.host() };
        let mut own = vec![
            variable("HOME", "/tmp"),
            variable("VAULT_RAFT_NODE_ID", "$(POD_NAME)"),
            variable("VAULT_CLUSTER_ADDR", format!("https://{own_host}:{CLUSTER_PORT}")),
            variable("VAULT_API_ADDR", format!("https://{api_host}:{CLIENT_PORT}")),
        ];
        // These two make the `vault` command work in `kubectl exec`. They are left out with a seal,
        // because a transit seal would use them for its connection to the other Vault.
        if self.config.seal == SHAMIR && self.config.disabled_seal.is_none() {
            own.push(variable("VAULT_CACERT", format!("{TLS_DIR}/{SERVER_CA}")));
            own.push(variable("VAULT_TLS_SERVER_NAME", names.host()));
        }
        if self.config.labels_pod {
            own.extend(POD_VARIABLES.map(|(name, field)| pods::field_variable(name, field)));
        }
        let users = self.spec.pod.env.clone().unwrap_or_default();
        own.retain(|ours| users.iter().all(|theirs| theirs.name != ours.name));
        [vec![pod_name()], own, users].concat()
    }

    fn prepare(&self) -> Container {
        Container {
            env: Some(vec![
                pods::annotation_variable("DECKHAND_SET_ASIDE", SET_ASIDE),
                variable("DECKHAND_CONFIG_CHECKSUM", text::checksum(&self.config.text)),
            ]),
            ..self.helper(PREPARE, &[DATA, (RENDERED_VOLUME, RENDERED_DIR), CONFIG])
        }
    }

    /// One init container for each plugin. It has the plugin's image, and runs the operator's program that `prepare`
    /// has copied.
    fn plugins(&self) -> Vec<Container> {
        let plugins = self.spec.pod.plugins.iter().flatten().enumerate();
        let containers = plugins.map(|(index, plugin)| {
            // Kubernetes would replace `$(NAME)` in an argument, and turns `$$` into `$`.
            let from = plugin.path.replace('$', "$$");
            let to = format!("{PLUGIN_DIR}/{}", plugin.name);
            Container {
                image: Some(plugin.image.clone()),
                image_pull_policy: None,
                command: Some(vec![own_program(), "install-plugin".into(), from, to]),
                volume_mounts: Some(vec![read_only(CONFIG), mount(PLUGIN_VOLUME, PLUGIN_DIR)]),
                ..self.helper(&plugin_container(index), &[])
            }
        });
        containers.collect()
    }

    fn sidecar(&self) -> Container {
        Container {
            args: Some(self.member_options()),
            env: Some(vec![pod_name()]),
            readiness_probe: readiness(FIT_PATH, METRICS_PORT, false),
            ports: Some(vec![port("prometheus", METRICS_PORT)]),
            ..self.helper(SIDECAR, &[TLS, DATA, CONFIG, RECORD])
        }
    }

    /// A container that runs one of the operator's commands, and is named after it.
    fn helper(&self, command: &str, volumes: &[(&str, &str)]) -> Container {
        Container {
            command: Some(vec![OPERATOR.into(), command.into()]),
            // Requests and limits are set for both CPU and memory, because a ResourceQuota refuses a container that
            // lacks one.
            resources: Some(ResourceRequirements {
                requests: quantities([("cpu", "10m"), ("memory", "16Mi")]),
                limits: quantities([("cpu", "500m"), ("memory", "128Mi")]),
                claims: None,
            }),
            ..self.own_image.container(command, mounts(volumes))
        }
    }
}

/// The path of the operator's program in Vault's container, where `prepare` has copied it.
fn own_program() -> String {
    format!("{CONFIG_DIR}/{OPERATOR}")
}

fn pod_name() -> EnvVar {
    pods::field_variable("POD_NAME", "metadata.name")
}

fn mounts(volumes: &[(&str, &str)]) -> Vec<VolumeMount> {
    volumes.iter().map(|(volume, path)| mount(volume, path)).collect()
}

/// Makes a mount of the audit volume one of the folder `audit` on the data volume.
fn move_to_data_volume(mount: &mut VolumeMount) {
    mount.name = DATA_VOLUME.into();
    let inner = match &mut mount.sub_path_expr {
        Some(expression) => expression,
        None => mount.sub_path.get_or_insert_default(),
    };
    *inner = format!("audit/{inner}").trim_end_matches('/').into();
}

fn read_only((volume, path): (&str, &str)) -> VolumeMount {
    VolumeMount { read_only: Some(true), ..mount(volume, path) }
}

/// The operator's probe, with those times that the user has set.
fn timed(own: Probe, given: Option<ProbeTiming>) -> Probe {
    let given = given.unwrap_or_default();
    Probe {
        initial_delay_seconds: given.initial_delay_seconds.filter(|seconds| *seconds > 0),
        period_seconds: given.period_seconds.or(own.period_seconds),
        timeout_seconds: given.timeout_seconds.or(own.timeout_seconds),
        failure_threshold: given.failure_threshold.or(own.failure_threshold),
        ..own
    }
}

fn readiness(path: &str, port: u16, tls: bool) -> Option<Probe> {
    Some(Probe { http_get: build::http_get(path, port, tls), ..probe(2, 2) })
}
