//! Gauges for each resource.

use operator_core::{Context, Gauges, Key};

use crate::api::VaultService;
use crate::observe::Observed;

#[derive(Clone)]
pub struct Metrics(Gauges<4>);

impl Metrics {
    pub fn register(cx: &Context) -> anyhow::Result<Self> {
        let gauges = [
            ("deckhand_vault_sealed_pods", "Pods that are sealed or not initialised"),
            ("deckhand_vault_failure_tolerance", "Voters that may fail without an outage"),
            (
                "deckhand_vault_certificate_expiry_timestamp_seconds",
                "When the server certificate ends",
            ),
            ("deckhand_vault_last_snapshot_timestamp_seconds", "When the last snapshot was stored"),
        ];
        Ok(Self(Gauges::register(cx, gauges)?))
    }

    pub fn record(&self, vault: &VaultService, seen: &Observed) {
        let sealed = seen.nodes.iter().filter(|node| node.answers() && !node.is_unsealed()).count();
        let expiry = seen.certificate_end().map(|end| end.as_second() as f64);
        let snapshot = vault.status.as_ref().and_then(|it| it.snapshots.as_ref()?.time.as_ref());
        let snapshot = snapshot.map(|time| time.0.as_second() as f64);
        self.0.set(
            &Key::of(vault),
            [Some(sealed as f64), Some(seen.failure_tolerance() as f64), expiry, snapshot],
        );
    }

    pub fn forget(&self, key: &Key) {
        self.0.forget(key);
    }
}
