//! Screens doubts one at a time, and makes worlds of those that move the outcome.

use super::Abort;
use super::contrast::headline_metrics;
use super::trial::{Runner, seeds};
use crate::analysis::doubts::{Doubt, World, doubts};
use crate::analysis::statistics::Estimate;
use crate::results::RunSummary;
use crate::results::metrics::{Metric, MetricUnit, Total};
use crate::scenario::profile::Needs;
use crate::{Scenario, Simulation};

/// The least change that matters: of a time, as a share of it, and of a share, in points.
pub(super) const TIME_CHANGE: f64 = 0.05;
pub(super) const SHARE_CHANGE: f64 = 0.02;
/// `fast` knows a share only to within this part of it, so a smaller change is no evidence.
const FAST_SHARE_ERROR: f64 = 0.25;
/// The seeds that an alternative has had after each round. Only the undecided get the next round.
const ROUNDS: &[u64] = &[2, 4, 8, 16];
/// The same for runs that are estimated to take over [`LONG_SECONDS`], which vary less by seed.
const LONG_ROUNDS: &[u64] = &[1, 3, 6];
const LONG_SECONDS: f64 = 2.0;
/// In a long run, a change of this many times the least that matters needs no further seeds. If it
/// was chance, the advice is only tested in one world too many.
const CLEAR_SIZE: f64 = 3.0;
/// The confidence at which a change stands out: in the last round, and in those before it. Dozens
/// of changes are looked at, so at 95% a few would by chance.
const CONFIDENCE: [f64; 2] = [0.99, 0.998];
/// The most doubts that are combined with each other.
const MAX_COMBINED: usize = 3;

/// The doubts of some scenarios, and how far each is known to move the outcome.
#[derive(Debug)]
pub(crate) struct Screening {
    doubts: Vec<Doubt>,
    /// For each doubt that matters, the alternative that moved the outcome most and by how many
    /// times the least change that matters.
    strongest: Vec<Option<(usize, f64)>>,
    pub runs: usize,
}

/// One alternative of one doubt, being tried.
struct Variant {
    doubt: usize,
    value: usize,
    scenario: Scenario,
    runs: Vec<RunSummary>,
}

impl Screening {
    /// The doubts of any of `scenarios`.
    pub fn new<'a>(scenarios: impl IntoIterator<Item = &'a Scenario>) -> Self {
        let mut all: Vec<Doubt> = Vec::new();
        for doubt in scenarios.into_iter().flat_map(doubts) {
            match all.iter_mut().find(|known| known.key == doubt.key) {
                // Two profiles may assume different values, and each is then the other's
                // alternative.
                Some(known) => {
                    let values = known.values.iter().chain(&doubt.values).cloned();
                    known.values = indexmap::IndexSet::<_>::from_iter(values).into_iter().collect();
                }
                None => all.push(doubt),
            }
        }
        Self { strongest: vec![None; all.len()], doubts: all, runs: 0 }
    }

    /// Forgets the doubts that `keep` refuses. Call it before screening.
    pub fn retain(&mut self, keep: impl Fn(&Doubt) -> bool) {
        self.doubts.retain(keep);
        self.strongest = vec![None; self.doubts.len()];
    }

    /// The runs of the first round of one probe, if every alternative needs them.
    pub fn least_runs(&self) -> usize {
        ROUNDS[0] as usize * self.doubts.iter().map(|doubt| doubt.values.len() - 1).sum::<usize>()
    }

    /// Tries on `probe` each alternative of the doubts that are not yet known to matter. A doubt
    /// may matter under one setting and not another, so screen each setting that is in question.
    /// Returns whether one more doubt now matters.
    pub fn screen(&mut self, runner: &Runner, probe: &Scenario) -> Result<bool, Abort> {
        let known = self.strongest.iter().flatten().count();
        let metrics = Vec::from_iter(
            headline_metrics(&probe.document)
                .into_iter()
                .filter(|metric| *metric != Metric::total(Total::PeakQueue)),
        );
        let mut own = Vec::new();
        let mut undecided = self.variants(probe);
        let is_long = Simulation::new(probe)?.forecast().seconds > LONG_SECONDS;
        let share_error = if probe.document.fast.is_off() { 0.0 } else { FAST_SHARE_ERROR };
        let rounds = if is_long { LONG_ROUNDS } else { ROUNDS };
        for (round, &count) in rounds.iter().enumerate() {
            let confidence = CONFIDENCE[usize::from(round + 1 < rounds.len())];
            if undecided.is_empty() {
                break;
            }
            let seeds = seeds(probe, own.len() as u64, count - own.len() as u64);
            own.extend(self.run(runner, std::slice::from_ref(probe), &seeds)?.remove(0));
            undecided.retain(|variant| occurs(self.doubts[variant.doubt].needs, &own));
            let scenarios = Vec::from_iter(undecided.iter().map(|each| each.scenario.clone()));
            for (variant, runs) in undecided.iter_mut().zip(self.run(runner, &scenarios, &seeds)?) {
                variant.runs.extend(runs);
            }
            undecided.retain(|variant| {
                let (size, is_sure) =
                    effect(&metrics, &own, &variant.runs, confidence, share_error);
                let is_sure = is_sure || is_long && size >= CLEAR_SIZE;
                let strongest = &mut self.strongest[variant.doubt];
                if is_sure && strongest.is_none_or(|(_, known)| known < size) {
                    *strongest = Some((variant.value, size));
                }
                // Few seeds may understate an effect, so the first round keeps smaller ones too.
                !is_sure && size >= if round == 0 { 0.6 } else { 0.8 }
            });
        }
        Ok(self.strongest.iter().flatten().count() > known)
    }

    fn run(
        &mut self,
        runner: &Runner,
        scenarios: &[Scenario],
        seeds: &[u64],
    ) -> Result<Vec<Vec<RunSummary>>, Abort> {
        self.runs += scenarios.len() * seeds.len();
        runner.add_planned(scenarios.len() * seeds.len());
        runner.run_all(scenarios, seeds)
    }

    /// The alternatives that change `probe`, and that it can be built with.
    fn variants(&self, probe: &Scenario) -> Vec<Variant> {
        let open = (0..self.doubts.len()).filter(|&doubt| self.strongest[doubt].is_none());
        let pairs = open.flat_map(|doubt| {
            (1..self.doubts[doubt].values.len()).map(move |value| (doubt, value))
        });
        let variant = |(doubt, value)| {
            let scenario = self.world([(doubt, value)]).apply(probe).ok()?;
            let is_new = scenario.to_json() != probe.to_json();
            (is_new && Simulation::new(&scenario).is_ok()).then(|| Variant {
                doubt,
                value,
                scenario,
                runs: Vec::new(),
            })
        };
        pairs.filter_map(variant).collect()
    }

    fn world(&self, values: impl IntoIterator<Item = (usize, usize)>) -> World {
        let setting = |(doubt, value): (usize, usize)| {
            let doubt = &self.doubts[doubt];
            (doubt.key.clone(), doubt.values[value].clone())
        };
        World(values.into_iter().map(setting).collect())
    }

    /// The scenario's own world, and then the others: every combination of the doubts that matter
    /// most, and each other doubt that matters alone. A doubt takes its strongest alternative.
    pub fn worlds(&self) -> Vec<World> {
        let strongest = self.strongest.iter().enumerate();
        let mut ranked =
            Vec::from_iter(strongest.filter_map(|(doubt, each)| Some((doubt, (*each)?))));
        ranked.sort_by(|(_, a), (_, b)| b.1.total_cmp(&a.1));
        let mut combined = Vec::from_iter(ranked.iter().map(|&(doubt, (value, _))| (doubt, value)));
        let alone = combined.split_off(MAX_COMBINED.min(combined.len()));
        combined.sort_unstable();
        let combination = |bits: usize| {
            let chosen = combined.iter().enumerate().filter(|(bit, _)| bits >> bit & 1 == 1);
            self.world(chosen.map(|(_, pair)| *pair))
        };
        let combinations = (0..1 << combined.len()).map(combination);
        combinations.chain(alone.iter().map(|pair| self.world([*pair]))).collect()
    }

    /// Every doubt, those that matter first.
    pub fn doubts(&self) -> Vec<Doubt> {
        let judged = self.doubts.iter().zip(&self.strongest);
        let mut doubts = Vec::from_iter(
            judged.map(|(doubt, effect)| Doubt { matters: effect.is_some(), ..doubt.clone() }),
        );
        doubts.sort_by_key(|doubt| !doubt.matters);
        doubts
    }
}

/// Whether any of `runs` had the marks, CNPs, pauses or resends that a doubt needs.
pub(super) fn occurs(needs: Option<Needs>, runs: &[RunSummary]) -> bool {
    let total = match needs {
        None => return true,
        Some(Needs::Marks) => Total::EcnMarks,
        Some(Needs::Cnps) => Total::Cnps,
        Some(Needs::Pauses) => Total::PauseFrames,
        Some(Needs::Resends) => Total::RetransmittedPackets,
    };
    runs.iter().any(|run| run.total(total) > 0.0)
}

/// The largest mean change of any metric, in least changes that matter, and whether one of 1 or
/// more stands out from the noise of seeds. A sure change outranks a larger one that is not.
fn effect(
    metrics: &[Metric],
    own: &[RunSummary],
    other: &[RunSummary],
    confidence: f64,
    share_error: f64,
) -> (f64, bool) {
    // The most that one seed's change counts for, and what losing a packet or a run counts for.
    const OVERTURNED: f64 = 20.0;
    let pairs = || own.iter().zip(other);
    let of_metric = |metric: &Metric| {
        Estimate::with_confidence(
            confidence,
            pairs().filter_map(|(a, b)| {
                let (a, b) = a.get(metric).zip(b.get(metric))?;
                Some(
                    match metric.unit() {
                        MetricUnit::Share => (b - a) / SHARE_CHANGE.max(share_error * a),
                        MetricUnit::Count => OVERTURNED * (f64::from(b > 0.0) - f64::from(a > 0.0)),
                        _ => ((b + 1e-9) / (a + 1e-9)).ln() / TIME_CHANGE.ln_1p(),
                    }
                    .clamp(-OVERTURNED, OVERTURNED),
                )
            }),
        )
    };
    let finishing = Estimate::with_confidence(
        confidence,
        pairs()
            .map(|(a, b)| OVERTURNED * (f64::from(b.is_complete()) - f64::from(a.is_complete()))),
    );
    let changes = metrics.iter().filter_map(of_metric).chain(finishing).map(|change| {
        let size = change.mean.abs();
        (size, size >= 1.0 && (change.is_above_zero() || change.is_below_zero()))
    });
    changes.max_by(|a, b| a.1.cmp(&b.1).then(a.0.total_cmp(&b.0))).unwrap_or((0.0, false))
}
