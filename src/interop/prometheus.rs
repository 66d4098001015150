//! A run's counters in Prometheus's text format, named as mlx5 and SAI name them.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use crate::results::recorded::{Port, RecordedRun};
use crate::scenario::qos::ROCE_PRIORITY;

/// Each metric family's help text and samples, by its name.
#[derive(Default)]
struct Families(BTreeMap<String, (&'static str, String)>);

impl Families {
    fn add(&mut self, name: &str, help: &'static str, labels: &str, value: f64) {
        if !self.0.contains_key(name) {
            self.0.insert(name.into(), (help, String::new()));
        }
        self.0.get_mut(name).expect("just made").1 += &format!("{name}{{{labels}}} {value}\n");
    }

    /// Adds the pauses that `sender` sent, as `port`'s counters in one `direction`, `tx` or `rx`.
    /// A port without any has zeros at the `usual` priority, since a series that is absent is unknown.
    fn pauses(&mut self, port: &Port, labels: &str, direction: &str, sender: &Port, usual: u8) {
        let mut by_priority = BTreeMap::<u8, (u64, f64)>::new();
        by_priority.extend(sender.pauses.is_empty().then_some((usual, (0, 0.0))));
        for pause in &sender.pauses {
            let sums = by_priority.entry(pause.priority).or_default();
            *sums = (sums.0 + pause.pauses, sums.1 + pause.held_us);
        }
        // Refreshes and resumes are counted for the whole port.
        let frames = (by_priority.len() == 1).then_some(
            sender.pauses_sent + sender.pause_refreshes_sent + sender.pause_resumes_sent,
        );
        for (priority, (starts, held_us)) in by_priority {
            // A NIC that ignores pauses is never paused.
            let held_us = if direction == "rx" && port.paused_us == 0.0 { 0.0 } else { held_us };
            let [all, begun, time] = match port.tier {
                0 => ["pause", "pause_transition", "pause_duration_seconds"]
                    .map(|name| format!("ethtool_{direction}_prio{priority}_{name}_total")),
                _ => ["pkts", "on2off_pkts", "pause_duration_seconds"]
                    .map(|name| format!("sai_port_stat_pfc_{priority}_{direction}_{name}_total")),
            };
            frames.into_iter().for_each(|frames| {
                self.add(&all, "PFC frames, with refreshes and resumes.", labels, frames as f64)
            });
            self.add(
                &begun.replace("rx_on2off", "on2off_rx").replace("tx_on2off", "on2off_tx"),
                "Pauses that began.",
                labels,
                starts as f64,
            );
            self.add(
                &time,
                "Time for which the priority was paused.",
                labels,
                (held_us * 1e6).round() / 1e12,
            );
        }
    }
}

fn escaped(text: &str) -> String {
    text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
}

/// The name, help text and value of each counter of a NIC (tier 0) or of a switch's port.
fn port_counters(port: &Port) -> [(&'static str, &'static str, u64); 5] {
    match port.tier {
        0 => [
            (
                "ethtool_tx_bytes_phy_total",
                "Bytes sent, with preamble and gap.",
                port.tx_wire_bytes,
            ),
            ("ethtool_rx_discards_phy_total", "Frames dropped on arrival.", port.drops),
            ("rdma_np_cnp_sent_total", "CNPs sent.", port.cnps_sent),
            (
                "rdma_out_of_sequence_total",
                "Gaps seen, each of which is answered by a NAK.",
                port.naks_sent,
            ),
            ("rdma_local_ack_timeout_err_total", "Retransmission timeouts.", port.timeouts),
        ],
        _ => [
            (
                "sai_port_stat_if_out_octets_total",
                "Bytes sent, with preamble and gap.",
                port.tx_wire_bytes,
            ),
            (
                "sai_port_stat_ecn_marked_packets_total",
                "Packets that this port marked.",
                port.ecn_marks,
            ),
            (
                "sai_queue_stat_watermark_bytes",
                "The deepest that a queue got.",
                port.peak_queue_bytes,
            ),
            (
                "sai_ingress_priority_group_stat_watermark_bytes",
                "The most that a priority group held.",
                port.peak_ingress_bytes,
            ),
            (
                "sai_ingress_priority_group_stat_xoff_room_watermark_bytes",
                "The most headroom that one used.",
                port.peak_headroom_bytes,
            ),
        ],
    }
}

/// The counters that a fast run, and a folder of release 1, lack.
fn further_counters(port: &Port) -> [(&'static str, &'static str, Option<u64>); 3] {
    [
        ("rdma_rp_cnp_handled_total", "CNPs received and handled.", port.cnps_handled),
        ("rdma_rp_cnp_ignored_total", "CNPs received and ignored.", port.cnps_ignored),
        (
            "rocelab_port_lossy_bytes_total",
            "Bytes sent by queues without PFC.",
            port.tx_lossy_bytes,
        ),
    ]
}

/// The families of drops on arrival, and at a queue.
const DISCARDS: [&str; 2] =
    ["sai_port_stat_if_in_discards_total", "sai_port_stat_if_out_discards_total"];

fn port_labels(node: &str, port: u16, peer: &str) -> String {
    format!(r#"node="{}",port="{port}",peer="{}""#, escaped(node), escaped(peer))
}

fn add_ports(families: &mut Families, run: &RecordedRun) {
    let first_pause = run.ports.iter().find_map(|port| port.pauses.first());
    let usual = first_pause.map_or(ROCE_PRIORITY as u8, |pause| pause.priority);
    let dropping = run.result.drops.iter().map(|it| (&it.node, it.port, it.is_at_egress()));
    let dropping = BTreeSet::from_iter(dropping);
    for (port, peer) in run.ports.iter().filter_map(|port| Some((port, run.peer(port)?))) {
        let labels = port_labels(&port.node, port.port, &port.peer);
        let counters = port_counters(port);
        if port.tx_wire_bytes + peer.tx_wire_bytes + port.drops == 0 {
            // An idle link between switches may be a dead one.
            let (name, help, _) = counters[0];
            (port.tier.min(peer.tier) > 0).then(|| families.add(name, help, &labels, 0.0));
            continue;
        }
        let further = further_counters(port).into_iter();
        let further = further.filter_map(|(name, help, value)| Some((name, help, value?)));
        for (name, help, value) in counters.into_iter().chain(further) {
            families.add(name, help, &labels, value as f64);
        }
        families.pauses(port, &labels, "tx", port, usual);
        families.pauses(port, &labels, "rx", peer, usual);
        for (name, is_at_egress) in DISCARDS.into_iter().zip([false, true]) {
            if port.tier > 0 && !dropping.contains(&(&port.node, port.port, is_at_egress)) {
                families.add(name, "Frames dropped.", &labels, 0.0);
            }
        }
    }
}

pub(crate) fn write(run: &RecordedRun, file: &mut dyn Write) -> io::Result<()> {
    let mut families = Families::default();
    add_ports(&mut families, run);
    for drops in run.result.drops.iter().filter(|drops| {
        run.port_index(&drops.node, drops.port).is_some_and(|place| run.ports[place].tier > 0)
    }) {
        let labels = format!(
            r#"{},priority="{}",reason="{}""#,
            port_labels(&drops.node, drops.port, &drops.peer),
            drops.priority,
            escaped(&drops.reason)
        );
        let name = DISCARDS[usize::from(drops.is_at_egress())];
        families.add(name, "Frames dropped.", &labels, drops.packets as f64);
    }
    for (name, workload) in &run.result.workloads {
        families.add(
            "rocelab_workload_completion_seconds",
            "From a workload's start to its end.",
            &format!(r#"workload="{}""#, escaped(name)),
            (workload.completion_us * 1e6).round() / 1e12,
        );
    }
    families.0.iter().try_for_each(|(name, (help, samples))| {
        write!(
            file,
            "# HELP {name} {help} Simulated.\n# TYPE {name} {}\n{samples}",
            if name.ends_with("_total") { "counter" } else { "gauge" }
        )
    })
}
