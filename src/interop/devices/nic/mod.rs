//! A host's side: `mlnx_qos`, `dcb`, mlx5's congestion knobs, and NCCL's environment.

mod knobs;
mod read;
mod write;

pub(super) use read::read;
pub(super) use write::{commands, is_reported};
