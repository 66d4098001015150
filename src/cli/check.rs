//! `rocelab check`.

use std::path::PathBuf;

use clap::Args;

use super::input::Input;
use super::status::ExitStatus;
use super::{import, terminal};
use crate::analysis::wiring::miswired;
use crate::results::Severity;
use crate::store::{self, Claim, OutputFolder, OutputKind};
use crate::topology::Topology;
use crate::{Error, experiment, report};

#[derive(Debug, Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    input: Input,
    /// The cabling as it should be: a topology file, or a plan that `import wiring` reads
    #[arg(long, value_name = "FILE")]
    intended: Option<PathBuf>,
    /// Write check.json to this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace inputs, measurements, edited files and other commands' output
    #[arg(long)]
    force: bool,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn check(arguments: &Arguments) -> Result<ExitStatus, Error> {
    let scenario = arguments.input.load()?;
    let mut findings = experiment::check(&scenario)?;
    if let Some(file) = &arguments.intended {
        let actual = Topology::build(&scenario.document.topology)?;
        findings.splice(0..0, miswired(&actual, &import::intended_topology(file, &actual)?));
    }
    let json = store::findings_json(&findings);
    if let Some(out) = &arguments.out {
        let folder = OutputFolder::open(out, Claim::new(OutputKind::Check, arguments.force))?;
        store::commit_outcome(folder, &json, None)?;
    }
    terminal::print(&if arguments.json { json } else { report::check(&findings) })?;
    Ok(ExitStatus::of(findings.iter().all(|finding| finding.severity != Severity::Error)))
}
