//! Edits an NX-OS configuration.

use super::policy::{bound_policy, qos_group};
use super::syntax::{KBYTE, MAX_THRESHOLD_BYTES, SYSTEM};
use super::watchdog::{WATCHDOG, write_watchdog};
use crate::interop::devices::common::words::format_ranges;
use crate::interop::devices::common::{ActiveCurve, Config, ConfigChange, QueueChange};
use crate::scenario::qos::Trust;
use crate::scenario::switch::WatchdogAction;

pub(crate) fn skeleton(ports: &[String]) -> String {
    ports.iter().map(|name| format!("interface {name}\n priority-flow-control mode on\n")).collect()
}

/// Sets a line in a queue's class of the ports' policy of a `kind`. If the ports have no policy of
/// the user's own, one is made and bound.
fn set_in_policy(
    config: &mut Config,
    change: &ConfigChange,
    kind: &str,
    queue: u8,
    prefix: &str,
    line: Option<String>,
) {
    let interface = format!("interface {}", change.ports[0]);
    let policy_type = kind.split(' ').next().unwrap_or_default();
    let bound = bound_policy(config, &[&interface], kind)
        .filter(|policy| !config.inner_sections(policy).is_empty());
    let name = config.unused_name(
        &format!("policy-map type {policy_type}"),
        &format!("ROCELAB_{}", policy_type.replace('-', "_").to_uppercase()),
    );
    let section = bound.clone().unwrap_or(format!("policy-map type {policy_type} {name}"));
    let built_in = match (policy_type, queue) {
        ("queuing", 0) => "c-out-8q-q-default".into(),
        ("queuing", _) => format!("c-out-8q-q{queue}"),
        (_, 0) => "c-8q-nq-default".into(),
        _ => format!("c-8q-nq{queue}"),
    };
    let pauses_queue = |class: &str| {
        config
            .peek_values(&[&section, class], "pause pfc-cos")
            .contains(&queue.to_string().as_str())
    };
    let class = config.inner_sections(&section).into_iter().find(|class| {
        qos_group(config, class).map_or_else(|| pauses_queue(class), |group| group == queue)
    });
    let class = class.map_or(format!("class type {policy_type} {built_in}"), String::from);
    config.replace(&[&section, &class], prefix, line.as_slice());
    if bound.is_none() && line.is_some() {
        config.set(&[SYSTEM], &format!("service-policy type {kind}"), Some(name));
    }
}

pub(crate) fn write(config: &mut Config, change: &ConfigChange, notes: &mut Vec<String>) {
    let ConfigChange { old, new, .. } = change;
    let qos_policy = change.reclassifies().then(|| write_qos_policy(config, change));
    if new.watchdog.enabled.0 && old.watchdog != new.watchdog {
        write_watchdog(config, &new.watchdog);
    }
    for queue in change.queues() {
        write_network_class(config, change, queue, notes);
        write_random_detect(config, change, queue);
    }
    write_scheduling(config, change, notes);
    for section in change.ports.iter().map(|name| format!("interface {name}")) {
        if old.mtu != new.mtu {
            config.set(&[&section], "mtu", Some(new.mtu.0.clamp(576, 9216)));
        }
        if change.enables_pfc() {
            config.set(&[&section], "priority-flow-control mode", Some("on"));
        }
        if old.watchdog.enabled != new.watchdog.enabled
            || old.watchdog.action != new.watchdog.action
        {
            let only_logs = new.watchdog.action == WatchdogAction::Alert;
            let state = if only_logs { "on disable-action" } else { "on" };
            config.set(&[&section], WATCHDOG, new.watchdog.enabled.0.then_some(state));
        }
        if let Some(name) = &qos_policy {
            config.set(&[&section], "service-policy type qos input", Some(name));
        }
    }
}

/// Writes a queue's PFC and MTU.
fn write_network_class(
    config: &mut Config,
    change: &ConfigChange,
    queue: QueueChange,
    notes: &mut Vec<String>,
) {
    let QueueChange { priority, queue, old, new } = queue;
    let mut set = |prefix, line| set_in_policy(config, change, "network-qos", queue, prefix, line);
    let has_fixed_threshold = old.pfc.xoff.or(new.pfc.xoff).is_some();
    if old.pfc != new.pfc && (old.pfc.enabled != new.pfc.enabled || has_fixed_threshold) {
        let buffer = new.pfc.xoff.map(|xoff| change.bytes(xoff)).map_or(String::new(), |pause| {
            let resume = change
                .bytes(new.pfc.xon)
                .max(pause.saturating_sub(change.bytes(new.pfc.xon_offset)));
            notes.push("the sizes that `pause buffer-size` accepts depend on the Nexus model, and many models refuse the option".into());
            let size = pause + change.headroom(priority);
            format!("buffer-size {size} pause-threshold {pause} resume-threshold {resume} ")
        });
        set("pause", new.pfc.enabled.0.then(|| format!("pause {buffer}pfc-cos {priority}")));
    }
    if new.pfc.enabled.0 && (!old.pfc.enabled.0 || change.old.mtu != change.new.mtu) {
        set("mtu", Some(format!("mtu {}", change.new.mtu.0.clamp(1500, 9216))));
    }
}

/// Writes a queue's ECN or WRED.
fn write_random_detect(config: &mut Config, change: &ConfigChange, queue: QueueChange) {
    if queue.changes_ecn_or_wred() {
        let line = ActiveCurve::of(queue.new).map(|curve| {
            format!(
                "random-detect {} drop-probability {} weight 0{}",
                change.format_thresholds(curve.thresholds, KBYTE, MAX_THRESHOLD_BYTES),
                curve.pmax_percent,
                if curve.is_ecn { " ecn" } else { "" }
            )
        });
        set_in_policy(config, change, "queuing output", queue.queue, "random-detect", line);
    }
}

/// Strict queues must be adjacent and begin at qos-group 7. So the queues above a strict one
/// become strict too, unless that would put a weighted lossless queue first.
fn write_scheduling(config: &mut Config, change: &ConfigChange, notes: &mut Vec<String>) {
    let mut set =
        |queue, prefix, line| set_in_policy(config, change, "queuing output", queue, prefix, line);
    let reorders = change.queues().any(|each| each.old.strict != each.new.strict);
    let weighted_lossless =
        change.queues().filter(|each| each.new.pfc.enabled.0 && !each.new.strict.0);
    let floor = weighted_lossless.map(|each| each.queue).max();
    let strict = change.queues().filter(|each| each.new.strict.0).map(|each| each.queue);
    let lowest_strict = strict.filter(|&queue| Some(queue) > floor).min().unwrap_or(8).max(1);
    let is_strict =
        |each: &QueueChange| if reorders { each.queue >= lowest_strict } else { each.new.strict.0 };
    let mut queues = Vec::from_iter(change.queues().filter(|_| reorders));
    queues.sort_by_key(|each| each.queue);
    // A class cannot have both `priority` and `bandwidth`, so the other is removed first.
    for each in queues.iter().filter(|each| !is_strict(each)) {
        set(each.queue, "priority", None);
    }
    for each in queues.iter().rev().filter(|each| is_strict(each)) {
        set(each.queue, "bandwidth", None);
        set(each.queue, "priority", Some(format!("priority level {}", 8 - each.queue)));
    }
    for each in queues.iter().filter(|each| is_strict(each) != each.new.strict.0) {
        let outcome = if is_strict(each) { "is made strict too" } else { "stays weighted" };
        notes.push(format!("NX-OS's strict queues must be adjacent and begin at qos-group 7, so queue {} {outcome}", each.queue));
    }
    for (queue, percent) in change.changed_shares(|each| !is_strict(each)) {
        set(queue, "bandwidth", Some(format!("bandwidth remaining percent {percent}")));
    }
}

/// Makes a policy that classifies as the scenario does, and returns its name.
fn write_qos_policy(config: &mut Config, change: &ConfigChange) -> String {
    let name = config.unused_name("policy-map type qos", "ROCELAB_QOS");
    let (kind, priorities) = if change.new.trust == Trust::Pcp {
        ("cos", change.pcp_priorities())
    } else {
        ("dscp", change.dscp_priorities())
    };
    let code_points = |priority| {
        format_ranges(
            (0..priorities.len()).filter(|&code_point| priorities[code_point] == priority),
        )
    };
    let classes = Vec::from_iter(
        (0..8)
            .map(|priority| (change.queue_of[priority], code_points(priority)))
            .filter(|(queue, code_points)| *queue > 0 && !code_points.is_empty()),
    );
    for (queue, code_points) in &classes {
        config.set(
            &[&format!("class-map type qos {name}_{queue}")],
            &format!("match {kind}"),
            Some(code_points),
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
