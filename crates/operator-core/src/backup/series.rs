//! Builds and parses the file names of backups.

use jiff::Timestamp;
use jiff::civil::DateTime;

const TIME: &str = "%Y%m%dT%H%M%SZ";
const KEYS: &str = "keys";

/// The backups of one resource and one generation of its data, named `NAME-UID-GENERATION-TIME.EXTENSION`.
/// Where the Job counts the keys, that number comes before the extension, as in `.50keys.rdb`.
///
/// Retention removes only backups of the same series. So neither a new resource with the same name nor a
/// database that has lost its data can push out the backups that came before it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, clap::Args)]
pub struct Series {
    /// What the names start with
    #[arg(long)]
    pub(super) stem: String,
    /// The file extension
    #[arg(long)]
    pub(super) extension: String,
}

impl Series {
    /// `generation` must change whenever the data is lost or replaced. It may hold letters and digits.
    pub fn new(name: &str, uid: &str, generation: &str, extension: &str) -> Self {
        Self { stem: format!("{}-{generation}", resource(name, uid)), extension: extension.into() }
    }

    /// The series of a file, if the file is named as a backup.
    pub(super) fn of(name: &str) -> Option<Self> {
        let (stem, rest) = name.rsplit_once('-')?;
        let series = Self { stem: stem.into(), extension: rest.rsplit_once('.')?.1.into() };
        series.parse(name).map(|_| series)
    }

    pub(super) fn name(&self, time: Timestamp, keys: Option<u64>) -> String {
        let keys = keys.map(|keys| format!(".{keys}{KEYS}")).unwrap_or_default();
        format!("{}-{}{keys}.{}", self.stem, time.strftime(TIME), self.extension)
    }

    /// Whether a file is a backup of this series.
    pub fn has(&self, name: &str) -> bool {
        self.parse(name).is_some()
    }

    /// When a backup was taken and how many keys it has, if it is of this series.
    pub(super) fn parse(&self, name: &str) -> Option<(Timestamp, Option<u64>)> {
        let mut parts = name.strip_prefix(&self.stem)?.strip_prefix('-')?.split('.');
        let time = DateTime::strptime(TIME, parts.next()?).ok()?;
        let time = jiff::tz::Offset::UTC.to_timestamp(time).ok()?;
        let keys = parts.next().and_then(|part| part.strip_suffix(KEYS)?.parse().ok());
        (self.name(time, keys) == name).then_some((time, keys))
    }
}

/// The backups among which `latest` is looked for.
#[derive(Clone, Debug, clap::Args)]
pub struct Candidates {
    /// The file extension
    #[arg(long, default_value = "")]
    pub(super) extension: String,
    /// The name and UID of the only resource whose backups count
    #[arg(long)]
    resource: Option<String>,
    /// What the names start with of the only series that counts. Its newest backup is taken, however small
    #[arg(long)]
    pub(super) stem: Option<String>,
}

impl Candidates {
    /// The backups of any resource, for a new one that has none of its own.
    pub fn any(extension: &str) -> Self {
        Self { extension: extension.into(), resource: None, stem: None }
    }

    /// The backups of one resource, for a restore in place.
    pub fn own(name: &str, uid: &str, extension: &str) -> Self {
        Self { resource: Some(resource(name, uid)), ..Self::any(extension) }
    }

    /// Only the newest backup of one series, for a proof.
    pub(super) fn newest_of(series: &Series) -> Self {
        Self { stem: Some(series.stem.clone()), ..Self::any(&series.extension) }
    }

    pub(super) fn include(&self, series: &Series) -> bool {
        let of = series.stem.rsplit_once('-').map(|(resource, _)| resource);
        self.resource.is_none() || self.resource.as_deref() == of
    }

    /// These settings as command-line options of the `fetch` subcommand.
    pub(super) fn options(&self) -> impl Iterator<Item = String> {
        let resource = self.resource.iter().map(|resource| format!("--resource={resource}"));
        let stem = self.stem.iter().map(|stem| format!("--stem={stem}"));
        resource.chain(stem).chain([format!("--extension={}", self.extension)])
    }
}

/// What the names of all of a resource's backups start with.
fn resource(name: &str, uid: &str) -> String {
    format!("{name}-{}", uid.split('-').next().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_series_knows_its_own_names_and_no_others() {
        let series = Series::new("shop", "ab12cd34-0000", "1", "rdb");
        let time = Timestamp::from_second(61).unwrap();
        for (name, keys) in [
            ("shop-ab12cd34-1-19700101T000101Z.rdb", None),
            ("shop-ab12cd34-1-19700101T000101Z.50keys.rdb", Some(50)),
        ] {
            assert_eq!(series.name(time, keys), name);
            assert_eq!(series.parse(name), Some((time, keys)));
        }
        for other in [
            Series::new("shop", "ab12cd34", "12", "rdb").name(time, None),
            Series::new("shop", "ffffffff", "1", "rdb").name(time, None),
            format!("{}.copy", series.name(time, None)),
            series.name(time, None) + super::super::ESCROW_SUFFIX,
            "notes.txt".into(),
        ] {
            assert_eq!(series.parse(&other), None, "{other}");
        }
    }
}
