//! What an export is asked for.

use serde_json::Value;

use crate::interop::devices::common::Dialect;
use crate::scenario::{Document, Source};
use crate::units::Rate;

/// The arguments of `rocelab export`.
pub(crate) struct ExportRequest<'a> {
    pub dialect: Dialect,
    pub document: &'a Document,
    /// The scenario as its files and flags give it, without defaults.
    pub stated: &'a Value,
    /// The keys of the `--set` flags.
    pub asked: Vec<&'a str>,
    /// The caller's own notes, which go in the files with the rest.
    pub notes: Vec<String>,
    pub node: Option<&'a str>,
    /// The files of the device's present configuration. Without any, all settings are exported.
    pub from: &'a [&'a Source],
    /// The names of the device's ports, where `from` is empty.
    pub ports: Option<Vec<String>>,
    /// The speed of ports that do not state theirs.
    pub rate: Option<Rate>,
    /// The bytes that a Junos fill level of 100% stands for.
    pub fill_base: Option<u64>,
    /// For SONiC, whether a shared profile's idle users must keep their settings.
    pub exact: bool,
    /// For SONiC, whether the change is for `config load`.
    pub fragment: bool,
    /// For a host, whether the script is to survive a reboot.
    pub persistent: bool,
}
