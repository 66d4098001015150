//! What a NIC reports: its counters, its rates, and whether it still has work.

use super::{Nic, RecvQp, SendQp};
use crate::device::counters::ClosestToXoff;
use crate::device::{CounterSample, DropLog, Mac, PortCounters, priorities};
use crate::units::{Rate, Time};

impl Nic {
    /// Whether the NIC will act without first receiving a frame. Data on a paused priority does not
    /// count.
    pub(in crate::device) fn has_pending_work(&self) -> bool {
        let unpaused = |send_qp: &&SendQp| self.mac.paused >> send_qp.priority & 1 == 0;
        let mut readers = self.recv_qps.iter().filter_map(RecvQp::read_requester);
        self.cold.receive_buffer.next_drain_at != Time::NEVER
            || readers.any(|read_requester| read_requester.deadline != Time::NEVER)
            || self
                .send_qps
                .iter()
                .filter(unpaused)
                .any(|send_qp| send_qp.scheduled || send_qp.deadline != Time::NEVER)
    }

    pub fn mac(&self) -> &Mac {
        &self.mac
    }

    /// The CNPs that were handled, and those that were ignored.
    pub fn cnps_received(&self) -> [u64; 2] {
        self.cold.cnps_received
    }

    pub(in crate::device) fn drops(&self) -> &DropLog {
        &self.cold.drops
    }

    pub(in crate::device) fn sample_counters(&self, now: Time) -> CounterSample {
        CounterSample {
            cnps: self.counts.cnps,
            drops: self.counts.drops,
            ..self.mac.sample_counters(now)
        }
    }

    /// The number of send queue pairs that have work, and the sum of their rates in Gb/s.
    pub fn active_send_qps(&self, now: Time) -> (u32, f64) {
        let rates = (0..self.send_qps.len() as u32).filter_map(|slot| self.rate_of(slot, now));
        rates.fold((0, 0.0), |(count, sum), (rate, _)| (count + 1, sum + rate.as_gbps()))
    }

    /// The rate that a send queue pair is allowed, and its α, if it has work.
    pub fn rate_of(&self, slot: u32, now: Time) -> Option<(Rate, Option<f64>)> {
        self.send_qps[slot as usize].has_work().then(|| {
            let mut cc = self.congestion_control(slot).clone();
            cc.catch_up(now, &self.rules);
            (cc.allowed_rate(), cc.alpha(now, &self.rules))
        })
    }

    pub(in crate::device) fn counters(&self) -> PortCounters {
        let peak = &self.cold.receive_buffer.peak;
        let levels = &self.rules.receive;
        let lossless = || priorities(self.rules.pause.lossless);
        let closest =
            |p: usize| ClosestToXoff { priority: p as u8, held: peak[p], xoff: levels.xoff[p] };
        PortCounters {
            peak_ingress: peak.iter().copied().max().unwrap_or(0),
            peak_headroom: lossless()
                .map(|p| peak[p].saturating_sub(levels.xoff[p]))
                .max()
                .unwrap_or(0),
            headroom: lossless()
                .map(|priority| levels.size - levels.xoff[priority])
                .max()
                .unwrap_or(0),
            closest_to_xoff: lossless()
                .map(closest)
                .filter(|closest| closest.held > 0)
                .reduce(ClosestToXoff::nearer),
        }
    }

    #[cfg(test)]
    pub fn bytes_in_use(&self) -> u64 {
        self.cold.receive_buffer.occupancy.iter().sum()
    }
}
