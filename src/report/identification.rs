//! The summary of `identify`: which experiment settles which doubt, and how to run them.

use std::path::Path;

use indexmap::IndexSet;

use super::layout::{indented, new_table, sanitized, wrapped};
use super::numbers::quantity;
use crate::analysis::count;
use crate::experiment::identify::{Experiment, Identification};
use crate::lab::coordinator::shell_quoted;
use crate::results::metrics::MetricUnit;

/// `scenario` is the file that `fit` is to start from, if it needs one.
pub(crate) fn identification(
    found: &Identification,
    scenario: Option<&Path>,
    out: Option<&Path>,
) -> String {
    if found.doubts.is_empty() {
        return "The scenario has no doubts, so no experiment is needed.\n".into();
    }
    let mut table = new_table(&["Doubt", "Values", "Settled by", "With"]);
    let settled = Vec::from_iter(found.doubts.iter().filter(|doubt| doubt.unsettled.is_none()));
    for doubt in &settled {
        let values = sanitized(&doubt.values.join(", "));
        let (first, others) = doubt.settled_by.split_at(1);
        table.add_row([sanitized(&doubt.key), values, first.concat(), others.join(", ")]);
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    let longest = found.experiments.iter().map(|each| each.duration_us).fold(0.0, f64::max);
    let mut sections = match settled.len() {
        0 => vec!["No experiment settles any of the scenario's doubts.".into()],
        settled => vec![
            wrapped(&format!(
                "In simulation, {} on four NICs at {} and one switch {} {settled} of {}. The longest takes {}.",
                count(found.experiments.len(), "experiment"),
                found.rate,
                if found.experiments.len() == 1 { "settles" } else { "settle" },
                count(found.doubts.len(), "doubt"),
                quantity(MetricUnit::Microseconds, longest)
            )),
            table.trim_fmt(),
        ],
    };
    let unsettled = found.doubts.iter().filter_map(|doubt| {
        Some(wrapped(&format!(
            "Not settled: {}, since {}.",
            sanitized(&doubt.key),
            doubt.unsettled?
        )))
    });
    sections.push(Vec::from_iter(unsettled).join("\n"));
    sections.extend(beyond_the_switch(&found.experiments));
    if !found.experiments.is_empty() {
        let alike = |a: &Experiment, b: &Experiment| {
            (&a.settings, a.back_to_back) == (&b.settings, b.back_to_back)
        };
        let groups = Vec::from_iter(found.experiments.chunk_by(alike).map(preparation));
        sections.push(format!("Before each, prepare the lab so:\n{}", groups.join("\n")));
        sections.push(next_steps(found, scenario, out));
    }
    sections.retain(|section| !section.is_empty());
    sections.join("\n\n") + "\n"
}

/// The warning that the switch's dialect cannot set up some experiments.
fn beyond_the_switch(experiments: &[Experiment]) -> Option<String> {
    let beyond = Vec::from_iter(experiments.iter().filter(|each| !each.cannot_set.is_empty()));
    let keys = IndexSet::<_>::from_iter(beyond.iter().flat_map(|each| each.cannot_set.keys()));
    (!beyond.is_empty()).then(|| {
        wrapped(&format!(
            "WARNING: this switch's configuration cannot give {} the values that {} need. Run those on a switch that has the same chip and can, or leave them out: `fit` then says which doubts remain.",
            Vec::from_iter(keys.into_iter().map(String::as_str)).join(", "),
            Vec::from_iter(beyond.iter().map(|each| each.name)).join(", "),
        ))
    })
}

/// What the lab must do before a group of experiments that need the same.
fn preparation(group: &[Experiment]) -> String {
    let names = Vec::from_iter(group.iter().map(|experiment| experiment.name)).join(", ");
    let settings = group[0].settings.iter().map(|(key, value)| format!("{key}={value}"));
    let steps = match Vec::from_iter(settings).join(" ") {
        _ if group[0].back_to_back => "cable host2 to host3, or leave this one out".into(),
        none if none.is_empty() => "nothing".into(),
        settings => settings,
    };
    format!("  {names}\n{}", indented(&steps, "    "))
}

fn next_steps(found: &Identification, scenario: Option<&Path>, out: Option<&Path>) -> String {
    let Some(out) = out else { return "With --out DIR, identify writes the experiments.".into() };
    let quoted = |path: &Path| sanitized(&shell_quoted(&[path.display().to_string()]));
    let folder = quoted(&out.join("experiments"));
    let scenario = scenario.map_or(String::new(), |file| quoted(file) + " ");
    format!(
        "Next, with a lab file for {}, replay each NAME, and fit to them all:\n  \
         rocelab replay {folder}/NAME.json --lab lab.json --out measured/NAME\n  \
         rocelab fit {scenario}measured/* --out fitted",
        found.hosts
    )
}
