//! `rocelab sweep`.

use clap::Args;

use super::batch::Batch;
use super::input::Input;
use super::shard::{self, ShardArguments};
use super::slurm::SlurmArray;
use super::status::ExitStatus;
use super::{command_line, terminal};
use crate::experiment::Abort;
use crate::experiment::axis::Axis;
use crate::experiment::sweep::{RunRecord, Sweep, SweepPlan};
use crate::experiment::trial::{OnRunEnd, Runner};
use crate::results::metrics::Metric;
use crate::results::provenance::Provenance;
use crate::store::resume::journal::Journal;
use crate::store::shards::{Merged, ShardedWork, SweepDefinition, WorkKind};
use crate::store::{OutputFolder, OutputKind, names};
use crate::{Error, Scenario, report};

#[derive(Debug, Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    input: Input,
    /// A key and its values: a,b,c or LOW..HIGH with :5 (points), :5:log, :x2 or :+STEP; may be repeated
    #[arg(long, value_name = "PATH=VALUES")]
    vary: Vec<String>,
    /// Run only N points of the grid, spread evenly over each key's values
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    sample: Option<u64>,
    /// The number of seeds; every point runs on the same ones
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..))]
    seeds: u64,
    /// A result key to compute the Pareto front over; may be repeated [default: totals.tail_us, totals.paused_share and totals.drops]
    #[arg(long, value_name = "KEY")]
    objective: Vec<String>,
    #[command(flatten)]
    batch: Batch,
    #[command(flatten)]
    sharding: ShardArguments,
}

pub(super) fn sweep(arguments: &Arguments) -> Result<ExitStatus, Error> {
    let Arguments { input, batch, sharding, .. } = arguments;
    let mut scenario = input.load()?;
    let definition = define(arguments, &mut scenario)?;
    let plan = &definition.plan;
    let provenance =
        command_line::provenance(&[(&input.scenario, &scenario)], plan.seeds.clone(), None);
    let work =
        || ShardedWork::new(WorkKind::Sweep, plan.runs(), &definition, Some(provenance.clone()));
    let runs = Runs { plan, scenario: &scenario, batch };
    if let Some(shard) = sharding.shard {
        return shard::run(batch, shard, &work(), |runner, numbers, on_run_end| {
            runs.run_locally(runner, numbers, on_run_end)
        });
    }

    let mut folder = batch.folder(OutputKind::Sweep)?;
    let (journal, mut records) = Journal::open(folder.as_mut(), plan)?;
    if let done @ 1.. = records.iter().flatten().count() {
        terminal::note(&format!("Resuming: {done} of {} runs are done.", plan.runs()));
    }
    let slurm = sharding.slurm.array(batch);
    let finished = batch.resume(None, |runner| match &slurm {
        Some(slurm) => runs.fill_on_slurm(runner, slurm, &work(), &journal, &mut records),
        None => runs.fill_locally(runner, &journal, &mut records),
    })?;
    if finished.is_none() {
        return Ok(ExitStatus::Failed);
    }
    let records = Vec::from_iter(records.into_iter().flatten());
    let status = finish(batch, folder, &journal, definition, &scenario, &records, provenance)?;
    slurm.into_iter().for_each(SlurmArray::clean_up);
    Ok(status)
}

fn define(arguments: &Arguments, scenario: &mut Scenario) -> Result<SweepDefinition, Error> {
    let parse = |text: &String| {
        Metric::parse(text, &scenario.document).map_err(|error| error.under("--objective"))
    };
    let objectives = match &arguments.objective[..] {
        [] => Sweep::default_objectives(),
        given => given.iter().map(parse).collect::<Result<_, _>>()?,
    };
    let axes = Axis::parse_all(&arguments.vary, std::slice::from_mut(scenario))?;
    let plan = SweepPlan::new(scenario, axes, arguments.sample, arguments.seeds)?;
    Ok(SweepDefinition { current: plan.current(scenario), plan, objectives })
}

/// Makes a sweep's runs, on this machine or on Slurm.
struct Runs<'a> {
    plan: &'a SweepPlan,
    scenario: &'a Scenario,
    batch: &'a Batch,
}

impl Runs<'_> {
    fn run_locally(
        &self,
        runner: &Runner,
        numbers: &[usize],
        on_run_end: OnRunEnd<RunRecord>,
    ) -> Result<Vec<RunRecord>, Abort> {
        self.note_estimate(numbers.len(), runner.pool.current_num_threads(), "");
        self.plan.run(runner, self.scenario, numbers, on_run_end)
    }

    /// Makes the runs that `records` lacks, and journals each as it ends.
    fn fill_locally(
        &self,
        runner: &Runner,
        journal: &Journal,
        records: &mut [Option<RunRecord>],
    ) -> Result<(), Abort> {
        for record in
            self.run_locally(runner, &missing(records), &|_, record| journal.append(record))?
        {
            let number = self.plan.run_index(&record);
            records[number] = Some(record);
        }
        Ok(())
    }

    /// Makes the runs that `records` lacks, and journals them when the job array ends.
    fn fill_on_slurm(
        &self,
        runner: &Runner,
        slurm: &SlurmArray,
        work: &ShardedWork,
        journal: &Journal,
        records: &mut Vec<Option<RunRecord>>,
    ) -> Result<(), Abort> {
        let missing = missing(records);
        runner.add_planned(missing.len());
        let runs_per_task = missing.len().div_ceil(slurm.max_tasks as usize);
        let threads = self.batch.threads.map_or(1, usize::from);
        self.note_estimate(runs_per_task, threads, " That is for each task.");
        let arguments = command_line::portable_arguments(&[]);
        let outcome = slurm.run(work, &arguments, records, &|_| (runner.progress)(1, 0));
        // Even if the array failed, the sweep can resume from its runs, with or without Slurm.
        for record in missing.iter().filter_map(|&number| records[number].as_ref()) {
            journal.append(record)?;
        }
        outcome
    }

    /// Says what so many `runs` will cost, unless that is little.
    fn note_estimate(&self, runs: usize, threads: usize, suffix: &str) {
        let each = self.plan.forecast;
        if let Some(estimate) = each.and_then(|each| report::forecast(each, runs, threads)) {
            terminal::note(&(estimate + suffix));
        }
    }
}

/// The numbers of the runs that have no record.
fn missing(records: &[Option<RunRecord>]) -> Vec<usize> {
    (0..records.len()).filter(|&number| records[number].is_none()).collect()
}

/// Finishes a sweep whose runs were made in shards.
pub(super) fn finish_merged(
    batch: &Batch,
    merged: Merged,
    provenance: Provenance,
) -> Result<ExitStatus, Error> {
    let build = merged.work.build.clone();
    let (definition, records) = merged.into_sweep()?;
    let scenario = Scenario::from_value("shard", &definition.plan.scenario)?;
    let folder = batch.folder(OutputKind::Sweep)?;
    let journal = Journal::for_merge(folder.as_ref(), &definition.plan, build.as_deref())?;
    finish(batch, folder, &journal, definition, &scenario, &records, provenance)
}

/// Summarises, prints and stores a sweep that has all its runs.
fn finish(
    batch: &Batch,
    mut folder: Option<OutputFolder>,
    journal: &Journal,
    SweepDefinition { plan, objectives, current }: SweepDefinition,
    scenario: &Scenario,
    records: &[RunRecord],
    provenance: Provenance,
) -> Result<ExitStatus, Error> {
    let sweep = Sweep::new(&plan, scenario, current, records, &objectives);
    if let Some(folder) = &mut folder {
        journal.add_files(folder, records)?;
        folder.add(names::SWEEP_TABLE, |file| report::sweep_csv(&sweep, file))?;
    }
    batch.finish(folder, &sweep, Some(provenance), || report::sweep(&sweep))?;
    Ok(ExitStatus::of(sweep.points.iter().all(|point| point.error.is_none())))
}
