//! Tables and figures as the summaries print them.

use comfy_table::presets::NOTHING;
use comfy_table::{CellAlignment, Table};

use crate::analysis::statistics::Estimate;
use crate::experiment::axis::rounded;
use crate::experiment::contrast::Contrast;
use crate::units::{Bytes, Time};

/// Rows of each list. `result.json` has them all.
pub(super) const SHOWN: usize = 5;

pub(super) fn more(count: usize, shown: usize, what: &str) -> Option<String> {
    (count > shown).then(|| format!("and {} more {what}, which --json lists", count - shown))
}

pub(super) fn new_table(header: &[&str]) -> Table {
    let mut table = Table::new();
    table.load_style(NOTHING).set_header(header);
    table
}

/// Names to the left, and figures to the right.
pub(super) fn aligned(mut table: Table) -> String {
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        column.set_cell_alignment(if index == 0 {
            CellAlignment::Left
        } else {
            CellAlignment::Right
        });
    }
    table.trim_fmt()
}

pub(super) fn size(bytes: u64) -> String {
    Bytes::new(bytes).rounded()
}

pub(super) fn grouped(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}

/// A value of the result, in the unit that its key names.
pub(super) fn quantity(key: &str, value: f64) -> String {
    let has = |suffix| key.rsplit('.').take(2).any(|part| part.ends_with(suffix));
    let sign = if value < 0.0 { "-" } else { "" };
    let text = match value.abs() {
        0.0 => "0".into(),
        us if has("_us") => Time::rounded(us),
        bytes if has("_bytes") => size(bytes.round() as u64),
        share if has("_share") => format!("{}%", rounded(100.0 * share, 3)),
        gbps if has("_gbps") && gbps < 1.0 => format!("{} Mb/s", rounded(1000.0 * gbps, 3)),
        rate if has("_gbytes_s") && rate < 0.1 => format!("{} MB/s", rounded(1000.0 * rate, 3)),
        rate if has("_gbytes_s") => format!("{rate:.2} GB/s"),
        gbps if has("_gbps") => format!("{gbps:.2} Gb/s"),
        count if count >= 100.0 => grouped(count.round() as u64),
        other => rounded(other, 3).to_string(),
    };
    format!("{sign}{text}")
}

/// The same with all its digits, in the key's own unit.
pub(super) fn exact(key: &str, value: f64) -> String {
    let has = |suffix| key.rsplit('.').take(2).any(|part| part.ends_with(suffix));
    let units = [
        ("_us", " us"),
        ("_bytes", " B"),
        ("_gbps", " Gb/s"),
        ("_gbytes_s", " GB/s"),
        ("_share", "%"),
    ];
    let unit = units.iter().find(|(suffix, _)| has(suffix)).map_or("", |unit| unit.1);
    let digits = format!("{:.6}", value.abs() * if unit == "%" { 100.0 } else { 1.0 });
    let (whole, part) = digits.split_once('.').unwrap_or_default();
    let part = format!(".{part}");
    format!(
        "{}{}{}{unit}",
        if value < 0.0 { "-" } else { "" },
        grouped(whole.parse().unwrap_or(0)),
        part.trim_end_matches('0').trim_end_matches('.')
    )
}

pub(super) fn exact_estimate(key: &str, estimate: Estimate) -> String {
    let ends = estimate.low.zip(estimate.high).filter(|(low, high)| low < high);
    exact(key, estimate.mean)
        + &ends.map_or(String::new(), |(low, high)| {
            format!(" ({} to {})", exact(key, low), exact(key, high))
        })
}

/// `1.2 ms ± 30 us`.
pub(super) fn estimate(key: &str, estimate: Estimate) -> String {
    let half = estimate.high.map(|high| high - estimate.mean).filter(|&half| half > 0.0);
    quantity(key, estimate.mean)
        + &half.map_or(String::new(), |half| format!(" ± {}", quantity(key, half)))
}

/// The cells of a metric before and after a change.
pub(super) fn contrast(contrast: &Contrast) -> [String; 5] {
    let Contrast { metric, before, after, difference } = contrast;
    let relative = if before.mean == 0.0 {
        String::new()
    } else {
        format!("{:+.1}%", 100.0 * difference.mean / before.mean)
    };
    let sign = if difference.mean > 0.0 { "+" } else { "" };
    [
        short(metric).into(),
        quantity(metric, before.mean),
        quantity(metric, after.mean),
        format!("{sign}{}", estimate(metric, *difference)),
        relative,
    ]
}

pub(super) fn short(metric: &str) -> &str {
    metric.strip_prefix("totals.").or(metric.strip_prefix("workloads.")).unwrap_or(metric)
}

/// Text from a user's file or flags, which must not drive the terminal.
pub(super) fn plain(text: &str) -> String {
    text.replace(char::is_control, "?")
}

/// The columns of a mean and its interval in a CSV file.
pub(super) fn interval_labels(name: &str) -> [String; 3] {
    ["", "_low", "_high"].map(|suffix| format!("{name}{suffix}"))
}

pub(super) fn interval_cells(estimate: Option<&Estimate>) -> [String; 3] {
    let numbers = estimate.map_or([None; 3], |each| [Some(each.mean), each.low, each.high]);
    numbers.map(|number| number.map_or(String::new(), |number| rounded(number, 10).to_string()))
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

/// A paragraph within the terminal's width, with keys and names left whole.
pub(super) fn wrapped(text: &str) -> String {
    indented(text, "")
}

pub(super) fn indented(text: &str, indent: &str) -> String {
    let options = textwrap::Options::new(100)
        .initial_indent(indent)
        .subsequent_indent(indent)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(text, options)
}

/// The last part of a key, unless another has the same.
pub(super) fn brief(key: &str, keys: &[String]) -> String {
    let last = |key: &str| key.rsplit('.').next().unwrap_or_default().to_owned();
    plain(&if keys.iter().filter(|other| last(other) == last(key)).count() == 1 {
        last(key)
    } else {
        key.into()
    })
}
