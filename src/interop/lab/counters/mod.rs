//! Dumps of NICs' and switches' counters as results.

mod cells;
mod file;
mod json;
mod labels;
mod listings;
mod nics;
mod pair;
mod reading;
mod tables;

use file::CounterFile;
pub(crate) use file::UNNAMED_SWITCH;
pub(crate) use pair::Dump;
use pair::Rises;
use reading::Reading;
pub(crate) use reading::is_outside_fabric;

use super::imported::ImportedMeasurement;
use crate::analysis::counters::{not_modelled, pauses_by_priority};
use crate::analysis::list_first_few;
use crate::analysis::switch_counters;
use crate::results::measured::{Counters, Measured, MeasuredPoint, Measurement, Repeat};
use crate::results::{FORMAT, Finding, RunResult, Status, Totals};
use crate::scenario::{self, Error};
use crate::topology::{canonical_interface, is_same_interface};

/// How many items of what is not modelled the terminal shows.
const MAX_SHOWN: usize = 40;

/// Facts about the fabric that switches' counters do not show.
#[derive(Debug)]
pub(crate) struct SwitchFacts<'a> {
    /// The lossless priorities.
    pub lossless: &'a [u8],
    /// The names of the ports that lead up, which may end in `*`.
    pub uplinks: Option<&'a [String]>,
}

/// The NICs' counters in a text, by the device that it names for each, or else under `device`.
/// Lines that cannot be read are passed over.
pub(crate) fn parse(text: &str, device: &str) -> Counters {
    let mut reading = Reading::default();
    file::read(&CounterFile { name: device, text, device, uses_prompts: false }, &mut reading);
    reading.nics.counters
}

/// The rise of each counter over its pair of dumps, or since the last reset if there is one dump.
fn counter_rises(dumps: &[Dump]) -> Result<Rises, Error> {
    let mut rises = Rises::default();
    match dumps.as_chunks() {
        ([], [only]) => {
            rises.add(None, only, "")?;
            rises.notes.insert("with one dump, the counts are since the counters were last reset; give one from before a run too".into());
        }
        (pairs, []) => {
            for (number, [before, after]) in (1..).zip(pairs) {
                // Two machines may have devices of one name.
                let prefix = if pairs.len() > 1 { format!("{number}:") } else { String::new() };
                rises.add(Some(before), after, &prefix)?;
            }
        }
        _ => {
            return Err(Error::new(
                "",
                format!("{} files cannot be paired", dumps.len()),
                "give a dump from before and one from after, for each device",
            ));
        }
    }
    Ok(rises)
}

/// Whether a name in `--uplinks` stands for a port. A cage's name stands for all its lanes.
fn names_port(name: &str, port: &str) -> bool {
    match name.strip_suffix('*') {
        Some(start) => {
            canonical_interface(port).starts_with(&canonical_interface(start))
                || port.starts_with(start)
        }
        None => {
            let cage = port.rsplit_once('/').map_or(port, |(cage, _)| cage);
            is_same_interface(name, port) || is_same_interface(name, cage)
        }
    }
}

/// The totals. A watchdog's table that has no row counts no storm, which is not unknown.
fn totals(Rises { counters, tables, .. }: &Rises) -> Totals {
    let mut totals = switch_counters::totals(counters);
    let names = || counters.values().flat_map(|own| own.keys());
    for (total, suffix) in
        [(&mut totals.watchdog_storms, "_storms"), (&mut totals.watchdog_drops, "_watchdog_drops")]
    {
        if tables.contains(&format!("queueN{suffix}")[..])
            && !names().any(|name| name.ends_with(suffix))
        {
            *total = Some(0);
        }
    }
    totals
}

/// The lines, and then the counters, that bear on QoS and that no total or finding uses.
fn unused(rises: &Rises) -> Vec<String> {
    let counters =
        not_modelled(&rises.counters).into_iter().map(|(name, rise)| match rise.exact() {
            Some(rise) => format!("{name} +{rise}"),
            None => format!("{name} (rise unknown)"),
        });
    rises.unread.iter().cloned().chain(counters).collect()
}

fn notes(rises: &Rises, unused: &[String]) -> Vec<String> {
    let counters = &rises.counters;
    let mut notes = Vec::from_iter(rises.notes.iter().cloned());
    notes.extend(pauses_by_priority(counters));
    notes.extend(switch_counters::notes(counters));
    notes.extend(
        (counters.len() > 1)
            .then(|| format!("the totals are sums over {} devices or ports", counters.len())),
    );
    notes.push(
        if switch_counters::has_switch_ports(counters) || counters.is_empty() {
            "the totals are of these devices alone, and PFC frames are those that the switches sent"
        } else {
            "pauses and drops are those at these NICs' own ports, and none in or between switches"
        }
        .into(),
    );
    if !unused.is_empty() {
        let (shown, rest) = unused.split_at(unused.len().min(MAX_SHOWN));
        let more = Some(rest.len()).filter(|&more| more > 0);
        let more =
            more.map(|more| format!("; and {more} more, under `not_modelled` in result.json"));
        notes.push(format!("not modelled: {}{}", shown.join("; "), more.unwrap_or_default()));
    }
    notes
}

/// Imports pairs of dumps, from before and after a run, or a single dump.
pub(crate) fn import(dumps: &[Dump], context: &SwitchFacts) -> Result<ImportedMeasurement, Error> {
    let rises = counter_rises(dumps)?;
    let totals = totals(&rises);
    let not_modelled = unused(&rises);
    let notes = notes(&rises, &not_modelled);
    let Rises { counters, findings: of_dumps, .. } = rises;
    let is_uplink =
        |port: &str| context.uplinks.into_iter().flatten().any(|name| names_port(name, port));
    let ports = || counters.keys().filter_map(|device| device.rsplit(' ').next());
    if context.uplinks.is_some() && !ports().any(is_uplink) {
        return Err(Error::new(
            "--uplinks",
            "names no port in these files",
            format!(
                "they have {}",
                list_first_few(Vec::from_iter(ports()).into_iter().map(String::from))
            ),
        ));
    }
    let mut findings = switch_counters::findings(
        &counters,
        context.lossless,
        context.uplinks.and(Some(&is_uplink)),
    );
    findings.extend(of_dumps);
    let measurement = measurement("counters", totals, counters, not_modelled, findings);
    Ok(ImportedMeasurement { measurement, notes })
}

/// A measurement that is one set of counters.
pub(crate) fn measurement(
    source: &str,
    totals: Totals,
    counters: Counters,
    not_modelled: Vec<String>,
    findings: Vec<Finding>,
) -> Measurement {
    let mut counted = scenario::json(&totals);
    counted.as_object_mut().expect("a record").retain(|key, _| {
        !["duration_us", "flows", "flows_completed", "payload_bytes"].contains(&key.as_str())
    });
    let repeat = Repeat {
        result: serde_json::json!({ "status": "complete", "totals": counted }),
        counters,
        not_modelled,
        ..Repeat::default()
    };
    let point = MeasuredPoint {
        repeats: vec![repeat],
        findings: findings.clone(),
        ..MeasuredPoint::default()
    };
    let result = RunResult {
        format: FORMAT,
        status: Status::Complete,
        totals,
        findings,
        ..RunResult::default()
    };
    let measured = Measured { source: source.into(), points: vec![point], ..Measured::default() };
    Measurement { result, measured }
}
