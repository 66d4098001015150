//! Juniper Junos, on QFX switches.

mod balancing;
mod bindings;
mod buffers;
mod classes;
mod hierarchy;
mod interfaces;
mod profiles;
mod read;
mod schedulers;
mod sections;
mod syntax;
mod write;

pub(super) use balancing::write_routing;
pub(super) use read::read;
pub(super) use sections::parse;
pub(super) use write::{skeleton, write};
