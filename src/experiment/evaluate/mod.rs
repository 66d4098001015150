//! Heuristics run over a suite of scenarios, on the same seeds.

pub(crate) mod baselines;
mod contest;
mod gate;
pub(crate) mod outcome;
mod scoring;
pub(crate) mod suite;

use baselines::{BEST_FIXED, Baseline};
use contest::Contest;
pub(crate) use contest::FEWEST_TO_CALIBRATE;
use outcome::{Course, Evaluation, Run, Terms};
use scoring::Scale;

use super::FORMAT;
use super::calibrate::Goal;
use super::heuristics::child::Supervision;
use super::heuristics::{Context, Control};
use super::trial::{Halt, Runner, check_runs, seeds};
use crate::analysis::Metric;
use crate::{Error, Scenario};

#[derive(Debug, Clone)]
pub(crate) struct Entrant {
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
    pub baseline: Option<&'a Evaluation>,
    /// The command for one entrant, by the scenario's place and the seed.
    pub command: &'a (dyn Fn(&Entrant, usize, u64) -> String + Sync),
}

pub(crate) fn evaluate(
    runner: &Runner,
    suite: &[(String, Scenario)],
    entrants: &[Entrant],
    options: &Options,
) -> Result<Evaluation, Halt> {
    options.control.check()?;
    let scenarios = Vec::from_iter(suite.iter().map(|(_, scenario)| scenario.clone()));
    let goal = Goal::new(&scenarios, options.constraints, options.objective)?;
    scenarios.iter().try_for_each(|each| {
        Metric::parse(&goal.objective.to_string(), &each.document)
            .map(drop)
            .map_err(|error| error.under("--objective"))
    })?;
    let place = |name: &str| entrants.iter().position(|entrant| entrant.name == name);
    let against = place(options.against).ok_or_else(|| {
        Error::new(
            "--against",
            format!("`{}` is not being evaluated", options.against),
            "name one that is",
        )
    })?;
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
    options
        .baseline
        .map_or(Ok(()), |baseline| gate::check_alike(baseline, &terms, &courses, entrants))?;
    let (contexts, scale) = (
        runner.map(&scenarios, |scenario| Ok(Context::of(scenario)?))?,
        Scale::new(&goal.objective, options.tolerance),
    );
    let contest = Contest {
        runner,
        scenarios: &scenarios,
        contexts,
        goal,
        seeds: &terms.seeds,
        scale,
        options,
    };
    let planned = entrants
        .iter()
        .map(|entrant| contest.runs_of(entrant))
        .sum::<u64>()
        .saturating_mul(options.seeds * suite.len() as u64);
    check_runs(planned, "lower --budget or --seeds, or choose fewer with --builtin")?;
    let runs: Vec<Vec<Vec<Run>>> = contest.run(entrants)?;
    let best = place(BEST_FIXED).map(|place| &runs[place][..]);
    let standing = |(entrant, own): (&Entrant, &Vec<Vec<Run>>)| {
        scale.standing(
            &entrant.name,
            matches!(entrant.kind, Kind::BuiltIn(_)),
            own,
            &runs[against],
            best,
        )
    };
    let heuristics = entrants.iter().zip(&runs).map(standing).collect();
    let mut evaluation = Evaluation {
        format: FORMAT,
        terms: terms.clone(),
        scenarios: courses,
        against: options.against.into(),
        tolerance: options.tolerance,
        heuristics,
        gate: None,
        reproduce: None,
    };
    let (checks, worst) =
        options.baseline.map(|baseline| gate::judge(&evaluation, baseline, scale)).unzip();
    let failure = evaluation.failures().next().and_then(|(name, scenario, seed, _)| {
        Some((place(name)?, suite.iter().position(|(own, _)| own == scenario)?, seed))
    });
    let worst = failure.or(worst
        .flatten()
        .map(|[entrant, scenario, seed]| (entrant, scenario, terms.seeds[seed])));
    (evaluation.gate, evaluation.reproduce) = (
        checks,
        worst
            .map(|(entrant, scenario, seed)| (options.command)(&entrants[entrant], scenario, seed)),
    );
    Ok(evaluation)
}

/// Defaults are left out of the fingerprint, so that a release that adds one keeps baselines.
fn course((name, scenario): &(String, Scenario)) -> Result<Course, Error> {
    let mut written = scenario.with("seed", "0")?.draft().value().clone();
    written.sort_all_objects();
    Ok(Course {
        name: name.clone(),
        fingerprint: format!("{:08x}", crc32fast::hash(written.to_string().as_bytes())),
    })
}
