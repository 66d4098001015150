//! `rocelab fit`.

use std::path::PathBuf;

use clap::Args;

use super::batch::Batch;
use super::input::Changes;
use super::{ExitStatus, Failure, stored};
use crate::experiment::fit::{self, Case};
use crate::report;

#[derive(Debug, Args)]
pub(super) struct Arguments {
    /// Folders or results of `replay` and `import`. A scenario before them gives the fabric, in place of their own
    #[arg(value_name = "MEASURED", required = true)]
    inputs: Vec<PathBuf>,
    /// Judge the fit on this, and do not fit to it; may be repeated [default: every third setting]
    #[arg(long, value_name = "MEASURED")]
    held_out: Vec<PathBuf>,
    /// Adjust only this value, such as nic.latency; may be repeated
    #[arg(long, value_name = "PATH")]
    only: Vec<String>,
    #[command(flatten)]
    changes: Changes,
    #[command(flatten)]
    batch: Batch,
}

pub(super) fn fit(
    Arguments { inputs, held_out, only, changes, batch }: &Arguments,
) -> Result<ExitStatus, Failure> {
    let paths = Vec::from_iter(inputs.iter().chain(held_out).map(PathBuf::as_path));
    let mut folder = batch.folder(&paths, &["fit.json", "profile.json", "fitted.json"])?;
    let mut sides = paths.iter().map(|path| stored::load(path)).collect::<Result<Vec<_>, _>>()?;
    let fabric = if inputs.len() > 1 && sides[0].points.is_empty() {
        sides.remove(0).scenario
    } else {
        None
    };
    let mut cases = Vec::new();
    let mut first = None;
    for (index, side) in sides.iter().enumerate() {
        let scenario = changes.apply(fit::scenario_for(fabric.as_ref(), side)?.draft())?;
        cases.extend(Case::all(&scenario, side, index >= sides.len() - held_out.len())?);
        first.get_or_insert(scenario);
    }
    let Some(fit) = batch.run(|runner| fit::fit(runner, cases, only))? else {
        return Ok(ExitStatus::Failed);
    };
    if let Some((folder, scenario)) = folder.as_mut().zip(first) {
        folder.add_text("profile.json", &format!("{:#}\n", fit.profile(&scenario)))?;
        folder.add_text("fitted.json", &scenario.with_settings(&fit.settings())?.as_edited())?;
    }
    batch.finish(folder, "fit.json", &fit, None, || report::fit(&fit, batch.out.as_deref()))?;
    Ok(ExitStatus::of(fit.held_out.is_none_or(|error| error.after <= error.before)))
}
