//! What each port of a Junos switch is set to.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::balancing::read_routing;
use super::bindings::{
    APPLIED_GROUPS, BoundProfiles, cos_section, interface_patterns, interface_sections,
};
use super::buffers::SharedBuffer;
use super::classes::{ForwardingClass, forwarding_classes};
use super::interfaces::{port_names, read_mtu, read_use};
use super::schedulers::read_schedulers;
use crate::interop::devices::common::words::{ParseResult, number, number_list};
use crate::interop::devices::common::{Config, Hardware, ImportAccount, ImportedDevice, Port};
use crate::scenario::Error;
use crate::scenario::qos::Trust;

/// Parses a code point in bits or by name. `count` is 64 for a DSCP and 8 for a PCP.
fn code_point(word: &str, count: u8) -> ParseResult<usize> {
    let bits = u8::from_str_radix(word, 2)
        .ok()
        .filter(|&point| word.len() == count.ilog2() as usize && point < count);
    let named = || {
        number_list(&[word], 64)
            .ok()?
            .first()
            .map(|dscp| if count == 8 { dscp / 8 } else { *dscp })
            .filter(|_| word.starts_with(char::is_alphabetic))
    };
    bits.or_else(named)
        .map(usize::from)
        .ok_or(format!("`{word}` is not a code point that is known here; write it in bits"))
}

pub(crate) fn read(
    config: &Config,
    hardware: &Hardware,
    account: &mut ImportAccount,
) -> Result<ImportedDevice, Error> {
    let classes = forwarding_classes(config)?;
    let patterns = interface_patterns(config);
    let mut device = ImportedDevice::default();
    let buffer = SharedBuffer::read(config, hardware)?;
    buffer.set_pools(hardware, &mut device.global, account);
    device.lossless_percent = buffer.lossless_percent();
    device.routing = read_routing(config, account)?;
    config.read_value(&[APPLIED_GROUPS], "");
    let mut ports = port_names(config);
    if ports.is_empty() {
        ports.insert("et-0/0/0");
        account.assume("ports like et-0/0/0, since it names none");
    }
    account.assume("automatic headroom, and that what no classifier names is in queue 0");
    // Most ports have the same profiles, and so the same settings but for the MTU.
    let mut cache = HashMap::new();
    for name in ports {
        let bound = BoundProfiles::of(config, &interface_sections(config, &patterns, name))?;
        if !cache.contains_key(&bound) {
            note_undefined(config, &bound, account);
            let mut port = Port::all_off();
            let classification = read_classifiers(config, &classes, &bound, &mut port)?;
            read_pfc(config, &classification, &bound, &mut port, account)?;
            read_schedulers(config, &classes, &bound, (&buffer, hardware), &mut port, account)?;
            if let Some(alpha) = buffer.pause_alpha {
                port.queues.iter_mut().for_each(|queue| queue["pfc"]["alpha"] = alpha.into());
            }
            cache.insert(bound.clone(), port);
        }
        let mut port = cache[&bound].clone();
        port.keys["mtu"] = read_mtu(config, name)?.into();
        device.ports.insert(name.into(), port.into_settings());
        device.port_use.insert(name.into(), read_use(config, name)?);
    }
    Ok(device)
}

/// Says which of a port's profiles the files lack, as they do if only a part was given.
fn note_undefined(config: &Config, bound: &BoundProfiles, account: &mut ImportAccount) {
    for (kind, name) in [
        ("classifiers dscp", bound.dscp),
        ("classifiers ieee-802.1", bound.pcp),
        ("scheduler-maps", bound.schedulers),
        ("congestion-notification-profile", bound.notification),
    ] {
        if let Some(name) = name.filter(|name| !config.has_section(&[&cos_section(kind, name)])) {
            account.assume(format!("that `{kind} {name}` is empty, since a port uses it and the files have no active line of it"));
        }
    }
}

/// The forwarding class of each code point.
struct Classification {
    dscp: [ForwardingClass; 64],
    pcp: [ForwardingClass; 8],
}

fn read_classifiers(
    config: &Config,
    classes: &IndexMap<&str, ForwardingClass>,
    bound: &BoundProfiles,
    port: &mut Port,
) -> Result<Classification, Error> {
    let unclassified = ForwardingClass { queue: 0, no_loss: false, priority: None };
    let class = |name: &str| classes.get(name).copied();
    let mut dscp = [unclassified; 64];
    let mut pcp = [0, 0, 0, 1, 2, 0, 3, 3].map(|index| {
        class(["best-effort", "fcoe", "no-loss", "network-control"][index]).unwrap_or(unclassified)
    });
    for (kind, name, map) in
        [("dscp", bound.dscp, &mut dscp[..]), ("ieee-802.1", bound.pcp, &mut pcp[..])]
    {
        let Some(name) = name else { continue };
        map.fill(unclassified);
        config.read(&[&cos_section(&format!("classifiers {kind}"), name)], |words| {
            let ["forwarding-class", name, "loss-priority", _, "code-points", point] = words else {
                return Ok(false);
            };
            let Some(class) = class(name) else { return Ok(false) };
            map[code_point(point, map.len() as u8)?] = class;
            Ok(true)
        })?;
    }
    port.set_trust(if bound.dscp.is_none() && bound.pcp.is_some() {
        Trust::Pcp
    } else {
        Trust::Dscp
    });
    port.dscp = Some(dscp.map(|class| class.queue));
    port.pcp = Some(pcp.map(|class| class.queue));
    Ok(Classification { dscp, pcp })
}

/// Reads the congestion-notification profile: the lossless queues and the watchdog.
fn read_pfc(
    config: &Config,
    Classification { dscp, pcp }: &Classification,
    bound: &BoundProfiles,
    port: &mut Port,
    account: &mut ImportAccount,
) -> Result<(), Error> {
    let mut lossless = Vec::new();
    let mut watchdog = None;
    let profile =
        cos_section("congestion-notification-profile", bound.notification.unwrap_or_default());
    config.read(&[&profile], |words| {
        match words {
            ["input", kind @ ("dscp" | "ieee-802.1"), "code-point", point, "pfc"] => {
                let point = code_point(point, if *kind == "dscp" { 64 } else { 8 })?;
                let (class, priority) = if *kind == "dscp" {
                    (dscp[point], dscp[point].priority)
                } else {
                    (pcp[point], Some(point as u8))
                };
                lossless.extend(
                    class.no_loss.then_some((class.queue, priority.unwrap_or(class.queue))),
                );
                return Ok(class.no_loss);
            }
            ["output", "ieee-802.1", "code-point", _, "flow-control-queue", _] => {}
            ["pfc-watchdog", rest @ ..] => {
                let [poll, detection, recovery] = watchdog.get_or_insert([100u16, 2, 200]);
                match rest {
                    ["poll-interval", ms] => *poll = number(ms)?,
                    ["detection", polls] => *detection = number(polls)?,
                    ["recovery", ms] => *recovery = number(ms)?,
                    _ => return Ok(matches!(rest, [] | ["watchdog-action", "drop"])),
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    })?;
    if let Some([poll, detection, recovery]) = watchdog.map(|values| values.map(f64::from)) {
        account.assume("a watchdog that drops after 2 polls of 100 ms and recovers after 200 ms, unless those are given; these are unverified");
        port.set_watchdog([poll * detection, recovery], "drop");
    }
    port.lossless = Some(lossless);
    Ok(())
}
