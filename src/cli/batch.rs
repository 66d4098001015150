//! What the commands that make many runs have in common: threads, progress, Ctrl-C and output.

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::{interrupt, terminal};
use crate::analysis::count;
use crate::experiment::Abort;
use crate::experiment::trial::{KeptRuns, Runner};
use crate::results::provenance::Provenance;
use crate::store::resume::progress::Progress;
use crate::store::{self, Claim, OutputFolder, OutputKind};
use crate::{Error, report};

/// The time between lines of progress when standard error is not a terminal.
const LOG_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Debug, Args)]
pub(super) struct Batch {
    /// The number of simulations to run at once, which does not affect results [default: all cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Write the outcome to this folder, with an HTML report if the command has one
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Replace inputs, measurements, edited files and other commands' output
    #[arg(long)]
    pub force: bool,
    /// Print the outcome as JSON in place of the summary
    #[arg(long)]
    pub json: bool,
}

/// A pool of `threads`, or of all cores.
pub(super) fn thread_pool(threads: Option<u16>) -> Result<rayon::ThreadPool, Error> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.map_or(0, usize::from)).build();
    pool.map_err(|cause| Error::new("", cause, "pass a smaller --threads"))
}

/// A batch's work with its type erased, so that the progress bar is compiled once.
type BoxedWork<'a> = Box<dyn FnOnce(&Runner) -> Result<(), Abort> + 'a>;

impl Batch {
    /// The folder of `--out`, if there is one. Call it after reading the inputs, and before the work.
    pub fn folder(&self, kind: OutputKind) -> Result<Option<OutputFolder>, Error> {
        self.folder_with(kind, Vec::new())
    }

    /// As [`Self::folder`], for a command that writes the `further` files too.
    pub fn folder_with(
        &self,
        kind: OutputKind,
        further: Vec<String>,
    ) -> Result<Option<OutputFolder>, Error> {
        let claim = Claim::new(kind, self.force).with_files(further);
        self.out.as_deref().map(|out| OutputFolder::open(out, claim)).transpose()
    }

    /// As [`Self::run`], but keeps each finished run in `progress`, and goes on from those in it.
    pub fn resume<T>(
        &self,
        progress: Option<Progress>,
        work: impl FnOnce(&Runner) -> Result<T, Abort>,
    ) -> Result<Option<T>, Error> {
        if let Some(done @ 1..) = progress.as_ref().map(Progress::earlier_runs) {
            terminal::note(&format!("Resuming: --out has {} already.", count(done, "run")));
        }
        let kept = progress.as_ref().map(|progress| progress as &dyn KeptRuns);
        let outcome = self.run(|runner| work(&Runner { kept, ..*runner }))?;
        if outcome.is_none() {
            terminal::note(match self.out {
                Some(_) => terminal::CAN_RESUME,
                None => "With --out, this command can be resumed.",
            });
        }
        Ok(outcome)
    }

    /// Does `work`, showing its progress. Returns `None` if it was left unfinished, as by Ctrl-C.
    pub fn run<T>(
        &self,
        work: impl FnOnce(&Runner) -> Result<T, Abort>,
    ) -> Result<Option<T>, Error> {
        let mut outcome = None;
        self.run_with_progress(Box::new(|runner| work(runner).map(|done| outcome = Some(done))))?;
        Ok(outcome)
    }

    fn run_with_progress(&self, work: BoxedWork) -> Result<(), Error> {
        let pool = thread_pool(self.threads)?;
        let style = ProgressStyle::with_template("{bar:30} {pos} of {len} runs, about {eta} left");
        let bar = ProgressBar::new(0).with_style(style.expect("a fixed template"));
        let last_logged = Mutex::new(Instant::now());
        let progress = |ended, planned| {
            bar.inc_length(planned);
            bar.inc(ended);
            if bar.is_hidden()
                && let Ok(mut last_logged) = last_logged.lock()
                && last_logged.elapsed() >= LOG_INTERVAL
            {
                *last_logged = Instant::now();
                terminal::note(&format!(
                    "{} of {} runs",
                    bar.position(),
                    bar.length().unwrap_or(0)
                ));
            }
        };
        let estimate = |each, runs| {
            if let Some(estimate) = report::forecast(each, runs, pool.current_num_threads()) {
                terminal::note(&estimate);
            }
        };
        let outcome = work(&Runner {
            estimate: &estimate,
            pool: &pool,
            interrupted: interrupt::flag(),
            progress: &progress,
            remote: None,
            kept: None,
        });
        // Read first, since finishing moves the bar to its end.
        let ended = bar.position();
        bar.finish_and_clear();
        match outcome {
            Ok(()) => Ok(()),
            Err(Abort::BadInput(error)) => Err(error),
            Err(Abort::Interrupted) => {
                let how = if interrupt::is_set() { "Interrupted" } else { "Stopped" };
                terminal::note(&format!("{how} after {ended} runs."));
                Ok(())
            }
        }
    }

    /// Prints the outcome or its `summary`, and commits `folder` with the outcome in it.
    pub fn finish(
        &self,
        folder: Option<OutputFolder>,
        outcome: &impl Serialize,
        provenance: Option<Provenance>,
        summary: impl FnOnce() -> String,
    ) -> Result<(), Error> {
        let json = store::json_text(outcome);
        // The outcome is stored even if it cannot be printed.
        let printed = if self.json { terminal::print(&json) } else { terminal::print(&summary()) };
        if let Some(folder) = folder {
            store::commit_outcome(folder, &json, provenance)?;
        }
        printed
    }
}
