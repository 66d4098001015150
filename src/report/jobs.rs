//! What the summary and the report say of a job that has an ideal time.

use comfy_table::Table;

use super::layout::{MAX_LISTED, new_table, omitted, sanitized};
use super::numbers::{grouped, percent, quantity, size};
use crate::analysis::count;
use crate::results::metrics::MetricUnit;
use crate::results::{RunResult, TimePart, TimePartKind, WorkloadResult, WorstEpisode};

/// The most parts of a job's time that the headline names.
const MAX_NAMED: usize = 4;

fn time(us: f64) -> String {
    quantity(MetricUnit::Microseconds, us)
}

/// The jobs that are shown, with the most time lost first.
pub(super) fn timed_jobs(result: &RunResult) -> Vec<(&String, &WorkloadResult)> {
    let lost = |job: &WorkloadResult| job.completion_us - job.ideal_us.unwrap_or(0.0);
    let mut jobs = Vec::from_iter(result.workloads.iter().filter(|(_, job)| job.ranks.is_some()));
    jobs.sort_by(|a, b| lost(b.1).total_cmp(&lost(a.1)));
    jobs.truncate(MAX_LISTED);
    jobs
}

/// A paragraph on the fabric, one on each job, and one on the worst episode. None without a job.
pub(super) fn headline(result: &RunResult) -> Vec<String> {
    let jobs = timed_jobs(result);
    if jobs.is_empty() {
        return Vec::new();
    }
    let all = result.workloads.values().filter(|job| job.ranks.is_some()).count();
    let more = omitted(all, jobs.len(), "jobs");
    let jobs = jobs.into_iter().map(|(name, job)| job_paragraph(name, job));
    let episode = short_episode(result).map(episode_sentence);
    fabric_sentence(result).into_iter().chain(jobs).chain(more).chain(episode).collect()
}

fn fabric_sentence(result: &RunResult) -> Option<String> {
    let fabric = result.fabric.as_ref()?;
    let rates = Vec::from_iter(fabric.nic_gbps.iter().map(f64::to_string)).join(" or ");
    let busy = result.totals.busy_us?;
    Some(format!(
        "The fabric has {} with {} of {rates} Gb/s, and {} switch{}. It had traffic for {}, {} of the run.",
        count(fabric.hosts as usize, "host"),
        count(fabric.nics as usize, "NIC"),
        grouped(fabric.switches),
        if fabric.switches == 1 { "" } else { "es" },
        time(busy),
        percent(busy / result.totals.duration_us.max(1e-6)),
    ))
}

fn job_paragraph(name: &str, job: &WorkloadResult) -> String {
    let what = job.title.as_deref().unwrap_or(&job.kind);
    let ranks = count(job.ranks.unwrap_or(0) as usize, "rank");
    let subject = sanitized(&format!("`{name}` ({what}, on {ranks})"));
    let took = time(job.completion_us);
    let ideal = time(job.ideal_us.unwrap_or(0.0));
    match job.time_over_ideal {
        _ if job.time_parts.is_empty() => {
            format!("{subject} had not ended after {took}. Its ideal time is {ideal}.")
        }
        Some(ratio) => {
            format!("{subject} took {took}, {ratio:.2} times its ideal of {ideal}.{}", losses(job))
        }
        None => format!("{subject} took {took}."),
    }
}

/// A sentence on the parts that lost most, and on the rest, so that they add up.
fn losses(job: &WorkloadResult) -> String {
    let lost = job.completion_us - job.ideal_us.unwrap_or(0.0);
    if lost < 1e-3 {
        return String::new();
    }
    let mut rest = lost;
    let mut phrases = Vec::new();
    for part in job.time_parts.iter().take(MAX_NAMED).filter(|part| part.lost_us >= 0.01 * lost) {
        let label = sanitized(&part.label);
        let cause = match part.kind {
            TimePartKind::Compute => "in compute that jitter and stragglers added".into(),
            TimePartKind::Communication => format!("in `{label}`"),
            TimePartKind::Receive => format!("in `{label}` beyond the pipeline's bubble"),
            TimePartKind::Other => format!("in {label}"),
            TimePartKind::End => label,
        };
        phrases.push(format!("{} {cause}", time(part.lost_us)));
        rest -= part.lost_us;
    }
    if rest.abs() >= 0.005 * lost {
        let verb = if rest < 0.0 { "won back " } else { "" };
        phrases.push(format!("{} {verb}elsewhere", time(rest.abs())));
    }
    format!(" It lost {}: {}.", time(lost), phrases.join(", "))
}

/// The worst episode, unless it is so much of the run that it says nothing new.
pub(super) fn short_episode(result: &RunResult) -> Option<&WorstEpisode> {
    let is_short =
        |each: &&WorstEpisode| each.end_us - each.start_us < result.totals.duration_us / 2.0;
    result.worst_episode.as_ref().filter(is_short)
}

fn episode_sentence(episode: &WorstEpisode) -> String {
    format!(
        "The worst episode began at {} and lasted {}. ECN marks: {}. Pauses: {}. Drops: {}. Deepest queue: {}.",
        time(episode.start_us),
        time(episode.end_us - episode.start_us),
        grouped(episode.ecn_marks),
        grouped(episode.pause_frames),
        grouped(episode.drops),
        size(episode.peak_queue_bytes),
    )
}

/// The parts that are worth a row: at most `rows`, and then one for all the others.
pub(super) fn shown_parts(job: &WorkloadResult, rows: usize) -> Vec<TimePart> {
    let is_seen = |part: &&TimePart| part.time_us.max(part.ideal_us.abs()) >= 1e-3;
    let mut shown = Vec::<TimePart>::new();
    let mut others =
        TimePart { label: "other steps".into(), kind: TimePartKind::Other, ..TimePart::default() };
    for part in job.time_parts.iter().filter(is_seen) {
        if part.kind == TimePartKind::Compute || part.kind != others.kind && shown.len() < rows {
            shown.push(part.clone());
        } else {
            others.time_us += part.time_us;
            others.ideal_us += part.ideal_us;
            others.lost_us += part.lost_us;
        }
    }
    shown.extend(Some(others).filter(|others| is_seen(&others)));
    shown
}

/// Where the job's time went. The pipeline's bubble and added compute have rows of their own.
pub(super) fn parts_table(name: &str, job: &WorkloadResult, rows: usize) -> Table {
    let heading = format!("Where the time of {} went", sanitized(name));
    let mut table = new_table(&[&heading, "Time", "Ideal", "Lost"]);
    let mut add = |label: &str, spent: f64, ideal: f64| {
        // Means are rounded to picoseconds, which is no loss.
        let cells = [spent, ideal, spent - ideal].map(|us| time((us * 1e3).round() / 1e3));
        table.add_row([sanitized(label)].into_iter().chain(cells));
    };
    let mut bubble = 0.0;
    for TimePart { label, kind, time_us, ideal_us, lost_us } in shown_parts(job, rows) {
        match kind {
            TimePartKind::Compute if lost_us >= 1e-3 => {
                add("compute added by jitter and stragglers", lost_us, 0.0);
                add(&label, ideal_us, ideal_us);
            }
            TimePartKind::Receive if lost_us >= 0.0 => {
                add(&format!("{label}, beyond the bubble"), lost_us, 0.0);
                bubble += ideal_us;
            }
            _ => add(&label, time_us, ideal_us),
        }
    }
    if bubble > 0.0 {
        add("the pipeline's bubble", bubble, bubble);
    }
    add("in all", job.completion_us, job.ideal_us.unwrap_or(0.0));
    table
}
