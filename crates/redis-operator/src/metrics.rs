//! The operator's own metrics.

use operator_core::{Context, Gauges, Key};
use prometheus::{IntCounterVec, Opts};

use crate::api::Cause;
use crate::plan::{Standing, View};

#[derive(Clone)]
pub struct Metrics {
    promotions: IntCounterVec,
    gauges: Gauges<4>,
}

impl Metrics {
    pub fn new(cx: &Context) -> prometheus::Result<Self> {
        let promotions = Opts::new("deckhand_redis_promotions_total", "Completed promotions");
        let promotions = IntCounterVec::new(promotions, &["reason"])?;
        cx.registry().register(Box::new(promotions.clone()))?;
        // A counter that appears only with its first count hides that count from rate().
        for cause in [Cause::MasterDied, Cause::MasterUnreachable, Cause::DataLost] {
            promotions.with_label_values(&[format!("{cause:?}")]);
        }
        let gauges = [
            ("deckhand_redis_failover_blocked", "1 while failover waits for a person"),
            ("deckhand_redis_replicas_in_sync", "Replicas that keep up with the master"),
            ("deckhand_redis_write_quorum", "Replicas that the master needs to take writes"),
            (
                "deckhand_redis_replication_lag_bytes",
                "What the slowest replica has yet to acknowledge",
            ),
        ];
        Ok(Self { promotions, gauges: Gauges::register(cx, gauges)? })
    }

    pub fn count(&self, cause: Cause) {
        self.promotions.with_label_values(&[format!("{cause:?}")]).inc();
    }

    pub fn observe(&self, key: &Key, view: &View, standing: &Standing) {
        let record = view.record.as_ref();
        let master = record.and_then(|record| view.server_of(&record.master));
        let lag = master.and_then(|master| {
            let slowest = master.info.downstream.iter().map(|replica| replica.offset).min()?;
            Some(master.info.offset.saturating_sub(slowest) as f64)
        });
        let values = [
            Some(matches!(standing, Standing::Blocked(_)).into()),
            record.map(|record| record.in_sync().count() as f64),
            master.and_then(|master| master.quorum).map(f64::from),
            lag,
        ];
        self.gauges.set(key, values);
    }

    pub fn forget(&self, key: &Key) {
        self.gauges.forget(key);
    }
}
