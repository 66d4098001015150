//! What the counters of real NICs mean, how much they rose, and the totals and findings from them.

mod count;
mod kinds;
mod names;
mod nic;
mod nic_findings;
mod nic_totals;
mod port_findings;
mod rises;
pub(crate) mod signals;

pub(crate) use count::Count;
pub(crate) use kinds::{
    OTHER, bears_on_qos, is_gauge, is_switch_port, is_understood, not_modelled,
};
pub(crate) use names::{has_priority, meaning, name_pattern, refresh_time};
pub(crate) use nic_findings::{
    adaptive_retransmission, lossless_priorities, nic_drops, nic_findings, pausing_nic,
    wrong_priority,
};
pub(crate) use nic_totals::{congestion_signals, pauses_by_priority, totals};
pub(crate) use port_findings::{PortDrops, drop_findings, link_pause};
pub(crate) use rises::increases;

/// The device that the output of a lab's `collect` command is filed under.
pub(crate) const COLLECT_DEVICE: &str = "collect";
