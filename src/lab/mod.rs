//! Runs the traffic program on real NICs: an agent for each host, and a coordinator that controls
//! the agents.

pub(crate) mod agent;
pub(crate) mod coordinator;
mod file;
mod layout;
mod protocol;
mod verbs;

pub(crate) use file::Lab;
pub(crate) use layout::QpLayout;
