//! What each node stands for: compute, one rank's part in some communication, or nothing.

use indexmap::{IndexMap, IndexSet};

use super::groups::Groups;
use super::proto;
use super::read::{Comm, Producer, RankFile, Record};
use crate::interop::traces::group_name;
use crate::scenario::workload::collective::Pattern;
use crate::scenario::{Error, limits};
use crate::units::Time;

/// PyTorch's barrier is an AllReduce of one number.
const BARRIER_BYTES: u64 = 4;
const LARGEST_BUFFER: u64 = 1 << 44;
/// The name of the groups of sends and receives.
pub(super) const PEER: &str = "peer";
const EMPTY: &str = "left out collectives of no bytes";
const BY_OPERATIONS: &str = "timed compute that has no duration by its `num_ops` and --tflops";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Task {
    /// Takes no time, and passes its dependencies on.
    Nothing,
    Compute(Time),
    /// `size` is the bytes of the whole buffer.
    Communicate {
        series: Series,
        size: u64,
    },
}

/// The nodes among which those of different ranks are matched.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Series {
    /// `communicator` is an index into [`Classifier::communicators`].
    Collective {
        communicator: usize,
        pattern: Pattern,
    },
    Transfer {
        from: u32,
        to: u32,
        tag: u64,
    },
}

impl Series {
    /// What the totals call its group.
    pub fn name(self, communicators: &IndexSet<Communicator>) -> &str {
        match self {
            Self::Collective { communicator, .. } => &communicators[communicator].name,
            Self::Transfer { .. } => PEER,
        }
    }
}

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Communicator {
    pub name: String,
    pub id: String,
    pub ranks: Vec<u32>,
}

/// Nodes that a note counts.
pub(super) struct Tally {
    pub count: u64,
    pub first: String,
}

pub(super) struct Classifier<'a> {
    pub groups: &'a Groups,
    pub ranks: u32,
    /// The bytes for each unit of `comm_size`.
    pub unit: u64,
    pub tflops: f64,
    pub communicators: IndexSet<Communicator>,
    /// By what the note says of them.
    pub tallies: IndexMap<&'static str, Tally>,
}

/// A task, and the note that counts its node, if any does.
type Noted = (Task, Option<&'static str>);

fn left_out(note: &'static str) -> Result<Noted, Error> {
    Ok((Task::Nothing, Some(note)))
}

impl Classifier<'_> {
    pub fn tasks(&mut self, rank: u32, file: &RankFile) -> Result<Vec<Task>, Error> {
        let mut known = IndexMap::new();
        let mut tasks = Vec::new();
        let mut compute = Time::ZERO;
        for node in &file.nodes {
            let is_host = node.is_cpu_op && file.producer == Producer::PyTorch;
            let noted = match (node.node_type, &node.comm) {
                (_, Some(comm)) if is_host || node.is_cpu_op && comm.size.is_none() => {
                    left_out("left out the CPU's wrappers of communication, whose kernels count")
                }
                (proto::COLLECTIVE, Some(comm)) => self.collective(rank, comm, &mut known),
                (_, Some(comm)) => self.transfer(rank, node.node_type == proto::SEND, comm),
                (proto::COMPUTE, _) if is_host => {
                    left_out("left out CPU operators, so that kernels follow each other at once")
                }
                (proto::COMPUTE, _) => Ok(self.compute(node)),
                (proto::METADATA, _) => Ok((Task::Nothing, None)),
                (proto::LOAD | proto::STORE, _) => {
                    left_out("not modelled: memory loads and stores")
                }
                _ => left_out("not modelled: nodes of an invalid or unknown type"),
            };
            let at_node = |cause: &str, remedy: &str| {
                Error::new("", format!("{} {cause}", file.place(node)), remedy)
            };
            let (task, note) = noted.map_err(|error| at_node(&error.0.cause, error.remedy()))?;
            if let Task::Compute(time) = task {
                if time > limits::RUN_TIME - compute {
                    let cause = format!("takes its rank over the limit of {}", limits::RUN_TIME);
                    return Err(at_node(&cause, "check that durations are in microseconds"));
                }
                compute += time;
            }
            if let Some(note) = note {
                let first = || Tally { count: 0, first: file.place(node) };
                self.tallies.entry(note).or_insert_with(first).count += 1;
            }
            tasks.push(task);
        }
        Ok(tasks)
    }

    fn compute(&self, node: &Record) -> Noted {
        // One operation at 1 TFLOPS takes a picosecond.
        let (ps, note) = match (node.duration_us, node.num_ops) {
            (0, 0) => return (Task::Nothing, None),
            (0, ops) => ((ops as f64 / self.tflops).round() as u64, Some(BY_OPERATIONS)),
            (us, _) => (us.saturating_mul(1_000_000), None),
        };
        (Task::Compute(Time::from_ps(ps)), note)
    }

    /// `known` has the communicators that this rank has used, by what its nodes call them.
    fn collective<'a>(
        &mut self,
        rank: u32,
        comm: &'a Comm,
        known: &mut IndexMap<(&'a str, &'a [bool]), usize>,
    ) -> Result<Noted, Error> {
        let (pattern, note) = match comm.comm_type {
            Some(0) => (Pattern::AllReduce, None),
            Some(1) => return left_out("not modelled: Reduce"),
            Some(2) => (Pattern::AllGather, None),
            Some(3) => return left_out("not modelled: Gather"),
            Some(4) => return left_out("not modelled: Scatter"),
            Some(5) => {
                (Pattern::Broadcast, Some("took a group's first rank as a Broadcast's root"))
            }
            Some(6) => (Pattern::AllToAll, None),
            Some(7 | 8) => (Pattern::ReduceScatter, None),
            Some(9) => (Pattern::AllReduce, Some("took a Barrier as an AllReduce of 4 bytes")),
            _ => return left_out("not modelled: collectives with no known `comm_type`"),
        };
        let key = (comm.group.as_str(), &comm.involved_dim[..]);
        if !known.contains_key(&key) {
            known.insert(key, self.communicator(rank, comm)?);
        }
        let communicator = known[&key];
        let members = self.communicators[communicator].ranks.len() as u64;
        let size = match (comm.comm_type, comm.size) {
            _ if members == 1 => return left_out("left out collectives in groups of one rank"),
            (Some(9), _) => BARRIER_BYTES,
            (_, None) => return left_out("not modelled: collectives with no `comm_size`"),
            // A rank may have nothing to give in an all-to-all in which others have.
            (_, Some(0)) if pattern != Pattern::AllToAll => return left_out(EMPTY),
            (_, Some(shard)) if pattern == Pattern::AllGather => self.bytes(shard, members)?,
            (_, Some(size)) => self.bytes(size, 1)?,
        };
        Ok((Task::Communicate { series: Series::Collective { communicator, pattern }, size }, note))
    }

    fn communicator(&mut self, rank: u32, comm: &Comm) -> Result<usize, Error> {
        let members = self.groups.of(comm, rank, self.ranks)?;
        let shape = || group_name(&members.ranks, self.ranks.into());
        let name = members.description.map_or_else(shape, str::to_lowercase);
        let id = if comm.group.is_empty() { "0".into() } else { comm.group.clone() };
        Ok(self.communicators.insert_full(Communicator { name, id, ranks: members.ranks }).0)
    }

    fn transfer(&self, rank: u32, is_send: bool, comm: &Comm) -> Result<Noted, Error> {
        // PyTorch's converter writes no peer, but a group of two leaves no doubt of it.
        let peer =
            comm.peer.or_else(|| match self.groups.of(comm, rank, self.ranks).ok()?.ranks[..] {
                [first, second] => Some(if first == rank { second } else { first }.into()),
                _ => None,
            });
        let (peer, size) = match (peer, comm.size) {
            (None, _) => return left_out("not modelled: sends and receives that name no peer"),
            (_, None) => return left_out("not modelled: sends and receives with no `comm_size`"),
            (Some(peer), _) if peer == u64::from(rank) => {
                return left_out("left out a rank's sends to itself");
            }
            // An empty message still holds its receiver until it is sent.
            (Some(peer), Some(size)) => (peer, self.bytes(size, 1)?.max(1)),
        };
        if peer >= u64::from(self.ranks) {
            let cause = format!("has the peer {peer}, but rank {peer} is missing");
            return Err(Error::new("", cause, "put the file of every rank in the folder"));
        }
        let (from, to) = if is_send { (rank, peer as u32) } else { (peer as u32, rank) };
        Ok((Task::Communicate { series: Series::Transfer { from, to, tag: comm.tag }, size }, None))
    }

    fn bytes(&self, size: u64, times: u64) -> Result<u64, Error> {
        let bytes = size.saturating_mul(self.unit).saturating_mul(times);
        (bytes <= LARGEST_BUFFER).then_some(bytes).ok_or_else(|| {
            let remedy = format!("a buffer has at most {} TiB", LARGEST_BUFFER >> 40);
            Error::new("", format!("has a `comm_size` of {size}, which is over the limit"), remedy)
        })
    }
}
