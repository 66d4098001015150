//! The `workloads` section. Doc comments here are the descriptions in `rocelab schema`.

pub(crate) mod collective;
mod common;
pub(crate) mod flow_table;
pub(crate) mod inference;
pub(crate) mod model;
pub(crate) mod streams;
pub(crate) mod tcp;
pub(crate) mod trace;
pub(crate) mod training;

use collective::Collective;
pub(crate) use common::Common;
use inference::Inference;
use model::Model;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use streams::{ElephantsAndMice, Flows, Incast, ManyToMany, OnOff, Permutation, Poisson, Probe};
use tcp::Tcp;
use trace::Trace;
use training::Training;

use super::data_file::DataFile;
use super::decode::{section, split_kind};
use super::error::Error;
use super::values::keywords;
use crate::units::Rate;

/// Workloads that share a rate limit.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Tenant {
    /// What workloads give as their `tenant`.
    pub name: String,
    /// The most that its queue pairs together put on the wire at each NIC.
    pub rate: Rate,
}

macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident($keys:ident) = $word:literal,)+) => {
        keywords! { Kind { $($kind = $word),+ } }

        /// Traffic that runs on the fabric.
        #[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
        #[serde(tag = "kind")]
        #[allow(clippy::large_enum_variant, reason = "a scenario has few workloads")]
        pub(crate) enum Workload {
            $($(#[$doc])* #[serde(rename = $word)] $kind($keys)),+
        }

        impl Workload {
            pub fn decode(mut value: Value) -> Result<Self, Error> {
                match split_kind(&mut value)? {
                    $(Some(Kind::$kind) => {
                        let mut workload: $keys = section(&value)?;
                        if workload.name.is_empty() {
                            workload.name = $word.into();
                        }
                        workload.fill_defaults();
                        Ok(Self::$kind(workload))
                    })+
                    None => Err(Error::new("", "`kind` is missing", concat!("add one of:" $(, " ", $word)+))),
                }
            }

            pub fn kind(&self) -> &'static str {
                match self { $(Self::$kind(_) => $word),+ }
            }

            pub fn common(&self) -> Common<'_> {
                match self { $(Self::$kind(workload) => workload.common()),+ }
            }
        }
    };
}

kinds! {
    /// Messages between named hosts, each flow on its own queue pair.
    Flows(Flows) = "flows",
    /// Many hosts send to one, once, in periodic bursts, or at random times.
    Incast(Incast) = "incast",
    /// Each receiver is sent to by several senders, all at the same moments.
    ManyToMany(ManyToMany) = "many_to_many",
    /// Each host sends to one other, chosen by the seed, and is sent to by one.
    Permutation(Permutation) = "permutation",
    /// Flows between random hosts, at random times, with sizes from a distribution.
    Poisson(Poisson) = "poisson",
    /// Random flows of two sizes, with the small ones' times reported apart.
    ElephantsAndMice(ElephantsAndMice) = "elephants_and_mice",
    /// Bursts at the line rate, with silence between them.
    OnOff(OnOff) = "on_off",
    /// Small periodic messages, whose FCT is the round-trip time.
    Probe(Probe) = "probe",
    /// KV caches that move from prefill servers to decode servers, as requests arrive at random.
    Inference(Inference) = "inference",
    /// The ranks sum their buffers, and each ends with the result.
    AllReduce(Collective) = "all_reduce",
    /// Each rank has size / ranks, and ends with all of them.
    AllGather(Collective) = "all_gather",
    /// The ranks sum their buffers, and each ends with size / ranks of the result.
    ReduceScatter(Collective) = "reduce_scatter",
    /// The first rank's buffer reaches all the others.
    Broadcast(Collective) = "broadcast",
    /// Each rank writes a share of its buffer to every other, all at once.
    AllToAll(Collective) = "all_to_all",
    /// Each rank sends its buffer to the next, and the last to the first, all at once.
    SendRecv(Collective) = "sendrecv",
    /// Iterations of compute and collectives.
    Training(Training) = "training",
    /// The training of a transformer, from its config.json and its parallel plan.
    Model(Model) = "model",
    /// Iterations of a job's trace, from Chakra, AICB or NCCL's log.
    Trace(Trace) = "trace",
    /// TCP connections between named hosts, which share the NICs, buffers and queues with RDMA.
    Tcp(Tcp) = "tcp",
}

impl Workload {
    /// The large file that the workload names, with its key.
    pub(super) fn data_file(&mut self) -> Option<(&'static str, &mut DataFile)> {
        match self {
            Self::Flows(Flows { flows: streams::FlowList::File(file), .. })
            | Self::Tcp(Tcp { flows: streams::FlowList::File(file), .. }) => Some(("flows", file)),
            Self::Trace(spec) => Some(("file", &mut spec.file)),
            _ => None,
        }
    }

    /// Whether the workload has ranks and iterations.
    pub fn is_job(&self) -> bool {
        self.as_collective().is_some()
            || matches!(self, Self::Training(_) | Self::Model(_) | Self::Trace(_))
    }

    /// The workload's collective, if it is one that nccl-tests would give an algbw and a busbw.
    pub fn as_collective(&self) -> Option<(collective::Pattern, &Collective)> {
        use collective::Pattern;
        match self {
            Self::AllReduce(spec) => Some((Pattern::AllReduce, spec)),
            Self::AllGather(spec) => Some((Pattern::AllGather, spec)),
            Self::ReduceScatter(spec) => Some((Pattern::ReduceScatter, spec)),
            Self::Broadcast(spec) => Some((Pattern::Broadcast, spec)),
            Self::AllToAll(spec) => Some((Pattern::AllToAll, spec)),
            Self::SendRecv(spec) => Some((Pattern::SendRecv, spec)),
            _ => None,
        }
    }
}
