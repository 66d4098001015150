//! The report of a ramp.

use super::exact::{exact, exact_estimate};
use super::page::Page;
use crate::experiment::axis::SettingUnit;
use crate::experiment::ramp::Ramp;
use crate::report::chart::*;
use crate::report::fast;
use crate::report::ramp::{describe_onsets, margins, table};
use crate::results::metrics::{self, MetricUnit};
use crate::results::{Finding, Severity};

/// The key, label and colour of each onset's band. A band runs from its onset to the right edge,
/// and later bands cover earlier ones.
const BANDS: [(&str, &str, Colour); 4] = [
    ("queueing", "queueing", SKY),
    ("marking", "ECN", GREEN),
    ("pfc", "PFC", ORANGE),
    ("loss", "loss", VERMILION),
];
/// The metric, title and axis label of each panel.
const CURVES: [(&str, &str, &str); 4] = [
    ("goodput_gbps", "Goodput", "rate"),
    ("tail_us", "Tail latency (p99)", "time"),
    ("peak_queue_bytes", "Peak queue", "depth"),
    ("paused_share", "Paused, at the worst port", "of the run"),
];

pub(crate) fn ramp(ramp: &Ramp) -> Page {
    let findings = findings(ramp);
    let (opening, onsets) = describe_onsets(ramp);
    let onsets = String::from_iter(
        onsets
            .iter()
            .map(|(label, at)| format!("{}: {at}. ", label.trim().replace("in the", "In the"))),
    );
    let margins = String::from_iter(margins(ramp).iter().map(|line| format!("{line}. ")));
    let severity = if findings.is_empty() { Severity::Info } else { Severity::Warning };
    let mut page = Page::new("ramp", severity, vec![opening + ".", onsets, margins], &findings);
    page.add_to_verdict(fast::runs(ramp.fast));
    let caption = format!(
        "Goodput and tail are those of `{}`. Dots are means over the seeds, with 95% intervals. A band begins at the mean onset, and covers any milder one.",
        ramp.workload
    );
    page.chart(envelope_chart(ramp), &caption);
    page.table(table(ramp));
    page
}

/// The mean intensity at an onset, if the ramp reached it.
fn mean_onset(ramp: &Ramp, name: &str) -> Option<f64> {
    Some(ramp.onsets.get(name)?.spread?.mean)
}

fn findings(ramp: &Ramp) -> Vec<Finding> {
    let mut findings = Vec::new();
    if mean_onset(ramp, "loss").is_some() {
        let message = "packets are dropped within this range";
        findings.push(Finding::warning("loss", ramp.key.clone(), message.into()));
    }
    if ramp.mark_to_pause_us.map_or(mean_onset(ramp, "pfc").is_some(), |lead| lead.mean < 0.0) {
        let message = "at the onset of PFC, pauses come before ECN marks. Next: lower `ecn.kmin`, or raise `pfc.alpha`";
        findings.push(Finding::warning("pfc_before_ecn", ramp.key.clone(), message.into()));
    }
    findings
}

/// The unit of the x axis, and the factor that converts an intensity to it.
fn x_unit(ramp: &Ramp) -> (MetricUnit, f64) {
    match ramp.unit {
        SettingUnit::Bytes => (MetricUnit::Bytes, 1.0),
        SettingUnit::Time => (MetricUnit::Microseconds, 1.0),
        SettingUnit::Percent => (MetricUnit::Share, 1.0),
        SettingUnit::Rate => (MetricUnit::Gbps, 1e-9),
        _ => (MetricUnit::Count, 1.0),
    }
}

fn envelope_chart(ramp: &Ramp) -> Chart {
    let panels = CURVES.iter().enumerate().map(|(index, &(metric, title, label))| {
        let range = if metric == "tail_us" { AxisRange::LogIfWide } else { AxisRange::FromZero };
        let y = ChartAxis::new(label, metrics::unit(metric), range);
        let mut panel = Panel::new(title, y, if index < 2 { 160 } else { 80 });
        add_bands(&mut panel, ramp, index == 0);
        add_curve(&mut panel, ramp, metric);
        panel
    });
    let x = ChartAxis::new(&ramp.key, x_unit(ramp).0, AxisRange::LogIfWide);
    Chart::new("ramp", "The envelope", x, panels.collect())
}

/// Shades the panel from each onset on, and draws a dashed line at each onset measured in the lab.
fn add_bands(panel: &mut Panel, ramp: &Ramp, with_legend: bool) {
    let (unit, scale) = x_unit(ramp);
    let rightward = |from: f64| [(from, f64::NEG_INFINITY), (f64::INFINITY, f64::INFINITY)];
    let idle = panel.add(Shape::Box, pale(pale(GREY)), rightward(f64::NEG_INFINITY));
    if with_legend {
        idle.legend("idle");
    }
    for (name, label, colour) in BANDS {
        let Some(start) = mean_onset(ramp, name) else { continue };
        let is_from_start = ramp.onsets[name].status == "from_the_start";
        let from = if is_from_start { f64::NEG_INFINITY } else { start * scale };
        let fill = mixed(colour, WHITE, if name == "loss" { 0.45 } else { 0.75 });
        let band = panel
            .add(Shape::Box, fill, rightward(from))
            .tooltip(format!("{label} from {}", exact(unit, start * scale)));
        if with_legend {
            band.legend(label);
        }
        if let Some(measured) =
            ramp.measured_onsets.as_ref().and_then(|onsets| onsets.get(name)?.at)
        {
            let ends = [f64::NEG_INFINITY, f64::INFINITY].map(|edge| (measured * scale, edge));
            let line = panel.add(Shape::Dashes, colour, ends);
            if with_legend {
                line.legend(&format!("{label} in the lab"));
            }
        }
    }
}

/// Draws a metric's mean and interval at each level of the ramp.
fn add_curve(panel: &mut Panel, ramp: &Ramp, metric: &str) {
    let (_, scale) = x_unit(ramp);
    let unit = metrics::unit(metric);
    let levels =
        Vec::from_iter(ramp.curve.iter().filter_map(|level| {
            Some((level, level.intensity * scale, *level.metrics.get(metric)?))
        }));
    panel.add(Shape::Line(2), BLUE, levels.iter().map(|&(_, x, value)| (x, value.mean)));
    for (level, x, value) in levels.iter().step_by(levels.len().div_ceil(200).max(1)).copied() {
        // An interval that reaches under 0 says only that there are few seeds, so it is clipped.
        let interval = value.low.zip(value.high).into_iter().flat_map(|(low, high)| {
            [
                (x, if low > 0.0 { low } else { f64::NEG_INFINITY }),
                (x, if unit == MetricUnit::Share { high.min(1.0) } else { high }),
            ]
        });
        panel.add(Shape::Line(1), INK, interval);
        let is_unfinished = level.unfinished > 0;
        let (shape, remark) =
            if is_unfinished { (Shape::Cross, ", unfinished") } else { (Shape::Dot, "") };
        let tooltip = format!("{}: {}{remark}", level.value, exact_estimate(unit, value));
        let marker = panel.add(shape, BLUE, [(x, value.mean)]).tooltip(tooltip);
        if is_unfinished {
            marker.legend("unfinished");
        }
    }
}
