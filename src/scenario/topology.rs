//! The `topology` section. Doc comments here are the descriptions in `rocelab schema`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::decode::{section, split_kind};
use super::error::Error;
use super::limits;
use super::selector::Selector;
use super::values::{Auto, Delay, Int, Span, keywords};
use crate::units::{Length, Rate, Time};

keywords! {
    Kind { LeafSpine = "leaf_spine", Graph = "graph" }
}

/// The nodes and the links between them.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Topology {
    /// Leaves that each have hosts below and links to every spine, in one pod or in several under cores.
    LeafSpine(LeafSpine),
    /// Any nodes and links.
    Graph(Graph),
}

impl Topology {
    pub fn decode(mut value: Value) -> Result<Self, Error> {
        match split_kind(&mut value)? {
            Some(Kind::Graph) => section(&value).map(Self::Graph),
            None if value.get("links").is_some() => section(&value).map(Self::Graph),
            Some(Kind::LeafSpine) | None => section(&value).map(Self::LeafSpine),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct LeafSpine {
    /// The leaves of a pod, named leaf0 upward.
    pub leaves: Int<1, { limits::SWITCHES }>,
    /// The spines of a pod, named spine0 upward; 0 for a single switch.
    pub spines: Int<0, { limits::PORTS_PER_NODE }>,
    /// Hosts are named host0 upward, leaf by leaf.
    pub hosts_per_leaf: Int<1, { limits::PORTS_PER_NODE }>,
    /// Leaves come in groups of so many, and a host has a NIC on each leaf of its group.
    #[serde(default)]
    pub rails: Int<1, { limits::GPUS_PER_HOST }>,
    /// The links between a host and each of its leaves. Each has its own NIC.
    #[serde(default)]
    pub links_per_host: Int<1, { limits::GPUS_PER_HOST }>,
    /// The links between a leaf and each spine.
    #[serde(default)]
    pub links_per_spine: Int<1, { limits::PORTS_PER_NODE }>,
    /// Copies of those leaves and spines, which `cores` join.
    #[serde(default)]
    pub pods: Int<1, { limits::SWITCHES }>,
    /// The third tier, named core0 upward. Each spine of a pod has its own equal share of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cores: Option<Int<1, { limits::SWITCHES }>>,
    /// What is inside each host.
    #[serde(default)]
    pub server: Server,
    /// Between a host and its leaf. The default is 100 Gb/s over 3 m.
    #[serde(default)]
    pub host_link: Link,
    /// Between a leaf and a spine. What it leaves out is as in `host_link`.
    #[serde(default)]
    pub uplink: Link,
    /// Between a spine and a core. What it leaves out is as in `uplink`.
    #[serde(default)]
    pub core_link: Link,
}

/// The GPUs of a host, and the link that joins them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Server {
    /// The number of GPUs. They share the host's NICs evenly, in order; "auto" is one for each rail.
    pub gpus: Auto<Int<1, { limits::GPUS_PER_HOST }>>,
    /// The rate at which a GPU sends to the others of its host, and receives from them.
    pub rate: Rate,
    /// The latency of a message between two GPUs.
    pub latency: Delay,
}

impl Default for Server {
    fn default() -> Self {
        Self { gpus: Auto(None), rate: Rate::from_mbps(3_600_000), latency: Span(Time::from_us(1)) }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Graph {
    /// The hosts' names, such as "gpu[0-15]".
    pub hosts: Selector,
    /// The switches' names.
    #[serde(default)]
    pub switches: Option<Selector>,
    /// What is inside each host.
    #[serde(default)]
    pub server: Server,
    /// What a link has unless it says otherwise. The default is 100 Gb/s over 3 m.
    #[serde(default)]
    pub link: Link,
    /// A node's ports are numbered from 0 in the order of its links here.
    pub links: Vec<Links>,
}

/// A link from each node of `from` to each node of `to`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Links {
    /// The nodes at one end.
    pub from: Selector,
    /// The name of the port there, if this is one link.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from_port: Option<String>,
    /// The nodes at the other end.
    pub to: Selector,
    /// The name of the port there, if this is one link.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to_port: Option<String>,
    /// The rate in each direction.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rate: Option<Rate>,
    /// The length, at 5 ns a metre.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cable: Option<Length>,
    /// The one-way delay, in place of a length.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delay: Option<Delay>,
}

impl Links {
    pub fn link(&self) -> Link {
        Link { rate: self.rate, cable: self.cable, delay: self.delay }
    }
}

/// A full-duplex link.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Link {
    /// The rate in each direction.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<Rate>,
    /// The length, at 5 ns a metre.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cable: Option<Length>,
    /// The one-way delay, in place of a length.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delay: Option<Delay>,
}

/// A link's rate and delay, with the defaults filled in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Wiring {
    pub rate: Rate,
    pub delay: Time,
}

impl Wiring {
    pub const DEFAULT: Self = Self { rate: Rate::from_mbps(100_000), delay: Time::from_ns(15) };
}

impl Link {
    /// This link, with `base` for what it leaves out.
    pub fn over(&self, base: Wiring) -> Result<Wiring, Error> {
        let delay = match (self.cable, self.delay) {
            (Some(_), Some(_)) => {
                return Err(Error::new(
                    "delay",
                    "the link has `cable` as well",
                    "keep one of them",
                ));
            }
            (Some(cable), None) if cable.delay() > limits::DELAY => {
                let remedy = format!("a link's delay is at most {}", limits::DELAY);
                return Err(Error::new("cable", format!("{cable} is over the limit"), remedy));
            }
            (Some(cable), None) => cable.delay(),
            (None, delay) => delay.map_or(base.delay, |delay| delay.0),
        };
        Ok(Wiring { rate: self.rate.unwrap_or(base.rate), delay })
    }
}
