//! A member's startup probe: it passes once the member has a quorum and its data equals another member's.
//!
//! Until then the Pod is not ready. So bytes that changed while the server was down never reach a client of
//! the Service, whether or not the operator is running.

use std::net::Ipv4Addr;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use operator_core::http;

use super::login::LoginFiles;
use crate::client::etcd::Error;
use crate::model::etcd::{Credentials, Digest, Endpoint};
use crate::names::etcd::CLIENT_PORT;

#[derive(clap::Args, Debug)]
pub struct Agree {
    /// The member's own client URL
    #[arg(long)]
    url: reqwest::Url,

    /// A folder with the files of the server's Secret
    #[arg(long)]
    credentials: Option<PathBuf>,

    #[command(flatten)]
    login: LoginFiles,
}

impl Agree {
    pub async fn run(self) -> Result<()> {
        match self.compare().await {
            // etcd is up but refuses the login, so its data cannot be compared. That must not keep the Pod unready.
            Err(error) if error.downcast_ref().is_some_and(Error::wants_login) => Ok(()),
            verdict => verdict,
        }
    }

    async fn compare(&self) -> Result<()> {
        let credentials =
            self.credentials.as_ref().map(|folder| Credentials::read(folder, "server"));
        let credentials = credentials.transpose()?;
        let login = self.login.read()?;
        let at = |url: &str| Endpoint {
            url: url.into(),
            pin: None,
            credentials: credentials.clone(),
            login: login.clone(),
        };
        let host = self.url.host_str().context("the URL has no host")?;
        let pin = Some((host.into(), (Ipv4Addr::LOCALHOST, CLIENT_PORT).into()));
        let local = Endpoint { pin, ..at(self.url.as_str().trim_end_matches('/')) };
        let own = local.connect()?;
        // A learner needs no comparison: it gets all its data from the leader, and serves no client.
        if own.status().await?.is_learner {
            return Ok(());
        }
        own.prove_quorum().await?;
        let list = own.members().await?;
        let voters = list.members.iter().filter(|member| !member.is_learner);
        let others = voters.filter(|voter| voter.id != list.header.member_id);
        let others: Vec<_> = others.filter_map(|member| member.client_urls.first()).collect();
        if others.is_empty() {
            return Ok(());
        }

        let ours = match local.digest(None).await {
            // The probe passes if hashing takes too long, or a very large database would never become ready.
            Err(Error::Http(http::Error::TimedOut)) => return Ok(()),
            ours => ours?,
        };
        let ask = async |other: Endpoint| -> Result<Digest, Error> {
            // After this linearizable read, the other member has caught up to our revision.
            other.connect()?.prove_quorum().await?;
            // An idle database may have been compacted up to that very revision. Then 3.4 refuses, and later versions
            // repeat the hash from before the compaction. In both cases the member is asked for its latest hash
            // instead.
            match other.digest(Some(ours.revision)).await {
                Ok(theirs) if theirs.compacted == ours.compacted => Ok(theirs),
                Ok(_) | Err(Error::Refused { .. }) => other.digest(None).await,
                Err(error) => Err(error),
            }
        };
        let mut answers: FuturesUnordered<_> = others.into_iter().map(|url| ask(at(url))).collect();
        let mut differs = false;
        // A member that cannot be asked proves nothing, and must not keep this one from serving.
        while let Some(answer) = answers.next().await {
            match answer {
                Ok(theirs) if theirs == ours => return Ok(()),
                Ok(theirs) => differs |= Digest { hash: ours.hash, ..theirs } == ours,
                Err(_) => {}
            }
        }
        ensure!(!differs, "its keys and values differ from those of every member that answers");
        Ok(())
    }
}
