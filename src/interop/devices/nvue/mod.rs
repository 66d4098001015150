//! NVIDIA Cumulus Linux's NVUE.

mod profile;
mod read;
mod syntax;
mod write;

pub(super) use read::read;
pub(super) use syntax::parse;
pub(super) use write::{skeleton, write};
