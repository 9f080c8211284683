//! What is remembered of a workload beside its record. Losing it can cost a needless rollout.
//!
//! It follows the workload's watch, and so knows which templates pods may be running without a look at
//! any pod.

use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;

use crate::plan::Purpose;
use crate::record::Record;
use crate::spec::{Progress, Workload};

/// A rollout that never ends could otherwise collect templates for ever.
const TEMPLATE_LIMIT: usize = 32;

#[derive(Clone, Debug)]
pub struct History {
    /// The newest record, for when somebody strips it or puts an older one back.
    pub record: Option<Arc<Record>>,
    /// The templates that pods may run.
    running: Vec<u64>,
    /// No pod runs any other.
    certain: bool,
    /// The templates of pods that started before a change which is recorded already.
    pub stale: Vec<u64>,
    pub noticed: Option<Box<Noticed>>,
    /// Rollouts that were made again because one was undone.
    pub repeats: Tries,
    /// Records that were written back.
    pub restores: Tries,
    /// When the present template was first seen. An earlier reading of Vault is no baseline for it.
    pub template_seen: Instant,
    /// When Kubernetes last started one of a CronJob's Jobs.
    pub last_scheduled: Option<Timestamp>,
    /// When a CronJob was seen to leave its suspension.
    pub resumed: Option<Timestamp>,
    /// When a large workload may be written next.
    pub booked: Option<Instant>,
    /// Stands for the passing problems that were told.
    pub told: Vec<u64>,
    /// Stands for the failure that was told last.
    pub failure: Option<u64>,
}

/// Changes that are waiting for their rollout.
#[derive(Clone, Debug)]
pub struct Noticed {
    /// Stands for the changes.
    pub changes: u64,
    pub first: Timestamp,
    pub last: Timestamp,
    /// The templates that pods could be running after the last change, if all are known.
    pub templates: Option<Vec<u64>>,
    /// A Job that was scheduled later than this has the changes.
    pub last_scheduled: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tries {
    pub count: u32,
    pub last: Timestamp,
}

impl History {
    pub fn new(workload: &Workload, key: &str) -> Self {
        let mut history = Self {
            record: None,
            running: vec![workload.template],
            certain: false,
            stale: Vec::new(),
            noticed: None,
            repeats: Tries::default(),
            restores: Tries::default(),
            template_seen: Instant::now(),
            last_scheduled: None,
            resumed: None,
            booked: None,
            told: Vec::new(),
            failure: None,
        };
        history.take_in(workload, key);
        history
    }

    /// Follows one change of the workload. `key` is the ID of the fingerprints' key.
    pub fn follow(&mut self, old: &Workload, new: &Workload, key: &str) {
        if old.template != new.template {
            self.template_seen = Instant::now();
        }
        if old.is_suspended() && !new.is_suspended() {
            self.resumed = Some(Timestamp::now());
        }
        if new.id.kind.reports_templates() {
            let known = self.record.as_ref().map(|record| record.serial);
            if new.marker > old.marker && new.marker > known {
                // Our own rollout.
                self.stale.clone_from(&self.running);
            } else if new.marker < old.marker && !self.certain {
                // A rollout from before this process began is undone, and may not have ended.
                self.stale.push(new.template);
            }
            // A generation that the watch skipped may have had a template of its own.
            self.certain &= new.generation <= old.generation + 1;
            if !self.running.contains(&new.template) {
                self.running.push(new.template);
            }
            if self.running.len() > TEMPLATE_LIMIT {
                self.running.remove(0);
                self.certain = false;
            }
        }
        self.take_in(new, key);
    }

    fn take_in(&mut self, workload: &Workload, key: &str) {
        self.last_scheduled =
            workload.schedule.as_ref().and_then(|schedule| schedule.last_scheduled);
        let serial = self.record.as_ref().map_or(0, |record| record.serial);
        let newer =
            |record: &&Arc<Record>| record.is_of(key, &workload.uid) && record.serial >= serial;
        if let Some(record) = workload.record.as_ref().filter(newer) {
            self.record = Some(record.clone());
        }
        if workload.id.kind.reports_templates() && workload.progress >= Progress::Uniform {
            (self.running, self.certain) = (vec![workload.template], true);
            if !self.stale.contains(&workload.template) {
                (self.stale, self.repeats) = (Vec::new(), Tries::default());
            }
        }
    }

    /// Notes changes that were read before the workload was last read live.
    pub fn notice(&mut self, changes: u64, now: Timestamp) {
        let first = self.noticed.as_ref().map_or(now, |noticed| noticed.first);
        let templates = self.certain.then(|| self.running.clone());
        let last_scheduled = self.last_scheduled;
        self.noticed =
            Some(Noticed { changes, first, last: now, templates, last_scheduled }.into());
    }

    /// Follows a write of our own that has succeeded.
    pub fn wrote(&mut self, purpose: &Purpose, now: Timestamp) {
        let noticed = self.noticed.take();
        self.failure = None;
        match purpose {
            Purpose::Note => {}
            Purpose::Restore => {
                self.restores = Tries { count: self.restores.recent(now) + 1, last: now }
            }
            Purpose::Roll(_) => self.repeats = Tries::default(),
            Purpose::RollAgain => self.repeats = Tries { count: self.repeats.count + 1, last: now },
            // That rollout may be undone too.
            Purpose::HandOver(_) => {
                self.stale = noticed.and_then(|noticed| noticed.templates).unwrap_or_default();
                self.stale.retain(|template| self.running.contains(template));
            }
        }
    }
}
