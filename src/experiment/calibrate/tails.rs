//! The workloads' tails on each seed, and their mean change from the starting point's.

use indexmap::IndexMap;

use super::trials::Runs;
use crate::Scenario;
use crate::analysis::statistics;
use crate::experiment::contrast::tail_metric;
use crate::results::RunSummary;

/// By seed, a figure for each workload of each scenario, where there is one.
#[derive(Debug, Clone, Default)]
pub(super) struct Tails(IndexMap<u64, Vec<Option<f64>>>);

impl Tails {
    /// The tails of those `runs` that `counts`.
    fn of(
        scenarios: &[Scenario],
        seeds: &[u64],
        runs: &Runs,
        counts: fn(&RunSummary) -> bool,
    ) -> Self {
        let mut by_seed = vec![Vec::new(); seeds.len()];
        for (scenario, runs) in scenarios.iter().zip(runs) {
            for metric in scenario.document.workloads.iter().map(tail_metric) {
                for (tails, run) in by_seed.iter_mut().zip(runs) {
                    tails.push(run.get(&metric).filter(|_| counts(run)));
                }
            }
        }
        Self(seeds.iter().copied().zip(by_seed).collect())
    }

    /// The starting point's tails. That of an unfinished run is only a lower bound, and is left out.
    pub fn before(scenarios: &[Scenario], seeds: &[u64], runs: &Runs) -> Self {
        Self::of(scenarios, seeds, runs, RunSummary::is_complete)
    }

    /// The logarithm of each tail of `runs` over this one, on the seeds that both have.
    pub fn changes(&self, scenarios: &[Scenario], seeds: &[u64], runs: &Runs) -> Self {
        let mut after = Self::of(scenarios, seeds, runs, |_| true);
        after.update(|seed, workload, tail| {
            Some((tail / self.get(seed, workload)?).ln()).filter(|change| change.is_finite())
        });
        after
    }

    pub fn has(&self, seed: u64) -> bool {
        self.0.contains_key(&seed)
    }

    pub fn seeds(&self) -> usize {
        self.0.len()
    }

    pub fn extend(&mut self, further: Self) {
        self.0.extend(further.0);
    }

    fn get(&self, seed: u64, workload: usize) -> Option<f64> {
        self.0.get(&seed)?[workload]
    }

    fn update(&mut self, new: impl Fn(u64, usize, f64) -> Option<f64>) {
        for (&seed, figures) in &mut self.0 {
            for (workload, figure) in figures.iter_mut().enumerate() {
                *figure = figure.and_then(|figure| new(seed, workload, figure));
            }
        }
    }

    /// Each workload's figures, less the `effects` of their seeds.
    pub fn by_workload(&self, effects: &Self) -> impl Iterator<Item = Vec<f64>> {
        let of_workload = move |workload: usize| {
            Vec::from_iter(self.0.iter().filter_map(|(&seed, figures)| {
                Some(figures[workload]? - effects.get(seed, workload).unwrap_or(0.0))
            }))
        };
        (0..self.0.values().next().map_or(0, Vec::len)).map(of_workload)
    }

    /// Each workload's mean, less the `effects` of these seeds. It is 0 if there is no figure.
    pub fn means(&self, effects: &Self) -> Vec<f64> {
        self.by_workload(effects).map(|figures| mean(&figures).unwrap_or(0.0)).collect()
    }

    /// How far each seed lies above the mean of all, in `references` that have had many seeds. A seed
    /// fixes the paths, so it moves every point's tails much alike: this is a control variate.
    pub fn seed_effects(references: &[&Self]) -> Self {
        let means = Vec::from_iter(references.iter().map(|each| each.means(&Self::default())));
        let mut effects = references.first().copied().cloned().unwrap_or_default();
        effects.update(|seed, workload, _| {
            let each = references.iter().zip(&means);
            let above =
                each.filter_map(|(it, means)| Some(it.get(seed, workload)? - means[workload]));
            mean(&Vec::from_iter(above))
        });
        effects
    }

    #[cfg(test)]
    pub fn of_one_workload(by_seed: &[f64]) -> Self {
        Self((1..).zip(by_seed.iter().map(|&figure| vec![Some(figure)])).collect())
    }
}

fn mean(values: &[f64]) -> Option<f64> {
    Some(statistics::mean(values)).filter(|mean| mean.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mean_of_few_seeds_is_corrected_by_what_they_did_to_the_references() {
        // The means are 2 and 4, so the first two seeds are on average 3 and 1 above them.
        let references = [[4.0, 4.0, 0.0, 0.0], [8.0, 4.0, 2.0, 2.0]];
        let [first, second] = references.map(|each| Tails::of_one_workload(&each));
        let effects = Tails::seed_effects(&[&first, &second]);
        let few = Tails::of_one_workload(&[7.0, 5.0]);
        assert_eq!((few.means(&Tails::default()), few.means(&effects)), (vec![6.0], vec![4.0]));
        assert_eq!(second.means(&effects), [4.0]);
    }
}
