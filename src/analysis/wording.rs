//! Figures and lists as findings state them.

use crate::units::{Bytes, Time};

pub(super) fn size(bytes: u64) -> String {
    Bytes::new(bytes).rounded()
}

pub(super) fn time(time: Time) -> String {
    Time::rounded(time.as_us())
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

/// `1 flow`, or `3 flows`.
pub(crate) fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Lists the first three items, and counts the rest: `a, b, c and 2 more`.
pub(crate) fn list_first_few(items: impl ExactSizeIterator<Item = String>) -> String {
    const NAMED: usize = 3;
    let more = items.len().saturating_sub(NAMED);
    let named = items.take(NAMED).collect::<Vec<_>>().join(", ");
    if more > 0 { format!("{named} and {more} more") } else { named }
}
