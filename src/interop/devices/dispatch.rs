//! Chooses a vendor's parser, reader and writer by dialect.

use super::common::words::{natural_key, without_prompt};
use super::common::{
    Config, ConfigChange, Dialect, Hardware, ImportAccount, ImportedDevice, RoutingChange,
    ethernet_ports, other_system,
};
use super::{eos, junos, nic, nvue, nxos, sonic};
use crate::interop::rows::in_file;
use crate::scenario::{Error, Source, json};
use crate::topology::PortId;

/// A switch's parsed configuration, which can be read and edited.
pub(super) enum SwitchConfig {
    Sonic(sonic::Database),
    Statements(Dialect, Config),
}

impl SwitchConfig {
    pub fn parse(dialect: Dialect, sources: &[&Source]) -> Result<Self, Error> {
        // Other systems have enough lines in common with these two to be half understood.
        if matches!(dialect, Dialect::Eos | Dialect::Nxos)
            && let Some(error) = sources.iter().find_map(|source| other_system(dialect, source))
        {
            return Err(error);
        }
        let config = match dialect {
            Dialect::Sonic => return sonic::Database::new(sources).map(Self::Sonic),
            Dialect::Eos => eos::parse(sources),
            Dialect::Nxos => nxos::parse(sources),
            Dialect::Junos => junos::parse(sources),
            _ => nvue::parse(sources),
        }?;
        if config.is_empty() {
            return Err(in_file(
                sources[0],
                format!("the file has no QoS or interface lines of {dialect}"),
                "give the device's whole configuration, and name its own system",
            ));
        }
        Ok(Self::Statements(dialect, config))
    }

    /// The settings of the device, with any edits so far.
    pub fn read(
        &self,
        hardware: &Hardware,
        account: &mut ImportAccount,
    ) -> Result<ImportedDevice, Error> {
        let mut device = match self {
            Self::Sonic(database) => sonic::read(database, hardware, account),
            Self::Statements(Dialect::Eos, config) => eos::read(config, hardware, account),
            Self::Statements(Dialect::Nxos, config) => nxos::read(config, hardware, account),
            Self::Statements(Dialect::Junos, config) => junos::read(config, hardware, account),
            Self::Statements(_, config) => nvue::read(config, hardware, account),
        }?;
        match self {
            Self::Sonic(database) => database.record_lines(account),
            Self::Statements(_, config) => config.record_lines(account),
        }
        device.ports.sort_by_cached_key(|name, _| natural_key(name));
        match hardware.profile {
            Some(name) => device.global["profile"] = json(&name),
            None => account
                .assume("rocelab's default chip, with cells of 256 bytes; --profile names another"),
        }
        Ok(device)
    }

    /// Edits the configuration to make `changes`, as far as the dialect can express them.
    pub fn write(
        &mut self,
        changes: &[ConfigChange],
        hardware: &Hardware,
        notes: &mut Vec<String>,
    ) -> Result<(), Error> {
        let (dialect, config) = match self {
            Self::Sonic(database) => return sonic::write(database, changes, hardware, notes),
            Self::Statements(dialect, config) => (*dialect, config),
        };
        for change in changes {
            match dialect {
                Dialect::Eos => eos::write(config, change, notes),
                Dialect::Nxos => nxos::write(config, change, notes),
                Dialect::Junos => junos::write(config, change, hardware, notes)?,
                _ => nvue::write(config, change, hardware, notes)?,
            }
        }
        Ok(())
    }

    /// Edits the configuration's load balancing, as far as the dialect can express it.
    pub fn write_routing(&mut self, change: &RoutingChange, notes: &mut Vec<String>) {
        match self {
            Self::Statements(Dialect::Eos, config) => eos::write_routing(config, change, notes),
            Self::Statements(Dialect::Nxos, config) => nxos::write_routing(config, change, notes),
            Self::Sonic(database) => sonic::write_routing(database, change, notes),
            Self::Statements(Dialect::Junos, config) => junos::write_routing(config, change, notes),
            Self::Statements(Dialect::Nvue, config) => nvue::write_routing(config, change, notes),
            _ => {}
        }
    }

    /// Whether this is a configuration of EOS or NX-OS that has no Ethernet interface.
    pub fn lacks_ethernet_ports(&self) -> bool {
        matches!(self, Self::Statements(Dialect::Eos | Dialect::Nxos, config) if ethernet_ports(config).is_empty())
    }

    pub fn full_text(&self) -> String {
        match self {
            Self::Sonic(database) => database.full_text(),
            Self::Statements(_, config) => config.full_text(),
        }
    }

    pub fn change_and_rollback(&self) -> [String; 2] {
        match self {
            Self::Sonic(database) => database.change_and_rollback(),
            Self::Statements(_, config) => config.change_and_rollback(),
        }
    }
}

/// Reads one device from its files. Later files override earlier ones.
pub(crate) fn read(
    dialect: Dialect,
    sources: &[&Source],
    hardware: &Hardware,
    account: &mut ImportAccount,
) -> Result<ImportedDevice, Error> {
    let device = match dialect {
        Dialect::Nic => nic::read(sources, account),
        _ => {
            SwitchConfig::parse(dialect, sources).and_then(|config| config.read(hardware, account))
        }
    };
    let unread = Vec::from_iter(sources.iter().filter(|source| !account.understands(&source.name)));
    if let Some(error) = unread.iter().find_map(|source| other_system(dialect, source)) {
        return Err(error);
    }
    let device = device?;
    if let Some(first) = unread.first().filter(|_| unread.len() == sources.len()) {
        return Err(in_file(
            first,
            format!("no line of the file was understood as a setting of {dialect}"),
            "give the device's whole configuration, and name its own system",
        ));
    }
    for source in unread {
        account.assume(format!("nothing from {}, since no line of it was understood", source.name));
    }
    Ok(device)
}

/// The least configuration that has these ports. An export without `--from` edits it.
pub(super) fn skeleton(dialect: Dialect, ports: &[String]) -> String {
    match dialect {
        Dialect::Sonic => sonic::skeleton(ports),
        Dialect::Eos => eos::skeleton(ports),
        Dialect::Nxos => nxos::skeleton(ports),
        Dialect::Junos => junos::skeleton(ports),
        _ => nvue::skeleton(ports),
    }
}

/// The name of a port that neither the scenario nor `--ports` names.
pub(super) fn default_port_name(dialect: Dialect, port: PortId) -> String {
    match dialect {
        Dialect::Sonic => format!("Ethernet{}", 8 * u32::from(port)),
        Dialect::Eos => format!("Ethernet{}/1", port + 1),
        Dialect::Nxos => format!("Ethernet1/{}", port + 1),
        Dialect::Junos => format!("et-0/0/{port}"),
        _ => format!("swp{}", port + 1),
    }
}

/// The name that a switch's configuration gives it.
pub(crate) fn hostname(source: &Source) -> Option<String> {
    // In SONiC's JSON, servers and neighbours can have a `hostname` too.
    let text =
        source.text.split_once("DEVICE_METADATA").map_or(source.text.as_str(), |(_, rest)| rest);
    text.lines().filter(|line| line.contains("name")).find_map(|line| {
        let words = Vec::from_iter(
            without_prompt(line)
                .1
                .split([' ', '\t', '"', ':', ';', ',', '{', '}'])
                .filter(|word| !word.is_empty()),
        );
        let index =
            words.iter().position(|word| ["hostname", "host-name", "switchname"].contains(word))?;
        let names_this_switch = line.contains("\"hostname\"")
            || words[..index].iter().all(|word| ["nv", "set", "system"].contains(word));
        words.get(index + 1).filter(|_| names_this_switch).map(|&name| name.to_owned())
    })
}
