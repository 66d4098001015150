//! What each port of a Junos switch is set to.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::bindings::{
    BoundProfiles, COS, cos_section, interface_patterns, interface_sections, matches_pattern,
};
use super::classes::{ForwardingClass, forwarding_classes, full_fill_bytes};
use crate::interop::devices::common::words::{
    ParseResult, number, number_below, number_list, word_after,
};
use crate::interop::devices::common::{
    Config, Hardware, ImportAccount, ImportedDevice, Port, red_curve, weight,
};
use crate::scenario::Error;
use crate::scenario::qos::Trust;

/// The alpha of a `dynamic-threshold`.
fn alpha(threshold: &str) -> ParseResult<Value> {
    Ok(2f64.powi(i32::from(number_below(threshold, 11)?) - 7).into())
}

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
    let pause_alpha = read_ingress_buffer(config, hardware, &mut device.global, account)?;
    let interfaces = config.section_names("interfaces");
    let named =
        interfaces.iter().copied().chain(config.section_names(&format!("{COS} interfaces")));
    let is_port = |name: &&str| {
        name.get(2..3) == Some("-")
            && !name.contains(['*', ' '])
            && config.read_value(&[&format!("interfaces {name}")], "number-of-sub-ports").is_none()
    };
    let mut ports = IndexSet::<&str>::from_iter(named.filter(is_port));
    if ports.is_empty() {
        ports.insert("et-0/0/0");
        account.assume("ports like et-0/0/0, since it names none");
    }
    account.assume("automatic headroom, and that what no classifier names is in queue 0");
    let templates =
        Vec::from_iter(interfaces.iter().copied().filter(|name| name.contains('*')).take(64));
    // Most ports have the same profiles, and so the same settings but for the MTU.
    let mut cache = HashMap::new();
    for name in ports {
        let bound = BoundProfiles::of(config, &interface_sections(config, &patterns, name))?;
        if !cache.contains_key(&bound) {
            let mut port = Port::all_off();
            let classification = read_classifiers(config, &classes, &bound, &mut port)?;
            read_pfc(config, &classification, &bound, &mut port, account)?;
            read_schedulers(config, &classes, &bound, hardware, &mut port, account)?;
            if let Some(alpha) = &pause_alpha {
                port.queues.iter_mut().for_each(|queue| queue["pfc"]["alpha"] = alpha.clone());
            }
            cache.insert(bound.clone(), port);
        }
        let mut port = cache[&bound].clone();
        port.keys["mtu"] = read_mtu(config, &templates, name)?.into();
        device.ports.insert(name.into(), port.into_settings());
    }
    Ok(device)
}

/// Puts the ingress pools' sizes in `switch`. Returns the alpha of lossless traffic, if it is
/// given.
fn read_ingress_buffer(
    config: &Config,
    hardware: &Hardware,
    switch: &mut Value,
    account: &mut ImportAccount,
) -> Result<Option<Value>, Error> {
    let mut pause_alpha = None;
    config.read(&[&format!("{COS} shared-buffer")], |words| {
        let ["ingress", "buffer-partition", partition, key, value] = words else { return Ok(false) };
        match (*partition, *key) {
            ("lossless", "dynamic-threshold") => pause_alpha = Some(alpha(value)?),
            ("lossless" | "lossless-headroom", "percent") if *value != "0" => {
                let key = if *partition == "lossless" { "shared_pool" } else { "headroom_pool" };
                let (_, buffer) = hardware.cell_and_buffer_bytes("a buffer partition in percent")?;
                switch["buffer"][key] = (buffer * u64::from(number_below(value, 101)?) / 100).into();
            }
            _ => return Ok(false),
        }
        account.assume("that ingress partitions are shares of the chip's whole buffer, and that a dynamic threshold n is an alpha of 2^(n-7); both are unverified");
        Ok(true)
    })?;
    Ok(pause_alpha)
}

/// A port's IP MTU, from the wildcard `templates` that match it, its bundle and its own lines.
fn read_mtu(config: &Config, templates: &[&str], port: &str) -> Result<u16, Error> {
    let mut media_mtu = 1514u16;
    let mut ip_mtu = u16::MAX;
    let bundle = config.read_value(&[&format!("interfaces {port}")], "ether-options 802.3ad");
    let matching = templates.iter().copied().filter(|pattern| matches_pattern(pattern, port));
    for name in matching.chain(bundle).chain([port]) {
        config.read(&[&format!("interfaces {name}")], |words| {
            match words {
                ["mtu", bytes] => media_mtu = number(bytes)?,
                ["unit", _, "family", "inet", "mtu", bytes] => ip_mtu = number(bytes)?,
                _ => return Ok(false),
            }
            Ok(true)
        })?;
    }
    Ok(ip_mtu.min(media_mtu.saturating_sub(14)))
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

/// Reads each queue's scheduler: its scheduling, its alpha, and its ECN or WRED.
fn read_schedulers(
    config: &Config,
    classes: &IndexMap<&str, ForwardingClass>,
    bound: &BoundProfiles,
    hardware: &Hardware,
    port: &mut Port,
    account: &mut ImportAccount,
) -> Result<(), Error> {
    let mut schedulers = Vec::new();
    config.read(
        &[&cos_section("scheduler-maps", bound.schedulers.unwrap_or_default())],
        |words| {
            let ["forwarding-class", name, "scheduler", scheduler] = words else {
                return Ok(false);
            };
            let Some(class) = classes.get(name) else { return Ok(false) };
            schedulers.push((class, *scheduler));
            Ok(true)
        },
    )?;
    for (class, scheduler) in schedulers {
        let queue = &mut port.queues[usize::from(class.queue)];
        let section = cos_section("schedulers", scheduler);
        let has_ecn = config.read_value(&[&section], "explicit-congestion-notification").is_some();
        let mut profile = None;
        config.read(&[&section], |words| {
            match words {
                ["priority", level] => queue["strict"] = level.starts_with("strict").into(),
                ["transmit-rate" | "excess-rate", "percent", share] => {
                    queue["weight"] = weight(share)?
                }
                ["buffer-dynamic-threshold", threshold] => {
                    queue["egress"]["alpha"] = alpha(threshold)?
                }
                ["drop-profile-map", "loss-priority", "any" | "low", .., "drop-profile", name] => {
                    profile = Some(*name)
                }
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        if let Some(name) = profile {
            let full_fill_bytes = || full_fill_bytes(config, hardware, class.no_loss);
            queue[if has_ecn { "ecn" } else { "wred" }] =
                read_drop_profile(config, name, &full_fill_bytes, account)?;
        }
    }
    Ok(())
}

/// The keys of `ecn` or `wred` for a drop profile.
fn read_drop_profile(
    config: &Config,
    name: &str,
    full_fill_bytes: &dyn Fn() -> ParseResult<f64>,
    account: &mut ImportAccount,
) -> Result<Value, Error> {
    let mut levels = Vec::new();
    let mut probabilities = Vec::new();
    let mut full = 0.0;
    let mut curve = json!({ "enabled": false });
    config.read(&[&cos_section("drop-profiles", name)], |words| {
        levels.extend(
            word_after(words, "fill-level").map(|level| number_below(level, 101)).transpose()?,
        );
        probabilities.extend(
            word_after(words, "drop-probability")
                .map(|probability| number_below(probability, 101))
                .transpose()?,
        );
        full = full_fill_bytes()?;
        if let Some(last) = levels.len().min(probabilities.len()).checked_sub(1) {
            let first = probabilities[..=last]
                .iter()
                .rposition(|&probability| probability == 0)
                .unwrap_or(0);
            curve = red_curve(
                [levels[first], levels[last]]
                    .map(|level| (full * f64::from(level) / 100.0).round() as u64),
                Some(&probabilities[last].to_string()),
            )?;
        }
        Ok(true)
    })?;
    account.assume("that a fill level is a share of the egress partition, or of the chip's whole buffer where none is given; this is unverified");
    if levels.len() > 2 {
        account.assume(format!(
            "one straight line for the drop profile {name}, from its last point at 0% to its end"
        ));
    }
    Ok(curve)
}
