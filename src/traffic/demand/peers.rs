//! Who sends how much to whom in a collective. It follows the algorithms of `collective` by
//! arithmetic, so that it needs no connection.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use crate::scenario::workload::collective::{Algorithm, CollectiveTuning, Pattern};
use crate::topology::{Gpu, Topology};
use crate::traffic::collective::Call;
use crate::traffic::collective::tree::tree_parent;

/// An all-to-all of more pairs than this is judged by a sample of its senders.
const MOST_PAIRS: usize = 1 << 22;

/// One direction between two ranks, in one channel.
#[derive(Debug, Clone, Copy)]
pub(super) struct Pair {
    pub from: Gpu,
    pub to: Gpu,
    pub channel: u32,
    /// Its share of the buffer.
    pub share: f64,
    /// Its messages, if none is cut into chunks.
    pub messages: f64,
    /// How many pairs with the same path it stands for.
    pub copies: f64,
}

struct Visitor<'a> {
    visit: &'a mut dyn FnMut(Pair),
    channel: u32,
    channels: f64,
}

/// Visits the pairs of a call among two `gpus` or more, and returns its number of channels. Skew is
/// left out, since the seed decides whom it favours.
pub(super) fn visit_pairs(
    topology: &Topology,
    gpus: &[Gpu],
    tuning: CollectiveTuning,
    call: Call,
    visit: &mut dyn FnMut(Pair),
) -> usize {
    let mut servers = Vec::from_iter(gpus.chunk_by(|a, b| a.host == b.host));
    let nics = BTreeSet::from_iter(servers[0].iter().flat_map(|&gpu| topology.nics_of(gpu))).len();
    let has_channel_per_nic = !matches!(call.pattern, Pattern::AllToAll | Pattern::SendRecv)
        && !matches!(call.algorithm, Algorithm::HalvingDoubling | Algorithm::Hierarchical);
    let auto = match (servers.len(), has_channel_per_nic) {
        (1, _) => 1,
        (_, true) => nics,
        (_, false) => topology.nics_of(gpus[0]).len(),
    };
    let channels = tuning.channels.map_or(auto.clamp(1, 64), |given| given as usize);
    if call.algorithm == Algorithm::InNetwork {
        servers.sort_by_key(|server| server[0].host);
    }
    for channel in 0..channels {
        let mut visitor = Visitor { visit, channel: channel as u32, channels: channels as f64 };
        let rotation = |server: &[Gpu]| channel * server.len() / nics.max(1) % server.len();
        let rotated = servers.iter().map(|server| server.split_at(rotation(server)));
        let order =
            Vec::from_iter(rotated.flat_map(|(last, first)| first.iter().chain(last)).copied());
        let ranks = gpus.len() as f64;
        match (call.pattern, call.algorithm) {
            (Pattern::AllReduce, Algorithm::Ring) => visitor.ring(&order, 1.0, 2.0),
            (Pattern::AllReduce, Algorithm::Tree) => visitor.trees(&order),
            (Pattern::AllReduce, Algorithm::HalvingDoubling) => visitor.halving_doubling(gpus),
            (Pattern::AllReduce, Algorithm::Hierarchical) => visitor.hierarchical(topology, gpus),
            (Pattern::AllReduce, Algorithm::InNetwork) => visitor.in_network(&order),
            (Pattern::AllGather | Pattern::ReduceScatter, _) => visitor.ring(&order, 1.0, 1.0),
            (Pattern::Broadcast, _) => round(&order)
                .filter(|&(_, to)| to != gpus[0])
                .for_each(|(from, to)| visitor.send(from, to, 1.0)),
            (Pattern::SendRecv, _) => {
                round(gpus).for_each(|(from, to)| visitor.send(from, to, 1.0))
            }
            // With PXN, the senders of a server all take one path to a receiver.
            (Pattern::AllToAll, _) if tuning.pxn => visitor.all_to_all(&servers, gpus, 1.0 / ranks),
            (Pattern::AllToAll, _) => {
                visitor.all_to_all(&Vec::from_iter(gpus.chunks(1)), gpus, 1.0 / ranks)
            }
        }
    }
    channels
}

/// Each GPU with the next, and the last with the first.
fn round(order: &[Gpu]) -> impl Iterator<Item = (Gpu, Gpu)> {
    let pairs = order.iter().copied().zip(order.iter().copied().cycle().skip(1));
    pairs.filter(|(from, to)| from != to)
}

impl Visitor<'_> {
    /// `share` is of the channel's part of the buffer.
    fn add(&mut self, from: Gpu, to: Gpu, share: f64, messages: f64, copies: f64) {
        let share = share / self.channels;
        (self.visit)(Pair { from, to, channel: self.channel, share, messages, copies });
    }

    fn send(&mut self, from: Gpu, to: Gpu, share: f64) {
        self.add(from, to, share, 1.0, 1.0);
    }

    fn exchange(&mut self, a: Gpu, b: Gpu, share: f64) {
        self.send(a, b, share);
        self.send(b, a, share);
    }

    /// A reduce-scatter and an all-gather are one phase each.
    fn ring(&mut self, order: &[Gpu], share: f64, phases: f64) {
        let ranks = order.len() as f64;
        let steps = phases * (ranks - 1.0);
        round(order).for_each(|(from, to)| self.add(from, to, share * steps / ranks, steps, 1.0));
    }

    /// Passes a share up and down each server's chain, and returns the first GPU of each server.
    fn chains(&mut self, order: &[Gpu], share: f64) -> Vec<Gpu> {
        let neighbours = order.windows(2).filter(|pair| pair[0].host == pair[1].host);
        neighbours.for_each(|pair| self.exchange(pair[0], pair[1], share));
        order.chunk_by(|a, b| a.host == b.host).map(|server| server[0]).collect()
    }

    fn trees(&mut self, order: &[Gpu]) {
        for tree in 0..2 {
            let heads = self.chains(order, 0.5);
            for (index, &head) in heads.iter().enumerate() {
                if let Some(parent) = tree_parent(tree, index, heads.len()) {
                    self.exchange(head, heads[parent], 0.5);
                }
            }
        }
    }

    /// A reduction tree loads each of its links once each way, as does one turn round its servers
    /// in the order of their leaves.
    fn in_network(&mut self, order: &[Gpu]) {
        let heads = self.chains(order, 1.0);
        round(&heads).for_each(|(from, to)| self.send(from, to, 1.0));
    }

    fn halving_doubling(&mut self, gpus: &[Gpu]) {
        let core = 1 << gpus.len().ilog2();
        gpus.iter()
            .zip(&gpus[core..])
            .for_each(|(&partner, &extra)| self.exchange(partner, extra, 1.0));
        for (rank, &gpu) in gpus[..core].iter().enumerate() {
            for bit in 0..core.ilog2() {
                self.add(gpu, gpus[rank ^ 1 << bit], 1.0 / f64::from(1 << bit), 2.0, 1.0);
            }
        }
    }

    fn hierarchical(&mut self, topology: &Topology, gpus: &[Gpu]) {
        let grouped = |key: &dyn Fn(Gpu) -> u32| {
            let mut groups = IndexMap::<u32, Vec<Gpu>>::new();
            gpus.iter().for_each(|&gpu| groups.entry(key(gpu)).or_default().push(gpu));
            groups
        };
        let mut groups = grouped(&|gpu| gpu.host);
        if groups.len() == gpus.len() {
            groups = grouped(&|gpu| topology.leaf_of(gpu.host));
        }
        groups.values().for_each(|group| self.ring(group, 1.0, 2.0));
        let width = groups[0].len();
        for position in 0..width {
            let across = groups.values().filter_map(|group| group.get(position).copied());
            self.ring(&Vec::from_iter(across), 1.0 / width as f64, 2.0);
        }
    }

    /// The GPUs of each of `senders` share their paths.
    fn all_to_all(&mut self, senders: &[&[Gpu]], gpus: &[Gpu], share: f64) {
        let sample = senders.iter().step_by((senders.len() * gpus.len() / MOST_PAIRS) | 1);
        let weight = senders.len() as f64 / sample.len() as f64;
        for alike in sample {
            for &to in gpus {
                let others = alike.len() - usize::from(alike.contains(&to));
                if others > 0 {
                    self.add(alike[0], to, share, 1.0, weight * others as f64);
                }
            }
        }
    }
}
