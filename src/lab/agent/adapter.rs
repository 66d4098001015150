//! A host's queue pairs for one repeat, on its real NICs.

use std::rc::Rc;

use super::executor::Wire;
use super::preflight::Nic;
use super::sender::queue_size;
use crate::lab::layout::Layout;
use crate::lab::verbs::{Completion, Endpoint, Fault, Queues, Region, Request};
use crate::scenario::Error;
use crate::topology::NodeId;
use crate::topology::hash::{self, Purpose};
use crate::units::Bytes;

/// When data is verified, each line sends from its own place among so many, so that it differs.
const PLACES: usize = 512;

pub(super) struct Adapter {
    layout: Rc<Layout>,
    queues: Vec<Queues>,
    ends: Vec<End>,
}

struct End {
    line: usize,
    side: usize,
    nic: usize,
    pair: usize,
}

/// The byte that a host sends from an offset. It is never 0, which is what a receiver starts with.
fn pattern(host: NodeId, offset: usize) -> u8 {
    hash::mix(host.into(), Purpose::Workload, &[offset as u64]) as u8 | 1
}

impl Adapter {
    pub fn new(
        layout: &Rc<Layout>,
        host: NodeId,
        nics: &[Nic],
    ) -> Result<(Self, Vec<Endpoint>), Error> {
        let ends = Vec::from_iter(
            layout
                .ends_of(host)
                .map(|(line, side)| (line, side, usize::from(layout.lines[line].ends[side].1))),
        );
        // A buffer holds what is sent, and after it what is received: all in one place, unless it is to be verified.
        let largest =
            ends.iter().map(|&(line, ..)| layout.lines[line].largest as usize).max().unwrap_or(0);
        let source = (largest + if layout.verify { PLACES } else { 0 }).next_multiple_of(4096);
        let mut sizes = vec![source + largest.max(1); nics.len()];
        let mut entries = vec![1; nics.len()];
        let regions = Vec::from_iter(ends.iter().map(|&(index, side, nic)| {
            let line = &layout.lines[index];
            entries[nic] += queue_size(line.sends[side]) + queue_size(line.receives[side]);
            let offset = match (side, layout.verify) {
                (0, verify) => usize::from(verify) * (index % PLACES),
                (_, false) => source,
                (_, true) => {
                    sizes[nic] += line.largest as usize;
                    sizes[nic] - line.largest as usize
                }
            };
            Region { offset, bytes: line.largest }
        }));
        check_memlock(sizes.iter().sum())?;
        let mut adapter = Self { layout: Rc::clone(layout), queues: Vec::new(), ends: Vec::new() };
        for ((nic, size), entries) in nics.iter().zip(sizes).zip(entries) {
            if entries > nic.facts.most_completions {
                let cause = format!(
                    "{} has room for {} completions, and the scenario needs {entries}",
                    nic.choice.device, nic.facts.most_completions
                );
                return Err(Error::new("", cause, "use fewer queue pairs"));
            }
            let contents = Vec::from_iter(
                (0..size).map(|offset| if offset < source { pattern(host, offset) } else { 0 }),
            );
            let queues = Queues::new(
                &nic.device,
                nic.choice.port,
                (nic.gid.index, nic.gid.address),
                nic.facts.most_reads,
                &contents,
                entries,
            );
            adapter.queues.push(queues.map_err(out_of_memory)?);
        }
        let mut endpoints = Vec::new();
        for (tag, ((line, side, nic), region)) in (0..).zip(ends.into_iter().zip(regions)) {
            let sizes =
                [layout.lines[line].sends[side], layout.lines[line].receives[side]].map(queue_size);
            let (pair, endpoint) =
                adapter.queues[nic].add(tag, region, sizes).map_err(out_of_memory)?;
            adapter.ends.push(End { line, side, nic, pair });
            endpoints.push(endpoint);
        }
        Ok((adapter, endpoints))
    }

    pub fn connect(&mut self, peers: &[Endpoint], progress: impl Fn()) -> Result<(), Error> {
        for (&End { line, nic, pair, .. }, &peer) in self.ends.iter().zip(peers) {
            self.queues[nic].connect(pair, peer, self.layout.lines[line].path).map_err(|fault| {
                let cause = format!("{} cannot reach {}: {fault}", self.layout.describe(line), peer.gid.to_canonical());
                Error::new("", cause, "check the route to it, and that `address` or `gid_index` chooses the fabric's network at both ends")
            })?;
            progress();
        }
        Ok(())
    }

    /// Checks the bytes that each end has received, both their number and their values.
    pub fn verify(&self, received_bytes: impl Fn(usize) -> u64) -> Result<(), Error> {
        for (index, end) in self.ends.iter().enumerate().filter(|(_, end)| end.side == 1) {
            let (line, Some(connection)) =
                (&self.layout.lines[end.line], self.layout.connection(end.line))
            else {
                continue;
            };
            let mut contents = self.queues[end.nic].contents(end.pair).enumerate();
            let wrong = contents.find(|&(offset, byte)| {
                byte != pattern(line.ends[0].0, end.line % PLACES + offset)
            });
            let what = match wrong {
                Some((offset, _)) => format!("delivered a wrong byte at offset {offset}"),
                None if connection.is_read() || received_bytes(index) == line.bytes => continue,
                None => format!("delivered {} of its {} bytes", received_bytes(index), line.bytes),
            };
            return Err(Error::new(
                "",
                format!("{} {what}", self.layout.describe(end.line)),
                "suspect the NICs and their drivers",
            ));
        }
        Ok(())
    }
}

const MEMLOCK: &str = "raise `ulimit -l` there (memlock in limits.conf, or LimitMEMLOCK of sshd or slurmd), or lower `buffer` in the lab file";

#[cfg(unix)]
fn check_memlock(bytes: usize) -> Result<(), Error> {
    use rustix::process::{Resource, geteuid, getrlimit};
    match getrlimit(Resource::Memlock).current {
        Some(limit) if limit < bytes as u64 && !geteuid().is_root() => {
            let [needed, limit] = [bytes as u64, limit].map(|bytes| Bytes::new(bytes).rounded());
            Err(Error::new(
                "",
                format!("it must lock {needed} of memory, and memlock allows {limit}"),
                MEMLOCK,
            ))
        }
        _ => Ok(()),
    }
}

#[cfg(not(unix))]
fn check_memlock(_: usize) -> Result<(), Error> {
    Ok(())
}

/// Queues are locked in memory too, and their size is the driver's secret.
fn out_of_memory(fault: Fault) -> Error {
    Error::new("", fault, MEMLOCK)
}

fn broken(fault: Fault) -> Error {
    Error::new("", fault, "look at dmesg there")
}

impl Wire for Adapter {
    fn post(&mut self, end: usize, requests: &[Request]) -> Result<(), Error> {
        self.queues[self.ends[end].nic].post(self.ends[end].pair, requests).map_err(broken)
    }

    fn offer(&mut self, end: usize, receives: usize) -> Result<(), Error> {
        self.queues[self.ends[end].nic].offer(self.ends[end].pair, receives).map_err(broken)
    }

    fn poll(&mut self, found: &mut Vec<Completion>) -> Result<(), Error> {
        self.queues.iter_mut().try_for_each(|queues| queues.poll(found)).map_err(broken)
    }
}
