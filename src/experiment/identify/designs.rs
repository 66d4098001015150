//! The experiments. Each makes one figure that NICs measure depend on one doubt, and on little else.
//!
//! None depends on chance, and traffic that must come in order starts at least 50 µs apart.
//! Several *hold* host0's queue: host1 and host2 fill its link on the CNPs' strict priority, so that
//! whatever is sent to host0 on the data's priority waits in the switch.

use serde_json::{Value, json};

use super::rack::{Design, PATH_MTU, Rack};
use crate::fabric::port::QosTag;

/// When traffic starts that must find other traffic under way, in microseconds.
const LATER: u64 = 50;
/// The queue above which every packet is marked.
const MARK_FROM: u64 = 32_000;
/// A payload whose frame fits in one cell of any switch.
const ONE_CELL: u64 = 8;
/// An XOFF threshold that a packet, or a few ACKs, reach.
const LOW_XOFF: &str = "4KB";
/// An increase timer that no experiment outlasts, in microseconds.
const NO_TIMER: u64 = 100_000;

type Settings = Vec<(String, Value)>;

/// In an order in which the lab's settings seldom change.
pub(super) fn all(rack: &Rack, doubts_message_rate: bool) -> Vec<Design> {
    let mut all = vec![round_trip(rack, doubts_message_rate), back_to_back(rack)];
    all.extend([cells(rack), marking(rack), reaction(rack), recovery(rack)]);
    if rack.is_lossless {
        all.extend([resume(rack), response(rack), refresh(rack)]);
        all.extend([acks(rack, "many-acks", 700), acks(rack, "few-acks", 2400)]);
    }
    all
}

fn workload(name: &str, tag: QosTag, start_us: u64, flow: Value) -> Value {
    let start = format!("{start_us}us");
    json!({ "name": name, "kind": "flows", "start": start, "dscp": tag.dscp, "pcp": tag.pcp, "flows": [flow] })
}

fn transfer(rack: &Rack, name: &str, start_us: u64, [from, to]: [&str; 2], size: u64) -> Value {
    workload(name, rack.data.0, start_us, json!({ "from": from, "to": to, "size": size }))
}

/// Holds host0's queue for so long. The senders' depth keeps their own queue short, and never empty.
fn hold(rack: &Rack, us: u64) -> Value {
    const MESSAGE: u64 = 65_536;
    let messages = rack.bytes_in(us).div_ceil(2 * MESSAGE);
    let depth = (rack.bytes_in(8) / MESSAGE).max(2);
    let flow = json!({ "from": "host[1-2]", "to": "host0", "size": MESSAGE, "messages": messages, "depth": depth });
    workload("hold", rack.urgent.0, 0, flow)
}

/// Settings of the data's queue. The CNPs' queue is strict under all of them.
fn of_queue(rack: &Rack, settings: &[(&str, Value)]) -> Settings {
    let priority = rack.data.1;
    let own =
        settings.iter().map(|(key, to)| (format!("switch.queues.{priority}.{key}"), to.clone()));
    own.chain([(format!("switch.queues.{}.strict", rack.urgent.1), true.into())]).collect()
}

/// A step in place of the RED curve, no pauses, and these `knobs` of DCQCN.
fn marks(rack: &Rack, knobs: &[(&str, u64)]) -> Settings {
    let step = json!(format!("{}KB", MARK_FROM / 1000));
    let mut queue = vec![
        ("ecn.enabled", true.into()),
        ("ecn.kmin", step.clone()),
        ("ecn.kmax", step),
        ("ecn.pmax", "100%".into()),
    ];
    queue.extend(rack.is_lossless.then(|| ("pfc.xoff", "1MB".into())));
    let knobs = knobs.iter().map(|(key, to)| (format!("nic.dcqcn.{key}"), json!(to)));
    of_queue(rack, &queue).into_iter().chain(knobs).collect()
}

fn pauses(rack: &Rack, xoff: &str) -> Settings {
    let queue = [("ecn.enabled", false.into()), ("pfc.xoff", xoff.into()), ("pfc.xon", 0.into())];
    of_queue(rack, &queue)
}

fn ping(rack: &Rack, start_us: u64, [from, to]: [&str; 2]) -> Value {
    let flow = json!({ "from": from, "to": to, "size": ONE_CELL, "messages": 200, "depth": 1 });
    workload("ping", rack.data.0, start_us, flow)
}

fn round_trip(rack: &Rack, doubts_message_rate: bool) -> Design {
    let small = |name, start_us, queue_pairs: u64| {
        let flow = json!({ "from": "host2", "to": "host3", "size": ONE_CELL, "messages": 1000 / queue_pairs, "queue_pairs": queue_pairs });
        workload(name, rack.data.0, start_us, flow)
    };
    let mut workloads = vec![ping(rack, 0, ["host0", "host1"])];
    if doubts_message_rate {
        workloads.extend([small("one", 0, 1), small("four", 2000, 4)]);
    }
    Design {
        name: "round-trip",
        description: "Small messages cross the switch. Their round trip is twice the NIC's and the switch's delay together.",
        shows: &["switch.latency", "message_rate"],
        supports: &["nic.latency", "cnp_delay"],
        workloads,
        ..Design::default()
    }
}

fn back_to_back(rack: &Rack) -> Design {
    Design {
        name: "back-to-back",
        description: "Small messages cross one cable between two NICs. Only this tells the NIC's delay from the switch's.",
        shows: &["nic.latency"],
        supports: &["switch.latency"],
        is_back_to_back: true,
        workloads: vec![ping(rack, 0, ["host2", "host3"])],
        ..Design::default()
    }
}

fn cells(rack: &Rack) -> Design {
    let flow = json!({ "from": "host3", "to": "host0", "size": ONE_CELL, "messages": 10, "queue_pairs": 32 });
    let gap: &[_] = if rack.has_cnp_gap { &[] } else { &[("min_time_between_cnps", 4)] };
    Design {
        name: "cells",
        description: "320 small packets of 32 queue pairs wait in a held queue. Those beyond the threshold are marked, which counts the cells under it. They leave at once, and bring one CNP, or one for each queue pair.",
        shows: &["buffer.cell", "cnp_scope"],
        supports: &["ack_every"],
        settings: marks(rack, gap),
        workloads: vec![hold(rack, 300), workload("small", rack.data.0, LATER, flow)],
        ..Design::default()
    }
}

fn marking(rack: &Rack) -> Design {
    let flow = json!({ "from": "host3", "to": "host0", "size": ONE_CELL, "messages": 80 });
    Design {
        name: "marking",
        description: "80 small packets wait in a held queue, and a few large ones behind them pass the threshold. A switch that marks on arrival marks the large ones, and one that marks on departure the small.",
        shows: &["mark_at"],
        supports: &["cnp_delay"],
        settings: marks(rack, &[]),
        workloads: vec![
            hold(rack, 300),
            workload("small", rack.data.0, LATER, flow),
            transfer(rack, "large", 175, ["host3", "host0"], MARK_FROM * 5 / 4),
        ],
        ..Design::default()
    }
}

fn reaction(rack: &Rack) -> Design {
    let knobs = [
        ("min_time_between_cnps", 0),
        ("rate_reduce_monitor_period", 4),
        ("rpg_min_rate", (rack.rate().as_bps() / 4_000_000).max(1)),
        ("rpg_byte_reset", 0),
        ("rpg_time_reset", NO_TIMER),
    ];
    Design {
        name: "reaction",
        description: "A second sender joins the first, and packets are marked until CNPs have cut both to a quarter. The marks count the time that this takes. A later queue pair of the first is slow only if it shares that one's rate.",
        shows: &["cnp_delay", "rate_scope"],
        settings: marks(rack, &knobs),
        workloads: vec![
            transfer(rack, "first", 0, ["host1", "host0"], rack.bytes_in(3 * LATER)),
            transfer(rack, "second", LATER, ["host2", "host0"], rack.bytes_in(60)),
            transfer(rack, "later", 700, ["host1", "host0"], rack.bytes_in(100)),
        ],
        ..Design::default()
    }
}

fn recovery(rack: &Rack) -> Design {
    let knobs =
        [("min_time_between_cnps", 4000), ("rpg_byte_reset", 32_767), ("rpg_time_reset", NO_TIMER)];
    let burst = json!({ "from": "host2", "to": "host0", "size": 8 * MARK_FROM });
    Design {
        name: "recovery",
        description: "A burst gets a long flow one CNP, from which only the byte counter lets it recover: within kilobytes, or within megabytes.",
        shows: &["rpg_byte_reset_unit"],
        settings: marks(rack, &knobs),
        workloads: vec![
            transfer(rack, "long", 0, ["host1", "host0"], rack.bytes_in(LATER) + 6_000_000),
            workload("burst", rack.urgent.0, LATER, burst),
        ],
        ..Design::default()
    }
}

/// As [`pauses`], with small packets. Where XON is within one packet of XOFF, the number of pauses
/// leaps with the cell's size.
fn fine_pauses(rack: &Rack, xoff: &str) -> Settings {
    let mut settings = pauses(rack, xoff);
    settings.push((PATH_MTU.into(), rack.path_mtu.min(1024).into()));
    settings
}

fn resume(rack: &Rack) -> Design {
    let size = rack.bytes_in(200).max(4_000_000);
    Design {
        name: "resume",
        description: "Two senders share a link by PFC alone. The further a queue must drain before they resume, the fewer the pauses.",
        shows: &["xon_offset"],
        settings: fine_pauses(rack, "300KB"),
        workloads: vec![transfer(rack, "pair", 0, ["host[1-2]", "host0"], size)],
        ..Design::default()
    }
}

fn response(rack: &Rack) -> Design {
    let size = rack.bytes_in(60).max(1_000_000);
    Design {
        name: "response",
        description: "Two senders are paused as soon as one packet queues. The pauses count the time that a NIC takes to obey one.",
        supports: &["xon_offset"],
        settings: fine_pauses(rack, "500B"),
        workloads: vec![transfer(rack, "pair", 0, ["host[1-2]", "host0"], size)],
        ..Design::default()
    }
}

fn refresh(rack: &Rack) -> Design {
    // The longest pause lasts as long as 4.2 MB take, at any rate.
    let time = LATER + rack.us_for(32_000_000);
    Design {
        name: "refresh",
        description: "Three senders stay paused behind a held queue, and count the PFC frames that keep them so.",
        shows: &["pause.refresh"],
        settings: pauses(rack, LOW_XOFF),
        workloads: vec![
            hold(rack, time),
            transfer(rack, "held", LATER, ["host[1-3]", "host0"], 16_000),
        ],
        ..Design::default()
    }
}

/// A run tells apart only cadences that differ by a fair share of its `packets`, so there are two.
fn acks(rack: &Rack, name: &'static str, packets: u64) -> Design {
    let size = packets * u64::from(rack.path_mtu);
    Design {
        name,
        description: "host0 sends, and the ACKs wait in its held queue until they get their sender paused. The fewer the ACKs, the later that pause begins.",
        shows: &["ack_every"],
        settings: pauses(rack, LOW_XOFF),
        workloads: vec![
            hold(rack, LATER + rack.us_for(size * 11 / 10)),
            transfer(rack, "out", LATER, ["host0", "host3"], size),
        ],
        ..Design::default()
    }
}
