//! `rocelab check`.

use std::path::PathBuf;

use clap::Args;

use super::files::{self, Folder};
use super::input::Input;
use super::{ExitStatus, Failure};
use crate::analysis::wiring::miswired;
use crate::experiment::{self, FORMAT};
use crate::report;
use crate::results::Severity;
use crate::topology::Topology;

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
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn check(arguments: &Arguments) -> Result<ExitStatus, Failure> {
    let scenario = arguments.input.load()?;
    let mut findings = experiment::check(&scenario)?;
    if let Some(file) = &arguments.intended {
        let actual = Topology::build(&scenario.document.topology)?;
        findings.splice(0..0, miswired(&actual, &super::import::intended(file, &actual)?));
    }
    let json = format!("{:#}\n", serde_json::json!({ "format": FORMAT, "findings": findings }));
    if let Some(mut folder) =
        Folder::for_output(arguments.out.as_deref(), &[&arguments.input.scenario], &["check.json"])?
    {
        folder.add_text("check.json", &json)?;
        folder.commit()?;
    }
    files::print(&if arguments.json { json } else { report::check(&findings) })?;
    Ok(ExitStatus::of(findings.iter().all(|finding| finding.severity != Severity::Error)))
}
