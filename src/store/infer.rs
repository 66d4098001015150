//! Recognises rocelab's files by their contents, where a folder has no record of them: release 1
//! kept none, and `cp DIR/*` leaves it behind.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use super::json::compact_json_text;
use super::kind::OutputKind;
use super::names;
use super::read::{list_names, read_own};
use super::record::{Output, Record};
use crate::results::measured::REPLAY;

/// A file that is this much newer than its folder's outcome has been edited since.
const MAX_WRITING_TIME: Duration = Duration::from_secs(10);

/// The record of `folder`, with what can be inferred added, for a command that writes `wanted`.
pub(super) fn record(folder: &Path, wanted: OutputKind) -> Record {
    let mut record = Record::read(folder);
    let mut inferred = Vec::new();
    if !record.outputs.iter().any(|output| output.kind.is_outcome()) {
        inferred = outcomes(folder);
        // Release 1 let commands share a folder, and each of them can still be run again in it.
        if inferred.iter().any(|output| output.kind == wanted) {
            inferred.retain(|output| output.kind == wanted);
        }
    }
    for mut output in inferred.into_iter().chain(import(folder)).chain(progress(folder)) {
        output.files.retain(|name, _| record.owner(name).is_none());
        if !output.files.is_empty() {
            record.outputs.push(Output { is_inferred: true, ..output });
        }
    }
    record
}

fn outcomes(folder: &Path) -> Vec<Output> {
    let read = |name| read_own::<Value>(&folder.join(name)).unwrap_or_default();
    let has = |name, key| {
        let value = read(name);
        value["format"].is_u64() && value[key].is_array()
    };
    let measured = read(names::RESULT)["measured"]["source"].as_str().map(|source| match source {
        REPLAY => OutputKind::Replay,
        _ => OutputKind::Measurement,
    });
    let provenance = read(names::PROVENANCE);
    let reported = provenance["outcome"].as_str().and_then(OutputKind::with_outcome);
    let reported = reported.filter(|&kind| kind != OutputKind::Run || measured.is_none());
    let mut found = Vec::from_iter(reported.map(|kind| outcome(folder, kind, &provenance)));
    let unreported = [
        measured,
        has(names::FIT, "values").then_some(OutputKind::Fit),
        has(names::CHECK, "findings").then_some(OutputKind::Check),
    ];
    found.extend(unreported.into_iter().flatten().map(|kind| outcome(folder, kind, &Value::Null)));
    if reported != Some(OutputKind::Sweep) && has(names::SWEEP_PLAN, "axes") {
        found.push(with_files(folder, OutputKind::Sweep, [names::SWEEP_PLAN, names::SWEEP_RUNS]));
    }
    let patches = ["change.json", "rollback.json"];
    let is_patch = |name| {
        read(name).as_array().is_some_and(|steps| steps.iter().all(|step| step["op"].is_string()))
    };
    if patches.into_iter().all(is_patch) {
        let names = patches.into_iter().filter(|name| !is_newer(folder, name, patches[1]));
        let subject = vec!["sonic".into()];
        found.push(Output { subject, ..with_files(folder, OutputKind::Export, names) });
    }
    found
}

/// The files in `folder` that have the names of `kind`, and look as they did when written.
fn outcome(folder: &Path, kind: OutputKind, provenance: &Value) -> Output {
    let last = if kind.has_report() { names::PROVENANCE } else { kind.outcome_file() };
    let is_further = |name: &String| match kind {
        OutputKind::Calibration => name.starts_with("calibrated") && name.ends_with(".json"),
        OutputKind::Measurement => name == names::SCENARIO,
        OutputKind::Explanation => [names::EXPLAINED_SCENARIO, names::TIMELINE].contains(&&**name),
        OutputKind::Run if names::OPTIONAL_TABLES.contains(&name.as_str()) => {
            provenance["rows"][name].is_u64()
        }
        OutputKind::Run => is_signed(&folder.join(name)) && name.ends_with(".pcap"),
        _ => false,
    };
    let mut data = Vec::from_iter(list_names(folder, "").into_iter().filter(is_further));
    data.extend(kind.data_files().iter().chain([&last]).map(|name| name.to_string()));
    data.extend(repeat_tables(folder).into_iter().filter(|_| kind == OutputKind::Replay));
    data.retain(|name| match name.as_str() {
        names::PROGRESS => false,
        names::SWEEP_PLAN | names::SWEEP_RUNS => true,
        _ => {
            !is_newer(folder, name, last)
                && is_as_written(&folder.join(name), provenance["rows"][name].as_u64())
        }
    });
    if kind.has_report() {
        let report = kind.report_files().iter().map(|name| name.to_string());
        let report = report.chain(list_names(folder, names::CHARTS));
        data.extend(report.filter(|name| is_signed(&folder.join(name))));
    }
    with_files(folder, kind, data.iter().map(String::as_str))
}

/// Imported settings or wiring, whose `import.json` names the files that were read.
fn import(folder: &Path) -> Option<Output> {
    let account = read_own::<Value>(&folder.join(names::IMPORT)).ok()?;
    let entries = account["understood"].as_array()?.iter();
    let inputs = BTreeSet::from_iter(entries.filter_map(|entry| entry["file"].as_str()));
    let names = [names::IMPORT, names::SETTINGS, names::TOPOLOGY].into_iter().filter(|name| {
        !is_newer(folder, name, names::IMPORT) && is_as_written(&folder.join(name), None)
    });
    let subject = inputs.into_iter().map(|file| input_name(file.as_ref())).collect();
    Some(Output { subject, ..with_files(folder, OutputKind::Import, names) })
}

/// An input as an import's subject names it.
pub(super) fn input_name(file: &Path) -> String {
    file.strip_prefix(".").unwrap_or(file).display().to_string()
}

/// The runs of an unfinished calibration or evaluation, whose first line says which.
fn progress(folder: &Path) -> Option<Output> {
    let mut line = String::new();
    BufReader::new(File::open(folder.join(names::PROGRESS)).ok()?).read_line(&mut line).ok()?;
    let kind = serde_json::from_value(serde_json::from_str::<Value>(&line).ok()?["kind"].take());
    Some(with_files(folder, kind.ok()?, [names::PROGRESS]))
}

/// The tables of a replay's repeats that are in `folder`.
pub(super) fn repeat_tables(folder: &Path) -> Vec<String> {
    let repeats = list_names(folder, names::REPEATS).into_iter();
    let tables = repeats.flat_map(|repeat| list_names(folder, &repeat));
    tables.filter(|name| names::MEASURED_TABLES.iter().any(|end| name.ends_with(end))).collect()
}

fn with_files<'a>(
    folder: &Path,
    kind: OutputKind,
    names: impl IntoIterator<Item = &'a str>,
) -> Output {
    let mut output = Output::new(kind);
    for name in names.into_iter().filter(|name| folder.join(name).is_file()) {
        output.add(folder, name);
    }
    output
}

fn is_newer(folder: &Path, name: &str, than: &str) -> bool {
    let modified = |name| folder.join(name).metadata().and_then(|file| file.modified()).ok();
    modified(name).zip(modified(than)).is_some_and(|(own, other)| own > other + MAX_WRITING_TIME)
}

/// Whether a JSON file has rocelab's layout, and a table the `rows` that its provenance gives.
fn is_as_written(file: &Path, rows: Option<u64>) -> bool {
    match file.extension().and_then(|extension| extension.to_str()) {
        Some("json") => std::fs::read_to_string(file).is_ok_and(|text| {
            serde_json::from_str::<Value>(&text).is_ok_and(|value| {
                text == format!("{value:#}\n") || text == compact_json_text(&value)
            })
        }),
        Some("csv") => rows.is_none_or(|rows| {
            csv::Reader::from_path(file).is_ok_and(|table| {
                table.into_byte_records().try_fold(0, |count, row| row.map(|_| count + 1)).ok()
                    == Some(rows)
            })
        }),
        _ => is_signed(file),
    }
}

/// Whether `file` is a report, a chart or a capture that shows that rocelab made it.
pub(super) fn is_signed(file: &Path) -> bool {
    let mut start = Vec::new();
    let _ = File::open(file).and_then(|file| file.take(4096).read_to_end(&mut start));
    let text = String::from_utf8_lossy(&start);
    match file.extension().and_then(|extension| extension.to_str()) {
        // A real capture's first frame is stamped with the date, and a simulated one's near zero.
        Some("pcap") => {
            start.starts_with(&0xa1b2_3c4d_u32.to_le_bytes())
                && start.get(27).is_none_or(|&top_byte_of_seconds| top_byte_of_seconds == 0)
        }
        Some("svg") => text.starts_with(r#"<svg class="rocelab""#),
        Some("html") => text.contains("<title>rocelab "),
        Some("prom") => text.lines().next().is_some_and(|line| line.ends_with(" Simulated.")),
        _ if file.ends_with(names::TRACE) => {
            text.starts_with(r#"{"displayTimeUnit":"ns","traceEvents":["#)
        }
        _ => text.contains(r#"<testsuites name="rocelab "#),
    }
}

/// Whether each line of the export `old` is in the export `new` but for its numbers, or is about
/// an object that rocelab named, as it does on Junos.
pub(super) fn is_earlier_export(old: &Path, new: &Path) -> bool {
    let lines = |file| {
        let text = std::fs::read_to_string(file).ok()?;
        let is_noise = |c: char| c.is_ascii_digit() || c.is_whitespace() || ".,".contains(c);
        Some(HashSet::<_>::from_iter(text.lines().map(|line| line.replace(is_noise, ""))))
    };
    lines(old)
        .zip(lines(new))
        .is_some_and(|(old, new)| old.difference(&new).all(|line| line.contains("rocelab")))
}

/// Whether the result `new` has every figure that was measured in `old`, so that it loses nothing.
pub(super) fn is_same_measurement(old: &Path, new: &Path) -> bool {
    fn is_within(old: &Value, new: &Value) -> bool {
        match (old, new) {
            (Value::Object(old), _) => {
                old.iter().all(|(key, old)| key == "findings" || is_within(old, &new[key]))
            }
            (Value::Array(old), Value::Array(new)) => {
                old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_within(old, new))
            }
            _ => old == new,
        }
    }
    let points = |file| read_own::<Value>(file).ok()?.pointer("/measured/points").cloned();
    points(old).zip(points(new)).is_some_and(|(old, new)| is_within(&old, &new))
}
