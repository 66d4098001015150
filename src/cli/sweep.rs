//! `rocelab sweep`.

use clap::Args;

use super::batch::Batch;
use super::input::Input;
use super::journal::Journal;
use super::provenance::Origin;
use super::{Failure, Verdict, files};
use crate::analysis::Metric;
use crate::experiment::axis::Axis;
use crate::experiment::sweep::{Plan, Sweep};
use crate::report;

#[derive(Debug, Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    input: Input,
    /// A key and its values: a,b,c or LOW..HIGH with :5 (points), :5:log, :x2 or :+STEP; may be repeated
    #[arg(long, value_name = "PATH=VALUES")]
    vary: Vec<String>,
    /// Run only so many points of the grid, spread evenly over each key's values
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    sample: Option<u64>,
    /// Seeds for each point, the same for all
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..))]
    seeds: u64,
    /// A result key that the Pareto front is over; may be repeated [default: totals.tail_us, paused_share and drops]
    #[arg(long, value_name = "KEY")]
    objective: Vec<String>,
    #[command(flatten)]
    batch: Batch,
}

pub(super) fn sweep(
    Arguments { input, vary, sample, seeds, objective, batch }: &Arguments,
) -> Result<Verdict, Failure> {
    let scenario = input.load()?;
    let objectives = objective.iter().map(|text| {
        Metric::parse(text, &scenario.document).map_err(|error| error.under("--objective"))
    });
    let objectives = Some(objectives.collect::<Result<Vec<_>, _>>()?)
        .filter(|given| !given.is_empty())
        .unwrap_or_else(Sweep::usual_objectives);
    let (plan, mut folder) = (
        Plan::new(&scenario, Axis::parse_all(vary)?, *sample, *seeds)?,
        batch.folder(&[&input.scenario], &["sweep.json", "sweep.csv", "runs.jsonl"])?,
    );
    let (journal, done) =
        batch.out.as_deref().map(|path| Journal::open(path, &plan)).transpose()?.unzip();
    let mut records = done.unwrap_or_default();
    if !records.is_empty() {
        files::note(&format!(
            "Resuming: {} of {} runs are done.",
            records.len(),
            plan.points.len() * plan.seeds.len()
        ));
    }
    let keep = |record: &_| journal.as_ref().map_or(Ok(()), |journal| journal.append(record));
    let Some(made) = batch.run(|runner| plan.run(runner, &scenario, &records, keep))? else {
        files::note(if journal.is_some() {
            "The same command goes on from here."
        } else {
            "With --out, a sweep can be resumed."
        });
        return Ok(Verdict::Failed);
    };
    records.extend(made);
    let sweep = Sweep::new(&plan, &scenario, records, &objectives);
    if let Some(folder) = &mut folder {
        folder.add("sweep.csv", |file| report::sweep_table(&sweep, file))?;
    }
    let origin =
        Origin { scenarios: vec![(&input.scenario, &scenario)], seeds: plan.seeds, totals: None };
    batch.finish(folder, "sweep.json", &sweep, Some(origin), || report::sweep(&sweep))?;
    Ok(Verdict::of(sweep.points.iter().all(|point| point.error.is_none())))
}
