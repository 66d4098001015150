//! What each port of a Junos switch is set to.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::bindings::{COS, bindings, fits, patterns, section};
use crate::interop::devices::common::words::{
    ParseResult, number, number_below, number_list, word_after,
};
use crate::interop::devices::common::{
    Config, Device, Hardware, ImportAccount, Port, red_curve, weight,
};
use crate::scenario::Error;
use crate::scenario::qos::Trust;

#[derive(Debug, Clone, Copy)]
pub(super) struct Class {
    pub queue: u8,
    pub no_loss: bool,
    priority: Option<u8>,
}

/// What a port has bound: its classifiers by DSCP and PCP, its scheduler map, and its profile of PFC.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Bound<'a> {
    pub dscp: Option<&'a str>,
    pub pcp: Option<&'a str>,
    pub schedulers: Option<&'a str>,
    pub notification: Option<&'a str>,
}

/// Those for unicast, the user's own first.
pub(super) fn classes(config: &Config) -> Result<IndexMap<&str, Class>, Error> {
    let mut classes = IndexMap::<&str, Class>::new();
    config.read(&[&format!("{COS} forwarding-classes")], |words| {
        let (name, queue) = match words {
            ["class", name, rest @ ..] => (*name, word_after(rest, "queue-num")),
            ["queue", queue, name, ..] => (*name, Some(*queue)),
            _ => return Ok(false),
        };
        let class =
            classes.entry(name).or_insert(Class { queue: u8::MAX, no_loss: false, priority: None });
        class.queue = queue.map_or(Ok(class.queue), number)?;
        class.no_loss |= words[2..].contains(&"no-loss");
        class.priority = word_after(words, "pfc-priority")
            .map(|priority| number_below(priority, 8))
            .transpose()?
            .or(class.priority);
        Ok(class.queue < 8 || queue.is_none())
    })?;
    for (name, queue, no_loss) in [
        ("best-effort", 0, false),
        ("fcoe", 3, true),
        ("no-loss", 4, true),
        ("network-control", 7, false),
    ] {
        let class = classes.entry(name).or_insert(Class { queue, no_loss, priority: None });
        class.queue = if class.queue == u8::MAX { queue } else { class.queue };
    }
    classes.retain(|_, class| class.queue < 8);
    Ok(classes)
}

impl<'a> Bound<'a> {
    pub fn of(config: &'a Config, sections: &[String]) -> Result<Self, Error> {
        let mut bound = Self::default();
        for section in sections {
            config.read(&[section], |words| {
                match if words[0] == "unit" { words.get(2..).unwrap_or_default() } else { words } {
                    ["classifiers", "dscp", name] => bound.dscp = Some(name),
                    ["classifiers", "ieee-802.1", name] => bound.pcp = Some(name),
                    ["scheduler-map", name] => bound.schedulers = Some(name),
                    ["congestion-notification-profile", name] => bound.notification = Some(name),
                    _ => return Ok(false),
                }
                Ok(true)
            })?;
        }
        Ok(bound)
    }
}

/// The bytes that are 100% of a drop profile's fill level.
pub(super) fn full_level(config: &Config, hardware: &Hardware, no_loss: bool) -> ParseResult<f64> {
    let share = config.read_value(
        &[&format!("{COS} shared-buffer")],
        &format!("egress buffer-partition {} percent", if no_loss { "lossless" } else { "lossy" }),
    );
    let share = share.map_or(Ok(100), number::<u8>)?;
    Ok(hardware.cell_and_buffer_bytes("a fill level in percent")?.1 as f64
        * f64::from(if share == 0 { 100 } else { share })
        / 100.0)
}

fn alpha(threshold: &str) -> ParseResult<Value> {
    Ok(2f64.powi(i32::from(number_below(threshold, 11)?) - 7).into())
}

fn code_point(word: &str, markings: u8) -> ParseResult<usize> {
    let bits = u8::from_str_radix(word, 2)
        .ok()
        .filter(|&point| word.len() == markings.ilog2() as usize && point < markings);
    let named = || {
        number_list(&[word], 64)
            .ok()?
            .first()
            .map(|dscp| if markings == 8 { dscp / 8 } else { *dscp })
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
) -> Result<Device, Error> {
    let classes = classes(config)?;
    let patterns = patterns(config);
    let mut device = Device::default();
    let mut pause_alpha = None;
    config.read(&[&format!("{COS} shared-buffer")], |words| {
        let ["ingress", "buffer-partition", part, key, value] = words else { return Ok(false) };
        match (*part, *key) {
            ("lossless", "dynamic-threshold") => pause_alpha = Some(alpha(value)?),
            ("lossless" | "lossless-headroom", "percent") if *value != "0" => {
                let key = if *part == "lossless" { "shared_pool" } else { "headroom_pool" };
                device.global["buffer"][key] = (hardware.cell_and_buffer_bytes("a buffer partition in percent")?.1 * u64::from(number_below(value, 101)?) / 100).into();
            }
            _ => return Ok(false),
        }
        account.assume("that ingress partitions are shares of the chip's whole buffer, and that a dynamic threshold n is an alpha of 2^(n-7); both are unverified");
        Ok(true)
    })?;
    let all = config.section_names("interfaces");
    let named = all.iter().copied().chain(config.section_names(&format!("{COS} interfaces")));
    let is_port = |name: &&str| {
        name.get(2..3) == Some("-")
            && !name.contains(['*', ' '])
            && config.read_value(&[&format!("interfaces {name}")], "number-of-sub-ports").is_none()
    };
    let mut ports = indexmap::IndexSet::<&str>::from_iter(named.filter(is_port));
    if ports.is_empty() {
        ports.insert("et-0/0/0");
        account.assume("ports like et-0/0/0, since it names none");
    }
    account.assume("automatic headroom, and that what no classifier names is in queue 0");
    let templates = Vec::from_iter(all.iter().copied().filter(|name| name.contains('*')).take(64));
    let mut known = std::collections::HashMap::new();
    for name in ports {
        let bound = Bound::of(config, &bindings(config, &patterns, name))?;
        if !known.contains_key(&bound) {
            let mut port = port(config, &classes, &bound, hardware, account)?;
            pause_alpha.iter().for_each(|alpha| {
                port.queues.iter_mut().for_each(|queue| queue["pfc"]["alpha"] = alpha.clone())
            });
            known.insert(bound.clone(), port);
        }
        let (mut port, mut media, mut ip): (Port, _, _) = (known[&bound].clone(), 1514, u16::MAX);
        let bundle = config.read_value(&[&format!("interfaces {name}")], "ether-options 802.3ad");
        for own in templates
            .iter()
            .copied()
            .filter(|pattern| fits(pattern, name))
            .chain(bundle)
            .chain([name])
        {
            config.read(&[&format!("interfaces {own}")], |words| {
                match words {
                    ["mtu", bytes] => media = number::<u16>(bytes)?,
                    ["unit", _, "family", "inet", "mtu", bytes] => ip = number(bytes)?,
                    _ => return Ok(false),
                }
                Ok(true)
            })?;
        }
        port.keys["mtu"] = ip.min(media.saturating_sub(14)).into();
        device.ports.insert(name.into(), port.into_settings());
    }
    Ok(device)
}

fn port(
    config: &Config,
    classes: &IndexMap<&str, Class>,
    bound: &Bound,
    hardware: &Hardware,
    account: &mut ImportAccount,
) -> Result<Port, Error> {
    let mut port = Port::all_off();
    let plain = Class { queue: 0, no_loss: false, priority: None };
    let class = |name: &str| classes.get(name).copied();
    let mut dscp = [plain; 64];
    let mut pcp = [0, 0, 0, 1, 2, 0, 3, 3].map(|index| {
        class(["best-effort", "fcoe", "no-loss", "network-control"][index]).unwrap_or(plain)
    });
    for (kind, name, map) in
        [("dscp", bound.dscp, &mut dscp[..]), ("ieee-802.1", bound.pcp, &mut pcp[..])]
    {
        let Some(name) = name else { continue };
        map.fill(plain);
        config.read(&[&section(&format!("classifiers {kind}"), name)], |words| {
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
    (port.dscp, port.pcp) =
        (Some(dscp.map(|class| class.queue)), Some(pcp.map(|class| class.queue)));
    let mut lossless = Vec::new();
    let mut watchdog = None;
    config.read(
        &[&section("congestion-notification-profile", bound.notification.unwrap_or_default())],
        |words| {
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
        },
    )?;
    if let Some([poll, detection, recovery]) = watchdog.map(|all| all.map(f64::from)) {
        account.assume("a watchdog that drops after 2 polls of 100 ms and recovers after 200 ms, unless those are given; these are unverified");
        port.set_watchdog([poll * detection, recovery], "drop");
    }
    port.lossless = Some(lossless);
    let mut schedulers = Vec::new();
    config.read(&[&section("scheduler-maps", bound.schedulers.unwrap_or_default())], |words| {
        let ["forwarding-class", name, "scheduler", scheduler] = words else { return Ok(false) };
        schedulers.extend(class(name).map(|class| (class, *scheduler)));
        Ok(class(name).is_some())
    })?;
    for (class, scheduler) in schedulers {
        let queue = &mut port.queues[usize::from(class.queue)];
        let own = section("schedulers", scheduler);
        let kind = if config.read_value(&[&own], "explicit-congestion-notification").is_some() {
            "ecn"
        } else {
            "wred"
        };
        let mut profile = None;
        config.read(&[&own], |words| {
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
            queue[kind] = drop_profile(
                config,
                name,
                &|| full_level(config, hardware, class.no_loss),
                account,
            )?;
        }
    }
    Ok(port)
}

fn drop_profile(
    config: &Config,
    name: &str,
    full_level: &dyn Fn() -> ParseResult<f64>,
    account: &mut ImportAccount,
) -> Result<Value, Error> {
    let mut levels = Vec::new();
    let mut chances = Vec::new();
    let mut full = 0.0;
    let mut found = json!({ "enabled": false });
    config.read(&[&section("drop-profiles", name)], |words| {
        levels.extend(
            word_after(words, "fill-level").map(|level| number_below(level, 101)).transpose()?,
        );
        chances.extend(
            word_after(words, "drop-probability")
                .map(|chance| number_below(chance, 101))
                .transpose()?,
        );
        full = full_level()?;
        if let Some(last) = levels.len().min(chances.len()).checked_sub(1) {
            let first = chances[..=last].iter().rposition(|&chance| chance == 0).unwrap_or(0);
            found = red_curve(
                [levels[first], levels[last]]
                    .map(|level| (full * f64::from(level) / 100.0).round() as u64),
                Some(&chances[last].to_string()),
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
    Ok(found)
}
