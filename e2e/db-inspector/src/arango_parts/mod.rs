//! ArangoDB's soak parts.

mod changes;
mod faults;
mod takeover;

use e2e_db_inspector::arango::is_simulated;
use e2e_harness::programs::Part;

pub fn soak() -> Vec<Part> {
    let mut parts = vec![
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
            "Follows the documented move from kube-arangodb",
            takeover::from_kube_arangodb,
        ),
    ];
    if is_simulated() {
        parts.extend([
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
