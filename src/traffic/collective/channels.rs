//! Chooses a call's channels, and divides it among them. Ranks are indices into the communicator.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::Planner;
use super::algorithms::RingPhase;
use super::nccl::{self, MAX_CHANNELS, SendChannels};
use crate::scenario::Error;
use crate::scenario::workload::collective::{Algorithm, Library, Pattern};
use crate::topology::Gpu;
use crate::traffic::transfer::even_share;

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
}
