//! Reads a trace's file.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};

use super::operation::{COMPUTE, Communication, Kind, add_operation, empty_graph};
use crate::scenario::values::{Int, RunTime};
use crate::scenario::{Error, Numbers, check_version, closest, limits};
use crate::traffic::graph::{JobGraph, Node, OperationId, Started};
use crate::units::Bytes;

#[derive(Deserialize)]
struct Header {
    version: Value,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "version")]
    _version: Value,
    #[serde(default)]
    title: String,
    ranks: Int<1, { limits::TRACE_RANKS }>,
    partitions: IndexMap<String, Vec<Vec<u32>>>,
    operations: IndexMap<String, StoredOperation>,
    graphs: Vec<StoredGraph>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredOperation {
    kind: Kind,
    over: String,
    size: Bytes,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredGraph {
    ranks: Numbers,
    nodes: Vec<StoredNode>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum StoredNode {
    Compute(RunTime),
    Call(String),
    Start {
        operation: String,
        #[serde(default)]
        after: Vec<StoredStarted>,
    },
    Post(String),
    Wait(StoredStarted),
    WaitAll,
    Repeat {
        turns: u32,
        nodes: Vec<StoredNode>,
    },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredStarted {
    operation: String,
    #[serde(default)]
    back: u32,
}

pub(super) fn read(text: &str) -> Result<JobGraph, Error> {
    let malformed = |fault: serde_json::Error| {
        let cause = format!("not a whole trace of rocelab's: {fault}");
        Error::new("", cause, "`rocelab import` of chakra, aicb or nccl-log writes one")
    };
    let Header { version } = serde_json::from_str(text).map_err(malformed)?;
    check_version(&json!({ "version": version }))?;
    serde_json::from_str::<File>(text).map_err(malformed)?.into_graph()
}

fn unknown<'a>(what: &str, name: &str, known: impl Iterator<Item = &'a str>) -> Error {
    let remedy = match closest(name, known) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("add it to `{what}s`"),
    };
    Error::new("", format!("there is no {what} `{name}`"), remedy)
}

impl File {
    fn into_graph(self) -> Result<JobGraph, Error> {
        let mut graph = empty_graph();
        for (name, groups) in &self.partitions {
            graph.add_partition(name, groups.clone());
        }
        let operations = self.add_operations(&mut graph)?;
        for (index, stored) in self.graphs.iter().enumerate() {
            let nodes = operations.nodes(&stored.nodes);
            graph.graphs.push(nodes.map_err(|error| error.under(format!("graphs[{index}]")))?);
        }
        graph.graph_of = self.graph_of()?;
        graph.title = self.title;
        Ok(graph)
    }

    fn add_operations(&self, graph: &mut JobGraph) -> Result<Operations<'_>, Error> {
        let mut ids = IndexMap::new();
        let mut sends = IndexMap::new();
        let mut stored = Vec::from_iter(&self.operations);
        stored.sort_by_key(|(_, operation)| operation.kind == Kind::Receive);
        for (name, &StoredOperation { kind, ref over, size }) in stored {
            let here = |error: Error| error.under(format!("operations.{name}"));
            let partitions = self.partitions.keys().map(String::as_str);
            let index = self.partitions.get_index_of(over);
            let index = index.ok_or_else(|| here(unknown("partition", over, partitions)))?;
            let operation = Communication { kind, over: index as u32, size: size.get() };
            let send = sends.get(&(index, size.get())).copied();
            let fault = match (kind, send) {
                (Kind::Receive, None) => Some("no send has its `over` and `size`"),
                (Kind::Send, Some(_)) => Some("another send has its `over` and `size`"),
                _ => None,
            };
            if let Some(cause) = fault {
                return Err(here(Error::new("", cause, "give each receive one send")));
            }
            let id = add_operation(graph, operation, send);
            if kind == Kind::Send {
                sends.insert((index, size.get()), id);
            }
            ids.insert(name.as_str(), id);
        }
        Ok(Operations(ids))
    }

    fn graph_of(&self) -> Result<Vec<u32>, Error> {
        let refuse = |rank, fault| {
            let remedy = format!("give each rank from 0 to {} one graph", self.ranks.0 - 1);
            Error::new("graphs", format!("rank {rank} {fault}"), remedy)
        };
        let mut graph_of = vec![None; self.ranks.0 as usize];
        for (index, stored) in self.graphs.iter().enumerate() {
            for rank in stored.ranks.iter() {
                let slot = graph_of.get_mut(rank as usize);
                let slot = slot.ok_or_else(|| refuse(rank, "is past the last"))?;
                if slot.replace(index as u32).is_some() {
                    return Err(refuse(rank, "has two graphs"));
                }
            }
        }
        let graphs = (0..).zip(graph_of);
        graphs.map(|(rank, graph)| graph.ok_or_else(|| refuse(rank, "has no graph"))).collect()
    }
}

/// The operations by name.
struct Operations<'a>(IndexMap<&'a str, OperationId>);

impl Operations<'_> {
    fn id(&self, name: &str) -> Result<OperationId, Error> {
        self.0.get(name).copied().ok_or_else(|| unknown("operation", name, self.0.keys().copied()))
    }

    fn started(&self, stored: &StoredStarted) -> Result<Started, Error> {
        Ok(Started { operation: self.id(&stored.operation)?, back: stored.back })
    }

    fn nodes(&self, stored: &[StoredNode]) -> Result<Vec<Node>, Error> {
        let node = |(index, node)| self.node(node).map_err(|e| e.under(format!("nodes[{index}]")));
        stored.iter().enumerate().map(node).collect()
    }

    fn node(&self, stored: &StoredNode) -> Result<Node, Error> {
        Ok(match stored {
            StoredNode::Compute(time) => Node::Compute(COMPUTE, time.0),
            StoredNode::Call(name) => Node::Call(self.id(name)?),
            StoredNode::Start { operation, after } => Node::Start {
                operation: self.id(operation)?,
                after: after.iter().map(|each| self.started(each)).collect::<Result<_, _>>()?,
            },
            StoredNode::Post(name) => Node::Post(self.id(name)?),
            StoredNode::Wait(started) => Node::Wait(self.started(started)?),
            StoredNode::WaitAll => Node::WaitAll,
            StoredNode::Repeat { turns, nodes } => Node::Repeat(*turns, self.nodes(nodes)?),
        })
    }
}
