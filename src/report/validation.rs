//! The checks of `validate`, as Markdown tables that also read well in a terminal.

use comfy_table::Table;
use comfy_table::presets::ASCII_MARKDOWN;

use crate::experiment::validation::{Check, CheckOutcome};

pub(crate) fn validation(checks: &[Check]) -> String {
    let mut text = String::new();
    for case in checks.chunk_by(|a, b| a.source == b.source) {
        let mut table = Table::new();
        table.load_style(ASCII_MARKDOWN).set_header([
            "Case",
            "Check",
            "Expected",
            "Ours",
            "Error",
            "Tolerance",
            "Result",
        ]);
        for check in case {
            let outcome = match check.outcome {
                CheckOutcome::Pass => "pass",
                CheckOutcome::Miss => "MISS",
                CheckOutcome::Fail => "FAIL",
            };
            let error = if check.ours == check.expected {
                "0".into()
            } else {
                format!("{:+.2}%", 100.0 * check.error)
            };
            let tolerance = if check.tolerance < 1e-6 {
                "exact".into()
            } else {
                format!("{:.1}%", 100.0 * check.tolerance)
            };
            table.add_row([
                &check.case,
                &check.check,
                &figure(check.expected),
                &figure(check.ours),
                &error,
                &tolerance,
                outcome,
            ]);
        }
        text += &format!("Source: {}\n\n{table}\n\n", case[0].source);
    }
    let count = |outcome| checks.iter().filter(|check| check.outcome == outcome).count();
    text + &format!(
        "{} pass, {} fail, and {} are known misses.\n",
        count(CheckOutcome::Pass),
        count(CheckOutcome::Fail),
        count(CheckOutcome::Miss)
    )
}

/// A value to about five significant digits.
fn figure(value: f64) -> String {
    let decimals = if value.fract() == 0.0 {
        0.0
    } else {
        (4.0 - value.abs().log10().floor()).clamp(0.0, 6.0)
    };
    format!("{value:.*}", decimals as usize)
}
