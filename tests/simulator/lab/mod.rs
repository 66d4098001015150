//! `replay` and its agents. All but those in `file` run on a double of libibverbs, and need its headers.

mod double;
mod file;
mod launchers;
mod replay;
mod sweeps;
mod trouble;
