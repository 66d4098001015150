//! The summary of `fit`: the values that it determined, and those that it could not.

use std::path::Path;

use super::fast;
use super::findings::finding;
use super::layout::{aligned, new_table, sanitized, wrapped};
use super::numbers::percent;
use crate::analysis::count;
use crate::experiment::fit::{Fit, FitStatus, FittedValue, MeanError};

pub(crate) fn fit(fit: &Fit, out: Option<&Path>) -> String {
    let mut sections = vec![wrapped(&verdict(fit)), errors(fit)];
    sections.extend(fast::runs(fit.fast));
    let mut table = new_table(&["Value", "Before", "After", "Likely range"]);
    for each in &fit.values {
        let range = match (&each.range, each.status) {
            (Some(ends), _) => ends.join(" to "),
            (None, FitStatus::Fitted) => "no other".into(),
            (None, _) => "not determined".into(),
        };
        if let Some(after) = &each.after {
            table.add_row([&each.key, &each.before, after, &range].map(|cell| sanitized(cell)));
        }
    }
    sections.extend((!table.is_empty()).then(|| aligned(table)));
    sections.push(Vec::from_iter(notes(fit).iter().map(|own| wrapped(&sanitized(own)))).join("\n"));
    sections.extend(fit.findings.iter().map(finding));
    sections.push(match out.map(|out| out.join("profile.json")) {
        None => "With --out DIR, fit also writes a profile.".into(),
        Some(file) if fit.explained => format!(
            "Wrote {}. Name it as a scenario's `nic.profile` and `switch.profile`.",
            file.display()
        ),
        Some(file) => format!("Wrote {}, in which every doubt remains.", file.display()),
    });
    sections.retain(|section| !section.is_empty());
    sections.join("\n\n") + "\n"
}

fn verdict(fit: &Fit) -> String {
    if !fit.explained {
        return "FAILED: the model does not explain the measurements, so no value is determined."
            .into();
    }
    let doubts = Vec::from_iter(fit.values.iter().filter(|each| each.doubt.is_some()));
    let settled = doubts.iter().filter(|each| each.status == FitStatus::Fitted).count();
    let changed = match fit.values.iter().filter(|each| each.is_changed()).count() {
        0 => "No value explains more of the error, so none was changed".into(),
        1 => "1 value was changed".into(),
        changed => format!("{changed} values were changed"),
    };
    format!(
        "The model explains the measurements, which settle {settled} of {}. {changed}.",
        count(doubts.len(), "doubt")
    )
}

fn errors(fit: &Fit) -> String {
    let change = |errors: MeanError, which| {
        format!(
            "Mean error on the {} {which}: {} before, {} {}",
            count(errors.settings, "setting"),
            percent(errors.before),
            percent(errors.after),
            if fit.explained { "after" } else { "at best" }
        )
    };
    let held_out = match fit.held_out {
        Some(errors) if errors.after > errors.before => {
            change(errors, "held out") + ", which is WORSE"
        }
        Some(errors) => change(errors, "held out"),
        None => "Nothing was held out. To test the fit on other traffic, give --held-out".into(),
    };
    format!("{}\n{held_out}", change(fit.fitted_to, "fitted to"))
}

/// Notes on the values that the data does not determine.
fn notes(fit: &Fit) -> Vec<String> {
    let with = |status| fit.values.iter().filter(move |each| each.status == status);
    let has_rivals = |each: &&FittedValue| {
        each.is_changed() || each.doubt.is_some() && !each.alternatives.is_empty()
    };
    let open = with(FitStatus::Confounded).chain(with(FitStatus::Undetermined));
    let mut notes = Vec::from_iter(open.clone().filter(has_rivals).map(rivals));
    for (values, why) in [
        (Vec::from_iter(open.filter(|each| !has_rivals(each))), "many values explain the data"),
        (with(FitStatus::NoEffect).collect(), "these runs do not depend on them"),
        (with(FitStatus::NotModelled).collect(), "the lab has no such mechanism"),
    ] {
        let keys = Vec::from_iter(values.iter().map(|each| each.key.as_str())).join(", ");
        notes.extend((!keys.is_empty()).then(|| format!("Not determined, since {why}: {keys}.")));
    }
    notes
}

fn rivals(value: &FittedValue) -> String {
    let FittedValue { key, alternatives, confounded_with, .. } = value;
    let others = format!("{} would do as well", alternatives.join(" or "));
    match confounded_with.is_empty() {
        true => format!("The data does not determine {key}: {others}."),
        false => {
            format!("The data cannot tell {key} from {}: {others}.", confounded_with.join(" or "))
        }
    }
}
