//! Which path is polled for a workload's reference, if `--vault-allowed-paths` permits any.
//!
//! What is judged is the path that Vault would read. That depends on the server, which may ignore a
//! namespace, and for Vault Agent's spelling on the mount. While either is unknown, the answer is a
//! path that is only looked up.

use super::Fault;
use super::kv::{Mount, VIEWS};
use crate::api::VaultPath;
use crate::settings::ALL_PATHS;

const TENANT: &str = "{namespace}";
/// A mount's name is taken to have this many segments at most.
const MOUNT_DEPTH: usize = 16;
/// Vault takes these literally. A proxy in front of it might not.
const AMBIGUOUS: [&str; 6] = ["\\", "/..", "%2e", "%2f", "%5c", "%25"];

pub struct AllowedPaths {
    pub prefixes: Vec<String>,
    /// `VAULT_NAMESPACE`, which the prefixes are relative to.
    pub own_namespace: Option<String>,
}

impl AllowedPaths {
    /// `tenant` is the workload's Kubernetes namespace, and `has_namespaces` what is known of the server.
    pub fn resolve(
        &self,
        tenant: &str,
        reference: &VaultPath,
        has_namespaces: Option<bool>,
        mount_of: impl Fn(&VaultPath) -> Option<Mount>,
    ) -> Result<VaultPath, Fault> {
        if self.prefixes.is_empty() {
            return Err(Fault::NothingAllowed);
        }
        let mut path = reference.clone();
        path.namespace.take_if(|_| has_namespaces == Some(false));
        let may_be_ignored = path.namespace.is_some() && has_namespaces.is_none();
        let mount = mount_of(&path).filter(|_| !may_be_ignored);
        if let Some(mount) = mount.as_ref().filter(|_| path.agent) {
            (path.path, path.agent) = (mount.api_path(&path.path), false);
        }

        // With the prefix `secret/{namespace}`, a namespace named `data` would get the whole mount.
        let named_as_view = VIEWS.iter().any(|view| view.strip_suffix('/') == Some(tenant));
        let whole_mount = (mount.as_ref().filter(|mount| named_as_view && mount.is_versioned()))
            .map(|mount| format!("{}{TENANT}", mount.path));
        let prefixes = (self.prefixes.iter())
            .filter(|prefix| whole_mount.as_ref().is_none_or(|whole| !prefix.contains(whole)));

        let slashes = path.path.match_indices('/').take(if path.agent { MOUNT_DEPTH } else { 0 });
        let with_data =
            slashes.map(|(at, _)| format!("{}/data{}", &path.path[..at], &path.path[at..]));
        let permitted = [path.path.clone()].into_iter().chain(with_data).any(|spelling| {
            prefixes.clone().any(|prefix| {
                self.covers(prefix, tenant, path.namespace.as_deref(), &spelling)
                    || may_be_ignored && self.covers(prefix, tenant, None, &spelling)
            })
        });
        path.agent |= may_be_ignored || named_as_view && mount.is_none();
        if permitted { Ok(path) } else { Err(Fault::NotAllowed) }
    }

    fn covers(&self, prefix: &str, tenant: &str, namespace: Option<&str>, path: &str) -> bool {
        if prefix == ALL_PATHS {
            return true;
        }
        let own = self.own_namespace.as_deref().map(from_root).unwrap_or_default();
        let (prefix, read) = match namespace.map(from_root) {
            None => (prefix, path.to_owned()),
            // The header is absolute. So may a prefix be, if it starts with the operator's namespace.
            Some(named) => {
                let Some(child) = beneath(named, own) else { return false };
                (beneath(prefix, own).unwrap_or(prefix), format!("{child}/{path}"))
            }
        };
        let lower_case = read.to_ascii_lowercase();
        !AMBIGUOUS.iter().any(|text| lower_case.contains(text))
            && beneath(read.trim_start_matches('/'), &prefix.replace(TENANT, tenant)).is_some()
    }
}

/// `root` names the top namespace, whose path is empty.
fn from_root(namespace: &str) -> &str {
    beneath(namespace, "root").unwrap_or(namespace)
}

/// The rest of `path`, if it starts with the whole segments of `prefix`.
fn beneath<'a>(path: &'a str, prefix: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(prefix)?;
    if prefix.is_empty() || rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The server's answer to whether it has namespaces.
    const COMMUNITY: Option<bool> = Some(false);
    const ENTERPRISE: Option<bool> = Some(true);

    fn allowing(prefixes: &[&str], own_namespace: Option<&str>) -> AllowedPaths {
        let prefixes = prefixes.iter().copied().map(String::from).collect();
        AllowedPaths { prefixes, own_namespace: own_namespace.map(String::from) }
    }

    /// `NAMESPACE:PATH` or `PATH`, with a question mark in front for Vault Agent's spelling.
    fn parse(text: &str) -> VaultPath {
        let rest = text.trim_start_matches('?');
        let (namespace, path) = rest.split_once(':').map_or((None, rest), |(a, b)| (Some(a), b));
        VaultPath { namespace: namespace.map(Into::into), path: path.into(), agent: rest != text }
    }

    fn expect(allowed: &AllowedPaths, tenant: &str, cases: &[(&str, Option<bool>, &str)]) {
        let mount_of =
            |path: &VaultPath| path.path.starts_with("kv/").then(|| Mount::versioned("kv/"));
        for (reference, server, polled) in cases {
            let expected = Some(polled).filter(|polled| !polled.is_empty()).map(|text| parse(text));
            let found = allowed.resolve(tenant, &parse(reference), *server, mount_of);
            assert_eq!(found.ok(), expected, "{reference} on {server:?}");
        }
    }

    #[test]
    fn a_namespace_counts_only_where_the_server_has_them() {
        let allowed = allowing(&["kv/data/{namespace}", "teams/{namespace}"], None);
        expect(
            &allowed,
            "a",
            &[
                ("kv/data/a:kv/data/b/x", COMMUNITY, ""),
                ("teams/a:kv/data/b/x", COMMUNITY, ""),
                ("kv/data:a/x", COMMUNITY, ""),
                ("default:kv/data/a/x", COMMUNITY, "kv/data/a/x"),
                ("teams/a:kv/data/b/x", ENTERPRISE, "teams/a:kv/data/b/x"),
                ("teams/b:kv/data/a/x", ENTERPRISE, ""),
                ("root:kv/data/a/x", ENTERPRISE, "root:kv/data/a/x"),
                ("teams/a:kv/data/b/x", None, "?teams/a:kv/data/b/x"),
                ("default:kv/data/a/x", None, "?default:kv/data/a/x"),
                ("default:kv/data/b/x", None, ""),
            ],
        );
        expect(&allowing(&["{namespace}"], None), "root", &[("root:kv/data/b", ENTERPRISE, "")]);
    }

    #[test]
    fn prefixes_are_relative_to_the_operators_namespace() {
        let allowed = allowing(&["kv/data/{namespace}", "admin/{namespace}"], Some("admin"));
        expect(
            &allowed,
            "a",
            &[
                ("admin:kv/data/a/x", ENTERPRISE, "admin:kv/data/a/x"),
                ("admin/a:kv/data/x", ENTERPRISE, "admin/a:kv/data/x"),
                ("admin/b:kv/data/a/x", ENTERPRISE, ""),
                ("root:kv/data/a/x", ENTERPRISE, ""),
                ("admin2:kv/data/a/x", ENTERPRISE, ""),
                ("admin:a/x", COMMUNITY, ""),
            ],
        );
    }

    #[test]
    fn no_spelling_leaves_a_prefix() {
        let allowed = allowing(&["kv/data/{namespace}", "new/data/{namespace}"], None);
        expect(
            &allowed,
            "a",
            &[
                ("kv/data/a", None, "kv/data/a"),
                ("kv/data/a/100%", None, "kv/data/a/100%"),
                ("kv/data/ab/x", None, ""),
                ("kv/data/a/%2E%2E/b", None, ""),
                ("kv/data/a/..;/b", None, ""),
                ("kv/data/a/x%2fy", None, ""),
                (r"kv/data/a/x\..\b", None, ""),
                ("?kv/a/x", None, "kv/data/a/x"),
                ("?kv/b/x", None, ""),
                ("?new/a/x", None, "?new/a/x"),
                ("?new/b/x", None, ""),
            ],
        );
        let without_view = allowing(&["kv/{namespace}", "old/{namespace}"], None);
        expect(
            &without_view,
            "data",
            &[("kv/data/b/x", None, ""), ("old/data/x", None, "?old/data/x")],
        );
    }

    #[test]
    fn nothing_is_allowed_until_something_is_named() {
        expect(&allowing(&[], None), "a", &[("kv/data/a", None, "")]);
        expect(&allowing(&[ALL_PATHS], None), "a", &[("x:kv/data/b", COMMUNITY, "kv/data/b")]);
    }
}
