//! Work that is stored as it is done, so that the same command can resume it after a kill.
//!
//! Each kind of work has a file here, whose `open` finds what is done already, and never takes
//! other work for it.

pub(crate) mod journal;
pub(crate) mod progress;
pub(crate) mod replay;
pub(crate) mod shard;
