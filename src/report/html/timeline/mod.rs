//! The timeline: what the jobs and the fabric did, as panels over one axis of time.

mod columns;
mod fabric;
mod queue;
mod workloads;

use columns::{Columns, EDGES};

use crate::report::chart::*;
use crate::report::html::exact::exact;
use crate::report::html::page::Page;
use crate::results::metrics::MetricUnit;
use crate::results::recorded::RecordedRun;

pub(super) fn add(page: &mut Page, run: &RecordedRun) {
    let Some(columns) = Columns::new(run) else {
        return page.text("Nothing crossed the fabric, so it has no timeline.");
    };
    let width = columns.width();
    let slowest = workloads::slowest_iteration(&run.iterations);
    let mut panels = Vec::from_iter(workloads::steps_panel(run, slowest));
    panels.extend(workloads::flows_panel(run));
    panels.extend([
        queue::panel(&columns),
        fabric::counts_panel(&columns, "ECN marks", ORANGE, |bin| bin.ecn_marks),
        fabric::counts_panel(&columns, "CNPs", GREEN, |bin| bin.cnps_sent),
        fabric::rates_panel(&columns),
        fabric::pauses_panel(&columns),
        fabric::counts_panel(&columns, "Drops", VERMILION, |bin| bin.drops),
    ]);
    for (index, panel) in panels.iter_mut().enumerate() {
        if let Some(slowest) = slowest {
            let band = panel.add(
                Shape::Box,
                pale(YELLOW),
                [slowest.start_us, slowest.end_us].into_iter().zip(EDGES),
            );
            (index == 0).then(|| band.legend("slowest iteration"));
        }
        for event in run.result.events.iter().take(12) {
            let line = panel.add(Shape::Line(1), INK, EDGES.map(|edge| (event.time_us, edge)));
            let line = line.tooltip(format!(
                "{} on {}: {} at {}",
                event.kind,
                event.place,
                event.what,
                exact(MetricUnit::Microseconds, event.time_us)
            ));
            (index == 0).then(|| line.legend("fault event"));
        }
    }
    let x = ChartAxis::new(
        "Simulated time",
        MetricUnit::Microseconds,
        AxisRange::UpTo(run.result.totals.duration_us),
    );
    let finer =
        if columns.spans.len() < 64 { " For finer columns, raise `telemetry.bins`." } else { "" };
    let caption = format!(
        "Each column is {width}, and keeps the deepest queue in it. Kmin and Kmax bound the egress queue. The XOFF limit bounds what the switch holds from \
         one ingress port, and falls as the buffer fills; those two are sampled at the columns' ends. Counts are over the whole fabric. Hover for values.{finer}"
    );
    page.chart(Chart::new("timeline", "Timeline", x, panels), &caption);
}
