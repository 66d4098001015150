//! The names of the files and subfolders that commands write.

use crate::interop::devices::Dialect;

// A command's outcome, which is the last file to be committed to its folder.
pub(crate) const RESULT: &str = "result.json";
pub(crate) const CHECK: &str = "check.json";
pub(crate) const RAMP: &str = "ramp.json";
pub(crate) const SWEEP: &str = "sweep.json";
pub(crate) const CALIBRATION: &str = "calibration.json";
pub(crate) const DIFF: &str = "diff.json";
pub(crate) const EVALUATION: &str = "evaluation.json";
pub(crate) const COMPARISON: &str = "comparison.json";
pub(crate) const FIT: &str = "fit.json";
pub(crate) const EXPLANATION: &str = "explanation.json";
pub(crate) const TICKET: &str = "ticket.json";
pub(crate) const IDENTIFICATION: &str = "identify.json";
pub(crate) const IMPORT: &str = "import.json";

// Scenarios and their parts.
pub(crate) const SCENARIO: &str = "scenario.json";
/// Not `scenario.json`, which may be the user's own file if `--out` is its folder.
pub(crate) const RESOLVED_SCENARIO: &str = "scenario.resolved.json";
pub(crate) const CALIBRATED_SCENARIO: &str = "calibrated.json";
pub(crate) const EXPLAINED_SCENARIO: &str = "explained.json";
pub(crate) const FITTED_SCENARIO: &str = "fitted.json";
pub(crate) const PROFILE: &str = "profile.json";
pub(crate) const TOPOLOGY: &str = "topology.json";
pub(crate) const SETTINGS: &str = "settings.json";
/// Not `trace.json`, which is a run's timeline.
pub(crate) const JOB_TRACE: &str = "job.trace.json";

// Tables.
pub(crate) const FLOWS: &str = "flows.csv";
pub(crate) const STEPS: &str = "steps.csv";
pub(crate) const ITERATIONS: &str = "iterations.csv";
pub(crate) const PORTS: &str = "ports.csv";
pub(crate) const SERIES: &str = "series.csv";
pub(crate) const PAUSES: &str = "pauses.csv";
pub(crate) const JOB_SERIES: &str = "job-series.csv";
pub(crate) const EPISODE_SERIES: &str = "episode-series.csv";
pub(crate) const EPISODE_STEPS: &str = "episode-steps.csv";
pub(crate) const SKIPPED: &str = "skipped.csv";
pub(crate) const RATES: &str = "rates.csv";
pub(crate) const ACTIONS: &str = "actions.csv";
pub(crate) const RAMP_TABLE: &str = "ramp.csv";
pub(crate) const SWEEP_TABLE: &str = "sweep.csv";

/// The tables of a replay, and of each of its repeats.
pub(super) const MEASURED_TABLES: [&str; 3] = [FLOWS, STEPS, ITERATIONS];

/// The tables that a run has only with a job that has an ideal time, with `fast`, with
/// `telemetry.senders` or with an online heuristic.
pub(super) const OPTIONAL_TABLES: [&str; 6] =
    [JOB_SERIES, EPISODE_SERIES, EPISODE_STEPS, SKIPPED, RATES, ACTIONS];

/// The list of the files that rocelab wrote in a folder.
pub(super) const RECORD: &str = ".rocelab.json";

// Reports.
pub(crate) const PROVENANCE: &str = "provenance.json";
pub(crate) const JUNIT: &str = "junit.xml";
pub(crate) const REPORT: &str = "report.html";
pub(crate) const TICKET_PAGE: &str = "ticket.md";
pub(crate) const CHARTS: &str = "charts";
pub(crate) const TRACE: &str = "trace.json";
pub(crate) const TIMELINE: &str = "timeline.json";
pub(crate) const METRICS: &str = "metrics.prom";

// Work that can be resumed.
pub(crate) const SWEEP_PLAN: &str = "plan.json";
pub(crate) const SWEEP_RUNS: &str = "runs.jsonl";
pub(crate) const PROGRESS: &str = "progress.jsonl";
pub(crate) const REPEATS: &str = "repeats";
/// The replay that `ramp --lab` makes.
pub(crate) const RAMP_REPLAY: &str = "lab";

// A Slurm job array's files. `Shard::file_name` names the shards.
pub(crate) const SLURM_TASKS: &str = "slurm-tasks";
pub(crate) const SLURM_JOBS: &str = "jobs.jsonl";
pub(crate) const TASK_SCRIPT: &str = "task.sh";
pub(crate) const TRIALS: &str = "trials.json";

/// Whether a report may have a chart of this name, which is not known until the work is done.
pub(super) fn is_chart(name: &str) -> bool {
    const STEMS: &str = "cases episode errors fct fct-by-size fct-distribution heat-map intervals \
        iterations metric pareto pause-tree ramp regret time-parts timeline uplinks";
    let stem = name.strip_prefix("charts/").and_then(|name| name.strip_suffix(".svg"));
    let stem = stem.map(|stem| stem.trim_end_matches(|c: char| c.is_ascii_digit() || c == '-'));
    STEMS.split(' ').any(|known| Some(known) == stem)
        || stem.is_some_and(|stem| stem.starts_with("topology-"))
}

/// The log of a Slurm task. `task` is its number, or sbatch's pattern for that.
pub(crate) fn task_log(task: &str) -> String {
    format!("task-{task}.log")
}

/// The scenario of one of `identify`'s experiments.
pub(crate) fn experiment(name: &str) -> String {
    format!("experiments/{name}.json")
}

/// One name for each of a calibration's scenarios.
pub(crate) fn calibrated_scenarios(count: usize) -> Vec<String> {
    match count {
        1 => vec![CALIBRATED_SCENARIO.into()],
        _ => (1..=count).map(|number| format!("calibrated-{number}.json")).collect(),
    }
}

/// An export's files: the whole configuration, or else a change and its rollback.
pub(crate) fn exported(dialect: Dialect, has_rollback: bool) -> Vec<String> {
    let extension = dialect.extension();
    let stems: &[&str] = if has_rollback { &["change", "rollback"] } else { &["config"] };
    stems.iter().map(|stem| format!("{stem}.{extension}")).collect()
}
