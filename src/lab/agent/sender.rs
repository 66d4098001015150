//! Turns one connection's flows into work requests, within its depth, window and rate.

use std::collections::VecDeque;

use crate::fabric::wire::{self, Framing};
use crate::lab::layout::{QpLayout, QpLink};
use crate::lab::protocol::FlowTimes;
use crate::lab::verbs::{BATCH, WorkRequest};
use crate::scenario::workload::streams::Verb;
use crate::traffic::{Connection, Transfer};
use crate::units::{Rate, Time};

/// The most entries of a send or receive queue.
const MAX_QUEUE_SIZE: u64 = 512;
/// Set in the immediate data of a message that a lane waits for. The rest is a sequence number.
pub(super) const AWAITED: u32 = 1 << 31;

pub(super) fn queue_size(requests: u64) -> u32 {
    requests.min(MAX_QUEUE_SIZE) as u32
}

/// Amounts of sending: totals since the start of the run, or limits on them.
#[derive(Debug, Clone, Copy, Default)]
struct SendCounts {
    requests: u64,
    messages: u64,
    bytes: u64,
    flows: usize,
}

/// A rate limit, and when it next allows a send.
#[derive(Debug, Clone, Copy)]
pub(super) struct Pacer {
    pub rate: Rate,
    pub next: Time,
}

#[derive(Debug)]
pub(super) struct FlowSender {
    verb: Verb,
    framing: Framing,
    path_mtu: u32,
    max_request_bytes: u32,
    verify: bool,
    /// How much may be unacknowledged.
    limit: SendCounts,
    /// How much is posted between requests for a completion.
    signal_interval: SendCounts,
    pacer: Option<Pacer>,
    flows: Vec<FlowTimes>,
    /// Progress in the flow being posted: its whole messages, and the bytes of the next message.
    message: u64,
    offset: u64,
    sequence: u32,
    posted: SendCounts,
    acknowledged: SendCounts,
    /// The value of `posted` at each signalled request that has yet to complete.
    signalled: VecDeque<SendCounts>,
    last_signalled: SendCounts,
}

impl FlowSender {
    pub fn new(layout: &QpLayout, link: &QpLink, connection: &Connection) -> Self {
        let attributes = &*connection.attributes;
        let requests = queue_size(link.sends[0] + link.sends[1]).into();
        let limit = SendCounts {
            requests,
            messages: attributes.depth.into(),
            bytes: attributes.window.unwrap_or(u64::MAX),
            flows: 0,
        };
        let verb = attributes.operation.verb();
        Self {
            verb,
            framing: layout
                .fabric
                .nic(connection.from.host, connection.from.nic)
                .framing
                .for_verb(verb),
            path_mtu: connection.path_mtu,
            max_request_bytes: link.max_request_bytes,
            verify: layout.verify,
            // A quarter of each limit keeps the queue from running dry between completions.
            signal_interval: SendCounts {
                requests: (requests / 4).min(BATCH as u64),
                messages: limit.messages / 4,
                bytes: limit.bytes / 4,
                flows: 0,
            },
            limit,
            pacer: attributes.rate.map(|rate| Pacer { rate, next: Time::ZERO }),
            flows: Vec::with_capacity(connection.flows as usize),
            message: 0,
            offset: 0,
            sequence: 0,
            posted: SendCounts::default(),
            acknowledged: SendCounts::default(),
            signalled: VecDeque::with_capacity(requests as usize),
            last_signalled: SendCounts::default(),
        }
    }

    pub fn add(&mut self, now: Time, transfer: Transfer) {
        if let Some(pacer) = self.pacer.as_mut().filter(|_| self.posted.flows == self.flows.len()) {
            pacer.next = pacer.next.max(now);
        }
        self.flows.push(FlowTimes(transfer, [now, Time::NEVER]));
    }

    /// The next work request. The error is when to try again, or `NEVER` if the sender waits for a
    /// completion or for a flow.
    pub fn next(&mut self, now: Time, tenant: &mut Option<Pacer>) -> Result<WorkRequest, Time> {
        let posted = &mut self.posted;
        let acknowledged = self.acknowledged;
        let FlowTimes(transfer, _) = *self.flows.get(posted.flows).ok_or(Time::NEVER)?;
        if posted.requests - acknowledged.requests >= self.limit.requests
            || posted.messages - acknowledged.messages >= self.limit.messages
            || posted.bytes - acknowledged.bytes >= self.limit.bytes
        {
            return Err(Time::NEVER);
        }
        let bytes = (transfer.size - self.offset).min(self.max_request_bytes.into());
        if let Some(due) = self.pacer.iter().chain(&*tenant).map(|pacer| pacer.next).max() {
            if due > now {
                return Err(due);
            }
            let first = self.framing.data(0, true, false);
            let further = self.framing.data(0, false, false);
            let packets = Transfer::plain(bytes).packets_per_message(self.path_mtu);
            let on_wire =
                bytes + u64::from(first - further) + packets * u64::from(further + wire::GAP);
            for pacer in self.pacer.iter_mut().chain(tenant) {
                // A late sender may catch up, but by no more than one request.
                let takes = pacer.rate.time_of(on_wire);
                pacer.next = pacer.next.max(now.saturating_sub(takes)) + takes;
            }
        }
        posted.requests += 1;
        posted.bytes += bytes;
        self.offset += bytes;
        let ends_message = self.offset == transfer.size;
        if ends_message {
            posted.messages += 1;
            self.message += 1;
            self.offset = 0;
        }
        let ends_flow = self.message == transfer.messages;
        if ends_flow {
            posted.flows += 1;
            self.message = 0;
        }
        let signalled = ends_flow
            || posted.requests - self.last_signalled.requests >= self.signal_interval.requests
            || ends_message
                && posted.messages - self.last_signalled.messages >= self.signal_interval.messages
            || posted.bytes - self.last_signalled.bytes >= self.signal_interval.bytes;
        if signalled {
            self.signalled.push_back(*posted);
            self.last_signalled = *posted;
        }
        let awaited = ends_flow && transfer.immediate;
        let immediate = (self.verb != Verb::Read && (awaited || self.verify)).then(|| {
            self.sequence = (self.sequence + 1) % AWAITED;
            self.sequence | if awaited { AWAITED } else { 0 }
        });
        Ok(WorkRequest { verb: self.verb, bytes: bytes as u32, immediate, signalled })
    }

    /// Handles a send completion, and returns whether it ended a flow.
    pub fn on_completion(&mut self, now: Time) -> bool {
        let before = self.acknowledged.flows;
        self.acknowledged = self.signalled.pop_front().unwrap_or(self.acknowledged);
        self.flows[before..self.acknowledged.flows]
            .iter_mut()
            .for_each(|FlowTimes(_, times)| times[1] = now);
        self.acknowledged.flows > before
    }

    pub fn unfinished_bytes(&self) -> u64 {
        self.acknowledged.bytes
            - self.ended().iter().map(|FlowTimes(transfer, _)| transfer.bytes()).sum::<u64>()
    }

    pub fn ended(&self) -> &[FlowTimes] {
        &self.flows[..self.acknowledged.flows]
    }
}
