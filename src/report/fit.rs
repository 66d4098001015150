//! The summary of `fit`: the values that it determined, and those that it could not.

use std::path::Path;

use super::fast;
use super::findings::finding;
use super::layout::{aligned, new_table, wrapped};
use super::numbers::percent;
use crate::analysis::count;
use crate::experiment::fit::{Fit, MeanError};

pub(crate) fn fit(fit: &Fit, out: Option<&Path>) -> String {
    let change = |errors: MeanError, which| {
        format!(
            "Mean error on the {} {which}: {} before, {} after",
            count(errors.settings, "setting"),
            percent(errors.before),
            percent(errors.after)
        )
    };
    let held_out = match fit.held_out {
        Some(errors) if errors.after > errors.before => change(errors, "held out") + ", which is WORSE",
        Some(errors) => change(errors, "held out"),
        None => "Nothing was held out, so the fit is untested: give three settings or more, or --held-out".into(),
    };
    let mut sections = vec![format!("{held_out}\n{}", change(fit.fitted_to, "fitted to"))];
    sections.extend(fast::runs(fit.fast));
    let mut table = new_table(&["Value", "Before", "After", "Likely range"]);
    for each in &fit.values {
        if let Some(after) = &each.after {
            let range = each.range.as_ref().map_or("-".into(), |ends| ends.join(" to "));
            table.add_row([each.key, &each.before, after, &range]);
        }
    }
    sections.push(if table.is_empty() {
        "No value explains more of the error, so none was changed.".into()
    } else {
        aligned(table)
    });
    let notes = notes(fit);
    sections.extend(
        (!notes.is_empty())
            .then(|| Vec::from_iter(notes.iter().map(|note| wrapped(note))).join("\n")),
    );
    sections.extend(fit.findings.iter().map(finding));
    sections.push(out.map_or("With --out DIR, fit also writes a profile.".into(), |out| {
        format!(
            "Wrote {}. Name it as a scenario's `nic.profile` and `switch.profile`.",
            out.join("profile.json").display()
        )
    }));
    sections.join("\n\n") + "\n"
}

/// Notes on the values that the data confounds, or does not determine.
fn notes(fit: &Fit) -> Vec<String> {
    let confounded =
        fit.values.iter().filter(|each| each.after.is_some() && !each.confounded_with.is_empty());
    let mut notes = Vec::from_iter(confounded.map(|each| {
        format!("The data cannot tell {} from {}.", each.key, each.confounded_with.join(" or "))
    }));
    for (status, why) in [
        ("undetermined", "changing them explains nothing more"),
        ("no_effect", "these runs do not depend on them"),
    ] {
        let keys = Vec::from_iter(
            fit.values.iter().filter(|each| each.status == status).map(|each| each.key),
        );
        notes.extend(
            (!keys.is_empty())
                .then(|| format!("Not determined, since {why}: {}.", keys.join(", "))),
        );
    }
    notes
}
