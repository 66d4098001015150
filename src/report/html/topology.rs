//! The fabric by tiers, with its links coloured.

use std::collections::{BTreeMap, HashMap};

use indexmap::{IndexMap, IndexSet};

use super::Page;
use crate::report::chart::*;
use crate::report::layout::{exact, new_table, quantity};
use crate::results::recorded::{Port, Recorded};

/// The most boxes in a row.
const ACROSS: usize = 16;
const SINGLED_OUT: usize = 5;

/// A box's tier, and its place in that.
type Slot = (u8, usize);
type Measure = (&'static str, &'static str, fn(&Port) -> f64);

const MEASURES: [Measure; 3] = [
    ("utilisation", "_share", |port| port.utilisation),
    ("pause time", "_us", |port| port.paused_us),
    ("drops", "", |port| port.drops as f64),
];

struct Map<'a> {
    slots: HashMap<&'a str, Slot>,
    /// By tier, the nodes of each box.
    tiers: BTreeMap<u8, Vec<Vec<&'a str>>>,
}

pub(super) fn add(page: &mut Page, run: &Recorded) {
    let map = Map::new(run);
    let grouped = if map.tiers.values().flatten().any(|nodes| nodes.len() > 1) {
        " Nodes are grouped, and a line has the worst port between two groups."
    } else {
        ""
    };
    for (name, key, of) in MEASURES {
        let Some(&worst) = run.worst(1, of).first() else { continue };
        let panel = map.draw(run, (name, key, of), if key == "_share" { 1.0 } else { of(worst) });
        let caption = format!(
            "A link has the worse of its two directions, and is grey if that is 0.{grouped} The worst is {}, with {}.",
            worst.name(),
            quantity(key, of(worst))
        );
        page.chart(
            Chart::new(
                &format!("topology-{}", name.replace(' ', "-")),
                &format!("Links by {name}"),
                Axis::Hidden,
                vec![panel],
            ),
            caption,
        );
    }
    let by: [fn(&Port) -> f64; 4] =
        [MEASURES[2].2, |port| port.peak_queue_bytes as f64, MEASURES[1].2, MEASURES[0].2];
    let worst = IndexMap::<_, _>::from_iter(
        by.iter().flat_map(|by| run.worst(SINGLED_OUT, by)).map(|port| (port.name(), port)),
    );
    let mut table =
        new_table(&["The worst ports", "Utilisation", "Peak queue", "Marks", "Paused", "Drops"]);
    for (name, port) in worst {
        let figures = [
            ("_share", port.utilisation),
            ("_bytes", port.peak_queue_bytes as f64),
            ("", port.ecn_marks as f64),
            ("_us", port.paused_us),
            ("", port.drops as f64),
        ];
        table.add_row([name].into_iter().chain(figures.map(|(key, value)| quantity(key, value))));
    }
    page.table(table);
}

impl<'a> Map<'a> {
    fn new(run: &'a Recorded) -> Self {
        let mut nodes = BTreeMap::<u8, IndexMap<&str, &str>>::new();
        run.ports.iter().for_each(|port| {
            _ = nodes.entry(port.tier).or_default().entry(&port.node).or_insert(&port.peer)
        });
        let mut map = Self { slots: HashMap::new(), tiers: BTreeMap::new() };
        // From the top, since many hosts are grouped as their first leaves are.
        for (&tier, own) in nodes.iter().rev() {
            let leaves = IndexSet::<_>::from_iter(
                own.values().filter_map(|leaf| map.slots.get(leaf).copied()),
            );
            let mut boxes = Vec::<Vec<&str>>::new();
            for (index, (node, leaf)) in own.iter().enumerate() {
                let by_leaf = map
                    .slots
                    .get(leaf)
                    .filter(|_| tier == 0 && own.len() > ACROSS && leaves.len() > 1)
                    .and_then(|slot| leaves.get_index_of(slot));
                let place = by_leaf.unwrap_or(index / own.len().div_ceil(ACROSS));
                boxes.resize(boxes.len().max(place + 1), Vec::new());
                boxes[place].push(node);
                map.slots.insert(node, (tier, place));
            }
            map.tiers.insert(tier, boxes);
        }
        map
    }

    fn centre(&self, (tier, place): Slot) -> Point {
        let row = self.tiers.range(..tier).count() as f64;
        (
            (place as f64 + 0.5) / self.tiers[&tier].len() as f64,
            (row + 0.3) / (self.tiers.len() as f64 - 0.4),
        )
    }

    fn draw(&self, run: &Recorded, (_, key, of): Measure, most: f64) -> Panel {
        let mut links = BTreeMap::<[Slot; 2], (&Port, usize)>::new();
        for (port, ends) in run.ports.iter().filter_map(|port| {
            Some((port, [self.slots[port.node.as_str()], *self.slots.get(port.peer.as_str())?]))
        }) {
            let link =
                links.entry([ends[0].min(ends[1]), ends[0].max(ends[1])]).or_insert((port, 0));
            *link = (if of(port) > of(link.0) { port } else { link.0 }, link.1 + 1);
        }
        let mut links = Vec::from_iter(links);
        let height = 110 * self.tiers.len() as u32 - 44;
        links.sort_by(|a, b| of(a.1.0).total_cmp(&of(b.1.0)));
        let mut panel = Panel::new("", Axis::Hidden, height);
        let pixel = 1.0 / f64::from(height);
        panel.key_shades(|share| {
            if share == 0.0 {
                "over 0".into()
            } else {
                quantity(key, if key.is_empty() { (share * most).ceil() } else { share * most })
            }
        });
        for ([a, b], (port, ports)) in links {
            let [from, to] = [a, b].map(|slot| self.centre(slot));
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
            panel.add(Shape::Line(width), colour, points).tip(format!(
                "{} at {}{among}",
                exact(key, value),
                port.name()
            ));
        }
        for (&tier, boxes) in &self.tiers {
            let half = (0.47 / boxes.len() as f64).min(0.06);
            for (place, nodes) in boxes.iter().enumerate().filter(|(_, nodes)| !nodes.is_empty()) {
                let (x, y) = self.centre((tier, place));
                let [first, last] = [nodes[0], nodes[nodes.len() - 1]];
                let tip = if nodes.len() == 1 {
                    first.into()
                } else {
                    format!("{} nodes, from {first} to {last}", nodes.len())
                };
                panel
                    .add(
                        Shape::Box,
                        pale(GREY),
                        [(x - half, y - 14.0 * pixel), (x + half, y + 14.0 * pixel)],
                    )
                    .tip(tip);
                let room = (half * 270.0) as usize;
                for (line, text) in label(first, last, room) {
                    panel.add(Shape::Label(text), INK, [(x, y + line * pixel)]);
                }
            }
        }
        panel
    }
}

/// One line or two, each with its height, of at most `room` characters.
fn label(first: &str, last: &str, room: usize) -> Vec<(f64, String)> {
    let end = |text: &str| {
        String::from_iter(text.chars().skip(text.chars().count().saturating_sub(room)))
    };
    let stem = first.trim_end_matches(|c: char| c.is_ascii_digit());
    match last.strip_prefix(stem) {
        _ if first == last && first.chars().count() <= room => vec![(0.0, first.into())],
        Some(number) if first == last && !number.is_empty() => {
            vec![(6.0, end(stem)), (-6.0, end(number))]
        }
        _ if first == last => vec![(0.0, end(first))],
        Some(number) if first.len() - stem.len() + number.len() < room => {
            vec![(6.0, end(stem)), (-6.0, format!("{}-{number}", &first[stem.len()..]))]
        }
        Some(_) => vec![(6.0, end(stem)), (-6.0, end(&format!("{}…", &first[stem.len()..])))],
        None => vec![(6.0, end(first)), (-6.0, end(last))],
    }
}
