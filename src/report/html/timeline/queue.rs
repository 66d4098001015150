//! The timeline's panel on the deepest queue, with its ECN thresholds and its main feeder's XOFF.

use super::columns::{Columns, EDGES, empty_panel};
use crate::report::chart::*;
use crate::report::html::exact::exact;
use crate::report::numbers::quantity;
use crate::results::metrics::MetricUnit;
use crate::results::recorded::{Bin, Port};

/// An ingress port's buffer use and XOFF threshold at the end of a column.
#[derive(Clone, Copy)]
struct IngressSample {
    time_us: f64,
    held_bytes: f64,
    xoff_bytes: f64,
}

pub(super) fn panel(columns: &Columns) -> Panel {
    let run = columns.run;
    let Some(&port) = run.top_ports(1, |port| port.peak_queue_bytes as f64).first() else {
        return empty_panel("Queues");
    };
    let deepest = |bins: &[Bin]| bins.iter().map(|bin| bin.peak_queue_bytes).fold(0.0, f64::max);
    let depths = columns.of_port(port, &deepest);
    let (deepest_anywhere, worst) = columns.of_fabric(&deepest, f64::max);
    // The main feeder is taken to be the ingress port of the same switch that held most.
    let peak_ingress =
        |other: &Port| if other.node == port.node { other.peak_ingress_bytes as f64 } else { 0.0 };
    let feeder = run.top_ports(1, peak_ingress).pop();
    let samples = feeder.map_or(Vec::new(), |feeder| ingress_samples(columns, feeder));
    // A threshold over this would flatten the rest of the plot, so it is only named in the legend.
    let ceiling = 4.0 * port.peak_queue_bytes.max(port.kmin_bytes.unwrap_or(0)) as f64;
    let y = ChartAxis::new("depth", MetricUnit::Bytes, AxisRange::FromZero);
    let mut panel = Panel::new(&format!("Queue at {}", port.name()), y, 170);
    panel
        .add(Shape::Polygon, pale(GREY), columns.area(&deepest_anywhere))
        .legend("deepest anywhere");
    for line in columns.simulated_lines(&depths) {
        panel.add(Shape::Line(2), BLUE, line).legend("this queue");
    }
    // Under a heuristic, the port has only the thresholds that it ended with.
    if run.actions.is_none() {
        add_ecn_thresholds(&mut panel, port, ceiling);
    }
    if let Some(feeder) = feeder {
        add_feeder(&mut panel, feeder, &samples, ceiling);
    }
    columns.add_tooltips(&mut panel, &|column| {
        if columns.skipped[column] {
            return Some("skipped, so its queues are unknown".into());
        }
        let bytes = |bytes| exact(MetricUnit::Bytes, bytes);
        let mut text = format!("this queue {}", bytes(depths[column]));
        if let Some((depth, other)) = worst[column].filter(|(_, other)| !std::ptr::eq(*other, port))
        {
            text += &format!("\n{} at {}", bytes(depth), other.name());
        }
        if let Some(Some(sample)) = samples.get(column) {
            text += &format!(
                "\nheld {}, XOFF at {}",
                bytes(sample.held_bytes),
                bytes(sample.xoff_bytes)
            );
        }
        Some(text)
    });
    panel
}

/// A sample for each column, where the port's series has one.
fn ingress_samples(columns: &Columns, port: &Port) -> Vec<Option<IngressSample>> {
    let sample = |bins: &[Bin]| {
        let bin = bins.last()?;
        Some(IngressSample {
            time_us: bin.end_us,
            held_bytes: bin.ingress_bytes?,
            xoff_bytes: bin.xoff_bytes?,
        })
    };
    let each = port.bins.chunks(columns.bins_per_column).zip(&columns.skipped);
    each.map(|(bins, skipped)| sample(bins).filter(|_| !skipped)).collect()
}

fn add_ecn_thresholds(panel: &mut Panel, port: &Port, ceiling: f64) {
    for (name, colour, bytes) in
        [("Kmin", GREEN, port.kmin_bytes), ("Kmax", ORANGE, port.kmax_bytes)]
    {
        let Some(bytes) = bytes.map(|bytes| bytes as f64) else { continue };
        let points = EDGES.map(|edge| (edge, bytes)).into_iter().filter(|_| bytes <= ceiling);
        let above = if bytes > ceiling { ", above the chart" } else { "" };
        panel
            .add(Shape::Dashes, colour, points)
            .legend(&format!("{name} {}{above}", quantity(MetricUnit::Bytes, bytes)));
    }
}

/// Draws the bytes that the switch holds from `feeder`, and their XOFF threshold.
fn add_feeder(panel: &mut Panel, feeder: &Port, samples: &[Option<IngressSample>], ceiling: f64) {
    let known = || samples.iter().flatten();
    let Some(lowest_xoff) = known().map(|sample| sample.xoff_bytes).reduce(f64::min) else {
        return;
    };
    panel
        .add(Shape::Line(1), INK, known().map(|sample| (sample.time_us, sample.held_bytes)))
        .legend(&format!("held from {}", feeder.peer_name()));
    if known().all(|sample| sample.xoff_bytes > ceiling) {
        let lowest = quantity(MetricUnit::Bytes, lowest_xoff);
        panel
            .add(Shape::Line(2), VERMILION, [])
            .legend(&format!("its XOFF limit: {lowest} or more, above the chart"));
    } else {
        panel
            .add(
                Shape::Line(2),
                VERMILION,
                known().map(|sample| (sample.time_us, sample.xoff_bytes)),
            )
            .legend("its XOFF limit");
    }
}
