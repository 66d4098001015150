//! Whether other thresholds would win back the time that a cause costs.

use super::hypotheses::everywhere;
use super::misfit::{SeenRun, mean_tail};
use super::outcome::{CauseKind, Cure};
use super::ranking::{Candidate, FINAL_SEEDS, Ranker};
use crate::experiment::{Abort, port_runs};
use crate::heuristics::Context;
use crate::units::number::significant;

/// A cause that makes the tail longer by less than this costs no time that is worth a cure.
const LEAST_COST: f64 = 1.05;
/// A cure wins back this share of the cost.
const CURED: f64 = 0.75;

/// Tries earlier marks, a high PFC threshold, and that with later marks.
pub(super) fn test(
    ranker: &Ranker,
    context: Option<&Context>,
    healthy: &[SeenRun],
    (kind, cause): (CauseKind, &Candidate),
) -> Result<Cure, Abort> {
    let tail = |runs: &[SeenRun]| mean_tail(runs[..FINAL_SEEDS].iter().map(|run| run.tail_us));
    let [without, with] = [healthy, &cause.runs].map(tail);
    let [least, most] = [without, with].map(|tail| tail.unwrap_or(f64::MAX / 2.0));
    let is_worth_trying = kind != CauseKind::Thresholds && most >= LEAST_COST * least;
    let settings = context.filter(|_| is_worth_trying).into_iter().flat_map(|it| {
        let [early, late] = [0.25, 4.0].map(|factor| {
            [it.kmin_bytes, it.kmax_bytes].map(|bytes| (factor * bytes as f64) as u64)
        });
        [
            it.ecn(early[0], early[1], 1.0),
            it.ecn_and_alpha(it.kmin_bytes, it.kmax_bytes, it.pmax, 8.0),
            it.ecn_and_alpha(late[0], late[1], 0.05, 8.0),
        ]
    });
    let changed = settings.filter_map(|it| cause.scenario.with_settings(&everywhere(&it)).ok());
    let changed =
        Vec::from_iter(changed.filter(|it| crate::fabric::Fabric::resolve(&it.document).is_ok()));
    let runs = changed
        .iter()
        .flat_map(|it| ranker.seeds[..FINAL_SEEDS].iter().map(move |&seed| (it, seed)));
    let runs = port_runs::run(ranker.runner, ranker.scale.ports, &Vec::from_iter(runs))?;
    let tails =
        runs.chunks(FINAL_SEEDS).filter_map(|own| mean_tail(own.iter().map(|run| run.tail_us)));
    let best = tails.reduce(f64::min);
    // A job that a cause stops, or leaves to a timeout, is cured only if it is nearly as fast as before.
    let target = (least + (1.0 - CURED) * (most - least)).min(2.0 * least);
    let [without_cause_us, with_cause_us, with_thresholds_us] =
        [without, with, best].map(|it| it.map(|tail| significant(tail, 4)));
    let thresholds_cure = kind == CauseKind::Thresholds || best.is_some_and(|best| best <= target);
    let thresholds_tried = changed.len();
    Ok(Cure {
        without_cause_us,
        with_cause_us,
        thresholds_tried,
        with_thresholds_us,
        thresholds_cure,
    })
}
