//! Arista EOS.

mod balancing;
mod global;
mod read;
mod syntax;
mod write;

pub(super) use balancing::write_routing;
pub(super) use read::read;
pub(super) use syntax::parse;
pub(super) use write::{skeleton, write};
