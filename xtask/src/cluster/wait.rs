//! Waiting for a condition.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

/// Far above any real wait, so that an overloaded machine is slow and not broken.
const DEADLINE: Duration = Duration::from_secs(600);
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(750);

/// Asks `done` until it says yes or fails. The pauses grow, since asking often starts a program.
pub fn until(what: &str, mut done: impl FnMut() -> Result<bool>) -> Result<()> {
    let (started, mut pause) = (Instant::now(), FIRST_PAUSE);
    while !done()? {
        ensure!(
            started.elapsed() < DEADLINE,
            "gave up after {} s of waiting for {what}",
            DEADLINE.as_secs()
        );
        thread::sleep(pause);
        pause = LONGEST_PAUSE.min(pause * 2);
    }
    Ok(())
}
