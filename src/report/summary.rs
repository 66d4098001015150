//! The summary of a run, on one screen.

use super::layout::{MAX_LISTED, aligned, new_table, omitted, wrapped};
use super::numbers::{grouped, size};
use super::workloads::{size_tables, workloads};
use super::{fast, findings, jobs};
use crate::results::{BusyPort, Drops, RunResult, Status};
use crate::units::Time;

/// The summary shows the first finding of each code, for at most this many codes.
const MAX_CODES: usize = 8;

pub(crate) fn summary(result: &RunResult) -> String {
    let fast = result.fast.as_ref().map(|fast| format!("\n{}", wrapped(&fast::headline(fast))));
    let sections = [
        headline(result) + &fast.unwrap_or_default(),
        Vec::from_iter(jobs::headline(result).iter().map(|text| wrapped(text))).join("\n"),
        time_parts(result),
        workloads(result),
        flow_sample(result),
        size_tables(result),
        congestion(result),
        fault_events(result),
        busiest_ports(result),
        expectations_and_findings(result),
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

fn time_parts(result: &RunResult) -> String {
    let ended = jobs::timed_jobs(result).into_iter().filter(|(_, job)| !job.time_parts.is_empty());
    let tables = ended.map(|(name, job)| aligned(jobs::parts_table(name, job, 2 * MAX_LISTED)));
    Vec::from_iter(tables).join("\n\n")
}

fn flow_sample(result: &RunResult) -> String {
    let listed = result.listed_flows.map(|listed| {
        format!("flows.csv lists {} of the {} flows", grouped(listed), grouped(result.totals.flows))
    });
    if result.fast.as_ref().is_some_and(|fast| fast.simulated_share < 1.0) {
        let listed = listed.map_or(String::new(), |listed| {
            format!(" {listed}, and the FCTs above are of the simulated flows, among which rare calls weigh too much.")
        });
        return super::layout::wrapped(&format!(
            "Counts of marks, CNPs and pauses are estimates, and peaks are only of what was simulated.{listed}"
        ));
    }
    listed.map_or(String::new(), |listed| {
        format!("{listed}, spread over the run. The figures above cover all of them.")
    })
}

/// The lines on ECN, PFC and drops.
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
        (Some(closest), _) => format!(
            "PFC    no pauses; the peak was {:.1}% of XOFF ({} of {}) at {}:{} (from {})",
            100.0 * closest.held_bytes as f64 / closest.xoff_bytes.max(1) as f64,
            size(closest.held_bytes), size(closest.xoff_bytes), closest.node, closest.port, closest.peer_nic.as_ref().unwrap_or(&closest.peer),
        ),
        (None, Some(0)) => "PFC    no pauses; nothing waited on a priority that has PFC, so the peak was 0% of XOFF".into(),
        (None, pauses) => format!(
            "PFC    {} pauses{}; ports were paused for {} in all",
            count(pauses), first(onsets.first_pause_us), totals.paused_us.map_or("unknown".into(), Time::rounded),
        ),
    });
    if let Some(paused) = totals.busy_paused_share.filter(|&share| share > 0.0) {
        lines.push(format!("       the busy paused share is {}", super::fast::share(paused)));
    }
    if totals.watchdog_storms > Some(0) {
        lines.push(format!(
            "       watchdogs fired {} times, and made {} of the drops",
            count(totals.watchdog_storms),
            count(totals.watchdog_drops)
        ));
    }
    let trimmed = totals.trims.filter(|&trims| trims > 0);
    let recovery = format!(
        "{}{} packets resent, {} timeouts",
        trimmed.map_or(String::new(), |trims| format!("{} packets trimmed, ", grouped(trims))),
        count(totals.retransmitted_packets),
        count(totals.timeouts)
    );
    lines.push(match (totals.drops, totals.timeouts.max(totals.retransmitted_packets)) {
        (Some(0), Some(0)) => "Drops  none".into(),
        (drops, _) => format!("Drops  {}{}; {recovery}", count(drops), first(onsets.first_drop_us)),
    });
    lines.extend(result.drops.iter().take(MAX_LISTED).map(
        |Drops { node, port, peer, peer_nic, priority, reason, packets, .. }| {
            let peer = peer_nic.as_ref().unwrap_or(peer);
            format!(
                "       {} at {node}:{port} (facing {peer}), priority {priority}: {reason}",
                grouped(*packets)
            )
        },
    ));
    lines.extend(
        omitted(result.drops.len(), MAX_LISTED, "places").map(|line| format!("       {line}")),
    );
    lines.join("\n")
}

fn fault_events(result: &RunResult) -> String {
    let lines = result.events.iter().take(MAX_LISTED).map(|event| {
        let what = event.what.replace('_', " ");
        format!(
            "{} on {}: {what} at {}",
            event.kind,
            event.place.escape_debug(),
            Time::rounded(event.time_us)
        )
    });
    let lines: Vec<String> =
        lines.chain(omitted(result.events.len(), MAX_LISTED, "events")).collect();
    if lines.is_empty() { String::new() } else { format!("Faults {}", lines.join("\n       ")) }
}

fn busiest_ports(result: &RunResult) -> String {
    if result.busiest_ports.is_empty() {
        return String::new();
    }
    let mut table =
        new_table(&["Busiest ports", "Utilisation", "Peak queue", "Marks", "Paused", "Drops"]);
    for busy in &result.busiest_ports {
        let BusyPort { node, port, peak_queue_bytes, ecn_marks, paused_us, drops, .. } = busy;
        let peer = busy.peer_nic.as_ref().unwrap_or(&busy.peer);
        let utilisation = busy.busy_utilisation.unwrap_or(busy.utilisation);
        table.add_row([
            format!("{node}:{port} (to {peer})"),
            format!("{:.1}%", 100.0 * utilisation),
            size(*peak_queue_bytes),
            grouped(*ecn_marks),
            if *paused_us > 0.0 { Time::rounded(*paused_us) } else { "0".into() },
            grouped(*drops),
        ]);
    }
    let duration = result.totals.duration_us;
    let note = result
        .totals
        .busy_us
        .filter(|&busy| busy < 0.99 * duration)
        .map(|busy| format!("\nUtilisation is over the {} with traffic.", Time::rounded(busy)));
    aligned(table) + &note.unwrap_or_default()
}

fn expectations_and_findings(result: &RunResult) -> String {
    let passed = result.expectations.iter().filter(|each| each.passed);
    let mut lines: Vec<String> =
        passed.clone().take(MAX_LISTED).map(|each| format!("ok: {}", each.expect)).collect();
    lines.extend(omitted(passed.count(), MAX_LISTED, "that hold"));
    let (failed, others): (Vec<_>, Vec<_>) =
        result.findings.iter().partition(|each| each.code == "expectation_failed");
    let mut codes = std::collections::HashSet::new();
    let firsts: Vec<_> =
        others.iter().filter(|finding| codes.insert(&finding.code)).take(MAX_CODES).collect();
    lines.extend(
        firsts
            .iter()
            .copied()
            .chain(&failed)
            .map(|finding| format!("\n{}", findings::finding(finding))),
    );
    lines.extend(omitted(others.len(), firsts.len(), "findings").map(|line| format!("\n{line}")));
    lines.join("\n").trim_start().into()
}
