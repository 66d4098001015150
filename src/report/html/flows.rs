//! The charts of how long flows and iterations took.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::exact::exact;
use super::page::Page;
use crate::analysis::statistics::quantiles;
use crate::report::chart::*;
use crate::report::numbers::grouped;
use crate::results::metrics::MetricUnit;
use crate::results::recorded::{Flow, Iteration, RecordedRun};

/// The most dots for one job's iterations. Beyond that, each dot is the slowest of several.
const MAX_DOTS: usize = 200;

type FlowsByWorkload<'a> = IndexMap<&'a str, Vec<&'a Flow>>;

/// Adds the charts of FCT by size, and of the distribution of FCTs.
pub(super) fn add_fct_charts(page: &mut Page, run: &RecordedRun) {
    let mut workloads = FlowsByWorkload::new();
    for flow in run.flows.iter().filter(|flow| flow.fct_us.is_some()) {
        workloads.entry(&flow.workload).or_default().push(flow);
    }
    if workloads.is_empty() {
        return;
    }
    let caveats = caveats(run, &workloads);
    let panels = vec![
        by_size(&workloads, "FCT", MetricUnit::Microseconds, |flow| flow.fct_us),
        by_size(&workloads, "Slowdown over the same flow alone", MetricUnit::Ratio, |flow| {
            flow.slowdown
        }),
    ];
    let caption = format!(
        "Flows within a factor of two in size are taken together. A dot is their median, and the bar over it reaches their 99th percentile.{caveats}"
    );
    let x = ChartAxis::new("Size of the flow", MetricUnit::Bytes, AxisRange::LogIfWide);
    page.chart(Chart::new("fct-by-size", "FCT and slowdown by size", x, panels), &caption);
    let series = Vec::from_iter(workloads.iter().zip(SERIES).map(|((name, flows), colour)| {
        (*name, colour, quantiles(flows.iter().filter_map(|flow| flow.fct_us).collect()))
    }));
    page.chart(fct_distribution("fct-distribution", "Distribution of FCTs", &series), &caveats);
}

/// Sentences on the flows that the FCT charts leave out or understate.
fn caveats(run: &RecordedRun, workloads: &FlowsByWorkload) -> String {
    let totals = &run.result.totals;
    let listed = workloads.values().map(Vec::len).sum::<usize>() as u64;
    let mut caveats = String::new();
    if workloads.len() > SERIES.len() {
        caveats += &format!(" Only the first {} workloads are drawn.", SERIES.len());
    }
    if totals.flows_completed < totals.flows {
        caveats += " A flow that did not finish counts with the time that it had run.";
    }
    if listed < totals.flows_completed {
        caveats += &format!(
            " The chart covers the {} flows that flows.csv lists, out of {}.",
            grouped(listed),
            grouped(totals.flows)
        );
    }
    caveats
}

/// Adds the chart of iteration times, with a panel for each job that has several iterations.
pub(super) fn add_iteration_chart(page: &mut Page, run: &RecordedRun) {
    let jobs = run.iterations.chunk_by(|a, b| a.workload == b.workload).filter(|job| job.len() > 1);
    let panels =
        Vec::from_iter(jobs.zip(SERIES).map(|(job, colour)| iterations_panel(job, colour)));
    let last = run.iterations.iter().map(|each| each.iteration).max();
    let Some(last) = last.filter(|_| !panels.is_empty()) else { return };
    let x = if last < 1000 {
        ChartAxis::Categories {
            label: "Iteration".into(),
            names: (0..=last).map(|each| each.to_string()).collect(),
        }
    } else {
        ChartAxis::new("Iteration", MetricUnit::Count, AxisRange::Tight)
    };
    page.chart(
        Chart::new("iterations", "Iteration times", x, panels),
        if last as usize > MAX_DOTS { "Each dot is the slowest of several." } else { "" },
    );
}

fn iterations_panel(job: &[Iteration], colour: Colour) -> Panel {
    let y = ChartAxis::new("time", MetricUnit::Microseconds, AxisRange::LogIfWide);
    let mut panel = Panel::new(&job[0].workload, y, 110);
    let slowest = job
        .chunks(job.len().div_ceil(MAX_DOTS))
        .filter_map(|chunk| chunk.iter().max_by(|a, b| a.time_us.total_cmp(&b.time_us)));
    for each in slowest {
        let size = each.size_bytes.map_or(String::new(), |bytes| {
            format!(" of {}", exact(MetricUnit::Bytes, bytes as f64))
        });
        let tooltip = format!(
            "iteration {}{size}: {}\n{} ended it last",
            each.iteration,
            exact(MetricUnit::Microseconds, each.time_us),
            each.last_gpu
        );
        panel.add(Shape::Dot, colour, [(each.iteration.into(), each.time_us)]).tooltip(tooltip);
    }
    panel
}

/// The median and p99 of a value `of` each flow, in bins of flow size that are powers of two.
fn by_size(
    workloads: &FlowsByWorkload,
    title: &str,
    unit: MetricUnit,
    of: fn(&Flow) -> Option<f64>,
) -> Panel {
    let label = if unit == MetricUnit::Ratio { "times" } else { "time" };
    let mut panel = Panel::new(title, ChartAxis::new(label, unit, AxisRange::LogIfWide), 150);
    for ((name, flows), colour) in workloads.iter().zip(SERIES) {
        let mut sizes = BTreeMap::<u32, (f64, Vec<f64>)>::new();
        for (size, value) in
            flows.iter().filter_map(|flow| Some((flow.size_bytes?.max(1), of(flow)?)))
        {
            let (sum, values) = sizes.entry(size.ilog2()).or_default();
            *sum += size as f64;
            values.push(value);
        }
        let mut medians = Vec::new();
        for (sum, mut values) in sizes.into_values() {
            values.sort_by(f64::total_cmp);
            let size = (sum / values.len() as f64).round();
            let [p50, p99] =
                [0.5, 0.99].map(|share| values[(share * values.len() as f64).ceil() as usize - 1]);
            let tooltip = format!(
                "{name}: {} flows of about {}\np50 {}, p99 {}",
                values.len(),
                exact(MetricUnit::Bytes, size),
                exact(unit, p50),
                exact(unit, p99)
            );
            panel.add(Shape::Line(2), colour, [(size, p50), (size, p99)]).tooltip(&tooltip);
            panel.add(Shape::Dot, colour, [(size, p50)]).tooltip(tooltip).legend(name);
            medians.push((size, p50));
        }
        panel.add(Shape::Line(1), colour, medians);
    }
    panel
}

/// A CDF of flow completion times. Each series is a name, a colour and its sorted times.
pub(super) fn fct_distribution(
    name: &str,
    title: &str,
    series: &[(&str, Colour, Vec<f64>)],
) -> Chart {
    let mut panel =
        Panel::new("", ChartAxis::new("flows", MetricUnit::Share, AxisRange::UpTo(1.02)), 150);
    for &(name, colour, ref times) in series {
        let share = |index: usize| index as f64 / times.len() as f64;
        panel
            .add(
                Shape::Line(2),
                colour,
                times
                    .iter()
                    .enumerate()
                    .flat_map(|(index, &time)| [(time, share(index)), (time, share(index + 1))]),
            )
            .legend(name);
        for (index, &time) in times.iter().enumerate() {
            panel.add(Shape::HoverArea, colour, [(time, share(index + 1))]).tooltip(format!(
                "{name}: {:.0}% within {}",
                100.0 * share(index + 1),
                exact(MetricUnit::Microseconds, time)
            ));
        }
    }
    Chart::new(
        name,
        title,
        ChartAxis::new("FCT", MetricUnit::Microseconds, AxisRange::LogIfWide),
        vec![panel],
    )
}
