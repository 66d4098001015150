//! One NIC's counters, by their meanings.

use std::collections::BTreeMap;

use super::count::Count;
use super::kinds::is_switch_port;
use super::names::{Meaning, meaning};
use crate::results::measured::Counters;

pub(super) struct Nic<'a> {
    pub name: &'a str,
    /// The parts of each sum in the table of names: by priority, and last those that have none.
    sums: BTreeMap<(Meaning, &'static str), [Count; 9]>,
}

impl<'a> Nic<'a> {
    pub fn new(device: &'a str, own: &BTreeMap<String, Option<u64>>) -> Self {
        let mut sums = BTreeMap::<_, [Count; 9]>::new();
        for (name, rise) in own {
            for entry in meaning(name).into_iter().flatten() {
                let digit = name.chars().find_map(|c| c.to_digit(8)).filter(|_| entry.has_priority);
                let parts = sums.entry((entry.meaning, entry.sum)).or_default();
                let part = &mut parts[digit.unwrap_or(8) as usize];
                *part = *part + Count::of(*rise);
            }
        }
        Self { name: device, sums }
    }

    fn largest(&self, wanted: Meaning, value: impl Fn(&[Count; 9]) -> Count) -> Count {
        let own = self.sums.iter().filter(|((meaning, _), _)| *meaning == wanted);
        own.map(|(_, parts)| value(parts)).fold(Count::default(), Count::overlapping)
    }

    /// The events of one kind, each counted once however many counters show it.
    pub fn count(&self, meaning: Meaning) -> Count {
        let by_priority = (0..8).map(|priority| self.on_priority(meaning, priority)).sum();
        self.largest(meaning, |parts| parts.iter().copied().sum()).overlapping(by_priority)
    }

    pub fn on_priority(&self, meaning: Meaning, priority: u8) -> Count {
        self.largest(meaning, |parts| parts[usize::from(priority)])
    }
}

/// The entries of `counters` that are not of switch ports.
pub(super) fn nics(counters: &Counters) -> Vec<Nic<'_>> {
    let own = counters.iter().filter(|(device, own)| !is_switch_port(device, own));
    own.map(|(device, own)| Nic::new(device, own)).collect()
}

/// The events of one kind on all these NICs.
pub(super) fn sum(nics: &[Nic], meaning: Meaning) -> Count {
    nics.iter().map(|nic| nic.count(meaning)).sum()
}
