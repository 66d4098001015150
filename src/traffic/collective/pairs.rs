//! Who sends how much to whom in a collective. It follows the planner's algorithms by
//! arithmetic, so that it needs no connection.

use std::borrow::Cow;
use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::Call;
use super::division::Division;
use super::tree::tree_parent;
use crate::fabric::Fabric;
use crate::scenario::workload::collective::{Algorithm, CollectiveTuning, Library, Pattern};
use crate::topology::{Gpu, Topology};

/// An all-to-all of more pairs than this is judged by a sample of its senders.
const MOST_PAIRS: usize = 1 << 22;

/// One direction between two ranks, in one channel.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Pair {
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
    /// The channels that this one stands for.
    copies: f64,
}

/// Visits the pairs of a call among two `gpus` or more. Skew is left out, since the seed decides
/// whom it favours.
pub(crate) fn visit_pairs(
    fabric: &Fabric,
    gpus: &[Gpu],
    tuning: CollectiveTuning,
    call: Call,
    visit: &mut dyn FnMut(Pair),
) -> Division {
    let topology = &fabric.topology;
    let joined = match (call.algorithm, tuning.library) {
        _ if gpus.len() == 2 || gpus.is_sorted_by_key(|gpu| gpu.host) => Cow::Borrowed(gpus),
        (Algorithm::InNetwork, _) => {
            Vec::from_iter(BTreeSet::from_iter(gpus.iter().copied())).into()
        }
        (_, Library::Nccl) => grouped(gpus, |gpu| gpu.host).concat().into(),
        (_, Library::Plain) => gpus.into(),
    };
    let servers = Vec::from_iter(joined.chunk_by(|a, b| a.host == b.host));
    let division @ Division { nics, channels, .. } = Division::new(fabric, &servers, tuning, call);
    // A channel takes the same paths as the one that is a whole turn of the NICs before it.
    let distinct = channels.min(nics.max(1));
    for channel in 0..distinct {
        let copies = (channels - channel).div_ceil(distinct) as f64;
        let mut visitor =
            Visitor { visit, channel: channel as u32, channels: channels as f64, copies };
        let rotation = |server: &[Gpu]| channel * server.len() / nics.max(1) % server.len();
        let rotated = servers.iter().map(|server| server.split_at(rotation(server)));
        let order =
            Vec::from_iter(rotated.flat_map(|(last, first)| first.iter().chain(last)).copied());
        match (call.pattern, call.algorithm) {
            (Pattern::AllReduce, Algorithm::Tree) => visitor.trees(&order),
            (Pattern::AllReduce, Algorithm::HalvingDoubling) => visitor.halving_doubling(gpus),
            (Pattern::AllReduce, Algorithm::Hierarchical) => visitor.hierarchical(topology, gpus),
            (Pattern::AllReduce, Algorithm::InNetwork) if servers.len() > 1 => {
                visitor.in_network(&order)
            }
            (Pattern::AllReduce, Algorithm::Ring | Algorithm::InNetwork) => {
                visitor.ring(&order, 1.0, 2.0)
            }
            (Pattern::AllGather | Pattern::ReduceScatter, _) => visitor.ring(&order, 1.0, 1.0),
            (Pattern::Broadcast, _) => round(&order)
                .filter(|&(_, to)| to != gpus[0])
                .for_each(|(from, to)| visitor.send(from, to, 1.0)),
            (Pattern::SendRecv, _) => {
                round(gpus).for_each(|(from, to)| visitor.send(from, to, 1.0))
            }
            (Pattern::AllToAll, _) => {
                // With PXN, servers on the same leaves take like paths to a receiver.
                let leaves = |gpu: &Gpu| topology.ports(gpu.host).iter().map(|port| port.peer);
                let alike =
                    |a: &Gpu, b: &Gpu| tuning.pxn && (a.host == b.host || leaves(a).eq(leaves(b)));
                visitor.all_to_all(&Vec::from_iter(joined.chunk_by(alike)), &servers)
            }
        }
    }
    division
}

/// The GPUs by `key`, in the order in which its values first come.
fn grouped(gpus: &[Gpu], key: impl Fn(Gpu) -> u32) -> Vec<Vec<Gpu>> {
    let mut groups = IndexMap::<u32, Vec<Gpu>, foldhash::fast::RandomState>::default();
    gpus.iter().for_each(|&gpu| groups.entry(key(gpu)).or_default().push(gpu));
    groups.into_values().collect()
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
        let copies = copies * self.copies;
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
        let mut groups = grouped(gpus, |gpu| gpu.host);
        if groups.len() == gpus.len() {
            groups = grouped(gpus, |gpu| topology.leaf_of(gpu.host));
        }
        groups.iter().for_each(|group| self.ring(group, 1.0, 2.0));
        let width = groups[0].len();
        for position in 0..width {
            let across = groups.iter().filter_map(|group| group.get(position).copied());
            self.ring(&Vec::from_iter(across), 1.0 / width as f64, 2.0);
        }
    }

    /// The GPUs of each of `senders` have like paths to other servers.
    fn all_to_all(&mut self, senders: &[&[Gpu]], servers: &[&[Gpu]]) {
        let ranks: usize = servers.iter().map(|server| server.len()).sum();
        let sample = senders.iter().step_by((senders.len() * ranks / MOST_PAIRS) | 1);
        let weight = senders.len() as f64 / sample.len() as f64;
        for (alike, server) in
            sample.flat_map(|alike| servers.iter().map(move |server| (alike, server)))
        {
            let (near, far): (Vec<Gpu>, Vec<Gpu>) =
                alike.iter().partition(|gpu| gpu.host == server[0].host);
            for &to in *server {
                for (from, count) in
                    [(&near, near.len() - usize::from(near.contains(&to))), (&far, far.len())]
                {
                    if count > 0 {
                        self.add(from[0], to, 1.0 / ranks as f64, 1.0, weight * count as f64);
                    }
                }
            }
        }
    }
}
