//! What each port of a Cumulus switch is set to.

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::adaptive::read_routing;
use super::profile::{BUFFERS, QUEUE_MAPPING, bonds, is_on, profile_section};
use super::roce::{ModeDefaults, RoceMode};
use crate::interop::devices::common::words::{ParseResult, number, number_below};
use crate::interop::devices::common::{
    Config, Hardware, ImportAccount, ImportedDevice, Port, PortUse, weight,
};
use crate::scenario::Error;
use crate::scenario::qos::Trust;
use crate::scenario::values::Alpha;

/// Parses `alpha_1_8`, `alpha_4` or `alpha_infinity`.
fn alpha(word: &str) -> ParseResult<Value> {
    Ok(json!(number::<Alpha>(&word.trim_start_matches("alpha_").replace('_', "/"))?))
}

pub(crate) fn read(
    config: &Config,
    hardware: &Hardware,
    account: &mut ImportAccount,
) -> Result<ImportedDevice, Error> {
    let roce = RoceMode::read(config)?;
    let defaults = &roce.defaults();
    account.assume(roce.description());
    account.assume("automatic headroom and the chip's usual pause threshold, unless the configuration gives them; DSCP alone where both markings are trusted");
    let mut device = ImportedDevice::default();
    roce.read_pool(config, hardware, &mut device.global, account)?;
    device.routing = read_routing(config, account)?;
    let bonds = bonds(config);
    let named =
        config.section_names("interface").into_iter().chain(bonds.keys().map(String::as_str));
    let is_port = |name: &&str| {
        let breakout = config.read_value(&[&format!("interface {name}")], "link breakout");
        let is_parent =
            breakout.is_some_and(|mode| mode.starts_with(['2', '4', '8']) || mode == "disabled");
        name.starts_with("swp") && !name.contains('.') && !is_parent
    };
    let mut ports = IndexSet::<&str>::from_iter(named.filter(is_port));
    ports.sort_unstable();
    if ports.is_empty() {
        ports.insert("swp1");
    }
    for name in ports {
        let bond = bonds.get(name).map(String::as_str);
        let mut reader = PortReader { config, name, bond, roce, defaults, port: Port::all_off() };
        let queue_of = reader.read_mapping()?;
        let pfc = reader.read_pfc(queue_of, account)?;
        reader.read_congestion_control()?;
        reader.port.queues.iter_mut().for_each(|queue| queue["pfc"] = pfc.clone());
        reader.read_scheduler()?;
        device.port_use.insert(name.into(), reader.read_interface()?);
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
    bond: Option<&'a str>,
    roce: RoceMode,
    defaults: &'a ModeDefaults,
    port: Port,
}

impl PortReader<'_> {
    fn profile(&self, feature: &str) -> String {
        profile_section(self.config, self.name, self.bond, feature)
    }

    /// A code point gives a switch priority, and that gives a traffic class, which is the queue.
    /// Returns the queue of each switch priority.
    fn read_mapping(&mut self) -> Result<[u8; 8], Error> {
        let has_roce = self.roce != RoceMode::Off;
        let mut dscp = self.defaults.dscp;
        let mut pcp: [u8; 8] = std::array::from_fn(|pcp| pcp as u8);
        let mut default_priority = 0;
        let mut queues = self.defaults.queue_of;
        let mut trust = if has_roce { Trust::Dscp } else { Trust::Pcp };
        self.config.read(&[&self.profile("mapping")], |words| {
            match words {
                ["trust", "l2"] => trust = Trust::Pcp,
                ["trust", "port"] => trust = Trust::None,
                ["trust", "l3" | "both"] => trust = Trust::Dscp,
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
        let mut xoff_threshold = None;
        let profile = self.profile("pfc");
        let has_both = ["port-buffer", "xoff-threshold"]
            .iter()
            .all(|key| !self.config.peek_values(&[&profile], key).is_empty());
        self.config.read(&[&profile], |words| {
            match words {
                ["switch-priority", priority] => priorities.push(number_below(priority, 8)?),
                ["tx", state] => has_tx = is_on(state)?,
                ["rx", state] => has_rx = is_on(state)?,
                ["port-buffer", bytes] if has_both => port_buffer = Some(number::<u64>(bytes)?),
                ["xoff-threshold", bytes] if has_both => {
                    xoff_threshold = Some(number::<u64>(bytes)?)
                }
                ["xon-threshold", bytes] => pfc["xon"] = number::<u64>(bytes)?.into(),
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        if let Some((size, threshold)) = port_buffer.zip(xoff_threshold) {
            self.config.read(&[&profile], |words| match words[0] {
                "port-buffer" if size < threshold => Err(format!("the port-buffer of {size} bytes is less than the xoff-threshold of {threshold}; give both as the device prints them")),
                _ => Ok(false),
            })?;
            account.assume("that headroom is `port-buffer` less `xoff-threshold`");
            pfc["headroom"] = (size - threshold).into();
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
        if priorities.is_empty() && self.roce.has_pfc() {
            priorities.push(3);
        }
        let lossless = priorities.into_iter().filter(|_| has_tx || has_rx);
        self.port.lossless =
            Some(lossless.map(|priority| (queue_of[usize::from(priority)], priority)).collect());
        Ok(pfc)
    }

    fn read_congestion_control(&mut self) -> Result<(), Error> {
        let mut classes: [_; 8] = std::array::from_fn(|queue| CongestionProfile {
            has_ecn: self.defaults.ecn_queues.contains(&queue),
            has_red: false,
            kmin: self.defaults.ecn_thresholds[0],
            kmax: self.defaults.ecn_thresholds[1],
            percent: self.defaults.ecn_percent,
        });
        self.config.read(&[&self.profile("congestion-control")], |words| {
            let ["traffic-class", queue, key, value] = words else { return Ok(false) };
            let class = &mut classes[usize::from(number_below(queue, 8)?)];
            match *key {
                "ecn" => class.has_ecn = is_on(value)?,
                "red" => class.has_red = is_on(value)?,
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
        for (index, queue) in queues.iter_mut().enumerate() {
            queue["weight"] = self.defaults.weights[index].into();
            queue["strict"] = (self.defaults.strict_queue == Some(index)).into();
        }
        self.config.read(&[&profile], |words| {
            match words {
                ["traffic-class", queue, "mode", mode @ ("strict" | "dwrr")] => {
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

    /// Reads the MTU, the watchdog and the link's state. The port's own lines override its bond's.
    fn read_interface(&mut self) -> Result<PortUse, Error> {
        let Self { config, name, bond, port, .. } = self;
        port.keys["mtu"] = 9216.into();
        let mut has_watchdog = false;
        let mut is_down = false;
        for interface in bond.iter().chain([&*name]) {
            let mut is_this_down = false;
            config.read(&[&format!("interface {interface}")], |words| {
                match words {
                    ["link", "mtu", bytes] => port.keys["mtu"] = number::<u16>(bytes)?.into(),
                    ["link", "state", state @ ("up" | "down")] => is_this_down = *state == "down",
                    ["qos", "pfc-watchdog"] => has_watchdog = true,
                    ["qos", "pfc-watchdog", "state", state] => has_watchdog = is_on(state)?,
                    _ => return Ok(matches!(words, ["bond", "member", ..])),
                }
                Ok(true)
            })?;
            is_down |= is_this_down;
        }
        if has_watchdog {
            let value = |key, default: u16| {
                let given = config.read_number(&["qos pfc-watchdog"], key)?;
                Ok::<_, Error>(f64::from(given.unwrap_or(default)))
            };
            let poll_ms = value("polling-interval", 100)?;
            port.set_watchdog([poll_ms * value("robustness", 3)?, poll_ms], "drop");
        }
        Ok(if is_down { PortUse::Shut } else { PortUse::InUse })
    }
}
