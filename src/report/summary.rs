//! A run on one screen.

use comfy_table::presets::NOTHING;
use comfy_table::{CellAlignment, Table};

use crate::results::{BusyPort, Drops, Percentiles, RunResult, Severity, Status, WorkloadResult};
use crate::units::{Bytes, Time};

/// Rows of each list. `result.json` has them all.
const SHOWN: usize = 5;

pub(crate) fn summary(result: &RunResult) -> String {
    let sections =
        [headline(result), workloads(result), congestion(result), ports(result), verdicts(result)];
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n\n")
        + "\n"
}

/// The assumed values that a run relied on.
pub(crate) fn assumed(result: &RunResult) -> String {
    let lines = result.assumed.iter().map(|each| {
        format!("  {} = {} ({}): {}\n", each.key, each.value, each.profile, each.reason)
    });
    format!("\nAssumed values:\n{}", String::from_iter(lines))
}

fn headline(result: &RunResult) -> String {
    let totals = &result.totals;
    let status = match result.status {
        Status::Complete => "Complete in",
        Status::Incomplete => "INCOMPLETE after",
        Status::Interrupted => "INTERRUPTED after",
    };
    format!(
        "{status} {} of simulated time: {} of {} flows, {} delivered",
        Time::rounded(totals.duration_us),
        grouped(totals.flows_completed),
        grouped(totals.flows),
        size(totals.payload_bytes),
    )
}

fn workloads(result: &RunResult) -> String {
    let mut table =
        new_table(&["Workload", "Completion", "Goodput", "", "mean", "p50", "p95", "p99", "max"]);
    let mut notes = Vec::new();
    for (name, workload) in result.workloads.iter().take(2 * SHOWN) {
        let WorkloadResult { flows, flows_completed, fct_us, slowdown, .. } = *workload;
        let bound = if flows_completed < flows { "over " } else { "" };
        let completion = format!("{bound}{}", Time::rounded(workload.completion_us));
        let lead =
            [name.clone(), completion, format!("{:.2} Gb/s", workload.goodput_gbps), "FCT".into()];
        table.add_row(lead.into_iter().chain(spread(fct_us, Time::rounded)));
        let lead = ["", "", "", "slowdown"].map(String::from);
        table.add_row(lead.into_iter().chain(spread(slowdown, |factor| format!("{factor:.2}"))));
        if let (Some(algbw), Some(busbw)) = (workload.algbw_gbytes_s, workload.busbw_gbytes_s) {
            notes.push(format!("{name}: algbw {algbw:.2} GB/s, busbw {busbw:.2} GB/s"));
        }
        if flows_completed < flows {
            let left = grouped(flows - flows_completed);
            notes.push(format!(
                "{name}: {left} of {} flows unfinished, so its times are lower bounds",
                grouped(flows)
            ));
        }
    }
    notes.extend(more(result.workloads.len(), 2 * SHOWN, "workloads"));
    [aligned(table)].into_iter().chain(notes).collect::<Vec<_>>().join("\n")
}

fn spread(values: Option<Percentiles>, show: impl Fn(f64) -> String) -> [String; 5] {
    let values = values.map(|each| [each.mean, each.p50, each.p95, each.p99, each.max]);
    values.map_or(["-"; 5].map(String::from), |values| values.map(show))
}

fn congestion(result: &RunResult) -> String {
    let (totals, onsets) = (&result.totals, &result.onsets);
    let count = |count: Option<u64>| count.map_or("unknown".into(), grouped);
    let first = |us: Option<f64>| {
        us.map_or(String::new(), |us| format!(", the first at {}", Time::rounded(us)))
    };
    let mut lines = vec![format!(
        "ECN    {} marks{}; {} CNPs",
        count(totals.ecn_marks),
        first(onsets.first_mark_us),
        count(totals.cnps)
    )];
    lines.push(match (&result.closest_to_xoff, totals.pause_frames) {
        (Some(near), _) => format!(
            "PFC    no pauses; the peak was {:.1}% of XOFF ({} of {}) at {}:{} (from {})",
            100.0 * near.held_bytes as f64 / near.xoff_bytes.max(1) as f64,
            size(near.held_bytes), size(near.xoff_bytes), near.node, near.port, near.peer,
        ),
        (None, Some(0)) => "PFC    no pauses; nothing waited on a priority that has PFC, so the peak was 0% of XOFF".into(),
        (None, pauses) => format!(
            "PFC    {} pauses{}; ports were paused for {} in all",
            count(pauses), first(onsets.first_pause_us), totals.paused_us.map_or("unknown".into(), Time::rounded),
        ),
    });
    let repeats = format!(
        "{} packets resent, {} timeouts",
        count(totals.retransmitted_packets),
        count(totals.timeouts)
    );
    lines.push(match (totals.drops, totals.timeouts) {
        (Some(0), Some(0)) => "Drops  none".into(),
        (drops, _) => format!("Drops  {}{}; {repeats}", count(drops), first(onsets.first_drop_us)),
    });
    lines.extend(result.drops.iter().take(SHOWN).map(
        |Drops { node, port, peer, priority, reason, packets, .. }| {
            format!(
                "       {} at {node}:{port} (facing {peer}), priority {priority}: {reason}",
                grouped(*packets)
            )
        },
    ));
    lines.extend(more(result.drops.len(), SHOWN, "places").map(|line| format!("       {line}")));
    lines.join("\n")
}

fn ports(result: &RunResult) -> String {
    if result.busiest_ports.is_empty() {
        return String::new();
    }
    let mut table =
        new_table(&["Busiest ports", "Utilisation", "Peak queue", "Marks", "Paused", "Drops"]);
    for BusyPort { node, port, peer, utilisation, peak_queue_bytes, ecn_marks, paused_us, drops } in
        &result.busiest_ports
    {
        table.add_row([
            format!("{node}:{port} (to {peer})"),
            format!("{:.1}%", 100.0 * utilisation),
            size(*peak_queue_bytes),
            grouped(*ecn_marks),
            if *paused_us > 0.0 { Time::rounded(*paused_us) } else { "0".into() },
            grouped(*drops),
        ]);
    }
    aligned(table)
}

fn verdicts(result: &RunResult) -> String {
    let passed = result.expectations.iter().filter(|each| each.passed);
    let mut lines: Vec<String> =
        passed.clone().take(SHOWN).map(|each| format!("ok: {}", each.expect)).collect();
    lines.extend(more(passed.count(), SHOWN, "that hold"));
    let (failed, others): (Vec<_>, Vec<_>) =
        result.findings.iter().partition(|each| each.code == "expectation_failed");
    lines.extend(others.iter().take(SHOWN).chain(&failed).map(|finding| {
        let severity = match finding.severity {
            Severity::Info => "note",
            Severity::Warning => "warning",
            Severity::Error => "error",
        };
        format!("{severity}: {} at {}: {}", finding.code, finding.place, finding.message)
    }));
    lines.extend(more(others.len(), SHOWN, "findings"));
    lines.join("\n")
}

fn more(count: usize, shown: usize, what: &str) -> Option<String> {
    (count > shown).then(|| format!("and {} more {what}, which --json lists", count - shown))
}

fn new_table(header: &[&str]) -> Table {
    let mut table = Table::new();
    table.load_style(NOTHING).set_header(header);
    table
}

/// Names to the left, and figures to the right.
fn aligned(mut table: Table) -> String {
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        column.set_cell_alignment(if index == 0 {
            CellAlignment::Left
        } else {
            CellAlignment::Right
        });
    }
    table.trim_fmt()
}

fn size(bytes: u64) -> String {
    Bytes::new(bytes).rounded()
}

fn grouped(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}
