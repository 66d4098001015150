//! `rocelab compare`.

use std::path::PathBuf;

use clap::Args;

use super::batch::Batch;
use super::command_line;
use super::input::Changes;
use super::status::ExitStatus;
use crate::experiment::compare::{self, Tolerance};
use crate::experiment::trial;
use crate::store::{self, OutputKind};
use crate::{Error, report};

#[derive(Debug, Args)]
pub(super) struct Arguments {
    /// A scenario, or the folder or result.json of `run` or `sweep`
    #[arg(value_name = "SIM")]
    simulated: PathBuf,
    /// The folder or result.json of `replay` or `import`
    measured: PathBuf,
    /// The largest error allowed in times and rates, as in 5%, or in one metric, as in cnps=30%; may be repeated [default: 10%]
    #[arg(long, value_name = "[METRIC=]PERCENT")]
    tolerance: Vec<Tolerance>,
    /// The number of seeds to simulate each setting on [default: 8, or as many as a sweep has]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    seeds: Option<u16>,
    #[command(flatten)]
    changes: Changes,
    #[command(flatten)]
    batch: Batch,
}

pub(super) fn compare(
    Arguments { simulated, measured, tolerance, seeds, changes, batch }: &Arguments,
) -> Result<ExitStatus, Error> {
    let simulated = store::side::load(simulated)?;
    let measured = store::side::load(measured)?;
    let changed =
        simulated.scenario.as_ref().map(|scenario| changes.apply(scenario.draft())).transpose()?;
    if changed.is_none() && !changes.is_empty() {
        return Err(Error::new(
            "",
            format!("{} has no scenario to change", simulated.name),
            "give the scenario, or the whole folder of the run",
        ));
    }
    let folder = batch.folder(OutputKind::Comparison)?;
    let Some(comparison) = batch.run(|runner| {
        let seeds = seeds.map(usize::from);
        compare::compare(runner, &simulated, changed.as_ref(), &measured, tolerance, seeds)
    })?
    else {
        return Ok(ExitStatus::Failed);
    };
    let scenarios = Vec::from_iter(
        [(&simulated, &changed), (&measured, &measured.scenario)]
            .into_iter()
            .filter_map(|(side, scenario)| Some((side.name.as_ref(), scenario.as_ref()?))),
    );
    let of_points = comparison.points.iter().map(|point| point.seeds);
    let count =
        of_points.chain(comparison.ports.iter().map(|it| it.seeds)).max().unwrap_or(1) as u64;
    let seeds = changed.as_ref().map_or(Vec::new(), |scenario| trial::seeds(scenario, 0, count));
    let provenance = command_line::provenance(&scenarios, seeds, None);
    batch.finish(folder, &comparison, Some(provenance), || report::comparison(&comparison))?;
    Ok(ExitStatus::of(comparison.passed))
}
