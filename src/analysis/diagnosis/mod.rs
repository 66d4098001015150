//! The diagnosis: what went wrong in a run, with the evidence and a next step.
//! `docs/findings.md` has the rules.

mod advice;
mod context;
mod delays;
mod hosts;
mod imbalance;
mod jobs;
mod loss_cause;
mod losses;
mod lossless;
mod lossy;
mod neighbours;
mod pause_trees;
mod pauses;
mod queues;
mod retransmissions;
mod spans;
mod tails;
mod victims;

use context::{MAX_PER_CODE, RunContext};

use crate::fabric::Fabric;
use crate::fabric::faults::FaultSchedule;
use crate::results::evidence::Evidence;
use crate::results::{Finding, RunResult};
use crate::scenario::Document;
use crate::traffic::Program;

pub(crate) fn diagnose(
    document: &Document,
    fabric: &Fabric,
    program: &Program,
    faults: &FaultSchedule,
    result: &RunResult,
    evidence: &Evidence,
) -> Vec<Finding> {
    let run = RunContext::new(fabric, program, faults, result, evidence);
    let trees = pause_trees::build(&run);
    let delayed = tails::delayed_flows(&run);
    let slow_jobs = jobs::slow_jobs(&run);
    // Causes come before their symptoms.
    let lists = [
        losses::slow_links(&run),
        neighbours::tcp_interference(&run),
        hosts::host_limited(&run, &trees),
        slow_jobs.iter().filter_map(|job| jobs::step_time(&run, job)).collect(),
        slow_jobs.iter().filter_map(|job| jobs::clear_to_send(&run, job)).collect(),
        retransmissions::reordering(&run).into_iter().collect(),
        retransmissions::timeouts(&run).into_iter().collect(),
        pauses::watchdog_missed(&run, &trees),
        pauses::threshold_mismatch(&run, &trees),
        imbalance::asymmetric_congestion(&run),
        pauses::pause_storm(&run, &trees),
        pauses::long_pauses(&run, &trees),
        pauses::hol_blocking(&run, &trees),
        victims::victim_flows(&run),
        queues::deep_queue(&run),
        queues::over_throttling(&run),
    ];
    let mut findings = losses::losses(&run);
    findings.extend(lists.into_iter().flat_map(|list| list.into_iter().take(MAX_PER_CODE)));
    let stragglers = tails::stragglers(&run);
    let unexplained =
        delays::slow_workloads(&run, document, &trees, &slow_jobs, &findings, &stragglers);
    findings.extend(unexplained);
    findings.extend(tails::misleading_throughput(&run, &delayed, stragglers));
    findings.extend(tails::slow_steps(&run, &delayed));
    findings
}
