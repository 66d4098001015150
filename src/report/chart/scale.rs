//! An axis's range and ticks.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

use super::{Axis, Spacing};
use crate::experiment::axis::rounded;

#[derive(Debug, Clone)]
pub(super) struct Scale {
    low: f64,
    high: f64,
    is_log: bool,
    pub ticks: Vec<(f64, String)>,
    pub label: String,
}

impl Scale {
    /// With about `count` ticks, for marks at `values`.
    pub fn new(
        axis: &Axis,
        values: impl Iterator<Item = f64>,
        count: usize,
        is_vertical: bool,
    ) -> Self {
        let (label, key, spacing) = match axis {
            Axis::Quantity { label, key, spacing } => (label, key, *spacing),
            Axis::Hidden => {
                return Self {
                    low: 0.0,
                    high: 1.0,
                    is_log: false,
                    ticks: Vec::new(),
                    label: String::new(),
                };
            }
            Axis::Names { label, names } => {
                let first = -0.5;
                let last = names.len().max(1) as f64 - 0.5;
                let (low, high) = if is_vertical { (last, first) } else { (first, last) };
                let ticks = (0..)
                    .map(f64::from)
                    .zip(names.iter().cloned())
                    .step_by(if is_vertical { 1 } else { names.len().div_ceil(12).max(1) });
                return Self {
                    low,
                    high,
                    is_log: false,
                    ticks: ticks.collect(),
                    label: label.clone(),
                };
            }
        };
        let finite = values.filter(|value| value.is_finite());
        let (least, most) =
            finite
                .fold(None, |ends: Option<(f64, f64)>, value| {
                    Some(ends.map_or((value, value), |(least, most)| {
                        (least.min(value), most.max(value))
                    }))
                })
                .unwrap_or((0.0, 1.0));
        let is_log = spacing == Spacing::Wide && least > 0.0 && most > 30.0 * least;
        let margin = if most > least {
            0.06 * (most - least)
        } else {
            (0.05 * most.abs()).max(f64::from(most == 0.0))
        };
        let (low, high) = match spacing {
            _ if is_log => (least / 1.3, most * 1.3),
            Spacing::UpTo(high) => (0.0, high.max(1e-9)),
            Spacing::Tight => (least - margin, most + margin),
            _ => (least.min(0.0), if most > 0.0 { 1.06 * most } else { 1.0 }),
        };
        let places = if is_log { decades(low, high, count) } else { even(low, high, count) };
        // One unit serves a linear axis, so that its ticks can be compared at a glance.
        let tick = |value: f64| {
            (value, written(key, value, if is_log { value } else { high.abs().max(low.abs()) }))
        };
        let is_signed = least < 0.0;
        Self {
            low,
            high,
            is_log,
            ticks: places
                .into_iter()
                .filter(|&place| is_signed || place >= 0.0)
                .map(tick)
                .collect(),
            label: label.clone(),
        }
    }
}

fn even(low: f64, high: f64, count: usize) -> Vec<f64> {
    let rough = (high - low) / count as f64;
    let power = 10f64.powf(rough.log10().floor());
    let step = [1.0, 2.0, 5.0]
        .map(|lead| lead * power)
        .into_iter()
        .find(|&step| step >= rough)
        .unwrap_or(10.0 * power);
    ((low / step).ceil() as i64..=(high / step + 1e-9).floor() as i64)
        .take(2 * count)
        .map(|index| index as f64 * step)
        .collect()
}

fn decades(low: f64, high: f64, count: usize) -> Vec<f64> {
    let powers = low.log10().floor() as i32..=high.log10().ceil() as i32;
    let with = |leads: &[f64]| {
        Vec::from_iter(
            powers
                .clone()
                .flat_map(|power| leads.iter().map(move |lead| lead * 10f64.powi(power)))
                .filter(|place| (low..=high).contains(place)),
        )
    };
    [with(&[1.0, 2.0, 5.0]), with(&[1.0, 3.0])]
        .into_iter()
        .find(|places| places.len() <= count + 1)
        .unwrap_or_else(|| {
            let all = with(&[1.0]);
            all.iter().copied().step_by(all.len().div_ceil(count + 1).max(1)).collect()
        })
}

/// In the multiple of the key's unit that suits `size`.
fn written(key: &str, value: f64, size: f64) -> String {
    let has = |suffix| key.rsplit('.').take(2).any(|part| part.ends_with(suffix));
    let units: &[(f64, &str)] = match () {
        () if has("_us") => &[(1e-3, " ns"), (1.0, " us"), (1e3, " ms"), (1e6, " s")],
        () if has("_bytes") => &[(1.0, " B"), (1e3, " KB"), (1e6, " MB"), (1e9, " GB")],
        () if has("_gbps") => &[(1e-3, " Mb/s"), (1.0, " Gb/s")],
        () if has("_gbytes_s") => &[(1e-3, " MB/s"), (1.0, " GB/s")],
        () if has("_share") => &[(0.01, "%")],
        () if size < 1e4 => &[(1.0, "")],
        () => &[(1.0, ""), (1e3, "k"), (1e6, "M"), (1e9, "G")],
    };
    let (factor, unit) = units.iter().rfind(|(factor, _)| size >= *factor).unwrap_or(&units[0]);
    if value == 0.0 { "0".into() } else { format!("{}{unit}", rounded(value / factor, 7)) }
}

impl Ranged for Scale {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (from, to): (i32, i32)) -> i32 {
        let [low, high, value] = [self.low, self.high, *value]
            .map(|each| if self.is_log { each.max(f64::MIN_POSITIVE).ln() } else { each });
        from + (((value - low) / (high - low)).clamp(0.0, 1.0) * f64::from(to - from)).round()
            as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        self.ticks
            .iter()
            .filter(|_| !hint.weight().allow_light_points())
            .map(|tick| tick.0)
            .collect()
    }

    fn range(&self) -> Range<f64> {
        self.low..self.high
    }
}

impl ValueFormatter<f64> for Scale {
    fn format_ext(&self, value: &f64) -> String {
        self.ticks
            .iter()
            .find(|tick| tick.0 == *value)
            .map_or(String::new(), |tick| super::svg::fitted(&tick.1, super::svg::LONGEST_TICK))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_carry_their_unit() {
        let ticks = |key, spacing, values: [f64; 2]| {
            Vec::from_iter(
                Scale::new(&Axis::new("", key, spacing), values.into_iter(), 4, true)
                    .ticks
                    .into_iter()
                    .map(|tick| tick.1),
            )
        };
        assert_eq!(
            ticks("tail_us", Spacing::FromZero, [900.0, 1500.0]),
            ["0", "0.5 ms", "1 ms", "1.5 ms"]
        );
        assert_eq!(
            ticks("size_bytes", Spacing::Wide, [90.0, 2e5]),
            ["100 B", "1 KB", "10 KB", "100 KB"]
        );
        assert_eq!(ticks("_share", Spacing::Tight, [-0.1, 0.2]), ["-10%", "0", "10%", "20%"]);
    }
}
