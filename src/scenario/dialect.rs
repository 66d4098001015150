//! The configuration syntaxes of real devices, and which of them a scenario's switches have.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::selector::Selector;
use super::values::{Int, keywords};
use crate::units::Rate;

keywords! {
    /// A vendor's configuration syntax.
    Dialect { Sonic = "sonic", Eos = "eos", Nvue = "nvue", Junos = "junos", Nxos = "nxos", Nic = "nic" }
}

impl Dialect {
    /// The extension of a file in this dialect.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Sonic => "json",
            Self::Nic | Self::Nvue => "sh",
            Self::Junos => "set",
            Self::Eos | Self::Nxos => "cfg",
        }
    }
}

/// The dialect of some switches, with what is needed to read and write their configurations.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SwitchDialect {
    /// The syntax of the switches' configurations.
    pub dialect: Dialect,
    /// The switches; all by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on: Option<Selector>,
    /// The speed of ports whose configuration does not state it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rate: Option<Rate>,
    /// For Junos, the bytes that a fill level of 100% stands for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fill_base: Option<Int<100, { 1 << 36 }>>,
    /// For Junos, the lossless partition's percentage of the buffer, which sizes fill levels.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lossless_percent: Option<Int<1, 100>>,
}

impl SwitchDialect {
    /// `dialect` on every switch.
    pub fn new(dialect: Dialect) -> Self {
        Self { dialect, on: None, rate: None, fill_base: None, lossless_percent: None }
    }
}
