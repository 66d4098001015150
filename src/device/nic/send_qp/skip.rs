//! Moves a send queue pair ahead without packets: within a long flow, or over whole calls.

use super::SendQp;
use crate::device::cc::Skipped;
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
    /// How long its packets waited in queues when it was held.
    pub queueing_delay: Time,
    /// The connection's limit on unacknowledged messages.
    pub depth: u32,
}

/// The calls that a queue pair has skipped. Its rate recovers in those that would not have been
/// marked, and is taken to end the others as it began them.
#[derive(Debug, Clone, Copy)]
pub(crate) struct SkippedCalls {
    pub since: Time,
    pub unmarked_bytes: u64,
    /// The share of the time that the marked ones took.
    pub marked_share: f64,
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

    /// The PSN after its last packet, if all is sent and not all is acknowledged.
    pub fn last_sent(&self) -> Option<u32> {
        (self.is_busy() && !self.has_unsent()).then_some(self.psn as u32)
    }

    /// `None` if there is nothing new to send, or if the queue pair cannot be held.
    pub fn long_flow(&self, is_slowed: bool) -> Option<LongFlow> {
        let is_in_order = self.is_plain && self.psn == self.sent_psn && !self.has_failed();
        let request = self.queue.get(self.current).filter(|_| is_in_order)?;
        Some(LongFlow {
            psn: self.psn as u32,
            packets: request.end().psn - request.first.psn,
            skippable: request.end().psn - self.psn - 1,
            has_next: self.current + 1 < self.queue.len(),
            is_slowed,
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

    /// Returns what its congestion control has yet to pass through.
    pub fn resume(&mut self, by: Advance) -> Skipped {
        self.depth = by.depth;
        for psn in [&mut self.psn, &mut self.sent_psn, &mut self.acked_psn] {
            *psn += by.packets;
        }
        self.ack_requested_psn += by.packets;
        if let Some(request) = self.queue.get(self.current).filter(|_| !self.has_failed()) {
            let (position, offset) = request.locate(self.psn, self.path_mtu);
            self.message = position.message;
            self.message_left = if offset == 0 { 0 } else { request.transfer.size - offset };
        }
        Skipped {
            since: by.held_since,
            frames: if by.is_congested { 0 } else { by.packets },
            frame: self.framing.data(self.path_mtu, false, false),
            congested_from: by.is_congested.then_some(by.held_since),
            queueing_delay: by.queueing_delay,
        }
    }

    /// When its last packet began, or `None` while it has flows.
    pub fn idle_since(&self) -> Option<Time> {
        self.queue.is_empty().then_some(self.last_start)
    }

    /// What its congestion control has to pass through for `calls`, from `since` to `now`.
    pub fn skipped_in(&self, calls: SkippedCalls, [since, now]: [Time; 2]) -> Skipped {
        Skipped {
            since,
            frames: calls.unmarked_bytes / u64::from(self.path_mtu),
            frame: self.framing.data(self.path_mtu, false, false),
            congested_from: Some(now - (now - since).scaled(calls.marked_share)),
            queueing_delay: Time::ZERO,
        }
    }
}
