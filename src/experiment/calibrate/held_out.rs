//! The test of a calibration's choice on seeds that the search never saw, in each world.

use super::outcome::{CalibrationStatus, Failures, HeldOut, StressTest, Worsening};
use super::trials::Runs;
use crate::Scenario;
use crate::analysis::statistics::{CONFIDENCE, Estimate};
use crate::experiment::contrast::{Contrast, headline_metrics, tail_metric};
use crate::experiment::goal::{Goal, Shortfall};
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
    /// Of the starting point and of the choice, in their stress tests.
    failures: [Failures; 2],
}

impl Test {
    /// `runs` are the held-out ones of the starting point and the choice. Where both have had the
    /// `stress` test, its many seeds tell the gain and the tails.
    pub fn new(
        goal: &Goal,
        scenarios: &[Scenario],
        runs: [&Runs; 2],
        stress: Option<[(StressTest, &Runs); 2]>,
        margin: Option<f64>,
    ) -> Self {
        let mut held_out = compare(goal, scenarios, runs);
        let most_runs = stress.as_ref().map_or(runs, |sides| sides.each_ref().map(|side| side.1));
        let stress = stress.map(|sides| sides.map(|(test, _)| test));
        let tails = match &stress {
            Some([_, choice]) => choice.tails.clone(),
            None => worsenings(scenarios, runs, |scenario| {
                scenario.document.workloads.iter().map(tail_metric).collect()
            }),
        };
        let tails = Vec::from_iter(tails.iter().map(|tail| tail.change.mean));
        let is_harmless = margin.is_none_or(|margin| tails.iter().all(|&tail| tail <= margin));
        let mut failures = [Failures::None; 2];
        if let Some(sides) = &stress {
            held_out.stressed = Some(Box::new(compare(goal, scenarios, most_runs)));
            add_stress_failures(&mut held_out, sides, is_harmless);
            failures = sides.each_ref().map(StressTest::failures);
        }
        let is_harmless = is_harmless && failures[1] <= failures[0].min(Failures::Rare);
        let cost_change = cost_change(goal, most_runs);
        let status = status(&held_out, cost_change.is_below_zero(), is_harmless);
        Self { held_out, status, tails, cost_change: cost_change.mean, failures }
    }

    /// Whether the choice is feasible, and makes no tail nor the objective worse by over `margin`.
    pub fn is_harmless(&self, margin: f64) -> bool {
        let mut changes = self.tails.iter().copied().chain([self.cost_change.exp_m1()]);
        self.status.is_success()
            && self.failures[1] == Failures::None
            && changes.all(|change| change <= margin)
    }

    /// Whether the verdict of the scenarios' `own` world holds in this one. A recommendation holds
    /// if it is feasible, and no tail nor the objective is worse by over `margin` than before or,
    /// where a price is stated, than in `own`. `is_priced` says that it is stated for the worst world.
    pub fn upholds(&self, own: &Self, margin: f64, is_priced: bool) -> bool {
        // A rare failure that the own world has too is stated, and does not depend on a doubt.
        let is_no_worse = |side: usize| self.failures[side] <= own.failures[side];
        match own.status {
            CalibrationStatus::NoGain => {
                self.held_out.shortfalls_before.is_empty() && is_no_worse(0)
            }
            CalibrationStatus::NotConfirmed | CalibrationStatus::Infeasible => false,
            CalibrationStatus::Improved | CalibrationStatus::MadeFeasible => {
                // A start that is feasible need pay no price.
                let is_priced = is_priced && !own.held_out.shortfalls_before.is_empty();
                let is_within = |change: f64, own: f64| {
                    change <= margin + if own > margin || is_priced { own.max(0.0) } else { 0.0 }
                };
                let mut tails =
                    self.tails.iter().zip(own.tails.iter().chain(std::iter::repeat(&0.0)));
                self.status.is_success()
                    && is_no_worse(1)
                    && tails.all(|(&tail, &own)| is_within(tail, own))
                    && is_within(self.cost_change.exp_m1(), own.cost_change.exp_m1())
            }
        }
    }
}

/// The change of the objective's logarithm. Lower is better.
fn cost_change(goal: &Goal, [before, after]: [&Runs; 2]) -> Estimate {
    let changes = (0..before[0].len()).map(|seed| goal.cost(after, seed) - goal.cost(before, seed));
    Estimate::of(changes).expect("there are seeds")
}

/// Sets the choice's runs against the starting point's, on the same seeds.
fn compare(goal: &Goal, scenarios: &[Scenario], [before, after]: [&Runs; 2]) -> HeldOut {
    let cost_change = cost_change(goal, [before, after]);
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
    let mut worsened =
        worsenings(scenarios, [before, after], |scenario| headline_metrics(&scenario.document));
    let peak_queue = Metric::total(Total::PeakQueue).to_string();
    worsened.retain(|each| each.metric != peak_queue && each.change.high > Some(DIFF_TOLERANCE));
    HeldOut {
        change: Estimate { mean, low: Some(a.min(b)), high: Some(a.max(b)) },
        shortfalls_before: goal.score(before).1,
        shortfalls_after: goal.score(after).1,
        metrics: scenarios.iter().enumerate().map(contrasts).collect(),
        worsened,
        stressed: None,
    }
}

/// The change of each scenario's `metrics`.
fn worsenings(
    scenarios: &[Scenario],
    runs: [&Runs; 2],
    metrics: fn(&Scenario) -> Vec<Metric>,
) -> Vec<Worsening> {
    let each = scenarios.iter().enumerate().flat_map(|(index, scenario)| {
        metrics(scenario).into_iter().filter_map(move |metric| worsening(&metric, index, runs))
    });
    each.collect()
}

/// Counts what the stress tests found against a side that met the constraints on the held-out seeds.
fn add_stress_failures(
    held_out: &mut HeldOut,
    [start, choice]: &[StressTest; 2],
    is_harmless: bool,
) {
    let HeldOut { shortfalls_before: before, shortfalls_after: after, .. } = held_out;
    // A rare failure of the start is a reason to change only if the cure harms no tail.
    if before.is_empty()
        && (start.failures() == Failures::Frequent || is_harmless && !choice.has_broken())
    {
        let broken_on = Some([start.broken_seeds.len(), start.seeds]);
        before.extend(start.shortfalls.iter().map(|each| Shortfall { broken_on, ..each.clone() }));
    }
    // A feasible start is kept, and that needs no confirmation of the choice.
    if after.is_empty() && choice.failures() == Failures::Frequent && !before.is_empty() {
        after.clone_from(&choice.shortfalls);
    }
}

fn status(held_out: &HeldOut, has_gained: bool, is_harmless: bool) -> CalibrationStatus {
    match (held_out.shortfalls_before.is_empty(), held_out.shortfalls_after.is_empty()) {
        (_, false) => CalibrationStatus::NotConfirmed,
        // A feasible start is not given up for a gain at the expense of a tail or of a rare failure.
        (true, true) if has_gained && is_harmless => CalibrationStatus::Improved,
        (true, true) => CalibrationStatus::NoGain,
        (false, true) if has_gained => CalibrationStatus::Improved,
        (false, true) => CalibrationStatus::MadeFeasible,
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
