//! Runs a plain Job again.
//!
//! A Job can only be run again by deleting it. Its manifest is first parked in a Secret of the operator's
//! own, and a queue of those Secrets does the rest, so that no crash can lose the Job.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::{DeleteParams, DynamicObject, ObjectMeta, PostParams, Preconditions};
use kube::core::PartialObjectMeta;
use operator_core::{
    Cache, Context, Doing, Failure, Key, MANAGED_BY, Outcome, Queue, Reconciler, Subject, Verdict,
    text,
};
use serde_json::{Value, json};

use crate::api::{self, Kind, reason};
use crate::settings::Settings;

const MANIFEST: &str = "job.json";
const REPLACED_UID: &str = "uid";
/// The Jobs of one namespace that may be parked at once. A finalizer can keep one there for ever.
const PARKED_LIMIT: usize = 20;
const SHORTEST_CHECK: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(15);

/// What the API server adds to a Job, and refuses or gets wrong in a new one.
const GENERATED_LABELS: [&str; 2] = ["controller-uid", "batch.kubernetes.io/controller-uid"];

/// What is kept of a Secret with a manifest in it.
type Listed = PartialObjectMeta<Secret>;

/// The Jobs that are being replaced.
pub struct Parking {
    cx: Context,
    /// Tells the Secrets of this release from those of another in the same namespace.
    release: String,
    queue: Queue,
    parked: Cache<Listed>,
}

pub fn parse(manifest: &[u8]) -> Result<DynamicObject, Failure> {
    serde_json::from_slice(manifest).map_err(|_| unparsable())
}

fn unparsable() -> Failure {
    Failure::terminal(reason::RELOAD_FAILED, "The Job's manifest does not parse")
}

/// A Job that has the name already is taken for the one from an earlier try.
pub async fn create(cx: &Context, job: &DynamicObject, params: PostParams) -> Result<(), Failure> {
    let key = Key::of(job);
    let params = PostParams { field_manager: Some(cx.name().into()), ..params };
    match Kind::Job.api(cx, &key.namespace).create(&params, job).await {
        Err(kube::Error::Api(status)) if status.reason == "AlreadyExists" => Ok(()),
        created => created.map(drop).doing(format!("create Job {key}")),
    }
}

impl Parking {
    pub fn start(cx: &Context, settings: &Settings) -> Self {
        let (queue, release) = (Queue::new(cx, "parked-job"), text::checksum(&settings.key_secret));
        let watch = cx.watch::<Listed>().in_namespace(cx.own_namespace());
        let parked = watch.labels(&format!("{}={release}", api::PARKED_BY)).drives(&queue).start();
        Self { cx: cx.clone(), release, queue, parked }
    }

    /// Replaces each parked Job, until the process stops.
    pub async fn run(&self) {
        self.queue.run(self.parked.clone(), Replacer { cx: self.cx.clone() }).await;
    }

    /// Whether a Job of this namespace may be parked now.
    pub fn has_room(&self, namespace: &str) -> bool {
        let is_for = |secret: &Listed| {
            secret.labels().get(api::PARKED_FOR).is_some_and(|name| name == namespace)
        };
        self.parked.select(self.cx.own_namespace(), is_for).len() < PARKED_LIMIT
    }

    /// Has the Job replaced, and says whether that was not under way already.
    pub async fn park(&self, job: DynamicObject) -> Result<bool, Failure> {
        let (cx, uid) = (&self.cx, job.uid().unwrap_or_default());
        let labels = [
            (MANAGED_BY, cx.name().to_owned()),
            (api::PARKED_BY, self.release.clone()),
            (api::PARKED_FOR, job.namespace().unwrap_or_default()),
        ];
        let data = [(MANIFEST, successor(job).to_string()), (REPLACED_UID, uid.clone())];
        let secret = Secret {
            metadata: ObjectMeta {
                name: Some(format!("parked-job-{uid}")),
                labels: Some(labels.map(|(key, value)| (key.to_owned(), value)).into()),
                ..ObjectMeta::default()
            },
            data: Some(data.map(|(key, value)| (key.to_owned(), ByteString(value.into()))).into()),
            ..Secret::default()
        };
        let created =
            cx.api::<Secret>(cx.own_namespace()).create(&PostParams::default(), &secret).await;
        match created.doing("store the Job's manifest") {
            Err(failure) if failure.is_conflict() => Ok(false),
            created => created.map(|_| true),
        }
    }
}

fn successor(mut job: DynamicObject) -> Value {
    let (mut meta, mut spec) = (job.metadata, job.data["spec"].take());
    meta.annotations.get_or_insert_default().remove(api::OBSERVED);
    if spec["manualSelector"] != true {
        spec.as_object_mut().map(|spec| spec.remove("selector"));
        for label in GENERATED_LABELS {
            meta.labels.get_or_insert_default().remove(label);
            spec["template"]["metadata"]["labels"]
                .as_object_mut()
                .map(|labels| labels.remove(label));
        }
    }
    let ObjectMeta { name, namespace, labels, annotations, owner_references, .. } = meta;
    let metadata = ObjectMeta {
        name,
        namespace,
        labels,
        annotations,
        owner_references,
        ..ObjectMeta::default()
    };
    json!({ "apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec })
}

struct Replacer {
    cx: Context,
}

struct Parked {
    key: Key,
    /// As text, which takes a fraction of the memory that it does once it is parsed.
    successor: Vec<u8>,
    replaced_uid: String,
    /// The Job of that name, as it is now.
    live: Option<ObjectMeta>,
}

enum Next {
    Delete,
    AwaitDeletion(Duration),
    Create,
    Discard,
}

impl Reconciler for Replacer {
    type Object = Listed;
    /// Nothing once the Secret is gone.
    type Observed = Option<Parked>;
    type Plan = Next;

    async fn observe(&self, subject: &Subject<Listed>) -> Result<Option<Parked>, Failure> {
        // A Secret that only the cache still has would bring back a Job that has run and been removed.
        let Key { namespace, name } = subject.key();
        let secret =
            self.cx.api::<Secret>(namespace).get_opt(name).await.doing("read a parked Job")?;
        let Some(mut data) = secret.and_then(|secret| secret.data) else { return Ok(None) };
        let mut entry = |key: &str| data.remove(key).unwrap_or_default().0;
        let successor = entry(MANIFEST);
        let replaced_uid = String::from_utf8_lossy(&entry(REPLACED_UID)).into_owned();
        let named: PartialObjectMeta<Job> =
            serde_json::from_slice(&successor).map_err(|_| unparsable())?;
        let key = Key::of(&named);
        let live = Kind::Job.api(&self.cx, &key.namespace).get_metadata_opt(&key.name).await;
        let live = live.doing(format!("read Job {key}"))?.map(|job| job.metadata);
        Ok(Some(Parked { key, successor, replaced_uid, live }))
    }

    fn plan(_: &Listed, parked: &Option<Parked>, now: Timestamp) -> Result<Next, Failure> {
        let Some(parked) = parked else { return Ok(Next::Discard) };
        Ok(match &parked.live {
            None => Next::Create,
            Some(live) if live.uid.as_ref() != Some(&parked.replaced_uid) => Next::Discard,
            Some(ObjectMeta { deletion_timestamp: Some(since), .. }) => {
                let waited = Duration::try_from(now.duration_since(since.0)).unwrap_or_default();
                Next::AwaitDeletion((waited / 4).clamp(SHORTEST_CHECK, RETRY))
            }
            Some(_) => Next::Delete,
        })
    }

    async fn apply(
        &self,
        subject: &Subject<Listed>,
        parked: &Option<Parked>,
        next: Next,
    ) -> Result<Outcome, Failure> {
        let done = Outcome::done("Replaced", "The Job was replaced").silent();
        let Some(Parked { key, successor, replaced_uid, .. }) = parked else { return Ok(done) };
        let waiting = Outcome::waiting("Deleting", "The old Job's pods are ending").silent();
        match next {
            Next::Delete => {
                // In the foreground, so that the two runs never overlap.
                let preconditions =
                    Some(Preconditions { uid: Some(replaced_uid.clone()), resource_version: None });
                let params = DeleteParams { preconditions, ..DeleteParams::foreground() };
                let deleted =
                    Kind::Job.api(&self.cx, &key.namespace).delete(&key.name, &params).await;
                deleted
                    .doing(format!("delete Job {key}"))
                    .map_err(|failure| failure.recheck(RETRY))?;
                return Ok(waiting.recheck(SHORTEST_CHECK));
            }
            Next::AwaitDeletion(delay) => return Ok(waiting.recheck(delay)),
            Next::Create => match create(&self.cx, &parse(successor)?, PostParams::default()).await
            {
                // Its namespace is gone.
                Err(failure) if failure.reason() == "NotFound" => {}
                created => created.map_err(|failure| failure.recheck(RETRY))?,
            },
            Next::Discard => {}
        }
        let Key { namespace, name } = subject.key();
        self.cx
            .api::<Secret>(namespace)
            .delete(name, &DeleteParams::default())
            .await
            .doing("delete a parked Job")?;
        Ok(done)
    }

    async fn report(
        &self,
        _: &Subject<Listed>,
        _: Option<&Option<Parked>>,
        _: &Verdict,
    ) -> Result<bool, Failure> {
        Ok(true)
    }
}
