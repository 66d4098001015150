//! The report of `evaluate`.

use super::Page;
use super::contrasts::interval;
use crate::experiment::evaluate::outcome::{Evaluation, GateVerdict, violating};
use crate::report::chart::*;
use crate::report::evaluation::{
    cases, headline, legend, share, standings, troubles, verdict, word,
};
use crate::results::{Finding, Severity};

/// Of each kind that a chart has a row or a column for.
const MOST: usize = 30;

pub(crate) fn evaluation(evaluation: &Evaluation) -> Page {
    let findings = Vec::from_iter(
        troubles(evaluation)
            .into_iter()
            .map(|(code, place, message)| Finding::error(code, place, message)),
    );
    let reproduce =
        evaluation.reproduce.iter().map(|command| format!("The worst case alone: `{command}`"));
    let tone = if evaluation.passed() { Severity::Info } else { Severity::Error };
    let mut page = Page::new(
        "evaluate",
        tone,
        verdict(evaluation).into_iter().chain([headline(evaluation)]).chain(reproduce).collect(),
        &findings,
    );
    page.table(standings(evaluation));
    page.text(legend(evaluation));

    let shown = &evaluation.heuristics[..evaluation.heuristics.len().min(MOST)];
    let names = Vec::from_iter(shown.iter().map(|standing| standing.name.clone()));
    let has_regret = shown.iter().any(|standing| standing.regret.is_some());
    let mut means = Panel::rows("", names.clone(), 22);
    let mut grid = Panel::rows("", names, 24);
    for (row, standing) in (0..).map(f64::from).zip(shown) {
        if let Some(found) = if has_regret { standing.regret } else { standing.change } {
            let is_feasible = standing.cases.iter().all(|case| violating(&case.runs) == 0);
            let (shape, colour, key) = if is_feasible {
                (Shape::Dot, BLUE, "met every constraint")
            } else {
                (Shape::Cross, VERMILION, "broke a constraint")
            };
            interval(&mut means, colour, row, found, f64::NEG_INFINITY);
            means
                .add(shape, colour, [(found.mean, row)])
                .tip(format!("{}: {}", standing.name, share(Some(found))))
                .key(key);
        }
        for (column, case) in (0..).map(f64::from).zip(standing.cases.iter().take(MOST)) {
            let colour = match case.verdict {
                GateVerdict::Win => SKY,
                GateVerdict::Tie => GREY,
                GateVerdict::Loss => ORANGE,
                GateVerdict::Failed => PURPLE,
            };
            let tip = format!(
                "{}, {}; {} of {} runs broke a constraint",
                word(case.verdict),
                share(case.change),
                violating(&case.runs),
                case.runs.len()
            );
            grid.add(
                Shape::Box,
                mixed(colour, WHITE, 0.45),
                [(column - 0.48, row - 0.46), (column + 0.48, row + 0.46)],
            )
            .tip(tip)
            .key(word(case.verdict));
            let change = case
                .change
                .map_or(String::new(), |change| format!(" {:+.0}%", 100.0 * change.mean));
            grid.add(
                Shape::Label(if standing.cases.len() <= 10 {
                    format!("{}{change}", word(case.verdict))
                } else {
                    word(case.verdict)[..1].into()
                }),
                INK,
                [(column, row)],
            );
        }
    }
    means.add(Shape::Line(1), INK, [(0.0, f64::NEG_INFINITY), (0.0, f64::INFINITY)]);
    let label = if has_regret {
        "Regret against the best fixed setting".into()
    } else {
        format!("Change against {}", evaluation.against)
    };
    page.chart(
        Chart::new(
            "regret",
            "Over all scenarios",
            Axis::new(&label, "_share", Spacing::Tight),
            vec![means],
        ),
        "Left is better. A line is the interval of a mean over the seeds.",
    );
    let columns =
        Axis::names(evaluation.scenarios.iter().take(MOST).map(|course| course.name.clone()));
    page.chart(Chart::new("cases", &format!("Each scenario against {}", evaluation.against), columns, vec![grid]), "The figure is the change in the objective. Constraints count first, so a faster run can be a loss.");
    evaluation
        .heuristics
        .iter()
        .filter(|standing| !standing.is_built_in)
        .for_each(|standing| page.table(cases(evaluation, standing)));
    page
}
