//! Tables, paragraphs and names as the summaries print them.

use comfy_table::presets::NOTHING;
use comfy_table::{CellAlignment, Table};

/// The most rows that a summary prints of each list. `result.json` has them all.
pub(super) const MAX_LISTED: usize = 5;

/// The line that ends a list of `count` items, if only `shown` of them were printed.
pub(super) fn omitted(count: usize, shown: usize, what: &str) -> Option<String> {
    match count.saturating_sub(shown) {
        0 => None,
        1 => Some("and 1 more, which --json lists".into()),
        more => Some(format!("and {more} more {what}, which --json lists")),
    }
}

pub(super) fn new_table(header: &[&str]) -> Table {
    let mut table = Table::new();
    table.load_style(NOTHING).set_header(header);
    table
}

/// Renders a table, with its first column aligned left and the others right.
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

/// A metric's name without its leading `totals.` or `workloads.`.
pub(super) fn metric_label(metric: &str) -> &str {
    metric.strip_prefix("totals.").or(metric.strip_prefix("workloads.")).unwrap_or(metric)
}

/// Replaces control characters, so that text from a user's file or flags cannot drive the terminal,
/// and the two other characters that XML forbids, so that JUnit and SVG stay well-formed.
pub(super) fn sanitized(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), "?")
}

/// Wraps a paragraph to 100 columns, without breaking keys or names.
pub(super) fn wrapped(text: &str) -> String {
    indented(text, "")
}

/// As [`wrapped`], with `indent` before every line.
pub(super) fn indented(text: &str, indent: &str) -> String {
    let options = textwrap::Options::new(100)
        .initial_indent(indent)
        .subsequent_indent(indent)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(text, options)
}

/// The last segment of `key`, or all of it if another of `keys` ends in the same segment.
pub(super) fn short_key(key: &str, keys: &[String]) -> String {
    let last = |key: &str| key.rsplit('.').next().unwrap_or_default().to_owned();
    sanitized(&if keys.iter().filter(|other| last(other) == last(key)).count() == 1 {
        last(key)
    } else {
        key.into()
    })
}
