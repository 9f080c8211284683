//! Keeps the Secret of each annotated Service.

pub mod observe;
mod pace;
pub mod plan;
pub mod resources;
pub mod spec;
mod status;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Secret, Service};
use observe::{Found, Observed};
use operator_core::{
    Cache, Doing, Failure, Key, Outcome, Reconciler, Severity, Subject, Tracked, Verdict, pki,
};
use pace::Pace;
use plan::{Fault, Issue, Keep, Plan};
use serde_json::{Value, json};
use spec::Request;
use status::Marks;

use crate::controller::Shared;
use crate::ledger::{self, Lag, Rest, time_until};
use crate::names;
use crate::requests::{self, Object};

/// The reason of a Service that waits in line for a key.
const QUEUED: &str = "Queued";

pub struct Issuer {
    shared: Arc<Shared>,
    /// The `resourceVersion` of each Secret that we made or that a Service names.
    versions: Cache<String>,
    pace: Pace,
}

/// Changes when anything does that a finding about the Secret rests on.
fn inputs(request: &Request, edition: u64, secret_version: &str) -> u64 {
    operator_core::hash((request.fingerprint(), &request.marks, edition, secret_version))
}

fn resting(until: Timestamp) -> Outcome {
    Outcome::done("Current", "The certificate is good")
        .silent()
        .recheck(time_until(until, Timestamp::now()))
}

impl Reconciler for Issuer {
    type Object = Request;
    type Observed = Observed;
    type Plan = Plan;

    const RETRY_LIMIT: u32 = status::MOST_FAILURES;

    async fn observe(&self, subject: &Subject<Request>) -> Result<Observed, Failure> {
        let edition = self.shared.trust.wait().await;
        let found = self.find(&subject.get(), edition.number).await?;
        let services = &self.shared.services;
        let failing = services.note(subject.key()).is_some_and(|note| note.failing_since.is_some());
        let least_pause =
            if failing { services.least_pause(&subject.key().namespace) } else { Duration::ZERO };
        Ok(Observed { settings: self.shared.settings.clone(), edition, found, least_pause })
    }

    fn plan(request: &Request, observed: &Observed, now: Timestamp) -> Result<Plan, Failure> {
        plan::plan(request, observed, now)
    }

    async fn apply(
        &self,
        subject: &Subject<Request>,
        observed: &Observed,
        plan: Plan,
    ) -> Result<Outcome, Failure> {
        let result = match plan {
            Plan::Rest(until) => Ok(resting(until)),
            Plan::Keep(keep) => self.keep(subject, observed, keep).await,
            Plan::Issue(issue) => self.issue(subject, observed, issue).await,
        };
        result.map_err(|failure| match failure.reason() {
            QUEUED => failure,
            _ => self.shared.services.with_pause(subject.key(), failure),
        })
    }

    async fn report(
        &self,
        subject: &Subject<Request>,
        observed: Option<&Observed>,
        verdict: &Verdict,
    ) -> Result<bool, Failure> {
        if verdict.reason == QUEUED {
            return Ok(false);
        }
        // It may have been called for a key that it no longer needs.
        self.pace.leave(subject.key());
        if !verdict.failed() {
            return Ok(false);
        }
        let (request, now) = (subject.get(), Timestamp::now());
        if let Some(observed) = observed {
            self.note_unfinished(&request, observed);
        }
        self.shared.services.edit(&request.key, |note| {
            note.failing_since.get_or_insert(now);
        });
        let marks = request.marks.failed(verdict);
        let news = marks.error != request.marks.error;
        self.mark(subject, marks).await?;
        Ok(news)
    }

    fn forget(&self, key: &Key) {
        self.shared.services.forget(key);
        self.pace.leave(key);
    }
}

impl Issuer {
    pub fn new(shared: Arc<Shared>, versions: Cache<String>) -> Self {
        let queue = shared.services.queue.clone();
        let wake = move |key, delay| queue.wake_after(key, delay);
        Self { pace: Pace::new(shared.settings.options.reissue_rate, wake), shared, versions }
    }

    async fn find(&self, request: &Request, edition: u64) -> Result<Found, Failure> {
        let secret = request.secret();
        let note = self.shared.services.note(&request.key);
        match (self.versions.get(&secret), note) {
            _ if !names::is_object_name(&secret.name) => return Ok(Found::Absent),
            // A new Service's Secret is nearly always absent, and if it is not, creating it fails harmlessly.
            (None, None) if request.marks == Marks::default() => return Ok(Found::Absent),
            (Some(version), Some(ledger::Note { rest: Some(rest), .. }))
                if rest.inputs == inputs(request, edition, &version)
                    && Timestamp::now() < rest.until =>
            {
                return Ok(Found::Unchanged(rest.until));
            }
            _ => {}
        }
        let read = Object::of::<Secret>(&self.shared.cx, &secret).read(Found::of).await;
        let read = read.doing(format!("read Secret {}", secret.name));
        read.map(|found| found.unwrap_or(Found::Absent))
            .map_err(|failure| self.shared.services.with_pause(&request.key, failure))
    }

    async fn keep(
        &self,
        subject: &Subject<Request>,
        observed: &Observed,
        keep: Keep,
    ) -> Result<Outcome, Failure> {
        let request = subject.get();
        let mut version =
            observed.found.stored().and_then(|stored| stored.meta.resource_version.clone());
        if let Some(fields) = keep.amend {
            self.check_uncontested(&request)?;
            version = self.write(&request, observed, fields, true).await?;
        }
        if keep.flawed {
            return self.finish_flawed(subject, keep.signed_by.as_deref()).await;
        }
        let marks = request.marks.succeeded(keep.signed_by.as_deref());
        let found =
            Finding { version, expires: keep.leaf.not_after(), held: keep.held, until: keep.until };
        self.finish(subject, observed, marks, found).await
    }

    async fn issue(
        &self,
        subject: &Subject<Request>,
        observed: &Observed,
        issue: Issue,
    ) -> Result<Outcome, Failure> {
        let request = subject.get();
        self.check_uncontested(&request)?;
        let Some(_turn) = self.pace.turn(&request.key, issue.can_wait, issue.key_type) else {
            self.note_unfinished(&request, observed);
            let message = "It waits for its turn";
            // A success would start the backoff afresh, and a Service under a quota would never slow down.
            return match self.shared.services.note(&request.key).and_then(|note| note.failing_since)
            {
                Some(_) => Err(Failure::terminal(QUEUED, message)),
                None => Ok(Outcome::waiting(QUEUED, message).silent()),
            };
        };
        let unsigned = |error: pki::Error| {
            Failure::transient("SigningFailed", format!("Cannot sign: {error}"))
        };
        let key = self.pace.generate(issue.key_type).await.map_err(unsigned)?;
        let (leaf, fields) = resources::issued(
            &request,
            observed.found.stored(),
            &issue,
            &key,
            &observed.edition.trust,
        )
        .map_err(unsigned)?;
        let Some(version) = self.write(&request, observed, fields, !issue.can_wait).await? else {
            self.note_unfinished(&request, observed);
            return Ok(Outcome::waiting("Gone", "It is being deleted")
                .silent()
                .recheck(Duration::from_secs(30)));
        };

        let (name, signer) = (&request.secret_name, issue.signer.name());
        let message =
            format!("Secret {name} has a new certificate from {signer}, because {}", issue.fault);
        match issue.fault {
            // `signed-by` tells of a first certificate, and an Event would add half again to the writes.
            Fault::Missing if request.marks.signed_by.is_none() => tracing::info!("{message}"),
            Fault::Due => subject.event(Severity::Normal, "Renewed", &message).await,
            _ => subject.event(Severity::Normal, "Reissued", &message).await,
        }
        if issue.flawed {
            return self.finish_flawed(subject, Some(signer)).await;
        }
        let until = leaf.renewal_time(&request.uid);
        let found =
            Finding { version: Some(version), expires: leaf.not_after(), held: false, until };
        self.finish(subject, observed, request.marks.succeeded(Some(signer)), found).await
    }

    /// Returns the Secret's new version, or `None` if it or its namespace is going away.
    async fn write(
        &self,
        request: &Request,
        observed: &Observed,
        fields: Value,
        is_repair: bool,
    ) -> Result<Option<String>, Failure> {
        // With a note, the next try reads the Secret instead of guessing that it is absent.
        self.shared.services.edit(&request.key, |note| note.rest = None);
        let (secret, seen) = (request.secret(), observed.found.stored().map(|stored| &stored.meta));
        let written = match Object::of::<Secret>(&self.shared.cx, &secret).write(seen, fields).await
        {
            Err(error) if requests::is_gone(&error) => return Ok(None),
            written => written.doing(format!("write Secret {}", secret.name))?,
        };
        if is_repair {
            self.shared.services.edit(&request.key, |note| note.count_repair(Timestamp::now()));
        }
        Ok(Some(written))
    }

    async fn finish(
        &self,
        subject: &Subject<Request>,
        observed: &Observed,
        marks: Marks,
        found: Finding,
    ) -> Result<Outcome, Failure> {
        let (mut request, edition) = (Request::clone(&subject.get()), observed.edition.number);
        request.marks = marks.clone();
        self.shared.services.edit(&request.key, |note| {
            (note.edition, note.lag) = (edition, Lag { bundle: false, leaf: found.held });
            (note.expires, note.failing_since) = (Some(found.expires), None);
            let rest = |version: String| Rest {
                inputs: inputs(&request, edition, &version),
                until: found.until,
            };
            note.rest = found.version.map(rest);
        });
        self.mark(subject, marks).await?;
        Ok(resting(found.until))
    }

    /// Leaves the error in place. The next reconcile finds nothing to write, and reports the invalid option.
    async fn finish_flawed(
        &self,
        subject: &Subject<Request>,
        signer: Option<&str>,
    ) -> Result<Outcome, Failure> {
        self.shared.services.edit(subject.key(), |note| note.rest = None);
        self.mark(subject, subject.get().marks.signed(signer)).await?;
        Ok(Outcome::waiting("Written", "An option is invalid")
            .silent()
            .recheck(Duration::from_secs(1)))
    }

    fn note_unfinished(&self, request: &Request, observed: &Observed) {
        let ours = observed.found.stored().filter(|stored| stored.belongs_to(request));
        let lag = ours.map(|stored| stored.lag(request, &observed.edition.trust, Timestamp::now()));
        self.shared.services.edit(&request.key, |note| {
            (note.edition, note.lag, note.rest) =
                (observed.edition.number, lag.unwrap_or_default(), None);
            note.expires =
                ours.and_then(|stored| stored.chain.first()).map(pki::Certificate::not_after);
        });
    }

    async fn mark(&self, subject: &Subject<Request>, marks: Marks) -> Result<(), Failure> {
        let request = subject.get();
        if marks == request.marks {
            return Ok(());
        }
        // The UID keeps this off a successor, and unlike a version it conflicts with no other writer.
        let fields =
            json!({ "metadata": { "uid": request.uid, "annotations": marks.annotations() } });
        let reduce =
            |written: Service| written.metadata.resource_version.clone().zip(Request::of(written));
        let service = Object::of::<Service>(&self.shared.cx, &request.key);
        let written = match service.merge(fields, reduce).await {
            Err(kube::Error::Api(status))
                if status.code == 404 || status.message.contains("metadata.uid") =>
            {
                return Err(Failure::conflict(format!("Service {} was deleted", request.key.name)));
            }
            written => written.doing(format!("write Service {}", request.key.name))?,
        };
        if let Some((version, marked)) = written {
            subject.advance(&version, marked);
        }
        Ok(())
    }

    fn check_uncontested(&self, request: &Request) -> Result<(), Failure> {
        let note = self.shared.services.note(&request.key).unwrap_or_default();
        note.check_uncontested(&format!("Secret {}", request.secret_name), Timestamp::now())
    }
}

/// How a good Secret stands after a reconcile.
struct Finding {
    version: Option<String>,
    expires: Timestamp,
    held: bool,
    until: Timestamp,
}
