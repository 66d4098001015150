//! An estimate of a run's time and memory, from its size alone. `docs/performance.md` gives its
//! accuracy.

use super::Simulation;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Forecast {
    /// Hops of data packets, if none is retransmitted.
    pub packet_hops: f64,
    /// The run time on one core of the benchmarks' machine.
    pub seconds: f64,
    /// The peak memory.
    pub bytes: f64,
}

impl Simulation {
    /// Estimates the cost of the whole run. The constants are rounded from the benchmarks.
    pub(crate) fn forecast(&self) -> Forecast {
        let fabric = &*self.run.model.fabric;
        let program = &*self.run.model.program;
        let mut flows = 0.0;
        let mut links = 0.0;
        let mut acks = 0.0;
        // A prime stride keeps the sample from falling into step with a pattern of ranks.
        let stride = if program.connections.len() > 100_000 {
            61
        } else if program.connections.len() > 1000 {
            7
        } else {
            1
        };
        for connection in program.connections.iter().step_by(stride) {
            let [from, to] = [connection.from, connection.to].map(|end| (end.host, end.nic));
            let weight = f64::from(connection.flows);
            flows += weight;
            links +=
                weight * f64::from(fabric.routes.distance(&fabric.topology, from, to).unwrap_or(0));
            acks += weight / f64::from(fabric.nic(from.0, from.1).ack_every);
        }
        let share_before_stop =
            (self.run.stop.as_us() / program.shortest_run.as_us().max(1e-6)).min(1.0);
        let packet_hops =
            share_before_stop * program.data_packets as f64 * links / f64::max(flows, 1.0);
        let work: u64 = program.workloads.iter().map(|workload| workload.completions).sum();
        let steps =
            share_before_stop * (program.packets_and_steps - program.data_packets + work) as f64;

        let queue_pairs = program.connections.len();
        let nics: usize =
            fabric.topology.hosts().map(|host| fabric.topology.ports(host).len()).sum();
        let listed_flows =
            (work as usize).min(queue_pairs * self.run.model.flow_sample.quota as usize);
        // Each is a count of things, and the bytes that one takes.
        let memory = [
            (1, 20e6),
            (fabric.topology.port_count(), 2e3),
            (nics.min(queue_pairs), 10e3),
            (queue_pairs, 750.0),
            (program.lanes.len(), 600.0),
            (listed_flows, 100.0),
        ];
        let bytes: f64 = memory.iter().map(|&(count, each)| count as f64 * each).sum();
        // The more state there is, the less of it stays in the processor's caches.
        let seconds_per_hop =
            50e-9 * (1.0 + acks / f64::max(flows, 1.0)) * (bytes / 40e6).powf(0.35).max(1.0);
        Forecast { packet_hops, seconds: packet_hops * seconds_per_hop + steps * 500e-9, bytes }
    }
}
