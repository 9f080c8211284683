//! Defaults and checks, from the resource to values that cannot be wrong.

use std::fmt;
use std::net::IpAddr;
use std::time::Duration;

use operator_core::{Failure, parse_duration, text};

use crate::api::{Flavor, PodPolicy, VaultService, set};
use crate::names::{Names, ROLE};

/// Variables that say who a pod is and where its data is.
const OWN_VARIABLES: [&str; 4] =
    ["POD_NAME", "VAULT_CLUSTER_ADDR", "VAULT_RAFT_NODE_ID", "VAULT_RAFT_PATH"];
/// The operator keeps `spec.pod` in memory once for each pod, of which there are at most 15.
const POD_SIZE_LIMIT: usize = 64 << 10;
/// Kubelets take about this long to deliver a Secret, so a shorter life could end on the way.
const SHORTEST_LIFE: Duration = Duration::from_secs(60);

/// The default image, the default tag, and the oldest version that is run.
fn releases(flavor: Flavor) -> (&'static str, &'static str, Version) {
    match flavor {
        // 1.19 is the first that says when it has been removed from Raft. The default has security fixes
        // that 2.0.1 lacks, and needs no IPC_LOCK.
        Flavor::Vault => ("hashicorp/vault", "2.0.4", Version(1, 19)),
        // The first that takes audit devices from its configuration.
        Flavor::OpenBao => ("openbao/openbao", "2.6.2", Version(2, 4)),
    }
}

/// A major and a minor version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32);

impl Version {
    /// Reads the start of a tag such as `1.21`, `v1.21.4` or `1.21.4-ent`.
    pub fn parse(tag: &str) -> Option<Self> {
        let (major, rest) = tag.trim_start_matches('v').split_once('.')?;
        let minor = rest.split(|c: char| !c.is_ascii_digit()).next()?;
        Some(Self(major.parse().ok()?, minor.parse().ok()?))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// An image's tag, with its digest if it has one.
pub fn tag(image: &str) -> Option<&str> {
    let colon = image.split('@').next()?.rfind(':')?;
    Some(&image[colon + 1..])
}

/// How a Vault's key is split at init.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Split {
    pub shares: i32,
    pub threshold: i32,
}

#[derive(Clone, Debug)]
pub struct Spec {
    pub names: Names,
    pub nodes: u32,
    pub image: String,
    pub version: Version,
    pub flavor: Flavor,
    pub pod: PodPolicy,
    pub split: Split,
}

pub fn invalid(message: impl Into<String>) -> Failure {
    Failure::terminal("InvalidSpec", message)
}

impl Spec {
    /// `running` is the image in use, whose tag stays while the spec names none.
    pub fn of(vault: &VaultService, running: Option<&str>) -> Result<Self, Failure> {
        let (spec, flavor) = (&vault.spec, vault.flavor());
        let (default_image, default_version, oldest) = releases(flavor);
        let tag = set(&spec.version).or(running.and_then(tag)).unwrap_or(default_version);
        let version = Version::parse(tag).ok_or_else(|| {
            invalid(format!(
                "spec.version: {tag:?} does not start with a version. Set one such as {default_version}"
            ))
        })?;
        if version < oldest {
            let image = match set(&spec.base_image) {
                Some("quay.io/coreos/vault") => format!(", and spec.baseImage to {default_image}"),
                _ => String::new(),
            };
            let message = format!(
                "{} {tag} has reached its end of life and is not run. \
                 Set spec.version to {oldest} or later, such as \"{default_version}\"{image}",
                flavor.name()
            );
            return Err(Failure::terminal("UnsupportedVersion", message));
        }
        let image = format!("{}:{tag}", set(&spec.base_image).unwrap_or(default_image));
        let names = Names::of(vault);
        let pod = spec.pod.clone().unwrap_or_default();
        check_pod(&pod, &names)?;
        let unseal = spec.unseal.clone().unwrap_or_default();
        let shares = unseal.shares.unwrap_or(5);
        let split = Split { shares, threshold: unseal.threshold.unwrap_or(shares.min(3)) };
        let nodes = spec.nodes.unwrap_or_default().max(1).unsigned_abs();
        Ok(Self { names, nodes, image, version, flavor, pod, split })
    }
}

fn check_pod(pod: &PodPolicy, names: &Names) -> Result<(), Failure> {
    if text::without_nulls(serde_json::json!(pod)).to_string().len() > POD_SIZE_LIMIT {
        return Err(invalid(
            "spec.pod is larger than 64 KiB as JSON. Pass large values from a Secret or a ConfigMap",
        ));
    }
    let ours = names.selector();
    let labels = pod.labels.iter().flatten().map(|(label, _)| label);
    let annotations = pod.annotations.iter().flatten().map(|(annotation, _)| annotation);
    let variables = pod.env.iter().flatten().map(|variable| &variable.name);
    let volumes = pod.volumes.iter().flatten().map(|volume| &volume.name);
    let taken = [
        ("labels", labels.into_iter().find(|name| ours.contains_key(*name) || *name == ROLE)),
        (
            "annotations",
            annotations.into_iter().find(|name| name.starts_with("vault-operator.deckhand/")),
        ),
        ("env", variables.into_iter().find(|name| OWN_VARIABLES.contains(&name.as_str()))),
        (
            "volumes",
            volumes.into_iter().find(|name| crate::resources::VOLUMES.contains(&name.as_str())),
        ),
    ];
    match taken.into_iter().find_map(|(field, name)| Some((field, name?))) {
        Some((field, name)) => {
            Err(invalid(format!("spec.pod.{field}: {name} is set by the operator. Remove it")))
        }
        None => Ok(()),
    }
}

/// What generated certificates are like.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Certificates {
    pub lifetime: Duration,
    pub renew_before: Duration,
    pub ca_lifetime: Duration,
    pub dns_names: Vec<String>,
    pub ip_addresses: Vec<IpAddr>,
}

impl Certificates {
    pub fn of(vault: &VaultService, domain: &str) -> Result<Self, Failure> {
        let given =
            vault.spec.tls.as_ref().and_then(|tls| tls.generated.clone()).unwrap_or_default();
        let refuse =
            |field: &str, cause: &str| invalid(format!("spec.TLS.generated.{field}: {cause}"));
        let duration = |field, text: &Option<String>, default| {
            set(text).map_or(Ok(default), parse_duration).map_err(|cause| refuse(field, &cause))
        };
        let lifetime = duration("duration", &given.duration, Duration::from_hours(90 * 24))?;
        let renew_before = duration("renewBefore", &given.renew_before, lifetime / 3)?;
        let ca_lifetime =
            duration("caDuration", &given.ca_duration, Duration::from_hours(3650 * 24))?;
        if lifetime < SHORTEST_LIFE {
            return Err(refuse("duration", "it must be at least 1m"));
        }
        if renew_before < lifetime / 10 || renew_before > lifetime * 9 / 10 {
            return Err(refuse("renewBefore", "it must be between 10% and 90% of the duration"));
        }
        if ca_lifetime < lifetime * 2 {
            return Err(refuse("caDuration", "it must be at least twice the duration"));
        }

        let names = Names::of(vault);
        let namespace = &names.namespace;
        let mut dns_names = vec!["localhost".to_owned(), format!("*.{namespace}.pod")];
        for service in [names.name.clone(), names.with("active"), names.with("standby")] {
            let host = format!("{service}.{namespace}.svc");
            dns_names.extend([
                format!("{host}.{domain}"),
                host,
                format!("{service}.{namespace}"),
                service,
            ]);
        }
        let pods = format!("*.{}", names.pod_domain());
        dns_names.extend([format!("{pods}.{domain}"), pods]);
        let mut ip_addresses =
            vec![std::net::Ipv4Addr::LOCALHOST.into(), std::net::Ipv6Addr::LOCALHOST.into()];
        for name in given.extra_sans.iter().flatten() {
            let name = name.trim().trim_end_matches('.').to_ascii_lowercase();
            match name.parse() {
                Ok(address) => ip_addresses.push(address),
                Err(_) if is_dns_name(&name) => dns_names.push(name),
                Err(_) => {
                    let cause = format!("{name:?} is neither a DNS name nor an IP address");
                    return Err(refuse("extraSANs", &cause));
                }
            }
        }
        dns_names.sort();
        dns_names.dedup();
        ip_addresses.sort();
        ip_addresses.dedup();
        Ok(Self { lifetime, renew_before, ca_lifetime, dns_names, ip_addresses })
    }
}

fn is_dns_name(name: &str) -> bool {
    let legal = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let mut labels = name.strip_prefix("*.").unwrap_or(name).split('.');
    name.len() <= 253
        && labels.all(|label| (1..=63).contains(&label.len()) && label.chars().all(legal))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::plan::world::resource;

    fn spec(spec: Value, running: Option<&str>) -> Result<Spec, Failure> {
        Spec::of(&resource(spec), running)
    }

    #[test]
    fn empty_values_mean_the_defaults() {
        let spec =
            spec(json!({ "nodes": 0, "version": "", "baseImage": "", "TLS": {} }), None).unwrap();
        assert_eq!((spec.nodes, spec.image.as_str()), (1, "hashicorp/vault:2.0.4"));
        assert_eq!(spec.split, Split { shares: 5, threshold: 3 });
    }

    #[test]
    fn an_unset_version_stays_what_it_was() {
        let image = |running| spec(json!({}), Some(running)).unwrap().image;
        assert_eq!(image("registry:5000/vault:1.21.4"), "hashicorp/vault:1.21.4");
        assert_eq!(image("vault:1.21.4@sha256:ab"), "hashicorp/vault:1.21.4@sha256:ab");
    }

    #[test]
    fn other_spellings_mean_the_same() {
        let names = |spec| Certificates::of(&resource(spec), "cluster.local").unwrap().dns_names;
        assert_eq!(
            names(json!({ "tls": { "generated": { "extraSANs": ["Vault.Example.com."] } } })),
            names(json!({ "TLS": { "generated": { "extraSANs": ["vault.example.com"] } } }))
        );
    }

    #[test]
    fn a_refusal_names_the_field() {
        for (given, field) in [
            (json!({ "version": "0.9.1-0" }), "Set spec.version to 1.19"),
            (json!({ "version": "1.18.5", "baseImage": "quay.io/coreos/vault" }), "spec.baseImage"),
            (json!({ "version": "latest" }), "spec.version"),
            (json!({ "pod": { "labels": { "app": "x" } } }), "spec.pod.labels"),
            (
                json!({ "pod": { "annotations": { crate::names::SET_ASIDE: "x" } } }),
                "spec.pod.annotations",
            ),
            (json!({ "pod": { "env": [{ "name": "VAULT_RAFT_PATH" }] } }), "spec.pod.env"),
            (json!({ "pod": { "volumes": [{ "name": "vault-data" }] } }), "spec.pod.volumes"),
            (json!({ "pod": { "env": vec![json!({ "name": "A".repeat(99) }); 999] } }), "64 KiB"),
        ] {
            let refusal = spec(given, None).unwrap_err();
            assert!(refusal.message().contains(field), "{refusal}");
        }
        for (field, value) in [
            ("duration", json!("soon")),
            ("duration", json!("1s")),
            ("renewBefore", json!("90d")),
            ("caDuration", json!("90d")),
            ("extraSANs", json!(["a b"])),
        ] {
            let vault = resource(json!({ "TLS": { "generated": { field: value } } }));
            let refusal = Certificates::of(&vault, "cluster.local").unwrap_err();
            assert!(
                refusal.message().starts_with(&format!("spec.TLS.generated.{field}")),
                "{refusal}"
            );
        }
    }
}
