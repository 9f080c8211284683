//! Checks on the active pod whether the stored unseal keys are still the right ones, and caches the result.
//!
//! After `vault operator rekey` they are not, and a pod that the operator restarted would stay sealed.
//!
//! The key Secret is the Secret that holds the unseal keys.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use operator_core::{Key, lock};
use tokio::time::Instant;

use crate::client::{Client, Error};
use crate::cluster::observed::{Access, Observed};
use crate::model::{KeyCheck, Spec, Split, shares};

const PERIOD: Duration = Duration::from_secs(15);
/// On etcd the check starts and cancels a rekey, which shows in Vault's log, so it is repeated less often.
const REKEY_PERIOD: Duration = Duration::from_mins(5);

#[derive(Clone, Default)]
pub struct KeyChecks {
    last: Arc<Mutex<HashMap<Key, LastCheck>>>,
}

#[derive(Clone)]
struct LastCheck {
    /// The `resourceVersion` of the key Secret that was checked.
    version: String,
    split: Split,
    result: Option<KeyCheck>,
    repeat_at: Instant,
}

impl KeyChecks {
    /// Fills in the result for the key Secret as it is now, and whether that is too old.
    ///
    /// On Raft an old result is renewed at once, since that check only reads. On etcd the plan decides when.
    pub async fn observe(&self, spec: &Spec, seen: &mut Observed) {
        if !seen.needs_shares(spec) {
            return self.forget(&spec.names.key());
        }
        let split = seen.active().and_then(|node| node.split);
        let last = self.last(spec, seen);
        seen.key_check_is_due =
            last.is_none_or(|last| Some(last.split) != split || last.repeat_at <= Instant::now());
        if seen.key_check_is_due && seen.is_raft() {
            self.renew(spec, seen).await;
        }
        seen.key_check = self.last(spec, seen).and_then(|last| last.result);
    }

    /// Checks at once. An error is only logged, and the last result then stands.
    pub async fn renew(&self, spec: &Spec, seen: &Observed) {
        if let Err(error) = self.check(spec, seen).await {
            tracing::debug!("Cannot test the unseal keys: {error}");
        }
    }

    /// Checks at once. If no pod is active, it returns the cached result.
    pub async fn check(&self, spec: &Spec, seen: &Observed) -> Result<Option<KeyCheck>, Error> {
        let last = self.last(spec, seen).and_then(|last| last.result);
        let active = seen.active().and_then(|node| node.address.as_ref().zip(node.split));
        let (Some((address, split)), Some(keys)) = (active, &seen.keys) else { return Ok(last) };
        let client = Client::connect(address)?;
        let threshold = split.threshold.unsigned_abs() as usize;
        let answer = match (shares::select(&keys.shares, threshold), &seen.access) {
            (Err(result), _) => Ok(result),
            (Ok(shares), _) if seen.is_raft() => client.try_on_challenge(&shares).await,
            (Ok(shares), Access::Granted(token)) => {
                client.with_token(token).try_on_rekey(&shares).await
            }
            (Ok(shares), _) => client.try_on_rekey(&shares).await,
        };
        let answer = match answer {
            Err(error) if error.is_rejection() => Ok(KeyCheck::Untestable),
            answer => answer,
        };
        let pause = match answer {
            Ok(KeyCheck::RekeyUnderWay) => Duration::ZERO,
            Ok(KeyCheck::Opens | KeyCheck::Stale) if !seen.is_raft() => REKEY_PERIOD,
            _ => PERIOD,
        };
        // Keys that were found to be wrong count as wrong until a check shows otherwise.
        let result = match answer {
            Ok(KeyCheck::Untestable) if last.is_some_and(KeyCheck::is_bad) => last,
            Ok(result) => Some(result),
            Err(_) => last,
        };
        let version = keys.resource_version.clone();
        let check = LastCheck { version, split, result, repeat_at: Instant::now() + pause };
        lock(&self.last).insert(spec.names.key(), check);
        answer.map(|_| result)
    }

    pub fn forget(&self, vault: &Key) {
        lock(&self.last).remove(vault);
    }

    /// The cached check, unless the key Secret has changed since.
    fn last(&self, spec: &Spec, seen: &Observed) -> Option<LastCheck> {
        let last = lock(&self.last).get(&spec.names.key()).cloned()?;
        (last.version == seen.keys.as_ref()?.resource_version).then_some(last)
    }
}
