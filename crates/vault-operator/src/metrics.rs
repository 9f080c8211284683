//! The Prometheus gauges that the operator exports for each Vault.

use operator_core::backup::ProofMetrics;
use operator_core::{Context, Gauges, Key};

use crate::cluster::observed::Observed;
use crate::model::Spec;

#[derive(Clone)]
pub struct Metrics(Gauges<4>, ProofMetrics);

impl Metrics {
    pub fn register(core: &Context) -> anyhow::Result<Self> {
        let gauges = [
            ("deckhand_vault_sealed_pods", "Pods that are sealed or not initialised"),
            ("deckhand_vault_failure_tolerance", "Voters that may fail without an outage"),
            (
                "deckhand_vault_certificate_expiry_timestamp_seconds",
                "When the server certificate ends",
            ),
            ("deckhand_vault_last_snapshot_timestamp_seconds", "When the last snapshot was stored"),
        ];
        Ok(Self(Gauges::register(core, gauges)?, ProofMetrics::register(core, "VaultService")?))
    }

    pub fn record(&self, spec: &Spec, seen: &Observed) {
        let sealed = seen.nodes.iter().filter(|node| node.answers() && !node.is_unsealed()).count();
        let expiry = seen.certificate_end().map(|end| end.as_second() as f64);
        let snapshot = spec.reported.snapshots.as_ref().and_then(|last| last.time.as_ref());
        let snapshot = snapshot.map(|time| time.0.as_second() as f64);
        let values = [Some(sealed as f64), Some(seen.failure_tolerance() as f64), expiry, snapshot];
        self.0.set(&spec.names.key(), values);
        self.1.record(&spec.names.key(), spec.reported.proof.as_ref(), &spec.reported.conditions);
    }

    pub fn forget(&self, key: &Key) {
        self.0.forget(key);
        self.1.forget(key);
    }
}
