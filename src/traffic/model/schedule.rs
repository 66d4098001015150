//! The order of a stage's passes: Megatron's 1F1B schedule, plain or interleaved.

use std::ops::Range;

use super::data_parallel::Passes;
use super::loops;
use super::plan::Plan;
use crate::traffic::graph::Node;

/// A forward pass and then a backward one, either of which may be missing. Each is its chunk among
/// the stage's, and whether it is that chunk's first forward or last backward pass.
type Turn = [Option<(usize, bool)>; 2];

/// A stage's passes in an iteration. `chunks` has those of each of its chunks.
pub(super) fn microbatches(plan: &Plan, stage: u64, chunks: &[Passes]) -> Vec<Node> {
    let later_stages = plan.pipeline - 1 - stage;
    let passes = plan.microbatches * plan.interleave;
    // An interleaved stage takes a group of microbatches through one chunk, then through the next.
    let (group, warmup) = match plan.interleave {
        1 => (1, later_stages),
        _ => (plan.pipeline, 2 * later_stages + (plan.interleave - 1) * plan.pipeline),
    };
    let warmup = warmup.min(passes);
    let period = group * plan.interleave;
    let turn = |turn: u64| -> Turn {
        let forward = (turn < passes).then(|| {
            let chunk = (turn % period / group) as usize;
            let is_first = turn < period && turn.is_multiple_of(group);
            (chunk, is_first && chunks[chunk].first_forward.is_some())
        });
        let backward = turn.checked_sub(warmup).map(|pass| {
            let chunk = chunks.len() - 1 - (pass % period / group) as usize;
            let is_last = pass + period >= passes && (pass + 1).is_multiple_of(group);
            (chunk, is_last && chunks[chunk].last_backward.is_some())
        });
        [forward, backward]
    };
    let nodes = |&[forward, backward]: &Turn| {
        let forward = forward.map(|(chunk, is_first)| {
            let Passes { forward, first_forward, .. } = &chunks[chunk];
            first_forward.as_ref().filter(|_| is_first).unwrap_or(forward)
        });
        let backward = backward.map(|(chunk, is_last)| {
            let Passes { backward, last_backward, .. } = &chunks[chunk];
            last_backward.as_ref().filter(|_| is_last).unwrap_or(backward)
        });
        forward.into_iter().chain(backward).flatten().cloned().collect()
    };
    let write = |turns: Range<u64>| loops::runs(&Vec::from_iter(turns.map(turn)), nodes);
    // Between the first forward passes and the last backward ones, the turns repeat.
    let from = warmup.max(period);
    let periods = passes.min(passes + warmup - period).saturating_sub(from) / period;
    let steady = loops::repeat(periods as usize, write(from..from + period * periods.min(1)));
    [write(0..from), steady, write(from + periods * period..passes + warmup)].concat()
}
