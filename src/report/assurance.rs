//! How far a calibration's verdict can be trusted: its worlds, its fidelity and its price.

use std::path::PathBuf;

use comfy_table::Table;

use super::fast::share;
use super::layout::{metric_label, new_table, sanitized};
use super::numbers::quantity;
use super::outcomes::{change, worsening};
use super::stress;
use crate::analysis::count;
use crate::analysis::doubts::{Doubt, World};
use crate::experiment::calibrate::{
    Calibration, CalibrationStatus, Candidate, ExactCheck, WorldOutcome, Worsening,
};
use crate::results::FastRuns;
use crate::results::metrics::{self, MetricUnit};

fn keys<'a>(doubts: impl Iterator<Item = &'a Doubt>) -> String {
    sanitized(&Vec::from_iter(doubts.map(|doubt| doubt.key.as_str())).join(", "))
}

/// The sentence that goes before a verdict that does not hold in every world.
pub(super) fn dependence(calibration: &Calibration) -> Option<String> {
    let failing = calibration.worlds.iter().filter(|world| !world.holds).count();
    let doubts = keys(calibration.doubts.iter().filter(|doubt| doubt.matters));
    // A choice that fails alike in every world does not do so because of a doubt.
    let mut statuses = calibration.worlds.iter().map(|world| world.status);
    let fails_everywhere = statuses.all(|status| status == CalibrationStatus::NotConfirmed);
    (failing > 0 && !fails_everywhere).then(|| {
        if calibration.status == CalibrationStatus::NotConfirmed {
            return format!(
                "NOT ROBUST: there is no recommendation, and the outcome depends on values that are only assumed ({doubts})."
            );
        }
        let safer = match calibration.best_is_safer {
            true => " The best point found is no faster, but holds in all: --robust recommends it.",
            false => "",
        };
        format!(
            "NOT ROBUST: the verdict depends on values that are only assumed ({doubts}), and does not hold in {failing} of {} worlds.{safer}",
            calibration.worlds.len(),
        )
    })
}

/// The sentence that goes after a verdict that was not found to depend on a doubt.
pub(super) fn robustness(calibration: &Calibration) -> Option<String> {
    let doubts = &calibration.doubts;
    let is_set = |(key, value): (&String, &String)| {
        let name = key.rsplit_once('.').map_or(key.as_str(), |(_, name)| name);
        calibration.recommended.iter().any(|(key, own)| key.ends_with(name) && own == value)
    };
    let is_moot =
        |doubt: &&Doubt| !doubt.moot_with.is_empty() && doubt.moot_with.iter().all(is_set);
    let moot = Some(keys(doubts.iter().filter(is_moot))).filter(|keys| !keys.is_empty());
    let moot =
        moot.map_or(String::new(), |keys| format!(" Made moot by its NIC settings: {keys}."));
    Some(match (calibration.robust?, calibration.worlds.len()) {
        (false, _) => return None,
        _ if calibration.status == CalibrationStatus::Infeasible => {
            "No assumed value was found to change this. A search can miss a feasible point, so try a larger --budget or another --search-seed.".into()
        }
        _ if doubts.is_empty() => "Robust: the scenario gives every value that is in doubt.".into(),
        (true, 0) => format!(
            "Robust: of {}, none moves the outcome.{moot}",
            count(doubts.len(), "assumed value")
        ),
        (true, worlds) => format!(
            "Robust: the verdict holds in each of the {worlds} worlds of the assumed values that matter ({}).{moot}",
            keys(doubts.iter().filter(|doubt| doubt.matters))
        ),
    })
}

/// A world with its long keys cut to their last word.
fn briefly(world: &World) -> World {
    let short = |key: &String| match key.rsplit_once('.') {
        Some((head, last)) if head.contains('.') && !head.starts_with("overrides") => last.into(),
        _ => key.clone(),
    };
    World(world.0.iter().map(|(key, value)| (short(key), value.clone())).collect())
}

/// The verdict in each world, if there are several.
pub(super) fn worlds(calibration: &Calibration) -> Option<Table> {
    let objective = metric_label(&calibration.objective);
    let mut table = new_table(&["World", "Verdict", objective, "Constraints", "Worst tail"]);
    for (number, outcome) in (1..).zip(&calibration.worlds) {
        let held_out = outcome.held_out.as_ref();
        let stress = calibration.stress_tests.iter().find(|test| test.world == outcome.world);
        let tails = stress.filter(|_| calibration.status.recommends()).map(|test| &test.tails);
        let worsened = tails.or(held_out.map(|it| &it.effect().worsened)).into_iter().flatten();
        let worst = (worsened.filter(|it| metrics::unit(&it.metric) == MetricUnit::Microseconds))
            .max_by(|a, b| a.change.mean.total_cmp(&b.change.mean))
            .filter(|it| it.change.mean >= 0.005);
        let shortfalls = held_out.map(|it| match calibration.status {
            CalibrationStatus::NoGain => &it.shortfalls_before,
            _ => &it.shortfalls_after,
        });
        let constraints = match (shortfalls, stress) {
            (None, _) => "-".into(),
            (_, Some(test)) if test.has_broken() => {
                format!("broken on {} of {}", test.broken_seeds.len(), test.seeds)
            }
            (Some(shortfalls), _) => if shortfalls.is_empty() { "met" } else { "broken" }.into(),
        };
        table.add_row([
            sanitized(&format!("{number}. {}", briefly(&outcome.world))),
            if outcome.holds { "holds" } else { "FAILS" }.into(),
            held_out.map_or("-".into(), |it| change(it.effect().change)),
            constraints,
            worst.map_or("-".into(), |it| {
                sanitized(&format!("{} {:+.0}%", metric_label(&it.metric), 100.0 * it.change.mean))
            }),
        ]);
    }
    (calibration.worlds.len() > 1).then_some(table)
}

/// The best settings for each world alone, with a line that heads them, if the verdict is not robust.
pub(super) fn choices(calibration: &Calibration) -> Option<(String, Table)> {
    let worlds = &calibration.worlds;
    if worlds.iter().all(|world| world.best.is_none()) {
        return None;
    }
    let names = Vec::from_iter((1..=worlds.len()).map(|number| number.to_string()));
    let header = ["Best for world"].into_iter().chain(names.iter().map(String::as_str));
    let mut table = new_table(&Vec::from_iter(header));
    let mut add_row = |label: &str, cell: &dyn Fn(&Candidate) -> String| {
        let cell = |world: &WorldOutcome| world.best.as_ref().map_or("none".into(), cell);
        table.add_row([sanitized(label)].into_iter().chain(worlds.iter().map(cell)));
    };
    let bests = worlds.iter().filter_map(|world| world.best.as_ref());
    for key in indexmap::IndexSet::<_>::from_iter(bests.flat_map(|best| best.settings.keys())) {
        add_row(key, &|best| best.settings.get(key).map_or("as is".into(), |it| sanitized(it)));
    }
    let unit = metrics::unit(&calibration.objective);
    add_row(metric_label(&calibration.objective), &|best| quantity(unit, best.objective));
    let heading = "The choice for each world alone. These were not tested on held-out seeds: once you know your world, give its values and calibrate again.";
    Some((heading.into(), table))
}

/// What the recommendation costs, and what `diff` will make of that.
pub(super) fn price(calibration: &Calibration, inputs: &[PathBuf]) -> Vec<String> {
    let held_out = calibration.held_out.as_ref().filter(|_| calibration.status.is_success());
    let worsened = held_out.map_or(&[][..], |it| &it.effect().worsened);
    let describe = |each: &Worsening| worsening(each, inputs);
    let list = |keep: &dyn Fn(&Worsening) -> bool| {
        let listed = Vec::from_iter(worsened.iter().filter(|each| keep(each)).map(describe));
        (!listed.is_empty()).then(|| listed.join(", "))
    };
    let margin = calibration.tail_margin.unwrap_or(f64::INFINITY);
    let is_past = |each: &Worsening| {
        metrics::unit(&each.metric) == MetricUnit::Microseconds && each.change.mean > margin
    };
    // A stress test knows the tails better than the held-out seeds do.
    let stressed = calibration.status.recommends() && !calibration.stress_tests.is_empty();
    let worst = stress::worst_tail(&calibration.stress_tests, inputs);
    let worst = worst.filter(|(tail, _)| is_past(tail));
    let past = if stressed { worst.as_ref().map(|(_, text)| text.clone()) } else { list(&is_past) };
    let is_named = |each: &Worsening| match &worst {
        _ if !stressed => is_past(each),
        Some((tail, _)) => (tail.scenario, &tail.metric) == (each.scenario, &each.metric),
        None => false,
    };
    let margin = share(margin);
    let past = past.map(|tails| match calibration.status {
        CalibrationStatus::NoGain => format!("The best point found makes a tail over {margin} worse: {tails}."),
        _ if calibration.tails_given_up => format!(
            "PRICE: nothing feasible was found that keeps every tail within {margin}: {tails}. `diff` may fail the change unless you --accept that."
        ),
        _ if stressed => format!(
            "PRICE: a tail gets over {margin} worse: {tails}. `diff` may fail the change unless you --accept that."
        ),
        _ => format!(
            "PRICE: a tail that was within {margin} on the search's seeds is not on the held-out ones: {tails}. `diff` may fail the change unless you --accept that. More --seeds may find a better one."
        ),
    });
    let others = list(&|each| !is_named(each)).filter(|_| calibration.status.recommends());
    let others = others.map(|metrics| {
        format!("`diff` allows 2%, and may fail the change or leave it undecided on {metrics}.")
    });
    past.into_iter().chain(others).collect()
}

/// The sentence that goes before advice that is known to fail on some seeds.
pub(super) fn rare_failure(calibration: &Calibration, inputs: &[PathBuf]) -> Option<String> {
    stress::rare_failure(&calibration.stress_tests, inputs)
        .filter(|_| calibration.has_rare_failure())
}

/// How rare a failure of the advice could have been missed, if none was found.
pub(super) fn missed_failures(calibration: &Calibration) -> Option<String> {
    if !calibration.stress_tests.is_empty() {
        return stress::passed(&calibration.stress_tests)
            .filter(|_| calibration.status.is_success());
    }
    calibration.status.recommends().then(|| stress::untested(calibration.held_out_seeds.len()))
}

/// The exact run of what fast runs have advised, which met the constraints, or that there was none.
pub(super) fn exact_check(check: Option<&ExactCheck>, objective: &str) -> String {
    let Some(check) = check else {
        return "NO EXACT RUN checked the advice, since that would take too long. Fast runs can miss pauses, so first run a cheaper copy exactly.".into();
    };
    format!(
        "An exact run on seed {} met the constraints too, with {} {}, a busy paused share of {} and a deepest queue of {}.",
        check.seed,
        metric_label(objective),
        quantity(metrics::unit(objective), check.objective),
        share(check.busy_paused_share),
        quantity(MetricUnit::Bytes, check.peak_queue_bytes)
    )
}

/// At what fidelity the choice was found and confirmed, and what the time limit left out.
pub(super) fn fidelity(calibration: &Calibration) -> Vec<String> {
    let fidelity = calibration.fidelity;
    let has_skipped = calibration.fast.is_some_and(FastRuns::has_skipped);
    let fast = fidelity.search.zip(fidelity.confirmation).filter(|_| has_skipped);
    let fast = fast.map(|(search, confirmation)| {
        let exact = match &calibration.exact_check {
            _ if !calibration.status.is_success() => String::new(),
            Some(check) if check.refuted > 0 => format!(
                " {} Exact runs refuted {} that fast runs had passed, so trust no other point without one.",
                exact_check(Some(check), &calibration.objective),
                count(check.refuted, "point")
            ),
            check => format!(" {}", exact_check(check.as_ref(), &calibration.objective)),
        };
        format!(
            "The search ran with --fast={}, and the choice was tested with --fast={}.{exact}",
            share(search),
            share(confirmation)
        )
    });
    let cut_short = calibration.cut_short.then(|| {
        let doubts = match calibration.robust {
            None if !calibration.doubts.is_empty() => {
                " The doubts were NOT screened on the choice, so it may depend on them."
            }
            _ => "",
        };
        format!("--time left room for {}.{doubts}", count(calibration.tried.len(), "point"))
    });
    fast.into_iter().chain(cut_short).collect()
}
