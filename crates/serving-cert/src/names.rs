//! Which names are valid, and which DNS names a namespace may claim.

use std::str::FromStr;

use anyhow::ensure;

const NAMESPACE: &str = "{namespace}";

/// A domain with `{namespace}` as one label, under which each namespace owns its part.
#[derive(Clone, Debug)]
pub struct Suffix(String);

impl FromStr for Suffix {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let template = text.trim().trim_matches('.').to_ascii_lowercase();
        let own_label =
            template.split('.').any(|label| label == NAMESPACE) && !template.ends_with(NAMESPACE);
        if own_label && is_dns_name(&template.replacen(NAMESPACE, "a", 1)) {
            Ok(Self(template))
        } else {
            Err(
                "it must be a domain with {namespace} as one label, such as {namespace}.apps.example.com",
            )
        }
    }
}

impl Suffix {
    pub fn of(&self, namespace: &str) -> String {
        self.0.replace(NAMESPACE, namespace)
    }

    /// Whether some namespace's part of this lies within `domain`, or around it.
    fn meets(&self, domain: &str) -> bool {
        let mut labels = self.0.rsplit('.').zip(domain.rsplit('.'));
        labels.all(|(ours, theirs)| ours == theirs || ours == NAMESPACE || theirs == NAMESPACE)
    }

    fn namespace_position(&self) -> Option<usize> {
        self.0.rsplit('.').position(|label| label == NAMESPACE)
    }
}

/// Refuses suffixes through which one namespace could claim a name of another.
pub fn check_suffixes(suffixes: &[Suffix], cluster_domain: &str) -> anyhow::Result<()> {
    for suffix in suffixes {
        ensure!(
            !suffix.meets("svc") && !suffix.meets(cluster_domain),
            "--allowed-dns-suffixes: {} reaches into the cluster's own names",
            suffix.0
        );
        for other in suffixes {
            ensure!(
                !suffix.meets(&other.0)
                    || suffix.namespace_position() == other.namespace_position(),
                "--allowed-dns-suffixes: {} and {} overlap, so one namespace could claim another's names",
                suffix.0,
                other.0
            );
        }
    }
    Ok(())
}

/// The two names under which the cluster knows a Service.
pub fn of_service(name: &str, namespace: &str, cluster_domain: &str) -> [String; 2] {
    [format!("{name}.{namespace}.svc"), format!("{name}.{namespace}.svc.{cluster_domain}")]
}

pub fn is_within(name: &str, domain: &str) -> bool {
    name.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

/// Whether Kubernetes takes it as the name of a Secret or a ConfigMap.
pub fn is_object_name(name: &str) -> bool {
    let legal = |label: &str| {
        !label.is_empty()
            && label.trim_matches('-') == label
            && label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    };
    name.len() <= 253 && name.split('.').all(legal)
}

pub fn is_dns_name(name: &str) -> bool {
    is_object_name(name) && name.split('.').all(|label| label.len() <= 63)
}
