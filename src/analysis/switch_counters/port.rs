//! One switch port's counters, by their meanings.

use std::collections::BTreeMap;

use crate::analysis::counters::{Count, is_switch_port};
use crate::results::measured::Counters;

/// A side of a port, with the suffixes of the counters that show its drops. The watchdog's own
/// come last.
#[derive(Clone, Copy)]
pub(super) struct Side(&'static [&'static str]);

pub(super) const EGRESS: Side = Side(&["_drops", "_wred_drops", "_tail_drops", "_watchdog_drops"]);
pub(super) const INGRESS: Side = Side(&["_ingress_drops", "_watchdog_ingress_drops"]);

pub(super) struct PortTotals<'a> {
    pub node: &'a str,
    pub name: &'a str,
    counters: &'a BTreeMap<String, Option<u64>>,
}

impl<'a> PortTotals<'a> {
    /// The counters whose names have this prefix and suffix, each with the queue or priority that
    /// is between them.
    pub fn values(&self, prefix: &str, suffix: &str) -> impl Iterator<Item = (&'a str, Count)> {
        self.counters.iter().filter_map(move |(name, value)| {
            let class = name.strip_prefix(prefix)?.strip_suffix(suffix)?;
            (!class.contains('_')).then_some((class, Count::of(*value)))
        })
    }

    /// The sum over queues or priorities. The port's own counter of the same events overlaps it.
    pub fn count(&self, prefix: &str, suffix: &str) -> Count {
        let whole = if prefix == "queue" { "port" } else { prefix };
        let classes = self.values(prefix, suffix).filter(|(class, _)| !class.is_empty());
        classes
            .map(|(_, count)| count)
            .sum::<Count>()
            .overlapping(self.named(&[whole, suffix].concat()))
    }

    pub fn sum(&self, prefix: &str, suffix: &str) -> u64 {
        self.count(prefix, suffix).at_least
    }

    pub fn named(&self, name: &str) -> Count {
        self.counters.get(name).map_or(Count::default(), |rise| Count::of(*rise))
    }

    /// Each queue's drops, each counted once however many counters show it.
    pub fn queue_drops(&self, side: Side, with_watchdog: bool) -> BTreeMap<&'a str, Count> {
        let mut queues = BTreeMap::<_, Count>::new();
        for suffix in &side.0[..side.0.len() - usize::from(!with_watchdog)] {
            for (queue, count) in self.values("queue", suffix) {
                let own = queues.entry(queue).or_default();
                *own = own.overlapping(count);
            }
        }
        queues
    }

    /// The drops on one side, whether queues' counters show them or the whole port's.
    pub fn drops(&self, side: Side) -> Count {
        let whole = side.0.iter().map(|suffix| self.named(&format!("port{suffix}")));
        whole.fold(self.queue_drops(side, true).into_values().sum(), Count::overlapping)
    }

    pub fn watchdog_drops(&self) -> Count {
        self.count("queue", "_watchdog_drops") + self.count("queue", "_watchdog_ingress_drops")
    }

    pub fn place(&self) -> String {
        format!("{}:{}", self.node, self.name)
    }
}

/// The entries of `counters` that are of switch ports, and not of NICs.
pub(super) fn ports(counters: &Counters) -> Vec<PortTotals<'_>> {
    let of_switches = counters.iter().filter(|(place, own)| is_switch_port(place, own));
    Vec::from_iter(of_switches.filter_map(|(place, counters)| {
        place.rsplit_once(' ').map(|(node, name)| PortTotals { node, name, counters })
    }))
}
