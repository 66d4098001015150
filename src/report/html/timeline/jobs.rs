//! The timeline's panels on jobs with more steps than can be drawn: the share of their ranks in
//! each activity over the whole run, and some ranks' steps in the worst episode.

use indexmap::IndexMap;

use super::columns::EDGES;
use super::workloads::{MAX_BARS, MAX_JOBS, bar, longest};
use crate::report::chart::*;
use crate::report::html::exact::exact;
use crate::report::html::sorting::sort_by;
use crate::report::numbers::percent;
use crate::results::metrics::MetricUnit;
use crate::results::recorded::{JobBin, RecordedRun, Step};

/// The most ranks that the episode shows.
const MAX_RANKS: usize = 16;
/// The colours of the steps that blocked ranks longest. The others are grey.
const STEP_COLOURS: [Colour; 5] = [ORANGE, VERMILION, GREEN, PURPLE, YELLOW];

pub(super) fn activity_panels(run: &RecordedRun) -> impl Iterator<Item = Panel> {
    run.job_bins.chunk_by(|a, b| a.workload == b.workload).take(MAX_JOBS).map(activity_panel)
}

fn activity_panel(bins: &[JobBin]) -> Panel {
    let y = ChartAxis::new("ranks", MetricUnit::Share, AxisRange::UpTo(1.0));
    let mut panel = Panel::new(&format!("What the ranks of {} did", bins[0].workload), y, 80);
    let area = |top: fn(&JobBin) -> f64| {
        let line =
            bins.iter().flat_map(move |bin| [bin.start_us, bin.end_us].map(|x| (x, top(bin))));
        line.chain([(bins[bins.len() - 1].end_us, 0.0), (bins[0].start_us, 0.0)])
    };
    panel
        .add(Shape::Polygon, ORANGE, area(|bin| bin.compute_share + bin.exposed_share))
        .legend("exposed communication");
    panel.add(Shape::Polygon, SKY, area(|bin| bin.compute_share)).legend("compute");
    for bin in bins {
        let span = [bin.start_us, bin.end_us];
        let [start, end] = span.map(|time| exact(MetricUnit::Microseconds, time));
        let [compute, exposed] = [bin.compute_share, bin.exposed_share].map(percent);
        panel.add(Shape::HoverArea, INK, span.into_iter().zip(EDGES)).tooltip(format!(
            "{start} to {end}\ncompute {compute}, exposed communication {exposed}"
        ));
    }
    panel
}

/// A row for each of some ranks, spread evenly over all, with its steps coloured by name.
pub(super) fn episode_steps_panel(episode: &RecordedRun) -> Option<Panel> {
    let ranks = Vec::from_iter(
        episode.steps.chunk_by(|a, b| (&a.workload, a.rank) == (&b.workload, b.rank)),
    );
    let last = ranks.len().checked_sub(1)?;
    let rows = ranks.len().min(MAX_RANKS);
    let shown = Vec::from_iter((0..rows).map(|row| ranks[row * last / (rows - 1).max(1)]));
    let length: fn(&&Step) -> f64 = |step| step.end_us - step.start_us;
    let mut blocked = IndexMap::<&str, f64>::new();
    for step in shown.iter().copied().flatten().filter(|step| step.activity == "exposed") {
        *blocked.entry(&step.step).or_default() += length(&step);
    }
    let mut blocked = Vec::from_iter(blocked);
    sort_by(&mut blocked, |a, b| b.1.total_cmp(&a.1));
    let is_cut = shown.iter().any(|steps| steps.len() > MAX_BARS);
    let title = format!(
        "{} of {rows} of {} ranks",
        if is_cut { "The longest steps" } else { "Steps" },
        ranks.len()
    );
    let names = shown.iter().map(|steps| steps[0].gpu.clone());
    let mut panel = Panel::rows(&title, names.collect(), 15);
    for (row, steps) in shown.iter().enumerate() {
        let mut steps = longest(steps.iter().collect(), length);
        // Overlapped steps are thinner, and go on top.
        sort_by(&mut steps, |a, b| (a.activity == "overlapped").cmp(&(b.activity == "overlapped")));
        for step in steps {
            let own = blocked.iter().zip(STEP_COLOURS).find(|((name, _), _)| *name == step.step);
            let (colour, half_height, legend) = match (step.activity.as_str(), own) {
                ("compute", _) => (SKY, 0.4, "compute"),
                ("overlapped", _) => (BLUE, 0.15, "overlapped"),
                (_, Some(((name, _), colour))) => (colour, 0.4, *name),
                (_, None) => (GREY, 0.4, "other communication"),
            };
            let took = exact(MetricUnit::Microseconds, length(&step));
            panel
                .add(Shape::Box, colour, bar(row, [step.start_us, step.end_us], half_height))
                .tooltip(format!(
                    "{}: {}, iteration {}: {took}",
                    step.workload, step.step, step.iteration
                ))
                .legend(legend);
        }
    }
    Some(panel)
}
