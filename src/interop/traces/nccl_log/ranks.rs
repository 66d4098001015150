//! Numbers the GPUs of a log, and joins their handles into communicators.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use indexmap::{IndexMap, IndexSet};

use super::log::{Call, Handle, Log};
use crate::scenario::{Error, limits};

/// A process and one of its devices.
type Gpu = (usize, u32);

pub(super) struct Communicator {
    pub size: u32,
    /// By rank in the communicator, the rank in the job, for those that are known.
    pub members: BTreeMap<u32, u32>,
}

pub(super) struct Ranks<'a> {
    pub log: &'a Log,
    pub count: u32,
    pub gpus_per_host: Option<u32>,
    /// The calls of each rank that has any.
    pub calls: BTreeMap<u32, Vec<&'a Call>>,
    pub communicators: Vec<Communicator>,
    /// By handle, an index into `communicators`.
    pub communicator_of: Vec<usize>,
    /// By handle, its rank in the job.
    rank_of: Vec<u32>,
}

impl<'a> Ranks<'a> {
    pub fn new(log: &'a Log, gpus: Option<u32>, notes: &mut Vec<String>) -> Result<Self, Error> {
        let largest = log.handles.iter().map(|handle| handle.size).max().unwrap_or(0);
        let gpu_of = gpus_of_handles(log, largest);
        let seen = IndexSet::<Gpu>::from_iter(gpu_of.iter().copied());
        let least = largest.max(seen.len() as u32);
        let count = gpus.unwrap_or(least);
        if count < least || u64::from(count) > limits::TRACE_RANKS {
            let cause = format!("the job has {count} ranks, and the logs show {least}");
            let remedy = format!(
                "a trace needs all that they show, up to the limit of {}",
                limits::TRACE_RANKS
            );
            return Err(Error::new("", cause, remedy));
        }
        let numbers = number(log, &gpu_of, count, notes)?;
        let rank_of = Vec::from_iter(gpu_of.iter().map(|gpu| numbers[gpu]));
        let mut calls = BTreeMap::<_, Vec<_>>::new();
        log.calls.iter().for_each(|call| calls.entry(rank_of[call.handle]).or_default().push(call));
        let mut ranks = Self {
            log,
            count,
            gpus_per_host: None,
            calls,
            communicators: Vec::new(),
            communicator_of: Vec::new(),
            rank_of,
        };
        ranks.join()?;
        ranks.gpus_per_host = ranks.find_gpus_per_host(notes);
        Ok(ranks)
    }

    /// Why the logs cannot give each rank its own calls, if they cannot.
    pub fn why_incomplete(&self) -> Option<String> {
        if self.calls.len() < self.count as usize {
            return Some(format!("the logs have the calls of only {}", self.calls.len()));
        }
        let is_partial = |call: &&Call| {
            let communicator = &self.communicators[self.communicator_of[call.handle]];
            communicator.members.len() < communicator.size as usize
        };
        self.log.calls.iter().find(is_partial).map(|call| {
            format!(
                "no `Init COMPLETE` lines with a commId give all ranks of the communicator at {}",
                self.log.name(call.place)
            )
        })
    }

    /// A handle's rank in its communicator, if that is known.
    pub fn position(&self, index: usize) -> Option<u32> {
        let handle = &self.log.handles[index];
        handle.rank.or((handle.size == self.count).then_some(self.rank_of[index]))
    }

    fn join(&mut self) -> Result<(), Error> {
        let mut indices = HashMap::new();
        let mut unnamed = HashMap::<u32, usize>::new();
        for (index, handle) in self.log.handles.iter().enumerate() {
            let rank = self.rank_of[index];
            // All ranks make their communicators of the whole job in one order.
            let key = match &handle.id {
                Some(id) => (id.as_str(), 0),
                None if handle.size == self.count => {
                    ("all", *unnamed.entry(rank).and_modify(|count| *count += 1).or_default())
                }
                None => ("alone", index),
            };
            let own = *indices.entry((key, handle.size)).or_insert_with(|| {
                self.communicators
                    .push(Communicator { size: handle.size, members: BTreeMap::new() });
                self.communicators.len() - 1
            });
            self.communicator_of.push(own);
            if let Some(position) = self.position(index)
                && self.communicators[own].members.insert(position, rank).is_some()
            {
                let cause = format!("rank {position} of this communicator is set up a second time");
                return Err(self.log.error(
                    handle.place,
                    cause,
                    "give the logs of one run, each once",
                ));
            }
        }
        Ok(())
    }

    fn find_gpus_per_host(&self, notes: &mut Vec<String>) -> Option<u32> {
        let handles = &self.log.handles;
        let host = |handle: &Handle| &self.log.processes[handle.process].0;
        let hosts = BTreeMap::from_iter(self.rank_of.iter().copied().zip(handles.iter().map(host)));
        if hosts.len() < self.count as usize {
            return handles
                .iter()
                .filter(|handle| handle.size == self.count)
                .find_map(|handle| handle.local_ranks);
        }
        let hosts = Vec::from_iter(hosts.into_values());
        let runs = Vec::from_iter(hosts.chunk_by(|a, b| a == b).map(<[_]>::len));
        let distinct = BTreeSet::from_iter(&hosts).len();
        if runs.len() > distinct || runs.iter().any(|&run| run != runs[0]) {
            notes.push(
                "the job's hosts did not hold equal runs of ranks, as the scenario's do".into(),
            );
        }
        Some(hosts.len().div_ceil(distinct) as u32)
    }
}

/// A process that drives several GPUs may log all their calls under one device, so there a rank in
/// the largest communicator tells them apart.
fn gpus_of_handles(log: &Log, largest: u32) -> Vec<Gpu> {
    let rank =
        |handle: &Handle| handle.rank.filter(|_| !handle.is_announced && handle.size == largest);
    let mut ranks = HashMap::<usize, BTreeSet<u32>>::new();
    for handle in &log.handles {
        ranks.entry(handle.process).or_default().extend(rank(handle));
    }
    let gpu = |handle: &Handle| {
        let has_several = ranks[&handle.process].len() > 1;
        (handle.process, rank(handle).filter(|_| has_several).unwrap_or(handle.device))
    };
    log.handles.iter().map(gpu).collect()
}

/// Each GPU's rank in the first communicator of the whole job, or else its place by host and device.
fn number(
    log: &Log,
    gpu_of: &[Gpu],
    count: u32,
    notes: &mut Vec<String>,
) -> Result<IndexMap<Gpu, u32>, Error> {
    let mut numbers = IndexMap::new();
    let mut taken = HashMap::new();
    let largest = log.handles.iter().map(|handle| handle.size).max().unwrap_or(0);
    // More GPUs than the largest communicator has are one job only if smaller ones join them.
    let is_whole = largest == count || log.handles.iter().all(|handle| handle.size == largest);
    for (handle, &gpu) in log.handles.iter().zip(gpu_of) {
        let Some(rank) = handle.rank.filter(|_| is_whole && handle.size == largest) else {
            continue;
        };
        if numbers.contains_key(&gpu) {
            continue;
        }
        if let Some(other) = taken.insert(rank, handle.place) {
            let cause = format!(
                "this GPU and the one at {} are both rank {rank} of {largest}",
                log.name(other)
            );
            return Err(log.error(handle.place, cause, "give the logs of one run"));
        }
        numbers.insert(gpu, rank);
    }
    let mut rest = Vec::from_iter(gpu_of.iter().filter(|gpu| !numbers.contains_key(*gpu)));
    rest.sort_by_key(|(process, device)| {
        let (host, id) = &log.processes[*process];
        (host.len(), host, *device, *id)
    });
    rest.dedup();
    if !rest.is_empty() {
        notes.push(format!(
            "numbered {} GPUs by host and device, since no `Init COMPLETE` line gives their ranks among {count}; --gpus gives the job's size",
            rest.len()
        ));
    }
    numbers
        .extend(rest.into_iter().copied().zip((0..count).filter(|rank| !taken.contains_key(rank))));
    Ok(numbers)
}
