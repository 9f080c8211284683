use serde_json::Value;

use super::plan::{Next, plan};
use super::*;
use crate::observe::{Access, State};
use crate::plan::Step;
use crate::plan::world::{World, from};

struct Case {
    world: World,
    restore: VaultRestore,
    seen: Observed,
}

impl Case {
    fn forced() -> Self {
        let mut world = World::running(0);
        world.vault.spec.snapshots = from(json!({ "claimName": "c" }));
        let token = world.seen.record.as_ref().unwrap().token(&world.vault);
        let snapshot = json!({ "file": "f", "claimName": "c" });
        let spec = json!({ "vaultService": "v", "token": token, "snapshot": snapshot, "force": true, "keysSecret": "k" });
        let restore = from(json!({ "metadata": { "name": "r", "uid": "ab" }, "spec": spec }));
        let data = json!({ "vault-unseal-0": "YQ==", "vault-root": "YQ==" });
        let source = from(json!({ "metadata": { "resourceVersion": "1" }, "data": data }));
        Self { world, restore, seen: Observed { source, ..Observed::default() } }
    }

    fn reach(&mut self, phase: &str) {
        self.restore.status = from(json!({ "phase": phase }));
        self.world.seen.restores = vec![Arc::new(self.restore.clone())];
    }

    fn next(&mut self) -> Next {
        self.seen.vault = Some((Arc::new(self.world.vault.clone()), self.world.seen.clone()));
        plan(&self.restore, &self.seen).unwrap()
    }
}

fn ended(name: &str, type_: &str) -> Arc<Job> {
    let status: Value = json!({ "conditions": [{ "type": type_, "status": "True" }] });
    Arc::new(from(json!({ "metadata": { "name": name }, "status": status })))
}

#[test]
fn a_token_serves_one_order() {
    let mut case = Case::forced();
    assert_eq!(case.next(), Next::Accept);
    case.world.record(ORDER, Some("ab"));
    assert_eq!(case.next(), Next::Accept, "an interruption does not lose the order");
    case.restore.metadata.uid = Some("cd".into());
    assert!(matches!(case.next(), Next::Fail(cause) if cause.contains("spec.token")));
}

#[test]
fn a_forced_restore_never_replaces_the_keys_of_another_vault() {
    let mut case = Case::forced();
    case.world.seen.keys.as_mut().unwrap().owner = Some("VaultService safe".into());
    assert!(matches!(case.next(), Next::Fail(cause) if cause.contains("another VaultService")));
}

#[test]
fn a_forced_restore_starts_only_with_both_sets_of_keys_and_a_snapshot() {
    let mut case = Case::forced();
    case.reach("Accepted");
    assert_eq!(case.next(), Next::Stage("ab/1".into()));
    case.world.seen.keys.as_mut().unwrap().staged = Some("ab/1".into());
    assert!(matches!(case.next(), Next::Wait(what) if what.contains("snapshot")));
    assert!(case.world.plan().steps.contains(&Step::Snapshots(Some("restore-ab/".into()))));
    let recipe = snapshots::recipe(&case.world.vault, &case.world.seen).unwrap().unwrap();
    case.world.seen.snapshot_jobs = vec![ended(&recipe.job_name("restore-ab/"), "Complete")];
    assert_eq!(case.next(), Next::MarkPods);

    Arc::make_mut(&mut case.world.node(1).pod)
        .annotations_mut()
        .insert(OLD_SEAL.into(), "ab".into());
    case.world.set(1, State::Sealed);
    assert_eq!(case.world.next(), "replace pod v-1");
    assert!(!case.world.plan().steps.contains(&Step::Unseal(1)));
}

#[test]
fn the_keys_change_only_if_the_data_has() {
    let granted = || Access::Granted("token".into());
    for (job, access, expected) in [
        (Some("Complete"), granted(), "Promote"),
        (Some("Complete"), Access::Unknown, "Wait"),
        (Some("Failed"), granted(), "Fail"),
        (Some("Failed"), Access::Rejected, "Promote"),
        (None, granted(), "Fail"),
        (Some("Suspended"), Access::Rejected, "Wait"),
    ] {
        let mut case = Case::forced();
        case.reach("Running");
        case.world.seen.keys.as_mut().unwrap().staged = Some("ab/1".into());
        (case.seen.job, case.world.seen.access) = (job.map(|type_| ended("r", type_)), access);
        let next = format!("{:?}", case.next());
        assert!(next.starts_with(expected), "{job:?}: {next}");
    }
}

#[test]
fn an_upgrade_waits_for_its_snapshot() {
    let mut world = Case::forced().world;
    world.upgrade("2.0.4");
    assert_eq!(world.next(), "TakingSnapshot");
    let job = snapshots::recipe(&world.vault, &world.seen).unwrap().unwrap().job_name("upgrade-0/");
    for (ending, expected) in [("Failed", "SnapshotFailed"), ("Complete", "replace pod v-2")] {
        world.seen.snapshot_jobs = vec![ended(&job, ending)];
        assert_eq!(world.next(), expected);
    }
}

#[test]
fn restore_from_acts_only_on_a_vault_that_was_initialised_for_it() {
    let source = json!({ "snapshot": { "file": "f", "claimName": "c" }, "keysSecret": "k" });
    let mut world = World::running(0);
    world.vault.spec.restore_from = from(source);
    assert_eq!(world.next(), "Running");
    world.seen.keys.as_mut().unwrap().restore_due = true;
    assert_eq!(world.next(), "Running", "a cluster that has grown holds data");
    world.seen.nodes.truncate(1);
    world.seen.claims.truncate(1);
    ["v-1", "v-2"].into_iter().for_each(|peer| world.drop_peer(peer));
    assert!(world.replicas() == 1 && world.next().starts_with("make VaultRestore"));
    world.vault.spec.restore_from = None;
    assert!(world.plan().steps.contains(&Step::ForgetRestore));
}
