//! Gauges for each resource.

use operator_core::Key;
use prometheus::{IntGaugeVec, Opts, Registry};

use crate::observe::Observed;

#[derive(Clone)]
pub struct Metrics {
    sealed: IntGaugeVec,
    tolerance: IntGaugeVec,
    expiry: IntGaugeVec,
}

impl Metrics {
    pub fn register(registry: &Registry) -> prometheus::Result<Self> {
        let gauge = |name: &str, help: &str| {
            let options = Opts::new(format!("vault_operator_{name}"), help);
            let gauge = IntGaugeVec::new(options, &["namespace", "name"])?;
            registry.register(Box::new(gauge.clone())).map(|()| gauge)
        };
        Ok(Self {
            sealed: gauge("sealed_pods", "Pods that are sealed or not initialised")?,
            tolerance: gauge("failure_tolerance", "Voters that may fail without an outage")?,
            expiry: gauge(
                "certificate_expiry_timestamp_seconds",
                "When the server certificate ends",
            )?,
        })
    }

    pub fn record(&self, key: &Key, seen: &Observed) {
        let labels = [&key.namespace, &key.name];
        let count = |count: usize| i64::try_from(count).unwrap_or(i64::MAX);
        let sealed = seen.nodes.iter().filter(|node| node.answers() && !node.is_unsealed());
        self.sealed.with_label_values(&labels).set(count(sealed.count()));
        self.tolerance.with_label_values(&labels).set(count(seen.failure_tolerance()));
        if let Some(certificate) = seen.tls.certificate() {
            self.expiry.with_label_values(&labels).set(certificate.not_after().as_second());
        }
    }

    pub fn forget(&self, key: &Key) {
        for gauge in [&self.sealed, &self.tolerance, &self.expiry] {
            // It fails only for labels that were never set.
            let _ = gauge.remove_label_values(&[&key.namespace, &key.name]);
        }
    }

    /// Clears the gauges when it is dropped: a replica that no longer leads must not show old figures.
    pub fn for_term(&self) -> Term {
        Term(self.clone())
    }
}

pub struct Term(Metrics);

impl Drop for Term {
    fn drop(&mut self) {
        [&self.0.sealed, &self.0.tolerance, &self.0.expiry]
            .into_iter()
            .for_each(IntGaugeVec::reset);
    }
}
