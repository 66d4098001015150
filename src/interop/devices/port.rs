//! From a port's queues, as its device numbers them, to the model's priorities.
//!
//! In the model one number is the PFC priority, the ingress group and the egress queue. A lossless
//! queue takes the number that it pauses with, and any lossy queue that had that number takes the other's.

use serde_json::{Value, json};

use super::words::{Parse, number, ranges};
use crate::scenario::qos::Trust;

#[derive(Debug, Clone)]
pub(super) struct Port {
    /// Any keys of `switch` but the maps and queues.
    pub keys: Value,
    /// The queue of each marking, and of packets with none.
    pub dscp: Option<[u8; 64]>,
    pub pcp: Option<[u8; 8]>,
    pub default_queue: u8,
    /// Each queue with its PFC priority.
    pub lossless: Option<Vec<(u8, u8)>>,
    pub queues: [Value; 8],
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Settings {
    /// A part of `switch`.
    pub patch: Value,
    /// By priority.
    pub(super) queue_of: [u8; 8],
}

impl Port {
    /// About which nothing is known.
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

    /// With everything off, so that no default of the model's shows through.
    pub fn plain() -> Self {
        let queue = json!({ "ecn": { "enabled": false }, "wred": { "enabled": false }, "strict": false, "weight": 1 });
        Self {
            keys: json!({ "watchdog": { "enabled": false } }),
            lossless: Some(Vec::new()),
            queues: std::array::from_fn(|_| queue.clone()),
            ..Self::unknown()
        }
    }

    pub fn trust(&mut self, trust: Trust) {
        self.keys["trust"] = json!(trust);
    }

    pub fn watchdog(&mut self, [detection_ms, restoration_ms]: [f64; 2], action: &str) {
        self.keys["watchdog"] = json!({ "enabled": true, "detection": format!("{detection_ms}ms"), "restoration": format!("{restoration_ms}ms"), "action": action });
    }

    pub fn settings(self) -> Settings {
        let (mut queue_of, mut placed): ([u8; 8], [bool; 8]) =
            (std::array::from_fn(|priority| priority as u8), [false; 8]);
        for &(queue, priority) in self.lossless.iter().flatten() {
            let now = queue_of.iter().position(|&each| each == queue).unwrap_or(0);
            let priority = usize::from(priority);
            // Two priorities can share a queue, which then keeps the first one's number.
            if !placed[now] && !placed[priority] {
                queue_of.swap(now, priority);
                placed[priority] = true;
            }
        }
        let priority_of = |queue: u8| queue_of.iter().position(|&each| each == queue).unwrap_or(0);
        let mut patch = self.keys;
        for (key, queues) in [
            ("dscp_map", self.dscp.as_ref().map(|map| &map[..])),
            ("pcp_map", self.pcp.as_ref().map(|map| &map[..])),
        ] {
            queues.into_iter().for_each(|queues| {
                patch[key] =
                    marking_map(&Vec::from_iter(queues.iter().map(|&queue| priority_of(queue))))
            });
        }
        if self.lossless.is_some() {
            patch["default_priority"] = priority_of(self.default_queue).into();
        }
        for priority in 0..8 {
            let mut queue = self.queues[usize::from(queue_of[priority])].clone();
            match self.lossless {
                Some(_) if placed[priority] => queue["pfc"]["enabled"] = true.into(),
                Some(_) => queue["pfc"] = json!({ "enabled": false }),
                None => {}
            }
            if queue != json!({}) {
                patch["queues"][priority.to_string()] = queue;
            }
        }
        Settings { patch, queue_of }
    }
}

/// From the priority of each marking. It names them all.
pub(super) fn marking_map(priorities: &[usize]) -> Value {
    let markings = |priority: usize| {
        ranges((0..priorities.len()).filter(move |&marking| priorities[marking] == priority))
    };
    (0..8)
        .map(|priority| (markings(priority), priority))
        .filter(|(markings, _)| !markings.is_empty())
        .collect()
}

/// The keys of `ecn` or `wred`.
pub(super) fn ramp([kmin, kmax]: [u64; 2], percent: Option<&str>) -> Parse<Value> {
    let percent = percent.map_or(Ok(100), number::<u8>)?;
    if kmin > kmax || percent > 100 {
        return Err(format!(
            "thresholds of {kmin} and {kmax} bytes at {percent}% are not a ramp; put the lower first, and give at most 100%"
        ));
    }
    Ok(json!({ "enabled": true, "kmin": kmin, "kmax": kmax, "pmax": format!("{percent}%") }))
}

/// A share of 0 still gets what is left over.
pub(super) fn weight(share: &str) -> Parse<Value> {
    Ok(number::<u8>(share)?.max(1).into())
}
