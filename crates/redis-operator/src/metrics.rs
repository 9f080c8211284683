//! The operator's own metrics.

use operator_core::Key;
use prometheus::{IntCounterVec, IntGaugeVec, Opts, Registry};

use crate::api::Cause;
use crate::plan::{Standing, View};

pub struct Metrics {
    promotions: IntCounterVec,
    blocked: IntGaugeVec,
    in_sync: IntGaugeVec,
    quorum: IntGaugeVec,
    lag: IntGaugeVec,
}

impl Metrics {
    pub fn new(registry: &Registry) -> prometheus::Result<Self> {
        let gauge = |name: &str, help: &str| {
            let gauge = IntGaugeVec::new(Opts::new(name, help), &["namespace", "name"])?;
            registry.register(Box::new(gauge.clone())).map(|()| gauge)
        };
        let promotions = Opts::new("deckhand_redis_promotions_total", "Completed promotions");
        let promotions = IntCounterVec::new(promotions, &["reason"])?;
        registry.register(Box::new(promotions.clone()))?;
        // A counter that appears only with its first count hides that count from rate().
        for cause in [Cause::MasterDied, Cause::MasterUnreachable, Cause::DataLost] {
            promotions.with_label_values(&[format!("{cause:?}")]);
        }
        Ok(Self {
            promotions,
            blocked: gauge(
                "deckhand_redis_failover_blocked",
                "1 while failover waits for a person",
            )?,
            in_sync: gauge(
                "deckhand_redis_replicas_in_sync",
                "Replicas that keep up with the master",
            )?,
            quorum: gauge(
                "deckhand_redis_write_quorum",
                "Replicas that the master needs to take writes",
            )?,
            lag: gauge(
                "deckhand_redis_replication_lag_bytes",
                "What the slowest replica has yet to acknowledge",
            )?,
        })
    }

    pub fn count(&self, cause: Cause) {
        self.promotions.with_label_values(&[format!("{cause:?}")]).inc();
    }

    pub fn observe(&self, key: &Key, view: &View, standing: &Standing) {
        let set = |gauge: &IntGaugeVec, value: u64| {
            gauge
                .with_label_values(&[&key.namespace, &key.name])
                .set(value.try_into().unwrap_or(i64::MAX));
        };
        set(&self.blocked, matches!(standing, Standing::Blocked(_)).into());
        let Some(record) = &view.record else { return };
        set(&self.in_sync, record.in_sync().count() as u64);
        if let Some(master) = view.server_of(&record.master) {
            set(&self.quorum, master.quorum.unwrap_or(record.write_quorum).into());
            let slowest = master.info.downstream.iter().map(|replica| replica.offset).min();
            set(&self.lag, slowest.map_or(0, |offset| master.info.offset.saturating_sub(offset)));
        }
    }

    fn gauges(&self) -> [&IntGaugeVec; 4] {
        [&self.blocked, &self.in_sync, &self.quorum, &self.lag]
    }

    pub fn forget(&self, key: &Key) {
        for gauge in self.gauges() {
            // It fails for a series that was never set.
            let _ = gauge.remove_label_values(&[&key.namespace, &key.name]);
        }
    }

    pub fn forget_all(&self) {
        self.gauges().into_iter().for_each(IntGaugeVec::reset);
    }
}
