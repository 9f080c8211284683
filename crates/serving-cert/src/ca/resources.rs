//! The write that carries out a step.

use jiff::Timestamp;
use operator_core::Severity;
use operator_core::pki::{self, Authority, PrivateKey, Validity, bundle_pem};
use operator_core::text;
use serde_json::{Value, json};

use super::chain::unexpired;
use super::observe::{Contents, Keys, Observed, Record};
use super::plan::{Cause, Step, list};
use crate::api;
use crate::requests::encoded;

/// Fields to merge into one object, and the Event that tells of it.
pub struct Write {
    pub place: Place,
    pub fields: Value,
    pub severity: Severity,
    pub reason: &'static str,
    pub message: String,
}

#[derive(Clone, Copy)]
pub enum Place {
    Secret,
    ConfigMap,
}

/// `None` for a step that only waits. Making a key blocks the thread.
pub fn write(
    step: &Step,
    observed: &Observed,
    now: Timestamp,
) -> Result<Option<Write>, pki::Error> {
    let keys = if let Contents::Keys(keys) = &observed.contents { Some(keys) } else { None };
    Ok(match (step, keys) {
        (Step::Create { replaces }, _) => {
            Some(create(&new_root(observed, now)?, *replaces, observed))
        }
        (Step::Prepare(cause), Some(keys)) => Some(prepare(&new_root(observed, now)?, cause, keys)),
        (Step::Switch { keep, cross_sign }, Some(keys @ Keys { next: Some(next), .. })) => {
            let mut links = Vec::new();
            if *cross_sign {
                links.push(keys.active.cross_sign(next.certificate())?);
                links.extend(unexpired(&keys.links, now));
                links.retain(|link| keep.iter().any(|root| link.is_signed_by(root)));
            }
            Some(switch(next, &bundle_pem(keep), &bundle_pem(&links)))
        }
        (Step::Record { record, warning }, _) => Some(publish(record, warning.as_deref())),
        _ => None,
    })
}

fn new_root(observed: &Observed, now: Timestamp) -> Result<Authority, pki::Error> {
    // A name is what a revocation and `signed-by` go by, so two CAs made in one second must differ.
    let roots =
        observed.record.iter().flat_map(|record| &record.roots).map(pki::Certificate::common_name);
    let taken = roots.filter_map(|name| name.strip_prefix(api::SIGNER_PREFIX)?.parse::<i64>().ok());
    let mut second =
        taken.fold(now.as_second(), |second, taken| second.max(taken.saturating_add(1)));
    // Tenants choose the names of earlier CAs, so those are only stepped around.
    let traced = observed.survey.traces.iter().flat_map(|trace| &trace.certificates);
    let recorded = observed.record.iter().flat_map(|record| &record.earlier).map(String::as_str);
    let earlier: Vec<_> = traced.map(pki::Certificate::common_name).chain(recorded).collect();
    while earlier.contains(&format!("{}{second}", api::SIGNER_PREFIX).as_str()) {
        second += 1;
    }
    let options = &observed.settings.options;
    let (name, key) =
        (format!("{}{second}", api::SIGNER_PREFIX), PrivateKey::generate(options.key_type)?);
    Authority::create(&name, key, Validity::starting(now, options.ca_lifetime))
}

fn create(ca: &Authority, replaces: bool, observed: &Observed) -> Write {
    let mut fields = json!({
        "data": { api::TLS_CRT: encoded(&ca.certificate().to_pem()), api::TLS_KEY: encoded(&ca.key().to_pem()) },
    });
    match &observed.secret {
        Some(empty) => {
            fields["metadata"]["annotations"][api::FORCED_ROTATION] =
                api::annotation(empty, api::FORCE_ROTATION).into();
        }
        None => fields["type"] = api::TLS_SECRET_TYPE.into(),
    }
    let name = ca.certificate().common_name();
    let (severity, reason, message) = if replaces {
        let message = format!(
            "The CA was lost, so {name} replaces it. Clients that are not given the bundle by this operator need the new one"
        );
        (Severity::Warning, "CAReplaced", message)
    } else {
        (Severity::Normal, "CACreated", format!("Made the CA {name}"))
    };
    Write { place: Place::Secret, fields, severity, reason, message }
}

fn prepare(next: &Authority, cause: &Cause, keys: &Keys) -> Write {
    let mut roots = keys.roots.clone();
    let pending = keys.next.as_deref().into_iter();
    for own in [&*keys.active].into_iter().chain(pending).chain([next]).map(Authority::certificate)
    {
        if !roots.contains(own) {
            roots.push(own.clone());
        }
    }
    let mut fields = json!({ "data": {
        api::NEXT_CRT: encoded(&next.certificate().to_pem()),
        api::NEXT_KEY: encoded(&next.key().to_pem()),
        api::CA_BUNDLE_CRT: encoded(&bundle_pem(&roots)),
    }});
    match cause {
        Cause::HalfLife => {}
        Cause::Forced(reason) => {
            fields["metadata"] = json!({ "annotations": { api::FORCED_ROTATION: reason } })
        }
        Cause::Revoked(name) => {
            fields["metadata"] = json!({ "annotations": { api::REVOKED: name } })
        }
    }
    let message =
        format!("Made the next CA, {}, because {cause}", next.certificate().common_name());
    Write {
        place: Place::Secret,
        fields,
        severity: Severity::Normal,
        reason: "RotationStarted",
        message,
    }
}

fn switch(next: &Authority, roots: &str, links: &str) -> Write {
    let fields = json!({ "data": {
        api::TLS_CRT: encoded(&next.certificate().to_pem()),
        api::TLS_KEY: encoded(&next.key().to_pem()),
        api::CA_BUNDLE_CRT: encoded(roots),
        api::INTERMEDIATE_CRT: (!links.is_empty()).then(|| encoded(links)),
        api::NEXT_CRT: null,
        api::NEXT_KEY: null,
    }});
    let message = format!(
        "{} signs from now on, and the old key is erased",
        next.certificate().common_name()
    );
    Write {
        place: Place::Secret,
        fields,
        severity: Severity::Normal,
        reason: "ServiceCARotated",
        message,
    }
}

fn publish(record: &Record, warning: Option<&str>) -> Write {
    let pem = bundle_pem(&record.roots);
    let fields = json!({
        "metadata": { "annotations": {
            api::PHASE: record.phase.name(),
            api::PHASE_SINCE: format!("{:.3}", record.since),
            api::BUNDLE_CHECKSUM: text::checksum(&pem),
            api::EARLIER_CAS: (!record.earlier.is_empty()).then(|| json!(record.earlier).to_string()),
            api::AWAITS_RESTORE: record.awaits_restore.then_some("true"),
            api::OVERDUE: record.overdue.then_some("true"),
            api::REVOKED: record.revoked,
        }},
        "data": { api::CA_BUNDLE_CRT: pem },
    });
    let holds = format!("The bundle holds {}", list(&record.roots));
    let (severity, message) = match warning {
        Some(warning) => (Severity::Warning, format!("{warning}. {holds}")),
        None => (Severity::Normal, holds),
    };
    Write { place: Place::ConfigMap, fields, severity, reason: record.phase.name(), message }
}
