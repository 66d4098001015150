//! The pauses that a port asks for, and those that it obeys.

use super::Mac;
use super::pause_log::{Interval, PauseLog};
use crate::device::packet::PfcFrame;
use crate::device::{Output, Stamp, priorities};
use crate::fabric::faults::Impairment;
use crate::fabric::port::PauseRules;
use crate::fabric::{Cable, wire};
use crate::topology::PortId;
use crate::units::{Rate, Time};

/// After so many repeats in a row, a pause is sent as one that stands until it is lifted, and
/// further repeats are only counted. A stalled fabric then has no events.
const REPEATS_SIMULATED: u8 = 16;

/// What only pausing and faults touch, kept off the cache lines of ordinary sending.
#[derive(Debug, Clone)]
pub(crate) struct Pfc {
    pub(super) rate: Rate,
    pub(super) impairment: Option<Box<Impairment>>,
    flight: Stamp,
    /// `Mac::holding` as the peer was last told it.
    told: u8,
    /// A bit for each priority whose pauses a fault or the watchdog sets aside.
    pub(in crate::device) ignored: u8,
    repeats_in_a_row: u8,
    refresh_at: Time,
    /// Since when its pauses stand, and how often they would be repeated.
    standing: Option<(Time, Time)>,
    /// `Mac::wire_bytes` after its last PFC frame, and when the last other frame before that ended.
    wire_bytes: u64,
    traffic_until: Time,
    pub starts: u64,
    refreshes: u64,
    pub resumes: u64,
    pub first_start: Time,
    paused_before: Time,
    /// Empty until the port first pauses or is paused, as most never are.
    by_priority: Vec<PerPriority>,
}

#[derive(Debug, Clone, Default)]
struct PerPriority {
    paused_since: Time,
    /// As the peer asked, whether or not it is obeyed. Both are `Time::NEVER` while a pause stands.
    asked_until: Time,
    last_asked: Time,
    told_since: Time,
    cause: Option<PortId>,
    log: PauseLog,
}

impl PerPriority {
    fn pause_so_far(&self, now: Time) -> Interval {
        Interval {
            start: self.told_since,
            end: now,
            pauses: 1,
            held: now - self.told_since,
            cause: self.cause,
        }
    }
}

impl Pfc {
    pub(super) fn new(cable: &Cable) -> Self {
        Self {
            rate: cable.rate,
            impairment: None,
            flight: Stamp::new(cable.pause_flight, cable.peer_port, true),
            told: 0,
            ignored: 0,
            repeats_in_a_row: 0,
            refresh_at: Time::NEVER,
            standing: None,
            wire_bytes: 0,
            traffic_until: Time::ZERO,
            starts: 0,
            refreshes: 0,
            resumes: 0,
            first_start: Time::NEVER,
            paused_before: Time::ZERO,
            by_priority: Vec::new(),
        }
    }

    fn of(&mut self, priority: usize) -> &mut PerPriority {
        self.by_priority.resize_with(8, PerPriority::default);
        &mut self.by_priority[priority]
    }

    pub fn refreshes(&self, now: Time) -> u64 {
        let counted =
            self.standing.map_or(0, |(since, every)| (now - since).as_ps() / every.as_ps());
        self.refreshes + counted * u64::from(self.told.count_ones())
    }

    /// For a priority that is paused.
    pub fn paused_since(&self, priority: usize) -> Time {
        self.by_priority[priority].paused_since
    }

    /// When the last pause arrived, for a priority that has been paused.
    pub fn last_xoff_received(&self, priority: usize) -> Time {
        self.by_priority[priority].last_asked
    }
}

impl Mac {
    #[inline]
    pub(in crate::device) fn holds(&self, priority: usize) -> bool {
        self.holding >> priority & 1 != 0
    }

    /// Asks for the peer to be paused because of the queue at `cause`.
    pub(in crate::device) fn hold(&mut self, priority: usize, cause: Option<PortId>) {
        self.pfc_used = true;
        self.holding |= 1 << priority;
        self.due |= 1 << priority;
        self.pfc.of(priority).cause = cause;
    }

    pub(in crate::device) fn release(&mut self, priority: usize) {
        let bit = 1 << priority;
        self.holding &= !bit;
        // A pause that is still waiting to be sent is simply withdrawn.
        self.due = self.due & !bit | self.pfc.told & bit;
    }

    /// Sends the frame that is due. The transmitter must be free.
    #[inline(never)]
    pub(in crate::device) fn send_pfc(
        &mut self,
        now: Time,
        rules: &PauseRules,
        out: &mut impl Output,
    ) {
        self.pfc.traffic_until = self.traffic_until();
        self.pfc.wire_bytes = self.wire_bytes + u64::from(wire::PFC_FRAME + wire::GAP);
        let xoff = self.due & self.holding;
        let xon = self.due & !self.holding;
        let pfc = &mut *self.pfc;
        for priority in priorities(xoff & !pfc.told) {
            pfc.of(priority).told_since = now;
            pfc.first_start = pfc.first_start.min(now);
            pfc.starts += 1;
        }
        for priority in priorities(xon) {
            let state = pfc.of(priority);
            state.log.record(state.pause_so_far(now));
            pfc.resumes += 1;
        }
        pfc.refreshes = pfc.refreshes(now) + u64::from((xoff & pfc.told).count_ones());
        let only_repeats = xon == 0 && xoff == pfc.told && rules.seamless;
        pfc.repeats_in_a_row =
            if only_repeats { pfc.repeats_in_a_row.saturating_add(1) } else { 0 };
        let standing = pfc.repeats_in_a_row >= REPEATS_SIMULATED;
        (pfc.told, pfc.standing) = (self.holding, standing.then_some((now, rules.refresh)));
        pfc.refresh_at = match self.holding == 0 || standing {
            true => Time::NEVER,
            false => pfc.refresh_at.min(now.saturating_add(rules.refresh)),
        };
        self.due = 0;
        self.put_on_wire(
            now,
            &PfcFrame { xoff, xon, quanta: rules.quanta, standing }.into(),
            self.pfc.flight,
            out,
        );
    }

    pub(in crate::device) fn on_pfc(&mut self, now: Time, frame: PfcFrame, rules: &PauseRules) {
        self.pfc_used = true;
        self.take_resumes(now, frame.xon);
        let until = now + PauseRules::length(frame.quanta, self.pfc.rate);
        for priority in priorities(frame.xoff) {
            let state = self.pfc.of(priority);
            (state.last_asked, state.asked_until) =
                if frame.standing { (Time::NEVER, Time::NEVER) } else { (now, until) };
        }
        self.update_paused(now, rules);
    }

    pub(super) fn take_resumes(&mut self, now: Time, mask: u8) {
        for priority in priorities(mask) {
            let state = self.pfc.of(priority);
            (state.last_asked, state.asked_until) = (state.last_asked.min(now), now);
        }
    }

    /// Pauses what the peer has asked for and nothing else, on the priorities that have PFC here.
    pub(in crate::device) fn update_paused(&mut self, now: Time, rules: &PauseRules) {
        let asked = |&priority: &usize| {
            self.pfc.by_priority.get(priority).is_some_and(|state| state.asked_until > now)
        };
        let wanted = priorities(rules.lossless & !self.pfc.ignored)
            .filter(asked)
            .fold(0, |mask, priority| mask | 1 << priority);
        self.pfc.paused_before += self.paused_for(now, self.paused & !wanted);
        priorities(wanted & !self.paused)
            .for_each(|priority| self.pfc.of(priority).paused_since = now);
        self.paused = wanted;
    }

    /// Goes on under other rules. The caller pumps.
    pub(in crate::device) fn reconfigure(&mut self, now: Time, old: &PauseRules, new: &PauseRules) {
        if old != new {
            self.update_paused(now, new);
            self.due |= if self.pfc.standing.is_some() { self.holding } else { 0 };
        }
    }

    /// When a pause next expires or needs repeating.
    pub(in crate::device) fn pfc_wake(&self) -> Time {
        let expiries =
            priorities(self.paused).map(|priority| self.pfc.by_priority[priority].asked_until);
        expiries.fold(self.pfc.refresh_at, Time::min)
    }

    pub(in crate::device) fn on_pfc_timer(&mut self, now: Time, rules: &PauseRules) {
        if self.paused != 0 {
            self.update_paused(now, rules);
        }
        if self.pfc.refresh_at <= now {
            self.pfc.refresh_at = Time::NEVER;
            self.due |= self.holding;
        }
    }

    fn paused_for(&self, now: Time, mask: u8) -> Time {
        priorities(mask)
            .fold(Time::ZERO, |sum, priority| sum + (now - self.pfc.paused_since(priority)))
    }

    pub(super) fn paused_so_far(&self, now: Time) -> Time {
        self.pfc.paused_before + self.paused_for(now, self.paused)
    }

    /// When the last frame that was not PFC ended.
    pub fn traffic_until(&self) -> Time {
        if self.wire_bytes == self.pfc.wire_bytes {
            self.pfc.traffic_until
        } else {
            self.busy_until
        }
    }

    /// The pauses that it asked for, with any still in force ending at `now`.
    pub fn pauses(&self, now: Time) -> impl Iterator<Item = (u8, Interval)> {
        (0..).zip(&self.pfc.by_priority).flat_map(move |(priority, state)| {
            let open = (self.pfc.told >> priority & 1 != 0).then(|| state.pause_so_far(now));
            state.log.intervals.iter().copied().chain(open).map(move |pause| (priority, pause))
        })
    }
}
