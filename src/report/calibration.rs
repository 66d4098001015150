//! A calibration's verdict and its evidence.

use std::path::PathBuf;

use comfy_table::Table;

use super::findings::finding_headline;
use super::layout::{aligned, metric_label, new_table, sanitized, wrapped};
use super::numbers::{contrast_cells, quantity};
use super::outcomes::{change, shortfalls};
use super::{assurance, doubts, fast, stress};
use crate::analysis::{count, list_first_few};
use crate::experiment::calibrate::{
    Calibration, CalibrationStatus, Candidate, Failures, HeldOut, WorldOutcome,
};
use crate::results::metrics;

/// The summary of `calibrate`. `written` are the scenario files that have the recommendation.
pub(crate) fn calibration(
    calibration: &Calibration,
    inputs: &[PathBuf],
    written: &[PathBuf],
) -> String {
    let [outcome, runs] = verdict(calibration, inputs);
    let (table, notes) = knobs(calibration);
    let worlds = assurance::worlds(calibration).map(aligned);
    let mut sections = Vec::new();
    if let Some(dependence) = assurance::dependence(calibration) {
        sections.push(wrapped(&dependence));
        sections.extend(worlds.clone());
        sections.push(doubts::advice(&calibration.doubts, &inputs[0].display().to_string()));
        let choices = assurance::choices(calibration);
        sections.extend(choices.map(|(heading, table)| wrapped(&heading) + "\n" + &aligned(table)));
    }
    let mut sentences = Vec::from_iter(assurance::rare_failure(calibration, inputs));
    sentences.push(outcome);
    sentences.extend(assurance::price(calibration, inputs));
    sentences.extend(assurance::robustness(calibration));
    sentences.extend(assurance::missed_failures(calibration));
    sentences.extend(assurance::fidelity(calibration));
    sections.push(format!("{}\n{runs}", wrapped(&sentences.join("\n"))));
    sections.extend(fast_runs(calibration));
    sections.extend(worlds.filter(|_| calibration.robust != Some(false)));
    sections.push([vec![aligned(table)], notes].concat().join("\n"));
    if let Some(held_out) = &calibration.held_out {
        sections.push(format!("{}, with 95% intervals:", seeds_of_effect(calibration)));
        sections.extend(held_out_tables(held_out, inputs).map(aligned));
    }
    sections.push(search_results(calibration, inputs));
    sections.extend(remaining_findings(calibration));
    sections.extend((!calibration.shortlist.is_empty()).then(|| shortlist(calibration)));
    sections.extend(files_written(calibration, inputs, written));
    sections.join("\n\n") + "\n"
}

fn seeds_of_effect(calibration: &Calibration) -> String {
    let held_out = &calibration.held_out_seeds;
    let ((first, seeds), which) = match calibration.stress_seeds() {
        Some(seeds) => (seeds, "those of the stress test"),
        None => ((held_out[0], held_out.len()), "which the search never saw"),
    };
    format!("On seeds {first} to {}, {which}", first.wrapping_add(seeds as u64 - 1))
}

/// The sentence on `fast`, with a warning if its error could be the whole case for the change.
pub(super) fn fast_runs(calibration: &Calibration) -> Option<String> {
    let error = calibration.fast?.error;
    let change = calibration.held_out.as_ref().map(|held_out| held_out.effect().change.mean.abs());
    let is_start_refuted = calibration.exact_check.as_ref().is_some_and(|it| it.start_failed);
    let warning = match calibration.status {
        CalibrationStatus::Improved if change.is_some_and(|change| change <= error) => {
            "\nThe gain is within that error, so confirm it with `rocelab diff`, without --fast."
        }
        CalibrationStatus::MadeFeasible if !is_start_refuted => {
            "\nFast runs can overstate pauses, so check with an exact run that the starting point fails."
        }
        _ => "",
    };
    Some(fast::runs(calibration.fast)? + warning)
}

/// How the baseline, PFC alone and the best point did on the search's own seeds.
fn search_results(calibration: &Calibration, inputs: &[PathBuf]) -> String {
    let metric = &calibration.objective;
    let describe = |candidate: &Candidate| {
        let value = quantity(metrics::unit(metric), candidate.objective);
        let objective = format!("{} {value}", metric_label(metric));
        if candidate.feasible {
            format!("{objective}, feasible")
        } else {
            format!("{objective}, but {}", shortfalls(&candidate.shortfalls, inputs))
        }
    };
    format!(
        "On the search's seeds:\n  as it was:        {}\n  PFC and no DCQCN: {}\n  the best found:   {}",
        describe(&calibration.baseline),
        describe(&calibration.pfc_only),
        describe(&calibration.best)
    )
}

/// The first finding of each code that the best point still has.
fn remaining_findings(calibration: &Calibration) -> Option<String> {
    let mut codes = std::collections::HashSet::new();
    let findings = calibration.findings.iter().flatten();
    let headlines = Vec::from_iter(
        findings.filter(|finding| codes.insert(&finding.code)).map(finding_headline),
    );
    (!headlines.is_empty()).then(|| {
        format!(
            "The best point still has these findings, which another --constraint may rule out:\n  {}",
            headlines.join("\n  ")
        )
    })
}

fn files_written(
    calibration: &Calibration,
    inputs: &[PathBuf],
    written: &[PathBuf],
) -> Option<String> {
    if !calibration.status.is_success() {
        return (!written.is_empty())
            .then(|| "There is no recommendation, so no scenario was written.".into());
    }
    let files = Vec::from_iter(written.iter().map(|file| sanitized(&file.display().to_string())));
    (!calibration.recommended.is_empty()).then(|| match &files[..] {
        [] => "With --out DIR, this also writes a scenario that has the recommendation.".into(),
        [file] => format!(
            "Wrote {file}. Next: rocelab diff {} {file}",
            sanitized(&inputs[0].display().to_string())
        ),
        files => format!("Wrote {}, in the order of the inputs.", files.join(", ")),
    })
}

/// A table for each scenario, of its metrics before and after on the held-out seeds.
pub(super) fn held_out_tables(
    held_out: &HeldOut,
    inputs: &[PathBuf],
) -> impl Iterator<Item = Table> {
    inputs.iter().zip(&held_out.effect().metrics).map(|(input, contrasts)| {
        let mut table = new_table(&[
            &sanitized(&input.display().to_string()),
            "Before",
            "After",
            "Difference",
            "",
        ]);
        table.add_rows(contrasts.iter().map(contrast_cells));
        table
    })
}

/// A sentence on the outcome, and a line on the runs and constraints.
pub(super) fn verdict(calibration: &Calibration, inputs: &[PathBuf]) -> [String; 2] {
    let objective = metric_label(&calibration.objective);
    let line = match &calibration.held_out {
        None => format!(
            "INFEASIBLE: nothing that was tried meets the constraints. At the nearest point, {}",
            shortfalls(&calibration.best.shortfalls, inputs)
        ),
        Some(held_out) => {
            let change = format!("{objective} changes by {}", change(held_out.effect().change));
            let before = || shortfalls(&held_out.shortfalls_before, inputs);
            let rarely = match calibration.stress_tests.is_empty() {
                true => "",
                false => " and breaks no constraint on a rare seed",
            };
            match calibration.status {
                CalibrationStatus::Improved if held_out.shortfalls_before.is_empty() => {
                    format!("Improved: {change}, and the constraints hold")
                }
                CalibrationStatus::Improved => format!(
                    "Improved: {change}, and the constraints now hold. Before, {}",
                    before()
                ),
                CalibrationStatus::MadeFeasible if held_out.shortfalls_before.is_empty() => {
                    format!(
                        "The constraints now hold in every world. Before, they held as assumed, but {}. No gain is claimed: {change}",
                        failure_elsewhere(calibration, inputs).unwrap_or_default()
                    )
                }
                CalibrationStatus::MadeFeasible => format!(
                    "The constraints now hold. Before, {}. No gain is claimed: {change}",
                    before()
                ),
                CalibrationStatus::NoGain => format!(
                    "No gain beyond the noise that harms no tail{rarely}, so keep the settings as they are: at the best point found, {change}"
                ),
                _ => format!("NOT CONFIRMED: {}", refutation(calibration, held_out, inputs)),
            }
        }
    };
    let for_doubts = match calibration.doubt_runs {
        0 => String::new(),
        runs if calibration.stress_tests.is_empty() => format!(", and {runs} for doubts"),
        runs => format!(", and {runs} for doubts and stress tests"),
    };
    let tails = calibration
        .tail_margin
        .map_or(String::new(), |margin| format!("; no tail over {} worse", fast::share(margin)));
    let world = if assurance::dependence(calibration).is_some() {
        "With the values as assumed: "
    } else if calibration.has_rare_failure() {
        "On the other seeds: "
    } else {
        ""
    };
    [
        format!("{world}{}{line}.", dcqcn_off(calibration).unwrap_or_default()),
        format!(
            "{} runs of a budget of {}{for_doubts}. Constraints: {}{tails}",
            calibration.runs,
            calibration.budget,
            sanitized(&calibration.constraints.join("; "))
        ),
    ]
}

/// The runs in which a choice that is not confirmed broke a constraint.
fn refutation(calibration: &Calibration, held_out: &HeldOut, inputs: &[PathBuf]) -> String {
    if let Some(check) = calibration.exact_check.as_ref().filter(|it| !it.is_met()) {
        return format!(
            "in an exact run of the choice, {}. The fast runs missed that, so search with --fast=false, on a cheaper copy if need be",
            shortfalls(&check.shortfalls, inputs)
        );
    }
    match calibration.stress_tests.first().filter(|test| test.world.0.is_empty()) {
        Some(test) if test.failures() == Failures::Frequent => {
            format!("the choice breaks {}", stress::breaks(test, inputs))
        }
        _ => format!(
            "on seeds that the search never saw, {}. Search with more --seeds",
            shortfalls(&held_out.shortfalls_after, inputs)
        ),
    }
}

/// The first world in which the starting point breaks a constraint, and how.
fn failure_elsewhere(calibration: &Calibration, inputs: &[PathBuf]) -> Option<String> {
    let (world, failed) = WorldOutcome::first_failing_before(&calibration.worlds)?;
    Some(format!("with {}, {}", sanitized(&world.to_string()), shortfalls(failed, inputs)))
}

/// The sentences that open the verdict if the recommendation turns DCQCN off.
fn dcqcn_off(calibration: &Calibration) -> Option<String> {
    let mut settings = calibration.recommended.iter();
    settings.find(|(key, value)| key.ends_with("nic.dcqcn.enabled") && *value == "false")?;
    let table = if best_is_recommended(calibration) {
        ""
    } else {
        "The table of knobs has the best values with DCQCN on, which are not recommended. "
    };
    Some(format!("Turn DCQCN off on the NICs, and rely on PFC alone. {table}"))
}

fn best_is_recommended(calibration: &Calibration) -> bool {
    calibration.knobs.iter().all(|knob| calibration.recommended.get(&knob.key) == Some(&knob.best))
}

/// A note on each knob whose present value differs among the switches of its tier.
fn uneven_knobs(calibration: &Calibration) -> impl Iterator<Item = String> {
    calibration.knobs.iter().filter(|knob| !knob.switches_by_value.is_empty()).map(|knob| {
        let values = knob.switches_by_value.iter().map(|(value, switches)| {
            format!("{value} on {}", list_first_few(switches.iter().cloned()))
        });
        let values = Vec::from_iter(values).join("; ");
        let after = calibration
            .recommended
            .get(&knob.key)
            .map_or(String::new(), |value| format!(" The recommendation makes them all {value}."));
        sanitized(&format!("{} now differs among the switches: {values}.{after}", knob.key))
    })
}

/// The table of knobs, and the notes that go under it.
pub(super) fn knobs(calibration: &Calibration) -> (Table, Vec<String>) {
    let best_is_recommended = best_is_recommended(calibration);
    let mut table = new_table(&[
        "Knob",
        "Before",
        if best_is_recommended { "Recommended" } else { "Best searched" },
        "Safe region",
        "Importance",
    ]);
    for knob in &calibration.knobs {
        let safe = knob.safe.as_ref().map_or("-".into(), |[low, high]| {
            if low == high { low.clone() } else { format!("{low} to {high}") }
        });
        let best = format!("{}{}", knob.best, if knob.at_edge { " (!)" } else { "" });
        table.add_row(
            [
                knob.key.as_str(),
                if knob.switches_by_value.is_empty() {
                    knob.before.as_deref().unwrap_or("-")
                } else {
                    "differs"
                },
                &best,
                &safe,
                &format!("{:.0}%", 100.0 * knob.importance),
            ]
            .map(sanitized),
        );
    }
    let mut lines = Vec::from_iter(uneven_knobs(calibration));
    if calibration.points_in_safe_region > 0 {
        lines.push(format!(
            "The region is an estimate: the search ran {} in it, and found none infeasible.",
            count(calibration.points_in_safe_region, "point")
        ));
    }
    if calibration.knobs.iter().any(|knob| knob.at_edge) {
        lines.push("(!) One step further on this knob breaks a constraint.".into());
    }
    let other_settings = calibration.recommended.iter().filter(|(key, _)| {
        !best_is_recommended || calibration.knobs.iter().all(|knob| knob.key != **key)
    });
    let other_settings =
        Vec::from_iter(other_settings.map(|(key, value)| sanitized(&format!("{key}={value}"))));
    if !other_settings.is_empty() {
        lines.push(format!(
            "{}: {}",
            if best_is_recommended { "Also set" } else { "Recommended in their place" },
            other_settings.join(" ")
        ));
    }
    (table, lines)
}

fn shortlist(calibration: &Calibration) -> String {
    let ranks = Vec::from_iter((1..=calibration.shortlist.len()).map(|rank| rank.to_string()));
    let mut table = new_table(&Vec::from_iter(
        ["Worth lab time"].into_iter().chain(ranks.iter().map(String::as_str)),
    ));
    let keys: indexmap::IndexSet<&String> =
        calibration.shortlist.iter().flat_map(|each| each.settings.keys()).collect();
    for key in keys {
        table.add_row([sanitized(key)].into_iter().chain(
            calibration.shortlist.iter().map(|each| {
                each.settings.get(key).map_or("as is".into(), |value| sanitized(value))
            }),
        ));
    }
    let unit = metrics::unit(&calibration.objective);
    table.add_row(
        [metric_label(&calibration.objective).into()]
            .into_iter()
            .chain(calibration.shortlist.iter().map(|each| quantity(unit, each.objective))),
    );
    aligned(table)
}
