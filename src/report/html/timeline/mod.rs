//! The timeline: what the jobs and the fabric did, as panels over one axis of time.

mod actions;
mod columns;
mod fabric;
mod jobs;
mod queue;
mod workloads;

use columns::{Columns, EDGES};

use crate::report::chart::*;
use crate::report::html::exact::exact;
use crate::report::html::page::Page;
use crate::report::html::skipped;
use crate::report::jobs::short_episode;
use crate::results::metrics::MetricUnit;
use crate::results::recorded::RecordedRun;

pub(super) fn add(page: &mut Page, run: &RecordedRun) {
    let Some(columns) = Columns::new(run).map(Columns::with_skipped) else {
        return page.text("Nothing crossed the fabric, so it has no timeline.");
    };
    let slowest = workloads::slowest_iteration(&run.iterations);
    let episode = short_episode(&run.result);
    let mut panels = Vec::from_iter(workloads::steps_panel(run, slowest));
    panels.extend(jobs::activity_panels(run));
    panels.extend(run.actions.iter().flat_map(|actions| actions::panels(&columns, actions)));
    panels.extend(traffic_panels(&columns));
    let shading = skipped::add_bands(&mut panels, &run.result);
    for (index, panel) in panels.iter_mut().enumerate() {
        // In the other panels this band would hide those of what was skipped.
        if let Some(slowest) = slowest.filter(|_| index == 0 || shading.is_empty()) {
            let band = panel.add(
                Shape::Box,
                pale(YELLOW),
                [slowest.start_us, slowest.end_us].into_iter().zip(EDGES),
            );
            (index == 0).then(|| band.legend("slowest iteration"));
        }
        if let Some(episode) = episode {
            let line =
                panel.add(Shape::Dashes, VERMILION, EDGES.map(|edge| (episode.start_us, edge)));
            (index == 0).then(|| line.legend("start of the worst episode"));
        }
    }
    add_fault_events(&mut panels, run);
    let finer =
        if columns.spans.len() < 64 { " For finer columns, raise `telemetry.bins`." } else { "" };
    let caption = format!(
        "Each column is {}, and keeps the deepest queue in it. Kmin and Kmax bound the egress queue. The XOFF limit bounds what the switch holds from \
         one ingress port, and falls as the buffer fills; those two are sampled at the columns' ends. Counts are over the whole fabric. Hover for values.{finer}{shading}",
        columns.width()
    );
    page.chart(
        Chart::new("timeline", "Timeline", time_axis("Simulated time", run), panels),
        &caption,
    );
    if let Some((episode, recorded)) = episode.zip(run.episode.as_ref()) {
        add_episode(page, recorded, episode.start_us);
    }
}

/// The same panels for the worst episode alone.
fn add_episode(page: &mut Page, episode: &RecordedRun, start_us: f64) {
    let Some(columns) = Columns::new(episode) else { return };
    let mut panels = Vec::from_iter(jobs::episode_steps_panel(episode));
    panels.extend(traffic_panels(&columns));
    add_fault_events(&mut panels, episode);
    let label =
        format!("Time since the episode began, at {}", exact(MetricUnit::Microseconds, start_us));
    let caption = format!(
        "Each column is {}. This is the stretch of traffic with the most drops or, failing that, the most pause time, ECN marks or bytes.",
        columns.width()
    );
    page.chart(
        Chart::new("episode", "The worst episode", time_axis(&label, episode), panels),
        &caption,
    );
}

fn time_axis(label: &str, run: &RecordedRun) -> ChartAxis {
    ChartAxis::new(label, MetricUnit::Microseconds, AxisRange::UpTo(run.result.totals.duration_us))
}

fn traffic_panels(columns: &Columns) -> impl Iterator<Item = Panel> {
    workloads::flows_panel(columns.run).into_iter().chain([
        queue::panel(columns),
        fabric::counts_panel(columns, "ECN marks", ORANGE, |bin| bin.ecn_marks),
        fabric::counts_panel(columns, "CNPs", GREEN, |bin| bin.cnps_sent),
        fabric::rates_panel(columns),
        fabric::pauses_panel(columns),
        fabric::counts_panel(columns, "Drops", VERMILION, |bin| bin.drops),
    ])
}

fn add_fault_events(panels: &mut [Panel], run: &RecordedRun) {
    for (index, panel) in panels.iter_mut().enumerate() {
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
}
