//! Collectives as NCCL runs them: channels of rings or trees, over peer links between ranks.

mod algorithms;
mod all_to_all;
mod call;
mod channels;
pub(super) mod closed_form;
#[cfg(feature = "cli")]
mod division;
mod in_network;
mod nccl;
#[cfg(feature = "cli")]
pub(super) mod pairs;
mod reduction_tree;
mod roofline;
mod send_recv;
mod tree;

use std::collections::hash_map::Entry;

use foldhash::HashMap;

pub(super) use call::Call;
pub(super) use roofline::Roofline;

use super::builder::Builder;
use super::script::channel::{ChannelScript, PeerLink, PeerLinks, Stage};
use super::script::messages::Spread;
use super::transfer::even_share;
use super::{LocalPath, QpAttributes, Role, SignalId, Transfer};
use crate::fabric::port::QosTag;
use crate::fabric::wire;
use crate::scenario::Error;
use crate::scenario::workload::collective::{CollectiveTuning, Library};
use crate::topology::{Gpu, NodeId};

/// Ranks that run collectives together. A communicator's calls use the same queue pairs, so they
/// must not overlap.
pub(super) struct Communicator {
    gpus: Vec<Gpu>,
    tuning: CollectiveTuning,
    /// The peer links, by link set and by sender and receiver packed into one word.
    links: HashMap<(u32, u64), PeerLink>,
}

impl Communicator {
    pub fn new(gpus: Vec<Gpu>, tuning: CollectiveTuning) -> Self {
        Self { gpus, tuning, links: HashMap::default() }
    }
}

/// Builds the channel scripts of one call.
struct Planner<'a, 'b> {
    builder: &'a mut Builder<'b>,
    communicator: &'a mut Communicator,
    roofline: Option<&'a mut Roofline>,
    call: Call,
    /// Scripts that run at the same time are in different link sets, and so use different peer
    /// links. Each channel has two sets, for its two trees.
    link_set: u32,
    scripts: Vec<(usize, ChannelScript)>,
}

impl Builder<'_> {
    /// The channel scripts of a call, each with its rank. The caller sets their `start` and `done`.
    pub(super) fn plan_call(
        &mut self,
        communicator: &mut Communicator,
        call: Call,
        roofline: Option<&mut Roofline>,
    ) -> Result<Vec<(usize, ChannelScript)>, Error> {
        if communicator.tuning.chunk == Some(0) {
            return Err(Error::new(
                "chunk",
                "nothing fits a chunk of 0",
                "give a size such as 512KiB",
            ));
        }
        let mut planner = Planner {
            builder: self,
            communicator,
            roofline,
            call,
            link_set: 0,
            scripts: Vec::new(),
        };
        if planner.communicator.gpus.len() > 1 {
            planner.channels()?;
        }
        Ok(planner.scripts)
    }
}

impl Planner<'_, '_> {
    /// The peer link from one rank to another in the current link set, made on first use.
    fn peer_link(&mut self, from: usize, to: usize) -> Result<PeerLink, Error> {
        let vacant =
            match self.communicator.links.entry((self.link_set, (from as u64) << 32 | to as u64)) {
                Entry::Occupied(known) => return Ok(*known.get()),
                Entry::Vacant(vacant) => vacant,
            };
        let builder = &mut *self.builder;
        let tuning = self.communicator.tuning;
        let from = self.communicator.gpus[from];
        let to = self.communicator.gpus[to];
        let link = if from.host == to.host {
            builder.program.local_paths.push(LocalPath {
                workload: builder.attributes.workload,
                from: from.index,
                to: to.index,
            });
            PeerLink::Local(builder.program.local_paths.len() as u32 - 1)
        } else {
            let egress_gpu = if tuning.pxn { Gpu { index: to.index, ..from } } else { from };
            let channel = Some(self.link_set / 2);
            let first = builder.program.connections.len() as u32;
            let attributes = builder.attributes.clone();
            for _ in 0..tuning.queue_pairs {
                let id = builder.connect(egress_gpu, to, &attributes, channel)?;
                builder.program.connections[id as usize].from.gpu = from.index;
            }
            builder.mark_stripes(first);
            if tuning.clear_to_send {
                let qos_tag = (tuning.clear_to_send_dscp)
                    .map_or(attributes.qos_tag, |dscp| QosTag { dscp, pcp: dscp / 8 });
                let id = builder.connect(
                    to,
                    egress_gpu,
                    &QpAttributes { role: Role::ClearToSend, qos_tag, ..attributes },
                    channel,
                )?;
                // NCCL sends it on the first queue pair, so it takes the path of that one's ACKs.
                if tuning.library == Library::Nccl {
                    let connections = &mut builder.program.connections;
                    let port = connections[first as usize].source_port();
                    connections[id as usize].set_source_port(builder.fabric, port);
                }
            }
            PeerLink::Fabric {
                first,
                stripes: tuning.queue_pairs,
                clear_to_send: tuning.clear_to_send,
            }
        };
        Ok(*vacant.insert(link))
    }

    /// The peer links to `rank` from each of `senders`, and from `rank` to each of `receivers`.
    fn peer_links(
        &mut self,
        senders: &[usize],
        rank: usize,
        receivers: &[usize],
    ) -> Result<[PeerLinks; 2], Error> {
        let outputs =
            receivers.iter().map(|&to| self.peer_link(rank, to)).collect::<Result<_, _>>()?;
        Ok([
            senders.iter().map(|&from| self.peer_link(from, rank)).collect::<Result<_, _>>()?,
            outputs,
        ])
    }

    fn add_script(&mut self, rank: usize, stages: Vec<Stage>) -> Result<(), Error> {
        /// The memory of a stage without its peer links, in units of one peer link.
        const STAGE_ENTRIES: usize = 4;
        for stage in &stages {
            self.builder.count_rank_entries(
                (STAGE_ENTRIES + stage.inputs.len() + stage.outputs.len()) as u64,
            )?;
            for output in 0..stage.outputs.len() {
                self.add_traffic(self.communicator.gpus[rank].host, stage, output)?;
            }
        }
        let CollectiveTuning { queue_pairs, clear_to_send, step_time, .. } =
            self.communicator.tuning;
        let spread = self.spread();
        let stripes = if spread == Spread::InTurn { 1 } else { queue_pairs.into() };
        let clear_to_send = clear_to_send.then(|| self.clear_to_send_bytes());
        let times = self.call.times;
        self.scripts.push((
            rank,
            ChannelScript {
                stages: stages.into(),
                spread,
                stripes,
                clear_to_send,
                meeting: None,
                step_time,
                times,
                start: None,
                done: SignalId::Counter(0),
            },
        ));
        Ok(())
    }

    fn spread(&self) -> Spread {
        match self.communicator.tuning.split_data_on_qps {
            false => Spread::InTurn,
            true if self.is_nccl() => Spread::Aligned,
            true => Spread::Even,
        }
    }

    fn clear_to_send_bytes(&self) -> u32 {
        if self.is_nccl() { nccl::CLEAR_TO_SEND_BYTES } else { 0 }
    }

    /// Accounts for the messages of a stage to one output, each time that the call is made.
    fn add_traffic(&mut self, host: NodeId, stage: &Stage, output: usize) -> Result<(), Error> {
        let link = stage.outputs[output];
        let bytes = stage.bytes(output);
        let count = stage.messages(output);
        let senders = u64::from(stage.senders());
        let offer = Transfer::signalled(senders * u64::from(self.clear_to_send_bytes()));
        let spread = self.spread();
        let builder = &mut *self.builder;
        let messages = count.saturating_mul(self.call.times);
        let fabric = builder.fabric;
        match link {
            PeerLink::Signal(_) => builder.count_work("size", messages),
            PeerLink::Local(id) => {
                let LocalPath { from, to, .. } = builder.program.local_paths[id as usize];
                let rate = fabric.interconnect(host).rate;
                if let Some(roofline) = &mut self.roofline {
                    roofline.add((host, from, 2), rate.time_of(bytes));
                    roofline.add((host, to, 3), rate.time_of(bytes));
                }
                builder.check_rate(rate, bytes.saturating_mul(self.call.times))?;
                builder.count_work("size", messages)
            }
            PeerLink::Fabric { first, stripes, .. } => {
                let pieces = if spread == Spread::InTurn { 1 } else { stripes.into() };
                // The mean size, which keeps the sums right where the last chunk is smaller.
                let transfer = Transfer::signalled(bytes.div_ceil(count).div_ceil(pieces));
                let largest = &mut builder.workload().largest_message;
                *largest = stage.size(output, 0).div_ceil(pieces).max(*largest);
                for id in first..first + u32::from(stripes) {
                    let flows = |messages| {
                        let turns = u64::from(stripes) / pieces;
                        even_share(messages, turns, u64::from(id - first) % turns)
                            .saturating_mul(senders)
                    };
                    builder.add_flows(id, transfer, flows(messages))?;
                    let Some(roofline) = &mut self.roofline else { continue };
                    let connection = builder.program.connection(id);
                    let headers =
                        fabric.nic(host, connection.from.nic).framing.data(0, false, false)
                            + wire::GAP;
                    let on_wire = flows(count)
                        * (transfer.size
                            + transfer.packets_per_message(connection.path_mtu)
                                * u64::from(headers));
                    for (direction, end) in [(0, connection.from), (1, connection.to)] {
                        roofline.add(
                            (end.host, end.nic, direction),
                            fabric.cable(end.host, end.nic).rate.time_of(on_wire),
                        );
                    }
                }
                link.cts_connection().map_or(Ok(()), |cts_connection| {
                    builder.add_flows(cts_connection, offer, messages)
                })
            }
        }
    }
}
