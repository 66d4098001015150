//! How heuristics did, for people and as JUnit.

use std::io::{self, Write};

use comfy_table::Table;

use super::junit;
use super::layout::{SHOWN, aligned, indented, more, new_table, plain, short, wrapped};
use crate::analysis::statistics::Estimate;
use crate::analysis::{count, some_of};
use crate::experiment::evaluate::baselines::BEST_FIXED;
use crate::experiment::evaluate::outcome::{
    Case, Evaluation, GateVerdict, HeuristicScore, violating,
};

const TOGETHER: &str = "all scenarios together";

pub(crate) fn evaluation(evaluation: &Evaluation) -> String {
    let mut sections = vec![
        wrapped(&headline(evaluation)),
        aligned(standings(evaluation)),
        wrapped(&legend(evaluation)),
    ];
    sections.extend(
        evaluation
            .heuristics
            .iter()
            .filter(|standing| !standing.is_built_in)
            .map(|standing| aligned(cases(evaluation, standing))),
    );
    let troubles = troubles(evaluation);
    sections.extend(troubles.iter().take(2 * SHOWN).map(|(code, place, message)| {
        format!("{} {}\n{}", code.to_uppercase(), plain(place), indented(&plain(message), "  "))
    }));
    sections.extend(more(troubles.len(), 2 * SHOWN, "failures and regressions"));
    sections.extend(verdict(evaluation));
    sections.extend(
        evaluation
            .reproduce
            .iter()
            .map(|command| format!("The worst case alone:\n  {}", plain(command))),
    );
    sections.join("\n\n") + "\n"
}

pub(super) fn headline(Evaluation { terms, scenarios, heuristics, .. }: &Evaluation) -> String {
    let tally = |standing: &HeuristicScore, verdict| {
        standing.cases.iter().filter(|case| case.verdict == verdict).count()
    };
    let lead = |standing: &HeuristicScore| {
        tally(standing, GateVerdict::Win).saturating_sub(
            tally(standing, GateVerdict::Loss) + tally(standing, GateVerdict::Failed),
        )
    };
    let rivals = || heuristics.iter().filter(|standing| standing.name != BEST_FIXED);
    let most = rivals().map(lead).max().filter(|&most| most > 0);
    let leaders = Vec::from_iter(
        rivals()
            .filter(|standing| Some(lead(standing)) == most)
            .map(|standing| format!("`{}`", plain(&standing.name))),
    );
    let leaders = if leaders.is_empty() {
        "None wins more often than it loses.".into()
    } else {
        format!("The best record without hindsight is that of {}.", some_of(leaders.into_iter()))
    };
    format!(
        "{} on {} and {}, by {}. {leaders}",
        count(heuristics.len(), "heuristic"),
        count(scenarios.len(), "scenario"),
        count(terms.seeds.len(), "seed"),
        plain(short(&terms.objective))
    )
}

pub(super) fn legend(evaluation: &Evaluation) -> String {
    format!(
        "Wins, ties, losses and the change are against `{}`, and constraints count before the objective. Regret is against the best fixed setting, which puts constraints first too. Less is better in both, and intervals are of 95%.",
        plain(&evaluation.against)
    )
}

pub(super) fn verdict(evaluation: &Evaluation) -> Option<String> {
    let failures = evaluation.failures().count();
    let regressions = evaluation.regressions().count();
    let is_new = |standing: &&HeuristicScore| {
        !standing.is_built_in
            && evaluation
                .gate
                .as_ref()
                .is_some_and(|checks| checks.iter().all(|check| check.heuristic != standing.name))
    };
    let new = String::from_iter(evaluation.heuristics.iter().filter(is_new).map(|standing| {
        format!(" `{}` is not in the baseline, and was not compared.", plain(&standing.name))
    }));
    match &evaluation.gate {
        Some(checks) if evaluation.passed() => Some(format!(
            "PASS: no regression in {} against the baseline.{new}",
            count(checks.len(), "check")
        )),
        Some(_) => Some(format!(
            "FAIL: {} against the baseline, and {}.{new}",
            count(regressions, "regression"),
            count(failures, "failed case")
        )),
        None => (failures > 0).then(|| format!("FAIL: {}.", count(failures, "failed case"))),
    }
}

/// Each one's kind, place and message.
pub(super) fn troubles(evaluation: &Evaluation) -> Vec<(&'static str, String, String)> {
    let failures = evaluation.failures().map(|(name, scenario, seed, why)| {
        ("failed", format!("{name} on {scenario}, seed {seed}"), why.into())
    });
    let regressions = evaluation.regressions().map(|(check, why)| {
        (
            "regression",
            format!("{} on {}", check.heuristic, check.scenario.as_deref().unwrap_or(TOGETHER)),
            why.into(),
        )
    });
    failures.chain(regressions).collect()
}

pub(super) fn share(found: Option<Estimate>) -> String {
    let Some(Estimate { mean, low, high }) = found else { return "-".into() };
    let ends = low
        .zip(high)
        .filter(|(low, high)| high - low > 1e-9)
        .map_or(String::new(), |(low, high)| {
            format!(" ({:+.1} to {:+.1})", 100.0 * low, 100.0 * high)
        });
    format!("{:+.1}%{ends}", 100.0 * mean)
}

pub(super) fn word(verdict: GateVerdict) -> &'static str {
    match verdict {
        GateVerdict::Win => "win",
        GateVerdict::Tie => "tie",
        GateVerdict::Loss => "loss",
        GateVerdict::Failed => "failed",
    }
}

/// The cells of runs that broke a constraint, and of the mean trials.
fn effort(cases: &[Case]) -> [String; 2] {
    let runs = || cases.iter().flat_map(|case| &case.runs);
    let all = runs().count();
    let trials = runs().map(|run| run.trials as f64).sum::<f64>();
    [
        format!("{} of {all}", cases.iter().map(|case| violating(&case.runs)).sum::<usize>()),
        format!("{:.0}", trials / all.max(1) as f64),
    ]
}

pub(super) fn standings(evaluation: &Evaluation) -> Table {
    let mut table =
        new_table(&["Heuristic", "Won-tied-lost", "Change", "Regret", "Violations", "Trials"]);
    for standing in &evaluation.heuristics {
        let [wins, ties, losses, failed] =
            [GateVerdict::Win, GateVerdict::Tie, GateVerdict::Loss, GateVerdict::Failed].map(
                |verdict| standing.cases.iter().filter(|case| case.verdict == verdict).count(),
            );
        let record = format!(
            "{wins}-{ties}-{losses}{}",
            if failed > 0 { format!(", {failed} failed") } else { String::new() }
        );
        table.add_row(
            [plain(&standing.name), record, share(standing.change), share(standing.regret)]
                .into_iter()
                .chain(effort(&standing.cases)),
        );
    }
    table
}

pub(super) fn cases(evaluation: &Evaluation, standing: &HeuristicScore) -> Table {
    let objective = &evaluation.terms.objective;
    let mut table = new_table(&[
        &plain(&standing.name),
        "",
        &plain(short(objective)),
        "Change",
        "Regret",
        "Violations",
    ]);
    for (course, case) in evaluation.scenarios.iter().zip(&standing.cases) {
        let value = case
            .objective
            .map_or("-".into(), |found| super::layout::quantity(objective, found.mean));
        let [violations, _] = effort(std::slice::from_ref(case));
        table.add_row([
            plain(&course.name),
            word(case.verdict).into(),
            value,
            share(case.change),
            share(case.regret),
            violations,
        ]);
    }
    table
}

/// A suite for each heuristic, with a case for each scenario.
pub(crate) fn evaluation_junit(evaluation: &Evaluation, file: &mut dyn Write) -> io::Result<()> {
    let suites = evaluation.heuristics.iter().map(|standing| {
        let checks = Vec::from_iter(
            evaluation.gate.iter().flatten().filter(|check| check.heuristic == standing.name),
        );
        let regression = |scenario: Option<&str>| {
            checks
                .iter()
                .find(|check| check.scenario.as_deref() == scenario)
                .map(|check| check.regression.clone())
        };
        let cases = evaluation.scenarios.iter().zip(&standing.cases).map(|(course, case)| {
            (
                course.name.clone(),
                case.runs
                    .iter()
                    .find_map(|run| run.failure.clone())
                    .or(regression(Some(&course.name)).flatten()),
            )
        });
        (
            standing.name.as_str(),
            cases.chain(regression(None).map(|why| (TOGETHER.into(), why))).collect(),
        )
    });
    junit::write("rocelab evaluate", suites, file)
}
