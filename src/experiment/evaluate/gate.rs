//! The regression gate, which compares an evaluation with the earlier one given as `--baseline`.

use super::outcome::{Evaluation, GateCheck, HeuristicScore, RunScore, count_violating};
use super::scoring::ObjectiveScale;
use crate::analysis::statistics::{CONFIDENCE, Estimate};

/// One run of an evaluation, by the indices of its heuristic, scenario and seed.
#[derive(Debug, Clone, Copy)]
pub(super) struct RunIndex {
    pub heuristic: usize,
    pub scenario: usize,
    pub seed: usize,
}

/// One case's runs in this evaluation and in the baseline, by seed.
#[derive(Clone, Copy)]
struct PairedCase<'a> {
    scenario: usize,
    current: &'a [RunScore],
    baseline: &'a [RunScore],
}

/// How much worse one run is than the baseline's. More violations outrank any cost.
struct RegressionSize {
    has_more_violations: bool,
    added_cost: f64,
}

/// Returns the checks, and the worst run among the regressions.
pub(super) fn compare(
    evaluation: &Evaluation,
    baseline: &Evaluation,
    scale: ObjectiveScale,
) -> (Vec<GateCheck>, Option<RunIndex>) {
    let mut checks = Vec::new();
    let mut regressed = Vec::new();
    for (heuristic, score) in evaluation.heuristics.iter().enumerate() {
        let cases = paired_cases(evaluation, score, baseline);
        // Bonferroni's correction. There is a test for each scenario, and one for all together.
        let tests = if cases.len() > 1 { cases.len() + 1 } else { 1 };
        let confidence = 1.0 - (1.0 - CONFIDENCE) / tests as f64;
        let pooled = Vec::from_iter(cases.iter().copied().filter(|case| !case.violates_less()));
        let groups = cases
            .chunks(1)
            .map(|one| (Some(evaluation.scenarios[one[0].scenario].name.clone()), one))
            .chain((pooled.len() > 1).then_some((None, &pooled[..])));
        for (scenario, group) in groups {
            let change = change_on_finished_seeds(group, scale, confidence);
            let worse_objective = change.filter(|&change| scale.is_worse(change)).map(|change| {
                format!("{} is {:.1}% worse", evaluation.terms.objective, 100.0 * change.mean)
            });
            let regression = match group {
                [case] => case
                    .newly_unfinished()
                    .or_else(|| case.newly_violated(confidence))
                    .or(worse_objective.filter(|_| !case.violates_less())),
                _ => worse_objective,
            };
            for case in group.iter().filter(|_| regression.is_some()) {
                regressed.extend(case.regression_sizes(scale).enumerate().map(
                    |(seed, severity)| {
                        (severity, RunIndex { heuristic, scenario: case.scenario, seed })
                    },
                ));
            }
            checks.push(GateCheck { heuristic: score.name.clone(), scenario, change, regression });
        }
    }
    let worst = regressed.into_iter().max_by(|(a, _), (b, _)| {
        a.has_more_violations
            .cmp(&b.has_more_violations)
            .then(a.added_cost.total_cmp(&b.added_cost))
    });
    (checks, worst.map(|(_, run)| run))
}

/// The cases of one heuristic that the baseline has too, from the same revision of it.
fn paired_cases<'a>(
    evaluation: &Evaluation,
    score: &'a HeuristicScore,
    baseline: &'a Evaluation,
) -> Vec<PairedCase<'a>> {
    let is_same = evaluation.revisions.get(&score.name) == baseline.revisions.get(&score.name);
    let earlier = baseline.heuristics.iter().find(|other| is_same && other.name == score.name);
    let Some(earlier) = earlier else {
        return Vec::new();
    };
    let pairs = evaluation.scenarios.iter().enumerate().filter_map(|(index, scenario)| {
        let earlier_index = baseline.scenarios.iter().position(|other| other == scenario)?;
        Some(PairedCase {
            scenario: index,
            current: &score.cases[index].runs,
            baseline: &earlier.cases[earlier_index].runs,
        })
    });
    pairs.collect()
}

/// How much worse the objective is, over the seeds on which the baseline finished every case.
fn change_on_finished_seeds(
    group: &[PairedCase],
    scale: ObjectiveScale,
    confidence: f64,
) -> Option<Estimate> {
    let has_finished =
        |seed: usize| group.iter().all(|case| case.baseline[seed].objective.is_some());
    let keep_finished = |runs: &[RunScore]| -> Vec<RunScore> {
        let finished = runs.iter().enumerate().filter(|(seed, _)| has_finished(*seed));
        finished.map(|(_, run)| run.clone()).collect()
    };
    let finished =
        Vec::from_iter(group.iter().map(|case| [case.current, case.baseline].map(keep_finished)));
    let pairs = Vec::from_iter(finished.iter().map(|[current, baseline]| [&current[..], baseline]));
    scale.worsening(&pairs, confidence)
}

impl<'a> PairedCase<'a> {
    /// Each seed's current run with its baseline run.
    fn runs(self) -> impl Iterator<Item = (&'a RunScore, &'a RunScore)> {
        self.current.iter().zip(self.baseline)
    }

    /// Meeting the constraints on more seeds may cost time, so it excuses a worse objective.
    fn violates_less(self) -> bool {
        count_violating(self.current) < count_violating(self.baseline)
    }

    /// The regression, if runs that finished in the baseline do not finish here. A heuristic that
    /// failed is reported as a failure instead.
    fn newly_unfinished(self) -> Option<String> {
        let lost = self
            .runs()
            .filter(|(current, baseline)| {
                current.objective.is_none() && baseline.objective.is_some()
            })
            .count();
        (lost > 0 && self.current.iter().all(|run| run.failure.is_none()))
            .then(|| format!("{lost} of its runs no longer finish"))
    }

    /// The regression, if a constraint that always held fails at all, or if one fails more often
    /// than noise explains.
    fn newly_violated(self, confidence: f64) -> Option<String> {
        self.current.iter().flat_map(|run| &run.violations).find_map(|constraint| {
            let fails = |run: &RunScore| f64::from(u8::from(run.violations.contains(constraint)));
            let [now, before] =
                [self.current, self.baseline].map(|runs| runs.iter().map(fails).sum::<f64>());
            let differences =
                self.runs().map(|(current, baseline)| fails(current) - fails(baseline));
            let is_significant = before == 0.0
                || Estimate::with_confidence(confidence, differences)?.is_above_zero();
            let seeds = self.current.len();
            is_significant.then(|| {
                format!("`{constraint}` fails on {now} of {seeds} seeds, and did on {before}")
            })
        })
    }

    fn regression_sizes(self, scale: ObjectiveScale) -> impl Iterator<Item = RegressionSize> {
        self.runs().map(move |(current, baseline)| RegressionSize {
            has_more_violations: current.violations.len() > baseline.violations.len(),
            added_cost: scale
                .cost(current)
                .zip(scale.cost(baseline))
                .map_or(0.0, |(now, before)| now - before),
        })
    }
}
