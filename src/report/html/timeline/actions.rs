//! The timeline's panels on an online heuristic: when it acted, and the Kmin that it set.

use indexmap::IndexMap;

use super::columns::{Columns, empty_panel};
use crate::report::chart::*;
use crate::report::html::exact::exact;
use crate::results::metrics::MetricUnit;
use crate::results::recorded::Action;
use crate::units::Bytes;

/// The most changes that a column's tooltip lists.
const MAX_IN_TOOLTIP: usize = 8;
const KMIN_COLOURS: [Colour; 4] = [GREEN, BLUE, ORANGE, PURPLE];

pub(super) fn panels(columns: &Columns, actions: &[Action]) -> impl Iterator<Item = Panel> {
    [counts_panel(columns, actions)].into_iter().chain(kmin_panel(columns, actions))
}

fn counts_panel(columns: &Columns, actions: &[Action]) -> Panel {
    if actions.is_empty() {
        return empty_panel("Changes by the heuristic");
    }
    let before = |time: f64| actions.partition_point(|action| action.applied_us < time);
    let by_column = Vec::from_iter(
        columns
            .spans
            .iter()
            .map(|&[start, end]| actions.get(before(start)..before(end)).unwrap_or_default()),
    );
    let mut panel = Panel::new(
        &format!("Changes by the heuristic in each {}", columns.width()),
        ChartAxis::new("settings", MetricUnit::Count, AxisRange::FromZero),
        62,
    );
    let counts = Vec::from_iter(by_column.iter().map(|actions| actions.len() as f64));
    panel.add(Shape::Polygon, SKY, columns.area(&counts));
    columns.add_tooltips(&mut panel, &|column| {
        let actions = Some(by_column[column]).filter(|actions| !actions.is_empty())?;
        let lines = actions.iter().take(MAX_IN_TOOLTIP).map(|action| {
            let time = exact(MetricUnit::Microseconds, action.applied_us);
            format!("{time}: {}:{} = {}", action.on, action.key, action.value)
        });
        let rest = actions.len().saturating_sub(MAX_IN_TOOLTIP);
        let rest = (rest > 0).then(|| format!("and {rest} more, in actions.csv"));
        Some(Vec::from_iter(lines.chain(rest)).join("\n"))
    });
    panel
}

/// The Kmin at the end of each column, on the nodes or ports that got the most changes of it.
fn kmin_panel(columns: &Columns, actions: &[Action]) -> Option<Panel> {
    let mut by_target = IndexMap::<&str, Vec<Point>>::new();
    for action in actions.iter().filter(|action| action.key.ends_with(".ecn.kmin")) {
        if let Ok(kmin) = action.value.parse::<Bytes>() {
            by_target.entry(&action.on).or_default().push((action.applied_us, kmin.get() as f64));
        }
    }
    by_target.sort_by(|_, a, _, b| b.len().cmp(&a.len()));
    let y = ChartAxis::new("Kmin", MetricUnit::Bytes, AxisRange::FromZero);
    let mut panel = Panel::new("Kmin, where the heuristic changed it most", y, 100);
    for ((target, changes), colour) in by_target.iter().zip(KMIN_COLOURS) {
        let in_force = |span: &[f64; 2]| {
            let last = changes.partition_point(|change| change.0 < span[1]).checked_sub(1)?;
            Some(span.map(|time| (time, changes[last].1)))
        };
        let name = if *target == "*" { "every switch" } else { target };
        let line = columns.spans.iter().filter_map(in_force).flatten();
        panel.add(Shape::Line(2), colour, line).legend(name);
    }
    (!by_target.is_empty()).then_some(panel)
}
