//! perftest's bandwidth and latency tests as a measurement, with a scenario that is like them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::imported::ImportedMeasurement;
use super::perftest_output::{Fields, field_key, records};
use super::table::{TableRow, check_row_limit, link_rate, tabulate};
use crate::interop::rows::{at_line, in_file};
use crate::results::measured::{DeviceRecord, SOFT_ROCE, UNKNOWN};
use crate::results::{SizeResult, WorkloadResult};
use crate::scenario::{Error, Source};
use crate::units::Rate;

/// The scenario sends about this much at each size, which is enough to reach a steady rate.
const SIMULATED_BYTES: u64 = 16 << 20;
const SIMULATED_MESSAGES: u64 = 10_000;
const GBPS_PER_MIB_S: f64 = 1_048_576.0 * 8.0 / 1e9;

/// The parameters that all lines of one test share.
#[derive(Debug, Clone, PartialEq)]
struct Test {
    operation: &'static str,
    is_latency: bool,
    is_bidirectional: bool,
    queue_pairs: u64,
    depth: u64,
    path_mtu: Option<u64>,
    tos: Option<u64>,
    post_list: u64,
}

impl Test {
    fn directions(&self) -> u64 {
        if self.is_bidirectional { 2 } else { 1 }
    }
}

/// An error is a cause and a remedy.
fn read_test(fields: &Fields) -> Result<Test, (String, &'static str)> {
    let title = field_key(fields.get("test").map_or("", String::as_str));
    let word = |name: &str| fields.get(name).map(|value| value.to_lowercase());
    let operation =
        ["write", "read", "send"].into_iter().find(|operation| title.contains(operation));
    let operation = operation.ok_or((
        "the output does not say that it is a write, read or send test".into(),
        "keep the title above the table",
    ))?;
    if let Some(kind) = word("connectiontype").filter(|kind| kind != "rc") {
        return Err((
            format!("the connection type is {}", kind.to_uppercase()),
            "only RC is modelled",
        ));
    }
    if word("linktype").is_some_and(|kind| kind != "ethernet") {
        return Err(("the test ran over InfiniBand".into(), "only RoCE is modelled"));
    }
    if word("dualport").is_some_and(|mode| mode == "on") {
        return Err(("the test ran on two ports at once".into(), "measure each port by itself"));
    }
    let number = |name| word(name)?.parse::<u64>().ok();
    Ok(Test {
        operation,
        is_latency: title.contains("latency"),
        is_bidirectional: title.contains("bidirectional"),
        queue_pairs: number("numberofqps").unwrap_or(1).clamp(1, 65_536),
        depth: number("txdepth").unwrap_or(128),
        path_mtu: number("mtu"),
        tos: number("tos"),
        post_list: number("postlist").unwrap_or(1),
    })
}

/// A figure, and what its last digit is worth as a share of it.
fn figure(fields: &Fields, name: &str) -> Option<(f64, f64)> {
    let text = fields.get(name)?;
    let value: f64 = text.parse().ok().filter(|value: &f64| value.is_finite() && *value >= 0.0)?;
    Some((
        value,
        0.1f64.powi(text.split_once('.').map_or(0, |(_, digits)| digits.len() as i32)) / value,
    ))
}

/// perftest's MB is a MiB, a server may print Gb/s under that heading, and the JSON names no unit.
/// So the message rate decides the unit, and gives the bandwidth itself where it has more digits.
fn bandwidth_gbps(fields: &Fields, size: f64) -> Option<f64> {
    let (bandwidth, rounding) = figure(fields, "bwaverage")?;
    let (millions, rate_rounding) = figure(fields, "msgrate")?;
    let by_rate = millions * size * 8.0 / 1000.0;
    let unit = match fields.get("heading") {
        Some(heading) if millions == 0.0 => {
            if heading.contains("gb/s") {
                1.0
            } else {
                GBPS_PER_MIB_S
            }
        }
        _ if bandwidth == 0.0 => 1.0,
        _ => [1.0, GBPS_PER_MIB_S].into_iter().find(|unit| {
            (bandwidth * unit / by_rate - 1.0).abs() <= 0.02 + (rounding + rate_rounding).min(1.0)
        })?,
    };
    Some(if rate_rounding < rounding { by_rate } else { bandwidth * unit })
        .filter(|&gbps| gbps > 0.0)
}

/// A line of results and its count of iterations, or `None` if it is damaged.
fn read_row(test: &Test, fields: &Fields) -> Option<(TableRow, u64)> {
    let positive = |names: &[&str]| {
        names
            .iter()
            .find_map(|name| fields.get(*name)?.parse::<u64>().ok().filter(|&count| count > 0))
    };
    let size_bytes = positive(&["msgsize"]).filter(|&size| size <= 1 << 31)?;
    let iterations = positive(&["iterations", "niterations"])?;
    let size = size_bytes as f64;
    let latency_us = |name| Some(figure(fields, name)?.0).filter(|&us| us > 0.0);
    let line = |time_us: f64| SizeResult {
        size_bytes,
        time_us,
        algbw_gbytes_s: size / time_us / 1000.0,
        busbw_gbytes_s: size / time_us / 1000.0,
    };
    let size_setting = |flow| (format!("workloads.0.flows.{flow}.size"), size_bytes.to_string());
    if test.is_latency {
        let mut times = json!({ "mean": latency_us("tavg"), "p50": latency_us("ttypical"), "p99": latency_us("percentile99"), "max": latency_us("tmax") });
        times.as_object_mut()?.retain(|_, time| !time.is_null());
        let (figures, setting) = match test.operation {
            "read" => (json!({ "fct_us": times }), size_setting(0)),
            _ => (
                json!({ "iteration_us": times }),
                ("workloads.0.size".into(), size_bytes.to_string()),
            ),
        };
        return Some((
            TableRow {
                line: line(latency_us("tavg").or(latency_us("ttypical"))?),
                settings: [setting].into(),
                figures,
            },
            iterations,
        ));
    }
    let gbps = bandwidth_gbps(fields, size)?;
    let flows = test.queue_pairs << u32::from(test.is_bidirectional);
    let messages = (iterations / test.queue_pairs)
        .min((SIMULATED_BYTES / size_bytes).min(SIMULATED_MESSAGES) / flows)
        .max(2);
    let settings = (0..1 + usize::from(test.is_bidirectional)).flat_map(|flow| {
        [size_setting(flow), (format!("workloads.0.flows.{flow}.messages"), messages.to_string())]
    });
    Some((
        TableRow {
            line: line(size * 8.0 / 1000.0 / gbps),
            settings: settings.collect(),
            figures: json!({ "goodput_gbps": gbps }),
        },
        iterations,
    ))
}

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
    json!({
        "version": 1,
        "topology": { "hosts": "host[0-1]", "links": [{ "from": "host0", "to": "host1", "rate": rate, "cable": "1m" }] },
        "nic": { "path_mtu": test.path_mtu.unwrap_or(4096) },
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
        let headers = 82 * line.size_bytes.div_ceil(test.path_mtu.unwrap_or(4096).max(256));
        (line.size_bytes + headers) as f64 * 8.0 / 1000.0 / line.time_us / test.directions() as f64
    };
    let fastest = rows.iter().map(|row| on_wire(&row.line)).fold(0.0, f64::max);
    // Small messages and latencies do not show the rate, and most RoCE links have at least 100
    // Gb/s.
    let min_gbps =
        if test.is_latency || rows.iter().all(|row| row.line.size_bytes < 4096) { 100 } else { 10 };
    link_rate(given, fastest, min_gbps, notes)
}

/// Several files are repeats, or further sizes, of one test.
pub(crate) fn import(sources: &[Source], rate: Option<Rate>) -> Result<ImportedMeasurement, Error> {
    let mut first = None;
    let mut rows = Vec::new();
    let mut iterations = BTreeMap::new();
    let mut notes = Vec::new();
    for source in sources {
        let records = records(source);
        check_row_limit(source, rows.len() + records.len())?;
        if records.is_empty() {
            return Err(in_file(
                source,
                "the file has no results of perftest",
                "give the whole output of a test such as ib_write_bw, or its --out_json file",
            ));
        }
        for (line, fields) in records {
            let test = read_test(&fields)
                .map_err(|(cause, remedy)| at_line(source, line, cause, remedy))?;
            let damaged = || {
                at_line(
                    source,
                    line,
                    "this line of results is cut short, or its bandwidth and message rate disagree",
                    "give it as perftest printed it",
                )
            };
            let (row, count) = read_row(&test, &fields).ok_or_else(damaged)?;
            if first.get_or_insert_with(|| (test.clone(), fields.get("device").cloned())).0 != test
            {
                return Err(at_line(
                    source,
                    line,
                    "this is another test than the first, by its kind, queue pairs, depth, post list, MTU or TOS",
                    "import each test by itself",
                ));
            }
            iterations.insert(row.line.size_bytes, count);
            rows.push(row);
        }
    }
    let (test, device) = first.expect("there is a file, and it has a line");
    let directions = test.directions();
    let scenario = scenario(&test, &assumed_link_rate(&test, &rows, rate, &mut notes)?);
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
    Ok(ImportedMeasurement { measurement, notes })
}
