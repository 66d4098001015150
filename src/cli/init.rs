//! `rocelab init`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::status::ExitStatus;
use super::terminal;
use crate::Error;
use crate::store::{self, Claim, OutputFolder, OutputKind, names};

const STARTER: &str = include_str!("../../scenarios/starter.json");
const GPU_64: &str = include_str!("../../scenarios/gpu-64.json");

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Example {
    /// 32 hosts with the default settings spelt out
    Starter,
    /// The tutorial's 64 GPUs, with thresholds that need calibrating
    #[value(name = "gpu-64")]
    Gpu64,
}

#[derive(Debug, Args)]
pub(super) struct Arguments {
    /// The file to write, or a folder to put scenario.json in; - is standard output
    #[arg(default_value = names::SCENARIO)]
    file: PathBuf,
    /// Which scenario to write
    #[arg(long, value_enum, default_value_t = Example::Starter)]
    example: Example,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
}

pub(super) fn init(Arguments { file, example, force }: &Arguments) -> Result<ExitStatus, Error> {
    let text = match example {
        Example::Starter => STARTER,
        Example::Gpu64 => GPU_64,
    };
    if file == "-" {
        return terminal::print(text).map(|()| ExitStatus::Passed);
    }
    let is_folder = file.is_dir() || file.to_string_lossy().ends_with(std::path::is_separator);
    let file = if is_folder { &file.join(names::SCENARIO) } else { file };
    let (folder, name) = store::split_file(file)?;
    OutputFolder::write(folder, Claim::new(OutputKind::Unrecorded, *force), &[(name, text)])?;
    terminal::note(&format!("Wrote {0}. Next: rocelab run {0}", file.display()));
    Ok(ExitStatus::Passed)
}
