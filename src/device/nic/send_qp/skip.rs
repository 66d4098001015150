//! Holds a send queue pair in the middle of a long flow, and moves it ahead without packets.

use super::SendQp;
use crate::fabric::nic::NicRules;
use crate::units::Time;

/// The flow that a queue pair is sending.
#[derive(Debug, Clone, Copy)]
pub(crate) struct LongFlow {
    /// The PSN of the next packet.
    pub psn: u32,
    pub packets: u64,
    /// The packets that may be skipped: all that are left but the last.
    pub skippable: u64,
    /// Whether another flow is queued behind it.
    pub has_next: bool,
    /// Whether congestion control holds its rate down.
    pub is_slowed: bool,
}

/// What a held queue pair has skipped.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Advance {
    pub packets: u64,
    pub bytes: u64,
    pub held_since: Time,
    /// Whether its path was congested. Its rate then goes on as it was, and otherwise has risen.
    pub is_congested: bool,
    /// The connection's limit on unacknowledged messages.
    pub depth: u32,
}

impl SendQp {
    /// Whether it has flows to send, or to have acknowledged.
    pub fn is_busy(&self) -> bool {
        !self.queue.is_empty()
    }

    /// Whether it has packets to send, or has given up.
    pub fn has_unsent(&self) -> bool {
        self.current < self.queue.len()
    }

    /// `None` if there is nothing new to send, or if the queue pair cannot be held.
    pub fn long_flow(&self) -> Option<LongFlow> {
        let is_in_order = self.is_plain && self.psn == self.sent_psn && self.failed.is_none();
        let request = self.queue.get(self.current).filter(|_| is_in_order)?;
        Some(LongFlow {
            psn: self.psn as u32,
            packets: request.end().psn - request.first.psn,
            skippable: request.end().psn - self.psn - 1,
            has_next: self.current + 1 < self.queue.len(),
            is_slowed: self.cc.next_increase() != Time::NEVER,
        })
    }

    /// The bytes of the next packets, which must be skippable. `None` while an earlier flow waits
    /// for its ACK.
    pub fn bytes_of_next(&self, packets: u64) -> Option<u64> {
        let request = self.queue.front().filter(|_| self.current == 0)?;
        let byte = |psn| request.locate(psn, self.path_mtu).0.byte;
        Some(byte(self.psn + packets) - byte(self.psn))
    }

    /// With no message begun and no depth for another, it has nothing to send.
    pub fn hold(&mut self) {
        self.message_left = 0;
        self.depth = 0;
    }

    pub fn resume(&mut self, now: Time, by: Advance, rules: &NicRules) {
        self.depth = by.depth;
        for psn in [&mut self.psn, &mut self.sent_psn, &mut self.acked_psn] {
            *psn += by.packets;
        }
        self.ack_requested_psn += by.packets;
        if let Some(request) = self.queue.get(self.current).filter(|_| self.failed.is_none()) {
            let (position, offset) = request.locate(self.psn, self.path_mtu);
            self.message = position.message;
            self.message_left = if offset == 0 { 0 } else { request.transfer.size - offset };
        }
        if by.is_congested {
            self.cc.postpone(by.held_since, now, rules);
        } else {
            let frame = self.framing.data(self.path_mtu, false, false);
            self.cc.on_skipped([by.held_since, now], by.packets, frame, rules);
        }
    }

    pub fn postpone(&mut self, since: Time, now: Time, rules: &NicRules) {
        if self.queue.is_empty() {
            self.cc.postpone(since.max(self.last_start), now, rules);
        }
    }
}
