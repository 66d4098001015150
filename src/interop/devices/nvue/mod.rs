//! NVIDIA Cumulus Linux's NVUE.

mod adaptive;
mod profile;
mod read;
mod roce;
mod syntax;
mod write;

pub(super) use adaptive::write_routing;
pub(super) use read::read;
pub(super) use syntax::parse;
pub(super) use write::{skeleton, write};
