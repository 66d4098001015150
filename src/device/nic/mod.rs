//! An RDMA NIC with one port: its queue pairs, and the events that reach them.

mod inbound;
mod line;
mod options;
mod receive;
mod responder;
mod sender;
mod timers;
mod transmit;

use std::collections::VecDeque;
use std::sync::Arc;

use inbound::Inbound;
use line::Line;
use options::READER;
use responder::RecvQp;
pub(crate) use sender::{FlowEnd, SendQp};
use timers::Timers;

pub(crate) use super::cc::dcqcn::ReactionPoint as RateControl;
use super::counters::Closest;
use super::scheduler::Scheduler;
use super::{
    CounterSample, DropLog, Kind, Mac, Output, Packet, PortCounters, prefetch, priorities,
};
use crate::fabric::Fabric;
use crate::fabric::faults::Impairment;
use crate::fabric::nic::NicRules;
use crate::topology::{NodeId, PortId};
use crate::traffic::{ConnectionId, Program, Transfer};
use crate::units::Time;

#[derive(Debug, Clone)]
#[repr(C, align(64))]
pub(crate) struct Nic {
    pub(super) wake: Time,
    /// The earliest of the timers in `rarely` and of the PFC timers.
    slow_wake: Time,

    pub(super) mac: Mac,
    rules: Arc<NicRules>,
    /// A bit for each class that has something in line.
    backlog: u8,
    /// The class in which `Rarely::ready_cnps` wait, as a bit; zero if there are none.
    cnp_class: u8,
    /// Whether data goes through the receive buffer.
    buffering: bool,
    /// Whether a fault may cost it frames as they arrive.
    lossy: bool,
    /// The sender of the frame on the wire, if it can go on. It goes behind any that come due first.
    rejoining: Option<u32>,
    pub senders: Vec<SendQp>,
    pub responders: Vec<RecvQp>,
    /// Senders that wait for their rate or their turn to start a message.
    paced: Timers,
    pub counts: Counts,
    classes: [Class; 8],
    /// When the NIC may next start a message.
    message_from: Time,
    rarely: Box<Rarely>,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Counts {
    pub acks: u64,
    pub naks: u64,
    pub retransmitted: u64,
    pub delivered_bytes: u64,
    pub cnps: u64,
    pub timeouts: u64,
    drops: u64,
}

/// What is in line on one priority. CNPs go first, then ACKs, and senders take a packet each in turn.
#[derive(Debug, Clone, Copy)]
struct Class {
    responders: Line,
    senders: Line,
}

#[derive(Debug, Clone)]
struct Rarely {
    scheduler: Scheduler,
    /// One entry for each watched sender, no later than its deadline.
    timeouts: Timers,
    /// By the responder's slot: CNPs that are being generated, and those that wait for the port.
    cnps: Timers,
    ready_cnps: VecDeque<u32>,
    /// When the port may next send a CNP, where the gap is for the whole port.
    cnp_from: Time,
    /// When each tenant's limit next lets a packet go.
    tenants_free_from: Vec<Time>,
    inbound: Inbound,
    drops: DropLog,
}

impl Nic {
    pub(super) const HOT_LINES: usize = 5;

    #[inline]
    pub(super) fn prefetch_first(&self) {
        prefetch(&self.senders, SendQp::HOT_LINES);
        prefetch(&self.responders, 2);
    }

    /// Begins to fetch the queue pair that `packet` is for.
    #[inline]
    pub(super) fn prefetch_for(&self, packet: &Packet) {
        let slot = packet.slot as usize;
        match packet.kind {
            Kind::Data => prefetch(self.responders.get(slot..).unwrap_or_default(), 2),
            _ => prefetch(self.senders.get(slot..).unwrap_or_default(), 2),
        }
    }

    pub(super) fn new(fabric: &Fabric, host: NodeId, port: PortId, mailboxes: &[u32]) -> Self {
        let rules = Arc::clone(fabric.nic(host, port));
        let mut nic = Self {
            wake: Time::NEVER,
            slow_wake: Time::NEVER,
            mac: Mac::new(fabric.cable(host, port), mailboxes),

            message_from: Time::ZERO,
            backlog: 0,
            cnp_class: 0,
            buffering: false,
            lossy: false,
            rules,
            rejoining: None,
            senders: Vec::new(),
            responders: Vec::new(),
            paced: Timers::new(),
            counts: Counts::default(),
            classes: [Class { responders: Line::EMPTY, senders: Line::EMPTY }; 8],
            rarely: Box::new(Rarely {
                scheduler: Scheduler::default(),
                timeouts: Timers::new(),
                cnps: Timers::new(),
                cnp_from: Time::ZERO,
                ready_cnps: VecDeque::new(),
                tenants_free_from: Vec::new(),
                inbound: Inbound::new(),
                drops: DropLog::default(),
            }),
        };
        nic.set_receive_rate();
        nic
    }

    /// Makes the queue pairs of these connections, which come in the order of their slots.
    pub(super) fn connect(
        &mut self,
        fabric: &Fabric,
        program: &Program,
        outgoing: &[ConnectionId],
        incoming: &[ConnectionId],
    ) {
        self.senders =
            outgoing.iter().map(|&id| SendQp::new(id, program.connection(id), fabric)).collect();
        self.responders =
            incoming.iter().map(|&id| RecvQp::new(id, program.connection(id), fabric)).collect();
    }

    /// Queue pairs keep the class, path MTU, headers and recovery that they were made with, as real ones do.
    pub(super) fn reconfigure(&mut self, now: Time, rules: &Arc<NicRules>, out: &mut impl Output) {
        let old = std::mem::replace(&mut self.rules, Arc::clone(rules));
        self.mac.reconfigure(now, &old.pause, &rules.pause);
        self.settle_receiving();
        while let Some(slot) = self.paced.pop_due(Time::NEVER - Time::TICK) {
            self.senders[slot as usize].scheduled = false;
        }
        for slot in 0..self.senders.len() {
            self.senders[slot].reconfigure(now, &old, rules);
            self.offer(now, slot as u32);
        }
        self.pump(now, out);
    }

    pub(super) fn impair(&mut self, now: Time, faults: Impairment, out: &mut impl Output) {
        self.mac.impair(now, faults, &self.rules.pause);
        self.lossy = self.mac.is_lossy();
        self.settle_receiving();
        self.pump(now, out);
    }

    fn set_receive_rate(&mut self) {
        let of_fault = self.mac.impairment().and_then(|faults| faults.receive_rate);
        self.rarely.inbound.rate = self.rules.receive.rate.into_iter().chain(of_fault).min();
        self.buffering |= self.rarely.inbound.rate.is_some();
    }

    /// Brings the receive rate and the pauses into line with new rules or faults.
    fn settle_receiving(&mut self) {
        self.set_receive_rate();
        priorities(self.mac.holding).for_each(|priority| self.consider_resume(priority));
        if self.storms() {
            priorities(self.rules.pause.lossless & !self.mac.holding)
                .for_each(|priority| self.mac.hold(priority, None));
        }
        self.slow_wake = self.slow_wake.min(self.mac.pfc_wake());
    }

    pub fn storms(&self) -> bool {
        self.mac.impairment().is_some_and(|faults| faults.storms)
    }

    /// The caller pumps, after it has posted all that it has.
    pub(super) fn post(&mut self, now: Time, slot: u32, transfer: Transfer) {
        self.senders[slot as usize].post(now, transfer);
        self.offer(now, slot);
    }

    /// Runs what is due, and returns a lane that can go on.
    #[inline]
    pub(super) fn on_timer(&mut self, now: Time, out: &mut impl Output) -> Option<u32> {
        if self.slow_wake <= now { self.on_slow_timer(now, out) } else { None }
    }

    #[inline(never)]
    fn on_slow_timer(&mut self, now: Time, out: &mut impl Output) -> Option<u32> {
        self.mac.on_pfc_timer(now, &self.rules.pause);
        while let Some(slot) = self.rarely.timeouts.pop_due(now) {
            if slot & READER != 0 {
                self.on_reader_timer(now, slot & !READER);
                continue;
            }
            let sender = &mut self.senders[slot as usize];
            sender.watched = false;
            if sender.deadline <= now {
                self.counts.timeouts += 1;
                sender.on_timeout(now, &self.rules);
                self.offer(now, slot);
            }
            self.watch(slot);
        }
        while let Some(slot) = self.rarely.cnps.pop_due(now) {
            if self.cnp_class == 0 {
                self.cnp_class = 1 << self.rules.class(self.rules.cnp.qos_tag).0;
            }
            self.backlog |= self.cnp_class;
            self.rarely.ready_cnps.push_back(slot);
        }
        let lane = self.drain(now, out);
        let Rarely { timeouts, cnps, inbound, .. } = &*self.rarely;
        self.slow_wake =
            timeouts.soonest().min(cnps.soonest()).min(inbound.taken_at).min(self.mac.pfc_wake());
        lane
    }

    /// Makes sure that the NIC wakes no later than a sender's deadline.
    #[inline(always)]
    fn watch(&mut self, slot: u32) {
        let sender = &mut self.senders[slot as usize];
        if !sender.watched && sender.deadline != Time::NEVER {
            sender.watched = true;
            self.rarely.timeouts.push(sender.deadline, slot);
            self.slow_wake = self.slow_wake.min(sender.deadline);
        }
    }

    /// Whether it will do more without first hearing from anyone. Sending into a pause is not.
    pub(super) fn has_initiative(&self) -> bool {
        let unpaused = |sender: &&SendQp| self.mac.paused >> sender.priority & 1 == 0;
        let mut readers = self.responders.iter().filter_map(RecvQp::reader);
        self.rarely.inbound.taken_at != Time::NEVER
            || readers.any(|reader| reader.deadline != Time::NEVER)
            || self
                .senders
                .iter()
                .filter(unpaused)
                .any(|sender| sender.scheduled || sender.deadline != Time::NEVER)
    }

    pub fn mac(&self) -> &Mac {
        &self.mac
    }

    pub(super) fn drops(&self) -> &DropLog {
        &self.rarely.drops
    }

    pub(super) fn reading(&self, now: Time) -> CounterSample {
        CounterSample { cnps: self.counts.cnps, drops: self.counts.drops, ..self.mac.reading(now) }
    }

    /// How many queue pairs have work, and the sum of their rates in Gb/s.
    pub fn active_senders(&self, now: Time) -> (u32, f64) {
        let rates = self.senders.iter().filter(|sender| sender.has_work()).map(|sender| {
            let mut cc = sender.cc.clone();
            cc.catch_up(now, &self.rules);
            cc.rate().as_gbps()
        });
        rates.fold((0, 0.0), |(count, sum), gbps| (count + 1, sum + gbps))
    }

    pub(super) fn counters(&self) -> PortCounters {
        let peak = &self.rarely.inbound.peak;
        let levels = &self.rules.receive;
        let lossless = || priorities(self.rules.pause.lossless);
        let closest = |p: usize| Closest { priority: p as u8, held: peak[p], xoff: levels.xoff[p] };
        PortCounters {
            peak_ingress: peak.iter().copied().max().unwrap_or(0),
            peak_headroom: lossless()
                .map(|p| peak[p].saturating_sub(levels.xoff[p]))
                .max()
                .unwrap_or(0),
            headroom: lossless()
                .map(|priority| levels.size - levels.xoff[priority])
                .max()
                .unwrap_or(0),
            closest: lossless()
                .map(closest)
                .filter(|closest| closest.held > 0)
                .reduce(Closest::nearer),
        }
    }

    #[cfg(test)]
    pub fn bytes_in_use(&self) -> u64 {
        self.rarely.inbound.held.iter().sum()
    }
}
