//! Many settings, each with its figures: the reports of `sweep` and `calibrate`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use indexmap::{IndexMap, IndexSet};

use super::Page;
use super::contrasts::{Pair, errors, interval};
use crate::analysis::statistics::Estimate;
use crate::analysis::{count, more_is_better};
use crate::experiment::axis::Unit;
use crate::experiment::calibrate::{Calibration, Candidate};
use crate::experiment::sweep::Sweep;
use crate::report::chart::*;
use crate::report::layout::{estimate, exact_estimate, quantity, short};
use crate::report::{calibration as calibrated, sweep as swept};
use crate::results::Severity;
use crate::results::measured::{Settings, label};

/// Cells on each side of the map, dots that are off the front, and rows of intervals.
const CELLS: usize = 32;
const DOTS: usize = 1500;
const ROWS: usize = 15;
/// A sweep has no constraints, so it goes by the usual ones of `calibrate`.
const SAFE: &str = "Safe means that all work finishes, expectations hold, nothing is dropped, and no port is paused for over 5% of the run.";

struct Tried {
    settings: Settings,
    metrics: IndexMap<String, Estimate>,
    is_safe: bool,
}

/// One side of the map.
struct Knob {
    key: String,
    values: Vec<String>,
    current: Option<String>,
    /// The ends of the safe region, where that is a box.
    safe: Option<[String; 2]>,
}

impl Tried {
    /// Less is better.
    fn cost(&self, metric: &str) -> Option<f64> {
        Some(self.metrics.get(metric)?.mean * if more_is_better(metric) { -1.0 } else { 1.0 })
    }

    /// Safe ones first.
    fn order(&self, other: &Self, metric: &str) -> std::cmp::Ordering {
        let [own, its] = [self, other].map(|each| each.cost(metric).unwrap_or(f64::INFINITY));
        other.is_safe.cmp(&self.is_safe).then(own.total_cmp(&its))
    }

    fn tip(&self) -> String {
        let figures = self
            .metrics
            .iter()
            .take(4)
            .map(|(key, &found)| format!("\n{}: {}", short(key), exact_estimate(key, found)));
        format!(
            "{}{}\n{}",
            label(&self.settings),
            String::from_iter(figures),
            if self.is_safe { "safe" } else { "not safe" }
        )
    }
}

impl Knob {
    /// Values in a cell.
    fn stride(&self) -> usize {
        self.values.len().div_ceil(CELLS).max(1)
    }

    fn cell(&self, value: &str) -> Option<usize> {
        Some(self.values.iter().position(|each| each == value)? / self.stride())
    }

    /// A value that was not tried lies between its neighbours.
    fn place(&self, value: &str) -> Option<f64> {
        let number = |text: &str| Unit::read(text).map(|(number, _)| number);
        let between = |(index, pair): (usize, &[String])| {
            let share =
                (number(value)? - number(&pair[0])?) / (number(&pair[1])? - number(&pair[0])?);
            (0.0..=1.0)
                .contains(&share)
                .then(|| (index as f64 + share + 0.5) / self.stride() as f64 - 0.5)
        };
        self.cell(value)
            .map(|cell| cell as f64)
            .or_else(|| self.values.windows(2).enumerate().find_map(between))
    }

    fn axis(&self) -> Axis {
        Axis::Names {
            label: self.key.clone(),
            names: self.values.iter().step_by(self.stride()).cloned().collect(),
        }
    }
}

fn heat_map(
    page: &mut Page,
    all: &[Tried],
    knobs: &[Knob],
    metric: &str,
    recommended: Option<&Settings>,
    safe: &str,
) {
    let Some(across) = knobs.first() else { return };
    let (down, mut cells) = (knobs.get(1), BTreeMap::<_, &Tried>::new());
    let cell = |each: &Tried| {
        Some((
            across.cell(each.settings.get(&across.key)?)?,
            down.map_or(Some(0), |down| down.cell(each.settings.get(&down.key)?))?,
        ))
    };
    for (cell, each) in all
        .iter()
        .filter(|each| each.cost(metric).is_some())
        .filter_map(|each| Some((cell(each)?, each)))
    {
        let best = cells.entry(cell).or_insert(each);
        *best = if each.order(best, metric).is_lt() { each } else { best };
    }
    let values = || cells.values().map(|each| each.metrics[metric].mean);
    let Some((least, most)) = values().reduce(f64::min).zip(values().reduce(f64::max)) else {
        return;
    };
    let [columns, rows] = [Some(across), down]
        .map(|knob| knob.map_or(1, |knob| knob.values.len().div_ceil(knob.stride())));
    let mut panel = Panel::new(
        short(metric),
        down.map_or(Axis::names([String::new()]), Knob::axis),
        (rows as u32 * if rows > 12 { 20 } else { 44 }).max(if down.is_some() { 180 } else { 50 }),
    );
    panel.key_shades(|share| quantity(metric, least + share * (most - least)));
    for (&(x, y), each) in &cells {
        let (x, y) = (x as f64, y as f64);
        let value = each.metrics[metric].mean;
        let share = if most > least { (value - least) / (most - least) } else { 0.0 };
        panel
            .add(Shape::Box, shade(share), [(x - 0.49, y - 0.48), (x + 0.49, y + 0.48)])
            .tip(each.tip());
        let ink = if share > 0.5 { WHITE } else { INK };
        if columns <= 12 && rows <= 12 {
            panel.add(Shape::Label(quantity(metric, value)), ink, [(x, y - 0.27)]);
        }
        if !each.is_safe {
            panel.add(Shape::Cross, ink, [(x + 0.33, y + 0.2)]);
        }
    }
    panel.legend.extend(
        cells.values().any(|each| !each.is_safe).then(|| ("not safe".into(), Shape::Cross, INK)),
    );
    let ends = |knob: &Knob| {
        knob.safe.as_ref().and_then(|[low, high]| {
            Some([knob.cell(low)? as f64 - 0.5, knob.cell(high)? as f64 + 0.5])
        })
    };
    if let Some((x, y)) = ends(across).zip(down.map_or(Some([-0.5, 0.5]), ends)) {
        panel.add(Shape::Frame, PURPLE, [(x[0], y[0]), (x[1], y[1])]).key("safe region");
    } else if across.safe.is_none() {
        let is_safe = |x: Option<usize>, y: Option<usize>| {
            x.zip(y).and_then(|cell| cells.get(&cell)).is_some_and(|each| each.is_safe)
        };
        for &(x, y) in cells.keys().filter(|&&(x, y)| is_safe(Some(x), Some(y))) {
            let sides = [
                (x.checked_sub(1), Some(y), [-1, -1, -1, 1]),
                (Some(x + 1), Some(y), [1, -1, 1, 1]),
                (Some(x), y.checked_sub(1), [-1, -1, 1, -1]),
                (Some(x), Some(y + 1), [-1, 1, 1, 1]),
            ];
            for (.., corners) in sides.into_iter().filter(|&(x, y, _)| !is_safe(x, y)) {
                let corner = |pair: &[i32]| {
                    (x as f64 + f64::from(pair[0]) / 2.0, y as f64 + f64::from(pair[1]) / 2.0)
                };
                panel
                    .add(Shape::Line(4), PURPLE, corners.chunks(2).map(corner))
                    .key("edge of the safe region");
            }
        }
    }
    let mut notes = format!(
        "Where several points share a cell, it shows the best safe one, or else the best. A blank cell was not run. {safe}"
    );
    let current = Settings::from_iter(
        knobs.iter().take(2).filter_map(|knob| Some((knob.key.clone(), knob.current.clone()?))),
    );
    for (name, shape, settings) in
        [("current", Shape::Ring, Some(&current)), ("recommended", Shape::Target, recommended)]
    {
        let Some(settings) = settings else { continue };
        let place = |knob: &Knob| knob.place(settings.get(&knob.key).or(knob.current.as_ref())?);
        match place(across).zip(down.map_or(Some(0.0), place)) {
            Some((x, y)) => panel
                .add(shape, VERMILION, [(x, y + 0.17)])
                .tip(format!("{name}: {}", label(settings)))
                .key(name),
            None => notes += &format!(" The {name} point ({}) is off the map.", label(settings)),
        }
    }
    page.chart(Chart::new("heat-map", "Map of the settings", across.axis(), vec![panel]), notes);
}

/// After its two costs.
type Ranked<'a> = (f64, f64, &'a Tried);

/// The first metric against each other one that varies.
fn fronts(
    page: &mut Page,
    all: &[Tried],
    metrics: &[&str],
    singled: &[(&str, Shape, Option<&Tried>)],
) {
    let varies = |metric: &&&str| all.iter().any(|each| each.cost(metric) != all[0].cost(metric));
    for (number, &other) in (1..).zip(metrics[1..].iter().filter(varies)).take(3) {
        let place = |each: &Tried| {
            Some((each.metrics.get(other)?.mean, each.metrics.get(metrics[0])?.mean))
        };
        let mut ranked: Vec<Ranked> = Vec::from_iter(
            all.iter().filter_map(|each| Some((each.cost(other)?, each.cost(metrics[0])?, each))),
        );
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
        let mut least = f64::INFINITY;
        let (front, rest): (Vec<&Ranked>, Vec<&Ranked>) = ranked.iter().partition(|each| {
            let is_better = each.1 < least;
            least = least.min(each.1);
            is_better
        });
        let mut panel =
            Panel::new("", Axis::new(short(metrics[0]), metrics[0], Spacing::Tight), 240);
        panel
            .add(Shape::Line(2), ORANGE, front.iter().filter_map(|each| place(each.2)))
            .key("Pareto front of these two");
        let thinned = |each: &[&Ranked]| each.len().div_ceil(DOTS / 3).max(1);
        for &&(.., each) in
            rest.iter().step_by(thinned(&rest)).chain(front.iter().step_by(thinned(&front)))
        {
            let (shape, colour, key) = if each.is_safe {
                (Shape::Dot, BLUE, "safe")
            } else {
                (Shape::Cross, GREY, "not safe")
            };
            panel.add(shape, colour, place(each)).tip(each.tip()).key(key);
        }
        for (name, shape, each) in
            singled.iter().filter_map(|(name, shape, each)| Some((name, shape, (*each)?)))
        {
            panel.add(shape.clone(), VERMILION, place(each)).tip(each.tip()).key(name);
        }
        let chart = Chart::new(
            &format!("pareto-{number}"),
            &format!("{} against {}", short(metrics[0]), short(other)),
            Axis::new(short(other), other, Spacing::Tight),
            vec![panel],
        );
        page.chart(
            chart,
            if thinned(&rest) > 1 {
                "Only a sample of the points behind the front is drawn."
            } else {
                ""
            },
        );
    }
}

pub(crate) fn sweep(sweep: &Sweep) -> Page {
    let metric = sweep.objectives[0].as_str();
    let mut all = Vec::from_iter(sweep.points.iter().filter(|point| point.runs > 0).map(|point| {
        let total = |key: &str| point.metrics.get(key).map_or(0.0, |found| found.mean);
        let is_safe = point.unfinished + point.failed_expectations == 0
            && total("totals.drops") == 0.0
            && total("totals.paused_share") <= 0.05;
        Tried { settings: point.settings.clone(), metrics: point.metrics.clone(), is_safe }
    }));
    all.sort_by(|a, b| a.order(b, metric));
    let safe = all.iter().filter(|each| each.is_safe).count();
    let best = all.first().filter(|best| best.is_safe);
    let rivals = best.and_then(|best| best.metrics.get(metric)).map_or(0, |own| {
        let overlaps = |other: &&Estimate| {
            other.low.unwrap_or(other.mean) <= own.high.unwrap_or(own.mean)
                && own.low.unwrap_or(own.mean) <= other.high.unwrap_or(other.mean)
        };
        all[1..safe].iter().filter_map(|each| each.metrics.get(metric)).filter(overlaps).count()
    });
    let doubt = (rivals > 0).then(|| {
        format!(
            "Its interval overlaps those of {}, so its lead may be chance.",
            count(rivals, "other safe point")
        )
    });
    let verdict = [
        format!(
            "{} on {}: {safe} safe, {} on the Pareto front, and {} that could not run.",
            count(sweep.points.len(), "point"),
            count(sweep.seeds.len(), "seed"),
            sweep.points.iter().filter(|point| point.pareto).count(),
            sweep.points.len() - all.len()
        ),
        best.and_then(|best| {
            Some(format!(
                "The best safe point is {}, with a {} of {}.",
                label(&best.settings),
                short(metric),
                estimate(metric, *best.metrics.get(metric)?)
            ))
        })
        .unwrap_or("No point can be recommended.".into()),
    ];
    let mut page = Page::new(
        "sweep",
        if safe > 0 { Severity::Info } else { Severity::Warning },
        verdict.into_iter().chain(doubt).collect(),
        &sweep.findings,
    );
    let mut knobs = Vec::from_iter(sweep.keys.iter().map(|key| {
        let mut values = Vec::from_iter(IndexSet::<_>::from_iter(
            sweep.points.iter().filter_map(|point| point.settings.get(key).cloned()),
        ));
        if values.iter().all(|value| Unit::read(value).is_some()) {
            values.sort_by(|a, b| {
                Unit::read(a)
                    .map(|read| read.0)
                    .partial_cmp(&Unit::read(b).map(|read| read.0))
                    .expect("numbers")
            });
        }
        Knob { key: key.clone(), values, current: sweep.current.get(key).cloned(), safe: None }
    }));
    if knobs.len() > 2 {
        // The two whose values' best points differ most.
        let effect = |knob: &Knob| {
            let mut bests = IndexMap::new();
            all.iter().for_each(|each| {
                _ = bests
                    .entry(each.settings.get(&knob.key))
                    .or_insert(each.cost(metric).unwrap_or(0.0))
            });
            bests.values().copied().fold(f64::NEG_INFINITY, f64::max)
                - bests.values().copied().fold(f64::INFINITY, f64::min)
        };
        knobs.sort_by(|a, b| effect(b).total_cmp(&effect(a)));
    }
    heat_map(&mut page, &all, &knobs, metric, best.map(|best| &best.settings), SAFE);
    let current = all.iter().find(|each| each.settings == sweep.current);
    let metrics = Vec::from_iter(IndexSet::<_>::from_iter(
        sweep.objectives.iter().map(String::as_str).chain(["totals.peak_queue_bytes"]),
    ));
    fronts(
        &mut page,
        &all,
        &metrics,
        &[("current", Shape::Ring, current), ("recommended", Shape::Target, best)],
    );
    let shown = Vec::from_iter(
        all.iter().filter_map(|each| Some((each, *each.metrics.get(metric)?))).take(ROWS),
    );
    let mut panel = Panel::rows(
        "",
        shown
            .iter()
            .map(|(each, _)| Vec::from_iter(each.settings.values().cloned()).join(", "))
            .collect(),
        20,
    );
    for (row, &(each, found)) in (0..).map(f64::from).zip(&shown) {
        let (shape, colour, key) = if each.is_safe {
            (Shape::Dot, BLUE, "safe")
        } else {
            (Shape::Cross, GREY, "not safe")
        };
        interval(&mut panel, colour, row, found, 0.0);
        panel.add(shape, colour, [(found.mean, row)]).tip(each.tip()).key(key);
    }
    let caption = format!(
        "Rows give {}. Means have 95% intervals over the seeds; where those overlap, the order may be chance.",
        sweep.keys.join(", ")
    );
    page.chart(
        Chart::new(
            "intervals",
            "The best points",
            Axis::new(short(metric), metric, Spacing::Tight),
            vec![panel],
        ),
        caption,
    );
    page.table(swept::table(sweep).0);
    page
}

pub(crate) fn calibration(calibration: &Calibration, inputs: &[PathBuf]) -> Page {
    let metric = calibration.objective.as_str();
    let text = calibrated::verdict(calibration, inputs);
    let tried = |each: &Candidate| {
        let figures = [
            (metric, each.objective),
            ("totals.paused_share", each.paused_share),
            ("totals.peak_queue_bytes", each.peak_queue_bytes),
        ];
        Tried {
            settings: each.settings.clone(),
            metrics: figures
                .map(|(key, mean)| (key.into(), Estimate { mean, low: None, high: None }))
                .into(),
            is_safe: each.feasible,
        }
    };
    let recommended = Some(&calibration.recommended).filter(|settings| !settings.is_empty());
    let verdict = text.into_iter().chain(recommended.map(|settings| {
        format!(
            "Recommended: {}.",
            Vec::from_iter(settings.iter().map(|(key, value)| format!("{key}={value}"))).join(", ")
        )
    }));
    let tone = if calibration.status.is_success() { Severity::Info } else { Severity::Error };
    let mut page = Page::new("calibrate", tone, verdict.collect(), &calibration.findings.concat());
    let (table, notes) = calibrated::knobs(calibration);
    page.table(table);
    notes.into_iter().for_each(|note| page.text(note));
    let mut knobs = Vec::from_iter(&calibration.knobs);
    knobs.sort_by(|a, b| b.importance.total_cmp(&a.importance));
    let knobs = Vec::from_iter(knobs.iter().map(|knob| Knob {
        key: knob.key.clone(),
        values: knob.values.clone(),
        current: knob.before.clone(),
        safe: knob.safe.clone(),
    }));
    let mut all = Vec::from_iter(calibration.tried.iter().map(tried));
    let on_map = recommended.filter(|_| calibration.best.settings != calibration.pfc_only.settings);
    heat_map(
        &mut page,
        &all,
        &knobs,
        metric,
        on_map,
        "These are the two knobs that matter most, and safe means feasible on the search's seeds. The region holds only with the other knobs inside theirs.",
    );
    all.extend([&calibration.baseline, &calibration.pfc_only].map(tried));
    let [baseline, best] = [&calibration.baseline, &calibration.best].map(tried);
    let singled = [
        ("current", Shape::Ring, Some(&baseline)),
        (
            if recommended.is_some() { "recommended" } else { "best found" },
            Shape::Target,
            Some(&best),
        ),
    ];
    fronts(&mut page, &all, &[metric, "totals.paused_share", "totals.peak_queue_bytes"], &singled);
    if let Some(held_out) = &calibration.held_out {
        let pairs = inputs.iter().zip(&held_out.metrics).flat_map(|(input, contrasts)| {
            contrasts.iter().map(|contrast| Pair::of(&input.display().to_string(), contrast))
        });
        errors(
            &mut page,
            &Vec::from_iter(pairs),
            "The best point against the start, on seeds that the search never saw",
            "Change",
        );
        calibrated::held_out_tables(held_out, inputs).for_each(|table| page.table(table));
    }
    page
}
