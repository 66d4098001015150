//! Throughputs in the units of the results.

use crate::units::Time;

/// In Gb/s.
pub(super) fn gbps(bytes: u64, time: Time) -> f64 {
    bytes as f64 * 8000.0 / time.as_ps().max(1) as f64
}

/// In GB/s. One byte a picosecond is 1000 GB/s.
pub(super) fn gbytes_s(bytes: u64, time: Time) -> f64 {
    bytes as f64 * 1000.0 / time.as_ps().max(1) as f64
}

pub(super) fn four_places(value: f64) -> f64 {
    (value * 1e4).round() / 1e4
}
