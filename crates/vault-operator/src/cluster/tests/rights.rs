//! Tests of the rights of the operator's login, the snapshot Job's login, and the steps that test keys and snapshots.

use serde_json::json;

use crate::cluster::plan::{Granter, Step, proof, rights, snapshots};
use crate::frontend;
use crate::model::configuration::Entry;
use crate::model::configuration::rights::needs;
use crate::model::keys::JobLogin;
use crate::model::rights::{Grants, Rights, declared};
use crate::tests::fixtures::{Cluster, from};

const PLAIN: Rights = Rights { raft: true, restore: false, force: false, configure: false };

fn granted(rights: Rights) -> Cluster {
    let mut cluster = Cluster::running(0);
    cluster.vault.status = from(json!({ "clusterID": "id" }));
    let (policy, may_rewrite) = (Some(rights.policy()), rights.configure);
    cluster.seen.grants =
        Some(Grants { policy, may_rewrite, may_enrol_job: true, job_logs_in: false });
    cluster
}

fn steps(cluster: &Cluster) -> Vec<Step> {
    rights::steps(&cluster.spec(), &cluster.seen)
}

#[test]
fn a_policy_tells_its_rights() {
    for bits in 0..16 {
        let [raft, restore, force, configure] = [1, 2, 4, 8].map(|bit| bits & bit != 0);
        let rights = Rights { raft, restore, force, configure };
        assert_eq!(Rights::of(&rights.policy()), rights);
    }
}

#[test]
fn only_a_root_token_or_the_keys_widen_a_login_that_may_not_write_policies() {
    let mut cluster = granted(PLAIN);
    assert_eq!(steps(&cluster), []);
    cluster.vault.spec.configuration = from(json!({}));
    let wider = Rights { configure: true, ..PLAIN };
    assert_eq!(steps(&cluster), [Step::Grant(wider, Granter::Root)]);
    assert_eq!(rights::complaint(&cluster.spec(), &cluster.seen), None);

    cluster.seen.keys.as_mut().unwrap().shares.clear();
    assert_eq!(steps(&cluster), []);
    assert!(rights::complaint(&cluster.spec(), &cluster.seen).unwrap().contains("vault-root"));
    cluster.seen.grants.as_mut().unwrap().policy = None;
    assert_eq!(
        rights::complaint(&cluster.spec(), &cluster.seen),
        None,
        "a login of the user's is left alone"
    );

    assert_eq!(steps(&granted(wider)), [Step::Grant(PLAIN, Granter::Login)]);
}

#[test]
fn snapshots_wait_for_their_own_login_unless_the_user_has_limited_the_operators() {
    let mut cluster = granted(Rights { restore: true, ..PLAIN });
    cluster.vault.spec.snapshots = from(json!({ "claimName": "c" }));
    let state = |cluster: &Cluster| {
        let recipe = snapshots::recipe(&cluster.spec(), &cluster.seen).unwrap();
        (
            steps(cluster),
            recipe.suspended,
            json!(recipe.pod).to_string().contains("DECKHAND_ROOT_TOKEN"),
        )
    };
    let mut limited = cluster.clone();
    limited.seen.grants = Some(Grants::default());
    assert_eq!(state(&limited), (vec![], false, true));
    limited.seen.job_login = Some(JobLogin::default());
    assert_eq!(state(&limited), (vec![], false, false), "the user has made one for the Job too");

    assert_eq!(state(&cluster), (vec![Step::JobLogin(true)], true, false));
    cluster.seen.job_login = Some(JobLogin { is_ours: true, ..JobLogin::default() });
    assert_eq!(state(&cluster), (vec![Step::EnrolJob], true, false));
    cluster.seen.grants.as_mut().unwrap().job_logs_in = true;
    assert_eq!(state(&cluster), (vec![], false, false));
    cluster.vault.spec.snapshots = None;
    assert_eq!(steps(&cluster), [Step::JobLogin(false), Step::Grant(PLAIN, Granter::Root)]);
}

#[test]
fn the_declared_policy_has_each_item_and_what_is_pruned_and_keeps_text_as_text() {
    let writes = ["root/generate/internal", "roles/a+b", "roles/+/x", "roles/q\" {} path \"*"];
    let pki = json!({ "path": "pki", "type": "pki", "writes": writes.map(|path| json!({ "path": path })) });
    let items = frontend::configuration::items(&from(json!({ "secretEngines": [pki] }))).unwrap();
    let entry =
        |path: &str, deletable| Entry { path: path.into(), created: true, deletable, digest: None };
    let created = [
        entry("pki/roles/old", true),
        entry("sys/mounts/kept", false),
        entry("sys/mounts/pki", true),
    ];
    let policy = declared(needs(&items, created.iter()))
        .replace(" { capabilities =", "")
        .replace(['"', ','], "");
    let expected = [
        "path pki/issuers/ [list] }",
        "path pki/roles/* [create delete list read sudo update] }",
        "path pki/roles/a+b [create read sudo update] }",
        "path pki/roles/old [delete sudo] }",
        "path pki/roles/q* [create delete list read sudo update] }",
        "path pki/root/generate/internal [create sudo update] }",
        "path sys/mounts/pki [create sudo update] }",
        "path sys/mounts/pki/tune [create read sudo update] }",
    ];
    assert_eq!(Vec::from_iter(policy.lines().skip(1)), expected);
}

#[test]
fn a_proof_waits_for_a_snapshot_of_the_current_data_and_gets_no_volume_of_vaults() {
    let mut cluster = granted(PLAIN);
    let volumes =
        json!([{ "name": "logs", "hostPath": { "path": "/l" } }, { "name": "kms", "secret": {} }]);
    cluster.vault.spec.pod = from(json!({ "volumes": volumes, "env": [{ "name": "KMS_TOKEN" }] }));
    cluster.vault.spec.snapshots = from(json!({ "claimName": "c", "proof": {} }));
    cluster.sync();
    let recipe = |cluster: &Cluster| proof::recipe(&cluster.spec(), &cluster.seen).unwrap();
    let has = |cluster: &Cluster| {
        let pod = json!(recipe(cluster).pod).to_string();
        ["v-unseal-keys", "KMS_TOKEN", "\"kms\"", "hostPath", "vault-data"]
            .map(|part| pod.contains(part))
    };
    assert_eq!(has(&cluster), [true, false, false, false, false]);
    let file = "v--000000-20300101T000000Z.snap";
    cluster.vault.status = from(json!({ "snapshots": { "file": file } }));
    assert!(recipe(&cluster).suspended);

    let mut sealed = Cluster::new();
    sealed.vault.spec = cluster.vault.spec;
    sealed.vault.spec.unseal = from(json!({ "seal": { "type": "transit" } }));
    sealed.sync();
    assert_eq!(has(&sealed), [false, true, true, false, false]);
}

#[test]
fn the_test_that_starts_a_rekey_is_a_step_and_only_on_etcd() {
    let mut cluster = Cluster::running(0);
    let is_planned = |cluster: &Cluster| cluster.plan().steps.contains(&Step::CheckKeys);
    cluster.seen.key_check_is_due = true;
    assert!(!is_planned(&cluster));
    cluster.seen.storage_in_use = Some("etcd".into());
    assert!(is_planned(&cluster));
    cluster.vault.spec.paused = Some(true);
    assert!(!is_planned(&cluster));
    (cluster.vault.spec.paused, cluster.seen.key_check_is_due) = (None, false);
    assert!(!is_planned(&cluster));
}
