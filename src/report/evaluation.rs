//! The scores of `evaluate`, as a summary and as JUnit.

use std::io::{self, Write};

use comfy_table::Table;

use super::fast;
use super::junit::{self, Suite, TestCase};
use super::layout::{
    MAX_LISTED, aligned, indented, metric_label, new_table, omitted, sanitized, wrapped,
};
use super::numbers::{percent, quantity};
use crate::analysis::statistics::Estimate;
use crate::analysis::{count, list_first_few};
use crate::experiment::evaluate::RESOLUTION;
use crate::experiment::evaluate::baselines::{BEST_FIXED, ORACLE};
use crate::experiment::evaluate::outcome::{
    CaseScore, CaseVerdict, Evaluation, GateCheck, HeuristicScore, count_violating,
};
use crate::results::metrics;

const ALL_SCENARIOS: &str = "all scenarios together";

pub(crate) fn evaluation(evaluation: &Evaluation) -> String {
    let mut sections = vec![
        wrapped(&headline(evaluation)),
        aligned(scores_table(evaluation)),
        wrapped(&legend(evaluation)),
    ];
    sections.extend(worlds_table(evaluation).map(aligned));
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
    sections.extend(verdict(evaluation).as_deref().map(wrapped));
    sections.extend(power(evaluation).map(|line| wrapped(&line)));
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
    let without_hindsight =
        || heuristics.iter().filter(|score| ![BEST_FIXED, ORACLE].contains(&&*score.name));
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
    let has_own = scenarios.iter().any(|scenario| scenario.objective.is_some());
    let own = if has_own { " or a scenario's own objective" } else { "" };
    format!(
        "{} on {} and {}, by {}{own}. {leaders}",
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

/// PASS, UNDECIDED or FAIL. `None` if there is no baseline and no case failed.
pub(super) fn verdict(evaluation: &Evaluation) -> Option<String> {
    let failures = evaluation.failures().count();
    let regressions = evaluation.regressions().count();
    let is_new = |score: &&HeuristicScore| {
        (!score.is_built_in || evaluation.revisions.contains_key(&score.name))
            && evaluation.gate.is_some()
            && checks_of(evaluation, score).is_empty()
    };
    let not_compared =
        String::from_iter(evaluation.heuristics.iter().filter(is_new).map(|score| {
            let which = if score.is_built_in { "This release's " } else { "" };
            let name = sanitized(&score.name);
            format!(" {which}`{name}` is not in the baseline, and was not compared.")
        }));
    let undecided = evaluation.undecided().map(|it| format!("`{}`", sanitized(&it.heuristic)));
    let undecided = Vec::from_iter(undecided);
    match &evaluation.gate {
        Some(_) if failures + regressions == 0 && !undecided.is_empty() => Some(format!(
            "{}: no regression was found, but the seeds are too few to rule out one of {} in {}. Make the baseline again with more --seeds.{not_compared}",
            if evaluation.strict { "FAIL, with --strict" } else { "UNDECIDED" },
            percent(RESOLUTION * evaluation.tolerance),
            list_first_few(undecided.into_iter())
        )),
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

fn checks_of<'a>(evaluation: &'a Evaluation, score: &HeuristicScore) -> Vec<&'a GateCheck> {
    evaluation.gate.iter().flatten().filter(|check| check.heuristic == score.name).collect()
}

/// For each user's heuristic that has no regression, how it changed and what could have been missed.
pub(super) fn power(evaluation: &Evaluation) -> impl Iterator<Item = String> {
    evaluation.heuristics.iter().filter(|score| !score.is_built_in).filter_map(|score| {
        let checks = checks_of(evaluation, score);
        let misses = checks.iter().map(|check| Some((check.could_miss?, *check)));
        let mut misses = misses.collect::<Option<Vec<_>>>()?;
        let (overall, main) = misses.pop()?;
        let on_one = misses.into_iter().max_by(|a, b| a.0.total_cmp(&b.0));
        let on_one = on_one.filter(|(miss, _)| *miss > overall).map(|(miss, check)| {
            let scenario = sanitized(check.scenario.as_deref().unwrap_or_default());
            format!(", or of {} on {scenario} alone", percent(miss))
        });
        Some(format!(
            "`{}` changed by {} from the baseline, over {}. The gate could have missed a regression of up to {}{}.",
            sanitized(&score.name),
            signed_percent(main.change),
            count(main.seeds, "seed"),
            percent(overall),
            on_one.unwrap_or_default()
        ))
    })
}

/// With `--doubts`, the change of the first three heuristics in each world.
pub(super) fn worlds_table(evaluation: &Evaluation) -> Option<Table> {
    let worlds = Some(evaluation.worlds()).filter(|worlds| !worlds.is_empty())?;
    let others = evaluation.heuristics.iter().filter(|score| score.name != evaluation.against);
    let scores = Vec::from_iter(others.take(3));
    let names = Vec::from_iter(scores.iter().map(|score| sanitized(&score.name)));
    let titles = names.iter().map(String::as_str).chain(["World"]);
    let mut table = new_table(&Vec::from_iter(titles));
    for (index, world) in worlds.iter().enumerate() {
        let changes = scores.iter().map(|it| it.change_by_world.get(index).copied().flatten());
        table.add_row(changes.map(signed_percent).chain([sanitized(&world.to_string())]));
    }
    Some(table)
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
        CaseVerdict::Undecided => "undecided",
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
        let [wins, ties, losses] = [CaseVerdict::Win, CaseVerdict::Tie, CaseVerdict::Loss]
            .map(|verdict| count_verdicts(score, verdict));
        let mut record = format!("{wins}-{ties}-{losses}");
        for verdict in [CaseVerdict::Undecided, CaseVerdict::Failed] {
            if let cases @ 1.. = count_verdicts(score, verdict) {
                record += &format!(", {cases} {}", verdict_name(verdict));
            }
        }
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
    let has_own = evaluation.scenarios.iter().any(|scenario| scenario.objective.is_some());
    let mut table = new_table(&[
        &sanitized(&score.name),
        "",
        &if has_own { "Objective".into() } else { sanitized(metric_label(objective)) },
        "Change",
        "Regret",
        "Violations",
    ]);
    for (scenario, case) in evaluation.scenarios.iter().zip(&score.cases) {
        let objective = scenario.objective.as_ref().unwrap_or(objective);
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

/// Writes a JUnit suite for each heuristic, with a case for each scenario. What the gate could not
/// compare, or not decide, is skipped.
pub(crate) fn evaluation_junit(evaluation: &Evaluation, file: &mut dyn Write) -> io::Result<()> {
    let suites = evaluation.heuristics.iter().map(|score| {
        let checks = checks_of(evaluation, score);
        let check_of = |name: Option<&str>| checks.iter().find(|it| it.scenario.as_deref() == name);
        let test = |name: &str, failure: Option<String>, check: Option<&&GateCheck>| {
            let undecided = check.filter(|it| it.undecided).and_then(|it| it.could_miss);
            let undecided = undecided
                .map(|miss| format!("a regression of up to {} is not ruled out", percent(miss)));
            let not_compared = evaluation.gate.is_some() && check.is_none();
            TestCase {
                name: name.into(),
                failure: failure
                    .or(check.and_then(|it| it.regression.clone()))
                    .or(undecided.clone().filter(|_| evaluation.strict)),
                skipped: undecided.or(not_compared.then(|| "it is not in the baseline".into())),
            }
        };
        let cases = evaluation.scenarios.iter().zip(&score.cases).map(|(scenario, case)| {
            let failure = case.all_runs().find_map(|run| run.failure.clone());
            test(&scenario.name, failure, check_of(Some(&scenario.name)))
        });
        let overall = check_of(None).map(|check| test(ALL_SCENARIOS, None, Some(check)));
        Suite { name: &score.name, cases: cases.chain(overall).collect() }
    });
    junit::write("rocelab evaluate", &Vec::from_iter(suites), file)
}
