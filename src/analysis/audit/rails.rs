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
        let hosts = hosts_by_nics(topology, switch);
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

/// Hosts with under half of the NICs of the largest, such as storage, are of another kind.
fn hosts_by_nics(topology: &Topology, switch: NodeId) -> HostsByNics {
    let mut nics = BTreeMap::<NodeId, Vec<PortId>>::new();
    for port in topology.ports(switch).iter().filter(|port| topology.is_host(port.peer)) {
        nics.entry(port.peer).or_default().push(port.peer_port);
    }
    let largest = nics.keys().map(|&host| topology.ports(host).len()).max().unwrap_or(0);
    let mut hosts = HostsByNics::new();
    for (host, mut nics) in nics {
        if 2 * topology.ports(host).len() > largest {
            nics.sort_unstable();
            hosts.entry(nics).or_default().push(host);
        }
    }
    hosts
}

/// `NIC 2 (ens2np0)`, or several joined by `+`.
fn name_nics(topology: &Topology, host: NodeId, nics: &[PortId]) -> String {
    let name = |&nic: &PortId| match topology.interface(host, nic) {
        Some(interface) => format!("{nic} ({interface})"),
        None => nic.to_string(),
    };
    format!("NIC {}", Vec::from_iter(nics.iter().map(name)).join(" + "))
}
