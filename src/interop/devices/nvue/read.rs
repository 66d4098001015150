//! What each port of a Cumulus switch is set to.

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::profile::{BUFFERS, QUEUE_MAPPING, profile_section};
use crate::interop::devices::common::words::{
    ParseResult, expand_interfaces, number, number_below,
};
use crate::interop::devices::common::{Config, ImportAccount, ImportedDevice, Port, weight};
use crate::scenario::Error;
use crate::scenario::qos::Trust;
use crate::scenario::values::Alpha;

fn is_on(word: &str) -> bool {
    ["enable", "enabled", "on", "true"].contains(&word)
}

/// Parses `alpha_1_8`, `alpha_4` or `alpha_infinity`.
fn alpha(word: &str) -> ParseResult<Value> {
    Ok(json!(number::<Alpha>(&word.trim_start_matches("alpha_").replace('_', "/"))?))
}

/// The state of `qos roce`, which decides the defaults.
#[derive(Clone, Copy, PartialEq)]
enum RoceMode {
    Off,
    Lossy,
    Lossless,
}

fn read_roce_mode(config: &Config) -> Result<RoceMode, Error> {
    let mut is_mentioned = false;
    let mut is_enabled = None;
    let mut mode = RoceMode::Lossless;
    config.read(&["qos roce"], |words| {
        match words {
            [""] => is_mentioned = true,
            ["enable" | "state", state] => is_enabled = Some(is_on(state)),
            ["mode", word] => {
                is_mentioned = true;
                mode = if *word == "lossy" { RoceMode::Lossy } else { RoceMode::Lossless };
            }
            _ => return Ok(false),
        }
        Ok(true)
    })?;
    Ok(if is_enabled.unwrap_or(is_mentioned) { mode } else { RoceMode::Off })
}

pub(crate) fn read(config: &Config, account: &mut ImportAccount) -> Result<ImportedDevice, Error> {
    let roce = read_roce_mode(config)?;
    let interfaces = config.section_names("interface");
    let mut device = ImportedDevice::default();
    let bond_of = IndexMap::<String, &str>::from_iter(interfaces.iter().flat_map(|&bond| {
        config
            .peek_values(&[&format!("interface {bond}")], "bond member")
            .into_iter()
            .flat_map(|names| expand_interfaces(names).unwrap_or_default())
            .map(move |member| (member, bond))
    }));
    let mut ports = IndexSet::<&str>::from_iter(
        interfaces
            .iter()
            .copied()
            .chain(bond_of.keys().map(String::as_str))
            .filter(|name| name.starts_with("swp") && !name.contains('.')),
    );
    if ports.is_empty() {
        ports.insert("swp1");
    }
    account.assume(match roce != RoceMode::Off {
        true => "the defaults of `qos roce`: PFC on priority 3 unless it is lossy; ECN from 150,000 to 1,500,000 bytes on classes 0 and 3; class 6 strict; an MTU of 9216",
        false => "the defaults without `qos roce`: PCP is trusted, and ECN is on class 0 from 150,000 to 1,500,000 bytes; an MTU of 9216",
    });
    account.assume("automatic headroom and the chip's usual pause threshold, unless the configuration gives them; DSCP alone where both markings are trusted");
    for name in ports {
        let mut reader = PortReader { config, name, roce, port: Port::all_off() };
        let queue_of = reader.read_mapping()?;
        let pfc = reader.read_pfc(queue_of, account)?;
        reader.read_congestion_control()?;
        reader.port.queues.iter_mut().for_each(|queue| queue["pfc"] = pfc.clone());
        reader.read_scheduler()?;
        reader.read_interface(bond_of.get(name).copied())?;
        device.ports.insert(name.into(), reader.port.into_settings());
    }
    Ok(device)
}

/// A traffic class's entry in a `congestion-control` profile.
struct CongestionProfile {
    has_ecn: bool,
    has_red: bool,
    kmin: u64,
    kmax: u64,
    percent: u8,
}

/// Gathers one port's settings from the profiles that it uses.
struct PortReader<'a> {
    config: &'a Config,
    name: &'a str,
    roce: RoceMode,
    port: Port,
}

impl PortReader<'_> {
    fn profile(&self, feature: &str) -> String {
        profile_section(self.config, self.name, feature)
    }

    /// A code point gives a switch priority, and that gives a traffic class, which is the queue.
    /// Returns the queue of each switch priority.
    fn read_mapping(&mut self) -> Result<[u8; 8], Error> {
        let has_roce = self.roce != RoceMode::Off;
        let mut dscp: [u8; 64] = std::array::from_fn(|dscp| dscp as u8 / 8);
        let mut pcp: [u8; 8] = std::array::from_fn(|pcp| pcp as u8);
        let mut default_priority = 0;
        let mut queues =
            pcp.map(|priority| if !has_roce || [3, 6].contains(&priority) { priority } else { 0 });
        let mut trust = if has_roce { Trust::Dscp } else { Trust::Pcp };
        self.config.read(&[&self.profile("mapping")], |words| {
            match words {
                ["trust", "l2"] => trust = Trust::Pcp,
                ["trust", "port"] => trust = Trust::None,
                ["trust", _] => trust = Trust::Dscp,
                ["dscp", point, "switch-priority", priority] => {
                    dscp[usize::from(number_below(point, 64)?)] = number_below(priority, 8)?
                }
                ["pcp", point, "switch-priority", priority] => {
                    pcp[usize::from(number_below(point, 8)?)] = number_below(priority, 8)?
                }
                ["port-default-sp", priority] => default_priority = number_below(priority, 8)?,
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        self.config.read(&[QUEUE_MAPPING], |words| {
            let ["switch-priority", priority, "traffic-class", class] = words else {
                return Ok(false);
            };
            queues[usize::from(number_below(priority, 8)?)] = number_below(class, 8)?;
            Ok(true)
        })?;
        let queue_of = |priority: u8| queues[usize::from(priority)];
        self.port.set_trust(trust);
        self.port.dscp = Some(dscp.map(queue_of));
        self.port.pcp = Some(pcp.map(queue_of));
        self.port.default_queue = queue_of(default_priority);
        Ok(queues)
    }

    /// Reads the lossless priorities and the buffers. Returns the keys of `pfc`, which all queues
    /// share.
    fn read_pfc(&mut self, queue_of: [u8; 8], account: &mut ImportAccount) -> Result<Value, Error> {
        let mut priorities = Vec::new();
        let mut has_tx = true;
        let mut has_rx = true;
        let mut pfc = json!({});
        let mut port_buffer = None;
        let mut xoff_threshold = 0;
        self.config.read(&[&self.profile("pfc")], |words| {
            match words {
                ["switch-priority", priority] => priorities.push(number_below(priority, 8)?),
                ["tx", state] => has_tx = is_on(state),
                ["rx", state] => has_rx = is_on(state),
                ["port-buffer", bytes] => port_buffer = Some(number::<u64>(bytes)?),
                ["xoff-threshold", bytes] => xoff_threshold = number::<u64>(bytes)?,
                ["xon-threshold", bytes] => pfc["xon"] = number::<u64>(bytes)?.into(),
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        if let Some(size) = port_buffer {
            account.assume("that headroom is `port-buffer` less `xoff-threshold`");
            pfc["headroom"] = size.saturating_sub(xoff_threshold).into();
        }
        self.config.read(&[BUFFERS], |words| {
            match words {
                ["ingress-lossless-buffer", "shared-alpha", word] => pfc["alpha"] = alpha(word)?,
                ["ingress-lossless-buffer", "shared-bytes", bytes] => {
                    pfc["xoff"] = number::<u64>(bytes)?.into()
                }
                ["egress-lossy-buffer", "traffic-class", queue, "shared-alpha", word] => {
                    self.port.queues[usize::from(number_below(queue, 8)?)]["egress"]["alpha"] =
                        alpha(word)?
                }
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        if has_tx != has_rx {
            account.assume("PFC in both directions on a port that has it in one, since the model has no other kind");
        }
        if priorities.is_empty() && self.roce == RoceMode::Lossless {
            priorities.push(3);
        }
        let lossless = priorities.into_iter().filter(|_| has_tx || has_rx);
        self.port.lossless =
            Some(lossless.map(|priority| (queue_of[usize::from(priority)], priority)).collect());
        Ok(pfc)
    }

    fn read_congestion_control(&mut self) -> Result<(), Error> {
        let mut classes: [_; 8] = std::array::from_fn(|queue| CongestionProfile {
            has_ecn: queue == 0 || self.roce != RoceMode::Off && queue == 3,
            has_red: false,
            kmin: 150_000,
            kmax: 1_500_000,
            percent: 100,
        });
        self.config.read(&[&self.profile("congestion-control")], |words| {
            let ["traffic-class", queue, key, value] = words else { return Ok(false) };
            let class = &mut classes[usize::from(number_below(queue, 8)?)];
            match *key {
                "ecn" => class.has_ecn = is_on(value),
                "red" => class.has_red = is_on(value),
                "min-threshold" => class.kmin = number(value)?,
                "max-threshold" => class.kmax = number(value)?,
                "probability" => class.percent = number_below(value, 101)?,
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        for (queue, class) in self.port.queues.iter_mut().zip(classes) {
            let CongestionProfile { has_ecn, has_red, kmin, kmax, percent } = class;
            for (key, is_enabled) in [("ecn", has_ecn), ("wred", has_red)] {
                if is_enabled {
                    queue[key] = json!({ "enabled": true, "kmin": kmin, "kmax": kmax, "pmax": format!("{percent}%") });
                }
            }
        }
        Ok(())
    }

    fn read_scheduler(&mut self) -> Result<(), Error> {
        let profile = self.profile("egress-scheduler");
        let queues = &mut self.port.queues;
        if self.roce != RoceMode::Off {
            queues[0]["weight"] = 50.into();
            queues[3]["weight"] = 50.into();
            queues[6]["strict"] = true.into();
        }
        self.config.read(&[&profile], |words| {
            match words {
                ["traffic-class", queue, "mode", mode] => {
                    queues[usize::from(number_below(queue, 8)?)]["strict"] =
                        (*mode == "strict").into()
                }
                ["traffic-class", queue, "bw-percent", share] => {
                    queues[usize::from(number_below(queue, 8)?)]["weight"] = weight(share)?
                }
                _ => return Ok(false),
            }
            Ok(true)
        })
    }

    /// Reads the MTU and the watchdog. The port's own lines override its bond's.
    fn read_interface(&mut self, bond: Option<&str>) -> Result<(), Error> {
        let Self { config, name, port, .. } = self;
        port.keys["mtu"] = 9216.into();
        let watchdog_value = |key, default: u16| {
            config.read_value(&["qos pfc-watchdog"], key).map_or(Ok(default), number).map(f64::from)
        };
        for interface in bond.into_iter().chain([*name]) {
            config.read(&[&format!("interface {interface}")], |words| {
                match words {
                    ["link", "mtu", bytes] => port.keys["mtu"] = number::<u16>(bytes)?.into(),
                    ["qos", "pfc-watchdog", rest @ ..]
                        if rest.last().is_none_or(|state| is_on(state)) =>
                    {
                        let poll_ms = watchdog_value("polling-interval", 100)?;
                        port.set_watchdog(
                            [poll_ms * watchdog_value("robustness", 3)?, poll_ms],
                            "drop",
                        );
                    }
                    ["qos", "pfc-watchdog", ..] => {
                        port.keys["watchdog"] = json!({ "enabled": false })
                    }
                    _ => return Ok(words[0] == "bond"),
                }
                Ok(true)
            })?;
        }
        Ok(())
    }
}
