//! How much counters rose between two readings, and why that may be unknown.

use std::collections::{BTreeMap, BTreeSet};

use super::kinds::{OTHER, bears_on_qos, is_gauge, is_switch_port, is_understood};
use crate::analysis::wording::list_first_few;
use crate::results::Finding;
use crate::results::measured::Counters;

/// Counters, each with its device.
type Named<'a> = Vec<(&'a str, &'a str)>;

/// The rise of each counter, with warnings of those whose rise is unknown. Such a counter fell, or
/// only one reading has it, and gives `None`.
pub(crate) fn increases(before: &Counters, after: &Counters) -> (Counters, Vec<Finding>) {
    let mut rises = Counters::new();
    let mut fell = Named::new();
    let mut unpaired = Named::new();
    let mut has_risen = false;
    let nothing = BTreeMap::new();
    for device in BTreeSet::from_iter(before.keys().chain(after.keys())) {
        let [early, late] = [before, after].map(|dump| dump.get(device).unwrap_or(&nothing));
        let of_switch = is_switch_port(device, early) || is_switch_port(device, late);
        // `lifespan` is a setting that lies among the counters.
        let names = early.keys().chain(late.keys()).filter(|name| *name != "lifespan");
        for name in BTreeSet::from_iter(names) {
            let is_used = is_understood(name, of_switch);
            // Other counters may be gauges, whose fall says nothing of a reset.
            let only_rises = is_used
                || !name.starts_with(OTHER) && (name.contains("packets") || name.contains("bytes"));
            let rise = match [early, late].map(|own| own.get(name).copied().flatten()) {
                [_, Some(level)] if is_gauge(name) => Some(level),
                [Some(early), Some(late)] => {
                    has_risen |= only_rises && late > early;
                    fell.extend((only_rises && late < early).then_some((&device[..], &name[..])));
                    late.checked_sub(early)
                }
                [None, Some(0)] => Some(0),
                _ if is_used => {
                    unpaired.push((device, name));
                    None
                }
                _ if of_switch || bears_on_qos(name) => None,
                _ => continue,
            };
            rises.entry(device.clone()).or_default().insert(name.clone(), rise);
        }
    }
    let fall = if has_risen {
        "fell, by a reset or by wrapping, so the totals that need them are unknown, and other counts may be too low. Next: measure again without clearing counters meanwhile"
    } else {
        "fell and no counter rose, so before and after are probably swapped, or the counters were cleared between them. Next: give the earlier dump first, or the later one alone if they were cleared"
    };
    let lack = "are in one of the two dumps only, so the totals that need them are unknown. Next: run the same commands before and after, and save all of their output";
    let findings =
        [warning("counter_reset", &fell, fall), warning("counter_unpaired", &unpaired, lack)];
    (rises, findings.into_iter().flatten().collect())
}

fn warning(code: &str, counters: &Named, what: &str) -> Option<Finding> {
    let (first, _) = counters.first()?;
    let list = list_first_few(counters.iter().map(|(device, name)| format!("{name} of {device}")));
    Some(Finding::warning(
        code,
        (*first).into(),
        format!("these counters {what}").replacen(". Next: ", &format!(": {list}. Next: "), 1),
    ))
}
