//! The paths of a receive queue pair that has extensions: out-of-order packets, selective NAKs and READ requests.

use super::RecvQp;
use super::read_requester::Reader;
use super::reorder::{Reorder, WINDOW};
use crate::device::{Kind, Output, Packet};
use crate::fabric::nic::NicRules;
use crate::units::Time;

impl RecvQp {
    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        self.options.is_none()
    }

    pub fn reader(&self) -> Option<&Reader> {
        self.options.as_ref()?.reader.as_ref()
    }

    pub fn reader_mut(&mut self) -> Option<&mut Reader> {
        self.options.as_mut()?.reader.as_mut()
    }

    /// As [`Self::on_data`], for a responder that is not plain.
    pub fn on_data_with_options(
        &mut self,
        now: Time,
        packet: &Packet,
        rules: &NicRules,
        out: &mut impl Output,
    ) {
        let mut options = self.options.take().expect("it is not plain");
        let before = self.expected;
        match (&mut options.reorder, packet.psn.wrapping_sub(before) as i32) {
            (Some(reorder), ahead @ 0..WINDOW) => {
                reorder.place(now, ahead as usize, packet);
                let mut asked = self.echo != 0;
                while let Some(placed) = reorder.take() {
                    self.accept(placed.payload, placed.flags);
                    asked |= placed.flags & Packet::ACK_REQUEST != 0;
                }
                self.owed = self.owed.or(asked.then_some(Kind::Ack));
            }
            _ => _ = self.on_data(now, packet, rules),
        }
        if let Some(reader) = &mut options.reader {
            reader.advance(now, self.expected.wrapping_sub(before), rules, out);
            if self.owed.take() == Some(Kind::Nak)
                || options.reorder.as_mut().and_then(Reorder::report).is_some()
            {
                reader.go_back();
            }
        }
        self.options = Some(options);
    }

    /// Says whether it has something to send and no place in line yet, and takes one if so.
    pub fn wants_a_place(&mut self) -> bool {
        let Some(options) = self.options.as_mut().filter(|options| !options.in_line) else {
            return false;
        };
        options.in_line = self.owed.is_some()
            || options.reorder.as_mut().is_some_and(Reorder::has_gap_to_report)
            || options.reader.as_ref().is_some_and(Reader::has_request);
        options.in_line
    }

    /// As [`Self::reply`]. What it had to say when it joined the line may have been overtaken.
    pub fn reply_with_options(&mut self, now: Time, rules: &NicRules) -> Option<Packet> {
        let options = self.options.as_mut().expect("it is not plain");
        options.in_line = false;
        let blank = Packet { flags: 0, ..self.template };
        if let Some(reader) = &mut options.reader {
            let psn = reader.request(now, rules)? as u32;
            return Some(Packet {
                kind: Kind::ReadRequest,
                psn,
                frame: rules.framing.read_request() as u16,
                ..blank
            });
        }
        let reorder = options.reorder.as_mut()?;
        match reorder.report() {
            Some(run) if reorder.selective => {
                return Some(Packet {
                    kind: Kind::SelectiveNak,
                    psn: run.start as u32,
                    payload: (run.end - run.start) as u16,
                    ..blank
                });
            }
            Some(_) => self.owed = Some(Kind::Nak),
            None => {}
        }
        self.owed.map(|_| *self.reply())
    }
}
