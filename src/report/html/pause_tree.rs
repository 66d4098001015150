//! Who paused whom, from each root outward.

use std::collections::{BTreeMap, BTreeSet};

use super::Page;
use crate::report::chart::*;
use crate::report::layout::{exact, quantity};
use crate::results::recorded::{Port, Recorded};

const ROWS: usize = 36;
const ROOTS: usize = 3;
const BRANCHES: usize = 4;

/// A queue, or the receive buffer of a NIC. Each is known by its port's place.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    Queue(usize),
    Host(usize),
}

struct Row {
    depth: usize,
    text: String,
    paused_us: f64,
    is_victim: bool,
}

struct Forest<'a> {
    run: &'a Recorded,
    /// The ports that each held up more than any other did, the longest first.
    behind: BTreeMap<Cause, Vec<(usize, f64)>>,
    /// The hosts whose flows were blocked on their way to somewhere else.
    victims: BTreeSet<&'a str>,
    seen: BTreeSet<Cause>,
    rows: Vec<Row>,
}

pub(super) fn add(page: &mut Page, run: &Recorded) {
    let mut forest = Forest::new(run);
    let longest = |ports: &[(usize, f64)]| ports[0].1;
    // A queue that was itself paused only briefly is congested in its own right. In a cycle none is.
    let is_root = |cause: &Cause, ports: &[(usize, f64)]| !matches!(cause, Cause::Queue(place) if run.ports[*place].paused_us > longest(ports) / 4.0);
    let mut causes = Vec::from_iter(
        forest.behind.iter().map(|(cause, ports)| (is_root(cause, ports), longest(ports), *cause)),
    );
    causes.sort_by(|a, b| b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)));
    let mut roots = 0;
    for (is_root, _, cause) in causes {
        if roots < ROOTS && (is_root || roots == 0) && !forest.seen.contains(&cause) {
            let text = match cause {
                Cause::Host(place) => {
                    format!("root: {}, which takes data too slowly", run.ports[place].node)
                }
                Cause::Queue(place) => format!(
                    "{}: the queue at {}",
                    if is_root { "root" } else { "in a cycle" },
                    run.ports[place].name()
                ),
            };
            forest.rows.push(Row { depth: 0, text, paused_us: 0.0, is_victim: false });
            forest.grow(cause, 1);
            roots += 1;
        }
    }
    if roots == 0 {
        return;
    }
    let rows = &forest.rows;
    let whole = run.result.totals.duration_us;
    let mut panel = Panel::new("", Axis::Hidden, 19 * rows.len() as u32);
    let step = 1.0 / rows.len() as f64;
    let place = |index: usize| {
        (0.022 * rows[index].depth.min(12) as f64, 1.0 - step * (index as f64 + 0.5))
    };
    for (index, row) in rows.iter().enumerate() {
        let (x, y) = place(index);
        if let Some((from_x, from_y)) =
            rows[..index].iter().rposition(|other| other.depth < row.depth).map(place)
        {
            panel.add(
                Shape::Line(1),
                GREY,
                [(from_x + 0.006, from_y - 0.4 * step), (from_x + 0.006, y), (x - 0.004, y)],
            );
        }
        panel.add(Shape::Text(row.text.clone()), INK, [(x, y)]);
        if row.paused_us > 0.0 {
            let (colour, key) = if row.is_victim {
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
                        (0.6 + 0.3 * (row.paused_us / whole).min(1.0), y + 0.35 * step),
                    ],
                )
                .tip(format!("{}: {}", row.text, exact("_us", row.paused_us)))
                .key(key);
            panel.add(Shape::Text(quantity("_us", row.paused_us)), INK, [(0.91, y)]);
        }
    }
    page.chart(Chart::new("pause-tree", "Pause tree", Axis::Hidden, vec![panel]), "Each port could not send because of the one above and to the left of it. It is listed under what held it up longest.");
}

impl<'a> Forest<'a> {
    fn new(run: &'a Recorded) -> Self {
        let mut behind = BTreeMap::<_, Vec<_>>::new();
        for (place, port) in run.ports.iter().enumerate() {
            let mut held = BTreeMap::<_, f64>::new();
            for pause in &port.pauses {
                let cause = pause
                    .cause_port
                    .and_then(|cause| run.place(&port.node, cause))
                    .map_or(Cause::Host(place), Cause::Queue);
                *held.entry(cause).or_default() += pause.held_us;
            }
            if let Some(((cause, time), peer)) = held
                .into_iter()
                .max_by(|a, b| a.1.total_cmp(&b.1))
                .zip(run.place(&port.peer, port.peer_port))
            {
                behind.entry(cause).or_default().push((peer, time));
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
        behind.values_mut().for_each(|ports| ports.sort_by(|a, b| b.1.total_cmp(&a.1)));
        Self { run, behind, victims, seen: BTreeSet::new(), rows: Vec::new() }
    }

    fn grow(&mut self, cause: Cause, depth: usize) {
        self.seen.insert(cause);
        let mut ports = self.behind.get(&cause).cloned().unwrap_or_default();
        let is_victim = |port: &Port| self.victims.contains(port.node.as_str());
        // Victims, and ports with more behind them, must not be the ones that are left out.
        ports.sort_by_key(|&(place, _)| {
            !is_victim(&self.run.ports[place]) && !self.behind.contains_key(&Cause::Queue(place))
        });
        let shown = if ports.len() == BRANCHES + 1 { ports.len() } else { BRANCHES };
        let run = self.run;
        for (index, &(place, paused_us)) in ports.iter().enumerate() {
            if index == shown || self.rows.len() >= ROWS {
                let longest = ports[index..].iter().map(|port| port.1).fold(0.0, f64::max);
                return self.rows.push(Row {
                    depth,
                    text: format!("and {} more, the longest of which:", ports.len() - index),
                    paused_us: longest,
                    is_victim: false,
                });
            }
            let port = &run.ports[place];
            let closes = self.seen.contains(&Cause::Queue(place));
            let text = port.name() + if closes { ", as above" } else { "" };
            self.rows.push(Row {
                depth,
                text,
                paused_us,
                is_victim: self.victims.contains(port.node.as_str()),
            });
            if !closes {
                self.grow(Cause::Queue(place), depth + 1);
            }
        }
    }
}
