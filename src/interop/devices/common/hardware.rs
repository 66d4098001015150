//! Facts about a switch's hardware that its configuration may leave out.

use crate::scenario::dialect::SwitchDialect;
use crate::scenario::json;
use crate::scenario::profile::{self, SwitchProfile};
use crate::scenario::values::Space;
use crate::units::Rate;

/// The limit on one device's ports.
pub(crate) const MAX_PORTS: usize = 4096;

/// The chip and port speed, from the command line or the scenario.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Hardware {
    pub profile: Option<SwitchProfile>,
    /// The speed of ports that do not state theirs.
    pub rate: Option<Rate>,
    /// The bytes that a Junos fill level of 100% stands for.
    pub fill_base: Option<u64>,
    /// Junos's lossless partition, for a configuration that does not state it.
    pub lossless_percent: Option<u8>,
}

impl Hardware {
    /// A switch of a scenario, with what its import recorded.
    pub fn of(profile: Option<SwitchProfile>, entry: Option<&SwitchDialect>) -> Self {
        Self {
            profile,
            rate: entry.and_then(|entry| entry.rate),
            fill_base: entry.and_then(|entry| Some(entry.fill_base?.0)),
            lossless_percent: entry.and_then(|entry| Some(entry.lossless_percent?.0 as u8)),
        }
    }

    /// The sizes of the chip's cell and of its whole buffer. The error names `unit` as needing
    /// them.
    pub fn cell_and_buffer_bytes(&self, unit: &str) -> Result<(u64, u64), String> {
        let buffer =
            self.profile.map(|name| profile::device("switch", json(&name))["buffer"].clone());
        let sizes = buffer.and_then(|buffer| {
            Some((buffer["cell"].as_u64()?, buffer["size"].as_str()?.parse::<Space>().ok()?))
        });
        let (cell, size) = sizes.ok_or(format!("the size of {unit} depends on the chip; name it with --profile, such as tomahawk4, or in the scenario's `switch.profile`"))?;
        Ok((cell, size.in_bytes(cell)))
    }
}
