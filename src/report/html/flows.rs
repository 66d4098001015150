//! How long flows and iterations took.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::Page;
use crate::analysis::statistics::quantiles;
use crate::report::chart::*;
use crate::report::layout::{exact, grouped};
use crate::results::recorded::{Flow, Recorded};

/// Of one job. Beyond that, each dot is the slowest of several.
const DOTS: usize = 200;

pub(super) fn add(page: &mut Page, run: &Recorded) {
    let mut workloads = IndexMap::<&str, Vec<&Flow>>::new();
    let begun = || run.flows.iter().filter(|flow| flow.fct_us.is_some());
    begun().for_each(|flow| workloads.entry(&flow.workload).or_default().push(flow));
    let totals = &run.result.totals;
    let notes = [
        (workloads.len() > SERIES.len())
            .then(|| format!(" Only the first {} workloads are drawn.", SERIES.len())),
        (totals.flows_completed < totals.flows)
            .then(|| " A flow that did not finish counts with its age.".into()),
        ((begun().count() as u64) < totals.flows_completed).then(|| {
            format!(
                " It is of the {} flows that flows.csv lists, out of {}.",
                grouped(begun().count() as u64),
                grouped(totals.flows)
            )
        }),
    ];
    let notes = String::from_iter(notes.into_iter().flatten());
    if !workloads.is_empty() {
        let panels = [
            ("FCT", "_us", (|flow| flow.fct_us) as fn(&Flow) -> _),
            ("Slowdown over the same flow alone", "", |flow| flow.slowdown),
        ]
        .map(|(title, key, of)| by_size(&workloads, title, key, of));
        let caption = format!(
            "Flows within a factor of two in size are taken together. A dot is their median, and the bar over it reaches their 99th percentile.{notes}"
        );
        page.chart(
            Chart::new(
                "fct-by-size",
                "FCT and slowdown by size",
                Axis::new("Size of the flow", "_bytes", Spacing::Wide),
                panels.into(),
            ),
            caption,
        );
        let each = workloads.iter().zip(SERIES).map(|((name, flows), colour)| {
            (*name, colour, quantiles(flows.iter().filter_map(|flow| flow.fct_us).collect()))
        });
        page.chart(distribution("fct-distribution", "Distribution of FCTs", each), notes);
    }
    let jobs = Vec::from_iter(
        run.iterations
            .chunk_by(|a, b| a.workload == b.workload)
            .filter(|job| job.len() > 1)
            .zip(SERIES)
            .map(|(job, colour)| {
                let mut panel =
                    Panel::new(&job[0].workload, Axis::new("time", "_us", Spacing::Wide), 110);
                let slowest = job
                    .chunks(job.len().div_ceil(DOTS))
                    .filter_map(|some| some.iter().max_by(|a, b| a.time_us.total_cmp(&b.time_us)));
                for each in slowest {
                    let size = each.size_bytes.map_or(String::new(), |bytes| {
                        format!(" of {}", exact("_bytes", bytes as f64))
                    });
                    panel.add(Shape::Dot, colour, [(each.iteration.into(), each.time_us)]).tip(
                        format!(
                            "iteration {}{size}: {}\n{} ended it last",
                            each.iteration,
                            exact("_us", each.time_us),
                            each.last_gpu
                        ),
                    );
                }
                panel
            }),
    );
    if let Some(last) =
        run.iterations.iter().map(|each| each.iteration).max().filter(|_| !jobs.is_empty())
    {
        let x = if last < 1000 {
            Axis::Names {
                label: "Iteration".into(),
                names: (0..=last).map(|each| each.to_string()).collect(),
            }
        } else {
            Axis::new("Iteration", "", Spacing::Tight)
        };
        page.chart(
            Chart::new("iterations", "Iteration times", x, jobs),
            if last as usize > DOTS { "Each dot is the slowest of several." } else { "" },
        );
    }
}

fn by_size(
    workloads: &IndexMap<&str, Vec<&Flow>>,
    title: &str,
    key: &str,
    of: fn(&Flow) -> Option<f64>,
) -> Panel {
    let mut panel = Panel::new(
        title,
        Axis::new(if key.is_empty() { "times" } else { "time" }, key, Spacing::Wide),
        150,
    );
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
            let tip = format!(
                "{name}: {} flows of about {}\np50 {}, p99 {}",
                values.len(),
                exact("_bytes", size),
                exact(key, p50),
                exact(key, p99)
            );
            panel.add(Shape::Line(2), colour, [(size, p50), (size, p99)]).tip(&tip);
            panel.add(Shape::Dot, colour, [(size, p50)]).tip(tip).key(name);
            medians.push((size, p50));
        }
        panel.add(Shape::Line(1), colour, medians);
    }
    panel
}

/// Of times that are in order.
pub(super) fn distribution<'a>(
    name: &str,
    title: &str,
    each: impl Iterator<Item = (&'a str, Colour, Vec<f64>)>,
) -> Chart {
    let mut panel = Panel::new("", Axis::new("flows", "_share", Spacing::UpTo(1.02)), 150);
    for (name, colour, times) in each {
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
            .key(name);
        for (index, &time) in times.iter().enumerate() {
            panel.add(Shape::Zone, colour, [(time, share(index + 1))]).tip(format!(
                "{name}: {:.0}% within {}",
                100.0 * share(index + 1),
                exact("_us", time)
            ));
        }
    }
    Chart::new(name, title, Axis::new("FCT", "_us", Spacing::Wide), vec![panel])
}
