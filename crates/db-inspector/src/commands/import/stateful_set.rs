//! The successor of an etcd that a StatefulSet runs, such as a release of Bitnami's chart.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::SecretKeySelector;
use kube::ResourceExt;
use operator_core::import::{
    Program, Startup, Workload, as_secret, claim_spec, image_version, is_headless, is_known,
    quoted, release,
};
use operator_core::{Key, text};
use serde_json::{Value, json};

use super::draft::{Draft, step};
use crate::frontend::etcd::RESERVED_FLAGS;
use crate::model::etcd::source::{Bitnami, PLAIN_COMMAND};
use crate::names::etcd::{CLIENT_PORT, labels};

const ETCD: Program = Program { names: &["etcd"], folder: "/", entrypoint: |_, _| {} };

/// The beginnings of the names of the flags that tune etcd, and that the new members get as they are.
const TUNING: [&str; 17] = [
    "auto-compaction-",
    "backend-",
    "cipher-suites",
    "compaction-",
    "election-timeout",
    "experimental-",
    "feature-gates",
    "grpc-keepalive-",
    "heartbeat-interval",
    "log-level",
    "max-",
    "metrics",
    "quota-backend-bytes",
    "snapshot-c",
    "tls-m",
    "warning-",
    "watch-progress-notify-interval",
];

/// The settings that are read here, or that mean something only to Bitnami's scripts.
const CONSUMED: [&str; 8] = [
    "auth-token",
    "cluster-domain",
    "disaster-recovery",
    "on-k8s",
    "root-password",
    "root-password-file",
    "start-from-snapshot",
    "disable-prestop",
];

/// The old server's settings by the names of their flags, whether they are given as flags or as variables.
type Settings = BTreeMap<String, String>;

fn settings(startup: &Startup) -> Settings {
    let variables = startup.variable_names().filter_map(|name| {
        Some((
            name.strip_prefix("ETCD_")?.to_lowercase().replace('_', "-"),
            startup.variable(name)?,
        ))
    });
    let mut settings: Settings = variables.collect();
    let mut words = startup.command_line.iter().skip(1).peekable();
    while let Some(word) = words.next() {
        let Some(flag) = word.strip_prefix('-').map(|flag| flag.trim_start_matches('-')) else {
            continue;
        };
        let (flag, value) = flag.split_once('=').unwrap_or_else(|| {
            (flag, words.next_if(|next| !next.starts_with('-')).map_or("true", String::as_str))
        });
        settings.insert(flag.into(), value.into());
    }
    settings
}

fn is_on(settings: &Settings, flag: &str) -> bool {
    settings.get(flag).and_then(|value| text::parse_bool(value)) == Some(true)
}

pub fn carry(old: &Workload, draft: &mut Draft) -> Result<()> {
    let objects = draft.objects;
    let mut startups =
        old.pod.containers.iter().map(|container| Startup::of(objects, old.pod, container, &ETCD));
    let startup = startups
        .find(|startup| {
            !startup.command_line.is_empty()
                || startup.variable_names().any(|name| name == "ETCD_NAME")
        })
        .with_context(|| format!("no container of the StatefulSet {} starts etcd", old.name))?;
    let settings = settings(&startup);
    ensure!(
        (1..=7).contains(&old.replicas),
        "{} has {} pods, and a cluster has from 1 to 7",
        old.name,
        old.replicas
    );
    draft.old_labels = old.labels.clone();
    draft.spec["size"] = old.replicas.into();
    let tag = image_version(startup.container.image.as_deref().unwrap_or_default());
    match tag.filter(|tag| tag.split('.').count() == 3) {
        Some(version) => draft.set_version(version)?,
        None => draft.notes.add("The image's tag names no exact version, so the new members get the one that the old report."),
    }

    let chart = Bitnami::among(&old.pod.containers);
    if let Some(chart) = &chart {
        prepare_chart(old, chart, &settings, draft);
    }
    pods(old, &startup, &settings, chart.is_some(), draft);
    login(&startup, &settings, draft);
    endpoints(old, &settings, draft)?;

    let stop = draft.kubectl.with(format!("scale statefulset/{} --replicas=0", old.name));
    draft.after.push(step(
        "Stop the old pods, whose servers have ended, and keep GitOps from starting them.",
        [stop],
    ));
    let uninstall = release(old.set)
        .map(|release| format!("helm -n {} uninstall {}", objects.namespace, quoted(release)));
    draft.after.push(step(
        "Once you are satisfied, remove the old objects and delete their claims. If the chart is a dependency of another, turn it off there instead.",
        uninstall,
    ));
    Ok(())
}

/// The upgrades that keep the chart's hook and its image's scripts from changing the members during the move.
fn prepare_chart(old: &Workload, chart: &Bitnami, settings: &Settings, draft: &mut Draft) {
    let release = quoted(release(old.set).map_or("RELEASE", String::as_str));
    let upgrade = |values: &str| {
        let namespace = &draft.objects.namespace;
        format!(
            "helm -n {namespace} upgrade {release} \"$chart\" --reuse-values --set {}",
            quoted(values)
        )
    };
    let wait = draft.kubectl.with(format!("rollout status statefulset/{} --timeout=30m", old.name));
    let mut commands = Vec::new();
    if chart.leaves_when_stopped() {
        commands.extend([upgrade("removeMemberOnContainerTermination=false"), wait.clone()]);
    }
    if old.replicas > 1 {
        commands.extend([
            upgrade(&format!("preUpgradeJob.enabled=false,command={PLAIN_COMMAND}")),
            wait,
        ]);
    } else {
        // With OnDelete the upgrade does not restart the only member.
        commands.push(upgrade("preUpgradeJob.enabled=false,updateStrategy.type=OnDelete"));
    }
    let text = "Keep the chart from changing the members. Set the variable chart to the chart that you installed, at the same version. With GitOps, or where the chart is a dependency, set these values there.";
    draft.before.push(step(text, commands));
    if is_on(settings, "disaster-recovery") {
        draft.notes.add("The chart's snapshots end with it. Set spec.backup.");
    }
}

fn pods(
    old: &Workload,
    startup: &Startup,
    settings: &Settings,
    is_bitnami: bool,
    draft: &mut Draft,
) {
    let (objects, notes) = (draft.objects, &mut draft.notes);
    let own = old.free_labels(objects, &[old.set], &["app", "etcd_cluster", "etcd_node"], notes);
    let mut pod = old.placement(&own, &labels(&Key::new(&objects.namespace, &draft.name)));
    let mut left_out = old.other_settings(startup.container);
    if let Some(fields) = pod.as_object_mut() {
        let unsupported =
            ["topologySpreadConstraints", "priorityClassName", "imagePullSecrets"].into_iter();
        left_out
            .extend(unsupported.filter(|field| fields.remove(*field).is_some()).map(String::from));
    }
    notes.add_each("These settings of the pods are left out", left_out);
    let others = old.pod.containers.iter().chain(old.pod.init_containers.iter().flatten());
    let others = others.filter(|container| container.name != startup.container.name);
    notes.add_each("These containers are left out", others.map(|container| &container.name));
    pod["labels"] = json!(own);
    // The old port would be scraped in vain.
    let mut annotations = old.safe_annotations(&[], notes);
    annotations
        .entry("prometheus.io/port".into())
        .and_modify(|port| *port = crate::names::etcd::METRICS_PORT.to_string());
    pod["annotations"] = json!(annotations);
    pod["resources"] = json!(startup.container.resources);

    let (volume, _) =
        startup.place(settings.get("data-dir").map_or("default.etcd", String::as_str));
    match claim_spec(&old.claims(objects, &volume), notes) {
        Some(claim) => pod["persistentVolumeClaimSpec"] = claim,
        None => notes.add("The old pods have no claims. Each new member gets a volume of 8Gi."),
    }

    let is_consumed = |flag: &str| RESERVED_FLAGS.contains(&flag) || CONSUMED.contains(&flag);
    let is_tuning = |flag: &str| TUNING.iter().any(|start| flag.starts_with(start));
    let (tuning, others): (Vec<_>, Vec<_>) = (settings.iter())
        .filter(|(flag, _)| is_tuning(flag) || !is_consumed(flag))
        .partition(|(flag, value)| is_tuning(flag) && is_known(value));
    let variable = |(flag, value): (&String, _)| json!({ "name": format!("ETCD_{}", flag.to_uppercase().replace('-', "_")), "value": value });
    pod["etcdEnv"] =
        if tuning.is_empty() { Value::Null } else { tuning.into_iter().map(variable).collect() };
    notes.add_each("These settings of etcd are left out", others.into_iter().map(|(flag, _)| flag));
    let has_file = is_bitnami
        && startup
            .read("/opt/bitnami/etcd/conf/etcd.yaml")
            .or(startup.read("/opt/bitnami/etcd/conf/etcd.conf.yml"))
            .is_some();
    if has_file || settings.contains_key("config-file") {
        notes.add("The configuration file is not read. Put its settings in pod.etcdEnv. If a step sets the chart's command, add --config-file and its path to that.");
    }
    let secrets =
        startup.container.env_from.iter().flatten().filter_map(|from| from.secret_ref.as_ref());
    notes.add_each(
        "The variables in these Secrets are not read",
        secrets.map(|secret| &secret.name),
    );
    notes.add("The new members run the image quay.io/coreos/etcd unless you set repository, and serve metrics on port 2381.");
    draft.spec["pod"] = pod;
}

/// Root's password and the key that signs tokens are copied, because the old Secrets are deleted with their release.
fn login(startup: &Startup, settings: &Settings, draft: &mut Draft) {
    let in_file = |path: &str| as_secret(&startup.read(path)?);
    let password = (settings.get("root-password").and_then(|value| as_secret(value)))
        .or_else(|| in_file(settings.get("root-password-file")?));
    let secret = format!("{}-login", draft.name);
    let reference = |key: &str| json!({ "name": secret, "key": key });
    let Some(password) = password else {
        return draft.notes.add("No Secret with root's password was found. If the old cluster has a login, name one in auth.rootPasswordSecretRef.");
    };
    let print = |from: &SecretKeySelector| draft.kubectl.print_key(&from.name, &from.key);
    let mut keys = vec![("password", print(&password))];
    draft.spec["auth"] = json!({ "rootPasswordSecretRef": reference("password") });

    let options = settings.get("auth-token").map_or("", String::as_str).split(',');
    let options: BTreeMap<_, _> = options.filter_map(|option| option.split_once('=')).collect();
    match options.get("priv-key").and_then(|path| in_file(path)) {
        Some(key) if options.get("sign-method") == Some(&"RS256") => {
            keys.push(("token.key", print(&key)));
            draft.spec["auth"]["tokenKeySecretRef"] = reference("token.key");
        }
        _ => draft.notes.add("The new members sign tokens with another key, so each client has to log in again when it reaches one."),
    }
    let create = draft.kubectl.create_secret(&secret, keys);
    draft.before.push(step("Copy the login into a Secret that outlives the old one.", [create]));
}

fn endpoints(old: &Workload, settings: &Settings, draft: &mut Draft) -> Result<()> {
    if is_on(settings, "auto-tls") || is_on(settings, "peer-auto-tls") {
        bail!(
            "{} signs its own certificates, so no CA vouches for its members. Give it certificates, or move it by a snapshot and spec.restore",
            old.name
        );
    }
    let listens = settings.get("listen-client-urls").and_then(|urls| urls.split(',').next());
    let port = listens.and_then(|url| url.rsplit_once(':')?.1.parse().ok()).unwrap_or(CLIENT_PORT);
    draft.old_port = port;
    let has_tls = settings.contains_key("cert-file");
    draft.ask_for_certificates(settings.contains_key("peer-cert-file"), has_tls);
    if has_tls && !is_on(settings, "client-cert-auth") {
        draft.notes.add("The new members ask every client for a certificate.");
    }

    let services = draft.objects.services_of(&old.labels, &[]);
    ensure!(
        services.iter().any(|service| service.name_any() == old.domain && is_headless(service)),
        "{} has no headless Service, so its members have no names at which new ones could reach them",
        old.name
    );
    let is_exposed = |type_: Option<&str>| matches!(type_, Some("LoadBalancer" | "NodePort"));
    let exposed = services
        .iter()
        .filter(|service| is_exposed(service.spec.as_ref().and_then(|spec| spec.type_.as_deref())));
    draft.notes.add_each(
        "Nothing exposes the new members as these Services do the old",
        exposed.map(|service| service.name_any()),
    );

    let endpoints = if has_tls {
        // Each member's certificate is sure to have only that member's own name.
        let default = format!("{}.{}.svc", old.domain, draft.objects.namespace);
        let domain =
            settings.get("cluster-domain").filter(|domain| is_known(domain)).unwrap_or(&default);
        (0..old.replicas)
            .map(|ordinal| format!("https://{}-{ordinal}.{domain}:{port}", old.name))
            .collect()
    } else {
        vec![format!("http://{}:{port}", old.domain)]
    };
    draft.spec["importFrom"] = json!({ "endpoints": endpoints });
    Ok(())
}
