//! The receiver of the two transports that resend packet by packet. It keeps packets in any order.
//!
//! Both acknowledge a duplicate, and a packet that asks for an ACK. Beside those:
//!
//! - **Ultra Ethernet** acknowledges the first packet, a marked one, each 16 KiB, and the packet
//!   that closes the last gap after a request. It answers a trimmed packet with a NACK.
//! - **TCP** acknowledges every second segment, and each one while there is a gap. When the ECN
//!   mark changes it acknowledges both sides of the change, so that DCTCP can count marked bytes.

use std::collections::VecDeque;

use super::reorder::{PlacedPacket, REORDER_WINDOW, ReorderBuffer};
use crate::device::nic::entropy::{entropy_of, sprayed_hash};
use crate::device::{Kind, Packet, Sack};
use crate::fabric::Fabric;
use crate::traffic::{Connection, Transport};
use crate::units::Time;

/// Ultra Ethernet sends an ACK for at most this many bytes.
pub(in crate::device::nic) const UET_ACK_BYTES: u64 = 16 << 10;

#[derive(Debug, Clone)]
pub(super) struct SackReceiver {
    is_tcp: bool,
    is_sprayed: bool,
    held: ReorderBuffer,
    /// The replies that wait for the port. A NACK has no [`Sack`].
    pub replies: VecDeque<(Packet, Option<Sack>)>,
    /// Bytes on the wire: of all distinct packets, and of those since the last ACK.
    received_bytes: u64,
    unacknowledged_bytes: u64,
    /// The last packet, while no ACK has covered it.
    unacknowledged: Option<Packet>,
    was_marked: bool,
    /// Whether a packet has asked for an ACK since there was last no gap.
    has_request: bool,
}

impl SackReceiver {
    /// `None` for RoCE.
    pub fn new(connection: &Connection, fabric: &Fabric) -> Option<Box<Self>> {
        let transport = connection.transport(fabric);
        (transport != Transport::Roce).then(|| {
            Box::new(Self {
                is_tcp: transport == Transport::Tcp,
                is_sprayed: connection.is_sprayed(fabric),
                held: ReorderBuffer::new(true, Time::NEVER, Time::NEVER),
                replies: VecDeque::new(),
                received_bytes: 0,
                unacknowledged_bytes: 0,
                unacknowledged: None,
                was_marked: false,
                has_request: false,
            })
        })
    }

    /// Handles a data packet or a trimmed one. `accept` gets each packet that is now in order, and
    /// replies are built from `template`.
    pub fn receive(
        &mut self,
        now: Time,
        packet: &Packet,
        template: &Packet,
        mut accept: impl FnMut(PlacedPacket),
    ) {
        let ahead = packet.psn.wrapping_sub(self.held.expected_psn()) as i32;
        if ahead >= REORDER_WINDOW {
            return;
        }
        if ahead < 0 || self.held.holds(ahead as usize) {
            return self.acknowledge(packet, template);
        }
        if packet.kind == Kind::Trimmed {
            let mut nack = self.reply_to(packet, template);
            nack.flags |= packet.flags & Packet::LAST_HOP;
            let nack = Packet { kind: Kind::SelectiveNak, psn: packet.psn, payload: 1, ..nack };
            return self.replies.push_back((nack, None));
        }
        let is_marked = packet.has(Packet::ECN_CE);
        let mark_changes = std::mem::replace(&mut self.was_marked, is_marked) != is_marked;
        if let Some(earlier) = self.unacknowledged.filter(|_| self.is_tcp && mark_changes) {
            self.acknowledge(&earlier, template);
        }
        let [is_first, had_gap] = [self.received_bytes == 0, self.held.has_gap()];
        self.held.place(now, ahead as usize, packet);
        std::iter::from_fn(|| self.held.pop_in_order()).for_each(&mut accept);
        self.received_bytes += u64::from(packet.wire_bytes());
        self.unacknowledged_bytes += u64::from(packet.wire_bytes());
        let is_second = self.unacknowledged.replace(*packet).is_some();
        self.has_request |= packet.has(Packet::ACK_REQUEST);
        let ends_request = !self.held.has_gap() && std::mem::take(&mut self.has_request);
        let is_due = match self.is_tcp {
            true => is_second || mark_changes || had_gap || ahead > 0,
            false => {
                is_first || is_marked || ends_request || self.unacknowledged_bytes >= UET_ACK_BYTES
            }
        };
        if is_due || packet.has(Packet::ACK_REQUEST) {
            self.acknowledge(packet, template);
        }
    }

    /// A reply that echoes a packet's entropy value, its mark and whether it was resent.
    fn reply_to(&self, packet: &Packet, template: &Packet) -> Packet {
        let sprayed = self.is_sprayed.then(|| sprayed_hash(template.hash, entropy_of(packet.hash)));
        let echo = if packet.has(Packet::ECN_CE) { Packet::ECHO } else { 0 };
        let flags = packet.flags & Packet::RESENT | echo;
        Packet { hash: sprayed.unwrap_or(template.hash), flags, ..*template }
    }

    fn acknowledge(&mut self, packet: &Packet, template: &Packet) {
        let expected = self.held.expected_psn();
        let ahead = usize::try_from(packet.psn.wrapping_sub(expected) as i32).unwrap_or(0);
        let held = (0..ahead.min(64))
            .fold(0, |map, back| map | u64::from(self.held.holds(ahead - back)) << back);
        let sack = Sack { psn: packet.psn, held, received_bytes: self.received_bytes as u32 };
        let reply = self.reply_to(packet, template);
        let flags = reply.flags | Packet::OPTIONS;
        let ack = Packet { kind: Kind::Ack, psn: expected, flags, ..reply };
        self.replies.push_back((ack, Some(sack)));
        (self.unacknowledged, self.unacknowledged_bytes) = (None, 0);
    }
}
