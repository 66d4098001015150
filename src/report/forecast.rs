//! The estimate of time and memory that is printed before long work starts.

use super::numbers::{grouped, size};
use crate::analysis::count;
use crate::experiment::axis::rounded;
use crate::experiment::forecast::Forecast;

/// The estimate for `runs` runs on `threads` threads. `None` for work under 5 s and 1 GB.
pub(crate) fn forecast(per_run: Forecast, runs: usize, threads: usize) -> Option<String> {
    let at_once = threads.min(runs).max(1);
    let seconds = per_run.seconds * runs.div_ceil(at_once) as f64;
    let bytes = per_run.bytes * at_once as f64;
    let time = match seconds {
        ..120.0 => format!("{} s", rounded(seconds, 2)),
        ..7200.0 => format!("{} min", rounded(seconds / 60.0, 2)),
        _ => format!("{} h", rounded(seconds / 3600.0, 2)),
    };
    (runs > 0 && (seconds >= 5.0 || bytes >= 1e9)).then(|| {
        format!(
            "Estimate: about {time} on {} and {} of memory, for {} packet-hops.",
            count(at_once, "core"),
            size(rounded(bytes, 2) as u64),
            grouped(rounded(per_run.packet_hops * runs as f64, 2).round() as u64),
        )
    })
}
