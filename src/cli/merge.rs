//! `rocelab merge`.

use std::path::PathBuf;

use clap::Args;

use super::batch::Batch;
use super::status::ExitStatus;
use super::{evaluate, sweep};
use crate::Error;
use crate::store::shards::{Merged, WorkKind};

#[derive(Debug, Args)]
pub(super) struct Arguments {
    /// The --out folders of a `sweep` or `evaluate` with --shard, a folder of such folders, or the shard files
    #[arg(required = true, value_name = "SHARD")]
    shards: Vec<PathBuf>,
    /// Write the merged output to this folder, as the command does without --shard
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace inputs, measurements, edited files and other commands' output
    #[arg(long)]
    force: bool,
    /// Print the outcome as JSON in place of the summary
    #[arg(long)]
    json: bool,
    /// For an evaluation, write a JUnit report here too
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

pub(super) fn merge(arguments: &Arguments) -> Result<ExitStatus, Error> {
    let merged = Merged::read(&arguments.shards)?;
    let Arguments { out, force, json, .. } = arguments;
    let batch = Batch { threads: None, out: out.clone(), force: *force, json: *json };
    match (merged.work.kind, merged.work.provenance.clone()) {
        (WorkKind::Sweep, _) if arguments.junit.is_some() => {
            Err(Error::new("", "a sweep has no JUnit report", "leave out --junit"))
        }
        (WorkKind::Sweep, Some(provenance)) => sweep::finish_merged(&batch, merged, provenance),
        (WorkKind::Evaluate, Some(provenance)) => {
            let output = evaluate::EvaluationOutput::new(&batch, arguments.junit.as_deref())?;
            let (plan, cases) = merged.into_evaluation()?;
            output.finish(&plan, cases, provenance)
        }
        _ => Err(Error::new(
            "",
            "these shards are one batch of a calibration",
            "run the same `calibrate` again, which goes on from them",
        )),
    }
}
