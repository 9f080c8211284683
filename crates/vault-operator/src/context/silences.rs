//! Remembers since when each pod has given the operator no answer.
//!
//! One missed answer does not show that a pod is down, nor does the kubelet's word, which lags. The pod may have been
//! unsealed a moment ago, and the quorum may depend on it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use operator_core::{Key, lock};

use crate::cluster::observed::Node;

/// By then the kubelet has reported a pod as ready, if it serves.
const LONG: SignedDuration = SignedDuration::from_secs(30);

/// The time of the first missed answer, by the pod's UID.
type Since = HashMap<Option<String>, Timestamp>;

#[derive(Clone, Default)]
pub struct Silences(Arc<Mutex<HashMap<Key, Since>>>);

impl Silences {
    /// Sets [`Node::is_newly_silent`].
    pub fn judge(&self, vault: &Key, nodes: &mut [Node], now: Timestamp) {
        let all = lock(&self.0);
        for node in nodes {
            let since = all.get(vault).and_then(|silent| silent.get(&node.pod.uid()));
            node.is_newly_silent =
                !node.answers() && since.is_none_or(|since| now.duration_since(*since) < LONG);
        }
    }

    /// Notes which pods have answered in a reconcile.
    pub fn record(&self, vault: &Key, nodes: &[Node], now: Timestamp) {
        let mut all = lock(&self.0);
        let old = all.remove(vault).unwrap_or_default();
        let silent = nodes.iter().filter(|node| !node.answers()).map(|node| node.pod.uid());
        let silent = silent.map(|uid| (uid.clone(), old.get(&uid).copied().unwrap_or(now)));
        all.insert(vault.clone(), silent.collect());
    }

    pub fn forget(&self, vault: &Key) {
        lock(&self.0).remove(vault);
    }
}
