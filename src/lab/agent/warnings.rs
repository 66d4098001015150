//! What an agent finds on its machine that may spoil a measurement without stopping it.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::preflight::Nic;
use super::sysfs::allowed_processors;
use crate::analysis::counters::has_priority;
use crate::results::Finding;

/// A warning if a NIC that is not Soft-RoCE shows no counter by priority.
pub(super) fn no_priority_counters(place: String, nic: &Nic) -> Option<Finding> {
    let interface = nic.gid.interface.as_deref();
    if nic.sysfs.is_soft() || nic.sysfs.counters(interface).keys().any(|name| has_priority(name)) {
        return None;
    }
    let message = format!(
        "`ethtool -S` gives no counter by priority for the ports under {}, so its pauses and a wrong priority cannot be seen. Fix: install ethtool, and use the physical function's interface, with PFC enabled",
        interface.unwrap_or(&nic.choice.device)
    );
    Some(Finding::warning("no_priority_counters", place, message))
}

/// The ranges of a list such as `0-15,32`.
fn ranges(list: &str) -> impl Iterator<Item = RangeInclusive<u32>> {
    list.split(',').filter_map(|range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(first.parse().ok()?..=last.parse().ok()?)
    })
}

/// A warning if the agent's one thread may run away from the NUMA node of a NIC that it drives.
pub(super) fn numa_placement(place: String, nics: &[Nic]) -> Option<Finding> {
    let nodes = BTreeSet::from_iter(nics.iter().filter_map(|nic| nic.sysfs.numa_node()));
    let node = nodes.first()?;
    let message = if nodes.len() > 1 {
        format!(
            "its NICs are on NUMA nodes {}, and one thread drives them all, so some may run below their rate. Fix: give each host of the scenario the NICs of one node",
            Vec::from_iter(nodes.iter().map(u16::to_string)).join(" and ")
        )
    } else {
        let local = nics.iter().find_map(|nic| nic.sysfs.local_processors())?;
        let allowed = allowed_processors()?;
        if ranges(&allowed).flatten().all(|cpu| ranges(&local).any(|range| range.contains(&cpu))) {
            return None;
        }
        format!(
            "its agent may run on processors {allowed}, and its NICs are on NUMA node {node}, with processors {local}. From another node a NIC may run below its rate. Fix: give the host a `prefix` of `numactl -N {node} -m {node}` in the lab file"
        )
    };
    Some(Finding::warning("numa_placement", place, message))
}
