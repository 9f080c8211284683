//! Builds images of the ArangoDB simulator, under the names of the official ArangoDB images.

use std::path::PathBuf;

use anyhow::Result;

use crate::cargo::{self, Profile};
use crate::images;
use crate::oci::{Image, Layer};
use crate::workspace::Operator;

/// The variable to set when the cluster has, or can pull, the official images. db-inspector's tests read it
/// too.
const REAL: &str = "DECKHAND_REAL_ARANGODB";

/// Selects the tests that inject faults which only the simulator knows.
pub const ONLY: &str = "test(/(^|::)simulated::/)";

/// Each image's repository and tags. The first tag is the version that the simulator reports.
const RELEASES: [(&str, &[&str]); 7] = [
    ("arangodb/arangodb", &["3.10.14"]),
    ("arangodb/arangodb", &["3.11.14"]),
    ("arangodb/arangodb", &["3.12.2", "latest"]),
    ("arangodb/arangodb", &["3.12.4"]),
    ("arangodb/enterprise", &["3.12.2"]),
    ("arangodb/enterprise", &["3.12.4"]),
    ("library/arangodb", &["3.12.10", "3.12"]),
];

pub fn is_in_use() -> bool {
    std::env::var_os(REAL).is_none_or(|value| value.is_empty())
}

/// The archives that the tests of these operators need, whether or not they have been built.
pub fn archives(operators: &[Operator]) -> Vec<PathBuf> {
    let needed = is_in_use() && operators.iter().any(|operator| operator.name == "db-inspector");
    let archive = |(repository, tags): &(&str, &[&str])| {
        images::folder().join(format!("simulator/{}-{}.tar", repository.replace('/', "-"), tags[0]))
    };
    RELEASES.iter().filter(|_| needed).map(archive).collect()
}

/// Builds and returns [`archives`]. No figure depends on the simulator's speed, so it is never optimised.
pub fn build(operators: &[Operator]) -> Result<Vec<PathBuf>> {
    let archives = archives(operators);
    if archives.is_empty() {
        return Ok(archives);
    }
    let mut layer = Layer::default();
    for binary in cargo::build(&["arangodb-simulator"], Profile::Dev)? {
        layer.bytes("/usr/sbin/arangod", 0o755, images::stripped(&binary)?);
    }
    layer.symlink("/usr/bin/arangodump", "/usr/sbin/arangod");
    layer.symlink("/usr/bin/arangorestore", "/usr/sbin/arangod");
    layer.dir("/tmp", 0o1777, (0, 0));
    layer.dir("/var/lib/arangodb3-apps", 0o775, (0, 0));
    for ((repository, tags), archive) in RELEASES.iter().zip(&archives) {
        let edition = if repository.ends_with("enterprise") { "enterprise" } else { "community" };
        let image = Image {
            names: tags.iter().map(|tag| format!("docker.io/{repository}:{tag}")).collect(),
            cmd: vec!["/usr/sbin/arangod".into()],
            env: vec![
                format!("SIMULATOR_VERSION={}", tags[0]),
                format!("SIMULATOR_EDITION={edition}"),
            ],
            layers: vec![layer.clone()],
            ..Image::default()
        };
        image.write(archive)?;
    }
    Ok(archives)
}
