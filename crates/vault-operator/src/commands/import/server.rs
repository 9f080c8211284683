//! Carries the image, the storage, the seal and the other server settings of an existing ("old") Vault over to the new
//! `VaultService`.

use anyhow::{Context, Result};
use kube::ResourceExt;
use operator_core::import::{as_secret, claim_spec, is_known};
use serde_json::{Value, json};

use super::draft::Draft;
use super::origin::Origin;
use super::secrets::is_secret;
use super::settings::Setting;
use crate::model::release;

const MOST_PODS: i32 = 15;
const SEALS: [&str; 3] = ["seal", "kms", "hsm"];

pub fn carry(origin: &Origin, draft: &mut Draft) -> Result<()> {
    image(origin, draft);
    let replicas = origin.workload.replicas;
    draft.spec["nodes"] = replicas.clamp(1, MOST_PODS).into();
    if replicas > MOST_PODS {
        draft
            .notes
            .add(format!("A Vault has at most {MOST_PODS} pods, and the old ones are {replicas}."));
    }
    storage(origin, draft)?;
    seal(origin, draft);
    settings(origin, draft);
    draft.notes.add_each(
        "These configuration files are in a Secret or could not be read. Add what they set, above all a seal",
        &origin.unread,
    );
    // A flag's value may be a credential.
    let flags = origin.startup.command_line.iter().filter(|word| word.starts_with('-'));
    let flags = flags.filter_map(|flag| flag.split('=').next());
    let flags = flags.filter(|flag| flag.trim_start_matches('-') != "config");
    draft.notes.add_each("These flags of the server can become settings in vault.hcl", flags);
    Ok(())
}

fn image(origin: &Origin, draft: &mut Draft) {
    let image = origin.container().image.as_deref().unwrap_or_default();
    // A registry's port is no tag.
    let tag = release::tag(image).filter(|tag| !tag.contains('/'));
    let repository = tag.map_or(image, |tag| &image[..image.len() - tag.len() - 1]);
    // HashiCorp stopped publishing the image `vault` before the oldest version that the operator runs.
    let is_default = ["vault", "library/vault", "hashicorp/vault"]
        .contains(&repository.strip_prefix("docker.io/").unwrap_or(repository));
    let is_openbao =
        origin.startup.command_line.first().is_some_and(|program| program.ends_with("bao"));
    draft.spec["baseImage"] = json!((!is_default).then_some(repository));
    draft.spec["version"] = tag.unwrap_or("latest").into();
    draft.spec["flavor"] = json!(is_openbao.then_some("OpenBao"));
}

/// The size and class of a volume's claims, as fields of `spec.storage`.
fn volume(origin: &Origin, name: &str, draft: &mut Draft) -> Option<Value> {
    let claims = origin.workload.claims(origin.objects, name);
    let spec = claim_spec(&claims, &mut draft.notes)?;
    Some(
        json!({ "size": spec["resources"]["requests"]["storage"], "storageClassName": spec["storageClassName"] }),
    )
}

fn storage(origin: &Origin, draft: &mut Draft) -> Result<()> {
    let workload = &origin.workload;
    let (data, folder) = origin.data_place();
    let sized =
        Some(&data).filter(|data| !data.is_empty()).and_then(|data| volume(origin, data, draft));
    if sized.is_none() {
        draft.notes.add("The size of the data is not known. Each new pod gets a claim of 10Gi in the default class.");
    }
    draft.spec["storage"]["raft"] = sized.unwrap_or(json!({}));
    if workload.deleting_retention().is_some() {
        draft.notes.add("The old StatefulSet deletes its claims, which the first step turns off. The new ones stay unless you set storage.raft.whenDeleted.");
    }

    let templates =
        workload.set.spec.iter().flat_map(|spec| &spec.volume_claim_templates).flatten();
    let templates: Vec<_> = templates.map(ResourceExt::name_any).collect();
    let mut mounts = origin.container().volume_mounts.iter().flatten();
    let audit = mounts.find(|mount| mount.name != data && templates.contains(&mount.name));
    if let Some(mount) = audit {
        let mut audit = volume(origin, &mount.name, draft).unwrap_or(json!({}));
        audit["mountPath"] = mount.mount_path.as_str().into();
        draft.spec["storage"]["audit"] = audit;
        draft.notes.add(format!(
            "The new pods get empty volumes at {}. What is there now stays on the old claims.",
            mount.mount_path
        ));
    }

    match origin.storage.label().as_str() {
        "file" => {
            let own = workload.pod.volumes.iter().flatten().find(|volume| volume.name == data);
            let own = own.and_then(|volume| {
                Some(volume.persistent_volume_claim.as_ref()?.claim_name.clone())
            });
            let claim = templates.contains(&data).then(|| format!("{data}-{}-0", workload.name));
            let claim = claim.or(own).filter(|_| is_known(&folder)).with_context(|| {
                format!("the file storage of {} is on no claim that could be found, so stopping its pod may lose the data", workload.name)
            })?;
            draft.spec["importFrom"]["file"] =
                json!({ "claimName": claim, "path": (!folder.is_empty()).then_some(folder) });
            draft.notes.add("The new Vault is on Raft, with one pod as before. Set nodes to 3 to survive the loss of one.");
        }
        "etcd" => etcd(origin, draft)?,
        _ => {}
    }
    Ok(())
}

fn etcd(origin: &Origin, draft: &mut Draft) -> Result<()> {
    let storage = &origin.storage;
    let address = origin.startup.variable("ETCD_ADDR").or(storage.get("address"));
    let address = address
        .filter(|address| is_known(address) && !is_secret("address", &address.as_str().into()))
        .context("the etcd storage has no address that could be read and printed")?;
    let files =
        [("tls_ca_file", "ca.crt"), ("tls_cert_file", "tls.crt"), ("tls_key_file", "tls.key")];
    let mut left = storage.without("address path ha_enabled etcd_api");
    for (setting, key) in files {
        let file = storage.get(setting).and_then(|path| as_secret(&origin.startup.read(&path)?));
        if let Some(file) = file {
            draft.etcd_files.push((key, file));
            left = left.without(setting);
        }
    }
    draft.spec["importFrom"]["etcd"] = json!({
        "endpoints": address.split(',').map(str::trim).collect::<Vec<_>>(),
        "path": storage.get("path"),
        "tlsSecret": (!draft.etcd_files.is_empty()).then(|| draft.with("old-etcd")),
    });
    let left = left.body.into_iter().map(|setting| setting.name);
    draft
        .notes
        .add_each("The new Vault is on Raft. The copy from etcd goes without these settings", left);
    Ok(())
}

/// A credential of the seal becomes a variable from a Secret, to which the seal's setting refers.
fn seal(origin: &Origin, draft: &mut Draft) {
    draft.spec["unseal"] = json!({});
    let seals = origin.settings.iter().filter(|setting| SEALS.contains(&&*setting.name));
    let (disabled, enabled): (Vec<_>, Vec<_>) = seals.partition(|seal| seal.has("disabled"));
    let others = disabled.iter().chain(enabled.iter().skip(1)).map(|seal| seal.label());
    draft.notes.add_each("These seals are disabled or come after the first. Finish any seal migration before the move", others);
    let Some(seal) = enabled.first() else { return };
    let mut config = json!({});
    let mut unknown = Vec::new();
    for setting in &seal.without("disabled").body {
        let Setting { name, value, .. } = setting;
        let text = setting.text();
        let is_reference = text.starts_with("env://") || text.starts_with("file://");
        let source = match as_secret(&text) {
            Some(source) => json!(source),
            None if is_secret(name, value) && !is_reference => draft.ask_for(name),
            None if is_known(&text) && !value.is_null() => {
                config[name] = text.into();
                continue;
            }
            None => {
                unknown.push(name.clone());
                continue;
            }
        };
        let variable = format!("SEAL_{}", name.to_uppercase());
        config[name] = format!("env://{variable}").into();
        draft.add_to_pod(
            "env",
            json!({ "name": variable, "valueFrom": { "secretKeyRef": source } }),
        );
    }
    draft.notes.add_each(
        "These settings of the seal are worked out at the start. Add them to unseal.seal.config",
        unknown,
    );
    draft.spec["unseal"]["seal"] = json!({ "type": seal.label(), "config": config });
}

fn settings(origin: &Origin, draft: &mut Draft) {
    let own = "address cluster_address tls_disable tls_cert_file tls_key_file";
    let mut kept = vec![origin.listener.without(own)];
    kept.extend(origin.is_raft().then(|| origin.storage.without("path node_id retry_join")));
    kept.retain(|block| !block.body.is_empty());
    let mut left = Vec::new();
    for setting in &origin.settings {
        match setting.name.as_str() {
            "ui" => draft.spec["ui"] = json!(operator_core::text::parse_bool(&setting.text())),
            "listener" if setting.get("address") == origin.listener.get("address") => {}
            "listener" | "ha_storage" | "ha_backend" => {
                left.push(format!("{} {}", setting.name, setting.label()))
            }
            "service_registration" if setting.label() == "kubernetes" => {
                draft.notes.add(format!("The new pods get no label vault-active. The Service {} leads to the active one.", draft.with("active")));
            }
            // The operator sets these itself, to the same effect.
            "storage" | "backend" | "api_addr" | "cluster_addr" | "disable_mlock" => {}
            name if SEALS.contains(&name) => {}
            "telemetry"
                if setting.get("statsd_address").is_some_and(|to| to.starts_with("localhost:")) =>
            {
                draft.notes.add("No statsd exporter runs beside Vault. Port 9102 serves Vault's own Prometheus metrics, whose names differ.");
                kept.extend(
                    Some(setting.without("statsd_address")).filter(|rest| !rest.body.is_empty()),
                );
            }
            _ => kept.push(setting.clone()),
        }
    }
    draft
        .notes
        .add_each("The new pods have one listener and one storage, and so lack these blocks", left);
    let mut withheld = Vec::new();
    withhold(&mut kept, "", &mut withheld);
    draft.notes.add_each(
        "These server settings may hold a credential, or are worked out at the start",
        withheld,
    );
    draft.config = kept;
}

/// Removes the settings that cannot be printed, and adds their names to `withheld`.
fn withhold(settings: &mut Vec<Setting>, prefix: &str, withheld: &mut Vec<String>) {
    settings.retain_mut(|setting| {
        let name = format!("{prefix}{}", setting.name);
        withhold(&mut setting.body, &format!("{name}."), withheld);
        let is_printable =
            is_known(&setting.value.to_string()) && !is_secret(&setting.name, &setting.value);
        withheld.extend((!is_printable).then_some(name));
        is_printable
    });
}
