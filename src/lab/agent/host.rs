//! The state of one host's queue pairs, on which its lanes post sends and wait for messages.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use super::sender::{AWAITED, FlowSender, Pacer, queue_size};
use crate::lab::layout::{PINGS, QpLayout};
use crate::topology::NodeId;
use crate::traffic::{Connection, ConnectionId, HostIo, RankSpan, Transfer};
use crate::units::Time;

/// One of the host's queue pairs.
pub(super) struct QpState {
    pub link: usize,
    pub outgoing: Outgoing,
    /// Receives that are yet to be posted.
    pub unposted_receives: u64,
    /// Free entries of the receive queue.
    pub free_receives: usize,
    /// The last sequence number received.
    sequence: u32,
    pub received_bytes: u64,
    /// Messages that have arrived and that no lane has taken.
    pub arrived: u64,
    pub waiting_lane: Option<u32>,
    pub is_ready: bool,
}

/// What a queue pair sends.
pub(super) enum Outgoing {
    Nothing,
    /// Flows, with the index of their tenant's pacer.
    Data(Box<FlowSender>, usize),
    /// Signals and pings, as the immediate data of empty WRITEs.
    Signals {
        pending: VecDeque<u32>,
        free_sends: u32,
    },
}

/// What the lanes act on.
pub(super) struct HostState {
    pub layout: Rc<QpLayout>,
    id: NodeId,
    pub qps: Vec<QpState>,
    /// The queue pair of each data link, by link and side.
    by_link: Vec<[u32; 2]>,
    /// The queue pair for signals to each other host.
    by_peer: BTreeMap<NodeId, usize>,
    /// The queue pairs that may have something to post.
    pub ready: VecDeque<usize>,
    /// Signals from the host to itself that its lanes have yet to get.
    pub local_signals: Vec<(Time, u32)>,
    pub spans: Vec<RankSpan>,
    /// How many flows and signals are left to send, and receives left to complete.
    pub outstanding: u64,
}

impl QpState {
    /// Takes in a message's immediate data. The error says how its sequence number was wrong.
    pub fn on_immediate(&mut self, immediate: u32) -> Result<(), String> {
        self.sequence = (self.sequence + 1) % AWAITED;
        let received = immediate % AWAITED;
        if received != self.sequence {
            return Err(format!("delivered message {received} where {} was due", self.sequence));
        }
        self.arrived += u64::from(immediate / AWAITED);
        Ok(())
    }
}

impl HostState {
    /// `signals` is how many the host will get. Also returns the pacers that [`Outgoing::Data`]
    /// indexes: `None` for no tenant, and then one for each NIC and tenant.
    pub fn new(layout: &Rc<QpLayout>, id: NodeId, signals: usize) -> (Self, Vec<Option<Pacer>>) {
        let mut host = Self {
            layout: Rc::clone(layout),
            id,
            qps: Vec::new(),
            by_link: vec![[0; 2]; layout.program.connections.len()],
            by_peer: BTreeMap::new(),
            ready: VecDeque::new(),
            local_signals: Vec::with_capacity(signals),
            spans: Vec::with_capacity(layout.spans.get(&id).copied().unwrap_or(0)),
            outstanding: 0,
        };
        let mut tenant_pacers = indexmap::indexmap! { None => None };
        for (index, side) in layout.qps_of(id) {
            let link = &layout.links[index];
            let qp = host.qps.len();
            let peer = link.ends[1 - side].0;
            let sends = link.sends[side];
            host.outstanding += link.receives[side];
            let outgoing = match layout.connection(index) {
                None => {
                    host.by_peer.insert(peer, qp);
                    let pings = if [id, peer].contains(&layout.hosts[0]) { 2 * PINGS } else { 0 };
                    host.outstanding = host.outstanding + sends - 2 * pings;
                    Outgoing::Signals {
                        pending: VecDeque::with_capacity(sends as usize),
                        free_sends: queue_size(sends),
                    }
                }
                Some(_) if sends == 0 => Outgoing::Nothing,
                Some(connection) => {
                    host.outstanding += u64::from(connection.flows);
                    let tenant = connection.attributes.tenant;
                    let key = tenant.map(|(tenant, _)| (link.ends[side].1, tenant));
                    let shared = tenant_pacers
                        .insert_full(key, tenant.map(|(_, rate)| Pacer { rate, next: Time::ZERO }))
                        .0;
                    Outgoing::Data(FlowSender::new(layout, link, connection).into(), shared)
                }
            };
            host.by_link.get_mut(index).into_iter().for_each(|sides| sides[side] = qp as u32);
            let unposted_receives = link.receives[side];
            let free_receives = queue_size(link.receives[side]) as usize;
            host.qps.push(QpState {
                link: index,
                outgoing,
                unposted_receives,
                free_receives,
                sequence: 0,
                received_bytes: 0,
                arrived: 0,
                waiting_lane: None,
                is_ready: false,
            });
        }
        (0..host.qps.len()).for_each(|qp| host.mark_ready(qp));
        (host, tenant_pacers.into_values().collect())
    }

    pub fn mark_ready(&mut self, qp: usize) {
        if !std::mem::replace(&mut self.qps[qp].is_ready, true) {
            self.ready.push_back(qp);
        }
    }

    pub fn queue_signal(&mut self, peer: NodeId, immediate: u32) {
        let qp = self.by_peer[&peer];
        if let Outgoing::Signals { pending, .. } = &mut self.qps[qp].outgoing {
            pending.push_back(immediate);
        }
        self.mark_ready(qp);
    }
}

impl HostIo for HostState {
    fn post(&mut self, now: Time, id: ConnectionId, connection: &Connection, transfer: Transfer) {
        let qp = self.by_link[id as usize][usize::from(connection.is_read())] as usize;
        if let Outgoing::Data(sender, _) = &mut self.qps[qp].outgoing {
            sender.add(now, transfer);
        }
        self.mark_ready(qp);
    }

    fn receive(&mut self, id: ConnectionId, _: &Connection, lane: u32) -> bool {
        let qp = &mut self.qps[self.by_link[id as usize][1] as usize];
        qp.waiting_lane = (qp.arrived == 0).then_some(lane);
        qp.arrived = qp.arrived.saturating_sub(1);
        qp.waiting_lane.is_none()
    }

    /// Between hosts a signal is a WRITE of no bytes, and takes what the fabric makes it take.
    fn signal(&mut self, now: Time, trigger: u32) {
        let layout = Rc::clone(&self.layout);
        for (time, host, _) in layout.program.signal_arrivals(trigger, now) {
            if host == self.id {
                self.local_signals.push((time, trigger))
            } else {
                self.queue_signal(host, trigger)
            }
        }
    }

    fn report(&mut self, span: RankSpan) {
        self.spans.push(span);
    }
}
