//! What a NIC sends next. No step of it scans the queue pairs.

use std::cmp::Reverse;

use super::{Nic, Reply, pop_due, soonest};
use crate::device::{Kind, Output, Packet};
use crate::units::Time;

impl Nic {
    /// Sends a frame if the port is free, and sets the next wake. Every event ends with this.
    #[inline]
    pub(in crate::device) fn pump(&mut self, now: Time, out: &mut impl Output) {
        if self.mac.busy_until <= now {
            self.send_next(now, out);
        }
        let in_line =
            self.mac.due | self.backlog & !self.mac.paused != 0 || self.rejoining.is_some();
        let sending = if in_line { Time::ZERO } else { soonest(&self.paced) };
        self.wake = sending.max(self.mac.busy_until).min(self.slow_wake);
    }

    #[inline]
    fn send_next(&mut self, now: Time, out: &mut impl Output) {
        while let Some(slot) = pop_due(&mut self.paced, now) {
            self.senders[slot as usize].scheduled = false;
            self.offer(now, slot);
        }
        if let Some(slot) = self.rejoining.take() {
            self.line_up(slot);
        }
        if self.mac.due != 0 {
            self.mac.send_pfc(now, &self.rules.pause, out);
            self.slow_wake = self.slow_wake.min(self.mac.pfc_wake());
            return;
        }
        while let eligible @ 1.. = self.backlog & !self.mac.paused {
            let priority = self.rarely.scheduler.pick(eligible, &self.rules.scheduling);
            let class = &mut self.classes[priority];
            let next = class.replies.pop_front().ok_or_else(|| class.senders.pop_front());
            self.backlog &=
                !(u8::from(class.replies.is_empty() && class.senders.is_empty()) << priority);
            let bytes = match next {
                Ok(reply) => self.send_reply(now, reply, out),
                // An ACK or a timeout may have taken its packet away while it was in line.
                Err(Some(slot)) if self.senders[slot as usize].has_packet(&self.rules) => {
                    self.send_data(now, slot, out)
                }
                Err(slot) => {
                    slot.inspect(|&slot| self.senders[slot as usize].scheduled = false);
                    continue;
                }
            };
            return self.rarely.scheduler.charge(priority, bytes, eligible, &self.rules.scheduling);
        }
    }

    #[inline]
    fn send_reply(&mut self, now: Time, reply: Reply, out: &mut impl Output) -> u32 {
        let packet: Packet = match reply {
            Reply::Ack(slot) => self.responders[slot as usize].reply(),
            Reply::Cnp(slot) => self.responders[slot as usize].cnp(&self.rules),
        };
        match packet.kind {
            Kind::Ack => self.counts.acks += 1,
            Kind::Nak => self.counts.naks += 1,
            _ => self.counts.cnps += 1,
        }
        self.mac.transmit(now, packet, out);
        packet.wire_bytes()
    }

    #[inline]
    fn send_data(&mut self, now: Time, slot: u32, out: &mut impl Output) -> u32 {
        let (packet, repeat) = self.senders[slot as usize].emit(now, &self.rules);
        self.counts.retransmitted += u64::from(repeat);
        self.mac.transmit(now, packet, out);
        self.watch(slot);
        if self.schedule(now, self.mac.busy_until, slot) {
            self.rejoining = Some(slot);
        }
        packet.wire_bytes()
    }

    /// Tells the NIC that a sender may have something new to send.
    #[inline]
    pub(super) fn offer(&mut self, now: Time, slot: u32) {
        if !self.senders[slot as usize].scheduled && self.schedule(now, now, slot) {
            self.line_up(slot);
        }
    }

    /// Says whether a sender can send by `by`. One that can only send later is set a timer.
    #[inline]
    fn schedule(&mut self, now: Time, by: Time, slot: u32) -> bool {
        let (sender, rules) = (&mut self.senders[slot as usize], &*self.rules);
        // This comes first because it brings the rate up to date, which a window may follow.
        let (mut due, sooner_from) = sender.paced_until(now, rules);
        sender.scheduled = sender.has_packet(rules);
        if !sender.scheduled {
            return false;
        }
        if due > by {
            // Waking at a rate increase keeps a throttled sender from sleeping through its recovery.
            due = due.min(sooner_from);
        } else if let Some(message) = sender.starting_message() {
            due = match sender.turn {
                Some((granted, turn)) if granted == message => turn,
                last => {
                    let on_nic = now.max(self.rarely.message_from);
                    let turn =
                        last.map_or(on_nic, |(_, last)| on_nic.max(last + rules.qp_message_gap));
                    self.rarely.message_from = on_nic + rules.message_gap;
                    sender.turn = Some((message, turn));
                    turn
                }
            };
            if due <= by {
                return true;
            }
        } else {
            return true;
        }
        self.paced.push(Reverse((due, slot)));
        false
    }

    #[inline]
    fn line_up(&mut self, slot: u32) {
        let priority = self.senders[slot as usize].priority & 7;
        self.classes[usize::from(priority)].senders.push_back(slot);
        self.backlog |= 1 << priority;
    }

    #[inline]
    pub(super) fn line_up_reply(&mut self, priority: u8, reply: Reply) {
        self.classes[usize::from(priority & 7)].replies.push_back(reply);
        self.backlog |= 1 << (priority & 7);
    }
}
