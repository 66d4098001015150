//! The scores of `evaluate`, as a summary and as JUnit.

use std::io::{self, Write};

use comfy_table::Table;

use super::fast;
use super::junit::{self, Suite, TestCase};
use super::layout::{
    MAX_LISTED, aligned, indented, metric_label, new_table, omitted, sanitized, wrapped,
};
use super::numbers::quantity;
use crate::analysis::statistics::Estimate;
use crate::analysis::{count, list_first_few};
use crate::experiment::evaluate::baselines::BEST_FIXED;
use crate::experiment::evaluate::outcome::{
    CaseScore, CaseVerdict, Evaluation, HeuristicScore, count_violating,
};
use crate::results::metrics;

const ALL_SCENARIOS: &str = "all scenarios together";

pub(crate) fn evaluation(evaluation: &Evaluation) -> String {
    let mut sections = vec![
        wrapped(&headline(evaluation)),
        aligned(scores_table(evaluation)),
        wrapped(&legend(evaluation)),
    ];
    sections.extend(fast::runs(evaluation.fast));
    sections.extend(
        evaluation
            .heuristics
            .iter()
            .filter(|score| !score.is_built_in)
            .map(|score| aligned(cases_table(evaluation, score))),
    );
    let problems = problems(evaluation);
    sections.extend(problems.iter().take(2 * MAX_LISTED).map(|(code, place, message)| {
        format!(
            "{} {}\n{}",
            code.to_uppercase(),
            sanitized(place),
            indented(&sanitized(message), "  ")
        )
    }));
    sections.extend(omitted(problems.len(), 2 * MAX_LISTED, "failures and regressions"));
    sections.extend(verdict(evaluation));
    sections.extend(
        evaluation
            .reproduce
            .iter()
            .map(|command| format!("The worst case alone:\n  {}", sanitized(command))),
    );
    sections.join("\n\n") + "\n"
}

fn count_verdicts(score: &HeuristicScore, verdict: CaseVerdict) -> usize {
    score.cases.iter().filter(|case| case.verdict == verdict).count()
}

/// What was evaluated, and which heuristics have the most net wins.
pub(super) fn headline(Evaluation { terms, scenarios, heuristics, .. }: &Evaluation) -> String {
    let net_wins = |score: &HeuristicScore| {
        count_verdicts(score, CaseVerdict::Win).saturating_sub(
            count_verdicts(score, CaseVerdict::Loss) + count_verdicts(score, CaseVerdict::Failed),
        )
    };
    let without_hindsight = || heuristics.iter().filter(|score| score.name != BEST_FIXED);
    let most = without_hindsight().map(net_wins).max().filter(|&most| most > 0);
    let leaders = Vec::from_iter(
        without_hindsight()
            .filter(|score| Some(net_wins(score)) == most)
            .map(|score| format!("`{}`", sanitized(&score.name))),
    );
    let leaders = if leaders.is_empty() {
        "No heuristic wins more often than it loses.".into()
    } else {
        format!(
            "The best record without hindsight is that of {}.",
            list_first_few(leaders.into_iter())
        )
    };
    format!(
        "{} on {} and {}, by {}. {leaders}",
        count(heuristics.len(), "heuristic"),
        count(scenarios.len(), "scenario"),
        count(terms.seeds.len(), "seed"),
        sanitized(metric_label(&terms.objective))
    )
}

pub(super) fn legend(evaluation: &Evaluation) -> String {
    format!(
        "Wins, ties, losses and the change are against `{}`, and constraints count before the objective. Regret is against the best fixed setting, which puts constraints first too. Less is better in both, and intervals are of 95%.",
        sanitized(&evaluation.against)
    )
}

/// PASS or FAIL. `None` if there is no baseline and no case failed.
pub(super) fn verdict(evaluation: &Evaluation) -> Option<String> {
    let failures = evaluation.failures().count();
    let regressions = evaluation.regressions().count();
    let is_new = |score: &&HeuristicScore| {
        (!score.is_built_in || evaluation.revisions.contains_key(&score.name))
            && evaluation
                .gate
                .as_ref()
                .is_some_and(|checks| checks.iter().all(|check| check.heuristic != score.name))
    };
    let not_compared =
        String::from_iter(evaluation.heuristics.iter().filter(is_new).map(|score| {
            let which = if score.is_built_in { "This release's " } else { "" };
            let name = sanitized(&score.name);
            format!(" {which}`{name}` is not in the baseline, and was not compared.")
        }));
    match &evaluation.gate {
        Some(checks) if evaluation.passed() => Some(format!(
            "PASS: no regression in {} against the baseline.{not_compared}",
            count(checks.len(), "check")
        )),
        Some(_) => Some(format!(
            "FAIL: {} against the baseline, and {}.{not_compared}",
            count(regressions, "regression"),
            count(failures, "failed case")
        )),
        None => (failures > 0).then(|| format!("FAIL: {}.", count(failures, "failed case"))),
    }
}

/// The failed cases and the regressions, each as a code, a place and a message.
pub(super) fn problems(evaluation: &Evaluation) -> Vec<(&'static str, String, String)> {
    let failures = evaluation.failures().map(|(name, scenario, seed, why)| {
        ("failed", format!("{name} on {scenario}, seed {seed}"), why.into())
    });
    let regressions = evaluation.regressions().map(|(check, why)| {
        (
            "regression",
            format!(
                "{} on {}",
                check.heuristic,
                check.scenario.as_deref().unwrap_or(ALL_SCENARIOS)
            ),
            why.into(),
        )
    });
    failures.chain(regressions).collect()
}

/// A relative change in percent, with its interval.
pub(super) fn signed_percent(value: Option<Estimate>) -> String {
    let Some(Estimate { mean, low, high }) = value else { return "-".into() };
    let ends = low
        .zip(high)
        .filter(|(low, high)| high - low > 1e-9)
        .map_or(String::new(), |(low, high)| {
            format!(" ({:+.1} to {:+.1})", 100.0 * low, 100.0 * high)
        });
    format!("{:+.1}%{ends}", 100.0 * mean)
}

pub(super) fn verdict_name(verdict: CaseVerdict) -> &'static str {
    match verdict {
        CaseVerdict::Win => "win",
        CaseVerdict::Tie => "tie",
        CaseVerdict::Loss => "loss",
        CaseVerdict::Failed => "failed",
    }
}

/// Two cells: how many runs broke a constraint, and the mean number of trials in a run.
fn violations_and_trials(cases: &[CaseScore]) -> [String; 2] {
    let runs = || cases.iter().flat_map(|case| &case.runs);
    let all = runs().count();
    let trials = runs().map(|run| run.trials as f64).sum::<f64>();
    [
        format!("{} of {all}", cases.iter().map(|case| count_violating(&case.runs)).sum::<usize>()),
        format!("{:.0}", trials / all.max(1) as f64),
    ]
}

/// A row for each heuristic, over all scenarios.
pub(super) fn scores_table(evaluation: &Evaluation) -> Table {
    let mut table =
        new_table(&["Heuristic", "Won-tied-lost", "Change", "Regret", "Violations", "Trials"]);
    for score in &evaluation.heuristics {
        let [wins, ties, losses, failed] =
            [CaseVerdict::Win, CaseVerdict::Tie, CaseVerdict::Loss, CaseVerdict::Failed]
                .map(|verdict| count_verdicts(score, verdict));
        let record = format!(
            "{wins}-{ties}-{losses}{}",
            if failed > 0 { format!(", {failed} failed") } else { String::new() }
        );
        table.add_row(
            [
                sanitized(&score.name),
                record,
                signed_percent(score.change),
                signed_percent(score.regret),
            ]
            .into_iter()
            .chain(violations_and_trials(&score.cases)),
        );
    }
    table
}

/// A row for each scenario, for one heuristic.
pub(super) fn cases_table(evaluation: &Evaluation, score: &HeuristicScore) -> Table {
    let objective = &evaluation.terms.objective;
    let mut table = new_table(&[
        &sanitized(&score.name),
        "",
        &sanitized(metric_label(objective)),
        "Change",
        "Regret",
        "Violations",
    ]);
    for (scenario, case) in evaluation.scenarios.iter().zip(&score.cases) {
        let value = case
            .objective
            .map_or("-".into(), |value| quantity(metrics::unit(objective), value.mean));
        let [violations, _] = violations_and_trials(std::slice::from_ref(case));
        table.add_row([
            sanitized(&scenario.name),
            verdict_name(case.verdict).into(),
            value,
            signed_percent(case.change),
            signed_percent(case.regret),
            violations,
        ]);
    }
    table
}

/// Writes a JUnit suite for each heuristic, with a case for each scenario.
pub(crate) fn evaluation_junit(evaluation: &Evaluation, file: &mut dyn Write) -> io::Result<()> {
    let suites = evaluation.heuristics.iter().map(|score| {
        let checks = Vec::from_iter(
            evaluation.gate.iter().flatten().filter(|check| check.heuristic == score.name),
        );
        let regression = |scenario: Option<&str>| {
            checks
                .iter()
                .find(|check| check.scenario.as_deref() == scenario)
                .map(|check| check.regression.clone())
        };
        let cases = evaluation.scenarios.iter().zip(&score.cases).map(|(scenario, case)| {
            let failure = case.runs.iter().find_map(|run| run.failure.clone());
            let failure = failure.or(regression(Some(&scenario.name)).flatten());
            TestCase::new(scenario.name.clone(), failure)
        });
        let overall = regression(None).map(|failure| TestCase::new(ALL_SCENARIOS.into(), failure));
        Suite { name: &score.name, cases: cases.chain(overall).collect() }
    });
    junit::write("rocelab evaluate", &Vec::from_iter(suites), file)
}
