//! The sending half of a reliable connection: its packets, go-back-N and pacing.

mod extended;
mod extensions;
mod feedback;
mod queue;
mod transmit;

use std::collections::VecDeque;

use extensions::Options;
use queue::{Position, Posted};

use super::ready_list::InLine;
use crate::device::cc::CongestionControl;
use crate::device::{FlowEnd, Kind, Packet};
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
