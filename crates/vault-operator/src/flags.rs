//! The operator's own flags. With them an administrator lets Vaults reach beyond their namespaces.

use std::str::FromStr;

use operator_core::dns;

#[derive(clap::Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub struct Options {
    /// Lets the Vaults in namespace FROM publish their CA bundles in namespace TO. Either may be *
    #[arg(
        long,
        env = "DECKHAND_CA_BUNDLE_NAMESPACES",
        value_delimiter = ',',
        value_name = "FROM/TO"
    )]
    pub ca_bundle_namespaces: Vec<Allowed>,

    /// The Gateways that a Vault's route may name. Either part may be *
    #[arg(
        long,
        env = "DECKHAND_ALLOWED_GATEWAYS",
        value_delimiter = ',',
        value_name = "NAMESPACE/NAME"
    )]
    pub allowed_gateways: Vec<Allowed>,
}

impl Options {
    /// Whether a Vault in namespace `from` may publish its CA bundle in namespace `to`.
    pub fn may_publish(&self, from: &str, to: &str) -> bool {
        from == to || self.ca_bundle_namespaces.iter().any(|allowed| allowed.matches(from, to))
    }

    pub fn may_route_from(&self, namespace: &str, gateway: &str) -> bool {
        self.allowed_gateways.iter().any(|allowed| allowed.matches(namespace, gateway))
    }
}

/// Two names with a slash between them. A `*` stands for any name.
#[derive(Clone, Debug)]
pub struct Allowed(String, String);

impl Allowed {
    fn matches(&self, first: &str, second: &str) -> bool {
        let fits = |pattern: &str, name| pattern == "*" || pattern == name;
        fits(&self.0, first) && fits(&self.1, second)
    }
}

impl FromStr for Allowed {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_pattern = |part: &str| part == "*" || dns::is_object_name(part);
        let parts = text.trim().split_once('/');
        let parts = parts.filter(|(first, second)| is_pattern(first) && is_pattern(second));
        let (first, second) = parts.ok_or("write two names, or *, with a slash between them")?;
        Ok(Self(first.into(), second.into()))
    }
}
