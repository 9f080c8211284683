//! What can be in the way of a live move. The source, which is the running etcd that is moved, gains no learner and no
//! cut-over begins while any of it holds.

use kube::ResourceExt;
use operator_core::{Failure, MANAGED_BY};
use semver::Version;

use crate::flags::OLDEST_ETCD;
use crate::model::Record;
use crate::model::etcd::source::{Bitnami, PLAIN_COMMAND, Source, selects};
use crate::model::etcd::{Quota, Spec, Status, View, scheme};
use crate::names::OPERATOR;
use crate::names::etcd::{ROOT, labels};

const UNREACHABLE: &str = "SourceUnreachable";
const UNSUITABLE: &str = "SourceUnsuitable";

/// Allows a new member to be added as a learner.
pub fn may_add(spec: &Spec, record: &Record, view: &View) -> Result<(), String> {
    let source = view.detail.source.as_ref().filter(|_| record.awaits_cutover());
    let obstacle = source.and_then(|source| obstacle(spec, view, source));
    obstacle.map_or(Ok(()), |obstacle| Err(obstacle.message().into()))
}

/// What to report while no quorum is seen.
pub fn unreachable(record: &Record, source: &Source) -> Failure {
    let why = source.problem.clone().unwrap_or_else(|| match source.is_gone() {
        true => "The Services in spec.importFrom.endpoints select no pod".into(),
        false => format!("The source shows no quorum{}", faults(source)),
    });
    let advice = match record.awaits_cutover() || record.import.is_none() {
        true => "",
        false => ". The source's members still have votes, so bring them back",
    };
    Failure::terminal(UNREACHABLE, why + advice)
}

fn faults(source: &Source) -> String {
    let faults = source.answers.iter();
    faults
        .filter_map(|(pod, answer)| Some(format!(". Pod {pod}: {}", answer.as_ref().err()?)))
        .collect()
}

/// The first thing that is in the way. It is called only with a quorum.
pub fn obstacle(spec: &Spec, view: &View, source: &Source) -> Option<Failure> {
    let checks = [
        (UNREACHABLE, source.problem.clone()),
        (UNSUITABLE, learner(source)),
        ("SourceUnhealthy", health(view, source)),
        ("IncompatibleVersion", version(spec, source)),
        (UNSUITABLE, addresses(spec, source)),
        ("LoginMismatch", login(spec, view, source)),
        ("NotEnoughSpace", size(spec, source)),
        ("SelectorOverlaps", overlap(spec, source)),
        ("SourceManaged", manager(source)),
    ];
    checks.into_iter().find_map(|(reason, why)| Some(Failure::terminal(reason, why?)))
}

fn learner(source: &Source) -> Option<String> {
    let (name, _) = source.members.iter().find(|(_, member)| member.is_learner)?;
    Some(format!(
        "The source has the learner {name}, and etcd allows only one. Promote or remove it"
    ))
}

fn health(view: &View, source: &Source) -> Option<String> {
    if let Some(name) = source.members.keys().find(|name| !view.is_healthy(name)) {
        return Some(format!(
            "No pod behind spec.importFrom.endpoints answers as the source's member {name}. Mend or remove that member, or name its Service too{}",
            faults(source)
        ));
    }
    let alarm = source.statuses().find_map(|status| status.errors.first())?;
    Some(format!("The source reports {alarm:.200}. Mend that first"))
}

/// An older etcd cannot join. A newer one could, but would upgrade the cluster in the same step as it is moved.
fn version(spec: &Spec, source: &Source) -> Option<String> {
    let ours: Version = spec.image.version.parse().ok()?;
    let (lowest, highest) = source.versions().min().zip(source.versions().max())?;
    let minor = |version: &Version| (version.major, version.minor);
    if lowest < OLDEST_ETCD {
        Some(format!(
            "The source runs etcd {lowest}, which has no learners. Upgrade it to 3.4, or restore a snapshot of it"
        ))
    } else if minor(&lowest) != minor(&highest) {
        Some(format!("The source runs etcd {lowest} and {highest}. Finish its upgrade first"))
    } else {
        (minor(&ours) != minor(&lowest)).then(|| {
            format!("The source runs etcd {highest}, and this cluster {ours}. Set spec.version to the source's, and upgrade after the move")
        })
    }
}

fn addresses(spec: &Spec, source: &Source) -> Option<String> {
    let config = &spec.config;
    let ours = scheme(config.peer_secret.as_ref());
    for (name, member) in &source.members {
        for text in &member.peer_urls {
            let (theirs, address) = text.split_once("://").unwrap_or_default();
            let host = address.rsplit_once(':').map_or("localhost", |(host, _port)| host);
            if ["localhost", "0.0.0.0", "[::]", "[::1]"].contains(&host) || host.starts_with("127.")
            {
                return Some(format!(
                    "The source's member {name} has the peer URL {text:.200}, at which no other pod reaches it. Have it listen on its pod's address, and run etcdctl member update"
                ));
            }
            if theirs != ours {
                return Some(format!(
                    "The source's member {name} has the peer URL {text:.200}, and this cluster's start with {ours}. Create this resource again, with spec.TLS.static.member.peerSecret only if the source's peers use TLS"
                ));
            }
        }
    }
    (config.import_from.as_ref()?.has_tls != config.server_secret.is_some()).then(|| {
        "Only one of the source and this cluster serves its clients TLS, so they could not move between the two. Create this resource again, with a server certificate in spec.TLS only if the source has one".into()
    })
}

fn login(spec: &Spec, view: &View, source: &Source) -> Option<String> {
    let root = spec
        .config
        .auth
        .as_ref()
        .filter(|auth| auth.is_enabled)
        .and_then(|auth| auth.users.get(ROOT));
    match root.map(|root| view.detail.secrets.password(&root.password)) {
        Some(Err(fault)) => Some(fault),
        Some(_) if !source.has_login => {
            Some("The source asks for no login, and spec.auth would shut out its clients. Add spec.auth after the move".into())
        }
        None if source.has_login => Some("The source asks for a login. Name root's password in spec.auth".into()),
        _ => None,
    }
}

/// A member that passes its quota raises an alarm that stops the writes of the whole cluster, even if it is a learner.
fn size(spec: &Spec, source: &Source) -> Option<String> {
    let quota = quota(spec)?;
    source.statuses().any(|status| is_too_large(status, quota)).then(|| {
        format!(
            "The source's database file is larger than four fifths of this cluster's quota of {} MiB. Defragment the source, or raise the size in spec.pod.persistentVolumeClaimSpec",
            quota >> 20
        )
    })
}

fn quota(spec: &Spec) -> Option<u64> {
    match spec.config.quota {
        Quota::OfVolume(bytes) => Some(bytes),
        Quota::Given(bytes) => bytes,
    }
}

fn is_too_large(status: &Status, quota: u64) -> bool {
    status.db_size > quota / 5 * 4
}

/// Whether a learner could soon raise that alarm. It keeps the quota that it started with, and its own file does not
/// shrink when the source is defragmented.
pub fn is_running_out_of_space(spec: &Spec, view: &View, source: &Source, learner: &str) -> bool {
    let quota = view.detail.quotas.get(learner).copied().or_else(|| quota(spec));
    let mut statuses = source.statuses().chain(view.detail.statuses.get(learner));
    quota.is_some_and(|quota| statuses.any(|status| is_too_large(status, quota)))
}

/// A learner refuses clients, so no Service of the source may lead to it.
fn overlap(spec: &Spec, source: &Source) -> Option<String> {
    let mut ours = spec.config.pod.labels.clone();
    ours.extend(labels(&spec.key));
    ours.insert(MANAGED_BY.into(), OPERATOR.into());
    let (service, _) = source.services.iter().find(|(_, selector)| {
        selects(selector, &ours)
            && source.pods.iter().flatten().any(|pod| selects(selector, pod.labels()))
    })?;
    Some(format!(
        "The Service {service} would also select this cluster's pods, which refuse clients until the cut-over. Give the source's pods a label of their own, and add it to that selector"
    ))
}

/// Whatever would change the cluster's members beside the operator.
fn manager(source: &Source) -> Option<String> {
    let specs = source.pods.iter().flatten().filter_map(|pod| pod.spec.as_ref());
    let charted: Vec<_> = specs.filter_map(|spec| Bitnami::among(&spec.containers)).collect();
    if charted.iter().any(Bitnami::leaves_when_stopped) {
        return Some(
            "The source's members remove themselves when their pods stop. Upgrade its release with removeMemberOnContainerTermination=false, and change nothing else until its pods have restarted".into(),
        );
    }
    let causes = [
        source.manager.as_ref().map(|name| {
            format!("The operator of the EtcdCluster {name} would undo the move. Set that resource's spec.paused to true")
        }),
        source.hook.as_ref().map(|hook| {
            format!("The chart's hook {hook} removes the members that the chart does not list, at every upgrade or sync. Upgrade the release with preUpgradeJob.enabled=false, and delete that Job if it exists")
        }),
        charted.iter().any(Bitnami::rejoins).then(|| {
            format!("The source's pods erase their data and add themselves back once they are removed. Upgrade the release with command={PLAIN_COMMAND}, which starts etcd without the image's scripts")
        }),
    ];
    let causes: Vec<_> = causes.into_iter().flatten().collect();
    (!causes.is_empty()).then(|| causes.join(". "))
}
