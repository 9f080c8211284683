//! The key Secret: Vault's keys, the operator's login, and how far init has got.
//!
//! The keys have the names that bank-vaults gives them, so that its Secrets can be used as they are.
//!
//! A forced restore loads a snapshot that was made with other keys. Those keys are first staged: copied into this
//! Secret beside the current ones.

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use secrecy::SecretString;
use serde_json::{Map, Value, json};

use super::key_edit::Entries;
use super::root_lease::{ROOT_LEASE, RootLease};

use super::import::{self, ImportRecord};

pub const UNSEAL_KEY: &str = "vault-unseal-";
pub const RECOVERY_KEY: &str = "vault-recovery-";
pub const ROOT_TOKEN: &str = "vault-root";
/// The shares and the login, encrypted. `escrow` describes this entry and the next two.
pub const ESCROW: &str = "keys.age";
pub const ESCROW_SUM: &str = "keys.sum";
pub const ESCROWED_ROOT: &str = "vault-root.age";
pub const ROLE_ID: &str = "role-id";
pub const SECRET_ID: &str = "secret-id";

/// The annotation that says how far init has got, as a [`Progress`].
pub const STATE: &str = "vault-operator.deckhand/init-state";
/// The annotation that names the attempt at init, as its number, a dash and a random ID.
pub const ATTEMPT: &str = "vault-operator.deckhand/init-attempt";
/// The annotation with the UID of the volume that the attempt is for.
pub const VOLUME: &str = "vault-operator.deckhand/init-volume";
/// The annotation that says that Vault was initialised only for `spec.restoreFrom`, and holds no data yet.
pub const RESTORE_DUE: &str = "vault-operator.deckhand/restore-due";
/// The annotation that says that the keys of a snapshot are staged: the ID of the forced restore, a slash, and
/// the version of the Secret that they were copied from.
const STAGED: &str = "vault-operator.deckhand/restoring";
/// The annotation with the ID of the last forced restore whose keys became the current ones.
const RESTORED: &str = "vault-operator.deckhand/restored";
/// The prefix of the staged entries, which hold the keys of the snapshot that is being restored.
pub const NEXT: &str = "next-";
/// The prefix, which a time and a dash follow, of shares that a rekey has replaced.
pub const EARLIER: &str = "until-";
/// The annotation with the last order to rekey for which new shares were stored.
pub const REKEY_ORDER: &str = "vault-operator.deckhand/rekey-order";

/// How far the operator has got with initialising Vault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Progress {
    /// Vault has not been asked.
    Pending,
    /// Vault may have been asked, and its reply is not stored.
    Calling,
    /// The keys are stored.
    Stored,
    /// Someone else may have initialised the volume, so only a person can go on.
    Unknown,
}

/// What the key Secret holds.
#[derive(Clone, Debug, Default)]
pub struct Keys {
    pub resource_version: String,
    /// The kind and name of the resource that the Secret was made for, if that is another one.
    pub owner: Option<String>,
    /// How far init has got. It is absent from a Secret that the user made.
    pub progress: Option<Progress>,
    pub attempt: String,
    pub volume: String,
    /// Everything that the Secret holds.
    pub entries: Entries,
    /// The unseal keys or, if there are none, the recovery keys. A seal migration turns the one kind into the other.
    pub shares: Vec<SecretString>,
    pub recovery_shares: usize,
    pub root_token: Option<SecretString>,
    /// The lease of that root token, if the operator obtained it.
    pub root_lease: Option<RootLease>,
    /// The value of [`REKEY_ORDER`].
    pub rekey_order: Option<String>,
    /// The role ID and the secret ID of the operator's AppRole.
    pub login: Option<(SecretString, SecretString)>,
    pub restore_due: bool,
    /// Present if the keys were copied from another Vault by `spec.importFrom`.
    pub import: Option<ImportRecord>,
    /// The value of [`STAGED`].
    pub staged: Option<String>,
    /// The staged unseal keys.
    pub next_shares: Vec<SecretString>,
    /// The value of [`RESTORED`].
    pub restored: Option<String>,
}

impl Keys {
    pub fn read(secret: &Secret) -> Self {
        // A value that was put there from a file ends in a newline.
        let text = |bytes: &[u8]| SecretString::from(String::from_utf8_lossy(bytes).trim());
        let entries = secret.data.iter().flatten();
        let entries: Entries = entries.map(|(key, value)| (key.clone(), text(&value.0))).collect();
        let value = |key: &str| entries.get(key).cloned();
        let note = |name: &str| secret.annotations().get(name).cloned();
        let lease = note(ROOT_LEASE).zip(value(ROOT_TOKEN));
        Self {
            resource_version: secret.resource_version().unwrap_or_default(),
            owner: None,
            progress: note(STATE).map(|name| name.parse().unwrap_or(Progress::Unknown)),
            attempt: note(ATTEMPT).unwrap_or_default(),
            volume: note(VOLUME).unwrap_or_default(),
            shares: shares(&entries, ""),
            recovery_shares: numbered(&entries, RECOVERY_KEY).len(),
            root_lease: lease.and_then(|(lease, token)| RootLease::read(&lease, &token)),
            rekey_order: note(REKEY_ORDER),
            root_token: value(ROOT_TOKEN),
            login: value(ROLE_ID).zip(value(SECRET_ID)),
            restore_due: note(RESTORE_DUE).is_some(),
            import: note(import::RECORD).and_then(|record| serde_json::from_str(&record).ok()),
            staged: note(STAGED),
            next_shares: shares(&entries, NEXT),
            restored: note(RESTORED),
            entries,
        }
    }

    /// Marks the keys as another resource's. The state of its init and restores is dropped, so that no plan for
    /// this resource continues that work and writes to the Secret.
    pub fn of_another(self, owner: String) -> Self {
        let Self { resource_version, entries, shares, recovery_shares, root_token, login, .. } =
            self;
        let others = Self { owner: Some(owner), ..Self::default() };
        Self { resource_version, entries, shares, recovery_shares, root_token, login, ..others }
    }

    /// Whether the Secret holds any key or token that Vault returns from init.
    pub fn are_present(&self) -> bool {
        !self.shares.is_empty()
            || self.recovery_shares > 0
            || self.root_token.is_some()
            || self.entries.contains_key(ESCROW)
    }

    /// Whether the operator has begun init and not stored its reply. The volume's content may then still be discarded.
    pub fn are_awaited(&self) -> bool {
        !self.are_present() && matches!(self.progress, Some(Progress::Pending | Progress::Calling))
    }

    /// The attempt's number, from 1. Every attempt but the first begins by moving the volume's content aside.
    pub fn attempt_number(&self) -> u32 {
        self.attempt.split('-').next().and_then(|number| number.parse().ok()).unwrap_or(1)
    }
}

/// The shares of the set whose entries have this prefix: its unseal keys, or else its recovery keys.
pub fn shares(entries: &Entries, prefix: &str) -> Vec<SecretString> {
    let kinds =
        [UNSEAL_KEY, RECOVERY_KEY].map(|kind| numbered(entries, &format!("{prefix}{kind}")));
    kinds.into_iter().find(|shares| !shares.is_empty()).unwrap_or_default()
}

fn numbered(entries: &Entries, prefix: &str) -> Vec<SecretString> {
    let number = |key: &str| key.strip_prefix(prefix)?.parse::<u8>().ok();
    let mut shares =
        Vec::from_iter(entries.iter().filter_map(|(key, share)| Some((number(key)?, share))));
    shares.sort_by_key(|(number, _)| *number);
    shares.into_iter().map(|(_, share)| share.clone()).collect()
}

pub fn is_share(key: &str) -> bool {
    let number = key.strip_prefix(UNSEAL_KEY).or(key.strip_prefix(RECOVERY_KEY));
    number.is_some_and(|number| number.parse::<u8>().is_ok())
}

/// The snapshot Job's login, in Secret `NAME-snapshot-login`.
#[derive(Clone, Debug, Default)]
pub struct JobLogin {
    pub resource_version: String,
    /// The role ID and the secret ID.
    pub credentials: (SecretString, SecretString),
    /// Whether the operator made the Secret. If the user did, it names a role of theirs.
    pub is_ours: bool,
}

impl JobLogin {
    pub fn read(secret: &Secret, is_ours: bool) -> Self {
        let Keys { resource_version, login, .. } = Keys::read(secret);
        Self { resource_version, credentials: login.unwrap_or_default(), is_ours }
    }
}

pub fn is_login(key: &str) -> bool {
    key == ROLE_ID || key == SECRET_ID
}

pub fn is_key(key: &str) -> bool {
    is_share(key) || [ROOT_TOKEN, ESCROW, ESCROW_SUM, ESCROWED_ROOT].contains(&key)
}

/// The patch for our key Secret that stages the keys of `source` beside the current ones. `mark` becomes [`Keys::staged`].
pub fn stage(own: &Secret, source: &Secret, mark: &str) -> Value {
    let stale = own.data.iter().flatten().filter(|(key, _)| key.starts_with(NEXT));
    let mut data: Map<_, _> = stale.map(|(key, _)| (key.clone(), Value::Null)).collect();
    // The snapshot may be from before a rekey, so the earlier shares are staged too.
    let is_wanted = |key: &str| is_key(key) || is_login(key) || key.starts_with(EARLIER);
    let wanted = source.data.iter().flatten().filter(|(key, _)| is_wanted(key));
    data.extend(wanted.map(|(key, value)| (format!("{NEXT}{key}"), json!(value))));
    json!({ "metadata": { "annotations": { STAGED: mark } }, "data": data })
}

/// The patch that makes the staged keys the current ones, and keeps the old ones as `before-RESTORE-NAME`.
///
/// If the source had no login, ours stays, and is later registered in Vault with the source's root token.
pub fn promote(own: &Secret) -> Option<Value> {
    let (restore, _) = own.annotations().get(STAGED)?.split_once('/')?;
    let old = own.data.as_ref()?;
    let mut data = Map::new();
    for (key, value) in old.iter().filter(|(key, _)| is_key(key) || is_login(key)) {
        data.insert(format!("before-{restore}-{key}"), json!(value));
        data.extend(is_key(key).then(|| (key.clone(), Value::Null)));
    }
    for (staged, value) in old {
        if let Some(key) = staged.strip_prefix(NEXT) {
            data.extend([(staged.clone(), Value::Null), (key.to_owned(), json!(value))]);
        }
    }
    let notes = json!({ STAGED: null, RESTORE_DUE: null, RESTORED: restore });
    Some(json!({ "metadata": { "annotations": notes }, "data": data }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::fixtures::from;

    #[test]
    fn a_forced_restore_loses_no_key_and_leaves_none_of_the_old_in_use() {
        let (old, new) = ("b2xk", "bmV3");
        let own = json!({ "vault-unseal-0": old, "vault-unseal-1": old, "role-id": old, "next-vault-root": old });
        let mut own = json!({ "metadata": {}, "data": own });
        let source =
            from(json!({ "metadata": {}, "data": { "vault-unseal-0": new, "notes": new } }));
        let merge = |own: &mut Value, patch: Value| {
            own["metadata"] = patch["metadata"].clone();
            own["data"].as_object_mut().unwrap().extend(patch["data"].as_object().unwrap().clone());
            *own = operator_core::text::without_nulls(own.take());
        };
        assert_eq!(promote(&from(own.clone())), None);
        let patch = stage(&from(own.clone()), &source, "ab/1");
        merge(&mut own, patch);
        let keys = Keys::read(&from(own.clone()));
        assert_eq!((keys.shares.len(), keys.next_shares.len()), (2, 1));
        let patch = promote(&from(own.clone())).unwrap();
        merge(&mut own, patch);
        let expected = json!({
            "vault-unseal-0": new, "role-id": old,
            "before-ab-vault-unseal-0": old, "before-ab-vault-unseal-1": old, "before-ab-role-id": old,
        });
        assert_eq!((&own["data"], promote(&from(own.clone()))), (&expected, None));
    }
}
