//! The sending half of a reliable connection: packets of RDMA WRITEs, go-back-N and pacing.

use std::collections::VecDeque;

use super::dcqcn::RateControl;
use crate::device::{Kind, Output, Packet};
use crate::fabric::Fabric;
use crate::fabric::nic::NicRules;
use crate::fabric::wire::Framing;
use crate::traffic::{Connection, ConnectionId, Transfer};
use crate::units::Time;

/// A flow that has ended, or as far as it has got.
#[derive(Debug, Clone, Copy)]
pub(crate) struct FlowEnd {
    pub connection: ConnectionId,
    /// Its place among the connection's flows.
    pub step: u32,
    pub transfer: Transfer,
    pub start: Time,
    pub end: Time,
    pub acked_bytes: u64,
    /// The queue pair's counts while this was its oldest flow.
    pub cnps: u32,
    pub retransmitted: u64,
}

/// A transfer in the send queue, placed in the connection's numbering.
#[derive(Debug, Clone, Copy)]
struct Posted {
    transfer: Transfer,
    at: Time,
    per_message: u64,
    first: Position,
}

/// A place in all that a connection sends.
#[derive(Debug, Clone, Copy, Default)]
struct Position {
    psn: u64,
    message: u64,
    byte: u64,
}

impl Posted {
    fn end(&self) -> Position {
        Position {
            psn: self.first.psn + self.per_message * self.transfer.messages,
            message: self.first.message + self.transfer.messages,
            byte: self.first.byte + self.transfer.bytes(),
        }
    }

    /// The position of one of its packets, and that packet's offset in its message.
    fn locate(&self, psn: u64, path_mtu: u32) -> (Position, u64) {
        let packets = psn - self.first.psn;
        let (messages, offset) =
            (packets / self.per_message, packets % self.per_message * u64::from(path_mtu));
        let byte = self.first.byte + messages * self.transfer.size + offset;
        (Position { psn, message: self.first.message + messages, byte }, offset)
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Sender {
    template: Packet,
    framing: Framing,
    pub priority: u8,
    /// Whether the NIC has it in line to send, now or after a wait.
    pub(super) scheduled: bool,
    /// Whether the NIC has a timeout set for it.
    pub(super) watched: bool,
    path_mtu: u32,
    queue: VecDeque<Posted>,
    /// The next packet to send: which of `queue` it is in, where, and its offset in its message.
    current: usize,
    next: Position,
    offset: u64,
    /// Packets before these have been acknowledged; ever sent; followed by a request for an ACK.
    acked: u64,
    sent: u64,
    requested: u64,
    pub(super) deadline: Time,
    timeouts_in_a_row: u8,
    /// When it ran out of retries.
    pub failed: Option<Time>,
    depth: u32,
    /// When the last packet began, its size, and when the next may begin at the rate of that time.
    last_start: Time,
    last_bytes: u32,
    paced_until: Time,
    /// The message that has its turn under the message-rate limits, and when that turn is.
    pub(super) turn: Option<(u64, Time)>,
    pub(super) control: RateControl,
    pub connection: ConnectionId,
    finished_flows: u32,
    cnps: u32,
    retransmitted: u64,
}

impl Sender {
    pub(super) fn new(id: ConnectionId, connection: &Connection, fabric: &Fabric) -> Self {
        let (from, heading) = (connection.from, connection.forward(fabric));
        let (rules, line) =
            (fabric.nic(from.host, from.nic), fabric.cable(from.host, from.nic).rate);
        let (priority, marking) = rules.class(connection.marking);
        let flags = if rules.ecn_capable { Packet::ECN_CAPABLE } else { 0 };
        let (to, hash, slot) = (heading.address, heading.hash, connection.to.slot);
        Self {
            template: Packet {
                kind: Kind::Data,
                to,
                hash,
                slot,
                marking,
                flags,
                ..Packet::default()
            },
            framing: rules.framing,
            priority,
            scheduled: false,
            watched: false,
            path_mtu: connection.path_mtu,
            queue: VecDeque::with_capacity(connection.flows.min(2) as usize),
            current: 0,
            next: Position::default(),
            offset: 0,
            acked: 0,
            sent: 0,
            requested: 0,
            deadline: Time::NEVER,
            timeouts_in_a_row: 0,
            failed: None,
            depth: connection.depth,
            last_start: Time::ZERO,
            last_bytes: 0,
            paced_until: Time::ZERO,
            turn: None,
            control: RateControl::new(
                connection.rate.map_or(line, |rate| rate.min(line)),
                &rules.rate,
            ),
            connection: id,
            finished_flows: 0,
            cnps: 0,
            retransmitted: 0,
        }
    }

    pub(super) fn post(&mut self, now: Time, transfer: Transfer) {
        let first = self.queue.back().map_or(self.next, Posted::end);
        let per_message = transfer.packets_per_message(self.path_mtu);
        self.queue.push_back(Posted { transfer, at: now, per_message, first });
    }

    /// Whether it has a packet that its depth and window allow.
    #[inline]
    pub(super) fn has_packet(&self, rules: &NicRules) -> bool {
        self.current < self.queue.len()
            && self.failed.is_none()
            && (self.offset > 0 || self.within_depth())
            // Without a request outstanding, no ACK would come to open the window.
            && !(rules.window.is_some() && self.requested > self.acked && self.window_full(rules))
    }

    fn within_depth(&self) -> bool {
        let ahead = |message: u64| self.next.message - message < self.depth.into();
        ahead(self.queue[0].first.message) || ahead(self.acked_position().message)
    }

    fn acked_position(&self) -> Position {
        self.queue.front().map_or(self.next, |oldest| oldest.locate(self.acked, self.path_mtu).0)
    }

    fn window(&self, rules: &NicRules) -> u64 {
        let window = rules.window.unwrap_or(u64::MAX);
        if rules.window_follows_rate { self.control.scale(window).max(1) } else { window }
    }

    fn window_full(&self, rules: &NicRules) -> bool {
        self.next.byte - self.acked_position().byte >= self.window(rules)
    }

    /// The message that its next packet would begin.
    #[inline]
    pub(super) fn starting_message(&self) -> Option<u64> {
        (self.offset == 0).then_some(self.next.message)
    }

    /// When its rate lets the next packet begin, and when that might next get sooner.
    #[inline]
    pub(super) fn paced_until(&mut self, now: Time, rules: &NicRules) -> (Time, Time) {
        self.control.catch_up(now, &rules.rate);
        if rules.rate.repace {
            (
                self.last_start + self.control.pace().of(self.last_bytes),
                self.control.next_increase(),
            )
        } else {
            (self.paced_until, Time::NEVER)
        }
    }

    /// Its next packet, and whether that was sent before. [`Self::has_packet`] must hold.
    #[inline]
    pub(super) fn emit(&mut self, now: Time, rules: &NicRules) -> (Packet, bool) {
        let posted = &self.queue[self.current];
        let left = posted.transfer.size - self.offset;
        let payload = left.min(self.path_mtu.into());
        let ends_message = payload == left;
        let ends_flow = ends_message && self.next.message + 1 == posted.end().message;
        let immediate = ends_flow && posted.transfer.immediate;
        let mut packet = Packet {
            psn: self.next.psn as u32,
            payload: payload as u16,
            frame: self.framing.data(payload as u32, self.offset == 0, immediate) as u16,
            flags: self.template.flags | if immediate { Packet::IMMEDIATE } else { 0 },
            ..self.template
        };
        let repeat = self.next.psn < self.sent;
        self.retransmitted += u64::from(repeat);
        self.next.psn += 1;
        self.next.byte += payload;
        self.next.message += u64::from(ends_message);
        self.offset = if ends_message { 0 } else { self.offset + payload };
        self.current += usize::from(ends_flow);
        self.sent = self.sent.max(self.next.psn);

        self.control.catch_up(now, &rules.rate);
        let unasked = self.next.psn - self.requested;
        if ends_message
            || unasked >= rules.ack_every.into()
            || rules.window.is_some() && self.window_needs_ack(unasked, rules)
        {
            packet.flags |= Packet::ACK_REQUEST;
            self.requested = self.next.psn;
            self.deadline = self.deadline.min(now.saturating_add(rules.timeout));
        }
        self.control.on_sent(packet.frame.into(), &rules.rate);
        (self.last_start, self.last_bytes) = (now, packet.wire_bytes());
        self.paced_until = now + self.control.pace().of(self.last_bytes);
        (packet, repeat)
    }

    /// Four ACKs to a window keep it turning, however few `ack_every` asks for.
    fn window_needs_ack(&self, unasked: u64, rules: &NicRules) -> bool {
        unasked * u64::from(self.path_mtu) >= self.window(rules) / 4 || self.window_full(rules)
    }

    /// An ACK or NAK that expects `psn` next.
    #[inline]
    pub(super) fn on_reply(
        &mut self,
        now: Time,
        packet: &Packet,
        rules: &NicRules,
        out: &mut impl Output,
    ) {
        let newly = u64::from(packet.psn.wrapping_sub(self.acked as u32));
        if newly > self.sent - self.acked || self.failed.is_some() {
            return;
        }
        self.acked += newly;
        while let Some(oldest) = self.queue.front().filter(|oldest| oldest.end().psn <= self.acked)
        {
            out.flow_ended(self.report(oldest, 0, now));
            // After going back, an ACK may overtake the packets being repeated.
            if self.current == 0 {
                (self.next, self.offset) = (oldest.end(), 0);
            }
            self.queue.pop_front();
            self.current = self.current.saturating_sub(1);
            (self.finished_flows, self.cnps, self.retransmitted) = (self.finished_flows + 1, 0, 0);
        }
        if packet.kind == Kind::Nak || self.next.psn < self.acked {
            self.go_back();
        }
        if newly > 0 {
            self.timeouts_in_a_row = 0;
            self.requested = self.requested.max(self.acked);
            self.deadline = if self.requested > self.acked {
                now.saturating_add(rules.timeout)
            } else {
                Time::NEVER
            };
        }
    }

    pub(super) fn on_timeout(&mut self, now: Time, rules: &NicRules) {
        if self.timeouts_in_a_row >= rules.retries {
            (self.failed, self.deadline) = (Some(now), Time::NEVER);
        } else {
            self.timeouts_in_a_row += 1;
            self.go_back();
        }
    }

    pub(super) fn on_cnp(&mut self, now: Time, rules: &NicRules) {
        self.cnps = self.cnps.saturating_add(1);
        if rules.dcqcn {
            self.control.on_cnp(now, &rules.rate);
        }
    }

    /// Makes the oldest unacknowledged packet the next to send.
    fn go_back(&mut self) {
        if let Some(oldest) = self.queue.front() {
            (self.next, self.offset) = oldest.locate(self.acked, self.path_mtu);
        }
        (self.current, self.requested, self.deadline) = (0, self.acked, Time::NEVER);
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
