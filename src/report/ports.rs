//! Measured ports: telemetry's sums and rates, and their differences from a simulation.

use comfy_table::Table;

use super::layout::{MAX_LISTED, aligned, new_table, omitted, sanitized, wrapped};
use super::numbers::{grouped, quantity};
use crate::analysis::count;
use crate::analysis::ports::{Difference, JoinAccount, PortDifferences};
use crate::results::metrics::MetricUnit;
use crate::results::signals::Signal;
use crate::results::telemetry::Telemetry;

pub(super) fn amount(signal: Signal, value: f64) -> String {
    let unit = match signal.key().rsplit('_').next() {
        Some("bytes") => MetricUnit::Bytes,
        Some("us") => MetricUnit::Microseconds,
        _ => MetricUnit::Count,
    };
    quantity(unit, value)
}

/// A count in a second, as a rate of bits or a share of the time where that is usual.
pub(super) fn per_second(signal: Signal, value: f64) -> String {
    match signal.key().rsplit('_').next() {
        Some("bytes") => quantity(MetricUnit::Gbps, 8e-9 * value),
        Some("us") => quantity(MetricUnit::Share, 1e-6 * value),
        _ => quantity(MetricUnit::Count, value) + "/s",
    }
}

/// Seconds since 1970, in UTC. Scrapes without times count from 0.
pub(super) fn clock_time(seconds: f64) -> String {
    match jiff::Timestamp::from_second(seconds as i64) {
        Ok(time) if seconds > 1e8 => time.to_string(),
        _ => format!("{seconds} s"),
    }
}

pub(super) fn telemetry_headline(telemetry: &Telemetry, ports: usize) -> String {
    let span = telemetry.start_s.zip(telemetry.end_s);
    format!(
        "Measured {} samples of {} series on {}{}.",
        grouped(telemetry.samples),
        grouped(telemetry.series as u64),
        count(ports, "port"),
        span.map_or(String::new(), |(start, end)| format!(
            ", from {} to {}",
            clock_time(start),
            clock_time(end)
        ))
    )
}

/// Each signal's sum, and the port that has most of it in a second.
pub(super) fn telemetry_table(telemetry: &Telemetry) -> Table {
    let mut table = new_table(&["Signal", "Sum", "Highest mean rate", "At"]);
    for (&signal, &sum) in &telemetry.sums {
        let rates =
            telemetry.rates.iter().filter_map(|(port, own)| Some((port, *own.get(&signal)?)));
        let highest = rates.filter(|it| it.1 > 0.0).max_by(|a, b| a.1.total_cmp(&b.1));
        let highest = highest.map(|(port, rate)| [per_second(signal, rate), sanitized(port)]);
        table.add_row(
            [signal.words().into(), amount(signal, sum)]
                .into_iter()
                .chain(highest.into_iter().flatten()),
        );
    }
    table
}

pub(super) fn method(joined: &JoinAccount, seeds: usize) -> String {
    format!(
        "{} of the scenario's {} ports were measured. Counts are of those, and are scaled to the traffic of one simulated run, so only their ratios matter. Simulated values are the mean and the range of {}.",
        joined.measured,
        joined.ports,
        count(seeds, "seed")
    )
}

fn cells(difference: &Difference) -> [String; 3] {
    let amount = |value| amount(difference.signal, value);
    let [least, most] = difference.range.map(amount);
    [amount(difference.measured), amount(difference.simulated), format!("{least} to {most}")]
}

pub(super) fn sums_table(differences: &PortDifferences) -> Table {
    let mut table = new_table(&["All measured ports", "Measured", "Simulated", "Range"]);
    let row = |sum: &Difference| [sum.signal.words().into()].into_iter().chain(cells(sum));
    table.add_rows(differences.sums.iter().map(row));
    table
}

pub(super) fn ports_table(differences: &PortDifferences, rows: usize) -> Table {
    let mut table =
        new_table(&["The ports that differ most", "In", "Measured", "Simulated", "Range"]);
    for port in differences.ports.iter().take(rows) {
        let names =
            [sanitized(port.port.as_deref().unwrap_or_default()), port.signal.words().into()];
        table.add_row(names.into_iter().chain(cells(port)));
    }
    table
}

pub(super) fn sections(
    differences: &PortDifferences,
    joined: &JoinAccount,
    seeds: usize,
) -> Vec<String> {
    let mut sections = vec![aligned(sums_table(differences))];
    if !differences.ports.is_empty() {
        let more = omitted(differences.ports.len(), MAX_LISTED, "ports");
        sections.push(
            Vec::from_iter([aligned(ports_table(differences, MAX_LISTED))].into_iter().chain(more))
                .join("\n"),
        );
    }
    sections.push(wrapped(&method(joined, seeds)));
    sections
}
