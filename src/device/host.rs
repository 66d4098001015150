//! A host: its NICs, and the lanes of the traffic program that run on it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use super::nic::Nic;
use super::{Device, Output, Packet};
use crate::fabric::Fabric;
use crate::topology::{NodeId, PortId};
use crate::traffic::{ConnectionId, Program, Step};
use crate::units::Time;

#[derive(Debug, Clone)]
pub(crate) struct Host {
    wake: Time,
    /// The soonest of `Lanes::asleep`.
    lane_wake: Time,
    pub nics: Vec<Nic>,
    lanes: Box<Lanes>,
}

#[derive(Debug, Clone)]
struct Lanes {
    program: Arc<Program>,
    cursors: Vec<Cursor>,
    /// Those that have yet to start, or are computing.
    asleep: BinaryHeap<Reverse<(Time, u32)>>,
}

#[derive(Debug, Clone, Copy)]
struct Cursor {
    lane: u32,
    step: u64,
}

impl Host {
    pub(super) fn build_all(
        fabric: &Fabric,
        program: &Arc<Program>,
        mailboxes: &[u32],
    ) -> Vec<Self> {
        let topology = &fabric.topology;
        let per_nic = |host| vec![(Vec::new(), Vec::new()); topology.ports(host).len()];
        let mut ends: Vec<Vec<(Vec<ConnectionId>, Vec<ConnectionId>)>> =
            topology.hosts().map(per_nic).collect();
        for (id, connection) in (0..).zip(&program.connections) {
            ends[connection.from.host as usize][usize::from(connection.from.nic)].0.push(id);
            ends[connection.to.host as usize][usize::from(connection.to.nic)].1.push(id);
        }
        let with_connection = |id| (id, program.connection(id));
        let host = |(id, ends): (NodeId, Vec<(Vec<ConnectionId>, Vec<ConnectionId>)>)| {
            let nics = ends.into_iter().enumerate().map(|(port, (outgoing, incoming))| {
                let mut nic = Nic::new(fabric, id, port as PortId, mailboxes);
                nic.connect(
                    fabric,
                    outgoing.into_iter().map(with_connection),
                    incoming.into_iter().map(with_connection),
                );
                nic
            });
            let lanes = Lanes {
                program: Arc::clone(program),
                cursors: Vec::new(),
                asleep: BinaryHeap::new(),
            };
            Self {
                wake: Time::NEVER,
                lane_wake: Time::NEVER,
                nics: nics.collect(),
                lanes: Box::new(lanes),
            }
        };
        let mut hosts: Vec<Self> = topology.hosts().zip(ends).map(host).collect();
        for (index, lane) in (0..).zip(&program.lanes) {
            let host = &mut hosts[lane.host as usize];
            host.lanes.cursors.push(Cursor { lane: index, step: 0 });
            host.sleep(host.lanes.cursors.len() as u32 - 1, lane.start);
            host.wake = host.lane_wake;
        }
        hosts
    }

    pub fn nic(&self, port: PortId) -> &Nic {
        &self.nics[usize::from(port)]
    }

    pub(super) fn reconfigure(
        &mut self,
        now: Time,
        fabric: &Fabric,
        id: NodeId,
        out: &mut impl Output,
    ) {
        for (port, nic) in (0..).zip(&mut self.nics) {
            nic.reconfigure(now, fabric.nic(id, port), out);
        }
        self.set_wake();
    }

    /// Whether it will do more without first hearing from anyone.
    pub fn has_initiative(&self) -> bool {
        self.lane_wake != Time::NEVER || self.nics.iter().any(Nic::has_initiative)
    }

    /// The connections on which its lanes wait to receive.
    pub fn awaited(&self) -> impl Iterator<Item = ConnectionId> {
        let Lanes { program, cursors, .. } = &*self.lanes;
        let waiting =
            self.nics.iter().flat_map(|nic| &nic.responders).filter_map(|each| each.waiting_lane);
        waiting.filter_map(|lane| {
            let Cursor { lane, step } = cursors[lane as usize];
            let Step::Receive(connection) = program.lanes[lane as usize].script.step(step)? else {
                return None;
            };
            Some(connection)
        })
    }

    fn sleep(&mut self, lane: u32, until: Time) {
        self.lanes.asleep.push(Reverse((until, lane)));
        self.lane_wake = self.lane_wake.min(until);
    }

    /// Takes a lane's steps until one of them has to wait.
    #[inline(never)]
    fn run(&mut self, now: Time, lane: u32, out: &mut impl Output) {
        let Lanes { program, cursors, .. } = &mut *self.lanes;
        let cursor = &mut cursors[lane as usize];
        let mut computes = Time::ZERO;
        while computes == Time::ZERO
            && let Some(step) = program.lanes[cursor.lane as usize].script.step(cursor.step)
        {
            match step {
                Step::Send(connection, transfer) => {
                    let from = program.connection(connection).from;
                    let nic = &mut self.nics[usize::from(from.nic)];
                    nic.post(now, from.slot, transfer);
                    nic.pump(now, out);
                }
                Step::Receive(connection) => {
                    let to = program.connection(connection).to;
                    let responder =
                        &mut self.nics[usize::from(to.nic)].responders[to.slot as usize];
                    if responder.arrived == 0 {
                        responder.waiting_lane = Some(lane);
                        return;
                    }
                    responder.arrived -= 1;
                }
                Step::Compute(time) => computes = time,
            }
            cursor.step += 1;
        }
        if computes > Time::ZERO {
            self.sleep(lane, now + computes);
        }
    }

    #[inline(never)]
    fn wake_lane(&mut self, now: Time, out: &mut impl Output) {
        let Some(Reverse((_, lane))) = self.lanes.asleep.pop() else { return };
        self.lane_wake = self.lanes.asleep.peek().map_or(Time::NEVER, |next| next.0.0);
        self.run(now, lane, out);
    }

    /// Ends an event at a NIC. The NIC goes first, so an ACK leaves before what its data set off.
    #[inline(always)]
    fn finish(&mut self, now: Time, port: usize, unblocked: Option<u32>, out: &mut impl Output) {
        self.nics[port].pump(now, out);
        if let Some(lane) = unblocked {
            self.run(now, lane, out);
        }
        self.set_wake();
    }

    #[inline(always)]
    fn set_wake(&mut self) {
        self.wake = match &self.nics[..] {
            [only] => only.wake.min(self.lane_wake),
            nics => nics.iter().fold(self.lane_wake, |wake, nic| wake.min(nic.wake)),
        };
    }
}

impl Device for Host {
    #[inline(always)]
    fn wake(&self) -> Time {
        self.wake
    }

    #[inline(always)]
    fn on_timer(&mut self, now: Time, out: &mut impl Output) {
        if let Some(port) = self.nics.iter().position(|nic| nic.wake <= now) {
            let unblocked = self.nics[port].on_timer(now, out);
            return self.finish(now, port, unblocked, out);
        }
        self.wake_lane(now, out);
        self.set_wake();
    }

    #[inline(always)]
    fn on_frame(&mut self, now: Time, port: PortId, packet: &Packet, out: &mut impl Output) {
        let unblocked = self.nics[usize::from(port)].on_frame(now, packet, out);
        self.finish(now, port.into(), unblocked, out);
    }
}
