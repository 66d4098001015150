//! Finds servers whose NICs are not on the rails that their neighbours' are.

use std::collections::BTreeMap;

use super::collector::FindingCollector;
use crate::results::Severity;
use crate::topology::{NodeId, PortId, Topology};

/// The hosts below one switch, by the numbers of their NICs that lead to it.
type HostsByNics = BTreeMap<Vec<PortId>, Vec<NodeId>>;

/// GPUs of one number talk to each other, and stay under one switch only if each server has the
/// same NIC there.
pub(super) fn check(topology: &Topology, findings: &mut FindingCollector) {
    if topology.inside.gpus == 1 {
        return;
    }
    // By host, what is wrong at each switch.
    let mut faults = BTreeMap::<NodeId, Vec<String>>::new();
    for switch in topology.switches() {
        let hosts = hosts_by_nics(topology, switch, findings);
        let total: usize = hosts.values().map(Vec::len).sum();
        let Some((usual, most)) = hosts.iter().rev().max_by_key(|(_, hosts)| hosts.len()) else {
            continue;
        };
        if 2 * most.len() < total {
            continue;
        }
        for (nics, others) in hosts.iter().filter(|(nics, _)| *nics != usual) {
            for &host in others {
                faults.entry(host).or_default().push(format!(
                    "{} has its {}, and {} of {}",
                    topology.name(switch),
                    name_nics(topology, host, nics),
                    name_nics(topology, most[0], usual),
                    topology.name(most[0]),
                ));
            }
        }
    }
    for (host, faults) in faults {
        findings.add(
            Severity::Warning,
            "off_rail",
            topology.name(host).into(),
            format!(
                "this server is off its rails, so its GPUs reach their peers through the spines: {}",
                faults[..faults.len().min(2)].join("; ")
            ),
            "cable each of its NICs to the same switch as that NIC of the other servers".into(),
        );
    }
}

/// Leaves out the hosts that have fewer NICs than the largest, and reports them. Those with half
/// as many or fewer, such as storage, are taken to be of another kind.
fn hosts_by_nics(
    topology: &Topology,
    switch: NodeId,
    findings: &mut FindingCollector,
) -> HostsByNics {
    let mut nics = BTreeMap::<NodeId, Vec<PortId>>::new();
    for port in topology.ports(switch).iter().filter(|port| topology.is_host(port.peer)) {
        nics.entry(port.peer).or_default().push(port.peer_port);
    }
    let count = |host: NodeId| topology.ports(host).len();
    let mut hosts = HostsByNics::new();
    let Some(largest) = nics.keys().rev().copied().max_by_key(|&host| count(host)) else {
        return hosts;
    };
    for (host, mut nics) in nics {
        if count(host) == count(largest) {
            nics.sort_unstable();
            hosts.entry(nics).or_default().push(host);
        } else if 2 * count(host) > count(largest) {
            report_missing(topology, host, largest, findings);
        }
    }
    hosts
}

fn report_missing(
    topology: &Topology,
    host: NodeId,
    other: NodeId,
    findings: &mut FindingCollector,
) {
    let [own, others] = [host, other].map(|host| topology.ports(host));
    let missing = others.iter().find(|port| own.iter().all(|own| own.peer != port.peer));
    let which = missing
        .map_or(String::new(), |port| format!(", with none to {}", topology.name(port.peer)));
    findings.add(
        Severity::Warning,
        "off_rail",
        topology.name(host).into(),
        format!(
            "this server has {} cables{which}, where {} has {}, so its GPUs share NICs and leave their rails",
            own.len(),
            topology.name(other),
            others.len()
        ),
        "connect what is missing, or complete the list that the topology was imported from".into(),
    );
}

/// `NIC 2 (ens2np0)`, or several joined by `+`.
fn name_nics(topology: &Topology, host: NodeId, nics: &[PortId]) -> String {
    let name = |&nic: &PortId| match topology.interface(host, nic) {
        Some(interface) => format!("{nic} ({interface})"),
        None => nic.to_string(),
    };
    format!("NIC {}", Vec::from_iter(nics.iter().map(name)).join(" + "))
}
