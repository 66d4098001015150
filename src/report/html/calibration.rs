//! The report of `calibrate`.

use std::path::PathBuf;

use super::contrasts::{MetricPair, add_error_chart};
use super::heat_map::{self, KnobAxis};
use super::page::Page;
use super::pareto;
use super::search_point::SearchPoint;
use super::sorting::sort_by;
use crate::analysis::statistics::Estimate;
use crate::experiment::calibrate::{Calibration, Candidate};
use crate::report::calibration::{fast_runs, held_out_tables, knobs, verdict};
use crate::report::chart::Shape;
use crate::report::{assurance, doubts};
use crate::results::Severity;

const SAFETY_NOTE: &str = "These are the two knobs that matter most, and safe means feasible on the search's seeds. The safe region holds only while the other knobs are inside their own safe ranges.";

pub(crate) fn calibration(calibration: &Calibration, inputs: &[PathBuf]) -> Page {
    let mut sentences = Vec::from_iter(assurance::dependence(calibration));
    if let Some(input) = inputs.first().filter(|_| !sentences.is_empty()) {
        sentences
            .extend(doubts::advice_sentences(&calibration.doubts, &input.display().to_string()));
    }
    let [outcome, runs] = verdict(calibration, inputs);
    sentences.extend(assurance::rare_failure(calibration, inputs));
    sentences.push(outcome);
    sentences.extend(assurance::price(calibration, inputs));
    sentences.extend(assurance::robustness(calibration));
    sentences.extend(assurance::missed_failures(calibration));
    sentences.extend(assurance::fidelity(calibration));
    sentences.push(runs);
    if !calibration.recommended.is_empty() {
        let settings = calibration.recommended.iter().map(|(key, value)| format!("{key}={value}"));
        sentences.push(format!("Recommended: {}.", Vec::from_iter(settings).join(", ")));
    }
    sentences.extend(fast_runs(calibration));
    let severity = match calibration.robust {
        _ if !calibration.status.is_success() => Severity::Error,
        _ if calibration.has_rare_failure() => Severity::Warning,
        Some(false) => Severity::Warning,
        _ => Severity::Info,
    };
    let mut page = Page::new("calibrate", severity, sentences, &calibration.findings.concat());
    assurance::worlds(calibration).into_iter().for_each(|table| page.table(table));
    if let Some((heading, table)) = assurance::choices(calibration) {
        page.text(heading);
        page.table(table);
    }
    let (table, notes) = knobs(calibration);
    page.table(table);
    notes.into_iter().for_each(|note| page.text(note));
    add_search_charts(&mut page, calibration);
    if let Some(held_out) = &calibration.held_out {
        let pairs = inputs.iter().zip(&held_out.effect().metrics).flat_map(|(input, contrasts)| {
            contrasts.iter().map(|contrast| MetricPair::of(&input.display().to_string(), contrast))
        });
        let title = match held_out.stressed {
            Some(_) => "The best point against the start, on the seeds of the stress test",
            None => "The best point against the start, on seeds that the search never saw",
        };
        add_error_chart(&mut page, &Vec::from_iter(pairs), title, "Change");
        held_out_tables(held_out, inputs).for_each(|table| page.table(table));
    }
    page
}

/// Adds the heat map and the Pareto fronts of the points that the search tried.
fn add_search_charts(page: &mut Page, calibration: &Calibration) {
    let metric = calibration.objective.as_str();
    let objectives = [metric, "totals.paused_share", "totals.peak_queue_bytes"];
    let to_point = |candidate: &Candidate| {
        let means = [candidate.objective, candidate.paused_share, candidate.peak_queue_bytes];
        let values = means.map(|mean| Estimate { mean, low: None, high: None });
        SearchPoint {
            settings: candidate.settings.clone(),
            metrics: objectives.map(String::from).into_iter().zip(values).collect(),
            is_safe: candidate.feasible,
        }
    };
    let mut points = Vec::from_iter(calibration.tried.iter().map(to_point));
    let recommended = Some(&calibration.recommended).filter(|settings| !settings.is_empty());
    // Running on PFC alone is no value of the knobs, so it has no place on the map.
    let on_map = recommended.filter(|_| calibration.best.settings != calibration.pfc_only.settings);
    heat_map::add(page, &points, &knob_axes(calibration), metric, on_map, SAFETY_NOTE);
    points.extend([&calibration.baseline, &calibration.pfc_only].map(to_point));
    let baseline = to_point(&calibration.baseline);
    let best = to_point(&calibration.best);
    let best_name = if recommended.is_some() { "recommended" } else { "best found" };
    let highlights =
        [("current", Shape::Ring, Some(&baseline)), (best_name, Shape::Target, Some(&best))];
    pareto::add(page, &points, &objectives, &highlights);
}

/// An axis for each knob, the most important first.
fn knob_axes(calibration: &Calibration) -> Vec<KnobAxis> {
    let mut by_importance = Vec::from_iter(&calibration.knobs);
    sort_by(&mut by_importance, |a, b| b.importance.total_cmp(&a.importance));
    Vec::from_iter(by_importance.iter().map(|knob| KnobAxis {
        key: knob.key.clone(),
        values: knob.values.clone(),
        current: knob.before.clone(),
        safe: knob.safe.clone(),
    }))
}
