//! The `tcp` workload. Doc comments here are the descriptions in `rocelab schema`.

use super::common::workload;
use super::streams::FlowList;
use crate::scenario::values::{Auto, Delay, Dscp, Flag, Int, keywords};

keywords! {
    /// The congestion control of TCP.
    TcpVariant {
        /// RFC 9438, and Linux's default.
        Cubic = "cubic",
        /// RFC 8257. Its queues must mark.
        Dctcp = "dctcp",
        /// RFC 5681.
        Reno = "reno",
    }
}

workload!(Tcp with "best_effort" {
    /// The flows, or the path of a CSV file whose columns are their keys.
    pub flows: FlowList,
    /// The congestion control of TCP.
    #[serde(default = "cubic")]
    pub congestion_control: TcpVariant,
    /// Whether its packets are ECN-capable; "auto" is so for DCTCP alone.
    #[serde(default)]
    pub ecn: Auto<Flag>,
    /// Whether CUBIC gives way faster while its window is shrinking.
    #[serde(default = "on")]
    pub fast_convergence: Flag,
    /// From a flow's end to its trigger being seen by those that wait for it.
    #[serde(default = "super::streams::signal_latency")]
    pub signal_latency: Delay,
});

fn best_effort() -> Dscp {
    Int(0)
}

fn cubic() -> TcpVariant {
    TcpVariant::Cubic
}

fn on() -> Flag {
    Flag(true)
}
