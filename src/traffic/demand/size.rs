//! The counts that a run's time and memory follow from, and the limits on them.

use crate::fabric::Fabric;
use crate::scenario::limits;
use crate::traffic::Program;
use crate::units::Time;

/// How large a program is, or would be. The counts may be far beyond what a run can have.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct ProgramSize {
    /// Data packets, without retransmissions.
    pub packets: f64,
    pub packet_hops: f64,
    pub ack_hops: f64,
    /// The steps that send no packet.
    pub steps: f64,
    pub completions: f64,
    pub queue_pairs: f64,
    pub lanes: f64,
    /// What `limits::RANK_ENTRIES` bounds. A compiled program is within it, and has 0 here.
    pub rank_entries: f64,
    pub shortest_run: Time,
}

impl ProgramSize {
    pub fn of(fabric: &Fabric, program: &Program) -> Self {
        let mut flows = 0.0;
        let mut links = 0.0;
        let mut acks = 0.0;
        // A prime stride keeps the sample from falling into step with a pattern of ranks.
        let stride = match program.connections.len() {
            ..=1000 => 1,
            1001..=100_000 => 7,
            _ => 61,
        };
        for connection in program.connections.iter().step_by(stride) {
            let [from, to] = [connection.from, connection.to].map(|end| (end.host, end.nic));
            let weight = f64::from(connection.flows);
            flows += weight;
            links +=
                weight * f64::from(fabric.routes.distance(&fabric.topology, from, to).unwrap_or(0));
            acks += weight / f64::from(fabric.nic(from.0, from.1).ack_every);
        }
        let packets = program.data_packets as f64;
        let packet_hops = packets * links / f64::max(flows, 1.0);
        Self {
            packets,
            packet_hops,
            ack_hops: packet_hops * acks / f64::max(flows, 1.0),
            steps: (program.packets_and_steps - program.data_packets) as f64,
            completions: program.workloads.iter().map(|each| each.completions as f64).sum(),
            queue_pairs: program.connections.len() as f64,
            lanes: program.lanes.len() as f64,
            rank_entries: 0.0,
            shortest_run: program.shortest_run,
        }
    }

    /// The size of this program and another, which run at the same time.
    pub fn plus(self, other: Self) -> Self {
        Self {
            packets: self.packets + other.packets,
            packet_hops: self.packet_hops + other.packet_hops,
            ack_hops: self.ack_hops + other.ack_hops,
            steps: self.steps + other.steps,
            completions: self.completions + other.completions,
            queue_pairs: self.queue_pairs + other.queue_pairs,
            lanes: self.lanes + other.lanes,
            rank_entries: self.rank_entries + other.rank_entries,
            shortest_run: self.shortest_run.max(other.shortest_run),
        }
    }

    /// The packets, steps and completions, `factor` times over, and nothing else.
    pub fn work_times(self, factor: f64) -> Self {
        Self {
            packets: factor * self.packets,
            packet_hops: factor * self.packet_hops,
            ack_hops: factor * self.ack_hops,
            steps: factor * self.steps,
            completions: factor * self.completions,
            ..Self::default()
        }
    }

    /// How many times the limit its packets and steps are, if they are over it.
    pub fn work_over_limit(&self) -> Option<f64> {
        Some((self.packets + self.steps) / limits::DATA_PACKETS as f64).filter(|&times| times > 1.0)
    }

    /// A sentence for each limit that the program is over. One that `stops` may be of any length.
    pub fn over_limits(&self, stops: bool) -> Vec<String> {
        let counts = [
            (self.packets + self.steps, limits::DATA_PACKETS, "packets and steps"),
            (self.queue_pairs, limits::QUEUE_PAIRS, "queue pairs"),
            (self.rank_entries, limits::RANK_ENTRIES, "entries in its ranks' programs"),
        ];
        let over = counts.into_iter().filter(|&(count, limit, _)| count > limit as f64);
        let mut sentences = Vec::from_iter(over.map(|(count, limit, what)| {
            format!(
                "The run would have {:.2} times the limit of {limit} {what}.",
                count / limit as f64
            )
        }));
        if !stops && self.shortest_run > limits::RUN_TIME {
            sentences.push(format!(
                "The run would last over the limit of {}, and has no `stop`.",
                limits::RUN_TIME
            ));
        }
        sentences
    }
}
