//! The report of `evaluate`.

use super::contrasts::add_interval;
use super::page::Page;
use crate::experiment::evaluate::outcome::{
    CaseVerdict, Evaluation, HeuristicScore, count_violating,
};
use crate::report::chart::*;
use crate::report::evaluation::{
    cases_table, headline, legend, power, problems, scores_table, signed_percent, verdict,
    verdict_name, worlds_table,
};
use crate::report::fast;
use crate::results::metrics::MetricUnit;
use crate::results::{Finding, Severity};

/// The most heuristics, and the most scenarios, that a chart shows.
const MAX_CHARTED: usize = 30;

pub(crate) fn evaluation(evaluation: &Evaluation) -> Page {
    let findings = Vec::from_iter(
        problems(evaluation)
            .into_iter()
            .map(|(code, place, message)| Finding::error(code, place, message)),
    );
    let reproduce =
        evaluation.reproduce.iter().map(|command| format!("The worst case alone: `{command}`"));
    let severity = match (evaluation.passed(), evaluation.undecided().next()) {
        (true, None) => Severity::Info,
        (true, Some(_)) => Severity::Warning,
        (false, _) => Severity::Error,
    };
    let mut page = Page::new(
        "evaluate",
        severity,
        verdict(evaluation)
            .into_iter()
            .chain(power(evaluation))
            .chain([headline(evaluation)])
            .chain(reproduce)
            .collect(),
        &findings,
    );
    page.add_to_verdict(fast::runs(evaluation.fast));
    page.table(scores_table(evaluation));
    page.text(legend(evaluation));
    worlds_table(evaluation).into_iter().for_each(|table| page.table(table));
    let scores = &evaluation.heuristics[..evaluation.heuristics.len().min(MAX_CHARTED)];
    page.chart(
        regret_chart(evaluation, scores),
        "Left is better. A line is the interval of a mean over the seeds.",
    );
    page.chart(
        cases_chart(evaluation, scores),
        "The figure is the change in the objective. Constraints count first, so a faster run can be a loss.",
    );
    for score in evaluation.heuristics.iter().filter(|score| !score.is_built_in) {
        page.table(cases_table(evaluation, score));
    }
    page
}

fn names(scores: &[HeuristicScore]) -> Vec<String> {
    scores.iter().map(|score| score.name.clone()).collect()
}

/// Each heuristic's regret over all scenarios, or its change if regret was not computed.
fn regret_chart(evaluation: &Evaluation, scores: &[HeuristicScore]) -> Chart {
    let has_regret = scores.iter().any(|score| score.regret.is_some());
    let mut panel = Panel::rows("", names(scores), 22);
    for (row, score) in (0..).map(f64::from).zip(scores) {
        let Some(value) = (if has_regret { score.regret } else { score.change }) else { continue };
        let is_feasible = score.cases.iter().all(|case| count_violating(&case.runs) == 0);
        let (shape, colour, legend) = if is_feasible {
            (Shape::Dot, BLUE, "met every constraint")
        } else {
            (Shape::Cross, VERMILION, "broke a constraint")
        };
        add_interval(&mut panel, colour, row, value, f64::NEG_INFINITY);
        panel
            .add(shape, colour, [(value.mean, row)])
            .tooltip(format!("{}: {}", score.name, signed_percent(Some(value))))
            .legend(legend);
    }
    panel.add(Shape::Line(1), INK, [(0.0, f64::NEG_INFINITY), (0.0, f64::INFINITY)]);
    let label = if has_regret {
        "Regret against the best fixed setting".into()
    } else {
        format!("Change against {}", evaluation.against)
    };
    let x = ChartAxis::new(&label, MetricUnit::Share, AxisRange::Tight);
    Chart::new("regret", "Over all scenarios", x, vec![panel])
}

/// A grid of wins, ties and losses, with a row for each heuristic and a column for each scenario.
fn cases_chart(evaluation: &Evaluation, scores: &[HeuristicScore]) -> Chart {
    let mut panel = Panel::rows("", names(scores), 24);
    for (row, score) in (0..).map(f64::from).zip(scores) {
        for (column, case) in (0..).map(f64::from).zip(score.cases.iter().take(MAX_CHARTED)) {
            let colour = match case.verdict {
                CaseVerdict::Win => SKY,
                CaseVerdict::Tie => GREY,
                CaseVerdict::Loss => ORANGE,
                CaseVerdict::Failed => PURPLE,
                CaseVerdict::Undecided => YELLOW,
            };
            let verdict = verdict_name(case.verdict);
            let tooltip = format!(
                "{verdict}, {}; {} of {} runs broke a constraint",
                signed_percent(case.change),
                count_violating(&case.runs),
                case.runs.len()
            );
            let corners = [(column - 0.48, row - 0.46), (column + 0.48, row + 0.46)];
            panel
                .add(Shape::Box, mixed(colour, WHITE, 0.45), corners)
                .tooltip(tooltip)
                .legend(verdict);
            let change = case
                .change
                .map_or(String::new(), |change| format!(" {:+.0}%", 100.0 * change.mean));
            let verdict = if case.verdict == CaseVerdict::Undecided { "?" } else { verdict };
            let label = if score.cases.len() <= 10 {
                format!("{verdict}{change}")
            } else {
                verdict[..1].into()
            };
            panel.add(Shape::Label(label), INK, [(column, row)]);
        }
    }
    let scenarios = evaluation.scenarios.iter().take(MAX_CHARTED);
    let x = ChartAxis::categories(scenarios.map(|scenario| scenario.name.clone()));
    Chart::new("cases", &format!("Each scenario against {}", evaluation.against), x, vec![panel])
}
