//! The soak parts that span the operators.

use std::process::ExitCode;

use e2e_harness::programs;
use e2e_reliability::{chaos, inputs, manual, packages, replay, servers, upgrade, walker};

fn main() -> ExitCode {
    let parts = replay::parts().chain(walker::parts()).chain(inputs::parts());
    programs::parts_only(
        parts
            .chain(servers::parts())
            .chain([chaos::part(), upgrade::part(), manual::part()])
            .chain(packages::parts())
            .collect(),
    )
}
