//! Juniper Junos, on QFX switches.

mod bindings;
mod classes;
mod profiles;
mod read;
mod syntax;
mod write;

pub(super) use read::read;
pub(super) use syntax::parse;
pub(super) use write::{skeleton, write};
