//! Puts a given binary of kube-arangodb, the operator that db-inspector replaces, into an image.
//!
//! That operator has to run as a pod: it resolves its members' names, and their pods run its binary too.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::images;
use crate::oci::{Image, Layer};
use crate::tools::cache::Entry;

const VARIABLE: &str = "DECKHAND_KUBE_ARANGODB";
const PROGRAM: &str = "/usr/bin/arangodb_operator";

/// The archive of `localhost/deckhand/kube-arangodb:peer`, which is built unless it is cached.
pub fn image() -> Result<PathBuf> {
    let advice = || format!("{VARIABLE} must name a static binary of kube-arangodb");
    let binary = std::path::absolute(std::env::var_os(VARIABLE).with_context(advice)?)?;
    let modified = fs::metadata(&binary).with_context(advice)?.modified()?;
    let entry = Entry::new("image-kube-arangodb", &(&binary, modified))?;
    let folder = entry.ensure("Building an image of kube-arangodb", |folder, _| {
        let mut layer = Layer::default();
        layer.bytes(PROGRAM, 0o755, images::stripped(&binary)?);
        layer.dir("/tmp", 0o1777, (0, 0));
        let image = Image {
            names: vec!["localhost/deckhand/kube-arangodb:peer".into()],
            entrypoint: vec![PROGRAM.into()],
            layers: vec![layer],
            ..Image::default()
        };
        image.write(&folder.join("image.tar"))
    })?;
    Ok(folder.join("image.tar"))
}
