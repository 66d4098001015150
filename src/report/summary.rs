//! A run on one screen.

use super::layout::{SHOWN, aligned, grouped, more, new_table, size};
use super::workloads::{size_tables, workloads};
use crate::results::{BusyPort, Drops, RunResult, Status};
use crate::units::Time;

/// The summary has the first finding of so many codes.
const CODES: usize = 8;

pub(crate) fn summary(result: &RunResult) -> String {
    let sections = [
        headline(result),
        workloads(result),
        size_tables(result),
        congestion(result),
        events(result),
        ports(result),
        verdicts(result),
    ];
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

pub(super) fn headline(result: &RunResult) -> String {
    let totals = &result.totals;
    let status = match result.status {
        Status::Complete => "Complete in",
        Status::Incomplete => "INCOMPLETE after",
        Status::Interrupted => "INTERRUPTED after",
    };
    let local = totals
        .local_bytes
        .filter(|&bytes| bytes > 0)
        .map_or(String::new(), |bytes| format!(", of which {} never left a server", size(bytes)));
    format!(
        "{status} {} of simulated time: {} of {} flows, {} delivered{local}",
        Time::rounded(totals.duration_us),
        grouped(totals.flows_completed),
        grouped(totals.flows),
        size(totals.payload_bytes),
    )
}

fn congestion(result: &RunResult) -> String {
    let totals = &result.totals;
    let onsets = &result.onsets;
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
    if totals.watchdog_storms > Some(0) {
        lines.push(format!(
            "       watchdogs fired {} times, and made {} of the drops",
            count(totals.watchdog_storms),
            count(totals.watchdog_drops)
        ));
    }
    let repeats = format!(
        "{} packets resent, {} timeouts",
        count(totals.retransmitted_packets),
        count(totals.timeouts)
    );
    lines.push(match (totals.drops, totals.timeouts.max(totals.retransmitted_packets)) {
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

fn events(result: &RunResult) -> String {
    let lines = result.events.iter().take(SHOWN).map(|event| {
        let what = event.what.replace('_', " ");
        format!(
            "{} on {}: {what} at {}",
            event.kind,
            event.place.escape_debug(),
            Time::rounded(event.time_us)
        )
    });
    let lines: Vec<String> = lines.chain(more(result.events.len(), SHOWN, "events")).collect();
    if lines.is_empty() { String::new() } else { format!("Faults {}", lines.join("\n       ")) }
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
    let mut codes = std::collections::HashSet::new();
    let firsts: Vec<_> =
        others.iter().filter(|finding| codes.insert(&finding.code)).take(CODES).collect();
    lines.extend(
        firsts
            .iter()
            .copied()
            .chain(&failed)
            .map(|finding| format!("\n{}", super::finding(finding))),
    );
    lines.extend(more(others.len(), firsts.len(), "findings").map(|line| format!("\n{line}")));
    lines.join("\n").trim_start().into()
}
