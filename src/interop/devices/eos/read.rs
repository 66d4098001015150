//! What each port of an EOS switch is set to.

use serde_json::{Value, json};

use super::balancing::read_routing;
use super::global::{Global, WatchdogLines, mmu_profile, watchdog_action};
use super::syntax::{KBYTE, MMU, WATCHDOG};
use crate::interop::devices::common::words::{
    ParseResult, ThresholdUnits, number, number_below, port_speed,
};
use crate::interop::devices::common::{
    Config, Hardware, ImportAccount, ImportedDevice, Options, Port, Understood, ethernet_ports,
    port_use, read_random_detect, weight,
};
use crate::scenario::Error;
use crate::scenario::qos::Trust;
use crate::scenario::values::Alpha;
use crate::units::Rate;

pub(crate) fn read(
    config: &Config,
    hardware: &Hardware,
    account: &mut ImportAccount,
) -> Result<ImportedDevice, Error> {
    let global = Global::read(config)?;
    let mut device = ImportedDevice {
        port_use: port_use(config),
        routing: read_routing(config, account)?,
        ..ImportedDevice::default()
    };
    let mut ports = ethernet_ports(config);
    if ports.is_empty() {
        let lacks_pfc =
            |section: &str| config.peek_values(&[section], "priority-flow-control").is_empty();
        let profiles = config
            .section_names("qos profile")
            .into_iter()
            .map(|name| format!("qos profile {name}"));
        let profile = profiles.min_by_key(|section| (lacks_pfc(section), section.clone()));
        account.assume(format!(
            "ports that have {}, since it has no Ethernet interface",
            profile.as_deref().unwrap_or("no settings of their own")
        ));
        ports.push(("Ethernet1", profile.into_iter().collect()));
    }
    account.assume("EOS's defaults, which are recalled and unverified: DSCP 0-7 and CoS 0 are class 1, and 8-15 and CoS 1 class 0; queues are strict; a routed port trusts DSCP and has an MTU of 1500, and a switched one trusts CoS and has 9214; a kbyte is 1000 bytes");
    account.assume("automatic headroom, since EOS does not state it");
    let defined = config.section_names("qos profile");
    for (name, sections) in ports {
        let profile = sections
            .iter()
            .rev()
            .find_map(|section| config.read_value(&[section], "service-profile"))
            .inspect(|name| {
                if !defined.contains(name) {
                    account.assume(format!("that `qos profile {name}` is empty, since ports use it and the file does not define it"));
                }
            })
            .map(|name| format!("qos profile {name}"));
        let mut port = read_port(
            config,
            &Vec::from_iter(profile.iter().chain(&sections).map(String::as_str)),
            &global,
            hardware,
            account,
        )?;
        read_buffer_profile(config, &mut port, hardware)?;
        device.ports.insert(name.into(), port.into_settings());
    }
    Ok(device)
}

/// What a port's own lines say, outside its queues.
#[derive(Default)]
struct PortLines {
    is_routed: bool,
    rate: Option<Rate>,
    trust: Option<Trust>,
    mtu: Option<u16>,
    /// The `l2 mtu`, less its headers.
    l2_mtu: Option<u16>,
    default_cos: u8,
    default_dscp: u8,
    has_pfc: bool,
    no_drop: [bool; 8],
    has_watchdog: bool,
    watchdog: WatchdogLines,
}

impl PortLines {
    fn read(&mut self, words: &[&str]) -> ParseResult<Understood> {
        match words {
            ["switchport"] => self.is_routed = false,
            ["no", "switchport"] => self.is_routed = true,
            ["mtu", bytes] => self.mtu = Some(number(bytes)?),
            ["l2", "mtu", bytes] => self.l2_mtu = Some(number::<u16>(bytes)?.saturating_sub(22)),
            ["speed", rest @ ..] => self.rate = port_speed(rest),
            ["qos", "trust", "dscp"] => self.trust = Some(Trust::Dscp),
            ["qos", "trust", "cos"] => self.trust = Some(Trust::Pcp),
            ["no", "qos", "trust"] => self.trust = Some(Trust::None),
            ["qos", "cos", value] => self.default_cos = number_below(value, 8)?,
            ["qos", "dscp", value] => self.default_dscp = number_below(value, 64)?,
            ["priority-flow-control", "on"] | ["priority-flow-control", "mode", "on"] => {
                self.has_pfc = true
            }
            ["priority-flow-control", "priority", priority, kind @ ("no-drop" | "drop")] => {
                self.no_drop[usize::from(number_below(priority, 8)?)] = *kind == "no-drop"
            }
            ["priority-flow-control", "pause", "watchdog"] => self.has_watchdog = true,
            ["no", "priority-flow-control", "pause", "watchdog"] => self.has_watchdog = false,
            ["priority-flow-control", "pause", "watchdog", "port", "action", word]
                if watchdog_action(word).is_some() =>
            {
                self.watchdog.action = watchdog_action(word)
            }
            ["priority-flow-control", "pause", "watchdog", "port", "timer", rest @ ..] => {
                let options = Options::new(rest);
                let seconds = |name| options.value(name).map(number).transpose();
                self.watchdog.timeout_seconds = seconds("timeout")?;
                self.watchdog.recovery_seconds = seconds("recovery-time")?;
                return Ok(options.understood());
            }
            ["flowcontrol", _, "off"] => {}
            ["no", "priority-flow-control"]
            | ["no", "priority-flow-control", "on" | "mode", ..] => self.has_pfc = false,
            ["no", "priority-flow-control", "priority", priority, ..] => {
                self.no_drop[usize::from(number_below(priority, 8)?)] = false
            }
            // Whatever else is turned off is off already.
            _ => return Ok((words[0] == "no").into()),
        }
        Ok(Understood::Whole)
    }
}

/// Reads a port from `sections`, of which later ones override earlier ones.
fn read_port(
    config: &Config,
    sections: &[&str],
    global: &Global,
    hardware: &Hardware,
    account: &mut ImportAccount,
) -> Result<Port, Error> {
    let mut lines = PortLines {
        is_routed: global.is_routed,
        has_watchdog: true,
        watchdog: global.watchdog,
        ..PortLines::default()
    };
    for section in sections {
        config.read(&[section], |words| lines.read(words))?;
    }
    let mut port = Port::all_off();
    let units = ThresholdUnits { hardware, kbyte: KBYTE, rate: lines.rate };
    read_queues(config, sections, &units, &mut port, account)?;
    port.set_trust(lines.trust.unwrap_or(if lines.is_routed { Trust::Dscp } else { Trust::Pcp }));
    let mtu = match lines.is_routed {
        true => lines.mtu.unwrap_or(1500),
        false => lines.l2_mtu.or(lines.mtu).unwrap_or(9214),
    };
    port.keys["mtu"] = mtu.into();
    let queue_of = |class: u8| global.queue[usize::from(class)];
    port.dscp = Some(global.dscp.map(queue_of));
    port.pcp = Some(global.cos.map(queue_of));
    port.default_queue = queue_of(if lines.is_routed && lines.default_dscp > 0 {
        global.dscp[usize::from(lines.default_dscp)]
    } else {
        global.cos[usize::from(lines.default_cos)]
    });
    port.lossless = Some(
        (0..8)
            .filter(|&cos| lines.has_pfc && global.allows_pfc && lines.no_drop[usize::from(cos)])
            .map(|cos| (queue_of(global.cos[usize::from(cos)]), cos))
            .collect(),
    );
    let WatchdogLines { timeout_seconds, recovery_seconds, action } = lines.watchdog;
    if let Some(timeout) = timeout_seconds.filter(|&timeout| lines.has_watchdog && timeout > 0.0) {
        let action = if global.watchdog_always_drops { Some("drop") } else { action };
        if action.is_none() {
            account.assume(format!("a watchdog that drops, although the switch's will error-disable the port: `errdisable` is the action of `{WATCHDOG}` unless another is named, and in the model the port does not go down"));
        }
        if recovery_seconds.is_none() {
            account.assume(format!(
                "that `{WATCHDOG}` recovers after its timeout where it names no time"
            ));
        }
        port.set_watchdog(
            [timeout, recovery_seconds.filter(|&time| time > 0.0).unwrap_or(timeout)]
                .map(|seconds| (seconds * 1e6).round() / 1e3),
            action.unwrap_or("drop"),
        );
    }
    Ok(port)
}

/// Reads the `tx-queue` sections: scheduling, ECN and WRED.
fn read_queues(
    config: &Config,
    sections: &[&str],
    units: &ThresholdUnits,
    port: &mut Port,
    account: &mut ImportAccount,
) -> Result<(), Error> {
    let mut highest_weighted = None;
    for (index, queue) in port.queues.iter_mut().enumerate() {
        let mut is_strict = true;
        for (section, kind) in
            sections.iter().flat_map(|section| [(section, "tx-queue"), (section, "uc-tx-queue")])
        {
            config.read(&[section, &format!("{kind} {index}")], |words| {
                match words {
                    ["priority", "strict"] => is_strict = true,
                    ["no", "priority"] | ["no", "priority", "strict"] => is_strict = false,
                    ["bandwidth", "percent", share] => queue["weight"] = weight(share)?,
                    ["random-detect", kind @ ("ecn" | "drop"), "minimum-threshold", ..] => {
                        let (key, probability) = match *kind {
                            "ecn" => ("ecn", "max-mark-probability"),
                            _ => ("wred", "drop-probability"),
                        };
                        let options = Options::new(&words[2..]);
                        queue[key] = read_random_detect(&options, probability, units, account)?;
                        return Ok(options.understood());
                    }
                    ["no", "random-detect", "ecn"] => queue["ecn"] = json!({ "enabled": false }),
                    ["no", "random-detect", "drop"] => queue["wred"] = json!({ "enabled": false }),
                    ["no", "bandwidth", "percent"] => queue["weight"] = 1.into(),
                    _ => return Ok((words[0] == "no").into()),
                }
                Ok(Understood::Whole)
            })?;
        }
        if !is_strict {
            highest_weighted = Some(index);
        }
    }
    // A weighted queue makes all queues below it weighted too.
    for (index, queue) in port.queues.iter_mut().enumerate() {
        queue["strict"] = (Some(index) > highest_weighted).into();
    }
    Ok(())
}

fn read_buffer_profile(config: &Config, port: &mut Port, hardware: &Hardware) -> Result<(), Error> {
    let Some(name) = mmu_profile(config) else { return Ok(()) };
    let units = ThresholdUnits { hardware, kbyte: KBYTE, rate: None };
    let alpha = |word: &str| number::<Alpha>(word).map(|alpha| json!(alpha));
    config.read(&[&format!("{MMU} {name}")], |words| {
        match words {
            ["ingress", "threshold", factor] => {
                let factor: Value = alpha(factor)?;
                port.queues.iter_mut().for_each(|queue| queue["pfc"]["alpha"] = factor.clone());
            }
            ["egress", "unicast", "queue", queue, rest @ ..] => {
                let queue = &mut port.queues[usize::from(number_below(queue, 8)?)];
                match rest {
                    ["threshold", factor] => queue["egress"]["alpha"] = alpha(factor)?,
                    ["reserved", .., "0"] => queue["egress"]["reserved"] = 0.into(),
                    ["reserved", unit, amount] => {
                        queue["egress"]["reserved"] = units.bytes(amount, unit)?.into()
                    }
                    _ => return Ok(false),
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    })
}
