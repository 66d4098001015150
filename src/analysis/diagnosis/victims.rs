//! The finding on a steady flow that a burst slowed, and that took long to recover.

use super::advice::against_throttling;
use super::context::{MIN_DELAY, RunContext};
use crate::analysis::wording::{percent, time};
use crate::results::evidence::Victim;
use crate::results::{Finding, Severity};

/// A warning if the flow stayed slow well after the burst, and otherwise a note.
pub(super) fn victim_flows(run: &RunContext) -> Vec<Finding> {
    let finding = |victim: &Victim| {
        let (start, end) = victim.burst;
        let (culprit, shared) = victim.culprit;
        let connection = run.program.connection(victim.connection);
        let width = run.evidence.bin_width;
        let until = victim.recovered.unwrap_or(victim.end);
        let recovery = match victim.recovered {
            Some(at) => format!(
                "was back at 95% of its rate at about {}, {} later",
                time(at),
                time(at - end)
            ),
            None => format!("had not recovered when it ended, at {}", time(victim.end)),
        };
        let is_slow = until - end >= (MIN_DELAY * 5).max(width * 2)
            && connection.runs_dcqcn(run.fabric)
            && run.result.totals.cnps > Some(0);
        let next = match is_slow {
            true => against_throttling(run, connection),
            false => "keep the flow and the burst apart, on different lossless priorities or on different paths".into(),
        };
        let message = format!(
            "the flow {} lost {} to a burst of `{}`, with which it shares this port, and fell to {} of its rate. The burst began at {} and ended at {}, and the flow {recovery}. The flow's rate is that of {}, in bins of {}. Next: {next}",
            run.name_queue_pair(victim.connection),
            time(victim.lost),
            run.workload_name(run.program.connection(culprit).attributes.workload),
            percent(victim.lowest_share),
            time(start),
            time(end),
            run.port_name(victim.port),
            time(width),
        );
        Finding {
            severity: if is_slow { Severity::Warning } else { Severity::Info },
            cost_us: Some(victim.lost.as_us()),
            queue_pairs: vec![victim.connection],
            ..run.warning("victim_flow", run.port_name(shared), (start, until), &[], message)
        }
    };
    let mut victims =
        Vec::from_iter(run.evidence.victims.iter().filter(|each| each.lost >= MIN_DELAY));
    victims.sort_by_key(|victim| std::cmp::Reverse(victim.lost));
    victims.into_iter().map(finding).collect()
}
