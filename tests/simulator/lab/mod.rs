//! `replay` and its agents. All but those in `file` run on a double of libibverbs, and need its headers.

pub mod double;
mod file;
mod machines;
mod replay;
mod ssh;
mod sweeps;
mod trouble;
