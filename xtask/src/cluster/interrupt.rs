//! Puts off Ctrl-C until there has been a chance to clean up.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Once};

use anyhow::{Result, ensure};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;

static RECEIVED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
/// A handler cannot be taken back, so ours imitates the default action while this is set.
static FATAL: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| Arc::new(AtomicBool::new(true)));

/// While one lives, SIGINT, SIGTERM and SIGHUP only make [`check`] fail. Guards nest.
#[must_use]
pub struct Guard {
    was_fatal: bool,
}

pub fn defer() -> Result<Guard> {
    static INSTALL: Once = Once::new();
    let mut installed = Ok(());
    INSTALL.call_once(|| {
        installed = [SIGINT, SIGTERM, SIGHUP].into_iter().try_for_each(|signal| {
            flag::register_conditional_default(signal, Arc::clone(&FATAL))?;
            flag::register(signal, Arc::clone(&RECEIVED)).map(drop)
        });
    });
    installed?;
    Ok(Guard { was_fatal: FATAL.swap(false, Ordering::SeqCst) })
}

impl Drop for Guard {
    fn drop(&mut self) {
        FATAL.store(self.was_fatal, Ordering::SeqCst);
    }
}

/// Fails once a signal has been put off.
pub fn check() -> Result<()> {
    ensure!(!RECEIVED.load(Ordering::SeqCst), "interrupted");
    Ok(())
}
