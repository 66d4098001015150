//! The estimate of time and memory that is printed before long work starts.

use super::numbers::{grouped, size};
use crate::analysis::count;
use crate::experiment::forecast::Forecast;
use crate::units::number::significant;

/// The estimate for `runs` runs on `threads` threads. `None` for work under 5 s and 1 GB.
pub(crate) fn forecast(per_run: Forecast, runs: usize, threads: usize) -> Option<String> {
    let at_once = threads.min(runs).max(1);
    let all = Forecast {
        packet_hops: per_run.packet_hops * runs as f64,
        seconds: per_run.seconds * runs.div_ceil(at_once) as f64,
        bytes: per_run.bytes * at_once as f64,
    };
    (runs > 0 && (all.seconds >= 5.0 || all.bytes >= 1e9))
        .then(|| format!("Estimate: {}.", cost(all, at_once)))
}

/// The time, memory and packet-hops of work, as part of a sentence.
pub(super) fn cost(Forecast { packet_hops, seconds, bytes }: Forecast, cores: usize) -> String {
    let time = match seconds {
        ..1.0 => "under 1 s".into(),
        ..120.0 => format!("about {} s", significant(seconds, 2)),
        ..7200.0 => format!("about {} min", significant(seconds / 60.0, 2)),
        _ => format!("about {} h", significant(seconds / 3600.0, 2)),
    };
    format!(
        "{time} on {} and {} of memory, for {} packet-hops",
        count(cores, "core"),
        size(significant(bytes, 2) as u64),
        grouped(significant(packet_hops, 2).round() as u64),
    )
}
