//! Who sends what to whom in each algorithm. Ranks are indices into the communicator.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::Planner;
use super::tree::RELAY_CHUNK;
use crate::scenario::Error;
use crate::scenario::workload::collective::{Algorithm, Pattern};
use crate::topology::Gpu;
use crate::traffic::script::channel::{SLOTS, Sizes, Stage};
use crate::traffic::transfer::share;

/// A ring has two messages under way, as NCCL has two slices in a chunk.
const RING_LEAD: u64 = 2;

/// The steps that a ring takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Laps {
    Reduce,
    Gather,
    Both,
}

impl Planner<'_, '_> {
    pub(super) fn channels(&mut self) -> Result<(), Error> {
        let servers = self.servers();
        let topology = &self.builder.fabric.topology;
        let of_rank = |&rank: &usize| topology.nics_of(self.communicator.gpus[rank]);
        let nics: BTreeSet<_> = servers[0].iter().flat_map(of_rank).collect();
        // In the other algorithms every rank sends by its own NICs anyway.
        let by_turns = self.call.pattern != Pattern::AllToAll
            && matches!(self.call.algorithm, Algorithm::Ring | Algorithm::Tree);
        let auto = if servers.len() == 1 {
            1
        } else if by_turns {
            nics.len()
        } else {
            of_rank(&0).len()
        }
        .clamp(1, 64);
        let channels = self.communicator.tuning.channels.map_or(auto, |given| given as usize);
        let popularity = self.popularity();
        for channel in 0..channels {
            self.strand = 2 * channel as u32;
            let size = share(self.call.size, channels as u64, channel as u64);
            // Each channel enters a server at the GPU of another NIC.
            let mut servers = servers.clone();
            for server in &mut servers {
                let turn = channel * server.len() / nics.len().max(1) % server.len();
                server.rotate_left(turn);
            }
            match (self.call.pattern, self.call.algorithm) {
                (Pattern::AllReduce, Algorithm::Ring) => {
                    self.ring(&servers.concat(), size, Laps::Both)
                }
                (Pattern::AllReduce, Algorithm::Tree) => self.trees(&servers, size),
                (Pattern::AllReduce, Algorithm::HalvingDoubling) => self.halving_doubling(size),
                (Pattern::AllReduce, Algorithm::Hierarchical) => self.hierarchical(size),
                (Pattern::AllGather, _) => self.ring(&servers.concat(), size, Laps::Gather),
                (Pattern::ReduceScatter, _) => self.ring(&servers.concat(), size, Laps::Reduce),
                (Pattern::Broadcast, _) => self.chain(servers.concat(), size),
                (Pattern::AllToAll, _) => self.all_to_all(size, &popularity),
            }?;
        }
        Ok(())
    }

    /// The ranks of each server, cut wherever the order leaves it.
    fn servers(&self) -> Vec<Vec<usize>> {
        let gpus = &self.communicator.gpus;
        let ranks = Vec::from_iter(0..self.communicator.gpus.len());
        ranks.chunk_by(|&a, &b| gpus[a].host == gpus[b].host).map(Vec::from).collect()
    }

    /// The ranks that have each `key`, wherever they stand.
    pub(super) fn groups(&self, key: impl Fn(Gpu) -> u32) -> Vec<Vec<usize>> {
        let mut groups = IndexMap::<u32, Vec<usize>>::new();
        self.communicator
            .gpus
            .iter()
            .enumerate()
            .for_each(|(rank, &gpu)| groups.entry(key(gpu)).or_default().push(rank));
        groups.into_values().collect()
    }

    /// The messages that `size` takes, where `auto` is the largest unless the user gave one.
    fn pieces(&self, size: u64, auto: u64) -> u64 {
        size.div_ceil(self.communicator.tuning.chunk.unwrap_or(auto)).max(1)
    }

    fn ring(&mut self, order: &[usize], size: u64, laps: Laps) -> Result<(), Error> {
        (0..order.len()).try_for_each(|place| {
            let stage = self.ring_stage(order, place, size, laps)?;
            self.add(order[place], stage.into_iter().collect())
        })
    }

    /// After reducing, each place holds the block of the next. A ring of one has nothing to do.
    fn ring_stage(
        &mut self,
        order: &[usize],
        place: usize,
        size: u64,
        laps: Laps,
    ) -> Result<Option<Stage>, Error> {
        let ranks = order.len();
        if ranks == 1 {
            return Ok(None);
        }
        let [inputs, outputs] = self.pipes(
            &[order[(place + ranks - 1) % ranks]],
            order[place],
            &[order[(place + 1) % ranks]],
        )?;
        let steps = (ranks as u32 - 1) * if laps == Laps::Both { 2 } else { 1 };
        let pieces = self.pieces(size.div_ceil(ranks as u64), u64::MAX);
        let lead = pieces.min(RING_LEAD);
        let sizes = Sizes::Ring {
            size,
            ranks: ranks as u32,
            first_block: place as u32 + u32::from(laps == Laps::Gather),
            steps,
        };
        Ok(Some(Stage {
            inputs,
            outputs,
            count: pieces.next_multiple_of(lead).saturating_mul(steps.into()),
            lead,
            sizes,
        }))
    }

    /// Passes each chunk to all `receivers` once it has come from all `senders`.
    pub(super) fn relay(
        &mut self,
        senders: &[usize],
        rank: usize,
        receivers: &[usize],
        size: u64,
        auto: u64,
    ) -> Result<Stage, Error> {
        let [inputs, outputs] = self.pipes(senders, rank, receivers)?;
        Ok(Stage {
            inputs,
            outputs,
            count: self.pieces(size, auto),
            lead: 0,
            sizes: Sizes::Even(size),
        })
    }

    /// Sends and receives at once, so that only a lack of slots holds a sender back.
    pub(super) fn exchange(
        &mut self,
        senders: &[usize],
        rank: usize,
        receivers: &[usize],
        largest: u64,
        sizes: Sizes,
    ) -> Result<Stage, Error> {
        let [inputs, outputs] = self.pipes(senders, rank, receivers)?;
        let count = self.pieces(largest, u64::MAX);
        Ok(Stage { inputs, outputs, count, lead: count.min(SLOTS), sizes })
    }

    fn chain(&mut self, mut order: Vec<usize>, size: u64) -> Result<(), Error> {
        let root = order.iter().position(|&rank| rank == 0).expect("every rank is there");
        order.rotate_left(root);
        // With nobody to pass it on to, there is nothing to gain from chunks.
        let auto = if order.len() == 2 { u64::MAX } else { RELAY_CHUNK };
        (0..order.len()).try_for_each(|place| {
            let before = &order[place.saturating_sub(1)..place];
            let after = &order[place + 1..order.len().min(place + 2)];
            let stage = self.relay(before, order[place], after, size, auto)?;
            self.add(order[place], vec![stage])
        })
    }

    /// Ranks beyond a power of two hand their buffer to a partner first, and get the result last.
    fn halving_doubling(&mut self, size: u64) -> Result<(), Error> {
        let ranks = self.communicator.gpus.len();
        let core = 1 << ranks.ilog2();
        for rank in 0..ranks {
            let mut stages = Vec::new();
            let mut returns = Vec::new();
            if rank ^ core < ranks {
                let partner = [rank ^ core];
                let give = self.relay(&[], rank, &partner, size, u64::MAX)?;
                let take = self.relay(&partner, rank, &[], size, u64::MAX)?;
                let (first, last) = if rank < core { (take, give) } else { (give, take) };
                stages.push(first);
                returns.push(last);
            }
            let mut held = size;
            for bit in (0..core.ilog2()).filter(|_| rank < core) {
                let partner = [rank ^ 1 << bit];
                let kept = share(held, 2, (rank >> bit & 1) as u64);
                stages.push(self.exchange(
                    &partner,
                    rank,
                    &partner,
                    held.div_ceil(2),
                    Sizes::Even(held - kept),
                )?);
                returns.push(self.exchange(
                    &partner,
                    rank,
                    &partner,
                    held.div_ceil(2),
                    Sizes::Even(kept),
                )?);
                held = kept;
            }
            stages.extend(returns.into_iter().rev());
            self.add(rank, stages)?;
        }
        Ok(())
    }

    /// Each group scatters the sum among its ranks, like ranks of all groups add up their blocks,
    /// and each group gathers them.
    fn hierarchical(&mut self, size: u64) -> Result<(), Error> {
        let topology = &self.builder.fabric.topology;
        let mut groups = self.groups(|gpu| gpu.host);
        let mut what = "server";
        if groups.len() == self.communicator.gpus.len() {
            (groups, what) = (self.groups(|gpu| topology.leaf_of(gpu.host)), "leaf");
        }
        let width = groups[0].len();
        if let Some(odd) = groups.iter().find(|group| group.len() != width) {
            let cause = format!(
                "hierarchical needs equal groups, but one {what} has {width} ranks and another {}",
                odd.len()
            );
            return Err(Error::new(
                "algorithm",
                cause,
                "name as many ranks of each, or use a ring",
            ));
        }
        for place in 0..width {
            let across: Vec<usize> = groups.iter().map(|group| group[place]).collect();
            let block = share(size, width as u64, ((place + 1) % width) as u64);
            for (index, group) in groups.iter().enumerate() {
                let stages = [
                    self.ring_stage(group, place, size, Laps::Reduce)?,
                    self.ring_stage(&across, index, block, Laps::Both)?,
                    self.ring_stage(group, place, size, Laps::Gather)?,
                ];
                self.add(group[place], stages.into_iter().flatten().collect())?;
            }
        }
        Ok(())
    }
}
