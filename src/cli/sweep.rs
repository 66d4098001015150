//! `rocelab sweep`.

use std::path::Path;

use clap::Args;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::batch::Batch;
use super::files::{self, Folder};
use super::input::Input;
use super::provenance::{self, Origin};
use super::shards::{self, Kind, SlurmArray, Spread, Work};
use super::{ExitStatus, Failure, journal};
use crate::analysis::Metric;
use crate::experiment::axis::Axis;
use crate::experiment::sweep::{Plan, Record, Sweep};
use crate::experiment::trial::{OnRunEnd, Runner};
use crate::results::provenance::Provenance;
use crate::{Scenario, report};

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
    /// A result key that the Pareto front is over; may be repeated [default: totals.tail_us, totals.paused_share and totals.drops]
    #[arg(long, value_name = "KEY")]
    objective: Vec<String>,
    #[command(flatten)]
    batch: Batch,
    #[command(flatten)]
    spread: Spread,
}

const FILES: [&str; 3] = ["sweep.json", "sweep.csv", "runs.jsonl"];

/// What its shards say of a sweep.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Terms {
    #[serde(flatten)]
    plan: Plan,
    objectives: Vec<Metric>,
    /// The scenario's own value of each key that has one.
    current: IndexMap<String, String>,
}

pub(super) fn sweep(
    Arguments { input, vary, sample, seeds, objective, batch, spread }: &Arguments,
) -> Result<ExitStatus, Failure> {
    let scenario = input.load()?;
    let objectives = objective.iter().map(|text| {
        Metric::parse(text, &scenario.document).map_err(|error| error.under("--objective"))
    });
    let objectives = Some(objectives.collect::<Result<Vec<_>, _>>()?)
        .filter(|given| !given.is_empty())
        .unwrap_or_else(Sweep::usual_objectives);
    let plan = Plan::new(&scenario, Axis::parse_all(vary)?, *sample, *seeds)?;
    let terms = Terms { current: plan.current(&scenario), plan, objectives };
    let plan = &terms.plan;
    let provenance = Provenance::from(Origin {
        scenarios: vec![(&input.scenario, &scenario)],
        seeds: plan.seeds.clone(),
        totals: None,
    });
    let work = || {
        Work::new(Kind::Sweep, plan.runs(), &terms, Some(provenance.clone()))
            .reading(&[&input.scenario])
    };
    let here = |runner: &Runner, runs: &[usize], keep: OnRunEnd<Record>| {
        let threads = runner.pool.current_num_threads();
        plan.forecast(&scenario)
            .and_then(|each| report::forecast(each, runs.len(), threads))
            .inspect(|text| files::note(text));
        plan.run(runner, &scenario, runs, keep)
    };
    if let Some(shard) = spread.shard {
        return shards::run_shard(batch, shard, &work(), here);
    }

    let folder = batch.folder(&[&input.scenario], &FILES)?;
    let (journal, done) =
        batch.out.as_deref().map(|path| journal::open(path, plan)).transpose()?.unzip();
    let mut records = vec![None; plan.runs()];
    let fill = |records: &mut [Option<Record>], made: Vec<Record>| {
        for record in made {
            let number = plan.number(&record);
            records[number] = Some(record);
        }
    };
    fill(&mut records, done.unwrap_or_default());
    let missing = Vec::from_iter((0..plan.runs()).filter(|&run| records[run].is_none()));
    if missing.len() < plan.runs() {
        files::note(&format!(
            "Resuming: {} of {} runs are done.",
            plan.runs() - missing.len(),
            plan.runs()
        ));
    }
    let keep =
        |_, record: &Record| journal.as_ref().map_or(Ok(()), |journal| journal.append(record));
    let farm = spread.slurm.farm(batch);
    let ended = batch.run(|runner| {
        let Some(farm) = &farm else {
            return here(runner, &missing, &keep).map(|made| fill(&mut records, made));
        };
        runner.plan(missing.len());
        let of_task = |each| {
            report::forecast(
                each,
                missing.len().div_ceil(farm.tasks as usize),
                batch.threads.map_or(1, usize::from),
            )
        };
        plan.forecast(&scenario)
            .and_then(of_task)
            .inspect(|text| files::note(&format!("{text} That is for each task.")));
        let gathered = farm.gather(&work(), &provenance::arguments(&[]), &mut records, &|_| {
            (runner.progress)(1, 0)
        });
        // Whatever the tasks made, the sweep can go on from it with or without Slurm.
        missing
            .iter()
            .try_for_each(|&run| records[run].iter().try_for_each(|record| keep(run, record)))?;
        gathered
    })?;
    if ended.is_none() {
        files::note(if journal.is_some() {
            "The same command goes on from here."
        } else {
            "With --out, a sweep can be resumed."
        });
        return Ok(ExitStatus::Failed);
    }
    let verdict = finish(
        batch,
        folder,
        terms,
        &scenario,
        records.into_iter().flatten().collect(),
        provenance,
    )?;
    farm.into_iter().for_each(SlurmArray::clear);
    Ok(verdict)
}

/// From the runs of all its shards, in order.
pub(super) fn merged(
    batch: &Batch,
    inputs: &[&Path],
    terms: Terms,
    records: Vec<Record>,
    provenance: Provenance,
) -> Result<ExitStatus, Failure> {
    let plan = &terms.plan;
    if !plan.is_sound()
        || !records.iter().all(|record| plan.has(record))
        || !records.iter().map(|record| plan.number(record)).eq(0..plan.runs())
    {
        return Err(Failure::new("the shards are damaged", "make them again"));
    }
    let scenario = Scenario::from_value("shard", &plan.scenario)?;
    let folder = batch.folder(inputs, &FILES)?;
    let _journal = batch.out.as_deref().map(|path| journal::open(path, plan)).transpose()?;
    finish(batch, folder, terms, &scenario, records, provenance)
}

fn finish(
    batch: &Batch,
    mut folder: Option<Folder>,
    terms: Terms,
    scenario: &Scenario,
    records: Vec<Record>,
    provenance: Provenance,
) -> Result<ExitStatus, Failure> {
    let sweep = Sweep::new(&terms.plan, scenario, terms.current, &records, &terms.objectives);
    if let Some(folder) = &mut folder {
        journal::settle(folder, &records)?;
        folder.add("sweep.csv", |file| report::sweep_table(&sweep, file))?;
    }
    batch.finish(folder, "sweep.json", &sweep, Some(provenance), || report::sweep(&sweep))?;
    Ok(ExitStatus::of(sweep.points.iter().all(|point| point.error.is_none())))
}
