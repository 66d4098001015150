//! The `nic` section. Doc comments here are the descriptions in `rocelab schema`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::congestion::{CongestionControl, Dctcp, Hpcc, Nscc, Timely};
use super::dcqcn::Dcqcn;
use super::loss_recovery::{AdaptiveRetransmission, SlowRestart};
use super::qos::{CNP_PRIORITY, Pause, PerPriority, PriorityMap, ROCE_PRIORITY, Trust};
use super::values::{Auto, Delay, Dscp, Flag, Int, Priority, RunTime, Span, keywords};
use crate::units::{Bytes, Rate, Time};

keywords! {
    /// A built-in NIC.
    NicProfile {
        ConnectX5 = "connectx5",
        ConnectX6 = "connectx6",
        ConnectX7 = "connectx7",
        ConnectX5V2 = "connectx5_v2",
        ConnectX6V2 = "connectx6_v2",
        ConnectX7V2 = "connectx7_v2",
        Ns3Hpcc = "ns3_hpcc",
    }
}

/// Settings of a host's NIC. A host has one for each of its links.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Nic {
    /// A built-in device, or a profile that `fit` wrote, whose values replace the defaults.
    pub profile: Option<NicProfile>,
    /// The Ethernet MTU.
    pub mtu: Int<352, 16_000>,
    /// Payload bytes in a full packet; "auto" is the largest of 256 to 4096 that is 96 under the MTU.
    pub path_mtu: Auto<Int<64, 15_000>>,
    /// From a frame's last bit arriving to the NIC acting on it. It stands for both directions.
    pub latency: Delay,
    /// Send with a VLAN tag, which adds 4 bytes and carries the PCP.
    pub vlan: Flag,
    /// Send over IPv6, which adds 20 bytes.
    pub ipv6: Flag,
    /// Other sizes than RoCEv2's, to match another simulator.
    pub wire: Wire,
    /// Whether data packets are sent ECN-capable.
    pub ecn_capable: Flag,
    /// Which marking chooses a packet's priority.
    pub trust: Trust,
    /// DSCP to priority, as in {"26": 3, "40-47": 5}. Others map to DSCP / 8.
    pub dscp_map: PriorityMap<63>,
    /// PCP to priority. Others map to themselves.
    pub pcp_map: PriorityMap<7>,
    /// The priority of packets without a trusted marking.
    pub default_priority: Priority,
    /// The PFC frames of the port.
    pub pause: Pause,
    /// Each priority, "0" to "7".
    pub queues: PerPriority<NicQueue>,
    /// The receive buffer and the host behind it.
    pub receive: Receive,
    /// Ask for an ACK on every so many packets, and on the last of each message.
    pub ack_every: Int<1, 65_535>,
    /// The DSCP of ACKs and NAKs; "auto" is that of the data, or 48 with NSCC.
    pub ack_dscp: Auto<Dscp>,
    /// The NIC's own queue for ACKs and NAKs; "auto" follows their marking.
    pub ack_priority: Auto<Priority>,
    /// Repeat a NAK this often while the gap lasts. By default a gap gets one NAK.
    pub nak_repeat: Option<Delay>,
    /// Keep packets that come early, and report a gap only once it has lasted for `reorder_wait`.
    pub out_of_order: Flag,
    /// How long `out_of_order` waits for a gap to fill. A NIC that keeps early packets also repeats a NAK after this long.
    pub reorder_wait: Delay,
    /// Resend only what is missing, and not all that followed it. Both ends must have it on.
    pub selective_repeat: Flag,
    /// Resend after this long without an ACK; 0 never does. The default is 4.096 us × 2^20.
    pub timeout: RunTime,
    /// Timeouts in a row that a queue pair survives. Progress resets the count.
    pub retries: Int<0, 100>,
    /// A shorter timer inside `timeout`, as ConnectX NICs have.
    pub adaptive_retransmission: AdaptiveRetransmission,
    /// A sender slows itself after a loss, as ConnectX NICs do.
    pub slow_restart: SlowRestart,
    /// Send a CNP with each NAK, as ConnectX NICs do.
    pub cnp_on_gap: Flag,
    /// The most messages a second that the NIC starts.
    pub message_rate: Option<Int<1, 1_000_000_000_000>>,
    /// The most messages a second that one queue pair starts.
    pub qp_message_rate: Option<Int<1, 1_000_000_000_000>>,
    /// The unacknowledged payload at which a queue pair stops sending. There is none by default.
    pub window: Option<Bytes>,
    /// Shrink the window in proportion to the queue pair's rate.
    pub window_follows_rate: Flag,
    /// The congestion control of RDMA. Both ends of a connection must have the same.
    pub congestion_control: CongestionControl,
    /// The round trip by which HPCC, DCTCP and NSCC size their windows; "auto" is the longest of the empty fabric.
    pub base_rtt: Auto<Delay>,
    /// The settings of DCQCN.
    pub dcqcn: Dcqcn,
    /// The settings of NSCC.
    pub nscc: Nscc,
    /// The settings of HPCC.
    pub hpcc: Hpcc,
    /// The settings of TIMELY.
    pub timely: Timely,
    /// The settings of DCTCP.
    pub dctcp: Dctcp,
}

impl Default for Nic {
    fn default() -> Self {
        let queue = |priority| {
            let mut queue = NicQueue::default();
            queue.pfc.enabled = Flag(priority == ROCE_PRIORITY);
            queue.strict = Flag(priority == CNP_PRIORITY);
            queue
        };
        Self {
            profile: None,
            wire: Wire::default(),
            mtu: Int(4200),
            path_mtu: Auto(None),
            latency: Span(Time::from_us(1)),
            vlan: Flag(false),
            ipv6: Flag(false),
            ecn_capable: Flag(true),
            trust: Trust::Dscp,
            dscp_map: PriorityMap::default(),
            pcp_map: PriorityMap::default(),
            default_priority: Int(0),
            pause: Pause::default(),
            queues: PerPriority(std::array::from_fn(queue)),
            receive: Receive::default(),
            ack_every: Int(16),
            ack_dscp: Auto(None),
            ack_priority: Auto(None),
            nak_repeat: None,
            out_of_order: Flag(false),
            reorder_wait: Span(Time::from_us(500)),
            selective_repeat: Flag(false),
            timeout: Span(Time::from_ns(4096 << 20)),
            retries: Int(7),
            adaptive_retransmission: AdaptiveRetransmission::default(),
            slow_restart: SlowRestart::default(),
            cnp_on_gap: Flag(false),
            message_rate: None,
            qp_message_rate: None,
            window: None,
            window_follows_rate: Flag(false),
            congestion_control: CongestionControl::Dcqcn,
            base_rtt: Auto(None),
            dcqcn: Dcqcn::default(),
            nscc: Nscc::default(),
            hpcc: Hpcc::default(),
            timely: Timely::default(),
            dctcp: Dctcp::default(),
        }
    }
}

/// One priority of a NIC.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct NicQueue {
    /// PFC, which makes the priority lossless.
    pub pfc: NicPfc,
    /// Served before all weighted queues, and before strict queues of lower priority.
    pub strict: Flag,
    /// The queue's share of bytes among the weighted queues that have frames waiting.
    pub weight: Int<1, 1000>,
}

impl Default for NicQueue {
    fn default() -> Self {
        Self { pfc: NicPfc::default(), strict: Flag(false), weight: Int(1) }
    }
}

/// When a NIC pauses its peer. It also obeys pauses only if this is enabled.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct NicPfc {
    /// Whether pauses are sent and obeyed. On for priority 3 alone by default.
    pub enabled: Flag,
    /// Pause when this much of the receive buffer is left; "auto" covers the worst case.
    pub headroom: Auto<Bytes>,
    /// Resume this far under the pause level.
    pub xon_offset: Bytes,
}

impl Default for NicPfc {
    fn default() -> Self {
        Self { enabled: Flag(false), headroom: Auto(None), xon_offset: Bytes::new(9216) }
    }
}

/// Where data waits for the host to take it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Receive {
    /// The buffer of each priority; "auto" is 256 KiB, or twice the headroom.
    pub buffer: Auto<Bytes>,
    /// The payload rate that the host takes. Without it the host keeps up with the link.
    pub rate: Option<Rate>,
}

impl Default for Receive {
    fn default() -> Self {
        Self { buffer: Auto(None), rate: None }
    }
}

/// Bytes on the wire, of which 20 are preamble and gap and take no buffer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Wire {
    /// What each data packet adds to its payload; "auto" is 82 for untagged IPv4.
    pub data_overhead: Auto<Int<32, 256>>,
    /// What the first packet of a message adds besides.
    pub reth: Int<0, 64>,
    /// A whole ACK; "auto" is 4 more than the data overhead.
    pub ack: Auto<Int<32, 256>>,
    /// Whether payloads are padded to a multiple of 4.
    pub padding: Flag,
}

impl Default for Wire {
    fn default() -> Self {
        Self { data_overhead: Auto(None), reth: Int(16), ack: Auto(None), padding: Flag(true) }
    }
}
