//! Tails that averages hide, and what was on the paths of the slowest steps.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use super::{Case, HURT, LISTED, overlap};
use crate::analysis::wording::{size, time};
use crate::results::evidence::StepSpan;
use crate::results::{Finding, Severity};
use crate::traffic::WorkloadPlan;
use crate::units::Time;

/// A delay under this is not worth a finding, however many times the ideal it is.
const NOTICEABLE: Time = Time::from_us(100);

/// A workload, and its slow flows. A tenant's are slow on purpose, and are left out.
pub(super) struct Delayed<'a> {
    workload: u16,
    plan: &'a WorkloadPlan,
    /// Each after what it took beyond its ideal, so that the most delayed is the least.
    flows: Vec<(Reverse<Time>, usize)>,
}

pub(super) fn delayed<'a>(case: &Case<'a>) -> Vec<Delayed<'a>> {
    let plans = (0..).zip(&case.program.workloads);
    let mut all =
        Vec::from_iter(plans.map(|(workload, plan)| Delayed { workload, plan, flows: Vec::new() }));
    for (index, flow) in case.evidence.slow_flows.iter().enumerate() {
        let terms = &case.connection(index).attributes;
        if flow.excess() >= NOTICEABLE && terms.tenant.is_none() {
            all[usize::from(terms.workload)].flows.push((Reverse(flow.excess()), index));
        }
    }
    all
}

impl Case<'_> {
    /// What the ports of a flow's path did while it was under way, as far as the bins can tell.
    fn events_on(&self, index: usize) -> Vec<String> {
        let flow = self.flow(index);
        let of_port = |&port| {
            let during = |port| {
                let mut bins = (self.evidence.series)(port);
                bins.retain(|bin| {
                    overlap((bin.start, bin.end), (flow.start, flow.end)) > Time::ZERO
                });
                bins
            };
            let bins = during(port);
            let (peak, marks, paused) = bins.iter().fold((0, 0, Time::ZERO), |sum, bin| {
                (bin.peak_queue_bytes.max(sum.0), sum.1 + bin.marks, sum.2 + bin.paused)
            });
            let drops: u64 = bins.iter().chain(&during(self.peer(port))).map(|bin| bin.drops).sum();
            let slowed = self.faults.slow_spans(port).find(|&(_, from, until)| {
                overlap((from, until), (flow.start, flow.end)) > Time::ZERO
            });
            let events = [
                (drops > 0).then(|| format!("lost {drops} packets")),
                slowed.map(|(rate, ..)| format!("ran at {rate}")),
                (paused > Time::ZERO).then(|| format!("was paused for {}", time(paused))),
                (marks > 0).then(|| format!("marked {marks} packets")),
                (self.rate(port).time_of(peak) >= Time::from_us(10))
                    .then(|| format!("queued {}", size(peak))),
            ];
            let events = Vec::from_iter(events.into_iter().flatten());
            (!events.is_empty()).then(|| format!("{} {}", self.name(port), events.join(" and ")))
        };
        self.walk(index).iter().filter_map(of_port).collect()
    }

    fn path_story(&self, flow: usize) -> String {
        match &self.events_on(flow)[..] {
            [] => "Nothing happened on its path meanwhile, so it was still slowed from before, or shared its NIC".into(),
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

pub(super) fn misleading_throughput(case: &Case, delayed: &[Delayed]) -> Vec<Finding> {
    let finding = |Delayed { workload, plan, flows }: &Delayed| {
        straggler(case, *workload, plan).or_else(|| slow_tail(case, plan, flows.iter().min()?.1))
    };
    delayed.iter().filter_map(finding).take(LISTED).collect()
}

/// A rank whose compute in some iteration was a quarter longer than that of the median rank.
fn straggler(case: &Case, workload: u16, plan: &WorkloadPlan) -> Option<Finding> {
    let mut computed = BTreeMap::<(u32, u32), (Time, Time, Time)>::new();
    for step in case.steps_of(workload).filter(|step| step.computes) {
        let (sum, _, end) = computed.entry((step.iteration, step.rank)).or_insert((
            Time::ZERO,
            step.start,
            step.end,
        ));
        (*sum, *end) = (*sum + (step.end - step.start), step.end);
    }
    let computed = Vec::from_iter(computed);
    let worst = computed.chunk_by(|a, b| a.0.0 == b.0.0).filter_map(|ranks| {
        let mut ranks = ranks.to_vec();
        ranks.sort_by_key(|(_, (sum, ..))| *sum);
        let median = ranks[(ranks.len() - 1) / 2].1.0;
        let slowest = ranks[ranks.len() - 1];
        (slowest.1.0 >= median.scaled(1.25) && slowest.1.0 - median >= NOTICEABLE).then_some((
            slowest.1.0 - median,
            median,
            slowest,
        ))
    });
    let (late, median, ((iteration, rank), (sum, start, end))) =
        worst.max_by_key(|(late, _, (key, _))| (*late, Reverse(*key)))?;
    let gpu = case.fabric.topology.gpu_name(plan.job.as_ref()?.ranks[rank as usize]);
    let message = format!(
        "in iteration {iteration} of `{}`, rank {rank} computed for {} against a median of {}, and the ranks that depend on it waited up to {}. That shows as communication time. Next: thresholds are not the cure; look at {gpu}",
        plan.name,
        time(sum),
        time(median),
        time(late),
    );
    Some(Finding {
        cost_us: Some(late.as_us()),
        ..case.warning("misleading_throughput", gpu, (start, end), &[], message)
    })
}

/// Most flows do well, and the few that do not are what the workload waits for.
fn slow_tail(case: &Case, plan: &WorkloadPlan, worst: usize) -> Option<Finding> {
    let result = &case.result.workloads[&plan.name];
    let slowdown = result.slowdown?;
    let iteration = result.iteration_us.filter(|_| result.iterations > Some(2));
    // Random arrivals have a tail even on a good day.
    let (tail, factor) = if plan.open_loop { (slowdown.p99, 10.0) } else { (slowdown.max, 2.5) };
    let matters = plan.open_loop
        || case.flow(worst).excess().as_us()
            >= 0.1 * result.iteration_us.map_or(result.completion_us, |times| times.p50);
    let what = match iteration.filter(|times| times.max >= HURT * times.p50) {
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
    let flow = case.flow(worst);
    let message = format!(
        "`{}` averages {:.1} Gb/s and {what}. The worst was {}, {} late from {} to {}. {}. Next: judge it by `totals.tail_us`, not by throughput, and begin at those ports",
        plan.name,
        result.goodput_gbps,
        case.name_flows(&[worst]),
        time(flow.excess()),
        time(flow.start),
        time(flow.end),
        case.path_story(worst),
    );
    Some(case.warning(
        "misleading_throughput",
        format!("workloads.{}", plan.name),
        (flow.start, flow.end),
        &[worst],
        message,
    ))
}

/// For each job, the steps whose flows were delayed most.
pub(super) fn slow_steps(case: &Case, delayed: &[Delayed]) -> Vec<Finding> {
    /// The flows that are tried, for each job.
    const CANDIDATES: usize = 32;
    let mut findings = Vec::new();
    for &Delayed { workload: index, plan, ref flows } in
        delayed.iter().filter(|each| each.plan.job.is_some()).take(LISTED)
    {
        let job = plan.job.as_ref().expect("a job");
        let mut told = Vec::new();
        let mut hurt = BinaryHeap::from_iter(
            flows.iter().filter(|(_, flow)| case.flow(*flow).slowdown() >= HURT).map(Reverse),
        );
        let worst_first = std::iter::from_fn(|| Some(hurt.pop()?.0.1));
        for worst in worst_first.take(CANDIDATES) {
            let flow = case.flow(worst);
            let to = case.connection(worst).to.host;
            let waiting = case
                .steps_of(index)
                .filter(|step| !step.computes && job.ranks[step.rank as usize].host == to);
            let step = waiting
                .map(|step| (overlap((step.start, step.end), (flow.start, flow.end)), step))
                .filter(|(shared, _)| *shared > Time::ZERO)
                .max_by_key(|(shared, _)| *shared);
            let Some((_, step)) = step.filter(|(_, step)| {
                !told.contains(&(step.iteration, step.label)) && !case.events_on(worst).is_empty()
            }) else {
                continue;
            };
            told.push((step.iteration, step.label));
            let message = format!(
                "`{}` of iteration {} took {} on rank {}. It waited for {}, which was {} late from {} to {}. {}",
                job.labels[step.label as usize],
                step.iteration,
                time(step.end - step.start),
                step.rank,
                case.name_flows(&[worst]),
                time(flow.excess()),
                time(flow.start),
                time(flow.end),
                case.path_story(worst),
            );
            findings.push(Finding {
                severity: Severity::Info,
                ..case.warning(
                    "slow_step",
                    format!("workloads.{}", plan.name),
                    (step.start, step.end),
                    &[worst],
                    message,
                )
            });
            if told.len() == LISTED {
                break;
            }
        }
    }
    findings
}
