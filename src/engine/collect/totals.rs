//! A run's totals, summed over ports, NICs and workloads.

use std::collections::BTreeMap;

use crate::device::nic::NicCounts;
use crate::device::{DropReason, Mac, Node};
use crate::engine::fast::Count;
use crate::engine::{Run, Scheduler};
use crate::results::{Totals, WorkloadResult};
use crate::units::Time;

impl<S: Scheduler> Run<S> {
    pub(super) fn counter_totals(&self) -> Totals {
        let nics = || self.endpoints().flat_map(|host| &host.nics);
        let topology = self.topology();
        let of_nics =
            |count: fn(&NicCounts) -> u64| -> u64 { nics().map(|nic| count(&nic.counts)).sum() };
        let skipped_by_nics = |count| {
            let nics = topology.all_ports().take_while(|&(id, _)| topology.is_host(id));
            nics.map(|place| self.skipped(place, count)).sum::<u64>()
        };
        let of_macs = |count, of_mac: &dyn Fn(&Mac) -> u64| {
            let each = |(id, port, node): (_, _, &Node)| {
                of_mac(node.mac(port)) + self.skipped((id, port), count)
            };
            Some(self.ports().map(each).sum())
        };
        let mut marks = 0;
        let mut drops = 0;
        let mut paused = 0u128;
        let mut peak = 0;
        for (index, place) in topology.all_ports().enumerate() {
            let sample = self.counters(place);
            marks += sample.marks;
            drops += sample.drops;
            paused += u128::from(sample.paused.as_ps());
            peak = self.series.peak(index, &sample).max(peak);
        }
        let storms = self
            .ports()
            .filter_map(|(_, port, node)| Some(node.as_switch()?.watchdog_states(port)));
        let all_drops = self.ports().flat_map(|(_, port, node)| &node.drops(port).0);
        let pfc = [
            of_macs(Count::Pauses, &|mac| mac.pfc.pauses_sent),
            of_macs(Count::Refreshes, &|mac| mac.pfc.refreshes(self.now)),
            of_macs(Count::Resumes, &|mac| mac.pfc.resumes_sent),
        ];
        Totals {
            watchdog_storms: Some(storms.flatten().map(|storms| storms.count).sum()),
            watchdog_drops: Some(
                all_drops
                    .filter(|count| count.reason == DropReason::Watchdog)
                    .map(|count| count.packets)
                    .sum(),
            ),
            duration_us: self.duration().as_us(),
            data_packets: Some(
                nics().map(|nic| nic.mac().data_packets).sum::<u64>()
                    + skipped_by_nics(Count::DataPackets),
            ),
            data_packet_hops: of_macs(Count::DataPackets, &|mac| mac.data_packets),
            drops: Some(drops),
            trims: Some(self.switches().map(|(_, switch)| switch.trims()).sum()),
            retransmitted_packets: Some(of_nics(|counts| counts.retransmitted)),
            ecn_marks: Some(marks),
            cnps: Some(of_nics(|counts| counts.cnps) + skipped_by_nics(Count::Cnps)),
            pause_frames: pfc[0],
            pause_refreshes: pfc[1],
            pause_resumes: pfc[2],
            pfc_frames: pfc.into_iter().sum(),
            paused_us: Some(paused as f64 / 1e6),
            peak_queue_bytes: Some(peak),
            acks: Some(of_nics(|counts| counts.acks) + skipped_by_nics(Count::Acks)),
            naks: Some(of_nics(|counts| counts.naks)),
            timeouts: Some(of_nics(|counts| counts.timeouts)),
            ..Totals::default()
        }
    }

    /// The longest time in all for which one switch port paused one priority. Pauses sent by
    /// NICs are left out, since no switch setting can make a host faster.
    pub(super) fn longest_paused(&self) -> Time {
        let mut most = Time::ZERO;
        for (id, port, node) in self.ports().filter(|(id, ..)| !self.topology().is_host(*id)) {
            let mut held = [Time::ZERO; 8];
            node.mac(port)
                .pauses(self.now)
                .for_each(|(priority, pause)| held[usize::from(priority)] += pause.paused_time);
            let link = self.topology().port(id, port);
            let skipped = Time::from_ps(self.skipped((link.peer, link.peer_port), Count::PausedPs));
            most = most.max(held.into_iter().fold(Time::ZERO, Time::max) + skipped);
        }
        most
    }
}

/// `part` over `whole`, to nine places and at most 1.
pub(super) fn share(part: Time, whole: Time) -> f64 {
    (part.as_us() / whole.as_us().max(1e-6) * 1e9).round().min(1e9) / 1e9
}

/// Adds the totals that come from workloads.
pub(super) fn with_workloads(
    mut totals: Totals,
    workloads: &BTreeMap<String, WorkloadResult>,
) -> Totals {
    for workload in workloads.values() {
        totals.flows += workload.flows;
        totals.flows_completed += workload.flows_completed;
        totals.payload_bytes += workload.payload_bytes;
        *totals.local_bytes.get_or_insert(0) += workload.local_bytes.unwrap_or(0);
    }
    Totals { tail_us: tail_us(workloads.values()), ..totals }
}

/// The geometric mean of the jobs' p99 iteration times or, without jobs, of the workloads' p99
/// FCTs. A job that has ended no iteration counts with its time so far.
fn tail_us<'a>(workloads: impl Iterator<Item = &'a WorkloadResult> + Clone) -> Option<f64> {
    let of_jobs = workloads
        .clone()
        .filter(|each| each.iterations.is_some())
        .map(|each| each.iteration_us.map_or(each.completion_us, |times| times.p99));
    let mut tails = Vec::from_iter(of_jobs);
    if tails.is_empty() {
        tails.extend(workloads.filter_map(|each| Some(each.fct_us?.p99)));
    }
    let logarithms: f64 = tails.iter().map(|tail| tail.ln()).sum();
    (!tails.is_empty()).then(|| ((logarithms / tails.len() as f64).exp() * 1e6).round() / 1e6)
}
