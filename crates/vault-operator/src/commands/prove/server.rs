//! Runs a Vault of one node as a child process, on loopback and on storage that starts empty.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::time::{Instant, sleep};

use super::jail;
use crate::client::{Client, Health};
use crate::names::CONFIG_KEY;
use crate::resources::hcl::syntax::quoted;

const POLL: Duration = Duration::from_millis(200);
/// Long enough for a large Vault to load its mounts and identities.
const DEADLINE: Duration = Duration::from_mins(30);

/// A running Vault, which is killed when this is dropped.
pub struct Server {
    command: Command,
    spawn: fn(&mut Command) -> Result<Child>,
    child: Child,
    client: Client,
}

impl Server {
    /// A Vault with the Shamir seal, which can open no connection and has none of this process's variables.
    pub async fn jailed(program: &Path, folder: &Path) -> Result<Self> {
        let mut command = Command::new(program);
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        Self::start(command, jail::spawn, folder, "").await
    }

    /// A Vault with this seal stanza, and the network and variables that the seal needs. It must never get data.
    pub async fn with_seal(program: &Path, folder: &Path, seal: &str) -> Result<Self> {
        Self::start(Command::new(program), |command| Ok(command.spawn()?), folder, seal).await
    }

    async fn start(
        mut command: Command,
        spawn: fn(&mut Command) -> Result<Child>,
        folder: &Path,
        seal: &str,
    ) -> Result<Self> {
        let free = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
        let (api, cluster) = (free()?.local_addr()?, free()?.local_addr()?);
        let path = quoted(&folder.to_string_lossy());
        let config = format!(
            r#"disable_mlock = true
listener "tcp" {{
  address = "{api}"
  cluster_address = "{cluster}"
  tls_disable = true
  max_request_size = -1
  max_request_duration = "1h"
  http_read_timeout = "1h"
}}
storage "raft" {{
  path = {path}
  performance_multiplier = 1
}}
{seal}"#
        );
        fs::create_dir_all(folder)?;
        fs::write(folder.join(CONFIG_KEY), config)?;
        command.args(["server", "-config"]).arg(folder.join(CONFIG_KEY)).env("HOME", folder);
        // The addresses are variables, because those of Vault's own pods would override the file.
        command.env("VAULT_API_ADDR", format!("http://{api}"));
        command.env("VAULT_CLUSTER_ADDR", format!("https://{cluster}"));
        let client = Client::on_loopback(api.port())?.within(DEADLINE);
        let mut server = Self { child: spawn(&mut command)?, command, spawn, client };
        server.until("start", |_| true).await?;
        Ok(server)
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    pub async fn restart(&mut self) -> Result<()> {
        self.child.kill()?;
        self.child.wait()?;
        self.child = (self.spawn)(&mut self.command)?;
        self.until("restart", |_| true).await.map(drop)
    }

    /// Waits until Vault's health is as wanted. `goal` completes "Vault does not ...".
    pub async fn until(&mut self, goal: &str, is_reached: fn(&Health) -> bool) -> Result<Health> {
        let deadline = Instant::now() + DEADLINE;
        while Instant::now() < deadline {
            if let Some(end) = self.child.try_wait().context("cannot watch Vault")? {
                bail!("Vault does not {goal}, and ends with {end}. See the pod's log");
            }
            match self.client.health().await {
                Ok(health) if is_reached(&health) => return Ok(health),
                _ => sleep(POLL).await,
            }
        }
        bail!("Vault does not {goal} in time. See the pod's log")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
