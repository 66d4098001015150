//! What is known of the knobs before any run: which belong together, and where good points lie.

use super::knobs::{GridPoint, SearchSpace};
use crate::experiment::axis::SettingUnit;

/// Eight packets of 4 KiB: about as many marks as it takes to slow the senders of a burst.
const MARKED_BYTES: f64 = 8.0 * 4096.0;
/// The usual ratio of Kmax to Kmin in vendors' guides.
const KMAX_OVER_KMIN: f64 = 4.0;

/// DCQCN with shallow cuts and a quick recovery, under which a mark costs a sender little.
const GENTLE_DCQCN: [(&str, f64); 3] =
    [("rpg_min_dec_fac", 90.0), ("rpg_time_reset", 50.0), ("rpg_ai_rate", 200.0)];

// The expected length scales. A RED curve acts mostly through its marking depth.
const DEPTH_LENGTH: f64 = 0.5;
const CURVE_LENGTH: f64 = 3.0;
const OTHER_LENGTH: f64 = 0.8;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Role {
    Kmin,
    Kmax,
    Pmax,
    /// A limit on the buffer. Its last value leaves ECN the most room before a pause or a drop.
    Limit,
    Other,
}

impl Role {
    fn of(label: &str) -> Self {
        let mut parts = label.rsplit('.');
        match (parts.next().unwrap_or_default(), parts.next().unwrap_or_default()) {
            ("kmin", "ecn") => Self::Kmin,
            ("kmax", "ecn") => Self::Kmax,
            ("pmax", "ecn") => Self::Pmax,
            ("alpha" | "xoff" | "headroom", "pfc") | ("alpha" | "limit", "egress") => Self::Limit,
            _ => Self::Other,
        }
    }
}

/// The part that each knob of a search space plays.
pub(super) struct Prior {
    roles: Vec<Role>,
    /// Each knob's values as numbers. A word is NaN.
    numbers: Vec<Vec<f64>>,
    /// For each knob, the first knob that is the same setting, in whichever tier.
    leaders: Vec<usize>,
    /// Each Kmin with its Kmax and Pmax, where those are knobs.
    curves: Vec<(usize, Option<usize>, Option<usize>)>,
    /// The knobs of [`GENTLE_DCQCN`], each with its value there.
    gentle: Vec<(usize, f64)>,
}

impl Prior {
    pub fn new(space: &SearchSpace) -> Self {
        let labels = Vec::from_iter(space.knobs.iter().map(|knob| knob.label()));
        let settings = Vec::from_iter(labels.iter().map(|label| label.rsplit(':').next()));
        let roles = Vec::from_iter(labels.iter().map(|label| Role::of(label)));
        let number = |value: &String| SettingUnit::read(value).map_or(f64::NAN, |read| read.0);
        let beside = |kmin: usize, name: &str| {
            let label = format!("{}{name}", labels[kmin].strip_suffix("kmin")?);
            labels.iter().position(|other| *other == label)
        };
        let kmins = (0..labels.len()).filter(|&knob| roles[knob] == Role::Kmin);
        let gentle = GENTLE_DCQCN.iter().filter_map(|&(name, value)| {
            Some((labels.iter().position(|label| label.ends_with(name))?, value))
        });
        Self {
            gentle: gentle.collect(),
            curves: kmins.map(|kmin| (kmin, beside(kmin, "kmax"), beside(kmin, "pmax"))).collect(),
            numbers: Vec::from_iter(
                space.knobs.iter().map(|knob| knob.values.iter().map(number).collect()),
            ),
            leaders: Vec::from_iter(
                settings.iter().filter_map(|own| settings.iter().position(|other| other == own)),
            ),
            roles,
        }
    }

    fn top(&self, knob: usize) -> usize {
        self.numbers[knob].len() - 1
    }

    /// The knobs of each RED curve of which all three values are searched.
    fn whole_curves(&self) -> impl Iterator<Item = [usize; 3]> {
        self.curves.iter().filter_map(|&(kmin, kmax, pmax)| Some([kmin, kmax?, pmax?]))
    }

    /// A point's coordinates for the model, each from 0 to about 1: its place on each ladder, and
    /// then the marking depth of each RED curve.
    pub fn position(&self, point: &GridPoint) -> Vec<f64> {
        let places = (0..point.len()).map(|knob| point[knob] as f64 / self.top(knob).max(1) as f64);
        let depths = self.whole_curves().map(|curve| {
            let depth = marking_depth(curve.map(|knob| self.numbers[knob][point[knob]]));
            // Shallow thresholds all act alike, so the scale is not logarithmic.
            let share = (depth / self.numbers[curve[1]][self.top(curve[1])]).sqrt();
            if share.is_finite() { share } else { 1.0 }
        });
        places.chain(depths).collect()
    }

    /// The length scale that is expected of each coordinate of a position.
    pub fn length_scales(&self) -> Vec<f64> {
        let mut lengths = vec![OTHER_LENGTH; self.roles.len()];
        for curve in self.whole_curves() {
            curve.into_iter().for_each(|knob| lengths[knob] = CURVE_LENGTH);
            lengths.push(DEPTH_LENGTH);
        }
        lengths
    }

    /// The index of the knob's value that is nearest to `number` by ratio, or else its last.
    fn nearest(&self, knob: usize, number: f64) -> usize {
        let ratios = self.numbers[knob].iter().map(|value| (value / number).ln().abs());
        let ratios = ratios.enumerate().filter(|(_, ratio)| ratio.is_finite());
        ratios.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(self.top(knob), |(index, _)| index)
    }

    /// The index on the ladder of `to` of the value that `point` has for the knob `from`.
    fn carried(&self, point: &GridPoint, from: usize, to: usize) -> usize {
        let bits = |knob: usize| self.numbers[knob].iter().map(|number| number.to_bits());
        if bits(from).eq(bits(to)) {
            point[from]
        } else {
            self.nearest(to, self.numbers[from][point[from]])
        }
    }

    /// Gives every tier the value that `point` has for `knob`.
    pub fn tie(&self, point: &mut GridPoint, knob: usize) {
        for other in (0..point.len()).filter(|&other| self.leaders[other] == self.leaders[knob]) {
            point[other] = self.carried(point, knob, other);
        }
    }

    /// `point` as an engineer would first try it: with every limit at its highest, Kmax in the
    /// usual ratio to Kmin, and all tiers alike.
    pub fn conventional(&self, mut point: GridPoint) -> GridPoint {
        for &(kmin, kmax, _) in &self.curves {
            if let Some(kmax) = kmax {
                point[kmax] = self.nearest(kmax, KMAX_OVER_KMIN * self.numbers[kmin][point[kmin]]);
            }
        }
        for knob in 0..point.len() {
            point[knob] = match self.roles[knob] {
                Role::Limit => self.top(knob),
                _ => self.carried(&point, self.leaders[knob], knob),
            };
        }
        point
    }

    /// `count` conventional points that are `start` with ever lower ECN thresholds, from the highest.
    pub fn threshold_ladder(&self, start: &GridPoint, count: usize) -> Vec<GridPoint> {
        let rung = |rung: usize| {
            let index = |knob: usize| match self.roles[knob] {
                Role::Kmin | Role::Kmax => self.top(knob) - self.top(knob) * rung / count,
                Role::Pmax => self.top(knob) / 2,
                Role::Limit | Role::Other => start[knob],
            };
            self.conventional((0..start.len()).map(index).collect())
        };
        (0..count).map(rung).collect()
    }

    /// `point`, and then the same with ever higher ECN thresholds. Kmax rises as little as it can.
    pub fn deeper<'a>(&'a self, point: &'a GridPoint) -> impl Iterator<Item = GridPoint> + 'a {
        let most = self.numbers.iter().map(Vec::len).max().unwrap_or(1);
        let steps = (0..most).flat_map(|kmin| (0..=kmin).map(move |kmax| (kmin, kmax)));
        steps.map(move |(kmin, kmax)| {
            let index = |knob: usize| match self.roles[knob] {
                Role::Kmin => (point[knob] + kmin).min(self.top(knob)),
                Role::Kmax => (point[knob] + kmax).min(self.top(knob)),
                _ => point[knob],
            };
            (0..point.len()).map(index).collect()
        })
    }

    /// `point` with gentle DCQCN, as far as that has knobs.
    pub fn with_gentle_dcqcn(&self, mut point: GridPoint) -> GridPoint {
        self.gentle.iter().for_each(|&(knob, value)| point[knob] = self.nearest(knob, value));
        point
    }

    /// `point` with every ECN threshold one step lower.
    pub fn shallower(&self, point: &GridPoint) -> GridPoint {
        let steps = self.roles.iter().map(|role| matches!(role, Role::Kmin | Role::Kmax));
        point.iter().zip(steps).map(|(index, step)| index.saturating_sub(step.into())).collect()
    }

    /// How far `point` is from high limits and like tiers, in lengths of a ladder. Tiers differ
    /// for good reasons more often, so that counts half.
    pub fn distance_from_usual(&self, point: &GridPoint) -> f64 {
        let of_knob = |knob: usize| {
            let (usual, weight) = match self.roles[knob] {
                Role::Limit => (self.top(knob), 1.0),
                _ => (self.carried(point, self.leaders[knob], knob), 0.5),
            };
            weight * point[knob].abs_diff(usual) as f64 / self.top(knob).max(1) as f64
        };
        (0..point.len()).map(of_knob).sum()
    }
}

/// How deep a growing queue is when a RED curve has marked [`MARKED_BYTES`] of it. The marks are
/// the integral of the probability, which rises linearly from Kmin.
fn marking_depth([kmin, kmax, pmax]: [f64; 3]) -> f64 {
    (kmin + (2.0 * MARKED_BYTES * (kmax - kmin).max(0.0) / pmax).sqrt()).min(kmax)
}
