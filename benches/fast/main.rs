//! The tables of `--fast` in `docs/performance.md`, which has the method.
//!
//! `cargo bench --bench fast -- [--store | --no-exact] [FILTER]...`

#[path = "../speed/measure.rs"]
#[allow(dead_code, reason = "runs of minutes are not repeated in rounds")]
mod measure;
mod runs;
mod stored;
mod table;

use clap::Parser;
use measure::Outcome;
use runs::{EXACT, FAST, Run};
use stored::{Figures, Stored, StoredRun};
use table::{NOT_MEASURED, error_within, header, judged, percent, ratio_at_least, row};

#[derive(Parser)]
struct Arguments {
    /// Only the rows whose names contain one of these, such as job/moe-32, ranking or model
    filters: Vec<String>,
    /// Rerun the exact engine on every seed and setting, and rewrite its stored figures
    #[arg(long, conflicts_with = "no_exact")]
    store: bool,
    /// Do not run the exact engine, and leave out the figures that need a run of it
    #[arg(long)]
    no_exact: bool,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

/// Each job, with how many times less CPU it is to take, and the most that its time may be off.
const JOBS: [(&str, f64, f64); 4] = [
    ("dense-512", 50.0, 0.01),
    ("scattered-128", 5.0, 0.03),
    ("fsdp-32", 15.0, 0.03),
    ("moe-32", 10.0, 0.03),
];
/// The most that marks, the paused share and the peak queue may be off.
const CONGESTION_ERROR: f64 = 0.25;
/// The paused share may be off by this much in any case.
const PAUSED_POINT: f64 = 0.01;
/// The exact engine tells two settings apart if one takes over this many times as long.
const APART: f64 = 1.05;

/// Each model, with the changes to its job that make its shortened copy.
const MODELS: [(&str, &str); 2] = [
    ("llama-70b-1024", "job.parallel.data=32 job.config.num_hidden_layers=12 job.microbatches=2"),
    (
        "deepseek-v3-1024",
        "job.parallel.data=16 job.parallel.pipeline=2 job.parallel.expert=16 \
         job.config.num_hidden_layers=10 job.microbatches=8",
    ),
];
/// The 64 GPUs of a shortened copy. Each rail has two leaves, so that traffic still crosses spines.
const SHORTENED_FABRIC: &str =
    "topology.leaves=16 topology.hosts_per_leaf=4 topology.spines=2 job.ranks=host*";
const MODEL_ERROR: f64 = 0.1;
const MODEL_RATIO: f64 = 200.0;
const MODEL_MEGABYTES: f64 = 4000.0;

fn main() -> Outcome<()> {
    if std::env::args_os().nth(1).is_some_and(|first| first == measure::TIME) {
        return measure::time(std::env::args_os().skip(2));
    }
    let arguments = Arguments::parse();
    let mut stored = Stored::read()?;
    let jobs = Vec::from_iter(JOBS.into_iter().filter(|job| arguments.selects("job", job.0)));
    let rankings = stored.rankings.keys().filter(|job| arguments.selects("ranking", job));
    let rankings = Vec::from_iter(rankings.cloned());
    let models = Vec::from_iter(MODELS.into_iter().filter(|job| arguments.selects("model", job.0)));
    if jobs.is_empty() && rankings.is_empty() && models.is_empty() {
        return Err("no row is named like that; try job/moe-32, ranking or model".into());
    }
    println!("Targets are in parentheses.");
    if !jobs.is_empty() {
        header(&JOB_COLUMNS);
    }
    for (job, ratio, error) in jobs {
        row(&job_row(job, &mut stored.jobs[job], ratio, error, &arguments)?);
        arguments.save(&stored)?;
    }
    if !rankings.is_empty() {
        header(&RANKING_COLUMNS);
    }
    for job in &rankings {
        row(&ranking_row(job, &mut stored.rankings[job], &arguments)?);
        arguments.save(&stored)?;
    }
    if !models.is_empty() {
        header(&MODEL_COLUMNS);
    }
    for (job, shortening) in models {
        row(&model_row(job, shortening, &arguments)?);
    }
    Ok(())
}

impl Arguments {
    fn selects(&self, table: &str, job: &str) -> bool {
        let name = format!("{table}/{job}");
        self.filters.is_empty() || self.filters.iter().any(|filter| name.contains(filter))
    }

    /// How many of a job's seeds the exact engine runs.
    fn exact_seeds(&self) -> usize {
        if self.store { 3 } else { usize::from(!self.no_exact) }
    }

    fn save(&self, stored: &Stored) -> Outcome<()> {
        if self.store { stored.write() } else { Ok(()) }
    }

    /// Holds a rerun of the exact engine against its stored figures, or with `--store` replaces them.
    fn reconcile(&self, job: &str, stored: &mut StoredRun, rerun: Figures) -> Outcome<()> {
        if rerun != stored.totals {
            let StoredRun { name, totals, .. } = stored;
            let change = format!("{job}, {name}: the exact engine gives {rerun:?}, not {totals:?}");
            if !self.store {
                return Err(format!("{change}. If that is meant, pass --store").into());
            }
            eprintln!("{change}");
            *totals = rerun;
        }
        Ok(())
    }
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

/// Pairs of an exact run and the fast run of the same scenario.
struct Comparison(Vec<(Figures, Run)>);

impl Comparison {
    fn new(stored: &[StoredRun], fast: Vec<Run>) -> Self {
        Self(stored.iter().map(|run| run.totals).zip(fast).collect())
    }

    /// The mean absolute error of a figure, as a share of the exact one.
    fn error(&self, of: fn(&Figures) -> f64) -> f64 {
        mean(self.0.iter().map(|(exact, fast)| {
            let [exact, fast] = [exact, &fast.totals].map(of);
            if fast == exact { 0.0 } else { (fast / exact - 1.0).abs() }
        }))
    }

    fn time_error(&self) -> f64 {
        self.error(|totals| totals.duration_us)
    }

    fn stated_error(&self) -> String {
        percent(mean(self.0.iter().map(|(_, fast)| fast.stated_error.unwrap_or(f64::NAN))))
    }

    fn paused_share(&self) -> String {
        let pairs =
            self.0.iter().map(|(exact, fast)| [exact.paused_share, fast.totals.paused_share]);
        let error = mean(pairs.clone().map(|[exact, fast]| (fast - exact).abs()));
        let target = (CONGESTION_ERROR * mean(pairs.map(|[exact, _]| exact))).max(PAUSED_POINT);
        judged(format!("{:.4} points ({:.1})", 100.0 * error, 100.0 * target), error <= target)
    }

    fn flows_and_bytes(&self) -> String {
        let counts = |of: &Figures| [of.flows, of.flows_completed, of.payload_bytes];
        let is_same = self.0.iter().all(|(exact, fast)| counts(exact) == counts(&fast.totals));
        judged(if is_same { "exact" } else { "differ" }.into(), is_same)
    }
}

const JOB_COLUMNS: [&str; 9] = [
    "Job",
    "CPU seconds, exact and fast",
    "Less CPU",
    "Error of job time",
    "Stated error",
    "Error of marks",
    "Error of paused share",
    "Error of peak queue",
    "Flows and bytes",
];

fn job_row(
    job: &str,
    seeds: &mut [StoredRun],
    target_ratio: f64,
    target_error: f64,
    arguments: &Arguments,
) -> Outcome<Vec<String>> {
    let mut exact_seconds = Vec::new();
    let mut fast = Vec::new();
    for seed in seeds.iter_mut().take(arguments.exact_seeds()) {
        let exact = runs::run(job, &seed.changes(), EXACT)?;
        arguments.reconcile(job, seed, exact.totals)?;
        exact_seconds.push(exact.cpu_seconds);
        fast.push(runs::run(job, &seed.changes(), FAST)?);
    }
    let [seconds, ratio] = if fast.is_empty() {
        [NOT_MEASURED; 2].map(String::from)
    } else {
        let exact = mean(exact_seconds.into_iter());
        let fast = mean(fast.iter().map(|run| run.cpu_seconds));
        [format!("{exact:.0} and {fast:.1}"), ratio_at_least(exact / fast, target_ratio)]
    };
    fast.extend(runs::untimed(job, &seeds[fast.len()..], FAST)?);
    let comparison = Comparison::new(seeds, fast);
    Ok(vec![
        format!("`{job}`"),
        seconds,
        ratio,
        error_within(comparison.time_error(), target_error),
        comparison.stated_error(),
        error_within(comparison.error(|totals| totals.ecn_marks as f64), CONGESTION_ERROR),
        comparison.paused_share(),
        error_within(comparison.error(|totals| totals.peak_queue_bytes as f64), CONGESTION_ERROR),
        comparison.flows_and_bytes(),
    ])
}

const RANKING_COLUMNS: [&str; 4] = [
    "Ranking",
    "Job time in ms, exact and fast",
    "Pairs over 5% apart that keep their order",
    "Settings that pause, and do with `--fast`",
];

fn ranking_row(
    job: &str,
    settings: &mut [StoredRun],
    arguments: &Arguments,
) -> Outcome<Vec<String>> {
    if arguments.store {
        let reruns = runs::untimed(job, settings, EXACT)?;
        for (setting, rerun) in settings.iter_mut().zip(reruns) {
            arguments.reconcile(job, setting, rerun.totals)?;
        }
    }
    let fast = Vec::from_iter(runs::untimed(job, settings, FAST)?.iter().map(|run| run.totals));
    let both = || settings.iter().zip(&fast);
    let times = both().map(|(exact, fast)| {
        let [exact_ms, fast_ms] = [&exact.totals, fast].map(|totals| totals.duration_us / 1e3);
        format!("{}: {exact_ms:.0} and {fast_ms:.0}", exact.name)
    });
    let orders = both().flat_map(|(slower, fast_slower)| {
        both().filter(|(each, _)| slower.totals.duration_us > APART * each.totals.duration_us).map(
            |(faster, fast_faster)| {
                let is_kept = fast_slower.duration_us > fast_faster.duration_us;
                (format!("{} before {}", faster.name, slower.name), is_kept)
            },
        )
    });
    let pauses = both().filter(|(exact, _)| exact.totals.pause_frames > 0);
    let pauses = pauses.map(|(exact, fast)| (exact.name.clone(), fast.pause_frames > 0));
    Ok(vec![
        format!("`{job}`"),
        Vec::from_iter(times).join("; "),
        all_hold(orders.collect()),
        all_hold(pauses.collect()),
    ])
}

/// How many of the named conditions hold, and which do not.
fn all_hold(conditions: Vec<(String, bool)>) -> String {
    let count = conditions.len();
    let failed = conditions.into_iter().filter(|(_, holds)| !holds).map(|(name, _)| name);
    let failed = Vec::from_iter(failed);
    let text = judged(format!("{} of {count}", count - failed.len()), failed.is_empty());
    if failed.is_empty() { text } else { format!("{text}: {}", failed.join(", ")) }
}

const MODEL_COLUMNS: [&str; 8] = [
    "Model, at `--fast=10%`",
    "CPU seconds, exact estimate and fast",
    "Less CPU",
    "MB",
    "Stated error",
    "Shortened copy: error of job time",
    "Its stated error",
    "Its flows and bytes",
];

fn model_row(job: &str, shortening: &str, arguments: &Arguments) -> Outcome<Vec<String>> {
    let error = MODEL_ERROR.to_string();
    let estimate = runs::exact_estimate(job)?;
    let whole = runs::run(job, &[], &error)?;
    let mut cells = vec![
        format!("`{job}`"),
        format!("{estimate:.0} and {:.1}", whole.cpu_seconds),
        ratio_at_least(estimate / whole.cpu_seconds, MODEL_RATIO),
        judged(
            format!("{:.0} ({MODEL_MEGABYTES})", whole.megabytes),
            whole.megabytes < MODEL_MEGABYTES,
        ),
        percent(whole.stated_error.ok_or("the run had no `fast`")?),
    ];
    let pairs = (1..=arguments.exact_seeds()).map(|seed| {
        let changes = format!("{SHORTENED_FABRIC} {shortening} seed={seed}");
        let changes = Vec::from_iter(changes.split_whitespace().map(String::from));
        Ok((runs::run(job, &changes, EXACT)?.totals, runs::run(job, &changes, &error)?))
    });
    let shortened = Comparison(pairs.collect::<Outcome<_>>()?);
    cells.extend(if shortened.0.is_empty() {
        [NOT_MEASURED; 3].map(String::from)
    } else {
        [
            error_within(shortened.time_error(), MODEL_ERROR),
            shortened.stated_error(),
            shortened.flows_and_bytes(),
        ]
    });
    Ok(cells)
}
