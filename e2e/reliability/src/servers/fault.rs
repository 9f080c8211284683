//! What happens to the servers, their disks and their nodes.

use std::fmt::{self, Display};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use e2e_harness::{Disk, DiskCopy, LIMITED_CLASS, Namespace, crash, exhaust_memory, nodes};
use futures::future::try_join_all;
use serde_json::json;

use super::database::Needs;

/// Which servers of each group are struck. The leader always is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Share {
    One,
    Most,
    All,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The nodes lose their power, and boot.
    Power(Share),
    /// All nodes lose their power, and boot with most disks emptied.
    PowerAndEmpty,
    /// The kernel kills every server for want of memory.
    Memory,
    /// No room is left on the disks.
    Full(Share),
    /// The servers crash, and start on emptied disks.
    Empty(Share),
    /// They start on copies from before the mark.
    Old(Share),
    /// They start with the files whose names end like this cut in half. No ending stands for every file.
    Truncate(Share, &'static str),
    /// They start with bytes changed in such files.
    Corrupt(Share, &'static str),
}

/// One server as it was before the fault.
pub struct Server {
    pub pod: String,
    pub node: String,
    pub disk: Disk,
    /// Its place in its group, with the leader at 0, and the size of that group.
    pub rank: (usize, usize),
    /// For [`Fault::Old`].
    pub copy: Option<DiskCopy>,
}

/// The servers of one database.
pub struct Site {
    pub ns: Namespace,
    pub servers: Vec<Server>,
}

impl Site {
    pub fn struck(&self, share: Share) -> impl Iterator<Item = &Server> {
        self.servers.iter().filter(move |Server { rank: (place, of), .. }| match share {
            Share::One => *place == 0,
            Share::Most => *place <= of / 2,
            Share::All => true,
        })
    }

    fn pods(&self, share: Share) -> Vec<&str> {
        self.struck(share).map(|server| server.pod.as_str()).collect()
    }
}

impl Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, file) = match *self {
            Self::Power(_) => ("power", ""),
            Self::PowerAndEmpty => ("power-and-blank", ""),
            Self::Memory => ("memory", ""),
            Self::Full(_) => ("full", ""),
            Self::Empty(_) => ("empty", ""),
            Self::Old(_) => ("old", ""),
            Self::Truncate(_, file) => ("truncate", file),
            Self::Corrupt(_, file) => ("corrupt", file),
        };
        let share = format!("{:?}", self.share()).to_lowercase();
        write!(
            f,
            "{}",
            format!("{name}-{share}-{}", file.trim_start_matches('.')).trim_end_matches('-')
        )
    }
}

impl Fault {
    /// Every fault, for a server with these data files.
    pub fn all(files: &[&'static str]) -> Vec<Self> {
        use Share::{All, Most, One};
        let mut all = vec![Self::Old(All), Self::Truncate(All, ""), Self::Corrupt(All, "")];
        all.extend([Self::Empty(All), Self::Empty(Most), Self::Empty(One), Self::Old(One)]);
        all.extend([Self::Memory, Self::Full(One), Self::Full(All)]);
        all.extend(files.iter().flat_map(|it| [Self::Truncate(One, it), Self::Corrupt(One, it)]));
        all.extend([Self::Power(One), Self::Power(All), Self::PowerAndEmpty]);
        all
    }

    pub fn share(self) -> Share {
        match self {
            Self::Power(share)
            | Self::Full(share)
            | Self::Empty(share)
            | Self::Old(share)
            | Self::Truncate(share, _)
            | Self::Corrupt(share, _) => share,
            Self::PowerAndEmpty => Share::Most,
            Self::Memory => Share::All,
        }
    }

    pub fn cuts_power(self) -> bool {
        matches!(self, Self::Power(_) | Self::PowerAndEmpty)
    }

    /// Whether enough is left that stopping would be a false alarm.
    pub fn must_be_survived(self) -> bool {
        matches!(self, Self::Power(_) | Self::Memory) || self.share() == Share::One
    }

    /// Whether only the mark can tell what is lost, so that it must have caught up with the data first.
    pub fn needs_mark(self) -> bool {
        !self.must_be_survived() && !matches!(self, Self::Full(_))
    }

    pub fn needs(self) -> Needs {
        let limits = json!({ "requests": { "memory": "32Mi" }, "limits": { "memory": "384Mi" } });
        Needs {
            volumes: matches!(self, Self::Full(_)).then_some((LIMITED_CLASS, "256Mi")),
            resources: (self == Self::Memory).then_some(limits),
        }
    }

    /// Returns once the servers are free to start again.
    pub async fn strike(self, sites: &[Site]) -> Result<()> {
        if !self.cuts_power() {
            return try_join_all(sites.iter().map(|site| self.strike_pods(site))).await.map(drop);
        }
        let first = sites.first().context("there is no database")?;
        let leader = first.servers.first().context("it has no server")?;
        let nodes = match self {
            Self::Power(Share::One) => vec![leader.node.as_str()],
            _ => vec!["node1", "node2", "node3"],
        };
        nodes::while_all_stopped(first.ns.cluster(), &nodes, async || {
            try_join_all(sites.iter().map(|site| self.damage(site))).await.map(drop)
        })
        .await
    }

    async fn strike_pods(self, site: &Site) -> Result<()> {
        // The good copy among lost ones restarts too, so that it has only its disk to go by.
        let pods = site.pods(if self.share() == Share::One { Share::One } else { Share::All });
        match self {
            Self::Full(_) => self.damage(site).await,
            Self::Memory => {
                try_join_all(pods.iter().map(|pod| exhaust_memory(&site.ns, pod))).await.map(drop)
            }
            _ => crash(&site.ns, &pods, async || self.damage(site).await).await,
        }
    }

    async fn damage(self, site: &Site) -> Result<()> {
        let mut damaged = 0;
        for Server { disk, copy, .. } in site.struck(self.share()) {
            let mut files = |ending: &str| {
                let mut files = disk.files()?;
                files.retain(|file| file.to_string_lossy().ends_with(ending));
                damaged += files.len();
                anyhow::Ok::<Vec<PathBuf>>(files)
            };
            match self {
                Self::Power(_) | Self::Memory => {}
                Self::Full(_) => disk.fill()?,
                Self::Empty(_) | Self::PowerAndEmpty => disk.empty()?,
                Self::Old(_) => disk.put_back(copy.as_ref().context("it has no copy")?).await?,
                Self::Truncate(_, end) => {
                    files(end)?.iter().try_for_each(|it| disk.truncate(it))?
                }
                Self::Corrupt(_, end) => files(end)?.iter().try_for_each(|it| disk.corrupt(it))?,
            }
        }
        let aims_at_files = matches!(self, Self::Truncate(..) | Self::Corrupt(..));
        ensure!(damaged > 0 || !aims_at_files, "no server has such a file");
        Ok(())
    }
}
