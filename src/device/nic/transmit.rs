//! What a NIC sends next. No step of it scans the queue pairs.

use super::{Nic, SendQp};
use crate::device::{Kind, Output, prefetch};
use crate::units::Time;

impl Nic {
    /// Sends a frame if the port is free, and sets the next wake. Every event ends with this.
    #[inline(always)]
    pub(in crate::device) fn pump(&mut self, now: Time, out: &mut impl Output) {
        if self.sending_from() <= now {
            self.send_next(now, out);
        }
        self.wake = self.sending_from().min(self.slow_wake);
    }

    /// When the port will next be both free and wanted.
    #[inline(always)]
    fn sending_from(&self) -> Time {
        let in_line =
            (self.mac.due | self.backlog & !self.mac.paused != 0) | self.rejoining.is_some();
        if in_line { self.mac.busy_until } else { self.paced.soonest().max(self.mac.busy_until) }
    }

    /// Whether a frame could leave now without passing anything.
    #[inline(always)]
    pub(super) fn is_idle(&self, now: Time) -> bool {
        self.mac.busy_until <= now
            && self.backlog | self.mac.paused == 0
            && self.sending_from() > now
    }

    #[inline(never)]
    fn send_next(&mut self, now: Time, out: &mut impl Output) {
        // The last sender to become ready is kept out of line, in case nothing is ahead of it.
        let mut last = None;
        while let Some(slot) = self.paced.pop_due(now) {
            if self.schedule(now, now, slot) {
                last.replace(slot).inspect(|&earlier| self.line_up(earlier));
            }
        }
        if let Some(slot) = self.rejoining.take() {
            last.replace(slot).inspect(|&earlier| self.line_up(earlier));
        }
        if let Some(slot) = last {
            if self.backlog | self.mac.due | self.mac.paused == 0 {
                self.send_data(now, slot, out);
                return;
            }
            self.line_up(slot);
        }
        self.send_from_lines(now, out);
    }

    #[inline(never)]
    fn send_from_lines(&mut self, now: Time, out: &mut impl Output) {
        if self.mac.due != 0 {
            self.mac.send_pfc(now, &self.rules.pause, out);
            self.slow_wake = self.slow_wake.min(self.mac.pfc_wake());
            return;
        }
        while let eligible @ 1.. = self.backlog & !self.mac.paused {
            let priority = self.rarely.scheduler.pick(eligible, &self.rules.scheduling);
            let class = &mut self.classes[priority];
            let bit = 1 << priority;
            let bytes = if self.cnp_class == bit {
                self.send_cnp(now, out)
            } else if let Some(slot) = class.responders.leave(&mut self.responders) {
                match self.responders[slot as usize].is_plain() {
                    true => self.send_reply(now, slot, out),
                    false => self.send_reply_with_options(now, slot, out),
                }
            } else {
                let slot = class.senders.leave(&mut self.senders);
                let next = self.senders.get(class.senders.first() as usize..);
                prefetch(next.unwrap_or_default(), SendQp::HOT_LINES);
                slot.map_or(0, |slot| self.send_data(now, slot, out))
            };
            let class = &self.classes[priority];
            if class.responders.is_empty() & class.senders.is_empty() {
                self.backlog = self.backlog & !bit | self.cnp_class;
            }
            if bytes > 0 {
                return self.rarely.scheduler.charge(
                    priority,
                    bytes,
                    eligible,
                    &self.rules.scheduling,
                );
            }
        }
    }

    #[inline(always)]
    pub(super) fn send_reply(&mut self, now: Time, slot: u32, out: &mut impl Output) -> u32 {
        let packet = self.responders[slot as usize].reply();
        self.counts.acks += u64::from(packet.kind == Kind::Ack);
        self.counts.naks += u64::from(packet.kind == Kind::Nak);
        self.mac.transmit(now, packet, out);
        packet.wire_bytes()
    }

    #[inline(always)]
    fn send_data(&mut self, now: Time, slot: u32, out: &mut impl Output) -> u32 {
        let sender = &mut self.senders[slot as usize];
        // An ACK or a timeout may have taken its packet away while it was in line.
        sender.scheduled = sender.has_packet(&self.rules);
        if !sender.scheduled {
            return 0;
        }
        let (packet, repeat) = if sender.plain {
            sender.emit(now, &self.rules)
        } else {
            sender.emit_with_options(now, &self.rules)
        };
        let bytes = packet.wire_bytes();
        self.counts.retransmitted += u64::from(repeat);
        self.mac.transmit(now, packet, out);
        self.watch(slot);
        if self.schedule(now, self.mac.busy_until, slot) {
            self.rejoining = Some(slot);
        }
        bytes
    }

    /// Tells the NIC that a sender may have something new to send.
    #[inline(always)]
    pub(super) fn offer(&mut self, now: Time, slot: u32) {
        if !self.senders[slot as usize].scheduled {
            self.consider(now, slot);
        }
    }

    #[inline(never)]
    fn consider(&mut self, now: Time, slot: u32) {
        if self.schedule(now, now, slot) {
            self.line_up(slot);
        }
    }

    /// Says whether a sender can send by `by`. One that can only send later is set a timer.
    #[inline(always)]
    fn schedule(&mut self, now: Time, by: Time, slot: u32) -> bool {
        let sender = &mut self.senders[slot as usize];
        let rules = &*self.rules;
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
                    let on_nic = now.max(self.message_from);
                    let turn =
                        last.map_or(on_nic, |(_, last)| on_nic.max(last + rules.qp_message_gap));
                    self.message_from = on_nic + rules.message_gap;
                    sender.turn = Some((message, turn));
                    turn
                }
            };
            if due <= by {
                return sender.plain || self.is_within_limit(now, by, slot);
            }
        } else {
            return sender.plain || self.is_within_limit(now, by, slot);
        }
        self.paced.push(due, slot);
        false
    }

    #[inline]
    fn line_up(&mut self, slot: u32) {
        let priority = self.senders[slot as usize].priority & 7;
        self.classes[usize::from(priority)].senders.join(slot, &mut self.senders);
        self.backlog |= 1 << priority;
    }
}
