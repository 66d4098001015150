//! Shortcuts past the rules of `admission`, `ecn` and `pfc`, where their answer is certain.
//!
//! - A frame that is far from every limit is admitted without the checks.
//! - A frame that finds its port idle is sent without going through the queue and the scheduler.
//! - A frame that leaves a queue of at most Kmin is not tested for a mark.
//! - Ports' own classifiers are not read if all agree, nor their faults if no link has any.
//!
//! The reference scheduler turns them all off, and the property tests demand the same results.

use super::buffer::MAX_SLICES;
#[cfg(test)]
use super::fast_path_limits::FastPathUses;
use super::fast_path_limits::FastPaths;
use super::pfc;
use super::port::Queue;
use super::state::{Hop, Switch};
use crate::device::{Output, Packet};
use crate::fabric::port::Classifier;
use crate::units::Time;

impl Switch {
    /// Forwards a frame that is far from every limit, as most are, and returns whether it did.
    #[inline(always)]
    pub(super) fn try_fast_path(
        &mut self,
        now: Time,
        hop: Hop,
        packet: &Packet,
        out: &mut impl Output,
    ) -> bool {
        if !(self.fast_paths.is_on() && self.is_far_from_limits(hop, packet)) {
            return false;
        }
        if self.ports[hop.to].is_idle(now, hop.priority) {
            self.bypass_queue(now, hop, packet, out);
        } else {
            self.store_unchecked(hop, packet);
        }
        true
    }

    /// Whether a frame that `admit` stores is a sample for its group's `congested_port` and
    /// `closest_to_xoff`. The fast path takes no such samples, except of the latter at a new peak,
    /// so with it off the same frames must be left out. Ask before the frame is charged.
    #[inline(always)]
    pub(super) fn is_sampled(&self, hop: Hop, packet: &Packet) -> bool {
        self.fast_paths.is_on() || !self.is_far_from_limits(hop, packet)
    }

    #[inline(always)]
    fn is_far_from_limits(&self, hop: Hop, packet: &Packet) -> bool {
        let fast_paths = &self.fast_paths;
        packet.frame.max(hop.ingress_bytes) <= fast_paths.safe_frame
            && (fast_paths.is_on() && self.egress_pool.used < fast_paths.skips_group_check_below
                || self.group_is_within_limit(hop.from, hop.priority, packet))
            && self.ports.get(hop.to).is_some_and(|egress| {
                let queue = &egress.priorities[hop.priority].queue;
                queue.depth.cells < queue.fast_path.enqueue_below
            })
    }

    #[inline]
    fn group_is_within_limit(&self, from: usize, priority: usize, packet: &Packet) -> bool {
        let ingress = &self.ports[from];
        let group = &ingress.priorities[priority].group;
        let cells = group.occupancy.cells + self.cell_size.cells_of(packet.frame);
        self.fast_paths.group_limit.allows(&self.slices[usize::from(ingress.slice)].shared, cells)
    }

    /// Sends a frame on an idle port. Timers run before arrivals, so such a port has nothing else
    /// that the scheduler could have picked.
    #[inline(always)]
    pub(super) fn bypass_queue(
        &mut self,
        now: Time,
        Hop { to, priority, .. }: Hop,
        packet: &Packet,
        out: &mut impl Output,
    ) {
        #[cfg(test)]
        {
            self.fast_paths.uses.bypassed_queue += 1;
        }
        self.ports[to].transmit(now, priority, packet, out);
    }

    /// Stores a frame that can be neither dropped nor marked, nor cause XOFF.
    #[inline(always)]
    fn store_unchecked(&mut self, Hop { from, to, priority, .. }: Hop, packet: &Packet) {
        #[cfg(test)]
        {
            self.fast_paths.uses.stored_unchecked += 1;
        }
        let cells = self.cell_size.cells_of(packet.frame);
        let egress = &mut self.ports[to];
        self.egress_pool.charge(&mut egress.priorities[priority].queue.depth, cells);
        egress.enqueue(priority, &mut self.memory, packet, from, cells);
        self.timers.schedule_transmit(egress, to);
        let ingress = &mut self.ports[from];
        let group = &mut ingress.priorities[priority].group;
        let slice = &mut self.slices[usize::from(ingress.slice) % MAX_SLICES];
        slice.shared.charge(&mut group.occupancy, cells);
        if group.occupancy.cells > group.peak {
            self.record_new_peak(from, priority);
        }
    }

    #[inline(never)]
    fn record_new_peak(&mut self, from: usize, priority: usize) {
        let ingress = &mut self.ports[from];
        let group = &mut ingress.priorities[priority].group;
        let pool = &self.slices[usize::from(ingress.slice)].shared;
        group.record_peak(pfc::xoff_threshold(&ingress.rules.queues[priority], group, pool));
        let peak = group.peak;
        self.cover_peak(peak);
    }

    /// Keeps the bounds true of a group that has held `cells`.
    #[inline]
    pub(super) fn cover_peak(&mut self, cells: u32) {
        if cells > self.fast_paths.highest_peak {
            self.fast_paths.highest_peak = cells;
            self.refresh_fast_paths();
        }
    }

    pub(super) fn refresh_fast_paths(&mut self) {
        self.fast_paths.refresh(self.cell_size, &self.slices[..self.slice_count]);
    }

    #[inline(always)]
    pub(super) fn classifier(&self, port: usize) -> &Classifier {
        match &self.fast_paths.common_classifier {
            Some(common) if self.fast_paths.is_on() => common,
            _ => &self.ports[port].rules.classifier,
        }
    }

    #[cfg(test)]
    pub fn turn_fast_paths_off(&mut self) {
        self.fast_paths.is_off = true;
    }

    #[cfg(test)]
    pub fn fast_path_uses(&self) -> FastPathUses {
        self.fast_paths.uses
    }
}

impl FastPaths {
    /// `queue` is as the departing frame has left it.
    #[inline(always)]
    pub fn skips_dequeue_marking(&self, queue: &Queue) -> bool {
        self.is_on() && queue.depth.cells <= queue.fast_path.dequeue_up_to
    }

    #[inline(always)]
    pub fn skips_link_faults(&self) -> bool {
        self.is_on() && self.faulty_links == 0
    }
}
