//! Carries over the image, the exporter, resources, storage, placement, labels and annotations from an existing ("old")
//! Redis installation to the new `Redis` resource.

use k8s_openapi::api::core::v1::Container;
use operator_core::import::{Labels, PLACEMENT, claim_spec, image_version};
use serde_json::json;

use super::draft::Draft;
use super::origin::{Member, Origin};
use crate::names;

const MOST_PODS: i32 = 64;

pub fn carry(origin: &Origin, draft: &mut Draft) {
    let main = &origin.main;
    let replicas: i32 = origin.members().map(|member| member.replicas).fold(0, i32::saturating_add);
    draft.spec["replicas"] = replicas.min(MOST_PODS).into();
    if replicas > MOST_PODS {
        draft.notes.add(format!(
            "A group has at most {MOST_PODS} pods, and the old servers are {replicas}."
        ));
    }
    if main.replicas > 1 && !origin.fails_over() {
        draft.notes.add(format!("Only {}-0, or the master that it follows, is imported. If another pod is not a replica, its data is left behind.", main.name));
    }
    if main.server.last("replicaof").is_some() && !origin.fails_over() {
        draft.notes.add("These pods may follow a master that runs elsewhere. If so, stop that master too after the cut-over, and add a pod for it.");
    }
    let container = main.server.startup.container;
    draft.spec["redis"] = json!({ "image": image(main, draft), "resources": container.resources });
    if let Some(exporter) = main.pod.containers.iter().find(|container| is_exporter(container)) {
        draft.spec["exporter"] =
            json!({ "image": exporter_image(exporter), "resources": exporter.resources });
        draft.notes.add("The exporter runs without its old flags and variables, on port 9121 of each pod. In place of a ServiceMonitor, set monitoring.podMonitor.");
    }
    storage(origin, draft);
    metadata(origin, draft);
    placement(origin, draft);
    rest(origin, draft);
}

fn image(main: &Member, draft: &mut Draft) -> String {
    let old = main.server.startup.container.image.clone().unwrap_or_default();
    let (repository, newest) = match main.server.flavor() {
        "valkey" => ("valkey/valkey", "9"),
        _ => ("redis", "8"),
    };
    let is_too_old = |version: &str| {
        let numbers: Vec<u32> =
            version.split('.').filter_map(|number| number.parse().ok()).collect();
        matches!(numbers[..], [2..=5, ..] | [6, 0 | 1, ..])
    };
    let (tag, why) = match image_version(&old) {
        Some(version)
            if is_too_old(version) && (main.server.is_bitnami() || old.contains("redis:")) =>
        {
            ("6.2", "a group needs Redis 6.2 or later")
        }
        _ if !main.server.is_bitnami() => return old,
        Some(version) => (version, "Bitnami's images have another layout"),
        None => (newest, "Bitnami's images have another layout, and this tag names no version"),
    };
    draft.notes.add(format!("The image {old} became the official {repository}:{tag}, since {why}. If you pull through a mirror, name it."));
    format!("{repository}:{tag}")
}

fn is_exporter(container: &Container) -> bool {
    let image = container.image.as_deref().unwrap_or_default().replace('_', "-");
    image.contains("redis-exporter") || container.name == "metrics" && image.contains("exporter")
}

fn exporter_image(container: &Container) -> String {
    let old = container.image.clone().unwrap_or_default();
    // Bitnami's is the one that is started through a shell.
    let has_shell = container.command.iter().flatten().any(|word| word.ends_with("bash"));
    match image_version(&old) {
        _ if !has_shell && !old.contains("bitnami") => old,
        Some(version) => format!("oliver006/redis_exporter:v{version}"),
        None => "oliver006/redis_exporter:latest".into(),
    }
}

/// The volume in which the server keeps its data.
fn data_volume(member: &Member) -> String {
    let startup = &member.server.startup;
    let usual = ["/data", "/bitnami/redis/data", "/bitnami/valkey/data"];
    let folders = member.server.value("dir").into_iter().chain(usual);
    folders
        .map(|folder| startup.place(folder).0)
        .find(|volume| !volume.is_empty())
        .unwrap_or_default()
}

fn storage(origin: &Origin, draft: &mut Draft) {
    let claims =
        origin.members().flat_map(|member| member.claims(origin.objects, &data_volume(member)));
    let volume = data_volume(&origin.main);
    let spec = match claim_spec(&claims.collect::<Vec<_>>(), &mut draft.notes) {
        Some(spec) => spec,
        None if origin.main.has_lasting_volume(&volume) => {
            draft.notes.add(format!("The data is on volume {volume}, whose size is not known. Each new pod gets a claim of 8Gi in the default class."));
            json!({ "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": "8Gi" } } })
        }
        None => return,
    };
    draft.spec["dataVolumeClaimTemplate"] = json!({ "spec": spec });
    draft.spec["persistentVolumeClaimRetentionPolicy"] = json!(origin.main.deleting_retention());
}

fn metadata(origin: &Origin, draft: &mut Draft) {
    let Draft { spec, notes, .. } = draft;
    let sets: Vec<_> = origin.members().map(|member| member.set).collect();
    spec["podLabels"] =
        json!(origin.main.free_labels(origin.objects, &sets, &names::OWN_LABELS, notes));
    spec["annotations"] = json!(origin.main.safe_annotations(&["redis-password-hash"], notes));
}

fn placement(origin: &Origin, draft: &mut Draft) {
    let labels: Labels =
        serde_json::from_value(draft.spec["podLabels"].clone()).unwrap_or_default();
    let selector = names::selector(&draft.name);
    let of = |member: &Member| {
        (member.placement(&labels, &selector), json!(member.server.startup.container.resources))
    };
    let main = of(&origin.main);
    let differing: Vec<_> =
        origin.others.iter().filter(|other| of(other) != main).map(|other| &other.name).collect();
    draft.notes.add_each(
        "All pods get the master's resources and placement. Those of these StatefulSets differ",
        differing,
    );
    for field in PLACEMENT {
        draft.spec[field] = main.0[field].clone();
    }
    if !origin.others.is_empty()
        && main.0["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
            .is_array()
    {
        draft.notes.add("The required anti-affinity holds between the master and its replicas too, which may take one more node.");
    }
}

/// Names what else the old pods have.
fn rest(origin: &Origin, draft: &mut Draft) {
    let pod = origin.main.pod;
    let server = &origin.main.server;
    let container = server.startup.container;
    let sentinel = origin.sentinels.as_ref().map(|sentinels| sentinels.server.startup.container);
    let others = pod
        .containers
        .iter()
        .filter(|each| *each != container && Some(*each) != sentinel && !is_exporter(each));
    draft
        .notes
        .add_each("These containers can go into spec.sidecars", others.map(|each| &each.name));
    draft.notes.add_each(
        "These containers can go into spec.initContainers",
        pod.init_containers.iter().flatten().map(|each| &each.name),
    );

    let is_of_chart = |name: &str| {
        let starts = ["REDIS_", "VALKEY_", "BITNAMI_", "ALLOW_EMPTY_PASSWORD", "POD_NAME"];
        server.is_bitnami()
            && !server.startup.command_line.is_empty()
            && starts.iter().any(|start| name.starts_with(start))
    };
    let variables = container.env.iter().flatten().map(|variable| variable.name.as_str());
    let variables = variables.filter(|name| {
        !server.startup.used.contains(*name) && !is_of_chart(name) && *name != "REDISCLI_AUTH"
    });
    draft.notes.add_each(
        "These variables can go into spec.redis.env",
        variables.chain(container.env_from.as_ref().map(|_| "those of envFrom")),
    );

    let data = data_volume(&origin.main);
    let mounts = container.volume_mounts.iter().flatten();
    let is_of_chart = |path: &str| {
        server.is_bitnami()
            && (path.starts_with("/opt/bitnami/") || ["/health", "/tmp"].contains(&path))
    };
    let mounts = mounts.filter(|mount| mount.name != data && !is_of_chart(&mount.mount_path));
    draft.notes.add_each("Nothing is mounted at these paths. Use spec.volumes if the server needs more than its configuration there", mounts.map(|mount| &mount.mount_path));

    draft.notes.add_each(
        "The new pods run as user 999 under restricted Pod Security, with the operator's probes, hooks and disruption budget. These settings of the old pods are left out",
        origin.main.other_settings(container),
    );
}
