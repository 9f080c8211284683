//! What the key Secret holds with `spec.unseal.escrow`, and the edits that encrypt its entries.
//!
//! | Entry | Holds, encrypted |
//! |---|---|
//! | `keys.age` | The shares and the operator's login, as the manifest of a Secret. Each snapshot gets a copy |
//! | `vault-root.age` | The root token |
//! | `before-TIME-*.age` | What those two held earlier, and other keys that were made unreadable |
//!
//! The operator cannot decrypt, so it never removes or overwrites one of these without keeping a copy. It tells
//! whether `keys.age` is up to date by the checksums in the entry `keys.sum`.

use jiff::Timestamp;
use operator_core::encryption::Recipients;
use operator_core::text;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use super::key_edit::{Edit, Entries, numbered, prefixed};
use super::key_sets::{STAGED, share_prefix};
use super::keys::{
    EARLIER, ESCROW, ESCROW_SUM, ESCROWED_ROOT, Keys, RECOVERY_KEY, REKEY_ORDER, ROOT_TOKEN,
    UNSEAL_KEY, is_login, is_share,
};
use super::root_lease::{ROOT_LEASE, RootLease, RootRole};

const REPLACED: &str = "before-";
/// How many earlier shares go into `keys.age`, newest first. The snapshot Job gets the file in a variable, which Linux
/// limits to 128 KiB.
const MOST_EARLIER_SHARES: usize = 255;

/// How `keys.age` compares with the readable entries and the recipients.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Export {
    Current,
    /// It is missing or out of date, and can be written.
    Due,
    /// The recipients or the login have changed, and the shares are not readable, so it cannot be written again.
    Outdated,
    /// The shares had been taken out of the Secret when it was written.
    WithoutShares,
}

impl Keys {
    pub fn export_state(&self, recipients: &Recipients) -> Export {
        if !self.entries.contains_key(ESCROW) {
            return Export::Due;
        }
        let stored = self.entries.get(ESCROW_SUM).map_or("", ExposeSecret::expose_secret);
        let (settings, shares) = stored.split_once('/').unwrap_or_default();
        let is_for_these = settings == self.settings_sum(recipients);
        match shares == shares_sum(&self.select(is_share)) {
            true if self.shares.is_empty() && is_for_these => Export::WithoutShares,
            true if is_for_these => Export::Current,
            true => Export::Due,
            false if !self.shares.is_empty() => Export::Due,
            false if is_for_these => Export::Current,
            false => Export::Outdated,
        }
    }

    /// Writes `keys.age` from the readable entries.
    pub fn export(&self, recipients: &Recipients, now: Timestamp) -> Edit {
        let mut edit = self.exported("", self.select(is_share), Entries::new(), recipients);
        edit.plain.extend(self.copy_of(ESCROW, now));
        edit
    }

    /// What is stored once Vault has answered init with these shares and this root token.
    ///
    /// The root token is readable even with recipients, because the operator needs it to create its own login, also
    /// after a kill. It is revoked afterwards, and the one that is stored encrypted is another.
    pub fn first_keys(
        &self,
        shares: &[SecretString],
        has_seal: bool,
        root_token: &SecretString,
        recipients: Option<&Recipients>,
        now: Timestamp,
    ) -> Edit {
        let mut edit = self.new_set("", shares, has_seal, recipients, now);
        edit.plain.extend(self.select(is_login));
        edit.plain.insert(ROOT_TOKEN.into(), root_token.clone());
        let lease = RootLease::new(root_token, RootRole::Initial, now);
        edit.annotations.insert(ROOT_LEASE, Some(lease.annotation()));
        edit
    }

    /// Stores the shares that a rekey has returned beside the current ones, and notes the order that they are for.
    pub fn stage_rekey(
        &self,
        order: &str,
        shares: &[SecretString],
        has_seal: bool,
        recipients: Option<&Recipients>,
        now: Timestamp,
    ) -> Edit {
        let mut edit = self.new_set(STAGED, shares, has_seal, recipients, now);
        edit.annotations.insert(REKEY_ORDER, Some(order.to_owned()));
        edit
    }

    /// Stores `token` encrypted, and marks the readable root token as replaced.
    pub fn escrow_root(&self, token: SecretString, now: Timestamp) -> Edit {
        let replaced = |old| RootLease::new(old, RootRole::Replaced, now).annotation();
        Edit {
            plain: self.copy_of(ESCROWED_ROOT, now),
            encrypted: [(ESCROWED_ROOT.to_owned(), token)].into(),
            annotations: [(ROOT_LEASE, self.root_token.as_ref().map(replaced))].into(),
            removed: Vec::new(),
        }
    }

    /// The readable entries that are to be stored only encrypted: root tokens, recovery keys and, in a Vault that
    /// unseals itself, all other shares.
    pub fn exposed(&self, has_seal: bool) -> Entries {
        self.select(|name| match name {
            // Without a login the root token is the operator's way in, and one with a lease is about to be revoked.
            ROOT_TOKEN => self.login.is_some() && self.root_lease.is_none(),
            _ if is_share(name) || name.contains(UNSEAL_KEY) => has_seal,
            _ => name.contains(RECOVERY_KEY) || name.ends_with(ROOT_TOKEN),
        })
    }

    /// Encrypts and removes what is [exposed](Self::exposed). `keys.age` must be up to date, since the current
    /// shares are only removed.
    pub fn lock_away(&self, has_seal: bool, now: Timestamp) -> Edit {
        let mut exposed = self.exposed(has_seal);
        let removed = exposed.keys().cloned().collect();
        exposed.retain(|name, _| !is_share(name));
        let mut encrypted = Entries::new();
        if !self.entries.contains_key(ESCROWED_ROOT) {
            encrypted.extend(exposed.remove(ROOT_TOKEN).map(|token| (ESCROWED_ROOT.into(), token)));
        }
        if !exposed.is_empty() {
            encrypted.insert(self.unused_prefix(REPLACED, now) + ESCROW, manifest(&exposed));
        }
        Edit { encrypted, removed, ..Edit::default() }
    }

    /// A set of shares that Vault has just made. Its `keys.age` holds the current shares too, so that it opens a
    /// snapshot from either side of a rekey.
    fn new_set(
        &self,
        prefix: &str,
        shares: &[SecretString],
        has_seal: bool,
        recipients: Option<&Recipients>,
        now: Timestamp,
    ) -> Edit {
        let shares = numbered(share_prefix(has_seal), shares);
        let replaced = prefixed(&self.unused_prefix(EARLIER, now), self.select(is_share));
        let exported = |recipients| self.exported(prefix, shares.clone(), replaced, recipients);
        let mut edit = recipients.map(exported).unwrap_or_default();
        if !(has_seal && recipients.is_some()) {
            edit.plain.extend(prefixed(prefix, shares));
        }
        edit
    }

    /// `keys.age` and `keys.sum` for the set with this prefix.
    fn exported(
        &self,
        prefix: &str,
        shares: Entries,
        replaced: Entries,
        recipients: &Recipients,
    ) -> Edit {
        let sum = format!("{}/{}", self.settings_sum(recipients), shares_sum(&shares));
        let earlier = self.earlier_sets("").into_iter().flat_map(|set| {
            let shares = self.set(&set).into_iter().filter(|(name, _)| is_share(name));
            prefixed(&set, shares.collect())
        });
        let earlier = replaced.into_iter().chain(earlier).take(MOST_EARLIER_SHARES);
        let entries = earlier.chain(shares).chain(self.select(is_login)).collect();
        Edit {
            plain: [(format!("{prefix}{ESCROW_SUM}"), sum.into())].into(),
            encrypted: [(format!("{prefix}{ESCROW}"), manifest(&entries))].into(),
            ..Edit::default()
        }
    }

    fn settings_sum(&self, recipients: &Recipients) -> String {
        let login = self
            .login
            .as_ref()
            .map(|(role, secret)| [role, secret].map(ExposeSecret::expose_secret));
        text::checksum(&(recipients, login))
    }

    fn select(&self, is_wanted: impl Fn(&str) -> bool) -> Entries {
        let wanted = self.entries.iter().filter(|(name, _)| is_wanted(name));
        wanted.map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    /// A copy of an entry that is about to be overwritten, if it exists.
    fn copy_of(&self, entry: &str, now: Timestamp) -> Entries {
        prefixed(&self.unused_prefix(REPLACED, now), self.select(|name| name == entry))
    }
}

/// A share is 256 random bits, so its checksum gives nothing away.
fn shares_sum(shares: &Entries) -> String {
    text::checksum(&Vec::from_iter(shares.values().map(ExposeSecret::expose_secret)))
}

/// A Secret with these entries, which `kubectl create` takes and `restoreFrom.keysSecret` can name.
fn manifest(entries: &Entries) -> SecretString {
    let data: Value = entries.iter().map(|(name, value)| (name, value.expose_secret())).collect();
    let metadata = json!({ "name": "old-keys" });
    let secret =
        json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data });
    format!("{secret:#}\n").into()
}
