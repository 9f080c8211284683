//! What the commands in a Raft pod know of their pod, and can ask of the others.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use futures::future::join_all;

use crate::marks::{self, Marks};
use crate::names::{CLIENT_PORT, RECORD_DIR, TLS_DIR};
use crate::tls::SERVER_CA;
use crate::vault::{COMMIT_LAG, Client, Leader};

const LOOKUP_DEADLINE: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Member {
    /// A name that Vault's certificate covers
    #[arg(long, env = "DECKHAND_SERVER_NAME")]
    pub server_name: String,
    /// The name of this pod, if it is a member of Raft
    #[arg(long, default_value = "")]
    pub pod: String,
    /// The domain under which each pod has its name
    #[arg(long, default_value = "")]
    pub pod_domain: String,
    /// The ID of the last recovery
    #[arg(long, default_value = "")]
    pub recovery: String,
}

impl Member {
    pub fn marks(&self) -> Option<Marks> {
        let text = fs::read_to_string(Path::new(RECORD_DIR).join(marks::KEY)).ok()?;
        Marks::read(&text, &self.recovery)
    }

    pub fn client(&self, address: SocketAddr) -> anyhow::Result<Client> {
        let ca = fs::read(Path::new(TLS_DIR).join(SERVER_CA))?;
        Ok(Client::new(&self.server_name, address, &ca)?)
    }

    /// Whether the cluster would have all of its data, and a quorum, without this pod's files.
    ///
    /// `is_running` is whether this pod's own Vault is among those that answer.
    pub async fn is_dispensable(&self, is_running: bool) -> bool {
        let lookup = tokio::net::lookup_host((self.pod_domain.as_str(), CLIENT_PORT));
        let Ok(Ok(addresses)) = tokio::time::timeout(LOOKUP_DEADLINE, lookup).await else {
            return false;
        };
        let pods: Vec<_> = addresses.filter_map(|address| self.client(address).ok()).collect();
        let ask = async || -> Vec<_> {
            join_all(pods.iter().map(Client::leader)).await.into_iter().flatten().collect()
        };
        let before = ask().await;
        tokio::time::sleep(COMMIT_LAG).await;
        hold_the_data(&before, &ask().await, self.marks().as_ref(), usize::from(is_running))
    }
}

/// Whether one pod leads at or past the mark, and a moment later most members have applied what it had.
fn hold_the_data(before: &[Leader], after: &[Leader], marks: Option<&Marks>, own: usize) -> bool {
    let Some(leader) = before.iter().find(|pod| pod.is_self) else { return false };
    let copies = after.iter().filter(|pod| pod.applied >= leader.applied).count();
    let members = marks.map_or(0, |marks| marks.members.len());
    marks.is_none_or(|marks| !marks.mark.is_held() && leader.committed >= marks.index())
        && copies.saturating_sub(own) * 2 > members
}

#[cfg(test)]
mod tests {
    use operator_core::mark::{Hold, Position};

    use super::*;
    use crate::plan::world::marks;

    #[test]
    fn a_copy_is_dispensable_only_beside_a_leader_and_a_majority_that_have_the_data() {
        let pod = |is_self, index| Leader { is_self, committed: index, applied: index };
        let mut marks = marks(100, 3);
        for (name, pods, own, expected) in [
            ("two good copies", vec![pod(true, 120), pod(false, 120)], 0, true),
            ("one of them is its own", vec![pod(true, 120), pod(false, 120)], 1, false),
            ("no leader", vec![pod(false, 120), pod(false, 120)], 0, false),
            ("the follower lags", vec![pod(true, 120), pod(false, 110)], 0, false),
            ("both are behind the mark", vec![pod(true, 90), pod(false, 90)], 0, false),
        ] {
            assert_eq!(hold_the_data(&pods, &pods, Some(&marks), own), expected, "{name}");
        }
        marks.mark.hold = Some(Hold { found: Position::at(1), token: "t".into() });
        let pods = [pod(true, 120), pod(false, 120)];
        assert!(!hold_the_data(&pods, &pods, Some(&marks), 0), "a hold keeps every volume");
    }
}
