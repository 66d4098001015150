//! Refuses, before any run, a `--baseline` against which the gate could not fail, or would fail
//! for a reason other than a regression.

use super::entries::Entry;
use super::options::Heuristic;
use super::outcome::{Evaluation, EvaluationTerms, SuiteScenario};
use crate::Error;
use crate::scenario::json;

pub(super) fn check_comparable(
    baseline: &Evaluation,
    terms: &EvaluationTerms,
    scenarios: &[SuiteScenario],
    heuristics: &[Heuristic],
) -> Result<(), Error> {
    check_terms(baseline, terms)?;
    check_scenarios(baseline, scenarios)?;
    check_no_failures(baseline, scenarios, heuristics)?;
    check_heuristics(baseline, heuristics)
}

/// The error of `fast` could pass for a regression from exact runs, or hide one.
pub(super) fn check_same_engine(baseline: &Evaluation, suite: &[Entry]) -> Result<(), Error> {
    for entry @ Entry { scenario, .. } in suite {
        let name = &entry.name();
        let index = baseline.scenarios.iter().position(|other| other.name == *name);
        let cases = baseline.heuristics.iter().filter_map(|score| score.cases.get(index?));
        let was_fast = cases.flat_map(|case| &case.runs).any(|run| run.fast.is_some());
        if was_fast == scenario.document.fast.is_off() {
            let how = if was_fast { "with" } else { "without" };
            return Err(mismatch(format!("in the baseline, `{name}` ran {how} `fast`")));
        }
    }
    Ok(())
}

fn mismatch(cause: String) -> Error {
    Error::new("--baseline", cause, "evaluate as the baseline was made, or make a new baseline")
}

fn check_terms(baseline: &Evaluation, terms: &EvaluationTerms) -> Result<(), Error> {
    let before = json(&baseline.terms);
    let current = json(terms);
    if let Some((key, value)) =
        before.as_object().into_iter().flatten().find(|(key, value)| current[key] != **value)
    {
        return Err(mismatch(format!(
            "the baseline differs: it has {key} {value}, and this evaluation {}",
            current[key]
        )));
    }
    if terms.seeds.len() < 2 {
        return Err(Error::new(
            "--seeds",
            "one seed cannot tell a regression from noise",
            "give at least 2",
        ));
    }
    if !baseline.is_whole(terms.seeds.len()) {
        return Err(mismatch("the baseline is damaged: some runs are missing".into()));
    }
    Ok(())
}

fn check_scenarios(baseline: &Evaluation, scenarios: &[SuiteScenario]) -> Result<(), Error> {
    let in_baseline = |name: &str| baseline.scenarios.iter().find(|other| other.name == name);
    if let Some(changed) =
        scenarios.iter().find(|each| in_baseline(&each.name).is_some_and(|other| other != *each))
    {
        let name = &changed.name;
        return Err(mismatch(format!("in the baseline, `{name}` was another scenario")));
    }
    match scenarios.iter().find(|each| in_baseline(&each.name).is_none()) {
        Some(new) => Err(mismatch(format!("the baseline has no scenario `{}`", new.name))),
        None => Ok(()),
    }
}

/// No case of this evaluation may have failed in the baseline.
fn check_no_failures(
    baseline: &Evaluation,
    scenarios: &[SuiteScenario],
    heuristics: &[Heuristic],
) -> Result<(), Error> {
    let failure = baseline.failures().find(|(heuristic, scenario, ..)| {
        heuristics.iter().any(|each| each.name == *heuristic)
            && scenarios.iter().any(|each| each.name == *scenario)
    });
    match failure {
        Some((heuristic, scenario, ..)) => Err(Error::new(
            "--baseline",
            format!(
                "`{heuristic}` failed on {scenario} in the baseline, so there is nothing to compare with"
            ),
            "make a new baseline",
        )),
        None => Ok(()),
    }
}

/// A user's heuristic that was renamed or left out must not pass the gate uncompared.
fn check_heuristics(baseline: &Evaluation, heuristics: &[Heuristic]) -> Result<(), Error> {
    let programs = Vec::from_iter(
        heuristics.iter().filter(|each| !each.is_built_in()).map(|each| each.name.as_str()),
    );
    let is_new = |name: &&str| baseline.heuristics.iter().all(|score| score.name != *name);
    let dropped = baseline
        .heuristics
        .iter()
        .find(|score| !score.is_built_in && !programs.contains(&score.name.as_str()));
    if let Some(dropped) = dropped
        && (programs.is_empty() || programs.iter().any(is_new))
    {
        return Err(Error::new(
            "--baseline",
            format!("the baseline's heuristic `{}` is not in this evaluation", dropped.name),
            format!("keep the name, as in --online '{}=COMMAND'", dropped.name),
        ));
    }
    if !programs.is_empty() && baseline.heuristics.iter().all(|score| score.is_built_in) {
        return Err(mismatch(format!("the baseline has no heuristic `{}`", programs[0])));
    }
    Ok(())
}
