use super::check;
use crate::observe::{Access, Complaint, State};
use crate::plan::refusals::refusals;
use crate::plan::world::World;
use crate::sidecar::Unfit;

fn complain(world: &mut World, ordinal: u32, unfit: Unfit) {
    world.node(ordinal).complaint = Some(Complaint::Unfit(unfit));
}

#[test]
fn the_lead_is_handed_over_only_where_that_helps() {
    let mut world = World::running(0);
    complain(&mut world, 0, Unfit::DiskFull);
    check(
        &world,
        &[
            ("the others have room", |_| {}, "have pod v-0 hand over"),
            ("another is full too", |w| complain(w, 1, Unfit::DiskFull), "Starting"),
            ("another lags", |w| w.node(1).caught_up = false, "Starting"),
            ("an audit device", |w| complain(w, 0, Unfit::Audit), "Starting"),
            ("no login", |w| (w.seen.peers, w.seen.access) = (None, Access::Missing), "Starting"),
        ],
    );
}

#[test]
fn writes_stop_only_with_the_pod_that_leads_or_would_have_to() {
    let stops =
        |world: &World| Vec::from_iter(refusals(&world.seen).iter().map(|it| it.stops_writes));
    let mut world = World::running(0);
    world.node(0).complaint = Some(Complaint::RateLimited);
    complain(&mut world, 1, Unfit::DiskFull);
    assert_eq!(stops(&world), [false, false]);
    complain(&mut world, 0, Unfit::Audit);
    assert_eq!(stops(&world), [true, false]);
    world.set(0, State::Standby);
    assert_eq!(stops(&world), [true, true]);
    assert!(world.plan().change.is_none(), "it is no lost quorum, and no pod is replaced");
}
