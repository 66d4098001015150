//! A ramp's onsets and its curve, as a summary and as CSV.

use std::io::{self, Write};

use comfy_table::Table;

use super::fast;
use super::layout::{aligned, new_table, sanitized};
use super::numbers::{estimate, interval_cells, interval_labels, quantity};
use crate::analysis::count;
use crate::experiment::axis::SettingUnit;
use crate::experiment::ramp::{Ramp, Spread};
use crate::results::metrics::{self, MetricUnit};
use crate::units::number::significant;

/// The metric and the heading of each column.
const COLUMNS: [(&str, &str); 8] = [
    ("goodput_gbps", "Goodput"),
    ("tail_us", "Tail"),
    ("peak_queue_bytes", "Peak queue"),
    ("ecn_marks", "Marks"),
    ("pause_frames", "Pauses"),
    ("paused_share", "Paused"),
    ("drops", "Drops"),
    ("mark_to_pause_us", "Mark to pause"),
];

pub(crate) fn ramp(ramp: &Ramp) -> String {
    let (opening, onsets) = describe_onsets(ramp);
    let onsets = String::from_iter(onsets.iter().map(|(label, at)| format!("{label:<16}{at}\n")));
    let lines = format!("{opening}\n\n{onsets}\n{}", margins(ramp).join("\n"));
    format!(
        "{}\n\n{}\nGoodput and tail (p99) are those of `{}`.\n{}",
        lines.trim_end(),
        aligned(table(ramp)),
        ramp.workload,
        fast::runs(ramp.fast).map_or(String::new(), |sentence| sentence + "\n")
    )
}

/// A mean, with its range over the seeds if they differ.
fn with_range(spread: Spread, show: &dyn Fn(f64) -> String) -> String {
    match show(spread.min) == show(spread.max) {
        true => show(spread.mean),
        false => format!(
            "{} ({} to {} over the seeds)",
            show(spread.mean),
            show(spread.min),
            show(spread.max)
        ),
    }
}

/// A sentence on what was raised, and a label and a description for each onset.
pub(super) fn describe_onsets(ramp: &Ramp) -> (String, Vec<(&'static str, String)>) {
    let show = |number: f64| match ramp.unit {
        SettingUnit::Count => significant(number, 4).to_string(),
        SettingUnit::Bytes => quantity(MetricUnit::Bytes, number),
        _ => ramp.unit.write(significant(number, 3)),
    };
    let least = &ramp.curve[0].value;
    let most = &ramp.curve[ramp.curve.len() - 1].value;
    let opening = format!(
        "Raised {} from {least} to {most}, in {} on {}",
        sanitized(&ramp.key),
        count(ramp.runs, "run"),
        count(ramp.seeds.len(), "seed")
    );
    let mut lines = Vec::new();
    for (label, (name, onset)) in ["Queues build", "Marking starts", "PFC starts", "Loss starts"]
        .into_iter()
        .zip(&ramp.onsets)
    {
        let at = match (onset.status.as_str(), onset.spread) {
            ("from_the_start", Some(found)) => format!("already at {}", show(found.max)),
            ("on_some_seeds", Some(found)) => format!(
                "at {}, on {} of {} seeds",
                with_range(found, &show),
                onset.by_seed.iter().flatten().count(),
                ramp.seeds.len()
            ),
            (_, Some(found)) => format!("at {}", with_range(found, &show)),
            (_, None) => format!("not reached by {most}"),
        };
        lines.push((label, at));
        lines.extend(ramp.measured_onsets.as_ref().map(|onsets| {
            let at = match onsets.get(name).map_or((None, None), |onset| (onset.not_at, onset.at)) {
                (Some(not_at), Some(at)) => format!("at {}, and not at {}", show(at), show(not_at)),
                (None, Some(at)) => format!("already at {}", show(at)),
                (Some(not_at), None) => format!("not reached by {}", show(not_at)),
                (None, None) => "unknown, since no counter shows it".into(),
            };
            ("  in the lab", at)
        }));
    }
    (opening, lines)
}

/// Sentences on the distance between onsets, and between the first mark and the first pause.
pub(super) fn margins(ramp: &Ramp) -> Vec<String> {
    let mut lines = Vec::from_iter(ramp.margins.iter().map(|margin| {
        let [from, to] = [&margin.from, &margin.to].map(|onset| onset.replace("pfc", "PFC"));
        format!(
            "From {from} to {to}, the intensity is multiplied by {}",
            with_range(margin.ratio, &|ratio| format!("{ratio:.2}"))
        )
    }));
    lines.extend(
        match (ramp.mark_to_pause_us, ramp.onsets.get("pfc").and_then(|onset| onset.spread)) {
            (Some(lead), _) if lead.mean >= 0.0 => Some(format!(
                "Where PFC starts, the first mark comes {} before the first pause",
                quantity(MetricUnit::Microseconds, lead.mean)
            )),
            (Some(lead), _) => Some(format!(
                "Where PFC starts, the first pause comes {} BEFORE the first mark",
                quantity(MetricUnit::Microseconds, -lead.mean)
            )),
            (None, Some(_)) => {
                Some("Where PFC starts, nothing has been marked: PFC acts before ECN".into())
            }
            (None, None) => None,
        },
    );
    lines
}

pub(super) fn table(ramp: &Ramp) -> Table {
    let mut table = new_table(&[&["Intensity"], &COLUMNS.map(|column| column.1)[..]].concat());
    for level in &ramp.curve {
        let cell = |(key, _): &(&str, &str)| {
            let unit = metrics::unit(key);
            level.metrics.get(*key).map_or("-".into(), |&found| {
                if *key == "tail_us" { estimate(unit, found) } else { quantity(unit, found.mean) }
            })
        };
        let unfinished = if level.unfinished > 0 { " (unfinished)" } else { "" };
        table.add_row(
            [format!("{}{unfinished}", level.value)].into_iter().chain(COLUMNS.iter().map(cell)),
        );
    }
    table
}

pub(crate) fn ramp_csv(ramp: &Ramp, file: &mut dyn Write) -> io::Result<()> {
    let mut table = csv::Writer::from_writer(file);
    table.write_record(
        ["value", "intensity", "unfinished"]
            .map(String::from)
            .into_iter()
            .chain(COLUMNS.iter().flat_map(|(key, _)| interval_labels(key))),
    )?;
    for level in &ramp.curve {
        let first_cells =
            [level.value.clone(), level.intensity.to_string(), level.unfinished.to_string()];
        table.write_record(
            first_cells
                .into_iter()
                .chain(COLUMNS.iter().flat_map(|(key, _)| interval_cells(level.metrics.get(*key)))),
        )?;
    }
    table.flush()
}
