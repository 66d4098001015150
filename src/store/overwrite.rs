//! The rules for which existing files a command may replace.

use std::path::{Path, PathBuf};

use crate::Error;

/// Refuses to replace a file that the command reads. Commands call this, through
/// [`OutputFolder::for_output`](super::OutputFolder::for_output), before they do any work.
pub(super) fn refuse_inputs(inputs: &[&Path], outputs: &[PathBuf]) -> Result<(), Error> {
    let inputs = Vec::from_iter(inputs.iter().filter_map(|input| input.canonicalize().ok()));
    let is_input =
        |output: &&PathBuf| output.canonicalize().is_ok_and(|path| inputs.contains(&path));
    match outputs.iter().find(is_input) {
        Some(output) => Err(Error::new(
            "",
            format!("this would replace {}, which is an input", output.display()),
            "write somewhere else",
        )),
        None => Ok(()),
    }
}

/// Refuses to replace `file` at all: the rule of `init` without `--force`.
pub(crate) fn refuse_existing(file: &Path) -> Result<(), Error> {
    if file.exists() { Err(exists_already(file, "file")) } else { Ok(()) }
}

/// Refuses to replace `file` by a different `text`: the rule of `import` without `--force`.
pub(super) fn refuse_change(file: &Path, text: &str) -> Result<(), Error> {
    let differs = std::fs::read(file).is_ok_and(|stored| stored != text.as_bytes());
    if differs { Err(exists_already(file, "folder")) } else { Ok(()) }
}

fn exists_already(file: &Path, argument: &str) -> Error {
    Error::new(
        "",
        format!("{} exists already", file.display()),
        format!("name another {argument}, or pass --force"),
    )
}
