//! The chart and the table of where each job's time went.

use super::exact::exact;
use super::page::Page;
use crate::report::chart::*;
use crate::report::jobs::{parts_table, shown_parts, timed_jobs};
use crate::report::numbers::quantity;
use crate::results::metrics::MetricUnit;
use crate::results::{RunResult, TimePart, TimePartKind};

const MAX_ROWS: usize = 14;

pub(super) fn add(page: &mut Page, result: &RunResult) {
    let mut jobs = timed_jobs(result);
    jobs.retain(|(_, job)| !job.time_parts.is_empty());
    if jobs.is_empty() {
        return;
    }
    let panels = jobs.iter().map(|(name, job)| panel(name, &shown_parts(job, MAX_ROWS)));
    let x = ChartAxis::new(
        "Time of the mean rank, over the whole job",
        MetricUnit::Microseconds,
        AxisRange::FromZero,
    );
    page.chart(
        Chart::new("time-parts", "Where the time went", x, panels.collect()),
        "A collective counts for as long as it blocks a rank, so what compute hides is left out, and waiting in it for a rank that comes late is included. \
         A loss under 0 means that ranks left a collective before its busiest NIC was done, and waited in a later step.",
    );
    jobs.iter().for_each(|(name, job)| page.table(parts_table(name, job, MAX_ROWS)));
}

fn panel(name: &str, parts: &[TimePart]) -> Panel {
    // The ideal compute would dwarf all else, so it is only named.
    let is_compute = |part: &TimePart| part.kind == TimePartKind::Compute;
    let compute: f64 = parts.iter().filter(|part| is_compute(part)).map(|part| part.ideal_us).sum();
    let title =
        format!("{name}, beyond {} of compute", quantity(MetricUnit::Microseconds, compute));
    let label = |part: &TimePart| {
        if is_compute(part) { "added compute".into() } else { part.label.clone() }
    };
    let mut panel = Panel::rows(&title, parts.iter().map(label).collect(), 24);
    for (row, part) in (0..).map(f64::from).zip(parts) {
        let [time, ideal, lost] = [part.time_us, part.ideal_us, part.lost_us]
            .map(|us| exact(MetricUnit::Microseconds, us));
        let tooltip = format!("{}: {time}\nideal {ideal}, lost {lost}", part.label);
        let kept = match part.kind {
            TimePartKind::Receive => (GREY, "the pipeline's bubble"),
            _ => (SKY, "in the ideal too"),
        };
        let added = match part.kind {
            TimePartKind::Compute => (PURPLE, "added by jitter and stragglers"),
            _ => (VERMILION, "lost"),
        };
        let (split, end) = match is_compute(part) {
            true => (0.0, part.lost_us),
            false => (part.ideal_us.min(part.time_us).max(0.0), part.time_us),
        };
        for ((colour, legend), from, to) in [(kept, 0.0, split), (added, split, end)] {
            if to - from >= 1e-3 {
                let corners = [(from, row - 0.35), (to, row + 0.35)];
                panel.add(Shape::Box, colour, corners).tooltip(&tooltip).legend(legend);
            }
        }
    }
    panel
}
