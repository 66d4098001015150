//! What a calibration reports.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::fidelity::Fidelity;
use crate::analysis::doubts::{Doubt, World};
use crate::analysis::statistics::Estimate;
use crate::experiment::contrast::Contrast;
use crate::experiment::goal::Shortfall;
use crate::results::{FastRuns, Finding};

/// The most of a stress test's seeds on which a failure is still rare.
const RARE_SHARE: f64 = 0.05;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CalibrationStatus {
    /// On the held-out seeds the recommendation is feasible. It is better beyond the noise, on those
    /// or on the stress test's.
    Improved,
    /// On the held-out seeds the recommendation is feasible and the starting point is not, with no
    /// proven gain in the objective.
    MadeFeasible,
    /// The starting point is feasible, and nothing is proven better. Nothing is changed.
    NoGain,
    /// What the search found breaks a constraint on the held-out seeds, often in the stress test, or
    /// in the exact check.
    NotConfirmed,
    /// Nothing that was tried is feasible.
    Infeasible,
}

impl CalibrationStatus {
    pub fn is_success(self) -> bool {
        !matches!(self, Self::NotConfirmed | Self::Infeasible)
    }

    /// Whether there is a change to make.
    pub fn recommends(self) -> bool {
        matches!(self, Self::Improved | Self::MadeFeasible)
    }
}

/// `calibration.json`.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Calibration {
    pub format: u32,
    /// In the scenarios' own world.
    pub status: CalibrationStatus,
    /// Whether the verdict holds in every world. `None` if the doubts were not screened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub robust: Option<bool>,
    /// Whether `best` holds in every world, while the starting point that is kept does not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub best_is_safer: bool,
    #[serde(default)]
    pub doubts: Vec<Doubt>,
    /// The scenarios' own world and then the others, if any doubt matters.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub worlds: Vec<WorldOutcome>,
    pub objective: String,
    pub constraints: Vec<String>,
    /// The share by which a workload's tail was allowed to get worse.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tail_margin: Option<f64>,
    /// Whether nothing feasible was found within that margin, so that the choice is past it.
    #[serde(default)]
    pub tails_given_up: bool,
    pub budget: u64,
    /// The runs in the scenarios' own world, which `budget` bounds.
    pub runs: usize,
    /// The further runs: those that screened doubts, were in other worlds or were stress tests.
    #[serde(default)]
    pub doubt_runs: usize,
    /// Whether `--time` left out any runs.
    #[serde(default)]
    pub cut_short: bool,
    #[serde(default)]
    pub fidelity: Fidelity,
    pub search_seeds: Vec<u64>,
    /// The seeds on which the search checked its choice. It chose again if a constraint broke.
    pub confirmation_seeds: Vec<u64>,
    pub held_out_seeds: Vec<u64>,
    /// The settings to change. It is empty unless there is something to recommend.
    pub recommended: IndexMap<String, String>,
    /// The starting point. It, `best` and `pfc_only` are scored on the search's seeds.
    pub baseline: Candidate,
    /// The best candidate, or the nearest to feasible if none was feasible.
    pub best: Candidate,
    /// The fabric with DCQCN off.
    pub pfc_only: Candidate,
    /// The starting point against `best`, on the held-out seeds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_out: Option<HeldOut>,
    /// Of `best`, or of a starting point that is kept, in each world in which there was one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stress_tests: Vec<StressTest>,
    /// After fast runs, and if it was affordable: the exact run of `best`, or of a starting point
    /// that is kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exact_check: Option<ExactCheck>,
    pub knobs: Vec<KnobReport>,
    /// How many points were run in the safe region. All of them were feasible.
    pub points_in_safe_region: usize,
    /// The warnings and errors that a run of `best` still has, for each scenario.
    pub findings: Vec<Vec<Finding>>,
    /// The candidates that are worth trying in a lab, the best first.
    pub shortlist: Vec<Candidate>,
    /// Every point of the search, in order.
    pub tried: Vec<Candidate>,
    /// The runs that were scored and had `fast`, if any did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fast: Option<FastRuns>,
}

impl Calibration {
    /// The first of the seeds of [`HeldOut::effect`] in the scenarios' own world, and their number,
    /// if they are a stress test's.
    pub fn stress_seeds(&self) -> Option<(u64, usize)> {
        self.held_out.as_ref()?.stressed.as_ref()?;
        self.stress_tests.first().map(|test| (test.first_seed, test.seeds))
    }

    /// Whether the advice is known to break a constraint on some seed, in some world.
    pub fn has_rare_failure(&self) -> bool {
        self.status.is_success() && self.stress_tests.iter().any(StressTest::has_broken)
    }
}

/// Settings that were run, and how they did.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Candidate {
    pub settings: IndexMap<String, String>,
    /// The geometric mean over scenarios and seeds.
    pub objective: f64,
    /// `paused_share` and `peak_queue_bytes` are the highest of any run.
    pub paused_share: f64,
    pub peak_queue_bytes: f64,
    pub feasible: bool,
    pub shortfalls: Vec<Shortfall>,
}

/// The test of the best candidate on seeds that the search never saw.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct HeldOut {
    /// The relative change of the objective: after over before, less 1.
    pub change: Estimate,
    pub shortfalls_before: Vec<Shortfall>,
    pub shortfalls_after: Vec<Shortfall>,
    /// Each scenario's headline metrics.
    pub metrics: Vec<Vec<Contrast>>,
    /// The metrics on which `diff` could fail the change: those whose interval reaches past its
    /// default tolerance.
    #[serde(default)]
    pub worsened: Vec<Worsening>,
    /// The same on the stress test's seeds, if there was one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stressed: Option<Box<HeldOut>>,
}

impl HeldOut {
    /// The larger sample, whose change and metrics are the ones to quote.
    pub fn effect(&self) -> &Self {
        self.stressed.as_deref().unwrap_or(self)
    }
}

/// How a candidate did on many further seeds, in one world.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct StressTest {
    pub world: World,
    pub first_seed: u64,
    pub seeds: usize,
    /// The seeds on which a constraint broke.
    pub broken_seeds: Vec<u64>,
    /// Those of the worst seed.
    pub shortfalls: Vec<Shortfall>,
    /// The change of each workload's tail from the starting point's, as a geometric mean.
    pub tails: Vec<Worsening>,
}

impl StressTest {
    pub fn has_broken(&self) -> bool {
        !self.broken_seeds.is_empty()
    }

    pub fn failures(&self) -> Failures {
        match self.broken_seeds.len() {
            0 => Failures::None,
            broken if broken as f64 <= RARE_SHARE * self.seeds as f64 => Failures::Rare,
            _ => Failures::Frequent,
        }
    }
}

/// How often constraints broke in a stress test.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Failures {
    None,
    Rare,
    /// Too often for a warning, so that the candidate is infeasible.
    Frequent,
}

/// How a candidate did in the exact engine, on one seed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ExactCheck {
    pub seed: u64,
    pub objective: f64,
    /// `busy_paused_share` and `peak_queue_bytes` are the highest of any scenario.
    pub busy_paused_share: f64,
    pub peak_queue_bytes: f64,
    pub shortfalls: Vec<Shortfall>,
    /// How many other candidates were feasible in fast runs, and not in an exact one.
    pub refuted: usize,
    /// Whether the starting point was one of those.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub start_failed: bool,
}

impl ExactCheck {
    pub fn is_met(&self) -> bool {
        self.shortfalls.is_empty()
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Worsening {
    pub scenario: usize,
    pub metric: String,
    /// In points for a share, and otherwise as a share of the value before.
    pub change: Estimate,
}

/// The verdict in one world.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct WorldOutcome {
    pub world: World,
    /// What the status would be, for the same `best`, if this world were the scenarios' own.
    pub status: CalibrationStatus,
    /// Whether the verdict of the scenarios' own world holds here.
    pub holds: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held_out: Option<HeldOut>,
    /// The best candidate for this world alone, on the search's seeds, if the verdict is not robust.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub best: Option<Candidate>,
}

impl WorldOutcome {
    /// The first of `worlds` in which the starting point breaks constraints, with those.
    pub fn first_failing_before(worlds: &[Self]) -> Option<(&World, &[Shortfall])> {
        worlds.iter().find_map(|outcome| {
            let failed = &outcome.held_out.as_ref()?.shortfalls_before;
            (!failed.is_empty()).then_some((&outcome.world, &failed[..]))
        })
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct KnobReport {
    pub key: String,
    pub values: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<String>,
    /// The switches that had each value, if those of the tier differed. `before` is the first's.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub switches_by_value: IndexMap<String, Vec<String>>,
    /// The knob's value at the search's best point.
    pub best: String,
    /// The ends of the safe region on this knob, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub safe: Option<[String; 2]>,
    /// Whether one step from `best` on this knob was run and broke a constraint.
    pub at_edge: bool,
    /// The knob's share of the total effect of all knobs, from 0 to 1.
    pub importance: f64,
}
