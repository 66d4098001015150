//! Edits an NX-OS configuration.

use super::policy::{group, policy};
use super::syntax::SYSTEM;
use crate::interop::devices::common::words::format_ranges;
use crate::interop::devices::common::{Change, Config};
use crate::scenario::qos::Trust;
use crate::scenario::values::{Fraction, Space};

pub(crate) fn skeleton(ports: &[String]) -> String {
    ports.iter().map(|name| format!("interface {name}\n priority-flow-control mode on\n")).collect()
}

/// Puts a line in a queue's class of the ports' policy. Without a policy of the user's own, one is made and bound.
fn put(
    config: &mut Config,
    change: &Change,
    (kind, queue): (&str, u8),
    prefix: &str,
    line: Option<String>,
) {
    let own = format!("interface {}", change.ports[0]);
    let short = kind.split(' ').next().unwrap_or_default();
    let bound =
        policy(config, &[&own], kind).filter(|policy| !config.inner_sections(policy).is_empty());
    let name = config.unused_name(
        &format!("policy-map type {short}"),
        &format!("ROCELAB_{}", short.replace('-', "_").to_uppercase()),
    );
    let section = bound.clone().unwrap_or(format!("policy-map type {short} {name}"));
    let built_in = match (short, queue) {
        ("queuing", 0) => "c-out-8q-q-default".into(),
        ("queuing", _) => format!("c-out-8q-q{queue}"),
        (_, 0) => "c-8q-nq-default".into(),
        _ => format!("c-8q-nq{queue}"),
    };
    let pauses_it = |class: &str| {
        config
            .peek_values(&[&section, class], "pause pfc-cos")
            .contains(&queue.to_string().as_str())
    };
    let class = config.inner_sections(&section).into_iter().find(|class| {
        group(config, class).map_or_else(|| pauses_it(class), |group| group == queue)
    });
    let class = class.map_or(format!("class type {short} {built_in}"), String::from);
    config.replace(&[&section, &class], prefix, line.as_slice());
    if bound.is_none() && line.is_some() {
        config.set(&[SYSTEM], &format!("service-policy type {kind}"), Some(name));
    }
}

pub(crate) fn write(config: &mut Config, change: &Change) {
    let old = &change.old;
    let new = &change.new;
    let classes = (old.trust != new.trust
        || !change.dscp_moves().is_empty()
        || !change.pcp_moves().is_empty())
    .then(|| classes(config, change));
    let ms = |time: crate::units::Time| (time.as_us() / 1000.0).round();
    if new.watchdog.enabled.0 && old.watchdog != new.watchdog {
        let interval = ms(new.watchdog.detection.0).clamp(100.0, 1000.0);
        config.set(&[], "priority-flow-control watch-dog-interval", Some("on"));
        config.set(&[], "priority-flow-control watch-dog interval", Some(interval));
        config.set(
            &[],
            "priority-flow-control auto-restore multiplier",
            Some((ms(new.watchdog.restoration.0) / interval).round().clamp(1.0, 100.0)),
        );
    }
    let weights = change.weight_percentages();
    for (priority, queue, old, new) in change.queues() {
        let network = ("network-qos", queue);
        let queuing = ("queuing output", queue);
        if old.pfc != new.pfc {
            let buffer =
                new.pfc.xoff.map(|xoff| change.bytes(xoff)).map_or(String::new(), |pause| {
                    let resume = change
                        .bytes(new.pfc.xon)
                        .max(pause.saturating_sub(change.bytes(new.pfc.xon_offset)));
                    format!(
                        "buffer-size {} pause-threshold {pause} resume-threshold {resume} ",
                        pause + change.headroom(priority)
                    )
                });
            if old.pfc.enabled != new.pfc.enabled || old.pfc.xoff.or(new.pfc.xoff).is_some() {
                put(
                    config,
                    change,
                    network,
                    "pause",
                    new.pfc.enabled.0.then(|| format!("pause {buffer}pfc-cos {priority}")),
                );
            }
        }
        if new.pfc.enabled.0 && (!old.pfc.enabled.0 || change.old.mtu != change.new.mtu) {
            put(
                config,
                change,
                network,
                "mtu",
                Some(format!("mtu {}", change.new.mtu.0.min(9216))),
            );
        }
        if (&old.ecn, &old.wred) != (&new.ecn, &new.wred) {
            let line = |ends: [Space; 2], pmax: Fraction, mark| {
                format!(
                    "random-detect {} drop-probability {} weight 0{mark}",
                    change.format_thresholds(ends, 1024),
                    pmax.whole_percent()
                )
            };
            let marking =
                new.ecn.enabled.0.then(|| line([new.ecn.kmin, new.ecn.kmax], new.ecn.pmax, " ecn"));
            put(
                config,
                change,
                queuing,
                "random-detect",
                marking.or(new
                    .wred
                    .enabled
                    .0
                    .then(|| line([new.wred.kmin, new.wred.kmax], new.wred.pmax, ""))),
            );
        }
        if old.strict != new.strict || old.weight != new.weight {
            let level = 1 + change
                .queues()
                .filter(|(_, other, _, its)| *other > queue && its.strict.0)
                .count();
            // A class cannot have both, so the one that goes comes first.
            let mut lines = [
                ("priority", new.strict.0.then(|| format!("priority level {level}"))),
                (
                    "bandwidth",
                    (!new.strict.0)
                        .then(|| format!("bandwidth remaining percent {}", weights[priority])),
                ),
            ];
            lines.sort_by_key(|(_, line)| line.is_some());
            lines.into_iter().for_each(|(prefix, line)| put(config, change, queuing, prefix, line));
        }
    }
    for section in change.ports.iter().map(|name| format!("interface {name}")) {
        if old.mtu != new.mtu {
            config.set(&[&section], "mtu", Some(new.mtu.0.min(9216)));
        }
        if change.queues().any(|(_, _, old, new)| new.pfc.enabled.0 && !old.pfc.enabled.0) {
            config.set(&[&section], "priority-flow-control mode", Some("on"));
        }
        if old.watchdog.enabled != new.watchdog.enabled {
            config.set(
                &[&section],
                "priority-flow-control watch-dog-interval",
                new.watchdog.enabled.0.then_some("on"),
            );
        }
        classes
            .iter()
            .for_each(|name| config.set(&[&section], "service-policy type qos input", Some(name)));
    }
}

/// Makes a policy that classifies as the scenario does, and names it.
fn classes(config: &mut Config, change: &Change) -> String {
    let name = config.unused_name("policy-map type qos", "ROCELAB_QOS");
    let (kind, priorities) = if change.new.trust == Trust::Pcp {
        ("cos", change.pcp_priorities())
    } else {
        ("dscp", change.dscp_priorities())
    };
    let markings = |priority| {
        format_ranges((0..priorities.len()).filter(|&marking| priorities[marking] == priority))
    };
    let classes = Vec::from_iter(
        (0..8)
            .map(|priority| (change.queue_of[priority], markings(priority)))
            .filter(|(queue, markings)| *queue > 0 && !markings.is_empty()),
    );
    for (queue, markings) in &classes {
        config.set(
            &[&format!("class-map type qos {name}_{queue}")],
            &format!("match {kind}"),
            Some(markings),
        );
    }
    for (class, queue) in classes
        .iter()
        .map(|(queue, _)| (format!("class {name}_{queue}"), *queue))
        .chain([("class class-default".into(), 0)])
    {
        config.set(&[&format!("policy-map type qos {name}"), &class], "set qos-group", Some(queue));
    }
    name
}
