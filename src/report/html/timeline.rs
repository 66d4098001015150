//! What the jobs and the fabric did, over one axis of time.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};

use super::Page;
use crate::report::chart::*;
use crate::report::layout::{exact, quantity};
use crate::results::recorded::{Bin, Flow, Iteration, Port, Recorded, Step};

/// Finer bins are merged.
const COLUMNS: usize = 256;
const JOBS: usize = 4;
const ROWS: usize = 8;
/// Bars in a row. Beyond that the longest are kept.
const BARS: usize = 250;
const EDGES: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

/// A value for each column.
type Values = Vec<f64>;

struct Columns<'a> {
    run: &'a Recorded,
    /// Bins in each.
    stride: usize,
    spans: Vec<[f64; 2]>,
}

pub(super) fn add(page: &mut Page, run: &Recorded) {
    let Some(bins) = run
        .ports
        .iter()
        .map(|port| &port.bins)
        .max_by_key(|bins| bins.len())
        .filter(|bins| !bins.is_empty())
    else {
        return page.text("Nothing crossed the fabric, so it has no timeline.");
    };
    let stride = bins.len().div_ceil(COLUMNS);
    let columns = Columns {
        run,
        stride,
        spans: bins
            .chunks(stride)
            .map(|own| [own[0].start_us, own[own.len() - 1].end_us])
            .collect(),
    };
    let width = quantity("_us", columns.spans[0][1] - columns.spans[0][0]);
    let slowest = slowest(&run.iterations);
    let mut panels = Vec::from_iter(steps(run, slowest).into_iter().chain(flows(run)));
    panels.extend([
        columns.queue(),
        columns.counts("ECN marks", &width, ORANGE, |bin| bin.ecn_marks),
        columns.counts("CNPs", &width, GREEN, |bin| bin.cnps_sent),
        columns.rates(),
        columns.pauses(),
        columns.counts("Drops", &width, VERMILION, |bin| bin.drops),
    ]);
    for (index, panel) in panels.iter_mut().enumerate() {
        if let Some(slowest) = slowest {
            let band = panel.add(
                Shape::Box,
                pale(YELLOW),
                [slowest.start_us, slowest.end_us].into_iter().zip(EDGES),
            );
            (index == 0).then(|| band.key("slowest iteration"));
        }
        for event in run.result.events.iter().take(12) {
            let line = panel.add(Shape::Line(1), INK, EDGES.map(|edge| (event.time_us, edge)));
            let line = line.tip(format!(
                "{} on {}: {} at {}",
                event.kind,
                event.place,
                event.what,
                exact("_us", event.time_us)
            ));
            (index == 0).then(|| line.key("fault event"));
        }
    }
    let x = Axis::new("Simulated time", "_us", Spacing::UpTo(run.result.totals.duration_us));
    let finer =
        if columns.spans.len() < 64 { " For finer columns, raise `telemetry.bins`." } else { "" };
    let caption = format!(
        "Each column is {width}, and keeps the deepest queue in it. Kmin and Kmax bound the egress queue. The XOFF limit bounds what the switch holds from \
         one ingress port, and falls as the buffer fills; those two are sampled at the columns' ends. Counts are over the whole fabric. Hover for values.{finer}"
    );
    page.chart(Chart::new("timeline", "Timeline", x, panels), caption);
}

/// Against the median of those of its job and size, if it is over that by 1%.
fn slowest(iterations: &[Iteration]) -> Option<&Iteration> {
    let alike =
        iterations.chunk_by(|a, b| (&a.workload, a.size_bytes) == (&b.workload, b.size_bytes));
    let of_each = alike.map(|own| {
        let mut own = Vec::from_iter(own);
        own.sort_by(|a, b| a.time_us.total_cmp(&b.time_us));
        (own[own.len() - 1].time_us / own[(own.len() - 1) / 2].time_us, own[own.len() - 1])
    });
    of_each
        .filter(|(ratio, _)| *ratio > 1.01)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, iteration)| iteration)
}

fn longest<T>(mut items: Vec<T>, length: impl Fn(&T) -> f64) -> Vec<T> {
    items.sort_by(|a, b| length(b).total_cmp(&length(a)));
    items.truncate(BARS);
    items
}

fn bar(row: usize, [start, end]: [f64; 2], half: f64) -> [Point; 2] {
    [(start, row as f64 - half), (end, row as f64 + half)]
}

/// Each job's iterations, and under them the steps of the ranks that held it up.
fn steps(run: &Recorded, slowest: Option<&Iteration>) -> Option<Panel> {
    let jobs = Vec::from_iter(run.iterations.chunk_by(|a, b| a.workload == b.workload).take(JOBS));
    let mut panel = Panel::new("Iterations and steps", Axis::Hidden, 0);
    let mut names = Vec::new();
    for job in &jobs {
        let name = &job[0].workload;
        for each in longest(job.iter().collect(), |each| each.time_us) {
            let tip = format!(
                "{name}, iteration {}: {}\n{} ended it last",
                each.iteration,
                exact("_us", each.time_us),
                each.last_gpu
            );
            panel
                .add(
                    Shape::Box,
                    [INK, GREY][each.iteration as usize % 2],
                    bar(names.len(), [each.start_us, each.end_us], 0.3),
                )
                .tip(tip);
        }
        names.push(format!("{name}: iterations"));
        let own = || run.steps.iter().filter(|step| step.workload == *name);
        let mut computed = IndexMap::<u32, f64>::new();
        own().filter(|step| step.activity == "compute").for_each(|step| {
            *computed.entry(step.rank).or_default() += step.end_us - step.start_us
        });
        let straggler = computed.iter().max_by(|a, b| a.1.total_cmp(b.1)).map(|(rank, _)| *rank);
        let last = slowest
            .filter(|slowest| slowest.workload == *name)
            .into_iter()
            .chain(*job)
            .map(|each| each.last_rank);
        for rank in IndexSet::<u32>::from_iter(straggler.into_iter().chain(last))
            .into_iter()
            .take((ROWS / jobs.len() / 2).max(2))
        {
            let mut steps =
                longest(own().filter(|step| step.rank == rank).collect(), |step: &&Step| {
                    step.end_us - step.start_us
                });
            steps.sort_by_key(|step| step.activity == "overlapped");
            for step in &steps {
                let (colour, half, key) = match step.activity.as_str() {
                    "compute" => (SKY, 0.4, "compute"),
                    "overlapped" => (BLUE, 0.15, "overlapped"),
                    _ => (ORANGE, 0.4, "exposed communication"),
                };
                let tip = format!(
                    "{}, iteration {}: {} from {}",
                    step.step,
                    step.iteration,
                    exact("_us", step.end_us - step.start_us),
                    exact("_us", step.start_us)
                );
                panel
                    .add(Shape::Box, colour, bar(names.len(), [step.start_us, step.end_us], half))
                    .tip(tip)
                    .key(key);
            }
            names.extend(steps.first().map(|step| step.gpu.clone()));
        }
    }
    (!names.is_empty()).then(|| Panel {
        height: 17 * names.len() as u32,
        y: Axis::names(names),
        ..panel
    })
}

/// Those of the queue pairs that lost most time. Each step of a collective is a flow.
fn flows(run: &Recorded) -> Option<Panel> {
    let times = |flow: &Flow| Some((flow.start_us?, flow.fct_us?, flow.slowdown?));
    let mut lost = IndexMap::<u32, f64>::new();
    run.flows.iter().for_each(|flow| {
        *lost.entry(flow.queue_pair).or_default() +=
            times(flow).map_or(0.0, |(_, fct, slowdown)| fct - fct / slowdown.max(1.0) + 1e-9 * fct)
    });
    lost.sort_by(|_, a, _, b| b.total_cmp(a));
    let rows = HashMap::<u32, usize>::from_iter(
        lost.iter().filter(|(_, lost)| **lost > 0.0).map(|(id, _)| *id).take(ROWS).zip(0..),
    );
    let mut shown = vec![Vec::new(); rows.len()];
    run.flows
        .iter()
        .filter_map(|flow| Some((*rows.get(&flow.queue_pair)?, flow, times(flow)?)))
        .for_each(|(row, flow, times)| shown[row].push((flow, times)));
    let most = shown.iter().flatten().map(|(_, times)| times.2).fold(2.0, f64::max);
    let names =
        Vec::from_iter(shown.iter().map(|own| format!("{} to {}", own[0].0.from, own[0].0.to)));
    let mut panel = Panel::rows("The most delayed queue pairs, by slowdown", names, 15);
    panel.key_shades(|share| format!("{:.1}", most.powf(share)));
    for (row, own) in shown.into_iter().enumerate() {
        for (flow, (start, fct, slowdown)) in longest(own, |(_, times)| times.1) {
            let tip = format!(
                "{}: {} in {} from {}\nslowdown {slowdown}, {}",
                flow.workload,
                exact("_bytes", flow.size_bytes.unwrap_or(0) as f64),
                exact("_us", fct),
                exact("_us", start),
                flow.status
            );
            panel
                .add(
                    Shape::Box,
                    shade(slowdown.ln() / most.ln()),
                    bar(row, [start, start + fct], 0.35),
                )
                .tip(tip);
        }
    }
    (!rows.is_empty()).then_some(panel)
}

impl Columns<'_> {
    /// `of` is given a port's bins in one column.
    fn of_port(&self, port: &Port, of: impl Fn(&[Bin]) -> f64) -> Values {
        port.bins
            .chunks(self.stride)
            .map(of)
            .chain(std::iter::repeat(0.0))
            .take(self.spans.len())
            .collect()
    }

    /// Joined over all ports, and the port that has most in each column.
    fn of_fabric(
        &self,
        of: impl Fn(&[Bin]) -> f64,
        join: fn(f64, f64) -> f64,
    ) -> (Values, Vec<Option<(f64, &Port)>>) {
        let mut all = vec![0.0; self.spans.len()];
        let mut worst = vec![None; self.spans.len()];
        for port in &self.run.ports {
            for (column, value) in port.bins.chunks(self.stride).map(&of).enumerate() {
                all[column] = join(all[column], value);
                if value > worst[column].map_or(0.0, |(most, _)| most) {
                    worst[column] = Some((value, port));
                }
            }
        }
        (all, worst)
    }

    fn stairs(&self, values: &[f64]) -> Vec<Point> {
        self.spans
            .iter()
            .zip(values)
            .flat_map(|(span, &value)| span.map(|time| (time, value)))
            .collect()
    }

    fn filled(&self, values: &[f64]) -> Vec<Point> {
        [vec![(0.0, 0.0)], self.stairs(values), vec![(self.spans[self.spans.len() - 1][1], 0.0)]]
            .concat()
    }

    /// Under any marks that have tips of their own.
    fn tips(&self, panel: &mut Panel, tip: impl Fn(usize) -> Option<String>) {
        for (column, (span, tip)) in self
            .spans
            .iter()
            .enumerate()
            .filter_map(|(column, span)| Some((column, (span, tip(column)?))))
        {
            let text = format!(
                "{} to {}\n{tip}",
                exact("_us", self.spans[column][0]),
                exact("_us", span[1])
            );
            panel.add(Shape::Zone, INK, span.iter().copied().zip(EDGES)).tip(text);
        }
    }

    fn nothing(title: &str) -> Panel {
        Panel::new(&format!("{title}: none"), Axis::names([]), 6)
    }

    fn counts(&self, title: &str, width: &str, colour: Colour, of: fn(&Bin) -> f64) -> Panel {
        let (all, worst) = self.of_fabric(|bins| bins.iter().map(of).sum(), |a, b| a + b);
        if worst.iter().all(Option::is_none) {
            return Self::nothing(title);
        }
        let mut panel = Panel::new(
            &format!("{title} in each {width}"),
            Axis::new("packets", "", Spacing::FromZero),
            62,
        );
        panel.add(Shape::Polygon, colour, self.filled(&all));
        self.tips(&mut panel, |column| {
            worst[column].map(|(most, port)| {
                format!(
                    "{}, of which {} at {}",
                    exact("", all[column]),
                    exact("", most),
                    port.name()
                )
            })
        });
        panel
    }

    fn pauses(&self) -> Panel {
        let (all, worst) = self.of_fabric(
            |bins| {
                bins.iter().map(|bin| bin.paused_us).sum::<f64>()
                    / (bins[bins.len() - 1].end_us - bins[0].start_us)
            },
            |a, b| a + b,
        );
        if worst.iter().all(Option::is_none) {
            return Self::nothing("PFC pauses");
        }
        let begun =
            self.of_fabric(|bins| bins.iter().map(|bin| bin.pauses_sent).sum(), |a, b| a + b).0;
        let mut panel = Panel::new(
            "Ports that PFC holds paused",
            Axis::new("ports", "", Spacing::FromZero),
            70,
        );
        panel.add(Shape::Polygon, PURPLE, self.filled(&all));
        self.tips(&mut panel, |column| {
            worst[column].map(|(share, port)| {
                format!(
                    "{:.2} ports on average; {} pauses began\n{} was paused for {:.1}%",
                    all[column],
                    exact("", begun[column]),
                    port.name(),
                    100.0 * share
                )
            })
        });
        panel
    }

    fn queue(&self) -> Panel {
        let deepest =
            |bins: &[Bin]| bins.iter().map(|bin| bin.peak_queue_bytes).fold(0.0, f64::max);
        let Some(&port) = self.run.worst(1, |port| port.peak_queue_bytes as f64).first() else {
            return Self::nothing("Queues");
        };
        let own = self.of_port(port, deepest);
        let (anywhere, worst) = self.of_fabric(deepest, f64::max);
        let feeder =
            self.run
                .worst(1, |other| {
                    if other.node == port.node { other.peak_ingress_bytes as f64 } else { 0.0 }
                })
                .pop();
        let samples = Vec::from_iter(
            feeder.iter().flat_map(|feeder| feeder.bins.chunks(self.stride)).map(|bins| {
                let bin = &bins[bins.len() - 1];
                Some((bin.end_us, bin.ingress_bytes?, bin.xoff_bytes?))
            }),
        );
        let known = || samples.iter().flatten();
        // A limit that is far above would flatten the rest, so it is only named.
        let reach = 4.0 * port.peak_queue_bytes.max(port.kmin_bytes.unwrap_or(0)) as f64;
        let mut panel = Panel::new(
            &format!("Queue at {}", port.name()),
            Axis::new("depth", "_bytes", Spacing::FromZero),
            170,
        );
        panel.add(Shape::Polygon, pale(GREY), self.filled(&anywhere)).key("deepest anywhere");
        panel.add(Shape::Line(2), BLUE, self.stairs(&own)).key("this queue");
        for (name, colour, bytes) in
            [("Kmin", GREEN, port.kmin_bytes), ("Kmax", ORANGE, port.kmax_bytes)]
                .into_iter()
                .filter_map(|(name, colour, bytes)| Some((name, colour, bytes? as f64)))
        {
            let points = EDGES.map(|edge| (edge, bytes)).into_iter().filter(|_| bytes <= reach);
            let above = if bytes > reach { ", above the chart" } else { "" };
            panel
                .add(Shape::Dashes, colour, points)
                .key(&format!("{name} {}{above}", quantity("_bytes", bytes)));
        }
        if let Some((feeder, lowest)) = feeder.zip(known().map(|sample| sample.2).reduce(f64::min))
        {
            panel
                .add(Shape::Line(1), INK, known().map(|sample| (sample.0, sample.1)))
                .key(&format!("held from {}", feeder.peer));
            match known().all(|sample| sample.2 > reach) {
                true => panel.add(Shape::Line(2), VERMILION, []).key(&format!(
                    "its XOFF limit: {} or more, above the chart",
                    quantity("_bytes", lowest)
                )),
                false => panel
                    .add(Shape::Line(2), VERMILION, known().map(|sample| (sample.0, sample.2)))
                    .key("its XOFF limit"),
            }
        }
        self.tips(&mut panel, |column| {
            let other = worst[column]
                .filter(|(_, other)| !std::ptr::eq(*other, port))
                .map(|(most, other)| format!("\n{} at {}", exact("_bytes", most), other.name()));
            let held = samples.get(column).copied().flatten().map(|(_, held, xoff)| {
                format!("\nheld {}, XOFF at {}", exact("_bytes", held), exact("_bytes", xoff))
            });
            Some(format!(
                "this queue {}{}{}",
                exact("_bytes", own[column]),
                other.unwrap_or_default(),
                held.unwrap_or_default()
            ))
        });
        panel
    }

    fn rates(&self) -> Panel {
        let senders =
            self.run.ports.iter().filter(|port| port.tier == 0 && port.tx_data_packets > 0);
        let mean = |bins: &[Bin]| {
            bins.iter().map(|bin| bin.tx_gbps * (bin.end_us - bin.start_us)).sum::<f64>()
                / (bins[bins.len() - 1].end_us - bins[0].start_us)
        };
        let each = Vec::from_iter(senders.map(|port| self.of_port(port, mean)));
        if each.is_empty() {
            return Self::nothing("Senders");
        }
        let mut spread = [const { Values::new() }; 3];
        for column in 0..self.spans.len() {
            let mut rates = Vec::from_iter(each.iter().map(|rates| rates[column]));
            rates.sort_by(f64::total_cmp);
            spread
                .iter_mut()
                .zip([0, rates.len() / 2, rates.len() - 1])
                .for_each(|(values, rank)| values.push(rates[rank]));
        }
        let mut panel = Panel::new(
            &format!("Sending rate of each NIC ({})", each.len()),
            Axis::new("on the wire", "_gbps", Spacing::FromZero),
            100,
        );
        panel
            .add(
                Shape::Polygon,
                pale(BLUE),
                self.stairs(&spread[2])
                    .into_iter()
                    .chain(self.stairs(&spread[0]).into_iter().rev()),
            )
            .key("slowest to fastest");
        panel.add(Shape::Line(2), BLUE, self.stairs(&spread[1])).key("median");
        self.tips(&mut panel, |column| {
            Some(format!(
                "slowest {:.2}, median {:.2}, fastest {:.2} Gb/s",
                spread[0][column], spread[1][column], spread[2][column]
            ))
        });
        panel
    }
}
