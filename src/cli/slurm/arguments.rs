//! The flags `--slurm` and `--tasks`.

use clap::Args;

use super::array::SlurmArray;
use crate::cli::batch::Batch;

#[derive(Debug, Args)]
pub(crate) struct SlurmArguments {
    /// Run as a Slurm job array, with these sbatch options, as in --slurm='-p cpu -c 8'; the nodes must share the --out folder
    #[arg(long, value_name = "OPTIONS", num_args = 0..=1, require_equals = true, default_missing_value = "", requires = "out", value_parser = parse_options)]
    slurm: Option<SbatchOptions>,
    /// The most tasks in the job array, each of which uses all its CPUs unless --threads is given
    #[arg(long, value_name = "N", default_value_t = 16, requires = "slurm", value_parser = clap::value_parser!(u32).range(1..=1000))]
    tasks: u32,
}

#[derive(Debug, Clone)]
struct SbatchOptions(Vec<String>);

fn parse_options(text: &str) -> Result<SbatchOptions, String> {
    let words =
        shlex::split(text).filter(|words| words.first().is_none_or(|word| word.starts_with('-')));
    let words = words
        .ok_or("give sbatch's options, as in --slurm='-p cpu -t 30', and close their quotes")?;
    let reserved = ["--array", "--wrap", "--wait", "--output", "--error", "--quiet", "--test-only"];
    let is_reserved = |word: &&String| {
        reserved.contains(&word.split('=').next().unwrap_or_default())
            || ["-a", "-W", "-o", "-e", "-Q"].iter().any(|flag| word.starts_with(flag))
    };
    match words.iter().find(is_reserved) {
        Some(word) => Err(format!(
            "leave out `{word}`: rocelab makes the array, follows it, and keeps its logs in --out"
        )),
        None => Ok(SbatchOptions(words)),
    }
}

impl SlurmArguments {
    /// `None` without `--slurm`.
    pub fn array<'a>(&'a self, batch: &Batch) -> Option<SlurmArray<'a>> {
        let SbatchOptions(options) = self.slurm.as_ref()?;
        Some(SlurmArray::new(options, self.tasks, batch.threads, batch.out.as_ref()?))
    }
}
