//! What each port of an EOS switch is set to.

use serde_json::{Value, json};

use super::syntax::{MMU, WATCHDOG};
use crate::interop::devices::common::indented::ethernet_ports;
use crate::interop::devices::common::words::{
    ThresholdUnits, number, number_below, number_list, port_speed, word_after,
};
use crate::interop::devices::common::{
    Config, Device, Hardware, ImportAccount, Port, red_curve, weight,
};
use crate::scenario::Error;
use crate::scenario::qos::Trust;
use crate::scenario::values::Alpha;

/// What holds for the whole switch.
pub(super) struct Global {
    /// To traffic classes, and from those to queues.
    pub dscp: [u8; 64],
    pub cos: [u8; 8],
    pub queue: [u8; 8],
    pfc: bool,
    routed: bool,
    /// In seconds.
    timeout: Option<f64>,
    recovery: Option<f64>,
    action: Option<&'static str>,
}

fn action(word: &str) -> Option<&'static str> {
    [("drop", "drop"), ("no-drop", "forward"), ("notify-only", "alert")]
        .into_iter()
        .find(|(own, _)| *own == word)
        .map(|(_, action)| action)
}

impl Global {
    pub fn read(config: &Config) -> Result<Self, Error> {
        let class = |cos: usize| [1, 0, 2, 3, 4, 5, 6, 7][cos];
        let mut all = Self {
            dscp: std::array::from_fn(|dscp| class(dscp / 8)),
            cos: std::array::from_fn(class),
            queue: std::array::from_fn(|class| class as u8),
            pfc: true,
            routed: false,
            timeout: None,
            recovery: None,
            action: None,
        };
        config.read(&[], |words| {
            match words {
                ["qos", "map", kind, rest @ ..] => {
                    let (from, to) =
                        rest.split_at(rest.iter().position(|word| *word == "to").unwrap_or(0));
                    let (map, to): (&mut [u8], _) = match (*kind, to) {
                        ("dscp", ["to", "traffic-class", to, ..]) => (&mut all.dscp, to),
                        ("cos", ["to", "traffic-class", to, ..]) => (&mut all.cos, to),
                        ("traffic-class", ["to", "tx-queue" | "uc-tx-queue", to]) => {
                            (&mut all.queue, to)
                        }
                        _ => return Ok(false),
                    };
                    let to = number_below(to, 8)?;
                    number_list(from, map.len() as u8)?
                        .into_iter()
                        .for_each(|each| map[usize::from(each)] = to);
                }
                ["priority-flow-control", "all", "off"] => all.pfc = false,
                ["priority-flow-control", "pause", "watchdog", "default", "timeout", seconds] => {
                    all.timeout = Some(number(seconds)?)
                }
                [
                    "priority-flow-control",
                    "pause",
                    "watchdog",
                    "default",
                    "recovery-time",
                    seconds,
                    ..,
                ] => all.recovery = Some(number(seconds)?),
                ["priority-flow-control", "pause", "watchdog", "action", word]
                    if action(word).is_some() =>
                {
                    all.action = action(word)
                }
                ["switchport", "default", "mode", mode] => all.routed = *mode == "routed",
                _ => return Ok(words[0] == "no"),
            }
            Ok(true)
        })?;
        Ok(all)
    }
}

pub(crate) fn read(
    config: &Config,
    hardware: &Hardware,
    account: &mut ImportAccount,
) -> Result<Device, Error> {
    let global = Global::read(config)?;
    let mut device = Device::default();
    let mut ports = ethernet_ports(config);
    if ports.is_empty() {
        let profile =
            config.section_names("qos profile").first().map(|name| format!("qos profile {name}"));
        account.assume(format!(
            "ports that have {}, since it has no Ethernet interface",
            profile.as_deref().unwrap_or("no settings of their own")
        ));
        ports.push(("Ethernet1", profile.into_iter().collect()));
    }
    account.assume("EOS's defaults, which are recalled and unverified: DSCP 0-7 and CoS 0 are class 1, and 8-15 and CoS 1 class 0; queues are strict; a routed port trusts DSCP and has an MTU of 1500, and a switched one trusts CoS and has 9214; a kbyte is 1000 bytes");
    account.assume("automatic headroom, since EOS does not state it");
    for (name, sections) in ports {
        let profile = sections
            .iter()
            .rev()
            .find_map(|section| config.read_value(&[section], "service-profile"))
            .map(|name| format!("qos profile {name}"));
        let mut port = port(
            config,
            &Vec::from_iter(profile.iter().chain(&sections).map(String::as_str)),
            &global,
            hardware,
            account,
        )?;
        buffers(config, &mut port, hardware)?;
        device.ports.insert(name.into(), port.into_settings());
    }
    Ok(device)
}

/// Later `sections` win.
fn port(
    config: &Config,
    sections: &[&str],
    global: &Global,
    hardware: &Hardware,
    account: &mut ImportAccount,
) -> Result<Port, Error> {
    let mut port = Port::all_off();
    let mut units = ThresholdUnits { hardware, kbyte: 1000, rate: None };
    let mut routed = global.routed;
    let mut trust = None;
    let mut mtu = None;
    let mut l2_mtu = None;
    let mut cos = 0;
    let mut dscp = 0;
    let mut pfc = false;
    let mut no_drop = [false; 8];
    let mut watched = true;
    let mut timers = [global.timeout, global.recovery];
    let mut on_storm = global.action;
    for section in sections {
        config.read(&[section], |words| {
            match words {
                ["switchport"] | ["no", "switchport"] => routed = words.len() == 2,
                ["mtu", bytes] => mtu = Some(number::<u16>(bytes)?),
                ["l2", "mtu", bytes] => l2_mtu = Some(number::<u16>(bytes)?.saturating_sub(22)),
                ["speed", rest @ ..] => units.rate = port_speed(rest),
                ["qos", "trust", kind] => {
                    trust = Some(if *kind == "dscp" { Trust::Dscp } else { Trust::Pcp })
                }
                ["no", "qos", "trust"] => trust = Some(Trust::None),
                ["qos", "cos", value] => cos = number_below(value, 8)?,
                ["qos", "dscp", value] => dscp = number_below(value, 64)?,
                ["priority-flow-control", "on"] | ["priority-flow-control", "mode", "on"] => {
                    pfc = true
                }
                ["priority-flow-control", "priority", priority, kind] => {
                    no_drop[usize::from(number_below(priority, 8)?)] = *kind == "no-drop"
                }
                ["priority-flow-control", "pause", "watchdog"]
                | ["no", "priority-flow-control", "pause", "watchdog"] => {
                    watched = words.len() == 3
                }
                ["priority-flow-control", "pause", "watchdog", "port", "action", word]
                    if action(word).is_some() =>
                {
                    on_storm = action(word)
                }
                ["priority-flow-control", "pause", "watchdog", "port", "timer", rest @ ..] => {
                    timers = [
                        word_after(rest, "timeout").map(number).transpose()?,
                        word_after(rest, "recovery-time").map(number).transpose()?,
                    ];
                }
                ["no", "priority-flow-control"]
                | ["no", "priority-flow-control", "on" | "mode", ..] => pfc = false,
                ["no", "priority-flow-control", "priority", priority, ..] => {
                    no_drop[usize::from(number_below(priority, 8)?)] = false
                }
                // Whatever else is turned off is off already.
                _ => return Ok(words[0] == "no"),
            }
            Ok(true)
        })?;
    }
    let queue_of = |class: u8| global.queue[usize::from(class)];
    let mut weighted_to = None;
    for queue in 0..8 {
        let own = &mut port.queues[queue];
        let mut strict = true;
        for (section, kind) in
            sections.iter().flat_map(|section| [(section, "tx-queue"), (section, "uc-tx-queue")])
        {
            config.read(&[section, &format!("{kind} {queue}")], |words| {
                match words {
                    ["priority", "strict"] | ["no", "priority"] => strict = words[0] != "no",
                    ["bandwidth", "percent", share] => own["weight"] = weight(share)?,
                    ["random-detect", "ecn", "minimum-threshold", ..] => own["ecn"] = red_curve(units.thresholds(words)?, word_after(words, "max-mark-probability"))?,
                    ["random-detect", "drop", "minimum-threshold", ..] => own["wred"] = red_curve(units.thresholds(words)?, word_after(words, "drop-probability"))?,
                    ["no", "random-detect", "ecn"] => own["ecn"] = json!({ "enabled": false }),
                    ["no", "random-detect", "drop"] => own["wred"] = json!({ "enabled": false }),
                    ["no", "bandwidth", "percent"] => own["weight"] = 1.into(),
                    _ => return Ok(words[0] == "no"),
                }
                if words[0] == "random-detect" && word_after(words, "weight").is_some_and(|weight| weight != "0") {
                    account.assume("thresholds on the queue's present depth, and not on the average that `weight` asks for");
                }
                Ok(true)
            })?;
        }
        weighted_to = if strict { weighted_to } else { Some(queue) };
    }
    // A queue that is not strict makes all below it so too.
    (0..8).for_each(|queue| port.queues[queue]["strict"] = (Some(queue) > weighted_to).into());
    port.set_trust(trust.unwrap_or(if routed { Trust::Dscp } else { Trust::Pcp }));
    port.keys["mtu"] =
        if routed { mtu.unwrap_or(1500) } else { l2_mtu.or(mtu).unwrap_or(9214) }.into();
    (port.dscp, port.pcp) = (Some(global.dscp.map(queue_of)), Some(global.cos.map(queue_of)));
    port.default_queue = queue_of(if routed && dscp > 0 {
        global.dscp[usize::from(dscp)]
    } else {
        global.cos[usize::from(cos)]
    });
    port.lossless = Some(
        (0..8)
            .filter(|&cos| pfc && global.pfc && no_drop[usize::from(cos)])
            .map(|cos| (queue_of(global.cos[usize::from(cos)]), cos))
            .collect(),
    );
    if let Some(timeout) = timers[0].filter(|&timeout| watched && timeout > 0.0) {
        if on_storm.is_none() || timers[1].is_none() {
            account.assume(format!("that `{WATCHDOG}` drops where it names no action, and recovers after its timeout where it names no time"));
        }
        port.set_watchdog(
            [timeout, timers[1].filter(|&time| time > 0.0).unwrap_or(timeout)]
                .map(|seconds| (seconds * 1e6).round() / 1e3),
            on_storm.unwrap_or("drop"),
        );
    }
    Ok(port)
}

/// The name of the profile that is applied.
pub(super) fn mmu_profile(config: &Config) -> Option<&str> {
    config.read_value(&[], MMU)?.strip_suffix(" apply")
}

fn buffers(config: &Config, port: &mut Port, hardware: &Hardware) -> Result<(), Error> {
    let Some(name) = mmu_profile(config) else { return Ok(()) };
    let units = ThresholdUnits { hardware, kbyte: 1000, rate: None };
    let alpha = |word: &str| number::<Alpha>(word).map(|alpha| json!(alpha));
    config.read(&[&format!("{MMU} {name}")], |words| {
        match words {
            ["ingress", "threshold", factor] => {
                let factor: Value = alpha(factor)?;
                port.queues.iter_mut().for_each(|queue| queue["pfc"]["alpha"] = factor.clone());
            }
            ["egress", "unicast", "queue", queue, rest @ ..] => {
                let egress = &mut port.queues[usize::from(number_below(queue, 8)?)];
                match rest {
                    ["threshold", factor] => egress["egress"]["alpha"] = alpha(factor)?,
                    ["reserved", .., "0"] => egress["egress"]["reserved"] = 0.into(),
                    ["reserved", unit, amount] => {
                        egress["egress"]["reserved"] = units.bytes(amount, unit)?.into()
                    }
                    _ => return Ok(false),
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    })
}
