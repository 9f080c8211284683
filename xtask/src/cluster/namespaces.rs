//! Making and entering Linux namespaces.
//!
//! A namespace belongs to a thread and passes to its children, so a short-lived thread starts a process in other
//! namespaces without moving the caller.

use std::fs::File;
use std::os::fd::AsFd;
use std::process::{Child, Command};
use std::thread;

use anyhow::{Context, Result, anyhow};
use rustix::thread::{LinkNameSpaceType, UnshareFlags, move_into_link_name_space};

use super::process::Process;

#[expect(deprecated, reason = "it is unsound only with the FILES flag, which nothing here passes")]
pub fn unshare(flags: UnshareFlags) -> Result<()> {
    rustix::thread::unshare(flags).context("cannot create namespaces")
}

/// Starts `command` as the first process of a machine of its own: mounts, network, host name, IPC and process ids.
pub fn spawn_isolated(command: &mut Command) -> Result<Child> {
    use UnshareFlags as Flag;
    on_own_thread(|| {
        unshare(Flag::NEWNS | Flag::NEWNET | Flag::NEWUTS | Flag::NEWIPC | Flag::NEWPID)?;
        command.spawn().with_context(|| format!("cannot run {}", command.get_program().display()))
    })
}

/// Moves the calling thread onto the network of `process`.
pub fn enter_network(process: &Process) -> Result<()> {
    enter(process, "ns/net", LinkNameSpaceType::Network)
}

/// Does `work` with the files and the network of `process`.
pub fn within<T: Send>(process: &Process, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    on_own_thread(|| {
        enter_network(process)?;
        // Threads share their root folder until told otherwise.
        unshare(UnshareFlags::FS)?;
        enter(process, "ns/mnt", LinkNameSpaceType::Mount)?;
        work()
    })
}

fn enter(process: &Process, name: &str, kind: LinkNameSpaceType) -> Result<()> {
    let context = "cannot enter the cluster, which needs root";
    let namespace = File::open(process.path(name)).context(context)?;
    move_into_link_name_space(namespace.as_fd(), Some(kind)).context(context)
}

fn on_own_thread<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    thread::scope(|scope| scope.spawn(work).join().map_err(|_| anyhow!("a thread panicked"))?)
}
