//! Moves a running Vault of each origin under writes, by typing the commands that a user would.
//!
//! The commands come from the page "Moving to Deckhand", or from what `vault-operator import` prints. Every move needs the
//! operator to be running, reports the pause and the lost writes, and leaves the namespace fit for the next.

mod bank_vaults;
mod charts;
mod old;

use anyhow::Result;
use e2e_harness::programs::Part;
use e2e_harness::{Guide, Namespace, Reader};

pub use self::bank_vaults::from_bank_vaults;
pub use self::charts::{Storage, from_chart};
use crate::install;

/// Installs the operator, and opens a shell in its namespace.
async fn reader(ns: &Namespace) -> Result<Reader<'_>> {
    install(ns).await?;
    Reader::new(ns).await
}

/// The soak types the steps that `vault-operator import` prints, and the benchmarks type those of the manual.
pub fn parts() -> Vec<Part> {
    vec![
        Part::soak(
            "import-charts",
            "Runs `import` on six kinds of release of vault-helm and openbao-helm",
            charts::every_kind_of_release,
        ),
        Part::soak(
            "import-samples",
            "Runs `import` on real resources of bank-vaults, and applies their configuration",
            bank_vaults::samples_in_use,
        ),
        Part::soak(
            "printed-charts",
            "Moves vault-helm on Raft and on file storage, by the printed steps",
            async |ns| {
                let reader = reader(ns).await?;
                from_chart(&reader, Guide::Printed, Storage::File).await?;
                from_chart(&reader, Guide::Printed, Storage::Raft).await
            },
        ),
        Part::soak("printed-bank-vaults", "The same for a Vault of bank-vaults", async |ns| {
            from_bank_vaults(&reader(ns).await?, Guide::Printed).await
        }),
        Part::bench(
            "move-raft",
            "Pause and lost writes in a move from vault-helm on Raft",
            async |ns| from_chart(&reader(ns).await?, Guide::Page, Storage::Raft).await,
        ),
        Part::bench("move-file", "The same from its default file storage", async |ns| {
            from_chart(&reader(ns).await?, Guide::Page, Storage::File).await
        }),
        Part::bench(
            "move-bank-vaults",
            "The same from bank-vaults, on Raft with TLS",
            async |ns| from_bank_vaults(&reader(ns).await?, Guide::Page).await,
        ),
    ]
}
