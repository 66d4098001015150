//! NVUE's ports and bonds, and the QoS profiles that they have bound.

use std::collections::HashMap;

use crate::interop::devices::common::Config;
use crate::interop::devices::common::words::{ParseResult, expand_interfaces};

/// The section of buffer settings, which holds for all ports.
pub(super) const BUFFERS: &str = "qos advance-buffer-config default-global";
/// The section that maps switch priorities to traffic classes, which holds for all ports.
pub(super) const QUEUE_MAPPING: &str = "qos egress-queue-mapping default-global";

/// Parses the words that the releases have had for on and off.
pub(super) fn is_on(word: &str) -> ParseResult<bool> {
    match word.to_lowercase().as_str() {
        "enable" | "enabled" | "on" | "true" => Ok(true),
        "disable" | "disabled" | "off" | "false" => Ok(false),
        _ => Err(format!("`{word}` is neither on nor off; give the line as the device prints it")),
    }
}

/// The bond of each port that is in one.
pub(super) fn bonds(config: &Config) -> HashMap<String, String> {
    let mut bonds = HashMap::new();
    for bond in config.section_names("interface") {
        let lists = config.peek_values(&[&format!("interface {bond}")], "bond member");
        let members =
            lists.into_iter().flat_map(|list| expand_interfaces(list).unwrap_or_default());
        bonds.extend(members.map(|member| (member, bond.to_owned())));
    }
    bonds
}

/// The section of the profile that a port, or else its bond, has for a feature such as `pfc`.
pub(super) fn profile_section(
    config: &Config,
    port: &str,
    bond: Option<&str>,
    feature: &str,
) -> String {
    let bound = [port].into_iter().chain(bond).find_map(|name| {
        config.read_value(&[&format!("interface {name}")], &format!("qos {feature} profile"))
    });
    format!("qos {feature} {}", bound.unwrap_or("default-global"))
}
