//! The init container that gives a member its ID. Without the file, arangod would invent one.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

pub const HAS_DATA: &str = "DECKHAND_HAS_DATA";

#[derive(clap::Args, Debug)]
pub struct Identify {
    /// The member's ID
    id: String,

    /// arangod's data directory
    #[arg(long, value_name = "FOLDER")]
    directory: PathBuf,

    /// Fails on an empty directory: the member has had data, and must not start without it
    #[arg(long, env = HAS_DATA)]
    require: bool,
}

impl Identify {
    pub fn run(&self) -> Result<()> {
        let (id, path) = (&self.id, self.directory.join("UUID"));
        match fs::read_to_string(&path) {
            Ok(found) => {
                ensure!(found.trim() == id, "the volume belongs to {}, not to {id}", found.trim());
                return Ok(());
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error).context(format!("cannot read {}", path.display())),
        }
        if self.require {
            bail!("the volume of {id} has been emptied. Put its data back, or delete its claim");
        }
        // A file cut short by a power loss would name another server.
        let draft = path.with_extension("new");
        let written = File::create(&draft).and_then(|mut file| {
            writeln!(file, "{id}")?;
            file.sync_all()?;
            fs::rename(&draft, &path)?;
            File::open(&self.directory)?.sync_all()
        });
        written.with_context(|| format!("cannot write {}", path.display()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_volume_takes_one_id_and_an_old_member_no_empty_volume() {
        let folder = tempfile::tempdir().unwrap();
        let run = |id: &str, require| {
            Identify { id: id.into(), directory: folder.path().into(), require }.run()
        };
        assert!(run("PRMR-a", true).unwrap_err().to_string().contains("emptied"));
        run("PRMR-a", false).unwrap();
        assert_eq!(fs::read_to_string(folder.path().join("UUID")).unwrap(), "PRMR-a\n");
        run("PRMR-a", true).unwrap();
        assert!(run("PRMR-b", false).unwrap_err().to_string().contains("belongs to PRMR-a"));
    }
}
