//! The simulated runs of a fit, none of which is made twice.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use super::case::{Figure, FitCase};
use super::parameter::{Parameter, Point};
use crate::experiment::Abort;
use crate::experiment::trial::Runner;
use crate::results::FastRuns;
use crate::results::measured::Repeat;
use crate::{Error, Scenario};

/// A run's value of each figure. `None` if it cannot be built, or lacks a figure.
pub(super) type Values = Option<Arc<[f64]>>;

type Run = (Values, Option<FastRuns>);

/// A case, a seed counted from the case's own, and the bits of each parameter's value.
type RunKey = (usize, usize, Vec<Option<u64>>);

pub(super) struct Runs<'a> {
    pub runner: &'a Runner<'a>,
    pub cases: &'a [FitCase],
    pub parameters: &'a [Parameter],
    /// By case.
    pub figures: Vec<Vec<Figure>>,
    made: Mutex<HashMap<RunKey, Run>>,
}

impl<'a> Runs<'a> {
    pub fn new(
        runner: &'a Runner<'a>,
        cases: &'a [FitCase],
        parameters: &'a [Parameter],
    ) -> Result<Self, Abort> {
        runner.add_planned(cases.len());
        let figures = runner.map(cases, |case| {
            let result = runner.simulate(&case.scenario)?.0.into_json();
            let figures = case.figures(Repeat { result, ..Repeat::default() });
            if figures.iter().all(|figure| figure.measured <= 0.0) {
                let cause = format!("{} has no figure that can be fitted to", case.name);
                return Err(Error::new("", cause, "leave that measurement out").into());
            }
            Ok(figures)
        })?;
        Ok(Self { runner, cases, parameters, figures, made: Mutex::default() })
    }

    /// The runs of a case at `point` on its first `seeds` seeds.
    pub fn on_seeds(
        &self,
        index: usize,
        point: &Point,
        seeds: usize,
    ) -> Result<Vec<Values>, Abort> {
        let case = &self.cases[index];
        let applied = self.parameters.iter().zip(point).map(|(parameter, value)| {
            (parameter, value.filter(|_| !case.has_set(parameter) && !case.lacks(parameter)))
        });
        let bits = Vec::from_iter(applied.clone().map(|(_, value)| value.map(f64::to_bits)));
        let known = |seed| self.made().get(&(index, seed, bits.clone())).map(|run| run.0.clone());
        let new = Vec::from_iter((0..seeds).filter(|&seed| known(seed).is_none()));
        if !new.is_empty() {
            let changed = applied.filter(|(_, value)| value.is_some());
            let changed = changed.map(|(own, value)| (own.key.clone(), own.text(value)));
            let scenario = case.scenario.with_settings(&changed.collect()).ok();
            self.runner.add_planned(new.len());
            let runs = self.runner.map(&new, |&seed| self.run(index, scenario.as_ref(), seed))?;
            let keys = new.iter().map(|&seed| (index, seed, bits.clone()));
            self.made().extend(keys.zip(runs));
        }
        Ok((0..seeds).map(|seed| known(seed).flatten()).collect())
    }

    fn made(&self) -> MutexGuard<'_, HashMap<RunKey, Run>> {
        self.made.lock().expect("nothing panics under the lock")
    }

    fn run(&self, case: usize, scenario: Option<&Scenario>, seed: usize) -> Result<Run, Abort> {
        let run = scenario.map(|scenario| {
            let seed = scenario.document.seed.0.wrapping_add(seed as u64);
            self.runner.simulate(&scenario.on_seed(seed, self.cases[case].seeds == 1))
        });
        match run {
            Some(Ok((run, _))) => Ok((
                self.figures[case].iter().map(|figure| run.get(&figure.metric)).collect(),
                FastRuns::of([run.as_json()]),
            )),
            Some(Err(Abort::Interrupted)) => Err(Abort::Interrupted),
            // Values under which the buffer cannot hold its headroom, say, are merely bad ones.
            _ => {
                (self.runner.progress)(1, 0);
                Ok((None, None))
            }
        }
    }

    /// The mean over seeds of each figure. `None` if a run failed.
    pub fn means(
        &self,
        case: usize,
        point: &Point,
        seeds: usize,
    ) -> Result<Option<Vec<f64>>, Abort> {
        let runs = self.on_seeds(case, point, seeds)?.into_iter().collect::<Option<Vec<_>>>();
        Ok(runs.map(|runs| {
            let mean = |figure| runs.iter().map(|run| run[figure]).sum::<f64>() / seeds as f64;
            (0..self.figures[case].len()).map(mean).collect()
        }))
    }

    /// The runs so far that had `fast`.
    pub fn fast(&self) -> Option<FastRuns> {
        FastRuns::sum(self.made().values().map(|(_, fast)| *fast))
    }
}
