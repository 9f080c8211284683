//! Finds changed bytes by comparing the members' hashes of their keys and values.
//!
//! etcd serves a changed value without noticing. Its own checks are not used: the periodic one stops all
//! writes over one bad member, and the one at start keeps a good member from starting beside a bad one.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use operator_core::refusal::Cause;
use operator_core::{http, pods, text};

use super::gateway::{Digest, Error};
use super::{Spec, View, resources};
use crate::api::{Ledger, REPLACE};
use crate::engine::Errands;
use crate::observe::ByName;

/// A mark in the ledger, followed by a member and its container: their data was found to equal the others'.
const COMPARED: &str = "compared/";

const DISPUTED: &str = "compared/disputed";

/// Running members are compared again for a moment of each hour, long enough for one pass at rest.
const PERIOD_SECONDS: i64 = 3600;
const WINDOW_SECONDS: i64 = 15;

const DIFFERS: &str = "its keys and values differ from the other members'";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Comparison {
    #[default]
    NotDue,
    /// It is due, and a member gave no usable answer. The text says why.
    Failed(String),
    /// With the marks that record it.
    Equal(BTreeSet<String>),
    /// The members that differ are among the damaged.
    Outvoted,
    /// They differ, and nothing shows which are right.
    Disputed,
}

/// The members whose data can be compared, each with the mark that would record it.
fn candidates(view: &View, running: &ByName<Pod>) -> BTreeMap<String, String> {
    let voters = running.iter().filter(|(name, _)| view.is_healthy(name) && view.is_full(name));
    let marked = voters.map(|(name, pod)| {
        let container = pods::container(pod, resources::CONTAINER).map(|it| &it.container_id);
        (name.clone(), format!("{COMPARED}{name}/{:.8}", text::checksum(&(pod.uid(), container))))
    });
    marked.collect()
}

/// Whether a member has started since it was last compared.
pub fn is_due(view: &View, ledger: &Ledger, running: &ByName<Pod>) -> bool {
    candidates(view, running).values().any(|mark| !ledger.marks.contains(mark))
}

/// Compares the members if that is due, and adds the result to the view.
pub async fn run(spec: &Spec, ledger: &Ledger, running: &ByName<Pod>, view: &mut View) {
    // Each cluster has its own moment, so that they are not all read at once.
    let offset = i64::from_str_radix(&text::checksum(&spec.key.to_string())[..8], 16).unwrap_or(0);
    let is_time = (Timestamp::now().as_second() + offset) % PERIOD_SECONDS < WINDOW_SECONDS;
    let members: Vec<_> = candidates(view, running).into_keys().collect();
    let wants_login = view.refusals.iter().any(|it| it.cause == Cause::LoginRequired);
    view.withholds_service = ledger.marks.contains(DISPUTED);
    if members.len() < 2 || wants_login || !(is_time || is_due(view, ledger, running)) {
        return;
    }
    let mut answer = digests(view, &members).await;
    // A compaction that is under way can make equal data hash differently for a moment.
    if answer.as_ref().is_ok_and(|all| all.values().collect::<BTreeSet<_>>().len() > 1) {
        tokio::time::sleep(Duration::from_secs(1)).await;
        answer = digests(view, &members).await;
    }
    match answer {
        Ok(digests) => judge(view, running, &digests),
        // Trying again in every pass would keep a very large database busy for good.
        Err(Error::Http(http::Error::TimedOut)) => {
            tracing::warn!("The members' hashes took too long, so their data is not compared");
            judge(view, running, &BTreeMap::new());
        }
        Err(error) => view.detail.comparison = Comparison::Failed(error.to_string()),
    }
}

async fn digests(view: &View, members: &[String]) -> Result<BTreeMap<String, Digest>, Error> {
    let ask = async |revision| {
        let endpoints = view.detail.endpoints.iter().filter(|(name, _)| members.contains(name));
        let asked = endpoints.map(async |(name, endpoint)| {
            Ok::<_, Error>((name.clone(), endpoint.digest(revision).await?))
        });
        futures::future::try_join_all(asked).await.map(BTreeMap::from_iter)
    };
    let statuses = members.iter().filter_map(|name| view.detail.statuses.get(name));
    match ask(statuses.map(|status| status.header.revision).min()).await {
        // A database at rest may have been compacted up to that very revision.
        Err(Error::Refused { .. }) => ask(None).await,
        answer => answer,
    }
}

pub fn judge(view: &mut View, running: &ByName<Pod>, digests: &BTreeMap<String, Digest>) {
    let ranges: BTreeSet<_> = digests.values().map(|it| (it.compacted, it.revision)).collect();
    let hashes: BTreeSet<_> = digests.values().map(|digest| digest.hash).collect();
    if ranges.len() > 1 {
        let why = "they are at different revisions or compactions".into();
        view.detail.comparison = Comparison::Failed(why);
        return;
    }
    if hashes.len() <= 1 {
        view.detail.comparison =
            Comparison::Equal(candidates(view, running).into_values().collect());
        return;
    }
    // A person settles a dispute by having the wrong members replaced.
    let is_condemned = |name: &str| {
        running
            .get(name)
            .and_then(|pod| pod.annotations().get(REPLACE))
            .is_some_and(|it| it == "true")
    };
    let trusted = digests.iter().filter(|(name, _)| !is_condemned(name));
    let votes: Vec<_> = trusted.map(|(_, digest)| digest.hash).collect();
    let wins = |hash: &u64| votes.iter().filter(|vote| *vote == hash).count() > votes.len() / 2;
    if let Some(right) = hashes.into_iter().find(wins) {
        let wrong = digests.iter().filter(|(_, digest)| digest.hash != right);
        view.damaged.extend(wrong.map(|(name, _)| (name.clone(), DIFFERS.to_owned())));
        view.detail.comparison = Comparison::Outvoted;
        return;
    }
    let names: Vec<_> = digests.keys().map(String::as_str).collect();
    let message = format!(
        "The keys and values of {} differ, and no majority agrees, so the client Service is empty. Restore a backup, or annotate the Pods of all but the right one with {REPLACE}=true",
        names.join(", ")
    );
    view.alarms.push(message.clone());
    view.unserved = Some(message);
    view.ends_service = true;
    view.detail.comparison = Comparison::Disputed;
}

/// Records a comparison. A difference clears the earlier records, so it is looked at again in each pass.
pub fn errands<C>(ledger: &Ledger, comparison: &Comparison) -> Errands<C> {
    let mut waiting = Vec::new();
    let mut marks = ledger.marks.clone();
    if !matches!(comparison, Comparison::NotDue | Comparison::Failed(_)) {
        marks.retain(|mark| !mark.starts_with(COMPARED));
    }
    match comparison {
        Comparison::Equal(new) => marks.extend(new.iter().cloned()),
        Comparison::Disputed => marks.extend([DISPUTED.to_owned()]),
        Comparison::Failed(why) => {
            waiting.push(format!("The members' data has yet to be compared: {why}"))
        }
        Comparison::NotDue | Comparison::Outvoted => {}
    }
    Errands { marks, waiting, ..Errands::default() }
}
