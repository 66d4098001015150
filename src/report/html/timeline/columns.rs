//! The timeline's columns of time, into which the bins of every port's series are merged.

use crate::report::chart::*;
use crate::report::html::exact::exact;
use crate::report::numbers::quantity;
use crate::results::metrics::MetricUnit;
use crate::results::recorded::{Bin, Port, RecordedRun};

const MAX_COLUMNS: usize = 256;
/// The two edges of a panel, on either axis.
pub(super) const EDGES: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

/// For each column, the port with the greatest value and that value. `None` where all are 0.
pub(super) type WorstPorts<'a> = Vec<Option<(f64, &'a Port)>>;

pub(super) struct Columns<'a> {
    pub run: &'a RecordedRun,
    pub bins_per_column: usize,
    /// Each column's start and end, in microseconds.
    pub spans: Vec<[f64; 2]>,
    /// Whether all of each column's traffic was skipped, so that its queues are unknown.
    pub skipped: Vec<bool>,
}

/// The panel for something that never happened: a title alone.
pub(super) fn empty_panel(title: &str) -> Panel {
    Panel::new(&format!("{title}: none"), ChartAxis::categories([]), 6)
}

impl<'a> Columns<'a> {
    /// `None` if no port has a series.
    pub fn new(run: &'a RecordedRun) -> Option<Self> {
        let series = run.ports.iter().map(|port| &port.bins);
        let bins = series.max_by_key(|bins| bins.len()).filter(|bins| !bins.is_empty())?;
        let bins_per_column = bins.len().div_ceil(MAX_COLUMNS);
        let span = |bins: &[Bin]| [bins[0].start_us, bins[bins.len() - 1].end_us];
        let spans = Vec::from_iter(bins.chunks(bins_per_column).map(span));
        Some(Self { run, bins_per_column, skipped: vec![false; spans.len()], spans })
    }

    /// Marks the columns that lie within stretches of which nothing was simulated.
    pub fn with_skipped(mut self) -> Self {
        let stretches = self.run.result.fast.iter().flat_map(|fast| &fast.stretches);
        let unseen = stretches.filter(|stretch| stretch.simulated_share == 0.0);
        for (skipped, &[start, end]) in self.skipped.iter_mut().zip(&self.spans) {
            let overlaps =
                unseen.clone().map(|each| each.end_us.min(end) - each.start_us.max(start));
            *skipped = overlaps.filter(|&us| us > 0.0).sum::<f64>() > 0.999 * (end - start);
        }
        self
    }

    /// The duration of a column, as text.
    pub fn width(&self) -> String {
        quantity(MetricUnit::Microseconds, self.spans[0][1] - self.spans[0][0])
    }

    /// A value for each column, which `of` computes from the port's bins in that column.
    pub fn of_port(&self, port: &Port, of: &dyn Fn(&[Bin]) -> f64) -> Vec<f64> {
        port.bins
            .chunks(self.bins_per_column)
            .map(of)
            .chain(std::iter::repeat(0.0))
            .take(self.spans.len())
            .collect()
    }

    /// As [`Self::of_port`], with all ports' values combined by `join`.
    pub fn of_fabric(
        &self,
        of: &dyn Fn(&[Bin]) -> f64,
        join: fn(f64, f64) -> f64,
    ) -> (Vec<f64>, WorstPorts<'a>) {
        let mut all = vec![0.0; self.spans.len()];
        let mut worst = vec![None; self.spans.len()];
        for port in &self.run.ports {
            for (column, value) in port.bins.chunks(self.bins_per_column).map(of).enumerate() {
                all[column] = join(all[column], value);
                if value > worst[column].map_or(0.0, |(most, _)| most) {
                    worst[column] = Some((value, port));
                }
            }
        }
        (all, worst)
    }

    /// A step line through a value for each column.
    pub fn step_line(&self, values: &[f64]) -> Vec<Point> {
        self.spans
            .iter()
            .zip(values)
            .flat_map(|(span, &value)| span.map(|time| (time, value)))
            .collect()
    }

    /// The pieces of [`Self::step_line`] that lie between skipped columns.
    pub fn simulated_lines(&self, values: &[f64]) -> Vec<Vec<Point>> {
        let points = self.step_line(values);
        let columns = Vec::from_iter(points.chunks(2).zip(&self.skipped));
        let pieces = columns.split(|(_, skipped)| **skipped).filter(|piece| !piece.is_empty());
        pieces.map(|piece| piece.iter().flat_map(|(ends, _)| *ends).copied().collect()).collect()
    }

    /// The polygon under [`Self::step_line`].
    pub fn area(&self, values: &[f64]) -> Vec<Point> {
        [vec![(0.0, 0.0)], self.step_line(values), vec![(self.spans[self.spans.len() - 1][1], 0.0)]]
            .concat()
    }

    /// Gives each column a tooltip. Elements that are added later have theirs on top.
    pub fn add_tooltips(&self, panel: &mut Panel, text: &dyn Fn(usize) -> Option<String>) {
        for (column, span) in self.spans.iter().enumerate() {
            let Some(text) = text(column) else { continue };
            let [start, end] = span.map(|time| exact(MetricUnit::Microseconds, time));
            panel
                .add(Shape::HoverArea, INK, span.iter().copied().zip(EDGES))
                .tooltip(format!("{start} to {end}\n{text}"));
        }
    }
}
