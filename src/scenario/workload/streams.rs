//! The workloads in which each sender acts alone: flows, and the stress profiles.

use schemars::JsonSchema;
use serde::de::value::SeqAccessDeserializer;
use serde::de::{self, MapAccess, SeqAccess, Unexpected};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use super::common::workload;
use crate::scenario::data_file::DataFile;
use crate::scenario::limits;
use crate::scenario::selector::Selector;
use crate::scenario::values::{Auto, Delay, Dscp, Flag, Fraction, Int, RunTime, Span, keywords};
use crate::units::{Bytes, Rate, Time};

pub(crate) type Messages = Int<1, { limits::DATA_PACKETS }>;
pub(crate) type Depth = Int<1, 1_000_000_000>;
pub(crate) type FanIn = Auto<Int<1, { limits::QUEUE_PAIRS }>>;
pub(crate) type Bursts = Int<1, { limits::BURSTS }>;

keywords! {
    /// The RDMA operation that moves the data.
    Verb {
        /// The sender writes it.
        Write = "write",
        /// The sender sends it to a receive that is always posted.
        Send = "send",
        /// The receiver asks for it.
        Read = "read",
    }
}

macro_rules! stream {
    ($kind:ident { $($fields:tt)* }) => {
        workload!($kind {
            $($fields)*
            /// The RDMA operation. Data goes from sender to receiver with each.
            #[serde(default = "write")]
            pub operation: Verb,
        });
    };
}

stream!(Flows {
    /// The flows, or the path of a CSV file whose columns are their keys.
    pub flows: FlowList,
    /// From a flow's end to its trigger being seen by those that wait for it.
    #[serde(default = "signal_latency")]
    pub signal_latency: Delay,
});

stream!(Incast {
    /// The hosts that send.
    pub senders: Selector,
    /// The host that they send to or, with `load`, the hosts that incasts go to.
    #[serde(alias = "receivers")]
    pub receiver: Selector,
    /// How many of the senders take part: the first ones or, with `load`, random ones; "auto" is all.
    #[serde(default)]
    pub fan_in: FanIn,
    /// The payload of each message.
    pub size: Bytes,
    /// Messages from each sender in a burst.
    #[serde(default)]
    pub messages: Messages,
    /// The most unacknowledged messages of a sender.
    #[serde(default = "perftest_depth")]
    pub depth: Depth,
    /// The number of bursts.
    #[serde(default)]
    pub bursts: Bursts,
    /// From the start of one burst to the start of the next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub period: Option<RunTime>,
    /// Incasts come at random times, and bring each receiver this share of its slowest link.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub load: Option<Fraction>,
    /// With `load`, for how long incasts arrive.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub duration: Option<RunTime>,
});

stream!(ManyToMany {
    /// The hosts that send.
    pub senders: Selector,
    /// The hosts that receive. They may be senders too.
    pub receivers: Selector,
    /// The senders of each receiver, dealt out in turn; "auto" is all.
    #[serde(default)]
    pub fan_in: FanIn,
    /// The payload from a sender to a receiver in a burst.
    pub size: Bytes,
    /// The number of bursts.
    #[serde(default)]
    pub bursts: Bursts,
    /// From the start of one burst to the start of the next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub period: Option<RunTime>,
});

stream!(Permutation {
    /// The hosts that take part.
    pub hosts: Selector,
    /// The payload of each message.
    pub size: Bytes,
    /// Messages from each host.
    #[serde(default)]
    pub messages: Messages,
    /// The most unacknowledged messages of a host.
    #[serde(default = "perftest_depth")]
    pub depth: Depth,
});

stream!(Poisson {
    /// The hosts that take part.
    pub hosts: Selector,
    /// Points of the cumulative distribution, as [size, share], with straight lines between.
    pub sizes: Vec<(Bytes, Fraction)>,
    /// The payload that each host offers, as a share of its slowest link.
    pub load: Fraction,
    /// For how long flows arrive.
    pub duration: RunTime,
});

stream!(ElephantsAndMice {
    /// The hosts that take part.
    pub hosts: Selector,
    /// The payload of a large flow.
    #[serde(default = "size::<10_000_000>")]
    pub elephant: Bytes,
    /// The payload of a small flow.
    #[serde(default = "size::<10_000>")]
    pub mouse: Bytes,
    /// The share of the payload that is in small flows.
    #[serde(default = "mice_share")]
    pub mice_share: Fraction,
    /// The payload that each host offers, as a share of its slowest link.
    pub load: Fraction,
    /// For how long flows arrive.
    pub duration: RunTime,
});

stream!(OnOff {
    /// The hosts that send.
    pub senders: Selector,
    /// One host, or as many as there are senders, which pair up in order.
    #[serde(alias = "receiver")]
    pub receivers: Selector,
    /// The payload of a burst.
    pub size: Bytes,
    /// The payload that each sender offers, as a share of its slowest link.
    pub load: Fraction,
    /// With the load, this sets the number of bursts.
    pub duration: RunTime,
    /// All senders burst together, at a fixed period. Otherwise each is silent for random times.
    #[serde(default, alias = "synchronized")]
    pub synchronised: Flag,
});

stream!(Probe {
    /// The hosts that send.
    pub senders: Selector,
    /// One host, or as many as there are senders, which pair up in order.
    #[serde(alias = "receiver")]
    pub receivers: Selector,
    /// How many of the senders take part, from the first; "auto" is all.
    #[serde(default)]
    pub fan_in: FanIn,
    /// The payload of a probe.
    #[serde(default = "size::<64>")]
    pub size: Bytes,
    /// The time between a sender's probes.
    pub period: RunTime,
    /// For how long probes are sent.
    pub duration: RunTime,
});

/// Flows, or a CSV file of them.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum FlowList {
    Inline(Vec<Flow>),
    File(DataFile),
}

/// Serde's untagged enums would lose the key of any error inside the list.
impl<'de> Deserialize<'de> for FlowList {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl<'de> de::Visitor<'de> for Visitor {
            type Value = FlowList;
            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("a list in [ ], or the path of a CSV file")
            }
            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<FlowList, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(list)).map(FlowList::Inline)
            }
            fn visit_str<E: de::Error>(self, path: &str) -> Result<FlowList, E> {
                DataFile::deserialize(Value::from(path)).map(FlowList::File).map_err(E::custom)
            }
            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<FlowList, A::Error> {
                let keys = Map::deserialize(de::value::MapAccessDeserializer::new(map))?;
                if !keys.contains_key("path") {
                    return Err(de::Error::invalid_type(Unexpected::Map, &self));
                }
                DataFile::deserialize(Value::from(keys))
                    .map(FlowList::File)
                    .map_err(de::Error::custom)
            }
        }
        from.deserialize_any(Visitor)
    }
}

/// Messages of one size on one queue pair.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Flow {
    /// The host that sends. Several hosts give a flow from each.
    pub from: Selector,
    /// The host sent to. Several hosts give a flow to each, or pair up with as many in `from`.
    pub to: Selector,
    /// The payload of each message.
    pub size: Bytes,
    /// The number of messages.
    #[serde(default)]
    pub messages: Messages,
    /// The most messages that may be unacknowledged.
    #[serde(default = "perftest_depth")]
    pub depth: Depth,
    /// So many of this flow, each on its own queue pair; 1 by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub queue_pairs: Option<Int<1, 65_536>>,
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
    /// Switches that its data must pass while nothing has failed. Its source port is chosen to suit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub via: Option<Selector>,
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

pub(super) fn signal_latency() -> Delay {
    Span(Time::from_us(1))
}

fn perftest_depth() -> Depth {
    Int(128)
}

fn write() -> Verb {
    Verb::Write
}

fn size<const BYTES: u64>() -> Bytes {
    Bytes::new(BYTES)
}

fn mice_share() -> Fraction {
    Fraction(0.1)
}
