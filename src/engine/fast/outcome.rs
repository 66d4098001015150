//! What a result says of the skipping: its share, and the error that it may have caused.

use std::collections::BTreeMap;

use super::call_units::Tally;
use super::state::{Bar, Fast};
use crate::device::Host;
use crate::engine::Model;
use crate::results::{FastResult, FastStep, WorkloadResult};
use crate::traffic::TIMED_USES;

/// A normal error is within this many standard errors in nine cases of ten.
const STANDARD_ERRORS: f64 = 1.645;
/// Any skip can send a run on another course, which is taken to cost this share of the target.
const DIVERGENCE: f64 = 0.15;
const DIVERGENCE_UNDER_LOSS: f64 = 1.0;
/// What a collective inside a server is taken to be off by, as its ranks come sooner or later.
const ISOLATED_BIAS: f64 = 0.005;

/// One step of a job, over its groups.
#[derive(Debug, Default)]
struct Step {
    calls: f64,
    time_us: f64,
    /// Its payload: simulated, and skipped.
    bytes: [f64; 2],
    /// The time of its slowest group.
    longest_us: f64,
    /// Those of its least certain group.
    standard_error_us: f64,
    bias_us: f64,
}

impl Fast {
    pub(in crate::engine) fn result<'a>(
        &self,
        model: &Model,
        hosts: impl Iterator<Item = &'a Host>,
        workloads: &BTreeMap<String, WorkloadResult>,
    ) -> FastResult {
        let plans = &model.program.workloads;
        let steps = self.steps(model, hosts);
        let on_fabric = |each: &WorkloadResult| each.payload_bytes - each.local_bytes.unwrap_or(0);
        let payload: u64 = workloads.values().map(on_fabric).sum();
        let of_calls: u64 = (0..plans.len()).map(|index| self.skipped_payload(index)[0]).sum();
        let skipped = of_calls + self.flows.skipped_bytes;
        let rows = steps.iter().filter(|(_, step)| step.bytes[1] > 0.0);
        let rows = Vec::from_iter(rows.map(|(&(workload, label), step)| FastStep {
            workload: plans[workload].name.clone(),
            step: plans[workload].job.as_ref().expect("it has calls").labels[label].clone(),
            calls: step.calls.round() as u64,
            simulated_share: rounded(step.bytes[0] / (step.bytes[0] + step.bytes[1])),
            mean_us: rounded(step.time_us / step.calls),
        }));
        let is_exact = rows.is_empty() && !self.calls.has_held && !self.flows.has_held;
        FastResult {
            target: self.target,
            error: if is_exact { 0.0 } else { rounded(self.error(model, &steps, workloads)) },
            simulated_share: rounded(1.0 - skipped as f64 / payload.max(1) as f64),
            steps: rows,
            stretches: self.stretches.rows(),
            exact: is_exact.then(|| self.reason().into()),
        }
    }

    /// The error of the least certain job or, without jobs, workload.
    fn error(
        &self,
        model: &Model,
        steps: &BTreeMap<(usize, usize), Step>,
        workloads: &BTreeMap<String, WorkloadResult>,
    ) -> f64 {
        let plans = &model.program.workloads;
        let has_jobs = plans.iter().any(|plan| plan.job.is_some());
        let judged = plans.iter().enumerate().filter(|(_, plan)| plan.job.is_some() == has_jobs);
        let errors = judged.map(|(index, plan)| {
            let own = || steps.range((index, 0)..(index + 1, 0)).map(|(_, step)| step);
            let squares: f64 = own().map(|step| step.standard_error_us.powi(2)).sum();
            let bias = own().map(|step| step.bias_us).sum::<f64>() + self.flows.error.as_us();
            // Steps that overlap take more time together than their job does.
            let of_steps: f64 = own().map(|step| step.longest_us).sum();
            let time = workloads[&plan.name].completion_us.max(of_steps).max(1e-6);
            (STANDARD_ERRORS * squares.sqrt()).hypot(bias) / time
        });
        let divergence = if self.has_ever_lost { DIVERGENCE_UNDER_LOSS } else { DIVERGENCE };
        (errors.fold(0.0, f64::max) + self.target * divergence).min(1.0)
    }

    /// The steps by workload and label.
    fn steps<'a>(
        &self,
        model: &Model,
        hosts: impl Iterator<Item = &'a Host>,
    ) -> BTreeMap<(usize, usize), Step> {
        let calls = &model.program.calls;
        let isolated = hosts.flat_map(Host::skipped_calls).filter(|(_, skipped, _)| *skipped > 0);
        let isolated = isolated.map(|(index, skipped, time)| {
            let simulated = TIMED_USES;
            let bias_us = time.as_us() * ISOLATED_BIAS;
            let time = time.scaled((simulated + skipped) as f64 / skipped as f64);
            (index as usize, Tally { simulated, skipped, time, bias_us, ..Tally::default() })
        });
        let sampled = (0..calls.len()).map(|index| (index, self.calls.units.tally(index).clone()));
        let mut steps = BTreeMap::<_, Step>::new();
        for (index, tally) in sampled.chain(isolated) {
            let call = &calls[index];
            let step = steps.entry((call.workload.into(), call.label as usize)).or_default();
            let bytes = call.unit.bytes() as f64;
            step.calls += tally.units() as f64 / f64::from(call.slices);
            step.time_us += tally.time.as_us();
            step.longest_us = step.longest_us.max(tally.time.as_us());
            step.bytes[0] += tally.simulated as f64 * bytes;
            step.bytes[1] += tally.skipped as f64 * bytes;
            step.standard_error_us = step.standard_error_us.max(tally.standard_error_us);
            step.bias_us = step.bias_us.max(tally.bias_us + tally.meeting_bias_us.abs());
        }
        steps
    }

    fn reason(&self) -> &'static str {
        match self.first_bar {
            Some(Bar::Loss) => {
                "packets were lost or sent again, and a timeout is too rare to be sampled"
            }
            Some(Bar::RandomLoss) => "a fault loses packets at random",
            Some(Bar::OpenLoop) => "a workload starts flows at times of their own",
            Some(Bar::OtherFlows) => "flows outside a job were too short, or did not settle",
            None => "too little of it repeats or lasts long, or it did not settle",
        }
    }
}

fn rounded(value: f64) -> f64 {
    (value * 1e6).round() / 1e6
}
