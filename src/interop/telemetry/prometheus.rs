//! Prometheus's replies to queries, and its text exposition.

use std::borrow::Cow;
use std::io::BufRead;

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use super::collector::Collector;
use super::labels::SeriesName;
use super::lines::{at_line, cut_short, read_line};
use super::time::{Micros, since_1970};
use crate::Error;

/// The longest time between scrapes that is told from a counter's own pauses, and how long
/// Prometheus repeats a series' last sample.
const LONGEST_SCRAPE: Micros = 60_000_000;
const LOOKBACK: Micros = 300_000_000;

/// A number in a string, such as `3e6` or `NaN`.
struct Number(f64);

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Cow::<str>::deserialize(from)?.parse().map(Self).map_err(serde::de::Error::custom)
    }
}

/// One series of a reply: of a range, or of an instant.
#[derive(Deserialize)]
pub(super) struct Reply {
    metric: IndexMap<String, String>,
    #[serde(default)]
    values: Vec<(f64, Number)>,
    value: Option<(f64, Number)>,
}

pub(super) fn check_reply(
    reply: &Map<String, Value>,
    collector: &mut Collector,
) -> Result<(), Error> {
    let warnings = reply.get("warnings").and_then(Value::as_array).into_iter().flatten();
    collector.notes.extend(warnings.take(5).map(|warning| format!("Prometheus warned: {warning}")));
    if reply["status"] == "success" {
        return Ok(());
    }
    let [kind, text] =
        ["errorType", "error"].map(|key| reply.get(key).and_then(Value::as_str).unwrap_or("?"));
    let cause = format!("it is an error reply of Prometheus ({kind}): {text}");
    Err(Error::new("", cause, "mend the query, and save its reply again"))
}

pub(super) fn add_series(reply: Reply, collector: &mut Collector) -> Result<(), Error> {
    let mut series = SeriesName::default();
    reply.metric.into_iter().for_each(|(key, value)| series.add_label(&key, value));
    let Some(handle) = collector.handle(&series)? else { return Ok(()) };
    let points = reply.values.into_iter().chain(reply.value);
    let points = points.map(|(time, Number(value))| Ok((since_1970(time, 1e6)?, value)));
    let mut points: Vec<(Micros, f64)> = points.collect::<Result<_, Error>>()?;
    let step = points.windows(2).map(|pair| pair[1].0 - pair[0].0).filter(|&step| step > 0).min();
    if handle.is_rate.unwrap_or(series.name.is_empty()) {
        let one_point =
            || Error::new("", format!("{series} is a rate at one instant"), "query a range");
        let step = step.ok_or_else(one_point)?;
        return points
            .iter()
            .try_for_each(|&(time, rate)| collector.add_rate(handle, time, step, rate));
    }
    let all = points.len();
    step.into_iter().for_each(|step| drop_repeats(&mut points, step));
    collector.repeated += (all - points.len()) as u64;
    points.into_iter().try_for_each(|(time, value)| collector.add(handle, Some(time), value))
}

/// A query whose `step` is shorter than the time between scrapes repeats each sample, and goes on
/// repeating the last. A counter that changes only every so many steps is taken to be such a series.
fn drop_repeats(points: &mut Vec<(Micros, f64)>, step: Micros) {
    let changes = points.windows(2).filter(|pair| pair[0].1 != pair[1].1).map(|pair| pair[1].0);
    let changes = Vec::from_iter(changes);
    let mut gaps = Vec::from_iter(changes.windows(2).map(|pair| pair[1] - pair[0]));
    gaps.sort_unstable();
    let (Some(&scrape), Some(&last_change)) = (gaps.get(gaps.len() / 2), changes.last()) else {
        return;
    };
    if gaps.len() < 2 || gaps[0] < 2 * step || scrape > gaps[0] + step || scrape > LONGEST_SCRAPE {
        return;
    }
    let is_stale = points.last().is_some_and(|last| last.0 - last_change <= LOOKBACK);
    points.dedup_by(|point, kept| {
        point.1 == kept.1 && (point.0 - kept.0 < scrape || is_stale && point.0 > last_change)
    });
}

pub(super) fn read_text(input: &mut dyn BufRead, collector: &mut Collector) -> Result<(), Error> {
    let mut line = String::new();
    for number in 1.. {
        if !read_line(input, &mut line)? {
            break;
        }
        if !line.trim().is_empty() && !line.trim_start().starts_with('#') {
            add_line(&line, collector).map_err(at_line(number))?;
        }
    }
    Ok(())
}

fn add_line(line: &str, collector: &mut Collector) -> Result<(), Error> {
    if !line.ends_with('\n') {
        return Err(cut_short("since its last line has no end, and may have lost digits"));
    }
    let malformed = || {
        let cause = format!("`{}` is no line of Prometheus's text", line.trim());
        Error::new("", cause, "save the exporter's output alone")
    };
    let (series, rest) = SeriesName::parse(line.trim()).ok_or_else(malformed)?;
    // OpenMetrics may put an exemplar after a `#`.
    let mut words = rest.split('#').next().unwrap_or_default().split_whitespace();
    let value = words.next().and_then(|value| value.parse().ok()).ok_or_else(malformed)?;
    let time = words.next().map(|time| collector.options.clock.parse(time)).transpose()?;
    collector.handle(&series)?.map_or(Ok(()), |handle| collector.add(handle, time, value))
}
