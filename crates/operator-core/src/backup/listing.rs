//! Lists the backups on a volume or in a bucket, for a user who has to choose one.
//!
//! The command `backups-pod` prints a pod, which the user runs with their own rights in the namespace of the
//! volume or the credentials. The pod prints the table. So neither the operator nor the resource is involved.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::{Pod, PodSpec};
use kube::api::ObjectMeta;

use super::resources::{LIST, transfer};
use super::retention;
use super::store::UNFINISHED;
use super::{ESCROW_SUFFIX, Target};
use crate::pods::{self, OwnImage};

/// The user of the operators' images.
const USER: i64 = 65532;
/// Ends a pod that nobody attaches to.
const DEADLINE: i64 = 10 * 60;

/// The options of the `backups-pod` subcommand.
#[derive(clap::Args, Debug)]
pub struct Listing {
    /// The volume or bucket as a spec names it, in YAML or JSON, such as '{claimName: backups}'
    #[arg(value_parser = target)]
    target: Target,
    /// A group that may read the volume, if others may not
    #[arg(long, value_name = "GID")]
    group: Option<u32>,
    /// The operator's own image
    #[arg(long, env = "DECKHAND_OPERATOR_IMAGE")]
    image: String,
    /// The pull policy of that image
    #[arg(long, env = "DECKHAND_OPERATOR_IMAGE_PULL_POLICY", default_value = "IfNotPresent")]
    pull_policy: String,
    /// The pull secrets of that image, separated by commas
    #[arg(long, env = "DECKHAND_OPERATOR_IMAGE_PULL_SECRETS", value_delimiter = ',')]
    pull_secrets: Vec<String>,
}

/// Reads a whole `backup`, `snapshots` or `restore` field as well, and ignores its other settings.
fn target(text: &str) -> Result<Target> {
    const WANTED: &str = "set either claimName or s3, as in '{claimName: backups}'";
    let target: Target = serde_saphyr::from_str(text).ok().context(WANTED)?;
    ensure!(target.claim_name.is_some() != target.s3.is_some(), WANTED);
    Ok(target)
}

impl Listing {
    /// The pod that lists the backups, as `kubectl run --overrides` takes it.
    pub(super) fn pod(mut self) -> Pod {
        self.pull_secrets.retain(|name| !name.is_empty());
        let Self { target, group, image, pull_policy, pull_secrets } = self;
        let mut security = pods::restricted_pod(USER, USER);
        // With an `fsGroup`, the kubelet may change the owner of the files.
        (security.fs_group, security.fs_group_change_policy) = (None, None);
        security.supplemental_groups = group.map(|group| vec![group.into()]);
        let mut spec = PodSpec {
            restart_policy: Some("Never".into()),
            active_deadline_seconds: Some(DEADLINE),
            enable_service_links: Some(false),
            security_context: Some(security),
            ..PodSpec::default()
        };
        let image = OwnImage { name: image, pull_policy, pull_secrets };
        let mut list = transfer(&mut spec, &image, &target, LIST, &[]);
        (list.stdin, list.stdin_once) = (Some(true), Some(true));
        spec.containers.push(list);
        let mut metadata = ObjectMeta::default();
        pods::keep_out_of_meshes(&mut metadata);
        Pod { metadata, spec: Some(spec), status: None }
    }
}

/// A table of `files`, which are given by name and size. The backups come first, grouped by the database that they are
/// of, and with the oldest on top.
pub(super) fn table(files: &[(String, u64)]) -> String {
    let mut rows = vec![["NAME", "TIME", "BYTES", "KEYS", "NOTE"].map(String::from)];
    for (_, backups) in retention::by_series(files) {
        for (index, backup) in backups.iter().enumerate().rev() {
            let is_drop = backups.get(index + 1).is_some_and(|before| backup.is_drop_from(before));
            rows.push([
                backup.name.escape_debug().to_string(),
                backup.time.to_string(),
                backup.bytes.to_string(),
                backup.keys.map_or("-".into(), |keys| keys.to_string()),
                if is_drop { "less than half the one before" } else { "" }.into(),
            ]);
        }
    }
    let mut others: Vec<_> =
        files.iter().filter(|(name, _)| super::Series::of(name).is_none()).collect();
    others.sort();
    for (name, bytes) in others {
        let note = match name {
            _ if name.ends_with(UNFINISHED) => "unfinished",
            _ if name.ends_with(ESCROW_SUFFIX) => "the encrypted keys of a backup",
            _ => "not named as a backup",
        };
        let (name, bytes) = (name.escape_debug().to_string(), bytes.to_string());
        rows.push([name, "-".into(), bytes, "-".into(), note.into()]);
    }
    let [names, times, sizes, counts] =
        [0, 1, 2, 3].map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    let line = |[name, time, bytes, keys, note]: &[String; 5]| {
        let line =
            format!("{name:names$}  {time:times$}  {bytes:>sizes$}  {keys:>counts$}  {note}");
        format!("{}\n", line.trim_end())
    };
    rows.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_has_every_file() {
        let files = [
            ("keys.json", 7),
            ("db-ab-1-20300102T030000Z.3keys.rdb", 90),
            ("db-ab-1-20300103T030000Z.3keys.rdb.unfinished", 5),
            ("db-ab-1-20300101T030000Z.50keys.rdb", 1000),
            ("v-cd-1-20300101T030000Z.snap", 200),
        ];
        let wanted = "\
NAME                                           TIME                  BYTES  KEYS  NOTE
db-ab-1-20300101T030000Z.50keys.rdb            2030-01-01T03:00:00Z   1000    50
db-ab-1-20300102T030000Z.3keys.rdb             2030-01-02T03:00:00Z     90     3  less than half the one before
v-cd-1-20300101T030000Z.snap                   2030-01-01T03:00:00Z    200     -
db-ab-1-20300103T030000Z.3keys.rdb.unfinished  -                         5     -  unfinished
keys.json                                      -                         7     -  not named as a backup
";
        assert_eq!(table(&files.map(|(name, bytes)| (name.into(), bytes))), wanted);
    }

    #[test]
    fn the_target_is_taken_as_a_spec_or_kubectl_writes_it() {
        for text in ["{claimName: b}", "claimName: b", r#"{"claimName":"b","keep":7}"#] {
            assert_eq!(target(text).unwrap().claim_name.as_deref(), Some("b"), "{text}");
        }
        for text in ["", "b", "{claim: b}", "{s3: {}}", "{claimName: b, s3: {bucket: b}}"] {
            assert!(target(text).is_err(), "{text}");
        }
    }
}
