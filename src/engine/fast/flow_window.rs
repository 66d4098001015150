//! A window in which long flows are simulated and measured, and the skip that it allows.

use super::context::Context;
use super::counts::{Count, Counts};
use super::links::{LinkId, Route};
use crate::device::nic::LongFlow;
use crate::engine::Scheduler;
use crate::traffic::{Connection, ConnectionId};
use crate::units::Time;

/// While a flow of fewer packets is under way, none is skipped.
pub(super) const MIN_PACKETS: u64 = 2048;
/// A link that sends for this share of a window is full.
const FULL: f64 = 0.95;
/// A flow that is all sent still takes its share of a link while more of its packets are queued.
const MAX_DRAINING: u32 = 128;
/// Fewer packets of a flow say little of how long they wait.
const MIN_QUEUED: u32 = 8;
/// A flow is starved below this part of its share of its most crowded link.
const STARVED: f64 = 0.25;

/// A flow at one moment.
#[derive(Debug, Clone, Copy)]
pub(super) struct FlowState {
    pub connection: ConnectionId,
    pub flow: LongFlow,
    /// The PSN that its receiver expects next.
    pub delivered: u32,
}

impl FlowState {
    /// `None` if the queue pair has nothing that could be skipped.
    pub fn of(id: ConnectionId, context: &Context<impl Scheduler>) -> Option<Self> {
        let Connection { from, to, .. } = *context.model.program.connection(id);
        let receiver = &context.nic(to).recv_qps[to.slot as usize];
        let flow = context.nic(from).long_flow(from.slot)?;
        Some(Self { connection: id, flow, delivered: receiver.expected_psn() })
    }

    pub fn in_flight(&self) -> u32 {
        self.flow.psn.wrapping_sub(self.delivered)
    }
}

/// All flows that have packets left to send. `None` if one of them is short, or cannot be held.
pub(super) fn long_flows(context: &Context<impl Scheduler>) -> Option<Vec<FlowState>> {
    let topology = &context.model.fabric.topology;
    let mut flows = Vec::new();
    for (id, connection) in (0..).zip(&context.model.program.connections) {
        let Connection { from, to, .. } = *connection;
        if context.nic(from).send_qps[from.slot as usize].has_unsent() {
            let is_between_hosts = topology.is_host(from.host) && topology.is_host(to.host);
            let state = FlowState::of(id, context).filter(|_| is_between_hosts)?;
            flows.push(Some(state).filter(|state| state.flow.packets >= MIN_PACKETS)?);
        }
    }
    Some(flows)
}

/// Whether a flow that is all sent has many packets in the fabric.
fn is_any_draining(context: &Context<impl Scheduler>) -> bool {
    context.model.program.connections.iter().any(|&Connection { from, to, .. }| {
        context.nic(from).send_qps[from.slot as usize].last_sent().is_some_and(|psn| {
            let delivered = context.nic(to).recv_qps[to.slot as usize].expected_psn();
            psn.wrapping_sub(delivered) > MAX_DRAINING
        })
    })
}

/// The flows and their links at the start of a window.
#[derive(Debug, Clone)]
pub(super) struct Window {
    start: Time,
    flows: Vec<FlowState>,
    counts: Vec<(LinkId, Counts)>,
    is_any_draining: bool,
}

/// A flow at the end of a window.
#[derive(Debug, Clone, Copy)]
pub(super) struct MeasuredFlow {
    pub state: FlowState,
    /// The packets delivered in a microsecond, and what its NIC could send.
    pub rate: f64,
    pub line_rate: f64,
    pub is_congested: bool,
    /// How long its packets wait in queues, by Little's law. A flow that nearly stands still says
    /// little of that, so it is at most two windows.
    pub queueing_delay: Time,
    /// Whether some link on its path was full. If none was, a slowed flow is about to speed up.
    pub is_bottlenecked: bool,
    /// Whether it is so far below its share that it is seldom marked.
    pub is_starved: bool,
}

/// What a window saw.
#[derive(Debug, Clone)]
pub(super) struct Measurement {
    pub flows: Vec<MeasuredFlow>,
    /// What each link counted in a microsecond.
    pub rates: Vec<(LinkId, Counts)>,
    /// Whether the packets in the fabric grew by much.
    pub is_filling: bool,
    /// Whether a flow that took part of a link will be gone in the skip.
    pub has_leaver: bool,
    /// Whether no link is offered more than it can send, even as the flows speed up.
    pub is_clear: bool,
}

impl Measurement {
    /// Whether the packets of a slowed flow wait in queues for over `delay`.
    pub fn has_queue_over(&self, delay: Time) -> bool {
        self.flows.iter().any(|it| {
            it.state.flow.is_slowed
                && it.state.in_flight() >= MIN_QUEUED
                && it.queueing_delay > delay
        })
    }

    /// Takes the marks and pauses from the rates of links that were not congested `before`. Queues
    /// build only in windows, so a passing episode has been counted in full. Returns the links that
    /// are congested now.
    pub fn forget_new_congestion(&mut self, before: &[LinkId]) -> Vec<LinkId> {
        let congested = self.rates.iter_mut().filter(|(_, rates)| rates.is_congested());
        Vec::from_iter(congested.map(|(link, rates)| {
            if before.binary_search(link).is_err() {
                rates.clear_congestion();
            }
            *link
        }))
    }
}

impl Window {
    pub fn begin(flows: Vec<FlowState>, context: &Context<impl Scheduler>) -> Self {
        let route = route(flows.iter().map(|flow| (flow.connection, 1.0)), context);
        let counts = route.iter().map(|&(link, _)| (link, context.simulated(link))).collect();
        Self { start: context.now, flows, counts, is_any_draining: is_any_draining(context) }
    }

    /// `None` if one of `flows` began within the window.
    pub fn end(
        &self,
        flows: &[FlowState],
        context: &mut Context<impl Scheduler>,
    ) -> Option<Measurement> {
        let length = (context.now - self.start).as_us();
        let since = |(link, before): &(LinkId, Counts)| {
            (*link, context.simulated(*link).since(before, 1.0 / length))
        };
        let rates = Vec::from_iter(self.counts.iter().map(since));
        context.has_loss |= rates.iter().any(|(_, counts)| counts[Count::Losses] > 0.0);
        let congested = rates.iter().filter(|(_, counts)| counts.is_congested());
        let congested = Vec::from_iter(congested.map(|(link, _)| *link));
        let is_full = |(link, rates): &&(LinkId, Counts)| {
            rates[Count::WireBytes] >= FULL * context.links.capacity(*link, context.model)
        };
        let full = Vec::from_iter(rates.iter().filter(is_full).map(|(link, _)| *link));
        let fabric = &*context.model.fabric;
        let sharers = route(flows.iter().map(|flow| (flow.connection, 1.0)), context);
        let [mut before, mut after] = [0.0; 2];
        let measure = |&state: &FlowState| {
            let place = self.flows.binary_search_by_key(&state.connection, |each| each.connection);
            let first = self.flows[place.ok()?];
            before += f64::from(first.in_flight());
            after += f64::from(state.in_flight());
            let connection = context.model.program.connection(state.connection);
            let path = connection.forward(fabric).path_by(context.model.routes(), fabric);
            let crosses = |links: &[LinkId]| match fabric.routing.balancing.is_static() {
                true => path.clone().any(|hop| links.binary_search(&context.links.of(hop)).is_ok()),
                false => !links.is_empty(),
            };
            let line_rate = fabric.cable(connection.from.host, connection.from.nic).rate;
            let rate = f64::from(state.delivered.wrapping_sub(first.delivered)) / length;
            let hop_time = |(node, port)| {
                let cable = fabric.cable(node, port);
                (cable.flight + cable.rate.time_of(connection.path_mtu.into())).as_us()
            };
            let on_the_wire = path.clone().map(hop_time).sum::<f64>();
            let delay = f64::from(state.in_flight()) / rate.max(1.0 / length) - on_the_wire;
            let line_rate = 1.0 / line_rate.time_of(connection.path_mtu.into()).as_us();
            let crowds = path.clone().filter_map(|hop| {
                sharers.binary_search_by_key(&context.links.of(hop), |it| it.0).ok()
            });
            let crowd = crowds.map(|place| sharers[place].1).fold(1.0, f64::max);
            Some(MeasuredFlow {
                state,
                rate,
                queueing_delay: Time::from_us(1).scaled(delay.clamp(0.0, 2.0 * length)),
                line_rate,
                is_congested: crosses(&congested),
                is_bottlenecked: crosses(&full),
                is_starved: rate * crowd < STARVED * line_rate,
            })
        };
        let mut flows = flows.iter().map(measure).collect::<Option<Vec<_>>>()?;
        let slack = 2.0 * flows.len() as f64;
        let is_clear = congested.is_empty() && after <= before + slack && fit(&flows, context);
        // Between two bursts of marks a full link shows none, and its flows still cannot speed up.
        for flow in flows.iter_mut().filter(|flow| flow.state.flow.is_slowed && !is_clear) {
            flow.is_congested |= flow.is_bottlenecked;
        }
        let has_leaver = self.is_any_draining || flows.len() < self.flows.len();
        Some(Measurement {
            flows,
            rates,
            is_filling: after > 1.25 * before + slack,
            has_leaver,
            is_clear,
        })
    }
}

/// Whether the links beyond the NICs can carry the flows, with each slowed one at its line rate.
fn fit(flows: &[MeasuredFlow], context: &Context<impl Scheduler>) -> bool {
    let fabric = &*context.model.fabric;
    let offered = flows.iter().map(|flow| {
        let id = flow.state.connection;
        let packets = if flow.state.flow.is_slowed { flow.line_rate } else { flow.rate };
        (id, packets * f64::from(context.model.program.connection(id).path_mtu))
    });
    route(offered, context).into_iter().all(|(link, bytes_a_microsecond)| {
        context.links.port(link).is_none_or(|(node, _)| fabric.topology.is_host(node))
            || bytes_a_microsecond <= 1.001 * context.links.capacity(link, context.model)
    })
}

fn route(
    amounts: impl Iterator<Item = (ConnectionId, f64)>,
    context: &Context<impl Scheduler>,
) -> Route {
    context.links.route(context.model, amounts, &[])
}
