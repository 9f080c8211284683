//! The resources' conditions as metrics, so that an alert can name the resource.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use crate::conditions::{STALLED, is_true};
use crate::metrics::{Metrics, Sampled};
use crate::{Cache, Context, Tracked, lock};

/// Reads the cache at each scrape, for as long as it is kept.
pub(super) struct Exported<T> {
    metrics: Arc<Metrics>,
    cache: Cache<T>,
    conditions: fn(&T) -> Vec<Condition>,
}

impl<T: Tracked> Exported<T> {
    pub fn start(
        cx: &Context,
        cache: &Cache<T>,
        conditions: fn(&T) -> Vec<Condition>,
    ) -> Arc<dyn Sampled> {
        let (metrics, cache) = (cx.process.metrics.clone(), cache.clone());
        let exported: Arc<dyn Sampled> = Arc::new(Self { metrics, cache, conditions });
        lock(&cx.process.metrics.sampled).push(Arc::downgrade(&exported));
        exported
    }
}

impl<T: Tracked> Sampled for Exported<T> {
    fn sample(&self) {
        for (key, object) in self.cache.all() {
            let conditions = (self.conditions)(&object);
            if conditions.is_empty() {
                continue;
            }
            let kind = object.reference().kind.unwrap_or_default();
            // In a status, Stalled is absent unless it is true.
            for type_ in conditions.iter().map(|it| it.type_.as_str()).chain([STALLED]) {
                let labels = [kind.as_str(), &key.namespace, &key.name, type_];
                let series = self.metrics.conditions.with_label_values(&labels);
                series.set(is_true(&conditions, type_).into());
            }
        }
    }
}
