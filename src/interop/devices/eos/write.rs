//! Edits an EOS configuration.

use indexmap::IndexSet;

use super::global::{Global, mmu_profile};
use super::syntax::{KBYTE, MAX_THRESHOLD_BYTES, MMU, WATCHDOG};
use crate::interop::devices::common::{Config, ConfigChange, QueueChange};
use crate::scenario::qos::Trust;
use crate::scenario::switch::{Watchdog, WatchdogAction};
use crate::scenario::values::Alpha;
use crate::units::Time;

pub(crate) fn skeleton(ports: &[String]) -> String {
    let ports = ports
        .iter()
        .map(|name| format!("interface {name}\n no switchport\n service-profile ROCELAB\n"));
    format!("qos profile ROCELAB\n qos trust dscp\n{}", String::from_iter(ports))
}

/// Sets the ports' line that begins with `prefix`, inside a queue's section if one is given.
///
/// The line goes in a port's QoS profile if only these ports use it and the port has no such line
/// of its own. Otherwise it goes in the port.
fn set_line(
    config: &mut Config,
    change: &ConfigChange,
    queue: Option<u8>,
    prefix: &str,
    line: Option<String>,
) {
    let section = |name: &str| format!("interface {name}");
    let profile_of = |config: &Config, name: &str| {
        config
            .read_value(&[&section(name)], "service-profile")
            .map(|name| format!("qos profile {name}"))
    };
    // A chip has either `tx-queue` or `uc-tx-queue`.
    let default_kind =
        if config.has_inner_section("uc-tx-queue") { "uc-tx-queue" } else { "tx-queue" };
    let queue_section = |config: &Config, section: &str| {
        queue.map(|queue| {
            ["uc-tx-queue", "tx-queue"]
                .map(|kind| format!("{kind} {queue}"))
                .into_iter()
                .find(|inner| config.has_section(&[section, inner]))
                .unwrap_or(format!("{default_kind} {queue}"))
        })
    };
    let interfaces = Vec::from_iter(
        config
            .section_names("interface")
            .into_iter()
            .map(|name| (name.to_owned(), profile_of(config, name))),
    );
    let mut sections = IndexSet::new();
    for (name, profile) in interfaces.iter().filter(|(name, _)| change.ports.contains(name)) {
        let interface = section(name);
        let queue = queue_section(config, &interface);
        let has_own_line = !config
            .peek_values(
                &Vec::from_iter([interface.as_str()].into_iter().chain(queue.as_deref())),
                prefix,
            )
            .is_empty();
        let is_exclusive = interfaces
            .iter()
            .all(|(other, bound)| bound != profile || change.ports.contains(other));
        sections
            .insert(profile.clone().filter(|_| is_exclusive && !has_own_line).unwrap_or(interface));
    }
    for section in sections {
        let queue = queue_section(config, &section);
        config.replace(
            &Vec::from_iter([section.as_str()].into_iter().chain(queue.as_deref())),
            prefix,
            line.as_slice(),
        );
    }
}

pub(crate) fn write(config: &mut Config, change: &ConfigChange, notes: &mut Vec<String>) {
    let ConfigChange { old, new, .. } = change;
    if old.mtu != new.mtu {
        write_mtu(config, change);
    }
    if old.trust != new.trust {
        let line = match new.trust {
            Trust::Dscp => "qos trust dscp",
            Trust::Pcp => "qos trust cos",
            _ => "no qos trust",
        };
        set_line(config, change, None, "qos trust", Some(line.into()));
    }
    write_maps(config, change);
    if old.watchdog != new.watchdog {
        write_watchdog(config, &new.watchdog, notes);
    }
    if change.enables_pfc() {
        let line = "priority-flow-control on";
        set_line(config, change, None, line, Some(line.into()));
    }
    for queue in change.queues() {
        write_queue(config, change, queue);
        write_queue_buffers(config, change, queue);
    }
    for (queue, percent) in change.changed_shares(|queue| !queue.new.strict.0) {
        let line = format!("bandwidth percent {percent}");
        set_line(config, change, Some(queue), "bandwidth percent", Some(line));
    }
}

fn write_mtu(config: &mut Config, change: &ConfigChange) {
    for name in &change.ports {
        let section = format!("interface {name}");
        let is_routed = config.peek_values(&[&section], "switchport").is_empty()
            && (!config.peek_values(&[&section], "no switchport").is_empty()
                || config.read_value(&[], "switchport default mode") == Some("routed"));
        let (prefix, headers) = if is_routed { ("mtu", 0) } else { ("l2 mtu", 22) };
        config.set(&[&section], prefix, Some(change.new.mtu.0.min(9214) + headers));
    }
}

fn write_watchdog(config: &mut Config, watchdog: &Watchdog, notes: &mut Vec<String>) {
    // The times are 0.01 to 60 s, in hundredths.
    let seconds = |time: Time| (time.as_us() / 1e4).round().clamp(1.0, 6000.0) / 100.0;
    if watchdog.enabled.0 && watchdog.action == WatchdogAction::Forward {
        notes.push(
            "the watchdog's action `forward` has no known EOS form, so the export has `drop`"
                .into(),
        );
    }
    let action = match watchdog.action {
        WatchdogAction::Drop | WatchdogAction::Forward => "drop",
        _ => "notify-only",
    };
    for (key, value) in [
        ("default timeout", seconds(watchdog.detection.0).to_string()),
        ("default recovery-time", seconds(watchdog.restoration.0).to_string()),
        ("action", action.into()),
    ] {
        config.set(&[], &format!("{WATCHDOG} {key}"), watchdog.enabled.0.then_some(value));
    }
}

/// Writes a queue's PFC, ECN, WRED and scheduling.
fn write_queue(config: &mut Config, change: &ConfigChange, queue: QueueChange) {
    let QueueChange { priority, queue, old, new } = queue;
    if old.pfc.enabled != new.pfc.enabled {
        let prefix = format!("priority-flow-control priority {priority}");
        let line = format!("{prefix} {}", if new.pfc.enabled.0 { "no-drop" } else { "drop" });
        set_line(config, change, None, &prefix, Some(line));
    }
    let mut set = |prefix, line| set_line(config, change, Some(queue), prefix, line);
    if old.ecn != new.ecn {
        let line = format!(
            "random-detect ecn {} max-mark-probability {} weight 0",
            change.format_thresholds([new.ecn.kmin, new.ecn.kmax], KBYTE, MAX_THRESHOLD_BYTES),
            new.ecn.pmax.whole_percent()
        );
        set("random-detect ecn minimum-threshold", new.ecn.enabled.0.then_some(line));
    }
    if old.wred != new.wred {
        let line = format!(
            "random-detect drop {} drop-probability {}",
            change.format_thresholds([new.wred.kmin, new.wred.kmax], KBYTE, MAX_THRESHOLD_BYTES),
            new.wred.pmax.whole_percent()
        );
        set("random-detect drop minimum-threshold", new.wred.enabled.0.then_some(line));
    }
    // Weighting a queue above a strict one would take that one's priority away.
    let is_over_strict = change.queues().any(|other| other.queue < queue && other.new.strict.0);
    if old.strict != new.strict && (new.strict.0 || !is_over_strict) {
        set("priority", Some(if new.strict.0 { "priority strict" } else { "no priority" }.into()));
    }
}

fn write_queue_buffers(config: &mut Config, change: &ConfigChange, queue: QueueChange) {
    let QueueChange { priority, queue, old, new } = queue;
    let factor = |alpha: Alpha| match alpha.nearest_exponent(-7, 3) {
        power if power < 0 => format!("1/{}", 1 << -power),
        power => (1 << power).to_string(),
    };
    if change.sets_shared_threshold(priority) && old.pfc.alpha != new.pfc.alpha {
        set_in_mmu_profile(config, "ingress threshold", Some(factor(new.pfc.alpha)));
    }
    if old.egress.alpha != new.egress.alpha {
        let prefix = format!("egress unicast queue {queue} threshold");
        set_in_mmu_profile(config, &prefix, new.egress.alpha.0.map(factor));
    }
    if old.egress.reserved != new.egress.reserved {
        let prefix = format!("egress unicast queue {queue} reserved");
        set_in_mmu_profile(
            config,
            &prefix,
            Some(format!("bytes {}", change.bytes(new.egress.reserved))),
        );
    }
}

/// Sets a value in the buffer profile that is applied, or else makes and applies one.
fn set_in_mmu_profile(config: &mut Config, prefix: &str, value: Option<String>) {
    let applied = mmu_profile(config).map(String::from);
    let section = format!("{MMU} {}", applied.as_deref().unwrap_or("ROCELAB"));
    config.set(&[&section], prefix, value);
    if applied.is_none() {
        config.edit(&[], vec![format!("{section} apply")], vec![format!("no {section} apply")]);
    }
}

/// Moves code points to a traffic class that leads to their new queue.
fn write_maps(config: &mut Config, change: &ConfigChange) {
    let Ok(global) = Global::read(config) else { return };
    for (kind, class_of, moves) in [
        ("dscp", &global.dscp[..], change.dscp_moves()),
        ("cos", &global.cos[..], change.pcp_moves()),
    ] {
        for (priority, code_points) in moves {
            let queue = change.queue_of[priority];
            let Some(class) = [queue]
                .into_iter()
                .chain(0..8)
                .find(|&class| global.queue[usize::from(class)] == queue)
            else {
                continue;
            };
            let line = |code_points: &[usize], class: u8| {
                format!(
                    "qos map {kind} {} to traffic-class {class}",
                    Vec::from_iter(code_points.iter().map(usize::to_string)).join(" ")
                )
            };
            let rollback = code_points
                .chunk_by(|&a, &b| class_of[a] == class_of[b])
                .map(|run| line(run, class_of[run[0]]));
            config.edit(&[], vec![line(&code_points, class)], rollback.collect());
        }
    }
}
