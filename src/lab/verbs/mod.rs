//! libibverbs, loaded at run time. This is the only module with `unsafe` in it.
//!
//! Each pointer here came from the library, is freed once by its owner's `Drop`, and is used by one
//! thread. An owner keeps its parent object alive, so the parent is freed last.
#![allow(unsafe_code)]

mod abi;
mod device;
mod error;
mod library;
mod queues;
mod work;

pub(super) use device::{Device, DeviceAttributes};
pub(super) use error::VerbsError;
pub(super) use library::Library;
pub(super) use queues::{Endpoint, PathAttributes, PortResources, Region};
pub(super) use work::{BATCH, Completion, CompletionStatus, WorkRequest};
