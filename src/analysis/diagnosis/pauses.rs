//! Pauses that spread, that stop bystanders, or that come before marks.

use std::collections::BTreeMap;

use super::pause_trees::Tree;
use super::{Case, HURT, LISTED};
use crate::analysis::wording::{count, size, some_of, time};
use crate::results::{Finding, PausedPort};
use crate::units::Time;

fn cure(case: &Case, tree: &Tree) -> String {
    let root = tree.root_name(case);
    let key = format!("switch.queues.{}", tree.priority);
    match tree.host_paused {
        true => format!(
            "thresholds are not the cure, and only limit the harm. Mend {root}; until then, ECN with DCQCN or `switch.watchdog` can keep its pauses from spreading"
        ),
        false => format!(
            "let ECN slow the senders before the pauses spread: lower `{key}.ecn.kmin` and `kmax` at {root}, raise `{key}.pfc.alpha`, or run `rocelab calibrate`"
        ),
    }
}

/// A tree that pauses a switch behind another pause or behind a switch, for long enough to matter.
pub(super) fn pause_storm(case: &Case, trees: &[Tree]) -> Vec<Finding> {
    const PORTS: usize = 64;
    let long = case.evidence.duration.scaled(0.1).min(Time::from_us(10_000));
    let storms = trees
        .iter()
        .filter(|tree| tree.branches.iter().any(|branch| branch.depth > 1 && branch.held >= long));
    let finding = |tree: &Tree| {
        let span = tree.span();
        let root = tree.root_name(case);
        let levels =
            tree.branches.chunk_by(|a, b| a.depth == b.depth).map(|level| {
                some_of(level.iter().map(|branch| {
                    format!("{} for {}", case.name(branch.paused), time(branch.held))
                }))
            });
        let mut flows: Vec<usize> =
            tree.branches.iter().flat_map(|branch| case.during(branch.paused, span)).collect();
        flows.sort_unstable();
        flows.dedup();
        let message = format!(
            "from {} to {}, pauses on priority {} spread from {root} to {}: {}{}. Next: {}",
            time(span.0),
            time(span.1),
            tree.priority,
            count(tree.branches.len(), "port"),
            Vec::from_iter(levels).join("; then "),
            case.harm(&flows),
            cure(case, tree),
        );
        let pause_tree = tree.branches.iter().take(PORTS).map(|branch| PausedPort {
            port: case.name(branch.paused),
            behind: branch.cause.map_or(root.clone(), |cause| case.name(cause)),
            depth: branch.depth,
            paused_us: branch.held.as_us(),
        });
        Finding {
            pause_tree: pause_tree.collect(),
            ..case.warning("pause_storm", root.clone(), span, &flows, message)
        }
    };
    storms.take(LISTED).map(finding).collect()
}

/// Flows that never go to a tree's root, and spent a fifth of their time behind its pauses.
pub(super) fn hol_blocking(case: &Case, trees: &[Tree]) -> Vec<Finding> {
    let finding = |tree: &Tree| {
        let mut victims = BTreeMap::new();
        for branch in &tree.branches {
            for &index in case
                .through(branch.paused)
                .iter()
                .filter(|&&index| !case.path(index).contains(&tree.root))
            {
                let flow = case.flow(index);
                let priority = case.priority_at(index, branch.paused);
                let held = branch.held_during((flow.start, flow.end));
                if priority == tree.priority
                    && flow.slowdown() >= HURT
                    && held * 5 >= flow.end - flow.start
                {
                    victims.entry(index).or_insert((held, branch.paused));
                }
            }
        }
        let (held, port) = victims.values().copied().max()?;
        let victims = Vec::from_iter(victims.into_keys());
        let span = case.span_of(&victims);
        let root = tree.root_name(case);
        let culprits = case.during(tree.root, span);
        let why = if tree.host_paused {
            format!("{root}, which takes data too slowly or not at all")
        } else {
            format!("the queue at {root}")
        };
        let whose = if culprits.is_empty() {
            String::new()
        } else {
            format!(", and the traffic to it is {}", case.name_flows(&culprits))
        };
        let message = format!(
            "from {} to {}, flows that do not go there waited for up to {} at {} behind pauses from {why}{whose}{}. Next: {}",
            time(span.0),
            time(span.1),
            time(held),
            case.name(port),
            case.harm(&victims).replacen(". ", ". The victims: ", 1),
            cure(case, tree),
        );
        Some(case.warning("hol_blocking", root, span, &victims, message))
    };
    trees.iter().filter_map(finding).take(LISTED).collect()
}

/// A queue whose feeders paused before anything was marked, although its senders run DCQCN.
pub(super) fn threshold_mismatch(case: &Case, trees: &[Tree]) -> Vec<Finding> {
    let finding = |tree: &Tree| {
        let span = tree.span();
        let flows = case.during(tree.root, tree.span());
        let reacts = flows
            .iter()
            .map(|&flow| case.connection(flow).from)
            .any(|from| case.fabric.nic(from.host, from.nic).dcqcn);
        // A packet is counted only where it is first marked, which may be before the root.
        let on_paths = flows.iter().flat_map(|&flow| case.path(flow)).chain([&tree.root]);
        let first_mark = on_paths.filter_map(|&port| case.facts(port).first_mark).min();
        if !reacts || first_mark.is_some_and(|mark| mark <= span.0) {
            return None;
        }
        let plan = case.fabric.switch(tree.root.0);
        let rules = &plan.ports[usize::from(tree.root.1)].queues[usize::from(tree.priority)];
        let kmin = Some(rules.kmin()).filter(|&kmin| kmin != u32::MAX);
        let message = format!(
            "PFC acted before ECN: the first pause came at {}, {}. The queue peaked at {}, {}{}. Next: lower `switch.queues.{5}.ecn.kmin`, or raise `switch.queues.{5}.pfc.alpha` or `xoff`; `rocelab ramp` shows the margin",
            time(span.0),
            first_mark.map_or("and nothing was marked".into(), |mark| format!(
                "{} before the first mark",
                time(mark - span.0)
            )),
            size(case.facts(tree.root).peak_queue_bytes),
            kmin.map_or("and has ECN off".into(), |kmin| format!(
                "and its Kmin is {}",
                size(u64::from(kmin) * u64::from(plan.buffer.cell))
            )),
            case.harm(&flows),
            tree.priority,
        );
        Some(case.warning("threshold_mismatch", case.name(tree.root), span, &flows, message))
    };
    trees.iter().filter(|tree| !tree.host_paused).filter_map(finding).take(LISTED).collect()
}

impl Case<'_> {
    /// The queue that a flow has at a port of its path.
    fn priority_at(&self, flow: usize, port: crate::results::evidence::Place) -> u8 {
        let connection = self.connection(flow);
        let path = self.path(flow);
        let (own, marking) = self
            .fabric
            .nic(connection.from.host, connection.from.nic)
            .class(connection.attributes.qos_tag);
        let ingress = path.windows(2).find(|pair| pair[1] == port).map(|pair| self.peer(pair[0]));
        ingress
            .map_or(own, |(node, port)| self.fabric.classifier(node, port).priority(marking) as u8)
    }
}
