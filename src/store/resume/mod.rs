//! Work that is stored as it is done, so that the same command can resume it after a kill.
//!
//! Each kind of work has a file here, whose `open` locks the output, refuses one that holds other
//! work, and returns what is done already.

pub(crate) mod journal;
pub(crate) mod replay;
pub(crate) mod shard;
