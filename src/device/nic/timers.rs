//! A NIC's slow timers: retransmission timeouts, CNPs, the receive buffer and PFC. Pacing is in `transmit.rs`.

use super::{Nic, Rarely};
use crate::device::Output;
use crate::units::Time;

/// Marks a responder's slot among the timeouts, which are otherwise senders'.
const READER: u32 = 1 << 31;

impl Nic {
    /// Runs what is due, and returns a lane that can go on.
    #[inline]
    pub(in crate::device) fn on_timer(&mut self, now: Time, out: &mut impl Output) -> Option<u32> {
        if self.slow_wake <= now { self.on_slow_timer(now, out) } else { None }
    }

    #[inline(never)]
    fn on_slow_timer(&mut self, now: Time, out: &mut impl Output) -> Option<u32> {
        self.mac.on_pfc_timer(now, &self.rules.pause);
        while let Some(slot) = self.rarely.timeouts.pop_due(now) {
            if slot & READER != 0 {
                self.on_reader_timer(now, slot & !READER);
                continue;
            }
            let sender = &mut self.senders[slot as usize];
            sender.watched = false;
            if sender.deadline <= now {
                self.counts.timeouts += 1;
                sender.on_timeout(now, &self.rules);
                self.offer(now, slot);
            }
            self.watch(slot);
        }
        self.queue_due_cnps(now);
        let lane = self.drain(now, out);
        let Rarely { timeouts, cnps, inbound, .. } = &*self.rarely;
        self.slow_wake =
            timeouts.soonest().min(cnps.soonest()).min(inbound.taken_at).min(self.mac.pfc_wake());
        lane
    }

    /// Makes sure that the NIC wakes no later than a sender's deadline.
    #[inline(always)]
    pub(super) fn watch(&mut self, slot: u32) {
        let sender = &mut self.senders[slot as usize];
        if !sender.watched && sender.deadline != Time::NEVER {
            sender.watched = true;
            self.rarely.timeouts.push(sender.deadline, slot);
            self.slow_wake = self.slow_wake.min(sender.deadline);
        }
    }

    /// As [`Self::watch`], for a receive queue pair if it posts READs.
    pub(super) fn arm_read_timeout(&mut self, slot: u32) {
        if let Some(reader) = self.responders[slot as usize]
            .reader_mut()
            .filter(|reader| !reader.watched && reader.deadline != Time::NEVER)
        {
            reader.watched = true;
            self.rarely.timeouts.push(reader.deadline, slot | READER);
            self.slow_wake = self.slow_wake.min(reader.deadline);
        }
    }

    fn on_reader_timer(&mut self, now: Time, slot: u32) {
        let reader = self.responders[slot as usize].reader_mut().expect("it was watched");
        reader.watched = false;
        if reader.deadline <= now {
            self.counts.timeouts += 1;
            reader.on_timeout(now, &self.rules);
        }
        self.attend(slot);
    }
}
