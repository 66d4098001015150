//! The report of imported telemetry, and its chart of ports and steps against time.

use super::page::Page;
use crate::analysis::ports::Onset;
use crate::report::chart::*;
use crate::report::layout::sanitized;
use crate::report::ports::{clock_time, per_second, telemetry_headline, telemetry_table};
use crate::results::Severity;
use crate::results::measured::Measurement;
use crate::results::metrics::MetricUnit;
use crate::results::telemetry::{JobStep, MeasuredTimeline, PortsOverTime, Telemetry};

pub(crate) fn telemetry(
    measurement: &Measurement,
    telemetry: &Telemetry,
    timeline: &MeasuredTimeline,
) -> Page {
    let findings = &measurement.result.findings;
    let severity = findings.iter().map(|it| it.severity).max().unwrap_or(Severity::Info);
    let verdict = vec![
        telemetry_headline(telemetry, measurement.devices()),
        "`rocelab explain` sets these ports on a scenario's topology, and looks for a cause."
            .into(),
    ];
    let mut page = Page::new("import telemetry", severity, verdict, findings);
    add_timeline(&mut page, timeline, None);
    page.table(telemetry_table(telemetry));
    page
}

pub(super) fn add_timeline(page: &mut Page, timeline: &MeasuredTimeline, onset: Option<&Onset>) {
    let Some([start, .., end]) = timeline.maps.first().map(|map| &map.edges[..]) else { return };
    let x = |seconds: f64| 1e6 * (seconds.clamp(*start, *end) - start);
    let steps = timeline.steps.iter().filter(|step| step.end_s > *start && step.start_s < *end);
    let mut panels = Vec::from_iter(step_panel(&Vec::from_iter(steps), &x));
    panels.extend(timeline.maps.iter().map(|map| heat_map(map, &x)));
    for time in onset.iter().flat_map(|it| [it.began_s, it.ended_s]).flatten() {
        let line = [(x(time), f64::NEG_INFINITY), (x(time), f64::INFINITY)];
        panels.iter_mut().for_each(|panel| {
            panel.add(Shape::Dashes, VERMILION, line).legend("the time that was compared")
        });
    }
    let axis = ChartAxis::new(
        &format!("time since {}", clock_time(*start)),
        MetricUnit::Microseconds,
        AxisRange::UpTo(x(*end)),
    );
    page.chart(
        Chart::new("timeline", "Ports and steps against time", axis, panels),
        "Measured. Each map has the ports with the most of its signal. A pale grey cell counted nothing, and a blank one has no sample.",
    );
}

fn step_panel(steps: &[&JobStep], x: &dyn Fn(f64) -> f64) -> Option<Panel> {
    let axis = ChartAxis::new("step time", MetricUnit::Microseconds, AxisRange::FromZero);
    let mut panel = Panel::new("The job's steps", axis, 110);
    let points = steps
        .iter()
        .flat_map(|step| [step.start_s, step.end_s].map(|time| (x(time), 1e6 * step.seconds)));
    panel.add(Shape::Line(2), BLUE, points);
    (!steps.is_empty()).then_some(panel)
}

fn heat_map(map: &PortsOverTime, x: &dyn Fn(f64) -> f64) -> Panel {
    let most = map.ports.values().flatten().flatten().copied().fold(0.0, f64::max);
    let mut panel =
        Panel::rows(map.signal.words(), map.ports.keys().map(|port| sanitized(port)).collect(), 14);
    panel.add_shade_legend(&|share| {
        if share == 0.0 { "over 0".into() } else { per_second(map.signal, share * most) }
    });
    for (row, (port, rates)) in map.ports.iter().enumerate() {
        // Neighbours of one shade are one box, which keeps the page small.
        let level = |rate: &Option<f64>| rate.map(|rate| (16.0 * rate / most).ceil() as u8);
        let mut first = 0;
        for alike in rates.chunk_by(|a, b| level(a) == level(b)) {
            let [from, to] = [first, first + alike.len()].map(|edge| map.edges[edge]);
            first += alike.len();
            let Some(level) = level(&alike[0]) else { continue };
            let mean = alike.iter().flatten().sum::<f64>() / alike.len() as f64;
            let colour = if level == 0 { pale(GREY) } else { shade(f64::from(level) / 16.0) };
            let corners = [(x(from), row as f64 - 0.46), (x(to), row as f64 + 0.46)];
            panel.add(Shape::Box, colour, corners).tooltip(format!(
                "{port}: {} from {}",
                per_second(map.signal, mean),
                clock_time(from)
            ));
        }
    }
    panel
}
