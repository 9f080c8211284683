//! Tells users of annotations that are meant for this operator but have no effect: misspelt, or in the wrong place.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use futures::FutureExt;
use k8s_openapi::api::core::v1::ObjectReference;
use kube::api::{ApiResource, ObjectMeta};
use operator_core::{Context, Severity, lock, text};
use tokio::sync::mpsc;

use crate::api::{self, annotation};
use crate::inject::spec::wants_bundle;

const REASON: &str = "AnnotationIgnored";
const MOST_FINDINGS_IN_A_MESSAGE: usize = 3;
/// Findings beyond these go to the log only.
const MOST_UNSENT: usize = 1000;
/// Beyond these, all are forgotten, and an object that changes is reported again.
const MOST_REMEMBERED: usize = 20_000;

/// The kind of object that bears the annotations.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Service,
    ConfigMap,
    /// `injected` says whether `injectInto` has Secrets.
    Secret {
        injected: bool,
    },
    ClusterWide,
}

/// A cheap handle on the task that publishes the Events.
#[derive(Clone)]
pub struct Reporter {
    cx: Context,
    unsent: mpsc::Sender<(ObjectReference, String)>,
    told: Arc<Mutex<HashSet<u64>>>,
}

impl Reporter {
    pub fn start(cx: &Context) -> Self {
        let (unsent, mut receiver) = mpsc::channel::<(ObjectReference, String)>(MOST_UNSENT);
        let events = cx.clone();
        cx.spawn(async move {
            while let Some((about, message)) = receiver.recv().await {
                events.event(&about, Severity::Warning, REASON, &message).await;
            }
        });
        Self { cx: cx.clone(), unsent, told: Arc::default() }
    }

    /// Publishes one Event about what is ignored on an object, unless it has said the same before.
    pub fn check<K: operator_core::Kind>(&self, place: Place, meta: &ObjectMeta) {
        // A Service may keep both spellings for good, so a restart does not tell it again which one won.
        let settled =
            || api::SIGNED_BY.read(meta).is_some() && self.cx.synced().now_or_never().is_none();
        let overruled = overruled(meta).filter(|_| place == Place::Service && !settled());
        let findings: Vec<_> =
            findings(place, meta).chain(overruled).take(MOST_FINDINGS_IN_A_MESSAGE).collect();
        if findings.is_empty() || meta.deletion_timestamp.is_some() {
            return;
        }
        let message = findings.join(". ");
        let mut told = lock(&self.told);
        if told.len() >= MOST_REMEMBERED {
            told.clear();
        }
        if !told.insert(operator_core::hash((&meta.uid, &message))) {
            return;
        }
        let resource = ApiResource::erase::<K>(&());
        let about = ObjectReference {
            api_version: Some(resource.api_version),
            kind: Some(resource.kind),
            namespace: meta.namespace.clone(),
            name: meta.name.clone(),
            uid: meta.uid.clone(),
            ..ObjectReference::default()
        };
        if let Err(refused) = self.unsent.try_send((about, message)) {
            let (ObjectReference { kind, namespace, name, .. }, message) = refused.into_inner();
            tracing::warn!(kind, namespace, name, reason = REASON, "{message}");
        }
    }
}

fn findings(place: Place, meta: &ObjectMeta) -> impl Iterator<Item = String> {
    let annotations = meta.annotations.iter().flatten().filter(|(name, _)| is_meant_for_us(name));
    let annotations = annotations.filter_map(move |(name, value)| {
        Some(format!("{name} is ignored: {}", fault(place, meta, name, value.trim())?))
    });
    let labels = meta.labels.iter().flatten().filter(|(name, _)| is_meant_for_us(name));
    annotations
        .chain(labels.map(|(name, _)| format!("The label {name} is ignored: use an annotation")))
}

fn overruled(meta: &ObjectMeta) -> Option<String> {
    let api::Spelled { beta, alpha } = api::SECRET_NAME;
    (annotation(meta, beta)? != annotation(meta, alpha)?)
        .then(|| format!("{alpha} is ignored: {beta} names another Secret"))
}

/// OpenShift's console and others use its domains too, so there only a likeness to our names counts.
fn is_meant_for_us(key: &str) -> bool {
    let (domain, name) = key.rsplit_once('/').unwrap_or(("", key));
    if domain.contains("cert") && domain.contains("deckhand") {
        return true;
    }
    let like_openshifts = domain.starts_with("service.beta.")
        || domain.starts_with("service.alpha.")
        || domain.ends_with("openshift.io");
    if !like_openshifts && !domain.is_empty() {
        return false;
    }
    let name = name.to_ascii_lowercase().replace(['-', '_', '.'], "");
    let services = domain.starts_with("service") && domain.contains("openshift");
    ["servingcertsecret", "injectcabundle"].iter().any(|part| name.contains(part))
        || services
            && ["cert", "secret", "inject", "bundle", "keytype", "dnsname", "includeca"]
                .iter()
                .any(|part| name.contains(part))
}

/// Why an annotation has no effect where it stands.
fn fault(place: Place, meta: &ObjectMeta, name: &str, value: &str) -> Option<String> {
    let on_secret = matches!(place, Place::Secret { .. });
    let on_issued_secret = on_secret && api::ORIGIN_UID.read(meta).is_some();
    let is_option = [api::KEY_TYPE, api::EXTRA_NAMES, api::INCLUDE_CA].contains(&name);
    let fault = if is_option || api::SECRET_NAME.both().contains(&name) {
        let has = |name| meta.annotations.as_ref().is_some_and(|all| all.contains_key(name));
        match place {
            Place::Service if api::SECRET_NAME.both().into_iter().any(has) => return None,
            Place::Service => format!("it needs {} beside it", api::SECRET_NAME.beta),
            _ if name == api::INCLUDE_CA && on_issued_secret => return None,
            _ => "it belongs on a Service".to_owned(),
        }
    } else if api::INJECT.both().contains(&name) || name == api::INJECT_LEGACY {
        match (place, api::boolean(value)) {
            (_, Some(false)) => return None,
            (Place::Service, _) => format!(
                "it belongs on a ConfigMap, webhook configuration, CRD or APIService. For the bundle in this \
                 Service's Secret, set {}",
                api::INCLUDE_CA
            ),
            (Place::Secret { injected: false }, _) => {
                "the operator's injectInto lacks secrets. Use a ConfigMap".to_owned()
            }
            (_, None) => format!("{:?} is neither true nor false", text::shorten(value, 20)),
            (_, Some(true)) => return None,
        }
    } else if name == api::BUNDLE_KEY {
        match place {
            Place::Service | Place::ClusterWide => "it belongs on a ConfigMap or Secret".to_owned(),
            _ if wants_bundle(meta) => return None,
            _ => format!("it needs {}: \"true\" beside it", api::INJECT.beta),
        }
    } else if [api::FORCE_ROTATION, api::REVOKE].contains(&name) {
        if on_secret && !on_issued_secret {
            return None;
        }
        "it belongs on the CA's Secret, where it acts on every certificate".to_owned()
    } else if api::is_written_by_operator(name) {
        return None;
    } else {
        let known: &[&str] = match place {
            Place::Service => {
                &[api::SECRET_NAME.beta, api::KEY_TYPE, api::EXTRA_NAMES, api::INCLUDE_CA]
            }
            Place::ConfigMap => &[api::INJECT.beta, api::BUNDLE_KEY],
            Place::Secret { .. } => {
                &[api::INJECT.beta, api::BUNDLE_KEY, api::FORCE_ROTATION, api::REVOKE]
            }
            Place::ClusterWide => &[api::INJECT.beta],
        };
        format!("it is none of {}", known.join(", "))
    };
    Some(fault)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const SECRET: Place = Place::Secret { injected: false };

    fn report(place: Place, meta: Value) -> String {
        let meta = serde_json::from_value(meta).unwrap();
        findings(place, &meta).chain(overruled(&meta)).collect()
    }

    #[test]
    fn an_annotation_without_effect_is_reported_with_its_cause() {
        for (place, name, value, cause) in [
            (Place::Service, "service.beta.openshift.io/serving-cert-secretName", "a", "none of"),
            (Place::Service, "service.beta.openshft.io/serving-cert-secret-name", "a", "none of"),
            (Place::Service, "service.openshift.io/serving-cert-secret-name", "a", "none of"),
            (Place::Service, "serving-cert-secret-name", "a", "none of"),
            (Place::Service, "service.beta.openshift.io/key-type", "a", "none of"),
            (Place::Service, "serving-cert.deckhand/keytype", "a", "none of"),
            (Place::Service, api::KEY_TYPE, "rsa-2048", "beside it"),
            (Place::Service, api::INJECT.beta, "true", "belongs on a ConfigMap"),
            (Place::ConfigMap, "service.beta.openshift.io/inject-ca-bundle", "true", "none of"),
            (Place::ConfigMap, api::INJECT.alpha, "yes", "neither true nor false"),
            (Place::ConfigMap, api::BUNDLE_KEY, "ca.pem", "beside it"),
            (Place::ConfigMap, api::REVOKE, "a", "the CA's Secret"),
            (Place::ClusterWide, api::BUNDLE_KEY, "a", "belongs on a ConfigMap"),
            (SECRET, api::INJECT.beta, "true", "lacks secrets"),
            (SECRET, api::SECRET_NAME.beta, "a", "belongs on a Service"),
            (SECRET, "serving-cert.deckhand/revoke", "a", "none of"),
        ] {
            let report = report(place, json!({ "annotations": { name: value } }));
            assert!(report.starts_with(name) && report.contains(cause), "{name}: {report}");
        }
        let labelled = json!({ "labels": { api::INJECT.beta: "true" } });
        assert!(report(Place::ConfigMap, labelled).contains("use an annotation"));
        let both =
            json!({ "annotations": { api::SECRET_NAME.beta: "a", api::SECRET_NAME.alpha: "b" } });
        assert!(report(Place::Service, both).contains("names another Secret"));
    }

    #[test]
    fn what_works_is_turned_off_or_is_somebody_elses_is_not_reported() {
        for (place, annotations) in [
            (Place::Service, json!({ api::SECRET_NAME.alpha: "", api::KEY_TYPE: "a" })),
            (Place::Service, json!({ api::SIGNED_BY.beta: "a", api::ERROR_COUNT.alpha: "1" })),
            (Place::Service, json!({ "service.alpha.openshift.io/dependencies": "[]" })),
            (
                Place::Service,
                json!({ "service.beta.kubernetes.io/aws-load-balancer-ssl-cert": "a" }),
            ),
            (Place::ConfigMap, json!({ api::INJECT.beta: "True\n", api::BUNDLE_KEY: "a" })),
            (Place::ConfigMap, json!({ "config.openshift.io/inject-trusted-cabundle": "true" })),
            (Place::ConfigMap, json!({ api::PHASE: "Steady", api::EARLIER_CAS: "[]" })),
            (Place::ClusterWide, json!({ "cert-manager.io/inject-ca-from": "a/b" })),
            (SECRET, json!({ api::INJECT.beta: "false", api::REVOKE: "a", api::REVOKED: "a" })),
            (SECRET, json!({ api::ORIGIN_UID.beta: "1", api::INCLUDE_CA: "true" })),
        ] {
            assert_eq!(report(place, json!({ "annotations": annotations })), "");
        }
    }
}
