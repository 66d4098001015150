//! Builds a job's graph from each rank's calls.

use std::mem::{Discriminant, discriminant};
use std::ops::Range;

use indexmap::{IndexMap, IndexSet};

use super::fold::folded;
use crate::scenario::workload::collective::Pattern;
use crate::scenario::{Error, limits};
use crate::traffic::graph::{JobGraph, Node, OperationId, PartitionId};
use crate::traffic::trace::{self, COMPUTE, Communication, Kind};
use crate::units::Time;

/// A communicator. Those of one partition share their operations, and so compare equal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Group(PartitionId);

pub(crate) struct TraceBuilder {
    graph: JobGraph,
    /// By name, id and ranks.
    groups: IndexMap<(String, String, Vec<u32>), Group>,
    /// By name, the partitions of collectives, each with the ranks that it has so far.
    partitions: IndexMap<String, Vec<(PartitionId, IndexSet<u32>)>>,
    /// By name and the distance from sender to receiver, each with its senders so far.
    transfers: IndexMap<(String, i64), (PartitionId, IndexSet<u32>)>,
    partition_names: IndexSet<String>,
    operations: IndexMap<(Discriminant<Kind>, PartitionId, u64), OperationId>,
    /// The distinct lists of nodes, and by rank the one that it has been given.
    lists: IndexSet<Vec<Node>>,
    list_of: Vec<Option<usize>>,
}

impl TraceBuilder {
    pub fn new(ranks: u64) -> Result<Self, Error> {
        if !(1..=limits::TRACE_RANKS).contains(&ranks) {
            let remedy = format!("the limit for a trace is from 1 to {}", limits::TRACE_RANKS);
            return Err(Error::new("", format!("the job has {ranks} ranks"), remedy));
        }
        Ok(Self {
            graph: trace::empty_graph(),
            groups: IndexMap::new(),
            partitions: IndexMap::new(),
            transfers: IndexMap::new(),
            partition_names: IndexSet::new(),
            operations: IndexMap::new(),
            lists: IndexSet::new(),
            list_of: vec![None; ranks as usize],
        })
    }

    /// The communicator of `ranks`, in the first partition called `name` that has none of them.
    /// `id` keeps apart communicators that have the same ranks.
    pub fn group(&mut self, name: &str, id: &str, ranks: &[u32]) -> Result<Group, Error> {
        let key = (name.to_owned(), id.to_owned(), ranks.to_vec());
        if let Some(&group) = self.groups.get(&key) {
            return Ok(group);
        }
        self.check_ranks(&format!("the group `{}`", if id.is_empty() { name } else { id }), ranks)?;
        let is_free = |taken: &IndexSet<u32>| !ranks.iter().any(|rank| taken.contains(rank));
        let named = self.partitions.entry(name.into()).or_default();
        let index = named.iter().position(|(_, taken)| is_free(taken)).unwrap_or(named.len());
        if index == named.len() {
            let partition = self.add_partition(name);
            self.partitions[name].push((partition, IndexSet::new()));
        }
        let (partition, taken) = &mut self.partitions[name][index];
        taken.extend(ranks);
        self.graph.partitions[*partition as usize].groups.push(ranks.to_vec());
        self.groups.insert(key, Group(*partition));
        Ok(Group(*partition))
    }

    /// `size` is the bytes of the whole buffer.
    pub fn collective(&mut self, group: Group, pattern: Pattern, size: u64) -> OperationId {
        self.operation(Communication { kind: pattern.into(), over: group.0, size }, None)
    }

    pub fn send(
        &mut self,
        name: &str,
        from: u32,
        to: u32,
        size: u64,
    ) -> Result<OperationId, Error> {
        let over = self.transfer_partition(name, from, to)?;
        Ok(self.operation(Communication { kind: Kind::Send, over, size }, None))
    }

    pub fn receive(
        &mut self,
        name: &str,
        from: u32,
        to: u32,
        size: u64,
    ) -> Result<OperationId, Error> {
        let over = self.transfer_partition(name, from, to)?;
        let send = self.operation(Communication { kind: Kind::Send, over, size }, None);
        Ok(self.operation(Communication { kind: Kind::Receive, over, size }, Some(send)))
    }

    pub fn compute(&self, time: Time) -> Node {
        Node::Compute(COMPUTE, time)
    }

    /// Gives a rank its nodes. A rank that is given none does nothing.
    pub fn set_rank(&mut self, rank: u32, nodes: Vec<Node>) {
        self.set_ranks(rank..rank + 1, nodes);
    }

    pub fn set_ranks(&mut self, ranks: Range<u32>, nodes: Vec<Node>) {
        let list = self.lists.insert_full(folded(nodes)).0;
        ranks.for_each(|rank| self.list_of[rank as usize] = Some(list));
    }

    /// Gives `rank` the nodes that `like` has been given.
    pub fn copy_rank(&mut self, like: u32, rank: u32) {
        self.list_of[rank as usize] = self.list_of[like as usize];
    }

    /// The partition that an operation runs over, and whether it is the receiving end there.
    pub fn stream(&self, operation: OperationId) -> (PartitionId, bool) {
        self.graph.stream(operation).expect("the builder's operations communicate")
    }

    pub fn finish(mut self, title: &str) -> JobGraph {
        for list in self.list_of {
            let list = list.unwrap_or_else(|| self.lists.insert_full(Vec::new()).0);
            self.graph.graph_of.push(list as u32);
        }
        JobGraph { title: title.into(), graphs: self.lists.into_iter().collect(), ..self.graph }
    }

    fn check_ranks(&self, subject: &str, ranks: &[u32]) -> Result<(), Error> {
        let count = self.list_of.len();
        let mut seen = IndexSet::new();
        let cause = match ranks.iter().find(|&&rank| rank as usize >= count || !seen.insert(rank)) {
            None => return Ok(()),
            Some(rank) if seen.contains(rank) => format!("{subject} has rank {rank} twice"),
            Some(rank) => format!("{subject} has rank {rank}, but the job has {count} ranks"),
        };
        Err(Error::new(
            "",
            cause,
            "check that the files are all of one job, and that none is missing",
        ))
    }

    /// Numbers a name that is taken, since the file tells partitions by their names.
    fn add_partition(&mut self, name: &str) -> PartitionId {
        let mut unique = name.to_owned();
        let mut number = 1;
        while !self.partition_names.insert(unique.clone()) {
            number += 1;
            unique = format!("{name} {number}");
        }
        self.graph.add_partition(&unique, Vec::new())
    }

    /// Transfers over one distance share a partition: in it no rank sends or receives twice.
    fn transfer_partition(&mut self, name: &str, from: u32, to: u32) -> Result<PartitionId, Error> {
        self.check_ranks("a send", &[from, to])?;
        let key = (name.to_owned(), i64::from(to) - i64::from(from));
        if !self.transfers.contains_key(&key) {
            let partition = self.add_partition(&format!("{name} {:+}", key.1));
            self.transfers.insert(key.clone(), (partition, IndexSet::new()));
        }
        let (partition, senders) = &mut self.transfers[&key];
        if senders.insert(from) {
            self.graph.partitions[*partition as usize].groups.push(vec![from, to]);
        }
        Ok(*partition)
    }

    fn operation(&mut self, operation: Communication, send: Option<OperationId>) -> OperationId {
        let key = (discriminant(&operation.kind), operation.over, operation.size);
        let add = || trace::add_operation(&mut self.graph, operation, send);
        *self.operations.entry(key).or_insert_with(add)
    }
}

/// A name for a group that has none, which groups of the same shape share.
pub(crate) fn group_name(ranks: &[u32], all_ranks: u64) -> String {
    let mut sorted = ranks.to_vec();
    sorted.sort_unstable();
    let strides = IndexSet::<u32>::from_iter(sorted.windows(2).map(|pair| pair[1] - pair[0]));
    match (ranks.len(), strides.first()) {
        (count, _) if count as u64 == all_ranks => "all".into(),
        (count, Some(stride)) if strides.len() == 1 => format!("{count} ranks {stride} apart"),
        (count, _) => format!("{count} ranks"),
    }
}
