//! How long to wait before the next try. The only module that knows the `backoff` crate.

use std::time::Duration;

use backoff::backoff::Backoff;
use tokio::time::Instant;

pub(super) const FIRST_DELAY: Duration = Duration::from_millis(5);
pub(super) const STALLED_DELAY: Duration = Duration::from_secs(300);

/// The delay after `failures` failures in a row: `first`, doubling up to `longest`.
pub(crate) fn doubling(first: Duration, longest: Duration, failures: u32) -> Duration {
    let mut schedule = backoff::ExponentialBackoffBuilder::new()
        .with_initial_interval(first)
        .with_multiplier(2.0)
        .with_randomization_factor(0.0)
        .with_max_interval(longest)
        .with_max_elapsed_time(None)
        .build();
    let delays = (0..failures.clamp(1, 64)).filter_map(|_| schedule.next_backoff());
    delays.last().unwrap_or(longest).min(longest)
}

/// Spaces the retries of all objects, so that a fault they share does not flood the API server.
pub(super) struct Bucket {
    /// When all retries granted so far will have been paid for.
    paid: Instant,
}

impl Bucket {
    const SPACING: Duration = Duration::from_millis(100);
    const BURST: u32 = 100;

    pub fn new() -> Self {
        Self { paid: Instant::now() }
    }

    /// Reserves a retry, and returns how long it must wait.
    pub fn reserve(&mut self) -> Duration {
        let now = Instant::now();
        self.paid = (self.paid.max(now) + Self::SPACING).min(now + STALLED_DELAY);
        (self.paid - now).saturating_sub(Self::SPACING * Self::BURST)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_the_longest() {
        let millis = |failures| doubling(FIRST_DELAY, STALLED_DELAY, failures).as_millis();
        assert_eq!([1, 2, 3, 14, 17, u32::MAX].map(millis), [5, 10, 20, 40_960, 300_000, 300_000]);
    }

    #[tokio::test(start_paused = true)]
    async fn after_a_burst_of_a_hundred_retries_come_ten_a_second() {
        let mut bucket = Bucket::new();
        let waits: Vec<_> = (0..110).map(|_| bucket.reserve().as_millis()).collect();
        assert_eq!((waits[99], waits[100], waits[109]), (0, 100, 1000));
        tokio::time::advance(Duration::from_secs(2)).await;
        assert_eq!(bucket.reserve(), Duration::ZERO);
    }
}
