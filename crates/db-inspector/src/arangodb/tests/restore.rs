//! Tests of a new deployment that starts from a dump: which Job runs when, and when clients are let in.

use std::sync::Arc;

use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;
use serde_json::{Value, from_value, json};

use super::model::Model;
use crate::arangodb::observe::interpret::without_secrets;
use crate::members::plan::plan;
use crate::model::arangodb::restore::is_loader;
use crate::names::SERVING;
use crate::tests::simulation::Simulation;

/// A simulated deployment with its one restore Job, and the status of that Job's Pod.
struct Restoring {
    model: Model,
    job: Option<Job>,
    pod: Option<Value>,
    /// The reason and the message of the last failure.
    failure: Option<String>,
}

impl Restoring {
    fn from(file: &str) -> Self {
        let model = Model::new(json!({ "restore": { "claimName": "dumps", "file": file } }));
        let mut restoring = Self { model, job: None, pod: None, failure: None };
        restoring.run(20);
        restoring
    }

    fn run(&mut self, rounds: usize) {
        for _ in 0..rounds {
            let mut observed = self.model.observe();
            observed.restore_jobs.extend(self.job.clone().map(Arc::new));
            if let Some((job, status)) = self.job.as_ref().zip(self.pod.as_ref()) {
                let mut pod = json!(job.spec)["template"].take();
                pod["status"] = status.clone();
                observed.restore_pods.push(Arc::new(from_value(pod).unwrap()));
            }
            let plan = plan(&observed, self.model.now);
            self.failure = plan
                .outcome
                .as_ref()
                .err()
                .map(|failure| format!("{}: {failure}", failure.reason()));
            let wanted = plan.shared.as_ref().and_then(|shared| shared.restore_job.clone());
            if wanted.as_ref().map(Job::name_any) != self.job.as_ref().map(Job::name_any) {
                (self.job, self.pod) = (wanted, None);
            }
            self.model.apply(plan, usize::MAX);
            self.model.tick(1);
        }
    }

    fn end_job(&mut self, ending: &str, pod: Option<Value>) {
        let status = json!({ "conditions": [{ "type": ending, "status": "True" }] });
        (self.job.as_mut().unwrap().status, self.pod) = (from_value(status).unwrap(), pod);
        self.run(5);
    }

    fn pass_check(&mut self, fetched: &str) {
        let ended = |name, message| json!([{ "name": name, "state": { "terminated": { "exitCode": 0, "message": message } } }]);
        let pod = json!({ "initContainerStatuses": ended("fetch", fetched), "containerStatuses": ended("unpack", "") });
        self.end_job("Complete", Some(pod));
    }

    /// The file that the Job loads, or `None` if it only checks one.
    fn loads(&self) -> Option<String> {
        let job = self.job.as_ref().filter(|job| is_loader(job))?;
        let option = json!(job.spec)["template"]["spec"]["initContainers"][0]["args"][2].take();
        Some(option.as_str()?.strip_prefix("--file=")?.into())
    }

    fn serves(&self) -> bool {
        self.model.pods.values().any(|pod| pod.labels().contains_key(SERVING))
    }
}

#[test]
fn one_file_is_loaded_whatever_becomes_of_the_jobs_and_their_pods() {
    let mut restoring = Restoring::from("latest");
    restoring.end_job("Complete", None);
    assert!(restoring.job.as_ref().is_some_and(|job| job.status.is_none() && !is_loader(job)));
    restoring.pass_check("monday.tgz");
    assert_eq!(restoring.loads().unwrap(), "monday.tgz");

    restoring.end_job("Failed", None);
    assert!(restoring.failure.as_ref().unwrap().starts_with("RestoreFailed"));
    restoring.model.set(json!({ "restore": { "claimName": "dumps", "file": "tuesday.tgz" } }));
    restoring.job = None;
    restoring.run(2);
    assert!(restoring.job.is_none() && restoring.failure.as_ref().unwrap().contains("monday.tgz"));
    restoring.model.set(json!({ "restore": { "claimName": "dumps", "file": "latest" } }));
    restoring.run(2);
    assert_eq!(restoring.loads().unwrap(), "monday.tgz");
    assert!(!restoring.serves());

    restoring.model.root_password = "from the dump".into();
    restoring.end_job("Complete", None);
    restoring.run(3);
    assert!(restoring.serves() && restoring.job.is_none());
    assert_ne!(restoring.model.root_password, "from the dump");
}

#[test]
fn a_job_is_replaced_for_a_new_spec_unless_it_is_loading() {
    for (phase, is_replaced) in [("Pending", true), ("Running", false)] {
        let mut restoring = Restoring::from("monday.tgz");
        restoring.pass_check("");
        let first = restoring.job.as_ref().unwrap().name_any();
        restoring.pod = Some(json!({ "phase": phase }));
        restoring.model.set(json!({ "restore": { "claimName": "copies", "file": "monday.tgz" } }));
        restoring.run(1);
        assert_eq!(restoring.job.unwrap().name_any() != first, is_replaced, "{phase}");
    }
}

#[test]
fn secrets_that_cannot_be_read_let_no_client_in() {
    let mut restoring = Restoring::from("latest");
    let mut observed = restoring.model.observe();
    observed.view = without_secrets(&restoring.model.record(), "too many requests".into());
    let plan = plan(&observed, restoring.model.now);
    restoring.model.apply(plan, usize::MAX);
    assert!(!restoring.model.pods.is_empty() && !restoring.serves());
}
