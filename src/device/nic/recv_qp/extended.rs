//! The paths of a receive queue pair that has extensions: out-of-order packets, selective ACKs and
//! NAKs, echoed options, and READ requests.

use super::RecvQp;
use super::read_requester::ReadRequester;
use super::reorder::{REORDER_WINDOW, ReorderBuffer};
use crate::device::{Kind, Options, Output, Packet};
use crate::fabric::nic::NicRules;
use crate::units::Time;

impl RecvQp {
    /// Whether the queue pair has no extensions.
    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        self.extensions.is_none()
    }

    pub fn has_sack_receiver(&self) -> bool {
        self.extensions.as_ref().is_some_and(|extensions| extensions.sack_receiver.is_some())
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
        (packet, options): (&Packet, &Options),
        rules: &NicRules,
        out: &mut impl Output,
    ) {
        let mut extensions = self.extensions.take().expect("the queue pair has extensions");
        let before = self.expected_psn;
        if let Some(echoed) = &mut extensions.echoed {
            **echoed = *options;
            self.echo |= if packet.has(Packet::ECN_CE) { Packet::ECHO } else { 0 };
        }
        let ahead = packet.psn.wrapping_sub(before) as i32;
        match (&mut extensions.sack_receiver, &mut extensions.reorder, ahead) {
            (Some(receiver), ..) => {
                let template = self.template;
                receiver.receive(now, packet, &template, |it| self.accept(it.payload, it.flags));
            }
            (_, Some(reorder), 0..REORDER_WINDOW) => {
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
            || extensions.sack_receiver.as_ref().is_some_and(|it| !it.replies.is_empty())
            || extensions.reorder.as_mut().is_some_and(ReorderBuffer::has_gap_to_report)
            || extensions.read_requester.as_ref().is_some_and(ReadRequester::has_request);
        extensions.is_queued
    }

    /// As [`Self::reply`], with its options. `None` if it stopped being needed while it waited.
    pub fn reply_extended(
        &mut self,
        now: Time,
        rules: &NicRules,
    ) -> Option<(Packet, Option<Options>)> {
        let extensions = self.extensions.as_mut().expect("the queue pair has extensions");
        extensions.is_queued = false;
        let receiver = extensions.sack_receiver.as_mut();
        if let Some((reply, sack)) = receiver.and_then(|receiver| receiver.replies.pop_front()) {
            return Some((reply, sack.map(Options::of_sack)));
        }
        let echoed = extensions.echoed.as_deref().copied();
        let mut reply = self.roce_reply(now, rules)?;
        let echoed = echoed.filter(|_| reply.kind != Kind::SelectiveNak);
        reply.flags |= if echoed.is_some() { Packet::OPTIONS } else { 0 };
        Some((reply, echoed))
    }

    fn roce_reply(&mut self, now: Time, rules: &NicRules) -> Option<Packet> {
        let extensions = self.extensions.as_mut().expect("the queue pair has extensions");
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
        let reorder = extensions.reorder.as_mut();
        match reorder.and_then(|reorder| Some((reorder.next_report()?, reorder.selective))) {
            Some((run, true)) => {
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
