//! Skips ahead in long flows. While all traffic is such flows, they are measured for a window, held
//! for a longer time, and then moved on by what they would have sent at the measured rates.

use foldhash::HashMap;

use super::context::Context;
use super::counts::{Count, Counts};
use super::flow_window::{FlowState, MIN_PACKETS, MeasuredFlow, Measurement, Window, long_flows};
use super::links::LinkId;
use crate::device::Skip;
use crate::device::nic::Advance;
use crate::engine::{Model, Scheduler};
use crate::traffic::ConnectionId;
use crate::units::Time;

/// The windows in a row whose queues may still be filling.
const MAX_FILLING: u32 = 3;
/// What a skip is taken to be off by, if flows meet and if they do not.
const CONGESTED_BIAS: f64 = 0.04;
const CLEAR_BIAS: f64 = 0.004;
/// The same for a window in which they meet, as the run takes another course than the exact one.
const DIVERGENCE: f64 = 0.012;
/// Rates stand still in a skip, so it stretches the pauses that DCQCN takes tens of windows to end.
/// After a pause, a skip therefore grows by only this share of a window, plus the error, each time.
const SETTLING_GROWTH: f64 = 0.07;

#[derive(Debug, Clone)]
enum Phase {
    /// No flow of the run is long.
    Off,
    /// Nothing has been posted since all flows were sent.
    Idle,
    Warming,
    Measuring(Window),
    Holding {
        since: Time,
        flows: Vec<MeasuredFlow>,
        is_clear: bool,
    },
}

#[derive(Debug, Clone)]
pub(super) struct LongFlows {
    phase: Phase,
    /// When the phase ends.
    pub until: Time,
    /// Whether the window is only long enough for flows that meet nobody.
    is_brief: bool,
    filling: u32,
    /// The windows since the first that had a pause, while flows have stayed slowed.
    windows_since_pause: u32,
    /// The time to warm up and to measure: in a brief window, and in a full one.
    lengths: [[Time; 2]; 2],
    /// Since when flows have met.
    congested_since: Option<Time>,
    /// The links that were congested in the last window, in order.
    congested: Vec<LinkId>,
    /// The share of the shortest possible run for which the mean NIC sends.
    sending_share: f64,
    /// The packets that a queue pair could not skip, because its flow ended.
    owed: HashMap<ConnectionId, f64>,
    /// Whether a queue has been so deep that its flows were cut far below their shares.
    has_collapsed: bool,
    pub has_held: bool,
    pub skipped_bytes: u64,
    /// The likely error of all skips together.
    pub error: Time,
}

impl LongFlows {
    pub fn new(model: &Model, error: f64) -> Self {
        let (fabric, program) = (&*model.fabric, &*model.program);
        let senders = program.connections.iter().map(|each| (each.from.host, each.from.nic));
        let senders = foldhash::HashSet::from_iter(senders);
        let most = |time: &dyn Fn(u32, u16) -> Time| {
            senders.iter().map(|&(node, port)| time(node, port)).max().unwrap_or_default()
        };
        let packet = most(&|node, port| fabric.cable(node, port).rate.time_of(4096));
        let increase = most(&|node, port| match fabric.topology.is_host(node) {
            true => fabric.nic(node, port).reaction_point.increase_period,
            false => Time::ZERO,
        });
        let flights =
            fabric.topology.all_ports().map(|(node, port)| fabric.cable(node, port).flight);
        let round_trip = (flights.max().unwrap_or_default() + packet) * 12;
        let full = (increase.min(Time::from_us(2000)) * 2).max(packet * 6000).max(round_trip * 8);
        let mean_sending = program.total_send_time.as_us() / senders.len().max(1) as f64;
        let are_jobs = program.workloads.iter().all(|workload| workload.job.is_some());
        let has_long = program.connections.iter().any(|connection| {
            let workload = &program.workloads[usize::from(connection.attributes.workload)];
            let packets = workload.largest_message.div_ceil(connection.path_mtu.into());
            packets.saturating_mul(workload.most_messages) >= MIN_PACKETS
        });
        Self {
            phase: if has_long { Phase::Idle } else { Phase::Off },
            until: Time::NEVER,
            is_brief: true,
            filling: 0,
            windows_since_pause: 0,
            lengths: [[round_trip, packet.scaled(6.0 / error)], [full.scaled(0.6), full]],
            congested_since: None,
            congested: Vec::new(),
            sending_share: match are_jobs {
                true => mean_sending / program.shortest_run.as_us().max(1e-6),
                false => 1.0,
            },
            owed: HashMap::default(),
            has_collapsed: false,
            has_held: false,
            skipped_bytes: 0,
            error: Time::ZERO,
        }
    }

    pub fn is_holding(&self) -> bool {
        matches!(self.phase, Phase::Holding { .. })
    }

    /// Whether a post calls for [`Self::control`].
    pub fn awaits_posts(&self) -> bool {
        matches!(self.phase, Phase::Idle | Phase::Holding { .. })
    }

    /// Ends the phase if it is due, or if `is_disturbed` by a post or a change of the run.
    pub fn control(&mut self, is_disturbed: bool, context: &mut Context<impl Scheduler>) {
        if context.now < self.until && !is_disturbed {
            return;
        }
        match std::mem::replace(&mut self.phase, Phase::Off) {
            Phase::Off => {}
            Phase::Holding { since, flows, is_clear } => {
                self.resume(since, &flows, is_clear, context);
                self.warm(true, context.now);
            }
            _ if is_disturbed => {
                self.congested_since = None;
                self.windows_since_pause = 0;
                self.warm(true, context.now);
            }
            _ if context.horizon <= context.now => self.warm(false, context.now),
            phase => match (long_flows(context), phase) {
                (None, _) => self.warm(false, context.now),
                (Some(flows), _) if flows.is_empty() => {
                    (self.phase, self.until, self.congested_since) =
                        (Phase::Idle, Time::NEVER, None);
                    self.owed.clear();
                }
                (Some(flows), Phase::Measuring(window)) => self.end_window(&window, flows, context),
                (Some(flows), _) => self.measure(flows, context),
            },
        }
    }

    fn lengths(&self) -> [Time; 2] {
        self.lengths[usize::from(!self.is_brief)]
    }

    fn warm(&mut self, is_brief: bool, now: Time) {
        (self.phase, self.is_brief, self.filling) = (Phase::Warming, is_brief, 0);
        self.until = now + self.lengths()[0];
    }

    fn measure(&mut self, flows: Vec<FlowState>, context: &Context<impl Scheduler>) {
        self.phase = Phase::Measuring(Window::begin(flows, context));
        self.until = context.now + self.lengths()[1];
    }

    fn end_window(
        &mut self,
        window: &Window,
        flows: Vec<FlowState>,
        context: &mut Context<impl Scheduler>,
    ) {
        let now = context.now;
        let Some(mut seen) = window.end(&flows, context) else {
            return if self.is_brief { self.warm(true, now) } else { self.measure(flows, context) };
        };
        if self.has_held && !seen.is_clear {
            self.error += self.lengths()[1].scaled(DIVERGENCE);
        }
        if seen.is_clear {
            self.congested_since = None;
        } else if self.is_brief {
            self.congested_since.get_or_insert(now);
            return self.warm(false, now);
        } else if seen.has_queue_over(self.lengths()[0]) {
            // A skip empties the queue to which DCQCN is reacting, and would end a collapse early.
            (self.congested_since, self.has_collapsed) = (Some(now), true);
            return self.measure(flows, context);
        } else if seen.has_leaver {
            return self.measure(flows, context);
        } else if seen.is_filling && self.filling < MAX_FILLING {
            self.filling += 1;
            return self.measure(flows, context);
        }
        self.congested = seen.forget_new_congestion(&self.congested);
        let length = self.skip_length(&seen, context);
        let [warm, measure] = self.lengths[usize::from(!seen.is_clear)];
        match length >= warm + measure && !context.has_loss {
            true => self.hold(seen, length, context),
            false if seen.is_clear => self.warm(true, now),
            false => self.measure(flows, context),
        }
    }

    /// The longest skip that the error allows. Flows that would end within it end late, so it stops
    /// at the first end, or at the last of those that follow it closely.
    fn skip_length(&mut self, seen: &Measurement, context: &Context<impl Scheduler>) -> Time {
        let moving = || seen.flows.iter().filter(|flow| flow.rate > 0.0);
        let slowdown = moving().map(|flow| flow.line_rate / flow.rate).fold(1.0, f64::max);
        let tolerance = context.error / (self.sending_share * slowdown).min(1.0);
        let left = |flow: &MeasuredFlow| flow.state.flow.skippable as f64 / flow.rate;
        let latest = moving().map(|flow| {
            // A queue pair with more to send makes up for the delay.
            let share = if flow.state.flow.has_next { 0.25 } else { (tolerance / 2.0).min(0.25) };
            left(flow) + share * flow.state.flow.packets as f64 / flow.rate
        });
        let latest = latest.fold(f64::INFINITY, f64::min);
        let ends = moving().map(left).filter(|&end| end <= latest);
        let mut length = Time::from_us(1).scaled(ends.fold(0.0, f64::max));
        let [warm, measure] = self.lengths[1];
        if !seen.is_clear || seen.flows.iter().any(|flow| flow.state.flow.is_slowed) {
            length = length.min((warm + measure).scaled((250.0 * tolerance).clamp(2.0, 24.0)));
        }
        let is_rising = |flow: &MeasuredFlow| flow.state.flow.is_slowed && !flow.is_bottlenecked;
        if seen.flows.iter().any(is_rising) {
            length = length.min((warm + measure).scaled(30.0 * tolerance));
        }
        if !seen.is_clear {
            // The first cuts are far deeper than those that follow.
            length = length.min(context.now - *self.congested_since.get_or_insert(context.now));
        }
        let is_paused = seen.rates.iter().any(|(_, rates)| rates[Count::Pauses] > 0.0);
        let is_settling = (is_paused || self.windows_since_pause > 0)
            && seen.flows.iter().any(|flow| flow.state.flow.is_slowed);
        self.windows_since_pause = if is_settling { self.windows_since_pause + 1 } else { 0 };
        if is_settling {
            let windows = f64::from(self.windows_since_pause) * (SETTLING_GROWTH + context.error);
            length = length.min((warm + measure).scaled(windows));
        }
        length.min(context.horizon.saturating_sub(context.now + warm + measure))
    }

    fn hold(&mut self, seen: Measurement, length: Time, context: &mut Context<impl Scheduler>) {
        let Measurement { mut flows, rates, is_clear, .. } = seen;
        for flow in &mut flows {
            // The flows that a collapse starved go on recovering.
            flow.is_congested &= !(self.has_collapsed && flow.is_starved);
            let from = context.model.program.connection(flow.state.connection).from;
            context.tell(from.host, Skip::Hold(from));
        }
        // What is in the fabric now drains during the skip, and devices count that themselves.
        let skipped = flows.iter().map(|&MeasuredFlow { state, rate, .. }| {
            let packets = (rate * length.as_us() - f64::from(state.in_flight())).max(0.0);
            let most = if state.flow.has_next { packets } else { state.flow.skippable as f64 };
            (state.connection, packets.min(most))
        });
        let packets = context.links.route(context.model, skipped, &[]);
        let counts = rates.iter().map(|(link, rates)| {
            let place = packets.binary_search_by_key(link, |(link, _)| *link);
            let counts = rates.since(&Counts::default(), length.as_us());
            (*link, counts.with_packets(place.map_or(0.0, |place| packets[place].1)))
        });
        (self.until, self.has_held) = (context.now + length, true);
        context.of_flows.add(counts.collect(), context.now, self.until);
        self.phase = Phase::Holding { since: context.now, flows, is_clear };
    }

    fn resume(
        &mut self,
        since: Time,
        flows: &[MeasuredFlow],
        is_clear: bool,
        context: &mut Context<impl Scheduler>,
    ) {
        let length = context.now - since;
        context.of_flows.end(context.now);
        let mut late = 0.0f64;
        for flow in flows {
            let id = flow.state.connection;
            let connection = context.model.program.connection(id);
            let from = connection.from;
            let mut advance = Advance {
                packets: 0,
                bytes: 0,
                held_since: since,
                is_congested: flow.is_congested,
                queueing_delay: if flow.is_congested { flow.queueing_delay } else { Time::ZERO },
                depth: connection.attributes.depth,
            };
            if let Some(state) = FlowState::of(id, context).filter(|state| state.in_flight() == 0) {
                // What drained from the queues meanwhile is part of what the flow would have sent.
                let drained = f64::from(state.delivered.wrapping_sub(flow.state.delivered));
                let owed = self.owed.remove(&id).unwrap_or(0.0);
                let wanted = (flow.rate * length.as_us() + owed - drained).max(0.0);
                let packets = (wanted.round() as u64).min(state.flow.skippable).min(1 << 30);
                let sender = &context.nic(from).send_qps[from.slot as usize];
                if let Some(bytes) = sender.bytes_of_next(packets) {
                    (advance.packets, advance.bytes) = (packets, bytes);
                }
                let left = (wanted - advance.packets as f64).max(0.0);
                if state.flow.has_next {
                    self.owed.insert(id, left);
                } else if flow.rate > 0.0 {
                    late = late.max(left / flow.rate);
                }
            }
            self.skipped_bytes += advance.bytes;
            context.tell(connection.to.host, Skip::Deliver(connection.to, advance));
            context.tell(from.host, Skip::Resume(from, advance));
        }
        self.error += length.scaled(if is_clear { CLEAR_BIAS } else { CONGESTED_BIAS })
            + Time::from_us(1).scaled(late).min(length);
    }
}
