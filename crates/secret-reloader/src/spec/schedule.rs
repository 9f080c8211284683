//! What a CronJob says about starting one more Job.

use jiff::Timestamp;
use serde_json::Value;

use super::annotations::Places;
use super::{each, text};
use crate::api;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Schedule {
    pub concurrency: Concurrency,
    /// It is suspended, and no annotation lets a reload run it all the same.
    pub suspended: bool,
    /// The Jobs that its status lists as running. Not kept where any number may run.
    pub active: Vec<Run>,
    /// Moves whenever Kubernetes starts one of its Jobs.
    pub last_scheduled: Option<Timestamp>,
}

/// `concurrencyPolicy`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Concurrency {
    Allow,
    Forbid,
    Replace,
}

/// A CronJob's Job that has not finished.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Run {
    pub name: String,
    pub uid: String,
}

impl Schedule {
    pub fn of(cron_job: &Value, places: &Places) -> Self {
        let (spec, status) = (&cron_job["spec"], &cron_job["status"]);
        let concurrency = match text(&spec["concurrencyPolicy"]) {
            "Forbid" => Concurrency::Forbid,
            "Replace" => Concurrency::Replace,
            _ => Concurrency::Allow,
        };
        let active = each(&status["active"]).filter(|_| concurrency != Concurrency::Allow);
        let run =
            |job: &Value| Run { name: text(&job["name"]).into(), uid: text(&job["uid"]).into() };
        Self {
            concurrency,
            suspended: spec["suspend"] == true
                && !places.get(api::RUN_WHILE_SUSPENDED).is_some_and(api::is_true),
            active: active.map(run).collect(),
            last_scheduled: text(&status["lastScheduleTime"]).parse().ok(),
        }
    }
}
