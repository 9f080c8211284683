//! The sets of shares in the key Secret, and the edits that move between them. A share is an unseal or recovery key.
//!
//! | Prefix of the entries | Set |
//! |---|---|
//! | None | The current shares |
//! | `rekey-` | The staged shares: Vault has returned them from a rekey, and they may or may not be in force |
//! | `until-TIME-` | Earlier shares, which open older snapshots and any pod that missed the rekey |
//!
//! No edit removes a share that has been in force. With `spec.unseal.escrow` a set also has its `keys.age`, and a set of
//! recovery keys has only that.

use std::collections::BTreeSet;

use jiff::Timestamp;
use secrecy::SecretString;

use super::key_edit::{Edit, Entries, numbered, prefixed};
use super::keys::{
    EARLIER, ESCROW, ESCROW_SUM, Keys, RECOVERY_KEY, REKEY_ORDER, UNSEAL_KEY, is_share, shares,
};

pub const STAGED: &str = "rekey-";
const TIME: &str = "%Y%m%dT%H%M%SZ";

/// What the names of shares start with, in a Vault that has a seal or has none.
pub fn share_prefix(has_seal: bool) -> &'static str {
    if has_seal { RECOVERY_KEY } else { UNSEAL_KEY }
}

impl Keys {
    /// The entries of the set with this prefix, named without it.
    pub fn set(&self, prefix: &str) -> Entries {
        let entries = self.entries.iter().filter_map(|(name, value)| {
            Some((name.strip_prefix(prefix)?.to_owned(), value.clone()))
        });
        entries.filter(|(name, _)| is_share(name) || name == ESCROW || name == ESCROW_SUM).collect()
    }

    pub fn has_staged_rekey(&self) -> bool {
        !self.set(STAGED).is_empty()
    }

    /// The readable shares of the set with this prefix.
    pub fn shares_of(&self, prefix: &str) -> Vec<SecretString> {
        shares(&self.entries, prefix)
    }

    /// The prefix of each earlier set that has readable shares, newest first. `within` is empty for this Vault's own
    /// sets, and `next-` for those of a snapshot that is being restored.
    pub fn earlier_sets(&self, within: &str) -> Vec<String> {
        let prefixes = self.entries.keys().filter_map(|name| {
            let (time, rest) = name.strip_prefix(within)?.strip_prefix(EARLIER)?.split_once('-')?;
            is_share(rest).then(|| format!("{within}{EARLIER}{time}-"))
        });
        BTreeSet::from_iter(prefixes).into_iter().rev().collect()
    }

    /// The shares to give a pod that refuses the current ones, set by set.
    pub fn fallbacks(&self) -> Vec<Vec<SecretString>> {
        let prefixes = [STAGED.to_owned()].into_iter().chain(self.earlier_sets(""));
        prefixes.map(|prefix| self.shares_of(&prefix)).filter(|set| !set.is_empty()).collect()
    }

    /// `kind` and the time, as a prefix that no entry has yet.
    pub fn unused_prefix(&self, kind: &str, now: Timestamp) -> String {
        let times = (now.as_second()..).filter_map(|second| Timestamp::from_second(second).ok());
        let mut prefixes = times.map(|time| format!("{kind}{}-", time.strftime(TIME)));
        let is_unused = |prefix: &String| !self.entries.keys().any(|name| name.starts_with(prefix));
        prefixes.find(is_unused).unwrap_or_default()
    }

    /// Makes the set with this prefix the current one, and the current one an earlier set.
    pub fn make_current(&self, prefix: &str, now: Timestamp) -> Edit {
        let (old, new) = (self.set(""), self.set(prefix));
        let mut removed = Vec::from_iter(old.keys().cloned());
        if prefix == STAGED {
            removed.extend(prefixed(STAGED, new.clone()).into_keys());
        }
        let mut plain = prefixed(&self.unused_prefix(EARLIER, now), old);
        plain.extend(new);
        Edit { plain, removed, ..Edit::default() }
    }

    /// Ends a rekey that was interrupted, given whether Vault has accepted the current and the staged shares in a test.
    /// Shares that are not readable cannot be tested. It returns `None`, and so keeps both sets, if the answers
    /// leave any doubt.
    pub fn settle(
        &self,
        current: Option<bool>,
        staged: Option<bool>,
        now: Timestamp,
    ) -> Option<Edit> {
        match (current, staged) {
            (_, Some(true)) | (Some(false), None) => Some(self.make_current(STAGED, now)),
            (Some(true), _) => Some(Edit {
                removed: prefixed(STAGED, self.set(STAGED)).into_keys().collect(),
                annotations: [(REKEY_ORDER, None)].into(),
                ..Edit::default()
            }),
            _ => None,
        }
    }

    /// Gives the current shares the names that fit the seal. A seal migration turns unseal keys into recovery keys and
    /// back, and does not change them. It returns `None` if there is nothing to rename, or if the Secret has both kinds.
    pub fn rename_shares(&self, has_seal: bool) -> Option<Edit> {
        let wanted = share_prefix(has_seal);
        let names = Vec::from_iter(self.entries.keys().filter(|name| is_share(name)).cloned());
        let is_due = !names.is_empty() && !names.iter().any(|name| name.starts_with(wanted));
        let plain = numbered(wanted, &self.shares);
        (is_due && plain.len() == names.len()).then(|| Edit {
            plain,
            removed: names,
            ..Edit::default()
        })
    }
}
