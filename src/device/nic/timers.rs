//! A NIC's slow timers: retransmission timeouts, CNPs, the receive buffer and PFC. Pacing is in
//! `transmit.rs`.

use super::retry_timer::Expiry;
use super::{ColdState, Nic};
use crate::device::Output;
use crate::units::Time;

/// Flags a receive queue pair's slot among the timeouts, which are otherwise send queue pairs'.
const READ_TIMEOUT: u32 = 1 << 31;

impl Nic {
    /// Runs the timers that are due, and returns a lane that can resume.
    #[inline]
    pub(in crate::device) fn on_timer(&mut self, now: Time, out: &mut impl Output) -> Option<u32> {
        if self.slow_wake <= now { self.on_slow_timer(now, out) } else { None }
    }

    /// Runs each timer up to `until` at its own time, and sends. The NIC must not be `buffering`.
    #[inline(always)]
    pub(in crate::device) fn run_timers(&mut self, until: Time, out: &mut impl Output) {
        while self.wake <= until {
            let now = self.wake;
            let unblocked = self.on_timer(now, out);
            debug_assert_eq!(unblocked, None);
            self.poll_transmit(now, out);
        }
    }

    #[inline(never)]
    fn on_slow_timer(&mut self, now: Time, out: &mut impl Output) -> Option<u32> {
        self.mac.on_pfc_timer(now, &self.rules.pause);
        while let Some(slot) = self.cold.timeouts.pop_due(now) {
            if slot & READ_TIMEOUT != 0 {
                self.on_read_timer(now, slot & !READ_TIMEOUT);
                continue;
            }
            let send_qp = &mut self.send_qps[slot as usize];
            send_qp.timeout_armed = false;
            if send_qp.deadline <= now {
                if send_qp.on_deadline(now, &self.rules) != Expiry::Wait {
                    self.counts.timeouts += 1;
                    self.restart_slowly(now, slot, true);
                }
                self.schedule_if_idle(now, slot);
            }
            self.arm_timeout(slot);
        }
        self.queue_due_cnps(now);
        let lane = self.drain_buffer(now, out);
        let ColdState { timeouts, delayed_cnps, receive_buffer, .. } = &*self.cold;
        self.slow_wake = timeouts
            .earliest()
            .min(delayed_cnps.earliest())
            .min(receive_buffer.next_drain_at)
            .min(self.mac.pfc_wake());
        lane
    }

    /// Makes sure that the NIC wakes no later than a send queue pair's deadline.
    #[inline(always)]
    pub(super) fn arm_timeout(&mut self, slot: u32) {
        let send_qp = &mut self.send_qps[slot as usize];
        if !send_qp.timeout_armed && send_qp.deadline != Time::NEVER {
            send_qp.timeout_armed = true;
            self.cold.timeouts.push(send_qp.deadline, slot);
            self.slow_wake = self.slow_wake.min(send_qp.deadline);
        }
    }

    /// As [`Self::arm_timeout`], for a receive queue pair if it posts READs.
    pub(super) fn arm_read_timeout(&mut self, slot: u32) {
        if let Some(requester) = self.recv_qps[slot as usize].read_requester_mut()
            && !requester.timeout_armed
            && requester.deadline != Time::NEVER
        {
            requester.timeout_armed = true;
            self.cold.timeouts.push(requester.deadline, slot | READ_TIMEOUT);
            self.slow_wake = self.slow_wake.min(requester.deadline);
        }
    }

    fn on_read_timer(&mut self, now: Time, slot: u32) {
        let requester = self.recv_qps[slot as usize]
            .read_requester_mut()
            .expect("only a READ requester arms this timeout");
        requester.timeout_armed = false;
        if requester.deadline <= now && requester.on_deadline(now, &self.rules) != Expiry::Wait {
            self.counts.timeouts += 1;
        }
        self.schedule_recv_qp(slot);
    }
}
