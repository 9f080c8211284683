use serde_json::json;

use super::check;
use crate::keys::Progress::{Calling, Pending, Stored, Unknown};
use crate::names::MEMBER;
use crate::observe::State;
use crate::plan::Step;
use crate::plan::world::{World, from, silent};

const BEGIN: &str = "record an attempt";
const INIT: &str = "initialise Vault";
const RESTART: &str = "start init over";

#[test]
fn init_begins_only_on_one_volume_with_no_history() {
    check(
        &World::blank(),
        &[
            ("fresh", |_| {}, BEGIN),
            ("no answer", |w| w.set(0, silent()), "Starting"),
            ("no volume seen", |w| w.seen.claims.clear(), "Starting"),
            ("stamped volume", |w| w.stamp(0, MEMBER, "v-0"), "KeysMissing"),
            ("cluster ID", |w| w.vault.status = from(json!({ "clusterID": "id" })), "KeysMissing"),
            ("initialised pod", |w| w.set(0, State::Sealed), "KeysMissing"),
            ("emptied Secret", |w| _ = w.keys(Stored, 1), "KeysMissing"),
            ("user's empty Secret", |w| w.keys(Stored, 1).progress = None, "NameTaken"),
            ("second volume", |w| w.spawn(1, State::Blank), "OtherVolumesPresent"),
            ("original's pods", |w| w.seen.legacy = true, "LegacyDeploymentPresent"),
            ("paused", |w| w.vault.spec.paused = Some(true), "Paused"),
            ("manual", |w| w.vault.spec.unseal = None, "Starting"),
            ("keys of a lost volume", |w| w.keys(Pending, 1).shares = vec!["k".into()], "Starting"),
        ],
    );
}

#[test]
fn every_state_of_the_record_and_the_pod_has_one_safe_answer() {
    const UNKNOWN: &str = "InitOutcomeUnknown";
    for (progress, state, unseals_itself, expected) in [
        (Pending, State::Blank, false, INIT),
        (Pending, State::Sealed, false, UNKNOWN),
        (Pending, State::Active, true, UNKNOWN),
        (Calling, State::Blank, false, RESTART),
        (Calling, State::Sealed, false, RESTART),
        (Calling, State::Active, true, RESTART),
        (Calling, State::Active, false, UNKNOWN),
        (Calling, State::Standby, false, UNKNOWN),
        (Calling, silent(), false, "Starting"),
        (Unknown, State::Blank, false, UNKNOWN),
        (Unknown, State::Sealed, false, UNKNOWN),
    ] {
        let mut world = World::blank();
        world.keys(progress, 1);
        world.set(0, state.clone());
        world.node(0).unseals_itself = unseals_itself;
        assert!(world.next().starts_with(expected), "{progress:?}, {state:?}: {}", world.next());
        assert_eq!(world.replicas(), 1);
        if progress != Unknown {
            let steps = if expected == UNKNOWN { vec![Step::AbandonInit] } else { vec![] };
            assert_eq!(world.plan().steps, steps, "nothing is stamped, labelled or unsealed");
        }
    }
}

#[test]
fn a_lost_reply_is_given_up_only_when_it_can_be_nobody_elses() {
    let mut world = World::blank();
    world.keys(Calling, 1);
    world.set(0, State::Sealed);
    check(
        &world,
        &[
            ("call under way", |w| w.seen.init_running = true, "Initializing"),
            ("another volume", |w| w.keys(Calling, 1).volume = "old".into(), "InitOutcomeUnknown"),
            ("stamped meanwhile", |w| w.stamp(0, MEMBER, "v-0"), "KeysMissing"),
            ("too many tries", |w| _ = w.keys(Calling, 20), "InitFailed"),
        ],
    );
}

#[test]
fn the_order_to_set_aside_reaches_one_pod_and_one_volume() {
    let order = |world: &World| world.plan().children.unwrap().set_aside;
    let mut world = World::blank();
    world.keys(Pending, 2);
    world.set(0, State::Sealed);
    assert_eq!((order(&world).as_deref(), world.next().as_str()), (Some("2-ab"), "Starting"));
    world.sync();
    assert_eq!(world.next(), "replace pod v-0");

    let mut other_volume = world.clone();
    other_volume.keys(Pending, 2).volume = "old".into();
    assert_eq!(order(&other_volume), None);

    world.spawn(0, State::Blank);
    assert!(order(&world).is_none() && world.next().starts_with(INIT));
}

#[test]
fn only_stored_keys_unseal_and_scale_out() {
    let mut world = World::blank();
    world.keys(Stored, 1).shares = vec!["share".into()];
    world.set(0, State::Sealed);
    assert_eq!((world.replicas(), &world.plan().steps[0]), (3, &Step::Unseal(0)));
}
