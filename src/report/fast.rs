//! What summaries and reports say of runs with `fast`.

use super::layout::{sanitized, wrapped};
use crate::analysis::count;
use crate::results::{FastResult, FastRuns};
use crate::units::number::significant;

/// A share in two digits, which neither hides a small one nor rounds one up to the whole.
pub(super) fn share(share: f64) -> String {
    let percent = significant(100.0 * share, 2);
    format!("{}%", if share < 1.0 && percent == 100.0 { 99.0 } else { percent })
}

/// The line under a run's headline.
pub(super) fn headline(fast: &FastResult) -> String {
    if let Some(reason) = &fast.exact {
        return format!("Exact: {}", sanitized(reason));
    }
    let missed = (significant(fast.error, 2) > fast.target)
        .then(|| format!(", which misses the {} that was asked for", share(fast.target)));
    let simulated = match fast.simulated_share >= 1.0 && fast.steps.is_empty() {
        true => "nothing was skipped, but sampling moved some traffic".into(),
        false => format!("{} of the payload simulated", share(fast.simulated_share)),
    };
    format!("Fast: {simulated}; times within {}{}", share(fast.error), missed.unwrap_or_default())
}

/// The sentence of a command of many runs, if any of them had `fast`.
pub(super) fn runs(fast: Option<FastRuns>) -> Option<String> {
    let FastRuns { runs, exact_runs, error } = fast?;
    let all = count(runs, "run");
    let within = format!("the largest error of a time is {}", share(error));
    Some(wrapped(&match exact_runs {
        0 => format!("Fast: {all} skipped what repeats, and {within}."),
        _ if exact_runs == runs => format!("Exact: `fast` skipped nothing in {all}."),
        _ => format!(
            "Fast: {} of {all} skipped what repeats, and {within}. The rest were exact.",
            runs.saturating_sub(exact_runs)
        ),
    }))
}
