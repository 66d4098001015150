//! A port's transmitter and its PFC, which switches and NICs have alike.

use super::packet::{Kind, Packet, PfcFrame};
use super::pause_log::{Interval, PauseLog};
use super::{Output, Reading, Stamp, priorities};
use crate::fabric::port::PauseRules;
use crate::fabric::{Cable, wire};
use crate::topology::PortId;
use crate::units::{ByteTime, Rate, Time};

#[derive(Debug, Clone)]
#[repr(C)]
pub(crate) struct Mac {
    pub(super) busy_until: Time,
    byte_time: ByteTime,
    /// The flight time, and the port at the other end.
    flight: Stamp,
    wire_bytes: u64,

    pub data_packets: u64,
    /// The mailbox of the node at the other end.
    pub(super) peer: u32,
    /// A bit for each priority that the peer has paused.
    pub paused: u8,
    /// A bit for each priority that the next PFC frame must speak of.
    pub(super) due: u8,
    /// A bit for each priority on which this port wants its peer paused.
    pub holding: u8,
    /// Whether `pfc` has ever been written to, which spares most readings a look at it.
    pfc_used: bool,
    pub pfc: Box<Pfc>,
}

/// What only pausing touches, kept off the cache lines of ordinary sending.
#[derive(Debug, Clone)]
pub(crate) struct Pfc {
    rate: Rate,
    flight: Stamp,
    /// `Mac::holding` as the peer was last told it.
    told: u8,
    refresh_at: Time,
    /// `Mac::wire_bytes` after its last PFC frame, and when the last other frame before that ended.
    wire_bytes: u64,
    traffic_until: Time,
    pub starts: u64,
    pub refreshes: u64,
    pub resumes: u64,
    pub first_start: Time,
    paused_before: Time,
    /// Empty until the port first pauses or is paused, as most never are.
    by_priority: Vec<PerPriority>,
}

#[derive(Debug, Clone, Default)]
struct PerPriority {
    paused_since: Time,
    paused_until: Time,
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
    fn of(&mut self, priority: usize) -> &mut PerPriority {
        self.by_priority.resize_with(8, PerPriority::default);
        &mut self.by_priority[priority]
    }
}

impl Mac {
    pub(super) fn new(cable: &Cable, mailboxes: &[u32]) -> Self {
        Self {
            busy_until: Time::ZERO,
            byte_time: cable.rate.byte_time(),
            flight: Stamp::new(cable.flight, cable.peer_port, false),
            wire_bytes: 0,

            data_packets: 0,
            peer: mailboxes[cable.peer as usize],
            paused: 0,
            due: 0,
            holding: 0,
            pfc_used: false,
            pfc: Box::new(Pfc {
                rate: cable.rate,
                flight: Stamp::new(cable.pause_flight, cable.peer_port, true),
                told: 0,
                refresh_at: Time::NEVER,
                wire_bytes: 0,
                traffic_until: Time::ZERO,
                starts: 0,
                refreshes: 0,
                resumes: 0,
                first_start: Time::NEVER,
                paused_before: Time::ZERO,
                by_priority: Vec::new(),
            }),
        }
    }

    /// Starts sending. The transmitter must be free.
    #[inline(always)]
    pub(super) fn transmit(&mut self, now: Time, packet: &Packet, out: &mut impl Output) {
        self.data_packets += u64::from(packet.kind == Kind::Data);
        self.put_on_wire(now, packet, self.flight, out);
    }

    #[inline(always)]
    fn put_on_wire(&mut self, now: Time, packet: &Packet, flight: Stamp, out: &mut impl Output) {
        debug_assert!(self.busy_until <= now);
        self.busy_until = now + self.byte_time.of(packet.wire_bytes());
        self.wire_bytes += u64::from(packet.wire_bytes());
        out.send(Stamp(Stamp::at(self.busy_until).0 + flight.0), self.peer, packet);
    }

    #[inline]
    pub(super) fn holds(&self, priority: usize) -> bool {
        self.holding >> priority & 1 != 0
    }

    /// Asks for the peer to be paused because of the queue at `cause`.
    pub(super) fn hold(&mut self, priority: usize, cause: Option<PortId>) {
        self.pfc_used = true;
        self.holding |= 1 << priority;
        self.due |= 1 << priority;
        self.pfc.of(priority).cause = cause;
    }

    pub(super) fn release(&mut self, priority: usize) {
        let bit = 1 << priority;
        self.holding &= !bit;
        // A pause that is still waiting to be sent is simply withdrawn.
        self.due = self.due & !bit | self.pfc.told & bit;
    }

    /// Sends the frame that is due. The transmitter must be free.
    #[inline(never)]
    pub(super) fn send_pfc(&mut self, now: Time, rules: &PauseRules, out: &mut impl Output) {
        self.pfc.traffic_until = self.traffic_until();
        self.pfc.wire_bytes = self.wire_bytes + u64::from(wire::PFC_FRAME + wire::GAP);
        let (xoff, xon, pfc) = (self.due & self.holding, self.due & !self.holding, &mut *self.pfc);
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
        pfc.refreshes += u64::from((xoff & pfc.told).count_ones());

        pfc.told = self.holding;
        pfc.refresh_at = match self.holding {
            0 => Time::NEVER,
            _ => pfc.refresh_at.min(now.saturating_add(rules.refresh)),
        };
        self.due = 0;
        self.put_on_wire(
            now,
            &PfcFrame { xoff, xon, quanta: rules.quanta }.into(),
            self.pfc.flight,
            out,
        );
    }

    /// A pause is ignored on a priority that has no PFC here.
    pub(super) fn on_pfc(&mut self, now: Time, frame: PfcFrame, rules: &PauseRules) {
        self.pfc_used = true;
        self.unpause(now, frame.xon & self.paused);
        let until = now + PauseRules::length(frame.quanta, self.pfc.rate);
        for priority in priorities(frame.xoff & rules.lossless) {
            let state = self.pfc.of(priority);
            state.paused_until = until;
            if self.paused >> priority & 1 == 0 {
                state.paused_since = now;
                self.paused |= 1 << priority;
            }
        }
    }

    /// When a pause next expires or needs repeating.
    pub(super) fn pfc_wake(&self) -> Time {
        let expiries =
            priorities(self.paused).map(|priority| self.pfc.by_priority[priority].paused_until);
        expiries.fold(self.pfc.refresh_at, Time::min)
    }

    pub(super) fn on_pfc_timer(&mut self, now: Time) {
        for priority in priorities(self.paused) {
            if self.pfc.by_priority[priority].paused_until <= now {
                self.unpause(now, 1 << priority);
            }
        }
        if self.pfc.refresh_at <= now {
            self.pfc.refresh_at = Time::NEVER;
            self.due |= self.holding;
        }
    }

    fn unpause(&mut self, now: Time, mask: u8) {
        self.pfc.paused_before += self.paused_for(now, mask);
        self.paused &= !mask;
    }

    fn paused_for(&self, now: Time, mask: u8) -> Time {
        priorities(mask).fold(Time::ZERO, |sum, priority| {
            sum + (now - self.pfc.by_priority[priority].paused_since)
        })
    }

    /// A frame that is being sent counts as far as it has got, so no bin exceeds the line rate.
    pub(super) fn reading(&self, now: Time) -> Reading {
        let unsent = self.busy_until.saturating_sub(now);
        let unsent = if unsent == Time::ZERO { 0 } else { self.byte_time.bytes_in(unsent) };
        let mut reading =
            Reading { wire_bytes: self.wire_bytes.saturating_sub(unsent), ..Reading::default() };
        if self.pfc_used {
            reading.pauses = self.pfc.starts;
            reading.paused = self.pfc.paused_before + self.paused_for(now, self.paused);
        }
        reading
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
