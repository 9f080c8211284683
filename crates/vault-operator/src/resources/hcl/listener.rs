//! The pods' listeners: one for clients with the user's settings in it, and one for the sidecar's scrapes.

use std::collections::BTreeMap;
use std::net::IpAddr;

use super::replaced::Replaced;
use super::syntax::Item;
use crate::model::Flavor;
use crate::names::{CLIENT_PORT, CLUSTER_PORT, PLAIN_PORT, SCRAPE_PORT, TLS_DIR};

/// Blocks in a listener that can open an endpoint to callers with no token.
const UNAUTHENTICATED_BLOCKS: [&str; 3] = ["telemetry", "profiling", "inflight_requests_logging"];
const NEEDS_HEADER: &str = "x_forwarded_for_reject_not_present";

/// The user's lines for the listener that serves clients. An error is a phrase that completes the
/// sentence "vault.hcl ...".
///
/// If the user has several listeners, only the one meant for clients is used. What another listener
/// allows, such as metrics without a token on a private port, must not end up on the public port.
pub fn settings(
    listeners: &[&Item],
    is_enterprise: bool,
    replaced: &mut Replaced,
) -> Result<String, String> {
    let ranks: Vec<_> =
        listeners.iter().map(|listener| rank(listener)).collect::<Result<_, _>>()?;
    let best = ranks.iter().flatten().max();
    let mut chosen: Option<BTreeMap<_, _>> = None;
    for (listener, rank) in listeners.iter().zip(&ranks) {
        // If all listeners are on loopback, none was meant for clients, so the first will do.
        let counts = |rank: &&Rank| Some(*rank) == best && (rank.is_public || chosen.is_none());
        let Some(rank) = rank.as_ref().filter(counts) else {
            let address = listener.get("address").map(Item::text).unwrap_or_default();
            replaced.add(&format!("the listener on {address}"), "clients have one listener");
            continue;
        };
        check(listener, is_enterprise)?;
        let own = merged(listener, rank.is_public, replaced);
        let first = chosen.get_or_insert_with(|| own.clone());
        let mut names = first.keys().chain(own.keys());
        if let Some(name) = names.find(|name| first.get(*name) != own.get(*name)) {
            return Err(format!(
                "has two listeners for clients that differ in {name:.60}, and the pods have one. Remove the other"
            ));
        }
    }
    Ok(chosen.unwrap_or_default().into_values().collect())
}

/// The listener for clients, with the user's `settings` in it.
pub fn for_clients(settings: &str) -> String {
    format!(
        r#"listener "tcp" {{
  address = "[::]:{CLIENT_PORT}"
  cluster_address = "[::]:{CLUSTER_PORT}"
  tls_cert_file = "{TLS_DIR}/server.crt"
  tls_key_file = "{TLS_DIR}/server.key"
{settings}}}"#
    )
}

/// A second listener for clients that still speak plain HTTP. Vault ignores the `tls_` ones among the user's `settings`.
pub fn without_tls(settings: &str) -> String {
    format!(
        "\n\nlistener \"tcp\" {{\n  address = \"[::]:{PLAIN_PORT}\"\n  tls_disable = true\n{settings}}}"
    )
}

/// The loopback listener on which the sidecar fetches metrics without a token.
///
/// Only OpenBao can restrict a listener to metrics. For Vault the listener instead refuses any
/// request with a body, and redacts all that the user may have redacted on the public listener.
pub fn for_sidecar(flavor: Flavor) -> String {
    let (limits, only) = match flavor {
        Flavor::Vault => (
            "  redact_addresses = true\n  redact_cluster_name = true\n  redact_version = true\n",
            "",
        ),
        Flavor::OpenBao => ("", "    metrics_only = true\n"),
    };
    format!(
        r#"listener "tcp" {{
  address = "127.0.0.1:{SCRAPE_PORT}"
  tls_cert_file = "{TLS_DIR}/server.crt"
  tls_key_file = "{TLS_DIR}/server.key"
  tls_min_version = "tls13"
  max_request_size = 1
{limits}  telemetry {{
    unauthenticated_metrics_access = true
{only}  }}
}}"#
    )
}

/// How likely a listener is to be the one meant for clients. The fields are compared in order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    is_public: bool,
    has_client_port: bool,
}

/// Ranks a TCP listener, and returns `None` for a Unix socket. A listener with no address ranks as
/// public and on the client port.
fn rank(listener: &Item) -> Result<Option<Rank>, String> {
    let kind = listener.get("type").map(|kind| kind.text().to_lowercase());
    let Some(kind) = kind.or_else(|| listener.label().filter(|_| listener.keys.len() == 2)) else {
        return Err("must write listener as a block with its type, as in listener \"tcp\"".into());
    };
    let address = listener.get("address").map(Item::text).unwrap_or_default();
    let (host, port) = address.rsplit_once(':').unwrap_or((&address, ""));
    let ip = host.trim_matches(['[', ']']).parse::<IpAddr>();
    Ok((kind == "tcp").then(|| Rank {
        is_public: !host.eq_ignore_ascii_case("localhost") && !ip.is_ok_and(|ip| ip.is_loopback()),
        has_client_port: port.is_empty() || port.parse() == Ok(CLIENT_PORT),
    }))
}

/// The listener's settings that are passed on, as lines of HCL by name. The others are added to
/// `replaced`.
fn merged(listener: &Item, is_public: bool, replaced: &mut Replaced) -> BTreeMap<String, String> {
    let mut settings = BTreeMap::<_, String>::new();
    for setting in listener.body() {
        let (name, text) = (setting.name(), setting.text());
        let listens_as_ours =
            |port| text == format!("[::]:{port}") || text == format!("0.0.0.0:{port}");
        let cause = match name.as_str() {
            "type" => continue,
            "address" if listens_as_ours(CLIENT_PORT) => continue,
            "cluster_address" if listens_as_ours(CLUSTER_PORT) => continue,
            "tls_disable" if !setting.is_true() => continue,
            "address" | "cluster_address" => "the pods listen on ports 8200 and 8201",
            "tls_disable" => "TLS is always on",
            "tls_cert_file" | "tls_key_file" => "the certificate is that of spec.TLS",
            name if UNAUTHENTICATED_BLOCKS.contains(&name) && !is_public => {
                "it was meant for loopback only"
            }
            _ => {
                let (keys, value) = (setting.keys.join(" "), setting.written);
                if value.starts_with('{') {
                    *settings.entry(name).or_default() += &format!("  {keys} {value}\n");
                } else {
                    settings.insert(name, format!("  {keys} = {value}\n"));
                }
                continue;
            }
        };
        replaced.add(&format!("listener.{name}"), cause);
    }
    if settings.contains_key("x_forwarded_for_authorized_addrs") {
        settings.entry(NEEDS_HEADER.into()).or_insert_with(|| {
            let cause = "it is false, since probes and pods send no such header";
            replaced.add(&format!("listener.{NEEDS_HEADER}"), cause);
            format!("  {NEEDS_HEADER} = false\n")
        });
    }
    settings
}

/// Refuses a setting that would shut out the probes, the operator or the other pods. Silently
/// dropping it would let in the clients that the user wants to keep out.
fn check(listener: &Item, is_enterprise: bool) -> Result<(), String> {
    const USE_POLICY: &str = "Remove it, and limit the clients with spec.networkPolicy";
    let has_proxy = listener.get("x_forwarded_for_authorized_addrs").is_some();
    for setting in listener.body() {
        let name = setting.name();
        let advice = match (name.as_str(), setting.text().as_str()) {
            ("tls_require_and_verify_client_cert", _) if setting.is_true() => USE_POLICY,
            (NEEDS_HEADER, _) if has_proxy && setting.is_true() => USE_POLICY,
            ("proxy_protocol_behavior", "deny_unauthorized") => "Set it to allow_authorized",
            ("tls_max_version", "tls10" | "tls11") => "Set it to tls12 or tls13",
            // Only Vault Enterprise has namespaces. The other editions ignore this setting.
            ("chroot_namespace", path) if is_enterprise && !path.is_empty() => "Remove it",
            _ => continue,
        };
        return Err(format!(
            "sets {name} in a listener, which would shut out the probes, the operator or the other pods. {advice}"
        ));
    }
    Ok(())
}
