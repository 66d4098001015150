//! The recommendation: a search within a budget of runs, and a test on seeds that it never saw.

mod goal;
mod knobs;
mod outcome;
mod region;
mod search;
mod surrogate;

pub(crate) use goal::{Goal, Shortfall};
use indexmap::IndexMap;
use knobs::{Knob, Point, Space, nic_prefixes};
use outcome::KnobReport;
pub(crate) use outcome::{Calibration, Candidate, HeldOut, Status};
use search::{AS_GOOD, Score, Search};

use super::FORMAT;
use super::axis::{Axis, rounded, same};
use super::contrast::{Contrast, headlines};
use super::trial::{Abort, Runner, check_runs, seeds};
use crate::analysis::statistics::{CONFIDENCE, Estimate};
use crate::results::Severity;
use crate::results::metrics::Total;
use crate::{Error, Scenario, Simulation};

/// Points that run at once. It is fixed, so that the search is the same on any number of threads.
const BATCH: usize = 4;
const FEWEST_POINTS: u64 = 6;
/// How often the search's choice may be checked on further seeds, and on how many.
const CONFIRMATIONS: u64 = 3;
const CONFIRMATION_SEEDS: u64 = 3;
const SHORTLISTED: usize = 3;

#[derive(Debug)]
pub(crate) struct Options<'a> {
    /// All runs, the held-out ones too.
    pub budget: u64,
    pub seeds: u64,
    pub held_out: u64,
    pub search_seed: u64,
    pub with_dcqcn: bool,
    /// In place of the usual knobs.
    pub axes: &'a [Axis],
    pub constraints: &'a [String],
    pub objective: Option<&'a str>,
}

/// Knobs, each with a value.
type Settings<'a> = Vec<(&'a Knob, &'a str)>;

/// Settings that have been run.
#[derive(Debug, Clone)]
struct Tried {
    score: Score,
    candidate: Candidate,
    scenarios: Vec<Scenario>,
}

struct Calibrator<'a> {
    runner: &'a Runner<'a>,
    scenarios: &'a [Scenario],
    goal: Goal,
    seeds: Vec<u64>,
    /// Why the last point that could not be built was refused.
    refusal: Option<Error>,
}

/// Also returns each scenario with the recommendation in it.
pub(crate) fn calibrate(
    runner: &Runner,
    scenarios: &[Scenario],
    options: &Options,
) -> Result<(Calibration, Vec<Scenario>), Abort> {
    scenarios.iter().try_for_each(|scenario| Simulation::new(scenario).map(drop))?;
    let goal = Goal::new(scenarios, options.constraints, options.objective)?;
    let space = if options.axes.is_empty() {
        Space::usual(scenarios, options.with_dcqcn)?
    } else {
        Space::given(options.axes, scenarios)
    };
    let points = affordable_points(scenarios.len() as u64, options)?;
    runner.plan(options.budget as usize);
    let mut calibrator = Calibrator {
        runner,
        scenarios,
        goal,
        seeds: seeds(&scenarios[0], 0, options.seeds),
        refusal: None,
    };

    let off = Knob {
        keys: nic_prefixes(scenarios)?
            .into_iter()
            .map(|prefix| Some(prefix? + ".dcqcn.enabled"))
            .collect(),
        values: Vec::new(),
        current: None,
    };
    // Without DCQCN only the buffer keeps pauses away, so each PFC limit is at the top of its ladder.
    let limits = space
        .knobs
        .iter()
        .filter(|knob| knob.label().ends_with("pfc.alpha") || knob.label().ends_with("pfc.xoff"));
    let pfc_only = [(&off, "false")]
        .into_iter()
        .chain(limits.map(|knob| (knob, knob.values[knob.values.len() - 1].as_str())))
        .collect();
    let [Some(baseline), pfc_only] =
        <[_; 2]>::try_from(calibrator.run(&[Vec::new(), pfc_only])?).expect("two were asked for")
    else {
        unreachable!("it was built above")
    };
    let pfc_only = match pfc_only {
        Some(tried) => tried,
        None => {
            calibrator.run(&[vec![(&off, "false")]])?.remove(0).expect("any NIC can run without it")
        }
    };
    let mut search = Search::new(&space, options.search_seed);
    let mut tried = calibrator.search(&mut search, points)?;
    let confirmation_seeds = seeds(&scenarios[0], options.seeds, CONFIRMATION_SEEDS);
    let (choice, confirmations) =
        calibrator.confirm(&mut search, &mut tried, &confirmation_seeds)?;

    let point = choice.clone().unwrap_or_else(|| search.ranked()[0].0.clone());
    // Turning DCQCN off is a larger step than any threshold, so it must be clearly better.
    let pfc_wins =
        Score { objective: pfc_only.score.objective + AS_GOOD.ln_1p(), ..pfc_only.score }
            .order(&tried[&point].score)
            .is_lt();
    let best = if pfc_wins { &pfc_only } else { &tried[&point] };
    let held_out_seeds = seeds(&scenarios[0], options.seeds + CONFIRMATION_SEEDS, options.held_out);
    let held_out = best
        .score
        .is_feasible()
        .then(|| calibrator.hold_out(&best.scenarios, &held_out_seeds))
        .transpose()?;
    let status =
        held_out.as_ref().map_or(Status::Infeasible, |held_out| status(held_out, &calibrator.goal));
    let recommends = matches!(status, Status::Improved | Status::MadeFeasible);

    let findings = runner.map(&best.scenarios, |scenario| {
        let result = Simulation::new(scenario)?.run();
        Ok(result
            .findings
            .into_iter()
            .filter(|finding| finding.severity > Severity::Info)
            .collect())
    })?;
    let (knobs, points_in_safe_region) = knob_reports(&mut search, &point, choice.is_some());
    let others = choice
        .iter()
        .flat_map(|point| search.shortlist(point, SHORTLISTED))
        .map(|point| tried[&point].candidate.clone());
    let mut shortlist: Vec<Candidate> = others.collect();
    if pfc_only.score.is_feasible() {
        shortlist.insert(if pfc_wins { 0 } else { shortlist.len() }, pfc_only.candidate.clone());
    }
    let constraints: indexmap::IndexSet<String> =
        calibrator.goal.constraints.iter().flatten().map(|each| each.text.clone()).collect();
    let calibration = Calibration {
        format: FORMAT,
        status,
        objective: calibrator.goal.objective.to_string(),
        constraints: constraints.into_iter().collect(),
        budget: options.budget,
        runs: scenarios.len()
            * ((tried.len() + 2) * calibrator.seeds.len()
                + confirmations * confirmation_seeds.len()
                + 1
                + held_out.as_ref().map_or(0, |_| 2 * held_out_seeds.len())),
        search_seeds: calibrator.seeds,
        confirmation_seeds,
        findings,
        held_out_seeds,
        recommended: if recommends { best.candidate.settings.clone() } else { IndexMap::new() },
        baseline: baseline.candidate,
        best: best.candidate.clone(),
        pfc_only: pfc_only.candidate.clone(),
        held_out,
        knobs,
        points_in_safe_region,
        shortlist,
        tried: tried.values().map(|each| each.candidate.clone()).collect(),
    };
    Ok((calibration, if recommends { best.scenarios.clone() } else { scenarios.into() }))
}

/// What is left once the starting point, PFC alone and the checks at the end are paid for.
fn affordable_points(scenarios: u64, options: &Options) -> Result<usize, Error> {
    check_runs(options.budget, "lower --budget")?;
    let each = scenarios * options.seeds;
    let aside = scenarios
        * (2 * (options.seeds + options.held_out) + CONFIRMATIONS * CONFIRMATION_SEEDS + 1);
    match options.budget.saturating_sub(aside) / each {
        points if points >= FEWEST_POINTS => Ok(points as usize),
        _ => {
            let cause = format!(
                "{} runs are too few: {aside} go to the starting point, PFC alone and the checks at the end, and each point takes {each}",
                options.budget
            );
            Err(Error::new(
                "--budget",
                cause,
                format!("give at least {}, or use fewer seeds", aside + FEWEST_POINTS * each),
            ))
        }
    }
}

impl Calibrator<'_> {
    /// `None` for settings that some scenario cannot take.
    fn run(&mut self, batch: &[Settings]) -> Result<Vec<Option<Tried>>, Abort> {
        let build = |settings: &Settings| -> Result<Vec<Scenario>, Error> {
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
        let mut trials = self
            .runner
            .trials(&Vec::from_iter(built.iter().flatten().flatten().cloned()), &self.seeds)?
            .into_iter();
        let judge = |(settings, built): (&Settings, Result<Vec<Scenario>, Error>)| {
            let scenarios = built.map_err(|error| self.refusal = Some(error)).ok()?;
            let own = Vec::from_iter(trials.by_ref().take(scenarios.len()));
            let (score, shortfalls) = self.goal.judge(&own);
            let settings = settings
                .iter()
                .map(|(knob, value)| (knob.label().into(), (*value).into()))
                .collect();
            let candidate = Candidate {
                settings,
                objective: rounded(self.goal.value(score.objective), 9),
                paused_share: own
                    .iter()
                    .flatten()
                    .map(|trial| trial.total(Total::PausedShare))
                    .fold(0.0, f64::max),
                peak_queue_bytes: score.queue_bytes as f64,
                feasible: score.is_feasible(),
                shortfalls,
            };
            Some(Tried { score, candidate, scenarios })
        };
        Ok(batch.iter().zip(built).map(judge).collect())
    }

    /// Spreads a few points, follows the model, and spends the last third on simplifying its choice
    /// and on its neighbours.
    fn search(
        &mut self,
        search: &mut Search,
        points: usize,
    ) -> Result<IndexMap<Point, Tried>, Abort> {
        let mut tried = IndexMap::new();
        let opening = (2 * search.sizes.len()).max(8).min(points / 3 + 1);
        while tried.len() < points && search.refused.len() < 10 * points {
            let count = BATCH.min(points - tried.len());
            let mut batch = match search.choice().filter(|_| 3 * (points - tried.len()) <= points) {
                _ if tried.len() < opening => {
                    let current = search.space.current().filter(|point| search.is_new(point));
                    current
                        .map_or_else(|| search.spread(opening - tried.len()), |point| vec![point])
                }
                Some(choice) => {
                    let simpler = Some(search.simpler(&choice)).filter(|points| !points.is_empty());
                    simpler
                        .unwrap_or_else(|| search.neighbours(&choice))
                        .into_iter()
                        .filter(|point| search.is_new(point))
                        .take(count)
                        .collect()
                }
                None => Vec::new(),
            };
            if batch.is_empty() && !tried.is_empty() {
                batch = search.promising(count);
            }
            if batch.is_empty() {
                break;
            }
            let outcomes =
                self.run(&Vec::from_iter(batch.iter().map(|point| search.space.settings(point))))?;
            for (point, outcome) in batch.into_iter().zip(outcomes) {
                match outcome {
                    Some(outcome) => {
                        _ = (
                            search.scores.insert(point.clone(), outcome.score),
                            tried.insert(point, outcome),
                        )
                    }
                    None => _ = search.refused.insert(point),
                }
            }
        }
        let none_allowed = || {
            Error::new("--vary", "every `kmin` is above every `kmax`", "give values that overlap")
        };
        if tried.is_empty() {
            Err(self.refusal.take().unwrap_or_else(none_allowed).into())
        } else {
            Ok(tried)
        }
    }

    /// The best of many points is often one that was lucky at a constraint. Returns the choice
    /// that stands, and how many were checked.
    fn confirm(
        &self,
        search: &mut Search,
        tried: &mut IndexMap<Point, Tried>,
        seeds: &[u64],
    ) -> Result<(Option<Point>, usize), Abort> {
        for checked in 0..CONFIRMATIONS as usize {
            let Some(choice) = search.choice() else { return Ok((None, checked)) };
            let entry = &mut tried[&choice];
            let (score, shortfalls) =
                self.goal.judge(&self.runner.trials(&entry.scenarios, seeds)?);
            if score.is_feasible() {
                return Ok((Some(choice), checked + 1));
            }
            (entry.score.violation, entry.candidate.feasible, entry.candidate.shortfalls) =
                (score.violation, false, shortfalls);
            search.scores[&choice] = entry.score;
        }
        Ok((search.choice(), CONFIRMATIONS as usize))
    }

    fn hold_out(&self, changed: &[Scenario], seeds: &[u64]) -> Result<HeldOut, Abort> {
        let trials = self.runner.trials(&[self.scenarios, changed].concat(), seeds)?;
        let (before, after) = trials.split_at(self.scenarios.len());
        let gains = Estimate::of(
            (0..seeds.len()).map(|seed| self.goal.cost(after, seed) - self.goal.cost(before, seed)),
        )
        .expect("there are seeds");
        let [mean, a, b] = [Some(gains.mean), gains.low, gains.high]
            .map(|cost| self.goal.value(cost.unwrap_or(gains.mean)) - 1.0);
        let contrasts = |(index, scenario): (usize, &Scenario)| {
            let usual = headlines(&scenario.document)
                .into_iter()
                .filter(|metric| *metric != self.goal.objective);
            [self.goal.objective.clone()]
                .into_iter()
                .chain(usual)
                .filter_map(|metric| {
                    Contrast::of(&metric, &before[index], &after[index], CONFIDENCE)
                })
                .collect()
        };
        Ok(HeldOut {
            change: Estimate { mean, low: Some(a.min(b)), high: Some(a.max(b)) },
            shortfalls_before: self.goal.judge(before).1,
            shortfalls_after: self.goal.judge(after).1,
            metrics: self.scenarios.iter().enumerate().map(contrasts).collect(),
        })
    }
}

fn status(held_out: &HeldOut, goal: &Goal) -> Status {
    let gained = if goal.objective.more_is_better() {
        held_out.change.is_above_zero()
    } else {
        held_out.change.is_below_zero()
    };
    match (held_out.shortfalls_before.is_empty(), held_out.shortfalls_after.is_empty()) {
        (_, true) if gained => Status::Improved,
        (false, true) => Status::MadeFeasible,
        (true, true) => Status::NoGain,
        (_, false) => Status::NotConfirmed,
    }
}

fn knob_reports(search: &mut Search, point: &Point, is_feasible: bool) -> (Vec<KnobReport>, usize) {
    let importance = search.importance();
    let (region, run) = is_feasible.then(|| search.safe_region(point)).unzip();
    let unsafe_neighbours = Vec::from_iter(
        search
            .neighbours(point)
            .into_iter()
            .filter(|other| search.scores.get(other).is_some_and(|score| !score.is_feasible())),
    );
    let report = |(index, knob): (usize, &Knob)| KnobReport {
        key: knob.label().into(),
        values: knob.values.clone(),
        before: knob.current.as_ref().map(|current| {
            knob.values.iter().find(|value| same(value, current)).unwrap_or(current).clone()
        }),
        best: knob.values[point[index]].clone(),
        safe: region.as_ref().map(|region| {
            [region[index].start(), region[index].end()].map(|&end| knob.values[end].clone())
        }),
        at_edge: is_feasible && unsafe_neighbours.iter().any(|other| other[index] != point[index]),
        importance: rounded(importance[index], 3),
    };
    (search.space.knobs.iter().enumerate().map(report).collect(), run.unwrap_or(0))
}
