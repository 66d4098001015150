//! The sending half of a reliable connection: its state and its send queue.

mod ack_driven;
mod extended;
mod extensions;
mod feedback;
mod queue;
mod sack_sender;
mod scoreboard;
pub(super) mod skip;
mod transmit;

use std::collections::VecDeque;

use extensions::Extensions;
use queue::{Position, WorkRequest};

use super::ready_list::ReadyLink;
use super::retry_timer::RetryTimer;
use crate::device::cc::CongestionControl;
use crate::device::{FlowEnd, Kind, Packet};
use crate::fabric::Fabric;
use crate::fabric::nic::NicRules;
use crate::fabric::wire::Framing;
use crate::topology::Address;
use crate::traffic::{Connection, ConnectionId, Operation, Transfer};
use crate::units::Time;

/// A queue pair that sends data. The fields that every packet touches come first.
#[derive(Debug, Clone)]
#[repr(C, align(64))]
pub(crate) struct SendQp {
    /// The last packet sent, from which the next is made.
    packet: Packet,
    /// The PSN of the next packet to send.
    psn: u64,
    /// The bytes of the current message that are still to send, or 0 if the next packet begins one.
    message_left: u64,
    /// Packets before this PSN have been acknowledged.
    acked_psn: u64,
    /// Packets before this PSN have been sent at least once.
    sent_psn: u64,
    /// Packets before this PSN are covered by a request for an ACK.
    ack_requested_psn: u64,
    /// The PSN at which the oldest flow ends, or `u64::MAX` if there is none.
    oldest_end_psn: u64,
    /// When the retransmission timeout expires.
    pub(super) deadline: Time,
    /// When the last packet began.
    last_start: Time,
    /// When the next packet may begin, at the rate that held at `last_start`.
    paced_until: Time,
    next_ready: u32,
    path_mtu: u32,
    framing: Framing,
    pub priority: u8,
    /// Whether the queue pair is in a ready list or waits for a pacing timer.
    pub(super) scheduled: bool,
    /// Whether the NIC's timeouts have an entry for the queue pair.
    pub(super) timeout_armed: bool,
    retry_timer: RetryTimer,
    /// Whether a NAK has found the timeout stopped, since the last progress or timeout.
    has_untimed_nak: bool,
    naks_without_progress: u16,
    /// Whether `own_window` stands in place of the NIC's, as it does under any congestion window.
    has_own_window: bool,
    has_own_timeout: bool,
    /// Whether `extensions` is `None`, copied here to be in a hot cache line.
    pub(super) is_plain: bool,
    timeout: Time,
    pub(super) cc: CongestionControl,
    queue: VecDeque<WorkRequest>,
    /// The index in `queue` of the next packet's work request.
    current: usize,
    /// The number of the next packet's message.
    message: u64,
    depth: u32,
    connection: ConnectionId,
    extensions: Option<Box<Extensions>>,
    /// When the queue pair ran out of retries, or `Time::NEVER`.
    pub failed_at: Time,
    /// The last message that the message-rate limits gave a start time, and that time.
    pub(super) message_start: Option<(u64, Time)>,
    /// When the first such NAK came, while `has_untimed_nak` is set.
    first_untimed_nak: Time,
    own_window: u64,
    finished_flows: u32,
    /// The CNPs and retransmissions since the last flow ended.
    cnps: u32,
    retransmitted: u64,
}

// An all-to-all has a queue pair for each pair of ranks, and a seventh cache line slows it.
const _: () = assert!(size_of::<SendQp>() <= 6 * 64);

impl ReadyLink for SendQp {
    #[inline]
    fn next_ready(&mut self) -> &mut u32 {
        &mut self.next_ready
    }
}

impl SendQp {
    pub(super) const HOT_LINES: usize = 3;

    pub(super) fn new(id: ConnectionId, connection: &Connection, fabric: &Fabric) -> Self {
        let from = connection.from;
        let route = connection.forward(fabric);
        let rules = fabric.nic(from.host, from.nic);
        let attributes = &*connection.attributes;
        let extensions = Extensions::new(connection, fabric);
        let (priority, qos_tag) = rules.classify(attributes.qos_tag);
        let cc = CongestionControl::new(connection, fabric);
        let flags = if connection.is_ecn_capable(fabric) { Packet::ECN_CAPABLE } else { 0 };
        let slot = connection.to.slot;
        let mut send_qp = Self {
            packet: Packet {
                kind: Kind::Data,
                to: route.address,
                hash: route.hash,
                slot,
                qos_tag,
                flags,
                ..Packet::default()
            },
            framing: connection.framing(fabric),
            is_plain: extensions.is_none(),
            extensions,
            timeout: attributes.timeout.unwrap_or(rules.timeout),
            has_own_timeout: attributes.timeout.is_some(),
            priority,
            scheduled: false,
            timeout_armed: false,
            path_mtu: connection.path_mtu,
            queue: VecDeque::with_capacity(connection.flows.min(2) as usize),
            current: 0,
            psn: 0,
            message_left: 0,
            message: 0,
            oldest_end_psn: u64::MAX,
            next_ready: 0,
            acked_psn: 0,
            sent_psn: 0,
            ack_requested_psn: 0,
            deadline: Time::NEVER,
            retry_timer: RetryTimer::default(),
            has_untimed_nak: false,
            naks_without_progress: 0,
            first_untimed_nak: Time::ZERO,
            failed_at: Time::NEVER,
            depth: attributes.depth,
            has_own_window: attributes.window.is_some() || cc.window().is_some(),
            own_window: connection.window(fabric).unwrap_or(u64::MAX),
            last_start: Time::ZERO,
            paced_until: Time::ZERO,
            message_start: None,
            cc,
            connection: id,
            finished_flows: 0,
            cnps: 0,
            retransmitted: 0,
        };
        if let Operation::Read(transfer) = attributes.operation {
            // Posts all the data that READs will ever request, as one flow. The requester reports
            // the ends of flows.
            send_qp.post(
                Time::ZERO,
                Transfer { messages: transfer.messages * u64::from(connection.flows), ..transfer },
            );
            send_qp.oldest_end_psn = u64::MAX;
        }
        send_qp
    }

    pub(super) fn reconfigure(&mut self, now: Time, old: &NicRules, new: &NicRules) {
        self.cc.reconfigure(now, old, new);
        if !self.has_own_timeout {
            self.timeout = new.timeout;
        }
    }

    pub(super) fn destination(&self) -> Address {
        self.packet.to
    }

    pub(super) fn has_work(&self) -> bool {
        !self.queue.is_empty() && !self.has_failed()
    }

    fn has_failed(&self) -> bool {
        self.failed_at != Time::NEVER
    }

    pub(super) fn post(&mut self, now: Time, transfer: Transfer) {
        let first = self
            .queue
            .back()
            .map_or(Position { psn: self.psn, message: self.message, byte: 0 }, WorkRequest::end);
        let request = WorkRequest {
            transfer,
            posted_at: now,
            packets_per_message: transfer.packets_per_message(self.path_mtu),
            first,
        };
        self.oldest_end_psn = self.oldest_end_psn.min(request.end().psn);
        self.queue.push_back(request);
    }

    /// The record of the work request at `index` in the queue.
    fn flow_record(&self, request: &WorkRequest, index: u32, end: Time) -> FlowEnd {
        let acked_psn = self.acked_psn.clamp(request.first.psn, request.end().psn);
        FlowEnd {
            connection: self.connection,
            index: self.finished_flows + index,
            transfer: request.transfer,
            start: request.posted_at,
            end,
            acked_bytes: request.locate(acked_psn, self.path_mtu).0.byte - request.first.byte,
            cnps: if index == 0 { self.cnps } else { 0 },
            retransmitted: if index == 0 { self.retransmitted } else { 0 },
        }
    }

    /// The flows that have started and not finished, as they stand at `now`.
    pub fn open_flows(&self, now: Time) -> impl Iterator<Item = FlowEnd> {
        (0..).zip(&self.queue).map(move |(index, request)| self.flow_record(request, index, now))
    }

    pub fn started_flows(&self) -> u32 {
        self.finished_flows + self.queue.len() as u32
    }
}
