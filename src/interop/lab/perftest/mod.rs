//! perftest's bandwidth and latency tests as a measurement, with a scenario that is like them.

mod figures;
mod output;

use std::collections::{BTreeMap, BTreeSet};

use figures::{Test, read_row, read_test};
use output::{Fields, Run, runs};
use serde_json::{Value, json};

use super::imported::{ImportedMeasurement, ImportedTest, ImportedTests, sort_into_tests};
use super::table::{TableRow, check_row_limit, link_rate, tabulate};
use crate::interop::devices::tos_warning;
use crate::interop::rows::{at_line, in_file};
use crate::results::measured::{DeviceRecord, SOFT_ROCE, UNKNOWN};
use crate::results::{SizeResult, WorkloadResult};
use crate::scenario::{Error, Source};
use crate::units::Rate;

/// Two NICs back to back. A write or send latency is half a ping-pong, which is one message's way
/// to a receiver that waits for it: a broadcast between two.
fn scenario(test: &Test, rate: &str) -> Value {
    let flow = |from, to| json!({ "from": from, "to": to, "size": 1, "depth": test.depth, "queue_pairs": test.queue_pairs });
    let flows = [flow("host0", "host1"), flow("host1", "host0")];
    let mut workload = match test.is_latency && test.operation != "read" {
        true => json!({ "name": "perftest", "kind": "broadcast", "ranks": "host[0-1]", "size": 1 }),
        false => {
            json!({ "name": "perftest", "kind": "flows", "operation": test.operation, "flows": flows[..=usize::from(test.is_bidirectional)] })
        }
    };
    test.tos.into_iter().for_each(|tos| workload["dscp"] = (tos / 4).into());
    let mut nic = json!({ "path_mtu": test.path_mtu.unwrap_or(4096) });
    if test.is_ipv6 {
        nic["ipv6"] = true.into();
    }
    json!({
        "version": 1,
        "topology": { "hosts": "host[0-1]", "links": [{ "from": "host0", "to": "host1", "rate": rate, "cable": "1m" }] },
        "nic": nic,
        "workloads": [workload],
    })
}

/// The given rate, or else the slowest that could have carried `rows` with their headers.
fn assumed_link_rate(
    test: &Test,
    rows: &[TableRow],
    given: Option<Rate>,
    notes: &mut Vec<String>,
) -> Result<String, Error> {
    let on_wire = |line: &SizeResult| {
        let packets = line.size_bytes.div_ceil(test.path_mtu.unwrap_or(4096).max(256));
        let headers = packets * if test.is_ipv6 { 102 } else { 82 };
        (line.size_bytes + headers) as f64 * 8.0 / 1000.0 / line.time_us / test.directions() as f64
    };
    let fastest = rows.iter().map(|row| on_wire(&row.line)).fold(0.0, f64::max);
    // Small messages and latencies do not show the rate, and most RoCE links have at least 100
    // Gb/s.
    let min_gbps =
        if test.is_latency || rows.iter().all(|row| row.line.size_bytes < 4096) { 100 } else { 10 };
    link_rate(given, fastest, min_gbps, notes)
}

/// A run that can be imported. Each row comes with its count of iterations.
#[derive(Debug)]
struct UsableRun {
    test: Test,
    place: String,
    run: Run,
    rows: Vec<(TableRow, u64)>,
}

fn usable(source: &Source, run: Run) -> Result<UsableRun, Error> {
    let refusal = |(cause, remedy): (String, &str)| at_line(source, run.line, cause, remedy);
    let test = read_test(&run).map_err(refusal)?;
    if run.rows.is_empty() {
        let remedy = "give the output of a run that finished, from its client";
        return Err(refusal(("this run has no results".into(), remedy)));
    }
    let row = |(line, fields): &(usize, Fields)| {
        let cause = "this line of results is cut short, or its bandwidth and message rate disagree";
        read_row(&test, fields)
            .ok_or_else(|| at_line(source, *line, cause, "give it as perftest printed it"))
    };
    let rows = run.rows.iter().map(row).collect::<Result<_, _>>()?;
    let place =
        if run.line == 0 { source.name.clone() } else { format!("{}:{}", source.name, run.line) };
    Ok(UsableRun { test, place, run, rows })
}

/// Imports every test in `sources`.
pub(crate) fn import(sources: &[Source], rate: Option<Rate>) -> Result<ImportedTests, Error> {
    let mut rows = 0;
    let mut ends = BTreeSet::new();
    let mut other_ends = Vec::new();
    let files = sources.iter().map(|source| {
        let runs = runs(&source.text);
        rows += runs.iter().map(|run| run.rows.len()).sum::<usize>();
        check_row_limit(source, rows)?;
        if runs.is_empty() {
            let remedy =
                "give the whole output of a test such as ib_write_bw, or its --out_json file";
            return Err(in_file(source, "the file has no results of perftest", remedy));
        }
        let mut runs = Vec::from_iter(runs.into_iter().map(|run| usable(source, run)));
        // A client and its server print the same run, which as two repeats would have no spread.
        runs.retain(|run| {
            let Some((run, [local, remote])) =
                run.as_ref().ok().and_then(|run| Some((run, run.run.ends()?)))
            else {
                return true;
            };
            let is_other_end = local != remote && ends.remove(&[remote.clone(), local.clone()]);
            match is_other_end {
                true => other_ends.push(format!(
                    "left out {}, which is the other end of an earlier run",
                    run.place
                )),
                false => _ = ends.insert([local, remote]),
            }
            !is_other_end
        });
        Ok(runs)
    });
    let (tests, mut skipped) = sort_into_tests(files, |run| format!("{:?}", run.test))?;
    skipped.extend(other_ends);
    let tests = tests.iter().map(|runs| measure(runs, rate)).collect::<Result<_, _>>()?;
    Ok(ImportedTests { tests, skipped })
}

/// `runs` are the repeats, or further sizes, of one test.
fn measure(runs: &[UsableRun], rate: Option<Rate>) -> Result<ImportedTest, Error> {
    let UsableRun { test, place, run, .. } = &runs[0];
    let all_rows = || runs.iter().flat_map(|run| &run.rows);
    let iterations =
        BTreeMap::from_iter(all_rows().map(|(row, count)| (row.line.size_bytes, *count)));
    let rows = Vec::from_iter(all_rows().map(|(row, _)| row.clone()));
    let mut notes = Vec::from_iter(test.tos.and_then(|byte| tos_warning("TOS", byte)));
    match run.gid() {
        Some(gid) if gid.is_unicast_link_local() => notes.push("set nic.ipv6, since the GID is link-local; if it was that of RoCE v1, each packet was 8 bytes shorter".into()),
        Some(_) => notes.extend(test.is_ipv6.then(|| "set nic.ipv6, since the GID is an IPv6 address".into())),
        None => notes.push("assumed IPv4, since the output has no GID".into()),
    }
    let device = run.parameters.get("device").cloned();
    let directions = test.directions();
    let scenario = scenario(test, &assumed_link_rate(test, &rows, rate, &mut notes)?);
    notes.push("assumed two NICs back to back; if a switch was between them, put it in the scenario's topology".into());
    notes.extend(test.path_mtu.is_none().then(|| "assumed a path MTU of 4096".into()));
    let devices = Vec::from_iter(device.map(|device| {
        let congestion_control = if device.starts_with("rxe") { SOFT_ROCE } else { UNKNOWN }.into();
        DeviceRecord { device, congestion_control, ..DeviceRecord::default() }
    }));
    let kind = scenario["workloads"][0]["kind"].as_str().unwrap_or_default().to_owned();
    let measurement = tabulate("perftest", scenario, rows, devices, |largest| {
        let messages = iterations[&largest.size_bytes].saturating_mul(directions);
        let flows = test.queue_pairs * directions;
        WorkloadResult {
            kind,
            flows,
            flows_completed: flows,
            payload_bytes: largest.size_bytes.saturating_mul(messages),
            completion_us: largest.time_us * messages as f64,
            goodput_gbps: largest.algbw_gbytes_s * 8.0,
            ..WorkloadResult::default()
        }
    });
    let kind = format!("{}_{}", test.operation, if test.is_latency { "lat" } else { "bw" });
    Ok(ImportedTest {
        kind,
        place: place.clone(),
        imported: ImportedMeasurement { measurement, notes },
    })
}
