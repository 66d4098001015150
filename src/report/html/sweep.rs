//! The report of `sweep`.

use indexmap::{IndexMap, IndexSet};

use super::contrasts::add_interval;
use super::heat_map::{self, KnobAxis};
use super::page::Page;
use super::pareto;
use super::search_point::SearchPoint;
use super::sorting::sort_by;
use crate::analysis::count;
use crate::analysis::statistics::Estimate;
use crate::experiment::axis::SettingUnit;
use crate::experiment::sweep::Sweep;
use crate::report::chart::*;
use crate::report::fast;
use crate::report::layout::metric_label;
use crate::report::numbers::estimate;
use crate::report::sweep::table;
use crate::results::Severity;
use crate::results::measured::settings_label;
use crate::results::metrics;

/// The most rows in the chart of the best points.
const MAX_BEST_POINTS: usize = 15;
/// A sweep has no constraints, so it goes by the default ones of `calibrate`.
const SAFETY_NOTE: &str = "Safe means that all work finishes, expectations hold, nothing is dropped, and no port is paused for over 5% of the run.";

pub(crate) fn sweep(sweep: &Sweep) -> Page {
    let metric = sweep.objectives[0].as_str();
    let points = ranked_points(sweep, metric);
    let best = points.first().filter(|best| best.is_safe);
    let severity = if best.is_some() { Severity::Info } else { Severity::Warning };
    let mut page = Page::new("sweep", severity, verdict(sweep, &points, metric), &sweep.findings);
    page.add_to_verdict(fast::runs(sweep.fast));
    let knobs = knob_axes(sweep, &points, metric);
    heat_map::add(&mut page, &points, &knobs, metric, best.map(|best| &best.settings), SAFETY_NOTE);
    let current = points.iter().find(|point| point.settings == sweep.current);
    let objectives = Vec::from_iter(IndexSet::<_>::from_iter(
        sweep.objectives.iter().map(String::as_str).chain(["totals.peak_queue_bytes"]),
    ));
    let highlights = [("current", Shape::Ring, current), ("recommended", Shape::Target, best)];
    pareto::add(&mut page, &points, &objectives, &highlights);
    let caption = format!(
        "Rows give {}. Means have 95% intervals over the seeds; where those overlap, the order may be chance.",
        sweep.keys.join(", ")
    );
    page.chart(best_points_chart(&points, metric), &caption);
    page.table(table(sweep).0);
    page
}

/// The points that ran: the safe ones first, and then the best by `metric`.
fn ranked_points(sweep: &Sweep, metric: &str) -> Vec<SearchPoint> {
    let mut points =
        Vec::from_iter(sweep.points.iter().filter(|point| point.runs > 0).map(|point| {
            let mean = |key: &str| point.metrics.get(key).map_or(0.0, |value| value.mean);
            let is_safe = point.unfinished + point.failed_expectations == 0
                && mean("totals.drops") == 0.0
                && mean("totals.paused_share").max(mean("totals.busy_paused_share")) <= 0.05;
            SearchPoint {
                settings: point.settings.clone(),
                metrics: point.metrics.clone(),
                is_safe,
            }
        }));
    sort_by(&mut points, |a, b| a.compare(b, metric));
    points
}

fn verdict(sweep: &Sweep, ranked: &[SearchPoint], metric: &str) -> Vec<String> {
    let safe = &ranked[..ranked.partition_point(|point| point.is_safe)];
    let mut sentences = vec![format!(
        "{} on {}: {} safe, {} on the Pareto front, and {} that could not run.",
        count(sweep.points.len(), "point"),
        count(sweep.seeds.len(), "seed"),
        safe.len(),
        sweep.points.iter().filter(|point| point.pareto).count(),
        sweep.points.len() - ranked.len()
    )];
    let Some((best, &value)) =
        safe.first().and_then(|best| Some((best, best.metrics.get(metric)?)))
    else {
        sentences.push("No point can be recommended.".into());
        return sentences;
    };
    sentences.push(format!(
        "The best safe point is {}, with a {} of {}.",
        settings_label(&best.settings),
        metric_label(metric),
        estimate(metrics::unit(metric), value)
    ));
    let overlaps = |other: &&Estimate| {
        other.low.unwrap_or(other.mean) <= value.high.unwrap_or(value.mean)
            && value.low.unwrap_or(value.mean) <= other.high.unwrap_or(other.mean)
    };
    let overlapping =
        safe[1..].iter().filter_map(|point| point.metrics.get(metric)).filter(overlaps).count();
    if overlapping > 0 {
        sentences.push(format!(
            "That point's interval overlaps those of {}, so its lead may be chance.",
            count(overlapping, "other safe point")
        ));
    }
    sentences
}

/// An axis for each swept key. Of more than two, those with the largest effect on `metric` are first.
fn knob_axes(sweep: &Sweep, ranked: &[SearchPoint], metric: &str) -> Vec<KnobAxis> {
    let number = |text: &str| SettingUnit::read(text).map(|(number, _)| number);
    let mut knobs = Vec::from_iter(sweep.keys.iter().map(|key| {
        let mut values = Vec::from_iter(IndexSet::<_>::from_iter(
            sweep.points.iter().filter_map(|point| point.settings.get(key).cloned()),
        ));
        if values.iter().all(|value| number(value).is_some()) {
            sort_by(&mut values, |a, b| number(a).partial_cmp(&number(b)).expect("numbers"));
        }
        KnobAxis { key: key.clone(), values, current: sweep.current.get(key).cloned(), safe: None }
    }));
    if knobs.len() > 2 {
        // A knob's effect is the range of costs among the best points at each of its values.
        let effect = |knob: &KnobAxis| {
            let mut best_costs = IndexMap::new();
            for point in ranked {
                let cost = point.cost(metric).unwrap_or(0.0);
                best_costs.entry(point.settings.get(&knob.key)).or_insert(cost);
            }
            best_costs.values().copied().fold(f64::NEG_INFINITY, f64::max)
                - best_costs.values().copied().fold(f64::INFINITY, f64::min)
        };
        sort_by(&mut knobs, |a, b| effect(b).total_cmp(&effect(a)));
    }
    knobs
}

fn best_points_chart(ranked: &[SearchPoint], metric: &str) -> Chart {
    let with_values = ranked.iter().filter_map(|point| Some((point, *point.metrics.get(metric)?)));
    let shown = Vec::from_iter(with_values.take(MAX_BEST_POINTS));
    let names =
        shown.iter().map(|(point, _)| Vec::from_iter(point.settings.values().cloned()).join(", "));
    let mut panel = Panel::rows("", names.collect(), 20);
    for (row, &(point, value)) in (0..).map(f64::from).zip(&shown) {
        let (shape, colour, legend) = point.marker();
        add_interval(&mut panel, colour, row, value, 0.0);
        panel.add(shape, colour, [(value.mean, row)]).tooltip(point.tooltip()).legend(legend);
    }
    let x = ChartAxis::new(metric_label(metric), metrics::unit(metric), AxisRange::Tight);
    Chart::new("intervals", "The best points", x, vec![panel])
}
