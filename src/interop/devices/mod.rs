//! Real devices' configurations in, and deployable ones out.
//!
//! Each dialect has a reader, and a writer that edits what was read. An export is then read again,
//! so whatever was rounded or could not be expressed shows without the writer having to say so.
//!
//! Each layer uses only those before it:
//!
//! 1. `common`, `shares` and `wrapped`: the types and syntax that vendors share.
//! 2. `eos`, `junos`, `nic`, `nvue`, `nxos` and `sonic`: a folder for each vendor.
//! 3. `dialects` and `dispatch`: find a switch's dialect, and choose a vendor by it.
//! 4. `settings`, `export` and `procedure`: what an import, an export and a ticket write.

mod common;
mod dialects;
mod dispatch;
mod eos;
pub(crate) mod export;
mod junos;
mod nic;
mod nvue;
mod nxos;
mod procedure;
pub(crate) mod settings;
mod shares;
mod sonic;
mod wrapped;

pub(crate) use common::words::{natural_key, numbered_lines, without_prompt};
pub(crate) use common::{AccountEntry, Dialect, Hardware, ImportAccount};
pub(crate) use dialects::dialects_by_node;
pub(crate) use dispatch::{hostname, read};
pub(crate) use nic::{NcclEnvironment, tos_warning};
pub(crate) use procedure::{NIC_CNPS, NIC_PAUSED, NIC_TIMEOUTS, Procedure, apply_commands};
