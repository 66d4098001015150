//! Real devices' configurations in, and deployable ones out.
//!
//! Each dialect has a reader, and a writer that edits what was read. An export is then read again,
//! so whatever was rounded or could not be expressed shows without the writer having to say so.

mod blocks;
mod config;
mod eos;
pub(crate) mod export;
mod junos;
mod ledger;
mod nic;
mod nvue;
mod nxos;
mod port;
pub(crate) mod settings;
mod sonic;
mod words;

use indexmap::IndexMap;
pub(crate) use ledger::{Entry, ImportAccount};
use serde_json::Value;
pub(crate) use words::without_prompt;

use super::rows::in_file;
use crate::scenario::profile::{self, SwitchProfile};
use crate::scenario::values::{Space, keywords};
use crate::scenario::{Error, Source, json};
use crate::units::Rate;

/// Of one device.
const MOST_PORTS: usize = 4096;

keywords! {
    /// Whose syntax.
    Dialect { Sonic = "sonic", Eos = "eos", Nvue = "nvue", Junos = "junos", Nxos = "nxos", Nic = "nic" }
}

/// What a configuration may leave out.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Hardware {
    pub profile: Option<SwitchProfile>,
    /// Of ports that do not state theirs.
    pub rate: Option<Rate>,
}

#[derive(Debug, Default)]
pub(crate) struct Device {
    /// Its part of `switch` that no port has by itself, or all of `nic`.
    pub whole: Value,
    /// In the order of their numbers.
    pub ports: IndexMap<String, port::Settings>,
    /// Of a host: the keys that its workloads have unless they give their own.
    pub traffic: Value,
}

impl Hardware {
    /// In bytes: the chip's cell, and its whole buffer. `unit` is what needs them.
    fn chip(&self, unit: &str) -> Result<(u64, u64), String> {
        let buffer =
            self.profile.map(|name| profile::device("switch", json(&name))["buffer"].clone());
        let sizes = buffer.and_then(|buffer| {
            Some((buffer["cell"].as_u64()?, buffer["size"].as_str()?.parse::<Space>().ok()?))
        });
        let (cell, size) = sizes.ok_or(format!("the size of {unit} depends on the chip; name it with --profile, such as tomahawk4, or in the scenario's `switch.profile`"))?;
        Ok((cell, size.in_bytes(cell)))
    }
}

/// A configuration as it was parsed, which can be read and edited.
enum Parsed {
    Sonic(sonic::Database),
    Statements(Dialect, config::Config),
}

impl Parsed {
    fn new(dialect: Dialect, sources: &[&Source]) -> Result<Self, Error> {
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
                format!("it has no QoS or interface lines of {dialect}"),
                "give the device's whole configuration, and name its own system",
            ));
        }
        Ok(Self::Statements(dialect, config))
    }

    fn read(&self, hardware: &Hardware, ledger: &mut ImportAccount) -> Result<Device, Error> {
        let mut device = match self {
            Self::Sonic(database) => sonic::read(database, hardware, ledger),
            Self::Statements(dialect, config) => {
                let read = match dialect {
                    Dialect::Eos => eos::read,
                    Dialect::Nxos => nxos::read,
                    Dialect::Junos => junos::read,
                    _ => nvue::read,
                };
                read(config, hardware, ledger).inspect(|_| config.account(ledger))
            }
        }?;
        device.ports.sort_by_cached_key(|name, _| words::natural(name));
        match hardware.profile {
            Some(name) => device.whole["profile"] = json(&name),
            None => ledger
                .assume("rocelab's default chip, with cells of 256 bytes; --profile names another"),
        }
        Ok(device)
    }
}

/// One device from its files. Later ones change what earlier ones say.
pub(crate) fn read(
    dialect: Dialect,
    sources: &[&Source],
    hardware: &Hardware,
    ledger: &mut ImportAccount,
) -> Result<Device, Error> {
    match dialect {
        Dialect::Nic => nic::read(sources, ledger),
        _ => Parsed::new(dialect, sources)?.read(hardware, ledger),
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
        let place =
            words.iter().position(|word| ["hostname", "host-name", "switchname"].contains(word))?;
        let is_own = line.contains("\"hostname\"")
            || words[..place].iter().all(|word| ["nv", "set", "system"].contains(word));
        words.get(place + 1).filter(|_| is_own).map(|&name| name.to_owned())
    })
}
