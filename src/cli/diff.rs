//! `rocelab diff`.

use std::path::PathBuf;

use clap::Args;

use super::batch::Batch;
use super::command_line;
use super::input::Changes;
use super::status::ExitStatus;
use crate::experiment::diff::{self, Options};
use crate::scenario::values::Fraction;
use crate::store::{JunitFile, OutputKind};
use crate::{Error, report};

#[derive(Debug, Args)]
pub(super) struct Arguments {
    /// The scenario before the change
    a: PathBuf,
    /// The scenario after the change; --set changes both scenarios, so the change must be in this file
    b: PathBuf,
    #[command(flatten)]
    changes: Changes,
    /// The number of seeds on which to run both scenarios
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u64).range(2..=10_000))]
    seeds: u64,
    /// How much worse a metric may get
    #[arg(long, value_name = "SHARE", default_value = "2%")]
    tolerance: Fraction,
    /// Also compare with each single link between switches down
    #[arg(long)]
    uplink_failures: bool,
    /// Another result key that must not regress, such as totals.peak_queue_bytes; may be repeated
    #[arg(long, value_name = "KEY")]
    metric: Vec<String>,
    /// A result key that may get worse, as a known price of the change, such as totals.tail_us; may be repeated
    #[arg(long, value_name = "KEY")]
    accept: Vec<String>,
    /// Write a JUnit report here; --out writes one too, as junit.xml
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    batch: Batch,
}

pub(super) fn diff(arguments: &Arguments) -> Result<ExitStatus, Error> {
    let a = arguments.changes.load(&arguments.a)?;
    let b = arguments.changes.load(&arguments.b)?;
    let options = Options {
        seeds: arguments.seeds,
        tolerance: arguments.tolerance.0,
        uplink_failures: arguments.uplink_failures,
        metrics: &arguments.metric,
        accepted: &arguments.accept,
    };
    let inputs = [arguments.a.as_path(), &arguments.b];
    let mut folder = arguments.batch.folder(OutputKind::Diff)?;
    let junit = JunitFile::new(arguments.junit.as_deref(), folder.as_ref(), arguments.batch.force)?;
    let Some(diff) = arguments.batch.run(|runner| diff::diff(runner, [&a, &b], &options))? else {
        return Ok(ExitStatus::Failed);
    };
    junit.write(folder.as_mut(), &|file| report::diff_junit(&diff, file))?;
    let scenarios = [(inputs[0], &a), (inputs[1], &b)];
    let provenance = command_line::provenance(&scenarios, diff.seeds.clone(), None);
    arguments.batch.finish(folder, &diff, Some(provenance), || report::diff(&diff))?;
    Ok(ExitStatus::of(diff.passed))
}
