//! Edits an NVUE configuration.

use super::profile::{BUFFERS, QUEUE_MAPPING, bonds, profile_section};
use super::roce::RoceMode;
use crate::interop::devices::common::{ActiveCurve, Config, ConfigChange, Hardware, QueueChange};
use crate::interop::devices::shares::changed_percentages;
use crate::scenario::Error;
use crate::scenario::qos::Trust;
use crate::scenario::values::Alpha;

pub(crate) fn skeleton(ports: &[String]) -> String {
    let ports = ports.iter().map(|name| format!("nv set interface {name} link mtu 9216\n"));
    format!("nv set qos roce mode lossless\n{}", String::from_iter(ports))
}

fn alpha_word(alpha: Alpha) -> String {
    match alpha.nearest_exponent(-7, 6) {
        _ if alpha == Alpha::UNLIMITED => "alpha_infinity".into(),
        power if power < 0 => format!("alpha_1_{}", 1 << -power),
        power => format!("alpha_{}", 1 << power),
    }
}

fn state_word(is_on: bool) -> &'static str {
    if is_on { "enable" } else { "disable" }
}

pub(crate) fn write(
    config: &mut Config,
    change: &ConfigChange,
    hardware: &Hardware,
    notes: &mut Vec<String>,
) -> Result<(), Error> {
    let port = &change.ports[0];
    let bond = bonds(config).remove(port);
    let [mapping, pfc, congestion, scheduler] =
        ["mapping", "pfc", "congestion-control", "egress-scheduler"]
            .map(|feature| profile_section(config, port, bond.as_deref(), feature));
    RoceMode::read(config)?.write_pool(config, change, hardware);
    write_interfaces(config, change);
    write_mapping(config, change, &mapping);
    if change.toggles_pfc() {
        write_lossless_priorities(config, change, &pfc);
    }
    for queue in change.queues() {
        write_buffers(config, change, queue, &pfc, notes);
        write_congestion_control(config, change, queue, &congestion);
        write_scheduler(config, change, queue, &scheduler);
    }
    Ok(())
}

/// Writes the MTU and the watchdog.
fn write_interfaces(config: &mut Config, change: &ConfigChange) {
    let ConfigChange { old, new, .. } = change;
    let bonds = bonds(config);
    for name in &change.ports {
        let section = format!("interface {name}");
        if old.mtu != new.mtu {
            // A bond's members have its MTU.
            let has_own = !config.peek_values(&[&section], "link mtu").is_empty();
            let bond = bonds.get(name).map(|bond| format!("interface {bond}"));
            for owner in bond.iter().chain((has_own || bond.is_none()).then_some(&section)) {
                config.set(&[owner], "link mtu", Some(new.mtu.0.clamp(552, 9216)));
            }
        }
        if old.watchdog.enabled != new.watchdog.enabled {
            config.set(
                &[&section],
                "qos pfc-watchdog",
                new.watchdog.enabled.0.then_some("state enable"),
            );
        }
    }
    if new.watchdog.enabled.0 && old.watchdog != new.watchdog {
        let [detection, poll] = [new.watchdog.detection, new.watchdog.restoration]
            .map(|time| (time.0.as_us() / 1000.0).round().clamp(100.0, 5000.0));
        config.set(&["qos pfc-watchdog"], "polling-interval", Some(poll));
        config.set(&["qos pfc-watchdog"], "robustness", Some((detection / poll).round().max(1.0)));
    }
}

/// Writes the trust mode, and the switch priority of each code point that moves.
fn write_mapping(config: &mut Config, change: &ConfigChange, profile: &str) {
    if change.old.trust != change.new.trust {
        let word = match change.new.trust {
            Trust::Dscp => "l3",
            Trust::Pcp => "l2",
            _ => "port",
        };
        config.set(&[profile], "trust", Some(word));
    }
    for (kind, per_priority, moves) in
        [("dscp", 8, change.dscp_moves()), ("pcp", 1, change.pcp_moves())]
    {
        for (priority, code_points) in moves {
            for point in code_points {
                let unless_default = (point / per_priority != priority).then_some(priority);
                config.set(&[profile], &format!("{kind} {point} switch-priority"), unless_default);
            }
            write_queue_mapping(config, change, priority);
        }
    }
}

fn write_queue_mapping(config: &mut Config, change: &ConfigChange, priority: usize) {
    let prefix = format!("switch-priority {priority} traffic-class");
    config.set(&[QUEUE_MAPPING], &prefix, Some(change.queue_of[priority]));
}

fn write_lossless_priorities(config: &mut Config, change: &ConfigChange, profile: &str) {
    let lossless = change.lossless_priorities();
    let lines =
        Vec::from_iter(lossless.iter().map(|priority| format!("switch-priority {priority}")));
    config.replace(&[profile], "switch-priority", &lines);
    for direction in ["tx", "rx"] {
        config.set(&[profile], direction, lossless.is_empty().then_some(state_word(false)));
    }
    for priority in lossless {
        write_queue_mapping(config, change, priority);
    }
}

fn write_buffers(
    config: &mut Config,
    change: &ConfigChange,
    queue: QueueChange,
    pfc_profile: &str,
    notes: &mut Vec<String>,
) {
    let QueueChange { priority, queue, old, new } = queue;
    if change.sets_shared_threshold(priority)
        && (old.pfc.alpha, old.pfc.xoff) != (new.pfc.alpha, new.pfc.xoff)
    {
        config.set(
            &[BUFFERS],
            "ingress-lossless-buffer shared-alpha",
            new.pfc.xoff.is_none().then(|| alpha_word(new.pfc.alpha)),
        );
        config.set(
            &[BUFFERS],
            "ingress-lossless-buffer shared-bytes",
            new.pfc.xoff.map(|xoff| change.bytes(xoff)),
        );
    }
    if new.pfc.enabled.0 && old.pfc.headroom != new.pfc.headroom {
        let given = config.peek_values(&[pfc_profile], "xoff-threshold").pop();
        let given = given.and_then(|bytes| bytes.parse::<u32>().ok()).map(u64::from);
        let threshold = given.unwrap_or(change.bytes(new.pfc.xon) + change.new.mtu.0);
        if given.is_none() && new.pfc.headroom.0.is_some() {
            notes.push(format!("NVUE gives headroom as `port-buffer` less `xoff-threshold`, so the threshold, which the device chose until now, is set to {threshold} bytes: XON and one packet"));
            config.set(&[pfc_profile], "xoff-threshold", Some(threshold));
        }
        let size = new.pfc.headroom.0.map(|headroom| threshold + change.bytes(headroom));
        config.set(&[pfc_profile], "port-buffer", size);
    }
    if new.pfc.enabled.0 && old.pfc.xon != new.pfc.xon {
        config.set(&[pfc_profile], "xon-threshold", Some(change.bytes(new.pfc.xon)));
    }
    if !new.pfc.enabled.0 && old.egress.alpha != new.egress.alpha {
        let prefix = format!("egress-lossy-buffer traffic-class {queue} shared-alpha");
        config.set(&[BUFFERS], &prefix, new.egress.alpha.0.map(alpha_word));
    }
}

fn write_congestion_control(
    config: &mut Config,
    change: &ConfigChange,
    queue: QueueChange,
    profile: &str,
) {
    let QueueChange { queue, old, new, .. } = queue;
    let key = |name: &str| format!("traffic-class {queue} {name}");
    let [old_values, new_values] = [old, new].map(|settings| {
        ActiveCurve::of(settings).map_or([None; 3], |curve| {
            let [kmin, kmax] = curve.thresholds.map(|threshold| change.bytes(threshold));
            [kmin, kmax, curve.pmax_percent].map(Some)
        })
    });
    for (index, name) in ["min-threshold", "max-threshold", "probability"].into_iter().enumerate() {
        if new_values[index].is_some() && old_values[index] != new_values[index] {
            config.set(&[profile], &key(name), new_values[index]);
        }
    }
    if old.ecn.enabled != new.ecn.enabled {
        config.set(&[profile], &key("ecn"), Some(state_word(new.ecn.enabled.0)));
    }
    if old.wred.enabled != new.wred.enabled {
        config.set(&[profile], &key("red"), Some(state_word(new.wred.enabled.0)));
    }
}

fn write_scheduler(config: &mut Config, change: &ConfigChange, queue: QueueChange, profile: &str) {
    let QueueChange { priority, queue, old, new } = queue;
    let key = |name: &str| format!("traffic-class {queue} {name}");
    if old.strict != new.strict {
        config.set(&[profile], &key("mode"), Some(if new.strict.0 { "strict" } else { "dwrr" }));
    }
    if let Some(percent) = changed_percentages(change)[priority] {
        config.set(&[profile], &key("bw-percent"), Some(percent));
    }
}
