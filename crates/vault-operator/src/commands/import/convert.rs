//! Puts together what the `import` command prints: the new manifest, the steps for the user to take, and notes.

use anyhow::{Context, Result};
use kube::ResourceExt;
use kube::api::DynamicObject;
use operator_core::import::{self, Objects, Proposal, Step, named};
use serde_json::{Value, json};

use super::bank_vaults::{self, RESOURCE_LABEL, is_set};
use super::draft::Draft;
use super::origin::{self, Origin, ROLE_LABELS};
use super::steps::{steps, stored_keys};
use super::{external_config, network, pods, server};
use crate::api::VaultService;
use crate::frontend;
use crate::model::Release;
use crate::names::{CONFIG_KEY, KEYS_SUFFIX, Names};
use crate::resources::hcl;

const LONGEST_NAME: usize = 52;
/// What the names of the objects that the operator, the manifest or the steps make end in.
const CHILDREN: &str = "active standby internal copy record unseal-keys vault-ca default-vault-server-tls \
    default-vault-client-tls config";

/// `resources` are those of bank-vaults, `source` names the old installation, and `name` is the user's choice for the new
/// resource.
pub fn convert(
    objects: &Objects,
    resources: &[DynamicObject],
    source: &str,
    name: Option<&str>,
) -> Result<Proposal> {
    let (set, resource) = origin::find(objects, resources, source)?;
    let origin = Origin::of(objects, &set, resource)?;
    let names = names_for(objects, &choose_name(&origin, name)?);
    let mut draft = Draft { name: names.name.clone(), ..Draft::default() };
    let keys = stored_keys(&origin).filter(|(namespace, _)| *namespace == names.namespace);
    let keys = keys.map_or(draft.with("old-keys"), |(_, secret)| secret);
    draft.spec["importFrom"] = json!({ "address": origin.address(), "keysSecret": keys });
    server::carry(&origin, &mut draft)?;
    pods::carry(&origin, &names, &mut draft);
    network::carry(&origin, &names, &mut draft);
    match resource {
        Some(spec) => carry_resource(&origin, spec, &mut draft),
        None => draft.notes.add("Vault was not asked. Its policies, auth methods and engines move with the data, and configuration declares none of them."),
    }

    let config: String = draft.config.iter().map(ToString::to_string).collect();
    let config_map = (!config.is_empty()).then(|| draft.with("config"));
    draft.spec["configMapName"] = json!(config_map);
    let mut steps = steps(&origin, &names, &draft);
    let tidy = ["/pod/affinity", "/pod"];
    let mut manifest =
        import::manifest::<VaultService>(&names.namespace, &names.name, draft.spec, &tidy);
    manifest["spec"]
        .as_object_mut()
        .into_iter()
        .for_each(|spec| spec.retain(|field, value| field != "pod" || is_set(value)));

    // The operator's own checks say what it would refuse or replace. Their messages quote no value.
    let vault = serde_json::from_value(manifest.clone()).ok();
    let spec =
        frontend::spec(&vault.with_context(|| format!("a field of {source} has the wrong type"))?);
    if let Err(failure) = Release::of(&spec, None) {
        let text = format!(
            "Upgrade the old Vault by its makers' guides, to an image whose tag names a supported version, and run this command again. The operator would say: {}.",
            failure.message()
        );
        steps.insert(0, Step { text, commands: Vec::new() });
    }
    let refusals = spec.refusal.clone().into_iter().chain(hcl::render(&spec, &config, None).err());
    for failure in refusals {
        draft.notes.add(format!(
            "Mend the manifest first, or the operator will say: {}.",
            failure.message()
        ));
    }
    draft.notes.0.extend(hcl::replaced(&spec, &config, true));

    if let Some(name) = config_map {
        let metadata = json!({ "name": name, "namespace": names.namespace });
        let map = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": { CONFIG_KEY: config } });
        manifest = json!([map, manifest]);
    }
    Ok(Proposal { manifest, steps, notes: draft.notes })
}

/// Carries over the fields of bank-vaults' resource that are no part of its pods.
fn carry_resource(origin: &Origin, spec: &Value, draft: &mut Draft) {
    external_config::carry(origin, spec, draft);
    if spec["serviceMonitorEnabled"] == true {
        draft.spec["monitoring"] = json!({ "serviceMonitor": {} });
    }
    if is_set(&spec["caNamespaces"]) {
        draft.notes.add("The copies of the CA in caNamespaces stay, but nothing makes new ones. caBundle.namespaces publishes a ConfigMap, if the administrator allows it.");
    }
    draft
        .notes
        .add_each("These fields of the resource have no counterpart", bank_vaults::unhandled(spec));
    let configures = |labels: &import::Labels| {
        labels.get("app.kubernetes.io/name").is_some_and(|name| name == "vault-configurator")
            && labels.get(RESOURCE_LABEL) == Some(&origin.workload.name)
    };
    let objects = origin.objects;
    let maps = objects.config_maps.iter().map(|map| (map.name_any(), map.labels()));
    let secrets = objects.secrets.iter().map(|secret| (secret.name_any(), secret.labels()));
    let own = format!("{}-configurer", origin.workload.name);
    let further = maps.chain(secrets).filter(|(name, labels)| *name != own && configures(labels));
    draft.notes.add_each("The configurer also applies these ConfigMaps and Secrets. What they declare stays in Vault as it is", further.map(|(name, _)| name));
}

fn names_for(objects: &Objects, name: &str) -> Names {
    Names {
        name: name.into(),
        namespace: objects.namespace.clone(),
        keys_secret: format!("{name}{KEYS_SUFFIX}"),
    }
}

fn choose_name(origin: &Origin, given: Option<&str>) -> Result<String> {
    let objects = origin.objects;
    let old = &origin.workload.name;
    let mut vaults = objects.resources.iter();
    let begun =
        vaults.find(|vault| vault.data["spec"]["importFrom"]["address"] == origin.address());
    let collision = |name: &str| {
        let names = names_for(objects, name);
        let children = CHILDREN.split_whitespace().map(|suffix| names.with(suffix));
        let children: Vec<_> = std::iter::once(name.to_owned()).chain(children).collect();
        let mut claims = objects.claims.iter().map(ResourceExt::name_any);
        let selecting = objects.services_of(&names.selector(), &ROLE_LABELS);
        (named(&objects.resources, name).map(|_| format!("VaultService {name}")))
            .or((name == old).then(|| origin.object()))
            .or_else(|| objects.taken(&children))
            .or(claims
                .find(|claim| names.claim_ordinal(claim).is_some())
                .map(|claim| format!("the claim {claim}")))
            .or(selecting
                .first()
                .map(|service| format!("the selector of Service {}", service.name_any())))
    };
    import::choose_name(given, old, begun.map(ResourceExt::name_any), LONGEST_NAME, collision)
}
