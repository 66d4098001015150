//! What `describe` prints.

use super::forecast::cost;
use super::layout::{aligned, indented, new_table, omitted, sanitized, wrapped};
use super::numbers::{grouped, percent, quantity, size};
use crate::experiment::describe::{Description, FabricOutline};
use crate::experiment::starter::Starter;
use crate::results::metrics::MetricUnit;
use crate::traffic::demand::{JobOutline, OperationRow, Reach, WorkloadDemand};
use crate::traffic::inference::InferenceOutline;
use crate::units::Time;
use crate::units::number::significant;

/// A trace may have thousands of distinct sizes.
const MAX_ROWS: usize = 24;
/// `--fast` is suggested for a longer run, if it halves the time.
const LONG_RUN_SECONDS: f64 = 60.0;

pub(crate) fn description(description: &Description) -> String {
    let mut parts = vec![wrapped(&fabric(&description.fabric))];
    let workloads = description.workloads.iter();
    parts.extend(workloads.map(|(name, demand)| workload(name, demand, description.rank)));
    parts.push(cost_of_run(description));
    parts.join("\n\n") + "\n"
}

/// What `init --model` says of the scenario that it has chosen.
pub(crate) fn starter(starter: &Starter) -> String {
    let description = &starter.description;
    let jobs = description.workloads.values().filter_map(|workload| workload.job.as_ref());
    let mut lines = Vec::from_iter(jobs.map(|job| sanitized(&job.title)));
    lines.extend([fabric(&description.fabric), starter.memory()].map(|line| wrapped(&line)));
    lines.push(cost_of_run(description));
    lines.join("\n")
}

/// What a run costs with and without `fast`, and the limits that it is over.
fn cost_of_run(Description { cost: exact, fast, over_limits, .. }: &Description) -> String {
    let verb = |runs| if runs { "takes" } else { "would take" };
    let is_refused = !over_limits.is_empty();
    let run = if fast.enabled { "An exact run" } else { "A run" };
    let mut lines =
        vec![format!("{run} {} {}.", verb(!is_refused && !fast.enabled), cost(*exact, 1))];
    let saves_time = fast.cost.seconds < exact.seconds;
    let may_be_fast = !fast.has_other_algorithm;
    lines.push(match saves_time {
        _ if !may_be_fast => {
            "--fast is for DCQCN alone, and not for TCP or another algorithm.".into()
        }
        true => format!(
            "With --fast, at an error of {}, it {} {}.",
            quantity(MetricUnit::Share, fast.target),
            verb(fast.within_limits),
            cost(fast.cost, 1)
        ),
        false => "With --fast it would cost the same, since it has nothing to skip.".into(),
    });
    if is_refused {
        let remedy = match (fast.within_limits, fast.enabled) {
            _ if !may_be_fast => "",
            (true, _) => "pass --fast, or ",
            (false, true) => "allow a larger error, or ",
            (false, false) => "",
        };
        lines.push(format!(
            "{} `run` refuses that, so {remedy}simulate fewer ranks, microbatches or iterations.",
            over_limits.join(" ")
        ));
    } else if may_be_fast
        && !fast.enabled
        && exact.seconds > LONG_RUN_SECONDS.max(2.0 * fast.cost.seconds)
    {
        lines.push("The exact run is long, so try --fast.".into());
    }
    lines[1..].iter_mut().for_each(|line| *line = wrapped(line));
    lines.join("\n")
}

fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{} {}", grouped(count as u64), if count == 1 { one } else { many })
}

fn fabric(fabric: &FabricOutline) -> String {
    let hosts = match fabric.gpus == fabric.hosts {
        true => counted(fabric.hosts, "host", "hosts"),
        false => {
            let servers = counted(fabric.hosts, "server", "servers");
            format!("{} GPUs in {servers}", grouped(fabric.gpus as u64))
        }
    };
    let rates = Vec::from_iter(fabric.nic_gbps.iter().map(f64::to_string)).join(" or ");
    let tiers = [
        (fabric.leaves, "leaf", "leaves"),
        (fabric.spines, "spine", "spines"),
        (fabric.cores, "core", "cores"),
    ];
    let tiers = tiers.into_iter().filter(|&(count, ..)| count > 0);
    let nics = counted(fabric.nics, "NIC", "NICs");
    let mut parts = vec![format!("Fabric: {hosts}"), format!("{nics} of {rates} Gb/s")];
    parts.extend(tiers.map(|(count, one, many)| counted(count, one, many)));
    parts.extend(fabric.oversubscription.map(|ratio| match ratio {
        ..=1.0 => "not oversubscribed".into(),
        _ => format!("oversubscribed {}:1", significant(ratio, 3)),
    }));
    parts.join(", ")
}

fn workload(name: &str, demand: &WorkloadDemand, rank: usize) -> String {
    let titles = demand.job.iter().map(|job| &job.title);
    let mut titles = titles.chain(demand.inference.iter().map(|inference| &inference.title));
    let title = titles.find(|title| !title.is_empty()).map(String::as_str);
    let mut facts =
        Vec::from_iter(demand.flows.map(|flows| counted(flows as usize, "flow", "flows")));
    if let Some(job) = &demand.job {
        facts.extend(job.parameters.map(|count| format!("{} parameters", grouped(count))));
        let active = job.active_parameters.filter(|&active| Some(active) != job.parameters);
        facts.extend(active.map(|count| format!("{} of them active", grouped(count))));
        facts.push(counted(job.ranks, "rank", "ranks"));
        let iterations = counted(job.iterations as usize, "iteration", "iterations");
        facts.push(format!("{iterations} in an ideal time of {}", Time::rounded(job.ideal_us)));
    }
    let mut lines = vec![
        sanitized(&format!("{name}: {}", title.unwrap_or(demand.kind))),
        indented(&facts.join(", "), "  "),
        indented(&payload(demand.bytes), "  "),
    ];
    lines.extend(demand.inference.as_ref().map(|inference| indented(&requests(inference), "  ")));
    lines.extend(demand.job.as_ref().map(|job| operations(job, rank)));
    lines.join("\n")
}

fn requests(inference: &InferenceOutline) -> String {
    format!(
        "{}. The mean prompt of {} tokens has a cache of {}, and each rank reads {}. That offers {} Gb/s: {} of each prefill GPU's link, and {} of each decode GPU's",
        counted(inference.requests, "request", "requests"),
        grouped(inference.prompt_tokens.round() as u64),
        size(inference.cache_bytes),
        size(inference.rank_bytes),
        significant(inference.offered_gbps, 3),
        percent(inference.prefill_load),
        percent(inference.decode_load),
    )
}

fn payload(bytes: Reach) -> String {
    let [inside, under, across] = [bytes.inside_servers, bytes.under_a_leaf, bytes.across_spines]
        .map(|bytes| if bytes == 0.0 { "nothing".into() } else { size(bytes.round() as u64) });
    let inside = (bytes.inside_servers > 0.0).then(|| format!("{inside} inside servers, "));
    format!(
        "Sends {}{under} under a leaf and {across} across the spines",
        inside.unwrap_or_default()
    )
}

fn operations(job: &JobOutline, rank: usize) -> String {
    let mut rows = Vec::from_iter(job.collectives.iter().chain(&job.checkpoints));
    let gpu = match &job.gpu {
        None => return format!("  It has no rank {rank}"),
        Some(gpu) if rows.is_empty() => return format!("  Rank {rank} ({gpu}) sends nothing"),
        Some(gpu) => gpu,
    };
    if rows.len() > MAX_ROWS {
        rows.sort_by_key(|row| std::cmp::Reverse(row.size_bytes.saturating_mul(row.count)));
    }
    let first = format!("An iteration of rank {rank} ({gpu})");
    let mut table =
        new_table(&[&first, "Ranks", "Size", "Count", "In servers", "Under a leaf", "Spines"]);
    table.add_rows(rows.iter().take(MAX_ROWS).map(|row| cells(row)));
    let omitted = omitted(rows.len(), MAX_ROWS, "rows").map(|line| format!("\n{line}"));
    format!("\n{}{}", aligned(table), omitted.unwrap_or_default())
}

fn cells(row: &OperationRow) -> [String; 7] {
    let share = |share: f64| match 100.0 * share {
        0.0 => "-".into(),
        percent => format!("{}%", significant(percent, 2 + usize::from(percent > 10.0))),
    };
    let name = match row.period {
        None => format!("{} over {}", row.kind, row.over),
        Some(1) => format!("checkpoint's {}", row.kind),
        Some(period) => format!("checkpoint's {}, 1 iteration in {period}", row.kind),
    };
    [
        sanitized(&name),
        grouped(row.ranks as u64),
        size(row.size_bytes),
        grouped(row.count),
        share(row.shares.inside_servers),
        share(row.shares.under_a_leaf),
        share(row.shares.across_spines),
    ]
}
