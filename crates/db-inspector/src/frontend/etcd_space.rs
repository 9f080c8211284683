//! Works out the two settings that keep an etcd cluster from filling up: its quota, and the compaction of its history.

use std::time::Duration;

use k8s_openapi::api::core::v1::{EnvVar, PersistentVolumeClaimSpec};
use operator_core::build::variable;
use operator_core::{parse_duration, volumes};

use crate::api::etcd::Compaction;
use crate::model::Record;
use crate::model::etcd::Quota;
use crate::names::etcd::{DEFAULT_QUOTA, QUOTA_FOLLOWS_VOLUME, QUOTA_VARIABLE};

const GIB: u64 = 1 << 30;
/// The largest quota that etcd's makers advise.
const LARGEST_QUOTA: u64 = 8 * GIB;
const MODE: &str = "ETCD_AUTO_COMPACTION_MODE";
const RETENTION: &str = "ETCD_AUTO_COMPACTION_RETENTION";

pub fn quota(
    variables: &[EnvVar],
    claim: Option<&PersistentVolumeClaimSpec>,
    record: &Record,
) -> Quota {
    if let Some(given) = variables.iter().rfind(|variable| variable.name == QUOTA_VARIABLE) {
        let bytes = given.value.as_ref().and_then(|text| text.parse().ok());
        return Quota::Given(bytes.map(|bytes| if bytes == 0 { DEFAULT_QUOTA } else { bytes }));
    }
    let requests = claim.and_then(|claim| claim.resources.as_ref()?.requests.as_ref());
    let Some(size) = requests.and_then(|requests| volumes::bytes(requests.get("storage")?)) else {
        return Quota::Given(Some(DEFAULT_QUOTA));
    };
    // The volume also holds the log, and a second copy of the data during a defragmentation or a snapshot transfer.
    let fitting =
        (size.saturating_sub(GIB) / 2).clamp((size / 4).clamp(1, LARGEST_QUOTA), LARGEST_QUOTA);
    // A cluster from an earlier release may already hold more than that, so it never gets less than it had.
    let least = if record.founding.contains_key(QUOTA_FOLLOWS_VOLUME) { 0 } else { DEFAULT_QUOTA };
    Quota::OfVolume(fitting.max(least))
}

/// The variables that have etcd compact its history as `spec.compaction` says.
pub fn compaction(given: Option<&Compaction>, variables: &[EnvVar]) -> Result<Vec<EnvVar>, String> {
    let Some(Compaction { retention, revisions }) = given else { return Ok(Vec::new()) };
    if let Some(rival) =
        variables.iter().find(|given| [MODE, RETENTION].contains(&given.name.as_str()))
    {
        return Err(format!(
            "spec.pod.etcdEnv: spec.compaction decides {}. Remove one of them",
            rival.name
        ));
    }
    let (mode, amount) = match (retention, revisions) {
        (Some(text), None) => {
            let time = parse_duration(text)
                .map_err(|cause| format!("spec.compaction.retention: {cause}"))?;
            if !(Duration::from_secs(1)..=Duration::from_hours(365 * 24)).contains(&time) {
                return Err("spec.compaction.retention must be from 1s to 365d".into());
            }
            ("periodic", format!("{}s", time.as_secs()))
        }
        (None, Some(count @ 1..)) => ("revision", count.to_string()),
        _ => {
            return Err(
                "spec.compaction needs either retention, such as 1h, or a number of revisions"
                    .into(),
            );
        }
    };
    Ok(vec![variable(MODE, mode), variable(RETENTION, amount)])
}
