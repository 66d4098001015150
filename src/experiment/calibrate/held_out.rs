//! The test of a calibration's choice on seeds that the search never saw, in each world.

use super::outcome::{CalibrationStatus, HeldOut, Worsening};
use super::trials::Runs;
use crate::Scenario;
use crate::analysis::statistics::{CONFIDENCE, Estimate};
use crate::experiment::contrast::{Contrast, headline_metrics, tail_metric};
use crate::experiment::goal::Goal;
use crate::experiment::objective::Objective;
use crate::results::metrics::{Metric, MetricUnit, Total};

/// `diff`'s default tolerance.
const DIFF_TOLERANCE: f64 = 0.02;

/// The starting point against the choice, in one world.
pub(super) struct Test {
    pub held_out: HeldOut,
    pub status: CalibrationStatus,
    /// The change of each workload's tail, as a share of the tail before.
    tails: Vec<f64>,
    /// The mean change of the objective's logarithm. Lower is better.
    cost_change: f64,
}

impl Test {
    pub fn new(
        goal: &Goal,
        scenarios: &[Scenario],
        [before, after]: [&Runs; 2],
        margin: Option<f64>,
    ) -> Self {
        let seeds = 0..before[0].len();
        let cost_change =
            Estimate::of(seeds.map(|seed| goal.cost(after, seed) - goal.cost(before, seed)))
                .expect("there are seeds");
        let [mean, a, b] = [Some(cost_change.mean), cost_change.low, cost_change.high]
            .map(|cost| goal.value(cost.unwrap_or(cost_change.mean)) - 1.0);
        let contrasts = |(index, scenario): (usize, &Scenario)| {
            let own = goal.objectives[index].iter().flat_map(Objective::metrics);
            let others = headline_metrics(&scenario.document).into_iter();
            let metrics = indexmap::IndexMap::<_, _>::from_iter(
                own.cloned().chain(others).map(|it| (it.to_string(), it)),
            );
            let contrast = |metric| Contrast::of(metric, &before[index], &after[index], CONFIDENCE);
            metrics.values().filter_map(contrast).collect()
        };
        let changes_of = |metrics: fn(&Scenario) -> Vec<Metric>| {
            let each = scenarios.iter().enumerate().flat_map(|(index, scenario)| {
                let metrics = metrics(scenario).into_iter();
                metrics.filter_map(move |metric| worsening(&metric, index, [before, after]))
            });
            Vec::from_iter(each)
        };
        let tails =
            changes_of(|scenario| scenario.document.workloads.iter().map(tail_metric).collect());
        let mut worsened = changes_of(|scenario| headline_metrics(&scenario.document));
        let peak_queue = Metric::total(Total::PeakQueue).to_string();
        worsened
            .retain(|each| each.metric != peak_queue && each.change.high > Some(DIFF_TOLERANCE));
        let held_out = HeldOut {
            change: Estimate { mean, low: Some(a.min(b)), high: Some(a.max(b)) },
            shortfalls_before: goal.score(before).1,
            shortfalls_after: goal.score(after).1,
            metrics: scenarios.iter().enumerate().map(contrasts).collect(),
            worsened,
        };
        let tails = Vec::from_iter(tails.iter().map(|tail| tail.change.mean));
        let is_harmless = margin.is_none_or(|margin| tails.iter().all(|&tail| tail <= margin));
        let gained = cost_change.is_below_zero();
        let status =
            match (held_out.shortfalls_before.is_empty(), held_out.shortfalls_after.is_empty()) {
                (_, false) => CalibrationStatus::NotConfirmed,
                // A feasible start harms no tail, so a gain at a tail's expense is not taken over it.
                (true, true) if gained && is_harmless => CalibrationStatus::Improved,
                (true, true) => CalibrationStatus::NoGain,
                (false, true) if gained => CalibrationStatus::Improved,
                (false, true) => CalibrationStatus::MadeFeasible,
            };
        Self { held_out, status, tails, cost_change: cost_change.mean }
    }

    /// Whether the choice is feasible, and makes no tail nor the objective worse by over `margin`.
    pub fn is_harmless(&self, margin: f64) -> bool {
        let mut changes = self.tails.iter().copied().chain([self.cost_change.exp_m1()]);
        self.status.is_success() && changes.all(|change| change <= margin)
    }

    /// Whether the verdict of the scenarios' `own` world holds in this one. A recommendation holds
    /// if it is feasible, and no tail nor the objective is worse than `own` or 0 by over `margin`.
    pub fn upholds(&self, own: &Self, margin: f64) -> bool {
        match own.status {
            CalibrationStatus::NoGain => self.held_out.shortfalls_before.is_empty(),
            CalibrationStatus::NotConfirmed | CalibrationStatus::Infeasible => false,
            CalibrationStatus::Improved | CalibrationStatus::MadeFeasible => {
                // A price that was stated in the own world may be paid in this one too.
                let is_within =
                    |change: f64, own: f64| change <= margin + if own > margin { own } else { 0.0 };
                let mut tails =
                    self.tails.iter().zip(own.tails.iter().chain(std::iter::repeat(&0.0)));
                self.status.is_success()
                    && tails.all(|(&tail, &own)| is_within(tail, own))
                    && is_within(self.cost_change.exp_m1(), own.cost_change.exp_m1())
            }
        }
    }
}

/// The change of a metric as `diff` judges it: in points for a share, and otherwise as a share of
/// its value before. Seeds on which the start did not finish are left out.
fn worsening(metric: &Metric, scenario: usize, [before, after]: [&Runs; 2]) -> Option<Worsening> {
    let finished =
        before[scenario].iter().zip(&after[scenario]).filter(|(run, _)| run.is_complete());
    let (before, after): (Vec<_>, Vec<_>) = finished.map(|(a, b)| (a.clone(), b.clone())).unzip();
    let Contrast { before, difference, .. } = Contrast::of(metric, &before, &after, CONFIDENCE)?;
    let scale = if metric.unit() == MetricUnit::Share { 1.0 } else { before.mean };
    let change = Estimate {
        mean: difference.mean / scale,
        low: difference.low.map(|low| low / scale),
        high: difference.high.map(|high| high / scale),
    };
    (scale > 0.0).then(|| Worsening { scenario, metric: metric.to_string(), change })
}
