//! A calibration's relative changes and failed constraints, in words.

use std::path::PathBuf;

use super::layout::{metric_label, sanitized};
use super::numbers::quantity;
use crate::analysis::statistics::Estimate;
use crate::experiment::calibrate::Worsening;
use crate::experiment::goal::Shortfall;
use crate::results::metrics;

/// ` in FILE`, if there are several. Without `inputs`, any but the first goes by its number.
fn in_file(scenario: usize, inputs: &[PathBuf]) -> String {
    match inputs.get(scenario) {
        Some(file) if inputs.len() > 1 => format!(" in {}", file.display()),
        None if scenario > 0 => format!(" in scenario {}", scenario + 1),
        _ => String::new(),
    }
}

/// A relative change with its interval.
pub(super) fn change(change: Estimate) -> String {
    let [mean, low, high] = [Some(change.mean), change.low, change.high]
        .map(|share| 100.0 * share.unwrap_or(change.mean));
    format!("{mean:+.1}% ({low:+.1}% to {high:+.1}%)")
}

/// A metric with its change, and its file if there are several.
pub(super) fn worsening(each: &Worsening, inputs: &[PathBuf]) -> String {
    let file = in_file(each.scenario, inputs);
    sanitized(&format!("{}{file} {}", metric_label(&each.metric), change(each.change)))
}

/// The constraints that fail, each with its margin and its actual value.
pub(super) fn shortfalls(shortfalls: &[Shortfall], inputs: &[PathBuf]) -> String {
    let each = shortfalls.iter().map(|each| {
        let key = each.constraint.split([' ', '<', '>', '=', '!']).next().unwrap_or_default();
        // A constraint is as the user typed it, and its key may be in any case.
        let unit = metrics::unit(&key.to_ascii_lowercase());
        let actual =
            each.actual.parse().map_or(each.actual.clone(), |number| quantity(unit, number));
        let by = each.by.map(|by| quantity(unit, by).replace('%', " points"));
        let by = by.map_or(String::new(), |by| format!(" by {by}"));
        let file = in_file(each.scenario, inputs);
        let seeds = each.broken_on.map_or(String::new(), |[broken, all]| {
            format!(" on {broken} of {all} seeds, at worst")
        });
        sanitized(&format!("`{}` fails{seeds}{by}{file} (it is {actual})", each.constraint))
    });
    Vec::from_iter(each).join(" and ")
}
