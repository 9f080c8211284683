//! The patch that puts the bundle into a target, or why there can be none.

use kube::api::Patch;
use operator_core::{Failure, text};
use serde_json::{Value, json};

use super::observe::{Holder, Observed, decoded};
use super::spec::{Kind, Target, wants_bundle, wants_legacy_bundle};
use crate::api;
use crate::requests::encoded;
use crate::trust::Bundle;

/// The reason of a target that has no place for a bundle, and so holds up no rotation.
pub const NOT_INJECTABLE: &str = "NotInjectable";

#[derive(Debug, PartialEq)]
pub enum Plan {
    /// Why nothing is written.
    Leave(&'static str),
    Write(Patch<Value>),
}

pub fn plan(target: &Target, observed: &Observed) -> Result<Plan, Failure> {
    let Some(holder) = &observed.holder else { return Ok(Plan::Leave("it has not changed")) };
    // Otherwise two copies for different namespaces, each with its own CA, would fight over it.
    if !target.kind.is_namespaced() && !holder.is_served(&observed.settings) {
        return Ok(Plan::Leave("it names no Service in the namespaces that this operator serves"));
    }
    if !wants_bundle(&holder.metadata) {
        if wants_legacy_bundle(&holder.metadata) {
            let cause = format!(
                "{} is not supported. Use {} instead",
                api::INJECT_LEGACY,
                api::INJECT.beta
            );
            return Err(not_injectable(target, &cause));
        }
        return Ok(Plan::Leave("it no longer asks for the bundle"));
    }
    let Some(bundle) = &observed.edition.trust.bundle else {
        return Ok(Plan::Leave("there is no bundle yet"));
    };
    let Some(mut fields) = fields(target, holder, bundle)? else {
        return Ok(Plan::Leave("it holds the bundle"));
    };
    if holder.immutable {
        let message = format!(
            "{} is immutable, so it cannot get the CA bundle. Ask for the bundle in another, mutable one, and remove \
             {} from this one. Deleting it instead would lose all its other keys",
            target.title(),
            api::INJECT.beta
        );
        return Err(Failure::terminal("Immutable", message));
    }
    fields["metadata"]["resourceVersion"] = holder.metadata.resource_version.clone().into();
    // Only a strategic patch reaches into a list by name, and only built-in kinds have one.
    Ok(Plan::Write(if holder.webhooks.is_empty() {
        Patch::Merge(fields)
    } else {
        Patch::Strategic(fields)
    }))
}

/// `None` if the bytes are there already.
fn fields(target: &Target, holder: &Holder, bundle: &Bundle) -> Result<Option<Value>, Failure> {
    let wanted = |held: &str| {
        let pem = bundle.replacing(&decoded(target.kind, held));
        if target.kind == Kind::ConfigMap { pem.into() } else { encoded(&pem) }
    };
    let change = |held: &str| Some(wanted(held)).filter(|wanted| wanted != held);
    let Holder { webhooks, spec, .. } = holder;
    Ok(match target.kind {
        Kind::ConfigMap | Kind::Secret => {
            let key = data_key(target, holder)?;
            change(holder.data.get(key).map_or("", String::as_str)).map(|bundle| json!({ "data": { key: bundle } }))
        }
        Kind::MutatingWebhooks | Kind::ValidatingWebhooks => {
            // All are listed, in order, because a strategic patch moves the ones that it names.
            let all = webhooks.iter().map(|hook| {
                json!({ "name": hook.name, "clientConfig": { "caBundle": wanted(&hook.client_config.ca_bundle) } })
            });
            let stale = webhooks.iter().any(|hook| change(&hook.client_config.ca_bundle).is_some());
            stale.then(|| json!({ "webhooks": all.collect::<Vec<_>>() }))
        }
        Kind::Crd if spec.conversion.strategy != "Webhook" => {
            return Err(not_injectable(target, "its spec.conversion.strategy is not Webhook"));
        }
        Kind::Crd => change(&spec.conversion.webhook.client_config.ca_bundle)
            .map(|bundle| json!({ "spec": { "conversion": { "webhook": { "clientConfig": { "caBundle": bundle } } } } })),
        Kind::ApiService if spec.skips_verification => {
            return Err(not_injectable(target, "its spec.insecureSkipTLSVerify is true. Set it to false"));
        }
        Kind::ApiService if spec.service.is_none() => return Err(not_injectable(target, "it has no spec.service")),
        Kind::ApiService => change(&spec.ca_bundle).map(|bundle| json!({ "spec": { "caBundle": bundle } })),
    })
}

fn data_key<'a>(target: &Target, holder: &'a Holder) -> Result<&'a str, Failure> {
    let key = holder.data_key();
    let legal = key.len() <= 253
        && key != "."
        && !key.starts_with("..")
        && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    let rule = match key {
        _ if !legal => "is not a valid key",
        api::TLS_CRT | api::TLS_KEY if target.kind == Kind::Secret => {
            "is where a certificate or its key belongs"
        }
        _ => return Ok(key),
    };
    Err(not_injectable(
        target,
        &format!("{}: {:?} {rule}", api::BUNDLE_KEY, text::shorten(key, 100)),
    ))
}

fn not_injectable(target: &Target, cause: &str) -> Failure {
    Failure::terminal(
        NOT_INJECTABLE,
        format!("{} does not get the CA bundle: {cause}", target.title()),
    )
}
