//! `rocelab evaluate`.

use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::PossibleValuesParser;

use super::batch::Batch;
use super::heuristics::ControlArguments;
use super::input::Changes;
use super::shard::{self, ShardArguments};
use super::slurm::SlurmArray;
use super::status::ExitStatus;
use super::{command_line, heuristics};
use crate::experiment::Abort;
use crate::experiment::evaluate::baselines::{BASELINES, UNCHANGED};
use crate::experiment::evaluate::outcome::{Evaluation, RunScore};
use crate::experiment::evaluate::{
    Entry, EvaluationPlan, Evaluator, Heuristic, Options, RerunCommand, in_worlds, screen_worlds,
    suite,
};
use crate::experiment::trial::Runner;
use crate::results::provenance::Provenance;
use crate::scenario::values::Fraction;
use crate::store::resume::progress::Progress;
use crate::store::shards::damaged_shards;
use crate::store::shards::{ShardedWork, WorkKind};
use crate::store::{self, JunitFile, OutputFolder, OutputKind, names};
use crate::{Error, report};

#[derive(Debug, Args)]
pub(super) struct Arguments {
    /// Scenario files, folders of them, or names from the standard suite [default: the whole standard suite]
    scenarios: Vec<PathBuf>,
    /// The version of the standard suite [default: that of --baseline, or else the latest]
    #[arg(long, value_name = "N", conflicts_with = "scenarios", value_parser = clap::value_parser!(u32).range(1..=i64::from(suite::LATEST)))]
    suite: Option<u32>,
    /// A heuristic program that proposes settings and is shown the result of each trial; may be repeated
    #[arg(long, value_name = "[NAME=]COMMAND")]
    offline: Vec<String>,
    /// A heuristic program that changes settings during a run; may be repeated
    #[arg(long, value_name = "[NAME=]COMMAND")]
    online: Vec<String>,
    /// The built-in heuristics to run beside `unchanged` [default: all but `oracle`]
    #[arg(long, value_name = "NAME,NAME", value_delimiter = ',', ignore_case = true, value_parser = PossibleValuesParser::new(BASELINES.iter().map(|each| each.0).chain(["none"])))]
    builtin: Vec<String>,
    /// The heuristic that the others are compared with, for wins and losses
    #[arg(long, value_name = "NAME", default_value = UNCHANGED)]
    against: String,
    #[command(flatten)]
    changes: Changes,
    /// The number of seeds for each heuristic and scenario [default: 5, and up to 40 for the gate on your own heuristics]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=10_000))]
    seeds: Option<u64>,
    /// The trials that an offline heuristic may use, for each scenario and seed
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = clap::value_parser!(u64).range(0..=100_000))]
    budget: u64,
    #[command(flatten)]
    control: ControlArguments,
    /// Also run each scenario with other values for the assumed ones that matter [default: as in --baseline]
    #[arg(long)]
    doubts: bool,
    /// A condition that every run should meet; may be repeated [default: as for calibrate]
    #[arg(long, value_name = "CONDITION")]
    constraint: Vec<String>,
    /// The result key to optimise, or several as KEY:WEIGHT,KEY:WEIGHT [default: the scenario's `objective`, or totals.tail_us]
    #[arg(long, value_name = "KEY")]
    objective: Option<String>,
    /// An earlier evaluation's folder or evaluation.json; a regression from it gives exit status 1
    #[arg(long, value_name = "DIR")]
    baseline: Option<PathBuf>,
    /// The largest change in the objective that counts as no change
    #[arg(long, value_name = "SHARE", default_value = "2%")]
    tolerance: Fraction,
    /// Exit 1 if the gate is undecided too
    #[arg(long, requires = "baseline")]
    strict: bool,
    /// Write a JUnit report here; --out writes one too, as junit.xml
    #[arg(long, value_name = "FILE", conflicts_with = "shard")]
    junit: Option<PathBuf>,
    /// Show what the heuristic programs write to standard error
    #[arg(long, conflicts_with = "slurm")]
    verbose: bool,
    #[command(flatten)]
    batch: Batch,
    #[command(flatten)]
    sharding: ShardArguments,
}

pub(super) fn evaluate(arguments: &Arguments) -> Result<ExitStatus, Error> {
    let Arguments { batch, sharding, .. } = arguments;
    let baseline_file =
        arguments.baseline.as_ref().map(|path| store::file_in(path, names::EVALUATION));
    let baseline = baseline_file.as_deref().map(store::read_stored::<Evaluation>).transpose()?;
    let version = arguments.suite.or(baseline.as_ref().map(|it| it.suite)).unwrap_or(suite::LATEST);
    let paths = scenario_paths(&arguments.scenarios, version)?;
    let heuristics = arguments.heuristics()?;
    let is_whole_suite = arguments.scenarios.is_empty();
    let suite = paths.iter().map(|path| load(path, is_whole_suite, &arguments.changes));
    let suite = suite.collect::<Result<Vec<_>, _>>()?;
    let scenario_names = suite.iter().map(|entry| &entry.stem);
    heuristics::check_distinct("scenarios", scenario_names, "rename one of the files")?;
    let Some(entries) = over_worlds(arguments, &suite, baseline.as_ref())? else {
        return Ok(ExitStatus::Failed);
    };
    let options = arguments.options(version);
    let evaluator =
        Evaluator::new(&entries, &heuristics, &options, baseline, arguments.rerun(&heuristics))?;
    let plan = &evaluator.plan;
    let scenarios =
        Vec::from_iter(paths.iter().zip(&suite).map(|(path, it)| (path.as_path(), &it.scenario)));
    let provenance = command_line::provenance(&scenarios, plan.terms.seeds.clone(), None);
    let work =
        || ShardedWork::new(WorkKind::Evaluate, plan.case_count(), plan, Some(provenance.clone()));
    if let Some(shard) = sharding.shard {
        return shard::run(batch, shard, &work(), |runner, cases, on_case_end| {
            evaluator.run(runner, cases, on_case_end)
        });
    }

    let output = EvaluationOutput::new(batch, arguments.junit.as_deref())?;
    let words = heuristics.iter().flat_map(Heuristic::words).map(Path::new);
    let programs = Vec::from_iter(words.filter(|word| word.is_file()));
    let progress = output.folder.as_ref().map(|folder| Progress::open(folder, plan, &programs));
    let slurm = sharding.slurm.array(batch);
    let cases = batch.resume(progress, |runner| match &slurm {
        Some(slurm) => run_on_slurm(runner, slurm, &evaluator, &work()),
        None => evaluator.run_all(runner),
    })?;
    let Some(cases) = cases else {
        return Ok(ExitStatus::Failed);
    };
    let status = output.finish(plan, cases, provenance)?;
    slurm.into_iter().for_each(SlurmArray::clean_up);
    Ok(status)
}

/// The `suite` in the baseline's worlds, in those of `--doubts`, or as it is. `None` after Ctrl-C.
fn over_worlds(
    arguments: &Arguments,
    suite: &[Entry],
    baseline: Option<&Evaluation>,
) -> Result<Option<Vec<Entry>>, Error> {
    let earlier = Vec::from_iter(baseline.iter().flat_map(|it| it.worlds()).cloned());
    let worlds = match (earlier.is_empty(), arguments.doubts) {
        (true, false) => return Ok(Some(suite.into())),
        (true, true) if baseline.is_some() => {
            let cause = "the baseline was made without --doubts";
            return Err(Error::new(
                "--baseline",
                cause,
                "leave it out here too, or make a new one",
            ));
        }
        (true, true) => arguments.batch.run(|runner| screen_worlds(runner, suite))?,
        (false, _) => Some(earlier),
    };
    worlds.map(|worlds| in_worlds(suite, &worlds)).transpose()
}

/// Runs every case in a job array, and returns each one's runs.
fn run_on_slurm(
    runner: &Runner,
    slurm: &SlurmArray,
    evaluator: &Evaluator,
    work: &ShardedWork,
) -> Result<Vec<Vec<RunScore>>, Abort> {
    runner.add_planned((0..work.items).map(|case| evaluator.simulations_in(case) as usize).sum());
    evaluator.announce(runner, &Vec::from_iter(0..work.items));
    let mut cases: Vec<Option<Vec<RunScore>>> = vec![None; work.items];
    let arguments = command_line::portable_arguments(&["--junit"]);
    slurm.run(work, &arguments, &mut cases, &|case| {
        (runner.progress)(evaluator.simulations_in(case), 0)
    })?;
    Ok(cases.into_iter().flatten().collect())
}

impl Arguments {
    fn options(&self, suite: u32) -> Options<'_> {
        Options {
            seeds: self.seeds,
            is_stored: self.batch.out.is_some(),
            suite,
            is_strict: self.strict,
            budget: self.budget,
            control: self.control.control(),
            supervision: self.control.supervision(self.verbose),
            constraints: &self.constraint,
            objective: self.objective.as_deref(),
            against: &self.against,
            tolerance: self.tolerance.0,
        }
    }

    /// The user's heuristics, and then the built-in ones.
    fn heuristics(&self) -> Result<Vec<Heuristic>, Error> {
        let programs = heuristics::programs(&self.offline, &self.online)?;
        let mut built_in = heuristics::built_in(&self.builtin, &self.against, self.budget)?;
        heuristics::check_names(&programs)?;
        built_in.retain(|built_in| programs.iter().all(|own| own.name != built_in.name));
        Ok([programs, built_in].concat())
    }

    /// The arguments that repeat one run of this evaluation. Flags at their defaults are left out.
    fn rerun(&self, heuristics: &[Heuristic]) -> RerunCommand {
        let budget = (self.budget != 30).then(|| ("--budget", self.budget.to_string()));
        let mut flags = Vec::from_iter(budget.into_iter().chain(self.control.given()));
        flags.extend(self.objective.iter().map(|key| ("--objective", key.clone())));
        flags.extend(self.constraint.iter().map(|condition| ("--constraint", condition.clone())));
        flags.extend(self.changes.set.iter().map(|change| ("--set", change.clone())));
        let rest = flags.into_iter().flat_map(|(flag, value)| [flag.into(), value]);
        let fast = self.changes.fast.iter().map(|error| format!("--fast={error}"));
        RerunCommand {
            heuristics: heuristics.iter().map(heuristics::flags_for).collect(),
            rest: rest.chain(fast).chain(["--verbose".into()]).collect(),
        }
    }
}

/// Where an evaluation is written, which is checked before any work is done.
pub(super) struct EvaluationOutput<'a> {
    batch: &'a Batch,
    junit: JunitFile<'a>,
    folder: Option<OutputFolder>,
}

impl<'a> EvaluationOutput<'a> {
    pub fn new(batch: &'a Batch, junit: Option<&'a Path>) -> Result<Self, Error> {
        let folder = batch.folder(OutputKind::Evaluation)?;
        Ok(Self { batch, junit: JunitFile::new(junit, folder.as_ref(), batch.force)?, folder })
    }

    /// Scores, prints and stores an evaluation that has the runs of all its cases.
    pub fn finish(
        mut self,
        plan: &EvaluationPlan,
        cases: Vec<Vec<RunScore>>,
        provenance: Provenance,
    ) -> Result<ExitStatus, Error> {
        let paths = Vec::from_iter(provenance.scenarios.iter().map(|each| each.name.as_str()));
        let evaluation = plan.score(cases, &paths).ok_or_else(|| damaged_shards(""))?;
        self.junit
            .write(self.folder.as_mut(), &|file| report::evaluation_junit(&evaluation, file))?;
        self.batch.finish(self.folder, &evaluation, Some(provenance), || {
            report::evaluation(&evaluation)
        })?;
        Ok(ExitStatus::of(evaluation.passed()))
    }
}

/// The `given` scenarios with each folder replaced by its JSON files, or else the standard suite.
fn scenario_paths(given: &[PathBuf], version: u32) -> Result<Vec<PathBuf>, Error> {
    let mut paths =
        Vec::from_iter(suite::names(version).filter(|_| given.is_empty()).map(PathBuf::from));
    for path in given {
        if !path.is_dir() || suite::is_meant_by(path) {
            paths.push(path.clone());
            continue;
        }
        let files = Vec::from_iter(store::list_folder(path)?.into_iter().filter(|file| {
            file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
        }));
        if files.is_empty() {
            return Err(Error::new(
                "",
                format!("{} has no .json file", path.display()),
                "give a folder of scenarios",
            ));
        }
        paths.extend(files);
    }
    Ok(paths)
}

fn load(path: &Path, is_of_suite: bool, changes: &Changes) -> Result<Entry, Error> {
    let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let scenario = match suite::draft(&name).filter(|_| is_of_suite || suite::is_meant_by(path)) {
        Some(draft) => changes.apply(draft?)?,
        None if !path.exists() => {
            return Err(Error::new(
                "",
                format!("there is no file {}", path.display()),
                format!(
                    "give a scenario, or one of {}",
                    Vec::from_iter(suite::all_names()).join(", ")
                ),
            ));
        }
        None => changes.load(path)?,
    };
    Ok(Entry::new(name, scenario))
}
