//! A switch's paths for frames that have options, kept apart so that other frames pay nothing.
//! A frame's options wait beside its queue, in the same order.

use std::collections::VecDeque;

use super::admission;
use super::buffer::CellSize;
use super::port::Port;
use super::state::{Hop, Switch};
use crate::device::{HopRecord, Options, Output, Packet, priorities};
use crate::units::Time;

impl Switch {
    /// As [`Self::admit`], for the frame whose options have just arrived.
    #[inline(never)]
    pub(super) fn admit_with_options(
        &mut self,
        now: Time,
        hop: Hop,
        packet: &Packet,
        out: &mut impl Output,
    ) {
        let cells = self.cell_size.cells_of(packet.frame);
        let region = match self.check_admission(now, hop, packet, cells) {
            Ok(region) => region,
            Err(discard) => return self.discard(now, hop, discard, packet, out),
        };
        let egress = &mut self.ports[hop.to];
        egress.queued_options(hop.priority).push_back(*self.arriving_options);
        if admission::is_stored(region, egress.is_idle(now, hop.priority)) {
            self.store_in_queue(now, hop, packet, cells, true);
            self.charge_group(now, hop, cells, region, true, out);
            self.poll_transmit(now, hop.to, out);
        } else {
            egress.transmit_with_options(now, hop.priority, packet, self.cell_size, out);
        }
    }
}

impl Port {
    /// The options of the frames in a queue, oldest first.
    pub(super) fn queued_options(&mut self, priority: usize) -> &mut VecDeque<Options> {
        self.cold.options.resize_with(8, VecDeque::new);
        &mut self.cold.options[priority]
    }

    /// Sends a frame with the oldest options of its queue, and adds the port's telemetry if the
    /// frame collects it.
    #[inline(never)]
    pub(super) fn transmit_with_options(
        &mut self,
        now: Time,
        priority: usize,
        packet: &Packet,
        cell_size: CellSize,
        out: &mut impl Output,
    ) {
        let mut options = self.queued_options(priority).pop_front().expect("the frame has options");
        if packet.collects_telemetry() {
            let depth = |priority: usize| self.priorities[priority].queue.depth.cells;
            options.add_hop(HopRecord {
                time_ns: now.as_ps() / 1000,
                sent_bytes: self.mac.wire_bytes(),
                queued_bytes: cell_size.bytes_of(priorities(self.backlog).map(depth).sum()),
                rate: self.mac.rate(),
            });
        }
        self.mac.send_options(now, packet, &options, out);
        self.transmit(now, priority, packet, out);
    }
}
