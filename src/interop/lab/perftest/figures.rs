//! A perftest run's parameters, and the figures in its lines of results.

use serde_json::json;

use super::output::{Fields, Run, field_key};
use crate::interop::lab::lines::Printed;
use crate::interop::lab::table::TableRow;
use crate::results::SizeResult;

/// The scenario sends about this much at each size, which is enough to reach a steady rate.
const SIMULATED_BYTES: u64 = 16 << 20;
const SIMULATED_MESSAGES: u64 = 10_000;
const GBPS_PER_MIB_S: f64 = 1_048_576.0 * 8.0 / 1e9;

/// The parameters that all lines of one test share.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Test {
    pub operation: &'static str,
    pub is_latency: bool,
    pub is_bidirectional: bool,
    pub queue_pairs: u64,
    pub depth: u64,
    pub path_mtu: Option<u64>,
    pub tos: Option<u8>,
    pub is_ipv6: bool,
    /// Not modelled, but runs that differ in it are not repeats.
    pub post_list: u64,
}

impl Test {
    pub fn directions(&self) -> u64 {
        if self.is_bidirectional { 2 } else { 1 }
    }
}

/// An error is a cause and a remedy.
pub(super) fn read_test(run: &Run) -> Result<Test, (String, &'static str)> {
    let fields = &run.parameters;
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
    if word("transporttype").is_some_and(|kind| kind == "iw") {
        return Err(("the test ran over iWARP".into(), "only RoCE is modelled"));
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
        tos: number("tos").and_then(|byte| byte.try_into().ok()),
        is_ipv6: run.gid().is_some_and(|gid| gid.to_ipv4_mapped().is_none()),
        post_list: number("postlist").unwrap_or(1),
    })
}

/// A figure, and what its last digit is worth as a share of it.
fn figure(fields: &Fields, name: &str) -> Option<(f64, f64)> {
    Printed::parse(fields.get(name)?).map(|figure| (figure.value, 2.0 * figure.rounding()))
}

/// perftest's MB is a MiB, a server may print Gb/s under that heading, and the JSON names no unit.
/// So the message rate decides the unit, and gives the bandwidth itself where it has more digits.
fn bandwidth_gbps(fields: &Fields, size: f64) -> Option<f64> {
    let (bandwidth, rounding) = figure(fields, "bwaverage")?;
    // Old versions print no message rate.
    let has_rate = fields.get("heading").is_none_or(|heading| heading.contains("msgrate"));
    let (millions, rate_rounding) =
        if has_rate { figure(fields, "msgrate")? } else { (0.0, f64::INFINITY) };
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
pub(super) fn read_row(test: &Test, fields: &Fields) -> Option<(TableRow, u64)> {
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
