//! `--slurm`: runs a command's shards as the tasks of a Slurm job array.

mod arguments;
mod array;
mod commands;
mod monitor;

pub(super) use arguments::SlurmArguments;
pub(super) use array::SlurmArray;
