//! What each port of an NX-OS switch is set to.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::balancing::read_routing;
use super::policy::{bound_policy, qos_group};
use super::syntax::KBYTE;
use super::watchdog::PortWatchdog;
use crate::interop::devices::common::words::{
    ParseResult, ThresholdUnits, number, number_below, number_list, port_speed,
};
use crate::interop::devices::common::{
    Config, Hardware, ImportAccount, ImportedDevice, Options, Port, Understood, ethernet_ports,
    port_use, read_random_detect, weight,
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
    watchdog: Option<PortWatchdog>,
    rate: Option<Rate>,
}

pub(crate) fn read(
    config: &Config,
    hardware: &Hardware,
    account: &mut ImportAccount,
) -> Result<ImportedDevice, Error> {
    let mut device = ImportedDevice {
        port_use: port_use(config),
        routing: read_routing(config, account)?,
        ..ImportedDevice::default()
    };
    let mut ports = ethernet_ports(config);
    let has_ports = !ports.is_empty();
    if !has_ports {
        account.assume("ports with PFC on, the network-qos policy's MTU and the qos policy with the most classes, since it has no Ethernet interface");
        ports.push(("Ethernet1/1", Vec::new()));
    }
    account.assume("that a kbyte is 1024 bytes, which is unverified");
    account.assume("automatic headroom, where `pause buffer-size` does not give it");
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
    let largest_qos_policy = || {
        let names = (!has_ports).then(|| config.section_names("policy-map type qos"))?;
        let policies = names.iter().map(|name| format!("policy-map type qos {name}"));
        policies.max_by_key(|policy| (config.inner_sections(policy).len(), policy.clone()))
    };
    let policies = Policies {
        qos: bound("qos input").or_else(largest_qos_policy),
        network_qos: bound("network-qos"),
        queuing: ["queuing output", "queuing input"].map(bound),
    };
    let pfc_mode = if has_ports { "auto" } else { "on" };
    let mut lines = PortLines { policies, pfc_mode, mtu: None, watchdog: None, rate: None };
    for section in sections {
        config.read(&[section], |words| {
            match words {
                ["mtu", bytes] => lines.mtu = Some(number(bytes)?),
                ["speed", rest @ ..] => lines.rate = port_speed(rest),
                ["priority-flow-control", "mode", mode @ ("on" | "off" | "auto"), rest @ ..] => {
                    lines.pfc_mode = mode;
                    return Ok(Understood::all_but(rest));
                }
                ["priority-flow-control", "watch-dog-interval", "on", rest @ ..] => {
                    let options = Options::new(rest);
                    lines.watchdog = Some(PortWatchdog::new(&options)?);
                    return Ok(options.understood());
                }
                ["priority-flow-control", "watch-dog-interval", "off"] => lines.watchdog = None,
                ["flowcontrol", _, "off"] | ["switchport"] => {}
                _ => return Ok((words[0] == "no").into()),
            }
            Ok(Understood::Whole)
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
    let Policies { qos, network_qos, queuing: [output, input] } = &lines.policies;
    for policy in [qos, network_qos, output, input].into_iter().flatten() {
        if config.inner_sections(policy).is_empty() {
            account.assume(format!(
                "that `{policy}` is empty, since ports use it and the file does not define it"
            ));
        }
    }
    read_qos_policy(config, qos.as_deref(), &mut port, account)?;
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
    if let Some(watchdog) = lines.watchdog {
        watchdog.apply(config, &mut port, account)?;
    }
    Ok(port)
}

/// Reads the classification. The first class that matches counts, and a packet that none matches
/// is in `class-default`'s group, or else group 0.
fn read_qos_policy(
    config: &Config,
    policy: Option<&str>,
    port: &mut Port,
    account: &mut ImportAccount,
) -> Result<(), Error> {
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
        let section = &format!("class-map type qos {name}");
        if group.is_some() && name != "class-default" && !config.has_section(&[section]) {
            account.assume(format!(
                "that `{class}` matches nothing, since the file has no class-map for it"
            ));
        }
        if group.is_some() {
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
    if dscp.iter().any(Option::is_some) && cos.iter().any(Option::is_some) {
        account.assume("classification by DSCP alone, where a policy also has `match cos`");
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
                    let options = Options::new(rest);
                    let all = options.value("pfc-cos").map_or(Ok(Vec::new()), |cos| number_list(&[cos], 8))?;
                    let given = all.first().copied();
                    let Some((queue, cos)) = group.or(given).zip(given.or(group)) else {
                        return Ok(Understood::Nothing);
                    };
                    if all.len() > 1 {
                        account.assume(format!("that `{class}` pauses CoS {cos} alone, since a queue has one priority in the model"));
                    }
                    if group.is_none() {
                        account.assume(format!(
                            "that `{class}`, which has no class-map here, is qos-group {cos}"
                        ));
                    }
                    read_pause_buffer(&options, &mut port.queues[usize::from(queue)])?;
                    lossless.push((queue, cos));
                    options.flag("no-drop");
                    return Ok(options.understood());
                }
                _ => return Ok((words[0] == "no").into()),
            }
            Ok(Understood::Whole)
        })?;
        mtus.extend(mtu.map(|mtu| (lossless.len() > lossless_before, mtu)));
    }
    port.lossless = Some(lossless);
    Ok(mtus.into_iter().max().map(|(_, mtu)| mtu))
}

/// Reads the sizes on a `pause` line, if it has them.
fn read_pause_buffer(options: &Options, queue: &mut Value) -> ParseResult<()> {
    let [size, pause, resume] = match ["buffer-size", "pause-threshold", "resume-threshold"].map(|name| options.value(name)) {
        [Some(size), Some(pause), Some(resume)] => [size, pause, resume],
        [None, None, None] => return Ok(()),
        _ => return Err("the line lacks one of buffer-size, pause-threshold and resume-threshold; give the whole line".into()),
    };
    let size = number::<u64>(size)?;
    let pause = number::<u64>(pause)?;
    let resume = number::<u64>(resume)?;
    queue["pfc"] = json!({ "xoff": pause, "headroom": size.saturating_sub(pause), "xon": 0, "xon_offset": pause.saturating_sub(resume) });
    Ok(())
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
            let options = Options::new(&words[1..]);
            match words {
                ["priority"] | ["priority", "level", _] => queue["strict"] = true.into(),
                ["bandwidth", "percent", share] | ["bandwidth", "remaining", "percent", share] => {
                    queue["weight"] = weight(share)?
                }
                ["random-detect", "minimum-threshold", ..] => {
                    let key = if options.flag("ecn") { "ecn" } else { "wred" };
                    queue[key] = read_random_detect(&options, "drop-probability", units, account)?;
                    return Ok(options.understood());
                }
                ["pause", "buffer-size", ..] => {
                    read_pause_buffer(&options, queue)?;
                    return Ok(options.understood());
                }
                _ => return Ok((words[0] == "no").into()),
            }
            Ok(Understood::Whole)
        })?;
    }
    Ok(())
}
