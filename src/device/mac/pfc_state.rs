//! A port's PFC state and counters.

use super::pause_log::{PauseInterval, PauseLog};
use crate::device::Stamp;
use crate::fabric::Cable;
use crate::fabric::faults::Impairment;
use crate::topology::PortId;
use crate::units::{Rate, Time};

/// The state that only PFC and faults touch, kept off the cache lines of ordinary sending.
#[derive(Debug, Clone)]
pub(crate) struct PfcState {
    /// The link's present rate, which sets the length of a quantum.
    pub(super) rate: Rate,
    pub(super) impairment: Option<Box<Impairment>>,
    /// A PFC frame's flight time, and the port at the other end.
    pub(super) flight: Stamp,
    /// A bit for each priority whose XOFF has been sent, and its XON not yet.
    pub(super) xoff_sent: u8,
    /// A bit for each priority on which a fault or the watchdog makes the port ignore pauses.
    pub(in crate::device) ignored: u8,
    pub(super) refreshes_in_a_row: u8,
    pub(super) refresh_at: Time,
    /// Since when the port's XOFFs stand without being refreshed, and how often they would be.
    pub(super) standing: Option<(Time, Time)>,
    /// `Mac::wire_bytes` after the last PFC frame.
    pub(super) wire_bytes: u64,
    /// When the last frame before that PFC frame, and not itself PFC, ended.
    pub(super) traffic_until: Time,
    /// XOFFs sent that began a pause.
    pub pauses_sent: u64,
    /// XOFFs that prolonged a pause, up to the last PFC frame.
    pub(super) refreshes: u64,
    /// XONs sent.
    pub resumes_sent: u64,
    /// When the first XOFF was sent.
    pub first_pause_sent: Time,
    /// The time for which this port was paused, summed over priorities, in pauses that have ended.
    pub(super) paused_before: Time,
    /// Empty until the port first pauses or is paused, as most never are.
    pub(super) by_priority: Vec<PriorityPauses>,
}

/// The pauses of one priority, in both directions.
#[derive(Debug, Clone, Default)]
pub(super) struct PriorityPauses {
    /// When this port began to obey the present pause.
    pub paused_since: Time,
    /// The time for which this port was paused, in pauses that have ended.
    pub paused_before: Time,
    /// XOFFs sent that began a pause.
    pub pauses_sent: u64,
    /// The longest pause that this port has obeyed to its end.
    pub longest_obeyed: Time,
    /// When the peer's pause expires, whether or not it is obeyed, and when its last XOFF arrived.
    /// Both are `Time::NEVER` while that pause stands.
    pub expires_at: Time,
    pub last_xoff_received: Time,
    /// When this port sent the XOFF that began its peer's present pause.
    pub xoff_sent_at: Time,
    /// The congested egress port behind that XOFF. A NIC has none.
    pub cause: Option<PortId>,
    pub log: PauseLog,
}

impl PriorityPauses {
    /// The peer's present pause, as if it ended at `now`.
    pub fn pause_so_far(&self, now: Time) -> PauseInterval {
        PauseInterval {
            start: self.xoff_sent_at,
            end: now,
            pauses: 1,
            paused_time: now - self.xoff_sent_at,
            cause: self.cause,
        }
    }
}

impl PfcState {
    pub(super) fn new(cable: &Cable) -> Self {
        Self {
            rate: cable.rate,
            impairment: None,
            flight: Stamp::new(cable.pause_flight, cable.peer_port, true),
            xoff_sent: 0,
            ignored: 0,
            refreshes_in_a_row: 0,
            refresh_at: Time::NEVER,
            standing: None,
            wire_bytes: 0,
            traffic_until: Time::ZERO,
            pauses_sent: 0,
            refreshes: 0,
            resumes_sent: 0,
            first_pause_sent: Time::NEVER,
            paused_before: Time::ZERO,
            by_priority: Vec::new(),
        }
    }

    pub(super) fn priority_mut(&mut self, priority: usize) -> &mut PriorityPauses {
        self.by_priority.resize_with(8, PriorityPauses::default);
        &mut self.by_priority[priority]
    }

    /// The XOFFs that have prolonged a pause, with those that a standing pause has left unsent.
    pub fn refreshes(&self, now: Time) -> u64 {
        let unsent =
            self.standing.map_or(0, |(since, every)| (now - since).as_ps() / every.as_ps());
        self.refreshes + unsent * u64::from(self.xoff_sent.count_ones())
    }

    /// The priority must be paused.
    pub fn paused_since(&self, priority: usize) -> Time {
        self.by_priority[priority].paused_since
    }

    /// The priority must have been paused at some time.
    pub fn last_xoff_received(&self, priority: usize) -> Time {
        self.by_priority[priority].last_xoff_received
    }
}
