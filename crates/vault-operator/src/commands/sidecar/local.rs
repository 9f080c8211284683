//! Reaches the Vault process in this same pod: over loopback, and with signals.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result};
use operator_core::http::{self, Dial, Trust};
use rustix::process::{Pid, Signal, kill_process};

use crate::model::tls::SERVER_CA;
use crate::names::{CLIENT_PORT, SCRAPE_PORT, TLS_DIR};

const SCRAPE_DEADLINE: Duration = Duration::from_secs(10);
/// The longest `timeoutSeconds` that a probe may have. The kubelet enforces the real one.
const PROBE_DEADLINE: Duration = Duration::from_secs(60);
const SCRAPE_LIMIT: usize = 32 << 20;
pub const VAULT: SocketAddr =
    SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), CLIENT_PORT);

/// The liveness probe. Any HTTP answer passes: a rate limit or slow storage can fail every API
/// path, and a restart would cure neither.
pub async fn probe_liveness() -> Result<()> {
    // The certificate is not verified, because an expired one is no reason to restart Vault. The
    // request holds no secret, and the reply is not read.
    let client = Dial { trust: Trust::Anybody, ..Dial::default() }.client(PROBE_DEADLINE)?;
    Ok(client.head(format!("https://{VAULT}/")).send().await.map(drop)?)
}

/// Fetches Vault's metrics from the listener that is reserved for the sidecar.
pub async fn scrape(server_name: &str) -> Result<Vec<u8>> {
    let ca = fs::read(format!("{TLS_DIR}/{SERVER_CA}"))?;
    let pin = Some((server_name, SocketAddr::new(VAULT.ip(), SCRAPE_PORT)));
    let dial = Dial { trust: Trust::Only(&ca), pin, ..Dial::default() };
    let url = format!("https://{server_name}:{SCRAPE_PORT}/v1/sys/metrics?format=prometheus");
    let response = dial.client(SCRAPE_DEADLINE)?.get(url).send().await?.error_for_status()?;
    Ok(http::body(response, SCRAPE_LIMIT).await?)
}

/// Signals the Vault process. The pod's containers share one process namespace.
pub fn signal_vault(signal: Signal) -> Result<()> {
    let server = fs::read_dir("/proc")?.flatten().find_map(|process| {
        let pid = Pid::from_raw(process.file_name().to_str()?.parse().ok()?)?;
        let command = fs::read(process.path().join("cmdline")).ok()?;
        (command.starts_with(b"vault\0server\0") || command.starts_with(b"bao\0server\0"))
            .then_some(pid)
    });
    Ok(kill_process(server.context("Vault is not among the pod's processes")?, signal)?)
}
