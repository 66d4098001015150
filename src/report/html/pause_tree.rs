//! The chart of pause trees: which port was paused because of which, from each root outward.

use std::collections::{BTreeMap, BTreeSet};

use super::exact::exact;
use super::page::Page;
use super::sorting::sort_by;
use crate::report::chart::*;
use crate::report::numbers::quantity;
use crate::results::metrics::MetricUnit;
use crate::results::recorded::{Port, RecordedRun};

const MAX_ROWS: usize = 36;
const MAX_ROOTS: usize = 3;
/// The most ports listed under one cause.
const MAX_CHILDREN: usize = 4;

/// The cause of a pause: an egress queue, or a NIC's receive buffer. Each holds the index of its
/// port in `RecordedRun::ports`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    Queue(usize),
    Host(usize),
}

/// One line of the chart.
struct Row {
    depth: usize,
    text: String,
    paused_us: f64,
    is_victim: bool,
}

/// Lists a run's pause trees as rows, depth first.
struct TreeWalk<'a> {
    run: &'a RecordedRun,
    /// For each cause, the ports that it paused for longer than any other cause did. Each has its
    /// index and its paused time, the longest first.
    paused_by: BTreeMap<Cause, Vec<(usize, f64)>>,
    /// The hosts whose flows suffered head-of-line blocking.
    victims: BTreeSet<&'a str>,
    visited: BTreeSet<Cause>,
    rows: Vec<Row>,
}

pub(super) fn add(page: &mut Page, run: &RecordedRun) {
    let rows = TreeWalk::new(run).into_rows();
    if !rows.is_empty() {
        let panel = draw(&rows, run.result.totals.duration_us);
        page.chart(
            Chart::new("pause-tree", "Pause tree", ChartAxis::Hidden, vec![panel]),
            "Each port is indented under the queue or host that kept it paused longest.",
        );
    }
}

/// The rows as an indented tree, each with a bar for its paused share of the run.
fn draw(rows: &[Row], duration_us: f64) -> Panel {
    let mut panel = Panel::new("", ChartAxis::Hidden, 19 * rows.len() as u32);
    let step = 1.0 / rows.len() as f64;
    let position = |index: usize| {
        (0.022 * rows[index].depth.min(12) as f64, 1.0 - step * (index as f64 + 0.5))
    };
    for (index, row) in rows.iter().enumerate() {
        let (x, y) = position(index);
        if let Some((from_x, from_y)) =
            rows[..index].iter().rposition(|other| other.depth < row.depth).map(position)
        {
            panel.add(
                Shape::Line(1),
                GREY,
                [(from_x + 0.006, from_y - 0.4 * step), (from_x + 0.006, y), (x - 0.004, y)],
            );
        }
        panel.add(Shape::Text(row.text.clone()), INK, [(x, y)]);
        if row.paused_us > 0.0 {
            let (colour, legend) = if row.is_victim {
                (VERMILION, "a victim, whose flows did not go to the root")
            } else {
                (PURPLE, "time paused, out of the whole run")
            };
            panel.add(Shape::Box, pale(GREY), [(0.6, y - 0.35 * step), (0.9, y + 0.35 * step)]);
            panel
                .add(
                    Shape::Box,
                    colour,
                    [
                        (0.6, y - 0.35 * step),
                        (0.6 + 0.3 * (row.paused_us / duration_us).min(1.0), y + 0.35 * step),
                    ],
                )
                .tooltip(format!(
                    "{}: {}",
                    row.text,
                    exact(MetricUnit::Microseconds, row.paused_us)
                ))
                .legend(legend);
            panel.add(
                Shape::Text(quantity(MetricUnit::Microseconds, row.paused_us)),
                INK,
                [(0.91, y)],
            );
        }
    }
    panel
}

impl<'a> TreeWalk<'a> {
    fn new(run: &'a RecordedRun) -> Self {
        let mut paused_by = BTreeMap::<_, Vec<_>>::new();
        for (port_index, port) in run.ports.iter().enumerate() {
            let mut by_cause = BTreeMap::<_, f64>::new();
            for pause in &port.pauses {
                let cause = pause
                    .cause_port
                    .and_then(|cause| run.port_index(&port.node, cause))
                    .map_or(Cause::Host(port_index), Cause::Queue);
                *by_cause.entry(cause).or_default() += pause.held_us;
            }
            if let Some(((cause, time), peer)) = by_cause
                .into_iter()
                .max_by(|a, b| a.1.total_cmp(&b.1))
                .zip(run.port_index(&port.peer, port.peer_port))
            {
                paused_by.entry(cause).or_default().push((peer, time));
            }
        }
        let blocked = BTreeSet::from_iter(
            run.result
                .findings
                .iter()
                .filter(|finding| finding.code == "hol_blocking")
                .flat_map(|finding| &finding.queue_pairs),
        );
        let victims = run
            .flows
            .iter()
            .filter(|flow| blocked.contains(&flow.queue_pair))
            .map(|flow| flow.from.as_str())
            .collect();
        paused_by.values_mut().for_each(|ports| sort_by(ports, |a, b| b.1.total_cmp(&a.1)));
        Self { run, paused_by, victims, visited: BTreeSet::new(), rows: Vec::new() }
    }

    fn into_rows(mut self) -> Vec<Row> {
        let run = self.run;
        let mut causes = Vec::from_iter(self.paused_by.iter().map(|(&cause, ports)| {
            let longest = ports[0].1;
            // A queue that was itself paused only briefly is congested in its own right, and so is
            // a root. A cycle has no root.
            let is_root =
                !matches!(cause, Cause::Queue(index) if run.ports[index].paused_us > longest / 4.0);
            (is_root, longest, cause)
        }));
        sort_by(&mut causes, |a, b| b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)));
        let mut roots = 0;
        for (is_root, _, cause) in causes {
            if roots < MAX_ROOTS && (is_root || roots == 0) && !self.visited.contains(&cause) {
                let text = match cause {
                    Cause::Host(index) => {
                        format!("root: {}, which takes data too slowly", run.ports[index].node)
                    }
                    Cause::Queue(index) => format!(
                        "{}: the queue at {}",
                        if is_root { "root" } else { "in a cycle" },
                        run.ports[index].name()
                    ),
                };
                self.rows.push(Row { depth: 0, text, paused_us: 0.0, is_victim: false });
                self.add_children(cause, 1);
                roots += 1;
            }
        }
        self.rows
    }

    /// Adds rows for the ports that `cause` paused, and for those that they paused in turn.
    fn add_children(&mut self, cause: Cause, depth: usize) {
        self.visited.insert(cause);
        let mut ports = self.paused_by.get(&cause).cloned().unwrap_or_default();
        let is_victim = |port: &Port| self.victims.contains(port.node.as_str());
        // Victims, and ports that paused others, go first so that they are not the ones left out.
        let is_minor = |port_index: usize| {
            !is_victim(&self.run.ports[port_index])
                && !self.paused_by.contains_key(&Cause::Queue(port_index))
        };
        sort_by(&mut ports, |a, b| is_minor(a.0).cmp(&is_minor(b.0)));
        let shown = if ports.len() == MAX_CHILDREN + 1 { ports.len() } else { MAX_CHILDREN };
        let run = self.run;
        for (index, &(port_index, paused_us)) in ports.iter().enumerate() {
            if index == shown || self.rows.len() >= MAX_ROWS {
                let longest = ports[index..].iter().map(|port| port.1).fold(0.0, f64::max);
                return self.rows.push(Row {
                    depth,
                    text: format!("and {} more, the longest of which:", ports.len() - index),
                    paused_us: longest,
                    is_victim: false,
                });
            }
            let port = &run.ports[port_index];
            let is_repeat = self.visited.contains(&Cause::Queue(port_index));
            let text = port.name() + if is_repeat { ", as above" } else { "" };
            self.rows.push(Row {
                depth,
                text,
                paused_us,
                is_victim: self.victims.contains(port.node.as_str()),
            });
            if !is_repeat {
                self.add_children(Cause::Queue(port_index), depth + 1);
            }
        }
    }
}
