//! Tests of what the import's first Job finds in the way.

use crate::model::import::checks::{self, Facts, Server};
use crate::model::import::members::Member;
use crate::model::import::{Obstacle, Origin, Reason, Task};
use crate::model::{Flavor, KeyCheck};
use crate::tests::fixtures::import_task;

fn reasons(obstacles: Vec<Obstacle>) -> Vec<Reason> {
    obstacles.into_iter().map(|obstacle| obstacle.reason).collect()
}

#[test]
fn the_source_must_be_the_same_kind_of_server() {
    let file = || Origin::File { claim: "c".into(), path: String::new() };
    let wrong_version = Some(Reason::IncompatibleVersion);
    for (origin, flavor, version, seal, storage, expected) in [
        (Origin::Raft, Flavor::Vault, "1.21.0", "shamir", "raft", None),
        (Origin::Raft, Flavor::Vault, "1.20.4", "shamir", "raft", wrong_version),
        (file(), Flavor::Vault, "1.15.2", "shamir", "file", None),
        (file(), Flavor::Vault, "2.0.1", "shamir", "file", wrong_version),
        (Origin::Raft, Flavor::Vault, "", "shamir", "raft", wrong_version),
        (Origin::Raft, Flavor::Vault, "1.21.4+ent", "shamir", "raft", wrong_version),
        (Origin::Raft, Flavor::OpenBao, "1.21.4", "shamir", "raft", wrong_version),
        (Origin::Raft, Flavor::Vault, "1.21.4", "awskms", "raft", Some(Reason::SealMismatch)),
        (Origin::Raft, Flavor::Vault, "1.21.4", "shamir", "file", Some(Reason::SourceUnsuitable)),
    ] {
        let mut task = import_task();
        task.source.origin = origin;
        let server =
            Server { flavor, version: version.into(), seal: seal.into(), storage: storage.into() };
        assert_eq!(
            reasons(checks::of_server(&task, &server)),
            Vec::from_iter(expected),
            "{server:?}"
        );
    }
}

#[test]
fn every_obstacle_is_named_at_once() {
    let task: Task = import_task();
    let member =
        |id: &str| Member { id: id.into(), is_voter: true, is_healthy: true, ..Member::default() };
    let sound =
        Facts { members: vec![member("old-0")], keys: Some(KeyCheck::Opens), ..Facts::default() };
    assert_eq!(checks::combined(checks::of_facts(&task, &sound)), Ok(()));
    let facts = Facts {
        members: vec![Member { is_healthy: false, ..member("v-7") }],
        unresolved: vec!["old-0:8201".into()],
        keys: Some(KeyCheck::TooFew(3)),
        denied: vec!["sys/step-down".into()],
        audit: vec![("file/".into(), "cannot write".into())],
        plugins: vec![("ethsign".into(), "is missing".into())],
        reviewers: vec!["auth/k8s/".into()],
        reserved: vec!["the policy vault-operator".into()],
    };
    let all = checks::combined(checks::of_facts(&task, &facts)).unwrap_err();
    assert_eq!(all.reason, Reason::KeysRejected);
    for named in [
        "3 unseal",
        "old-0:8201",
        "sys/step-down",
        "member v-7",
        "autopilot",
        "file/",
        "ethsign",
        "auth/k8s/",
        "the policy",
    ] {
        assert!(all.message.contains(named), "{named}: {}", all.message);
    }
}

#[test]
fn a_member_of_our_name_in_another_namespace_is_not_ours() {
    let member =
        |address: &str| Member { id: "v-0".into(), address: address.into(), ..Member::default() };
    let names = import_task().names;
    assert!(member("v-0.v-internal.ns.svc:8201").is_ours(&names));
    assert!(!member("v-0.v-internal.other.svc:8201").is_ours(&names));
}
