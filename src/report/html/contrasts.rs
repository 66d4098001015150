//! Charts of a candidate against a reference, for `diff`, `compare` and `calibrate`.

use indexmap::IndexMap;

use super::exact::exact_estimate;
use super::page::Page;
use super::sorting::sort_by;
use crate::analysis::statistics::Estimate;
use crate::experiment::contrast::Contrast;
use crate::report::chart::*;
use crate::report::layout::metric_label;
use crate::results::metrics::{self, MetricUnit};

const MAX_ROWS: usize = 30;
/// The most metrics that get a chart of their own.
const MAX_METRIC_CHARTS: usize = 12;

/// One metric under one condition, for the reference and for the candidate.
pub(super) struct MetricPair {
    pub condition: String,
    pub metric: String,
    /// The reference, and then the candidate.
    pub sides: [Estimate; 2],
    /// The difference, as a share of the reference.
    pub error: Option<Estimate>,
    /// The least and the greatest error that pass.
    pub tolerance: Option<[f64; 2]>,
    pub failed: bool,
}

impl MetricPair {
    pub fn of(condition: &str, contrast: &Contrast) -> Self {
        let before = contrast.before.mean;
        let Estimate { mean, low, high } = contrast.difference;
        let error = (before > 0.0).then(|| Estimate {
            mean: mean / before,
            low: low.map(|low| low / before),
            high: high.map(|high| high / before),
        });
        Self {
            condition: condition.into(),
            metric: contrast.metric.clone(),
            sides: [contrast.before, contrast.after],
            error,
            tolerance: None,
            failed: false,
        }
    }
}

/// Draws a confidence interval along `row`. A low end at or under `floor` runs to the panel's edge.
pub(super) fn add_interval(
    panel: &mut Panel,
    colour: Colour,
    row: f64,
    value: Estimate,
    floor: f64,
) {
    let ends = value.low.zip(value.high).into_iter().flat_map(|(low, high)| {
        [(if low > floor { low } else { f64::NEG_INFINITY }, row), (high, row)]
    });
    panel.add(Shape::Line(2), colour, ends);
}

/// Keeps at most `count` pairs, preferring those that failed, in their original order.
fn limited<'a>(pairs: &[&'a MetricPair], count: usize) -> Vec<&'a MetricPair> {
    let mut indices = Vec::from_iter(0..pairs.len());
    sort_by(&mut indices, |&a, &b| pairs[b].failed.cmp(&pairs[a].failed));
    indices.truncate(count);
    sort_by(&mut indices, usize::cmp);
    indices.into_iter().map(|index| pairs[index]).collect()
}

/// Groups pairs by their metric. Metrics that have a failure come first.
fn by_metric<'a>(pairs: impl Iterator<Item = &'a MetricPair>) -> Vec<Vec<&'a MetricPair>> {
    let mut groups = IndexMap::<&str, Vec<&MetricPair>>::new();
    pairs.for_each(|pair| groups.entry(&pair.metric).or_default().push(pair));
    let mut groups = Vec::from_iter(groups.into_values());
    let has_failure = |group: &[&MetricPair]| group.iter().any(|pair| pair.failed);
    sort_by(&mut groups, |a, b| has_failure(b).cmp(&has_failure(a)));
    groups
}

/// Adds the chart of relative errors: a row for each metric, with a marker for each condition.
pub(super) fn add_error_chart(page: &mut Page, pairs: &[MetricPair], title: &str, label: &str) {
    let mut rows = by_metric(pairs.iter().filter(|pair| pair.error.is_some()));
    rows.truncate(MAX_ROWS);
    let names = rows.iter().map(|group| metric_label(&group[0].metric).into()).collect();
    let mut panel = Panel::rows("", names, 22);
    for (row, group) in (0..).map(f64::from).zip(&rows) {
        if let Some([low, high]) = group[0].tolerance {
            panel
                .add(Shape::Box, pale(GREEN), [(low, row - 0.5), (high, row + 0.5)])
                .legend("tolerance");
        }
        for pair in limited(group, 100) {
            let Some(error) = pair.error else { continue };
            let (shape, colour, legend) = if pair.failed {
                (Shape::Cross, VERMILION, "fails")
            } else {
                (Shape::Dot, BLUE, "mean")
            };
            if group.len() == 1 {
                add_interval(&mut panel, colour, row, error, f64::NEG_INFINITY);
            }
            panel
                .add(shape, colour, [(error.mean, row)])
                .tooltip(format!(
                    "{}: {}",
                    pair.condition,
                    exact_estimate(MetricUnit::Share, error)
                ))
                .legend(legend);
        }
    }
    panel.add(Shape::Line(1), INK, [(0.0, f64::NEG_INFINITY), (0.0, f64::INFINITY)]);
    if let Some(conditions) = rows.iter().map(Vec::len).max() {
        let markers = if conditions > 1 {
            "Each mark is one setting or condition."
        } else {
            "A line is the interval of a mean."
        };
        let x = ChartAxis::new(label, MetricUnit::Share, AxisRange::Tight);
        page.chart(
            Chart::new("errors", title, x, vec![panel]),
            &format!("{markers} A metric that starts from 0 has no share, and is left out here."),
        );
    }
}

/// Adds a chart for each metric, with both sides' values under each condition.
pub(super) fn add_metric_charts(page: &mut Page, pairs: &[MetricPair], side_names: [&str; 2]) {
    let mut groups = by_metric(pairs.iter());
    groups.retain(|group| group.iter().any(|pair| pair.sides.iter().any(|side| side.mean != 0.0)));
    for (number, group) in (1..).zip(groups).take(MAX_METRIC_CHARTS) {
        let label = metric_label(&group[0].metric);
        let unit = metrics::unit(&group[0].metric);
        let panel = sides_panel(&limited(&group, MAX_ROWS), unit, side_names);
        let caption = if group.len() > MAX_ROWS {
            format!(" These are {MAX_ROWS} of {}, and include the failures.", group.len())
        } else {
            String::new()
        };
        let x = ChartAxis::new(label, unit, AxisRange::LogIfWide);
        page.chart(Chart::new(&format!("metric-{number}"), label, x, vec![panel]), &caption);
    }
}

fn sides_panel(pairs: &[&MetricPair], unit: MetricUnit, side_names: [&str; 2]) -> Panel {
    let conditions = pairs.iter().map(|pair| pair.condition.clone()).collect();
    let mut panel = Panel::rows("", conditions, if pairs.len() > 8 { 20 } else { 34 });
    for (row, pair) in (0..).map(f64::from).zip(pairs) {
        let reference = pair.sides[0].mean;
        if let Some(ends) = pair.tolerance.filter(|_| reference > 0.0) {
            let [low, high] =
                ends.map(
                    |share| {
                        if share > -1.0 { reference * (1.0 + share) } else { f64::NEG_INFINITY }
                    },
                );
            panel
                .add(Shape::Box, pale(GREEN), [(low, row - 0.45), (high, row + 0.45)])
                .legend("tolerance");
        }
        let styles = [(Shape::Dot, BLUE, row - 0.2), (Shape::Square, ORANGE, row + 0.2)];
        for ((side, name), (shape, colour, row)) in
            pair.sides.into_iter().zip(side_names).zip(styles)
        {
            add_interval(&mut panel, colour, row, side, 0.0);
            panel
                .add(shape, colour, [(side.mean, row)])
                .tooltip(format!("{name}, {}: {}", pair.condition, exact_estimate(unit, side)))
                .legend(name);
        }
    }
    panel
}
