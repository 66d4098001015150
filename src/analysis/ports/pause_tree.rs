//! Follows measured pauses across devices to their roots.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::table::{PortKind, Ports};
use crate::results::signals::{Signal, Signals};
use crate::topology::NodeId;

const MAX_ROOTS: usize = 3;
/// A port that got under this share of the most paused port's frames is left out. One pause of a
/// NIC may cause many upstream, but hardly more than that allows.
const LEAST_SHARE: f64 = 1.0 / 128.0;

/// A port that was paused, and the device that paused it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct PauseBranch {
    /// The NIC or switch at the root of the tree.
    pub root: String,
    /// The distance from the root, from 1.
    pub depth: u32,
    pub port: String,
    /// The node of the port, and the node that paused it.
    pub node: String,
    pub behind: String,
    pub pfc_frames: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub paused_us: Option<f64>,
}

/// Each root's branches, nearest first. `table` has been completed from the ports' peers.
pub(crate) fn pause_tree(ports: &Ports, table: &[Signals]) -> Vec<PauseBranch> {
    let sent = |row: usize| table[row].get(Signal::PfcSent).unwrap_or(0.0);
    let least = LEAST_SHARE * ports.rows().map(sent).fold(0.0, f64::max);
    let pausing = |node| Vec::from_iter(ports.rows_of(node).filter(|&row| sent(row) > least));
    // A NIC's pauses have no cause in the fabric, however few they are beside a switch's.
    let nics = ports.rows().filter(|&row| ports.kind(row) == PortKind::Nic && sent(row) > 0.0);
    let mut nics = Vec::from_iter(nics.map(|row| (sent(row), ports.name(row), vec![row])));
    nics.sort_by(|a, b| b.0.total_cmp(&a.0));
    let excess =
        |node| ports.rows_of(node).map(|row| sent(row) - 2.0 * sent(ports.peer(row))).sum();
    let name = |node| ports.topology.name(node).to_owned();
    let switches = ports.topology.switches().map(|node| (excess(node), name(node), pausing(node)));
    let mut switches = Vec::from_iter(switches.filter(|it: &(f64, _, Vec<_>)| !it.2.is_empty()));
    switches.sort_by(|a, b| b.0.total_cmp(&a.0));
    let most_of_nics = nics.first().map_or(0.0, |nic| nic.0);
    nics.retain(|nic| nic.0 >= LEAST_SHARE * most_of_nics);
    let mut reached = HashSet::<NodeId>::new();
    let mut branches = Vec::new();
    let mut roots = 0;
    for (excess, root, mut rows) in nics.into_iter().chain(switches) {
        let is_new =
            ports.kind(rows[0]) == PortKind::Nic || !reached.contains(&ports.node(rows[0]));
        if roots == MAX_ROOTS || !is_new || excess <= 0.0 && roots > 0 {
            continue;
        }
        roots += 1;
        reached.insert(ports.node(rows[0]));
        for depth in 1.. {
            rows.sort_by(|&a, &b| sent(b).total_cmp(&sent(a)));
            let paused = Vec::from_iter(rows.iter().map(|&row| ports.peer(row)));
            branches.extend(rows.iter().zip(&paused).map(|(&row, &peer)| PauseBranch {
                root: root.clone(),
                depth,
                port: ports.name(peer),
                node: name(ports.node(peer)),
                behind: name(ports.node(row)),
                pfc_frames: sent(row),
                paused_us: table[peer].get(Signal::PausedUs),
            }));
            let switches = paused.iter().filter(|&&row| ports.kind(row) != PortKind::Nic);
            let nodes = switches.map(|&row| ports.node(row)).filter(|&node| reached.insert(node));
            rows = nodes.flat_map(pausing).collect();
            if rows.is_empty() {
                break;
            }
        }
    }
    branches
}
