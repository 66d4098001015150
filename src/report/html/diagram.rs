//! A diagram of the fabric by tiers, with links coloured by a figure of their ports.

use std::collections::{BTreeMap, HashMap};

use indexmap::{IndexMap, IndexSet};

use super::exact::exact;
use super::sorting::sort_by;
use crate::report::chart::*;
use crate::report::numbers::quantity;
use crate::results::metrics::MetricUnit;

/// The most boxes in a tier. A tier with more nodes groups several in a box.
const MAX_BOXES: usize = 16;

/// A box's tier, and its index in that tier.
type BoxId = (u8, usize);

/// One end of a link, with its port's name and figure.
pub(super) struct Link<'a> {
    pub node: &'a str,
    pub peer: &'a str,
    pub port: String,
    pub value: f64,
}

/// The fabric's nodes, arranged in boxes with a row for each tier.
pub(super) struct Diagram<'a> {
    box_of: HashMap<&'a str, BoxId>,
    /// By tier, the nodes of each box.
    tiers: BTreeMap<u8, Vec<Vec<&'a str>>>,
}

impl<'a> Diagram<'a> {
    /// `ports` has each port's tier, node and peer.
    pub fn new(ports: impl Iterator<Item = (u8, &'a str, &'a str)>) -> Self {
        // By tier, each node with its first peer, which for a host is a leaf.
        let mut nodes = BTreeMap::<u8, IndexMap<&str, &str>>::new();
        ports.for_each(|(tier, node, peer)| {
            _ = nodes.entry(tier).or_default().entry(node).or_insert(peer)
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

    /// A sentence for the caption, if boxes hold several nodes.
    pub fn grouping(&self) -> &'static str {
        match self.tiers.values().flatten().any(|nodes| nodes.len() > 1) {
            true => " Nodes are grouped, and a line has the worst port between two groups.",
            false => "",
        }
    }

    /// The boxes, with a line between each two that are linked, darkest at `most`.
    pub fn draw(&self, ports: &[Link], unit: MetricUnit, most: f64) -> Panel {
        let mut panel = Panel::new("", ChartAxis::Hidden, 110 * self.tiers.len() as u32 - 44);
        self.draw_links(&mut panel, ports, unit, most);
        self.draw_boxes(&mut panel);
        panel
    }

    /// Draws a frame round the box of `node`.
    pub fn frame(&self, panel: &mut Panel, node: &str, legend: &str) {
        if let Some(&id) = self.box_of.get(node) {
            panel.add(Shape::Frame, VERMILION, self.corners(id, panel)).legend(legend);
        }
    }

    fn half_width(&self, tier: u8) -> f64 {
        (0.47 / self.tiers[&tier].len() as f64).min(0.06)
    }

    fn corners(&self, id: BoxId, panel: &Panel) -> [Point; 2] {
        let (x, y) = self.centre(id);
        [-1.0, 1.0].map(|side| {
            (x + side * self.half_width(id.0), y + side * 14.0 / f64::from(panel.height))
        })
    }

    fn draw_links(&self, panel: &mut Panel, ports: &[Link], unit: MetricUnit, most: f64) {
        // For each pair of boxes, the worst port between them and how many ports there are.
        let mut links = BTreeMap::<[BoxId; 2], (&Link, usize)>::new();
        for (port, ends) in ports
            .iter()
            .filter_map(|port| Some((port, [self.box_of[port.node], *self.box_of.get(port.peer)?])))
        {
            let link =
                links.entry([ends[0].min(ends[1]), ends[0].max(ends[1])]).or_insert((port, 0));
            *link = (if port.value > link.0.value { port } else { link.0 }, link.1 + 1);
        }
        let mut links = Vec::from_iter(links);
        sort_by(&mut links, |a, b| a.1.0.value.total_cmp(&b.1.0.value));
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
            let value = port.value;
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
                port.port
            ));
        }
    }

    fn draw_boxes(&self, panel: &mut Panel) {
        let pixel = 1.0 / f64::from(panel.height);
        for (&tier, boxes) in &self.tiers {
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
                    .add(Shape::Box, pale(GREY), self.corners((tier, box_index), panel))
                    .tooltip(tooltip);
                let max_length = (self.half_width(tier) * 270.0) as usize;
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
