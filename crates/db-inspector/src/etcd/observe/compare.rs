//! Finds corrupted data by comparing the etcd members' hashes of their keys and values.
//!
//! etcd serves a corrupted value without noticing. Its own checks are not used: the periodic one stops all writes
//! because of one bad member, and the one at start keeps a good member from starting beside a bad one.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::TryFutureExt;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use operator_core::refusal::Cause;
use operator_core::{http, pods, text};

use crate::client::etcd::Error;
use crate::model::etcd::{Comparison, Digest, Etcd, Spec, View};
use crate::model::{ByName, Engine, Record};
use crate::names::REPLACE;
use crate::names::etcd::{COMPARED, CONTAINER, DISPUTED};

/// Running members are compared again during one short window in each period. The window is just long enough to hold
/// one reconcile of an idle cluster.
const PERIOD_SECONDS: i64 = 3600;
const WINDOW_SECONDS: i64 = 15;
const DIFFERS: &str = "its keys and values differ from the other members'";

/// Each member's hash, by member name.
type Digests = BTreeMap<String, Digest>;

/// The healthy voters, each with the string that is stored in `status.marks` once its data has been compared. The
/// string changes when its container restarts.
fn candidates(view: &View, running: &ByName<Pod>) -> BTreeMap<String, String> {
    let voters = running.iter().filter(|(name, _)| view.is_healthy(name) && view.is_full(name));
    let marked = voters.map(|(name, pod)| {
        let container = pods::container(pod, CONTAINER).map(|status| &status.container_id);
        (name.clone(), format!("{COMPARED}{name}/{:.8}", text::checksum(&(pod.uid(), container))))
    });
    marked.collect()
}

/// Whether a member has started since it was last compared.
pub fn is_due(view: &View, record: &Record, running: &ByName<Pod>) -> bool {
    candidates(view, running).values().any(|mark| !record.marks.contains(mark))
}

pub fn is_hourly_check_due(spec: &Spec) -> bool {
    // Each cluster has its own window within the period, so that not all of them hash their data at once.
    let offset = i64::from_str_radix(&text::checksum(&spec.key.to_string())[..8], 16).unwrap_or(0);
    (Timestamp::now().as_second() + offset) % PERIOD_SECONDS < WINDOW_SECONDS
}

/// Compares the members' data if that is due, and writes the result to `view`.
pub async fn run(spec: &Spec, record: &Record, running: &ByName<Pod>, view: &mut View) {
    let is_time = is_hourly_check_due(spec);
    let members: Vec<_> = candidates(view, running).into_keys().collect();
    let wants_login = view.refusals.iter().any(|refusal| refusal.cause == Cause::LoginRequired);
    view.withholds_service = record.marks.contains(DISPUTED);
    if members.len() < 2 || wants_login || !(is_time || is_due(view, record, running)) {
        return;
    }
    let mut answer = digests(view, &members).await;
    // A compaction that is under way can make equal data hash differently for a moment.
    if answer.as_ref().is_ok_and(|all| all.values().collect::<BTreeSet<_>>().len() > 1) {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let count = async |name: String, revision| {
            view.detail.endpoints[&name].connect()?.count_keys(Some(revision)).await
        };
        answer = digests(view, &members).and_then(|all| discard_if_no_keys(all, count)).await;
    }
    match answer {
        Ok(digests) => judge(view, running, &digests),
        // A comparison that timed out counts as done, because trying again in every reconcile would keep a very large
        // database busy for good.
        Err(Error::Http(http::Error::TimedOut)) => {
            tracing::warn!("The members' hashes took too long, so their data is not compared");
            judge(view, running, &BTreeMap::new());
        }
        Err(error) => view.detail.comparison = Comparison::Failed(error.to_string()),
    }
}

/// Checks that each of the members `new` has the same data as one of the members `old`.
pub async fn copies(view: &View, old: &[String], new: &[String]) -> Result<(), String> {
    let count = async |name: String, revision| {
        view.detail.endpoints[&name].connect()?.count_keys(Some(revision)).await
    };
    let members = [old, new].concat();
    let all = match digests(view, &members).and_then(|all| discard_if_no_keys(all, count)).await {
        // As above, a very large database must not be hashed again and again.
        Err(Error::Http(http::Error::TimedOut)) => return Ok(()),
        answer => answer.map_err(|error| error.to_string())?,
    };
    let is_copy = |name: &&String| old.iter().any(|original| all.get(original) == all.get(*name));
    match new.iter().find(|name| !is_copy(name)) {
        None => Ok(()),
        Some(_) if ranges_differ(&all) => {
            Err("they are at different revisions or compactions".into())
        }
        Some(name) => Err(format!(
            "the keys and values of {name} differ from those of each of its members. Delete this resource, which leaves the source on its own"
        )),
    }
}

async fn digests(view: &View, members: &[String]) -> Result<Digests, Error> {
    let ask = async |revision| {
        let endpoints = view.detail.endpoints.iter().filter(|(name, _)| members.contains(name));
        let asked = endpoints.map(async |(name, endpoint)| {
            Ok::<_, Error>((name.clone(), endpoint.digest(revision).await?))
        });
        futures::future::try_join_all(asked).await.map(BTreeMap::from_iter)
    };
    let statuses = members.iter().filter_map(|name| view.detail.statuses.get(name));
    comparable_digests(statuses.map(|status| status.header.revision).collect(), ask).await
}

/// Gets hashes that cover the same range of revisions, from members that were last seen at `revisions`.
///
/// `ask` gets the hashes up to a given revision, or up to each member's latest. An idle database may have been
/// compacted up to its latest revision. If it is asked for that one by number, 3.4 refuses, and later versions repeat
/// a hash that they remember from the compaction. So when one way of asking fails, the other is tried.
async fn comparable_digests<Answer: Future<Output = Result<Digests, Error>>>(
    revisions: BTreeSet<u64>,
    ask: impl Fn(Option<u64>) -> Answer,
) -> Result<Digests, Error> {
    let lowest = revisions.first().copied();
    let (first, second) = if revisions.len() == 1 { (None, lowest) } else { (lowest, None) };
    match ask(first).await {
        Ok(digests) if ranges_differ(&digests) => ask(second).await,
        Err(Error::Refused { .. }) => ask(second).await,
        answer => answer,
    }
}

/// Discards differing hashes if no member has any key. `count` gets a member's number of keys at a revision.
///
/// With no key left, etcd also hashes deleted keys that a compaction has yet to remove, so equal data can hash
/// differently.
async fn discard_if_no_keys<Answer: Future<Output = Result<u64, Error>>>(
    digests: Digests,
    count: impl Fn(String, u64) -> Answer,
) -> Result<Digests, Error> {
    if digests.values().collect::<BTreeSet<_>>().len() <= 1 || ranges_differ(&digests) {
        return Ok(digests);
    }
    let counts = digests.iter().map(|(name, digest)| count(name.clone(), digest.revision));
    let is_empty = futures::future::try_join_all(counts).await?.iter().all(|count| *count == 0);
    Ok(if is_empty { Digests::new() } else { digests })
}

fn ranges_differ(digests: &Digests) -> bool {
    let ranges = digests.values().map(|digest| (digest.compacted, digest.revision));
    ranges.collect::<BTreeSet<_>>().len() > 1
}

pub fn judge(view: &mut View, running: &ByName<Pod>, digests: &Digests) {
    let hashes: BTreeSet<_> = digests.values().map(|digest| digest.hash).collect();
    if ranges_differ(digests) {
        let why = "they are at different revisions or compactions".into();
        view.detail.comparison = Comparison::Failed(why);
        return;
    }
    if hashes.len() <= 1 {
        view.detail.comparison =
            Comparison::Equal(candidates(view, running).into_values().collect());
        return;
    }
    // A member whose Pod has the `replace` annotation has no say in which data is right. That is how a user settles a tie.
    let is_to_be_replaced = |name: &str| {
        running.get(name).is_some_and(|pod| Etcd::ORDERS.is_given(&pod.metadata, REPLACE))
    };
    let trusted = digests.iter().filter(|(name, _)| !is_to_be_replaced(name));
    let votes: Vec<_> = trusted.map(|(_, digest)| digest.hash).collect();
    let wins = |hash: &u64| votes.iter().filter(|vote| *vote == hash).count() > votes.len() / 2;
    if let Some(right) = hashes.into_iter().find(wins) {
        let wrong = digests.iter().filter(|(_, digest)| digest.hash != right);
        view.damaged.extend(wrong.map(|(name, _)| (name.clone(), DIFFERS.to_owned())));
        view.detail.comparison = Comparison::Outvoted;
        return;
    }
    let names: Vec<_> = digests.keys().map(String::as_str).collect();
    let order = Etcd::ORDERS.key(REPLACE);
    let message = format!(
        "The keys and values of {} differ, and no majority agrees, so the client Service is empty. Restore a backup under a new name, which leaves these volumes as they are. Or annotate the Pods of all but the right one with {order}=true, which deletes their volumes and whatever only they hold",
        names.join(", ")
    );
    view.alarms.push(message.clone());
    view.not_serving = Some(message);
    view.ends_service = true;
    view.detail.comparison = Comparison::Disputed;
}

#[cfg(test)]
mod tests {
    use super::*;

    const CURRENT: Digest = Digest { compacted: 22, revision: 22, hash: 1 };
    /// The hash that etcd 3.5 and 3.6 remember from their compaction up to revision 22.
    const REMEMBERED: Digest = Digest { compacted: 11, revision: 22, hash: 2 };

    /// The hashes that are used for two members, which answer `numbered` for revision 22 and `latest` for their
    /// latest.
    async fn outcome(seen: [u64; 2], numbered: [Digest; 2], latest: [Digest; 2]) -> Vec<Digest> {
        let ask = async |revision: Option<u64>| {
            let answers = if revision == Some(22) { numbered } else { latest };
            Ok(["a", "b"].map(String::from).into_iter().zip(answers).collect())
        };
        comparable_digests(seen.into(), ask).await.unwrap().into_values().collect()
    }

    #[tokio::test]
    async fn a_member_that_restarted_after_a_compaction_can_be_compared() {
        for seen in [[22, 22], [22, 23]] {
            assert_eq!(outcome(seen, [REMEMBERED, CURRENT], [CURRENT; 2]).await, [CURRENT; 2]);
        }
    }

    #[tokio::test]
    async fn a_hash_kept_from_a_compaction_does_not_hide_a_later_change() {
        let latest = [CURRENT, Digest { hash: 3, ..CURRENT }];
        assert_eq!(outcome([22, 22], [REMEMBERED; 2], latest).await, latest);
    }

    #[tokio::test]
    async fn hashes_may_differ_only_while_no_member_has_a_key() {
        let digests =
            Digests::from([("a".into(), CURRENT), ("b".into(), Digest { hash: 3, ..CURRENT })]);
        for (keys_of_b, expected) in [(0, Digests::new()), (1, digests.clone())] {
            let count = async |name: String, _| Ok(if name == "b" { keys_of_b } else { 0 });
            assert_eq!(discard_if_no_keys(digests.clone(), count).await.unwrap(), expected);
        }
    }

    #[tokio::test]
    async fn members_that_take_a_write_meanwhile_are_compared_where_they_were_seen() {
        let latest = [CURRENT, Digest { revision: 23, hash: 3, ..CURRENT }];
        assert_eq!(outcome([22, 22], [CURRENT; 2], latest).await, [CURRENT; 2]);
    }
}
