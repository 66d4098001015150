//! Collectives, and the keys that they share with training jobs.

use super::common::workload;
use crate::scenario::limits;
use crate::scenario::selector::Selector;
use crate::scenario::values::{Auto, Flag, Int, Real, RunTime, keywords};
use crate::units::{Bytes, Time};

pub(crate) type Iterations = Int<1, { limits::ITERATIONS }>;
pub(crate) type Skew = Real<0, 16>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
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
        /// The switches reduce, as SHARP does.
        InNetwork = "in_network",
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

keywords! {
    /// How collectives are turned into messages.
    Library {
        /// As NCCL 2.30 does: its channels, chunks, windows, order of peers and clear-to-send.
        Nccl = "nccl",
        /// As the algorithms are usually described: one message for each step and peer.
        Plain = "plain",
    }
}

/// How the collective library is set up. `None` is left to the library.
#[derive(Debug, Clone, Copy)]
pub(crate) struct CollectiveTuning {
    pub library: Library,
    pub channels: Option<u32>,
    pub queue_pairs: u8,
    pub split_data_on_qps: bool,
    pub chunk: Option<u64>,
    pub clear_to_send: bool,
    pub clear_to_send_dscp: Option<u8>,
    pub pxn: bool,
    pub step_time: Time,
}

/// Declares a kind that has ranks. `job!(Kind, Nccl { .. })` also gives its default library.
macro_rules! job {
    ($kind:ident { $($fields:tt)* }) => {
        job!($kind, Plain { $($fields)* });
    };
    ($kind:ident, $library:ident { $($fields:tt)* }) => {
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
            /// How collectives are turned into messages: "nccl" by default for models and traces, and otherwise "plain".
            #[serde(default, skip_serializing_if = "Option::is_none")]
            pub library: Option<super::collective::Library>,
            /// Parallel rings or trees, which share the buffer; "auto" is the library's choice.
            #[serde(default)]
            pub channels: Auto<Int<1, 64>>,
            /// The queue pairs of each connection between servers.
            #[serde(default)]
            pub queue_pairs: Int<1, 128>,
            /// Each message is split over the queue pairs, which otherwise take whole messages in turn. Off by default with "nccl".
            #[serde(default, skip_serializing_if = "Option::is_none")]
            pub split_data_on_qps: Option<Flag>,
            /// The largest message; "auto" is the library's choice.
            #[serde(default)]
            pub chunk: Auto<Bytes>,
            /// A sender waits before each message for the receiver to offer one of its eight slots. On by default with "nccl".
            #[serde(default)]
            pub clear_to_send: Option<Flag>,
            /// The DSCP of those offers, in place of `dscp`. NCCL_IB_FIFO_TC is 4 times this.
            #[serde(default, skip_serializing_if = "Option::is_none")]
            pub clear_to_send_dscp: Option<$crate::scenario::values::Dscp>,
            /// Data leaves a server by the NIC on its receiver's rail, and not by its own GPU's.
            #[serde(default = "super::collective::on")]
            pub pxn: Flag,
            /// What a rank spends between receiving a message and sending the next.
            #[serde(default)]
            pub step_time: RunTime,
        }, |job| {
            let tuning = job.tuning();
            job.clear_to_send = Some(Flag(tuning.clear_to_send));
            // A plain job's stored form stays one that release 1 can read.
            if tuning.library == super::collective::Library::Nccl {
                job.library = Some(tuning.library);
                job.split_data_on_qps = Some(Flag(tuning.split_data_on_qps));
            }
        });

        impl $kind {
            pub fn tuning(&self) -> CollectiveTuning {
                let library = self.library.unwrap_or(super::collective::Library::$library);
                let is_nccl = library == super::collective::Library::Nccl;
                CollectiveTuning {
                    library,
                    channels: self.channels.0.map(|channels| channels.0 as u32),
                    queue_pairs: self.queue_pairs.0 as u8,
                    split_data_on_qps: self.split_data_on_qps.map_or(!is_nccl, |flag| flag.0),
                    chunk: self.chunk.0.map(Bytes::get),
                    clear_to_send: self.clear_to_send.map_or(is_nccl, |flag| flag.0),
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
