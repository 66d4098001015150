//! Findings on tail latency that averages hide: stragglers, slow flows and slow steps.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use super::context::{MAX_PER_CODE, MIN_DELAY, RunContext, SIGNIFICANT_RATIO};
use super::spans::{TimeSpan, overlap};
use crate::analysis::wording::{size, time};
use crate::results::evidence::StepSpan;
use crate::results::{Finding, Severity};
use crate::traffic::WorkloadPlan;
use crate::units::Time;

/// A workload and its delayed flows. A tenant's flows are slow on purpose, and are left out.
pub(super) struct DelayedFlows<'a> {
    workload: u16,
    plan: &'a WorkloadPlan,
    /// Each flow's delay and index. The most delayed flow sorts first.
    flows: Vec<(Reverse<Time>, usize)>,
}

pub(super) fn delayed_flows<'a>(run: &RunContext<'a>) -> Vec<DelayedFlows<'a>> {
    let plans = (0..).zip(&run.program.workloads);
    let mut all = Vec::from_iter(plans.map(|(workload, plan)| DelayedFlows {
        workload,
        plan,
        flows: Vec::new(),
    }));
    for (index, flow) in run.evidence.slow_flows.iter().enumerate() {
        let attributes = &run.connection(index).attributes;
        if flow.excess() >= MIN_DELAY && attributes.tenant.is_none() {
            all[usize::from(attributes.workload)].flows.push((Reverse(flow.excess()), index));
        }
    }
    all
}

impl RunContext<'_> {
    /// What the ports of a flow's path did while it was under way, as far as the bins can tell.
    fn path_events(&self, index: usize) -> Vec<String> {
        let flow = self.flow(index);
        let of_port = |&port| {
            let bins_during = |port| {
                let mut bins = (self.evidence.series)(port);
                bins.retain(|bin| {
                    overlap((bin.start, bin.end), (flow.start, flow.end)) > Time::ZERO
                });
                bins
            };
            let bins = bins_during(port);
            let (peak, marks, paused) = bins.iter().fold((0, 0, Time::ZERO), |sum, bin| {
                (bin.peak_queue_bytes.max(sum.0), sum.1 + bin.marks, sum.2 + bin.paused)
            });
            let drops: u64 =
                bins.iter().chain(&bins_during(self.peer(port))).map(|bin| bin.drops).sum();
            let slowed = self.faults.slow_spans(port).find(|&(_, from, until)| {
                overlap((from, until), (flow.start, flow.end)) > Time::ZERO
            });
            let events = [
                (drops > 0).then(|| format!("lost {drops} packets")),
                slowed.map(|(rate, ..)| format!("ran at {rate}")),
                (paused > Time::ZERO).then(|| format!("was paused for {}", time(paused))),
                (marks > 0).then(|| format!("marked {marks} packets")),
                (self.lowest_rate(port).time_of(peak) >= Time::from_us(10))
                    .then(|| format!("queued {}", size(peak))),
            ];
            let events = Vec::from_iter(events.into_iter().flatten());
            (!events.is_empty())
                .then(|| format!("{} {}", self.port_name(port), events.join(" and ")))
        };
        self.uncached_path(index).iter().filter_map(of_port).collect()
    }

    /// A sentence on what happened along a flow's path.
    fn path_sentence(&self, flow: usize) -> String {
        let width = self.evidence.bin_width;
        match &self.path_events(flow)[..] {
            [] => "Nothing happened on the flow's path meanwhile, so the flow was still slowed from before, or shared its NIC".into(),
            events if width > self.flow(flow).end - self.flow(flow).start => {
                format!("In the bins of {} around that time, {}", time(width), events.join("; "))
            }
            events => format!("Meanwhile {}", events.join("; ")),
        }
    }

    fn steps_of(&self, workload: u16) -> impl Iterator<Item = &StepSpan> {
        let steps = &self.evidence.steps;
        steps[steps.partition_point(|step| step.workload < workload)..]
            .iter()
            .take_while(move |step| step.workload == workload)
    }
}

/// For each workload, the finding on its worst straggler if it has one.
pub(super) fn stragglers(run: &RunContext) -> Vec<Option<Finding>> {
    (0..)
        .zip(&run.program.workloads)
        .map(|(workload, plan)| straggler(run, workload, plan))
        .collect()
}

/// For each workload, its worst straggler or else its slow tail.
pub(super) fn misleading_throughput(
    run: &RunContext,
    delayed: &[DelayedFlows],
    stragglers: Vec<Option<Finding>>,
) -> Vec<Finding> {
    let finding =
        |(DelayedFlows { plan, flows, .. }, straggler): (&DelayedFlows, Option<Finding>)| {
            straggler.or_else(|| slow_tail(run, plan, flows.iter().min()?.1))
        };
    delayed.iter().zip(stragglers).filter_map(finding).take(MAX_PER_CODE).collect()
}

/// The compute steps of one rank in one iteration.
#[derive(Clone, Copy)]
struct RankCompute {
    total: Time,
    planned: Time,
    span: TimeSpan,
}

impl RankCompute {
    fn slowdown(self) -> f64 {
        self.total.as_ps() as f64 / self.planned.as_ps().max(1) as f64
    }

    /// The time of this rank's work at the slowdown of `other`. In an unfinished iteration `other`
    /// may have done only a part of its own work, which does not make it fast.
    fn at_pace_of(self, other: Self) -> Time {
        let [own, took, planned] = [self.planned, other.total.max(other.planned), other.planned]
            .map(|time| u128::from(time.as_ps().max(1)));
        Time::from_ps((own * took / planned).try_into().unwrap_or(u64::MAX))
    }
}

/// A rank whose compute in some iteration was a quarter longer than the median rank would take for
/// the same work. A pipeline's stages differ in their work, and that makes no straggler.
fn straggler(run: &RunContext, workload: u16, plan: &WorkloadPlan) -> Option<Finding> {
    let job = plan.job.as_ref()?;
    let mut computed = BTreeMap::<(u32, u32), RankCompute>::new();
    for step in run.steps_of(workload).filter(|step| step.computes) {
        let compute = computed.entry((step.iteration, step.rank)).or_insert(RankCompute {
            total: Time::ZERO,
            planned: job.planned_compute[step.rank as usize],
            span: (step.start, step.end),
        });
        compute.total += step.end - step.start;
        compute.span.1 = step.end;
    }
    let computed = Vec::from_iter(computed);
    let by_iteration = computed.chunk_by(|((a, _), _), ((b, _), _)| a == b);
    let stragglers = by_iteration.filter_map(|ranks| {
        let mut ranks = ranks.to_vec();
        ranks.sort_by(|(_, a), (_, b)| a.slowdown().total_cmp(&b.slowdown()));
        let median = ranks[(ranks.len() - 1) / 2].1;
        let late_ranks = ranks.into_iter().filter_map(|(key, own)| {
            let usual = own.at_pace_of(median);
            let late = own.total.saturating_sub(usual);
            (own.total >= usual.scaled(1.25) && late >= MIN_DELAY)
                .then_some((late, usual, key, own))
        });
        late_ranks.max_by_key(|(late, ..)| *late)
    });
    let (late, median, (iteration, rank), slowest) =
        stragglers.max_by_key(|(late, _, key, _)| (*late, Reverse(*key)))?;
    let gpu = run.fabric.topology.gpu_name(job.ranks[rank as usize]);
    let message = format!(
        "in iteration {iteration} of `{}`, rank {rank} computed for {} against a median of {}, and the ranks that depend on it waited up to {}. That shows as communication time. Next: thresholds are not the cure; look at {gpu}",
        plan.name,
        time(slowest.total),
        time(median),
        time(late),
    );
    Some(Finding {
        cost_us: Some(late.as_us()),
        ..run.warning("misleading_throughput", gpu, slowest.span, &[], message)
    })
}

/// A workload that waits for a few slow flows while most do well. `worst` is its most delayed flow.
fn slow_tail(run: &RunContext, plan: &WorkloadPlan, worst: usize) -> Option<Finding> {
    let result = &run.result.workloads[&plan.name];
    let slowdown = result.slowdown?;
    let iteration = result.iteration_us.filter(|_| result.iterations > Some(2));
    // Random arrivals have a tail even on a healthy fabric.
    let (tail, factor) = if plan.open_loop { (slowdown.p99, 10.0) } else { (slowdown.max, 2.5) };
    let matters = plan.open_loop
        || run.flow(worst).excess().as_us()
            >= 0.1 * result.iteration_us.map_or(result.completion_us, |times| times.p50);
    let what = match iteration.filter(|times| times.max >= SIGNIFICANT_RATIO * times.p50) {
        Some(times) => format!(
            "its median iteration takes {}, but the slowest {}",
            Time::rounded(times.p50),
            Time::rounded(times.max)
        ),
        None if matters && slowdown.p50 < 2.0 && tail >= factor * slowdown.p50 => format!(
            "its median flow takes {:.2} times its ideal, but its tail {tail:.1} times",
            slowdown.p50
        ),
        None => return None,
    };
    let flow = run.flow(worst);
    let message = format!(
        "`{}` averages {:.1} Gb/s and {what}. The worst was {}, {} late from {} to {}. {}. Next: judge the workload by `totals.tail_us`, not by throughput, and mend what held that flow up",
        plan.name,
        result.goodput_gbps,
        run.name_flows(&[worst]),
        time(flow.excess()),
        time(flow.start),
        time(flow.end),
        run.path_sentence(worst),
    );
    Some(run.warning(
        "misleading_throughput",
        format!("workloads.{}", plan.name),
        (flow.start, flow.end),
        &[worst],
        message,
    ))
}

/// For each job, the steps whose flows were delayed most.
pub(super) fn slow_steps(run: &RunContext, delayed: &[DelayedFlows]) -> Vec<Finding> {
    /// The most flows that are examined for each job.
    const MAX_CANDIDATES: usize = 32;
    let mut findings = Vec::new();
    for &DelayedFlows { workload, plan, ref flows } in
        delayed.iter().filter(|each| each.plan.job.is_some()).take(MAX_PER_CODE)
    {
        let job = plan.job.as_ref().expect("a job");
        let mut reported = Vec::new();
        let mut slowed = BinaryHeap::from_iter(
            flows
                .iter()
                .filter(|(_, flow)| run.flow(*flow).slowdown() >= SIGNIFICANT_RATIO)
                .map(Reverse),
        );
        let worst_first = std::iter::from_fn(|| Some(slowed.pop()?.0.1));
        for worst in worst_first.take(MAX_CANDIDATES) {
            let flow = run.flow(worst);
            let to = run.connection(worst).to.host;
            let receiver_steps = run
                .steps_of(workload)
                .filter(|step| !step.computes && job.ranks[step.rank as usize].host == to);
            let step = receiver_steps
                .map(|step| (overlap((step.start, step.end), (flow.start, flow.end)), step))
                .filter(|(shared, _)| *shared > Time::ZERO)
                .max_by_key(|(shared, _)| *shared);
            let Some((_, step)) = step.filter(|(_, step)| {
                !reported.contains(&(step.iteration, step.label))
                    && !run.path_events(worst).is_empty()
            }) else {
                continue;
            };
            reported.push((step.iteration, step.label));
            let message = format!(
                "`{}` of iteration {} took {} on rank {}. It waited for {}, which was {} late from {} to {}. {}",
                job.labels[step.label as usize],
                step.iteration,
                time(step.end - step.start),
                step.rank,
                run.name_flows(&[worst]),
                time(flow.excess()),
                time(flow.start),
                time(flow.end),
                run.path_sentence(worst),
            );
            findings.push(Finding {
                severity: Severity::Info,
                ..run.warning(
                    "slow_step",
                    format!("workloads.{}", plan.name),
                    (step.start, step.end),
                    &[worst],
                    message,
                )
            });
            if reported.len() == MAX_PER_CODE {
                break;
            }
        }
    }
    findings
}
