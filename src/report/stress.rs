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
    Some(format!(
        "RARE FAILURE: the advised settings break a constraint on {} of {}{} (--seed {}). At worst, {}.",
        test.broken_seeds.len(),
        count(test.seeds, "further seed"),
        in_world(test),
        list_first_few(test.broken_seeds.iter().map(u64::to_string)),
        shortfalls(&test.shortfalls, inputs)
    ))
}

/// The share of seeds on which a constraint may still break: the one-sided 95% bound after no
/// failure in so many.
pub(super) fn missed_share(seeds: usize) -> String {
    share(1.0 - 0.05f64.powf(1.0 / seeds as f64))
}

/// That no constraint broke, and how rare a failure could have been missed.
pub(super) fn passed(tests: &[StressTest]) -> Option<String> {
    let first = tests.first().filter(|_| !tests.iter().any(StressTest::has_broken))?;
    let worlds = match tests.len() {
        1 => in_world(first),
        worlds => format!(" in each of {worlds} worlds"),
    };
    Some(format!(
        "Stress test: the constraints held on {}{worlds}, which can miss a failure on up to {} of seeds.",
        count(first.seeds, "further seed"),
        missed_share(first.seeds),
    ))
}
