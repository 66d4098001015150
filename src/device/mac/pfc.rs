//! Sending PFC frames, and obeying those of the peer. The switch or NIC decides when to pause.

use super::Mac;
use super::pause_log::PauseInterval;
use crate::device::packet::PfcFrame;
use crate::device::{Output, priorities};
use crate::fabric::port::PauseRules;
use crate::fabric::wire;
use crate::topology::PortId;
use crate::units::Time;

/// After so many refreshes in a row, a pause is sent as one that stands until XON, and further
/// refreshes are only counted. A stalled fabric then has no events.
const REFRESHES_SIMULATED: u8 = 16;

impl Mac {
    /// Whether XOFF is asserted on a priority.
    #[inline]
    pub(in crate::device) fn is_xoff_asserted(&self, priority: usize) -> bool {
        self.xoff_asserted >> priority & 1 != 0
    }

    /// Asserts XOFF because of the queue at port `cause`. The caller must poll the port.
    pub(in crate::device) fn assert_xoff(&mut self, priority: usize, cause: Option<PortId>) {
        self.pfc_used = true;
        self.xoff_asserted |= 1 << priority;
        self.pfc_pending |= 1 << priority;
        self.pfc.priority_mut(priority).cause = cause;
    }

    /// Asserts XON. The caller must poll the port.
    pub(in crate::device) fn assert_xon(&mut self, priority: usize) {
        let bit = 1 << priority;
        self.xoff_asserted &= !bit;
        // An XOFF that has not been sent yet is withdrawn, and needs no XON.
        self.pfc_pending = self.pfc_pending & !bit | self.pfc.xoff_sent & bit;
    }

    /// Sends the pending PFC frame. The transmitter must be free.
    #[inline(never)]
    pub(in crate::device) fn send_pfc(
        &mut self,
        now: Time,
        rules: &PauseRules,
        out: &mut impl Output,
    ) {
        self.pfc.traffic_until = self.traffic_until();
        self.pfc.wire_bytes = self.wire_bytes + u64::from(wire::PFC_FRAME + wire::GAP);
        let xoff = self.pfc_pending & self.xoff_asserted;
        let xon = self.pfc_pending & !self.xoff_asserted;
        let pfc = &mut *self.pfc;
        for priority in priorities(xoff & !pfc.xoff_sent) {
            let state = pfc.priority_mut(priority);
            state.xoff_sent_at = now;
            state.pauses_sent += 1;
            pfc.first_pause_sent = pfc.first_pause_sent.min(now);
            pfc.pauses_sent += 1;
        }
        for priority in priorities(xon) {
            let state = pfc.priority_mut(priority);
            state.log.record(state.pause_so_far(now));
            pfc.resumes_sent += 1;
        }
        pfc.refreshes = pfc.refreshes(now) + u64::from((xoff & pfc.xoff_sent).count_ones());
        let only_refreshes = xon == 0 && xoff == pfc.xoff_sent && rules.refresh_is_in_time;
        pfc.refreshes_in_a_row =
            if only_refreshes { pfc.refreshes_in_a_row.saturating_add(1) } else { 0 };
        let standing = pfc.refreshes_in_a_row >= REFRESHES_SIMULATED;
        pfc.xoff_sent = self.xoff_asserted;
        pfc.standing = standing.then_some((now, rules.refresh));
        pfc.refresh_at = match self.xoff_asserted == 0 || standing {
            true => Time::NEVER,
            false => pfc.refresh_at.min(now.saturating_add(rules.refresh)),
        };
        self.pfc_pending = 0;
        let frame = PfcFrame { xoff, xon, quanta: rules.quanta, standing };
        self.put_on_wire(now, &frame.into(), self.pfc.flight, out);
    }

    pub(in crate::device) fn on_pfc(&mut self, now: Time, frame: PfcFrame, rules: &PauseRules) {
        self.pfc_used = true;
        self.expire_pauses(now, frame.xon);
        let until = now + PauseRules::length(frame.quanta, self.pfc.rate);
        for priority in priorities(frame.xoff) {
            let state = self.pfc.priority_mut(priority);
            state.last_xoff_received = if frame.standing { Time::NEVER } else { now };
            state.expires_at = if frame.standing { Time::NEVER } else { until };
        }
        self.update_paused(now, rules);
    }

    /// Ends the peer's pauses of the priorities in `mask`. The caller must update `paused`.
    pub(super) fn expire_pauses(&mut self, now: Time, mask: u8) {
        for priority in priorities(mask) {
            let state = self.pfc.priority_mut(priority);
            state.last_xoff_received = state.last_xoff_received.min(now);
            state.expires_at = now;
        }
    }

    /// Sets `paused` to the priorities that the peer has paused, of those that obey PFC here.
    pub(in crate::device) fn update_paused(&mut self, now: Time, rules: &PauseRules) {
        let is_unexpired = |&priority: &usize| {
            self.pfc.by_priority.get(priority).is_some_and(|state| state.expires_at > now)
        };
        let paused = priorities(rules.lossless & !self.pfc.ignored)
            .filter(is_unexpired)
            .fold(0, |mask, priority| mask | 1 << priority);
        self.pfc.paused_before += self.paused_for(now, self.paused & !paused);
        for priority in priorities(self.paused & !paused) {
            let state = self.pfc.priority_mut(priority);
            let length = now - state.paused_since;
            state.paused_before += length;
            state.longest_obeyed = state.longest_obeyed.max(length);
        }
        priorities(paused & !self.paused)
            .for_each(|priority| self.pfc.priority_mut(priority).paused_since = now);
        self.paused = paused;
    }

    /// Takes new PFC settings. The caller must poll the port.
    pub(in crate::device) fn reconfigure(&mut self, now: Time, old: &PauseRules, new: &PauseRules) {
        if old != new {
            self.update_paused(now, new);
            self.pfc_pending |= if self.pfc.standing.is_some() { self.xoff_asserted } else { 0 };
        }
    }

    /// When a pause next expires or needs a refresh.
    pub(in crate::device) fn pfc_wake(&self) -> Time {
        let expiries =
            priorities(self.paused).map(|priority| self.pfc.by_priority[priority].expires_at);
        expiries.fold(self.pfc.refresh_at, Time::min)
    }

    pub(in crate::device) fn on_pfc_timer(&mut self, now: Time, rules: &PauseRules) {
        if self.paused != 0 {
            self.update_paused(now, rules);
        }
        if self.pfc.refresh_at <= now {
            self.pfc.refresh_at = Time::NEVER;
            self.pfc_pending |= self.xoff_asserted;
        }
    }

    /// The lengths so far of the present pauses of the priorities in `mask`, summed.
    fn paused_for(&self, now: Time, mask: u8) -> Time {
        priorities(mask)
            .fold(Time::ZERO, |sum, priority| sum + (now - self.pfc.paused_since(priority)))
    }

    /// The longest time for which a priority of this port has been paused without a break.
    pub fn longest_pause(&self, now: Time, priority: usize) -> Time {
        let ended = self.pfc.by_priority.get(priority).map(|state| state.longest_obeyed);
        self.paused_for(now, self.paused & 1 << priority).max(ended.unwrap_or_default())
    }

    /// All the time for which this port has been paused, summed over priorities.
    pub(super) fn paused_so_far(&self, now: Time) -> Time {
        self.pfc.paused_before + self.paused_for(now, self.paused)
    }

    /// The pauses that this port has started on one priority, and the time for which it was paused.
    pub(in crate::device) fn pauses_of(&self, now: Time, priority: usize) -> (u64, Time) {
        let state = self.pfc_used.then(|| self.pfc.by_priority.get(priority)).flatten();
        state.map_or((0, Time::ZERO), |state| {
            let open = self.paused_for(now, self.paused & 1 << priority);
            (state.pauses_sent, state.paused_before + open)
        })
    }

    /// When the last frame that was not PFC ended.
    pub fn traffic_until(&self) -> Time {
        if self.wire_bytes == self.pfc.wire_bytes {
            self.pfc.traffic_until
        } else {
            self.busy_until
        }
    }

    /// The pauses that this port sent, each with its priority. Any still in force ends at `now`.
    pub fn pauses(&self, now: Time) -> impl Iterator<Item = (u8, PauseInterval)> {
        (0..).zip(&self.pfc.by_priority).flat_map(move |(priority, state)| {
            let open = (self.pfc.xoff_sent >> priority & 1 != 0).then(|| state.pause_so_far(now));
            state.log.intervals.iter().copied().chain(open).map(move |pause| (priority, pause))
        })
    }
}
