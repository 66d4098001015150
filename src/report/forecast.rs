//! What long work will cost, said before it starts.

use super::layout::{grouped, size};
use crate::analysis::count;
use crate::experiment::axis::rounded;
use crate::experiment::forecast::Forecast;

/// For so many `runs` of `each`, on `threads`. Work that is short and small gets none.
pub(crate) fn forecast(each: Forecast, runs: usize, threads: usize) -> Option<String> {
    let at_once = threads.min(runs).max(1);
    let seconds = each.seconds * runs.div_ceil(at_once) as f64;
    let bytes = each.bytes * at_once as f64;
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
            grouped(rounded(each.packet_hops * runs as f64, 2).round() as u64),
        )
    })
}
