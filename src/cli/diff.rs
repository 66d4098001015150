//! `rocelab diff`.

use std::path::PathBuf;

use clap::Args;

use super::batch::Batch;
use super::command_line;
use super::input::Changes;
use super::status::ExitStatus;
use crate::experiment::diff::{self, Options, UplinkFailures};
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
    /// The number of seeds on which to run both scenarios [default: as many as decide every gated metric, up to 80]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(2..=10_000))]
    seeds: Option<u64>,
    /// How much worse a metric may get
    #[arg(long, value_name = "SHARE", default_value = "2%")]
    tolerance: Fraction,
    /// Fail if a gated metric is undecided, and may hide a regression
    #[arg(long)]
    strict: bool,
    /// Fail unless the verdict holds whatever the assumed values really are
    #[arg(long)]
    robust: bool,
    /// Take the assumed values as they are, which needs far fewer runs
    #[arg(long, conflicts_with = "robust")]
    no_doubts: bool,
    /// Also compare with a single link between switches down, for one link of each class of like links
    #[arg(long)]
    uplink_failures: bool,
    /// As --uplink-failures, for every link
    #[arg(long)]
    all_uplinks: bool,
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
        uplink_failures: match arguments.all_uplinks {
            true => Some(UplinkFailures::All),
            false => arguments.uplink_failures.then_some(UplinkFailures::Sampled),
        },
        is_strict: arguments.strict,
        screens_doubts: !arguments.no_doubts,
        must_be_robust: arguments.robust,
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
    let paths = inputs.map(|path| path.display().to_string());
    let summary = || report::diff(&diff, [&paths[0], &paths[1]]);
    arguments.batch.finish(folder, &diff, Some(provenance), summary)?;
    Ok(ExitStatus::of(diff.passed && !diff.fails_as_dependent()))
}
