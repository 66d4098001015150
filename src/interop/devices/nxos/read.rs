//! What each port of an NX-OS switch is set to.

use serde_json::json;

use super::policy::{group, policy};
use crate::interop::devices::common::indented::ethernet_ports;
use crate::interop::devices::common::words::{
    ThresholdUnits, number, number_below, number_list, port_speed, word_after,
};
use crate::interop::devices::common::{
    Config, Device, Hardware, ImportAccount, Port, red_curve, weight,
};
use crate::scenario::Error;
use crate::scenario::qos::Trust;

pub(crate) fn read(
    config: &Config,
    hardware: &Hardware,
    account: &mut ImportAccount,
) -> Result<Device, Error> {
    let mut device = Device::default();
    let mut ports = ethernet_ports(config);
    let has_ports = !ports.is_empty();
    if !has_ports {
        account.assume("ports with PFC on, the network-qos policy's MTU and the first qos policy, since it has no Ethernet interface");
        ports.push(("Ethernet1/1", Vec::new()));
    }
    account.assume("that a kbyte is 1024 bytes, which is unverified");
    account.assume("rocelab's own pause threshold and automatic headroom, where `pause buffer-size` does not give them");
    // Most ports have the same lines, and so the same settings.
    let mut known = std::collections::HashMap::new();
    for (name, sections) in ports {
        let sections = Vec::from_iter(sections.iter().rev().map(String::as_str));
        let mut port = Port::all_off();
        let mut units = ThresholdUnits { hardware, kbyte: 1024, rate: None };
        let mut mode = if has_ports { "auto" } else { "on" };
        let mut mtu = None;
        let mut watched = false;
        for section in sections.iter().rev() {
            config.read(&[section], |words| {
                match words {
                    ["mtu", bytes] => mtu = Some(number::<u16>(bytes)?),
                    ["speed", rest @ ..] => units.rate = port_speed(rest),
                    ["priority-flow-control", "mode", own, ..] => mode = own,
                    ["priority-flow-control", "watch-dog-interval", state, ..] => {
                        watched = *state == "on"
                    }
                    ["flowcontrol", _, "off"] => {}
                    _ => return Ok(words[0] == "no"),
                }
                Ok(true)
            })?;
        }
        let mut policies = ["qos input", "network-qos", "queuing output", "queuing input"]
            .map(|kind| policy(config, &sections, kind));
        if !has_ports && policies[0].is_none() {
            policies[0] = config
                .section_names("policy-map type qos")
                .first()
                .map(|name| format!("policy-map type qos {name}"));
        }
        let key = (policies.clone(), mode, mtu, watched, units.rate);
        if !known.contains_key(&key) {
            classify(config, policies[0].as_deref(), &mut port)?;
            let class_mtu = policies[1]
                .as_deref()
                .map(|policy| network(config, policy, &mut port, account))
                .transpose()?
                .flatten();
            policies[2..]
                .iter()
                .flatten()
                .try_for_each(|policy| queuing(config, policy, &mut port, &units, account))?;
            port.keys["mtu"] = mtu.or(class_mtu).unwrap_or(1500).into();
            if mtu.is_none() && class_mtu.is_some() && has_ports {
                account.assume("the lossless class's MTU on a port without its own, as on a Nexus 3000; a Nexus 9000 has 1500 there");
            }
            match mode {
                "off" => port.lossless = Some(Vec::new()),
                "auto" if port.lossless != Some(Vec::new()) => account.assume(
                    "that DCBX turns PFC on where `priority-flow-control mode` is auto or absent",
                ),
                _ => {}
            }
            if watched {
                let interval = config
                    .read_value(&[], "priority-flow-control watch-dog interval")
                    .and_then(|ms| ms.parse().ok())
                    .unwrap_or(100u16);
                let times = config
                    .read_value(&[], "priority-flow-control auto-restore multiplier")
                    .and_then(|times| times.parse().ok())
                    .unwrap_or(10u16);
                config.read_value(&[], "priority-flow-control watch-dog-interval on");
                account.assume("a watchdog that drops, with an interval of 100 ms and a restore multiplier of 10 unless they are given; these are unverified");
                port.set_watchdog(
                    [f64::from(interval), f64::from(interval) * f64::from(times.max(1))],
                    "drop",
                );
            }
            known.insert(key.clone(), port.into_settings());
        }
        device.ports.insert(name.into(), known[&key].clone());
    }
    Ok(device)
}

/// The first class that matches counts, and what none matches is in group 0.
fn classify(config: &Config, policy: Option<&str>, port: &mut Port) -> Result<(), Error> {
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
    (port.dscp, port.pcp) = (
        Some(dscp.map(|group| group.unwrap_or(port.default_queue))),
        Some(cos.map(|group| group.unwrap_or(port.default_queue))),
    );
    Ok(())
}

/// Gives the MTU of the lossless class, or else of any.
fn network(
    config: &Config,
    policy: &str,
    port: &mut Port,
    account: &mut ImportAccount,
) -> Result<Option<u16>, Error> {
    let mut lossless = Vec::new();
    let mut mtus = Vec::new();
    for class in config.inner_sections(policy) {
        let group = group(config, class);
        let before = lossless.len();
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
                    pause_buffer(rest, &mut port.queues[usize::from(queue)])?;
                    lossless.push((queue, cos));
                }
                _ => return Ok(words[0] == "no"),
            }
            Ok(true)
        })?;
        mtus.extend(mtu.map(|mtu| (lossless.len() > before, mtu)));
    }
    port.lossless = Some(lossless);
    Ok(mtus.into_iter().max().map(|(_, mtu)| mtu))
}

fn pause_buffer(words: &[&str], queue: &mut serde_json::Value) -> Result<bool, String> {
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

fn queuing(
    config: &Config,
    policy: &str,
    port: &mut Port,
    units: &ThresholdUnits,
    account: &mut ImportAccount,
) -> Result<(), Error> {
    for (class, group) in config
        .inner_sections(policy)
        .into_iter()
        .filter_map(|class| Some((class, group(config, class)?)))
    {
        let queue = &mut port.queues[usize::from(group)];
        config.read(&[policy, class], |words| {
            match words {
                ["priority"] | ["priority", "level", _] => queue["strict"] = true.into(),
                ["bandwidth", .., "percent", share] => queue["weight"] = weight(share)?,
                ["random-detect", "minimum-threshold", ..] => {
                    queue[if words.contains(&"ecn") { "ecn" } else { "wred" }] = red_curve(units.thresholds(words)?, word_after(words, "drop-probability"))?;
                    if word_after(words, "weight").is_some_and(|weight| weight != "0") {
                        account.assume("thresholds on the queue's present depth, and not on the average that `weight` asks for");
                    }
                }
                ["pause", rest @ ..] => return pause_buffer(rest, queue),
                _ => return Ok(words[0] == "no"),
            }
            Ok(true)
        })?;
    }
    Ok(())
}
