//! The end of a connection that posts READs: it requests data, and requests again what is lost.

use std::collections::VecDeque;

use crate::device::nic::retry_timer::{Expiry, RetryTimer};
use crate::device::{FlowEnd, HostEvent, Output};
use crate::fabric::nic::{MAX_NAKS_WITHOUT_PROGRESS, NicRules};
use crate::traffic::{Connection, ConnectionId, Transfer};
use crate::units::Time;

#[derive(Debug, Clone)]
pub(crate) struct ReadRequester {
    connection: ConnectionId,
    transfer: Transfer,
    path_mtu: u32,
    depth: u64,
    own_timeout: Option<Time>,
    /// When each open flow was posted.
    posted: VecDeque<Time>,
    finished_flows: u32,
    /// Packets before this PSN have arrived in order.
    received: u64,
    /// Packets before this PSN have been requested.
    requested: u64,
    pub deadline: Time,
    /// Whether the NIC's timeouts have an entry for the requester.
    pub timeout_armed: bool,
    retry_timer: RetryTimer,
    gaps_without_progress: u16,
    /// When the requester ran out of retries.
    pub failed: Option<Time>,
}

impl ReadRequester {
    pub(super) fn new(id: ConnectionId, connection: &Connection, transfer: Transfer) -> Self {
        Self {
            connection: id,
            transfer,
            path_mtu: connection.path_mtu,
            depth: connection.attributes.depth.into(),
            own_timeout: connection.attributes.timeout,
            posted: VecDeque::new(),
            finished_flows: 0,
            received: 0,
            requested: 0,
            deadline: Time::NEVER,
            timeout_armed: false,
            retry_timer: RetryTimer::default(),
            gaps_without_progress: 0,
            failed: None,
        }
    }

    fn packets_per_message(&self) -> u64 {
        self.transfer.packets_per_message(self.path_mtu)
    }

    fn packets_per_flow(&self) -> u64 {
        self.packets_per_message() * self.transfer.messages
    }

    fn timeout_from(&self, now: Time, rules: &NicRules) -> Time {
        now.saturating_add(RetryTimer::period(self.own_timeout.unwrap_or(rules.timeout), rules))
    }

    pub fn post(&mut self, now: Time) {
        self.posted.push_back(now);
    }

    pub fn has_request(&self) -> bool {
        let outstanding = self.requested / self.packets_per_message()
            - self.received / self.packets_per_message();
        self.failed.is_none()
            && outstanding < self.depth
            && self.requested < u64::from(self.started_flows()) * self.packets_per_flow()
    }

    /// Makes the next READ request, and returns its first PSN.
    pub(super) fn request(&mut self, now: Time, rules: &NicRules) -> Option<u64> {
        let first = self.has_request().then_some(self.requested)?;
        self.requested = (first + 1).next_multiple_of(self.packets_per_message());
        self.deadline = self.deadline.min(self.timeout_from(now, rules));
        Some(first)
    }

    /// Records that `packets` more have arrived in order, and reports the flows that they end.
    pub(super) fn advance(
        &mut self,
        now: Time,
        packets: u32,
        rules: &NicRules,
        out: &mut impl Output,
    ) {
        if packets == 0 || self.failed.is_some() {
            return;
        }
        self.received += u64::from(packets);
        self.requested = self.requested.max(self.received);
        self.retry_timer = RetryTimer::default();
        self.gaps_without_progress = 0;
        self.deadline = if self.requested > self.received {
            self.timeout_from(now, rules)
        } else {
            Time::NEVER
        };
        while self.received >= u64::from(self.finished_flows + 1) * self.packets_per_flow() {
            out.report(HostEvent::Flow(self.flow_record(0, now)));
            self.posted.pop_front();
            self.finished_flows += 1;
        }
    }

    /// Requests again from a gap on. A gap stands for a NAK, and counts against the same limit.
    pub(super) fn on_gap(&mut self, now: Time) {
        self.requested = self.received;
        self.gaps_without_progress = self.gaps_without_progress.saturating_add(1);
        if self.gaps_without_progress == MAX_NAKS_WITHOUT_PROGRESS {
            self.failed.get_or_insert(now);
            self.deadline = Time::NEVER;
        }
    }

    /// Acts on the deadline, which may be only a part of the wait for a timeout.
    pub fn on_deadline(&mut self, now: Time, rules: &NicRules) -> Expiry {
        let expiry = self.retry_timer.on_period(self.own_timeout.unwrap_or(rules.timeout), rules);
        self.deadline = self.timeout_from(now, rules);
        if expiry != Expiry::Wait {
            self.failed = (expiry == Expiry::GiveUp).then_some(now);
            self.deadline = Time::NEVER;
            self.requested = self.received;
        }
        expiry
    }

    fn flow_record(&self, index: u32, end: Time) -> FlowEnd {
        let step = self.finished_flows + index;
        let transfer = self.transfer;
        let packets = self
            .received
            .saturating_sub(u64::from(step) * self.packets_per_flow())
            .min(self.packets_per_flow());
        let acked_bytes = packets / self.packets_per_message() * transfer.size
            + packets % self.packets_per_message() * u64::from(self.path_mtu);
        let start = self.posted[index as usize];
        FlowEnd {
            connection: self.connection,
            index: step,
            transfer,
            start,
            end,
            acked_bytes,
            cnps: 0,
            retransmitted: 0,
        }
    }

    pub fn open_flows(&self, now: Time) -> impl Iterator<Item = FlowEnd> {
        (0..self.posted.len() as u32).map(move |index| self.flow_record(index, now))
    }

    pub fn started_flows(&self) -> u32 {
        self.finished_flows + self.posted.len() as u32
    }
}
