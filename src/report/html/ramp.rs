//! The report of a ramp.

use super::Page;
use crate::experiment::axis::Unit;
use crate::experiment::ramp::Ramp;
use crate::report::chart::*;
use crate::report::layout::{exact, exact_estimate};
use crate::report::ramp::{envelope, margins, table};
use crate::results::{Finding, Severity};

/// Each begins at its onset, unless a later one has begun.
const BANDS: [(&str, &str, Colour); 4] = [
    ("queueing", "queueing", SKY),
    ("marking", "ECN", GREEN),
    ("pfc", "PFC", ORANGE),
    ("loss", "loss", VERMILION),
];
const CURVES: [(&str, &str, &str); 4] = [
    ("goodput_gbps", "Goodput", "rate"),
    ("tail_us", "Tail latency (p99)", "time"),
    ("peak_queue_bytes", "Peak queue", "depth"),
    ("paused_share", "Paused, at the worst port", "of the run"),
];

pub(crate) fn ramp(ramp: &Ramp) -> Page {
    let at = |name: &str| Some(ramp.onsets.get(name)?.spread?.mean);
    let mut findings = Vec::from_iter(at("loss").map(|_| {
        Finding::warning("loss", ramp.key.clone(), "packets are dropped within this range".into())
    }));
    if ramp.mark_to_pause_us.map_or(at("pfc").is_some(), |lead| lead.mean < 0.0) {
        findings.push(Finding::warning("pfc_before_ecn", ramp.key.clone(), "where PFC starts, it acts before ECN does. Next: lower `ecn.kmin`, or raise `pfc.alpha`".into()));
    }
    let (opening, onsets) = envelope(ramp);
    let onsets = String::from_iter(
        onsets
            .iter()
            .map(|(label, at)| format!("{}: {at}. ", label.trim().replace("in the", "In the"))),
    );
    let tone = if findings.is_empty() { Severity::Info } else { Severity::Warning };
    let mut page = Page::new(
        "ramp",
        tone,
        vec![
            opening + ".",
            onsets,
            String::from_iter(margins(ramp).iter().map(|line| format!("{line}. "))),
        ],
        &findings,
    );

    let (key, scale) = match ramp.unit {
        Unit::Bytes => ("_bytes", 1.0),
        Unit::Time => ("_us", 1.0),
        Unit::Percent => ("_share", 1.0),
        Unit::Rate => ("_gbps", 1e-9),
        _ => ("", 1.0),
    };
    let panels = CURVES.iter().enumerate().map(|(index, &(metric, title, label))| {
        let mut panel = Panel::new(
            title,
            Axis::new(
                label,
                metric,
                if metric == "tail_us" { Spacing::Wide } else { Spacing::FromZero },
            ),
            if index < 2 { 160 } else { 80 },
        );
        panel.legend.extend((index == 0).then(|| ("idle".into(), Shape::Box, pale(pale(GREY)))));
        panel.add(
            Shape::Box,
            pale(pale(GREY)),
            [(f64::NEG_INFINITY, f64::NEG_INFINITY), (f64::INFINITY, f64::INFINITY)],
        );
        for (name, band, colour) in BANDS {
            let Some(start) = at(name) else { continue };
            let from = if ramp.onsets[name].status == "from_the_start" {
                f64::NEG_INFINITY
            } else {
                start * scale
            };
            let added = panel
                .add(
                    Shape::Box,
                    mixed(colour, WHITE, if name == "loss" { 0.45 } else { 0.75 }),
                    [(from, f64::NEG_INFINITY), (f64::INFINITY, f64::INFINITY)],
                )
                .tip(format!("{band} from {}", exact(key, start * scale)));
            (index == 0).then(|| added.key(band));
            if let Some(measured) =
                ramp.measured_onsets.as_ref().and_then(|onsets| onsets.get(name)?.at)
            {
                let line = panel.add(
                    Shape::Dashes,
                    colour,
                    [f64::NEG_INFINITY, f64::INFINITY].map(|edge| (measured * scale, edge)),
                );
                (index == 0).then(|| line.key(&format!("{band} in the lab")));
            }
        }
        let levels = Vec::from_iter(ramp.curve.iter().filter_map(|level| {
            Some((level, level.intensity * scale, *level.metrics.get(metric)?))
        }));
        panel.add(Shape::Line(2), BLUE, levels.iter().map(|&(_, x, found)| (x, found.mean)));
        for (level, x, found) in levels.iter().step_by(levels.len().div_ceil(200).max(1)).copied() {
            // An interval that reaches under 0 says only that there are few seeds.
            panel.add(
                Shape::Line(1),
                INK,
                found.low.zip(found.high).into_iter().flat_map(|(low, high)| {
                    [
                        (x, if low > 0.0 { low } else { f64::NEG_INFINITY }),
                        (x, if metric == "paused_share" { high.min(1.0) } else { high }),
                    ]
                }),
            );
            let (shape, left) = if level.unfinished > 0 {
                (Shape::Cross, ", unfinished")
            } else {
                (Shape::Dot, "")
            };
            let dot = panel.add(shape, BLUE, [(x, found.mean)]).tip(format!(
                "{}: {}{left}",
                level.value,
                exact_estimate(metric, found)
            ));
            (level.unfinished > 0).then(|| dot.key("unfinished"));
        }
        panel
    });
    let caption = format!(
        "Goodput and tail are those of `{}`. Dots are means over the seeds, with 95% intervals. A band begins at the mean onset, and covers any milder one.",
        ramp.workload
    );
    page.chart(
        Chart::new(
            "ramp",
            "The envelope",
            Axis::new(&ramp.key, key, Spacing::Wide),
            panels.collect(),
        ),
        caption,
    );
    page.table(table(ramp));
    page
}
