//! The traffic program on real NICs: an agent for each host, and the coordinator that leads them.

pub(crate) mod agent;
pub(crate) mod coordinator;
mod file;
mod layout;
mod protocol;
mod verbs;

pub(crate) use file::Lab;
pub(crate) use layout::Layout;
