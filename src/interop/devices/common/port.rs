//! From a port's queues, as its device numbers them, to the model's priorities.
//!
//! In the model one number is the PFC priority, the ingress group and the egress queue. A lossless
//! queue takes the number that it pauses with, and any lossy queue that had that number takes the
//! other's.

use serde_json::{Value, json};

use super::words::{ParseResult, format_ranges, number};
use crate::scenario::qos::Trust;

/// A port's settings while a reader gathers them, by the device's own queue numbers.
#[derive(Debug, Clone)]
pub(crate) struct Port {
    /// Any keys of `switch` but the maps and queues.
    pub keys: Value,
    /// The queue of each DSCP.
    pub dscp: Option<[u8; 64]>,
    /// The queue of each PCP.
    pub pcp: Option<[u8; 8]>,
    /// The queue of packets without a trusted code point.
    pub default_queue: u8,
    /// Each lossless queue with its PFC priority, if the configuration says which they are.
    pub lossless: Option<Vec<(u8, u8)>>,
    pub queues: [Value; 8],
}

/// A port's settings by the model's priorities.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct PortSettings {
    /// A part of `switch`.
    pub patch: Value,
    /// The device's queue number for each priority.
    pub queue_of: [u8; 8],
}

impl Port {
    /// A port about which nothing is known, so that the scenario's settings hold.
    pub fn unknown() -> Self {
        Self {
            keys: json!({}),
            dscp: None,
            pcp: None,
            default_queue: 0,
            lossless: None,
            queues: std::array::from_fn(|_| json!({})),
        }
    }

    /// A port with everything off, so that no default of the model's shows through.
    pub fn all_off() -> Self {
        let queue = json!({ "ecn": { "enabled": false }, "wred": { "enabled": false }, "strict": false, "weight": 1 });
        Self {
            keys: json!({ "watchdog": { "enabled": false } }),
            lossless: Some(Vec::new()),
            queues: std::array::from_fn(|_| queue.clone()),
            ..Self::unknown()
        }
    }

    pub fn set_trust(&mut self, trust: Trust) {
        self.keys["trust"] = json!(trust);
    }

    pub fn set_watchdog(&mut self, [detection_ms, restoration_ms]: [f64; 2], action: &str) {
        self.keys["watchdog"] = json!({ "enabled": true, "detection": format!("{detection_ms}ms"), "restoration": format!("{restoration_ms}ms"), "action": action });
    }

    /// Renumbers the queues as priorities.
    pub fn into_settings(self) -> PortSettings {
        let mut queue_of: [u8; 8] = std::array::from_fn(|priority| priority as u8);
        let mut is_lossless = [false; 8];
        for &(queue, priority) in self.lossless.iter().flatten() {
            let current = queue_of.iter().position(|&each| each == queue).unwrap_or(0);
            let priority = usize::from(priority);
            // Two priorities can share a queue, which then keeps the first one's number.
            if !is_lossless[current] && !is_lossless[priority] {
                queue_of.swap(current, priority);
                is_lossless[priority] = true;
            }
        }
        let priority_of = |queue: u8| queue_of.iter().position(|&each| each == queue).unwrap_or(0);
        let mut patch = self.keys;
        for (key, queues) in [
            ("dscp_map", self.dscp.as_ref().map(|map| &map[..])),
            ("pcp_map", self.pcp.as_ref().map(|map| &map[..])),
        ] {
            if let Some(queues) = queues {
                patch[key] =
                    priority_map(&Vec::from_iter(queues.iter().map(|&queue| priority_of(queue))));
            }
        }
        if self.lossless.is_some() {
            patch["default_priority"] = priority_of(self.default_queue).into();
        }
        for priority in 0..8 {
            let mut queue = self.queues[usize::from(queue_of[priority])].clone();
            match self.lossless {
                Some(_) if is_lossless[priority] => queue["pfc"]["enabled"] = true.into(),
                Some(_) => queue["pfc"] = json!({ "enabled": false }),
                None => {}
            }
            if queue != json!({}) {
                patch["queues"][priority.to_string()] = queue;
            }
        }
        PortSettings { patch, queue_of }
    }
}

/// A `dscp_map` or `pcp_map` that names every code point, from the priority of each.
pub(crate) fn priority_map(priorities: &[usize]) -> Value {
    let code_points = |priority: usize| {
        format_ranges(
            (0..priorities.len()).filter(move |&code_point| priorities[code_point] == priority),
        )
    };
    (0..8)
        .map(|priority| (code_points(priority), priority))
        .filter(|(code_points, _)| !code_points.is_empty())
        .collect()
}

/// The keys of `ecn` or `wred`, from thresholds in bytes and the probability at Kmax.
pub(crate) fn red_curve([kmin, kmax]: [u64; 2], percent: Option<&str>) -> ParseResult<Value> {
    let percent = percent.map_or(Ok(100), number::<u8>)?;
    if kmin > kmax || percent > 100 {
        return Err(format!(
            "thresholds of {kmin} and {kmax} bytes at {percent}% are not a ramp; put the lower first, and give at most 100%"
        ));
    }
    Ok(json!({ "enabled": true, "kmin": kmin, "kmax": kmax, "pmax": format!("{percent}%") }))
}

/// A queue's weight. It is at least 1, since a share of 0 still gets what is left over.
pub(crate) fn weight(share: &str) -> ParseResult<Value> {
    Ok(number::<u8>(share)?.max(1).into())
}
