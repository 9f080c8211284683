//! The programs of the snapshot and restore Jobs. One downloads a Raft snapshot from the active
//! Vault pod, and the other uploads one.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use flate2::read::GzDecoder;
use futures::future::join_all;
use operator_core::backup::FILE;
use operator_core::text;
use secrecy::SecretString;
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::fs::File;
use tokio::io::AsyncWriteExt;
use tokio::time::{Instant, sleep};

use super::member::connect;
use super::prove::barrier::Sealed;
use crate::client::{CHANGE_TIMEOUT, Client, Error};
use crate::names::{CLIENT_PORT, OPERATOR, SHAMIR};

const POLL: Duration = Duration::from_millis(500);
/// Long enough for an election, or for the restart of a lone pod.
const LEADER_DEADLINE: Duration = Duration::from_mins(1);
const TRANSFER_DEADLINE: Duration = Duration::from_hours(1);
const RESTORE_DEADLINE: Duration = Duration::from_mins(10);

/// How a Job finds its Vault. The credentials come from variables alone.
#[derive(clap::Args)]
pub struct Target {
    /// A name that Vault's certificate covers
    #[arg(long, env = "DECKHAND_SERVER_NAME")]
    server_name: String,
    /// The name that resolves to all of its pods
    #[arg(long, env = "DECKHAND_POD_DOMAIN")]
    pod_domain: String,
}

impl Target {
    pub async fn snapshot(&self) -> Result<()> {
        let active = logged_in(&self.await_active().await?).await?;
        download(&active, Path::new(FILE)).await
    }

    /// Uploads the snapshot, and succeeds only once it has replaced Vault's data.
    ///
    /// Vault answers the upload before it replaces the data, and gives no sign when it has. So this
    /// first writes an empty policy with a random name as a marker. The snapshot cannot contain
    /// that policy, so the data has been replaced once the marker is gone.
    pub async fn restore(&self, force: bool) -> Result<()> {
        verify(std::fs::File::open(FILE)?).context("nothing was changed")?;
        let active = logged_in(&self.await_active().await?).await?;
        // Vault would take such a snapshot by force, and then be unable to open it.
        if force && let Ok(sealed) = Sealed::read(Path::new(FILE)) {
            let seal = sealed.seal_type();
            ensure!(
                (seal != SHAMIR) == active.seal_status().await?.recovery_seal,
                "nothing was changed: the snapshot was taken under the {seal} seal. Restore it into a Vault that has that seal"
            );
        }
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
            // Vault seals itself after a snapshot that was made with other unseal keys.
            if active.seal_status().await.is_ok_and(|status| status.sealed)
                || self.is_marker_gone(&marker).await
            {
                return Ok(());
            }
            sleep(POLL).await;
        }
        bail!("Vault took the snapshot, and did not show its data in time. See the pods' logs")
    }

    /// Whether Vault has lost the marker policy, or rejects our login, as it does after a snapshot
    /// of another Vault.
    async fn is_marker_gone(&self, marker: &str) -> bool {
        let Ok(active) = self.active().await else { return false };
        match logged_in(&active).await {
            Ok(active) => active.read(marker).await.is_err_and(|error| error.is_rejection()),
            Err(error) => error.downcast_ref().is_some_and(Error::is_rejection),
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

    /// Finds the active pod by asking every pod. The role labels are not used, because they go out
    /// of date while the operator is down.
    async fn active(&self) -> Result<Client> {
        let pods = tokio::net::lookup_host((self.pod_domain.as_str(), CLIENT_PORT)).await;
        let ask = async |address| {
            let client = connect(&self.server_name, address)?;
            anyhow::ensure!(client.leader().await?.is_self, "{address} is a standby");
            Ok(client.within(CHANGE_TIMEOUT))
        };
        let answers = join_all(pods.context("cannot find the pods")?.map(ask)).await;
        let best = answers.into_iter().reduce(Result::or).context("there is no pod")?;
        best.context("no pod is active")
    }
}

/// Logs in with the AppRole that the Job was given or, if it has none, uses the root token.
async fn logged_in(client: &Client) -> Result<Client> {
    let variable = |name| std::env::var(name).ok().map(|value| SecretString::from(value.trim()));
    let token = match variable("DECKHAND_ROLE_ID").zip(variable("DECKHAND_SECRET_ID")) {
        Some(login) => client.login(&login).await.context("cannot log in")?,
        None => variable("DECKHAND_ROOT_TOKEN").context("the key Secret holds no login")?,
    };
    Ok(client.with_token(&token))
}

/// Writes a snapshot from the active server to `path`, and checks it.
pub async fn download(active: &Client, path: &Path) -> Result<()> {
    let reply = active.within(TRANSFER_DEADLINE).snapshot().await;
    let mut reply = reply.context("cannot take a snapshot")?;
    let mut file = File::create(path).await?;
    while let Some(bytes) = reply.chunk().await.context("the snapshot was cut off")? {
        file.write_all(&bytes).await?;
    }
    file.flush().await?;
    verify(std::fs::File::open(path)?)
}

const SUMS: &str = "SHA256SUMS";
/// Vault writes this file last into a snapshot's archive. If its seal fails, Vault leaves the file out and reports no
/// error.
const SEALED_SUMS: &str = "SHA256SUMS.sealed";
const SUMS_LIMIT: u64 = 8192;

/// Checks that a Raft snapshot is complete and undamaged. A snapshot is a gzipped tar file whose last entries hold the
/// checksums of the others.
pub fn verify(file: impl Read) -> Result<()> {
    check(file).context("the snapshot is damaged or incomplete")
}

fn check(file: impl Read) -> Result<()> {
    let mut archive = tar::Archive::new(GzDecoder::new(file));
    let mut found = BTreeMap::new();
    let mut sums = String::new();
    let mut sealed = false;
    for member in archive.entries()? {
        let mut member = member?;
        match &*String::from_utf8_lossy(&member.path_bytes()).into_owned() {
            SUMS => _ = member.take(SUMS_LIMIT).read_to_string(&mut sums)?,
            SEALED_SUMS => sealed = member.size() > 0,
            name => {
                let mut hash = Sha256::new();
                io::copy(&mut member, &mut hash)?;
                found.insert(name.to_owned(), hex::encode(hash.finalize()));
            }
        }
    }
    // Read to the end, where gzip verifies its own checksum.
    io::copy(&mut archive.into_inner(), &mut io::sink())?;
    ensure!(sealed, "it lacks {SEALED_SUMS}");
    for name in ["meta.json", "state.bin"] {
        let sum = found.get(name).with_context(|| format!("it lacks {name}"))?;
        let listed = sums.lines().any(|line| line.split_whitespace().eq([sum.as_str(), name]));
        ensure!(listed, "{name} does not match its checksum");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use flate2::write::GzEncoder;

    use super::*;

    fn archive(members: &[(&str, &str)]) -> Vec<u8> {
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Default::default()));
        for (name, content) in members {
            let mut header = tar::Header::new_ustar();
            header.set_size(content.len() as u64);
            archive.append_data(&mut header, name, content.as_bytes()).unwrap();
        }
        archive.into_inner().unwrap().finish().unwrap()
    }

    #[test]
    fn only_a_whole_archive_with_the_right_sums_passes() {
        let sum = |text: &str| hex::encode(Sha256::digest(text));
        let sums = format!("{}  meta.json\n{}  state.bin\n", sum("{}"), sum("data"));
        let mut members =
            [("meta.json", "{}"), ("state.bin", "data"), (SUMS, &sums), (SEALED_SUMS, "x")];
        let whole = archive(&members);
        verify(&*whole).unwrap();
        for length in 0..whole.len() {
            assert!(verify(&whole[..length]).is_err(), "{length} of {} bytes pass", whole.len());
        }
        assert!(verify(&*archive(&members[..3])).is_err());
        members[1].1 = "other";
        assert!(verify(&*archive(&members)).is_err());
    }
}
