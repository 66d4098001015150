//! `rocelab fit`.

use std::path::PathBuf;

use clap::Args;

use super::batch::Batch;
use super::input::Changes;
use super::status::ExitStatus;
use crate::experiment::compare::Tolerance;
use crate::experiment::fit::{self, DEFAULT_SEEDS, FitCase, FitOptions};
use crate::store::{self, OutputKind, names};
use crate::{Error, report};

#[derive(Debug, Args)]
pub(super) struct Arguments {
    /// Folders or results of `replay` and `import`. If the first is a scenario, it gives the fabric for all of them, or the devices for experiments of `identify`
    #[arg(value_name = "MEASURED", required = true)]
    inputs: Vec<PathBuf>,
    /// A measurement to test the fit on, and not to fit to; may be repeated [default: every third setting, and no experiment]
    #[arg(long, value_name = "MEASURED")]
    held_out: Vec<PathBuf>,
    /// Adjust only this value, such as nic.latency; may be repeated
    #[arg(long, value_name = "PATH")]
    only: Vec<String>,
    /// The largest error, beyond noise, at which a figure counts as explained, as in 10% or cnps=30%; may be repeated [default: 5%, and 15% in counters]
    #[arg(long, value_name = "[METRIC=]PERCENT")]
    tolerance: Vec<Tolerance>,
    /// The number of seeds to simulate each setting on, where seeds make a difference
    #[arg(long, value_name = "N", default_value_t = DEFAULT_SEEDS, value_parser = clap::value_parser!(u16).range(2..=1000))]
    seeds: u16,
    #[command(flatten)]
    changes: Changes,
    #[command(flatten)]
    batch: Batch,
}

pub(super) fn fit(
    Arguments { inputs, held_out, only, tolerance, seeds, changes, batch }: &Arguments,
) -> Result<ExitStatus, Error> {
    let paths = Vec::from_iter(inputs.iter().chain(held_out).map(PathBuf::as_path));
    let mut sides =
        paths.iter().map(|path| store::side::load(path)).collect::<Result<Vec<_>, _>>()?;
    // A first input without measurements is a scenario, which gives the fabric for all the others.
    let fabric = if inputs.len() > 1 && sides[0].points.is_empty() {
        sides.remove(0).scenario
    } else {
        None
    };
    let mut cases = Vec::new();
    let mut first_scenario = None;
    for (index, side) in sides.iter().enumerate() {
        let scenario = changes.apply(fit::scenario_for(fabric.as_ref(), side)?.draft())?;
        let is_held_out = index >= sides.len() - held_out.len();
        cases.extend(FitCase::all(&scenario, side, is_held_out)?);
        first_scenario.get_or_insert(scenario);
    }
    // The profile is of the devices that ran, while the fitted values go into the user's own file.
    let to_update = match (&fabric, &first_scenario) {
        (Some(fabric), Some(first)) if first.document.experiment.is_some() => {
            Some(changes.apply(fabric.draft())?)
        }
        _ => first_scenario.clone(),
    };
    let options = FitOptions { only, tolerances: tolerance, seeds: usize::from(*seeds) };
    let mut folder = batch.folder(OutputKind::Fit)?;
    let Some(fit) = batch.run(|runner| fit::fit(runner, &cases, options))? else {
        return Ok(ExitStatus::Failed);
    };
    if let (Some(folder), Some(scenario), Some(to_update)) =
        (&mut folder, first_scenario, to_update)
    {
        folder.add_text(names::PROFILE, &store::json_text(&fit.profile(&scenario)))?;
        folder.add_text(
            names::FITTED_SCENARIO,
            &to_update.with_settings(&fit.settings())?.as_edited(),
        )?;
    }
    batch.finish(folder, &fit, None, || report::fit(&fit, batch.out.as_deref()))?;
    Ok(ExitStatus::of(
        fit.explained && fit.held_out.is_none_or(|error| error.after <= error.before),
    ))
}
