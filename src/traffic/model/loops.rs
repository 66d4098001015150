//! Finds the loops in a list, so that a graph does not grow with what repeats in it.

use crate::traffic::graph::Node;

/// The longest pattern that is looked for, which keeps the search linear.
const MAX_PERIOD: usize = 512;

pub(super) fn repeat(turns: usize, body: Vec<Node>) -> Vec<Node> {
    match turns {
        0 => Vec::new(),
        1 => body,
        _ => vec![Node::Repeat(turns as u32, body)],
    }
}

/// The nodes of `items`, with a loop for each run of equal ones.
pub(super) fn runs<T: PartialEq>(items: &[T], nodes: impl Fn(&T) -> Vec<Node>) -> Vec<Node> {
    items.chunk_by(T::eq).flat_map(|run| repeat(run.len(), nodes(&run[0]))).collect()
}

/// The nodes of `items`, with a loop for each pattern that repeats. `nodes` writes one pattern.
pub(super) fn patterns<T: PartialEq>(
    mut items: &[T],
    nodes: impl Fn(&[T]) -> Vec<Node>,
) -> Vec<Node> {
    let mut all = Vec::new();
    while !items.is_empty() {
        let turns = |period| {
            items.chunks_exact(period).take_while(|turn| *turn == &items[..period]).count()
        };
        let periods = (1..=MAX_PERIOD.min(items.len() / 2)).rev();
        let loops = periods.map(|period| (period, turns(period))).filter(|&(_, turns)| turns > 1);
        let (period, turns) = loops.max_by_key(|(period, turns)| period * turns).unwrap_or((1, 1));
        all.extend(repeat(turns, nodes(&items[..period])));
        items = &items[period * turns..];
    }
    all
}
