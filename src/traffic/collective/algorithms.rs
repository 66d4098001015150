//! Plans one channel of the ring, chain, halving-doubling and hierarchical algorithms.

use super::Planner;
use super::nccl::RING_SLICE;
use super::tree::RELAY_CHUNK;
use crate::scenario::Error;
use crate::traffic::script::channel::{SLOTS, Sizes, Stage};
use crate::traffic::script::messages::slices_ahead;
use crate::traffic::transfer::even_share;

/// A ring has two messages in flight, as NCCL has two slices in a chunk.
const RING_SEND_AHEAD: u64 = 2;

/// The part of an all-reduce that a ring performs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum RingPhase {
    ReduceScatter,
    AllGather,
    AllReduce,
}

impl Planner<'_, '_> {
    /// The number of chunks in `size`. `auto` is the largest chunk, unless the user set `chunk`.
    fn chunk_count(&self, size: u64, auto: u64) -> u64 {
        size.div_ceil(self.communicator.tuning.chunk.unwrap_or(auto)).max(1)
    }

    pub(super) fn ring(
        &mut self,
        order: &[usize],
        size: u64,
        phase: RingPhase,
    ) -> Result<(), Error> {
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
    pub(super) fn send_to_next(&mut self, size: u64) -> Result<(), Error> {
        let ranks = self.communicator.gpus.len();
        (0..ranks).try_for_each(|rank| {
            let before = [(rank + ranks - 1) % ranks];
            let after = [(rank + 1) % ranks];
            let stage = self.exchange(&before, rank, &after, size, Sizes::Even(size))?;
            self.add_script(rank, vec![stage])
        })
    }

    /// A broadcast from rank 0, along `order`.
    pub(super) fn chain(&mut self, mut order: Vec<usize>, size: u64) -> Result<(), Error> {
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
    pub(super) fn halving_doubling(&mut self, size: u64) -> Result<(), Error> {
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
    pub(super) fn hierarchical(&mut self, size: u64) -> Result<(), Error> {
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
