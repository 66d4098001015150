//! An RDMA NIC with one port: its queue pairs, and the events that reach them.
//!
//! This file has the state. Frames come in through `receive.rs` and timers through `timers.rs`, and
//! every event ends in `transmit.rs`, which chooses the next frame to send.

mod cnp;
mod counters;
mod entropy;
mod extended;
mod pfc;
mod rate_scope;
mod ready_list;
mod receive;
mod receive_buffer;
mod recv_qp;
mod retry_timer;
mod send_qp;
mod shared_rates;
mod skip;
mod timer_queue;
mod timers;
mod transmit;

use std::collections::VecDeque;
use std::sync::Arc;

use ready_list::ReadyList;
use receive_buffer::ReceiveBuffer;
use recv_qp::RecvQp;
use send_qp::SendQp;
pub(crate) use send_qp::skip::{Advance, LongFlow, SkippedCalls};
use shared_rates::SharedRates;
use timer_queue::TimerQueue;

use super::scheduler::EgressScheduler;
use super::{DropLog, Kind, Mac, Options, Output, Packet, prefetch};
use crate::fabric::Fabric;
use crate::fabric::faults::Impairment;
use crate::fabric::nic::NicRules;
use crate::topology::{NodeId, PortId};
use crate::traffic::{ConnectionId, Program, Transfer};
use crate::units::Time;

/// One NIC. The fields that every packet touches come first.
#[derive(Debug, Clone)]
#[repr(C, align(64))]
pub(crate) struct Nic {
    pub(super) wake: Time,
    /// The earliest of the timers in `cold` and of the PFC timers.
    slow_wake: Time,

    pub(super) mac: Mac,
    rules: Arc<NicRules>,
    /// A bit for each priority that has something ready to send.
    ready_priorities: u8,
    /// The priority of `ColdState::ready_cnps` as a bit, or zero if no CNP is ready.
    cnp_priority_bit: u8,
    /// Whether data goes through the receive buffer.
    pub(super) buffering: bool,
    /// Whether a fault may drop frames as they arrive.
    lossy: bool,
    /// Whether some send queue pairs share their congestion control.
    shares_rates: bool,
    /// The queue pair of the frame on the wire, if it can send again. It rejoins the ready list
    /// behind any that come due first.
    last_send_qp: Option<u32>,
    pub send_qps: Vec<SendQp>,
    pub recv_qps: Vec<RecvQp>,
    /// Send queue pairs that wait for their rate, a message-rate limit or a tenant's limit.
    pacing_timers: TimerQueue,
    pub counts: NicCounts,
    ready: [PriorityLists; 8],
    /// When the NIC may next start a message.
    next_message_at: Time,
    cold: Box<ColdState>,
}

/// A NIC's running totals.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct NicCounts {
    pub acks: u64,
    pub naks: u64,
    pub retransmitted: u64,
    pub delivered_bytes: u64,
    pub cnps: u64,
    pub timeouts: u64,
    drops: u64,
}

/// The queue pairs that are ready to send on one priority. CNPs go first, then the receive queue
/// pairs' replies, and then a data packet from each send queue pair in turn.
#[derive(Debug, Clone, Copy)]
struct PriorityLists {
    recv_ready: ReadyList,
    send_ready: ReadyList,
}

/// State that most packets do not touch, boxed to keep it out of the NIC's hot cache lines.
#[derive(Debug, Clone)]
struct ColdState {
    scheduler: EgressScheduler,
    /// One entry for each queue pair whose timeout is armed, no later than its deadline.
    timeouts: TimerQueue,
    /// CNPs that wait out their delay, by the slot of the receive queue pair.
    delayed_cnps: TimerQueue,
    /// CNPs that wait for the port, likewise by slot.
    ready_cnps: VecDeque<u32>,
    /// When the port may next send a CNP, where the gap is for the whole port.
    next_cnp_at: Time,
    /// When each tenant's limit next lets a packet go.
    tenant_next_send: Vec<Time>,
    shared_rates: SharedRates,
    receive_buffer: ReceiveBuffer,
    drops: DropLog,
    /// The CNPs received that were handled, and those that were ignored.
    cnps_received: [u64; 2],
    /// The options of the last frame that had any.
    arriving_options: Options,
}

impl Nic {
    /// The cache lines that are prefetched before a visit.
    pub(super) const HOT_LINES: usize = 5;

    /// Begins to fetch the first queue pair of each kind.
    #[inline]
    pub(super) fn prefetch_first(&self) {
        prefetch(&self.send_qps, SendQp::HOT_LINES);
        prefetch(&self.recv_qps, 2);
    }

    /// Begins to fetch the queue pair that `packet` is for.
    #[inline]
    pub(super) fn prefetch_for(&self, packet: &Packet) {
        let slot = packet.slot as usize;
        match packet.kind {
            Kind::Data => prefetch(self.recv_qps.get(slot..).unwrap_or_default(), 2),
            _ => prefetch(self.send_qps.get(slot..).unwrap_or_default(), 2),
        }
    }

    pub(super) fn new(fabric: &Fabric, host: NodeId, port: PortId, mailboxes: &[u32]) -> Self {
        let rules = Arc::clone(fabric.nic(host, port));
        let empty = PriorityLists { recv_ready: ReadyList::EMPTY, send_ready: ReadyList::EMPTY };
        let mut nic = Self {
            wake: Time::NEVER,
            slow_wake: Time::NEVER,
            mac: Mac::new(fabric.cable(host, port), mailboxes),
            next_message_at: Time::ZERO,
            ready_priorities: 0,
            cnp_priority_bit: 0,
            buffering: false,
            lossy: false,
            shares_rates: false,
            rules,
            last_send_qp: None,
            send_qps: Vec::new(),
            recv_qps: Vec::new(),
            pacing_timers: TimerQueue::new(),
            counts: NicCounts::default(),
            ready: [empty; 8],
            cold: Box::new(ColdState {
                scheduler: EgressScheduler::default(),
                timeouts: TimerQueue::new(),
                delayed_cnps: TimerQueue::new(),
                next_cnp_at: Time::ZERO,
                ready_cnps: VecDeque::new(),
                tenant_next_send: Vec::new(),
                shared_rates: SharedRates::default(),
                receive_buffer: ReceiveBuffer::new(),
                drops: DropLog::default(),
                cnps_received: [0; 2],
                arriving_options: Options::default(),
            }),
        };
        nic.set_receive_rate();
        nic
    }

    /// Creates the queue pairs of these connections, which must be in the order of their slots.
    pub(super) fn connect(
        &mut self,
        fabric: &Fabric,
        program: &Program,
        outgoing: &[ConnectionId],
        incoming: &[ConnectionId],
    ) {
        self.send_qps =
            outgoing.iter().map(|&id| SendQp::new(id, program.connection(id), fabric)).collect();
        self.recv_qps =
            incoming.iter().map(|&id| RecvQp::new(id, program.connection(id), fabric)).collect();
        self.group_rates();
    }

    /// Applies new settings. Queue pairs keep the priority, path MTU, headers and loss recovery
    /// that they were created with, as real ones do.
    pub(super) fn reconfigure(&mut self, now: Time, rules: &Arc<NicRules>, out: &mut impl Output) {
        let old = std::mem::replace(&mut self.rules, Arc::clone(rules));
        self.mac.reconfigure(now, &old.pause, &rules.pause);
        self.refresh_pfc();
        while let Some(slot) = self.pacing_timers.pop_due(Time::NEVER - Time::TICK) {
            self.send_qps[slot as usize].scheduled = false;
        }
        let slots = 0..self.send_qps.len() as u32;
        slots.clone().for_each(|slot| self.load_rate(slot));
        self.send_qps.iter_mut().for_each(|send_qp| send_qp.reconfigure(now, &old, rules));
        self.group_rates();
        slots.for_each(|slot| self.schedule_if_idle(now, slot));
        self.poll_transmit(now, out);
    }

    pub(super) fn impair(&mut self, now: Time, faults: Impairment, out: &mut impl Output) {
        self.mac.impair(now, faults, &self.rules.pause);
        self.lossy = self.mac.has_link_fault();
        self.refresh_pfc();
        self.poll_transmit(now, out);
    }

    /// Posts a transfer to a send queue. The caller must then call `poll_transmit`.
    pub(super) fn post(&mut self, now: Time, slot: u32, transfer: Transfer) {
        self.send_qps[slot as usize].post(now, transfer);
        self.schedule_if_idle(now, slot);
    }
}
