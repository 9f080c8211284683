//! What the engines' models share.

use std::sync::Arc;

use clap::Parser;
use kube::Resource;
use kube::api::ObjectMeta;
use serde_json::Value;

use crate::Settings;

pub fn settings() -> Settings {
    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        settings: Settings,
    }
    Line::parse_from(["db-inspector"]).settings
}

/// Applies a merge patch of labels and annotations.
pub fn merge<K: Resource + Clone>(object: Option<&mut Arc<K>>, patch: &Value) {
    let ObjectMeta { labels, annotations, .. } = Arc::make_mut(object.unwrap()).meta_mut();
    for (map, field) in [(labels, "labels"), (annotations, "annotations")] {
        for (key, value) in patch["metadata"][field].as_object().unwrap() {
            match value.as_str() {
                Some(value) => map.get_or_insert_default().insert(key.clone(), value.into()),
                None => map.get_or_insert_default().remove(key),
            };
        }
    }
}
