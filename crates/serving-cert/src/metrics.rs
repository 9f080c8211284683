//! The operator's own metrics. They are counted when scraped, and a standby has none.

use std::sync::{Arc, Mutex, Weak};

use operator_core::lock;
use prometheus::core::{Collector, Desc};
use prometheus::proto::MetricFamily;
use prometheus::{IntGaugeVec, Opts, Registry};

use crate::ca::observe::Phase;
use crate::controller::Shared;

#[derive(Clone)]
pub struct Gauges {
    leader: Arc<Mutex<Weak<Shared>>>,
    ca_expiry: IntGaugeVec,
    ca_failing: IntGaugeVec,
    phase: IntGaugeVec,
    leaf_expiry: IntGaugeVec,
    stale_targets: IntGaugeVec,
    blocked_services: IntGaugeVec,
}

impl Gauges {
    #[rustfmt::skip]
    pub fn register(registry: &Registry) -> prometheus::Result<Self> {
        let gauge = |name: &str, help: &str, labels: &[&str]| IntGaugeVec::new(Opts::new(name, help), labels);
        let gauges = Self {
            leader: Arc::default(),
            ca_expiry: gauge("service_ca_expiry_time_seconds", "When the signing CA expires, in Unix time", &[])?,
            ca_failing: gauge("deckhand_serving_cert_ca_failing", "1 while the CA is missing, unusable or cannot be written", &[])?,
            phase: gauge("deckhand_serving_cert_rotation_phase", "1 for the phase that the CA is in", &["phase"])?,
            leaf_expiry: gauge("deckhand_serving_cert_earliest_expiry_timestamp_seconds", "When the first certificate expires, in Unix time", &[])?,
            stale_targets: gauge("deckhand_serving_cert_stale_targets", "Objects that lack the current bundle", &[])?,
            blocked_services: gauge("deckhand_serving_cert_blocked_services", "Services whose last reconcile failed", &[])?,
        };
        registry.register(Box::new(gauges.clone()))?;
        Ok(gauges)
    }

    pub fn follow(&self, shared: &Arc<Shared>) {
        *lock(&self.leader) = Arc::downgrade(shared);
    }

    fn all(&self) -> [&IntGaugeVec; 6] {
        let Self {
            leader: _,
            ca_expiry,
            ca_failing,
            phase,
            leaf_expiry,
            stale_targets,
            blocked_services,
        } = self;
        [ca_expiry, ca_failing, phase, leaf_expiry, stale_targets, blocked_services]
    }

    fn sample(&self, shared: &Shared) {
        let set = |gauge: &IntGaugeVec, value| gauge.with_label_values::<&str>(&[]).set(value);
        let status = lock(&shared.ca_status);
        set(&self.ca_failing, status.failing.into());
        for phase in Phase::ALL {
            self.phase.with_label_values(&[phase.name()]).set((status.phase == Some(phase)).into());
        }
        let Some(edition) = shared.trust.get() else { return };
        if let Ok(signer) = &edition.trust.signer {
            set(&self.ca_expiry, signer.ends.as_second());
        }
        let services = || shared.services.notes().map(|(_, note)| note);
        if let Some(earliest) = services().filter_map(|note| note.expires).min() {
            set(&self.leaf_expiry, earliest.as_second());
        }
        set(
            &self.blocked_services,
            services().map(|note| i64::from(note.failing_since.is_some())).sum(),
        );
        let targets = shared.targets.iter().flat_map(|(_, targets)| targets.notes());
        let stale = targets
            .map(|(_, note)| note.lag_behind(edition.number))
            .chain(services().map(|note| note.lag));
        set(&self.stale_targets, stale.map(|lag| i64::from(lag.bundle)).sum());
    }
}

impl Collector for Gauges {
    fn desc(&self) -> Vec<&Desc> {
        self.all().into_iter().flat_map(Collector::desc).collect()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        // Held to the end, so that one scrape does not reset what another is reading.
        let leader = lock(&self.leader);
        self.all().into_iter().for_each(IntGaugeVec::reset);
        if let Some(shared) = leader.upgrade() {
            self.sample(&shared);
        }
        self.all().into_iter().flat_map(Collector::collect).collect()
    }
}
