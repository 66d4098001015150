//! All-to-all, with equal amounts or skewed ones.

use std::sync::Arc;

use rand::seq::SliceRandom;

use super::Planner;
use crate::scenario::Error;
use crate::traffic::script::channel::Sizes;
use crate::traffic::transfer::even_share;

impl Planner<'_, '_> {
    /// The running sums of the ranks' Zipf weights, which the seed shuffles. Empty without skew.
    pub(super) fn cumulative_weights(&mut self) -> Vec<f64> {
        let ranks = if self.call.skew > 0.0 { self.communicator.gpus.len() } else { 0 };
        let mut weights: Vec<f64> =
            (1..=ranks).map(|position| (position as f64).powf(-self.call.skew)).collect();
        weights.shuffle(&mut self.builder.random);
        (1..ranks).for_each(|rank| weights[rank] += weights[rank - 1]);
        weights
    }

    /// Checks that the connections between servers are within the limit, before any is made.
    /// `senders` ranks share each.
    pub(super) fn reserve_all_to_all(&mut self, senders: usize) -> Result<(), Error> {
        if !self.communicator.links.is_empty() {
            return Ok(());
        }
        let ranks = self.communicator.gpus.len();
        let servers = self.groups(|gpu| gpu.host);
        let remote_pairs: usize =
            servers.iter().map(|server| server.len() * (ranks - server.len())).sum();
        let queue_pairs = u64::from(self.communicator.tuning.queue_pairs);
        self.builder.reserve_connections((remote_pairs / senders) as u64 * queue_pairs)
    }

    /// By rank, what it gets of each rank's `size` bytes.
    pub(super) fn amounts(&self, size: u64, cumulative_weights: &[f64]) -> Vec<u64> {
        let ranks = self.communicator.gpus.len();
        let up_to = |rank: usize| {
            if rank == ranks {
                size
            } else {
                size.min(
                    (size as f64 * cumulative_weights[..rank].last().unwrap_or(&0.0)
                        / cumulative_weights[ranks - 1]) as u64,
                )
            }
        };
        let amount = |rank| {
            if cumulative_weights.is_empty() {
                even_share(size, ranks as u64, rank as u64)
            } else {
                up_to(rank + 1) - up_to(rank)
            }
        };
        (0..ranks).map(amount).collect()
    }

    /// Each rank sends first to the rank after it, so that they do not all begin with the same
    /// peer.
    pub(super) fn all_to_all(
        &mut self,
        size: u64,
        cumulative_weights: &[f64],
    ) -> Result<(), Error> {
        let ranks = self.communicator.gpus.len();
        self.reserve_all_to_all(1)?;
        let amounts: Arc<[u64]> = self.amounts(size, cumulative_weights).into();
        let largest = amounts.iter().copied().max().unwrap_or(0);
        for rank in 0..ranks {
            let receivers: Vec<usize> = (1..ranks).map(|offset| (rank + offset) % ranks).collect();
            let senders: Vec<usize> = receivers.iter().copied().rev().collect();
            let sizes = Sizes::ByReceiver { amounts: Arc::clone(&amounts), rank: rank as u32 };
            let stage = self.exchange(&senders, rank, &receivers, largest, sizes)?;
            self.add_script(rank, vec![stage])?;
        }
        Ok(())
    }
}
