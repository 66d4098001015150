//! `rocelab report`.

use std::path::PathBuf;

use clap::Args;

use super::status::ExitStatus;
use super::terminal;
use crate::{Error, store};

#[derive(Debug, Args)]
pub(super) struct Arguments {
    /// The --out folder of run, ramp, sweep, calibrate, diff, evaluate or compare
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Write the report to this folder, and not to the one that is read
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace inputs, measurements, edited files and other commands' output
    #[arg(long)]
    force: bool,
}

pub(super) fn report(Arguments { folder, out, force }: &Arguments) -> Result<ExitStatus, Error> {
    let out = out.as_ref().unwrap_or(folder);
    let written = store::report::write(folder, out, *force)?;
    terminal::print(&format!("Wrote {written} in {}\n", out.display()))?;
    Ok(ExitStatus::Passed)
}
