//! Each table starts from an example cluster, changes one thing, and names what must come next.

mod etcd;
mod fleet;
mod init;
mod keys;
mod mark;
mod recovery;
mod refusals;
mod tls;

use super::world::World;

type Case = (&'static str, fn(&mut World), &'static str);

fn check(base: &World, cases: &[Case]) {
    for (name, change, expected) in cases {
        let mut world = base.clone();
        change(&mut world);
        let next = world.next();
        assert!(next.starts_with(expected), "{name}: {next:?} is not {expected:?}");
    }
}
