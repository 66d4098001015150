//! What a run with `fast` skipped: a table of its steps, and bands on its timeline.

use super::exact::exact;
use super::page::Page;
use crate::report::chart::*;
use crate::report::fast::share;
use crate::report::layout::new_table;
use crate::report::numbers::{grouped, quantity};
use crate::results::RunResult;
use crate::results::metrics::MetricUnit;

pub(super) fn add_table(page: &mut Page, result: &RunResult) {
    let Some(fast) = result.fast.as_ref().filter(|fast| fast.exact.is_none()) else { return };
    page.text(
        "Totals and counts over time include estimates for what was skipped. FCTs, peaks, the list \
         of pauses and the worst episode come from what was simulated. Findings draw on both.",
    );
    let mut table = new_table(&["Step that was skipped", "Calls", "Simulated", "Mean time"]);
    table.add_rows(fast.steps.iter().map(|step| {
        [
            format!("{}: {}", step.workload, step.step),
            grouped(step.calls),
            share(step.simulated_share),
            quantity(MetricUnit::Microseconds, step.mean_us),
        ]
    }));
    if !table.is_empty() {
        page.table(table);
    }
}

/// Shades each stretch in which something was skipped, and returns a sentence for the caption.
pub(super) fn add_bands(panels: &mut [Panel], result: &RunResult) -> &'static str {
    let stretches = result.fast.as_ref().map_or(&[][..], |fast| &fast.stretches);
    for (index, panel) in panels.iter_mut().enumerate() {
        for stretch in stretches {
            let corners = [(stretch.start_us, f64::NEG_INFINITY), (stretch.end_us, f64::INFINITY)];
            let colour = mixed(pale(PURPLE), WHITE, 0.6 * stretch.simulated_share.clamp(0.0, 1.0));
            let band = panel.add(Shape::Box, colour, corners);
            if index == 0 {
                let [start, end] = corners.map(|(us, _)| exact(MetricUnit::Microseconds, us));
                let simulated = share(stretch.simulated_share);
                band.tooltip(format!("{start} to {end}: {simulated} of the payload simulated"))
                    .legend("skipped, wholly or in part");
            }
        }
        // The bands go first, so that they hide no other element's tooltip.
        panel.elements.rotate_right(stretches.len());
    }
    match stretches {
        [] => "",
        _ => {
            " In the pink stretches something was skipped, and the darker the more: their counts are estimates, and their queues those of what was simulated, with a gap where nothing was."
        }
    }
}
