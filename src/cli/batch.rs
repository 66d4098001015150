//! What the commands that make many runs have in common: threads, progress, Ctrl-C and output.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::{interrupt, terminal};
use crate::Error;
use crate::experiment::Abort;
use crate::experiment::trial::Runner;
use crate::results::provenance::Provenance;
use crate::store::{self, OutputFolder};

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
    /// The folder of `--out`, if there is one, for a command that reads `inputs` and writes `names`.
    pub fn folder(&self, inputs: &[&Path], names: &[&str]) -> Result<Option<OutputFolder>, Error> {
        OutputFolder::for_output(self.out.as_deref(), inputs, names)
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
        let outcome = work(&Runner {
            pool: &pool,
            interrupted: interrupt::flag(),
            progress: &progress,
            remote: None,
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

    /// Prints the outcome or its `summary`, and commits `folder` with the outcome in it as `name`.
    pub fn finish(
        &self,
        folder: Option<OutputFolder>,
        name: &str,
        outcome: &impl Serialize,
        provenance: Option<Provenance>,
        summary: impl FnOnce() -> String,
    ) -> Result<(), Error> {
        let json = store::json_text(outcome);
        // The outcome is stored even if it cannot be printed.
        let printed = if self.json { terminal::print(&json) } else { terminal::print(&summary()) };
        if let Some(folder) = folder {
            store::commit_outcome(folder, name, &json, provenance)?;
        }
        printed
    }
}
