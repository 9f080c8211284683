//! The cluster's keys, certificates and kubeconfig, new for every cluster.

use std::fs::{self, DirBuilder, OpenOptions};
use std::io::Write;
use std::net::SocketAddr;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::process::Command;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::network::Network;
use super::state::State;
use crate::tools::{Client, output};

pub const KUBECONFIG: &str = "kubeconfig";
pub const CONTEXT: &str = "deckhand";
/// The name under which the API server presents itself to aggregated API servers.
pub const FRONT_PROXY: &str = "front-proxy-client";

/// Writes `pki/` and the kubeconfig, which the user and every component share.
pub fn create(state: &State, client: &Client, network: &Network) -> Result<()> {
    let folder = state.join("pki");
    DirBuilder::new().mode(0o700).create(&folder)?;
    let openssl = |arguments: &str| {
        let mut openssl = Command::new("openssl");
        output(
            openssl
                .args(arguments.split_whitespace())
                .current_dir(&folder)
                .env("PATH", client.path_variable()),
        )
    };
    let certificate = |name: &str, subject: &str, more: &str| {
        openssl(&format!(
            "req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 365 \
             -keyout {name}.key -out {name}.crt -subj {subject} {more}"
        ))
    };
    let issued = |by: &str, usage: &str| {
        format!(
            "-CA {by}.crt -CAkey {by}.key -addext keyUsage=digitalSignature -addext extendedKeyUsage={usage}"
        )
    };

    // The front proxy has an authority of its own: its certificates may speak for any user.
    for name in ["ca", "front-proxy-ca"] {
        let extensions =
            "-addext basicConstraints=critical,CA:true -addext keyUsage=critical,keyCertSign";
        certificate(name, &format!("/CN={name}"), extensions)?;
    }
    let (gateway, service, domain) = (network.gateway(), network.api_service(), &network.domain);
    let names = format!(
        "-addext subjectAltName=IP:{gateway},IP:{service},DNS:kubernetes,DNS:kubernetes.default,\
         DNS:kubernetes.default.svc,DNS:kubernetes.default.svc.{domain}"
    );
    certificate(
        "apiserver",
        "/CN=kube-apiserver",
        &format!("{} {names}", issued("ca", "serverAuth")),
    )?;
    certificate("admin", "/O=system:masters/CN=admin", &issued("ca", "clientAuth"))?;
    certificate(
        FRONT_PROXY,
        &format!("/CN={FRONT_PROXY}"),
        &issued("front-proxy-ca", "clientAuth"),
    )?;
    openssl("genrsa -out service-accounts.key 2048")?;

    let embedded =
        |file: &str| fs::read(folder.join(file)).map(|content| BASE64_STANDARD.encode(content));
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": CONTEXT,
        "contexts": [{"name": CONTEXT, "context": {"cluster": CONTEXT, "user": "admin"}}],
        "clusters": [{"name": CONTEXT, "cluster": {
            "server": format!("https://{}", SocketAddr::new(gateway, 6443)),
            "certificate-authority-data": embedded("ca.crt")?,
        }}],
        "users": [{"name": "admin", "user": {
            "client-certificate-data": embedded("admin.crt")?,
            "client-key-data": embedded("admin.key")?,
        }}],
    });
    let mut file =
        OpenOptions::new().write(true).create_new(true).mode(0o600).open(state.join(KUBECONFIG))?;
    Ok(writeln!(file, "{kubeconfig:#}")?)
}
