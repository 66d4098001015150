//! One host's part of the program over queue pairs. A turn allocates nothing and does no I/O.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use super::sender::{AWAITED, Pace, Sender, queue_size};
use crate::lab::layout::{Layout, PINGS};
use crate::lab::protocol::Log;
use crate::lab::verbs::{BATCH, Completion, Outcome, Request};
use crate::scenario::Error;
use crate::scenario::workload::streams::Verb;
use crate::topology::NodeId;
use crate::traffic::{Connection, ConnectionId, HostIo, LaneRunner, Span, Transfer};
use crate::units::Time;

/// In place of a trigger's number.
const PING: u32 = u32::MAX;

/// A host's queue pairs, numbered in the order of [`Layout::ends_of`].
pub(super) trait Wire {
    fn post(&mut self, end: usize, requests: &[Request]) -> Result<(), Error>;
    fn offer(&mut self, end: usize, receives: usize) -> Result<(), Error>;
    /// Adds at most [`BATCH`] completions for each NIC.
    fn poll(&mut self, found: &mut Vec<Completion>) -> Result<(), Error>;
}

struct End {
    line: usize,
    outgoing: Outgoing,
    /// Receives that are yet to be posted, and those of them that there is room for.
    unoffered: u64,
    room: usize,
    sequence: u32,
    received_bytes: u64,
    /// Messages that no lane has taken, or else the lane that waits for one.
    arrived: u64,
    waiting: Option<u32>,
    is_listed: bool,
}

enum Outgoing {
    Nothing,
    /// With the tenant's pace that it shares.
    Data(Box<Sender>, usize),
    Signals {
        waiting: VecDeque<u32>,
        room: u32,
    },
}

/// What the lanes act on.
struct Host {
    layout: Rc<Layout>,
    id: NodeId,
    ends: Vec<End>,
    /// By line and side, and by the host that signals go to.
    by_line: Vec<[u32; 2]>,
    by_peer: BTreeMap<NodeId, usize>,
    /// The ends that may have something to post.
    listed: VecDeque<usize>,
    /// The host's own signals to itself, which its lanes have yet to hear of.
    echoes: Vec<(Time, u32)>,
    spans: Vec<Span>,
    /// Flows and signals to send, and receives to see, before its part is done.
    outstanding: u64,
}

pub(super) struct Executor {
    host: Host,
    lanes: LaneRunner,
    /// For each NIC and tenant. The first stands for no tenant.
    tenants: Vec<Option<Pace>>,
    completions: Vec<Completion>,
    requests: Vec<Request>,
    /// When a paced end is next due.
    paced: Time,
    /// Outside a run only pings move, so a run that was stopped stays so.
    pub is_running: bool,
    /// When each came.
    pub pings: Vec<Time>,
}

impl Executor {
    pub fn new(layout: &Rc<Layout>, id: NodeId) -> Self {
        let mut lanes = LaneRunner::new(&layout.program, layout.fabric.topology.inside);
        let own = (0..).zip(&layout.program.lanes).filter(|(_, lane)| lane.host == id);
        own.for_each(|(index, lane)| lanes.add(index, lane.start));
        let signals =
            layout.signals.range((id, 0)..=(id, u32::MAX)).map(|(key, count)| (key.1, *count));
        lanes.reserve(signals.clone());
        let mut host = Host {
            layout: Rc::clone(layout),
            id,
            ends: Vec::new(),
            by_line: vec![[0; 2]; layout.program.connections.len()],
            by_peer: BTreeMap::new(),
            listed: VecDeque::new(),
            echoes: Vec::with_capacity(signals.map(|(_, count)| count as usize).sum()),
            spans: Vec::with_capacity(layout.spans.get(&id).copied().unwrap_or(0)),
            outstanding: 0,
        };
        let mut tenants = indexmap::indexmap! { None => None };
        for (index, side) in layout.ends_of(id) {
            let line = &layout.lines[index];
            let end = host.ends.len();
            let peer = line.ends[1 - side].0;
            let sends = line.sends[side];
            host.outstanding += line.receives[side];
            let outgoing = match layout.connection(index) {
                None => {
                    host.by_peer.insert(peer, end);
                    let pings = if [id, peer].contains(&layout.hosts[0]) { 2 * PINGS } else { 0 };
                    host.outstanding = host.outstanding + sends - 2 * pings;
                    Outgoing::Signals {
                        waiting: VecDeque::with_capacity(sends as usize),
                        room: queue_size(sends),
                    }
                }
                Some(_) if sends == 0 => Outgoing::Nothing,
                Some(connection) => {
                    host.outstanding += u64::from(connection.flows);
                    let tenant = connection.attributes.tenant;
                    let key = tenant.map(|(tenant, _)| (line.ends[side].1, tenant));
                    let shared = tenants
                        .insert_full(key, tenant.map(|(_, rate)| Pace { rate, next: Time::ZERO }))
                        .0;
                    Outgoing::Data(Sender::new(layout, line, connection).into(), shared)
                }
            };
            host.by_line.get_mut(index).into_iter().for_each(|sides| sides[side] = end as u32);
            let unoffered = line.receives[side];
            let room = queue_size(line.receives[side]) as usize;
            host.ends.push(End {
                line: index,
                outgoing,
                unoffered,
                room,
                sequence: 0,
                received_bytes: 0,
                arrived: 0,
                waiting: None,
                is_listed: false,
            });
        }
        (0..host.ends.len()).for_each(|end| host.list(end));
        Self {
            lanes,
            tenants: tenants.into_values().collect(),
            completions: Vec::with_capacity(BATCH * layout.nics_of(id)),
            requests: Vec::with_capacity(BATCH),
            paced: Time::NEVER,
            is_running: false,
            pings: Vec::with_capacity(layout.hosts.len() * 2 * PINGS as usize),
            host,
        }
    }

    /// Takes in what has completed, takes the steps that are due, and posts what can be. Says
    /// whether anything had completed.
    pub fn turn(&mut self, wire: &mut impl Wire, clock: impl Fn() -> Time) -> Result<bool, Error> {
        self.completions.clear();
        wire.poll(&mut self.completions)?;
        let now = clock();
        (0..self.completions.len())
            .try_for_each(|index| self.complete(now, self.completions[index]))?;
        while self.is_running {
            self.host.echoes.drain(..).for_each(|(time, trigger)| self.lanes.signal(time, trigger));
            if self.lanes.wake > now {
                break;
            }
            self.lanes.on_timer(now, &mut self.host);
        }
        self.flush(wire, now)?;
        Ok(!self.completions.is_empty())
    }

    fn complete(
        &mut self,
        now: Time,
        Completion { tag, outcome }: Completion,
    ) -> Result<(), Error> {
        let host = &mut self.host;
        host.list(tag as usize);
        let end = &mut host.ends[tag as usize];
        let failed = |what: &str, remedy| {
            Err(Error::new("", format!("{} {what}", host.layout.describe(end.line)), remedy))
        };
        match (outcome, &mut end.outgoing) {
            (Outcome::OutOfRetries, _) => {
                return failed(
                    "ran out of retries",
                    "check that the two can ping each other on those addresses with frames of the full MTU, and that `nic.timeout` is not too short",
                );
            }
            (Outcome::Failed(status), _) => {
                return failed(
                    &format!("failed with completion status {status}"),
                    "look at dmesg on both machines",
                );
            }
            (Outcome::Sent, Outgoing::Data(sender, _)) => {
                if self.is_running && sender.complete(now) {
                    host.outstanding -= 1;
                    if let Some(trigger) =
                        host.layout.program.connections[end.line].attributes.signals
                    {
                        host.signal(now, trigger);
                    }
                }
            }
            (Outcome::Sent, Outgoing::Signals { room, .. }) => *room += 1,
            (Outcome::Sent, Outgoing::Nothing) => {}
            (Outcome::Received { immediate, .. }, Outgoing::Signals { .. }) => {
                end.room += 1;
                match immediate.unwrap_or(PING) {
                    PING => self.pings.push(now),
                    trigger => {
                        host.outstanding -= 1;
                        self.lanes.signal(now, trigger);
                    }
                }
            }
            (Outcome::Received { bytes, immediate }, _) => {
                (end.room, end.received_bytes) =
                    (end.room + 1, end.received_bytes + u64::from(bytes));
                host.outstanding = host.outstanding.saturating_sub(1);
                let Some(immediate) = immediate else { return Ok(()) };
                end.sequence = (end.sequence + 1) % AWAITED;
                if immediate % AWAITED != end.sequence {
                    let what = format!(
                        "delivered message {} where {} was due",
                        immediate % AWAITED,
                        end.sequence
                    );
                    return failed(
                        &what,
                        "on Soft-RoCE raise `nic.timeout` to 4s, and otherwise suspect the NIC",
                    );
                }
                end.arrived += u64::from(immediate / AWAITED);
                if let Some(lane) = end.waiting.take_if(|_| end.arrived > 0 && self.is_running) {
                    self.lanes.run(now, lane, host);
                }
            }
        }
        Ok(())
    }

    /// Gives each listed end one batch, so that none waits for all of another's.
    pub fn flush(&mut self, wire: &mut impl Wire, now: Time) -> Result<(), Error> {
        self.paced = Time::NEVER;
        for _ in 0..self.host.listed.len() {
            let Some(index) = self.host.listed.pop_front() else { break };
            let end = &mut self.host.ends[index];
            let requests = &mut self.requests;
            let mut due = now;
            requests.clear();
            // Queue pairs that share a tenant's pace take it in turns.
            let most = if matches!(end.outgoing, Outgoing::Data(_, 1..)) { 1 } else { BATCH };
            while requests.len() < most && due == now {
                let next = match &mut end.outgoing {
                    Outgoing::Data(sender, tenant) if self.is_running => {
                        sender.next(now, &mut self.tenants[*tenant])
                    }
                    Outgoing::Signals { waiting, room: room @ 1.. } if !waiting.is_empty() => {
                        let immediate = waiting.pop_front();
                        *room -= 1;
                        self.host.outstanding -= u64::from(immediate != Some(PING));
                        Ok(Request { verb: Verb::Write, bytes: 0, immediate, signalled: true })
                    }
                    _ => Err(Time::NEVER),
                };
                next.map_or_else(|later| due = later, |request| requests.push(request));
            }
            if !requests.is_empty() {
                wire.post(index, requests)?;
            }
            let receives = end.unoffered.min(end.room as u64) as usize;
            if receives > 0 {
                wire.offer(index, receives)?;
                (end.unoffered, end.room) = (end.unoffered - receives as u64, end.room - receives);
            }
            (end.is_listed, self.paced) = (due != Time::NEVER, self.paced.min(due));
            if end.is_listed {
                self.host.listed.push_back(index);
            }
        }
        // The one that went first now goes last.
        self.host.listed.rotate_left(usize::from(self.paced <= now));
        Ok(())
    }

    pub fn ping(&mut self, peer: NodeId) {
        self.host.tell(peer, PING);
    }

    pub fn is_done(&self) -> bool {
        self.host.outstanding == 0 && self.lanes.have_ended()
    }

    /// When it next has something to do without a completion.
    pub fn wake(&self) -> Time {
        if self.is_running { self.lanes.wake.min(self.paced) } else { Time::NEVER }
    }

    /// By end. This counts everything only if every request carries its number.
    pub fn received_bytes(&self, end: usize) -> u64 {
        self.host.ends[end].received_bytes
    }

    pub fn log(&self, began: Time) -> Log {
        let senders = || {
            self.host.ends.iter().filter_map(|end| match &end.outgoing {
                Outgoing::Data(sender, _) => Some((end.line as ConnectionId, sender)),
                _ => None,
            })
        };
        Log {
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

impl Host {
    fn list(&mut self, end: usize) {
        if !std::mem::replace(&mut self.ends[end].is_listed, true) {
            self.listed.push_back(end);
        }
    }

    fn tell(&mut self, peer: NodeId, word: u32) {
        let end = self.by_peer[&peer];
        if let Outgoing::Signals { waiting, .. } = &mut self.ends[end].outgoing {
            waiting.push_back(word);
        }
        self.list(end);
    }
}

impl HostIo for Host {
    fn post(&mut self, now: Time, id: ConnectionId, connection: &Connection, transfer: Transfer) {
        let end = self.by_line[id as usize][usize::from(connection.is_read())] as usize;
        if let Outgoing::Data(sender, _) = &mut self.ends[end].outgoing {
            sender.add(now, transfer);
        }
        self.list(end);
    }

    fn receive(&mut self, id: ConnectionId, _: &Connection, lane: u32) -> bool {
        let end = &mut self.ends[self.by_line[id as usize][1] as usize];
        (end.waiting, end.arrived) =
            ((end.arrived == 0).then_some(lane), end.arrived.saturating_sub(1));
        end.waiting.is_none()
    }

    /// Between hosts a signal is a WRITE of no bytes, and takes what the fabric makes it take.
    fn signal(&mut self, now: Time, trigger: u32) {
        let layout = Rc::clone(&self.layout);
        for (time, host, _) in layout.program.signals(trigger, now) {
            if host == self.id {
                self.echoes.push((time, trigger))
            } else {
                self.tell(host, trigger)
            }
        }
    }

    fn report(&mut self, span: Span) {
        self.spans.push(span);
    }
}
