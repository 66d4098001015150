//! One rank's compute in a line, with its communication started as early as dependencies allow.

use indexmap::IndexMap;

use crate::traffic::graph::{Node, OperationId, PartitionId, Started};
use crate::traffic::trace::COMPUTE;
use crate::units::Time;

/// A partition, and whether the rank is the receiving end there.
pub(super) type Stream = (PartitionId, bool);

/// What must have ended for a node to have ended.
#[derive(Debug, Clone, Default)]
pub(super) struct Frontier {
    /// So many of the rank's compute steps.
    computes: usize,
    /// These launches, of which each stream has one at most.
    launches: Vec<usize>,
}

struct Launch {
    operation: OperationId,
    stream: Stream,
    /// It is started after so many compute steps.
    computes: usize,
    after: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Timeline {
    /// Each compute step, after the launches that it waits for.
    computes: Vec<(Vec<usize>, Time)>,
    launches: Vec<Launch>,
    /// By stream, the latest launch, and the latest that compute has waited for.
    latest: IndexMap<Stream, usize>,
    waited: IndexMap<Stream, usize>,
}

impl Timeline {
    pub fn join<'a>(&self, frontiers: impl Iterator<Item = &'a Frontier>) -> Frontier {
        let mut all = Frontier::default();
        for frontier in frontiers {
            all.computes = all.computes.max(frontier.computes);
            all.launches.extend(&frontier.launches);
        }
        all.launches.sort_unstable_by_key(|&at| (self.launches[at].stream, std::cmp::Reverse(at)));
        all.launches.dedup_by_key(|at| self.launches[*at].stream);
        all.launches.shrink_to_fit();
        all
    }

    pub fn compute(&mut self, Frontier { mut launches, .. }: Frontier, time: Time) -> Frontier {
        launches.retain(|&at| {
            let stream = self.launches[at].stream;
            let is_new = self.waited.get(&stream).is_none_or(|&waited| waited < at);
            if is_new {
                self.waited.insert(stream, at);
            }
            is_new
        });
        self.computes.push((launches, time));
        Frontier { computes: self.computes.len(), launches: Vec::new() }
    }

    /// Queues an operation behind those that are on its stream already.
    pub fn launch(&mut self, needs: Frontier, operation: OperationId, stream: Stream) -> Frontier {
        let at = self.launches.len();
        let before = self.latest.insert(stream, at).map(|before| self.launches[before].computes);
        let computes = needs.computes.max(before.unwrap_or(0));
        let mut after = needs.launches;
        after.retain(|&other| self.launches[other].stream != stream);
        self.launches.push(Launch { operation, stream, computes, after });
        Frontier { computes, launches: vec![at] }
    }

    pub fn nodes(&self) -> Vec<Node> {
        let mut order = Vec::from_iter(0..self.launches.len());
        order.sort_by_key(|&at| self.launches[at].computes);
        let mut order = order.into_iter().peekable();
        // By operation how many have been started, and by launch how many had been with it.
        let mut counts = IndexMap::<OperationId, u32>::new();
        let mut numbers = vec![0; self.launches.len()];
        let started = |at: usize, counts: &IndexMap<_, u32>, numbers: &[u32]| {
            let operation = self.launches[at].operation;
            Started { operation, back: counts[&operation] - numbers[at] }
        };
        let mut nodes = Vec::new();
        for step in 0..=self.computes.len() {
            while let Some(at) = order.next_if(|&at| self.launches[at].computes == step) {
                let Launch { operation, ref after, .. } = self.launches[at];
                let after = after.iter().map(|&other| started(other, &counts, &numbers)).collect();
                nodes.push(Node::Start { operation, after });
                numbers[at] = *counts.entry(operation).and_modify(|count| *count += 1).or_insert(1);
            }
            if let Some((waits, time)) = self.computes.get(step) {
                nodes.extend(waits.iter().map(|&at| Node::Wait(started(at, &counts, &numbers))));
                nodes.push(Node::Compute(COMPUTE, *time));
            }
        }
        nodes
    }
}
