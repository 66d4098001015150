//! What a collective asks of the fabric in one group of ranks, whatever its size.

use super::reach::Reach;
use super::sampling::{share_of_calls, share_of_length};
use super::size::ProgramSize;
use crate::fabric::Fabric;
use crate::scenario::Error;
use crate::scenario::workload::collective::CollectiveTuning;
use crate::topology::Gpu;
use crate::traffic::collective::Call;
use crate::traffic::collective::pairs::{Pair, visit_pairs};
use crate::traffic::nic_choice::choose_nics;
use crate::units::Time;

/// Sums over pairs of ranks: those inside servers, or those that the fabric joins.
#[derive(Debug, Clone, Copy, Default)]
struct PairSums {
    pairs: f64,
    messages: f64,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Footprint {
    /// In multiples of the buffer.
    reach: Reach,
    local: PairSums,
    remote: PairSums,
    /// Each remote pair's share of the buffer, times the links of its path.
    share_hops: f64,
    /// The time that all ranks' NICs together send for, for each byte of the buffer.
    send_ps: f64,
    ranks: f64,
    /// The largest message over the fabric, and inside a server.
    chunks: [f64; 2],
    /// The senders that share each connection.
    senders: f64,
    scripts: f64,
    stages: f64,
    path_mtu: f64,
    ack_every: f64,
}

impl Footprint {
    pub fn new(
        fabric: &Fabric,
        gpus: &[Gpu],
        tuning: CollectiveTuning,
        call: Call,
    ) -> Result<Self, Error> {
        let mut footprint = Self { chunks: [1.0; 2], senders: 1.0, ..Self::default() };
        if gpus.len() > 1 {
            let mut outcome = Ok(());
            let division = visit_pairs(fabric, gpus, tuning, call, &mut |pair| {
                if outcome.is_ok() {
                    outcome = footprint.add(fabric, pair, tuning.pxn);
                }
            });
            outcome?;
            footprint.chunks = division.chunks.map(|chunk| chunk.max(1) as f64);
            footprint.ranks = gpus.len() as f64;
            footprint.senders = division.senders as f64;
            footprint.scripts = (division.scripts * gpus.len()) as f64;
            footprint.stages = (division.stages * gpus.len()) as f64;
        }
        Ok(footprint)
    }

    fn add(&mut self, fabric: &Fabric, pair: Pair, pxn: bool) -> Result<(), Error> {
        let Pair { from, to, channel, share, messages, copies } = pair;
        let mut links = 0;
        if from.host != to.host {
            let egress = if pxn { Gpu { index: to.index, ..from } } else { from };
            let (from_nic, to_nic) = choose_nics(fabric, 0, egress, to, Some(channel))?;
            links = (fabric.routes)
                .distance(&fabric.topology, (from.host, from_nic), (to.host, to_nic))
                .expect("the chosen NICs have a path");
            let sender = fabric.nic(from.host, from_nic);
            self.send_ps += share * copies * 8e3 / fabric.cable(from.host, from_nic).rate.as_gbps();
            self.path_mtu = sender.path_mtu.into();
            self.ack_every = sender.ack_every.into();
        }
        self.reach.add(Reach::on_path(links, share * copies));
        self.share_hops += share * copies * f64::from(links);
        let sums = if links == 0 { &mut self.local } else { &mut self.remote };
        sums.pairs += copies;
        sums.messages += messages * copies;
        Ok(())
    }

    /// The payload of all the uses of a call.
    pub fn bytes(&self, call: Call) -> Reach {
        self.reach.map(|share| share * call.size as f64 * call.times as f64)
    }

    /// The share of all the uses of a call that `fast` simulates at this `error`.
    pub fn simulated_share(&self, call: Call, error: f64) -> f64 {
        if self.remote.pairs == 0.0 {
            return 0.0;
        }
        let sending_nics = self.ranks.min(self.remote.pairs);
        let time = Time::from_ps((self.send_ps * call.size as f64 / sending_nics) as u64);
        share_of_calls(call.times, error) * share_of_length(time)
    }

    /// The queue pairs, which the calls of a communicator share.
    pub fn queue_pairs(&self, tuning: CollectiveTuning) -> u64 {
        let each = u64::from(tuning.queue_pairs) + u64::from(tuning.clear_to_send);
        (self.remote.pairs / self.senders).round() as u64 * each
    }

    /// Adds all the uses of a call to `size`, but for their queue pairs.
    pub fn add_uses(&self, call: Call, tuning: CollectiveTuning, size: &mut ProgramSize) {
        let times = call.times as f64;
        let [chunk, local_chunk] = self.chunks;
        let messages = |sums: PairSums, share: f64, chunk: f64| {
            sums.messages
                * ((share * call.size as f64 / sums.messages.max(1.0)).round() / chunk)
                    .ceil()
                    .max(1.0)
        };
        size.steps += times * messages(self.local, self.reach.inside_servers, local_chunk);
        size.lanes += self.scripts;
        size.rank_entries +=
            4.0 * self.stages + 2.0 * (self.local.pairs + self.remote.pairs / self.senders);
        let share = self.reach.on_fabric();
        if share == 0.0 {
            return;
        }
        let messages = messages(self.remote, share, chunk);
        let stripes = if tuning.split_data_on_qps { tuning.queue_pairs.into() } else { 1.0 };
        let flows = messages * stripes;
        let packets_each = ((share * call.size as f64 / flows).round() / self.path_mtu).ceil();
        let offers = if tuning.clear_to_send { messages / self.senders } else { 0.0 };
        let packets = times * (flows * packets_each.max(1.0) + offers);
        let packet_hops = packets * self.share_hops / share;
        size.packets += packets;
        size.packet_hops += packet_hops;
        size.ack_hops += packet_hops / self.ack_every;
        size.completions += times * (flows + offers);
    }
}
