//! Histories of one workload, played against the planner with no cluster.

use std::sync::Arc;

use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::api::{Kind, Problems, Store};
use crate::history::History;
use crate::observe::{Origin, Sighting};
use crate::settings::Settings;
use crate::spec::tests::{AUTO, workload};
use crate::spec::{Concurrency, Progress, Run, Schedule};
use crate::vault::Fault;

const KEY: &str = "key";
const NO_SETTLE: &[&str] = &["--settle=0"];

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn present(fingerprint: &str) -> Reading {
    Reading::Present { fingerprint: fingerprint.into(), written: None }
}

fn outage() -> Reading {
    Reading::Unreadable(Fault::Unavailable("sealed".into()))
}

/// A workload with one source, and an operator that carries out each plan.
struct World {
    workload: Workload,
    observed: Observed,
    now: i64,
    templates: u64,
    events: Vec<&'static str>,
    /// The last one that was started for a CronJob.
    job: Option<NewJob>,
}

impl World {
    fn new(flags: &[&str]) -> Self {
        let mut workload =
            workload(Kind::Deployment, json!({ AUTO: "true" }), json!({}), flags).unwrap();
        (workload.template, workload.progress) = (0, Progress::Finished);
        let origin = Origin::Object { store: Store::Secret, name: "a".into(), container: None };
        let observed = Observed {
            settings: Arc::new(Settings::of(flags).unwrap()),
            key: KEY.into(),
            key_created: at(100),
            missing_is_harmless: false,
            in_scope: true,
            history: History::new(&workload, KEY),
            sightings: vec![Sighting {
                id: "a".into(),
                label: "a".into(),
                origin,
                by_pattern: false,
                reading: present("1"),
            }],
            problems: Problems::default(),
            runs: Vec::new(),
        };
        Self { workload, observed, now: 1000, templates: 0, events: Vec::new(), job: None }
    }

    fn recorded(flags: &[&str]) -> Self {
        let mut world = Self::new(flags);
        assert_eq!([world.step(), world.step()], ["note", "rest"]);
        world.finish();
        world
    }

    fn edit(&mut self, edit: impl FnOnce(&mut Workload)) {
        let old = self.workload.clone();
        (self.workload.generation, self.workload.progress) = (old.generation + 1, Progress::Mixed);
        edit(&mut self.workload);
        self.observed.history.follow(&old, &self.workload, KEY);
    }

    /// A recorded CronJob, one of whose Jobs is running.
    fn of_cron_job(concurrency: Concurrency) -> Self {
        let mut world = Self::new(NO_SETTLE);
        let schedule = Schedule {
            concurrency,
            suspended: false,
            active: Vec::new(),
            last_scheduled: Some(at(1)),
        };
        (world.workload.id.kind, world.workload.schedule) = (Kind::CronJob, Some(schedule.into()));
        world.observed.runs = vec![Run { name: "running".into(), uid: "1".into() }];
        assert_eq!(world.step(), "note");
        world
    }

    fn reschedule(&mut self, edit: impl FnOnce(&mut Schedule)) {
        self.edit(|workload| edit(workload.schedule.as_mut().unwrap()));
    }

    fn finish(&mut self) {
        self.edit(|it| it.progress = Progress::Finished);
    }

    fn deploy(&mut self) {
        self.templates += 1;
        let template = self.templates;
        self.edit(|it| it.template = template);
    }

    fn crash(&mut self) {
        self.observed.history = History::new(&self.workload, KEY);
    }

    fn read(&mut self, reading: Reading) -> &'static str {
        self.observed.sightings[0].reading = reading;
        self.step()
    }

    fn after(&mut self, seconds: i64) -> &'static str {
        self.now += seconds;
        self.step()
    }

    fn step(&mut self) -> &'static str {
        let now = at(self.now);
        let Plan { step, news, passing } = plan(&self.workload, &self.observed, now);
        self.events.extend(news.iter().chain(&passing).map(|problem| problem.reason));
        let (record, purpose) = match step {
            Step::Rest => return "rest",
            Step::AwaitVault | Step::Wait { .. } => return "wait",
            Step::Release => return "release",
            Step::Notice { changes, .. } => {
                self.observed.history.notice(operator_core::hash(&changes), now);
                return "notice";
            }
            Step::Write { record, purpose, job } => {
                self.job = job;
                (record, purpose)
            }
        };
        let rolls = matches!(purpose, Purpose::Roll(_) | Purpose::RollAgain);
        self.templates += 1;
        let template = self.templates;
        self.edit(|it| {
            if rolls {
                (it.template, it.marker) = (template, Some(record.serial));
            }
            it.record = Some(record.into());
        });
        self.observed.history.wrote(&purpose, now);
        match purpose {
            Purpose::Note => "note",
            Purpose::Restore => "restore",
            Purpose::Roll(_) => "roll",
            Purpose::HandOver(_) => "hand over",
            Purpose::RollAgain => "roll again",
        }
    }
}

#[test]
fn only_a_different_reading_rolls() {
    let (create, delete) = ("--reload-on-create", "--reload-on-delete");
    let deleted = || Reading::Unreadable(Fault::Deleted);
    for (flags, readings, steps) in [
        (
            vec![],
            vec![present("1"), present("2"), present("2"), present("1")],
            "note roll rest roll",
        ),
        (
            vec![],
            vec![present("1"), outage(), present("1"), outage(), present("2")],
            "note rest rest rest roll",
        ),
        (vec![], vec![present("1"), deleted(), deleted(), present("1")], "note note rest note"),
        (
            vec![],
            vec![present("1"), Reading::Absent, present("1"), Reading::Absent, present("2")],
            "note note note note roll",
        ),
        (vec![], vec![Reading::Awaited, Reading::Absent, present("1")], "wait note note"),
        (vec![create], vec![Reading::Absent, present("1")], "note roll"),
        (
            vec![create],
            vec![Reading::Ignored, present("1"), Reading::Ignored, present("2")],
            "note note note note",
        ),
        (vec![delete], vec![present("1"), Reading::Absent, Reading::Absent], "note roll rest"),
    ] {
        let mut world = World::new(&[NO_SETTLE, &flags].concat());
        let taken: Vec<_> = readings.iter().map(|reading| world.read(reading.clone())).collect();
        assert_eq!(taken.join(" "), steps, "{flags:?} {readings:?}");
    }
}

#[test]
fn a_lasting_problem_is_told_once_across_restarts_and_outages() {
    let mut world = World::recorded(NO_SETTLE);
    let destroyed = Reading::Unreadable(Fault::Destroyed);
    for reading in [destroyed.clone(), outage(), destroyed] {
        world.read(reading);
        world.crash();
    }
    assert_eq!(world.events, [reason::UNREADABLE, reason::VAULT_UNAVAILABLE]);
}

#[test]
fn a_version_newer_than_a_workload_made_under_our_watch_rolls_it() {
    let version = |second| Reading::Present { fingerprint: "1".into(), written: Some(at(second)) };
    for (made, written, step) in [(200, 201, "roll"), (200, 200, "note"), (50, 201, "note")] {
        for unreadable_at_first in [false, true] {
            let mut world = World::new(NO_SETTLE);
            world.workload.unchanged_since = Some(at(made));
            if unreadable_at_first {
                world.read(outage());
            }
            assert_eq!(world.read(version(written)), step, "{made} {written}");
        }
    }
}

#[test]
fn a_record_of_another_workload_or_key_is_a_new_baseline() {
    for (uid, key) in [("copy", KEY), ("u", "new")] {
        let mut world = World::recorded(NO_SETTLE);
        (world.workload.uid, world.observed.key) = (uid.into(), key.into());
        world.observed.history = History::new(&world.workload, key);
        assert_eq!(world.read(present("2")), "note");
        assert_eq!(world.events.contains(&reason::RECORD_RESET), key != KEY);
    }
}

#[test]
fn with_forbid_a_change_outlasts_the_running_job_and_a_crash() {
    let mut world = World::of_cron_job(Concurrency::Forbid);
    assert_eq!([world.read(present("2")), world.step()], ["notice", "wait"]);
    assert_eq!(world.events, [reason::RELOAD_WAITING]);
    world.crash();
    world.observed.runs.clear();
    assert_eq!(world.step(), "roll");
    assert!(world.job.take().is_some_and(|job| job.is_listed && job.replaces.is_empty()));
    assert_eq!(world.step(), "rest");
}

#[test]
fn a_job_from_an_earlier_try_neither_holds_up_its_reload_nor_is_replaced() {
    for concurrency in [Concurrency::Forbid, Concurrency::Replace] {
        let [mut first_try, mut world] = [concurrency; 2].map(World::of_cron_job);
        first_try.observed.runs.clear();
        first_try.read(present("2"));
        world.observed.runs[0].name.clone_from(&first_try.job.as_ref().unwrap().name);
        assert_eq!(world.read(present("2")), "roll");
        assert_eq!(world.job, first_try.job);
    }
}

#[test]
fn with_replace_the_running_job_gives_way() {
    let mut world = World::of_cron_job(Concurrency::Replace);
    assert_eq!(world.read(present("2")), "roll");
    assert_eq!(world.job.unwrap().replaces, world.observed.runs);
}

#[test]
fn a_job_that_is_scheduled_during_the_wait_carries_the_change() {
    let mut world = World::of_cron_job(Concurrency::Forbid);
    world.read(present("2"));
    world.reschedule(|schedule| schedule.last_scheduled = Some(at(2)));
    assert_eq!(
        [world.step(), world.read(present("3")), world.step()],
        ["hand over", "notice", "wait"]
    );
}

#[test]
fn a_suspended_cron_job_runs_once_it_is_resumed_and_kubernetes_has_had_its_turn() {
    let mut world = World::of_cron_job(Concurrency::Replace);
    world.reschedule(|schedule| schedule.suspended = true);
    assert_eq!([world.read(present("2")), world.after(3600)], ["notice", "wait"]);
    world.reschedule(|schedule| schedule.suspended = false);
    world.now = world.observed.history.resumed.unwrap().as_second();
    assert_eq!([world.step(), world.after(6)], ["wait", "roll"]);
}

#[test]
fn a_mistake_alone_is_told_without_a_write() {
    let mut world = World::new(&[]);
    world.workload = workload(Kind::Deployment, json!({ AUTO: "yes" }), json!({}), &[]).unwrap();
    assert_eq!(world.step(), "rest");
    assert_eq!(world.events, [reason::ANNOTATION_IGNORED]);
}

#[test]
fn changes_are_gathered_until_they_rest_but_not_for_ever() {
    let mut world = World::recorded(&["--settle=2s"]);
    assert_eq!(
        [world.read(present("2")), world.after(1), world.after(1)],
        ["notice", "wait", "roll"]
    );
    let busy = (0..30).position(|second| {
        world.now += 1;
        world.read(present(&format!("busy {second}"))) == "roll"
    });
    assert_eq!(busy, Some(20));

    world.workload.pause = Duration::from_secs(60);
    assert_eq!(
        [world.read(present("3")), world.after(59), world.after(1)],
        ["notice", "wait", "roll"]
    );
}

#[test]
fn only_a_later_template_that_no_pod_runs_carries_a_change() {
    type Meanwhile = fn(&mut World);
    let cases: [(Meanwhile, Meanwhile, &str); 4] = [
        (|_| {}, World::deploy, "hand over"),
        (World::deploy, |_| {}, "roll"),
        (World::deploy, |world| world.edit(|it| it.template = 0), "roll"),
        (|world| (world.deploy(), world.crash()).1, World::deploy, "roll"),
    ];
    for (before, after, step) in cases {
        let mut world = World::recorded(&[]);
        before(&mut world);
        assert_eq!(world.read(present("2")), "notice");
        after(&mut world);
        assert_eq!([world.after(1), world.step()], [step, "rest"]);
    }
}

#[test]
fn an_undone_rollout_is_repeated_three_times_unless_it_had_ended() {
    let replace = |it: &mut Workload| (it.template, it.marker, it.record) = (0, None, None);
    let mut world = World::recorded(NO_SETTLE);
    world.read(present("2"));
    let steps = [0, 10, 10, 10].map(|pause| {
        world.edit(replace);
        world.after(pause)
    });
    assert_eq!(steps, ["roll again", "roll again", "roll again", "restore"]);
    assert_eq!(world.events, [reason::UNDONE]);

    for (crash, finish, step) in
        [(false, true, "restore"), (true, true, "restore"), (true, false, "roll again")]
    {
        let mut world = World::recorded(NO_SETTLE);
        world.read(present("2"));
        if crash {
            world.crash();
        }
        if finish {
            world.finish();
        }
        world.edit(replace);
        assert_eq!([world.step(), world.step()], [step, "rest"]);
    }
}

#[test]
fn a_record_that_is_stripped_again_and_again_is_restored_ever_more_slowly() {
    let mut world = World::recorded(NO_SETTLE);
    let steps = [0, 0, 0, 0, 1, 1].map(|pause| {
        world.edit(|it| it.record = None);
        world.after(pause)
    });
    assert_eq!(steps, ["restore", "restore", "restore", "wait", "restore", "wait"]);
    assert_eq!(world.events, [reason::CONTESTED]);
}

#[test]
fn opting_out_removes_the_record() {
    let mut world = World::recorded(&[]);
    world.workload.followed.clear();
    assert_eq!(world.step(), "release");
}

proptest! {
    #[test]
    fn whatever_happens_the_pods_end_fresh_and_no_change_rolls_twice(events in prop::collection::vec(0..7_u8, 0..60)) {
        let mut world = World::recorded(&[]);
        let (mut version, mut in_pods, mut rolls) = (1, 1, 0);
        // At the end the operator gets its turn, and the time to settle.
        for event in events.into_iter().chain([5, 5]) {
            let template = world.workload.template;
            match event {
                0 => version += 1,
                1 => world.crash(),
                2 => world.deploy(),
                3 => world.finish(),
                4 => prop_assert_ne!(world.read(outage()), "roll"),
                _ => rolls += u32::from(world.read(present(&version.to_string())).starts_with("roll")),
            }
            world.now += 1;
            if world.workload.template != template {
                in_pods = version;
            }
        }
        prop_assert_eq!(in_pods, version);
        prop_assert!(rolls < version);
        prop_assert_eq!(world.step(), "rest");
    }
}
