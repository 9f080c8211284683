//! What to do when the CA's Secret is empty, or the record of its roots is gone: a first start, a restore or a loss.

use std::time::Duration;

use jiff::Timestamp;
use operator_core::Failure;
use operator_core::pki::Certificate;

use super::observe::{Observed, Phase, Record};
use super::plan::Step;
use crate::settings::{CaMode, Settings};
use crate::trust::Bundle;

/// Tenants choose the names of earlier CAs, and all must fit into one annotation.
const LONGEST_NAME: usize = 256;

/// No watch wakes the CA when a Service comes or goes.
const RECHECK: Duration = Duration::from_secs(15);

pub fn has_consent(settings: &Settings, lost: &str) -> bool {
    settings.options.replace_lost_ca.as_deref().map(str::trim) == Some(lost)
}

/// For the administrator of a cluster whose Services were signed by a CA that is not in the Secret.
pub fn advice(settings: &Settings, lost: &str) -> String {
    format!(
        "Services were signed by {lost}, which is not in Secret {}. Their certificates and bundles are kept. Perhaps \
         a restore has yet to reach that Secret, caNamespace or caSecret is wrong, or that CA is OpenShift's or \
         another release's and still serves them. Otherwise restore the Secret from a backup. Only if the CA is lost \
         for good, set replaceLostCa to {lost}: every certificate is then replaced, and clients that hold their own \
         copy of the old bundle refuse the new ones",
        settings.ca_secret
    )
}

/// Makes a CA, unless an earlier one may come back.
pub fn create(observed: &Observed) -> Result<Step, Failure> {
    let Observed { settings, survey, .. } = observed;
    if settings.options.ca_mode == CaMode::External {
        let message = format!(
            "Secret {} is missing or empty. If caNamespace and caSecret are right, put your CA into its tls.crt and \
             tls.key",
            settings.ca_secret
        );
        return Err(Failure::terminal("CAMissing", message));
    }
    match survey.traces.first() {
        None => Ok(Step::Create { replaces: observed.record.is_some() }),
        Some(trace) if has_consent(settings, &trace.signer) => Ok(Step::Create { replaces: true }),
        // A tenant may have forged the trace, so other namespaces get a CA. It replaces nothing of the earlier one's.
        Some(trace) if survey.others_wait && !trace.cluster_wide => {
            Ok(Step::Create { replaces: false })
        }
        // A restore would skip the CA's Secret if one were there.
        Some(trace) => {
            Err(Failure::terminal("CAMissing", advice(settings, &trace.signer)).recheck(RECHECK))
        }
    }
}

/// Starts the record. If leaves of other CAs are in use, `roots` join theirs in each bundle and do not replace them.
pub fn first_record(
    observed: &Observed,
    roots: Vec<Certificate>,
    rotating: bool,
    now: Timestamp,
) -> Step {
    let bundle = Bundle::new(roots);
    let mut earlier = Vec::new();
    for trace in observed.survey.traces.iter().filter(|trace| !bundle.anchors(&trace.certificates))
    {
        for name in trace.certificates.iter().map(Certificate::common_name) {
            if name.len() <= LONGEST_NAME && !earlier.iter().any(|known| known == name) {
                earlier.push(name.to_owned());
            }
        }
    }
    let settings = &observed.settings;
    // Putting an external CA into the Secret is consent.
    let awaited = earlier
        .first()
        .filter(|name| settings.options.ca_mode == CaMode::Managed && !has_consent(settings, name));
    let warning = awaited.map(|name| advice(settings, name));
    let publishing = rotating || !earlier.is_empty() && warning.is_none();
    let record = Record {
        roots: bundle.roots,
        phase: if publishing { Phase::Publishing } else { Phase::Steady },
        since: now,
        earlier,
        awaits_restore: warning.is_some(),
        overdue: false,
        revoked: None,
    };
    Step::Record { record, warning }
}
