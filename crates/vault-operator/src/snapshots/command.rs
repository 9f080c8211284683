//! What runs in a Job: takes a snapshot from the active pod, or gives it one.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::future::join_all;
use operator_core::backup::FILE;
use operator_core::text;
use secrecy::SecretString;
use serde_json::json;
use tokio::fs::File;
use tokio::io::AsyncWriteExt;
use tokio::time::{Instant, sleep};

use super::archive;
use crate::names::{CLIENT_PORT, OPERATOR, TLS_DIR};
use crate::tls::SERVER_CA;
use crate::vault::{ACT, Client};

const POLL: Duration = Duration::from_millis(500);
/// Long enough for an election, or for the restart of a lone pod.
const LEADER_DEADLINE: Duration = Duration::from_mins(1);
const TRANSFER_DEADLINE: Duration = Duration::from_hours(1);
const RESTORE_DEADLINE: Duration = Duration::from_mins(10);

/// How a Job finds its Vault. The credentials come from variables alone.
#[derive(clap::Args)]
pub struct Vault {
    /// A name that Vault's certificate covers
    #[arg(long, env = "DECKHAND_SERVER_NAME")]
    server_name: String,
    /// The name that resolves to all of its pods
    #[arg(long, env = "DECKHAND_POD_DOMAIN")]
    pod_domain: String,
}

impl Vault {
    pub async fn snapshot(&self) -> Result<()> {
        let active = logged_in(&self.await_active().await?).await?;
        let reply = active.within(TRANSFER_DEADLINE).snapshot().await;
        let (mut reply, mut file) =
            (reply.context("cannot take a snapshot")?, File::create(FILE).await?);
        while let Some(bytes) = reply.chunk().await.context("the snapshot was cut off")? {
            file.write_all(&bytes).await?;
        }
        file.flush().await?;
        archive::verify(std::fs::File::open(FILE)?)
    }

    /// Succeeds only once the data has been replaced.
    ///
    /// Vault does that after it has answered, and tells nobody. So an empty policy is written first,
    /// which the snapshot cannot have.
    pub async fn restore(&self, force: bool) -> Result<()> {
        archive::verify(std::fs::File::open(FILE)?).context("nothing was changed")?;
        let active = logged_in(&self.await_active().await?).await?;
        let marker = format!("sys/policies/acl/{OPERATOR}-restore-{}", text::random_token(4));
        active
            .write(&marker, json!({ "policy": "# Goes with the data that a restore replaces." }))
            .await?;
        let sent =
            active.within(TRANSFER_DEADLINE).restore(File::open(FILE).await?.into(), force).await;
        if let Err(error) = sent {
            active.delete(&marker).await.ok();
            return Err(error).context("cannot restore");
        }
        let deadline = Instant::now() + RESTORE_DEADLINE;
        while Instant::now() < deadline {
            // Under other keys it seals itself.
            if active.seal_status().await.is_ok_and(|it| it.sealed) || self.has_lost(&marker).await
            {
                return Ok(());
            }
            sleep(POLL).await;
        }
        bail!("Vault took the snapshot, and did not show its data in time. See the pods' logs")
    }

    async fn has_lost(&self, marker: &str) -> bool {
        let Ok(active) = self.active().await else { return false };
        match logged_in(&active).await {
            Ok(active) => active.read(marker).await.is_err_and(|error| error.is_rejection()),
            Err(error) => error.downcast_ref().is_some_and(crate::vault::Error::is_rejection),
        }
    }

    async fn await_active(&self) -> Result<Client> {
        let deadline = Instant::now() + LEADER_DEADLINE;
        loop {
            match self.active().await {
                Err(_) if Instant::now() < deadline => sleep(POLL).await,
                found => return found,
            }
        }
    }

    /// Asks each pod, since the role labels stand still while the operator is down.
    async fn active(&self) -> Result<Client> {
        let ca = std::fs::read(format!("{TLS_DIR}/{SERVER_CA}"))?;
        let pods = tokio::net::lookup_host((self.pod_domain.as_str(), CLIENT_PORT)).await;
        let ask = async |address| {
            let client = Client::new(&self.server_name, address, &ca)?;
            anyhow::ensure!(client.leader().await?.is_self, "{address} is a standby");
            Ok(client.within(ACT))
        };
        let answers = join_all(pods.context("cannot find the pods")?.map(ask)).await;
        let best = answers.into_iter().reduce(Result::or).context("there is no pod")?;
        best.context("no pod is active")
    }
}

async fn logged_in(client: &Client) -> Result<Client> {
    let variable = |name| std::env::var(name).ok().map(|it| SecretString::from(it.trim()));
    let token = match variable("DECKHAND_ROLE_ID").zip(variable("DECKHAND_SECRET_ID")) {
        Some(login) => client.login(&login).await.context("cannot log in")?,
        None => variable("DECKHAND_ROOT_TOKEN").context("the key Secret holds no login")?,
    };
    Ok(client.with_token(&token))
}
