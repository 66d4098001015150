//! The paths of a receive queue pair that has extensions: out-of-order packets, selective NAKs and
//! READ requests.

use super::RecvQp;
use super::read_requester::ReadRequester;
use super::reorder::{REORDER_WINDOW, ReorderBuffer};
use crate::device::{Kind, Output, Packet};
use crate::fabric::nic::NicRules;
use crate::units::Time;

impl RecvQp {
    /// Whether the queue pair has no extensions.
    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        self.extensions.is_none()
    }

    pub fn read_requester(&self) -> Option<&ReadRequester> {
        self.extensions.as_ref()?.read_requester.as_ref()
    }

    pub fn read_requester_mut(&mut self) -> Option<&mut ReadRequester> {
        self.extensions.as_mut()?.read_requester.as_mut()
    }

    /// As [`Self::on_data`], for a queue pair that has extensions.
    pub fn on_data_extended(
        &mut self,
        now: Time,
        packet: &Packet,
        rules: &NicRules,
        out: &mut impl Output,
    ) {
        let mut extensions = self.extensions.take().expect("the queue pair has extensions");
        let before = self.expected_psn;
        match (&mut extensions.reorder, packet.psn.wrapping_sub(before) as i32) {
            (Some(reorder), ahead @ 0..REORDER_WINDOW) => {
                reorder.place(now, ahead as usize, packet);
                let mut ack_requested = self.echo != 0;
                while let Some(placed) = reorder.pop_in_order() {
                    self.accept(placed.payload, placed.flags);
                    ack_requested |= placed.flags & Packet::ACK_REQUEST != 0;
                }
                self.pending_reply = self.pending_reply.or(ack_requested.then_some(Kind::Ack));
            }
            _ => _ = self.on_data(now, packet, rules),
        }
        if let Some(read_requester) = &mut extensions.read_requester {
            read_requester.advance(now, self.expected_psn.wrapping_sub(before), rules, out);
            if self.pending_reply.take() == Some(Kind::Nak)
                || extensions.reorder.as_mut().and_then(ReorderBuffer::next_report).is_some()
            {
                read_requester.on_gap(now);
            }
        }
        self.extensions = Some(extensions);
    }

    /// Whether the queue pair has something to send and is not in a ready list. If so, the caller
    /// must add it to one.
    pub fn try_mark_ready(&mut self) -> bool {
        let Some(extensions) = self.extensions.as_mut().filter(|extensions| !extensions.is_queued)
        else {
            return false;
        };
        extensions.is_queued = self.pending_reply.is_some()
            || extensions.reorder.as_mut().is_some_and(ReorderBuffer::has_gap_to_report)
            || extensions.read_requester.as_ref().is_some_and(ReadRequester::has_request);
        extensions.is_queued
    }

    /// As [`Self::reply`], or `None` if the reply stopped being needed while it waited.
    pub fn reply_extended(&mut self, now: Time, rules: &NicRules) -> Option<Packet> {
        let extensions = self.extensions.as_mut().expect("the queue pair has extensions");
        extensions.is_queued = false;
        let template = Packet { flags: 0, ..self.template };
        if let Some(read_requester) = &mut extensions.read_requester {
            let psn = read_requester.request(now, rules)? as u32;
            return Some(Packet {
                kind: Kind::ReadRequest,
                psn,
                frame: rules.framing.read_request() as u16,
                ..template
            });
        }
        let reorder = extensions.reorder.as_mut()?;
        match reorder.next_report() {
            Some(run) if reorder.selective => {
                return Some(Packet {
                    kind: Kind::SelectiveNak,
                    psn: run.start as u32,
                    payload: (run.end - run.start) as u16,
                    ..template
                });
            }
            Some(_) => self.pending_reply = Some(Kind::Nak),
            None => {}
        }
        self.pending_reply.map(|_| *self.reply())
    }
}
