//! The soak parts that span the operators.

use std::process::ExitCode;

use e2e_harness::programs;
use e2e_reliability::replay;

fn main() -> ExitCode {
    programs::parts_only(replay::parts().collect())
}
