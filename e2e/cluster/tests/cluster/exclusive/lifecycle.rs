//! `up` and `down` leave the host as it was. These start clusters of their own.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;
use tempfile::TempDir;

use crate::fixtures::path_from;

/// A place for a second cluster, which is removed even if the test fails.
struct Site {
    xtask: PathBuf,
    parent: TempDir,
}

impl Site {
    /// Beside the running cluster, where images can be linked instead of copied.
    fn new() -> Result<Self> {
        let running = path_from("DECKHAND_CLUSTER_DIR")?;
        let parent = TempDir::new_in(running.parent().context("the cluster is in the root")?)?;
        Ok(Self { xtask: path_from("DECKHAND_XTASK")?, parent })
    }

    fn folder(&self) -> PathBuf {
        self.parent.path().join("new/cluster")
    }

    fn command(&self, verb: &str) -> Command {
        let mut command = Command::new(&self.xtask);
        command.args(["cluster", verb]).env("DECKHAND_CLUSTER_DIR", self.folder());
        command
    }

    /// Runs `up` in a process group of its own, as a shell does, until its nodes are starting.
    fn start_up(&self) -> Result<Child> {
        let mut up = self.command("up").process_group(0).stderr(Stdio::piped()).spawn()?;
        let mut said = String::new();
        let mut progress = BufReader::new(up.stderr.as_mut().context("no output")?);
        while !said.ends_with("Waiting for the nodes\n") {
            ensure!(progress.read_line(&mut said)? > 0, "up ended early:\n{said}");
        }
        Ok(up)
    }

    /// The cluster's cgroups. Each of its processes is in them, and only an empty one can be removed.
    fn cgroups(&self) -> Result<Vec<PathBuf>> {
        let record = fs::read(self.folder().join("deckhand-cluster.json"))?;
        let mut record: Value = serde_json::from_slice(&record)?;
        let cgroups: Vec<PathBuf> = serde_json::from_value(record["cgroups"].take())?;
        ensure!(!cgroups.is_empty() && cgroups.iter().all(|it| it.exists()), "{cgroups:?}");
        Ok(cgroups)
    }

    fn assert_gone(&self, cgroups: &[PathBuf]) -> Result<()> {
        let files = fs::read_dir(self.parent.path())?.map(|entry| Ok(entry?.path()));
        let mut left = files.collect::<Result<Vec<_>>>()?;
        left.extend(cgroups.iter().filter(|group| group.exists()).cloned());
        ensure!(left.is_empty(), "left behind: {left:?}");
        Ok(())
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        let _ = self.command("down").output();
    }
}

/// The mounts, network devices and forwarding that this process sees.
fn surroundings() -> Result<Vec<String>> {
    let mut seen = vec![fs::read_to_string("/proc/self/mountinfo")?];
    let devices = fs::read_to_string("/proc/self/net/dev")?;
    seen.extend(devices.lines().filter_map(|line| Some(line.split_once(':')?.0.to_owned())));
    seen.push(fs::read_to_string("/proc/sys/net/ipv4/ip_forward")?);
    Ok(seen)
}

#[test]
fn down_leaves_nothing_behind() -> Result<()> {
    let (site, before) = (Site::new()?, surroundings()?);
    let up = site.start_up()?.wait_with_output()?;
    assert!(up.status.success(), "{up:?}");
    let cgroups = site.cgroups()?;
    assert_eq!(surroundings()?, before);
    assert!(!site.command("up").status()?.success());
    assert!(site.command("status").status()?.success());

    assert!(site.command("down").status()?.success());
    assert!(!site.command("status").status()?.success());
    assert_eq!(surroundings()?, before);
    site.assert_gone(&cgroups)
}

#[test]
fn ctrl_c_during_up_leaves_nothing_behind() -> Result<()> {
    let site = Site::new()?;
    let up = site.start_up()?;
    let cgroups = site.cgroups()?;
    kill_process_group(Pid::from_child(&up), Signal::INT)?;
    let up = up.wait_with_output()?;
    assert!(String::from_utf8_lossy(&up.stderr).contains("interrupted"), "{up:?}");
    assert!(!up.status.success());
    site.assert_gone(&cgroups)
}

#[test]
fn up_names_all_that_is_missing_and_changes_nothing() -> Result<()> {
    let site = Site::new()?;
    let empty = site.parent.path();
    let up = site.command("up").env("PATH", empty).env("DECKHAND_CACHE_DIR", empty).output()?;
    let said = String::from_utf8_lossy(&up.stderr);
    assert!(!up.status.success());
    assert!(said.contains("micromamba on PATH") && said.contains("apt-get and dpkg-deb"), "{said}");
    site.assert_gone(&[])
}
