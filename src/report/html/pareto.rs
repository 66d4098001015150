//! Charts of the Pareto front of two metrics, for `sweep` and `calibrate`.

use super::page::Page;
use super::search_point::SearchPoint;
use super::sorting::sort_by;
use crate::report::chart::*;
use crate::report::layout::metric_label;
use crate::results::metrics;

/// The most points drawn on a front, and the most drawn behind it.
const MAX_DOTS: usize = 500;

/// A point to single out, if there is one, with its name and its marker.
pub(super) type Highlight<'a> = (&'a str, Shape, Option<&'a SearchPoint>);

/// Adds a chart of the first of `objectives` against each of up to three others that vary.
pub(super) fn add(
    page: &mut Page,
    points: &[SearchPoint],
    objectives: &[&str],
    highlights: &[Highlight],
) {
    let varies =
        |metric: &str| points.iter().any(|point| point.cost(metric) != points[0].cost(metric));
    let axis = |metric: &str| {
        ChartAxis::new(metric_label(metric), metrics::unit(metric), AxisRange::Tight)
    };
    let y_metric = objectives[0];
    let others = objectives[1..].iter().filter(|metric| varies(metric));
    for (number, &x_metric) in (1..).zip(others).take(3) {
        let position = |point: &SearchPoint| {
            Some((point.metrics.get(x_metric)?.mean, point.metrics.get(y_metric)?.mean))
        };
        let (front, dominated) = split_front(points, x_metric, y_metric);
        let mut panel = Panel::new("", axis(y_metric), 240);
        panel
            .add(Shape::Line(2), ORANGE, front.iter().filter_map(|point| position(point)))
            .legend("Pareto front of these two");
        for group in [&dominated, &front] {
            for point in group.iter().step_by(group.len().div_ceil(MAX_DOTS).max(1)) {
                let (shape, colour, legend) = point.marker();
                panel.add(shape, colour, position(point)).tooltip(point.tooltip()).legend(legend);
            }
        }
        for (name, shape, point) in highlights {
            let Some(point) = point else { continue };
            panel
                .add(shape.clone(), VERMILION, position(point))
                .tooltip(point.tooltip())
                .legend(name);
        }
        let title = format!("{} against {}", metric_label(y_metric), metric_label(x_metric));
        let caption = if dominated.len() > MAX_DOTS {
            "Only a sample of the points behind the front is drawn."
        } else {
            ""
        };
        page.chart(
            Chart::new(&format!("pareto-{number}"), &title, axis(x_metric), vec![panel]),
            caption,
        );
    }
}

/// The points on the front of two metrics, and the dominated points, each in order of `x_metric`.
fn split_front<'a>(
    points: &'a [SearchPoint],
    x_metric: &str,
    y_metric: &str,
) -> (Vec<&'a SearchPoint>, Vec<&'a SearchPoint>) {
    let mut costs = Vec::from_iter(
        points
            .iter()
            .filter_map(|point| Some((point.cost(x_metric)?, point.cost(y_metric)?, point))),
    );
    sort_by(&mut costs, |a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let mut front = Vec::new();
    let mut dominated = Vec::new();
    let mut least = f64::INFINITY;
    for (_, y_cost, point) in costs {
        if y_cost < least {
            least = y_cost;
            front.push(point);
        } else {
            dominated.push(point);
        }
    }
    (front, dominated)
}
