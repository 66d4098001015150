//! A Junos switch's ports: which there are, which are in use, and their MTUs.

use std::collections::{BTreeMap, HashSet};

use indexmap::IndexSet;

use super::bindings::{COS, bundle_of};
use crate::interop::devices::common::words::number;
use crate::interop::devices::common::{Config, PortUse};
use crate::scenario::Error;

/// The words under a unit that give a port an address or a VLAN. `inet6` alone gives a link-local
/// address, which unnumbered BGP uses.
const TRAFFIC_WORDS: [&str; 8] = [
    "address",
    "unnumbered-address",
    "inet6",
    "vlan",
    "vlan-id",
    "vlan-id-list",
    "interface-mode",
    "port-mode",
];

/// The start of an interface's statement, if the statement gives a port or a bundle traffic.
pub(super) fn traffic_marker<'a>(name: &str, words: &'a [&'a str]) -> Option<&'a [&'a str]> {
    let is_data_port = name.get(2..3) == Some("-") || name.starts_with("ae");
    let end = words.iter().position(|word| TRAFFIC_WORDS.contains(word))?;
    (is_data_port && words[0] == "unit").then(|| &words[..=end])
}

/// The ports that the configuration names. The parent of a breakout is not one.
pub(super) fn port_names(config: &Config) -> IndexSet<&str> {
    let mut names = config.section_names("interfaces");
    names.extend(config.section_names(&format!("{COS} interfaces")));
    let parents =
        HashSet::<_>::from_iter(names.iter().filter_map(|name| Some(name.split_once(':')?.0)));
    names.retain(|name| {
        let sub_ports = config.read_value(&[&format!("interfaces {name}")], "number-of-sub-ports");
        name.get(2..3) == Some("-")
            && !name.contains(['*', ' '])
            && sub_ports.is_none_or(|count| count == "1")
            && !(parents.contains(name) && has_nothing_of_its_own(config, name))
    });
    names
}

/// Whether a port has neither a unit nor a bundle. A port that has one is not broken out, even if
/// its channels are listed as disabled.
fn has_nothing_of_its_own(config: &Config, port: &str) -> bool {
    let lines = config.peek_values(&[&format!("interfaces {port}")], "");
    !lines.iter().any(|line| line.starts_with("unit ") || line.contains("802.3ad"))
}

/// Whether a port, or its bundle, is disabled or has an address or a VLAN.
pub(super) fn read_use(config: &Config, port: &str) -> Result<PortUse, Error> {
    let mut has_traffic = false;
    let mut is_disabled = false;
    for name in bundle_of(config, port).into_iter().chain([port]) {
        config.read(&[&format!("interfaces {name}")], |words| {
            match words {
                ["disable"] | ["unit", "0", "disable"] => is_disabled = true,
                _ if traffic_marker(name, words) == Some(words) => has_traffic = true,
                _ => return Ok(false),
            }
            Ok(true)
        })?;
    }
    Ok(match (is_disabled, has_traffic) {
        (true, _) => PortUse::Shut,
        (_, true) => PortUse::InUse,
        _ => PortUse::Idle,
    })
}

/// A port's IP MTU, which is the least of its units'. A member of a bundle has the bundle's.
pub(super) fn read_mtu(config: &Config, port: &str) -> Result<u16, Error> {
    let mut media_mtu = 1514u16;
    let mut unit_mtus = BTreeMap::<&str, u16>::new();
    for name in [port].into_iter().chain(bundle_of(config, port)) {
        config.read(&[&format!("interfaces {name}")], |words| {
            match words {
                ["mtu", bytes] => media_mtu = number(bytes)?,
                ["unit", unit, "family", "inet", "mtu", bytes] => {
                    unit_mtus.insert(*unit, number(bytes)?);
                }
                _ => return Ok(false),
            }
            Ok(true)
        })?;
    }
    Ok(unit_mtus.into_values().fold(media_mtu.saturating_sub(14), u16::min))
}
