//! Runs one host's part of the program over queue pairs. A poll allocates nothing, and does I/O
//! only through its [`Transport`].

use std::rc::Rc;

use super::host::{HostState, Outgoing};
use super::sender::Pacer;
use crate::lab::layout::{PINGS, QpLayout};
use crate::lab::protocol::HostLog;
use crate::lab::verbs::{BATCH, Completion, CompletionStatus, WorkRequest};
use crate::scenario::Error;
use crate::scenario::workload::streams::Verb;
use crate::topology::NodeId;
use crate::traffic::{ConnectionId, HostIo, LaneRunner};
use crate::units::Time;

/// The immediate data of a ping, where a signal has its trigger's number.
const PING: u32 = u32::MAX;

/// A host's queue pairs, numbered in the order of [`QpLayout::qps_of`].
pub(super) trait Transport {
    fn post_sends(&mut self, qp: usize, requests: &[WorkRequest]) -> Result<(), Error>;
    fn post_receives(&mut self, qp: usize, receives: usize) -> Result<(), Error>;
    /// Adds at most [`BATCH`] completions for each NIC.
    fn poll(&mut self, found: &mut Vec<Completion>) -> Result<(), Error>;
}

pub(super) struct Executor {
    host: HostState,
    lanes: LaneRunner,
    /// A pacer for each NIC and tenant. The first entry stands for no tenant.
    tenant_pacers: Vec<Option<Pacer>>,
    completions: Vec<Completion>,
    requests: Vec<WorkRequest>,
    /// When a paced queue pair may next send.
    next_paced: Time,
    /// Outside a run only pings are sent, so a run that was stopped stays stopped.
    pub is_running: bool,
    /// When each ping arrived.
    pub pings: Vec<Time>,
}

impl Executor {
    pub fn new(layout: &Rc<QpLayout>, id: NodeId) -> Self {
        let mut lanes = LaneRunner::new(&layout.program, layout.fabric.topology.inside);
        let own = (0..).zip(&layout.program.lanes).filter(|(_, lane)| lane.host == id);
        own.for_each(|(index, lane)| lanes.add(index, lane.start));
        let signals =
            layout.signals.range((id, 0)..=(id, u32::MAX)).map(|(key, count)| (key.1, *count));
        lanes.reserve(signals.clone());
        let signal_count = signals.map(|(_, count)| count as usize).sum();
        let (host, tenant_pacers) = HostState::new(layout, id, signal_count);
        Self {
            lanes,
            tenant_pacers,
            completions: Vec::with_capacity(BATCH * layout.nic_count(id)),
            requests: Vec::with_capacity(BATCH),
            next_paced: Time::NEVER,
            is_running: false,
            pings: Vec::with_capacity(layout.hosts.len() * 2 * PINGS as usize),
            host,
        }
    }

    /// Handles completions, runs the lanes' steps that are due, and posts what can be posted.
    /// Returns whether there was any completion.
    pub fn poll(
        &mut self,
        transport: &mut impl Transport,
        clock: impl Fn() -> Time,
    ) -> Result<bool, Error> {
        self.completions.clear();
        transport.poll(&mut self.completions)?;
        let now = clock();
        (0..self.completions.len())
            .try_for_each(|index| self.on_completion(now, self.completions[index]))?;
        while self.is_running {
            self.host
                .local_signals
                .drain(..)
                .for_each(|(time, trigger)| self.lanes.signal(time, trigger));
            if self.lanes.wake > now {
                break;
            }
            self.lanes.on_timer(now, &mut self.host);
        }
        self.flush(transport, now)?;
        Ok(!self.completions.is_empty())
    }

    fn on_completion(
        &mut self,
        now: Time,
        Completion { qp_id, status }: Completion,
    ) -> Result<(), Error> {
        let host = &mut self.host;
        host.mark_ready(qp_id as usize);
        let qp = &mut host.qps[qp_id as usize];
        let failed = |link, what: &str, remedy| {
            Err(Error::new("", format!("{} {what}", host.layout.describe(link)), remedy))
        };
        match (status, &mut qp.outgoing) {
            (CompletionStatus::RetryExceeded, _) => {
                return failed(
                    qp.link,
                    "ran out of retries",
                    "check that the two hosts can ping each other on their RoCE addresses with frames of the full MTU, and that `nic.timeout` is not too short",
                );
            }
            (CompletionStatus::Failed(status), _) => {
                return failed(
                    qp.link,
                    &format!("failed with completion status {status}"),
                    "look at dmesg on both machines",
                );
            }
            (CompletionStatus::Sent, Outgoing::Data(sender, _)) => {
                if self.is_running && sender.on_completion(now) {
                    host.outstanding -= 1;
                    if let Some(trigger) =
                        host.layout.program.connections[qp.link].attributes.signals
                    {
                        host.signal(now, trigger);
                    }
                }
            }
            (CompletionStatus::Sent, Outgoing::Signals { free_sends, .. }) => *free_sends += 1,
            (CompletionStatus::Sent, Outgoing::Nothing) => {}
            (CompletionStatus::Received { immediate, .. }, Outgoing::Signals { .. }) => {
                qp.free_receives += 1;
                match immediate.unwrap_or(PING) {
                    PING => self.pings.push(now),
                    trigger => {
                        host.outstanding -= 1;
                        self.lanes.signal(now, trigger);
                    }
                }
            }
            (CompletionStatus::Received { bytes, immediate }, _) => {
                qp.free_receives += 1;
                qp.received_bytes += u64::from(bytes);
                host.outstanding = host.outstanding.saturating_sub(1);
                let Some(immediate) = immediate else { return Ok(()) };
                if let Err(what) = qp.on_immediate(immediate) {
                    let remedy =
                        "on Soft-RoCE raise `nic.timeout` to 4s, and otherwise suspect the NIC";
                    return failed(qp.link, &what, remedy);
                }
                if let Some(lane) = qp.waiting_lane.take_if(|_| qp.arrived > 0 && self.is_running) {
                    self.lanes.run(now, lane, host);
                }
            }
        }
        Ok(())
    }

    /// Posts one batch for each ready queue pair, so that none waits for all of another's work.
    pub fn flush(&mut self, transport: &mut impl Transport, now: Time) -> Result<(), Error> {
        self.next_paced = Time::NEVER;
        for _ in 0..self.host.ready.len() {
            let Some(index) = self.host.ready.pop_front() else { break };
            let qp = &mut self.host.qps[index];
            let requests = &mut self.requests;
            let mut due = now;
            requests.clear();
            // Queue pairs that share a tenant's pacer take turns.
            let batch_size = if matches!(qp.outgoing, Outgoing::Data(_, 1..)) { 1 } else { BATCH };
            while requests.len() < batch_size && due == now {
                let next = match &mut qp.outgoing {
                    Outgoing::Data(sender, tenant) if self.is_running => {
                        sender.next(now, &mut self.tenant_pacers[*tenant])
                    }
                    Outgoing::Signals { pending, free_sends: free_sends @ 1.. }
                        if !pending.is_empty() =>
                    {
                        let immediate = pending.pop_front();
                        *free_sends -= 1;
                        self.host.outstanding -= u64::from(immediate != Some(PING));
                        Ok(WorkRequest { verb: Verb::Write, bytes: 0, immediate, signalled: true })
                    }
                    _ => Err(Time::NEVER),
                };
                next.map_or_else(|later| due = later, |request| requests.push(request));
            }
            if !requests.is_empty() {
                transport.post_sends(index, requests)?;
            }
            let receives = qp.unposted_receives.min(qp.free_receives as u64) as usize;
            if receives > 0 {
                transport.post_receives(index, receives)?;
                qp.unposted_receives -= receives as u64;
                qp.free_receives -= receives;
            }
            qp.is_ready = due != Time::NEVER;
            self.next_paced = self.next_paced.min(due);
            if qp.is_ready {
                self.host.ready.push_back(index);
            }
        }
        // Rotate, so that the same queue pair is not always first.
        self.host.ready.rotate_left(usize::from(self.next_paced <= now));
        Ok(())
    }

    pub fn ping(&mut self, peer: NodeId) {
        self.host.queue_signal(peer, PING);
    }

    pub fn is_done(&self) -> bool {
        self.host.outstanding == 0 && self.lanes.have_ended()
    }

    /// When the executor next has work, if no completion comes first.
    pub fn wake(&self) -> Time {
        if self.is_running { self.lanes.wake.min(self.next_paced) } else { Time::NEVER }
    }

    /// The bytes that a queue pair has received. WRITEs count only if they carry immediate data, as
    /// all do under `--verify`.
    pub fn received_bytes(&self, qp: usize) -> u64 {
        self.host.qps[qp].received_bytes
    }

    pub fn log(&self, began: Time) -> HostLog {
        let senders = || {
            self.host.qps.iter().filter_map(|qp| match &qp.outgoing {
                Outgoing::Data(sender, _) => Some((qp.link as ConnectionId, sender)),
                _ => None,
            })
        };
        HostLog {
            began,
            flows: senders().map(|(id, sender)| (id, sender.ended().into())).collect(),
            unfinished_bytes: senders()
                .map(|(id, sender)| (id, sender.unfinished_bytes()))
                .filter(|(_, bytes)| *bytes > 0)
                .collect(),
            spans: self.host.spans.clone(),
            local_bytes: self.lanes.local_bytes().collect(),
        }
    }
}
