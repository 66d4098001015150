//! `diff.json`.

use serde::{Deserialize, Serialize};

use crate::analysis::doubts::{Doubt, World};
use crate::experiment::contrast::Contrast;
use crate::results::FastRuns;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Diff {
    pub format: u32,
    /// The verdict in the scenarios' own world.
    pub passed: bool,
    /// Whether the healthy fabric's verdict holds in every world, if doubts were screened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub robust: Option<bool>,
    /// The seeds of the condition that had the most.
    pub seeds: Vec<u64>,
    /// The cap, if seeds were added as needed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_seeds: Option<u64>,
    pub tolerance: f64,
    /// Whether `--strict` and `--robust` were given.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub strict: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub must_be_robust: bool,
    pub conditions: Vec<ConditionDiff>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doubts: Option<Vec<Doubt>>,
    /// Whether a doubt that matters is the second side's alone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub b_adds_doubts: bool,
    /// The healthy fabric in each world, the scenarios' own first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub worlds: Vec<WorldDiff>,
    /// The runs that had `fast`, if any did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fast: Option<FastRuns>,
}

/// The two sides compared in one condition: healthy, or with one link down.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ConditionDiff {
    pub condition: String,
    /// The like links that were not tried, and for which this one stands.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stands_for: Vec<String>,
    /// The number of seeds. Older files have 0, and ran all of [`Diff::seeds`].
    #[serde(default)]
    pub seeds: usize,
    /// The confidence of each difference's interval. It has a Bonferroni correction, so that the
    /// intervals of the healthy fabric hold together at 95% over all the times that seeds may be
    /// added, and so do those of all link failures.
    pub confidence: f64,
    /// Seeds on which the first side did not finish, and which `metrics` leave out.
    pub unfinished_before: usize,
    pub metrics: Vec<MetricDiff>,
    /// The metrics of `--metric` that no seed has on both sides.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unmeasured: Vec<String>,
    /// Runs of the second side that did not finish, and its expectations that failed.
    pub failures: Vec<String>,
}

/// The healthy fabric in one world.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct WorldDiff {
    pub world: World,
    pub verdict: Decision,
    #[serde(flatten)]
    pub healthy: ConditionDiff,
}

/// One metric in one condition.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct MetricDiff {
    #[serde(flatten)]
    pub contrast: Contrast,
    pub verdict: DiffVerdict,
    /// Whether the tolerance applies to the metric.
    pub gated: bool,
    /// What could hide a regression, if one is neither shown nor ruled out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undecided: Option<Obstacle>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum DiffVerdict {
    /// Worse beyond both the noise and the tolerance.
    Regression,
    /// Worse beyond the noise, but within the tolerance or not gated on.
    Worse,
    /// The mean is past the tolerance, but there are too few seeds to tell that from noise.
    Inconclusive,
    /// A time or a rate that differs by no more than the error of `fast`.
    WithinError,
    WithinNoise,
    Same,
    Better,
}

/// What keeps a metric from being decided.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Obstacle {
    Noise,
    /// The error of `fast`, which more seeds do not lessen.
    FastError,
}

/// The verdict on all metrics together, from the worst to the best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Decision {
    Fail,
    Undecided,
    Pass,
}

impl Diff {
    pub fn decision(&self) -> Decision {
        self.conditions.iter().map(ConditionDiff::decision).min().unwrap_or(Decision::Pass)
    }

    /// The one of the two `sides` whose lab test would settle the doubts.
    pub fn doubted_side<T: Copy>(&self, sides: [T; 2]) -> T {
        sides[usize::from(self.b_adds_doubts)]
    }

    pub fn fails_as_dependent(&self) -> bool {
        self.must_be_robust && self.robust == Some(false)
    }
}

impl ConditionDiff {
    pub fn decision(&self) -> Decision {
        let failed = (!self.failures.is_empty()).then_some(Decision::Fail);
        self.metrics.iter().map(MetricDiff::decision).chain(failed).min().unwrap_or(Decision::Pass)
    }

    pub fn row(&self, metric: &str) -> Option<&MetricDiff> {
        self.metrics.iter().find(|row| row.contrast.metric == metric)
    }
}

impl WorldDiff {
    /// Whether one passes and the other fails, or a metric gains in one and regresses in the other.
    pub fn contradicts(&self, other: &Self) -> bool {
        let outdoes = |better: &Self, worse: &Self| {
            let mut gains =
                better.healthy.metrics.iter().filter(|row| row.verdict == DiffVerdict::Better);
            let regresses = |row: &MetricDiff| row.verdict == DiffVerdict::Regression;
            (better.verdict, worse.verdict) == (Decision::Pass, Decision::Fail)
                || gains.any(|gain| worse.healthy.row(&gain.contrast.metric).is_some_and(regresses))
        };
        outdoes(self, other) || outdoes(other, self)
    }

    /// Whether the verdict of `own` is shown to hold here. A pass bears out an undecided verdict,
    /// which has not failed either.
    pub fn agrees_with(&self, own: &Self) -> bool {
        !self.contradicts(own)
            && (self.verdict == own.verdict
                || (own.verdict, self.verdict) == (Decision::Undecided, Decision::Pass))
    }
}

impl MetricDiff {
    /// Older files have no `undecided`, but do have inconclusive metrics.
    pub fn obstacle(&self) -> Option<Obstacle> {
        self.undecided.or((self.verdict == DiffVerdict::Inconclusive).then_some(Obstacle::Noise))
    }

    pub fn decision(&self) -> Decision {
        match self.verdict {
            DiffVerdict::Regression => Decision::Fail,
            _ if self.obstacle().is_some() => Decision::Undecided,
            _ => Decision::Pass,
        }
    }
}
