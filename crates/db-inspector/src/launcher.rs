//! Puts the operator's program into a member's Pod, so that it can check the volume before the server starts.
//!
//! An init container cannot do that check: it does not run again when only the server's container restarts.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::{EmptyDirVolumeSource, PodSpec, Volume};
use operator_core::pods::OwnImage;

use crate::resources::{helper, mount};

const VOLUME: &str = "deckhand";
const FOLDER: &str = "/deckhand";
pub const PROGRAM: &str = "/deckhand/db-inspector";

/// Has the Pod's first container run the operator's command `args`, followed by `--` and its own command.
pub fn wrap(pod: &mut PodSpec, image: &OwnImage, args: Vec<String>) {
    let Some(server) = pod.containers.first_mut() else { return };
    let own = server.command.take().unwrap_or_default();
    server.command = Some([vec![PROGRAM.into()], args, vec!["--".into()], own].concat());
    server.volume_mounts.get_or_insert_default().push(mount(VOLUME, FOLDER));

    let args = vec!["install-launcher".into()];
    let mut installer = helper(image, "launcher", args, vec![mount(VOLUME, FOLDER)]);
    // A quota that asks for limits asks them of every container, and the Pod keeps its QoS class.
    installer.resources = server.resources.clone();
    pod.init_containers.get_or_insert_default().push(installer);
    let empty_dir = Some(EmptyDirVolumeSource::default());
    pod.volumes.get_or_insert_default().push(Volume {
        name: VOLUME.into(),
        empty_dir,
        ..Volume::default()
    });
    image.add_pull_secrets(&mut pod.image_pull_secrets);
}

/// Copies the running program to where [`wrap`] expects it.
pub fn install() -> Result<()> {
    let draft = Path::new(PROGRAM).with_extension("new");
    let copied = fs::copy(std::env::current_exe()?, &draft);
    copied.and_then(|_| fs::rename(&draft, PROGRAM)).context(format!("cannot write {PROGRAM}"))
}
