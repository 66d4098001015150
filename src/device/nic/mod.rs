//! An RDMA NIC with one port: its queue pairs, and the events that reach them.
//!
//! This file has the state. Frames come in through `receive.rs` and timers through `timers.rs`, and
//! every event ends in `transmit.rs`, which chooses the next frame to send.

mod cnp;
mod counters;
mod extended;
mod flow_end;
mod pfc;
mod ready_list;
mod receive;
mod receive_buffer;
mod recv_qp;
mod send_qp;
mod timer_queue;
mod timers;
mod transmit;

use std::collections::VecDeque;
use std::sync::Arc;

pub(crate) use flow_end::FlowEnd;
use ready_list::Line;
use receive_buffer::Inbound;
use recv_qp::RecvQp;
use send_qp::SendQp;
use timer_queue::Timers;

pub(crate) use super::cc::dcqcn::ReactionPoint as RateControl;
use super::scheduler::Scheduler;
use super::{DropLog, Kind, Mac, Output, Packet, prefetch};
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

    /// The caller pumps, after it has posted all that it has.
    pub(super) fn post(&mut self, now: Time, slot: u32, transfer: Transfer) {
        self.senders[slot as usize].post(now, transfer);
        self.offer(now, slot);
    }
}
