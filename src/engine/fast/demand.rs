//! How well each call's time must be known, for its job's to have the error that was asked for.

use foldhash::{HashMap, HashSet};

use crate::engine::Model;
use crate::traffic::GroupCall;
use crate::traffic::job::JobGoal;
use crate::units::Time;

/// What is asked of a call's samples.
#[derive(Debug, Clone, Copy)]
pub(super) struct Demand {
    /// The error to aim for in the job's time.
    pub error: f64,
    /// The call's units in the whole run.
    pub units: u64,
    /// The job's time for each of them, in microseconds.
    pub job_us: f64,
    /// How much longer a unit could take without making its group the slowest.
    pub slack_us: f64,
    /// Whether the call takes so little of the job that only its counters matter.
    pub is_minor: bool,
}

impl Demand {
    /// For how long marked units are simulated in a row, however short they are. DCQCN's rates
    /// take tens of milliseconds to find their level.
    pub fn settling_time(&self) -> Time {
        Time::from_us(30_000).scaled((0.03 / self.error).powi(2))
    }

    /// The error allowed in a part of the job that takes `time_us` in each unit. The parts' errors
    /// add as squares, so one with a share s of the job's time may have √s of its error.
    pub fn allowed_us(&self, time_us: f64) -> f64 {
        self.error * (time_us * self.job_us).sqrt() + self.slack_us / 4.0
    }
}

#[derive(Debug, Clone)]
pub(super) struct Demands {
    /// By workload, the number of its steps that are sampled.
    steps: Vec<usize>,
    /// By workload and step, the call that seems to take longest, and its time in microseconds.
    slowest: HashMap<(u16, u32), (usize, f64)>,
}

impl Demands {
    pub fn new(model: &Model) -> Self {
        let sampled = model.program.calls.iter().filter(|call| !call.is_isolated);
        let mut steps = vec![0; model.program.workloads.len()];
        for (workload, _) in HashSet::from_iter(sampled.map(|call| (call.workload, call.label))) {
            steps[usize::from(workload)] += 1;
        }
        Self { steps, slowest: HashMap::default() }
    }

    /// The demand on a call whose units seem to take `unit_us` each.
    pub fn on(&mut self, index: usize, unit_us: f64, model: &Model, error: f64) -> Demand {
        let call = &model.program.calls[index];
        let units = call.units();
        let own = unit_us * units as f64;
        let slowest = self.slowest.entry((call.workload, call.label)).or_insert((index, own));
        if slowest.0 == index || slowest.1 < own {
            *slowest = (index, own);
        }
        let others = ideal_time(model, call).saturating_sub(call.least_time * call.uses);
        let job = slowest.1 + others.as_us();
        // Many small steps can all be off the same way.
        let alike = (self.steps[usize::from(call.workload)] as f64 / 4.0).max(1.0);
        Demand {
            error,
            units,
            job_us: job / units as f64,
            slack_us: (slowest.1 - own) / units as f64,
            is_minor: own * alike <= job * error / 2.0,
        }
    }
}

/// The least time of a call's workload.
pub(super) fn ideal_time(model: &Model, call: &GroupCall) -> Time {
    match model.program.workloads[usize::from(call.workload)].job.as_ref().map(|job| &job.goal) {
        Some(JobGoal::Time { ideal, .. }) => *ideal,
        _ => call.least_time * call.uses,
    }
}

/// The payload that may be simulated for minor calls that have met others: so much without regard
/// to whether they still do, which takes about a second, and so much in all.
pub(super) fn meeting_budget(payload: f64, error: f64) -> [f64; 2] {
    let free = f64::min(16e9, 0.05 * payload);
    [free, free.max(0.015 * payload)].map(|bytes| bytes * (0.03 / error).powi(2))
}
