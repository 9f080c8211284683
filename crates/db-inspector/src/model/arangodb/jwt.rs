//! What is known about the JWT secrets with which ArangoDB's servers sign and verify each other's tokens.
//!
//! A server that reads its secrets from a folder signs with the first one, accepts all, and can reload them as it runs.

use semver::Version;

use super::keys::sha256;
use super::versions::ENTERPRISE;
use crate::model::{Member, Record};

/// From this release on, the Community edition has the folder too.
const FOLDER_IN_COMMUNITY: Version = Version::new(3, 12, 5);

/// Whether the release that the member runs, or is being restarted on, can read its secrets from a folder.
pub fn can_use_folder(member: &Member) -> bool {
    let version = member.upgrade_to.as_ref().unwrap_or(&member.version).parse::<Version>();
    version
        .is_ok_and(|version| version.build.as_str() == ENTERPRISE || version >= FOLDER_IN_COMMUNITY)
}

/// The version of a member that cannot rotate its secret, if there is one.
pub fn older_version(record: &Record) -> Option<&str> {
    record.members.iter().find(|member| !can_use_folder(member)).map(|member| &*member.version)
}

/// The SHA-256 of each secret that a server has loaded.
#[derive(Clone, Debug, Default)]
pub struct Loaded {
    /// The secret that it signs with.
    pub active: String,
    pub passive: Vec<String>,
}

impl Loaded {
    pub fn signs_with(&self, secret: &[u8]) -> bool {
        is_hash_of(&self.active, secret)
    }

    /// Whether the server signs with `active`, and accepts exactly that and `passive`. The two may be the same.
    pub fn is(&self, active: &[u8], passive: &[u8]) -> bool {
        let mut hashes = self.passive.iter().chain([&self.active]);
        self.signs_with(active)
            && self.passive.iter().all(|hash| is_hash_of(hash, passive))
            && hashes.any(|hash| is_hash_of(hash, passive))
    }
}

/// The server drops white space around a secret. Its documentation does not say whether it does so before hashing.
fn is_hash_of(hash: &str, secret: &[u8]) -> bool {
    [secret, secret.trim_ascii()].iter().any(|secret| sha256(secret) == hash)
}
