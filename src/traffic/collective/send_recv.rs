//! NCCL's sends and receives between servers, of which it also makes its all-to-all.
//!
//! A rank sends and receives in separate scripts, so that only clear-to-send holds a sender back.

use std::collections::BTreeMap;

use super::Planner;
use super::nccl::{self, BATCH, SendChannels};
use crate::scenario::Error;
use crate::traffic::SignalId;
use crate::traffic::script::channel::{PeerLink, PeerLinks, Sizes, Stage};
use crate::traffic::script::messages::{Batch, Part};

/// The first link set of sends, which share no queue pair with rings and trees.
const FIRST_LINK_SET: u32 = 1 << 16;

/// One part of what each group sends to the group that is `offset` after it.
#[derive(Debug, Clone, Copy)]
struct Round {
    offset: usize,
    part: usize,
    window: u64,
}

/// An all-to-all, whose ranks form equal groups that each lie within a server.
struct AllToAll<'a> {
    groups: Vec<&'a [usize]>,
    /// By rank, what it receives from each other rank.
    amounts: Vec<u64>,
    channels: SendChannels,
    /// Whether a group's messages to one receiver share a connection, as they do with PXN.
    is_shared: bool,
}

impl Planner<'_, '_> {
    /// Plans sends of the whole buffer, each from the first rank of a pair to the second.
    pub(super) fn sends(
        &mut self,
        pairs: impl Iterator<Item = [usize; 2]>,
        channels: SendChannels,
    ) -> Result<(), Error> {
        let size = self.call.size;
        for [from, to] in pairs {
            if self.is_local(from, to) {
                self.exchange_locally(&[], from, &[to], |_| size)?;
                self.exchange_locally(&[from], to, &[], |_| size)?;
                continue;
            }
            for index in 0..channels.per_peer {
                let Some(part) = channels.part(size, index) else { break };
                let link = self.send_link(from, to, index)?;
                let window = nccl::window(1);
                self.add_script(from, vec![sending(vec![(link, part)], window, 1)])?;
                self.add_script(to, vec![receiving(vec![link], part, window, 1)])?;
            }
        }
        Ok(())
    }

    pub(super) fn nccl_all_to_all(
        &mut self,
        servers: &[Vec<usize>],
        channels: SendChannels,
    ) -> Result<(), Error> {
        let divides = |width: &usize| servers.iter().all(|server| server.len() % width == 0);
        let width = [BATCH, 4, 2].into_iter().find(divides).unwrap_or(1);
        let weights = self.cumulative_weights();
        let topology = &self.builder.fabric.topology;
        let nics_of = |rank: usize| topology.nics_of(self.communicator.gpus[rank]);
        let has_rails = servers[0].iter().any(|&rank| nics_of(rank) != nics_of(0));
        let plan = AllToAll {
            groups: servers.iter().flat_map(|server| server.chunks(width)).collect(),
            amounts: self.amounts(self.call.size, &weights),
            channels,
            is_shared: self.communicator.tuning.pxn && has_rails && width > 1,
        };
        self.reserve_all_to_all(if plan.is_shared { width } else { 1 })?;
        let sequences = sequences(plan.groups.len(), width, channels);
        let first_script = self.scripts.len();
        for group in 0..plan.groups.len() {
            for position in 0..width {
                for rounds in &sequences {
                    self.add_rounds(&plan, group, position, rounds)?;
                }
            }
        }
        if plan.is_shared {
            self.make_senders_meet(first_script);
        }
        for server in servers.iter().filter(|server| server.len() > 1) {
            for (position, &rank) in server.iter().enumerate() {
                let peers = [&server[position + 1..], &server[..position]].concat();
                self.exchange_locally(&peers, rank, &peers, |peer| plan.amounts[peer])?;
            }
        }
        Ok(())
    }

    /// Adds the scripts in which one rank sends, and receives, one round after another. On a shared
    /// connection, the rank at the receiver's position sends for its whole group.
    fn add_rounds(
        &mut self,
        plan: &AllToAll,
        group: usize,
        position: usize,
        rounds: &[Round],
    ) -> Result<(), Error> {
        let groups = &plan.groups;
        let width = groups[group].len();
        let rank = groups[group][position];
        let (peers, senders) = if plan.is_shared { (1, width as u32) } else { (width, 1) };
        let mut sends = Vec::new();
        let mut receives = Vec::new();
        for &Round { offset, part, window } in rounds {
            let after = groups[(group + offset) % groups.len()];
            let before = groups[(group + groups.len() - offset) % groups.len()];
            let mut outputs = Vec::new();
            let mut inputs = Vec::new();
            let own_part = plan.channels.part(plan.amounts[rank], part);
            for step in 0..peers {
                let to = after[(position + step) % width];
                let from = before[(position + width - step) % width];
                if let Some(sent) = plan.channels.part(plan.amounts[to], part)
                    && !self.is_local(rank, to)
                {
                    outputs.push((self.send_link(rank, to, part)?, sent));
                }
                if own_part.is_some() && !self.is_local(from, rank) {
                    inputs.push(self.send_link(from, rank, part)?);
                }
            }
            if !outputs.is_empty() {
                sends.push(sending(outputs, window, senders));
            }
            if let Some(own_part) = own_part.filter(|_| !inputs.is_empty()) {
                receives.push(receiving(inputs, own_part, window, senders));
            }
        }
        let mut scripts = [sends, receives].into_iter().filter(|stages| !stages.is_empty());
        scripts.try_for_each(|stages| self.add_script(rank, stages))
    }

    /// Makes the sending scripts from `first` on wait for the others of their server, since each
    /// sends the data of several ranks.
    fn make_senders_meet(&mut self, first: usize) {
        let signal = SignalId::Counter(self.builder.next_counter);
        self.builder.next_counter += 1;
        let mut by_host = BTreeMap::<_, Vec<_>>::new();
        for (rank, script) in &mut self.scripts[first..] {
            if !script.stages[0].outputs.is_empty() {
                by_host.entry(self.communicator.gpus[*rank].host).or_default().push(script);
            }
        }
        for scripts in by_host.into_values() {
            let meeting = Some((signal, scripts.len() as u32));
            scripts.into_iter().for_each(|script| script.meeting = meeting);
        }
    }

    /// Adds a script that passes each peer in the rank's server its `amount` in one message.
    fn exchange_locally(
        &mut self,
        senders: &[usize],
        rank: usize,
        receivers: &[usize],
        amount: impl Fn(usize) -> u64,
    ) -> Result<(), Error> {
        self.link_set = FIRST_LINK_SET;
        let [inputs, outputs] = self.peer_links(senders, rank, receivers)?;
        let parts = receivers.iter().map(|&to| Part { bytes: amount(to), chunk: u64::MAX });
        let sizes = Sizes::Batch(Box::new(Batch { parts: parts.collect(), window: 1, senders: 1 }));
        self.add_script(rank, vec![Stage { inputs, outputs, count: 1, send_ahead: 1, sizes }])
    }

    fn send_link(&mut self, from: usize, to: usize, part: usize) -> Result<PeerLink, Error> {
        self.link_set = FIRST_LINK_SET + 2 * part as u32;
        self.peer_link(from, to)
    }
}

/// The rounds between groups, in sequences that run side by side. A channel takes its rounds in
/// batches of eight peers, and a sequence has the rounds at one place in one channel's batches.
fn sequences(groups: usize, width: usize, channels: SendChannels) -> Vec<Vec<Round>> {
    let mut batches = BTreeMap::<_, Vec<_>>::new();
    for (round, offset) in nccl::peer_offsets(groups).enumerate().skip(1) {
        for part in 0..channels.per_peer {
            let batch = (round * width / BATCH, channels.channel(round, part));
            batches.entry(batch).or_default().push((offset, part));
        }
    }
    let mut sequences = BTreeMap::<_, Vec<_>>::new();
    for ((_, channel), batch) in batches {
        let window = nccl::window(batch.len() * width);
        for (place, (offset, part)) in batch.into_iter().enumerate() {
            sequences.entry((channel, place)).or_default().push(Round { offset, part, window });
        }
    }
    sequences.into_values().collect()
}

fn sending(outputs: Vec<(PeerLink, Part)>, window: u64, senders: u32) -> Stage {
    let (outputs, parts): (Vec<_>, Vec<_>) = outputs.into_iter().unzip();
    Stage {
        inputs: PeerLinks::new(),
        outputs: outputs.into(),
        count: parts.iter().map(|part| part.count()).fold(1, u64::max),
        send_ahead: 0,
        sizes: Sizes::Batch(Box::new(Batch { parts: parts.into(), window, senders })),
    }
}

fn receiving(inputs: Vec<PeerLink>, part: Part, window: u64, senders: u32) -> Stage {
    Stage {
        inputs: inputs.into(),
        outputs: PeerLinks::new(),
        count: part.count(),
        send_ahead: 0,
        sizes: Sizes::Batch(Box::new(Batch { parts: Box::default(), window, senders })),
    }
}
