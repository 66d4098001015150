//! The report of `explain`.

use std::collections::HashMap;

use super::diagram::{Diagram, Link};
use super::measured::add_timeline;
use super::page::Page;
use crate::analysis::ports::{JoinAccount, PortDifferences};
use crate::experiment::explain::{Explanation, ExplanationStatus};
use crate::report::chart::{Chart, ChartAxis};
use crate::report::explanation::{pause_table, verdict};
use crate::report::numbers::percent;
use crate::report::ports;
use crate::results::Severity;
use crate::results::metrics::MetricUnit;
use crate::results::telemetry::MeasuredTimeline;
use crate::topology::Topology;

pub(crate) fn explanation(
    explanation: &Explanation,
    topology: &Topology,
    timeline: Option<&MeasuredTimeline>,
) -> Page {
    let severity = match explanation.status {
        ExplanationStatus::AsExpected => Severity::Info,
        ExplanationStatus::Explained => Severity::Warning,
        ExplanationStatus::Unexplained => Severity::Error,
    };
    let mut page = Page::new("explain", severity, verdict(explanation), &explanation.findings);
    for (rank, cause) in (1..).zip(&explanation.causes) {
        let share = percent(cause.explained_share);
        page.text(format!(
            "Cause {rank}, which explains {share}: {}. To confirm: {}.",
            cause.description, cause.check
        ));
    }
    add_pause_tree(&mut page, explanation, topology);
    timeline.into_iter().for_each(|it| add_timeline(&mut page, it, explanation.onset.as_ref()));
    add_differences(&mut page, &explanation.differences, &explanation.joined, explanation.seeds);
    page
}

pub(super) fn add_differences(
    page: &mut Page,
    differences: &PortDifferences,
    joined: &JoinAccount,
    seeds: usize,
) {
    page.table(ports::sums_table(differences));
    if !differences.ports.is_empty() {
        page.table(ports::ports_table(differences, usize::MAX));
    }
    page.text(ports::method(joined, seeds));
}

fn add_pause_tree(page: &mut Page, explanation: &Explanation, topology: &Topology) {
    let Some(first) = explanation.pause_tree.first() else { return };
    let frames = HashMap::<_, _>::from_iter(
        explanation.pause_tree.iter().map(|it| (&it.port, it.pfc_frames)),
    );
    let ports = crate::analysis::ports::Ports::new(topology);
    let name = |row| topology.name(ports.node(row));
    let links = Vec::from_iter(ports.rows().map(|row| {
        let port = ports.name(row);
        let value = frames.get(&port).copied().unwrap_or(0.0);
        Link { node: name(row), peer: name(ports.peer(row)), port, value }
    }));
    let diagram =
        Diagram::new(ports.rows().map(|row| (ports.tier(row), name(row), name(ports.peer(row)))));
    let most = frames.values().copied().fold(0.0, f64::max);
    let mut panel = diagram.draw(&links, MetricUnit::Count, most);
    let roots = explanation.pause_tree.iter().filter(|it| it.depth == 1);
    roots.for_each(|branch| diagram.frame(&mut panel, &branch.behind, "a root"));
    let caption = format!(
        "Measured. The first root is {}. A link has the PFC frames of its more paused end.{}",
        first.root,
        diagram.grouping()
    );
    page.chart(Chart::new("pause-tree", "Pause tree", ChartAxis::Hidden, vec![panel]), &caption);
    page.table(pause_table(explanation, 40));
}
