//! A NIC's named parameters: files in sysfs and debugfs, and the settings of `mlxconfig`.

use super::host::Host;
use super::knobs::KNOBS;
use super::nccl::integer;
use crate::interop::devices::common::words::{ParseResult, number, number_below, word_after};

/// Parses a ToS byte, in place of which -1 clears the setting.
pub(super) fn tos_byte(text: &str) -> ParseResult<Option<u8>> {
    match integer(text) {
        Some(..0) => Ok(None),
        Some(byte @ ..256) => Ok(Some(byte as u8)),
        _ => Err(format!("`{text}` is not a ToS byte; give a number from 0 to 255")),
    }
}

/// The scenario's name for a DCQCN parameter.
fn knob(name: &str) -> Option<&'static str> {
    KNOBS.iter().find(|(sysfs, debugfs)| [*sysfs, *debugfs].contains(&name)).map(|(knob, _)| *knob)
}

/// The number in one of `mlxconfig`'s values, such as `50`, `True(1)` or `true`.
fn firmware_number(value: &str) -> ParseResult<u32> {
    match value.rsplit('(').next().unwrap_or_default().trim_end_matches(')') {
        "true" => Ok(1),
        "false" => Ok(0),
        digits => {
            integer(digits).and_then(|n| n.try_into().ok()).map_or_else(|| number(digits), Ok)
        }
    }
}

impl Host {
    /// Reads a write to sysfs or a read of it, or a row or a command line of `mlxconfig`.
    pub(super) fn read_parameter(&mut self, words: &[&str]) -> ParseResult<Option<bool>> {
        let is_known = match words {
            [scope, class] if scope.ends_with("global") && class.starts_with("tclass=") => {
                self.read_file("traffic_class", class)?
            }
            _ if let Some(value) = word_after(words, "echo") => {
                let mut targets =
                    words.iter().skip_while(|word| !word.starts_with('>') && **word != "tee");
                let Some(path) = targets.find(|word| word.contains('/')) else { return Ok(None) };
                self.read_file(path, value)?
            }
            [.., "cat", path, value] if integer(value).is_some() => self.read_file(path, value)?,
            _ if words
                .iter()
                .any(|word| word.ends_with("mlxconfig") || word.ends_with("mstconfig")) =>
            {
                let mut known = Vec::new();
                for (name, value) in words.iter().filter_map(|word| word.split_once('=')) {
                    known.push(self.read_firmware(name, value)?);
                }
                return Ok((!known.is_empty()).then(|| !known.contains(&false)));
            }
            // mlxconfig has columns for the default, the present value and that of the next boot.
            ["*" | "ro", name, _, value, _]
            | ["*" | "ro", name, value]
            | [name, _, value, _]
            | [name, value]
                if self.read_firmware(name, value)? =>
            {
                true
            }
            [_] | [_, _] if let Some((path, value)) = words.concat().rsplit_once([':', '=']) => {
                self.read_firmware(path, value)? || self.read_file(path, value)?
            }
            _ => false,
        };
        Ok(is_known.then_some(true))
    }

    /// Returns whether the setting is a known one. Those of a second port are not.
    fn read_firmware(&mut self, name: &str, value: &str) -> ParseResult<bool> {
        let firmware = &mut self.firmware;
        let of_first_port = name.strip_suffix("_p1");
        match of_first_port.unwrap_or(name) {
            "roce_cc_legacy_dcqcn" => firmware.is_legacy_dcqcn = Some(firmware_number(value)? > 0),
            "user_programmable_cc" => firmware.is_programmable = Some(firmware_number(value)? > 0),
            "roce_cc_prio_mask" => firmware.priority_mask = Some(firmware_number(value)? as u8),
            // 0 is the device's default, 1 the destination, 2 the queue pair and 3 the 5-tuple.
            "roce_cc_shaper_coalesce" => match firmware_number(value)? {
                0 => {}
                1 => firmware.dcqcn["rate_scope"] = "destination".into(),
                _ => firmware.dcqcn["rate_scope"] = "qp".into(),
            },
            _ if let Some(knob) = of_first_port.and_then(knob) => {
                firmware.dcqcn[knob] = firmware_number(value)?.into()
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Reads a file's value by its path or name. Returns whether it is a known one.
    fn read_file(&mut self, path: &str, value: &str) -> ParseResult<bool> {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        match name {
            _ if let Some(knob) = knob(name) => {
                self.nic["dcqcn"][knob] = number::<u32>(value)?.into()
            }
            _ if folder.ends_with("enable") => {
                let side = usize::from(folder.ends_with("np/enable"));
                self.dcqcn_on[usize::from(number_below(name, 8)?)][side] =
                    Some(number_below(value, 2)? == 1)
            }
            // A class for some addresses alone is not modelled.
            "traffic_class" if !value.contains("_ip") => {
                self.device_tos = tos_byte(value.trim_start_matches("tclass="))?
            }
            "default_roce_tos" => self.cm_tos = tos_byte(value)?,
            "mtu" if !folder.ends_with("/lo") => self.nic["mtu"] = number::<u16>(value)?.into(),
            _ => return Ok(false),
        }
        Ok(true)
    }
}
