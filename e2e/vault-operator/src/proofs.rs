//! Asks for proofs of a Vault's latest snapshot.

use anyhow::{Context, Result, ensure};
use e2e_harness::eventually;

use crate::Vault;

impl Vault {
    /// Asks for a proof, and waits until `BackupProven` has this reason and `words` in its message.
    pub async fn prove(&self, reason: &str, words: &str) -> Result<()> {
        self.annotate("vault-operator.deckhand/prove", &jiff::Timestamp::now().to_string()).await?;
        eventually(&format!("a proof that says {words}"), async || {
            let status = self.status().await?;
            let mut conditions = status["conditions"].as_array().into_iter().flatten();
            let found = conditions.find(|found| found["type"] == "BackupProven");
            let found = found.with_context(|| status.to_string())?;
            ensure!(
                found["reason"] == reason && found["message"].to_string().contains(words),
                "{found}"
            );
            Ok(())
        })
        .await
    }
}
