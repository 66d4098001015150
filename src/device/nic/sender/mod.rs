//! The sending half of a reliable connection: its packets, go-back-N and pacing.

mod options;
mod queue;

use std::collections::VecDeque;

use options::Options;
pub(crate) use queue::FlowEnd;
use queue::{Position, Posted};

use super::line::InLine;
use crate::device::cc::{CongestionControl, Loss};
use crate::device::{HostEvent, Kind, Output, Packet};
use crate::fabric::Fabric;
use crate::fabric::nic::NicRules;
use crate::fabric::wire::Framing;
use crate::traffic::{Connection, ConnectionId, Operation, Transfer};
use crate::units::Time;

/// What every packet touches comes first.
#[derive(Debug, Clone)]
#[repr(C, align(64))]
pub(crate) struct SendQp {
    /// The last packet sent, from which the next is made.
    packet: Packet,
    /// The next packet to send, and the bytes of its message from it on; 0 if it begins one.
    psn: u64,
    left: u64,
    /// Packets before these have been acknowledged; ever sent; followed by a request for an ACK.
    acked: u64,
    sent: u64,
    requested: u64,
    /// Where the oldest flow ends; `u64::MAX` if there is none.
    oldest_end: u64,
    pub(super) deadline: Time,
    /// When the last packet began, and when the next may begin at the rate of that time.
    last_start: Time,
    paced_until: Time,
    behind: u32,
    path_mtu: u32,
    framing: Framing,
    pub priority: u8,
    /// Whether the NIC has it in line to send, now or after a wait.
    pub(super) scheduled: bool,
    /// Whether the NIC has a timeout set for it.
    pub(super) watched: bool,
    timeouts_in_a_row: u8,
    has_own_window: bool,
    has_own_timeout: bool,
    /// Whether it has no `options`.
    pub(super) plain: bool,
    timeout: Time,
    pub(super) cc: CongestionControl,
    queue: VecDeque<Posted>,
    /// Which of `queue` the next packet is in, and which message.
    current: usize,
    message: u64,
    depth: u32,
    connection: ConnectionId,
    options: Option<Box<Options>>,
    /// When it ran out of retries.
    pub failed: Option<Time>,
    /// The message that has its turn under the message-rate limits, and when that turn is.
    pub(super) turn: Option<(u64, Time)>,
    own_window: u64,
    finished_flows: u32,
    cnps: u32,
    retransmitted: u64,
}

// An all-to-all has a sender for each pair of ranks, and a seventh cache line slows it.
const _: () = assert!(size_of::<SendQp>() <= 6 * 64);

impl InLine for SendQp {
    #[inline]
    fn behind(&mut self) -> &mut u32 {
        &mut self.behind
    }
}

impl SendQp {
    pub(super) const HOT_LINES: usize = 3;

    pub(super) fn new(id: ConnectionId, connection: &Connection, fabric: &Fabric) -> Self {
        let from = connection.from;
        let heading = connection.forward(fabric);
        let rules = fabric.nic(from.host, from.nic);
        let line = fabric.cable(from.host, from.nic).rate;
        let terms = &*connection.attributes;
        let options = Options::new(connection, fabric);
        let (priority, marking) = rules.class(terms.qos_tag);
        let flags = if rules.ecn_capable { Packet::ECN_CAPABLE } else { 0 };
        let to = heading.address;
        let hash = heading.hash;
        let slot = connection.to.slot;
        let mut sender = Self {
            packet: Packet {
                kind: Kind::Data,
                to,
                hash,
                slot,
                qos_tag: marking,
                flags,
                ..Packet::default()
            },
            framing: rules.framing.for_verb(terms.operation.verb()),
            plain: options.is_none(),
            options,
            timeout: terms.timeout.unwrap_or(rules.timeout),
            has_own_timeout: terms.timeout.is_some(),
            priority,
            scheduled: false,
            watched: false,
            path_mtu: connection.path_mtu,
            queue: VecDeque::with_capacity(connection.flows.min(2) as usize),
            current: 0,
            psn: 0,
            left: 0,
            message: 0,
            oldest_end: u64::MAX,
            behind: 0,
            acked: 0,
            sent: 0,
            requested: 0,
            deadline: Time::NEVER,
            timeouts_in_a_row: 0,
            failed: None,
            depth: terms.depth,
            has_own_window: terms.window.is_some(),
            own_window: terms.window.unwrap_or(0),
            last_start: Time::ZERO,

            paced_until: Time::ZERO,
            turn: None,
            cc: CongestionControl::new(terms.rate.map_or(line, |rate| rate.min(line)), rules),
            connection: id,
            finished_flows: 0,
            cnps: 0,
            retransmitted: 0,
        };
        if let Operation::Read(transfer) = terms.operation {
            // All that will ever be asked for, as one flow that has no end here.
            sender.post(
                Time::ZERO,
                Transfer { messages: transfer.messages * u64::from(connection.flows), ..transfer },
            );
            sender.oldest_end = u64::MAX;
        }
        sender
    }

    pub(super) fn reconfigure(&mut self, now: Time, old: &NicRules, new: &NicRules) {
        self.cc.reconfigure(now, old, new);
        if !self.has_own_timeout {
            self.timeout = new.timeout;
        }
    }

    pub(super) fn has_work(&self) -> bool {
        !self.queue.is_empty() && self.failed.is_none()
    }

    pub(super) fn post(&mut self, now: Time, transfer: Transfer) {
        let first = self
            .queue
            .back()
            .map_or(Position { psn: self.psn, message: self.message, byte: 0 }, Posted::end);
        let posted = Posted {
            transfer,
            at: now,
            per_message: transfer.packets_per_message(self.path_mtu),
            first,
        };
        self.oldest_end = self.oldest_end.min(posted.end().psn);
        self.queue.push_back(posted);
    }

    /// Whether it has a packet that its depth and window allow.
    #[inline(always)]
    pub(super) fn has_packet(&self, rules: &NicRules) -> bool {
        (self.left > 0 || self.may_begin_message())
            // Without a request outstanding, no ACK would come to open the window.
            && !(self.has_window(rules) && self.requested > self.acked && self.window_full(rules))
    }

    #[inline(never)]
    fn may_begin_message(&self) -> bool {
        match self.options.as_ref().map(|options| options.granted) {
            Some(Some(granted)) => return self.message < granted,
            Some(None) if self.has_resends() => return true,
            _ => {}
        }
        let within_depth = |oldest: u64| self.message - oldest < self.depth.into();
        self.current < self.queue.len()
            && self.failed.is_none()
            && (within_depth(self.queue[0].first.message)
                || within_depth(self.position(self.acked, 0).message))
    }

    /// Of a packet in the transfer at `place` in the queue, or just past the last.
    fn position(&self, psn: u64, place: usize) -> Position {
        self.queue[place.min(self.queue.len() - 1)].locate(psn, self.path_mtu).0
    }

    #[inline(always)]
    fn has_window(&self, rules: &NicRules) -> bool {
        self.has_own_window | rules.window.is_some() | self.cc.window().is_some()
    }

    fn window(&self, rules: &NicRules) -> u64 {
        let mut window =
            self.has_own_window.then_some(self.own_window).or(rules.window).unwrap_or(u64::MAX);
        if rules.window_follows_rate {
            let rate = u128::from(self.cc.rate().as_bps());
            let line_rate = u128::from(self.cc.line_rate().as_bps());
            window = ((u128::from(window) * rate / line_rate) as u64).max(1);
        }
        window.min(self.cc.window().unwrap_or(u64::MAX))
    }

    #[inline(never)]
    fn window_full(&self, rules: &NicRules) -> bool {
        !self.has_resends()
            && self.position(self.psn, self.current).byte - self.position(self.acked, 0).byte
                >= self.window(rules)
    }

    /// The message that its next packet would begin.
    #[inline]
    pub(super) fn starting_message(&self) -> Option<u64> {
        if self.left == 0 { Some(self.message) } else { None }
    }

    /// When its rate lets the next packet begin, and when that might next get sooner.
    #[inline(always)]
    pub(super) fn paced_until(&mut self, now: Time, rules: &NicRules) -> (Time, Time) {
        self.cc.catch_up(now, rules);
        if rules.repace && self.sent > 0 {
            (
                self.last_start + self.cc.byte_time().of(self.packet.wire_bytes()),
                self.cc.next_increase(),
            )
        } else {
            (self.paced_until, Time::NEVER)
        }
    }

    /// Its next packet, and whether that was sent before. [`Self::has_packet`] must hold.
    #[inline(always)]
    pub(super) fn emit(&mut self, now: Time, rules: &NicRules) -> (&Packet, bool) {
        self.packet.psn = self.psn as u32;
        self.packet.flags &= Packet::ECN_CAPABLE;
        if self.left > self.path_mtu.into() {
            self.fill(self.path_mtu, self.framing.data(self.path_mtu, false, false));
        } else {
            self.fill_first_or_last();
        }
        let repeat = self.psn < self.sent;
        if repeat {
            self.retransmitted += 1;
        }
        self.psn += 1;
        self.sent = self.sent.max(self.psn);

        self.cc.catch_up(now, rules);
        let unasked = self.psn - self.requested;
        if self.left == 0
            || unasked >= rules.ack_every.into()
            || self.has_window(rules) && self.window_needs_ack(unasked, rules)
        {
            self.packet.flags |= Packet::ACK_REQUEST;
            self.requested = self.psn;
            self.deadline = self.deadline.min(now.saturating_add(self.timeout));
        }
        self.pace(now, rules);
        (&self.packet, repeat)
    }

    #[inline(always)]
    fn pace(&mut self, now: Time, rules: &NicRules) {
        self.cc.on_sent(now, &self.packet, rules);
        self.last_start = now;
        self.paced_until = now + self.cc.byte_time().of(self.packet.wire_bytes());
    }

    #[inline(always)]
    fn fill(&mut self, payload: u32, frame: u32) {
        self.left -= u64::from(payload);
        (self.packet.payload, self.packet.frame) = (payload as u16, frame as u16);
    }

    #[inline(never)]
    fn fill_first_or_last(&mut self) {
        let posted = &self.queue[self.current];
        let first = self.left == 0;
        if first {
            self.left = posted.transfer.size;
        }
        if self.left > self.path_mtu.into() {
            return self.fill(self.path_mtu, self.framing.data(self.path_mtu, first, false));
        }
        self.message += 1;
        let ends_flow = self.message == posted.end().message;
        let payload = self.left as u32;
        let immediate = ends_flow && posted.transfer.immediate;
        self.current += usize::from(ends_flow);
        self.packet.flags |= if immediate { Packet::IMMEDIATE } else { 0 };
        self.fill(payload, self.framing.last(payload, first, immediate));
    }

    /// Four ACKs to a window keep it turning, however few `ack_every` asks for.
    fn window_needs_ack(&self, unasked: u64, rules: &NicRules) -> bool {
        unasked * u64::from(self.path_mtu) >= self.window(rules) / 4 || self.window_full(rules)
    }

    /// An ACK or NAK, which names the packet that is expected next.
    #[inline]
    pub(super) fn on_reply(
        &mut self,
        now: Time,
        packet: &Packet,
        rules: &NicRules,
        out: &mut impl Output,
    ) {
        let newly = u64::from(packet.psn.wrapping_sub(self.acked as u32));
        if newly > self.sent - self.acked {
            return;
        }
        self.acked += newly;
        self.cc.on_ack(now, packet, newly, rules);
        if packet.kind == Kind::Nak {
            self.cc.on_loss(now, Loss::Reported, rules);
        }
        while self.oldest_end <= self.acked {
            out.note(HostEvent::Flow(self.finish_oldest(now)));
        }
        // After going back, an ACK may overtake the packets being repeated.
        if packet.kind == Kind::Nak || self.psn < self.acked {
            self.go_back();
        }
        if !self.plain {
            self.prune_resends();
        }
        if newly > 0 {
            self.timeouts_in_a_row = 0;
            self.requested = self.requested.max(self.acked);
            self.deadline = if self.requested > self.acked {
                now.saturating_add(self.timeout)
            } else {
                Time::NEVER
            };
        }
    }

    #[inline(never)]
    fn finish_oldest(&mut self, now: Time) -> FlowEnd {
        let oldest = self.queue.pop_front().expect("it has an end");
        let flow = self.report(&oldest, 0, now);
        if self.current == 0 {
            (self.psn, self.message, self.left) = (self.oldest_end, oldest.end().message, 0);
        }
        self.current = self.current.saturating_sub(1);
        self.oldest_end = self.queue.front().map_or(u64::MAX, |next| next.end().psn);
        (self.finished_flows, self.cnps, self.retransmitted) = (self.finished_flows + 1, 0, 0);
        flow
    }

    pub(super) fn on_timeout(&mut self, now: Time, rules: &NicRules) {
        self.cc.on_loss(now, Loss::Timeout, rules);
        if self.timeouts_in_a_row >= rules.retries {
            // As if nothing were in flight, so that a late ACK finds nothing to acknowledge.
            (self.failed, self.deadline) = (Some(now), Time::NEVER);
            (self.sent, self.requested, self.left) = (self.acked, self.acked, 0);
        } else {
            (self.timeouts_in_a_row, self.deadline) = (self.timeouts_in_a_row + 1, Time::NEVER);
            self.go_back();
        }
        self.prune_resends();
    }

    /// Counts a CNP and, unless a fault makes the NIC ignore CNPs, reacts to it.
    pub(super) fn on_cnp(&mut self, now: Time, is_ignored: bool, rules: &NicRules) {
        self.cnps = self.cnps.saturating_add(1);
        if !is_ignored {
            self.cc.on_cnp(now, rules);
        }
    }

    /// Makes the oldest unacknowledged packet the next to send. The timeout runs on, so that NAKs
    /// which acknowledge nothing cannot keep a queue pair trying for ever.
    #[inline(never)]
    fn go_back(&mut self) {
        if let Some(oldest) = self.queue.front().filter(|_| self.failed.is_none()) {
            let (position, offset) = oldest.locate(self.acked, self.path_mtu);
            (self.psn, self.message) = (position.psn, position.message);
            self.left = if offset == 0 { 0 } else { oldest.transfer.size - offset };
        }
        (self.current, self.requested) = (0, self.acked);
    }

    fn report(&self, posted: &Posted, place: u32, end: Time) -> FlowEnd {
        let acked = self.acked.clamp(posted.first.psn, posted.end().psn);
        FlowEnd {
            connection: self.connection,
            step: self.finished_flows + place,
            transfer: posted.transfer,
            start: posted.at,
            end,
            acked_bytes: posted.locate(acked, self.path_mtu).0.byte - posted.first.byte,
            cnps: if place == 0 { self.cnps } else { 0 },
            retransmitted: if place == 0 { self.retransmitted } else { 0 },
        }
    }

    /// The flows that have started and not finished, as they stand at `now`.
    pub fn open_flows(&self, now: Time) -> impl Iterator<Item = FlowEnd> {
        (0..).zip(&self.queue).map(move |(place, posted)| self.report(posted, place, now))
    }

    pub fn started_flows(&self) -> u32 {
        self.finished_flows + self.queue.len() as u32
    }
}
