//! The `topology` section. Doc comments here are the descriptions in `rocelab schema`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::decode::{section, split_kind};
use super::error::Error;
use super::limits;
use super::selector::Selector;
use super::values::{Delay, Int, keywords};
use crate::units::{Length, Rate, Time};

keywords! {
    Kind { LeafSpine = "leaf_spine", Graph = "graph" }
}

/// The nodes and the links between them.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Topology {
    /// Leaves that each have hosts below and a link to every spine.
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
    /// The number of leaves, named leaf0 upward.
    pub leaves: Int<1, { limits::SWITCHES }>,
    /// The number of spines, named spine0 upward; 0 for a single switch.
    pub spines: Int<0, { limits::PORTS_PER_NODE }>,
    /// Hosts are named host0 upward, leaf by leaf.
    pub hosts_per_leaf: Int<1, { limits::PORTS_PER_NODE }>,
    /// Between a host and its leaf. The default is 100 Gb/s over 3 m.
    #[serde(default)]
    pub host_link: Link,
    /// Between a leaf and a spine. What it leaves out is as in `host_link`.
    #[serde(default)]
    pub uplink: Link,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Graph {
    /// The hosts' names, such as "gpu[0-15]".
    pub hosts: Selector,
    /// The switches' names.
    #[serde(default)]
    pub switches: Option<Selector>,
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
    /// The nodes at the other end.
    pub to: Selector,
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

/// A link with nothing left to default.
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
