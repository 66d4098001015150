//! DCQCN's notification point: when a NIC answers an ECN mark with a CNP.
//!
//! CNPs keep a least gap, for each queue pair or for the whole port. In the `paper` variant a mark
//! inside the gap is answered at the gap's end, and in `nvidia` it is not answered. The sender's
//! reaction is in `device/cc/`.

use super::Nic;
use crate::device::{Output, Packet};
use crate::scenario::dcqcn::CnpScope;
use crate::units::Time;

impl Nic {
    #[inline(never)]
    pub(super) fn notify(&mut self, now: Time, slot: u32) {
        let rules = &self.rules.cnp;
        // A READ has no ACKs to carry the news.
        if rules.on_acks && self.responders[slot as usize].reader().is_none() {
            self.responders[slot as usize].echo = Packet::ECHO;
            return;
        }
        let from = match rules.scope {
            CnpScope::Port => &mut self.rarely.cnp_from,
            CnpScope::QueuePair => &mut self.responders[slot as usize].cnp_from,
        };
        // A CNP that is already put off to the end of the gap answers this mark too.
        let patience = if rules.deferred { rules.gap } else { Time::ZERO };
        if *from <= now + patience {
            let at = now.max(*from);
            *from = at + rules.gap;
            self.rarely.cnps.push(at + rules.delay, slot);
            self.slow_wake = self.slow_wake.min(at + rules.delay);
        }
    }

    /// Queues the CNPs whose delay has passed for the port.
    #[inline]
    pub(super) fn queue_due_cnps(&mut self, now: Time) {
        while let Some(slot) = self.rarely.cnps.pop_due(now) {
            if self.cnp_class == 0 {
                self.cnp_class = 1 << self.rules.class(self.rules.cnp.qos_tag).0;
            }
            self.backlog |= self.cnp_class;
            self.rarely.ready_cnps.push_back(slot);
        }
    }

    /// Each of these returns the bytes that it put on the wire.
    #[inline(never)]
    pub(super) fn send_cnp(&mut self, now: Time, out: &mut impl Output) -> u32 {
        let slot = self.rarely.ready_cnps.pop_front().expect("its class says that one is ready");
        if self.rarely.ready_cnps.is_empty() {
            self.cnp_class = 0;
        }
        let packet = self.responders[slot as usize].cnp(&self.rules);
        self.counts.cnps += 1;
        self.mac.transmit(now, &packet, out);
        packet.wire_bytes()
    }
}
