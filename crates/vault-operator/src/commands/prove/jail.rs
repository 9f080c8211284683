//! Starts a program that can answer connections but open none, whatever the cluster's network allows.
//!
//! The jail is a seccomp filter, which any process may put on itself with no privilege, and which its children
//! inherit and cannot remove.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, TcpListener, TcpStream, UdpSocket};
use std::process::{Child, Command};

use anyhow::{Context, Result, anyhow, ensure};
use seccompiler::SeccompCmpOp::{MaskedEq, Ne};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter, SeccompRule,
};

/// The bits of `socket`'s second argument that are the type. The others are flags.
const TYPE_MASK: u64 = 0xf;

/// Starts the program in the jail. Nothing is started unless the jail is seen to hold.
pub fn spawn(command: &mut Command) -> Result<Child> {
    inside(|| Ok(command.spawn()?)).context("cannot start Vault with no network")
}

/// Runs `work` on a thread of its own, since the filter applies to one thread and this process must keep its network.
fn inside<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let jailed = || {
        seccompiler::apply_filter(&filter()?)?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let holds = is_denied(TcpStream::connect(listener.local_addr()?))
            && is_denied(UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)));
        ensure!(holds, "the kernel does not enforce the seccomp filter");
        work()
    };
    std::thread::scope(|scope| scope.spawn(jailed).join()).map_err(|_| anyhow!("it panicked"))?
}

fn is_denied<T>(result: io::Result<T>) -> bool {
    result.is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
}

/// Denies `connect`, and the three ways to send without it: a socket that is no stream, TCP Fast Open, and io_uring.
fn filter() -> Result<BpfProgram> {
    let argument = |at, test, value: i32| {
        SeccompCondition::new(at, SeccompCmpArgLen::Dword, test, value.unsigned_abs().into())
    };
    // Netlink stays open, because it is how a program lists its own network interfaces.
    let not_a_stream =
        (0..=TYPE_MASK as i32).filter(|type_| *type_ != libc::SOCK_STREAM).map(|type_| {
            SeccompRule::new(vec![
                argument(0, Ne, libc::AF_NETLINK)?,
                argument(1, MaskedEq(TYPE_MASK), type_)?,
            ])
        });
    let fast_open = |flags_at| {
        let flag = libc::MSG_FASTOPEN;
        let is_set = argument(flags_at, MaskedEq(flag.unsigned_abs().into()), flag)?;
        SeccompRule::new(vec![is_set]).map(|rule| vec![rule])
    };
    let denied = BTreeMap::from([
        (libc::SYS_connect, Vec::new()),
        (libc::SYS_io_uring_setup, Vec::new()),
        (libc::SYS_socket, not_a_stream.collect::<Result<_, _>>()?),
        (libc::SYS_sendto, fast_open(3)?),
        (libc::SYS_sendmsg, fast_open(2)?),
        (libc::SYS_sendmmsg, fast_open(3)?),
    ]);
    let denial = SeccompAction::Errno(libc::EPERM.unsigned_abs());
    let machine = std::env::consts::ARCH.try_into()?;
    Ok(SeccompFilter::new(denied, SeccompAction::Allow, denial, machine)?.try_into()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jailed_program_connects_to_nothing_while_its_parent_still_can() {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let script =
            format!("exec 3<>/dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port());
        let mut dial = Command::new("bash");
        dial.args(["-c", &script]).env("LC_ALL", "C").stderr(std::process::Stdio::piped());
        let jailed = spawn(&mut dial).unwrap().wait_with_output().unwrap();
        assert!(String::from_utf8_lossy(&jailed.stderr).contains("Operation not permitted"));
        assert!(dial.status().unwrap().success());
    }
}
