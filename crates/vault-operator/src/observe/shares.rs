//! Tests the unseal keys on the active pod, and remembers the result for a while.

use std::time::Duration;

use operator_core::{Key, lock};
use tokio::time::Instant;

use super::{Access, Observed};
use crate::api::VaultService;
use crate::controller::Vaults;
use crate::shares::{self, Fit};
use crate::spec::Split;
use crate::{orders, vault};

const PERIOD: Duration = Duration::from_secs(15);
/// For the test by a rekey, which shows in Vault's log.
const SLOW_PERIOD: Duration = Duration::from_mins(5);

/// The last test of a Vault's shares.
#[derive(Clone)]
pub struct Tested {
    /// The version of the key Secret.
    version: String,
    split: Option<Split>,
    fit: Option<Fit>,
    next: Instant,
}

impl Vaults {
    /// The latest result for the key Secret as it is now.
    pub async fn look_at_shares(&self, vault: &VaultService, seen: &Observed) -> Option<Fit> {
        if !seen.needs_shares(vault) {
            lock(&self.tested).remove(&Key::of(vault));
            return None;
        }
        let split = seen.active().and_then(|node| node.split);
        let last = self.last_test(vault, seen);
        if last.is_none_or(|last| last.split != split || last.next <= Instant::now())
            && let Err(error) = self.test_shares(vault, seen).await
        {
            tracing::debug!("Cannot test the unseal keys: {error}");
        }
        self.last_test(vault, seen)?.fit
    }

    /// Tests now, if a pod is active, and gives the latest result.
    pub async fn test_shares(
        &self,
        vault: &VaultService,
        seen: &Observed,
    ) -> Result<Option<Fit>, vault::Error> {
        let last = self.last_test(vault, seen).and_then(|last| last.fit);
        let may_test = seen.is_raft() || !self.is_dry_run && !orders::is_paused(vault);
        let active = seen.active().filter(|_| may_test && seen.needs_shares(vault));
        let (Some((client, split)), Some(keys)) =
            (active.and_then(|node| node.client.as_ref().zip(node.split)), &seen.keys)
        else {
            return Ok(last);
        };
        let threshold = split.threshold.unsigned_abs() as usize;
        let result = match (shares::select(&keys.shares, threshold), &seen.access) {
            (Err(fit), _) => Ok(fit),
            (Ok(shares), _) if seen.is_raft() => client.try_on_challenge(&shares).await,
            (Ok(shares), Access::Granted(token)) => {
                client.with_token(token).try_on_rekey(&shares).await
            }
            (Ok(shares), _) => client.try_on_rekey(&shares).await,
        };
        let result = match result {
            Err(error) if error.is_rejection() => Ok(Fit::Untestable),
            result => result,
        };
        let pause = match result {
            Ok(Fit::RekeyUnderWay) => Duration::ZERO,
            Ok(Fit::Opens | Fit::Stale) if !seen.is_raft() => SLOW_PERIOD,
            _ => PERIOD,
        };
        let fit = match result {
            Ok(Fit::Untestable) if last.is_some_and(Fit::is_bad) => last,
            Ok(fit) => Some(fit),
            Err(_) => last,
        };
        let version = keys.resource_version.clone();
        let tested = Tested { version, split: Some(split), fit, next: Instant::now() + pause };
        lock(&self.tested).insert(Key::of(vault), tested);
        result.map(|_| fit)
    }

    fn last_test(&self, vault: &VaultService, seen: &Observed) -> Option<Tested> {
        let last = lock(&self.tested).get(&Key::of(vault)).cloned()?;
        (last.version == seen.keys.as_ref()?.resource_version).then_some(last)
    }
}
