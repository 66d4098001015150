//! Chooses the frame that a NIC sends next, without ever scanning its queue pairs.

use super::{Nic, SendQp};
use crate::device::{Output, prefetch};
use crate::units::Time;

impl Nic {
    /// Sends a frame if the port is free, and sets the next wake. Every event ends with this.
    #[inline(always)]
    pub(in crate::device) fn poll_transmit(&mut self, now: Time, out: &mut impl Output) {
        if self.next_transmit_at() <= now {
            self.send_next(now, out);
        }
        self.wake = self.next_transmit_at().min(self.slow_wake);
    }

    /// When the port will next be free and have a frame to send.
    #[inline(always)]
    fn next_transmit_at(&self) -> Time {
        let has_ready = (self.mac.pfc_pending | self.ready_priorities & !self.mac.paused != 0)
            | self.last_send_qp.is_some();
        if has_ready {
            self.mac.busy_until
        } else {
            self.pacing_timers.earliest().max(self.mac.busy_until)
        }
    }

    /// Whether a frame could leave now without overtaking another.
    #[inline(always)]
    pub(super) fn is_idle(&self, now: Time) -> bool {
        self.mac.busy_until <= now
            && self.ready_priorities | self.mac.paused == 0
            && self.next_transmit_at() > now
    }

    #[inline(never)]
    fn send_next(&mut self, now: Time, out: &mut impl Output) {
        // The last queue pair to become ready skips the ready list if nothing is ahead of it.
        let mut last = None;
        while let Some(slot) = self.pacing_timers.pop_due(now) {
            if self.can_send_by(now, now, slot) {
                last.replace(slot).inspect(|&earlier| self.mark_ready(earlier));
            }
        }
        if let Some(slot) = self.last_send_qp.take() {
            last.replace(slot).inspect(|&earlier| self.mark_ready(earlier));
        }
        if let Some(slot) = last {
            if self.ready_priorities | self.mac.pfc_pending | self.mac.paused == 0 {
                self.send_data(now, slot, out);
                return;
            }
            self.mark_ready(slot);
        }
        self.send_from_ready_lists(now, out);
    }

    /// Sends a pending PFC frame, or else a frame of the priority that the scheduler picks.
    #[inline(never)]
    fn send_from_ready_lists(&mut self, now: Time, out: &mut impl Output) {
        if self.mac.pfc_pending != 0 {
            self.mac.send_pfc(now, &self.rules.pause, out);
            self.slow_wake = self.slow_wake.min(self.mac.pfc_wake());
            return;
        }
        while let eligible @ 1.. = self.ready_priorities & !self.mac.paused {
            let priority = self.cold.scheduler.pick(eligible, &self.rules.scheduling);
            let lists = &mut self.ready[priority];
            let bit = 1 << priority;
            let bytes = if self.cnp_priority_bit == bit {
                self.send_cnp(now, out)
            } else if let Some(slot) = lists.recv_ready.pop_front(&mut self.recv_qps) {
                match self.recv_qps[slot as usize].is_plain() {
                    true => self.send_reply(now, slot, out),
                    false => self.send_reply_extended(now, slot, out),
                }
            } else {
                let slot = lists.send_ready.pop_front(&mut self.send_qps);
                let next = self.send_qps.get(lists.send_ready.front() as usize..);
                prefetch(next.unwrap_or_default(), SendQp::HOT_LINES);
                slot.map_or(0, |slot| self.send_data(now, slot, out))
            };
            let lists = &self.ready[priority];
            if lists.recv_ready.is_empty() & lists.send_ready.is_empty() {
                self.ready_priorities = self.ready_priorities & !bit | self.cnp_priority_bit;
            }
            if bytes > 0 {
                return self.cold.scheduler.charge(
                    priority,
                    bytes,
                    eligible,
                    &self.rules.scheduling,
                );
            }
        }
    }

    /// Sends an ACK or NAK, and returns its bytes on the wire.
    #[inline(always)]
    pub(super) fn send_reply(&mut self, now: Time, slot: u32, out: &mut impl Output) -> u32 {
        let packet = self.recv_qps[slot as usize].reply();
        let (kind, bytes) = (packet.kind, packet.wire_bytes());
        self.mac.transmit(now, packet, out);
        self.count_reply(now, slot, kind);
        bytes
    }

    /// Sends a queue pair's next data packet, and returns its bytes on the wire, or 0 if it has
    /// none.
    #[inline(always)]
    fn send_data(&mut self, now: Time, slot: u32, out: &mut impl Output) -> u32 {
        self.load_rate(slot);
        let send_qp = &mut self.send_qps[slot as usize];
        // An ACK or a timeout may have taken the packet away while the queue pair was waiting.
        send_qp.scheduled = send_qp.has_packet(&self.rules);
        if !send_qp.scheduled {
            return 0;
        }
        let (packet, is_retransmission) = if send_qp.is_plain {
            send_qp.emit(now, &self.rules)
        } else {
            send_qp.emit_extended(now, &self.rules, &self.mac, out)
        };
        let bytes = packet.wire_bytes();
        self.counts.retransmitted += u64::from(is_retransmission);
        self.mac.transmit(now, packet, out);
        self.arm_timeout(slot);
        if self.can_send_by(now, self.mac.busy_until, slot) {
            self.last_send_qp = Some(slot);
        }
        bytes
    }

    /// Schedules a send queue pair that may have something new to send, unless it is scheduled
    /// already.
    #[inline(always)]
    pub(super) fn schedule_if_idle(&mut self, now: Time, slot: u32) {
        if !self.send_qps[slot as usize].scheduled {
            self.schedule_now(now, slot);
        }
    }

    #[inline(never)]
    fn schedule_now(&mut self, now: Time, slot: u32) {
        if self.can_send_by(now, now, slot) {
            self.mark_ready(slot);
        }
    }

    /// Whether a queue pair can send by `by`. If it can only send later, a pacing timer is set.
    #[inline(always)]
    fn can_send_by(&mut self, now: Time, by: Time, slot: u32) -> bool {
        self.load_rate(slot);
        let send_qp = &mut self.send_qps[slot as usize];
        let rules = &*self.rules;
        // This comes first because it brings the rate up to date, which a window may follow.
        let (mut due, next_increase) = send_qp.paced_until(now, rules);
        send_qp.scheduled = send_qp.has_packet(rules);
        if !send_qp.scheduled {
            return false;
        }
        if due > by {
            // Waking at a rate increase keeps a throttled queue pair from sleeping through its
            // recovery.
            due = due.min(next_increase);
        } else if let Some(message) = send_qp.starting_message() {
            due = match send_qp.message_start {
                Some((granted, start)) if granted == message => start,
                last => {
                    let on_nic = now.max(self.next_message_at);
                    let start =
                        last.map_or(on_nic, |(_, last)| on_nic.max(last + rules.qp_message_gap));
                    self.next_message_at = on_nic + rules.message_gap;
                    send_qp.message_start = Some((message, start));
                    start
                }
            };
            if due <= by {
                return send_qp.is_plain || self.check_tenant_limit(now, by, slot);
            }
        } else {
            return send_qp.is_plain || self.check_tenant_limit(now, by, slot);
        }
        self.pacing_timers.push(due, slot);
        false
    }

    #[inline]
    fn mark_ready(&mut self, slot: u32) {
        let priority = self.send_qps[slot as usize].priority & 7;
        self.ready[usize::from(priority)].send_ready.push_back(slot, &mut self.send_qps);
        self.ready_priorities |= 1 << priority;
    }
}
