//! What the commands that make many runs have in common: threads, progress, Ctrl-C and output.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::files::{self, Folder};
use super::{Failure, interrupt, provenance};
use crate::experiment::trial::{Abort, Runner};
use crate::results::provenance::Provenance;

#[derive(Debug, Args)]
pub(super) struct Batch {
    /// Runs to make at once; results do not depend on it [default: all cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Write the outcome to this folder, with an HTML report if the command has one
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Print the outcome as JSON in place of the summary
    #[arg(long)]
    pub json: bool,
}

/// On all cores unless `threads` are given.
pub(super) fn pool(threads: Option<u16>) -> Result<rayon::ThreadPool, Failure> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.map_or(0, usize::from)).build();
    pool.map_err(|cause| Failure::new(cause, "pass a smaller --threads"))
}

impl Batch {
    pub fn folder(
        &self,
        inputs: &[&Path],
        names: &[impl AsRef<Path>],
    ) -> Result<Option<Folder>, Failure> {
        Folder::for_output(self.out.as_deref(), inputs, names)
    }

    /// `None` if the work was left unfinished, as by Ctrl-C.
    pub fn run<T>(
        &self,
        work: impl FnOnce(&Runner) -> Result<T, Abort>,
    ) -> Result<Option<T>, Failure> {
        let pool = pool(self.threads)?;
        let style = ProgressStyle::with_template("{bar:30} {pos} of {len} runs, about {eta} left");
        let bar = ProgressBar::new(0).with_style(style.expect("a fixed template"));
        let logged = Mutex::new(Instant::now());
        let progress = |ended, planned| {
            bar.inc_length(planned);
            bar.inc(ended);
            // A log gets a line now and then, and a terminal a bar.
            if bar.is_hidden()
                && let Ok(mut logged) = logged.lock()
                && logged.elapsed() >= Duration::from_secs(10)
            {
                *logged = Instant::now();
                files::note(&format!("{} of {} runs", bar.position(), bar.length().unwrap_or(0)));
            }
        };
        let outcome = work(&Runner {
            pool: &pool,
            interrupted: interrupt::flag(),
            progress: &progress,
            elsewhere: None,
        });
        // Finishing moves the bar to its end.
        let ended = bar.position();
        bar.finish_and_clear();
        match outcome {
            Ok(outcome) => Ok(Some(outcome)),
            Err(Abort::Refused(error)) => Err(error.into()),
            Err(Abort::Interrupted) => {
                let how = if interrupt::flag().load(Ordering::Relaxed) {
                    "Interrupted"
                } else {
                    "Stopped"
                };
                files::note(&format!("{how} after {ended} runs."));
                Ok(None)
            }
        }
    }

    /// Prints the outcome, and writes it as `name` beside what `folder` has already. One that has a
    /// `provenance` gets a report.
    pub fn finish(
        &self,
        folder: Option<Folder>,
        name: &str,
        outcome: &impl Serialize,
        provenance: Option<Provenance>,
        summary: impl FnOnce() -> String,
    ) -> Result<(), Failure> {
        let json = format!("{:#}\n", crate::scenario::json(outcome));
        let printed = files::print(&if self.json { json.clone() } else { summary() });
        match (folder, provenance) {
            (Some(folder), Some(provenance)) => provenance::close(folder, provenance, name, &json)?,
            (Some(mut folder), None) => {
                folder.add_text(name, &json).and_then(|()| folder.commit())?
            }
            (None, _) => {}
        }
        printed
    }
}
