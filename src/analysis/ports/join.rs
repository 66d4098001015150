//! Joins the devices of a measurement to a topology's ports: by name, or by number where the
//! topology has no names.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::table::Ports;
use crate::analysis::counters::{is_switch_port, signals};
use crate::analysis::wording::{count, list_first_few};
use crate::results::Finding;
use crate::results::measured::Counters;
use crate::results::signals::{Signal, Signals};
use crate::topology::{NodeId, PortId, Topology};

/// A switch port or a NIC of a measurement, by the name that its counters are filed under.
pub(crate) type Device<'a> = (&'a str, Signals);

/// The devices of `counters` that have some signal.
pub(crate) fn devices_of<'a>(counters: &'a Counters, lossless: &[u8]) -> Vec<Device<'a>> {
    let each = counters.iter().map(|(name, own)| {
        (name.as_str(), signals::of_counters(own, is_switch_port(name, own), lossless))
    });
    each.filter(|(_, signals)| signals.known().next().is_some()).collect()
}

/// What was joined, as a command's JSON has it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct JoinAccount {
    /// The topology's ports, and how many of them were measured.
    pub ports: usize,
    pub measured: usize,
    /// Each device that has no port in the topology, and why.
    pub not_joined: BTreeMap<String, String>,
    /// The topology's nodes of which nothing was measured.
    pub silent: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct Join {
    rows: HashMap<String, usize>,
    pub account: JoinAccount,
}

impl Join {
    pub fn new(ports: &Ports, devices: &[Device]) -> Self {
        let topology = ports.topology;
        let mut account = JoinAccount { ports: ports.rows().len(), ..JoinAccount::default() };
        let mut by_node = BTreeMap::<NodeId, Vec<(&str, &str)>>::new();
        for &(device, _) in devices {
            match split(topology, device) {
                Some((node, port)) => by_node.entry(node).or_default().push((device, port)),
                None => _ = account.not_joined.insert(device.into(), "no node has its name".into()),
            }
        }
        let mut rows = HashMap::new();
        for (&node, own) in &by_node {
            let names = Vec::from_iter(own.iter().map(|(_, port)| *port));
            for (&(device, _), port) in own.iter().zip(number(topology, node, &names)) {
                let name = topology.name(node);
                let why = match topology.names_ports(node) {
                    true => format!("{name} has no port of that name"),
                    false => format!("it is not clear which of the numbered ports of {name} it is"),
                };
                match port {
                    Some(port) => {
                        _ = rows
                            .insert(device.into(), ports.rows_of(node).start + usize::from(port))
                    }
                    None => _ = account.not_joined.insert(device.into(), why),
                }
            }
        }
        let mut is_measured = vec![false; account.ports];
        rows.values().for_each(|&row| is_measured[row] = true);
        account.measured = is_measured.iter().filter(|&&is| is).count();
        let silent =
            topology.nodes().filter(|&node| !is_measured[ports.rows_of(node)].contains(&true));
        account.silent = silent.map(|node| topology.name(node).into()).collect();
        Self { rows, account }
    }

    pub fn row(&self, device: &str) -> Option<usize> {
        self.rows.get(device).copied()
    }

    /// The signals of each port as it counted them itself.
    pub fn table<'a>(&self, devices: impl IntoIterator<Item = Device<'a>>) -> Vec<Signals> {
        let mut table = vec![Signals::default(); self.account.ports];
        for (device, signals) in devices {
            self.row(device).into_iter().for_each(|row| table[row].overlap(&signals));
        }
        table
    }

    /// What could not be joined, and the links whose two ends disagree in `table`.
    pub fn findings(&self, ports: &Ports, table: &[Signals]) -> Vec<Finding> {
        let JoinAccount { not_joined, silent, .. } = &self.account;
        let not_joined = not_joined.first_key_value().map(|(first, _)| {
            let list = not_joined.iter().map(|(device, why)| format!("{device} ({why})"));
            let message = format!(
                "{} could not be joined to the scenario, and had no say: {}. Fix: give them the topology's names with the --map of `import telemetry`, as from mlx5_0 to its interface; or, if the topology has no names, `import wiring`",
                count(not_joined.len(), "measured port"),
                list_first_few(list)
            );
            Finding::warning("not_joined", first.clone(), message)
        });
        let silent = silent.first().map(|first| {
            let message = format!(
                "nothing was measured on {}: {}. The other ends of their links stand in where they can",
                count(silent.len(), "node"),
                list_first_few(silent.iter().cloned())
            );
            Finding::new(crate::results::Severity::Info, "not_measured", first.clone(), message)
        });
        [not_joined, ends_disagree(ports, table), silent].into_iter().flatten().collect()
    }
}

/// What one end of a link sent, the other must have received.
fn ends_disagree(ports: &Ports, table: &[Signals]) -> Option<Finding> {
    let disagrees = |&row: &usize| {
        [[Signal::TxBytes, Signal::RxBytes], [Signal::PfcSent, Signal::PfcReceived]].iter().any(
            |&[sent, received]| {
                let [sent, received] = [table[row][sent], table[ports.peer(row)][received]];
                (sent - received).abs() > 0.5 * sent.max(received) + 1000.0
            },
        )
    };
    let links = Vec::from_iter(ports.rows().filter(disagrees).map(|row| ports.name(row)));
    let message = format!(
        "the bytes or PFC frames that {} sent are not within a factor of two of what their peers received: {}. The wiring may differ from the scenario's, ports may be joined to the wrong numbers, or a link may lose what is sent. Next: `rocelab import wiring`",
        count(links.len(), "port"),
        list_first_few(links.iter().cloned())
    );
    Some(Finding::warning("link_ends_disagree", links.first()?.clone(), message))
}

/// A device's node, which is the longest name that it begins with, and the name of its port.
fn split<'a>(topology: &Topology, device: &'a str) -> Option<(NodeId, &'a str)> {
    // Several pairs of dumps have the pair's number in front.
    let numbered = device.split_once(':').filter(|(pair, _)| pair.parse::<u32>().is_ok());
    let device = numbered.map_or(device, |(_, rest)| rest);
    let ends = device.match_indices([' ', '/', '-', '_', '.', ':']).map(|(end, _)| end);
    let mut ends = ends.chain([device.len()]).rev();
    let (node, rest) = ends.find_map(|end| Some((topology.id(&device[..end])?, &device[end..])))?;
    // A domain ends where the port begins.
    let port = if rest.starts_with('.') {
        rest.split_once([' ', '/']).map_or("", |it| it.1)
    } else {
        rest.get(1..).unwrap_or("")
    };
    // An RDMA device's first port is the device.
    let is_nic = topology.is_host(node);
    Some((node, port.strip_suffix("/1").filter(|_| is_nic).unwrap_or(port)))
}

/// The numbers in a port's name.
fn numbers(name: &str) -> Vec<u32> {
    // The 5 of `mlx5_0` is the driver's.
    let name = name.rsplit_once('_').map_or(name, |(_, last)| last);
    name.split(|c: char| !c.is_ascii_digit()).filter_map(|part| part.parse().ok()).collect()
}

/// The port of `node` that each of `names` stands for.
fn number(topology: &Topology, node: NodeId, names: &[&str]) -> Vec<Option<PortId>> {
    let count = topology.ports(node).len();
    let is_named = topology.names_ports(node);
    let stem =
        |name: &'_ str| -> String { name.chars().take_while(|c| c.is_alphabetic()).collect() };
    let port_of = |name: &&str| {
        if let Some(port) = topology.port_named(node, name) {
            return Some(port);
        }
        // A NIC has one name as an RDMA device and another as an interface.
        let is_alike = |other: &&&str| !topology.is_host(node) || stem(other) == stem(name);
        let mut alike = Vec::from_iter(names.iter().filter(is_alike).map(|other| numbers(other)));
        alike.sort();
        alike.dedup();
        let own = numbers(name);
        let are_indices = alike.iter().all(|it| matches!(it[..], [n] if (n as usize) < count));
        let port = match own[..] {
            _ if count == 1 && alike.len() == 1 => 0,
            // Our own metrics have bare numbers.
            [port] if name.parse() == Ok(port) && are_indices => port as usize,
            _ if is_named => return None,
            [port] if are_indices => port as usize,
            _ if alike.len() == count => alike.binary_search(&own).ok()?,
            _ => return None,
        };
        Some(port as PortId)
    };
    names.iter().map(port_of).collect()
}
