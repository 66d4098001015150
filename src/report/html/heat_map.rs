//! The heat map of a metric over two knobs, for `sweep` and `calibrate`.

use std::collections::BTreeMap;

use super::page::Page;
use super::search_point::SearchPoint;
use crate::experiment::axis::SettingUnit;
use crate::report::chart::*;
use crate::report::layout::metric_label;
use crate::report::numbers::quantity;
use crate::results::measured::{ChangedKeys, settings_label};
use crate::results::metrics;

/// The most cells on each side of the map.
const MAX_CELLS: usize = 32;

/// A knob as one axis of the map.
pub(super) struct KnobAxis {
    pub key: String,
    /// The values that were tried, in order.
    pub values: Vec<String>,
    /// The scenario's own value.
    pub current: Option<String>,
    /// The ends of the safe region on this axis, if that region is a box.
    pub safe: Option<[String; 2]>,
}

impl KnobAxis {
    fn values_per_cell(&self) -> usize {
        self.values.len().div_ceil(MAX_CELLS).max(1)
    }

    fn cell_count(&self) -> usize {
        self.values.len().div_ceil(self.values_per_cell())
    }

    fn cell(&self, value: &str) -> Option<usize> {
        Some(self.values.iter().position(|each| each == value)? / self.values_per_cell())
    }

    /// A value's coordinate. One that was not tried is interpolated between its neighbours.
    fn position(&self, value: &str) -> Option<f64> {
        let number = |text: &str| SettingUnit::read(text).map(|(number, _)| number);
        let between = |(index, pair): (usize, &[String])| {
            let share =
                (number(value)? - number(&pair[0])?) / (number(&pair[1])? - number(&pair[0])?);
            (0.0..=1.0)
                .contains(&share)
                .then(|| (index as f64 + share + 0.5) / self.values_per_cell() as f64 - 0.5)
        };
        self.cell(value)
            .map(|cell| cell as f64)
            .or_else(|| self.values.windows(2).enumerate().find_map(between))
    }

    /// The coordinates of the safe region's two edges.
    fn safe_edges(&self) -> Option<[f64; 2]> {
        let [low, high] = self.safe.as_ref()?;
        Some([self.cell(low)? as f64 - 0.5, self.cell(high)? as f64 + 0.5])
    }

    fn axis(&self) -> ChartAxis {
        ChartAxis::Categories {
            label: self.key.clone(),
            names: self.values.iter().step_by(self.values_per_cell()).cloned().collect(),
        }
    }
}

struct HeatMap<'a> {
    metric: &'a str,
    x: &'a KnobAxis,
    /// `None` if there is only one knob, and so one row.
    y: Option<&'a KnobAxis>,
    /// The best point in each cell, by column and row.
    cells: BTreeMap<(usize, usize), &'a SearchPoint>,
}

/// Adds a map of `metric` over the first two `knobs`. `safety_note` tells what "safe" means.
pub(super) fn add(
    page: &mut Page,
    points: &[SearchPoint],
    knobs: &[KnobAxis],
    metric: &str,
    recommended: Option<&ChangedKeys>,
    safety_note: &str,
) {
    let Some(map) = HeatMap::new(points, knobs, metric) else { return };
    let Some(mut panel) = map.draw_cells() else { return };
    map.draw_safe_region(&mut panel);
    let mut caption = format!(
        "Where several points share a cell, the cell shows the best safe one, or else the best. A blank cell was not run. {safety_note}"
    );
    let current = ChangedKeys::from_iter(
        knobs.iter().take(2).filter_map(|knob| Some((knob.key.clone(), knob.current.clone()?))),
    );
    for (name, shape, settings) in
        [("current", Shape::Ring, Some(&current)), ("recommended", Shape::Target, recommended)]
    {
        let Some(settings) = settings else { continue };
        let position =
            |knob: &KnobAxis| knob.position(settings.get(&knob.key).or(knob.current.as_ref())?);
        match position(map.x).zip(map.y.map_or(Some(0.0), position)) {
            Some((x, y)) => panel
                .add(shape, VERMILION, [(x, y + 0.17)])
                .tooltip(format!("{name}: {}", settings_label(settings)))
                .legend(name),
            None => {
                caption +=
                    &format!(" The {name} point ({}) is off the map.", settings_label(settings))
            }
        }
    }
    page.chart(Chart::new("heat-map", "Map of the settings", map.x.axis(), vec![panel]), &caption);
}

impl<'a> HeatMap<'a> {
    /// `None` if there are no knobs.
    fn new(points: &'a [SearchPoint], knobs: &'a [KnobAxis], metric: &'a str) -> Option<Self> {
        let mut map = Self { metric, x: knobs.first()?, y: knobs.get(1), cells: BTreeMap::new() };
        for point in points.iter().filter(|point| point.cost(metric).is_some()) {
            let cell_on = |knob: &KnobAxis| knob.cell(point.settings.get(&knob.key)?);
            let Some(cell) = cell_on(map.x).zip(map.y.map_or(Some(0), cell_on)) else { continue };
            let best = map.cells.entry(cell).or_insert(point);
            if point.compare(best, metric).is_lt() {
                *best = point;
            }
        }
        Some(map)
    }

    /// A panel with every cell shaded by its value. `None` if all are blank.
    fn draw_cells(&self) -> Option<Panel> {
        let unit = metrics::unit(self.metric);
        let values = || self.cells.values().map(|point| point.metrics[self.metric].mean);
        let least = values().reduce(f64::min)?;
        let most = values().reduce(f64::max)?;
        let columns = self.x.cell_count();
        let rows = self.y.map_or(1, KnobAxis::cell_count);
        let row_height = if rows > 12 { 20 } else { 44 };
        let mut panel = Panel::new(
            metric_label(self.metric),
            self.y.map_or(ChartAxis::categories([String::new()]), KnobAxis::axis),
            (rows as u32 * row_height).max(if self.y.is_some() { 180 } else { 50 }),
        );
        panel.add_shade_legend(&|share| quantity(unit, least + share * (most - least)));
        for (&(column, row), point) in &self.cells {
            let x = column as f64;
            let y = row as f64;
            let value = point.metrics[self.metric].mean;
            let share = if most > least { (value - least) / (most - least) } else { 0.0 };
            panel
                .add(Shape::Box, shade(share), [(x - 0.49, y - 0.48), (x + 0.49, y + 0.48)])
                .tooltip(point.tooltip());
            let text_colour = if share > 0.5 { WHITE } else { INK };
            if columns <= 12 && rows <= 12 {
                panel.add(Shape::Label(quantity(unit, value)), text_colour, [(x, y - 0.27)]);
            }
            if !point.is_safe {
                panel.add(Shape::Cross, text_colour, [(x + 0.33, y + 0.2)]);
            }
        }
        if self.cells.values().any(|point| !point.is_safe) {
            panel.legend.push(("not safe".into(), Shape::Cross, INK));
        }
        Some(panel)
    }

    /// Frames the safe region if it is a box, and otherwise outlines the safe cells.
    fn draw_safe_region(&self, panel: &mut Panel) {
        let y_edges = self.y.map_or(Some([-0.5, 0.5]), KnobAxis::safe_edges);
        if let Some((x, y)) = self.x.safe_edges().zip(y_edges) {
            panel.add(Shape::Frame, PURPLE, [(x[0], y[0]), (x[1], y[1])]).legend("safe region");
        } else if self.x.safe.is_none() {
            self.outline_safe_cells(panel);
        }
    }

    fn outline_safe_cells(&self, panel: &mut Panel) {
        let is_safe = |x: Option<usize>, y: Option<usize>| {
            x.zip(y).and_then(|cell| self.cells.get(&cell)).is_some_and(|point| point.is_safe)
        };
        for &(x, y) in self.cells.keys().filter(|&&(x, y)| is_safe(Some(x), Some(y))) {
            // Each neighbour, and the ends of the shared edge as offsets from the cell's centre.
            let neighbours = [
                (x.checked_sub(1), Some(y), [(-0.5, -0.5), (-0.5, 0.5)]),
                (Some(x + 1), Some(y), [(0.5, -0.5), (0.5, 0.5)]),
                (Some(x), y.checked_sub(1), [(-0.5, -0.5), (0.5, -0.5)]),
                (Some(x), Some(y + 1), [(-0.5, 0.5), (0.5, 0.5)]),
            ];
            for (.., edge) in neighbours.into_iter().filter(|&(x, y, _)| !is_safe(x, y)) {
                let ends = edge.map(|(dx, dy)| (x as f64 + dx, y as f64 + dy));
                panel.add(Shape::Line(4), PURPLE, ends).legend("edge of the safe region");
            }
        }
    }
}
