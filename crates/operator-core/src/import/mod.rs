//! The parts of an `import` command, which looks at a database that something else runs, and prints the manifest and the
//! steps that move it to one of our operators.
//!
//! A command reads a namespace once with [`Objects::read`], through [`read_only_client`](crate::read_only_client). All
//! else is a pure function of those objects. A [`Workload`] gives the old pods' sizes, placement and labels, and a
//! [`Startup`] the arguments, variables and files of their server. The result is a [`Proposal`].
//!
//! The data of a Secret is never read, and a note names a setting without quoting its value.

mod objects;
pub mod policies;
mod proposal;
mod shell;
mod startup;
mod workload;

pub use objects::{
    Labels, Objects, is_headless, labels_of, list_resources, matches, named, release,
};
pub use proposal::{Kubectl, Notes, Proposal, Step, choose_name, manifest, quoted};
pub use startup::{Program, Startup, UNKNOWN, as_secret, is_known};
pub use workload::{PLACEMENT, Workload, claim_spec, image_version, may_hold_secret};
