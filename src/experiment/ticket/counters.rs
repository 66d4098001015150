//! The counters that a run would leave on real devices, and their range over seeds.

use std::collections::BTreeSet;

use super::outcome::{Counter, Place, Range, Reading};
use crate::Scenario;
use crate::experiment::Abort;
use crate::experiment::trial::Runner;
use crate::results::RunSummary;
use crate::results::metrics::{Metric, Total, WorkloadMetric};
use crate::results::tables::PortRow;
use crate::topology::Topology;
use crate::units::number::significant;

const COUNTERS: [Counter; 7] = {
    use Counter::*;
    [PfcFrames, EcnMarks, Drops, PeakQueueBytes, Cnps, Timeouts, NicPausedUs]
};
/// The counters of the ports that a ticket names.
const OF_PORTS: [Counter; 3] = [Counter::PfcFrames, Counter::EcnMarks, Counter::PeakQueueBytes];
/// How many ports are named for each of those counters, before the change and after it.
const NAMED_PORTS: usize = 2;

impl Counter {
    fn at(self, port: &PortRow) -> f64 {
        let is_host = port.tier == 0;
        match self {
            Self::PfcFrames | Self::EcnMarks | Self::PeakQueueBytes if is_host => 0.0,
            Self::NicPausedUs if !is_host => 0.0,
            Self::PfcFrames => {
                (port.pauses_sent + port.pause_refreshes_sent + port.pause_resumes_sent) as f64
            }
            Self::EcnMarks => port.ecn_marks as f64,
            Self::Drops => port.drops as f64,
            Self::PeakQueueBytes => port.peak_queue_bytes as f64,
            Self::Cnps => port.cnps_sent as f64,
            Self::Timeouts => port.timeouts as f64,
            Self::NicPausedUs => port.paused_us,
        }
    }
}

/// One run, with every port's counters in the order of [`Topology::all_ports`].
#[derive(Debug, Clone)]
pub(super) struct Sample {
    pub summary: RunSummary,
    ports: Vec<[f64; COUNTERS.len()]>,
}

impl Sample {
    /// Runs each scenario on each seed. The samples are indexed by scenario, then by seed.
    pub fn take_all(
        runner: &Runner,
        scenarios: &[Scenario],
        seeds: &[u64],
    ) -> Result<Vec<Vec<Self>>, Abort> {
        let runs = scenarios.iter().flat_map(|each| seeds.iter().map(move |seed| (each, seed)));
        let samples = runner.map(&Vec::from_iter(runs), |(scenario, seed)| {
            let (summary, simulation) =
                runner.simulate(&scenario.with("seed", &seed.to_string())?)?;
            let ports = simulation.port_rows().map(|port| COUNTERS.map(|each| each.at(&port)));
            Ok(Self { summary, ports: ports.collect() })
        })?;
        let mut samples = samples.into_iter();
        Ok(scenarios.iter().map(|_| samples.by_ref().take(seeds.len()).collect()).collect())
    }

    fn of_ports(&self, counter: Counter) -> impl Iterator<Item = f64> {
        self.ports.iter().map(move |counts| counts[counter as usize])
    }

    fn seconds(&self) -> f64 {
        self.summary.total(Total::Duration).max(1e-6) / 1e6
    }

    /// The whole fabric's count for each second.
    pub fn rate(&self, counter: Counter) -> f64 {
        self.of_ports(counter).sum::<f64>() / self.seconds()
    }
}

impl Range {
    /// `None` if there are no values.
    fn of(values: impl Iterator<Item = f64>) -> Option<Self> {
        let values = Vec::from_iter(values);
        let low = values.iter().copied().reduce(f64::min)?;
        let high = values.iter().copied().reduce(f64::max)?;
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        let [low, mean, high] = [low, mean, high].map(|value| significant(value, 6) + 0.0);
        Some(Self { low, mean, high })
    }
}

/// The fabric's readings, and those of its busiest ports. `ends` has the runs before and after.
pub(super) fn readings(
    ends: [&[Sample]; 2],
    topology: &Topology,
    job: Option<&str>,
) -> Vec<Reading> {
    let iterations = |sample: &Sample| {
        let metric = Metric::workload(job?, WorkloadMetric::Iterations);
        sample.summary.get(&metric).filter(|&count| count > 0.0)
    };
    let reading = |counter: Counter, place: Place, value: &dyn Fn(&Sample) -> f64| {
        let over = |divisor: &dyn Fn(&Sample) -> Option<f64>| {
            let range = |runs: &[Sample]| {
                Range::of(runs.iter().filter_map(|run| Some(value(run) / divisor(run)?)))
            };
            Some([range(ends[0])?, range(ends[1])?])
        };
        let is_count = counter != Counter::PeakQueueBytes;
        Reading {
            counter,
            place,
            value: over(&|_| Some(1.0)).expect("there are seeds"),
            per_second: over(&|run| is_count.then(|| run.seconds())),
            per_iteration: over(&|run| iterations(run).filter(|_| is_count)),
        }
    };
    let mut readings = Vec::new();
    for counter in COUNTERS {
        if counter != Counter::PeakQueueBytes {
            readings.push(reading(counter, Place::Fabric, &|run| run.of_ports(counter).sum()));
        }
        let highest = |run: &Sample| run.of_ports(counter).fold(0.0, f64::max);
        readings.push(reading(counter, Place::HighestPort, &highest));
    }
    let ports = Vec::from_iter(topology.all_ports());
    for index in busiest_ports(ends) {
        let (node, number) = ports[index];
        let peer = topology.name(topology.port(node, number).peer);
        let place = Place::Port {
            node: topology.name(node).into(),
            interface: topology.interface(node, number).map(String::from),
            number,
            peer: topology.peer_nic(node, number).unwrap_or(peer.into()),
        };
        readings.extend(OF_PORTS.map(|counter| {
            reading(counter, place.clone(), &|run| run.ports[index][counter as usize])
        }));
    }
    readings
}

/// Each port's count, summed over `runs`.
fn sums(runs: &[Sample], counter: Counter) -> Vec<f64> {
    let of_port = |index: usize| runs.iter().map(|run| run.ports[index][counter as usize]).sum();
    (0..runs[0].ports.len()).map(of_port).collect()
}

fn busiest_ports(ends: [&[Sample]; 2]) -> BTreeSet<usize> {
    let mut busiest = BTreeSet::new();
    for (counter, runs) in OF_PORTS.into_iter().flat_map(|each| ends.map(|runs| (each, runs))) {
        let sums = sums(runs, counter);
        let mut ports = Vec::from_iter((0..sums.len()).filter(|&port| sums[port] > 0.0));
        ports.sort_by(|&a, &b| sums[b].total_cmp(&sums[a]));
        busiest.extend(ports.into_iter().take(NAMED_PORTS));
    }
    busiest
}

/// For each node, its share of the fabric's marks, pauses and CNPs, before and after together.
pub(super) fn congestion_by_node(ends: [&[Sample]; 2], topology: &Topology) -> Vec<f64> {
    let mut by_node = vec![0.0; topology.nodes().len()];
    let signs = [Counter::PfcFrames, Counter::EcnMarks, Counter::Cnps, Counter::NicPausedUs];
    for (counter, runs) in signs.into_iter().flat_map(|each| ends.map(|runs| (each, runs))) {
        let sums = sums(runs, counter);
        let total = sums.iter().sum::<f64>().max(1.0);
        for ((node, _), sum) in topology.all_ports().zip(sums) {
            by_node[node as usize] += sum / total;
        }
    }
    by_node
}
