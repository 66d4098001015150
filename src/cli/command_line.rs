//! This process's own command line, as provenance records it and as Slurm tasks repeat it.

use std::ffi::OsString;
use std::path::Path;

use crate::lab::coordinator::shell_quoted;
use crate::results::Totals;
use crate::results::provenance::Provenance;
use crate::{Scenario, program, store};

/// The command line, with `--fast 10%` as `--fast=10%`. The parser cannot do that itself, since it
/// would take a scenario's path for the flag's value too.
pub(super) fn words() -> Vec<OsString> {
    let is_value = |word: &OsString| {
        let word = word.to_str().unwrap_or_default();
        word.trim_end_matches('%').parse::<f64>().is_ok() || word.parse::<bool>().is_ok()
    };
    let mut given = program::words().into_iter().peekable();
    let mut words = Vec::new();
    while let Some(mut word) = given.next() {
        if let Some(value) = given.next_if(|next| word == "--fast" && is_value(next)) {
            word.push("=");
            word.push(value);
        }
        words.push(word);
    }
    words
}

/// The provenance of this command's outcome. Only `run` has `totals`.
pub(super) fn provenance(
    scenarios: &[(&Path, &Scenario)],
    seeds: Vec<u64>,
    totals: Option<&Totals>,
) -> Provenance {
    let command = shell_quoted(&[vec!["rocelab".into()], portable_arguments(&[])].concat());
    store::provenance::new(command, scenarios, seeds, totals)
}

/// The arguments without the flags that only say where the work is done or written, and without
/// the `omitted` flags, each of which takes a value.
pub(super) fn portable_arguments(omitted: &[&str]) -> Vec<String> {
    let mut given =
        program::words().into_iter().skip(1).map(|word| word.to_string_lossy().into_owned());
    let mut words = Vec::new();
    while let Some(word) = given.next() {
        match word.split('=').next().unwrap_or_default() {
            "--json" | "--slurm" | "--force" => {}
            flag if ["--out", "--threads", "--shard", "--tasks"].contains(&flag)
                || omitted.contains(&flag) =>
            {
                if flag == word {
                    given.next();
                }
            }
            _ => words.push(word),
        }
    }
    words
}
