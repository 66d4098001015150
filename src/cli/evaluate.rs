//! `rocelab evaluate`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::batch::Batch;
use super::files::{self, Folder, Junit, read_stored};
use super::input::Changes;
use super::provenance::{self, Origin};
use super::shards::{self, SlurmArray, Spread, Work};
use super::{ExitStatus, Failure};
use crate::experiment::evaluate::baselines::{BASELINES, CALIBRATE, UNCHANGED};
use crate::experiment::evaluate::outcome::{Evaluation, Run};
use crate::experiment::evaluate::{
    EvaluationPlan, Evaluator, FEWEST_TO_CALIBRATE, Heuristic, Kind, Options, Rerun, suite,
};
use crate::experiment::heuristics::Control;
use crate::experiment::heuristics::child::Supervision;
use crate::lab::coordinator::quoted;
use crate::results::View;
use crate::results::provenance::Provenance;
use crate::scenario::values::Fraction;
use crate::units::Time;
use crate::{Scenario, report};

const FILE: &str = "evaluation.json";

#[derive(Debug, Args)]
pub(super) struct Arguments {
    /// Scenario files, folders of them, or names from the standard suite [default: all of that suite]
    scenarios: Vec<PathBuf>,
    /// A program that proposes settings and is shown trials; may be repeated
    #[arg(long, value_name = "[NAME=]COMMAND")]
    offline: Vec<String>,
    /// A program that changes settings during a run; may be repeated
    #[arg(long, value_name = "[NAME=]COMMAND")]
    online: Vec<String>,
    /// The built-in heuristics to run beside `unchanged` [default: all]
    #[arg(long, value_name = "NAME,NAME", value_delimiter = ',', ignore_case = true, value_parser = PossibleValuesParser::new(BASELINES.iter().map(|each| each.0).chain(["none"])))]
    builtin: Vec<String>,
    /// The heuristic that wins and losses are against
    #[arg(long, value_name = "NAME", default_value = UNCHANGED)]
    against: String,
    #[command(flatten)]
    changes: Changes,
    /// Seeds to run each on
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u64).range(1..=10_000))]
    seeds: u64,
    /// The trials that an offline heuristic may use, for each scenario and seed
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = clap::value_parser!(u64).range(0..=100_000))]
    budget: u64,
    /// The simulated time between an online heuristic's observations
    #[arg(long, value_name = "TIME", default_value = "100us")]
    interval: Time,
    /// The simulated time until an online heuristic's changes take effect
    #[arg(long, value_name = "TIME", default_value = "100us")]
    delay: Time,
    /// What an online heuristic sees: the counters that real devices expose, or their inner state too
    #[arg(long, default_value = "counters", value_parser = PossibleValuesParser::new(["counters", "everything"]).map(|view| if view == "counters" { View::Counters } else { View::Everything }))]
    view: View,
    /// A condition that every run should meet; may be repeated [default: as for calibrate]
    #[arg(long, value_name = "CONDITION")]
    constraint: Vec<String>,
    /// The result key to make best [default: totals.tail_us]
    #[arg(long, value_name = "KEY")]
    objective: Option<String>,
    /// An earlier evaluation's folder or evaluation.json; a regression from it gives exit status 1
    #[arg(long, value_name = "DIR")]
    baseline: Option<PathBuf>,
    /// The change in the objective that still counts as none
    #[arg(long, value_name = "SHARE", default_value = "2%")]
    tolerance: Fraction,
    /// Write a JUnit report here; --out writes one too, as junit.xml
    #[arg(long, value_name = "FILE", conflicts_with = "shard")]
    junit: Option<PathBuf>,
    /// How long to wait for each answer of a program
    #[arg(long, value_name = "TIME", default_value = "10s")]
    timeout: Time,
    /// Show what the programs write to standard error
    #[arg(long, conflicts_with = "slurm")]
    verbose: bool,
    #[command(flatten)]
    batch: Batch,
    #[command(flatten)]
    spread: Spread,
}

pub(super) fn evaluate(arguments: &Arguments) -> Result<ExitStatus, Failure> {
    let paths = paths(&arguments.scenarios)?;
    let entrants = entrants(arguments)?;
    let suite =
        paths.iter().map(|path| load(path, &arguments.changes)).collect::<Result<Vec<_>, _>>()?;
    distinct("scenarios", suite.iter().map(|(name, _)| name), "rename one of the files")?;
    let earlier = arguments
        .baseline
        .as_ref()
        .map(|path| if path.is_dir() { path.join(FILE) } else { path.clone() });
    let baseline = earlier.as_deref().map(read_stored::<Evaluation>).transpose()?;
    let options = Options {
        seeds: arguments.seeds,
        budget: arguments.budget,
        control: Control {
            interval: arguments.interval,
            delay: arguments.delay,
            view: arguments.view,
        },
        supervision: Supervision {
            timeout: Duration::from_nanos(arguments.timeout.as_ps() / 1000),
            is_verbose: arguments.verbose,
        },
        constraints: &arguments.constraint,
        objective: arguments.objective.as_deref(),
        against: &arguments.against,
        tolerance: arguments.tolerance.0,
    };
    let bench = Evaluator::new(&suite, &entrants, &options, baseline, rerun(arguments, &entrants))?;
    let programme = &bench.programme;
    let batch = &arguments.batch;
    let origin = Origin {
        scenarios: paths
            .iter()
            .map(PathBuf::as_path)
            .zip(suite.iter().map(|(_, scenario)| scenario))
            .collect(),
        seeds: programme.terms.seeds.clone(),
        totals: None,
    };
    let provenance = Provenance::from(origin);
    let inputs = Vec::from_iter(paths.iter().chain(&earlier).map(PathBuf::as_path));
    let work = || {
        Work::new(shards::Kind::Evaluate, programme.cases(), programme, Some(provenance.clone()))
            .reading(&inputs)
    };
    if let Some(shard) = arguments.spread.shard {
        return shards::run_shard(batch, shard, &work(), |runner, cases, keep| {
            bench.run(runner, cases, keep)
        });
    }
    let output = Output::new(batch, arguments.junit.as_deref(), &inputs)?;
    let farm = arguments.spread.slurm.farm(batch);
    let all = Vec::from_iter(0..programme.cases());
    let cases = batch.run(|runner| {
        let Some(farm) = &farm else { return bench.run(runner, &all, &|_, _| Ok(())) };
        runner.plan(all.iter().map(|&case| bench.runs_in(case) as usize).sum());
        let mut cases = vec![None; all.len()];
        let words = provenance::arguments(&["--junit"]);
        farm.gather(&work(), &words, &mut cases, &|case| {
            (runner.progress)(bench.runs_in(case), 0)
        })?;
        Ok(cases.into_iter().flatten().collect())
    })?;
    let Some(cases) = cases else {
        farm.inspect(|_| files::note("The same command goes on from here."));
        return Ok(ExitStatus::Failed);
    };
    let verdict = output.write(programme, cases, provenance)?;
    farm.into_iter().for_each(SlurmArray::clear);
    Ok(verdict)
}

/// Where an evaluation goes, which is checked before any work is done.
pub(super) struct Output<'a> {
    batch: &'a Batch,
    junit: Junit<'a>,
    folder: Option<Folder>,
}

impl<'a> Output<'a> {
    pub fn new(
        batch: &'a Batch,
        junit: Option<&'a Path>,
        inputs: &[&Path],
    ) -> Result<Self, Failure> {
        Ok(Self {
            batch,
            junit: Junit::new(junit, inputs)?,
            folder: batch.folder(inputs, &[FILE, "junit.xml"])?,
        })
    }

    pub fn write(
        mut self,
        programme: &EvaluationPlan,
        cases: Vec<Vec<Run>>,
        provenance: Provenance,
    ) -> Result<ExitStatus, Failure> {
        let evaluation = programme.judge(
            cases,
            &Vec::from_iter(provenance.scenarios.iter().map(|each| each.name.as_str())),
        )?;
        self.junit
            .write(self.folder.as_mut(), |file| report::evaluation_junit(&evaluation, file))?;
        self.batch.finish(self.folder, FILE, &evaluation, Some(provenance), || {
            report::evaluation(&evaluation)
        })?;
        Ok(ExitStatus::of(evaluation.passed()))
    }
}

fn paths(given: &[PathBuf]) -> Result<Vec<PathBuf>, Failure> {
    let mut paths = Vec::from_iter(suite::names().filter(|_| given.is_empty()).map(PathBuf::from));
    for path in given {
        if !path.is_dir() || is_standard(path) {
            paths.push(path.clone());
            continue;
        }
        let own = Vec::from_iter(files::entries(path)?.into_iter().filter(|file| {
            file.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json"))
        }));
        if own.is_empty() {
            return Err(Failure::new(
                format!("{} has no .json file", path.display()),
                "give a folder of scenarios",
            ));
        }
        paths.extend(own);
    }
    Ok(paths)
}

/// A file or folder of the same name is `./NAME`.
fn is_standard(path: &Path) -> bool {
    suite::names().any(|name| path.as_os_str() == name)
}

fn load(path: &Path, changes: &Changes) -> Result<(String, Scenario), Failure> {
    let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let scenario = match suite::draft(&name).filter(|_| is_standard(path)) {
        Some(draft) => changes.apply(draft?)?,
        None if !path.exists() => {
            return Err(Failure::new(
                format!("there is no file {}", path.display()),
                format!("give a scenario, or one of {}", Vec::from_iter(suite::names()).join(", ")),
            ));
        }
        None => changes.load(path)?,
    };
    Ok((name, scenario))
}

fn entrants(arguments: &Arguments) -> Result<Vec<Heuristic>, Failure> {
    let mut entrants = Vec::new();
    for (commands, kind) in
        [(&arguments.offline, Kind::Offline as fn(_) -> _), (&arguments.online, Kind::Online)]
    {
        for (name, words) in
            commands.iter().map(|text| command(text)).collect::<Result<Vec<_>, _>>()?
        {
            entrants.push(Heuristic { name, kind: kind(words) });
        }
    }
    let is_named = |name: &str| {
        name == UNCHANGED
            || name == arguments.against
            || arguments.builtin.iter().any(|own| own.eq_ignore_ascii_case(name))
    };
    for (name, baseline) in
        BASELINES.into_iter().filter(|(name, _)| arguments.builtin.is_empty() || is_named(name))
    {
        let is_starved = name == CALIBRATE && arguments.budget < FEWEST_TO_CALIBRATE;
        let why = format!("`{CALIBRATE}` needs a --budget of at least {FEWEST_TO_CALIBRATE}");
        match is_starved {
            true if is_named(name) => return Err(Failure::new(why, "raise it")),
            true => files::note(&format!("note: {why}, and is left out")),
            false => entrants.push(Heuristic { name: name.into(), kind: Kind::BuiltIn(baseline) }),
        }
    }
    let reserved = BASELINES.map(|(name, _)| name.to_owned());
    let own = entrants
        .iter()
        .filter(|entrant| !matches!(entrant.kind, Kind::BuiltIn(_)))
        .map(|entrant| &entrant.name);
    distinct(
        "heuristics",
        own.chain(&reserved),
        "name yours, as in --online 'mine=python3 tuner.py'",
    )
    .map(|()| entrants)
}

/// Its name and its words. Without a name it has that of its script, or else of its program.
fn command(text: &str) -> Result<(String, Vec<String>), Failure> {
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
    };
    let (name, rest) = text
        .split_once('=')
        .filter(|(name, _)| is_name(name))
        .map_or((None, text), |(name, rest)| (Some(name), rest));
    let words = shlex::split(rest).filter(|words| !words.is_empty());
    let words = words.ok_or_else(|| {
        Failure::new(
            format!("`{text}` is not a command"),
            "write it like 'mine=python3 tuner.py', and close its quotes",
        )
    })?;
    let script =
        Path::new(words[1..].iter().find(|word| Path::new(word).is_file()).unwrap_or(&words[0]));
    Ok((
        name.map_or(
            script.file_stem().unwrap_or_default().to_string_lossy().replace(char::is_control, "?"),
            String::from,
        ),
        words,
    ))
}

fn distinct<'a>(
    what: &str,
    mut names: impl Iterator<Item = &'a String>,
    remedy: &str,
) -> Result<(), Failure> {
    let mut seen = std::collections::HashSet::new();
    names
        .find(|name| !seen.insert(*name))
        .map_or(Ok(()), |name| Err(Failure::new(format!("two {what} are named `{name}`"), remedy)))
}

fn rerun(arguments: &Arguments, entrants: &[Heuristic]) -> Rerun {
    let naming = |Heuristic { name, kind }: &Heuristic| {
        let program = |flag: &str, words| {
            vec![
                flag.into(),
                format!("{name}={}", quoted(words)),
                "--builtin".into(),
                "none".into(),
            ]
        };
        match kind {
            Kind::BuiltIn(_) => vec!["--builtin".into(), name.clone()],
            Kind::Offline(words) => program("--offline", words),
            Kind::Online(words) => program("--online", words),
        }
    };
    let view = if arguments.view == View::Counters { "counters" } else { "everything" };
    let terms = [
        ("--budget", arguments.budget.to_string(), "30"),
        ("--interval", arguments.interval.to_string(), "100us"),
        ("--delay", arguments.delay.to_string(), "100us"),
        ("--view", view.into(), "counters"),
        ("--timeout", arguments.timeout.to_string(), "10s"),
    ];
    let mut flags = Vec::from_iter(
        terms
            .into_iter()
            .filter(|(_, value, usual)| value != usual)
            .map(|(flag, value, _)| (flag, value)),
    );
    flags.extend(arguments.objective.iter().map(|key| ("--objective", key.clone())));
    flags.extend(arguments.constraint.iter().map(|condition| ("--constraint", condition.clone())));
    flags.extend(arguments.changes.set.iter().map(|change| ("--set", change.clone())));
    let rest = flags.into_iter().flat_map(|(flag, value)| [flag.into(), value]);
    Rerun {
        heuristics: entrants.iter().map(naming).collect(),
        rest: rest.chain(["--verbose".into()]).collect(),
    }
}
