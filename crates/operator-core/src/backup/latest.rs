//! Decides which backup `file: latest` stands for, and remembers the choice.
//!
//! The pod that fetches the backup chooses, since the operator never contacts the volume or bucket. The pod
//! reports the name in its termination message. The operator stores that as a [`Chosen`], and gives any later
//! pod the name itself.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use k8s_openapi::api::core::v1::Pod;

use super::resources::{FETCH, argument, target_option};
use super::retention::{self, DAYS_AFTER_DROP, Stored};
use super::series::Candidates;
use super::{Chosen, LATEST, Restore};
use crate::text;

/// The most files that an error lists for the user to choose from.
const CHOICES: usize = 5;

/// The newest backup among `files`, given by name and size. It fails, and names the choices, if the newest
/// may not be the one that the user means.
pub(super) fn choose(files: &[(String, u64)], candidates: &Candidates) -> Result<String> {
    let mut all = retention::by_series(files);
    all.retain(|(series, _)| series.extension == candidates.extension);
    if let Some(stem) = &candidates.stem {
        let own = all.iter().find(|(series, _)| series.stem == *stem);
        let (_, backups) = own.with_context(|| format!("no backup's name starts with {stem}"))?;
        return Ok(backups[0].name.clone());
    }
    if files.iter().any(|(name, _)| name == LATEST) {
        return Ok(LATEST.into());
    }
    all.sort_by_key(|(_, backups)| Reverse(backups[0].time));
    let (own, others): (Vec<_>, Vec<_>) =
        all.iter().partition(|(series, _)| candidates.include(series));
    match own.as_slice() {
        [(_, backups)] => newest_unless_dropped(backups),
        [] if others.is_empty() => {
            let extension = format!(".{}", candidates.extension);
            let names =
                files.iter().map(|(name, _)| name).filter(|name| name.ends_with(&extension));
            match listed(names.collect::<BTreeSet<_>>()).as_str() {
                "" => bail!("the volume or prefix holds no {extension} backup"),
                names => bail!("no file has its time in its name. Name one: {names}"),
            }
        }
        [] => bail!(
            "no backup is of this resource. To load that of another, or of an earlier one of this name, name it: {}",
            listed(others.iter().map(|(_, backups)| &backups[0].name))
        ),
        several => bail!(
            "it is ambiguous: the backups are of several resources, or from before and after the data was lost or replaced. \
             Name a file. The newest of each: {}",
            listed(several.iter().map(|(_, backups)| &backups[0].name))
        ),
    }
}

/// The newest of one resource's backups, which are sorted with the newest first, unless the data has lately shrunk and
/// has not grown back.
fn newest_unless_dropped(backups: &[Stored]) -> Result<String> {
    let newest = &backups[0];
    let mut before_drops =
        retention::recent_drops(backups, DAYS_AFTER_DROP).map(|at| &backups[at + 1]);
    if let Some(before) = before_drops.find(|before| newest.is_drop_from(before)) {
        bail!(
            "the newest backup, {}, has less than half the bytes or keys of {}. Name the one to load",
            newest.name,
            before.name
        );
    }
    Ok(newest.name.clone())
}

fn listed<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let mut names = names.into_iter().map(String::as_str);
    let shown = names.by_ref().take(CHOICES).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

impl Chosen {
    /// What the pod has fetched, if it was asked for the latest backup.
    pub fn of(pod: &Pod) -> Option<Self> {
        let mut statuses = pod.status.as_ref()?.init_container_statuses.iter().flatten();
        let ended =
            statuses.find(|status| status.name == FETCH)?.state.as_ref()?.terminated.as_ref();
        let file = ended.filter(|ended| ended.exit_code == 0)?.message.clone()?;
        let mut containers = pod.spec.as_ref()?.init_containers.iter().flatten();
        let target = containers.find(|container| container.name == FETCH)?.args.as_ref()?.get(1)?;
        Restore::is_file_name(&file).then(|| Self { file, target: text::revision(target) })
    }
}

impl Restore {
    /// The choice to store: the `stored` one while it is for these settings, or else the first that one of `pods`
    /// has made.
    pub fn chosen<'a>(
        &self,
        stored: Option<&Chosen>,
        pods: impl IntoIterator<Item = &'a Pod>,
    ) -> Option<Chosen> {
        let target = text::revision(&argument(&target_option(&self.target)));
        let mut choices =
            stored.cloned().into_iter().chain(pods.into_iter().filter_map(Chosen::of));
        choices.find(|chosen| self.is_latest() && chosen.target == target)
    }

    /// These settings, with the name of the `stored` choice in place of `latest`.
    #[must_use]
    pub fn pinned(&self, stored: Option<&Chosen>) -> Self {
        let file = self.chosen(stored, []).map_or_else(|| self.file.clone(), |chosen| chosen.file);
        Self { file, target: self.target.clone() }
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::PodSpec;
    use serde_json::json;

    use super::super::{Series, Target, add_fetch};
    use super::*;
    use crate::pods::OwnImage;

    fn backup(stem: &str, day: u32, keys: u64) -> String {
        format!("{stem}-203001{day:02}T030000Z.{keys}keys.rdb")
    }

    fn latest(names: &[&String], candidates: &Candidates) -> Result<String, String> {
        let files: Vec<_> = names.iter().map(|name| ((*name).clone(), 1000)).collect();
        choose(&files, candidates).map_err(|error| error.to_string())
    }

    #[test]
    fn only_whole_backups_of_the_right_kind_count() {
        let [old, new] = [1, 2].map(|day| backup("shop-ab12cd34-1", day, 9));
        let unfinished = backup("shop-ab12cd34-1", 3, 9) + ".unfinished";
        let others = ["keys.json", "dump.rdb", "vault-ab12cd34-1-20300109T030000Z.snap"];
        let [keys, dump, vault] = others.map(String::from);
        let any = Candidates::any("rdb");
        assert_eq!(latest(&[&new, &unfinished, &old, &keys, &dump, &vault], &any), Ok(new));
        assert!(
            latest(&[&unfinished, &keys, &vault], &any).unwrap_err().contains("no .rdb backup")
        );
        assert!(latest(&[&dump, &keys], &any).unwrap_err().ends_with("Name one: dump.rdb"));
        assert_eq!(latest(&[&old, &LATEST.into()], &any).as_deref(), Ok(LATEST));
    }

    #[test]
    fn another_resource_life_or_generation_makes_it_ambiguous() {
        let [old, new] = [1, 2].map(|day| backup("shop-ab12cd34-1", day, 9));
        let own = Candidates::own("shop", "ab12cd34-0000", "rdb");
        for (stem, is_own) in [
            ("cart-ffffffff-1", false),
            ("shop-ffffffff-1", false),
            ("shop-ab12cd34-x-ffffffff-1", false),
            ("shop-ab12cd34-2", true),
        ] {
            let other = backup(stem, 3, 9);
            let refusal = latest(&[&old, &new, &other], &Candidates::any("rdb")).unwrap_err();
            assert!(refusal.ends_with(&format!("each: {other}, {new}")), "{refusal}");
            assert_eq!(latest(&[&old, &new, &other], &own).is_err(), is_own, "{stem}");
            assert_eq!(latest(&[&other], &own).is_ok(), is_own, "{stem}");
        }
    }

    #[test]
    fn a_drop_is_refused_until_the_data_grows_back_or_two_weeks_pass() {
        let [full, emptied, empty, regrown, later] = [(1, 100), (2, 0), (3, 1), (4, 60), (16, 1)]
            .map(|(day, keys)| backup("shop-ab12cd34-1", day, keys));
        let any = Candidates::any("rdb");
        for names in [&[&full, &emptied][..], &[&full, &emptied, &empty]] {
            assert!(latest(names, &any).unwrap_err().contains(&format!("keys of {full}")));
        }
        assert_eq!(latest(&[&full, &emptied, &regrown], &any), Ok(regrown.clone()));
        assert_eq!(latest(&[&full, &emptied, &later], &any), Ok(later.clone()));
    }

    #[test]
    fn a_proof_takes_the_newest_of_its_series_whatever_else_is_there() {
        let [full, emptied] = [(1, 100), (2, 0)].map(|(day, keys)| backup("db-ab-2", day, keys));
        let (earlier_data, named) = (backup("db-ab-1", 3, 9), LATEST.to_owned());
        let series = Candidates::newest_of(&Series::new("db", "ab", "2", "rdb"));
        assert_eq!(latest(&[&full, &emptied, &earlier_data, &named], &series), Ok(emptied.clone()));
        assert!(latest(&[&earlier_data], &series).unwrap_err().ends_with("starts with db-ab-2"));
    }

    #[test]
    fn the_first_choice_holds_until_the_settings_change() {
        let restore = |file: &str, claim: &str| Restore {
            file: file.into(),
            target: Target { claim_name: Some(claim.into()), s3: None },
        };
        let wanted = restore("Latest", "$backups");
        let fetched = |file: &str| -> Pod {
            let mut spec = PodSpec::default();
            add_fetch(&mut spec, &OwnImage::default(), &wanted, &Candidates::any("rdb"));
            let state = json!({ "terminated": { "exitCode": 0, "message": file } });
            let status = json!({ "initContainerStatuses": [{ "name": FETCH, "state": state }] });
            serde_json::from_value(json!({ "spec": spec, "status": status })).unwrap()
        };
        let first = wanted.chosen(None, [&fetched("first.rdb")]);
        let kept = wanted.chosen(first.as_ref(), [&fetched("second.rdb")]);
        assert_eq!(wanted.pinned(kept.as_ref()).file, "first.rdb");
        for changed in [restore("other.rdb", "$backups"), restore("latest", "elsewhere")] {
            assert_eq!(changed.pinned(first.as_ref()), changed);
        }
    }
}
