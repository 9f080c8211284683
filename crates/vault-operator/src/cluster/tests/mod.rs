//! Tests of the main loop's plan. Each table starts from an example cluster, changes one thing, and names what must come next.

mod audit;
mod etcd;
mod import;
mod init;
mod key_histories;
mod key_orders;
mod keys;
mod mark;
mod recovery;
mod refusals;
mod rights;
mod rollout;
mod simulation;
mod tls;

use crate::tests::fixtures::Cluster;

type Case = (&'static str, fn(&mut Cluster), &'static str);

fn check(base: &Cluster, cases: &[Case]) {
    for (name, change, expected) in cases {
        let mut cluster = base.clone();
        change(&mut cluster);
        let next = cluster.next();
        assert!(next.starts_with(expected), "{name}: {next:?} is not {expected:?}");
    }
}
