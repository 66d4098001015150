//! `explain`: the causes that would make a scenario's counters like a measurement's.
//!
//! `misfit` says whether the two differ, `hypotheses` proposes causes from where they do, `ranking`
//! simulates those, and `cure` tries other thresholds on the best.

mod cure;
mod hypotheses;
mod misfit;
mod outcome;
mod ranking;

use hypotheses::Evidence;
use misfit::{Judge, SeenRun, mean_table, mean_tail};
pub(crate) use outcome::{CauseKind, Cure, Explanation, ExplanationStatus};
use ranking::Ranker;

use super::compare::RunSet;
use super::port_runs::{self, PortRun};
use super::trial::{self, Runner};
use super::{Abort, FORMAT};
use crate::Scenario;
use crate::analysis::list_first_few;
use crate::analysis::ports::{Join, Onset, PortDifferences, Ports, Scale, pause_tree};
use crate::fabric::Fabric;
use crate::heuristics::Context;
use crate::results::signals::{Signal, Signals};
use crate::results::telemetry::{MeasuredSeries, Telemetry};
use crate::results::{Finding, Severity};

/// The scenario's seeds, and how many if those leave it open whether the measurement is unlike them.
const SEEDS: [usize; 2] = [8, 24];
/// About how many runs an explanation takes.
const USUAL_RUNS: usize = 90;

/// The explanation, and the scenario with its first cause.
pub(crate) fn explain(
    runner: &Runner,
    scenario: &Scenario,
    measured: &RunSet,
    course: Option<(&Telemetry, &MeasuredSeries)>,
) -> Result<(Explanation, Option<Scenario>), Abort> {
    let cost = trial::costs([scenario], USUAL_RUNS)?;
    let fabric = Fabric::resolve(&scenario.document)?;
    let ports = Ports::new(&fabric.topology);
    let lossless = fabric.lossless_priorities();
    let (join, whole) = port_runs::join(&ports, &measured.counters(), &lossless);
    let not_comparable = || Abort::from(port_runs::not_comparable(&measured.name, &join));
    if join.account.measured == 0 {
        return Err(not_comparable());
    }
    let mut findings = join.findings(&ports, &whole);
    findings.extend(course.iter().flat_map(|(telemetry, _)| blind_spots(telemetry)));
    let (onset, own) = course.and_then(|course| trouble(&join, course, &lossless)).unzip();
    let mut own = own.unwrap_or(whole);

    runner.announce(&cost);
    let seeds = trial::seeds(scenario, 0, SEEDS[1] as u64);
    let run_on = |seeds: &[u64]| {
        port_runs::run(runner, &ports, &Vec::from_iter(seeds.iter().map(|&seed| (scenario, seed))))
    };
    let first = run_on(&seeds[..SEEDS[0]])?;
    let scale = Scale::new(&ports, &own, &first[0].table).ok_or_else(not_comparable)?;
    let seen = SeenRun::new(&scale, &PortRun { table: own.clone(), tail_us: None });
    let mut healthy = Vec::from_iter(first.iter().map(|run| SeenRun::new(&scale, run)));
    let mut judge = Judge::new(&seen, &healthy);
    if !judge.anomalies.is_empty() && !judge.is_sure {
        healthy.extend(run_on(&seeds[SEEDS[0]..])?.iter().map(|run| SeenRun::new(&scale, run)));
        judge = Judge::new(&seen, &healthy);
    }

    ports.complete(&mut own);
    let tables = Vec::from_iter(healthy.iter().map(|run| &run.table[..]));
    let mut explanation = Explanation {
        format: FORMAT,
        status: ExplanationStatus::AsExpected,
        causes: Vec::new(),
        anomalies: judge.anomalies.clone(),
        onset,
        cure: None,
        pause_tree: pause_tree(&ports, &own),
        differences: PortDifferences::of(&scale, &seen.table, &tables),
        joined: join.account,
        seeds: healthy.len(),
        tried: 0,
        findings,
    };
    if judge.anomalies.is_empty() {
        return Ok((explanation, None));
    }
    let ranker = Ranker { runner, scale: &scale, judge: &judge, seeds: &seeds };
    let explained = add_causes(&mut explanation, &ranker, scenario, &seen, &healthy)?;
    Ok((explanation, explained))
}

/// What the import left out or blurred.
fn blind_spots(Telemetry { unknown, gaps, .. }: &Telemetry) -> impl Iterator<Item = Finding> {
    let note = |code, message| Finding::new(Severity::Info, code, "the telemetry".into(), message);
    let unknown = (!unknown.is_empty()).then(|| {
        let names = list_first_few(unknown.iter().cloned());
        note("unknown_series", format!("these were not known, and had no say: {names}. Next: name any that count errors, drops or pauses with --map"))
    });
    let gaps = (*gaps > 0).then(|| {
        note("gaps", "some series have gaps, over which their counts are spread evenly, so the trouble may have been shorter than it seems".into())
    });
    unknown.into_iter().chain(gaps)
}

/// The stretch of time that stands out, and each port's counts in it.
fn trouble(
    join: &Join,
    (telemetry, series): (&Telemetry, &MeasuredSeries),
    lossless: &[u8],
) -> Option<(Onset, Vec<Signals>)> {
    let onset = Onset::find(series, &telemetry.steps)?;
    let mut table = join.table(series.sums(onset.bins.clone()));
    if telemetry.lossless != lossless {
        table.iter_mut().for_each(|port| port[Signal::LossyBytes] = f64::NAN);
    }
    Some((onset, table))
}

/// Returns the scenario with the first cause.
fn add_causes(
    explanation: &mut Explanation,
    ranker: &Ranker,
    scenario: &Scenario,
    measured: &SeenRun,
    healthy: &[SeenRun],
) -> Result<Option<Scenario>, Abort> {
    let context = Context::of(scenario).ok();
    let evidence = Evidence {
        scenario,
        context: context.as_ref(),
        scale: ranker.scale,
        measured: &measured.table,
        expected: &mean_table(healthy),
        tail_us: mean_tail(healthy.iter().map(|run| run.tail_us)),
    };
    let hypotheses = evidence.hypotheses();
    explanation.tried = hypotheses.iter().filter(|it| !it.forms.is_empty()).count();
    explanation.status = ExplanationStatus::Unexplained;
    let ranked = ranker.rank(scenario, &hypotheses, ranker.judge.misfit(healthy))?;
    let Some((cause, best)) = ranked.first() else { return Ok(None) };
    let explained = best.scenario.clone();
    explanation.status = ExplanationStatus::Explained;
    explanation.cure = Some(cure::test(ranker, context.as_ref(), healthy, (cause.kind, best))?);
    explanation.causes = ranked.into_iter().map(|(cause, _)| cause).collect();
    Ok(Some(explained))
}
