//! The diagnosis: what went wrong in a run, with the evidence and a next step.
//! `docs/findings.md` has the rules.

mod context;
mod hosts;
mod imbalance;
mod losses;
mod pause_trees;
mod pauses;
mod queues;
mod spans;
mod tails;

use context::{MAX_PER_CODE, RunContext};

use crate::fabric::Fabric;
use crate::fabric::faults::FaultSchedule;
use crate::results::evidence::Evidence;
use crate::results::{Finding, RunResult};
use crate::traffic::Program;

pub(crate) fn diagnose(
    fabric: &Fabric,
    program: &Program,
    faults: &FaultSchedule,
    result: &RunResult,
    evidence: &Evidence,
) -> Vec<Finding> {
    let run = RunContext::new(fabric, program, faults, result, evidence);
    let trees = pause_trees::build(&run);
    let delayed = tails::delayed_flows(&run);
    // Causes come before their symptoms.
    let lists = [
        losses::link_errors(&run),
        hosts::host_limited(&run, &trees),
        pauses::threshold_mismatch(&run, &trees),
        losses::lossless_drops(&run),
        losses::microburst_loss(&run),
        imbalance::asymmetric_congestion(&run),
        pauses::pause_storm(&run, &trees),
        pauses::hol_blocking(&run, &trees),
        queues::deep_queue(&run),
        queues::over_throttling(&run),
        tails::misleading_throughput(&run, &delayed),
    ];
    lists
        .into_iter()
        .flat_map(|list| list.into_iter().take(MAX_PER_CODE))
        .chain(tails::slow_steps(&run, &delayed))
        .collect()
}
