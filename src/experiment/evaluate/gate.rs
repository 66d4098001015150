//! An evaluation set beside an earlier one.

use super::outcome::{Check, Evaluation, Run, SuiteScenario, Terms, violating};
use super::scoring::Scale;
use super::{Heuristic, Kind};
use crate::Error;
use crate::analysis::statistics::{CONFIDENCE, Estimate};
use crate::scenario::json;

/// Before any run is made, refuses a baseline beside which the gate could not fail, or would fail for another reason.
pub(super) fn check_alike(
    baseline: &Evaluation,
    terms: &Terms,
    courses: &[SuiteScenario],
    entrants: &[Heuristic],
) -> Result<(), Error> {
    let refuse = |cause: String| {
        Err(Error::new("--baseline", cause, "evaluate as it was made, or make a new one"))
    };
    let then = json(&baseline.terms);
    let now = json(terms);
    if let Some((key, value)) =
        then.as_object().into_iter().flatten().find(|(key, value)| now[key] != **value)
    {
        return refuse(format!("it has {key} {value}, and this evaluation {}", now[key]));
    }
    if terms.seeds.len() < 2 {
        return Err(Error::new(
            "--seeds",
            "one seed cannot tell a regression from noise",
            "give at least 2",
        ));
    }
    if !baseline.is_whole(terms.seeds.len()) {
        return refuse("it is damaged: some runs are missing".into());
    }
    let earlier =
        |course: &SuiteScenario| baseline.scenarios.iter().find(|other| other.name == course.name);
    if let Some(course) =
        courses.iter().find(|course| earlier(course).is_some_and(|other| other != *course))
    {
        return refuse(format!("its scenario `{}` was another", course.name));
    }
    if let Some(course) = courses.iter().find(|course| earlier(course).is_none()) {
        return refuse(format!("it has no scenario `{}`", course.name));
    }
    let is_here = |name: &str, scenario: &str| {
        entrants.iter().any(|entrant| entrant.name == name)
            && courses.iter().any(|course| course.name == scenario)
    };
    if let Some((name, scenario, ..)) =
        baseline.failures().find(|(name, scenario, ..)| is_here(name, scenario))
    {
        return Err(Error::new(
            "--baseline",
            format!("`{name}` failed on {scenario} in it, so there is nothing to compare with"),
            "make a new one",
        ));
    }
    let own = Vec::from_iter(
        entrants
            .iter()
            .filter(|entrant| !matches!(entrant.kind, Kind::BuiltIn(_)))
            .map(|entrant| entrant.name.as_str()),
    );
    let gone = baseline
        .heuristics
        .iter()
        .find(|standing| !standing.is_built_in && !own.contains(&standing.name.as_str()));
    match gone.filter(|_| {
        own.is_empty()
            || own
                .iter()
                .any(|name| baseline.heuristics.iter().all(|standing| standing.name != *name))
    }) {
        Some(gone) => Err(Error::new(
            "--baseline",
            format!("its heuristic `{}` is not in this evaluation", gone.name),
            format!("keep its name, as in --online '{}=COMMAND'", gone.name),
        )),
        None if !own.is_empty()
            && baseline.heuristics.iter().all(|standing| standing.is_built_in) =>
        {
            refuse(format!("it has no heuristic `{}`", own[0]))
        }
        None => Ok(()),
    }
}

/// The checks, and the heuristic, scenario and seed of the worst run among the regressions.
pub(super) fn judge(
    now: &Evaluation,
    baseline: &Evaluation,
    scale: Scale,
) -> (Vec<Check>, Option<[usize; 3]>) {
    let mut checks = Vec::new();
    let mut suspects = Vec::new();
    for (place, standing) in now.heuristics.iter().enumerate() {
        let Some(earlier) = baseline.heuristics.iter().find(|other| other.name == standing.name)
        else {
            continue;
        };
        let pair = |(index, course): (usize, &SuiteScenario)| {
            Some((
                index,
                [
                    &standing.cases[index].runs[..],
                    &earlier.cases[baseline.scenarios.iter().position(|other| other == course)?]
                        .runs,
                ],
            ))
        };
        let pairs: Vec<(usize, [&[Run]; 2])> =
            now.scenarios.iter().enumerate().filter_map(pair).collect();
        // Each scenario has its chance to fail by luck, and so have all together.
        let confidence =
            1.0 - (1.0 - CONFIDENCE) / if pairs.len() > 1 { pairs.len() + 1 } else { 1 } as f64;
        // Meeting constraints more often may cost time.
        let together = Vec::from_iter(
            pairs.iter().copied().filter(|(_, [own, then])| violating(own) >= violating(then)),
        );
        let groups = pairs
            .chunks(1)
            .map(|one| (Some(now.scenarios[one[0].0].name.clone()), one))
            .chain((together.len() > 1).then_some((None, &together[..])));
        for (scenario, group) in groups {
            let finished = finished_before(group);
            let change = scale.worsening(
                &Vec::from_iter(finished.iter().map(|[own, then]| [&own[..], then])),
                confidence,
            );
            let slower = || {
                change.filter(|&change| scale.is_worse(change)).map(|change| {
                    format!("{} is {:.1}% worse", now.terms.objective, 100.0 * change.mean)
                })
            };
            let regression = match group {
                [(_, [own, then])] => unfinished(own, then)
                    .or_else(|| broken(own, then, confidence))
                    .or_else(|| slower().filter(|_| violating(own) >= violating(then))),
                _ => slower(),
            };
            for (index, [own, then]) in group.iter().filter(|_| regression.is_some()) {
                let harm = |(own, then): (&Run, &Run)| {
                    (
                        own.violations.len() > then.violations.len(),
                        scale.cost(own).zip(scale.cost(then)).map_or(0.0, |(own, then)| own - then),
                    )
                };
                suspects.extend(
                    own.iter()
                        .zip(*then)
                        .map(harm)
                        .enumerate()
                        .map(|(seed, harm)| (harm, [place, *index, seed])),
                );
            }
            checks.push(Check { heuristic: standing.name.clone(), scenario, change, regression });
        }
    }
    (
        checks,
        suspects
            .into_iter()
            .max_by(|(a, _), (b, _)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)))
            .map(|(_, worst)| worst),
    )
}

/// The runs on the seeds that have the objective throughout the baseline.
fn finished_before(group: &[(usize, [&[Run]; 2])]) -> Vec<[Vec<Run>; 2]> {
    let has_finished =
        |seed: usize| group.iter().all(|(_, [_, then])| then[seed].objective.is_some());
    let kept = |runs: &[Run]| {
        runs.iter()
            .enumerate()
            .filter(|(seed, _)| has_finished(*seed))
            .map(|(_, run)| run.clone())
            .collect()
    };
    group.iter().map(|(_, pair)| pair.map(kept)).collect()
}

/// A heuristic that failed is reported as that.
fn unfinished(own: &[Run], then: &[Run]) -> Option<String> {
    let lost = own
        .iter()
        .zip(then)
        .filter(|(own, then)| own.objective.is_none() && then.objective.is_some())
        .count();
    (lost > 0 && own.iter().all(|run| run.failure.is_none()))
        .then(|| format!("{lost} of its runs no longer finish"))
}

/// A constraint that always held fails at all, or one fails more often than noise explains.
fn broken(own: &[Run], then: &[Run], confidence: f64) -> Option<String> {
    own.iter().flat_map(|run| &run.violations).find_map(|constraint| {
        let fails = |run: &Run| f64::from(u8::from(run.violations.contains(constraint)));
        let [now, before] = [own, then].map(|runs| runs.iter().map(fails).sum::<f64>());
        let is_real = before == 0.0
            || Estimate::at(
                confidence,
                own.iter().zip(then).map(|(own, then)| fails(own) - fails(then)),
            )?
            .is_above_zero();
        is_real.then(|| {
            format!("`{constraint}` fails on {now} of {} seeds, and did on {before}", own.len())
        })
    })
}
