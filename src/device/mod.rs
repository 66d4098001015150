//! Switches and hosts as state machines. They do no I/O and own no clock: each takes `now` and an
//! event, hands what it sends to an [`Output`], and says when it next needs waking.

pub(crate) mod cc;
mod counters;
mod flow_end;
mod host;
mod interface;
mod mac;
pub(crate) mod nic;
mod node;
mod options;
mod packet;
mod power;
mod prefetch;
mod priority_mask;
mod scheduler;
mod skip;
mod stamp;
mod switch;

pub(crate) use counters::{CounterSample, DropLog, DropReason, PortCounters, QueueSample};
pub(crate) use flow_end::FlowEnd;
pub(crate) use host::{Host, QpProgress};
pub(crate) use interface::{Device, HostEvent, Output};
pub(crate) use mac::Mac;
pub(crate) use node::{Node, NodeChange};
pub(crate) use options::{HopRecord, Options, Sack};
pub(crate) use packet::{Kind, Packet, PfcFrame};
use power::power;
pub(crate) use prefetch::prefetch;
pub(crate) use priority_mask::priorities;
pub(crate) use skip::Skip;
pub(crate) use stamp::Stamp;
pub(crate) use switch::Switch;
