//! The timeline's Gantt panels: the jobs' iterations and steps, and the most delayed flows.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};

use crate::report::chart::*;
use crate::report::html::exact::exact;
use crate::report::html::sorting::sort_by;
use crate::results::metrics::MetricUnit;
use crate::results::recorded::{Flow, Iteration, RecordedRun, Step};

pub(super) const MAX_JOBS: usize = 4;
/// The most queue pairs that are shown. Half as many rows are shared among the jobs' ranks.
const MAX_ROWS: usize = 8;
/// The most bars in a row. Beyond that the longest are kept.
pub(super) const MAX_BARS: usize = 250;

/// A flow that has started, with its times in microseconds.
#[derive(Clone, Copy)]
struct FlowBar<'a> {
    flow: &'a Flow,
    start: f64,
    fct: f64,
    slowdown: f64,
}

impl<'a> FlowBar<'a> {
    fn new(flow: &'a Flow) -> Option<Self> {
        Some(Self { flow, start: flow.start_us?, fct: flow.fct_us?, slowdown: flow.slowdown? })
    }

    /// The time beyond the ideal. A trace of the FCT is added, which ranks flows that lost none.
    fn delay(self) -> f64 {
        self.fct - self.fct / self.slowdown.max(1.0) + 1e-9 * self.fct
    }
}

/// The iteration that is furthest over the median of its job and size, if that is by more than 1%.
pub(super) fn slowest_iteration(iterations: &[Iteration]) -> Option<&Iteration> {
    let groups =
        iterations.chunk_by(|a, b| (&a.workload, a.size_bytes) == (&b.workload, b.size_bytes));
    let candidates = groups.map(|group| {
        let mut group = Vec::from_iter(group);
        sort_by(&mut group, |a, b| a.time_us.total_cmp(&b.time_us));
        let slowest = group[group.len() - 1];
        (slowest.time_us / group[(group.len() - 1) / 2].time_us, slowest)
    });
    candidates
        .filter(|(ratio, _)| *ratio > 1.01)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, iteration)| iteration)
}

/// The [`MAX_BARS`] longest items, the longest first.
pub(super) fn longest<T>(mut items: Vec<T>, length: fn(&T) -> f64) -> Vec<T> {
    sort_by(&mut items, |a, b| length(b).total_cmp(&length(a)));
    items.truncate(MAX_BARS);
    items
}

/// The corners of a bar in `row`.
pub(super) fn bar(row: usize, [start, end]: [f64; 2], half_height: f64) -> [Point; 2] {
    [(start, row as f64 - half_height), (end, row as f64 + half_height)]
}

/// A row for each job's iterations, and under it rows for the steps of the ranks that delayed it.
pub(super) fn steps_panel(run: &RecordedRun, slowest: Option<&Iteration>) -> Option<Panel> {
    let jobs =
        Vec::from_iter(run.iterations.chunk_by(|a, b| a.workload == b.workload).take(MAX_JOBS));
    let mut panel = Panel::new("Iterations and steps", ChartAxis::Hidden, 0);
    let mut names = Vec::new();
    for job in &jobs {
        let name = &job[0].workload;
        add_iteration_bars(&mut panel, names.len(), job);
        names.push(format!("{name}: iterations"));
        let steps = Vec::from_iter(run.steps.iter().filter(|step| step.workload == *name));
        let ranks = critical_ranks(job, &steps, slowest);
        // A row with steps left out would look idle, so a job that has its own series gets none.
        let listed_until = steps.iter().map(|step| step.end_us).fold(0.0, f64::max);
        let first_rank = steps.iter().take_while(|step| step.rank == steps[0].rank);
        let is_cut =
            listed_until < 0.999 * job[job.len() - 1].end_us || first_rank.count() > MAX_BARS;
        if is_cut && run.job_bins.iter().any(|bin| bin.workload == *name) {
            continue;
        }
        for rank in ranks.into_iter().take((MAX_ROWS / jobs.len() / 2).max(2)) {
            let of_rank = steps.iter().copied().filter(|step| step.rank == rank).collect();
            let mut of_rank: Vec<&Step> = longest(of_rank, |step| step.end_us - step.start_us);
            // Overlapped steps are thinner, and go on top.
            let is_overlapped = |step: &Step| step.activity == "overlapped";
            sort_by(&mut of_rank, |a, b| is_overlapped(a).cmp(&is_overlapped(b)));
            add_step_bars(&mut panel, names.len(), &of_rank);
            names.extend(of_rank.first().map(|step| step.gpu.clone()));
        }
    }
    (!names.is_empty()).then(|| Panel {
        height: 17 * names.len() as u32,
        y: ChartAxis::categories(names),
        ..panel
    })
}

/// The rank that computed longest, then the last rank of the `slowest` iteration, then the last
/// ranks of the job's other iterations.
fn critical_ranks(
    job: &[Iteration],
    steps: &[&Step],
    slowest: Option<&Iteration>,
) -> IndexSet<u32> {
    let mut compute_times = IndexMap::<u32, f64>::new();
    for step in steps.iter().filter(|step| step.activity == "compute") {
        *compute_times.entry(step.rank).or_default() += step.end_us - step.start_us;
    }
    let straggler = compute_times.iter().max_by(|a, b| a.1.total_cmp(b.1)).map(|(rank, _)| *rank);
    let slowest = slowest.filter(|slowest| slowest.workload == job[0].workload);
    let last_ranks = slowest.into_iter().chain(job).map(|iteration| iteration.last_rank);
    straggler.into_iter().chain(last_ranks).collect()
}

fn add_iteration_bars(panel: &mut Panel, row: usize, job: &[Iteration]) {
    for each in longest(job.iter().collect(), |each| each.time_us) {
        let tooltip = format!(
            "{}, iteration {}: {}\n{} ended it last",
            each.workload,
            each.iteration,
            exact(MetricUnit::Microseconds, each.time_us),
            each.last_gpu
        );
        let colour = [INK, GREY][each.iteration as usize % 2];
        panel.add(Shape::Box, colour, bar(row, [each.start_us, each.end_us], 0.3)).tooltip(tooltip);
    }
}

fn add_step_bars(panel: &mut Panel, row: usize, steps: &[&Step]) {
    for step in steps {
        let (colour, half_height, legend) = match step.activity.as_str() {
            "compute" => (SKY, 0.4, "compute"),
            "overlapped" => (BLUE, 0.15, "overlapped"),
            _ => (ORANGE, 0.4, "exposed communication"),
        };
        let tooltip = format!(
            "{}, iteration {}: {} from {}",
            step.step,
            step.iteration,
            exact(MetricUnit::Microseconds, step.end_us - step.start_us),
            exact(MetricUnit::Microseconds, step.start_us)
        );
        panel
            .add(Shape::Box, colour, bar(row, [step.start_us, step.end_us], half_height))
            .tooltip(tooltip)
            .legend(legend);
    }
}

/// A row for each of the most delayed queue pairs, with a bar for each flow, shaded by slowdown.
/// Each step of a collective is a flow.
pub(super) fn flows_panel(run: &RecordedRun) -> Option<Panel> {
    let rows = most_delayed_queue_pairs(run);
    if rows.is_empty() {
        return None;
    }
    let worst = rows.iter().flatten().map(|timed| timed.slowdown).fold(2.0, f64::max);
    let names = rows.iter().map(|flows| {
        let Flow { from, from_nic, to, to_nic, .. } = flows[0].flow;
        format!("{} to {}", run.nic_name(from, *from_nic), run.nic_name(to, *to_nic))
    });
    let mut panel = Panel::rows("The most delayed queue pairs, by slowdown", names.collect(), 15);
    panel.add_shade_legend(&|share| format!("{:.1}", worst.powf(share)));
    for (row, flows) in rows.into_iter().enumerate() {
        for FlowBar { flow, start, fct, slowdown } in longest(flows, |timed| timed.fct) {
            let tooltip = format!(
                "{}: {} in {} from {}\nslowdown {slowdown}, {}",
                flow.workload,
                exact(MetricUnit::Bytes, flow.size_bytes.unwrap_or(0) as f64),
                exact(MetricUnit::Microseconds, fct),
                exact(MetricUnit::Microseconds, start),
                flow.status
            );
            let colour = shade(slowdown.ln() / worst.ln());
            panel.add(Shape::Box, colour, bar(row, [start, start + fct], 0.35)).tooltip(tooltip);
        }
    }
    Some(panel)
}

/// The flows of each of the queue pairs with the most delay in all, the most delayed first.
fn most_delayed_queue_pairs(run: &RecordedRun) -> Vec<Vec<FlowBar<'_>>> {
    let mut delays = IndexMap::<u32, f64>::new();
    for flow in &run.flows {
        *delays.entry(flow.queue_pair).or_default() +=
            FlowBar::new(flow).map_or(0.0, FlowBar::delay);
    }
    let mut delays = Vec::from_iter(delays.into_iter().filter(|(_, delay)| *delay > 0.0));
    sort_by(&mut delays, |a, b| b.1.total_cmp(&a.1));
    let row_of =
        HashMap::<u32, usize>::from_iter(delays.iter().map(|(id, _)| *id).take(MAX_ROWS).zip(0..));
    let mut rows = vec![Vec::new(); row_of.len()];
    for flow in &run.flows {
        if let Some(&row) = row_of.get(&flow.queue_pair) {
            rows[row].extend(FlowBar::new(flow));
        }
    }
    rows
}
