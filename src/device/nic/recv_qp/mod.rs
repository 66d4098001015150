//! The receiving half of a reliable connection: sequence checks, ACKs and NAKs.

mod extended;
mod extensions;
mod read_requester;
mod reorder;
mod sack_receiver;

use extensions::Extensions;
pub(super) use reorder::REORDER_WINDOW;
pub(super) use sack_receiver::UET_ACK_BYTES;

use super::ready_list::ReadyLink;
use crate::device::{Kind, Packet};
use crate::fabric::Fabric;
use crate::fabric::nic::NicRules;
use crate::traffic::{Connection, ConnectionId};
use crate::units::Time;

/// A queue pair that receives data.
#[derive(Debug, Clone)]
pub(crate) struct RecvQp {
    /// The headers that replies and CNPs are built from.
    template: Packet,
    extensions: Option<Box<Extensions>>,
    pub(super) priority: u8,
    /// The ACK or NAK that waits for the port. Its PSN is filled in as it leaves, so later replies
    /// coalesce into it.
    pending_reply: Option<Kind>,
    /// The flags of the next reply: `Packet::ECHO` after an ECN mark, where ACKs report marks.
    pub(super) echo: u8,
    next_ready: u32,
    expected_psn: u32,
    pub delivered_bytes: u64,
    /// When another NAK may be sent for the current gap.
    next_nak_at: Time,
    /// When the next CNP may be sent, where the gap between CNPs is for each queue pair.
    pub(super) next_cnp_at: Time,
    /// WRITEs with immediate that no receive step has taken yet.
    pub(in crate::device) unclaimed_immediates: u32,
    /// The host's lane that waits for a WRITE with immediate.
    pub(in crate::device) waiting_lane: Option<u32>,
}

impl ReadyLink for RecvQp {
    #[inline]
    fn next_ready(&mut self) -> &mut u32 {
        &mut self.next_ready
    }
}

impl RecvQp {
    pub(super) fn new(id: ConnectionId, connection: &Connection, fabric: &Fabric) -> Self {
        let route = connection.backward(fabric);
        let (priority, qos_tag) = connection.classify_replies(fabric);
        let slot = connection.from.slot;
        let frame = connection.ack_frame(fabric) as u16;
        Self {
            template: Packet {
                to: route.address,
                hash: route.hash,
                slot,
                qos_tag,
                frame,
                ..Packet::default()
            },
            extensions: Extensions::new(id, connection, fabric),
            priority,
            pending_reply: None,
            echo: 0,
            next_ready: 0,
            expected_psn: 0,
            delivered_bytes: 0,
            next_nak_at: Time::ZERO,
            next_cnp_at: Time::ZERO,
            unclaimed_immediates: 0,
            waiting_lane: None,
        }
    }

    /// Handles a data packet, and says whether the queue pair must now be marked ready to reply.
    #[inline]
    pub(super) fn on_data(&mut self, now: Time, packet: &Packet, rules: &NicRules) -> bool {
        let is_queued = self.pending_reply.is_some();
        let ack_requested = packet.has(Packet::ACK_REQUEST) | (self.echo != 0);
        match packet.psn.wrapping_sub(self.expected_psn) as i32 {
            0 => {
                self.accept(packet.payload, packet.flags);
                self.pending_reply = (ack_requested || is_queued).then_some(Kind::Ack);
            }
            1.. if now >= self.next_nak_at => {
                self.next_nak_at = now.saturating_add(rules.nak_repeat);
                self.pending_reply = Some(Kind::Nak);
            }
            // A duplicate means that an ACK was lost.
            ..0 if ack_requested => self.pending_reply = self.pending_reply.or(Some(Kind::Ack)),
            _ => {}
        }
        !is_queued && self.pending_reply.is_some()
    }

    /// Accepts the packet that is next in order.
    #[inline(always)]
    fn accept(&mut self, payload: u16, flags: u8) {
        self.expected_psn = self.expected_psn.wrapping_add(1);
        self.delivered_bytes += u64::from(payload);
        self.unclaimed_immediates += u32::from(flags & Packet::IMMEDIATE != 0);
        self.next_nak_at = Time::ZERO;
    }

    /// The PSN of the next packet in order.
    pub fn expected_psn(&self) -> u32 {
        self.expected_psn
    }

    /// Accepts packets that were skipped, none of which ends a flow.
    pub(super) fn accept_skipped(&mut self, packets: u64, bytes: u64) {
        self.expected_psn = self.expected_psn.wrapping_add(packets as u32);
        self.delivered_bytes += bytes;
    }

    /// The lane that waits for a WRITE with immediate, if one has arrived.
    #[inline(always)]
    pub(super) fn take_unblocked_lane(&mut self) -> Option<u32> {
        if self.unclaimed_immediates > 0 { self.waiting_lane.take() } else { None }
    }

    #[inline]
    pub(super) fn reply(&mut self) -> &Packet {
        self.template.kind = self.pending_reply.take().unwrap_or(Kind::Ack);
        self.template.psn = self.expected_psn;
        self.template.flags = std::mem::take(&mut self.echo);
        &self.template
    }

    pub(super) fn cnp(&self, rules: &NicRules) -> Packet {
        let (_, qos_tag) = rules.classify(rules.cnp.qos_tag);
        Packet {
            kind: Kind::Cnp,
            flags: 0,
            qos_tag,
            frame: rules.framing.cnp() as u16,
            ..self.template
        }
    }
}
