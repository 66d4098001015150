//! Finds the repeats in a rank's nodes, and makes loops of them.

use indexmap::{IndexMap, IndexSet};

use crate::traffic::graph::{MAX_DEPTH, Node};

/// How many of a node's next occurrences are tried as the start of a loop's second turn.
const CANDIDATES: usize = 32;

/// Nodes that do the same as `nodes`, with neighbouring compute joined and repeats as loops.
pub(super) fn folded(mut nodes: Vec<Node>) -> Vec<Node> {
    nodes.dedup_by(|next, kept| match (next, kept) {
        (Node::Compute(_, more), Node::Compute(_, time)) => {
            *time += *more;
            true
        }
        _ => false,
    });
    fold(&nodes, MAX_DEPTH.saturating_sub(depth(&nodes)))
}

fn depth(nodes: &[Node]) -> usize {
    let of = |node: &Node| if let Node::Repeat(_, body) = node { 1 + depth(body) } else { 0 };
    nodes.iter().map(of).max().unwrap_or(0)
}

/// Takes at each node the loop that saves most, with loops nested up to `room` deep.
fn fold(nodes: &[Node], room: usize) -> Vec<Node> {
    if room == 0 {
        return nodes.to_vec();
    }
    let mut distinct = IndexSet::new();
    let ids = Vec::from_iter(nodes.iter().map(|node| distinct.insert_full(node).0));
    let mut first = vec![None; distinct.len()];
    let mut next_equal = vec![None; ids.len()];
    for (at, &id) in ids.iter().enumerate().rev() {
        next_equal[at] = first[id].replace(at);
    }
    // By period, the first node known to differ from the one a period later. It keeps a long
    // stretch that nearly repeats from being compared again from each of its nodes.
    let mut differs = IndexMap::<usize, usize>::new();
    let mut result = Vec::new();
    let mut at = 0;
    while at < nodes.len() {
        let mut best = (1, 1);
        let saved = |(period, turns): (usize, usize)| period * (turns - 1);
        for later in std::iter::successors(next_equal[at], |&at| next_equal[at]).take(CANDIDATES) {
            let period = later - at;
            let end = differs.entry(period).or_default();
            *end = at.max(*end);
            while ids.get(*end + period) == Some(&ids[*end]) {
                *end += 1;
            }
            let found = (period, 1 + (*end - at) / period);
            if saved(found) > saved(best).max(1) {
                best = found;
            }
        }
        let (period, turns) = best;
        result.push(match turns {
            1 => nodes[at].clone(),
            _ => Node::Repeat(turns as u32, fold(&nodes[at..at + period], room - 1)),
        });
        at += period * turns;
    }
    result
}
