//! Gauges for each resource.

use operator_core::{Context, Gauges, Key};

use crate::observe::Observed;

#[derive(Clone)]
pub struct Metrics(Gauges<3>);

impl Metrics {
    pub fn register(cx: &Context) -> anyhow::Result<Self> {
        let gauges = [
            ("deckhand_vault_sealed_pods", "Pods that are sealed or not initialised"),
            ("deckhand_vault_failure_tolerance", "Voters that may fail without an outage"),
            (
                "deckhand_vault_certificate_expiry_timestamp_seconds",
                "When the server certificate ends",
            ),
        ];
        Ok(Self(Gauges::register(cx, gauges)?))
    }

    pub fn record(&self, key: &Key, seen: &Observed) {
        let sealed = seen.nodes.iter().filter(|node| node.answers() && !node.is_unsealed()).count();
        let expiry = seen.tls.certificate().map(|it| it.not_after().as_second() as f64);
        self.0.set(key, [Some(sealed as f64), Some(seen.failure_tolerance() as f64), expiry]);
    }

    pub fn forget(&self, key: &Key) {
        self.0.forget(key);
    }
}
