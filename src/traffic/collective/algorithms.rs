//! Divides a call among channels, and plans the ring, chain, halving-doubling and hierarchical
//! algorithms. Ranks are indices into the communicator.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::Planner;
use super::nccl::{self, MAX_CHANNELS, RING_SLICE, SendChannels};
use super::tree::RELAY_CHUNK;
use crate::scenario::Error;
use crate::scenario::workload::collective::{Algorithm, Library, Pattern};
use crate::topology::Gpu;
use crate::traffic::script::channel::{SLOTS, Sizes, Stage};
use crate::traffic::script::messages::slices_ahead;
use crate::traffic::transfer::even_share;

/// A ring has two messages in flight, as NCCL has two slices in a chunk.
const RING_SEND_AHEAD: u64 = 2;

/// The part of an all-reduce that a ring performs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum RingPhase {
    ReduceScatter,
    AllGather,
    AllReduce,
}

impl Planner<'_, '_> {
    /// Plans the call on each of its channels.
    pub(super) fn channels(&mut self) -> Result<(), Error> {
        if self.call.algorithm == Algorithm::InNetwork
            && let servers @ [_, _, ..] = &self.groups(|gpu| gpu.host)[..]
        {
            return self.in_network(servers);
        }
        let servers = self.servers();
        // Inside one server, finer messages would cost events and change nothing on the fabric.
        let is_nccl = self.is_nccl() && servers.len() > 1;
        let topology = &self.builder.fabric.topology;
        let nics_of_rank = |&rank: &usize| topology.nics_of(self.communicator.gpus[rank]);
        let nics: BTreeSet<_> = servers[0].iter().flat_map(nics_of_rank).collect();
        let own_nics = nics_of_rank(&0).len();
        let rate = self.builder.line_rate(self.communicator.gpus[0]);
        let given = self.communicator.tuning.channels.map(|given| given as usize);
        let nccl_channels = given.unwrap_or(nccl::channels(nics.len(), rate));
        if is_nccl {
            let ranks = self.communicator.gpus.len();
            let chunk = self.communicator.tuning.chunk;
            let channels = SendChannels::new(nccl_channels, ranks, own_nics, rate, chunk);
            let to_next = (0..ranks).map(|rank| [rank, (rank + 1) % ranks]);
            match self.call.pattern {
                Pattern::AllToAll => return self.nccl_all_to_all(&servers, channels),
                Pattern::SendRecv => return self.sends(to_next, channels),
                Pattern::Broadcast if ranks == 2 => return self.sends(to_next.take(1), channels),
                _ => {}
            }
        }
        // In the other algorithms every rank sends by its own NICs anyway.
        let one_nic_per_channel =
            !matches!(self.call.pattern, Pattern::AllToAll | Pattern::SendRecv)
                && matches!(self.call.algorithm, Algorithm::Ring | Algorithm::Tree);
        let auto = if servers.len() == 1 {
            1
        } else if one_nic_per_channel && is_nccl {
            nccl::channels_used(nccl_channels, self.call.size)
        } else if one_nic_per_channel {
            nics.len()
        } else {
            own_nics
        };
        let channels = given.unwrap_or(auto.clamp(1, MAX_CHANNELS));
        // NCCL counts each of a pair of trees as a channel.
        let is_paired = is_nccl && self.call.algorithm == Algorithm::Tree;
        let channels = if is_paired { channels.div_ceil(2) } else { channels };
        self.plan_channels(&servers, nics.len(), channels)
    }

    /// Divides the call evenly among `channels`, which take the `nics` NICs of a server in turn.
    fn plan_channels(
        &mut self,
        servers: &[Vec<usize>],
        nics: usize,
        channels: usize,
    ) -> Result<(), Error> {
        let cumulative_weights = self.cumulative_weights();
        for channel in 0..channels {
            self.link_set = 2 * channel as u32;
            let size = even_share(self.call.size, channels as u64, channel as u64);
            // Each channel enters a server at the GPU of another NIC.
            let mut servers = servers.to_vec();
            for server in &mut servers {
                let rotation = channel * server.len() / nics.max(1) % server.len();
                server.rotate_left(rotation);
            }
            match (self.call.pattern, self.call.algorithm) {
                // Inside one server no switch can help.
                (Pattern::AllReduce, Algorithm::Ring | Algorithm::InNetwork) => {
                    self.ring(&servers.concat(), size, RingPhase::AllReduce)
                }
                (Pattern::AllReduce, Algorithm::Tree) => self.trees(&servers, size),
                (Pattern::AllReduce, Algorithm::HalvingDoubling) => self.halving_doubling(size),
                (Pattern::AllReduce, Algorithm::Hierarchical) => self.hierarchical(size),
                (Pattern::AllGather, _) => self.ring(&servers.concat(), size, RingPhase::AllGather),
                (Pattern::ReduceScatter, _) => {
                    self.ring(&servers.concat(), size, RingPhase::ReduceScatter)
                }
                (Pattern::Broadcast, _) => self.chain(servers.concat(), size),
                (Pattern::AllToAll, _) => self.all_to_all(size, &cumulative_weights),
                (Pattern::SendRecv, _) => self.send_to_next(size),
            }?;
        }
        Ok(())
    }

    pub(super) fn is_nccl(&self) -> bool {
        self.communicator.tuning.library == Library::Nccl
    }

    pub(super) fn is_local(&self, from: usize, to: usize) -> bool {
        self.communicator.gpus[from].host == self.communicator.gpus[to].host
    }

    /// The ranks, in runs of consecutive ones on the same server. NCCL joins the runs of a server.
    fn servers(&self) -> Vec<Vec<usize>> {
        if self.is_nccl() {
            return self.groups(|gpu| gpu.host);
        }
        let gpus = &self.communicator.gpus;
        let ranks = Vec::from_iter(0..self.communicator.gpus.len());
        ranks.chunk_by(|&a, &b| gpus[a].host == gpus[b].host).map(Vec::from).collect()
    }

    /// The ranks grouped by `key`, whether or not they are consecutive.
    pub(super) fn groups(&self, key: impl Fn(Gpu) -> u32) -> Vec<Vec<usize>> {
        let mut groups = IndexMap::<u32, Vec<usize>>::new();
        self.communicator
            .gpus
            .iter()
            .enumerate()
            .for_each(|(rank, &gpu)| groups.entry(key(gpu)).or_default().push(rank));
        groups.into_values().collect()
    }

    /// The number of chunks in `size`. `auto` is the largest chunk, unless the user set `chunk`.
    fn chunk_count(&self, size: u64, auto: u64) -> u64 {
        size.div_ceil(self.communicator.tuning.chunk.unwrap_or(auto)).max(1)
    }

    fn ring(&mut self, order: &[usize], size: u64, phase: RingPhase) -> Result<(), Error> {
        (0..order.len()).try_for_each(|position| {
            let stage = self.ring_stage(order, position, size, phase)?;
            self.add_script(order[position], stage.into_iter().collect())
        })
    }

    /// One rank's stage in a ring, or `None` in a ring of one. After the reduce-scatter, each
    /// position holds the block of the next.
    fn ring_stage(
        &mut self,
        order: &[usize],
        position: usize,
        size: u64,
        phase: RingPhase,
    ) -> Result<Option<Stage>, Error> {
        let ranks = order.len();
        if ranks == 1 {
            return Ok(None);
        }
        let [inputs, outputs] = self.peer_links(
            &[order[(position + ranks - 1) % ranks]],
            order[position],
            &[order[(position + 1) % ranks]],
        )?;
        let steps = (ranks as u32 - 1) * if phase == RingPhase::AllReduce { 2 } else { 1 };
        let block = size.div_ceil(ranks as u64);
        let slice = (self.is_nccl() && order.iter().any(|&rank| !self.is_local(order[0], rank)))
            .then(|| self.communicator.tuning.chunk.unwrap_or(RING_SLICE));
        let chunks = self.chunk_count(block, slice.unwrap_or(u64::MAX));
        let send_ahead =
            slice.map_or(chunks.min(RING_SEND_AHEAD), |slice| slices_ahead(block, slice));
        let sizes = Sizes::Ring {
            size,
            ranks: ranks as u32,
            first_block: position as u32 + u32::from(phase == RingPhase::AllGather),
            steps,
            slice,
        };
        Ok(Some(Stage {
            inputs,
            outputs,
            count: chunks.next_multiple_of(send_ahead).saturating_mul(steps.into()),
            send_ahead,
            sizes,
        }))
    }

    /// A stage that passes each chunk to all `receivers` once it has come from all `senders`.
    pub(super) fn relay(
        &mut self,
        senders: &[usize],
        rank: usize,
        receivers: &[usize],
        size: u64,
        auto: u64,
    ) -> Result<Stage, Error> {
        let [inputs, outputs] = self.peer_links(senders, rank, receivers)?;
        Ok(Stage {
            inputs,
            outputs,
            count: self.chunk_count(size, auto),
            send_ahead: 0,
            sizes: Sizes::Even(size),
        })
    }

    /// A stage that sends and receives at once, so that a sender waits only for buffer at the
    /// receiver.
    pub(super) fn exchange(
        &mut self,
        senders: &[usize],
        rank: usize,
        receivers: &[usize],
        largest: u64,
        sizes: Sizes,
    ) -> Result<Stage, Error> {
        let [inputs, outputs] = self.peer_links(senders, rank, receivers)?;
        let count = self.chunk_count(largest, u64::MAX);
        Ok(Stage { inputs, outputs, count, send_ahead: count.min(SLOTS), sizes })
    }

    /// Each rank sends to the next by number, wherever that is, as `sendrecv_perf` does.
    fn send_to_next(&mut self, size: u64) -> Result<(), Error> {
        let ranks = self.communicator.gpus.len();
        (0..ranks).try_for_each(|rank| {
            let before = [(rank + ranks - 1) % ranks];
            let after = [(rank + 1) % ranks];
            let stage = self.exchange(&before, rank, &after, size, Sizes::Even(size))?;
            self.add_script(rank, vec![stage])
        })
    }

    /// A broadcast from rank 0, along `order`.
    fn chain(&mut self, mut order: Vec<usize>, size: u64) -> Result<(), Error> {
        let root = order.iter().position(|&rank| rank == 0).expect("every rank is there");
        order.rotate_left(root);
        // Between two ranks nothing is relayed, so chunks gain nothing.
        let auto = if order.len() == 2 { u64::MAX } else { RELAY_CHUNK };
        (0..order.len()).try_for_each(|position| {
            let before = &order[position.saturating_sub(1)..position];
            let after = &order[position + 1..order.len().min(position + 2)];
            let stage = self.relay(before, order[position], after, size, auto)?;
            self.add_script(order[position], vec![stage])
        })
    }

    /// Ranks beyond a power of two hand their buffer to a partner first, and get the result last.
    fn halving_doubling(&mut self, size: u64) -> Result<(), Error> {
        let ranks = self.communicator.gpus.len();
        let core = 1 << ranks.ilog2();
        for rank in 0..ranks {
            let mut stages = Vec::new();
            let mut gather_stages = Vec::new();
            if rank ^ core < ranks {
                let partner = [rank ^ core];
                let send = self.relay(&[], rank, &partner, size, u64::MAX)?;
                let receive = self.relay(&partner, rank, &[], size, u64::MAX)?;
                let (first, last) = if rank < core { (receive, send) } else { (send, receive) };
                stages.push(first);
                gather_stages.push(last);
            }
            let mut held = size;
            for bit in (0..core.ilog2()).filter(|_| rank < core) {
                let partner = [rank ^ 1 << bit];
                let kept = even_share(held, 2, (rank >> bit & 1) as u64);
                stages.push(self.exchange(
                    &partner,
                    rank,
                    &partner,
                    held.div_ceil(2),
                    Sizes::Even(held - kept),
                )?);
                gather_stages.push(self.exchange(
                    &partner,
                    rank,
                    &partner,
                    held.div_ceil(2),
                    Sizes::Even(kept),
                )?);
                held = kept;
            }
            stages.extend(gather_stages.into_iter().rev());
            self.add_script(rank, stages)?;
        }
        Ok(())
    }

    /// A reduce-scatter inside each group, an all-reduce among the ranks at the same position in
    /// all groups, and an all-gather inside each group.
    fn hierarchical(&mut self, size: u64) -> Result<(), Error> {
        let topology = &self.builder.fabric.topology;
        let mut groups = self.groups(|gpu| gpu.host);
        let mut group_kind = "server";
        if groups.len() == self.communicator.gpus.len() {
            groups = self.groups(|gpu| topology.leaf_of(gpu.host));
            group_kind = "leaf";
        }
        let width = groups[0].len();
        if let Some(unequal) = groups.iter().find(|group| group.len() != width) {
            let cause = format!(
                "hierarchical needs equal groups, but one {group_kind} has {width} ranks and another {}",
                unequal.len()
            );
            return Err(Error::new(
                "algorithm",
                cause,
                "name the same number of ranks in each group, or use a ring",
            ));
        }
        for position in 0..width {
            let across: Vec<usize> = groups.iter().map(|group| group[position]).collect();
            let block = even_share(size, width as u64, ((position + 1) % width) as u64);
            for (index, group) in groups.iter().enumerate() {
                let stages = [
                    self.ring_stage(group, position, size, RingPhase::ReduceScatter)?,
                    self.ring_stage(&across, index, block, RingPhase::AllReduce)?,
                    self.ring_stage(group, position, size, RingPhase::AllGather)?,
                ];
                self.add_script(group[position], stages.into_iter().flatten().collect())?;
            }
        }
        Ok(())
    }
}
