//! The list of ArangoDB's soak parts.

mod changes;
mod faults;
mod judges;
mod keys;
mod nodes;
mod predecessor;
mod samples;
mod takeover;

use e2e_db_inspector::arango::is_simulated;
use e2e_db_inspector::arango::kube_arangodb::releasing;
use e2e_harness::programs::Part;

pub fn soak() -> Vec<Part> {
    let mut parts = vec![
        Part::soak(
            "arango-kills",
            "Scales and upgrades ArangoDB while the operator is killed at each action",
            changes::kills,
        ),
        Part::soak(
            "arango-nodes",
            "Drains each node under ArangoDB, then powers one off",
            nodes::nodes,
        )
        .alone(),
        Part::soak(
            "arango-corners",
            "Runs ArangoDB with a satellite collection, a sidecar, no load balancer and no room",
            changes::corners,
        ),
        Part::soak(
            "arango-bad-changes",
            "Gives ArangoDB images and arguments that cannot run",
            changes::bad_changes,
        ),
        Part::soak(
            "arango-authority",
            "Replaces ArangoDB's certificate authority with no overlap",
            changes::authority,
        ),
        Part::soak(
            "arango-lost-volumes",
            "Destroys the volumes of an agent and of dbservers",
            faults::lost_volumes,
        ),
        Part::soak(
            "arango-deletion",
            "Deletes ArangoDB in the middle of a plan, when dead, and with its namespace",
            changes::deletion,
        ),
        Part::soak(
            "arango-move",
            "Replaces kube-arangodb's CRD, and starts a new database beside objects that cannot be taken over",
            takeover::from_kube_arangodb,
        )
        .alone(),
        Part::soak("arango-jwt", "Rotates a cluster's JWT secret twice, under writes", keys::jwt_rotation),
        Part::soak("arango-dump", "Dumps an encrypted cluster to a bucket, and restores it", keys::encrypted_dump),
        Part::soak("arango-driver", "Uses ArangoDB through its Python driver", judges::driver),
        Part::soak("arango-samples", "Runs public projects' ArangoDeployments", samples::in_use),
        Part::soak(
            "kube-arangodb-judge",
            "Has the real kube-arangodb create, scale, roll and upgrade a cluster",
            async |ns| releasing(ns, judges::kube_arangodb(ns)).await,
        ),
        Part::soak(
            "kube-arangodb-cluster",
            "Takes a cluster over from the real kube-arangodb, under writes",
            async |ns| releasing(ns, predecessor::cluster(ns)).await,
        ),
        Part::soak(
            "kube-arangodb-single",
            "Takes a single server over from the real kube-arangodb, as the manual says",
            async |ns| releasing(ns, predecessor::single(ns)).await,
        ),
    ];
    if is_simulated() {
        parts.extend([
            Part::soak(
                "arango-crashes",
                "Has a coordinator and a dbserver crash at every start",
                faults::crashes,
            ),
            Part::soak(
                "arango-clean-out",
                "Kills a dbserver and the agency's leader during a clean-out",
                faults::clean_out,
            ),
            Part::soak(
                "arango-hang",
                "Has one ArangoDB accept connections and never answer",
                faults::hang,
            ),
        ]);
    }
    parts
}
