//! What the stress tests of a calibration showed, for its summary and its ticket.

use std::path::PathBuf;

use super::fast::share;
use super::layout::sanitized;
use super::outcomes::{shortfalls, worsening};
use crate::analysis::{count, list_first_few};
use crate::experiment::calibrate::{StressTest, Worsening};

/// ` with KEY=VALUE`, unless the test was as assumed.
fn in_world(test: &StressTest) -> String {
    match test.world.0.is_empty() {
        true => String::new(),
        false => format!(" with {}", sanitized(&test.world.to_string())),
    }
}

/// The tail that got worst in any world, if any got worse, and its description.
pub(super) fn worst_tail<'a>(
    tests: &'a [StressTest],
    inputs: &[PathBuf],
) -> Option<(&'a Worsening, String)> {
    let tails = tests.iter().flat_map(|test| test.tails.iter().map(move |tail| (test, tail)));
    let (test, tail) = tails.max_by(|a, b| a.1.change.mean.total_cmp(&b.1.change.mean))?;
    (tail.change.mean >= 0.005).then(|| (tail, worsening(tail, inputs) + &in_world(test)))
}

/// The first world in which a constraint broke, with the seeds that show it.
pub(super) fn rare_failure(tests: &[StressTest], inputs: &[PathBuf]) -> Option<String> {
    let test = tests.iter().find(|test| test.has_broken())?;
    Some(format!("RARE FAILURE: the advised settings break {}.", breaks(test, inputs)))
}

/// What broke in a stress test, and on which seeds.
pub(super) fn breaks(test: &StressTest, inputs: &[PathBuf]) -> String {
    format!(
        "a constraint on {} of {}{} (--seed {}). At worst, {}",
        test.broken_seeds.len(),
        count(test.seeds, "further seed"),
        in_world(test),
        list_first_few(test.broken_seeds.iter().map(u64::to_string)),
        shortfalls(&test.shortfalls, inputs)
    )
}

/// The share of seeds on which a constraint may still break: the one-sided 95% bound after no
/// failure in so many.
fn missed_share(seeds: usize) -> String {
    share(1.0 - 0.05f64.powf(1.0 / seeds as f64))
}

/// The worlds in which no constraint broke, and how rare a failure could have been missed.
pub(super) fn passed(tests: &[StressTest]) -> Option<String> {
    let clean = Vec::from_iter(tests.iter().filter(|test| !test.has_broken()));
    let first = clean.first()?;
    let worlds = match clean.len() {
        1 if first.world.0.is_empty() => " as assumed".into(),
        1 => in_world(first),
        worlds if worlds == tests.len() => format!(" in each of {worlds} worlds"),
        worlds => format!(" in {worlds} of {} worlds", tests.len()),
    };
    Some(format!(
        "Stress test: the constraints held on {}{worlds}, which can miss a failure on up to {} of seeds.",
        count(first.seeds, "further seed"),
        missed_share(first.seeds),
    ))
}

/// How rare a failure could have been missed without a stress test.
pub(super) fn untested(held_out_seeds: usize) -> String {
    format!(
        "{} can miss a constraint that breaks on up to {} of seeds. More --held-out lowers that.",
        count(held_out_seeds, "held-out seed"),
        missed_share(held_out_seeds)
    )
}
