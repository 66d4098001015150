//! Chooses the switches and links that reduce a part of a buffer.

use indexmap::IndexMap;

use crate::topology::{Address, NodeId, PortId};
use crate::traffic::builder::Builder;

/// A tree of shortest paths. It maps each switch to the ports that lead to its children.
#[derive(Debug)]
pub(super) struct ReductionTree {
    pub root: NodeId,
    pub children: IndexMap<NodeId, Vec<PortId>>,
}

impl ReductionTree {
    /// The shallowest tree over `nics` and, among those, the one whose links have the fewest trees
    /// so far. `None` if no switch reaches them all.
    pub fn choose(builder: &Builder, nics: &[(NodeId, PortId)]) -> Option<Self> {
        let topology = &builder.fabric.topology;
        let routes = &builder.fabric.routes;
        let mut leaves = IndexMap::new();
        for &(host, nic) in nics {
            leaves.insert(topology.port(host, nic).peer, routes.address(topology, host, nic)?);
        }
        let depth = |root| {
            let table = routes.table(root);
            leaves.values().try_fold(0, |depth, &leaf| Some(table.hops(leaf)?.max(depth)))
        };
        let least = topology.switches().filter_map(depth).min()?;
        let roots = topology.switches().filter(|&root| depth(root) == Some(least));
        let trees = roots.map(|root| Self::between_switches(builder, root, &leaves));
        let mut tree = trees.min_by_key(|tree| {
            let links = tree.children.iter().flat_map(|(&switch, ports)| {
                ports.iter().map(move |&port| builder.sending_queue_pairs(switch, port))
            });
            (tree.children.len(), links.sum::<u32>())
        })?;
        for &(host, nic) in nics {
            let link = topology.port(host, nic);
            tree.children[&link.peer].push(link.peer_port);
        }
        Some(tree)
    }

    fn between_switches(
        builder: &Builder,
        root: NodeId,
        leaves: &IndexMap<NodeId, Address>,
    ) -> Self {
        let peer = |switch, port| builder.fabric.topology.port(switch, port).peer;
        let mut children = IndexMap::from([(root, Vec::new())]);
        for &leaf in leaves.values() {
            let next = |switch| {
                let ports = builder.fabric.routes.table(switch).choices(leaf).iter();
                let best = ports.min_by_key(|&&port| {
                    let is_new = !children.contains_key(&peer(switch, port));
                    (is_new, builder.sending_queue_pairs(switch, port))
                });
                best.map(|&port| (switch, port))
            };
            let path =
                std::iter::successors(next(root), |&(switch, port)| next(peer(switch, port)));
            let path = Vec::from_iter(path);
            // The branch leaves the tree at the last switch that they share.
            let fork =
                path.iter().rposition(|&(from, port)| children.contains_key(&peer(from, port)));
            for &(switch, port) in &path[fork.map_or(0, |hop| hop + 1)..] {
                children[&switch].push(port);
                children.insert(peer(switch, port), Vec::new());
            }
        }
        Self { root, children }
    }
}
