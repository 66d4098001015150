//! The output of perftest's bandwidth and latency tests, as text or as its JSON.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Imported, Row, at_line, check_rows, in_file, lines, link_rate, tabulate};
use crate::results::measured::{DeviceRecord, SOFT_ROCE, UNKNOWN};
use crate::results::{SizeResult, WorkloadResult};
use crate::scenario::{Error, Source};
use crate::units::Rate;

/// The scenario sends about this much at each size, which is enough to reach a steady rate.
const SIMULATED_BYTES: u64 = 16 << 20;
const SIMULATED_MESSAGES: u64 = 10_000;
const GBPS_PER_MIB_S: f64 = 1_048_576.0 * 8.0 / 1e9;

/// Keys are letters and digits in lower case, which the text and the JSON mostly agree on.
type Fields = BTreeMap<String, String>;

fn key(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_lowercase()
}

/// What must be the same for lines to be of one test.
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

/// A line of results with all that was said above it, and its number.
fn records(source: &Source) -> Vec<(usize, Fields)> {
    let mut fields = Fields::new();
    let mut records = Vec::new();
    let mut columns = Vec::new();
    // Debian 12's JSON has bare words, and so cannot be given to a JSON parser. Both kinds are `key: value` pairs.
    if source.text.contains("test_info") {
        for part in source.text.split(['\n', '\r', ',', '{', '}']) {
            let Some((name, value)) = part
                .split_once(':')
                .map(|(name, value)| (key(name), value.trim().trim_matches('"')))
            else {
                continue;
            };
            let begins_another =
                name == "msgsize" || name == "testinfo" && fields.contains_key("test");
            if begins_another && fields.contains_key("msgsize") {
                records.push((0, fields.clone()));
                fields.remove("msgsize");
            }
            fields.insert(name, value.into());
        }
        records.extend(fields.contains_key("msgsize").then_some((0, fields)));
        return records;
    }
    for (number, line) in lines(&source.text) {
        let words = Vec::from_iter(line.split_whitespace());
        let lower = line.to_lowercase();
        if lower.starts_with("#bytes") {
            let heading = lower
                .replace("bw ", "bw")
                .replace("99% percentile", "percentile99")
                .replace("99.9% percentile", "percentile999");
            columns = Vec::from_iter(
                heading.split_whitespace().map(|word| key(word.split('[').next().unwrap_or(word))),
            );
            (columns[0], fields) = (
                "msgsize".into(),
                fields.into_iter().chain([("heading".into(), heading)]).collect(),
            );
        } else if !columns.is_empty()
            && words.first().is_some_and(|word| word.parse::<u64>().is_ok())
        {
            let cells = columns.iter().cloned().zip(words.iter().map(|&word| word.into()));
            records.push((number, fields.clone().into_iter().chain(cells).collect()));
            if records.len() > super::MOST_ROWS {
                break;
            }
        } else if lower.ends_with(" test") {
            (fields, columns) = ([("test".into(), line.into())].into(), Vec::new());
        } else {
            // There may be two to a line, as in `Number of qps : 1   Transport type : IB`.
            let parts = Vec::from_iter(line.split(':').map(str::trim));
            for (index, pair) in parts.windows(2).enumerate().take(2) {
                let name = if index == 0 {
                    pair[0]
                } else {
                    pair[0].split_once(char::is_whitespace).map_or("", |(_, name)| name)
                };
                let value = pair[1]
                    .split(|c: char| c.is_whitespace() || c == '[')
                    .next()
                    .unwrap_or_default();
                if [
                    "device",
                    "numberofqps",
                    "connectiontype",
                    "txdepth",
                    "mtu",
                    "linktype",
                    "tos",
                    "postlist",
                    "dualport",
                ]
                .contains(&key(name).as_str())
                {
                    fields.insert(key(name), value.into());
                }
            }
        }
    }
    records
}

fn test(fields: &Fields) -> Result<Test, (String, &'static str)> {
    let title = key(fields.get("test").map_or("", String::as_str));
    let word = |name: &str| fields.get(name).map(|value| value.to_lowercase());
    let operation =
        ["write", "read", "send"].into_iter().find(|operation| title.contains(operation));
    let operation = operation.ok_or((
        "it does not say that it is a write, read or send test".into(),
        "keep the title above the table",
    ))?;
    if let Some(kind) = word("connectiontype").filter(|kind| kind != "rc") {
        return Err((
            format!("its connection type is {}", kind.to_uppercase()),
            "only RC is modelled",
        ));
    }
    if word("linktype").is_some_and(|kind| kind != "ethernet") {
        return Err(("it ran over InfiniBand".into(), "only RoCE is modelled"));
    }
    if word("dualport").is_some_and(|mode| mode == "on") {
        return Err(("it ran on two ports at once".into(), "measure each port by itself"));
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
/// So the message rate decides, and is itself taken where it has more digits.
fn gbps(fields: &Fields, size: f64) -> Option<f64> {
    let (bandwidth, rounding) = figure(fields, "bwaverage")?;
    let (millions, its_rounding) = figure(fields, "msgrate")?;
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
            (bandwidth * unit / by_rate - 1.0).abs() <= 0.02 + (rounding + its_rounding).min(1.0)
        })?,
    };
    Some(if its_rounding < rounding { by_rate } else { bandwidth * unit })
        .filter(|&gbps| gbps > 0.0)
}

fn row(test: &Test, fields: &Fields) -> Option<(Row, u64)> {
    let whole = |names: &[&str]| {
        names
            .iter()
            .find_map(|name| fields.get(*name)?.parse::<u64>().ok().filter(|&count| count > 0))
    };
    let size_bytes = whole(&["msgsize"]).filter(|&size| size <= 1 << 31)?;
    let iterations = whole(&["iterations", "niterations"])?;
    let size = size_bytes as f64;
    let of = |name| Some(figure(fields, name)?.0).filter(|&us| us > 0.0);
    let line = |time_us: f64| SizeResult {
        size_bytes,
        time_us,
        algbw_gbytes_s: size / time_us / 1000.0,
        busbw_gbytes_s: size / time_us / 1000.0,
    };
    let sized = |flow| (format!("workloads.0.flows.{flow}.size"), size_bytes.to_string());
    if test.is_latency {
        let mut times = json!({ "mean": of("tavg"), "p50": of("ttypical"), "p99": of("percentile99"), "max": of("tmax") });
        times.as_object_mut()?.retain(|_, time| !time.is_null());
        let (figures, setting) = match test.operation {
            "read" => (json!({ "fct_us": times }), sized(0)),
            _ => (
                json!({ "iteration_us": times }),
                ("workloads.0.size".into(), size_bytes.to_string()),
            ),
        };
        return Some((
            Row { line: line(of("tavg").or(of("ttypical"))?), settings: [setting].into(), figures },
            iterations,
        ));
    }
    let gbps = gbps(fields, size)?;
    let flows = test.queue_pairs << u32::from(test.is_bidirectional);
    let messages = (iterations / test.queue_pairs)
        .min((SIMULATED_BYTES / size_bytes).min(SIMULATED_MESSAGES) / flows)
        .max(2);
    let settings = (0..1 + usize::from(test.is_bidirectional)).flat_map(|flow| {
        [sized(flow), (format!("workloads.0.flows.{flow}.messages"), messages.to_string())]
    });
    Some((
        Row {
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

/// Several files are repeats, or further sizes, of one test.
pub(crate) fn import(sources: &[Source], rate: Option<Rate>) -> Result<Imported, Error> {
    let mut first = None;
    let mut rows = Vec::new();
    let mut iterations = BTreeMap::new();
    let mut notes = Vec::new();
    for source in sources {
        let records = records(source);
        check_rows(source, rows.len() + records.len())?;
        if records.is_empty() {
            return Err(in_file(
                source,
                "it has no results of perftest",
                "give the whole output of a test such as ib_write_bw, or its --out_json file",
            ));
        }
        for (line, fields) in records {
            let test =
                test(&fields).map_err(|(cause, remedy)| at_line(source, line, cause, remedy))?;
            let unread = || {
                at_line(
                    source,
                    line,
                    "this line of results is cut short, or its bandwidth and message rate disagree",
                    "give it as perftest printed it",
                )
            };
            let (row, count) = row(&test, &fields).ok_or_else(unread)?;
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
    let ways = if test.is_bidirectional { 2 } else { 1 };
    let on_wire = |line: &SizeResult| {
        let headers = 82 * line.size_bytes.div_ceil(test.path_mtu.unwrap_or(4096).max(256));
        (line.size_bytes + headers) as f64 * 8.0 / 1000.0 / line.time_us / ways as f64
    };
    let fastest = rows.iter().map(|row| on_wire(&row.line)).fold(0.0, f64::max);
    // Small messages and latencies do not show the rate, and most RoCE links have at least this.
    let least =
        if test.is_latency || rows.iter().all(|row| row.line.size_bytes < 4096) { 100 } else { 10 };
    let scenario = scenario(&test, &link_rate(rate, fastest, least, &mut notes)?);
    notes.push("assumed two NICs back to back; if a switch was between them, put it in the scenario's topology".into());
    notes.extend(test.path_mtu.is_none().then(|| "assumed a path MTU of 4096".into()));
    let devices = Vec::from_iter(device.map(|device| {
        let congestion_control = if device.starts_with("rxe") { SOFT_ROCE } else { UNKNOWN }.into();
        DeviceRecord { device, congestion_control, ..DeviceRecord::default() }
    }));
    let kind = scenario["workloads"][0]["kind"].as_str().unwrap_or_default().to_owned();
    let measurement = tabulate("perftest", scenario, rows, devices, |largest| {
        let messages = iterations[&largest.size_bytes].saturating_mul(ways);
        let flows = test.queue_pairs * ways;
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
    Ok(Imported { measurement, notes })
}
