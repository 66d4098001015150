//! The findings that the engine makes itself: PFC deadlocks, and watchdogs that fired.

use crate::device::DropReason;
use crate::engine::deadlock::Deadlock;
use crate::engine::{Run, Scheduler};
use crate::results::Finding;
use crate::units::Time;

/// The most findings of one kind. The tables have the rest.
pub(super) const MAX_FINDINGS: usize = 8;

impl<S: Scheduler> Run<S> {
    pub(super) fn deadlock_findings(&self) -> Vec<Finding> {
        let detector = self.deadlock_detector();
        let finding = |deadlock: &Deadlock| {
            let ports: Vec<String> = deadlock
                .cycle
                .iter()
                .map(|&(id, port, _)| self.topology().describe(id, port))
                .collect();
            let place = ports[0].clone();
            let priority = deadlock.cycle[0].2;
            let since = rounded(deadlock.since);
            let cycle = format!(
                "from {since}, priority {priority} was paused in a cycle, each port behind the next: {}",
                ports.join(", ")
            );
            match detector.persists(deadlock) {
                true => Finding::error(
                    "pfc_deadlock",
                    place,
                    cycle
                        + ". Next: thresholds are not the cure; turn `switch.watchdog` on to break the cycle, and keep routes from going down a tier and up again",
                ),
                false => Finding::warning(
                    "pfc_deadlock",
                    place,
                    cycle
                        + ". The cycle has since been broken. Next: mend the links whose failure makes routes go down a tier and up again, or the deadlock will come back",
                ),
            }
        };
        self.deadlocks.iter().chain(&detector.find_new(&self.deadlocks)).map(finding).collect()
    }

    /// A warning for each of the watchdogs that fired first.
    pub(super) fn watchdog_findings(&self) -> Vec<Finding> {
        let of_ports = self.ports().filter_map(|(id, port, node)| {
            Some((id, port, node, node.as_switch()?.watchdog_states(port)))
        });
        let mut fired: Vec<_> = of_ports
            .flat_map(|(id, port, node, storms)| {
                (0u8..)
                    .zip(storms)
                    .filter(|(_, storms)| storms.count > 0)
                    .map(move |(priority, storms)| (id, port, node, priority, storms))
            })
            .collect();
        fired.sort_by_key(|(.., storms)| storms.first);
        let findings = fired.into_iter().take(MAX_FINDINGS).map(|(id, port, node, priority, storms)| {
            let mut drops = node.drops(port).0.iter();
            let dropped = drops
                .find(|count| (count.priority, count.reason) == (priority, DropReason::Watchdog))
                .map_or(0, |count| count.packets);
            let again = match storms.count {
                1 => String::new(),
                count => format!(" and {} more times", count - 1),
            };
            let ended = match storms.action {
                Some(_) => "has not let go".into(),
                None => format!("let go at {}", rounded(storms.changed)),
            };
            let message = format!(
                "priority {priority} stayed paused, so the watchdog fired at {}{again}. The watchdog dropped {} packets and {ended}. Next: the watchdog only limits the harm; the pauses came from {}, so mend that host, or follow that switch's pauses to their root",
                rounded(storms.first),
                dropped,
                self.end_names(id, port).1,
            );
            Finding::warning("pfc_watchdog", self.topology().describe(id, port), message)
        });
        findings.collect()
    }
}

/// A time as findings print it.
pub(super) fn rounded(time: Time) -> String {
    Time::rounded(time.as_us())
}
