//! The steps of each pipeline stage, which all its ranks take, and the graph that they make.

use indexmap::IndexMap;

use super::layout::{Layout, Over};
use crate::interop::rows::Row;
use crate::interop::traces::TraceBuilder;
use crate::scenario::values::Int;
use crate::scenario::workload::collective::Pattern;
use crate::scenario::workload::flow_table::may_be_thousands;
use crate::scenario::{Error, limits};
use crate::traffic::graph::{JobGraph, Node};
use crate::units::Time;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    Compute(Time),
    Collective {
        pattern: Pattern,
        over: Over,
        size: u64,
        blocks: bool,
    },
    /// It does not block. A stage that lacks the neighbour skips it, as it does a receive.
    Send(Neighbour, u64),
    Receive(Neighbour, u64),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Neighbour {
    Previous,
    Next,
}

pub(super) struct Stages {
    pub layout: Layout,
    /// A list for each stage, or one for all.
    pub steps: Vec<Vec<Step>>,
}

/// A count or a size, which AICB may write with a fraction of zero.
pub(super) fn whole(row: &Row, column: usize, what: &str) -> Result<u64, Error> {
    if let Some(word) = row.words.get(column).filter(|word| may_be_thousands(word)) {
        let cause = format!("`{word}` is ambiguous: a point may mark decimals or thousands");
        return Err(row.error(cause, "write numbers without grouping"));
    }
    row.get::<Int<0, { u64::MAX }>>(column, what).map(|number| number.0)
}

pub(super) fn check_steps(count: u64) -> Result<(), Error> {
    if count > limits::TRACE_NODES {
        let cause = format!("its stages are over the limit of {} steps", limits::TRACE_NODES);
        return Err(Error::new("", cause, "generate it with fewer micro-batches"));
    }
    Ok(())
}

impl Stages {
    pub fn graph(&self, notes: &mut Vec<String>) -> Result<JobGraph, Error> {
        let layout = self.layout;
        let steps_of = |stage: u32| &self.steps[stage as usize % self.steps.len()];
        check_steps((0..layout.pipeline).map(|stage| steps_of(stage).len() as u64).sum())?;
        let mut builder = TraceBuilder::new(layout.gpus.into())?;
        let mut groups = IndexMap::new();
        let mut left_out = IndexMap::<String, u64>::new();
        let mut has_traffic = false;
        for stage in 0..layout.pipeline {
            let first = stage * layout.ranks_per_stage();
            let mut transfers = IndexMap::new();
            let mut nodes = Vec::new();
            for &step in steps_of(stage) {
                let node = match step {
                    Step::Compute(time) => (time > Time::ZERO).then(|| builder.compute(time)),
                    Step::Collective { over, size, .. } if size == 0 || layout.size(over) == 1 => {
                        let reason = match size {
                            0 => "of no bytes".into(),
                            _ => format!("over `{}`, whose groups have one rank", over.name()),
                        };
                        *left_out.entry(reason).or_default() += u64::from(stage == 0);
                        None
                    }
                    Step::Collective { pattern, over, size, blocks } => {
                        if !groups.contains_key(&over) {
                            for ranks in layout.groups(over) {
                                groups.insert(over, builder.group(over.name(), "", &ranks)?);
                            }
                        }
                        let operation = builder.collective(groups[&over], pattern, size);
                        let in_background = Node::Start { operation, after: Vec::new() };
                        Some(if blocks { Node::Call(operation) } else { in_background })
                    }
                    Step::Send(neighbour, size) | Step::Receive(neighbour, size) => {
                        let key = (matches!(step, Step::Send(..)), neighbour, size);
                        if !transfers.contains_key(&key) {
                            transfers.insert(key, self.transfer(&mut builder, stage, key)?);
                        }
                        transfers[&key].clone()
                    }
                };
                has_traffic |= node.is_some() && !matches!(step, Step::Compute(_));
                nodes.extend(node);
            }
            builder.set_ranks(first..first + layout.ranks_per_stage(), nodes);
        }
        if !has_traffic {
            let remedy = "check the file, or give the groups' sizes with --tensor and --expert";
            return Err(Error::new("", "no row moves data between two GPUs", remedy));
        }
        let left_out = left_out.iter().filter(|(_, count)| **count > 0);
        notes.extend(
            left_out.map(|(reason, count)| format!("left out {count} collectives {reason}")),
        );
        let mut graph = builder.finish(&layout.title());
        // The builder names transfers by their distance, of which stages have only one each way.
        for (sign, name) in [('+', "pipeline"), ('-', "pipeline_backward")] {
            let numbered = format!("pipeline {sign}{}", layout.ranks_per_stage());
            let partitions = graph.partitions.iter_mut().map(|partition| &mut partition.name);
            let labels = graph.operations.iter_mut().map(|operation| &mut operation.label);
            partitions.chain(labels).for_each(|text| *text = text.replace(&numbered, name));
        }
        Ok(graph)
    }

    /// The node by which each rank of a stage sends to, or receives from, its like in another.
    fn transfer(
        &self,
        builder: &mut TraceBuilder,
        stage: u32,
        (is_send, neighbour, size): (bool, Neighbour, u64),
    ) -> Result<Option<Node>, Error> {
        let other = match neighbour {
            Neighbour::Previous => stage.checked_sub(1),
            Neighbour::Next => Some(stage + 1).filter(|&next| next < self.layout.pipeline),
        };
        let Some(other) = other.filter(|_| size > 0) else { return Ok(None) };
        let width = self.layout.ranks_per_stage();
        let mut node = None;
        for place in 0..width {
            let [own, peer] = [stage, other].map(|stage| stage * width + place);
            node = Some(if is_send {
                let operation = builder.send("pipeline", own, peer, size)?;
                Node::Start { operation, after: Vec::new() }
            } else {
                Node::Call(builder.receive("pipeline", peer, own, size)?)
            });
        }
        Ok(node)
    }
}
