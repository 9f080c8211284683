//! The log, on standard error.

use std::io::IsTerminal;

use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::Flags;

/// Logs for this crate and for `operator_crate`, and for no library: at one level or another, the
/// clients for Kubernetes, Vault and Redis all log the bodies that they carry.
pub(super) fn start(flags: &Flags, operator_crate: &str) {
    let targets =
        [env!("CARGO_CRATE_NAME"), operator_crate].map(|name| (name.to_owned(), flags.log_level));
    let format = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    let format = match flags.log_format.as_str() {
        "json" => format.json().flatten_event(true).with_span_list(false).boxed(),
        _ => format.with_ansi(std::io::stderr().is_terminal()).boxed(),
    };
    tracing_subscriber::registry().with(format).with(Targets::new().with_targets(targets)).init();

    // A panic's text can quote the value that caused it, so only its place is logged.
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        tracing::error!("The operator panicked at {place}");
    }));
}
