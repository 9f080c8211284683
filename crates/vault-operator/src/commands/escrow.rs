//! The program that hands the encrypted keys to a snapshot Job, which stores them beside the snapshot.

use anyhow::Result;
use operator_core::backup::ESCROW_FILE;

use crate::resources::ESCROW_VARIABLES;

pub async fn copy() -> Result<()> {
    match ESCROW_VARIABLES.into_iter().find_map(|name| std::env::var(name).ok()) {
        Some(encrypted) => tokio::fs::write(ESCROW_FILE, format!("{}\n", encrypted.trim())).await?,
        // A snapshot without its keys is better than none, and the condition `KeysEscrowed` says what is wrong.
        None => {
            tracing::warn!("The key Secret holds no encrypted keys to store beside the snapshot")
        }
    }
    Ok(())
}
