//! Numbers with all their digits, as tooltips give them.

use crate::analysis::statistics::Estimate;
use crate::report::numbers::grouped;
use crate::results::metrics::MetricUnit;

/// A value to six decimals, in `unit` itself and not in a multiple of it.
pub(super) fn exact(unit: MetricUnit, value: f64) -> String {
    let suffix = match unit {
        MetricUnit::Microseconds => " us",
        MetricUnit::Bytes => " B",
        MetricUnit::Gbps => " Gb/s",
        MetricUnit::GbytesPerSecond => " GB/s",
        MetricUnit::Share => "%",
        MetricUnit::Ratio | MetricUnit::Count => "",
    };
    let digits =
        format!("{:.6}", value.abs() * if unit == MetricUnit::Share { 100.0 } else { 1.0 });
    let (whole, fraction) = digits.split_once('.').unwrap_or_default();
    let fraction = format!(".{fraction}");
    format!(
        "{}{}{}{suffix}",
        if value < 0.0 { "-" } else { "" },
        grouped(whole.parse().unwrap_or(0)),
        fraction.trim_end_matches('0').trim_end_matches('.')
    )
}

/// A mean and the ends of its interval.
pub(super) fn exact_estimate(unit: MetricUnit, estimate: Estimate) -> String {
    let ends = estimate.low.zip(estimate.high).filter(|(low, high)| low < high);
    exact(unit, estimate.mean)
        + &ends.map_or(String::new(), |(low, high)| {
            format!(" ({} to {})", exact(unit, low), exact(unit, high))
        })
}
