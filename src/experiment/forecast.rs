//! An estimate of a run's time and memory, from its size alone. `docs/performance.md` gives its
//! accuracy.

use serde::Serialize;

use super::Simulation;
use crate::engine::MAX_LISTED;
use crate::fabric::Fabric;
use crate::traffic::demand::ProgramSize;
use crate::units::Time;

#[derive(Debug, Clone, Copy, Serialize)]
pub(crate) struct Forecast {
    /// Hops of data packets, if none is retransmitted.
    pub packet_hops: f64,
    /// The run time on one core of the benchmarks' machine.
    pub seconds: f64,
    /// The peak memory.
    #[serde(rename = "memory_bytes")]
    pub bytes: f64,
}

impl Forecast {
    /// The constants are rounded from the benchmarks.
    pub(super) fn new(fabric: &Fabric, size: &ProgramSize, stop: Time) -> Self {
        let share_before_stop = (stop.as_us() / size.shortest_run.as_us().max(1e-6)).min(1.0);
        let nics: usize =
            fabric.topology.hosts().map(|host| fabric.topology.ports(host).len()).sum();
        let listed_flows = size.completions.min(size.queue_pairs.max(MAX_LISTED as f64));
        // Each is a count of things, and the bytes that one takes.
        let memory = [
            (1.0, 20e6),
            (fabric.topology.port_count() as f64, 2e3),
            (size.queue_pairs.min(nics as f64), 10e3),
            (size.queue_pairs, 750.0),
            (size.lanes, 600.0),
            (listed_flows, 100.0),
        ];
        let bytes: f64 = memory.iter().map(|(count, each)| count * each).sum();
        // The more state there is, the less of it stays in the processor's caches.
        let seconds_per_hop = 50e-9 * (bytes / 40e6).powf(0.35).max(1.0);
        let seconds = (size.packet_hops + size.ack_hops) * seconds_per_hop
            + (size.steps + size.completions) * 500e-9;
        Self {
            packet_hops: (share_before_stop * size.packet_hops).round(),
            seconds: share_before_stop * seconds,
            bytes: bytes.round(),
        }
    }
}

impl Simulation {
    /// Estimates the cost of the whole run.
    pub(crate) fn forecast(&self) -> Forecast {
        let model = &self.run.model;
        Forecast::new(&model.fabric, &ProgramSize::of(&model.fabric, &model.program), self.run.stop)
    }
}
