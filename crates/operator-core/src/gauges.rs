//! Gauges with one series for each resource.

use prometheus::{GaugeVec, Opts};

use crate::{Context, Key, lock};

/// `N` gauges with the labels `namespace` and `name`. A replica that stops leading drops their series.
#[derive(Clone)]
pub struct Gauges<const N: usize>(Vec<GaugeVec>);

impl<const N: usize> Gauges<N> {
    /// Registers gauges by name and help text. Call it from [`Operator::new`](crate::Operator::new).
    pub fn register(cx: &Context, gauges: [(&str, &str); N]) -> prometheus::Result<Self> {
        let register = |(name, help): (&str, &str)| {
            let gauge = GaugeVec::new(Opts::new(name, help), &["namespace", "name"])?;
            cx.registry().register(Box::new(gauge.clone()))?;
            lock(&cx.process.metrics.of_term).push(gauge.clone());
            Ok(gauge)
        };
        gauges.into_iter().map(register).collect::<Result<_, _>>().map(Self)
    }

    /// Sets a resource's values, in the order of registration. One that is unknown has no series.
    pub fn set(&self, key: &Key, values: [Option<f64>; N]) {
        let labels = [&key.namespace, &key.name];
        for (gauge, value) in self.0.iter().zip(values) {
            match value {
                Some(value) => gauge.with_label_values(&labels).set(value),
                // This fails only when there is no such series.
                None => drop(gauge.remove_label_values(&labels)),
            }
        }
    }

    /// Drops the series of a resource that is gone.
    pub fn forget(&self, key: &Key) {
        self.set(key, [None; N]);
    }
}
