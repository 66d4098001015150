//! Makes a calibration's runs: the reference points, the search, its confirmation and the held-out
//! test.

use indexmap::IndexMap;

use super::knobs::{GridPoint, Knob, SearchSpace};
use super::outcome::{Candidate, HeldOut};
use super::prefixes::nic_prefixes;
use super::search::{Search, TIE_MARGIN};
use crate::analysis::statistics::{CONFIDENCE, Estimate};
use crate::experiment::Abort;
use crate::experiment::axis::rounded;
use crate::experiment::contrast::{Contrast, headline_metrics};
use crate::experiment::goal::{Goal, Score};
use crate::experiment::trial::Runner;
use crate::results::metrics::Total;
use crate::results::{FastTally, RunSummary};
use crate::{Error, Scenario, Simulation};

/// How many of the search's choices may be checked on further seeds.
pub(super) const MAX_CONFIRMATIONS: u64 = 3;

/// Knobs, each with a value.
type KnobValues<'a> = Vec<(&'a Knob, &'a str)>;

/// Settings that have been run and scored.
#[derive(Debug)]
pub(super) struct Evaluated {
    pub score: Score,
    pub candidate: Candidate,
    /// Each scenario with the settings applied.
    pub scenarios: Vec<Scenario>,
}

/// All that was run before the held-out test.
pub(super) struct SearchOutcome {
    pub baseline: Evaluated,
    pub pfc_only: Evaluated,
    pub tried: IndexMap<GridPoint, Evaluated>,
    /// The search's choice or, if no point is feasible, the nearest to feasible.
    pub point: GridPoint,
    pub is_feasible: bool,
    /// How many choices were checked on the confirmation seeds.
    pub confirmations: usize,
}

impl SearchOutcome {
    /// Turning DCQCN off is a larger step than any threshold, so it must be clearly better.
    pub fn pfc_only_wins(&self) -> bool {
        let score = self.pfc_only.score;
        let penalised = Score { objective: score.objective + TIE_MARGIN.ln_1p(), ..score };
        penalised.order(&self.tried[&self.point].score).is_lt()
    }

    pub fn best(&self) -> &Evaluated {
        if self.pfc_only_wins() { &self.pfc_only } else { &self.tried[&self.point] }
    }
}

pub(super) struct Calibrator<'a> {
    runner: &'a Runner<'a>,
    scenarios: &'a [Scenario],
    goal: &'a Goal,
    /// The search's seeds.
    seeds: &'a [u64],
    /// Why the last point that could not be built was refused.
    last_error: Option<Error>,
    pub fast: FastTally,
}

impl<'a> Calibrator<'a> {
    pub fn new(
        runner: &'a Runner<'a>,
        scenarios: &'a [Scenario],
        goal: &'a Goal,
        seeds: &'a [u64],
    ) -> Self {
        Self { runner, scenarios, goal, seeds, last_error: None, fast: FastTally::default() }
    }

    fn run_all(
        &self,
        scenarios: &[Scenario],
        seeds: &[u64],
    ) -> Result<Vec<Vec<RunSummary>>, Abort> {
        let runs = self.runner.run_all(scenarios, seeds)?;
        self.fast.add(runs.iter().flatten().map(RunSummary::as_json));
        Ok(runs)
    }

    /// Runs the reference points and up to `points` of the search, and confirms the search's
    /// choice.
    pub fn optimise(
        &mut self,
        search: &mut Search,
        points: usize,
        confirmation_seeds: &[u64],
    ) -> Result<SearchOutcome, Abort> {
        let [baseline, pfc_only] = self.evaluate_references(search.space)?;
        let mut tried = self.search(search, points)?;
        let (choice, confirmations) = self.confirm(search, &mut tried, confirmation_seeds)?;
        let is_feasible = choice.is_some();
        let point = choice.unwrap_or_else(|| search.ranked()[0].0.clone());
        Ok(SearchOutcome { baseline, pfc_only, tried, point, is_feasible, confirmations })
    }

    /// Runs the scenarios as they are, and with PFC alone.
    fn evaluate_references(&mut self, space: &SearchSpace) -> Result<[Evaluated; 2], Abort> {
        let prefixes = nic_prefixes(self.scenarios)?.into_iter();
        let dcqcn = Knob {
            keys: prefixes.map(|prefix| Some(prefix? + ".dcqcn.enabled")).collect(),
            values: Vec::new(),
            current: None,
        };
        let dcqcn_off = (&dcqcn, "false");
        // Without DCQCN only the buffer keeps pauses away, so each PFC limit is at the top of its
        // ladder.
        let highest_limits = space
            .knobs
            .iter()
            .filter(|knob| {
                knob.label().ends_with("pfc.alpha") || knob.label().ends_with("pfc.xoff")
            })
            .map(|knob| (knob, knob.values[knob.values.len() - 1].as_str()));
        let pfc_only = [dcqcn_off].into_iter().chain(highest_limits).collect();
        let mut evaluated = self.evaluate(&[Vec::new(), pfc_only])?.into_iter();
        let baseline = evaluated.next().flatten().expect("the scenarios were built before");
        let pfc_only = match evaluated.next().flatten() {
            Some(pfc_only) => pfc_only,
            None => {
                self.evaluate(&[vec![dcqcn_off]])?.remove(0).expect("any NIC can run without DCQCN")
            }
        };
        Ok([baseline, pfc_only])
    }

    /// Runs and scores each of `batch`. The entry is `None` for settings that some scenario cannot
    /// take.
    fn evaluate(&mut self, batch: &[KnobValues]) -> Result<Vec<Option<Evaluated>>, Abort> {
        let build = |settings: &KnobValues| -> Result<Vec<Scenario>, Error> {
            let with = |(index, scenario): (usize, &Scenario)| {
                let changed =
                    scenario.with_all(settings.iter().filter_map(|(knob, value)| {
                        Some((knob.keys[index].as_deref()?, *value))
                    }))?;
                Simulation::new(&changed).map(|_| changed)
            };
            self.scenarios.iter().enumerate().map(with).collect()
        };
        let built = self.runner.map(batch, |settings| Ok(build(settings)))?;
        let mut summaries = self
            .run_all(&Vec::from_iter(built.iter().flatten().flatten().cloned()), self.seeds)?
            .into_iter();
        let score = |(settings, built): (&KnobValues, Result<Vec<Scenario>, Error>)| {
            let scenarios = built.map_err(|error| self.last_error = Some(error)).ok()?;
            let runs = Vec::from_iter(summaries.by_ref().take(scenarios.len()));
            let (score, shortfalls) = self.goal.score(&runs);
            let settings = settings
                .iter()
                .map(|(knob, value)| (knob.label().into(), (*value).into()))
                .collect();
            let candidate = Candidate {
                settings,
                objective: rounded(self.goal.value(score.objective), 9),
                paused_share: runs
                    .iter()
                    .flatten()
                    .map(|run| run.total(Total::PausedShare))
                    .fold(0.0, f64::max),
                peak_queue_bytes: score.queue_bytes as f64,
                feasible: score.is_feasible(),
                shortfalls,
            };
            Some(Evaluated { score, candidate, scenarios })
        };
        Ok(batch.iter().zip(built).map(score).collect())
    }

    /// Runs up to `points` of the search's points.
    fn search(
        &mut self,
        search: &mut Search,
        points: usize,
    ) -> Result<IndexMap<GridPoint, Evaluated>, Abort> {
        let mut tried = IndexMap::new();
        while tried.len() < points && search.refused.len() < 10 * points {
            let batch = search.next_batch(points);
            if batch.is_empty() {
                break;
            }
            let outcomes = self.evaluate(&Vec::from_iter(
                batch.iter().map(|point| search.space.settings(point)),
            ))?;
            for (point, outcome) in batch.into_iter().zip(outcomes) {
                match outcome {
                    Some(outcome) => {
                        search.scores.insert(point.clone(), outcome.score);
                        tried.insert(point, outcome);
                    }
                    None => _ = search.refused.insert(point),
                }
            }
        }
        let none_allowed = || {
            Error::new("--vary", "every `kmin` is above every `kmax`", "give values that overlap")
        };
        if tried.is_empty() {
            Err(self.last_error.take().unwrap_or_else(none_allowed).into())
        } else {
            Ok(tried)
        }
    }

    /// Checks the search's choice on further seeds, and chooses again if it breaks a constraint,
    /// since the best of many points is often one that was lucky. Returns the choice that stands,
    /// and how many were checked.
    fn confirm(
        &self,
        search: &mut Search,
        tried: &mut IndexMap<GridPoint, Evaluated>,
        seeds: &[u64],
    ) -> Result<(Option<GridPoint>, usize), Abort> {
        for checked in 0..MAX_CONFIRMATIONS as usize {
            let Some(choice) = search.choice() else { return Ok((None, checked)) };
            let entry = &mut tried[&choice];
            let (score, shortfalls) = self.goal.score(&self.run_all(&entry.scenarios, seeds)?);
            if score.is_feasible() {
                return Ok((Some(choice), checked + 1));
            }
            entry.score.violation = score.violation;
            entry.candidate.feasible = false;
            entry.candidate.shortfalls = shortfalls;
            search.scores[&choice] = entry.score;
        }
        Ok((search.choice(), MAX_CONFIRMATIONS as usize))
    }

    /// Compares `changed` with the original scenarios on `seeds`.
    pub fn test_held_out(&self, changed: &[Scenario], seeds: &[u64]) -> Result<HeldOut, Abort> {
        let runs = self.run_all(&[self.scenarios, changed].concat(), seeds)?;
        let (before, after) = runs.split_at(self.scenarios.len());
        let cost_change = Estimate::of(
            (0..seeds.len()).map(|seed| self.goal.cost(after, seed) - self.goal.cost(before, seed)),
        )
        .expect("there are seeds");
        let [mean, a, b] = [Some(cost_change.mean), cost_change.low, cost_change.high]
            .map(|cost| self.goal.value(cost.unwrap_or(cost_change.mean)) - 1.0);
        let contrasts = |(index, scenario): (usize, &Scenario)| {
            let others = headline_metrics(&scenario.document)
                .into_iter()
                .filter(|metric| *metric != self.goal.objective);
            [self.goal.objective.clone()]
                .into_iter()
                .chain(others)
                .filter_map(|metric| {
                    Contrast::of(&metric, &before[index], &after[index], CONFIDENCE)
                })
                .collect()
        };
        Ok(HeldOut {
            change: Estimate { mean, low: Some(a.min(b)), high: Some(a.max(b)) },
            shortfalls_before: self.goal.score(before).1,
            shortfalls_after: self.goal.score(after).1,
            metrics: self.scenarios.iter().enumerate().map(contrasts).collect(),
        })
    }
}
