//! `rocelab init`.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use super::files::{self, Folder};
use super::{ExitStatus, Failure};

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
    #[arg(default_value = "scenario.json")]
    file: PathBuf,
    /// Which scenario to write
    #[arg(long, value_enum, default_value_t = Example::Starter)]
    example: Example,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
}

pub(super) fn init(Arguments { file, example, force }: &Arguments) -> Result<ExitStatus, Failure> {
    let text = match example {
        Example::Starter => STARTER,
        Example::Gpu64 => GPU_64,
    };
    if file == "-" {
        return files::print(text).map(|()| ExitStatus::Passed);
    }
    let is_folder = file.is_dir() || file.to_string_lossy().ends_with(std::path::is_separator);
    let file = if is_folder { &file.join("scenario.json") } else { file };
    if file.exists() && !force {
        return Err(Failure::new(
            format!("{} exists already", file.display()),
            "name another file, or pass --force",
        ));
    }
    let mut folder = Folder::create(file.parent().unwrap_or(Path::new("")))?;
    folder.add_text(file.file_name().unwrap_or_default(), text)?;
    folder.commit()?;
    files::note(&format!("Wrote {0}. Next: rocelab run {0}", file.display()));
    Ok(ExitStatus::Passed)
}
