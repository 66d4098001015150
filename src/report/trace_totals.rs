//! What the ranks of an imported trace do, by kind and group.

use indexmap::IndexMap;

use super::layout::{aligned, new_table, sanitized};
use super::numbers::grouped;
use crate::traffic::graph::{JobGraph, Node, uses};
use crate::traffic::trace::{Communication, ranges};
use crate::units::Time;

/// The most sets of like ranks that are shown.
const SHOWN: usize = 4;

pub(crate) fn trace_totals(graph: &JobGraph) -> String {
    let rows = Vec::from_iter(graph.graphs.iter().map(|nodes| rows(graph, nodes)));
    let mut alike = IndexMap::<_, Vec<u32>>::new();
    for (rank, &index) in (0..).zip(&graph.graph_of) {
        alike.entry(&rows[index as usize]).or_default().push(rank);
    }
    let mut text = String::new();
    for (rows, ranks) in alike.iter().take(SHOWN) {
        let nodes = &graph.graphs[graph.graph_of[ranks[0] as usize] as usize];
        let compute = Time::rounded(compute_us(nodes));
        let like = match ranges(&ranks[1..]) {
            others if others.is_empty() => String::new(),
            others if others.len() > 40 => format!(", as do {} other ranks", ranks.len() - 1),
            others => format!(", as {} {others}", if ranks.len() == 2 { "does" } else { "do" }),
        };
        text += &format!("Rank {} computes for {compute}, and runs these{like}:\n", ranks[0]);
        let mut table = new_table(&["kind", "over", "count", "bytes"]);
        table.add_rows(rows.iter().cloned());
        text += &format!("{}\n\n", aligned(table).trim_end());
    }
    if alike.len() > SHOWN {
        text += "Other ranks differ from these; `rocelab describe --rank N` shows any.\n\n";
    }
    text
}

fn rows(graph: &JobGraph, nodes: &[Node]) -> Vec<[String; 4]> {
    let mut totals = IndexMap::<_, (u64, u64)>::new();
    for (operation, uses) in uses(nodes) {
        let Some(Communication { kind, over, size }) = Communication::of(graph, operation) else {
            continue;
        };
        let over = sanitized(&graph.partitions[over as usize].name);
        let (count, bytes) = totals.entry((over, kind.to_string())).or_default();
        *count = count.saturating_add(uses.count);
        *bytes = bytes.saturating_add(size.saturating_mul(uses.count));
    }
    totals.sort_keys();
    let row = |((over, kind), (count, bytes))| [kind, over, grouped(count), grouped(bytes)];
    totals.into_iter().map(row).collect()
}

fn compute_us(nodes: &[Node]) -> f64 {
    let of = |node: &Node| match node {
        Node::Compute(_, time) => time.as_us(),
        Node::Repeat(turns, body) => f64::from(*turns) * compute_us(body),
        _ => 0.0,
    };
    nodes.iter().map(of).fold(0.0, |sum, us| sum + us)
}
