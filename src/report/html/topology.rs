//! Diagrams of the fabric by tiers, with links coloured by utilisation, pause time and drops.

use std::collections::{BTreeMap, HashMap};

use comfy_table::Table;
use indexmap::{IndexMap, IndexSet};

use super::exact::exact;
use super::page::Page;
use super::sorting::sort_by;
use crate::report::chart::*;
use crate::report::layout::new_table;
use crate::report::numbers::quantity;
use crate::results::metrics::MetricUnit;
use crate::results::recorded::{Port, RecordedRun};

/// The most boxes in a tier. A tier with more nodes groups several in a box.
const MAX_BOXES: usize = 16;
/// How many of the worst ports the table lists for each measure.
const WORST_PORTS: usize = 5;

/// A box's tier, and its index in that tier.
type BoxId = (u8, usize);

/// A figure of each port, by which links are coloured.
#[derive(Clone, Copy)]
struct Measure {
    name: &'static str,
    unit: MetricUnit,
    of: fn(&Port) -> f64,
}

const UTILISATION: Measure =
    Measure { name: "utilisation", unit: MetricUnit::Share, of: Port::utilisation };
const PAUSE_TIME: Measure =
    Measure { name: "pause time", unit: MetricUnit::Microseconds, of: |port| port.paused_us };
const DROPS: Measure =
    Measure { name: "drops", unit: MetricUnit::Count, of: |port| port.drops as f64 };

/// The fabric's nodes, arranged in boxes with a row for each tier.
struct Diagram<'a> {
    box_of: HashMap<&'a str, BoxId>,
    /// By tier, the nodes of each box.
    tiers: BTreeMap<u8, Vec<Vec<&'a str>>>,
}

pub(super) fn add(page: &mut Page, run: &RecordedRun) {
    let diagram = Diagram::new(run);
    let grouping = if diagram.tiers.values().flatten().any(|nodes| nodes.len() > 1) {
        " Nodes are grouped, and a line has the worst port between two groups."
    } else {
        ""
    };
    for measure @ Measure { name, unit, of } in [UTILISATION, PAUSE_TIME, DROPS] {
        let Some(&worst) = run.top_ports(1, of).first() else { continue };
        let full_scale = if unit == MetricUnit::Share { 1.0 } else { of(worst) };
        let mut panel = Panel::new("", ChartAxis::Hidden, 110 * diagram.tiers.len() as u32 - 44);
        diagram.draw_links(&mut panel, run, measure, full_scale);
        diagram.draw_boxes(&mut panel);
        let caption = format!(
            "A link has the worse of its two directions, and is grey if that is 0.{grouping} The worst is {}, with {}.",
            worst.name(),
            quantity(unit, of(worst))
        );
        let file = format!("topology-{}", name.replace(' ', "-"));
        page.chart(
            Chart::new(&file, &format!("Links by {name}"), ChartAxis::Hidden, vec![panel]),
            &caption,
        );
    }
    page.table(worst_ports(run));
    page.text(format!("Utilisation is over {}.", utilisation_time(run)));
}

/// The time that [`Port::utilisation`] is a share of, in words.
pub(super) fn utilisation_time(run: &RecordedRun) -> String {
    run.result.totals.busy_us.map_or("the whole run".into(), |busy| {
        format!("the {} with traffic", quantity(MetricUnit::Microseconds, busy))
    })
}

fn worst_ports(run: &RecordedRun) -> Table {
    let by: [fn(&Port) -> f64; 4] =
        [DROPS.of, |port| port.peak_queue_bytes as f64, PAUSE_TIME.of, UTILISATION.of];
    let worst = IndexMap::<_, _>::from_iter(
        by.iter().flat_map(|&by| run.top_ports(WORST_PORTS, by)).map(|port| (port.name(), port)),
    );
    let mut table =
        new_table(&["The worst ports", "Utilisation", "Peak queue", "Marks", "Paused", "Drops"]);
    for (name, port) in worst {
        let figures = [
            (MetricUnit::Share, port.utilisation()),
            (MetricUnit::Bytes, port.peak_queue_bytes as f64),
            (MetricUnit::Count, port.ecn_marks as f64),
            (MetricUnit::Microseconds, port.paused_us),
            (MetricUnit::Count, port.drops as f64),
        ];
        table.add_row([name].into_iter().chain(figures.map(|(unit, value)| quantity(unit, value))));
    }
    table
}

impl<'a> Diagram<'a> {
    fn new(run: &'a RecordedRun) -> Self {
        // By tier, each node with its first peer, which for a host is a leaf.
        let mut nodes = BTreeMap::<u8, IndexMap<&str, &str>>::new();
        run.ports.iter().for_each(|port| {
            _ = nodes.entry(port.tier).or_default().entry(&port.node).or_insert(&port.peer)
        });
        let mut diagram = Self { box_of: HashMap::new(), tiers: BTreeMap::new() };
        // The top tier goes first, since hosts are grouped by the boxes of their leaves.
        for (&tier, in_tier) in nodes.iter().rev() {
            let leaves = IndexSet::<_>::from_iter(
                in_tier.values().filter_map(|leaf| diagram.box_of.get(leaf).copied()),
            );
            let mut boxes = Vec::<Vec<&str>>::new();
            for (index, (node, leaf)) in in_tier.iter().enumerate() {
                let by_leaf = diagram
                    .box_of
                    .get(leaf)
                    .filter(|_| tier == 0 && in_tier.len() > MAX_BOXES && leaves.len() > 1)
                    .and_then(|id| leaves.get_index_of(id));
                let box_index = by_leaf.unwrap_or(index / in_tier.len().div_ceil(MAX_BOXES));
                boxes.resize(boxes.len().max(box_index + 1), Vec::new());
                boxes[box_index].push(node);
                diagram.box_of.insert(node, (tier, box_index));
            }
            diagram.tiers.insert(tier, boxes);
        }
        diagram
    }

    fn centre(&self, (tier, box_index): BoxId) -> Point {
        let row = self.tiers.range(..tier).count() as f64;
        (
            (box_index as f64 + 0.5) / self.tiers[&tier].len() as f64,
            (row + 0.3) / (self.tiers.len() as f64 - 0.4),
        )
    }

    /// Draws a line between each two linked boxes, darkest at `most`.
    fn draw_links(
        &self,
        panel: &mut Panel,
        run: &RecordedRun,
        Measure { unit, of, .. }: Measure,
        most: f64,
    ) {
        // For each pair of boxes, the worst port between them and how many ports there are.
        let mut links = BTreeMap::<[BoxId; 2], (&Port, usize)>::new();
        for (port, ends) in run.ports.iter().filter_map(|port| {
            Some((port, [self.box_of[port.node.as_str()], *self.box_of.get(port.peer.as_str())?]))
        }) {
            let link =
                links.entry([ends[0].min(ends[1]), ends[0].max(ends[1])]).or_insert((port, 0));
            *link = (if of(port) > of(link.0) { port } else { link.0 }, link.1 + 1);
        }
        let mut links = Vec::from_iter(links);
        sort_by(&mut links, |a, b| of(a.1.0).total_cmp(&of(b.1.0)));
        let pixel = 1.0 / f64::from(panel.height);
        panel.add_shade_legend(&|share| {
            if share == 0.0 {
                "over 0".into()
            } else {
                quantity(
                    unit,
                    if unit == MetricUnit::Count { (share * most).ceil() } else { share * most },
                )
            }
        });
        for ([a, b], (port, ports)) in links {
            let [from, to] = [a, b].map(|id| self.centre(id));
            let value = of(port);
            let points = match a.0 == b.0 {
                true => vec![
                    from,
                    ((from.0 + to.0) / 2.0, from.1 + (18.0 + 14.0 * (to.0 - from.0)) * pixel),
                    to,
                ],
                false => vec![(from.0, from.1 + 14.0 * pixel), (to.0, to.1 - 14.0 * pixel)],
            };
            let among =
                if ports > 2 { format!(", the worst of {ports} ports") } else { String::new() };
            let (width, colour) = if value > 0.0 {
                (if value > most / 2.0 { 3 } else { 2 }, shade(value / most))
            } else {
                (1, pale(GREY))
            };
            panel.add(Shape::Line(width), colour, points).tooltip(format!(
                "{} at {}{among}",
                exact(unit, value),
                port.name()
            ));
        }
    }

    fn draw_boxes(&self, panel: &mut Panel) {
        let pixel = 1.0 / f64::from(panel.height);
        for (&tier, boxes) in &self.tiers {
            let half_width = (0.47 / boxes.len() as f64).min(0.06);
            for (box_index, nodes) in
                boxes.iter().enumerate().filter(|(_, nodes)| !nodes.is_empty())
            {
                let (x, y) = self.centre((tier, box_index));
                let [first, last] = [nodes[0], nodes[nodes.len() - 1]];
                let tooltip = if nodes.len() == 1 {
                    first.into()
                } else {
                    format!("{} nodes, from {first} to {last}", nodes.len())
                };
                panel
                    .add(
                        Shape::Box,
                        pale(GREY),
                        [(x - half_width, y - 14.0 * pixel), (x + half_width, y + 14.0 * pixel)],
                    )
                    .tooltip(tooltip);
                let max_length = (half_width * 270.0) as usize;
                for (offset, text) in label(first, last, max_length) {
                    panel.add(Shape::Label(text), INK, [(x, y + offset * pixel)]);
                }
            }
        }
    }
}

/// The label of a box that holds the nodes from `first` to `last`: one or two lines of at most
/// `max_length` characters, each with its height over the box's centre in pixels.
fn label(first: &str, last: &str, max_length: usize) -> Vec<(f64, String)> {
    let truncated = |text: &str| {
        String::from_iter(text.chars().skip(text.chars().count().saturating_sub(max_length)))
    };
    let stem = first.trim_end_matches(|c: char| c.is_ascii_digit());
    match last.strip_prefix(stem) {
        _ if first == last && first.chars().count() <= max_length => vec![(0.0, first.into())],
        Some(number) if first == last && !number.is_empty() => {
            vec![(6.0, truncated(stem)), (-6.0, truncated(number))]
        }
        _ if first == last => vec![(0.0, truncated(first))],
        Some(number) if first.len() - stem.len() + number.len() < max_length => {
            vec![(6.0, truncated(stem)), (-6.0, format!("{}-{number}", &first[stem.len()..]))]
        }
        Some(_) => {
            vec![(6.0, truncated(stem)), (-6.0, truncated(&format!("{}…", &first[stem.len()..])))]
        }
        None => vec![(6.0, truncated(first)), (-6.0, truncated(last))],
    }
}
