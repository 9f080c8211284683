//! Runs beside Vault: has it reload a changed certificate, serves its metrics over plain HTTP, and tells
//! the kubelet and the operator whether the pod is fit to serve.

mod fitness;

use std::fs;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::http::{StatusCode, header};
use axum::routing::get;
pub use fitness::{CHECKED_PATH, Checked, FIT_PATH, Unfit};
use operator_core::http::{self, Dial, Trust};
use rustix::process::{Pid, Signal, kill_process};
use tokio::net::TcpStream;
use tokio::signal::unix::{SignalKind, signal};

use crate::member::Member;
use crate::names::{CLIENT_PORT, METRICS_PORT, SCRAPE_PORT, TLS_DIR};
use crate::tls::{SERVER, SERVER_CA};

const PERIOD: Duration = Duration::from_secs(2);
const SCRAPE_DEADLINE: Duration = Duration::from_secs(10);
const SCRAPE_LIMIT: usize = 32 << 20;
const VAULT: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), CLIENT_PORT);

pub async fn run(pod: Member) -> Result<()> {
    let server_name = pod.server_name.clone();
    let fitness = Arc::new(fitness::Fitness::of((!pod.pod.is_empty()).then(|| pod.clone())));
    let asked = fitness.clone();
    let fit = move || async move {
        match asked.unfit() {
            Some(unfit) => (StatusCode::SERVICE_UNAVAILABLE, serde_json::json!(unfit).to_string()),
            None => (StatusCode::OK, String::new()),
        }
    };
    let listener = operator_core::listen((Ipv6Addr::UNSPECIFIED, METRICS_PORT).into())?;
    let asked = fitness.clone();
    let checked =
        move || async move { serde_json::json!(*operator_core::lock(&asked.checked)).to_string() };
    let metrics = move || async move {
        let (status, body) = match scrape(&server_name).await {
            Ok(body) => (StatusCode::OK, body),
            Err(error) => (StatusCode::BAD_GATEWAY, format!("{error:#}\n").into_bytes()),
        };
        (status, [(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], body)
    };
    let routes = axum::Router::new()
        .route("/metrics", get(metrics))
        .route(FIT_PATH, get(fit))
        .route(CHECKED_PATH, get(checked));
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        served = axum::serve(listener, routes).into_future() => Ok(served?),
        () = follow_certificate() => Ok(()),
        () = fitness.follow_audit(&pod) => Ok(()),
        () = fitness.follow_files() => Ok(()),
        _ = terminate.recv() => Ok(()),
    }
}

/// The liveness probe. Any answer will do, since a quota or a slow storage can fail every path of the API.
pub async fn ask_vault() -> Result<()> {
    // Nothing is sent or believed, and a certificate that has ended is no reason to restart.
    let client = Dial { trust: Trust::Anybody, ..Dial::default() }.client(SCRAPE_DEADLINE)?;
    Ok(client.head(format!("https://{VAULT}/")).send().await.map(drop)?)
}

async fn scrape(server_name: &str) -> Result<Vec<u8>> {
    let ca = fs::read(format!("{TLS_DIR}/{SERVER_CA}"))?;
    let pin = Some((server_name, SocketAddr::new(VAULT.ip(), SCRAPE_PORT)));
    let dial = Dial { trust: Trust::Only(&ca), pin, ..Dial::default() };
    let url = format!("https://{server_name}:{SCRAPE_PORT}/v1/sys/metrics?format=prometheus");
    let response = dial.client(SCRAPE_DEADLINE)?.get(url).send().await?.error_for_status()?;
    Ok(http::body(response, SCRAPE_LIMIT).await?)
}

/// Starts with a reload, because this container may have been down while the certificate changed.
async fn follow_certificate() {
    let mut loaded = None;
    loop {
        // The kubelet swaps the key along with the certificate.
        let mounted = fs::read(format!("{TLS_DIR}/{}", SERVER.0)).ok();
        // Until Vault listens, the signal could end it.
        if mounted != loaded && TcpStream::connect(VAULT).await.is_ok() {
            match signal_vault(Signal::HUP) {
                Ok(()) => {
                    tracing::info!("Had Vault reload its certificate");
                    loaded = mounted;
                }
                Err(error) => tracing::warn!("Cannot have the certificate reloaded: {error:#}"),
            }
        }
        tokio::time::sleep(PERIOD).await;
    }
}

fn signal_vault(signal: Signal) -> Result<()> {
    let server = fs::read_dir("/proc")?.flatten().find_map(|process| {
        let pid = Pid::from_raw(process.file_name().to_str()?.parse().ok()?)?;
        let command = fs::read(process.path().join("cmdline")).ok()?;
        (command.starts_with(b"vault\0server\0") || command.starts_with(b"bao\0server\0"))
            .then_some(pid)
    });
    Ok(kill_process(server.context("Vault is not among the pod's processes")?, signal)?)
}
