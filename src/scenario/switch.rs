//! The `switch` section. Doc comments here are the descriptions in `rocelab schema`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::limits;
use super::qos::{
    CNP_PRIORITY, CONTROL_DSCP, Pause, PerPriority, PriorityMap, ROCE_PRIORITY, Trust,
};
use super::values::{
    Alpha, Auto, Delay, Dscp, Flag, Fraction, Int, Priority, RunTime, Space, Span, keywords,
};
use crate::units::{Bytes, Rate, Time};

keywords! {
    /// A built-in switch.
    SwitchProfile {
        Trident3 = "trident3",
        Tomahawk3 = "tomahawk3",
        Tomahawk4 = "tomahawk4",
        Tomahawk5 = "tomahawk5",
        Spectrum3 = "spectrum3",
        Spectrum4 = "spectrum4",
        DeepBuffer = "deep_buffer",
        Ns3Hpcc = "ns3_hpcc",
    }
}

/// Settings of a switch. All but `buffer` and `reduction` may differ from port to port.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Switch {
    /// A built-in device, or a profile that `fit` wrote, whose values replace the defaults.
    pub profile: Option<SwitchProfile>,
    /// The largest IP packet that a port takes in or sends.
    pub mtu: Int<68, 16_000>,
    /// From a frame's last bit arriving to its admission to the buffer.
    pub latency: Delay,
    /// The share of arriving frames, PFC apart, that are lost at random.
    pub loss: Fraction,
    /// Whether `loss` takes frames at even intervals, and not at random.
    pub periodic_loss: Flag,
    /// Which marking chooses a packet's priority as it enters.
    pub trust: Trust,
    /// DSCP to priority, as in {"26": 3, "40-47": 5}. Others map to DSCP / 8.
    pub dscp_map: PriorityMap<63>,
    /// PCP to priority. Others map to themselves.
    pub pcp_map: PriorityMap<7>,
    /// The priority of packets without a trusted marking.
    pub default_priority: Priority,
    /// The shared packet buffer.
    pub buffer: Buffer,
    /// The buffer slice that stores what this port receives; "auto" gives each a block of ports.
    pub slice: Auto<Int<0, { limits::SLICES - 1 }>>,
    /// The PFC frames of a port.
    pub pause: Pause,
    /// What a port does when it stays paused.
    pub watchdog: Watchdog,
    /// What the switch can do for the algorithm `in_network`.
    pub reduction: Reduction,
    /// The ingress group and egress queue of each priority, "0" to "7".
    pub queues: PerPriority<Queue>,
}

impl Default for Switch {
    fn default() -> Self {
        let queue = |priority| {
            let mut queue = Queue::default();
            queue.pfc.enabled = Flag(priority == ROCE_PRIORITY);
            queue.ecn.enabled = Flag(priority == ROCE_PRIORITY);
            queue.strict = Flag(priority == CNP_PRIORITY);
            queue
        };
        Self {
            profile: None,
            loss: Fraction(0.0),
            periodic_loss: Flag(false),
            mtu: Int(9216),
            latency: Span(Time::from_ns(700)),
            trust: Trust::Dscp,
            dscp_map: PriorityMap::default(),
            pcp_map: PriorityMap::default(),
            default_priority: Int(0),
            buffer: Buffer::default(),
            slice: Auto(None),
            pause: Pause::default(),
            watchdog: Watchdog::default(),
            reduction: Reduction::default(),
            queues: PerPriority(std::array::from_fn(queue)),
        }
    }
}

keywords! {
    /// What a watchdog does to a queue that it has found stormed.
    WatchdogAction {
        /// Empties the queue, and drops what arrives for it.
        Drop = "drop",
        /// Sends through the pauses.
        Forward = "forward",
        /// Only reports the storm.
        Alert = "alert",
    }
}

/// The PFC watchdog. Its times and action default to SONiC's for 32 ports.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Watchdog {
    /// Whether the port has a watchdog.
    pub enabled: Flag,
    /// The watchdog fires when a priority has been paused for this long without a break.
    pub detection: RunTime,
    /// The queue is restored when no pause has arrived for this long.
    pub restoration: RunTime,
    /// What the watchdog does to the queue until then.
    pub action: WatchdogAction,
}

impl Default for Watchdog {
    fn default() -> Self {
        let time = Span(Time::from_us(200_000));
        Self {
            enabled: Flag(false),
            detection: time,
            restoration: time,
            action: WatchdogAction::Drop,
        }
    }
}

/// In-network reduction. Its defaults are assumed.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Reduction {
    /// The rate of results, for all trees together. Without it the switch keeps up with its links.
    pub rate: Option<Rate>,
    /// The bytes that each tree may have under way through the switch.
    pub capacity: Bytes,
}

impl Default for Reduction {
    fn default() -> Self {
        Self { rate: None, capacity: Bytes::new(4 << 20) }
    }
}

/// A switch's packet memory.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Buffer {
    /// The whole buffer, reservations and headroom included; "auto" is 32 MiB, or twice what is set aside.
    pub size: Auto<Space>,
    /// If set, what is shared beside all reservations and headroom, in place of `size`.
    pub shared_pool: Option<Space>,
    /// The bytes of a cell. A frame takes whole cells.
    pub cell: Int<1, 4096>,
    /// Bytes of metadata that each frame stores beside itself.
    pub cell_overhead: Int<0, 1024>,
    /// Equal parts, each with its own shared pool and its own ports.
    pub slices: Int<1, { limits::SLICES }>,
    /// If set, groups draw headroom from one pool of this size, and their own headroom is a cap.
    pub headroom_pool: Option<Space>,
}

impl Default for Buffer {
    fn default() -> Self {
        Self {
            size: Auto(None),
            shared_pool: None,
            cell: Int(256),
            cell_overhead: Int(0),
            slices: Int(1),
            headroom_pool: None,
        }
    }
}

/// One priority of a port.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Queue {
    /// PFC, which makes the priority lossless.
    pub pfc: Pfc,
    /// Marking of ECN-capable packets.
    pub ecn: Ecn,
    /// Early drop of packets that cannot be marked, even if the priority has PFC.
    pub wred: Wred,
    /// What becomes of an Ultra Ethernet packet that the queue has no room for.
    pub trim: Trim,
    /// The ingress group's buffer. With PFC on, `pfc.alpha` and `pfc.xoff` are its limit instead.
    pub ingress: Share,
    /// The egress queue's buffer.
    pub egress: Share,
    /// What a lossy group and queue may hold however full the pools are; "auto" is 9 KiB for priority 6 and strict queues, and otherwise 0.
    pub guaranteed: Auto<Space>,
    /// Served before all weighted queues, and before strict queues of lower priority.
    pub strict: Flag,
    /// The queue's share of bytes among the weighted queues that have frames waiting.
    pub weight: Int<1, 1000>,
}

impl Default for Queue {
    fn default() -> Self {
        Self {
            pfc: Pfc::default(),
            ecn: Ecn::default(),
            wred: Wred::default(),
            trim: Trim::default(),
            ingress: Share::default(),
            egress: Share::default(),
            guaranteed: Auto(None),
            strict: Flag(false),
            weight: Int(1),
        }
    }
}

/// What a group or a queue may hold.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Share {
    /// Reserved space, which is used first.
    pub reserved: Space,
    /// The dynamic limit on shared space. "auto" is 1/8 for a lossy egress queue, and otherwise none.
    pub alpha: Auto<Alpha>,
    /// A static limit on shared space, in place of alpha.
    pub limit: Option<Space>,
}

impl Default for Share {
    fn default() -> Self {
        Self { reserved: Space::bytes(0), alpha: Auto(None), limit: None }
    }
}

/// When an ingress group pauses its peer. The port also obeys pauses only if this is enabled.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Pfc {
    /// Whether pauses are sent and obeyed. On for priority 3 alone by default.
    pub enabled: Flag,
    /// Pause when the group's shared use reaches alpha times the free shared pool.
    pub alpha: Alpha,
    /// Pause at this fixed shared use instead. This is a trigger level, unlike SONiC's `xoff`.
    pub xoff: Option<Space>,
    /// Resume when the group holds no more than this, whatever its limit.
    pub xon: Space,
    /// Resume when the group is this far under its limit.
    pub xon_offset: Space,
    /// What the group may absorb after pausing; "auto" follows `headroom_rule`.
    pub headroom: Auto<Space>,
    /// How automatic headroom is worked out.
    pub headroom_rule: HeadroomRule,
}

impl Default for Pfc {
    fn default() -> Self {
        Self {
            enabled: Flag(false),
            alpha: Alpha(0.125),
            xoff: None,
            xon: Space::bytes(0),
            xon_offset: Space::bytes(18 << 10),
            headroom: Auto(None),
            headroom_rule: HeadroomRule::WorstCase,
        }
    }
}

keywords! {
    /// How automatic headroom is worked out.
    HeadroomRule {
        /// Enough for any traffic on the port's link.
        WorstCase = "worst_case",
        /// As SONiC sizes it on Spectrum-4, for traffic that is all small packets.
        SonicSpectrum4 = "sonic_spectrum4",
    }
}

keywords! {
/// When the queue decides whether to mark a packet.
    MarkAt {
        /// As it joins the queue, by what is ahead of it.
        Enqueue = "enqueue",
        /// As it leaves, by what is behind it.
        Dequeue = "dequeue",
    }
}

/// ECN marking by an egress queue's depth.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Ecn {
    /// Whether the queue marks. On for priority 3 alone by default.
    pub enabled: Flag,
    /// Nothing is marked up to this depth.
    pub kmin: Space,
    /// Everything is marked above this depth.
    pub kmax: Space,
    /// The probability of a mark at Kmax.
    pub pmax: Fraction,
    /// When the queue decides whether to mark a packet.
    pub mark_at: MarkAt,
}

impl Default for Ecn {
    fn default() -> Self {
        Self {
            enabled: Flag(false),
            kmin: Space::bytes(150_000),
            kmax: Space::bytes(1_500_000),
            pmax: Fraction(1.0),
            mark_at: MarkAt::Dequeue,
        }
    }
}

/// Random early drop by an egress queue's depth.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Wred {
    /// Whether the queue drops early.
    pub enabled: Flag,
    /// Nothing is dropped up to this depth.
    pub kmin: Space,
    /// Everything is dropped above this depth.
    pub kmax: Space,
    /// The probability of a drop at Kmax.
    pub pmax: Fraction,
}

impl Default for Wred {
    fn default() -> Self {
        let Ecn { kmin, kmax, pmax, .. } = Ecn::default();
        Self { enabled: Flag(false), kmin, kmax, pmax }
    }
}

/// Packet trimming: a packet that has no room is cut to its headers, which tell the receiver of the loss.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Trim {
    /// Whether the queue trims. Only NSCC's packets can be trimmed, and others are dropped.
    pub enabled: Flag,
    /// The DSCP of a trimmed packet, which chooses its queue.
    pub dscp: Dscp,
}

impl Default for Trim {
    fn default() -> Self {
        Self { enabled: Flag(false), dscp: Int(CONTROL_DSCP.into()) }
    }
}
