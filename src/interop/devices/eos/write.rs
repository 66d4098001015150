//! Edits an EOS configuration.

use super::read::{Global, mmu_profile};
use super::syntax::{MMU, WATCHDOG};
use crate::interop::devices::common::{Change, Config};
use crate::scenario::qos::Trust;
use crate::scenario::switch::WatchdogAction;
use crate::scenario::values::Alpha;

pub(crate) fn skeleton(ports: &[String]) -> String {
    let ports = ports
        .iter()
        .map(|name| format!("interface {name}\n no switchport\n service-profile ROCELAB\n"));
    format!("qos profile ROCELAB\n qos trust dscp\n{}", String::from_iter(ports))
}

/// In a port's profile if only these ports use it and none has its own such line, and otherwise in each port.
fn put(
    config: &mut Config,
    change: &Change,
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
    // A chip has one kind of queue or the other.
    let usual = if config.has_inner_section("uc-tx-queue") { "uc-tx-queue" } else { "tx-queue" };
    let inner = |config: &Config, section: &str| {
        queue.map(|queue| {
            ["uc-tx-queue", "tx-queue"]
                .map(|kind| format!("{kind} {queue}"))
                .into_iter()
                .find(|own| config.has_section(&[section, own]))
                .unwrap_or(format!("{usual} {queue}"))
        })
    };
    let all = Vec::from_iter(
        config
            .section_names("interface")
            .into_iter()
            .map(|name| (name.to_owned(), profile_of(config, name))),
    );
    let mut sections = indexmap::IndexSet::new();
    for (name, profile) in all.iter().filter(|(name, _)| change.ports.contains(name)) {
        let own = section(name);
        let queue = inner(config, &own);
        let has_own = !config
            .peek_values(
                &Vec::from_iter([own.as_str()].into_iter().chain(queue.as_deref())),
                prefix,
            )
            .is_empty();
        let is_theirs_alone =
            all.iter().all(|(other, its)| its != profile || change.ports.contains(other));
        sections.insert(profile.clone().filter(|_| is_theirs_alone && !has_own).unwrap_or(own));
    }
    for section in sections {
        let queue = inner(config, &section);
        config.replace(
            &Vec::from_iter([section.as_str()].into_iter().chain(queue.as_deref())),
            prefix,
            line.as_slice(),
        );
    }
}

pub(crate) fn write(config: &mut Config, change: &Change) {
    let old = &change.old;
    let new = &change.new;
    for name in change.ports.iter().filter(|_| old.mtu != new.mtu) {
        let section = format!("interface {name}");
        let is_routed = config.peek_values(&[&section], "switchport").is_empty()
            && (!config.peek_values(&[&section], "no switchport").is_empty()
                || config.read_value(&[], "switchport default mode") == Some("routed"));
        let (prefix, headers) = if is_routed { ("mtu", 0) } else { ("l2 mtu", 22) };
        config.set(&[&section], prefix, Some(new.mtu.0.min(9214) + headers));
    }
    if old.trust != new.trust {
        let line = [(Trust::Dscp, "qos trust dscp"), (Trust::Pcp, "qos trust cos")]
            .into_iter()
            .find(|(trust, _)| *trust == new.trust);
        put(
            config,
            change,
            None,
            "qos trust",
            Some(line.map_or("no qos trust", |(_, line)| line).into()),
        );
    }
    maps(config, change);
    if old.watchdog != new.watchdog {
        let own = new.watchdog;
        let seconds = |time: crate::units::Time| (time.as_us() / 1e4).round().max(1.0) / 100.0;
        let action = [(WatchdogAction::Drop, "drop"), (WatchdogAction::Forward, "no-drop")]
            .into_iter()
            .find(|(action, _)| *action == own.action)
            .map_or("notify-only", |(_, word)| word);
        for (key, value) in [
            ("default timeout", seconds(own.detection.0).to_string()),
            ("default recovery-time", seconds(own.restoration.0).to_string()),
            ("action", action.into()),
        ] {
            config.set(&[], &format!("{WATCHDOG} {key}"), own.enabled.0.then_some(value));
        }
    }
    if change.queues().any(|(_, _, old, new)| new.pfc.enabled.0 && !old.pfc.enabled.0) {
        put(
            config,
            change,
            None,
            "priority-flow-control on",
            Some("priority-flow-control on".into()),
        );
    }
    let weights = change.weight_percentages();
    for (priority, queue, old, new) in change.queues() {
        if old.pfc.enabled != new.pfc.enabled {
            let prefix = format!("priority-flow-control priority {priority}");
            put(
                config,
                change,
                None,
                &prefix,
                Some(format!("{prefix} {}", if new.pfc.enabled.0 { "no-drop" } else { "drop" })),
            );
        }
        let thresholds = |ends| change.format_thresholds(ends, 1000);
        if old.ecn != new.ecn {
            let line = format!(
                "random-detect ecn {} max-mark-probability {} weight 0",
                thresholds([new.ecn.kmin, new.ecn.kmax]),
                new.ecn.pmax.whole_percent()
            );
            put(
                config,
                change,
                Some(queue),
                "random-detect ecn minimum-threshold",
                new.ecn.enabled.0.then_some(line),
            );
        }
        if old.wred != new.wred {
            let line = format!(
                "random-detect drop {} drop-probability {}",
                thresholds([new.wred.kmin, new.wred.kmax]),
                new.wred.pmax.whole_percent()
            );
            put(
                config,
                change,
                Some(queue),
                "random-detect drop minimum-threshold",
                new.wred.enabled.0.then_some(line),
            );
        }
        // Weighting a queue above a strict one would take that one's priority away.
        let is_over_strict =
            change.queues().any(|(_, other, _, its)| other < queue && its.strict.0);
        if old.strict != new.strict && (new.strict.0 || !is_over_strict) {
            put(
                config,
                change,
                Some(queue),
                "priority",
                Some(if new.strict.0 { "priority strict" } else { "no priority" }.into()),
            );
        }
        if old.weight != new.weight {
            put(
                config,
                change,
                Some(queue),
                "bandwidth percent",
                Some(format!("bandwidth percent {}", weights[priority])),
            );
        }
        let factor = |alpha| {
            Some(Alpha::nearest_exponent(alpha, -7, 3)).map(|power| {
                if power < 0 { format!("1/{}", 1 << -power) } else { (1 << power).to_string() }
            })
        };
        if change.sets_shared_threshold(priority) && old.pfc.alpha != new.pfc.alpha {
            buffer(config, "ingress threshold", factor(new.pfc.alpha));
        }
        if old.egress.alpha != new.egress.alpha {
            buffer(
                config,
                &format!("egress unicast queue {queue} threshold"),
                new.egress.alpha.0.and_then(factor),
            );
        }
        if old.egress.reserved != new.egress.reserved {
            buffer(
                config,
                &format!("egress unicast queue {queue} reserved"),
                Some(format!("bytes {}", change.bytes(new.egress.reserved))),
            );
        }
    }
}

fn buffer(config: &mut Config, prefix: &str, value: Option<String>) {
    let applied = mmu_profile(config).map(String::from);
    let section = format!("{MMU} {}", applied.as_deref().unwrap_or("ROCELAB"));
    config.set(&[&section], prefix, value);
    if applied.is_none() {
        config.edit(&[], vec![format!("{section} apply")], vec![format!("no {section} apply")]);
    }
}

fn maps(config: &mut Config, change: &Change) {
    let Ok(global) = Global::read(config) else { return };
    for (kind, now, wanted) in [
        ("dscp", &global.dscp[..], change.dscp_moves()),
        ("cos", &global.cos[..], change.pcp_moves()),
    ] {
        for (priority, markings) in wanted {
            let queue = change.queue_of[priority];
            let Some(class) = [queue]
                .into_iter()
                .chain(0..8)
                .find(|&class| global.queue[usize::from(class)] == queue)
            else {
                continue;
            };
            let line = |markings: &[usize], class: u8| {
                format!(
                    "qos map {kind} {} to traffic-class {class}",
                    Vec::from_iter(markings.iter().map(usize::to_string)).join(" ")
                )
            };
            let back =
                markings.chunk_by(|&a, &b| now[a] == now[b]).map(|own| line(own, now[own[0]]));
            config.edit(&[], vec![line(&markings, class)], back.collect());
        }
    }
}
