//! An estimate of a run's time and memory, from its size alone. `docs/performance.md` gives its
//! accuracy.

use serde::Serialize;

use super::Simulation;
use crate::engine::MAX_LISTED;
use crate::fabric::Fabric;
use crate::topology::Topology;
use crate::traffic::demand::{Demand, ProgramSize};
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
        let ports = fabric.topology.port_count() as f64;
        let busy_nics = size.queue_pairs.min(nics as f64);
        let listed_flows = size.completions.min(size.queue_pairs.max(MAX_LISTED as f64));
        // Each is a count of things, and the bytes that one takes.
        let memory = [
            (1.0, 20e6),
            (ports, 2e3),
            (busy_nics, 10e3),
            (size.queue_pairs, 750.0),
            (size.lanes, 600.0),
            (listed_flows, 100.0),
        ];
        let bytes: f64 = memory.iter().map(|(count, each)| count * each).sum();
        // The more state there is, the less of it stays in the processor's caches.
        let cache_factor = (bytes / 40e6).powf(0.35).max(1.0);
        // Routes, devices, the audit and the result cost the same however short the run is.
        let fixed_seconds = route_searches(&fabric.topology) * 5e-9
            + ports * 2.5e-6
            + busy_nics * 12e-6 * cache_factor;
        let seconds = (size.packet_hops + size.ack_hops) * 50e-9 * cache_factor
            + (size.steps + size.completions) * 500e-9;
        Self {
            packet_hops: (share_before_stop * size.packet_hops).round(),
            seconds: fixed_seconds + share_before_stop * seconds,
            bytes: bytes.round(),
        }
    }

    /// The mean time of so many runs of each kind, with the memory of the largest.
    pub(super) fn mean(kinds: &[(Self, usize)]) -> Self {
        let all = kinds.iter().map(|(_, runs)| runs).sum::<usize>().max(1) as f64;
        let mean = |of: fn(&Self) -> f64| {
            kinds.iter().map(|(each, runs)| of(each) * *runs as f64).sum::<f64>() / all
        };
        Self {
            packet_hops: mean(|each| each.packet_hops),
            seconds: mean(|each| each.seconds),
            bytes: kinds.iter().map(|(each, _)| each.bytes).fold(0.0, f64::max),
        }
    }
}

/// The ports that finding the routes looks at: each one between switches, once for each leaf.
fn route_searches(topology: &Topology) -> f64 {
    let mut leaves = 0.0;
    let mut trunks = 0.0;
    for ports in topology.switches().map(|switch| topology.ports(switch)) {
        let to_hosts = ports.iter().filter(|port| topology.is_host(port.peer)).count();
        leaves += f64::from(to_hosts > 0);
        trunks += (ports.len() - to_hosts) as f64;
    }
    leaves * trunks
}

impl Simulation {
    /// Estimates the cost of the whole run.
    pub(crate) fn forecast(&self) -> Forecast {
        let model = &self.run.model;
        let document = &self.scenario.document;
        let is_fast = !document.fast.is_off() && self.exact_because.is_none();
        let size = match is_fast.then(|| Demand::of(document, &model.fabric, 0)) {
            Some(Ok(demand)) => demand.fast_size,
            _ => ProgramSize::of(&model.fabric, &model.program),
        };
        Forecast::new(&model.fabric, &size, self.run.stop)
    }
}
