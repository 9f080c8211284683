//! Reading Secrets.

use k8s_openapi::api::core::v1::Secret;

/// What the Secret holds under `key`.
pub fn value<'a>(secret: &'a Secret, key: &str) -> Option<&'a [u8]> {
    Some(&secret.data.as_ref()?.get(key)?.0)
}

/// Its [`value`], unless that is empty.
pub fn filled<'a>(secret: &'a Secret, key: &str) -> Option<&'a [u8]> {
    value(secret, key).filter(|value| !value.is_empty())
}
