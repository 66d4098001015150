//! Edits an NVUE configuration.

use super::profile::profile;
use crate::interop::devices::common::{Change, Config};
use crate::scenario::qos::Trust;
use crate::scenario::values::Alpha;

const BUFFERS: &str = "qos advance-buffer-config default-global";

pub(crate) fn skeleton(ports: &[String]) -> String {
    let ports = ports.iter().map(|name| format!("nv set interface {name} link mtu 9216\n"));
    format!("nv set qos roce mode lossless\n{}", String::from_iter(ports))
}

fn alpha(alpha: Alpha) -> String {
    match alpha.nearest_exponent(-7, 6) {
        _ if alpha == Alpha::UNLIMITED => "alpha_infinity".into(),
        power if power < 0 => format!("alpha_1_{}", 1 << -power),
        power => format!("alpha_{}", 1 << power),
    }
}

fn state(is_on: bool) -> Option<&'static str> {
    Some(if is_on { "enable" } else { "disable" })
}

pub(crate) fn write(config: &mut Config, change: &Change) {
    let old = &change.old;
    let new = &change.new;
    let [mapping, pfc, congestion, scheduler] =
        ["mapping", "pfc", "congestion-control", "egress-scheduler"]
            .map(|feature| profile(config, &change.ports[0], feature));
    for section in change.ports.iter().map(|name| format!("interface {name}")) {
        if old.mtu != new.mtu {
            config.set(&[&section], "link mtu", Some(new.mtu.0.min(9216)));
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
    if old.trust != new.trust {
        config.set(
            &[&mapping],
            "trust",
            Some(
                [(Trust::Dscp, "l3"), (Trust::Pcp, "l2")]
                    .into_iter()
                    .find(|(trust, _)| *trust == new.trust)
                    .map_or("port", |(_, word)| word),
            ),
        );
    }
    let queue_mapping = |config: &mut Config, priority: usize| {
        config.set(
            &["qos egress-queue-mapping default-global"],
            &format!("switch-priority {priority} traffic-class"),
            Some(change.queue_of[priority]),
        )
    };
    for (kind, usual, moves) in [("dscp", 8, change.dscp_moves()), ("pcp", 1, change.pcp_moves())] {
        for (priority, markings) in moves {
            for marking in markings {
                config.set(
                    &[&mapping],
                    &format!("{kind} {marking} switch-priority"),
                    (marking / usual != priority).then_some(priority),
                );
            }
            queue_mapping(config, priority);
        }
    }
    if change.queues().any(|(_, _, old, new)| old.pfc.enabled != new.pfc.enabled) {
        let lossless =
            Vec::from_iter((0..8).filter(|&priority| new.queues[priority].pfc.enabled.0));
        config.replace(
            &[&pfc],
            "switch-priority",
            &Vec::from_iter(lossless.iter().map(|priority| format!("switch-priority {priority}"))),
        );
        ["tx", "rx"]
            .iter()
            .for_each(|way| config.set(&[&pfc], way, state(false).filter(|_| lossless.is_empty())));
        lossless.into_iter().for_each(|priority| queue_mapping(config, priority));
    }
    let weights = change.weight_percentages();
    for (priority, queue, old, new) in change.queues() {
        let key = |name: &str| format!("traffic-class {queue} {name}");
        if change.sets_shared_threshold(priority)
            && (old.pfc.alpha, old.pfc.xoff) != (new.pfc.alpha, new.pfc.xoff)
        {
            config.set(
                &[BUFFERS],
                "ingress-lossless-buffer shared-alpha",
                new.pfc.xoff.is_none().then(|| alpha(new.pfc.alpha)),
            );
            config.set(
                &[BUFFERS],
                "ingress-lossless-buffer shared-bytes",
                new.pfc.xoff.map(|xoff| change.bytes(xoff)),
            );
        }
        if new.pfc.enabled.0 && old.pfc.headroom != new.pfc.headroom {
            let threshold = config
                .read_value(&[&pfc], "xoff-threshold")
                .and_then(|bytes| bytes.parse::<u32>().ok())
                .map_or(0, u64::from);
            config.set(
                &[&pfc],
                "port-buffer",
                new.pfc.headroom.0.map(|headroom| threshold + change.bytes(headroom)),
            );
        }
        if new.pfc.enabled.0 && old.pfc.xon != new.pfc.xon {
            config.set(&[&pfc], "xon-threshold", Some(change.bytes(new.pfc.xon)));
        }
        if !new.pfc.enabled.0 && old.egress.alpha != new.egress.alpha {
            config.set(
                &[BUFFERS],
                &format!("egress-lossy-buffer {}", key("shared-alpha")),
                new.egress.alpha.0.map(alpha),
            );
        }
        let ramp =
            |own: &crate::scenario::switch::Queue| match (own.ecn.enabled.0, own.wred.enabled.0) {
                (true, _) => [
                    change.bytes(own.ecn.kmin),
                    change.bytes(own.ecn.kmax),
                    own.ecn.pmax.whole_percent(),
                ]
                .map(Some),
                (_, true) => [
                    change.bytes(own.wred.kmin),
                    change.bytes(own.wred.kmax),
                    own.wred.pmax.whole_percent(),
                ]
                .map(Some),
                _ => [None; 3],
            };
        for ((name, was), now) in ["min-threshold", "max-threshold", "probability"]
            .into_iter()
            .zip(ramp(old))
            .zip(ramp(new))
        {
            if now.is_some() && was != now {
                config.set(&[&congestion], &key(name), now);
            }
        }
        for (name, was, now) in
            [("ecn", old.ecn.enabled, new.ecn.enabled), ("red", old.wred.enabled, new.wred.enabled)]
        {
            if was != now {
                config.set(&[&congestion], &key(name), state(now.0));
            }
        }
        if old.strict != new.strict {
            config.set(
                &[&scheduler],
                &key("mode"),
                Some(if new.strict.0 { "strict" } else { "dwrr" }),
            );
        }
        if old.weight != new.weight {
            config.set(&[&scheduler], &key("bw-percent"), Some(weights[priority]));
        }
    }
}
