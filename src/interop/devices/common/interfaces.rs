//! The interfaces of EOS and NX-OS: their names, their bundles, and which of them are in use.

use indexmap::IndexMap;

use super::config::Config;
use super::device::PortUse;

/// Spells out a name such as `Et1` or `eth1/1`, as the configuration prints it.
pub(super) fn full_name(name: &str) -> String {
    let (kind, number) =
        name.split_at(name.find(|c: char| c.is_ascii_digit()).unwrap_or(name.len()));
    match kind.to_lowercase() {
        kind if !kind.is_empty() && "ethernet".starts_with(&kind) => format!("Ethernet{number}"),
        kind if kind.len() > 1 && "port-channel".starts_with(&kind) => {
            format!("Port-Channel{number}")
        }
        _ => name.into(),
    }
}

/// The physical ports, each with the sections that it takes its settings from, its own last.
pub(crate) fn ethernet_ports(config: &Config) -> Vec<(&str, Vec<String>)> {
    let physical = config
        .section_names("interface")
        .into_iter()
        .filter(|name| name.starts_with("Ethernet") && !name.contains('.'));
    let with_sections = physical.map(|name| {
        let interface = format!("interface {name}");
        let bundle = config
            .read_value(&[&interface], "channel-group")
            .and_then(|rest| rest.split(' ').next())
            .map(|number| format!("interface Port-Channel{number}"));
        (name, bundle.into_iter().chain([interface]).collect())
    });
    with_sections.collect()
}

/// How far each physical port is in use.
pub(crate) fn port_use(config: &Config) -> IndexMap<String, PortUse> {
    let ports = ethernet_ports(config);
    let is_routed = |section: &str| !config.peek_values(&[section], "no switchport").is_empty();
    let is_attached = |section: &String| config.attached_interfaces.contains(section);
    // An excerpt may leave out every address, and then a port without one need not be idle.
    let shows_addresses =
        ports.iter().flat_map(|(_, all)| all).any(|each| is_routed(each) && is_attached(each));
    let has_settings = |section: &String| {
        let is_setting = |text: &str| {
            !["no ", "speed", "switchport"].iter().any(|start| text.starts_with(start))
        };
        config.statements(&[section]).iter().any(|each| is_setting(&each.text))
    };
    let use_of = |sections: &[String]| {
        let lacks_address = shows_addresses && sections.iter().any(|each| is_routed(each));
        if sections.iter().any(|each| config.shut_interfaces.contains(each)) {
            PortUse::Shut
        } else if sections
            .iter()
            .any(|each| is_attached(each) || has_settings(each) && !lacks_address)
        {
            PortUse::InUse
        } else {
            PortUse::Idle
        }
    };
    ports.iter().map(|(name, sections)| ((*name).to_owned(), use_of(sections))).collect()
}
