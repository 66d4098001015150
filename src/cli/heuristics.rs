//! The flags that select heuristics, and that join an online one to the fabric.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::terminal;
use crate::Error;
use crate::experiment::evaluate::baselines::{
    BASELINES, CALIBRATE, ORACLE, STANDING_QUEUE, UNCHANGED,
};
use crate::experiment::evaluate::{FEWEST_TO_CALIBRATE, Heuristic, HeuristicKind};
use crate::experiment::heuristics::Control;
use crate::experiment::heuristics::child::Supervision;
use crate::lab::coordinator::shell_quoted;
use crate::results::View;
use crate::units::Time;

#[derive(Debug, Args)]
pub(super) struct ControlArguments {
    /// The simulated time between an online heuristic's observations
    #[arg(long, value_name = "TIME", default_value = "100us")]
    interval: Time,
    /// The simulated time until an online heuristic's changes take effect
    #[arg(long, value_name = "TIME", default_value = "100us")]
    delay: Time,
    /// What an online heuristic sees: the counters that real devices expose, or the devices' internal state too
    #[arg(long, default_value = "counters", value_parser = PossibleValuesParser::new(["counters", "everything"]).map(|view| if view == "counters" { View::Counters } else { View::Everything }))]
    view: View,
    /// How long to wait for each answer from a heuristic program
    #[arg(long, value_name = "TIME", default_value = "10s")]
    timeout: Time,
}

impl ControlArguments {
    pub fn control(&self) -> Control {
        Control { interval: self.interval, delay: self.delay, view: self.view }
    }

    pub fn supervision(&self, is_verbose: bool) -> Supervision {
        Supervision { timeout: Duration::from_nanos(self.timeout.as_ps() / 1000), is_verbose }
    }

    /// The flags that are not at their defaults, with their values.
    pub fn given(&self) -> impl Iterator<Item = (&'static str, String)> {
        let view = if self.view == View::Counters { "counters" } else { "everything" };
        let with_defaults = [
            ("--interval", self.interval.to_string(), "100us"),
            ("--delay", self.delay.to_string(), "100us"),
            ("--view", view.into(), "counters"),
            ("--timeout", self.timeout.to_string(), "10s"),
        ];
        let given = with_defaults.into_iter().filter(|(_, value, default)| value != default);
        given.map(|(flag, value, _)| (flag, value))
    }
}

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

/// The built-in heuristics that are `selected`, or all but the oracle if none is. `unchanged` and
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
        if !is_required && (!selected.is_empty() || name == ORACLE) {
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

/// Refuses a program that has the name of another, or of a built-in heuristic. Programs may be
/// older than the built-in heuristics of later releases, so those give way.
pub(super) fn check_names(programs: &[Heuristic]) -> Result<(), Error> {
    let reserved = BASELINES.map(|(name, _)| name.to_owned());
    let reserved =
        reserved.iter().filter(|name| ![STANDING_QUEUE, ORACLE].contains(&name.as_str()));
    let names = programs.iter().map(|program| &program.name).chain(reserved);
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
pub(super) fn parse_command(text: &str) -> Result<(String, Vec<String>), Error> {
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
