//! All-reduce over NCCL's double binary tree.

use super::Planner;
use crate::scenario::Error;
use crate::traffic::transfer::even_share;

/// The default chunk of trees and chains, which is NCCL's largest for a tree.
pub(super) const RELAY_CHUNK: u64 = 512 << 10;

impl Planner<'_, '_> {
    /// Plans both trees. They join the servers, and inside each server the ranks form a chain.
    pub(super) fn trees(&mut self, servers: &[Vec<usize>], size: u64) -> Result<(), Error> {
        for tree in 0..2 {
            let mut parents = vec![None; self.communicator.gpus.len()];
            let mut children = vec![Vec::new(); parents.len()];
            for (index, server) in servers.iter().enumerate() {
                let above = tree_parent(tree, index, servers.len())
                    .map(|parent| (servers[parent][0], server[0]));
                for (parent, child) in
                    above.into_iter().chain(server.windows(2).map(|pair| (pair[0], pair[1])))
                {
                    parents[child] = Some(parent);
                    children[parent].push(child);
                }
            }
            let size = even_share(size, 2, tree as u64);
            for (rank, (parent, children)) in parents.iter().zip(&children).enumerate() {
                // Reducing and broadcasting run at the same time, and meet in the root.
                let directions = match parent.as_slice() {
                    [] => vec![(&children[..], &children[..])],
                    parent => vec![(&children[..], parent), (parent, &children[..])],
                };
                for (senders, receivers) in directions {
                    let stage = self.relay(senders, rank, receivers, size, RELAY_CHUNK)?;
                    self.add_script(rank, vec![stage])?;
                }
            }
            self.link_set += 1;
        }
        Ok(())
    }
}

/// A node's parent, or `None` for the root. In the first tree, a node's height is its lowest set
/// bit, so odd nodes are leaves. The second tree is the mirror image of the first or, with an odd
/// count, the first shifted by one, so that the other nodes are leaves.
pub(super) fn tree_parent(tree: usize, node: usize, nodes: usize) -> Option<usize> {
    let first = |node: usize| {
        let bit = 1usize.checked_shl(node.trailing_zeros())?;
        Some(Some((node ^ bit) | bit << 1).filter(|&above| above < nodes).unwrap_or(node ^ bit))
    };
    match (tree, nodes % 2) {
        (0, _) => first(node),
        (_, 0) => first(nodes - 1 - node).map(|parent| nodes - 1 - parent),
        _ => first((node + nodes - 1) % nodes).map(|parent| (parent + 1) % nodes),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_trees_are_shallow_and_at_most_one_node_has_children_in_both() {
        for nodes in 2..100usize {
            let mut children = vec![[0; 2]; nodes];
            for (tree, node) in (0..2).flat_map(|tree| (0..nodes).map(move |node| (tree, node))) {
                let above =
                    std::iter::successors(Some(node), |&node| tree_parent(tree, node, nodes));
                assert!(above.take(100).count() <= nodes.next_power_of_two().ilog2() as usize + 1);
                tree_parent(tree, node, nodes).inspect(|&parent| children[parent][tree] += 1);
            }
            for tree in 0..2 {
                assert_eq!(children.iter().map(|counts| counts[tree]).sum::<usize>(), nodes - 1);
                assert!(children.iter().all(|counts| counts[tree] <= 2));
            }
            assert!(children.iter().filter(|counts| !counts.contains(&0)).count() <= 1, "{nodes}");
        }
    }
}
