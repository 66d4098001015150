//! A host's settings: `mlnx_qos`, `dcb`, mlx5's DCQCN parameters, and NCCL's environment.

mod commands;
mod host;
mod interfaces;
mod knobs;
mod nccl;
mod parameters;
mod persistent;
mod read;
mod syntax;
mod tos;
mod write;

pub(crate) use nccl::NcclEnvironment;
pub(super) use persistent::persistent_script;
pub(super) use read::{caveats, read};
pub(crate) use tos::tos_warning;
pub(super) use write::{commands, is_reported};
