//! Reads the orders `rekey=TOKEN`, `root-token=TOKEN` and `migrate-seal=SEAL/TOKEN`, where the token is
//! `status.recoveryToken`.
//!
//! An order is pending while it has the current token. Recording it in ConfigMap `NAME-record` changes the token, so it
//! fires once, and its annotation can stay.

use operator_core::Failure;
use operator_core::orders::target_and_token;

use super::steps::Stamps;
use crate::cluster::observed::Observed;
use crate::model::keys::STATE;
use crate::model::{KeyOrder, Keys, Progress, Spec};
use crate::names::ORDER;

/// The value of the order, if it has the current token.
pub fn pending<'a>(spec: &'a Spec, seen: &Observed, kind: KeyOrder) -> Option<&'a str> {
    let current = seen.record.as_ref()?.token(spec);
    given(spec, kind).find(|value| match kind {
        KeyOrder::MigrateSeal => target_and_token(value).is_some_and(|(_, token)| token == current),
        KeyOrder::Rekey | KeyOrder::RootToken => *value == current,
    })
}

fn given(spec: &Spec, kind: KeyOrder) -> impl Iterator<Item = &str> {
    let orders = spec.orders.on_keys.iter().filter(move |(given, _)| *given == kind);
    orders.map(|(_, value)| value.as_str())
}

/// What records an order, and so changes the token.
pub fn spent(kind: KeyOrder, value: &str) -> Stamps {
    [(ORDER, value.to_owned()), (kind.annotation(), value.to_owned())].into()
}

/// For the condition `OrderIgnored`: names an order that has neither fired nor the current token.
pub fn ignored(spec: &Spec, seen: &Observed) -> Option<String> {
    let rekeyed = seen.keys.as_ref().and_then(|keys| keys.rekey_order.as_deref());
    let (kind, _) = spec.orders.on_keys.iter().find(|(kind, value)| {
        let known = [pending(spec, seen, *kind), seen.recorded(kind.annotation())];
        !(known.contains(&Some(value)) || *kind == KeyOrder::Rekey && rekeyed == Some(value))
    })?;
    let seal =
        if *kind == KeyOrder::MigrateSeal { "the new seal's type, a slash and " } else { "" };
    Some(format!("The annotation {} must be {seal}status.recoveryToken", kind.annotation()))
}

/// The key Secret, if the operator may write to it. Whatever fills a Secret of the user's could put old keys back.
pub fn own_keys<'a>(spec: &Spec, seen: &'a Observed) -> Option<&'a Keys> {
    seen.keys.as_ref().filter(|keys| spec.is_automatic && keys.progress == Some(Progress::Stored))
}

/// Says why [`own_keys`] gives nothing, and what to do.
pub fn not_own_keys(spec: &Spec) -> String {
    let secret = &spec.names.keys_secret;
    format!(
        "The operator writes to Secret {secret} only with spec.unseal in mode Auto, and only if it made that Secret \
         for this resource. If you made it and nothing else writes to it, hand it over: \
         kubectl annotate secret {secret} {STATE}=stored"
    )
}

/// The key Secret, if it is the operator's and has the readable shares that the order needs.
pub fn usable_keys<'a>(
    spec: &Spec,
    seen: &'a Observed,
    kind: KeyOrder,
) -> Result<&'a Keys, Failure> {
    let message = || format!("{} has to wait. {}", kind.annotation(), not_own_keys(spec));
    let keys = own_keys(spec, seen).ok_or_else(|| Failure::terminal("KeysNotOurs", message()))?;
    if keys.shares.is_empty() { Err(shares_needed(spec, kind)) } else { Ok(keys) }
}

pub fn shares_needed(spec: &Spec, kind: KeyOrder) -> Failure {
    let message = format!(
        "{} needs the recovery keys. Put them into Secret {} as vault-recovery-0 and so on. \
         With spec.unseal.escrow they are in its entry keys.age",
        kind.annotation(),
        spec.names.keys_secret
    );
    Failure::terminal("RecoveryKeysNeeded", message)
}
