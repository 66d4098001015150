//! Finds each onset by bisection, seed by seed.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};

use super::ladder::Ladder;
use super::outcome::{Margin, Onset, Spread};
use crate::Scenario;
use crate::experiment::Abort;
use crate::experiment::axis::SettingUnit;
use crate::experiment::trial::Runner;
use crate::results::RunSummary;
use crate::results::metrics::Total;
use crate::units::Bytes;
use crate::units::number::significant;

/// Bisection ends when an onset is known to this share.
const PRECISION: f64 = 0.01;
pub(super) const MAX_BISECTIONS: usize = 24;
/// An onset under the default range of sizes is followed down to about this size.
const MIN_SIZE_BYTES: f64 = 1024.0;

/// One seed's runs, keyed by the bits of their intensities, which sort as the intensities do.
pub(super) type SeedRuns = BTreeMap<u64, RunSummary>;

/// An onset is the least intensity at which `total` is over `threshold`.
pub(super) struct Criterion {
    pub name: &'static str,
    total: Total,
    threshold: f64,
}

/// The criteria in the order in which congestion should meet them.
pub(super) fn criteria(queue: Bytes) -> [Criterion; 4] {
    [
        Criterion { name: "queueing", total: Total::PeakQueue, threshold: queue.get() as f64 },
        Criterion { name: "marking", total: Total::EcnMarks, threshold: 0.0 },
        Criterion { name: "pfc", total: Total::PauseFrames, threshold: 0.0 },
        Criterion { name: "loss", total: Total::Drops, threshold: 0.0 },
    ]
}

impl Criterion {
    /// The intensity that was run just under the first that meets the criterion, and that first
    /// one.
    fn bracket(&self, runs: &SeedRuns) -> Option<(Option<f64>, f64)> {
        let (&high, _) = runs.iter().find(|(_, run)| run.total(self.total) > self.threshold)?;
        let low = runs.range(..high).next_back().map(|(&low, _)| f64::from_bits(low));
        Some((low, f64::from_bits(high)))
    }

    pub fn onset(&self, runs: &[SeedRuns]) -> Onset {
        let brackets: Vec<_> = runs.iter().map(|runs| self.bracket(runs)).collect();
        let status = match brackets.iter().flatten().count() {
            0 => "not_reached",
            reached if reached < runs.len() => "on_some_seeds",
            _ if brackets.iter().flatten().all(|(low, _)| low.is_none()) => "from_the_start",
            _ => "reached",
        };
        let by_seed: Vec<_> = brackets.into_iter().map(|bracket| Some(bracket?.1)).collect();
        Onset {
            spread: Spread::of(by_seed.iter().flatten().copied()),
            by_seed,
            status: status.into(),
        }
    }
}

/// Runs the ladder on each seed, and then narrows the bracket of each onset. With
/// `extends_down`, an onset at the lowest step is looked for under the ladder.
pub(super) fn bisect(
    runner: &Runner,
    scenario: &Scenario,
    ladder: &Ladder,
    seeds: &[u64],
    criteria: &[Criterion],
    extends_down: bool,
) -> Result<Vec<SeedRuns>, Abort> {
    let mut runs = vec![SeedRuns::new(); seeds.len()];
    let mut pending: IndexSet<(usize, u64)> = (0..seeds.len())
        .flat_map(|seed| ladder.steps.iter().map(move |step| (seed, step.to_bits())))
        .collect();
    for _ in 0..=MAX_BISECTIONS {
        let batch = Vec::from_iter(pending.drain(..));
        runner.add_planned(batch.len());
        let summaries = runner.map(&batch, |&(seed, bits)| {
            runner.run_seed(&ladder.scenario_at(scenario, f64::from_bits(bits))?, seeds[seed])
        })?;
        for ((seed, bits), summary) in batch.into_iter().zip(summaries) {
            runs[seed].insert(bits, summary);
        }
        for (seed, runs) in runs.iter().enumerate() {
            for (low, high) in criteria.iter().filter_map(|criterion| criterion.bracket(runs)) {
                let next = match low {
                    Some(low) => next_bisection(&ladder.unit, low, high),
                    None => (extends_down && high > MIN_SIZE_BYTES).then(|| (high / 4.0).ceil()),
                };
                pending.extend(next.map(|intensity| (seed, intensity.to_bits())));
            }
        }
    }
    Ok(runs)
}

/// The midpoint to run next, unless the ends are within [`PRECISION`] or as near as the unit
/// allows.
pub(in crate::experiment) fn next_bisection(
    unit: &SettingUnit,
    low: f64,
    high: f64,
) -> Option<f64> {
    let (middle, _) = SettingUnit::read(&unit.write(significant((low + high) / 2.0, 4)))?;
    (high - low > PRECISION * high && low < middle && middle < high).then_some(middle)
}

pub(super) fn margin(onsets: &IndexMap<String, Onset>, from: &str, to: &str) -> Option<Margin> {
    let are_in_range = [from, to].iter().all(|name| onsets[*name].status != "from_the_start");
    let by_seed = onsets[from].by_seed.iter().zip(&onsets[to].by_seed);
    let pairs = by_seed.filter_map(|(a, b)| a.zip(*b)).filter(|(a, _)| *a > 0.0 && are_in_range);
    Some(Margin {
        from: from.into(),
        to: to.into(),
        ratio: Spread::of(pairs.clone().map(|(a, b)| b / a))?,
        difference: Spread::of(pairs.map(|(a, b)| b - a))?,
    })
}
