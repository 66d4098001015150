//! Dumps of NICs' and switches' counters as results.

use super::imported::ImportedMeasurement;
use super::switches;
use crate::analysis::counters::{increases, reset_warnings, totals};
use crate::analysis::list_first_few;
use crate::analysis::switch_counters;
use crate::interop::rows::in_file;
use crate::results::measured::{Counters, Measured, MeasuredPoint, Measurement, Repeat};
use crate::results::{FORMAT, RunResult, Status};
use crate::scenario::{Error, Source, json};
use crate::topology::{canonical_interface, is_same_interface};

pub(crate) use super::nics::parse;

/// The name of a switch whose output gives none.
pub(crate) const UNNAMED_SWITCH: &str = "switch";

/// The files taken at one time, each with the name of its switch. A prompt in the file overrides
/// it.
pub(crate) type Dump = Vec<(String, Source)>;

/// Facts about the fabric that switches' counters do not show.
#[derive(Debug)]
pub(crate) struct SwitchFacts<'a> {
    /// The lossless priorities.
    pub lossless: &'a [u8],
    /// The names of the ports that lead up, which may end in `*`.
    pub uplinks: Option<&'a [String]>,
}

fn read_dump(dump: &Dump) -> Result<Counters, Error> {
    let mut counters = Counters::new();
    for (name, source) in dump {
        let mut found = switches::parse(&source.text, name);
        if found.is_empty() {
            found = parse(&source.text, if name == UNNAMED_SWITCH { "nic" } else { name });
        }
        if found.is_empty() {
            return Err(in_file(
                source,
                "there are no counters in the file",
                "give the output of `ethtool -S`, `rdma statistic`, `grep . hw_counters/*`, or a switch's PFC, queue, ECN or watermark counters",
            ));
        }
        found
            .into_iter()
            .for_each(|(device, counts)| counters.entry(device).or_default().extend(counts));
    }
    Ok(counters)
}

/// The rise of each counter over its pair of dumps, or since the last reset if there is one dump.
fn counter_rises(dumps: &[Dump], notes: &mut Vec<String>) -> Result<Counters, Error> {
    if dumps.len() > 1 && dumps.len() % 2 == 1 {
        return Err(Error::new(
            "",
            format!("{} files cannot be paired", dumps.len()),
            "give a dump from before and one from after, for each device",
        ));
    }
    let mut counters = Counters::new();
    for (number, pair) in (1..).zip(dumps.chunks(2)) {
        let after = read_dump(&pair[pair.len() - 1])?;
        let mut before = read_dump(&pair[0])?;
        if pair.len() == 1 {
            notes.push("with one dump, the counts are since the counters were last reset; give one from before a run too".into());
            before
                .values_mut()
                .flat_map(|each| each.values_mut())
                .for_each(|value| *value = Some(0));
        }
        let rises = increases(&before, &after);
        if rises.values().all(|each| each.is_empty()) {
            return Err(in_file(
                &pair[0][0].1,
                format!("the file has no counter that {} has", pair[pair.len() - 1][0].1.name),
                "give each dump from before next to its own from after",
            ));
        }
        // Two machines may have devices of one name.
        counters.extend(rises.into_iter().map(|(device, each)| {
            (if dumps.len() > 2 { format!("{number}:{device}") } else { device }, each)
        }));
    }
    Ok(counters)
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

/// Imports pairs of dumps, from before and after a run, or a single dump.
pub(crate) fn import(dumps: &[Dump], context: &SwitchFacts) -> Result<ImportedMeasurement, Error> {
    let mut notes = Vec::new();
    let counters = counter_rises(dumps, &mut notes)?;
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
    let switch_findings = switch_counters::findings(
        &counters,
        context.lossless,
        context.uplinks.and(Some(&is_uplink)),
    );
    let totals = switch_counters::totals(&counters, totals(&counters, true));
    let findings = [switch_findings, reset_warnings(&counters)].concat();
    notes.extend(
        (counters.len() > 1)
            .then(|| format!("the totals are sums over {} devices or ports", counters.len())),
    );
    notes.push(
        if switch_counters::has_switch_ports(&counters) {
            "the totals are of these switches alone, and PFC frames are those that they sent"
        } else {
            "pauses are those on these NICs' own links, and none between switches"
        }
        .into(),
    );
    let mut counted = json(&totals);
    counted.as_object_mut().expect("a record").retain(|key, _| {
        !["duration_us", "flows", "flows_completed", "payload_bytes"].contains(&key.as_str())
    });
    let repeat = Repeat {
        result: serde_json::json!({ "status": "complete", "totals": counted }),
        counters,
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
    let measured = Measured { source: "counters".into(), scenario: None, points: vec![point] };
    Ok(ImportedMeasurement { measurement: Measurement { result, measured }, notes })
}
