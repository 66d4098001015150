//! The summary of `explain`.

use std::path::Path;

use comfy_table::Table;

use super::findings::finding;
use super::layout::{MAX_LISTED, aligned, indented, new_table, omitted, sanitized, wrapped};
use super::numbers::{percent, quantity};
use super::ports::{self, clock_time};
use crate::analysis::ports::Onset;
use crate::analysis::{count, list_first_few};
use crate::experiment::explain::{CauseKind, Cure, Explanation, ExplanationStatus};
use crate::results::metrics::MetricUnit;
use crate::scenario::json;

/// A first cause that explains less than this is called partial.
const WHOLLY: f64 = 0.6;

pub(crate) fn explanation(
    explanation: &Explanation,
    scenario: &Path,
    out: Option<&Path>,
) -> String {
    let verdict = verdict(explanation);
    let mut sections = vec![Vec::from_iter(verdict.iter().map(|it| wrapped(it))).join("\n")];
    sections.extend(explanation.findings.iter().map(finding));
    if !explanation.causes.is_empty() {
        let each = (1..).zip(&explanation.causes).map(|(rank, cause)| {
            let kind = json(&cause.kind);
            let headline = format!(
                "{rank}. {} at {}, which explains {}",
                kind.as_str().unwrap_or_default(),
                cause.place,
                percent(cause.explained_share)
            );
            let lines = [
                format!("Simulated as: {}.", cause.description),
                format!("To confirm: {}.", cause.check),
            ];
            [sanitized(&headline)]
                .into_iter()
                .chain(lines.map(|it| indented(&sanitized(&it), "   ")))
                .collect::<Vec<_>>()
                .join("\n")
        });
        sections.push(Vec::from_iter(each).join("\n"));
    }
    if !explanation.pause_tree.is_empty() {
        let shown = 2 * MAX_LISTED;
        let more = omitted(explanation.pause_tree.len(), shown, "paused ports");
        sections.push(
            Vec::from_iter([aligned(pause_table(explanation, shown))].into_iter().chain(more))
                .join("\n"),
        );
    }
    sections.extend(ports::sections(
        &explanation.differences,
        &explanation.joined,
        explanation.seeds,
    ));
    if !explanation.causes.is_empty() {
        sections.push(match out.map(|out| out.join("explained.json")) {
            Some(file) => sanitized(&format!(
                "Wrote {0}, the scenario with the first cause. Next, to test the repair: rocelab diff {0} {1}",
                file.display(),
                scenario.display()
            )),
            None => "With --out, the first cause is written as a scenario, for `diff` and `calibrate`.".into(),
        });
    }
    sections.join("\n\n") + "\n"
}

/// The sentences that a reader needs first.
pub(super) fn verdict(explanation: &Explanation) -> Vec<String> {
    let Explanation { status, causes, anomalies, onset, cure, seeds, tried, .. } = explanation;
    let anomalies = list_first_few(anomalies.iter().cloned());
    let mut sentences = vec![match causes.first() {
        Some(first) => format!(
            "Likeliest cause: {}. Simulated, it explains {} of what sets the counters apart from the scenario's{}.",
            first.description,
            percent(first.explained_share),
            if first.explained_share < WHOLLY {
                ", so its size or time may differ, or there may be a further cause"
            } else {
                ""
            }
        ),
        None if *status == ExplanationStatus::AsExpected => format!(
            "No cause: the counters are as the scenario makes them, within the spread of {seeds} seeds. Any pauses or marks come from its own traffic and settings, which `rocelab run` and `calibrate` judge."
        ),
        None => format!(
            "UNEXPLAINED: the counters differ from the scenario's in {anomalies}, and none of {} reproduces that. The scenario's traffic or wiring may not be the fabric's, or there may be several causes.",
            count(*tried, "simulated cause")
        ),
    }];
    let has_slow_steps = onset.as_ref().and_then(|it| it.steps).is_some_and(|it| it.coincide);
    if causes.is_empty() && has_slow_steps {
        sentences.push(
            "The slow steps may have a cause in the hosts, or in a counter that was not imported."
                .into(),
        );
    }
    let alike = Vec::from_iter(causes.iter().filter(|cause| cause.as_likely));
    if !alike.is_empty() {
        let list = Vec::from_iter(alike.iter().map(|cause| &cause.description[..])).join("; or ");
        sentences.push(format!(
            "These counters cannot tell that from: {list}. What would: {}.",
            causes[0].check
        ));
    }
    sentences.extend(cure.iter().zip(causes).map(|(cure, cause)| cure_sentence(cure, cause.kind)));
    sentences.extend(onset.as_ref().map(onset_sentence));
    sentences.iter().map(|sentence| sanitized(sentence)).collect()
}

fn cure_sentence(cure: &Cure, kind: CauseKind) -> String {
    let tail = |tail: Option<f64>| {
        tail.map_or("unfinished".into(), |us| quantity(MetricUnit::Microseconds, us))
    };
    let [without, with] = [cure.without_cause_us, cure.with_cause_us].map(tail);
    let times = format!("the simulated tail is {with} with the cause and {without} without it");
    match (cure.thresholds_cure, cure.with_thresholds_us.map(|best| tail(Some(best)))) {
        _ if kind == CauseKind::Thresholds => format!("Thresholds are the cure: {times}."),
        _ if cure.thresholds_tried == 0 => format!(
            "No other thresholds were tried, as the cause costs little or no traffic is lossless: {times}."
        ),
        (true, Some(best)) => format!(
            "Thresholds could hide it: {times}, and {best} with the best of three other settings. `calibrate` can look further."
        ),
        (_, Some(best)) => format!(
            "Thresholds are not the cure: {times}, and {best} with the best of three other settings."
        ),
        (_, None) => format!("Thresholds are not the cure: {times}."),
    }
}

fn onset_sentence(onset: &Onset) -> String {
    let began = onset
        .began_s
        .map_or("from the first sample".into(), |time| format!("from {}", clock_time(time)));
    let ended = onset
        .ended_s
        .map_or("to the last sample".into(), |time| format!("to {}", clock_time(time)));
    let seconds = |seconds: f64| quantity(MetricUnit::Microseconds, 1e6 * seconds);
    let steps = onset.steps.map_or(String::new(), |steps| {
        let verdict = if steps.coincide {
            "The job's slow steps coincide with it"
        } else {
            "The job's steps were no slower"
        };
        format!(
            " {verdict}: the median step took {} then, and {} otherwise.",
            seconds(steps.during_s),
            seconds(steps.otherwise_s)
        )
    });
    format!(
        "There were {} {began} {ended}, to within {}, and only that time was compared.{steps}",
        onset.sign,
        seconds(onset.within_s)
    )
}

pub(super) fn pause_table(explanation: &Explanation, rows: usize) -> Table {
    let mut table =
        new_table(&["Paused port", "Paused by", "Root", "Hops", "PFC frames", "Paused"]);
    for branch in explanation.pause_tree.iter().take(rows) {
        let names = [&branch.port, &branch.behind, &branch.root].map(|name| sanitized(name));
        let paused =
            branch.paused_us.map_or("-".into(), |us| quantity(MetricUnit::Microseconds, us));
        table.add_row(names.into_iter().chain([
            branch.depth.to_string(),
            quantity(MetricUnit::Count, branch.pfc_frames),
            paused,
        ]));
    }
    table
}
