//! Collectives, and the keys that they share with training jobs.

use super::common::workload;
use crate::scenario::limits;
use crate::scenario::selector::Selector;
use crate::scenario::values::{Auto, Flag, Int, Real, RunTime, keywords};
use crate::units::{Bytes, Time};

pub(crate) type Iterations = Int<1, { limits::ITERATIONS }>;
pub(crate) type Skew = Real<0, 16>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pattern {
    AllReduce,
    AllGather,
    ReduceScatter,
    Broadcast,
    AllToAll,
    SendRecv,
}

keywords! {
    /// How the ranks of an AllReduce exchange data.
    Algorithm {
        /// 2(n − 1) steps, in each of which a rank passes size / n to the next.
        Ring = "ring",
        /// Two binary trees over the servers, which each reduce and then broadcast half.
        Tree = "tree",
        /// Exchanges with partners ever further away, of ever less, and then the reverse.
        HalvingDoubling = "halving_doubling",
        /// Rings within each server or leaf, and rings between them.
        Hierarchical = "hierarchical",
    }
}

keywords! {
    /// The order in which the named hosts take their ranks. A host's GPUs stay together.
    Placement {
        /// As they are named.
        Ordered = "ordered",
        /// One from each leaf in turn, so that neighbouring ranks are under different leaves.
        CrossLeaf = "cross_leaf",
        /// Shuffled by the seed.
        Random = "random",
    }
}

/// How the collective library is set up.
#[derive(Debug, Clone, Copy)]
pub(crate) struct CollectiveTuning {
    pub channels: Option<u32>,
    pub queue_pairs: u8,
    pub chunk: Option<u64>,
    pub clear_to_send: bool,
    pub clear_to_send_dscp: Option<u8>,
    pub pxn: bool,
    pub step_time: Time,
}

macro_rules! job {
    ($kind:ident { $($fields:tt)* }) => {
        workload!($kind {
            /// The hosts, or GPUs of hosts, that take part.
            #[serde(alias = "hosts")]
            pub ranks: Selector,
            /// The order in which they take their ranks.
            #[serde(default = "super::collective::ordered")]
            pub placement: Placement,
            $($fields)*
            /// How many times it runs.
            #[serde(default)]
            pub iterations: Iterations,
            /// Parallel rings or trees, which share the buffer; "auto" is one for each NIC that the ranks of a server have.
            #[serde(default)]
            pub channels: Auto<Int<1, 64>>,
            /// Each message between servers is split over so many queue pairs.
            #[serde(default)]
            pub queue_pairs: Int<1, 128>,
            /// The largest message; "auto" is 512 KiB for trees and broadcasts, and otherwise a whole step.
            #[serde(default)]
            pub chunk: Auto<Bytes>,
            /// A sender waits before each message for the receiver to offer one of its eight slots.
            #[serde(default)]
            pub clear_to_send: Flag,
            /// The DSCP of those offers, in place of `dscp`. NCCL_IB_FIFO_TC is 4 times this.
            #[serde(default, skip_serializing_if = "Option::is_none")]
            pub clear_to_send_dscp: Option<$crate::scenario::values::Dscp>,
            /// Data leaves a server by the NIC on its receiver's rail, and not by its own GPU's.
            #[serde(default = "super::collective::on")]
            pub pxn: Flag,
            /// What a rank spends between receiving a message and sending the next.
            #[serde(default)]
            pub step_time: RunTime,
        });

        impl $kind {
            pub fn tuning(&self) -> CollectiveTuning {
                CollectiveTuning {
                    channels: self.channels.0.map(|channels| channels.0 as u32),
                    queue_pairs: self.queue_pairs.0 as u8,
                    chunk: self.chunk.0.map(Bytes::get),
                    clear_to_send: self.clear_to_send.0,
                    clear_to_send_dscp: self.clear_to_send_dscp.map(|dscp| dscp.0 as u8),
                    pxn: self.pxn.0,
                    step_time: self.step_time.0,
                }
            }
        }
    };
}
pub(super) use job;

job!(Collective {
    /// The whole buffer, as in nccl-tests.
    pub size: Bytes,
    /// Run every size from this one up to `size`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min_size: Option<Bytes>,
    /// Each of those sizes is so many times the last; 2 by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size_factor: Option<Int<2, 1024>>,
    /// For an AllReduce; a ring by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub algorithm: Option<Algorithm>,
    /// For an all-to-all: the k-th most popular rank receives in proportion to 1 / k^skew.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skew: Option<Skew>,
});

pub(super) fn ordered() -> Placement {
    Placement::Ordered
}

pub(super) fn on() -> Flag {
    Flag(true)
}
