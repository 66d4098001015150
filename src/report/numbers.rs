//! Numbers with their units and intervals, as the summaries and CSV tables print them.

use super::layout::metric_label;
use crate::analysis::statistics::Estimate;
use crate::experiment::contrast::Contrast;
use crate::results::metrics::{self, MetricUnit};
use crate::units::number::significant;
use crate::units::{Bytes, Time};

pub(super) fn size(bytes: u64) -> String {
    Bytes::new(bytes).rounded()
}

/// A count with thousands separators.
pub(super) fn grouped(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}

/// A value rounded for reading, in a multiple of its unit that suits its size.
pub(super) fn quantity(unit: MetricUnit, value: f64) -> String {
    let sign = if value < 0.0 { "-" } else { "" };
    let text = match (unit, value.abs()) {
        (_, 0.0) => "0".into(),
        (MetricUnit::Microseconds, us) => Time::rounded(us),
        (MetricUnit::Bytes, bytes) => size(bytes.round() as u64),
        (MetricUnit::Share, share) => format!("{}%", significant(100.0 * share, 3)),
        (MetricUnit::Gbps, rate) if rate < 1.0 => format!("{} Mb/s", significant(1000.0 * rate, 3)),
        (MetricUnit::Gbps, rate) => format!("{rate:.2} Gb/s"),
        (MetricUnit::GbytesPerSecond, rate) if rate < 0.1 => {
            format!("{} MB/s", significant(1000.0 * rate, 3))
        }
        (MetricUnit::GbytesPerSecond, rate) => format!("{rate:.2} GB/s"),
        (MetricUnit::Ratio | MetricUnit::Count, count) if count >= 100.0 => {
            grouped(count.round() as u64)
        }
        (MetricUnit::Ratio | MetricUnit::Count, other) => significant(other, 3).to_string(),
    };
    format!("{sign}{text}")
}

/// A mean with the half-width of its interval: `1.2 ms ± 30 us`.
pub(super) fn estimate(unit: MetricUnit, estimate: Estimate) -> String {
    let half_width =
        estimate.high.map(|high| high - estimate.mean).filter(|&half_width| half_width > 0.0);
    quantity(unit, estimate.mean)
        + &half_width
            .map_or(String::new(), |half_width| format!(" ± {}", quantity(unit, half_width)))
}

/// A metric's label, its means before and after a change, their difference, and that in percent.
pub(super) fn contrast_cells(contrast: &Contrast) -> [String; 5] {
    let Contrast { metric, before, after, difference } = contrast;
    let unit = metrics::unit(metric);
    let relative = if before.mean == 0.0 {
        String::new()
    } else {
        format!("{:+.1}%", 100.0 * difference.mean / before.mean)
    };
    let sign = if difference.mean > 0.0 { "+" } else { "" };
    [
        metric_label(metric).into(),
        quantity(unit, before.mean),
        quantity(unit, after.mean),
        format!("{sign}{}", estimate(unit, *difference)),
        relative,
    ]
}

/// The headings of a mean and its interval in a CSV file.
pub(super) fn interval_labels(name: &str) -> [String; 3] {
    ["", "_low", "_high"].map(|suffix| format!("{name}{suffix}"))
}

/// The cells under [`interval_labels`].
pub(super) fn interval_cells(estimate: Option<&Estimate>) -> [String; 3] {
    let numbers = estimate.map_or([None; 3], |each| [Some(each.mean), each.low, each.high]);
    numbers.map(|number| number.map_or(String::new(), |number| significant(number, 10).to_string()))
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}
