//! Generated files are committed. The same code writes them or checks them.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::workspace::{self, Operator};

#[derive(clap::Args)]
pub struct Args {
    /// Change nothing, and fail if a file is out of date
    #[arg(long)]
    pub check: bool,
    /// The operators [default: all]
    #[arg(value_name = "NAME")]
    pub operators: Vec<Operator>,
}

/// What each file should hold. `None` means that it should not exist.
pub type Files = BTreeMap<PathBuf, Option<String>>;

/// Brings the files up to date, or with `check` fails if one is not.
pub fn sync(files: &Files, check: bool, command: &str) -> Result<()> {
    let mut stale = Vec::new();
    for (path, wanted) in
        files.iter().filter(|(path, wanted)| fs::read_to_string(path).ok() != **wanted)
    {
        let shown = workspace::relative(path).display();
        if check {
            stale.push(shown.to_string());
        } else if let Some(text) = wanted {
            path.parent().map(fs::create_dir_all).transpose()?;
            fs::write(path, text).with_context(|| format!("cannot write {shown}"))?;
            println!("wrote {shown}");
        } else {
            fs::remove_file(path).with_context(|| format!("cannot remove {shown}"))?;
            println!("removed {shown}");
        }
    }
    ensure!(stale.is_empty(), "out of date, so run `{command}`: {}", stale.join(", "));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_check_names_changed_missing_and_surplus_files_and_touches_none() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        for name in ["changed", "current", "surplus"] {
            fs::write(path(name), "old").unwrap();
        }
        let files = Files::from([
            (path("changed"), Some("new".into())),
            (path("current"), Some("old".into())),
            (path("new/missing"), Some("new".into())),
            (path("surplus"), None),
        ]);

        let message = sync(&files, true, "generate").unwrap_err().to_string();
        assert!(
            ["generate", "changed", "missing", "surplus"].iter().all(|word| message.contains(word)),
            "{message}"
        );
        assert!(!message.contains("current"), "{message}");
        assert_eq!(fs::read_to_string(path("changed")).unwrap(), "old");

        sync(&files, false, "generate").unwrap();
        sync(&files, true, "generate").unwrap();
        assert!(!path("surplus").exists());
    }
}
