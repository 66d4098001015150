//! Writes a trace's file, with a line for each partition, operation and node.

use serde_json::{Value, json};

use super::operation::Communication;
use crate::scenario::VERSION;
use crate::traffic::graph::{JobGraph, Node, Started};
use crate::units::Bytes;

/// The text of a graph that an importer has built.
pub(crate) fn text(graph: &JobGraph) -> String {
    let entry = |key: &str, value: Value| format!("{}: {value}", Value::from(key));
    let partitions = graph.partitions.iter().map(|each| entry(&each.name, json!(each.groups)));
    let mut names = vec![String::new(); graph.operations.len()];
    let mut operations = Vec::new();
    for (id, operation) in graph.operations.iter().enumerate() {
        let Some(Communication { kind, over, size }) = Communication::of(graph, id as u32) else {
            continue;
        };
        let over = &graph.partitions[over as usize].name;
        names[id] = format!("{} {}", operation.label, Bytes::new(size));
        operations.push(entry(&names[id], json!({ "kind": kind, "over": over, "size": size })));
    }
    let mut ranks = vec![Vec::new(); graph.graphs.len()];
    (0..).zip(&graph.graph_of).for_each(|(rank, &index)| ranks[index as usize].push(rank));
    let graphs = graph.graphs.iter().zip(ranks).map(|(nodes, ranks)| {
        format!(r#"{{"ranks":"{}","nodes":[{}]}}"#, ranges(&ranks), list(nodes, &names, 2))
    });
    let keys = [
        entry("version", VERSION.into()),
        entry("title", graph.title.as_str().into()),
        entry("ranks", graph.graph_of.len().into()),
        format!(r#""partitions": {{{}}}"#, lines(partitions, 1)),
        format!(r#""operations": {{{}}}"#, lines(operations, 1)),
        format!(r#""graphs": [{}]"#, lines(graphs, 1)),
    ];
    format!("{{{}}}\n", lines(keys, 0))
}

/// What stands between brackets at this depth.
fn lines(items: impl IntoIterator<Item = String>, depth: usize) -> String {
    let indent = "  ".repeat(depth);
    let lines = Vec::from_iter(items.into_iter().map(|item| format!("\n  {indent}{item}")));
    format!("{}\n{indent}", lines.join(","))
}

/// Rising ranks as `0-3,7`.
pub(crate) fn ranges(ranks: &[u32]) -> String {
    let runs = ranks.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    Vec::from_iter(runs).join(",")
}

fn list(nodes: &[Node], names: &[String], depth: usize) -> String {
    let name = |operation: &u32| &names[*operation as usize];
    let started = |Started { operation, back }: &Started| match back {
        0 => json!({ "operation": name(operation) }),
        _ => json!({ "operation": name(operation), "back": back }),
    };
    let line = |node: &Node| {
        let value = match node {
            Node::Compute(_, time) => json!({ "compute": time }),
            Node::Call(operation) => json!({ "call": name(operation) }),
            Node::Start { operation, after } if after.is_empty() => {
                json!({ "start": { "operation": name(operation) } })
            }
            Node::Start { operation, after } => {
                let after = Vec::from_iter(after.iter().map(started));
                json!({ "start": { "operation": name(operation), "after": after } })
            }
            Node::Post(operation) => json!({ "post": name(operation) }),
            Node::Wait(each) => json!({ "wait": started(each) }),
            Node::WaitAll => json!("wait_all"),
            Node::Repeat(turns, body) => {
                let body = list(body, names, depth + 1);
                return format!(r#"{{"repeat":{{"turns":{turns},"nodes":[{body}]}}}}"#);
            }
            Node::Every(..) => unreachable!("a trace is one iteration"),
        };
        value.to_string()
    };
    lines(nodes.iter().map(line), depth)
}
