//! Heuristics run over a suite of scenarios, on the same seeds.

pub(crate) mod baselines;
mod contest;
mod gate;
pub(crate) mod outcome;
mod programme;
mod scoring;
pub(crate) mod suite;

use baselines::{Baseline, fixed_settings};
use contest::Contest;
pub(crate) use contest::FEWEST_TO_CALIBRATE;
use outcome::{Evaluation, Run, SuiteScenario, Terms};
pub(crate) use programme::{EvaluationPlan, Rerun};
use scoring::Scale;

use super::calibrate::Goal;
use super::heuristics::child::Supervision;
use super::heuristics::{Context, Control};
use super::trial::{Abort, OnRunEnd, Runner, check_runs, seeds};
use crate::analysis::Metric;
use crate::{Error, Scenario};

#[derive(Debug, Clone)]
pub(crate) struct Heuristic {
    pub name: String,
    pub kind: Kind,
}

#[derive(Debug, Clone)]
pub(crate) enum Kind {
    BuiltIn(Baseline),
    /// A program and its arguments.
    Offline(Vec<String>),
    Online(Vec<String>),
}

pub(crate) struct Options<'a> {
    pub seeds: u64,
    pub budget: u64,
    pub control: Control,
    pub supervision: Supervision,
    pub constraints: &'a [String],
    pub objective: Option<&'a str>,
    pub against: &'a str,
    pub tolerance: f64,
}

/// An evaluation that is ready to run.
pub(crate) struct Evaluator<'a> {
    pub programme: EvaluationPlan,
    scenarios: Vec<Scenario>,
    contexts: Vec<Context>,
    goal: Goal,
    entrants: &'a [Heuristic],
    options: &'a Options<'a>,
}

impl<'a> Evaluator<'a> {
    pub fn new(
        suite: &[(String, Scenario)],
        entrants: &'a [Heuristic],
        options: &'a Options,
        baseline: Option<Evaluation>,
        arguments: Rerun,
    ) -> Result<Self, Error> {
        options.control.check()?;
        let scenarios = Vec::from_iter(suite.iter().map(|(_, scenario)| scenario.clone()));
        let goal = Goal::new(&scenarios, options.constraints, options.objective)?;
        scenarios.iter().try_for_each(|each| {
            Metric::parse(&goal.objective.to_string(), &each.document)
                .map(drop)
                .map_err(|error| error.under("--objective"))
        })?;
        if entrants.iter().all(|entrant| entrant.name != options.against) {
            return Err(Error::new(
                "--against",
                format!("`{}` is not being evaluated", options.against),
                "name one that is",
            ));
        }
        let (courses, seeds) = (
            suite.iter().map(course).collect::<Result<Vec<_>, _>>()?,
            seeds(&scenarios[0], 0, options.seeds),
        );
        let terms = Terms {
            objective: goal.objective.to_string(),
            constraints: options.constraints.into(),
            seeds,
            budget: options.budget,
            control: options.control,
        };
        baseline
            .as_ref()
            .map_or(Ok(()), |baseline| gate::check_alike(baseline, &terms, &courses, entrants))?;
        let programme = EvaluationPlan {
            terms,
            scenarios: courses,
            heuristics: entrants
                .iter()
                .map(|each| (each.name.clone(), matches!(each.kind, Kind::BuiltIn(_))))
                .collect(),
            against: options.against.into(),
            scale: Scale::new(&goal.objective, options.tolerance),
            baseline,
            arguments,
        };
        let contexts = scenarios.iter().map(Context::of).collect::<Result<_, _>>()?;
        let bench = Self { programme, scenarios, contexts, goal, entrants, options };
        let planned = (0..bench.programme.cases()).map(|case| bench.runs_in(case)).sum();
        check_runs(planned, "lower --budget or --seeds, or choose fewer with --builtin")
            .map(|()| bench)
    }

    /// At most, for one scenario and seed.
    fn runs_of(&self, entrant: &Heuristic) -> u64 {
        match entrant.kind {
            Kind::BuiltIn(Baseline::BestFixed) => fixed_settings(&self.contexts[0]).len() as u64,
            Kind::Offline(_) | Kind::BuiltIn(Baseline::RandomSearch | Baseline::Calibrate) => {
                self.options.budget + 1
            }
            _ => 1,
        }
    }

    /// At most.
    pub fn runs_in(&self, case: usize) -> u64 {
        self.runs_of(&self.entrants[case / self.scenarios.len()]) * self.options.seeds
    }

    /// Makes the cases of these numbers.
    pub fn run(
        &self,
        runner: &Runner,
        cases: &[usize],
        keep: OnRunEnd<Vec<Run>>,
    ) -> Result<Vec<Vec<Run>>, Abort> {
        runner.plan(cases.iter().map(|&case| self.runs_in(case) as usize).sum());
        let contest = Contest { runner, bench: self };
        runner.map(cases, |&case| {
            let runs = contest
                .case(&self.entrants[case / self.scenarios.len()], case % self.scenarios.len())?;
            keep(case, &runs)?;
            Ok(runs)
        })
    }
}

/// Defaults are left out of the fingerprint, so that a release that adds one keeps baselines.
fn course((name, scenario): &(String, Scenario)) -> Result<SuiteScenario, Error> {
    let mut written = scenario.with("seed", "0")?.draft().value().clone();
    written.sort_all_objects();
    Ok(SuiteScenario {
        name: name.clone(),
        fingerprint: format!("{:08x}", crc32fast::hash(written.to_string().as_bytes())),
    })
}
