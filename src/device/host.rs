//! A host: its NICs, and the lanes of the traffic program that run on it.

use std::sync::Arc;

use super::nic::Nic;
use super::{Device, FlowEnd, HostEvent, Output, Packet};
use crate::fabric::Fabric;
use crate::topology::{NodeId, PortId};
use crate::traffic::{
    CallEvent, Connection, ConnectionId, HostIo, LaneRunner, Program, RankSpan, Transfer,
};
use crate::units::Time;

#[derive(Debug, Clone)]
pub(crate) struct Host {
    pub nics: Vec<Nic>,
    pub(super) lanes: LaneRunner,
}

/// A host as a [`Device`]. With an array of one for `N`, the choice among NICs compiles to nothing.
#[derive(Debug)]
pub(crate) struct HostDevice<'a, N: ?Sized> {
    nics: &'a mut N,
    lanes: &'a mut LaneRunner,
}

/// A host as a [`Device`] that runs a NIC's timers only before that NIC's next frame, or before a
/// lane. That spares each event a search of all the NICs, and changes nothing, since NICs affect each
/// other only through lanes. End with [`Self::run_nic_timers`].
#[derive(Debug)]
pub(crate) struct LazyHostDevice<'a>(HostDevice<'a, [Nic]>);

/// How far a connection has got, as the end that posts its flows knows it.
#[derive(Debug)]
pub(crate) struct QpProgress {
    /// The flows that have started and not finished. Their end is `failed`, if that is set.
    pub open: Vec<FlowEnd>,
    pub started: u32,
    /// When the queue pair ran out of retries.
    pub failed: Option<Time>,
}

/// The outgoing and the incoming connections of one NIC.
type NicConnections = [Vec<ConnectionId>; 2];

impl Host {
    /// By node: each host, and the aggregation node of each switch that has queue pairs.
    pub(super) fn build_all(
        fabric: &Fabric,
        program: &Arc<Program>,
        mailboxes: &[u32],
    ) -> Vec<Option<Self>> {
        let topology = &fabric.topology;
        let per_nic = |node| vec![NicConnections::default(); topology.ports(node).len()];
        let mut ends: Vec<Option<Vec<NicConnections>>> =
            topology.nodes().map(|node| topology.is_host(node).then(|| per_nic(node))).collect();
        for (id, connection) in (0..).zip(&program.connections) {
            for (direction, end) in [connection.from, connection.to].into_iter().enumerate() {
                let nics = ends[end.host as usize].get_or_insert_with(|| per_nic(end.host));
                nics[usize::from(end.nic)][direction].push(id);
            }
        }
        let host = |(id, ends): (NodeId, Option<Vec<NicConnections>>)| {
            let nics = ends?.into_iter().enumerate().map(|(port, [outgoing, incoming])| {
                let mut nic = Nic::new(fabric, id, port as PortId, mailboxes);
                nic.connect(fabric, program, &outgoing, &incoming);
                nic
            });
            let lanes = LaneRunner::new(program, fabric.interconnect(id));
            Some(Self { nics: nics.collect(), lanes })
        };
        let mut hosts: Vec<_> = topology.nodes().zip(ends).map(host).collect();
        for (index, lane) in (0..).zip(&program.lanes) {
            let host = hosts[lane.host as usize].as_mut().expect("a switch's lanes have peers");
            host.lanes.add(index, lane.start);
        }
        for (index, call) in (0..).zip(&program.calls) {
            for (number, member) in (0..).zip(&call.members) {
                let host = hosts[member.host as usize].as_mut().expect("ranks are on hosts");
                host.lanes.add_gate(index, number);
            }
        }
        hosts
    }

    pub fn as_device(&mut self) -> HostDevice<'_, [Nic]> {
        HostDevice { nics: &mut self.nics, lanes: &mut self.lanes }
    }

    #[inline]
    pub fn as_single_nic_device(&mut self) -> Option<HostDevice<'_, [Nic; 1]>> {
        Some(HostDevice { nics: self.nics.as_mut_slice().try_into().ok()?, lanes: &mut self.lanes })
    }

    /// `None` while a NIC's timer could resume a lane, by draining its receive buffer.
    #[inline]
    pub fn as_lazy_device(&mut self) -> Option<LazyHostDevice<'_>> {
        (!self.nics.iter().any(|nic| nic.buffering)).then(|| LazyHostDevice(self.as_device()))
    }

    #[inline]
    pub(super) fn wake(&self) -> Time {
        earliest(&self.nics, &self.lanes)
    }

    #[inline]
    pub(super) fn prefetch<'a>(&self, arrivals: impl Iterator<Item = (PortId, &'a Packet)>) {
        match &self.nics[..] {
            [nic] if nic.send_qps.len() + nic.recv_qps.len() <= 2 => nic.prefetch_first(),
            nics => {
                arrivals.for_each(|(port, packet)| nics[usize::from(port)].prefetch_for(packet))
            }
        }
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
    }

    /// The progress of a connection whose flows this host posts.
    pub fn qp_progress(&self, connection: &Connection, now: Time) -> QpProgress {
        let from = connection.from;
        let to = connection.to;
        if connection.is_read() {
            let read_requester = self.nic(to.nic).recv_qps[to.slot as usize]
                .read_requester()
                .expect("the connection reads");
            return QpProgress {
                open: read_requester.open_flows(read_requester.failed.unwrap_or(now)).collect(),
                started: read_requester.started_flows(),
                failed: read_requester.failed,
            };
        }
        let send_qp = &self.nic(from.nic).send_qps[from.slot as usize];
        QpProgress {
            open: send_qp.open_flows(send_qp.failed_at.min(now)).collect(),
            started: send_qp.started_flows(),
            failed: send_qp.failed_at.finite(),
        }
    }

    /// The bytes that have passed between the host's GPUs, each with the workload that sent them.
    pub fn local_bytes(&self) -> impl Iterator<Item = (u16, u64)> {
        self.lanes.local_bytes()
    }

    /// Each call inside the server, with how many of its uses were skipped, and their time.
    pub fn skipped_calls(&self) -> impl Iterator<Item = (u32, u64, Time)> {
        self.lanes.skipped_calls()
    }

    /// Whether the host will act without first receiving a frame or a signal.
    pub fn has_pending_work(&self) -> bool {
        self.lanes.wake != Time::NEVER || self.nics.iter().any(Nic::has_pending_work)
    }

    /// The earliest timer of the host's lanes.
    pub fn next_lane_timer(&self) -> Option<Time> {
        self.lanes.wake.finite()
    }

    /// The triggers that the host's lanes wait for.
    pub fn awaited_triggers(&self) -> impl Iterator<Item = u32> {
        self.lanes.awaited_triggers()
    }

    /// The connections on which the host's lanes wait to receive.
    pub fn awaited_connections(&self) -> impl Iterator<Item = ConnectionId> {
        let waiting =
            self.nics.iter().flat_map(|nic| &nic.recv_qps).filter_map(|qp| qp.waiting_lane);
        waiting.filter_map(|lane| self.lanes.awaited_connection(lane))
    }
}

#[inline(always)]
fn earliest(nics: &[Nic], lanes: &LaneRunner) -> Time {
    nics.iter().fold(lanes.wake, |wake, nic| wake.min(nic.wake))
}

impl<N: AsRef<[Nic]> + AsMut<[Nic]> + ?Sized> HostDevice<'_, N> {
    /// Ends an event at a NIC. The NIC sends before the `unblocked` lane runs, so that an ACK
    /// leaves before the messages that its data set off.
    #[inline(always)]
    fn finish(&mut self, now: Time, port: usize, unblocked: Option<u32>, out: &mut impl Output) {
        self.nics.as_mut()[port].poll_transmit(now, out);
        if let Some(lane) = unblocked {
            self.lanes.run(now, lane, &mut SimulatedIo { nics: self.nics.as_mut(), out });
        }
    }
}

impl<N: AsRef<[Nic]> + AsMut<[Nic]> + ?Sized> Device for HostDevice<'_, N> {
    #[inline(always)]
    fn wake(&self) -> Time {
        earliest((*self.nics).as_ref(), self.lanes)
    }

    #[inline(always)]
    fn on_timer(&mut self, now: Time, out: &mut impl Output) {
        let nics = self.nics.as_mut();
        let Some(port) = nics.iter().position(|nic| nic.wake <= now) else {
            return self.lanes.on_timer(now, &mut SimulatedIo { nics, out });
        };
        let unblocked = nics[port].on_timer(now, out);
        self.finish(now, port, unblocked, out);
    }

    #[inline(always)]
    fn on_frame(&mut self, now: Time, port: PortId, packet: &Packet, out: &mut impl Output) {
        let unblocked = self.nics.as_mut()[usize::from(port)].on_frame(now, packet, out);
        self.finish(now, port.into(), unblocked, out);
    }
}

impl LazyHostDevice<'_> {
    /// Runs every NIC's timers that are due by `now`.
    #[inline(never)]
    pub fn run_nic_timers(&mut self, now: Time, out: &mut impl Output) {
        self.0.nics.iter_mut().for_each(|nic| nic.run_timers(now, out));
    }

    /// Runs a lane that a frame at `port` has unblocked. That NIC's timers ran before the frame, and
    /// any that the frame set come after the lane.
    #[inline(never)]
    fn resume(&mut self, now: Time, port: usize, lane: u32, out: &mut impl Output) {
        let HostDevice { nics, lanes } = &mut self.0;
        let others = nics.iter_mut().enumerate().filter(|(other, _)| *other != port);
        others.for_each(|(_, nic)| nic.run_timers(now, out));
        lanes.run(now, lane, &mut SimulatedIo { nics, out });
    }
}

impl Device for LazyHostDevice<'_> {
    #[inline(always)]
    fn wake(&self) -> Time {
        self.0.lanes.wake
    }

    #[inline(always)]
    fn on_timer(&mut self, now: Time, out: &mut impl Output) {
        self.run_nic_timers(now, out);
        self.0.lanes.on_timer(now, &mut SimulatedIo { nics: self.0.nics, out });
    }

    #[inline(always)]
    fn on_frame(&mut self, now: Time, port: PortId, packet: &Packet, out: &mut impl Output) {
        let nic = &mut self.0.nics[usize::from(port)];
        nic.run_timers(now, out);
        let unblocked = nic.on_frame(now, packet, out);
        nic.poll_transmit(now, out);
        if let Some(lane) = unblocked {
            self.resume(now, port.into(), lane, out);
        }
    }
}

/// Gives a host's lanes its simulated NICs.
struct SimulatedIo<'a, O> {
    nics: &'a mut [Nic],
    out: &'a mut O,
}

impl<O: Output> HostIo for SimulatedIo<'_, O> {
    #[inline]
    fn post(&mut self, now: Time, _: ConnectionId, connection: &Connection, transfer: Transfer) {
        let end = connection.initiator();
        let nic = &mut self.nics[usize::from(end.nic)];
        if connection.is_read() {
            nic.post_read(now, end.slot);
        } else {
            nic.post(now, end.slot, transfer);
        }
        nic.poll_transmit(now, self.out);
    }

    #[inline]
    fn receive(&mut self, _: ConnectionId, Connection { to, .. }: &Connection, lane: u32) -> bool {
        let recv_qp = &mut self.nics[usize::from(to.nic)].recv_qps[to.slot as usize];
        if recv_qp.unclaimed_immediates == 0 {
            recv_qp.waiting_lane = Some(lane);
            return false;
        }
        recv_qp.unclaimed_immediates -= 1;
        true
    }

    fn signal(&mut self, time: Time, trigger: u32) {
        self.out.report(HostEvent::Signal { trigger, time });
    }

    fn report(&mut self, span: RankSpan) {
        self.out.report(HostEvent::Span(span));
    }

    fn report_post(&mut self, now: Time) {
        self.out.report(HostEvent::Post(now));
    }

    fn report_call(&mut self, event: CallEvent) {
        self.out.report(HostEvent::Call(event));
    }
}
