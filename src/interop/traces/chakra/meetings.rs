//! Matches the nodes of different ranks that are one collective, or a send and its receive.

use indexmap::{IndexMap, IndexSet};

use super::read::RankFile;
use super::tasks::{Communicator, PEER, Series, Task};
use crate::interop::traces::TraceBuilder;
use crate::scenario::Error;
use crate::scenario::workload::collective::Pattern;
use crate::traffic::graph::OperationId;

/// A node, by its rank and its position there.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct At {
    pub rank: usize,
    pub node: usize,
}

impl At {
    pub fn place(self, files: &[RankFile]) -> String {
        files[self.rank].place(&files[self.rank].nodes[self.node])
    }
}

/// One collective, or one send and then its receive.
pub(super) struct Meeting {
    pub parts: Vec<(At, OperationId)>,
    pub is_transfer: bool,
    pub size: u64,
}

/// One rank's nodes of a series, each with its size.
type Calls = Vec<(At, u64)>;

pub(super) struct Matcher<'a> {
    pub files: &'a [RankFile],
    pub communicators: &'a IndexSet<Communicator>,
    pub builder: &'a mut TraceBuilder,
    /// The all-to-alls whose ranks had different sizes.
    pub uneven: u64,
}

impl Matcher<'_> {
    pub fn meetings(&mut self, tasks: &[Vec<Task>]) -> Result<Vec<Meeting>, Error> {
        let mut all = IndexMap::<Series, IndexMap<usize, Calls>>::new();
        for (rank, tasks) in tasks.iter().enumerate() {
            for (node, task) in tasks.iter().enumerate() {
                if let Task::Communicate { series, size } = *task {
                    let calls = all.entry(series).or_default().entry(rank).or_default();
                    calls.push((At { rank, node }, size));
                }
            }
        }
        let mut meetings = Vec::new();
        for (series, mut by_rank) in all {
            let ranks = match series {
                Series::Collective { communicator, .. } => {
                    &self.communicators[communicator].ranks[..]
                }
                Series::Transfer { from, to, .. } => &[from, to],
            };
            // Where one file stands for every rank, it meets no other.
            let ranks = ranks.iter().map(|&rank| rank as usize).filter(|&rank| rank < tasks.len());
            let calls = ranks.map(|rank| (rank, by_rank.swap_remove(&rank).unwrap_or_default()));
            let calls = self.aligned(series, calls.collect())?;
            self.add_meetings(series, &calls, &mut meetings)?;
        }
        Ok(meetings)
    }

    /// Each rank's calls, ordered so that the k-th of each belong together. Calls of one size are
    /// matched in their order, as are all-to-alls whose sizes differ between ranks.
    fn aligned(&self, series: Series, mut calls: Vec<(usize, Calls)>) -> Result<Vec<Calls>, Error> {
        let in_order = Vec::from_iter(calls.iter().map(|(_, calls)| calls.clone()));
        calls.iter_mut().for_each(|(_, calls)| calls.sort_by_key(|&(_, size)| size));
        let Some((at, size, lacking)) =
            calls.windows(2).find_map(|two| unmatched(&two[0], &two[1]))
        else {
            return Ok(calls.into_iter().map(|(_, calls)| calls).collect());
        };
        let (verb, partner) = match series {
            Series::Collective { pattern: Pattern::AllToAll, .. }
                if in_order.iter().all(|calls| calls.len() == in_order[0].len()) =>
            {
                return Ok(in_order);
            }
            Series::Collective { pattern, .. } => ("runs", format!("{pattern:?} in its group")),
            Series::Transfer { from, tag, .. } if from as usize == at.rank => {
                ("sends", format!("receive with the tag {tag}"))
            }
            Series::Transfer { tag, .. } => ("receives", format!("send with the tag {tag}")),
        };
        let cause = format!(
            "{} {verb} {size} bytes and waits for ever, since {} has no such {partner} left",
            at.place(self.files),
            self.files[lacking].name,
        );
        Err(Error::new(
            "",
            cause,
            "check that the files are of one run, and that none is truncated",
        ))
    }

    fn add_meetings(
        &mut self,
        series: Series,
        calls: &[Calls],
        meetings: &mut Vec<Meeting>,
    ) -> Result<(), Error> {
        let nodes = |index: usize| calls.iter().map(move |calls| calls[index].0);
        match series {
            Series::Transfer { from, to, .. } => {
                for (index, &(_, size)) in calls[0].iter().enumerate() {
                    let send = self.builder.send(PEER, from, to, size)?;
                    let receive = self.builder.receive(PEER, from, to, size)?;
                    let parts = nodes(index).zip([send, receive]).collect();
                    meetings.push(Meeting { parts, is_transfer: true, size });
                }
            }
            Series::Collective { communicator, pattern } => {
                let Communicator { name, id, ranks } = &self.communicators[communicator];
                let group = self.builder.group(name, id, ranks)?;
                for (index, &(_, first)) in calls[0].iter().enumerate() {
                    let sizes = calls.iter().map(|calls| calls[index].1);
                    self.uneven += u64::from(sizes.clone().any(|size| size != first));
                    let size = sizes.sum::<u64>().div_ceil(calls.len() as u64).max(1);
                    let operation = self.builder.collective(group, pattern, size);
                    let parts = nodes(index).map(|at| (at, operation)).collect();
                    meetings.push(Meeting { parts, is_transfer: false, size });
                }
            }
        }
        Ok(())
    }
}

/// A call that one of two ranks has and the other lacks, with its size and that other rank. The
/// calls are sorted by size.
fn unmatched(a: &(usize, Calls), b: &(usize, Calls)) -> Option<(At, u64, usize)> {
    let size = |calls: &Calls, index: usize| calls.get(index).map_or(u64::MAX, |call| call.1);
    let index = (0..a.1.len().max(b.1.len())).find(|&at| size(&a.1, at) != size(&b.1, at))?;
    let (having, lacking) = if size(&a.1, index) < size(&b.1, index) { (a, b) } else { (b, a) };
    Some((having.1[index].0, having.1[index].1, lacking.0))
}
