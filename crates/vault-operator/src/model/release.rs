//! Which image the pods run, and which versions of Vault and OpenBao are supported.

use std::fmt;

use operator_core::Failure;

use super::spec::{Flavor, Spec, invalid};

/// A major and a minor version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32);

impl Version {
    /// Reads the start of a tag such as `1.21`, `v1.21.4` or `1.21.4-ent`.
    pub fn parse(tag: &str) -> Option<Self> {
        let (major, rest) = tag.trim_start_matches('v').split_once('.')?;
        let minor = rest.split(|character: char| !character.is_ascii_digit()).next()?;
        Some(Self(major.parse().ok()?, minor.parse().ok()?))
    }

    pub fn of_image(image: &str) -> Option<Self> {
        Self::parse(tag(image)?)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// An image's tag, with its digest if it has one.
pub fn tag(image: &str) -> Option<&str> {
    let colon = image.split('@').next()?.rfind(':')?;
    Some(&image[colon + 1..])
}

/// The image that new pods get, and the version in its tag.
#[derive(Clone, Debug)]
pub struct Release {
    pub image: String,
    pub version: Version,
}

impl Release {
    /// `running` is the image in use. If the spec names no version its tag is kept, so that a new
    /// default in the operator upgrades no Vault.
    pub fn of(spec: &Spec, running: Option<&str>) -> Result<Self, Failure> {
        let (default_image, default_version, oldest) = match spec.flavor {
            // 1.19 is the first version in which a node reports that it was removed from Raft. The default
            // is the newest that the tests run and that does not need the IPC_LOCK capability.
            Flavor::Vault => ("hashicorp/vault", "1.21.4", Version(1, 19)),
            // 2.4 is the first version that takes audit devices from its configuration file.
            Flavor::OpenBao => ("openbao/openbao", "2.6.2", Version(2, 4)),
        };
        let tag = spec.tag.as_deref().or(running.and_then(tag));
        // A snapshot does not say which version made it, and the default may be an older one.
        if tag.is_none() && spec.restore_from.is_some() && spec.flavor == Flavor::Vault {
            return Err(invalid(
                "spec.restoreFrom needs spec.version. Name the version that made the snapshot, or a later one",
            ));
        }
        let tag = tag.unwrap_or(default_version);
        let version = Version::parse(tag).ok_or_else(|| {
            invalid(format!(
                "spec.version: {tag:?} does not start with a version. Set one such as {default_version}"
            ))
        })?;
        let base_image = spec.base_image.as_deref().unwrap_or(default_image);
        if version < oldest {
            let image = match base_image {
                "quay.io/coreos/vault" => format!(", and spec.baseImage to {default_image}"),
                _ => String::new(),
            };
            let message = format!(
                "{} {tag} has reached its end of life and is not run. \
                 Set spec.version to {oldest} or later, such as \"{default_version}\"{image}",
                spec.flavor
            );
            return Err(Failure::terminal("UnsupportedVersion", message));
        }
        Ok(Self { image: format!("{base_image}:{tag}"), version })
    }
}
