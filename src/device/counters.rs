//! The counters and peaks that switches and NICs report.

use super::packet::Kind;
use crate::units::Time;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum DropReason {
    Mtu,
    NoRoute,
    LinkDown,
    LinkError,
    Watchdog,
    HeadroomFull,
    IngressLimit,
    EgressLimit,
    Wred,
    ReceiveBuffer,
}

impl DropReason {
    /// The name in results.
    pub fn code(self) -> &'static str {
        match self {
            Self::Mtu => "mtu_exceeded",
            Self::NoRoute => "no_route",
            Self::LinkDown => "link_down",
            Self::Watchdog => "watchdog",
            Self::LinkError => "link_error",
            Self::HeadroomFull => "headroom_full",
            Self::IngressLimit => "ingress_limit",
            Self::EgressLimit => "egress_limit",
            Self::Wred => "wred",
            Self::ReceiveBuffer => "receive_buffer_full",
        }
    }
}

/// A port's drops of one priority for one reason.
#[derive(Debug, Clone, Copy)]
pub(crate) struct DropCount {
    pub priority: u8,
    pub reason: DropReason,
    pub packets: u64,
    /// How many of `packets` were CNPs, and how many were ACKs or other control packets.
    pub cnps: u64,
    pub acks: u64,
    pub first: Time,
    pub last: Time,
}

/// One port's drops, in the order in which each kind first happened.
#[derive(Debug, Clone, Default)]
pub(crate) struct DropLog(pub Vec<DropCount>);

impl DropLog {
    #[cold]
    pub fn record(&mut self, now: Time, priority: usize, reason: DropReason, kind: Kind) {
        let priority = priority as u8;
        let known =
            self.0.iter().position(|count| (count.priority, count.reason) == (priority, reason));
        let index = known.unwrap_or_else(|| {
            self.0.push(DropCount {
                priority,
                reason,
                packets: 0,
                cnps: 0,
                acks: 0,
                first: now,
                last: now,
            });
            self.0.len() - 1
        });
        let count = &mut self.0[index];
        count.packets += 1;
        count.cnps += u64::from(kind == Kind::Cnp);
        count.acks += u64::from(!matches!(kind, Kind::Data | Kind::Cnp));
        count.last = now;
    }

    pub fn total(&self) -> u64 {
        self.0.iter().map(|count| count.packets).sum()
    }

    pub fn of_priority(&self, priority: usize) -> u64 {
        let own = self.0.iter().filter(|count| usize::from(count.priority) == priority);
        own.map(|count| count.packets).sum()
    }
}

/// A port's totals so far, for the time series.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct CounterSample {
    pub wire_bytes: u64,
    pub marks: u64,
    pub cnps: u64,
    pub drops: u64,
    pub pauses: u64,
    pub paused: Time,
    /// Not a total: the deepest queue since the last sample.
    pub peak_queue_bytes: u64,
    /// Not a total: the deepest queue now.
    pub queue_bytes: u64,
    /// Not totals: the cells in the fullest lossless priority group, and one more than its XOFF
    /// threshold. Both are 0 if no such group has ever held a frame.
    pub ingress: [u32; 2],
}

/// The totals of one priority of a switch port, and its queue's depth.
#[derive(Debug, Clone, Copy)]
pub(crate) struct QueueSample {
    pub priority: usize,
    pub wire_bytes: u64,
    pub marks: u64,
    pub drops: u64,
    pub pauses: u64,
    pub paused: Time,
    /// The deepest since the last such sample.
    pub watermark_bytes: u64,
    pub queue_bytes: u64,
}

/// A port's peaks over the whole run, in bytes and over all priorities.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct PortCounters {
    pub peak_ingress: u64,
    pub peak_headroom: u64,
    /// The most headroom that any of the priorities may use.
    pub headroom: u64,
    /// The nearest that a lossless priority came to pausing.
    pub closest_to_xoff: Option<ClosestToXoff>,
}

/// The bytes that a priority held and its XOFF threshold, at the moment when they were closest.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ClosestToXoff {
    pub priority: u8,
    pub held: u64,
    pub xoff: u64,
}

impl ClosestToXoff {
    pub fn is_nearer_than(self, other: Self) -> bool {
        u128::from(self.held) * u128::from(other.xoff)
            > u128::from(other.held) * u128::from(self.xoff)
    }

    pub fn nearer(self, other: Self) -> Self {
        if other.is_nearer_than(self) { other } else { self }
    }
}
