//! DCQCN's notification point: when a NIC answers an ECN mark with a CNP.
//!
//! CNPs keep a minimum gap, for each queue pair or for the whole port. In the `paper` variant a mark
//! inside the gap is answered at the gap's end, and in `nvidia` it is not answered. The sender's
//! reaction is in `device/cc/`. With `cnp_on_gap`, each NAK counts as a mark.

use super::Nic;
use crate::device::{Kind, Output, Packet};
use crate::scenario::dcqcn::CnpScope;
use crate::units::Time;

impl Nic {
    /// Answers a data packet that is marked CE: with a CNP, or with an echo on the next ACK.
    #[inline(never)]
    pub(super) fn on_ecn_mark(&mut self, now: Time, slot: u32) {
        if self.recv_qps[slot as usize].has_sack_receiver() {
            return;
        }
        let rules = &self.rules.cnp;
        // A READ has no ACKs to carry the echo.
        if rules.on_acks && self.recv_qps[slot as usize].read_requester().is_none() {
            self.recv_qps[slot as usize].echo = Packet::ECHO;
            return;
        }
        let next_cnp_at = match rules.scope {
            CnpScope::Port => &mut self.cold.next_cnp_at,
            CnpScope::QueuePair => &mut self.recv_qps[slot as usize].next_cnp_at,
        };
        // A CNP that is already deferred to the end of the gap answers this mark too.
        let max_deferral = if rules.deferred { rules.gap } else { Time::ZERO };
        if *next_cnp_at <= now + max_deferral {
            let at = now.max(*next_cnp_at);
            *next_cnp_at = at + rules.gap;
            self.cold.delayed_cnps.push(at + rules.delay, slot);
            self.slow_wake = self.slow_wake.min(at + rules.delay);
        }
    }

    /// Counts a reply that is being sent, and with `cnp_on_gap` follows a NAK with a CNP.
    #[inline(always)]
    pub(super) fn count_reply(&mut self, now: Time, slot: u32, kind: Kind) {
        if kind == Kind::Ack {
            self.counts.acks += 1;
        } else if kind != Kind::ReadRequest {
            self.counts.naks += 1;
            if self.rules.cnp_on_gap {
                self.on_ecn_mark(now, slot);
            }
        }
    }

    /// Moves the CNPs whose delay has passed to the queue for the port.
    #[inline]
    pub(super) fn queue_due_cnps(&mut self, now: Time) {
        while let Some(slot) = self.cold.delayed_cnps.pop_due(now) {
            if self.cnp_priority_bit == 0 {
                self.cnp_priority_bit = 1 << self.rules.classify(self.rules.cnp.qos_tag).0;
            }
            self.ready_priorities |= self.cnp_priority_bit;
            self.cold.ready_cnps.push_back(slot);
        }
    }

    /// Sends the oldest ready CNP, and returns its bytes on the wire.
    #[inline(never)]
    pub(super) fn send_cnp(&mut self, now: Time, out: &mut impl Output) -> u32 {
        let slot = self
            .cold
            .ready_cnps
            .pop_front()
            .expect("`cnp_priority_bit` is set only while a CNP is ready");
        if self.cold.ready_cnps.is_empty() {
            self.cnp_priority_bit = 0;
        }
        let packet = self.recv_qps[slot as usize].cnp(&self.rules);
        self.counts.cnps += 1;
        self.mac.transmit(now, &packet, out);
        packet.wire_bytes()
    }
}
