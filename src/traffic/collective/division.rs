//! How the planner will divide a call among channels and messages, found without planning it.

use super::Call;
use super::in_network;
use super::nccl::{self, BATCH, MAX_CHANNELS, RING_SLICE, SendChannels};
use super::tree::RELAY_CHUNK;
use crate::fabric::Fabric;
use crate::scenario::workload::collective::{Algorithm, CollectiveTuning, Library, Pattern};
use crate::topology::Gpu;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Division {
    /// The NICs that the channels take in turn.
    pub(super) nics: usize,
    pub(super) channels: usize,
    /// The largest message over the fabric, and inside a server.
    pub chunks: [u64; 2],
    /// The senders that share each connection.
    pub senders: usize,
    /// About how many scripts a rank has, and how many stages in all.
    pub scripts: usize,
    pub stages: usize,
}

impl Division {
    /// `servers` has two GPUs or more.
    pub(super) fn new(
        fabric: &Fabric,
        servers: &[&[Gpu]],
        tuning: CollectiveTuning,
        call: Call,
    ) -> Self {
        let topology = &fabric.topology;
        let first = servers[0][0];
        let ranks: usize = servers.iter().map(|server| server.len()).sum();
        let own_nics = topology.nics_of(first);
        let mut nics = Vec::from_iter(servers[0].iter().flat_map(|&gpu| topology.nics_of(gpu)));
        nics.sort_unstable();
        nics.dedup();
        let nics = nics.len();
        let rate = own_nics.clone().map(|nic| fabric.cable(first.host, nic).rate).min();
        let rate = rate.unwrap_or(topology.inside.rate);
        let given = tuning.channels.map(|given| given as usize);
        let nccl_channels = given.unwrap_or(nccl::channels(nics, rate));
        let is_nccl = tuning.library == Library::Nccl && servers.len() > 1;
        let is_transfer = call.pattern == Pattern::Broadcast && ranks == 2;
        let is_direct = matches!(call.pattern, Pattern::AllToAll | Pattern::SendRecv);
        if is_nccl && (is_direct || is_transfer) {
            let channels =
                SendChannels::new(nccl_channels, ranks, own_nics.len(), rate, tuning.chunk);
            let can_share = tuning.pxn && nics > own_nics.len();
            return Self {
                nics: own_nics.len(),
                ..Self::of_sends(servers, channels, can_share, call)
            };
        }
        let (auto, chunk) = match call.algorithm {
            _ if is_direct => (own_nics.len(), u64::MAX),
            Algorithm::Ring | Algorithm::Tree if is_nccl => {
                (nccl::channels_used(nccl_channels, call.size), RING_SLICE)
            }
            Algorithm::Ring | Algorithm::Tree => (nics, u64::MAX),
            Algorithm::InNetwork if servers.len() > 1 => (nics, in_network::CHUNK),
            Algorithm::Hierarchical if is_nccl => (own_nics.len(), RING_SLICE),
            _ => (own_nics.len(), u64::MAX),
        };
        let is_tree = call.algorithm == Algorithm::Tree;
        let is_relayed = is_tree || call.pattern == Pattern::Broadcast && !is_transfer;
        let chunk = tuning.chunk.unwrap_or(if is_relayed { RELAY_CHUNK } else { chunk });
        let channels =
            given.unwrap_or(if servers.len() == 1 { 1 } else { auto.clamp(1, MAX_CHANNELS) });
        let channels = if is_nccl && is_tree { channels.div_ceil(2) } else { channels };
        let scripts = channels * if is_tree { 4 } else { 1 };
        Self { nics, channels, chunks: [chunk; 2], senders: 1, scripts, stages: scripts }
    }

    /// NCCL's sends, where each part of a send stands for a channel.
    fn of_sends(servers: &[&[Gpu]], channels: SendChannels, can_share: bool, call: Call) -> Self {
        let ranks: usize = servers.iter().map(|server| server.len()).sum();
        let divides = |width: &usize| servers.iter().all(|server| server.len() % width == 0);
        let (amount, width, rounds) = match call.pattern {
            Pattern::AllToAll => {
                let width = [BATCH, 4, 2].into_iter().find(divides).unwrap_or(1);
                (call.size.div_ceil(ranks as u64), width, ranks / width - 1)
            }
            _ => (call.size, 1, 1),
        };
        let parts =
            Vec::from_iter((0..channels.per_peer).map_while(|part| channels.part(amount, part)));
        Self {
            nics: 1,
            channels: parts.len(),
            chunks: [parts[0].chunk, u64::MAX],
            senders: if can_share { width } else { 1 },
            scripts: 2 * (rounds * parts.len()).min(channels.count * BATCH / width),
            stages: 2 * rounds * parts.len(),
        }
    }
}
