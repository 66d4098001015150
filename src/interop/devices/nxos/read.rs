//! What each port of an NX-OS switch is set to.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::policy::{bound_policy, qos_group};
use super::syntax::KBYTE;
use crate::interop::devices::common::indented::{ethernet_ports, note_averaging};
use crate::interop::devices::common::words::{
    ParseResult, ThresholdUnits, number, number_below, number_list, port_speed, word_after,
};
use crate::interop::devices::common::{
    Config, Hardware, ImportAccount, ImportedDevice, Port, red_curve, weight,
};
use crate::scenario::Error;
use crate::scenario::qos::Trust;
use crate::units::Rate;

/// The sections of the policies that are in force on a port.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Policies {
    qos: Option<String>,
    network_qos: Option<String>,
    /// For output and for input.
    queuing: [Option<String>; 2],
}

/// All that a port's settings depend on.
#[derive(Clone, PartialEq, Eq, Hash)]
struct PortLines<'a> {
    policies: Policies,
    pfc_mode: &'a str,
    mtu: Option<u16>,
    has_watchdog: bool,
    rate: Option<Rate>,
}

pub(crate) fn read(
    config: &Config,
    hardware: &Hardware,
    account: &mut ImportAccount,
) -> Result<ImportedDevice, Error> {
    let mut device = ImportedDevice::default();
    let mut ports = ethernet_ports(config);
    let has_ports = !ports.is_empty();
    if !has_ports {
        account.assume("ports with PFC on, the network-qos policy's MTU and the first qos policy, since it has no Ethernet interface");
        ports.push(("Ethernet1/1", Vec::new()));
    }
    account.assume("that a kbyte is 1024 bytes, which is unverified");
    account.assume("rocelab's own pause threshold and automatic headroom, where `pause buffer-size` does not give them");
    // Most ports have the same lines, and so the same settings.
    let mut cache = HashMap::new();
    for (name, sections) in ports {
        let lines = read_port_lines(config, &sections, has_ports)?;
        if !cache.contains_key(&lines) {
            let port = read_port(config, &lines, has_ports, hardware, account)?;
            cache.insert(lines.clone(), port.into_settings());
        }
        device.ports.insert(name.into(), cache[&lines].clone());
    }
    Ok(device)
}

/// Later `sections` override earlier ones. `has_ports` is false for the stand-in port of a
/// configuration that has none.
fn read_port_lines<'a>(
    config: &'a Config,
    sections: &[String],
    has_ports: bool,
) -> Result<PortLines<'a>, Error> {
    let nearest_first = Vec::from_iter(sections.iter().rev().map(String::as_str));
    let bound = |kind| bound_policy(config, &nearest_first, kind);
    let first_qos_policy = || {
        let names = config.section_names("policy-map type qos");
        names.first().filter(|_| !has_ports).map(|name| format!("policy-map type qos {name}"))
    };
    let policies = Policies {
        qos: bound("qos input").or_else(first_qos_policy),
        network_qos: bound("network-qos"),
        queuing: ["queuing output", "queuing input"].map(bound),
    };
    let pfc_mode = if has_ports { "auto" } else { "on" };
    let mut lines = PortLines { policies, pfc_mode, mtu: None, has_watchdog: false, rate: None };
    for section in sections {
        config.read(&[section], |words| {
            match words {
                ["mtu", bytes] => lines.mtu = Some(number(bytes)?),
                ["speed", rest @ ..] => lines.rate = port_speed(rest),
                ["priority-flow-control", "mode", mode, ..] => lines.pfc_mode = mode,
                ["priority-flow-control", "watch-dog-interval", state, ..] => {
                    lines.has_watchdog = *state == "on"
                }
                ["flowcontrol", _, "off"] => {}
                _ => return Ok(words[0] == "no"),
            }
            Ok(true)
        })?;
    }
    Ok(lines)
}

fn read_port(
    config: &Config,
    lines: &PortLines,
    has_ports: bool,
    hardware: &Hardware,
    account: &mut ImportAccount,
) -> Result<Port, Error> {
    let mut port = Port::all_off();
    read_qos_policy(config, lines.policies.qos.as_deref(), &mut port)?;
    let class_mtu = match &lines.policies.network_qos {
        Some(policy) => read_network_policy(config, policy, &mut port, account)?,
        None => None,
    };
    let units = ThresholdUnits { hardware, kbyte: KBYTE, rate: lines.rate };
    for policy in lines.policies.queuing.iter().flatten() {
        read_queuing_policy(config, policy, &mut port, &units, account)?;
    }
    port.keys["mtu"] = lines.mtu.or(class_mtu).unwrap_or(1500).into();
    if lines.mtu.is_none() && class_mtu.is_some() && has_ports {
        account.assume("the lossless class's MTU on a port without its own, as on a Nexus 3000; a Nexus 9000 has 1500 there");
    }
    match lines.pfc_mode {
        "off" => port.lossless = Some(Vec::new()),
        "auto" if port.lossless != Some(Vec::new()) => account
            .assume("that DCBX turns PFC on where `priority-flow-control mode` is auto or absent"),
        _ => {}
    }
    if lines.has_watchdog {
        read_watchdog(config, &mut port, account);
    }
    Ok(port)
}

fn read_watchdog(config: &Config, port: &mut Port, account: &mut ImportAccount) {
    let value = |prefix| config.read_value(&[], prefix).and_then(|value| value.parse::<u16>().ok());
    let interval_ms = f64::from(value("priority-flow-control watch-dog interval").unwrap_or(100));
    let multiplier = value("priority-flow-control auto-restore multiplier").unwrap_or(10);
    // Read only so that the line counts as understood.
    config.read_value(&[], "priority-flow-control watch-dog-interval on");
    account.assume("a watchdog that drops, with an interval of 100 ms and a restore multiplier of 10 unless they are given; these are unverified");
    port.set_watchdog([interval_ms, interval_ms * f64::from(multiplier.max(1))], "drop");
}

/// Reads the classification. The first class that matches counts, and a packet that none matches
/// is in `class-default`'s group, or else group 0.
fn read_qos_policy(config: &Config, policy: Option<&str>, port: &mut Port) -> Result<(), Error> {
    let mut dscp = [None; 64];
    let mut cos = [None; 8];
    for (policy, class) in policy.into_iter().flat_map(|policy| {
        config.inner_sections(policy).into_iter().map(move |class| (policy, class))
    }) {
        let name = class.rsplit(' ').next().unwrap_or_default();
        let mut group = None;
        config.read(&[policy, class], |words| {
            let ["set", "qos-group", number] = words else { return Ok(false) };
            group = Some(number_below(number, 8)?);
            Ok(true)
        })?;
        if name == "class-default" {
            port.default_queue = group.unwrap_or(0);
        }
        for section in [format!("class-map type qos {name}"), format!("class-map {name}")]
            .iter()
            .filter(|_| group.is_some())
        {
            config.read(&[section], |words| {
                let (map, values): (&mut [Option<u8>], _) = match words {
                    ["match", "dscp", values @ ..] => (&mut dscp, values),
                    ["match", "cos", values @ ..] => (&mut cos, values),
                    _ => return Ok(false),
                };
                number_list(values, map.len() as u8)?
                    .into_iter()
                    .for_each(|each| map[usize::from(each)] = map[usize::from(each)].or(group));
                Ok(true)
            })?;
        }
    }
    port.set_trust(if dscp.iter().all(Option::is_none) && cos.iter().any(Option::is_some) {
        Trust::Pcp
    } else {
        Trust::Dscp
    });
    port.dscp = Some(dscp.map(|group| group.unwrap_or(port.default_queue)));
    port.pcp = Some(cos.map(|group| group.unwrap_or(port.default_queue)));
    Ok(())
}

/// Reads which queues are lossless. Returns the MTU of a lossless class, or else of any.
fn read_network_policy(
    config: &Config,
    policy: &str,
    port: &mut Port,
    account: &mut ImportAccount,
) -> Result<Option<u16>, Error> {
    let mut lossless = Vec::new();
    let mut mtus = Vec::new();
    for class in config.inner_sections(policy) {
        let group = qos_group(config, class);
        let lossless_before = lossless.len();
        let mut mtu = None;
        config.read(&[policy, class], |words| {
            match words {
                ["mtu", bytes] => mtu = Some(number::<u16>(bytes)?),
                ["pause", rest @ ..] => {
                    let given = word_after(rest, "pfc-cos")
                        .map(|cos| number_list(&[cos], 8))
                        .transpose()?
                        .and_then(|all| all.first().copied());
                    let Some((queue, cos)) = group.or(given).zip(given.or(group)) else {
                        return Ok(false);
                    };
                    if group.is_none() {
                        account.assume(format!(
                            "that `{class}`, which has no class-map here, is qos-group {cos}"
                        ));
                    }
                    read_pause_buffer(rest, &mut port.queues[usize::from(queue)])?;
                    lossless.push((queue, cos));
                }
                _ => return Ok(words[0] == "no"),
            }
            Ok(true)
        })?;
        mtus.extend(mtu.map(|mtu| (lossless.len() > lossless_before, mtu)));
    }
    port.lossless = Some(lossless);
    Ok(mtus.into_iter().max().map(|(_, mtu)| mtu))
}

/// Reads the sizes on a `pause` line. Returns whether it has them.
fn read_pause_buffer(words: &[&str], queue: &mut Value) -> ParseResult<bool> {
    let [Some(size), Some(pause), Some(resume)] =
        ["buffer-size", "pause-threshold", "resume-threshold"].map(|name| word_after(words, name))
    else {
        return Ok(false);
    };
    let size = number::<u64>(size)?;
    let pause = number::<u64>(pause)?;
    let resume = number::<u64>(resume)?;
    queue["pfc"] = json!({ "xoff": pause, "headroom": size.saturating_sub(pause), "xon": 0, "xon_offset": pause.saturating_sub(resume) });
    Ok(true)
}

fn read_queuing_policy(
    config: &Config,
    policy: &str,
    port: &mut Port,
    units: &ThresholdUnits,
    account: &mut ImportAccount,
) -> Result<(), Error> {
    for (class, group) in config
        .inner_sections(policy)
        .into_iter()
        .filter_map(|class| Some((class, qos_group(config, class)?)))
    {
        let queue = &mut port.queues[usize::from(group)];
        config.read(&[policy, class], |words| {
            match words {
                ["priority"] | ["priority", "level", _] => queue["strict"] = true.into(),
                ["bandwidth", .., "percent", share] => queue["weight"] = weight(share)?,
                ["random-detect", "minimum-threshold", ..] => {
                    let key = if words.contains(&"ecn") { "ecn" } else { "wred" };
                    queue[key] =
                        red_curve(units.thresholds(words)?, word_after(words, "drop-probability"))?;
                    note_averaging(words, account);
                }
                ["pause", rest @ ..] => return read_pause_buffer(rest, queue),
                _ => return Ok(words[0] == "no"),
            }
            Ok(true)
        })?;
    }
    Ok(())
}
