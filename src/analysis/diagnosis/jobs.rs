//! Findings on jobs that took far longer than their links need, although their flows may be fast.

use std::collections::BTreeMap;

use super::advice::NOT_THE_CURE;
use super::context::{MIN_DELAY, RunContext, SIGNIFICANT_RATIO};
use crate::analysis::wording::{size, time};
use crate::results::evidence::ClearToSendEvidence;
use crate::results::{Finding, Severity, WorkloadResult};
use crate::traffic::{Role, Script, Step, WorkloadPlan};
use crate::units::{Rate, Time};

/// A finished job that took at least [`SIGNIFICANT_RATIO`] times its ideal time.
pub(super) struct SlowJob<'a> {
    pub workload: u16,
    pub plan: &'a WorkloadPlan,
    pub took: Time,
    pub ideal: Time,
}

impl SlowJob<'_> {
    pub fn excess(&self) -> Time {
        self.took - self.ideal
    }

    /// A finding at `place`, whose message goes on from how long the job took.
    pub fn finding(
        &self,
        run: &RunContext,
        code: &str,
        place: Option<String>,
        flows: &[usize],
        rest: String,
    ) -> Finding {
        let name = &self.plan.name;
        let message = format!(
            "`{name}` took {} against an ideal of {}. {rest}",
            time(self.took),
            time(self.ideal)
        );
        let place = place.unwrap_or_else(|| format!("workloads.{name}"));
        let span = (self.plan.start, self.plan.start + self.took);
        Finding {
            cost_us: Some(self.excess().as_us()),
            ..run.warning(code, place, span, flows, message)
        }
    }
}

fn from_us(us: f64) -> Time {
    Time::from_ps((us * 1e6).round() as u64)
}

pub(super) fn slow_jobs<'a>(run: &RunContext<'a>) -> Vec<SlowJob<'a>> {
    let slow_job = |(workload, plan): (u16, &'a WorkloadPlan)| {
        let result = &run.result.workloads[&plan.name];
        result.time_over_ideal.or(result.algbw_gbytes_s)?;
        let took = from_us(result.completion_us);
        let ideal = result.ideal_us.map_or_else(|| wire_time(run, workload, result), from_us);
        let is_slow = took >= ideal.scaled(SIGNIFICANT_RATIO).max(ideal + MIN_DELAY);
        is_slow.then_some(SlowJob { workload, plan, took, ideal })
    };
    (0..).zip(&run.program.workloads).filter_map(slow_job).collect()
}

/// The time that a collective's payload needs, if it is spread evenly over its NICs and GPUs.
fn wire_time(run: &RunContext, workload: u16, result: &WorkloadResult) -> Time {
    let plan = &run.program.workloads[usize::from(workload)];
    let mut nics = [foldhash::HashSet::default(), foldhash::HashSet::default()];
    let mut slowest = Rate::MAX;
    for connection in &run.program.connections {
        if connection.attributes.workload == workload
            && connection.attributes.role != Role::ClearToSend
        {
            for (nics, end) in nics.iter_mut().zip([connection.from, connection.to]) {
                nics.extend(run.fabric.topology.is_host(end.host).then_some((end.host, end.nic)));
                slowest = slowest.min(run.fabric.cable(end.host, end.nic).rate);
            }
        }
    }
    let nics = nics[0].len().min(nics[1].len()).max(1) as u64;
    let ranks = plan.job.as_ref().map_or(1, |job| job.ranks.len()) as u64;
    let local = run.fabric.topology.inside.rate.time_of(result.local_bytes.unwrap_or(0) / ranks);
    slowest.time_of(plan.fabric_bytes / nics).max(local)
}

/// How often a job's busiest rank waits for `step_time`, one wait after another.
#[derive(Clone, Copy, Default)]
struct Chain {
    step_time: Time,
    computes: u64,
}

/// A rank's channels run side by side, and its calls in turn.
fn longest_chain(run: &RunContext, workload: u16) -> Chain {
    let program = run.program;
    let mut step_time = Time::ZERO;
    let mut by_call = BTreeMap::<_, u64>::new();
    for lane in &program.lanes {
        let Script::Channel(channel) = &lane.script else { continue };
        if channel.step_time == Time::ZERO {
            continue;
        }
        let owner = lane.script.steps().find_map(|step| match step {
            Step::Send(id, _) => {
                Some((program.connection(id).attributes.workload, program.connection(id).from.gpu))
            }
            Step::SendLocal(id, _) => Some((
                program.local_paths[id as usize].workload,
                program.local_paths[id as usize].from,
            )),
            _ => None,
        });
        if let Some((_, gpu)) = owner.filter(|(owner, _)| *owner == workload) {
            let computes =
                lane.script.steps().filter(|step| matches!(step, Step::Compute(_))).count();
            let most = by_call.entry(((lane.host, gpu), channel.start)).or_default();
            *most = (*most).max(computes as u64);
            step_time = channel.step_time;
        }
    }
    let by_call = Vec::from_iter(by_call);
    let by_rank =
        by_call.chunk_by(|a, b| a.0.0 == b.0.0).map(|calls| calls.iter().map(|call| call.1).sum());
    Chain { step_time, computes: by_rank.max().unwrap_or(0) }
}

/// A job whose ranks' `step_time` makes up half of what it took beyond its ideal.
pub(super) fn step_time(run: &RunContext, job: &SlowJob) -> Option<Finding> {
    let Chain { step_time, computes } = longest_chain(run, job.workload);
    let rest = format!(
        "`step_time` sets the pace: a rank spends {} between receiving a message and sending the next, {computes} times, which is {} in all, while a message has only {}. Next: {NOT_THE_CURE}; lower `step_time`, or use a larger `chunk` or more `channels`",
        time(step_time),
        time(step_time * computes),
        size(job.plan.largest_message),
    );
    (step_time * computes * 2 >= job.excess())
        .then(|| job.finding(run, "host_limited", None, &[], rest))
}

/// A job whose late clear-to-send messages make up a third of what it took beyond its ideal.
pub(super) fn clear_to_send(run: &RunContext, job: &SlowJob) -> Option<Finding> {
    /// The offers that a receiver has outstanding, whose delays overlap.
    const SLOTS: u64 = 8;
    let ClearToSendEvidence { mean, worst, connection: id } =
        run.evidence.clear_to_send[usize::from(job.workload)]?;
    let connection = run.program.connection(id);
    if (mean * u64::from(connection.flows).div_ceil(SLOTS)).max(worst) * 3 < job.excess() {
        return None;
    }
    let path = Vec::from_iter(connection.forward(run.fabric).path(run.fabric));
    let queue = path.iter().copied().max_by_key(|&port| run.longest_wait(port))?;
    let receiver = (connection.to.host, connection.to.nic);
    // An ACK's delay is part of a message's time, but holds no sender up, so a cause must be found.
    let (port, why) = if run.longest_wait(queue) * 4 >= worst {
        (
            queue,
            format!(
                "At this port those messages wait behind other traffic and its pauses, for up to {}. Next: give them a class of their own, with a `clear_to_send_dscp` such as 48 (`NCCL_IB_FIFO_TC=192`)",
                time(run.longest_wait(queue))
            ),
        )
    } else if let Some(drops) = run.loss_on(|port| path.contains(&port)) {
        (
            drops.place,
            format!(
                "This port dropped packets ({}), and a lost message needs a timeout. Next: stop that loss",
                drops.reason
            ),
        )
    } else {
        let rate = run.receive_rate(receiver)?;
        (
            receiver,
            format!("This host takes data at only {rate}. Next: make the host take data faster"),
        )
    };
    let rest = format!(
        "Its senders waited for clear-to-send messages, which were delayed by {} on average, and by up to {} on {}. {why}",
        time(mean),
        time(worst),
        run.name_queue_pair(id),
    );
    Some(Finding {
        queue_pairs: vec![id],
        ..job.finding(run, "clear_to_send_delay", Some(run.port_name(port)), &[], rest)
    })
}

/// The most that `jitter` can delay all of a job's iterations.
pub(super) fn total_jitter(job: &SlowJob, jitter: Time) -> Time {
    jitter * job.plan.job.as_ref().map_or(1, |job| job.iterations).into()
}

/// A note on a job that was slow although its flows were late for only `late` in all.
pub(super) fn waits(run: &RunContext, job: &SlowJob, late: Time, jitter: Time) -> Finding {
    let fabric = run.fabric;

    let own =
        run.program.connections.iter().filter(|each| each.attributes.workload == job.workload);
    let switches = own.clone().map(|each| each.to.host).filter(|&to| !fabric.topology.is_host(to));
    let reductions = switches.map(|switch| fabric.switch(switch).reduction);
    let rate = reductions.clone().filter_map(|each| each.rate).min();
    let capacity = reductions.map(|each| each.capacity.get()).min();
    let one_way = own.map(|each| {
        each.forward(fabric).path(fabric).fold(Time::ZERO, |sum, (node, port)| {
            let cable = fabric.cable(node, port);
            sum + cable.flight
                + cable.rate.time_of(job.plan.largest_message.min(each.path_mtu.into()))
        })
    });
    let latency = one_way.max().unwrap_or(fabric.topology.inside.latency);
    let cause = match (total_jitter(job, jitter) * 2 >= job.excess(), capacity) {
        (true, _) => format!(
            "the ranks waited for each other, since `jitter` starts each of them up to {} late. Next: {NOT_THE_CURE}; lower `jitter`",
            time(jitter)
        ),
        (false, Some(capacity)) => format!(
            "the ranks waited for the switches' results. These come at {}, with at most {} of a tree under way, and each link adds up to {}. Next: {NOT_THE_CURE}; if the buffer is large, raise `switch.reduction.rate` or `switch.reduction.capacity`",
            rate.map_or("the links' rate".into(), |rate| format!("up to {rate} from a switch")),
            size(capacity),
            time(latency)
        ),
        (false, None) => format!(
            "the ranks waited for each other's messages, which have at most {} and need up to {} to cross the fabric. Next: {NOT_THE_CURE}; use a larger `chunk`, more `channels`, or an `algorithm` with fewer steps",
            size(job.plan.largest_message),
            time(latency)
        ),
    };
    let rest = format!("Its flows were late for {} in all. Above all, {cause}", time(late));
    Finding { severity: Severity::Info, ..job.finding(run, "latency_bound", None, &[], rest) }
}
