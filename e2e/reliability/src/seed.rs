//! Random choices that can be made again.

use anyhow::{Context, Result};
use rand::SeedableRng;
use rand::rngs::StdRng;

const VARIABLE: &str = "DECKHAND_SEED";

/// A source that starts from `DECKHAND_SEED`, or else from `default`. It prints which.
pub fn seeded(default: u64) -> Result<StdRng> {
    let seed = match std::env::var(VARIABLE) {
        Ok(text) => text.parse().with_context(|| format!("{VARIABLE} is not a number"))?,
        Err(_) => default,
    };
    println!("  {VARIABLE}={seed}");
    Ok(StdRng::seed_from_u64(seed))
}
