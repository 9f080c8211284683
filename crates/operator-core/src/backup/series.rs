//! The names of backups, and which of them retention removes.

use jiff::Timestamp;
use jiff::civil::DateTime;

const TIME: &str = "%Y%m%dT%H%M%SZ";

/// The backups of one resource and one generation of its data, named `NAME-UID-GENERATION-TIME.EXTENSION`.
///
/// Retention stays within a series. So neither a namesake nor a database that has lost its data can push
/// out the backups that came before it.
#[derive(Clone, Debug, clap::Args)]
pub struct Series {
    /// What the names start with
    #[arg(long)]
    pub(super) stem: String,
    /// What they end in
    #[arg(long)]
    pub(super) extension: String,
}

impl Series {
    /// `generation` must change whenever the data is lost or replaced. It may hold letters and digits.
    pub fn new(name: &str, uid: &str, generation: &str, extension: &str) -> Self {
        let uid = uid.split('-').next().unwrap_or_default();
        Self { stem: format!("{name}-{uid}-{generation}"), extension: extension.into() }
    }

    pub(super) fn name(&self, time: Timestamp) -> String {
        format!("{}-{}.{}", self.stem, time.strftime(TIME), self.extension)
    }

    /// When a backup was taken, if it is of this series.
    pub(super) fn time(&self, name: &str) -> Option<Timestamp> {
        let time = name.strip_prefix(&self.stem)?.strip_prefix('-')?.split('.').next()?;
        let time = jiff::tz::Offset::UTC.to_timestamp(DateTime::strptime(TIME, time).ok()?).ok()?;
        (self.name(time) == name).then_some(time)
    }

    /// Those of `stored` to remove so that `keep` are left. `newest` is one of these, whatever a clock said.
    pub(super) fn surplus(&self, mut stored: Vec<String>, newest: &str, keep: u32) -> Vec<String> {
        stored.retain(|name| name != newest && self.time(name).is_some());
        stored.sort();
        stored.truncate(stored.len().saturating_sub(keep.saturating_sub(1) as usize));
        stored
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retention_removes_only_the_oldest_of_its_own_series() {
        let series = Series::new("shop", "ab12cd34-0000", "1", "rdb");
        let at = |series: &Series, second| series.name(Timestamp::from_second(second).unwrap());
        assert_eq!(at(&series, 61), "shop-ab12cd34-1-19700101T000101Z.rdb");
        let stored = vec![
            at(&series, 3),
            at(&series, 1),
            at(&series, 4),
            at(&series, 2),
            at(&Series::new("shop", "ab12cd34", "12", "rdb"), 0),
            at(&Series::new("shop", "ffffffff", "1", "rdb"), 0),
            format!("{}.copy", at(&series, 0)),
            "notes.txt".into(),
        ];
        let surplus = |newest, keep| series.surplus(stored.clone(), &at(&series, newest), keep);
        assert_eq!(surplus(4, 2), [at(&series, 1), at(&series, 2)]);
        assert_eq!(surplus(1, 2), [at(&series, 2), at(&series, 3)]);
        assert!(surplus(4, 4).is_empty());
    }
}
