//! The receiving half of a reliable connection: sequence checks, ACKs and NAKs.

mod extended;
mod extensions;
mod read_requester;
mod reorder;

use extensions::Options;

use super::ready_list::InLine;
use crate::device::{Kind, Packet};
use crate::fabric::Fabric;
use crate::fabric::nic::NicRules;
use crate::traffic::{Connection, ConnectionId};
use crate::units::Time;

#[derive(Debug, Clone)]
pub(crate) struct RecvQp {
    template: Packet,
    options: Option<Box<Options>>,
    pub(super) priority: u8,
    /// The reply that waits for the port. It is filled in as it leaves, so later ones fold into it.
    owed: Option<Kind>,
    /// The flags of the next reply.
    pub(super) echo: u8,
    behind: u32,
    expected: u32,
    pub delivered_bytes: u64,
    /// When another NAK may go for the present gap.
    nak_from: Time,
    /// When it may next send a CNP, where the gap is for each queue pair.
    pub(super) cnp_from: Time,
    /// WRITEs with immediate that no receive step has taken yet.
    pub(in crate::device) arrived: u32,
    /// The lane of the host that waits for one.
    pub(in crate::device) waiting_lane: Option<u32>,
}

impl InLine for RecvQp {
    #[inline]
    fn behind(&mut self) -> &mut u32 {
        &mut self.behind
    }
}

impl RecvQp {
    pub(super) fn new(id: ConnectionId, connection: &Connection, fabric: &Fabric) -> Self {
        let rules = fabric.nic(connection.to.host, connection.to.nic);
        let heading = connection.backward(fabric);
        let (priority, marking) = if connection.is_read() {
            rules.class(connection.attributes.qos_tag)
        } else {
            rules.ack_class(connection.attributes.qos_tag)
        };
        let to = heading.address;
        let hash = heading.hash;
        let slot = connection.from.slot;
        let frame = rules.framing.ack() as u16;
        Self {
            template: Packet { to, hash, slot, qos_tag: marking, frame, ..Packet::default() },
            options: Options::new(id, connection, fabric),
            priority,
            owed: None,
            echo: 0,
            behind: 0,
            expected: 0,
            delivered_bytes: 0,
            nak_from: Time::ZERO,
            cnp_from: Time::ZERO,
            arrived: 0,
            waiting_lane: None,
        }
    }

    /// Takes a data packet, and says whether it now needs a place in line to reply.
    #[inline]
    pub(super) fn on_data(&mut self, now: Time, packet: &Packet, rules: &NicRules) -> bool {
        let in_line = self.owed.is_some();
        let asked = packet.has(Packet::ACK_REQUEST) | (self.echo != 0);
        match packet.psn.wrapping_sub(self.expected) as i32 {
            0 => {
                self.accept(packet.payload, packet.flags);
                self.owed = (asked || in_line).then_some(Kind::Ack);
            }
            1.. if now >= self.nak_from => {
                self.nak_from = now.saturating_add(rules.nak_repeat);
                self.owed = Some(Kind::Nak);
            }
            // A repeat means that an ACK was lost.
            ..0 if asked => self.owed = self.owed.or(Some(Kind::Ack)),
            _ => {}
        }
        !in_line && self.owed.is_some()
    }

    /// Takes the packet that is next in order.
    #[inline(always)]
    fn accept(&mut self, payload: u16, flags: u8) {
        self.expected = self.expected.wrapping_add(1);
        self.delivered_bytes += u64::from(payload);
        self.arrived += u32::from(flags & Packet::IMMEDIATE != 0);
        self.nak_from = Time::ZERO;
    }

    #[inline]
    pub(super) fn reply(&mut self) -> &Packet {
        (self.template.kind, self.template.psn) =
            (self.owed.take().unwrap_or(Kind::Ack), self.expected);
        self.template.flags = std::mem::take(&mut self.echo);
        &self.template
    }

    pub(super) fn cnp(&self, rules: &NicRules) -> Packet {
        let (_, marking) = rules.class(rules.cnp.qos_tag);
        Packet {
            kind: Kind::Cnp,
            flags: 0,
            qos_tag: marking,
            frame: rules.framing.cnp() as u16,
            ..self.template
        }
    }
}
