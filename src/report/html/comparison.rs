//! The report of `compare`.

use indexmap::IndexSet;

use super::contrasts::{MetricPair, add_error_chart, add_metric_charts};
use super::explanation::add_differences;
use super::flows::fct_distribution;
use super::page::Page;
use crate::analysis::statistics::Estimate;
use crate::experiment::compare::{Agreement, Comparison};
use crate::report::chart::{BLUE, VERMILION};
use crate::report::comparison::{point_name, remarks, table, verdict};
use crate::report::fast;
use crate::report::layout::metric_label;
use crate::report::numbers::quantity;
use crate::results::Severity;
use crate::results::measured::SIMULATION;
use crate::results::metrics::MetricUnit;

pub(crate) fn comparison(comparison: &Comparison) -> Page {
    let pairs = measured_pairs(comparison);
    let mut sentences = vec![verdict(comparison) + "."];
    sentences.extend(largest_error(&pairs));
    if !comparison.model_applies {
        sentences.push("The model does not describe this lab, as the findings say.".into());
    }
    let severity = if !comparison.passed {
        Severity::Error
    } else if comparison.model_applies {
        Severity::Info
    } else {
        Severity::Warning
    };
    let mut page = Page::new("compare", severity, sentences, &comparison.findings);
    page.add_to_verdict(fast::runs(comparison.fast));
    remarks(comparison).into_iter().for_each(|remark| page.text(remark));
    add_error_chart(
        &mut page,
        &pairs,
        "Error of the simulation",
        "Simulated over measured, less 1",
    );
    let reference =
        if comparison.source == SIMULATION { "the other simulation" } else { "measured" };
    add_metric_charts(&mut page, &pairs, [reference, "simulated"]);
    add_fct_charts(&mut page, comparison, reference);
    if !comparison.points.is_empty() {
        page.table(table(comparison));
    }
    if let Some(ports) = &comparison.ports {
        add_differences(&mut page, &ports.differences, &ports.joined, ports.seeds);
    }
    page
}

/// A pair for each metric that was measured, at each point.
fn measured_pairs(comparison: &Comparison) -> Vec<MetricPair> {
    let without_interval = |mean| Estimate { mean, low: None, high: None };
    let mut pairs = Vec::new();
    for (index, point) in comparison.points.iter().enumerate() {
        for line in &point.metrics {
            let Some(measured) = line.figure.measured else { continue };
            pairs.push(MetricPair {
                condition: point_name(comparison, index),
                metric: line.figure.metric.clone(),
                sides: [measured, without_interval(line.figure.simulated)],
                error: line.error.filter(|_| line.tolerance.is_some()).map(without_interval),
                tolerance: line.tolerance.map(|share| [-share, share]),
                failed: line.verdict == Agreement::Failed,
            });
        }
    }
    pairs
}

fn largest_error(pairs: &[MetricPair]) -> Option<String> {
    let (pair, error) = pairs
        .iter()
        .filter_map(|pair| Some((pair, pair.error?.mean)))
        .max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()))?;
    Some(format!(
        "The largest judged error is {} in {} ({}).",
        quantity(MetricUnit::Share, error),
        metric_label(&pair.metric),
        pair.condition
    ))
}

/// Adds both sides' FCT distributions for up to four workloads, each at its first point.
fn add_fct_charts(page: &mut Page, comparison: &Comparison, reference: &str) {
    let points = comparison.points.iter().enumerate();
    let all =
        points.flat_map(|(index, point)| point.distributions.iter().map(move |fcts| (index, fcts)));
    let mut seen = IndexSet::new();
    let firsts = all.filter(|(_, fcts)| seen.insert(&fcts.workload));
    for (number, (index, fcts)) in (1..).zip(firsts).take(4) {
        let sides = [
            (reference, BLUE, fcts.measured_us.clone()),
            ("simulated", VERMILION, fcts.simulated_us.clone()),
        ];
        let title = format!("FCTs of {} ({})", fcts.workload, point_name(comparison, index));
        let caption = format!(
            "The area between the two is {} of the measured mean.",
            quantity(MetricUnit::Share, fcts.distance)
        );
        page.chart(fct_distribution(&format!("fct-{number}"), &title, &sides), &caption);
    }
}
