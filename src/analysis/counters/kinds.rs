//! Which counters are a switch's, which are understood, and which are listed as not modelled.

use std::collections::BTreeMap;

use super::count::Count;
use super::names::{meaning, name_pattern};
use crate::results::measured::Counters;

/// The prefix of a switch's counter that was read and has no meaning here.
pub(crate) const OTHER: &str = "other_";
/// A gauge, like the watermarks.
pub(super) const PEAK_QUEUE: &str = "peak_queue_bytes";
/// The names of totals, which a lab's `collect` may print as counters.
const TOTALS: [&str; 8] =
    ["ecn_marks", "cnps", "naks", "timeouts", "pause_frames", "paused_us", "drops", PEAK_QUEUE];

/// Whether a counter's name or a line speaks of pauses, queues, marks, loss or errors.
pub(crate) fn bears_on_qos(text: &str) -> bool {
    const PARTS: &str = "pfc pause xoff xon ppp flowcontrol flow-control flow_control prio qos \
        queu txq voq buffer watermark headroom occupancy lanz ecn cnp mark wred congest drop drp \
        discard trim miss overrun ovr err crc fcs nak retrans retry timeout sequence duplicate dup_ \
        restart storm watchdog deadlock stuck";
    let text = text.to_lowercase();
    PARTS.split_whitespace().any(|part| text.contains(part))
}

/// Whether a counter's value is the later reading, and not a difference.
pub(crate) fn is_gauge(name: &str) -> bool {
    name == PEAK_QUEUE || name.ends_with("watermark")
}

/// Whether the counters under this name are a switch port's, which are filed under `NODE PORT`.
pub(crate) fn is_switch_port(device: &str, counters: &BTreeMap<String, Option<u64>>) -> bool {
    let is_of_switch = |name: &String| {
        ["pfc", "queue", "pg", "pool", "port_", OTHER].iter().any(|start| name.starts_with(start))
            && meaning(name).is_none()
    };
    device.contains(' ') && !counters.is_empty() && counters.keys().all(is_of_switch)
}

/// Whether totals or findings use the counter.
pub(crate) fn is_understood(name: &str, of_switch: bool) -> bool {
    if of_switch {
        !name.starts_with(OTHER)
    } else {
        meaning(name).is_some() || TOTALS.contains(&name)
    }
}

/// The counters that bear on QoS and are not understood, each with its rise over all devices.
/// Those that rose come first.
pub(crate) fn not_modelled(counters: &Counters) -> Vec<(String, Count)> {
    let mut rises = BTreeMap::<String, Count>::new();
    for (device, own) in counters {
        let of_switch = is_switch_port(device, own);
        for (name, rise) in own.iter().filter(|(name, _)| !is_understood(name, of_switch)) {
            let name = match name.strip_prefix(OTHER) {
                Some(name) => name.into(),
                None if bears_on_qos(name) => name_pattern(name),
                None => continue,
            };
            let sum = rises.entry(name).or_default();
            *sum = *sum + Count::of(*rise);
        }
    }
    let mut rises = Vec::from_iter(rises);
    rises.sort_by_key(|(_, rise)| rise.exact() == Some(0));
    rises
}
