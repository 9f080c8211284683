//! Runs Jobs: a new one from a CronJob, and a plain one again.
//!
//! A Job can only be run again by deleting it. Its manifest is first parked in a Secret of the operator's
//! own, and a queue of those Secrets does the rest, so that no crash can lose the Job.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::{DeleteParams, DynamicObject, ObjectMeta, PostParams, Preconditions};
use operator_core::{
    Context, Doing, Failure, Key, MANAGED_BY, Outcome, Queue, Reconciler, Subject, Verdict, text,
};
use serde_json::{Value, json};

use crate::api::{self, Kind, reason};
use crate::record::Record;
use crate::settings::Settings;

const MANIFEST: &str = "job.json";
const REPLACED_UID: &str = "uid";
/// A Job's name becomes a label value, which has 63 characters at most.
const NAME_STEM: usize = 50;
const DELETION_CHECK: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(15);

/// What the API server adds to a Job, and refuses or gets wrong in a new one.
const GENERATED_LABELS: [&str; 2] = ["controller-uid", "batch.kubernetes.io/controller-uid"];

/// Starts a Job whose name follows from the record, so that a second try finds the first one's.
pub async fn start(cx: &Context, cron_job: &DynamicObject, record: &Record) -> Result<(), Failure> {
    let Key { namespace, name } = Key::of(cron_job);
    let template = &cron_job.data["spec"]["jobTemplate"];
    let stem: String = name.chars().take(NAME_STEM).collect();
    let suffix = text::checksum(&(record.serial, &record.sources));
    let mut annotations = template["metadata"]["annotations"].clone();
    annotations["cronjob.kubernetes.io/instantiate"] = "manual".into();
    let job = json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {
            "name": format!("{}-{}", stem.trim_end_matches(['.', '-']), &suffix[..10]),
            "namespace": namespace,
            "labels": template["metadata"]["labels"],
            "annotations": annotations,
            "ownerReferences": [{ "apiVersion": "batch/v1", "kind": "CronJob", "name": name, "uid": cron_job.uid(), "controller": true }],
        },
        "spec": template["spec"],
    });
    create(cx, &parse(job.to_string().as_bytes())?).await
}

fn parse(manifest: &[u8]) -> Result<DynamicObject, Failure> {
    serde_json::from_slice(manifest)
        .map_err(|_| Failure::terminal(reason::RELOAD_FAILED, "The Job's manifest does not parse"))
}

async fn create(cx: &Context, job: &DynamicObject) -> Result<(), Failure> {
    let key = Key::of(job);
    let params = PostParams { field_manager: Some(cx.name().into()), ..PostParams::default() };
    match Kind::Job.api(cx, &key.namespace).create(&params, job).await {
        Err(kube::Error::Api(status)) if status.reason == "AlreadyExists" => Ok(()),
        created => created.map(drop).doing(format!("create Job {key}")),
    }
}

/// Tells the Secrets of this release from those of another in the same namespace.
fn parked_by(settings: &Settings) -> String {
    text::checksum(&settings.key_secret)
}

/// Has the Job replaced, and says whether that was not under way already.
pub async fn park(cx: &Context, settings: &Settings, job: &DynamicObject) -> Result<bool, Failure> {
    let uid = job.uid().unwrap_or_default();
    let labels = [(MANAGED_BY, cx.name().to_owned()), (api::PARKED_BY, parked_by(settings))];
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

fn successor(job: &DynamicObject) -> Value {
    let (mut meta, mut spec) = (job.metadata.clone(), job.data["spec"].clone());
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

/// Replaces each parked Job, until the process stops.
pub fn replace_parked(cx: &Context, settings: &Settings) -> impl Future<Output = ()> + use<> {
    let queue = Queue::new(cx, "parked-job");
    let selector = format!("{}={}", api::PARKED_BY, parked_by(settings));
    let parked = cx
        .watch::<Secret>()
        .in_namespace(cx.own_namespace())
        .labels(&selector)
        .drives(&queue)
        .start();
    let replacer = Replacer { cx: cx.clone() };
    async move { queue.run(parked, replacer).await }
}

struct Replacer {
    cx: Context,
}

struct Parked {
    successor: DynamicObject,
    replaced_uid: String,
    /// The Job of that name, as it is now.
    live: Option<ObjectMeta>,
}

enum Next {
    Delete,
    AwaitDeletion,
    Create,
    Discard,
}

impl Reconciler for Replacer {
    type Object = Secret;
    /// Nothing once the Secret is gone.
    type Observed = Option<Parked>;
    type Plan = Next;

    async fn observe(&self, subject: &Subject<Secret>) -> Result<Option<Parked>, Failure> {
        // A Secret that only the cache still has would bring back a Job that has run and been removed.
        let Key { namespace, name } = subject.key();
        let secret =
            self.cx.api::<Secret>(namespace).get_opt(name).await.doing("read a parked Job")?;
        let Some(mut data) = secret.and_then(|secret| secret.data) else { return Ok(None) };
        let mut entry = |key: &str| data.remove(key).unwrap_or_default().0;
        let successor = parse(&entry(MANIFEST))?;
        let replaced_uid = String::from_utf8_lossy(&entry(REPLACED_UID)).into_owned();
        let key = Key::of(&successor);
        let live = Kind::Job.api(&self.cx, &key.namespace).get_opt(&key.name).await;
        let live = live.doing(format!("read Job {key}"))?.map(|job| job.metadata);
        Ok(Some(Parked { successor, replaced_uid, live }))
    }

    fn plan(_: &Secret, parked: &Option<Parked>, _: Timestamp) -> Result<Next, Failure> {
        let Some(parked) = parked else { return Ok(Next::Discard) };
        Ok(match &parked.live {
            None => Next::Create,
            Some(live) if live.uid.as_ref() != Some(&parked.replaced_uid) => Next::Discard,
            Some(live) if live.deletion_timestamp.is_some() => Next::AwaitDeletion,
            Some(_) => Next::Delete,
        })
    }

    async fn apply(
        &self,
        subject: &Subject<Secret>,
        parked: &Option<Parked>,
        next: Next,
    ) -> Result<Outcome, Failure> {
        let done = Outcome::done("Replaced", "The Job was replaced").silent();
        let Some(Parked { successor, replaced_uid, .. }) = parked else { return Ok(done) };
        let key = Key::of(successor);
        let waiting = Outcome::waiting("Deleting", "The old Job's pods are ending")
            .silent()
            .recheck(DELETION_CHECK);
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
                return Ok(waiting);
            }
            Next::AwaitDeletion => return Ok(waiting),
            Next::Create => match create(&self.cx, successor).await {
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
        _: &Subject<Secret>,
        _: Option<&Option<Parked>>,
        _: &Verdict,
    ) -> Result<bool, Failure> {
        Ok(true)
    }
}
