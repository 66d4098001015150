//! Measurements port by port: their join to a topology, their features, the pauses among them, and
//! their course.

mod differences;
mod features;
mod join;
mod onset;
mod pause_tree;
mod table;

pub(crate) use differences::{Difference, PortDifferences};
pub(crate) use features::{Feature, Scale, ignored_pauses};
pub(crate) use join::{Join, JoinAccount, devices_of};
pub(crate) use onset::Onset;
pub(crate) use pause_tree::{PauseBranch, pause_tree};
pub(crate) use table::{PortKind, Ports};
