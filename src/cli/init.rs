//! `rocelab init`.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use super::init_model::ModelFlags;
use super::status::ExitStatus;
use super::terminal;
use crate::experiment::starter::Starter;
use crate::store::{self, Claim, OutputFolder, OutputKind, names};
use crate::{Error, report};

const STARTER: &str = include_str!("../../scenarios/starter.json");
const GPU_64: &str = include_str!("../../scenarios/gpu-64.json");

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Example {
    /// 32 hosts with the default settings spelt out
    Starter,
    /// 64 GPUs, with thresholds that need calibrating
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
    #[command(flatten)]
    job: ModelFlags,
}

pub(super) fn init(
    Arguments { file, example, force, job }: &Arguments,
) -> Result<ExitStatus, Error> {
    let is_folder = file.is_dir() || file.to_string_lossy().ends_with(std::path::is_separator);
    let file = if is_folder { &file.join(names::SCENARIO) } else { file };
    let (text, notes, next) = match (&job.model, example) {
        (None, Example::Starter) => (STARTER.into(), None, "run"),
        (None, Example::Gpu64) => (GPU_64.into(), None, "run"),
        (Some(model), _) => {
            let starter = Starter::choose(&job.request(model)?, model)?;
            (starter.text(&as_seen_from(file, model)?), Some(report::starter(&starter)), "describe")
        }
    };
    if file == "-" {
        terminal::print(&text)?;
    } else {
        let (folder, name) = store::split_file(file)?;
        OutputFolder::write(folder, Claim::new(OutputKind::Unrecorded, *force), &[(name, &*text)])?;
    }
    notes.inspect(|notes| terminal::note(notes));
    if file != "-" {
        terminal::note(&format!("Wrote {0}. Next: rocelab {next} {0}", file.display()));
    }
    Ok(ExitStatus::Passed)
}

/// How the scenario in `file` must name a model, since its paths start at its own folder.
fn as_seen_from(file: &Path, model: &str) -> Result<String, Error> {
    let path = Path::new(model);
    if !path.exists() {
        return Ok(model.into());
    }
    let path = match path.strip_prefix(file.parent().unwrap_or(file)) {
        Ok(inside) if !inside.as_os_str().is_empty() && !inside.starts_with("..") => {
            inside.to_owned()
        }
        _ => std::path::absolute(path)
            .map_err(|cause| Error::new("--model", cause, "give its whole path"))?,
    };
    Ok(path.to_string_lossy().into())
}
