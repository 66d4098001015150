//! Arithmetic on spans of time.

use crate::units::Time;

/// A start and an end.
pub(super) type TimeSpan = (Time, Time);

pub(super) fn overlap(a: TimeSpan, b: TimeSpan) -> Time {
    a.1.min(b.1).saturating_sub(a.0.max(b.0))
}

/// The part of `amount`, which is spread evenly over `whole`, that falls in `part`.
pub(super) fn prorated(amount: f64, whole: TimeSpan, part: TimeSpan) -> f64 {
    amount * overlap(whole, part).as_ps() as f64 / (whole.1 - whole.0).as_ps().max(1) as f64
}

/// The union of `spans`, in order.
pub(super) fn merged(spans: impl Iterator<Item = TimeSpan>) -> Vec<TimeSpan> {
    let mut spans = Vec::from_iter(spans);
    spans.sort_unstable();
    spans.dedup_by(|next, last| {
        next.0 <= last.1 && {
            last.1 = last.1.max(next.1);
            true
        }
    });
    spans
}

pub(super) fn total(spans: &[TimeSpan]) -> Time {
    spans.iter().fold(Time::ZERO, |sum, span| sum + (span.1 - span.0))
}
