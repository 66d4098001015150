//! Findings on PFC: storms and long pauses, head-of-line blocking, idle watchdogs, and pauses that come before marks.

use std::collections::BTreeMap;

use super::advice::{STALL, against_pauses, watchdog};
use super::context::{MAX_PER_CODE, MIN_DELAY, RunContext, SIGNIFICANT_RATIO};
use super::pause_trees::PauseTree;
use crate::analysis::wording::{count, list_first_few, percent, size, time};
use crate::results::{Finding, PausedPort};
use crate::units::Time;

/// The share of a run for which `calibrate` lets a switch pause a port, by default.
const TOLERATED_PAUSED_SHARE: f64 = 0.05;

/// Whether a tree paused a port two hops or more from its root for a tenth of the run or 10 ms.
fn is_storm(run: &RunContext, tree: &PauseTree) -> bool {
    let min_paused_time = run.evidence.duration.scaled(0.1).min(Time::from_us(10_000));
    tree.links.iter().any(|link| link.depth > 1 && link.paused_time >= min_paused_time)
}

/// Trees that are no storms, but in which a switch paused a port for much of the run.
pub(super) fn long_pauses(run: &RunContext, trees: &[PauseTree]) -> Vec<Finding> {
    let duration = run.evidence.duration;
    let finding = |tree: &PauseTree| {
        let by_switches = tree.links.iter().filter(|link| link.cause.is_some());
        let worst = by_switches.max_by_key(|link| link.paused_time).filter(|link| {
            link.paused_time > duration.scaled(TOLERATED_PAUSED_SHARE).max(MIN_DELAY)
        })?;
        let span = tree.span();
        let flows = run.flows_during(worst.port, span);
        let message = format!(
            "congestion here made PFC pause {} on priority {}, between {} and {}. {} was paused longest, for {} or {} of the run, and all of its traffic on that priority waited{}. Next: {}",
            count(tree.links.len(), "port"),
            tree.priority,
            time(span.0),
            time(span.1),
            run.port_name(worst.port),
            time(worst.paused_time),
            percent(worst.paused_time.as_us() / duration.as_us()),
            run.delay_sentence(&flows),
            against_pauses(run, tree),
        );
        Some(run.warning("long_pauses", tree.root_name(run), span, &flows, message))
    };
    trees
        .iter()
        .filter(|tree| !is_storm(run, tree))
        .filter_map(finding)
        .take(MAX_PER_CODE)
        .collect()
}

/// Watchdogs that never fired, although their ports were paused for longer than `detection` in all.
pub(super) fn watchdog_missed(run: &RunContext, trees: &[PauseTree]) -> Vec<Finding> {
    let finding = |tree: &PauseTree| {
        let detection = watchdog(run, tree.root)?.detection.0;
        let facts = run.facts(tree.root);
        if facts.watchdog_fired || facts.paused < detection || facts.longest_pause < STALL {
            return None;
        }
        let span = tree.links[0].span();
        let flows = run.flows_during(tree.root, span);
        let message = format!(
            "{} paused this port for {} in all, but the watchdog never fired, because the longest unbroken pause, {}, is under `detection`, {}{}. Next: {}",
            tree.root_name(run),
            time(facts.paused),
            time(facts.longest_pause),
            time(detection),
            run.delay_sentence(&flows),
            against_pauses(run, tree),
        );
        Some(run.warning("watchdog_missed", run.port_name(tree.root), span, &flows, message))
    };
    trees.iter().filter(|tree| tree.host_paused).filter_map(finding).take(MAX_PER_CODE).collect()
}

pub(super) fn pause_storm(run: &RunContext, trees: &[PauseTree]) -> Vec<Finding> {
    const MAX_LISTED_PORTS: usize = 64;
    let storms = trees.iter().filter(|tree| is_storm(run, tree));
    let finding = |tree: &PauseTree| {
        let span = tree.span();
        let root = tree.root_name(run);
        let levels =
            tree.links.chunk_by(|a, b| a.depth == b.depth).map(|level| {
                list_first_few(level.iter().map(|link| {
                    format!("{} for {}", run.port_name(link.port), time(link.paused_time))
                }))
            });
        let mut flows: Vec<usize> =
            tree.links.iter().flat_map(|link| run.flows_during(link.port, span)).collect();
        flows.sort_unstable();
        flows.dedup();
        let message = format!(
            "from {} to {}, pauses on priority {} spread from {root} to {}: {}{}. Next: {}",
            time(span.0),
            time(span.1),
            tree.priority,
            count(tree.links.len(), "port"),
            Vec::from_iter(levels).join("; then "),
            run.delay_sentence(&flows),
            against_pauses(run, tree),
        );
        let pause_tree = tree.links.iter().take(MAX_LISTED_PORTS).map(|link| PausedPort {
            port: run.port_name(link.port),
            behind: link.cause.map_or(root.clone(), |cause| run.port_name(cause)),
            depth: link.depth,
            paused_us: link.paused_time.as_us(),
        });
        Finding {
            pause_tree: pause_tree.collect(),
            ..run.warning("pause_storm", root.clone(), span, &flows, message)
        }
    };
    storms.take(MAX_PER_CODE).map(finding).collect()
}

/// Flows that never go to a tree's root, and spent a fifth of their time behind its pauses.
pub(super) fn hol_blocking(run: &RunContext, trees: &[PauseTree]) -> Vec<Finding> {
    let finding = |tree: &PauseTree| {
        let mut victims = BTreeMap::new();
        for link in &tree.links {
            for &index in run
                .flows_through(link.port)
                .iter()
                .filter(|&&index| !run.path(index).contains(&tree.root))
            {
                let flow = run.flow(index);
                let priority = run.priority_at(index, link.port);
                let paused_time = link.paused_during((flow.start, flow.end));
                if priority == tree.priority
                    && flow.slowdown() >= SIGNIFICANT_RATIO
                    && paused_time * 5 >= flow.end - flow.start
                {
                    victims.entry(index).or_insert((paused_time, link.port));
                }
            }
        }
        let (paused_time, port) = victims.values().copied().max()?;
        let victims = Vec::from_iter(victims.into_keys());
        let span = run.span_of_flows(&victims);
        let root = tree.root_name(run);
        let root_flows = run.flows_during(tree.root, span);
        let source = if tree.host_paused {
            "that host, which takes data too slowly or not at all"
        } else {
            "that port's queue"
        };
        let root_traffic = if root_flows.is_empty() {
            String::new()
        } else {
            format!(". The traffic to {root} is {}", run.name_flows(&root_flows))
        };
        let message = format!(
            "from {} to {}, flows that do not pass {root} waited for up to {} at {}, behind pauses from {source}{root_traffic}{}. Next: {}",
            time(span.0),
            time(span.1),
            time(paused_time),
            run.port_name(port),
            run.delay_sentence(&victims).replacen(". ", ". The victims: ", 1),
            against_pauses(run, tree),
        );
        Some(run.warning("hol_blocking", root, span, &victims, message))
    };
    trees.iter().filter_map(finding).take(MAX_PER_CODE).collect()
}

/// A queue whose feeders paused before anything was marked, although its senders react to marks.
pub(super) fn threshold_mismatch(run: &RunContext, trees: &[PauseTree]) -> Vec<Finding> {
    let finding = |tree: &PauseTree| {
        let span = tree.span();
        let flows = run.flows_during(tree.root, tree.span());
        let reacts = flows.iter().any(|&flow| run.connection(flow).reacts_to_ecn(run.fabric));
        // A packet is counted only where it is first marked, which may be before the root.
        let on_paths = flows.iter().flat_map(|&flow| run.path(flow)).chain([&tree.root]);
        let first_mark = on_paths.filter_map(|&port| run.facts(port).first_mark).min();
        if !reacts || first_mark.is_some_and(|mark| mark <= span.0) {
            return None;
        }
        let plan = run.fabric.switch(tree.root.0);
        let rules = &plan.ports[usize::from(tree.root.1)].queues[usize::from(tree.priority)];
        let kmin = Some(rules.kmin()).filter(|&kmin| kmin != u32::MAX);
        let message = format!(
            "PFC acted before ECN: the first pause came at {}, {}. The queue peaked at {}, {}{}. Next: {}",
            time(span.0),
            first_mark.map_or("and nothing was marked".into(), |mark| format!(
                "{} before the first mark",
                time(mark - span.0)
            )),
            size(run.facts(tree.root).peak_queue_bytes),
            kmin.map_or("and has ECN off".into(), |kmin| format!(
                "and its Kmin is {}",
                size(u64::from(kmin) * u64::from(plan.buffer.cell))
            )),
            run.delay_sentence(&flows),
            against_pauses(run, tree),
        );
        Some(run.warning("threshold_mismatch", run.port_name(tree.root), span, &flows, message))
    };
    trees.iter().filter(|tree| !tree.host_paused).filter_map(finding).take(MAX_PER_CODE).collect()
}
