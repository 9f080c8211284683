//! One round over all items. A long configuration takes several passes for it, each within the
//! deadline of a reconcile. It is only kept in memory: without it, the round starts again.

use std::time::Duration;

use operator_core::{Failure, Outcome};

use super::findings::Findings;
use super::{APPLYING, CHECKING, NOT_CONFIGURED};

const NEXT_PASS: Duration = Duration::from_millis(200);

#[derive(Debug, Default)]
pub struct Sweep {
    pub generation: Option<i64>,
    /// The position of the item at which the next pass starts.
    pub next: usize,
    /// The checksum of the values from Secrets in the last pass.
    pub sources: u64,
    pub findings: Findings,
    /// Whether something has changed, so that another round must follow.
    pub is_outdated: bool,
    /// Whether Vault has refused something that may work at once if it is tried again.
    pub has_failed: bool,
}

pub fn again(reason: &'static str) -> Outcome {
    Outcome::waiting(reason, "Applying spec.configuration to Vault").recheck(NEXT_PASS).silent()
}

impl Sweep {
    /// Ends a pass that did not get to the item at `next`.
    pub fn pause(&mut self, next: usize) -> Outcome {
        self.next = next;
        self.findings.tidy();
        again(if self.is_outdated { APPLYING } else { CHECKING })
    }

    /// Ends the round. `is_declared` is whether there is a `spec.configuration`.
    pub fn finish(mut self, is_declared: bool) -> Result<Outcome, Failure> {
        const APPLIED: &str = "Vault is configured as spec.configuration says";
        if self.is_outdated {
            return Ok(again(APPLYING));
        }
        self.findings.tidy();
        let message = self.findings.message();
        let outcome = match self.findings.faults.is_empty() {
            // Each pause resets the backoff, so a round of several passes would be retried without rest.
            false if self.has_failed && self.next == 0 => {
                return Err(Failure::transient("ItemsFailed", message));
            }
            false => return Err(Failure::terminal("ItemsFailed", message)),
            true if !is_declared => Outcome::done(NOT_CONFIGURED, "There is no spec.configuration"),
            true if message.is_empty() => Outcome::done("Applied", APPLIED),
            true => Outcome::done("Applied", format!("{APPLIED}. {message}")),
        };
        Ok(outcome.silent())
    }
}
