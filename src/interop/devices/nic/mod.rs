//! A host's settings: `mlnx_qos`, `dcb`, mlx5's DCQCN parameters, and NCCL's environment.

mod host;
mod knobs;
mod read;
mod syntax;
mod write;

pub(super) use read::read;
pub(super) use write::{commands, is_reported};
