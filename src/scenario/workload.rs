//! The `workloads` section. Doc comments here are the descriptions in `rocelab schema`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::decode::{section, split_kind};
use super::error::Error;
use super::limits;
use super::selector::Selector;
use super::values::{Auto, Delay, Dscp, Fraction, Int, Priority, RunTime, Span, keywords};
use crate::units::{Bytes, Rate, Time};

pub(crate) type Messages = Int<1, { limits::DATA_PACKETS }>;
pub(crate) type Depth = Int<1, 1_000_000_000>;

/// What every kind of workload has.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Common<'a> {
    pub name: &'a str,
    pub start: Time,
    pub jitter: Time,
    pub dscp: u8,
    pub pcp: u8,
}

/// Declares each kind's struct with the common keys in it, since serde cannot both flatten a
/// struct and refuse unknown keys.
macro_rules! workloads {
    ($($(#[$doc:meta])* $kind:ident = $word:literal { $($fields:tt)* })+) => {
        keywords! { Kind { $($kind = $word),+ } }

        /// Traffic that runs on the fabric.
        #[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
        #[serde(tag = "kind")]
        pub(crate) enum Workload { $($(#[$doc])* #[serde(rename = $word)] $kind($kind)),+ }

        $(
            #[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
            #[serde(deny_unknown_fields)]
            pub(crate) struct $kind {
                /// Its name in results and in `--set`. The default is its kind.
                #[serde(default)]
                pub name: String,
                $($fields)*
                /// When it starts.
                #[serde(default)]
                pub start: RunTime,
                /// Each sender starts later by a random time of up to this.
                #[serde(default)]
                pub jitter: RunTime,
                /// The DSCP of its packets. This is not the ToS byte, which is 4 × DSCP + ECN.
                #[serde(default = "roce_dscp")]
                pub dscp: Dscp,
                /// The PCP of its packets; "auto" is DSCP / 8.
                #[serde(default)]
                pub pcp: Auto<Priority>,
            }
        )+

        impl Workload {
            pub fn decode(mut value: Value) -> Result<Self, Error> {
                match split_kind(&mut value)? {
                    $(Some(Kind::$kind) => {
                        let mut workload: $kind = section(&value)?;
                        if workload.name.is_empty() {
                            workload.name = $word.into();
                        }
                        Ok(Self::$kind(workload))
                    })+
                    None => Err(Error::new("", "`kind` is missing", concat!("add one of:" $(, " ", $word)+))),
                }
            }

            pub fn kind(&self) -> &'static str {
                match self { $(Self::$kind(_) => $word),+ }
            }

            pub fn common(&self) -> Common<'_> {
                match self {
                    $(Self::$kind(workload) => Common {
                        name: &workload.name,
                        start: workload.start.0,
                        jitter: workload.jitter.0,
                        dscp: workload.dscp.0 as u8,
                        pcp: workload.pcp.0.map_or(workload.dscp.0 / 8, |pcp| pcp.0) as u8,
                    }),+
                }
            }
        }
    };
}

workloads! {
    /// RDMA WRITEs between named hosts, each flow on its own queue pair.
    Flows = "flows" {
        /// The flows.
        pub flows: Vec<Flow>,
        /// From a flow's last ACK to its trigger being seen by those that wait for it.
        #[serde(default = "signal_latency")]
        pub signal_latency: Delay,
    }
    /// Flows between random hosts, at random times, with sizes from a distribution.
    Poisson = "poisson" {
        /// The hosts that take part.
        pub hosts: Selector,
        /// Points of the cumulative distribution, as [size, share], with straight lines between.
        pub sizes: Vec<(Bytes, Fraction)>,
        /// The payload that each host offers, as a share of its slowest link.
        pub load: Fraction,
        /// For how long flows arrive.
        pub duration: RunTime,
    }
    /// Many hosts write to one.
    Incast = "incast" {
        /// The hosts that write.
        pub senders: Selector,
        /// The host that they write to.
        pub receiver: Selector,
        /// The payload of each message.
        pub size: Bytes,
        /// Messages from each sender.
        #[serde(default = "one")]
        pub messages: Messages,
        /// The most unacknowledged messages of a sender.
        #[serde(default = "perftest_depth")]
        pub depth: Depth,
    }
    /// Each host writes to one other, chosen by the seed, and is written to by one.
    Permutation = "permutation" {
        /// The hosts that take part.
        pub hosts: Selector,
        /// The payload of each message.
        pub size: Bytes,
        /// Messages from each host.
        #[serde(default = "one")]
        pub messages: Messages,
        /// The most unacknowledged messages of a host.
        #[serde(default = "perftest_depth")]
        pub depth: Depth,
    }
    /// Each rank writes a share of its buffer to every other, all at once.
    AllToAll = "all_to_all" {
        /// The hosts that take part.
        #[serde(alias = "hosts")]
        pub ranks: Selector,
        /// The buffer on each rank, as in nccl-tests. Each peer gets size / ranks of it.
        pub size: Bytes,
    }
    /// The ranks sum their buffers, and each ends with the result.
    AllReduce = "all_reduce" {
        /// How the ranks exchange chunks.
        #[serde(default = "ring")]
        pub algorithm: Algorithm,
        /// The hosts that take part, in ring order.
        #[serde(alias = "hosts")]
        pub ranks: Selector,
        /// The buffer on each rank, as in nccl-tests.
        pub size: Bytes,
        /// What a rank spends between receiving a chunk and sending the next.
        #[serde(default)]
        pub step_time: RunTime,
    }
}

impl Workload {
    /// Whether nccl-tests would give it an algbw and a busbw.
    pub fn is_collective(&self) -> bool {
        matches!(self, Self::AllToAll(_) | Self::AllReduce(_))
    }
}

keywords! {
    /// How the ranks of an AllReduce exchange chunks.
    Algorithm {
        /// 2(n − 1) steps, in each of which a rank passes size / n to the next.
        Ring = "ring",
    }
}

/// Messages of one size on one queue pair.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Flow {
    /// The host that writes. Several hosts give a flow from each.
    pub from: Selector,
    /// The host written to. Several hosts give a flow to each, or pair up with as many in `from`.
    pub to: Selector,
    /// The payload of each message.
    pub size: Bytes,
    /// The number of messages.
    #[serde(default = "one")]
    pub messages: Messages,
    /// The most messages that may be unacknowledged.
    #[serde(default = "perftest_depth")]
    pub depth: Depth,
    /// When it starts, after the workload's own start.
    #[serde(default)]
    pub start: RunTime,
    /// Pace it at this rate on the wire.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rate: Option<Rate>,
    /// Its own DSCP, with a PCP of an eighth of that, in place of the workload's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dscp: Option<Dscp>,
    /// Its own window, in place of the NIC's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<Bytes>,
    /// A trigger of this workload that it signals when it has been acknowledged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signals: Option<String>,
    /// A trigger of this workload that it waits for before it starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waits_for: Option<String>,
    /// How many signals of that trigger it waits for; 1 by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wait_count: Option<Int<1, { limits::QUEUE_PAIRS }>>,
}

fn signal_latency() -> Delay {
    Span(Time::from_us(1))
}

fn one() -> Messages {
    Int(1)
}

fn perftest_depth() -> Depth {
    Int(128)
}

fn roce_dscp() -> Dscp {
    Int(26)
}

fn ring() -> Algorithm {
    Algorithm::Ring
}
