//! The heuristics that `evaluate`'s flags select.

use std::collections::HashSet;
use std::path::Path;

use super::terminal;
use crate::Error;
use crate::experiment::evaluate::baselines::{BASELINES, CALIBRATE, UNCHANGED};
use crate::experiment::evaluate::{FEWEST_TO_CALIBRATE, Heuristic, HeuristicKind};
use crate::lab::coordinator::shell_quoted;

/// The user's own programs, from the values of `--offline` and `--online`.
pub(super) fn programs(offline: &[String], online: &[String]) -> Result<Vec<Heuristic>, Error> {
    let mut heuristics = Vec::new();
    for (commands, kind) in
        [(offline, HeuristicKind::Offline as fn(_) -> _), (online, HeuristicKind::Online)]
    {
        for command in commands {
            let (name, words) = parse_command(command)?;
            heuristics.push(Heuristic { name, kind: kind(words) });
        }
    }
    Ok(heuristics)
}

/// The built-in heuristics that are `selected`, or all of them if none is. `unchanged` and
/// `against` always run.
pub(super) fn built_in(
    selected: &[String],
    against: &str,
    budget: u64,
) -> Result<Vec<Heuristic>, Error> {
    let mut heuristics = Vec::new();
    for (name, baseline) in BASELINES {
        let is_required = name == UNCHANGED
            || name == against
            || selected.iter().any(|given| given.eq_ignore_ascii_case(name));
        if !is_required && !selected.is_empty() {
            continue;
        }
        if name == CALIBRATE && budget < FEWEST_TO_CALIBRATE {
            let cause = format!("`{CALIBRATE}` needs a --budget of at least {FEWEST_TO_CALIBRATE}");
            if is_required {
                return Err(Error::new("", cause, "raise --budget"));
            }
            terminal::note(&format!("note: {cause}, and is left out"));
            continue;
        }
        heuristics.push(Heuristic { name: name.into(), kind: HeuristicKind::BuiltIn(baseline) });
    }
    Ok(heuristics)
}

/// Refuses a program that has the name of another, or of a built-in heuristic.
pub(super) fn check_names(programs: &[Heuristic]) -> Result<(), Error> {
    let reserved = BASELINES.map(|(name, _)| name.to_owned());
    let names = programs.iter().map(|program| &program.name).chain(&reserved);
    check_distinct("heuristics", names, "name yours, as in --online 'mine=python3 tuner.py'")
}

pub(super) fn check_distinct<'a>(
    what: &str,
    mut names: impl Iterator<Item = &'a String>,
    remedy: &str,
) -> Result<(), Error> {
    let mut seen = HashSet::new();
    match names.find(|name| !seen.insert(*name)) {
        Some(name) => Err(Error::new("", format!("two {what} are named `{name}`"), remedy)),
        None => Ok(()),
    }
}

/// Parses `[NAME=]COMMAND` into a name and the command's words. The default name is that of the
/// command's script, or else of its program.
fn parse_command(text: &str) -> Result<(String, Vec<String>), Error> {
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
    };
    let (name, rest) = text
        .split_once('=')
        .filter(|(name, _)| is_name(name))
        .map_or((None, text), |(name, rest)| (Some(name), rest));
    let words = shlex::split(rest).filter(|words| !words.is_empty());
    let words = words.ok_or_else(|| {
        Error::new(
            "",
            format!("`{text}` is not a command"),
            "write it like 'mine=python3 tuner.py', and close its quotes",
        )
    })?;
    let script =
        Path::new(words[1..].iter().find(|word| Path::new(word).is_file()).unwrap_or(&words[0]));
    let default_name =
        || terminal::sanitised(&script.file_stem().unwrap_or_default().to_string_lossy());
    Ok((name.map_or_else(default_name, String::from), words))
}

/// The flags that select one heuristic alone.
pub(super) fn flags_for(Heuristic { name, kind }: &Heuristic) -> Vec<String> {
    let program = |flag: &str, words| {
        vec![
            flag.into(),
            format!("{name}={}", shell_quoted(words)),
            "--builtin".into(),
            "none".into(),
        ]
    };
    match kind {
        HeuristicKind::BuiltIn(_) => vec!["--builtin".into(), name.clone()],
        HeuristicKind::Offline(words) => program("--offline", words),
        HeuristicKind::Online(words) => program("--online", words),
    }
}
