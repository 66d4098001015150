//! An axis's range and ticks.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

use super::model::{AxisRange, ChartAxis};
use super::text::truncated;
use crate::results::metrics::MetricUnit;
use crate::units::number::significant;

/// The most characters in a tick's label.
pub(super) const MAX_TICK_LENGTH: usize = 44;

/// An axis fitted to its data. It is the only coordinate type that plotters is instantiated with.
#[derive(Clone)]
pub(super) struct Scale {
    low: f64,
    high: f64,
    is_log: bool,
    /// Each tick's position and label.
    pub ticks: Vec<(f64, String)>,
    pub label: String,
}

impl Scale {
    /// A scale with about `count` ticks, for data at `values`.
    pub fn new(axis: &ChartAxis, values: &[f64], count: usize, is_vertical: bool) -> Self {
        match axis {
            ChartAxis::Numeric { label, unit, range } => {
                Self::numeric(label, *unit, *range, values, count)
            }
            ChartAxis::Categories { label, names } => Self::categorical(label, names, is_vertical),
            ChartAxis::Hidden => {
                Self { low: 0.0, high: 1.0, is_log: false, ticks: Vec::new(), label: String::new() }
            }
        }
    }

    fn categorical(label: &str, names: &[String], is_vertical: bool) -> Self {
        let first = -0.5;
        let last = names.len().max(1) as f64 - 0.5;
        let (low, high) = if is_vertical { (last, first) } else { (first, last) };
        let ticks = (0..).map(f64::from).zip(names.iter().cloned()).step_by(if is_vertical {
            1
        } else {
            names.len().div_ceil(12).max(1)
        });
        Self { low, high, is_log: false, ticks: ticks.collect(), label: label.into() }
    }

    fn numeric(
        label: &str,
        unit: MetricUnit,
        range: AxisRange,
        values: &[f64],
        count: usize,
    ) -> Self {
        let finite = || values.iter().copied().filter(|value| value.is_finite());
        let least = finite().reduce(f64::min).unwrap_or(0.0);
        let most = finite().reduce(f64::max).unwrap_or(1.0);
        let is_log = range == AxisRange::LogIfWide && least > 0.0 && most > 30.0 * least;
        let margin = if most > least {
            0.06 * (most - least)
        } else {
            (0.05 * most.abs()).max(f64::from(most == 0.0))
        };
        let (low, high) = match range {
            _ if is_log => (least / 1.3, most * 1.3),
            AxisRange::UpTo(high) => (0.0, high.max(1e-9)),
            AxisRange::Tight => (least - margin, most + margin),
            _ => (least.min(0.0), if most > 0.0 { 1.06 * most } else { 1.0 }),
        };
        let positions =
            if is_log { log_ticks(low, high, count) } else { linear_ticks(low, high, count) };
        // One unit serves a linear axis, so that its ticks can be compared at a glance.
        let tick = |value: f64| {
            (value, tick_label(unit, value, if is_log { value } else { high.abs().max(low.abs()) }))
        };
        let is_signed = least < 0.0;
        let ticks =
            positions.into_iter().filter(|&position| is_signed || position >= 0.0).map(tick);
        Self { low, high, is_log, ticks: ticks.collect(), label: label.into() }
    }
}

/// About `count` ticks, spaced by 1, 2 or 5 times a power of ten.
fn linear_ticks(low: f64, high: f64, count: usize) -> Vec<f64> {
    let rough = (high - low) / count as f64;
    let power = 10f64.powf(rough.log10().floor());
    let step = [1.0, 2.0, 5.0]
        .map(|mantissa| mantissa * power)
        .into_iter()
        .find(|&step| step >= rough)
        .unwrap_or(10.0 * power);
    ((low / step).ceil() as i64..=(high / step + 1e-9).floor() as i64)
        .take(2 * count)
        .map(|index| index as f64 * step)
        .collect()
}

/// At most `count` + 1 ticks, at round multiples of powers of ten.
fn log_ticks(low: f64, high: f64, count: usize) -> Vec<f64> {
    let powers = low.log10().floor() as i32..=high.log10().ceil() as i32;
    let with = |mantissas: &[f64]| {
        Vec::from_iter(
            powers
                .clone()
                .flat_map(|power| {
                    mantissas.iter().map(move |mantissa| mantissa * 10f64.powi(power))
                })
                .filter(|position| (low..=high).contains(position)),
        )
    };
    [with(&[1.0, 2.0, 5.0]), with(&[1.0, 3.0])]
        .into_iter()
        .find(|positions| positions.len() <= count + 1)
        .unwrap_or_else(|| {
            let all = with(&[1.0]);
            all.iter().copied().step_by(all.len().div_ceil(count + 1).max(1)).collect()
        })
}

/// `value` in the multiple of `unit` that suits `magnitude`.
fn tick_label(unit: MetricUnit, value: f64, magnitude: f64) -> String {
    let multiples: &[(f64, &str)] = match unit {
        MetricUnit::Microseconds => &[(1e-3, " ns"), (1.0, " us"), (1e3, " ms"), (1e6, " s")],
        MetricUnit::Bytes => &[(1.0, " B"), (1e3, " KB"), (1e6, " MB"), (1e9, " GB")],
        MetricUnit::Gbps => &[(1e-3, " Mb/s"), (1.0, " Gb/s")],
        MetricUnit::GbytesPerSecond => &[(1e-3, " MB/s"), (1.0, " GB/s")],
        MetricUnit::Share => &[(0.01, "%")],
        MetricUnit::Ratio | MetricUnit::Count if magnitude < 1e4 => &[(1.0, "")],
        MetricUnit::Ratio | MetricUnit::Count => &[(1.0, ""), (1e3, "k"), (1e6, "M"), (1e9, "G")],
    };
    let (factor, suffix) =
        multiples.iter().rfind(|(factor, _)| magnitude >= *factor).unwrap_or(&multiples[0]);
    if value == 0.0 { "0".into() } else { format!("{}{suffix}", significant(value / factor, 7)) }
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
            .map_or(String::new(), |tick| truncated(&tick.1, MAX_TICK_LENGTH))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_carry_their_unit() {
        let ticks = |unit, range, values: [f64; 2]| {
            Vec::from_iter(
                Scale::new(&ChartAxis::new("", unit, range), &values, 4, true)
                    .ticks
                    .into_iter()
                    .map(|tick| tick.1),
            )
        };
        assert_eq!(
            ticks(MetricUnit::Microseconds, AxisRange::FromZero, [900.0, 1500.0]),
            ["0", "0.5 ms", "1 ms", "1.5 ms"]
        );
        assert_eq!(
            ticks(MetricUnit::Bytes, AxisRange::LogIfWide, [90.0, 2e5]),
            ["100 B", "1 KB", "10 KB", "100 KB"]
        );
        assert_eq!(
            ticks(MetricUnit::Share, AxisRange::Tight, [-0.1, 0.2]),
            ["-10%", "0", "10%", "20%"]
        );
    }
}
